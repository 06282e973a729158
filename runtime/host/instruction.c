/* What a tick does with the data: finding each instruction's operands, and running its
 * reduce-copy. */
#include <errno.h>

#include "runtime/host/host.h"
#include "runtime/host/policy.h"
#include "runtime/host/references.h"
#include "runtime/host/stream.h"
#include "runtime/transport/transport.h"
#include "support/array.h"
#include "support/clock.h"

/* One instruction in one tick. */
struct work {
    struct tutti_host *host;
    const struct tutti_lane *lane;
    const struct tutti_operation *operation;
    const struct tutti_instruction *instruction;
    const struct tutti_operand *operands;
    struct tutti_tick tick;
};

static char *address_of(const struct work *work, struct tutti_operand operand, uint64_t start)
{
    const struct tutti_operation *operation = work->operation;
    const struct tutti_direct_buffers *peers = work->lane->peer_buffers;
    switch (operand.place) {
    case TUTTI_PLACE_FRAME:
        return work->lane->frames[operand.index] + tutti_frame_offset(operation->plan.program,
                                                                      &operation->plan.timetable,
                                                                      work->tick, operand);
    case TUTTI_PLACE_INPUT:
        return (char *)operation->input + operand.offset * operation->input_stride + start;
    case TUTTI_PLACE_OUTPUT:
        if (operation->output_blocks)
            return operation->output_blocks[operand.offset] + start;
        return (char *)operation->output + operand.offset * operation->output_stride + start;
    case TUTTI_PLACE_PEER_INPUT:
        return (char *)peers[operand.index].input +
               operand.offset * peers[operand.index].input_stride + start;
    default:
        if (peers[operand.index].output_blocks)
            return peers[operand.index].output_blocks[operand.offset] + start;
        return peers[operand.index].output + operand.offset * peers[operand.index].output_stride +
               start;
    }
}

/* Sets up the host's task for the instruction's extent, without its first `skipped` bytes. */
static struct tutti_reduce_copy *set_up_task(const struct work *work, struct tutti_extent extent,
                                             uint64_t skipped)
{
    const struct tutti_instruction *instruction = work->instruction;
    struct tutti_reduce_copy *task = &work->host->task;
    const struct tutti_operand *operand = work->operands;
    task->source_count = instruction->source_count;
    task->destination_count = instruction->destination_count;
    for (uint32_t i = 0; i < task->source_count; i++)
        task->sources[i] = address_of(work, *operand++, extent.start) + skipped;
    for (uint32_t i = 0; i < task->destination_count; i++)
        task->destinations[i] = address_of(work, *operand++, extent.start) + skipped;
    task->bytes = extent.bytes - skipped;
    if (work->operation->signature.op == TUTTI_AVG)
        tutti_host_set_up_average(work->host, instruction, work->operands, task);
    if (tutti_references_suit(work->operation))
        tutti_references_apply(work->host, work->operation, work->operands, work->lane->connections,
                               task);
    return task;
}

static bool only_copies(const struct tutti_reduce_copy *task)
{
    return task->source_count == 1;
}

/* A call in place copies some chunks onto themselves. */
static void drop_copies_in_place(struct tutti_reduce_copy *task)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < task->destination_count; i++)
        if (task->destinations[i] != task->sources[0])
            task->destinations[kept++] = task->destinations[i];
    task->destination_count = kept;
}

/* memcpy is faster where the destination's cache lines belong to this core or to none. Where a peer
 * has just read them, as on a one-way connection, our own loop of plain stores is a third
 * faster. So it is, by more, wherever caches are split. */
static void copy(const struct tutti_host *host, const struct tutti_binding *binding,
                 struct tutti_reduce_copy *task)
{
    drop_copies_in_place(task);
    uint32_t copies = task->destination_count;
    if (copies && task->bytes > TUTTI_HOST_SHORT_COPY_BYTES &&
        (host->caches.are_split || binding->sends_one_way ||
         (copies > 1 && task->bytes > TUTTI_HOST_CACHED_COPY_BYTES))) {
        host->loop_table->copy.whole(task);
        return;
    }
    for (uint32_t i = 0; i < copies; i++)
        memcpy(task->destinations[i], task->sources[0], task->bytes);
}

static const struct tutti_reduce_copy_loops *reduction_of(const struct tutti_host *host,
                                                          const struct tutti_operation *operation)
{
    return tutti_reduce_copy_find(host->loop_table, operation->signature.type,
                                  operation->signature.op);
}

void tutti_host_reduce_copy(const struct tutti_host *host, const struct tutti_operation *operation,
                            struct tutti_reduce_copy *task)
{
    if (only_copies(task))
        copy(host, operation->plan.binding, task);
    else
        reduction_of(host, operation)->whole(task);
}

static int peer_of(const struct work *work, struct tutti_operand operand)
{
    return work->operation->plan.program->peers[operand.index].endpoint;
}

/* Whether a source must go through the bounce buffer. */
static bool bounces(const struct work *work, struct tutti_operand operand)
{
    if (operand.place == TUTTI_PLACE_PEER_INPUT)
        return work->host->direct.pids[peer_of(work, operand)] != 0;
    return operand.place == TUTTI_PLACE_INPUT && work->operation->signature.op == TUTTI_PREMUL_SUM;
}

/* Rounds to the type, as a frame would, so that it does not matter where the product is summed. */
static void scale(const struct work *work, char *to, const char *from, size_t bytes)
{
    const struct tutti_scalar *scalar = &work->operation->scalar;
    int type = work->operation->signature.type;
    size_t filled = tutti_type_bytes(type);
    memcpy(to, scalar->address ? scalar->address : &scalar->value, filled);
    for (; filled < bytes; filled *= 2)
        memcpy(to + filled, to, TUTTI_MIN(filled, bytes - filled));
    const char *factors[] = {from, to};
    struct tutti_reduce_copy product = {factors, &to, 2, 1, .bytes = bytes};
    tutti_reduce_copy_find(work->host->loop_table, type, TUTTI_PROD)->whole(&product);
}

/* The peer has failed or died, and the control plane will soon say why. Waiting for that gives a
 * better message than ours. */
bool tutti_host_lose_peer(const struct tutti_host *host, int peer, int cause)
{
    struct tutti_control *control = host->setup.control;
    tutti_control_suspect(control, tutti_fault_of_rank(peer),
                          "cannot reach the buffers of rank %d: %s", peer, strerror(cause));
    while (!tutti_control_failed(control))
        tutti_control_await_message(control, TUTTI_NS_PER_MS);
    return false;
}

static bool fetch(const struct work *work, struct tutti_operand operand, char *to, const char *from,
                  size_t bytes)
{
    if (operand.place == TUTTI_PLACE_INPUT) {
        scale(work, to, from, bytes);
        return true;
    }
    int peer = peer_of(work, operand);
    int failure = tutti_direct_read(work->host->direct.pids[peer],
                                    &work->lane->peer_buffers[operand.index], to, from, bytes);
    return failure == 0 || tutti_host_lose_peer(work->host, peer, failure);
}

static bool run_in_tiles(const struct work *work, struct tutti_extent extent, uint32_t bouncing)
{
    size_t tile_bytes = TUTTI_BOUNCE_BYTES / bouncing / TUTTI_GRAIN_BYTES * TUTTI_GRAIN_BYTES;
    for (uint64_t done = 0; done < extent.bytes;) {
        struct tutti_reduce_copy *task = set_up_task(work, extent, done);
        char *tile = work->host->bounce;
        if (only_copies(task) && work->operands->place == TUTTI_PLACE_PEER_INPUT)
            tile = task->destinations[0];
        else
            task->bytes = TUTTI_MIN(task->bytes, tile_bytes);
        for (uint32_t i = 0; i < task->source_count; i++)
            if (bounces(work, work->operands[i])) {
                if (!fetch(work, work->operands[i], tile, task->sources[i], task->bytes))
                    return false;
                task->sources[i] = tile;
                tile += task->bytes;
            }
        tutti_host_reduce_copy(work->host, work->operation, task);
        done += task->bytes;
    }
    return true;
}

/* Selects that instruction and returns its extent, which is empty if it has nothing to do. */
static struct tutti_extent select_instruction(struct work *work, uint32_t number)
{
    const struct tutti_plan *plan = &work->operation->plan;
    work->instruction = &plan->program->instructions[number];
    work->operands = &plan->program->operands[work->instruction->first_operand];
    return work->instruction->destination_count
               ? tutti_instruction_extent(&plan->timetable, work->tick, work->lane->number,
                                          work->instruction)
               : (struct tutti_extent){0};
}

/* Whether the output would have left the cache before anyone reads it. A reduction in place has
 * just read each line that it writes, so there is no fetch to save. */
static bool streams_output(const struct work *work)
{
    const struct tutti_operation *operation = work->operation;
    int kind = operation->signature.kind;
    uint64_t own =
        kind == TUTTI_REDUCESCATTER ? work->host->setup.endpoint * operation->input_stride : 0;
    return tutti_host_exceeds_caches(work->host, operation) &&
           !(kind < TUTTI_COLLECTIVE_COUNT && tutti_collective_reduces(kind) &&
             (uintptr_t)operation->input + own == (uintptr_t)operation->output);
}

/* A send beside a receive from the same peer swaps buffers with it, which is faster still. */
static bool may_stream_frame(const struct work *work, struct tutti_operand frame)
{
    const struct tutti_connection *connection = work->lane->connections[frame.index];
    return tutti_host_may_stream_frames(work->host, work->operation) &&
           connection->transport->shares_memory && connection->peer != work->host->setup.endpoint &&
           !(work->operation->signature.kind == TUTTI_TRANSFER && connection->partner);
}

/* Returns how many bytes the instruction writes to frames that may be streamed. */
static size_t choose_streamed(const struct work *work, struct tutti_extent extent, bool frames_too)
{
    const struct tutti_operand *destinations = work->operands + work->instruction->source_count;
    size_t bytes = 0;
    for (uint32_t i = 0; TUTTI_HAS_STREAMING_STORES && i < work->instruction->destination_count;
         i++) {
        bool is_frame = destinations[i].place == TUTTI_PLACE_FRAME;
        if (is_frame ? !may_stream_frame(work, destinations[i]) : !streams_output(work))
            continue;
        bytes += is_frame ? extent.bytes : 0;
        if (frames_too || !is_frame)
            tutti_interleaver_stream(&work->host->interleaver,
                                     address_of(work, destinations[i], extent.start));
    }
    return bytes;
}

/* The last level is added first, since it reads the part of a frame that the level before it will
 * overwrite. Returns false, with nothing done, if the tick is too large for the interleaver. */
static bool run_interleaved(struct work *work, uint32_t first, uint32_t end)
{
    struct tutti_interleaver *interleaver = &work->host->interleaver;
    struct tutti_store_choice *choice =
        &((struct tutti_binding *)work->operation->plan.binding)->store_choice;
    bool streams = tutti_store_choice_streams(choice);
    size_t timed_bytes = 0;
    tutti_interleaver_clear(interleaver);
    for (uint32_t at = end; at > first; at--) {
        struct tutti_extent extent = select_instruction(work, at - 1);
        if (extent.bytes == 0)
            continue;
        struct tutti_reduce_copy *task = set_up_task(work, extent, 0);
        const struct tutti_reduce_copy_loops *loops = reduction_of(work->host, work->operation);
        if (only_copies(task)) {
            drop_copies_in_place(task);
            loops = &work->host->loop_table->copy;
        }
        if (task->destination_count == 0)
            continue;
        if (!tutti_interleaver_add(interleaver, loops, task))
            return false;
        timed_bytes += choose_streamed(work, extent, streams);
    }
    tutti_lane_answer_in_place(work->lane, work->tick, interleaver);
    int64_t start_ns = timed_bytes ? tutti_clock_ns() : 0;
    tutti_interleaver_run(interleaver, work->host->loop_table,
                          tutti_type_bytes(work->operation->signature.type));
    if (timed_bytes)
        tutti_store_choice_record(choice, streams, tutti_clock_ns() - start_ns, timed_bytes);
    return true;
}

static bool run_instructions(struct work *work)
{
    const struct tutti_program *program = work->operation->plan.program;
    uint32_t first = program->row_start[work->tick.first_row];
    uint32_t end = program->row_start[work->tick.end_row];
    bool may_bounce = (program->peer_count && work->host->direct.across_processes) ||
                      work->operation->signature.op == TUTTI_PREMUL_SUM;
    if (!may_bounce && tutti_host_interleaves(work->host, work->operation) &&
        run_interleaved(work, first, end))
        return true;
    for (uint32_t at = first; at < end; at++) {
        struct tutti_extent extent = select_instruction(work, at);
        if (extent.bytes == 0)
            continue;
        uint32_t bouncing = 0;
        for (uint32_t i = 0; may_bounce && i < work->instruction->source_count; i++)
            bouncing += bounces(work, work->operands[i]);
        if (!bouncing)
            tutti_host_reduce_copy(work->host, work->operation, set_up_task(work, extent, 0));
        else if (!run_in_tiles(work, extent, bouncing))
            return false;
    }
    return true;
}

bool tutti_lane_run_tick(struct tutti_host *host, const struct tutti_lane *lane,
                         struct tutti_tick tick)
{
    struct work work = {.host = host, .lane = lane, .operation = lane->operation, .tick = tick};
    const struct tutti_program *program = lane->operation->plan.program;
    const int *pids = host->direct.pids;

    uint32_t acquired = 0;
    while (acquired < program->peer_count &&
           (pids[program->peers[acquired].endpoint] ||
            tutti_buffer_guard_acquire(&lane->peer_buffers[acquired])))
        acquired++;
    bool all_open = acquired == program->peer_count, ran = all_open && run_instructions(&work);
    for (uint32_t peer = 0; peer < acquired; peer++)
        if (!pids[program->peers[peer].endpoint])
            tutti_buffer_guard_release(&lane->peer_buffers[peer]);
    int lost = all_open ? tutti_references_find_lost_peer(program, lane->connections)
                        : program->peers[acquired].endpoint;
    return lost == TUTTI_NONE ? ran : tutti_host_lose_peer(host, lost, ECANCELED);
}
