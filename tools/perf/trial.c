#include "tools/perf/trial.h"

#include <string.h>
#include <time.h>

#include "runtime/call.h"
#include "support/array.h"
#include "support/clock.h"
#include "tools/perf/listed.h"
#include "tools/perf/pattern.h"

#define GUARD_BYTES 64 /* after each buffer */
#define GUARD_VALUE 0xa5

/* One of a call's two buffers. */
struct side {
    int buffer;
    size_t offset; /* in bytes */
    int blocks;
    bool used; /* by this rank */
};

struct call {
    struct tutti_bench *bench;
    const struct tutti_trial *trial;
    size_t element_bytes, message_bytes;
    struct side input, output; /* with a list, neither is `used` and neither has blocks */
    struct tutti_arguments arguments;
};

/* The elements of a block in a rank's buffer that has one for each rank. Counts fall evenly from
 * the first block to the last. In an alltoallv each rank's are rotated, and the same both ways. */
static size_t block_count(const struct tutti_trial *trial, int ranks, int rank, int block)
{
    int place = trial->kind == TUTTI_CALL_ALLTOALLV ? (rank + block) % ranks : block;
    if (!tutti_kind_is_composed(trial->kind) || place == 0)
        return trial->count;
    return trial->count - trial->count * trial->skew / 100 * place / (ranks - 1);
}

static size_t block_offset(const struct tutti_trial *trial, int ranks, int rank, int block)
{
    size_t offset = 0;
    for (int before = 0; before < block; before++)
        offset += block_count(trial, ranks, rank, before);
    return offset;
}

size_t tutti_trial_bytes(const struct tutti_trial *trial, int ranks)
{
    size_t most = 0;
    for (int rank = 0; trial->list && rank < ranks; rank++)
        for (int is_output = 0; is_output < 2; is_output++) {
            size_t bytes = tutti_listed_buffer_bytes(trial, rank, is_output);
            most = TUTTI_MAX(most, bytes);
        }
    return trial->list
               ? most
               : tutti_type_bytes(trial->type) *
                     block_offset(trial, ranks, 0,
                                  tutti_collective_message_blocks(trial->collective, ranks));
}

enum tutti_status tutti_bench_open(struct tutti_bench *bench, struct tutti_member *member,
                                   size_t message_bytes, struct tutti_error *err)
{
    *bench = (struct tutti_bench){.member = member};
    size_t bytes = message_bytes + GUARD_BYTES;
    for (int i = 0; i < 2; i++) {
        TUTTI_TRY(tutti_member_allocate(member, bytes, &bench->buffers[i], err));
        bench->mirrors[i] = member->gpu ? malloc(bytes) : bench->buffers[i];
    }
    bench->outcomes = tutti_array_create(member->ranks, sizeof *bench->outcomes);
    bench->counts = tutti_array_create(member->ranks, sizeof *bench->counts);
    bench->offsets = tutti_array_create(member->ranks, sizeof *bench->offsets);
    bench->receive_counts = tutti_array_create(member->ranks, sizeof *bench->receive_counts);
    if (!bench->receive_counts || !bench->mirrors[0] || !bench->mirrors[1] || !bench->outcomes ||
        !bench->counts || !bench->offsets)
        return tutti_fail_memory(err, "for the buffers");
    return tutti_member_barrier(member, err);
}

void tutti_bench_close(struct tutti_bench *bench)
{
    for (int i = 0; i < 2; i++) {
        if (bench->member->gpu)
            free(bench->mirrors[i]);
        tutti_member_free(bench->member, bench->buffers[i]);
    }
    free(bench->outcomes);
    free(bench->counts);
    free(bench->offsets);
    free(bench->receive_counts);
}

/* A rank has room even for a buffer that only the root uses. In place, a buffer of one block lies
 * at this rank's block of the other. */
static struct side describe_side(const struct call *call, int buffer,
                                 struct tutti_buffer_shape shape)
{
    const struct tutti_member *member = call->bench->member;
    const struct tutti_trial *trial = call->trial;
    bool is_inside = trial->in_place && !shape.has_block_per_rank &&
                     !tutti_collective_is_one_block(trial->collective);
    return (struct side){buffer,
                         is_inside ? call->bench->offsets[member->rank] * call->element_bytes : 0,
                         tutti_buffer_shape_blocks(shape, member->ranks, true),
                         !shape.is_root_only || member->rank == trial->root};
}

static struct call describe_call(struct tutti_bench *bench, const struct tutti_trial *trial)
{
    const struct tutti_collective_shape *shape = &tutti_collective_shapes[trial->collective];
    int rank = bench->member->rank, ranks = bench->member->ranks;
    for (int block = 0; block < ranks; block++) {
        bench->counts[block] = block_count(trial, ranks, rank, block);
        bench->offsets[block] = block ? bench->offsets[block - 1] + bench->counts[block - 1] : 0;
    }
    struct call call = {.bench = bench,
                        .trial = trial,
                        .element_bytes = tutti_type_bytes(trial->type),
                        .message_bytes = tutti_trial_bytes(trial, ranks)};
    call.input = describe_side(&call, 0, shape->input);
    call.output = describe_side(&call, !trial->in_place, shape->output);
    call.arguments = (struct tutti_arguments){
        .struct_size = sizeof call.arguments,
        .kind = trial->kind,
        .type = trial->type,
        .op = trial->op,
        .root = trial->root,
        .send = (char *)bench->buffers[call.input.buffer] + call.input.offset,
        .receive = (char *)bench->buffers[call.output.buffer] + call.output.offset,
        .count = bench->counts[rank],
        .send_counts = bench->counts,
        .receive_counts = bench->counts,
        .stream = tutti_member_stream(bench->member),
    };
    return call;
}

static enum tutti_status describe_listed(struct tutti_bench *bench, const struct tutti_trial *trial,
                                         struct call *call, struct tutti_error *err)
{
    *call = (struct call){.bench = bench, .trial = trial, .output.buffer = 1};
    call->arguments = (struct tutti_arguments){
        .struct_size = sizeof call->arguments,
        .kind = trial->kind,
        .type = trial->type,
        .op = trial->op,
        .send = bench->buffers[0],
        .receive = bench->buffers[1],
        .count = trial->count,
        .send_counts = bench->counts,
        .receive_counts = bench->receive_counts,
        .stream = tutti_member_stream(bench->member),
    };
    if (trial->kind == TUTTI_CALL_CUSTOM)
        return tutti_job_status(
            tutti_custom_find(bench->member->comm, NULL, &call->arguments.root, NULL, NULL), err);
    tutti_listed_counts(trial, bench->member->rank, bench->counts, bench->receive_counts);
    return TUTTI_OK;
}

/* The sleep stands for computing that leaves a core free. Its length is added to `*slept_ns`. */
static enum tutti_result overlap(const struct call *call, int64_t *slept_ns)
{
    struct tutti_request *request;
    enum tutti_result result = tutti_start(call->bench->member->comm, &call->arguments, &request);
    if (result != TUTTI_SUCCESS)
        return result;
    int64_t start_ns = tutti_clock_ns(), ns = (int64_t)(call->trial->overlap_s * TUTTI_NS_PER_S);
    nanosleep(&(struct timespec){ns / TUTTI_NS_PER_S, ns % TUTTI_NS_PER_S}, NULL);
    *slept_ns += tutti_clock_ns() - start_ns;
    result = tutti_request_wait(request);
    tutti_request_destroy(request);
    return result;
}

static enum tutti_status repeat_call(const struct call *call, int times, int64_t *busy_ns,
                                     struct tutti_error *err)
{
    struct tutti_member *member = call->bench->member;
    int64_t start_ns = tutti_clock_ns(), slept_ns = 0;
    for (int i = 0; i < times; i++)
        TUTTI_TRY(tutti_job_status(call->trial->overlap_s > 0
                                       ? overlap(call, &slept_ns)
                                       : tutti_run(member->comm, &call->arguments),
                                   err));
    TUTTI_TRY(tutti_member_synchronize(member, err));
    *busy_ns = tutti_clock_ns() - start_ns - slept_ns;
    return TUTTI_OK;
}

static char *mirror(const struct call *call, const struct side *side, int block)
{
    return (char *)call->bench->mirrors[side->buffer] + side->offset +
           call->bench->offsets[block] * call->element_bytes;
}

static size_t count_in(const struct call *call, const struct side *side, int block)
{
    return side->blocks > 1 ? call->bench->counts[block] : call->arguments.count;
}

static size_t total_count(const struct call *call, const struct side *side)
{
    return call->bench->offsets[side->blocks - 1] + count_in(call, side, side->blocks - 1);
}

static size_t buffer_bytes(const struct call *call, int buffer)
{
    if (call->trial->list)
        return tutti_listed_buffer_bytes(call->trial, call->bench->member->rank, buffer);
    const struct side *side = buffer ? &call->output : &call->input;
    return call->trial->in_place ? call->message_bytes
                                 : total_count(call, side) * call->element_bytes;
}

static struct tutti_pattern current_pattern(const struct call *call)
{
    const struct tutti_trial *trial = call->trial;
    return (struct tutti_pattern){trial->type, trial->op,
                                  tutti_collective_reduces(trial->collective),
                                  call->bench->member->ranks, call->bench->iteration};
}

/* Whose input an output block comes from, and from which element on. */
struct origin {
    int rank;
    uint64_t first;
};

static struct origin origin_of(const struct call *call, int block)
{
    const struct tutti_trial *trial = call->trial;
    int rank = tutti_collective_reduces(trial->collective)          ? TUTTI_PATTERN_RESULT
               : tutti_collective_starts_at_root(trial->collective) ? trial->root
                                                                    : block;
    const struct tutti_member *member = call->bench->member;
    return (struct origin){
        rank, call->input.blocks > 1 ? block_offset(trial, member->ranks, block, member->rank) : 0};
}

static enum tutti_status copy_buffers(const struct call *call, bool to_device,
                                      struct tutti_error *err)
{
    struct tutti_bench *bench = call->bench;
    if (!bench->member->gpu)
        return TUTTI_OK;
    for (int i = 0; i <= call->output.buffer; i++)
        TUTTI_TRY(tutti_gpu_copy(bench->member->gpu,
                                 to_device ? bench->buffers[i] : bench->mirrors[i],
                                 to_device ? bench->mirrors[i] : bench->buffers[i],
                                 buffer_bytes(call, i) + GUARD_BYTES, err));
    return TUTTI_OK;
}

static enum tutti_status fill_buffers(const struct call *call, struct tutti_error *err)
{
    struct tutti_bench *bench = call->bench;
    bench->iteration++;
    struct tutti_pattern pattern = current_pattern(call);
    for (int i = 0; i <= call->output.buffer; i++)
        memset((char *)bench->mirrors[i] + buffer_bytes(call, i), GUARD_VALUE, GUARD_BYTES);
    for (int block = 0; block < call->output.blocks; block++) {
        struct origin origin = origin_of(call, block);
        tutti_pattern_poison(&pattern, origin.rank, origin.first,
                             count_in(call, &call->output, block),
                             mirror(call, &call->output, block));
    }
    if (call->input.used)
        tutti_pattern_fill(&pattern, bench->member->rank, 0, total_count(call, &call->input),
                           mirror(call, &call->input, 0));
    if (call->trial->list)
        tutti_listed_fill(bench, call->trial);
    TUTTI_TRY(copy_buffers(call, true, err));
    return tutti_member_barrier(bench->member, err);
}

static uint64_t count_wrong(const struct call *call)
{
    struct tutti_pattern pattern = current_pattern(call);
    uint64_t wrong = call->trial->list ? tutti_listed_count_wrong(call->bench, call->trial) : 0;
    for (int block = 0; call->output.used && block < call->output.blocks; block++) {
        struct origin origin = origin_of(call, block);
        wrong += tutti_pattern_count_wrong(&pattern, origin.rank, origin.first,
                                           count_in(call, &call->output, block),
                                           mirror(call, &call->output, block));
    }
    if (call->input.used && !call->trial->in_place)
        wrong += tutti_pattern_count_wrong(&pattern, call->bench->member->rank, 0,
                                           total_count(call, &call->input),
                                           mirror(call, &call->input, 0));
    for (int i = 0; i <= call->output.buffer; i++) {
        const unsigned char *guard =
            (unsigned char *)call->bench->mirrors[i] + buffer_bytes(call, i);
        for (int k = 0; k < GUARD_BYTES; k++)
            wrong += guard[k] != GUARD_VALUE;
    }
    return wrong;
}

/* The first checked call also warms up, and leaves the data that is then timed. */
static enum tutti_status measure(const struct call *call, struct tutti_outcome *mine,
                                 struct tutti_error *err)
{
    const struct tutti_trial *trial = call->trial;
    struct tutti_member *member = call->bench->member;
    int64_t busy_ns;
    if (!trial->checks)
        TUTTI_TRY(fill_buffers(call, err));
    for (int i = 0; i < trial->checks; i++) {
        TUTTI_TRY(fill_buffers(call, err));
        TUTTI_TRY(repeat_call(call, 1, &busy_ns, err));
        TUTTI_TRY(copy_buffers(call, false, err));
        mine->wrong += count_wrong(call);
    }
    /* Ranks leave a barrier tens of microseconds apart; the warm-up brings them into step. */
    TUTTI_TRY(tutti_member_barrier(member, err));
    TUTTI_TRY(repeat_call(call, trial->warmups, &busy_ns, err));
    TUTTI_TRY(repeat_call(call, trial->iterations, &busy_ns, err));
    mine->time_us = (double)busy_ns / 1e3 / trial->iterations;
    return TUTTI_OK;
}

enum tutti_status tutti_trial_run(struct tutti_bench *bench, const struct tutti_trial *trial,
                                  struct tutti_outcome *outcome, struct tutti_error *err)
{
    struct call call;
    if (trial->list)
        TUTTI_TRY(describe_listed(bench, trial, &call, err));
    else
        call = describe_call(bench, trial);
    struct tutti_outcome mine = {0};
    TUTTI_TRY(measure(&call, &mine, err));
    TUTTI_TRY(tutti_member_allgather(bench->member, &mine, bench->outcomes, sizeof mine, err));
    *outcome = (struct tutti_outcome){0};
    for (int rank = 0; rank < bench->member->ranks; rank++) {
        outcome->time_us = TUTTI_MAX(outcome->time_us, bench->outcomes[rank].time_us);
        outcome->wrong += bench->outcomes[rank].wrong;
    }
    return TUTTI_OK;
}
