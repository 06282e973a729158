/* Opening queued actions, which numbers and connects them, and launching them. */
#include "runtime/comm/exchange.h"
#include "runtime/comm/scheduler.h"
#include "support/standard_streams.h"

/* For the path of a repeated call, where one more function call is a measurable cost. */
#define INLINE static inline __attribute__((always_inline))

static void cache_plan(struct tutti_comm *comm, struct tutti_action *action,
                       const struct tutti_operation *operation)
{
    struct tutti_variant *variant = action->variant;
    const struct tutti_plan *plan = &operation->plan;
    action->prepared = true;
    if (action->key.count == 0)
        return;
    variant->binding = plan->binding;
    struct tutti_cached_plan *cached = tutti_planner_slot(&comm->planner, &action->key);
    *cached = (struct tutti_cached_plan){action->key.count,
                                         tutti_plan_key_word(&action->key),
                                         variant,
                                         tutti_type_bytes(action->key.type),
                                         operation->signature.algorithm ^ action->salt,
                                         *operation};
    /* A repeat is a whole call, though this operation may be a window of a larger one. */
    cached->operation.input_stride = cached->operation.output_stride = plan->timetable.block_bytes;
    cached->operation.output_blocks = NULL;
    cached->operation.batched = false;
}

void tutti_comm_log_first_use(const struct tutti_comm *comm, const struct tutti_action *action,
                              const struct tutti_operation *operation)
{
    const struct tutti_call_info *info = &operation->plan.info;
    char call[96];
    if (action->variant->logged || action->key.count == 0)
        return;
    tutti_log(comm->control->settings, TUTTI_LOG_INFO,
              "rank %d: %s: algorithm %s, protocol %s, transport %s", comm->control->endpoint,
              tutti_signature_describe(&operation->signature, call, sizeof call), info->algorithm,
              info->protocol, info->transport);
    action->variant->logged = true;
}

/* Connects what the actions from `first` up to `end` lack, all together. Unless it `waits`, it only
 * asks for the connections. */
static enum tutti_status prepare(struct tutti_comm *comm, struct tutti_queue *queue, size_t first,
                                 size_t end, bool waits, struct tutti_error *err)
{
    struct tutti_executor *executor = comm->executor;
    size_t count = 0;
    for (size_t i = first; i < end; i++) {
        struct tutti_action *action = &queue->actions[i];
        struct tutti_plan *plan = &queue->operations[i].plan;
        if (action->prepared || action->key.count == 0)
            continue;
        plan->binding = action->variant->binding;
        if (waits) {
            queue->unprepared[count++] = plan;
        } else {
            TUTTI_TRY(executor->ops->progress->bind(executor, plan, err));
            action->variant->binding = plan->binding;
        }
    }
    if (count)
        TUTTI_TRY(TUTTI_ABOVE_STANDARD_STREAMS(
            executor->ops->prepare(executor, queue->unprepared, count, err)));
    for (size_t i = first; i < end; i++)
        if (!queue->actions[i].prepared)
            cache_plan(comm, &queue->actions[i], &queue->operations[i]);
    return TUTTI_OK;
}

/* Numbers a collective and records it for diagnosing mismatches. The caller has mixed the history
 * of earlier calls into `algorithm`. That exposes a mismatch in an earlier call that went unnoticed
 * because the ranks involved only sent. */
INLINE void record_call(struct tutti_comm *comm, struct tutti_signature *signature,
                        uint32_t algorithm)
{
    /* Write both fields in one store. The hash reads them as one word, and after two stores that
     * load would stall until they, and the last call's frame before them, had left the CPU. */
    typedef uint32_t pair __attribute__((vector_size(8)));
    pair both = {comm->sequence++, algorithm};
    memcpy((char *)signature + offsetof(struct tutti_signature, sequence), &both, sizeof both);
    comm->history = tutti_signature_hash(signature);
    tutti_control_record_call(comm->control, signature);
}

void tutti_comm_record(struct tutti_comm *comm, struct tutti_signature signature)
{
    record_call(comm, &signature, signature.algorithm ^ comm->history);
}

INLINE enum tutti_status find_temporary(struct tutti_comm *comm, const struct tutti_action *action,
                                        struct tutti_operation *operation, struct tutti_error *err)
{
    if (!action->reads_temporary && !action->writes_temporary)
        return TUTTI_OK;
    void *memory;
    TUTTI_TRY(
        comm->executor->ops->temporary(comm->executor, action->temporary_is_large, &memory, err));
    if (action->reads_temporary)
        operation->input = (char *)memory + (uintptr_t)operation->input;
    if (action->writes_temporary)
        operation->output = (char *)memory + (uintptr_t)operation->output;
    return TUTTI_OK;
}

/* Records a collective, and tells the agents of it. */
INLINE enum tutti_status announce(struct tutti_comm *comm, struct tutti_action *action,
                                  struct tutti_operation *operation, struct tutti_error *err)
{
    if (comm->control->endpoint < comm->control->ranks) /* an agent gets the history from rank 0 */
        action->salt ^= comm->history;
    record_call(comm, &operation->signature, operation->signature.algorithm ^ action->salt);
    return action->variant->needs_agents && action->key.count
               ? tutti_agents_run(comm, &operation->signature, err)
               : TUTTI_OK;
}

static enum tutti_status open_blocks(struct tutti_comm *comm, size_t first, bool waits,
                                     struct tutti_error *err)
{
    struct tutti_queue *queue = &comm->batch.collectives;
    size_t end = comm->batch.opened = tutti_queue_end_of_round(queue, first);
    bool prepared = true;
    for (size_t i = first; i < end; i++) {
        TUTTI_TRY(find_temporary(comm, &queue->actions[i], &queue->operations[i], err));
        prepared &= queue->actions[i].prepared;
    }
    if (!prepared)
        TUTTI_TRY(prepare(comm, queue, first, end, waits, err));
    for (size_t i = first; i < end; i++)
        queue->operations[i].signature = tutti_comm_sign_block(comm, queue->actions[i].stated);
    comm->last_call = queue->operations[first].plan.info;
    return TUTTI_OK;
}

/* Opens the next action of the collectives, with those that run at once with it. */
INLINE enum tutti_status open_next(struct tutti_comm *comm, bool waits, struct tutti_error *err)
{
    struct tutti_queue *queue = &comm->batch.collectives;
    size_t at = comm->batch.opened++;
    struct tutti_action *action = &queue->actions[at];
    struct tutti_operation *operation = &queue->operations[at];
    switch (action->kind) {
    case TUTTI_ACTION_RECORD:
        tutti_comm_record(comm, action->stated);
        /* This stands if there is no other rank to exchange blocks with. */
        comm->last_call = (struct tutti_call_info){TUTTI_TRANSFER_ALGORITHM, "staged", "none"};
        return TUTTI_OK;
    case TUTTI_ACTION_COPY:
        return find_temporary(comm, action, operation, err);
    case TUTTI_ACTION_EXCHANGE:
        return tutti_exchange_open(action->exchange, err);
    case TUTTI_ACTION_BLOCK:
        return open_blocks(comm, at, waits, err);
    default:
        TUTTI_TRY(announce(comm, action, operation, err));
        TUTTI_TRY(find_temporary(comm, action, operation, err));
        if (!action->prepared)
            TUTTI_TRY(prepare(comm, queue, at, at + 1, waits, err));
        if (waits && !action->variant->logged)
            tutti_comm_log_first_use(comm, action, operation);
        comm->last_call = operation->plan.info;
        return TUTTI_OK;
    }
}

bool tutti_comm_will_wait(const struct tutti_comm *comm)
{
    const struct tutti_batch *batch = &comm->batch;
    bool waits = false;
    for (size_t i = 0, exchanges = 0; i < batch->collectives.count; i++) {
        const struct tutti_action *action = &batch->collectives.actions[i];
        waits |= !action->prepared || action->reads_temporary || action->writes_temporary;
        if (action->kind == TUTTI_ACTION_EXCHANGE)
            waits |= tutti_exchange_may_wait(action->exchange, exchanges++);
    }
    for (size_t i = 0; i < batch->transfers.count; i++)
        waits |= !batch->transfers.actions[i].prepared;
    return waits;
}

/* Arguments that an executor refuses leave the communicator as it was. */
static enum tutti_status fail_unless_refused(struct tutti_comm *comm, enum tutti_status status,
                                             struct tutti_error *err)
{
    return status == TUTTI_OK || status == TUTTI_ERR_INPUT ? status
                                                           : tutti_comm_fail(comm, status, err);
}

static enum tutti_status open_all(struct tutti_comm *comm, bool waits, struct tutti_error *err)
{
    struct tutti_batch *batch = &comm->batch;
    while (batch->opened < batch->collectives.count)
        TUTTI_TRY(open_next(comm, waits, err));
    if (batch->transfers.count == 0)
        return TUTTI_OK;
    for (size_t i = 0; i < batch->transfers.count; i++)
        if (!batch->transfers.actions[i].prepared)
            TUTTI_TRY(prepare(comm, &batch->transfers, i, batch->transfers.count, waits, err));
    comm->last_call = batch->transfers.operations[batch->transfers.count - 1].plan.info;
    return TUTTI_OK;
}

enum tutti_status tutti_comm_prepare(struct tutti_comm *comm, struct tutti_error *err)
{
    return fail_unless_refused(comm, open_all(comm, true, err), err);
}

enum tutti_status tutti_comm_bind(struct tutti_comm *comm, struct tutti_error *err)
{
    enum tutti_status status = open_all(comm, false, err);
    return status == TUTTI_OK ? status : tutti_comm_fail(comm, status, err);
}

enum tutti_status tutti_comm_run_copy(struct tutti_comm *comm, const struct tutti_action *action,
                                      const struct tutti_operation *operation,
                                      struct tutti_error *err)
{
    struct tutti_copy copy = {operation->output,       operation->input,   operation->output_stride,
                              operation->input_stride, action->copy_bytes, action->copy_blocks};
    return comm->executor->ops->copy(comm->executor, &copy, operation->stream, err);
}

/* Finds how many actions can go to the executor in one launch. */
static size_t end_of_launch(const struct tutti_batch *batch, size_t first)
{
    const struct tutti_action *actions = batch->collectives.actions;
    size_t end = first + 1;
    while (end < batch->opened && tutti_action_moves_data(&actions[first]) &&
           tutti_action_moves_data(&actions[end]) && actions[end].kind == actions[first].kind)
        end++;
    return end;
}

static enum tutti_status launch(struct tutti_comm *comm, struct tutti_queue *queue, size_t first,
                                size_t end, bool batched, struct tutti_error *err)
{
    for (size_t i = first; i < end; i++)
        queue->operations[i].batched = batched;
    TUTTI_TRY(
        comm->executor->ops->launch(comm->executor, &queue->operations[first], end - first, err));
    for (size_t i = first; i < end; i++)
        if (!queue->actions[i].variant->logged)
            tutti_comm_log_first_use(comm, &queue->actions[i], &queue->operations[i]);
    return TUTTI_OK;
}

/* Only an asynchronous executor comes here. Moves `*at` to the next action that must run. */
static enum tutti_status launch_exchange(struct tutti_comm *comm, size_t *at, bool batched,
                                         struct tutti_error *err)
{
    for (struct tutti_queue *round;;) {
        TUTTI_TRY(tutti_exchange_next(&comm->batch.collectives, at, &round, err));
        if (!round)
            return TUTTI_OK;
        TUTTI_TRY(launch(comm, round, 0, round->count, batched, err));
    }
}

/* On the host, a collective is opened only when those before it are done: a peer that made the same
 * calls outside a group would not connect for it any sooner. */
static enum tutti_status launch_collectives(struct tutti_comm *comm, bool batched,
                                            struct tutti_error *err)
{
    struct tutti_queue *queue = &comm->batch.collectives;
    for (size_t first = 0, end; first < queue->count; first = end) {
        if (comm->batch.opened == first)
            TUTTI_TRY(open_next(comm, true, err));
        const struct tutti_action *action = &queue->actions[first];
        end = action->kind == TUTTI_ACTION_EXCHANGE ? first : end_of_launch(&comm->batch, first);
        if (action->kind == TUTTI_ACTION_EXCHANGE)
            TUTTI_TRY(launch_exchange(comm, &end, batched, err));
        else if (action->kind == TUTTI_ACTION_COPY)
            TUTTI_TRY(tutti_comm_run_copy(comm, action, &queue->operations[first], err));
        else if (tutti_action_moves_data(action))
            TUTTI_TRY(launch(comm, queue, first, end, batched, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_comm_copy_own(struct tutti_comm *comm, const struct tutti_action *send,
                                      const struct tutti_action *receive, struct tutti_error *err)
{
    int rank = comm->control->endpoint;
    const struct tutti_operation *to = receive->started.operation;
    struct tutti_signature sent = tutti_plan_key_signature(&send->key);
    struct tutti_signature received = tutti_plan_key_signature(&receive->key);
    TUTTI_TRY(tutti_signature_compare(&received, rank, &sent, rank, err));
    uint64_t bytes = sent.count * tutti_type_bytes(sent.type);
    struct tutti_copy copy = {to->output, send->started.operation->input, bytes, bytes, bytes, 1};
    return copy.to == copy.from ? TUTTI_OK
                                : comm->executor->ops->copy(comm->executor, &copy, to->stream, err);
}

enum tutti_status tutti_comm_refuse_unpaired(const struct tutti_comm *comm, struct tutti_error *err)
{
    return tutti_fail(err, TUTTI_ERR_INPUT,
                      "rank %d's sends to itself and receives from itself must pair off within a "
                      "group, or with requests",
                      comm->control->endpoint);
}

static size_t next_own(const struct tutti_queue *queue, size_t at, bool sending)
{
    while (at < queue->count && queue->actions[at].key.sending != sending)
        at++;
    return at;
}

/* The k-th send to this rank itself is matched with the k-th receive. */
static enum tutti_status copy_own_transfers(struct tutti_comm *comm, struct tutti_error *err)
{
    const struct tutti_queue *queue = &comm->batch.own_transfers;
    for (size_t i = 0; i < queue->count; i++)
        queue->actions[i].started.operation = &queue->operations[i];
    for (size_t send = 0, receive = 0;; send++, receive++) {
        send = next_own(queue, send, true);
        receive = next_own(queue, receive, false);
        if (send == queue->count && receive == queue->count)
            return TUTTI_OK;
        if (send == queue->count || receive == queue->count)
            return tutti_comm_refuse_unpaired(comm, err);
        TUTTI_TRY(tutti_comm_copy_own(comm, &queue->actions[send], &queue->actions[receive], err));
    }
}

static enum tutti_status launch_all(struct tutti_comm *comm, bool batched, struct tutti_error *err)
{
    struct tutti_batch *batch = &comm->batch;
    if (comm->executor->ops->asynchronous)
        TUTTI_TRY(open_all(comm, true, err));
    TUTTI_TRY(launch_collectives(comm, batched, err));
    if (batch->own_transfers.count)
        TUTTI_TRY(copy_own_transfers(comm, err));
    if (batch->transfers.count == 0)
        return TUTTI_OK;
    TUTTI_TRY(open_all(comm, true, err));
    return launch(comm, &batch->transfers, 0, batch->transfers.count, batched, err);
}

enum tutti_status tutti_comm_flush(struct tutti_comm *comm, bool batched, struct tutti_error *err)
{
    const struct tutti_batch *batch = &comm->batch;
    if (comm->executor->ops->progress &&
        (batch->has_blocks || batch->transfers.count > 1 || !tutti_comm_is_quiet(comm)))
        return tutti_scheduler_run(comm, err);
    enum tutti_status status = launch_all(comm, batched, err);
    tutti_comm_discard(comm);
    return fail_unless_refused(comm, status, err);
}

INLINE enum tutti_result launch_cached(struct tutti_comm *comm,
                                       const struct tutti_operation *operation)
{
    struct tutti_error err;
    enum tutti_status status = comm->executor->ops->launch(comm->executor, operation, 1, &err);
    comm->last_call = operation->plan.info;
    if (status == TUTTI_OK)
        return TUTTI_SUCCESS;
    status = fail_unless_refused(comm, status, &err);
    *tutti_thread_error() = err;
    return tutti_result_of(status);
}

INLINE enum tutti_result run_cached(struct tutti_comm *comm, struct tutti_cached_plan *cached)
{
    record_call(comm, &cached->operation.signature, cached->algorithm ^ comm->history);
    return launch_cached(comm, &cached->operation);
}

enum tutti_result tutti_comm_run_cached(struct tutti_comm *comm, struct tutti_cached_plan *cached)
{
    return run_cached(comm, cached);
}

enum tutti_result tutti_comm_run_cached_transfer(struct tutti_comm *comm,
                                                 const struct tutti_cached_plan *cached)
{
    return launch_cached(comm, &cached->operation);
}

int tutti_comm_repeat(struct tutti_comm *comm, const struct tutti_call *call)
{
    struct tutti_plan_key key = tutti_plan_key_of(call);
    struct tutti_cached_plan *cached = tutti_planner_slot(&comm->planner, &key);
    if (!tutti_cached_plan_is_for(cached, &key) || tutti_control_failed(comm->control) ||
        !tutti_comm_is_quiet(comm))
        return TUTTI_NOT_REPEATED;
    cached->operation.input = call->send;
    cached->operation.output = call->receive;
    return run_cached(comm, cached);
}
