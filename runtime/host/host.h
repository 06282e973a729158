/* The host executor's parts. A lane is a state machine that never blocks: it runs ticks for as long
 * as its connections allow and then says which one it waits for. */
#ifndef TUTTI_RUNTIME_HOST_HOST_H
#define TUTTI_RUNTIME_HOST_HOST_H

#include "runtime/host/caches.h"
#include "runtime/host/direct.h"
#include "runtime/host/interleaver.h"
#include "runtime/host/policy.h"
#include "runtime/host/store_choice.h"

struct tutti_host {
    struct tutti_executor executor;
    struct tutti_executor_setup setup;
    struct tutti_network *network;
    struct tutti_direct direct;
    struct tutti_caches caches;
    tutti_reduce_copy_table *loop_table;
    struct tutti_binding *bindings;
    struct tutti_binding *busy, **busy_end; /* those with started operations, oldest first */
    char *bounce;
    void *temporaries[2]; /* the small one and the large one */

    /* Sized by `prepare`, so that a launch allocates nothing. */
    struct tutti_connection **connections; /* of a launch's lanes */
    size_t connection_capacity;
    struct tutti_reduce_copy task;
    size_t source_capacity, destination_capacity;
    struct tutti_interleaver interleaver;
};

enum tutti_lane_phase {
    TUTTI_LANE_EXCHANGING_ADDRESSES, /* This phase and the third are the direct protocol's */
    TUTTI_LANE_TICKING,
    TUTTI_LANE_EXCHANGING_DONE,
    TUTTI_LANE_IDLE
};

struct tutti_lane {
    uint32_t number;
    struct tutti_connection **connections;     /* by connector */
    char **frames;                             /* by connector: this tick's, or NULL */
    struct tutti_direct_buffers *peer_buffers; /* by direct peer */

    const struct tutti_operation *operation;
    struct tutti_direct_buffers buffers; /* this rank's own */
    enum tutti_lane_phase phase;
    uint64_t sweep;
    uint32_t tick;
    /* Where to resume within a phase: how many connectors, or frames to and from direct peers, are
     * done. */
    uint32_t cursor;
    struct tutti_connection *awaited;
};

/* A program's connections. */
struct tutti_binding {
    struct tutti_binding *next;
    struct tutti_lane *lanes;
    uint32_t lane_count;
    size_t lane_capacity;
    const struct tutti_program *program;
    uint32_t connected_lanes;
    char transport[32]; /* empty until it is connected */
    /* It sends to some peer that sends nothing back, so buffers cannot be swapped with that
     * peer. */
    bool sends_one_way;
    bool reads_input_once;
    struct tutti_store_choice store_choice;
    struct tutti_fast_path *fast_path; /* for the first lane */

    /* The started operations, of which the first has the lanes once they are connected. */
    struct tutti_started *first, *last;
    bool has_lanes;
    struct tutti_binding *next_busy;
};

enum tutti_status tutti_host_prepare(struct tutti_executor *executor,
                                     struct tutti_plan *const *plans, size_t count,
                                     struct tutti_error *err);
enum tutti_status tutti_host_bind(struct tutti_executor *executor, struct tutti_plan *plan,
                                  struct tutti_error *err);
/* Counts the lanes whose connections have become ready, and returns whether that many have. A
 * failure fails the communicator. */
bool tutti_host_is_connected(struct tutti_host *host, struct tutti_binding *binding,
                             uint32_t lanes);
void tutti_host_unbind(struct tutti_host *host);

enum tutti_status tutti_host_launch(struct tutti_executor *executor,
                                    const struct tutti_operation *operations, size_t count,
                                    struct tutti_error *err);

extern const struct tutti_progress_ops tutti_host_progress_ops;

void tutti_frame_report_mismatch(const struct tutti_connection *connection,
                                 const struct tutti_frame *frame,
                                 const struct tutti_signature *signature, uint32_t bytes);

/* Whether the frame is the one expected. If not, the mismatch has been latched. */
static inline bool tutti_frame_matches(const struct tutti_connection *connection,
                                       const struct tutti_frame *frame,
                                       const struct tutti_signature *signature, uint32_t bytes)
{
    if (frame->bytes == bytes && tutti_signature_equal(&frame->signature, signature))
        return true;
    tutti_frame_report_mismatch(connection, frame, signature, bytes);
    return false;
}

/* Gives an operation the first lanes of its binding. If it has direct peers, this also opens the
 * guard of its buffers, which the caller must close. */
static inline void tutti_lanes_start(struct tutti_host *host,
                                     const struct tutti_operation *operation)
{
    const struct tutti_plan *plan = &operation->plan;
    struct tutti_lane *lanes = ((struct tutti_binding *)plan->binding)->lanes;
    for (struct tutti_lane *lane = lanes; lane < lanes + plan->timetable.lanes; lane++) {
        lane->operation = operation;
        lane->phase = TUTTI_LANE_EXCHANGING_ADDRESSES;
        lane->sweep = lane->tick = lane->cursor = 0;
        if (plan->program->peer_count)
            lane->buffers = tutti_buffer_guard_open(host->direct.guard, operation);
    }
}

/* Runs at most that many ticks, and returns whether anything happened. If not, the lane is idle or
 * has `awaited` set. A failure goes to the control plane's latch. */
bool tutti_lane_advance(struct tutti_host *host, struct tutti_lane *lane, uint64_t most_ticks);

/* Redirects outgoing frames into the buffers of the frames received from the same peers, where that
 * is safe. Afterwards the lane's outgoing `frames` only tell which connectors to post, and no
 * longer point to the data. */
void tutti_lane_answer_in_place(const struct tutti_lane *lane, struct tutti_tick tick,
                                struct tutti_interleaver *interleaver);

static inline uint64_t tutti_host_cached_bytes(const struct tutti_host *host, int kind)
{
    return tutti_host_cached_block_bytes(host->caches.core_bytes, !host->caches.are_split, kind);
}

/* The lines of a frame that goes one way were last read by the peer. Taking them back from another
 * last cache is slower than sending the data through memory. Where all ranks send at once, as in a
 * ring, memory has no bandwidth to spare for that. */
static inline bool tutti_host_may_stream_frames(const struct tutti_host *host,
                                                const struct tutti_operation *operation)
{
    int kind = operation->signature.kind;
    return operation->plan.timetable.block_bytes >= TUTTI_HOST_STREAMED_FRAME_BYTES &&
           host->caches.are_split &&
           ((const struct tutti_binding *)operation->plan.binding)->sends_one_way &&
           (kind >= TUTTI_COLLECTIVE_COUNT || tutti_collective_has_root(kind));
}

/* Whether the call's buffers are too large to stay in the last cache. */
static inline bool tutti_host_exceeds_caches(const struct tutti_host *host,
                                             const struct tutti_operation *operation)
{
    int kind = operation->signature.kind;
    uint64_t blocks = kind < TUTTI_COLLECTIVE_COUNT
                          ? tutti_collective_message_blocks(kind, host->setup.ranks)
                          : 1;
    return blocks * operation->plan.timetable.block_bytes >=
           tutti_host_streamed_message_bytes(host->caches.last_bytes);
}

static inline bool tutti_host_interleaves(const struct tutti_host *host,
                                          const struct tutti_operation *operation)
{
    const struct tutti_timetable *table = &operation->plan.timetable;
    return table->slice_bytes >= TUTTI_HOST_LEAST_INTERLEAVED_BYTES &&
           (table->block_bytes > tutti_host_cached_bytes(host, operation->signature.kind) ||
            tutti_host_may_stream_frames(host, operation));
}

/* Sets the fields of a task that only an average reads. */
static inline void tutti_host_set_up_average(const struct tutti_host *host,
                                             const struct tutti_instruction *instruction,
                                             const struct tutti_operand *operands,
                                             struct tutti_reduce_copy *task)
{
    task->divisor = instruction->completes ? host->setup.ranks : 0;
    task->operands = operands;
}

/* Runs the task, as a plain copy if it has one source. May change its destinations. */
void tutti_host_reduce_copy(const struct tutti_host *host, const struct tutti_operation *operation,
                            struct tutti_reduce_copy *task);

/* Waits until the communicator has failed, for a peer whose buffers are out of reach. Returns
 * false. */
bool tutti_host_lose_peer(const struct tutti_host *host, int peer, int cause);

/* Runs a tick's instructions on the lane's frames. False after a failure, which is latched. */
bool tutti_lane_run_tick(struct tutti_host *host, const struct tutti_lane *lane,
                         struct tutti_tick tick);

#endif
