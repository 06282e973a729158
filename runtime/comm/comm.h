/* The communicator behind tutti.h. A call is checked (collectives.c, composed.c), given a plan
 * (planner.c) and queued as actions. Those are launched at once or when the group ends (queue.c,
 * group.c), unless they must run beside others, as a request (scheduler.h). */
#ifndef TUTTI_RUNTIME_COMM_COMM_H
#define TUTTI_RUNTIME_COMM_COMM_H

#include "runtime/comm/planner.h"
#include "runtime/control/control.h"
#include "runtime/frontends/interface.h"

enum tutti_action_kind {
    TUTTI_ACTION_CALL,     /* a collective that has an algorithm, or a send or a receive */
    TUTTI_ACTION_BLOCK,    /* a transfer within a collective; adjacent ones run at once */
    TUTTI_ACTION_COPY,     /* from the operation's input to its output */
    TUTTI_ACTION_EXCHANGE, /* makes its operations as it runs; see exchange.h */
    TUTTI_ACTION_RECORD /* names the call that the next actions make up, for the ranks to compare */
};

/* What the communicator knows of an action, apart from the operation that the executor gets. */
struct tutti_action {
    enum tutti_action_kind kind;
    bool prepared;
    bool runs_early; /* a copy that need not wait for the blocks before it */
    /* The operation's pointer is an offset in the temporary buffer, until the action is opened. */
    bool reads_temporary, writes_temporary, temporary_is_large;
    uint32_t salt; /* the history, which is XORed into the signature's algorithm */
    struct tutti_plan_key key;
    struct tutti_variant *variant;
    struct tutti_signature stated; /* what a record says, or a block of its count, type and root */
    uint64_t copy_bytes, copy_blocks;
    struct tutti_exchange *exchange;
    struct tutti_started started;
};

struct tutti_queue {
    struct tutti_operation *operations;
    struct tutti_action *actions;
    struct tutti_plan **unprepared; /* scratch space with room for every action's plan */
    size_t count, operation_capacity, action_capacity, unprepared_capacity;
};

/* Host memory for the tables of a call. It lasts as long as its batch's actions. */
struct tutti_scratch {
    struct tutti_scratch *next;
    _Alignas(16) char bytes[];
};

/* Returns NULL without memory. */
void *tutti_scratch_add(struct tutti_scratch **list, size_t bytes);

/* The actions of one call, or of a communicator's calls in a group. */
struct tutti_batch {
    struct tutti_queue collectives, transfers;
    struct tutti_queue own_transfers; /* to and from this rank itself; these have no plans */
    size_t opened; /* how many of `collectives` have been recorded and prepared */
    bool has_blocks;
    struct tutti_scratch *scratch;
};

static inline bool tutti_action_moves_data(const struct tutti_action *action)
{
    return action->kind == TUTTI_ACTION_BLOCK ||
           (action->kind == TUTTI_ACTION_CALL && action->key.count);
}

/* The end of the actions that run at once with the one at `first`. */
static inline size_t tutti_queue_end_of_round(const struct tutti_queue *queue, size_t first)
{
    size_t end = first + 1;
    while (end < queue->count && queue->actions[first].kind == TUTTI_ACTION_BLOCK &&
           queue->actions[end].kind == TUTTI_ACTION_BLOCK)
        end++;
    return end;
}

struct tutti_premul_op {
    bool exists;
    enum tutti_type type;
    struct tutti_scalar scalar;
};

struct tutti_comm {
    struct tutti_control *control; /* with the rank, the size and the settings */
    const struct tutti_executor_ops *ops;
    struct tutti_executor *executor; /* NULL until it is initialized */
    enum tutti_device device;
    int device_index;
    uint32_t max_blocks; /* as in struct tutti_executor_setup */
    struct tutti_identity *identities;
    struct tutti_comm_wiring *wiring; /* runtime/wiring/wiring.h; may be NULL */
    bool is_shrunk;
    bool names_algorithms; /* some rank's settings do, so the ranks must compare theirs */
    struct tutti_planner planner;

    uint32_t sequence;
    uint32_t history; /* a hash of the `sequence` collectives so far */
    struct tutti_batch batch;
    struct tutti_scheduler *scheduler;
    /* While this is set, any thread may be using the executor, under the scheduler's lock. */
    atomic_bool has_requests;
    struct tutti_span *spans;          /* spans.c's scratch space */
    struct tutti_exchanger *exchanger; /* or NULL */
    struct tutti_comm *next_in_group;
    bool in_group;
    struct tutti_call_info last_call;

    struct tutti_premul_op *premul_ops; /* operator TUTTI_OP_COUNT + i is the i-th */
    size_t premul_op_capacity;
};

/* As tutti_comm_create, with an executor of the caller's in place of the device's own. */
enum tutti_result tutti_comm_create_with(const struct tutti_config *config,
                                         const struct tutti_executor_ops *ops,
                                         struct tutti_comm **comm);

/* As tutti_comm_bootstrap. `ops` may be NULL, for the device's own executor. */
enum tutti_status tutti_comm_bootstrap_with(const struct tutti_config *config,
                                            const struct tutti_executor_ops *ops,
                                            struct tutti_comm **comm, struct tutti_error *err);
/* All of tutti_comm_initialize but the self-check. */
enum tutti_status tutti_comm_add_executor(struct tutti_comm *comm, const struct tutti_comm *parent,
                                          struct tutti_error *err);

/* As tutti_comm_require_usable, and refuses an agent too. */
enum tutti_status tutti_comm_require_rank(struct tutti_comm *comm, struct tutti_error *err);

/* These two are collective. Unlike tutti_comm_load and tutti_comm_use, they tell no agent. */
enum tutti_status tutti_comm_load_files(struct tutti_comm *comm, const char *paths,
                                        struct tutti_error *err);
enum tutti_status tutti_comm_force(struct tutti_comm *comm, const char *algorithm,
                                   struct tutti_error *err);

/* Rank 0 sends the agents a command for each thing that they must do. On any other rank the two
 * functions below do nothing. */
enum tutti_agent_command { TUTTI_AGENT_RUN, TUTTI_AGENT_LOAD, TUTTI_AGENT_USE, TUTTI_AGENT_SPLIT };

enum tutti_status tutti_agents_command(struct tutti_comm *comm, enum tutti_agent_command kind,
                                       const char *text, struct tutti_error *err);
enum tutti_status tutti_agents_run(struct tutti_comm *comm, const struct tutti_signature *signature,
                                   struct tutti_error *err);

/* Whether the thread that has the communicator also has its executor to itself. */
static inline bool tutti_comm_is_quiet(const struct tutti_comm *comm)
{
    /* Pairs with the scheduler's store, which follows its last use of the executor. */
    return !atomic_load_explicit(&comm->has_requests, memory_order_acquire);
}

/* These check a call, and queue its actions. After a failure, some may have been queued. */
enum tutti_status tutti_comm_accept(struct tutti_comm *comm, struct tutti_call call,
                                    struct tutti_error *err);
enum tutti_status tutti_comm_accept_composed(struct tutti_comm *comm,
                                             const struct tutti_arguments *arguments,
                                             struct tutti_error *err);
/* Does what the public function for that kind of call does. */
enum tutti_result tutti_comm_run_composed(struct tutti_comm *comm,
                                          const struct tutti_arguments *arguments);

/* A barrier runs as this. */
static inline struct tutti_call tutti_barrier_call(void)
{
    return (struct tutti_call){.kind = TUTTI_ALLREDUCE, .count = 1, .type = TUTTI_UINT8};
}

/* For arguments that have passed tutti_arguments_check. */
enum tutti_status tutti_comm_accept_arguments(struct tutti_comm *comm,
                                              const struct tutti_arguments *arguments,
                                              struct tutti_error *err);
enum tutti_status tutti_arguments_check(const struct tutti_arguments *arguments,
                                        struct tutti_error *err);
/* For a struct of the caller's that may be larger than this library's. */
enum tutti_status tutti_check_struct_size(const void *given, size_t known_bytes, const char *name,
                                          const char *mistake, struct tutti_error *err);
/* Checks all of a call but its count and buffers. It turns an operator that the application made
 * into TUTTI_PREMUL_SUM and its scalar. */
enum tutti_status tutti_comm_check_call(struct tutti_comm *comm, struct tutti_call *call,
                                        struct tutti_scalar *scalar, struct tutti_error *err);
enum tutti_status tutti_check_buffer(const void *buffer, const char *role, enum tutti_type type,
                                     struct tutti_error *err);

/* These four add an action to the collectives. */
enum tutti_status tutti_comm_enqueue_exchange(struct tutti_comm *comm,
                                              struct tutti_exchange *exchange, void *stream,
                                              struct tutti_error *err);
enum tutti_status tutti_comm_enqueue_record(struct tutti_comm *comm,
                                            const struct tutti_signature *signature, void *stream,
                                            struct tutti_error *err);
enum tutti_status tutti_comm_enqueue_copy(struct tutti_comm *comm, const struct tutti_copy *copy,
                                          void *stream, struct tutti_error *err);
/* The call is a transfer, of any count, within a collective of that kind. */
enum tutti_status tutti_comm_enqueue_block(struct tutti_comm *comm, const struct tutti_call *call,
                                           int kind, struct tutti_error *err);
/* For a call that has been checked. */
enum tutti_status tutti_comm_enqueue_call(struct tutti_comm *comm, const struct tutti_call *call,
                                          struct tutti_scalar scalar, struct tutti_error *err);

static inline struct tutti_action *tutti_comm_last_action(const struct tutti_comm *comm)
{
    return &comm->batch.collectives.actions[comm->batch.collectives.count - 1];
}

static inline struct tutti_operation *tutti_comm_last_operation(const struct tutti_comm *comm)
{
    return &comm->batch.collectives.operations[comm->batch.collectives.count - 1];
}

/* Plans a call and puts it at the end of its queue, for the caller to fill in the buffers. */
enum tutti_status tutti_comm_enqueue(struct tutti_comm *comm, const struct tutti_plan_key *key,
                                     struct tutti_operation **operation, struct tutti_error *err);
/* For an asynchronous executor: whether tutti_comm_flush might wait for other ranks. */
bool tutti_comm_will_wait(const struct tutti_comm *comm);
/* Does all of an asynchronous executor's waiting, so that tutti_comm_flush need not. */
enum tutti_status tutti_comm_prepare(struct tutti_comm *comm, struct tutti_error *err);
/* Opens all actions for the scheduler, without waiting for their connections. */
enum tutti_status tutti_comm_bind(struct tutti_comm *comm, struct tutti_error *err);
/* Runs the queues and empties them. */
enum tutti_status tutti_comm_flush(struct tutti_comm *comm, bool batched, struct tutti_error *err);
/* Runs a cached collective without queueing it. It must be in no group, need no agent and no copy,
 * find the communicator quiet, and have its buffers and stream set in `cached->operation`. */
enum tutti_result tutti_comm_run_cached(struct tutti_comm *comm, struct tutti_cached_plan *cached);

enum tutti_result tutti_comm_run_cached_transfer(struct tutti_comm *comm,
                                                 const struct tutti_cached_plan *cached);

/* Completes a block's count, type and root to its signature, after its collective's record. */
static inline struct tutti_signature tutti_comm_sign_block(const struct tutti_comm *comm,
                                                           struct tutti_signature stated)
{
    stated.kind = TUTTI_TRANSFER;
    stated.protocol = TUTTI_PROTOCOL_STAGED;
    stated.sequence = comm->sequence - 1;
    stated.algorithm = comm->history;
    return stated;
}

/* Records a collective that is made up of those that follow. */
void tutti_comm_record(struct tutti_comm *comm, struct tutti_signature signature);

enum tutti_status tutti_comm_run_copy(struct tutti_comm *comm, const struct tutti_action *action,
                                      const struct tutti_operation *operation,
                                      struct tutti_error *err);
/* Does a send to this rank itself and its receive. */
enum tutti_status tutti_comm_copy_own(struct tutti_comm *comm, const struct tutti_action *send,
                                      const struct tutti_action *receive, struct tutti_error *err);
enum tutti_status tutti_comm_refuse_unpaired(const struct tutti_comm *comm,
                                             struct tutti_error *err);
void tutti_comm_log_first_use(const struct tutti_comm *comm, const struct tutti_action *action,
                              const struct tutti_operation *operation);

void tutti_batch_clear(struct tutti_batch *batch);
void tutti_batch_release(struct tutti_batch *batch);

static inline void tutti_comm_discard(struct tutti_comm *comm)
{
    tutti_batch_clear(&comm->batch);
}

/* The open groups of all threads. A shared library reads a global much faster than a thread-local
 * variable, so a repeated call looks here first. */
extern __attribute__((visibility("hidden"))) atomic_int tutti_open_groups;
bool tutti_thread_has_group(void);

/* Whether this thread is between tutti_group_start and tutti_group_end. */
static inline bool tutti_group_is_open(void)
{
    return atomic_load_explicit(&tutti_open_groups, memory_order_relaxed) > 0 &&
           tutti_thread_has_group();
}

/* Finishes a public call, which has been queued unless `status` is a failure. Outside a group it
 * runs the call, and inside one it leaves it for tutti_group_end. */
enum tutti_result tutti_group_submit(struct tutti_comm *comm, enum tutti_status status,
                                     struct tutti_error *err);
/* Takes a communicator that is being destroyed out of this thread's group. */
void tutti_group_withdraw(struct tutti_comm *comm);

#endif
