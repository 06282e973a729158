/* Putting actions in the queues. */
#include "runtime/comm/comm.h"
#include "support/array.h"

static void release_queue(struct tutti_queue *queue)
{
    free(queue->operations);
    free(queue->actions);
    free(queue->unprepared);
}

void tutti_batch_clear(struct tutti_batch *batch)
{
    batch->collectives.count = batch->transfers.count = batch->own_transfers.count = 0;
    batch->opened = 0;
    batch->has_blocks = false;
    while (batch->scratch) {
        struct tutti_scratch *scratch = batch->scratch;
        batch->scratch = scratch->next;
        free(scratch);
    }
}

void tutti_batch_release(struct tutti_batch *batch)
{
    tutti_batch_clear(batch);
    release_queue(&batch->collectives);
    release_queue(&batch->transfers);
    release_queue(&batch->own_transfers);
}

void *tutti_scratch_add(struct tutti_scratch **list, size_t bytes)
{
    struct tutti_scratch *scratch = malloc(sizeof *scratch + bytes);
    if (!scratch)
        return NULL;
    scratch->next = *list;
    *list = scratch;
    return scratch->bytes;
}

/* The action after the queue's last, which the caller then counts. */
static inline struct tutti_action *next_action(struct tutti_comm *comm, struct tutti_queue *queue,
                                               enum tutti_action_kind kind, struct tutti_error *err)
{
    if (!TUTTI_RESERVE(queue->operations, queue->operation_capacity, queue->count + 1) ||
        !TUTTI_RESERVE(queue->actions, queue->action_capacity, queue->count + 1) ||
        !TUTTI_RESERVE(queue->unprepared, queue->unprepared_capacity, queue->count + 1)) {
        tutti_comm_fail(comm, tutti_fail_memory(err, "queueing a call"), err);
        return NULL;
    }
    struct tutti_action *action = &queue->actions[queue->count];
    action->kind = kind;
    action->prepared = true;
    action->runs_early = action->reads_temporary = action->writes_temporary = false;
    action->temporary_is_large = false;
    action->salt = 0;
    queue->operations[queue->count].output_blocks = NULL;
    return action;
}

static inline enum tutti_status plan(struct tutti_comm *comm, struct tutti_action *action,
                                     struct tutti_operation *operation, struct tutti_error *err)
{
    const struct tutti_cached_plan *cached = tutti_planner_slot(&comm->planner, &action->key);
    action->prepared = tutti_cached_plan_is_for(cached, &action->key);
    if (action->prepared) {
        action->variant = cached->variant;
        operation->signature = cached->operation.signature;
        operation->signature.algorithm = cached->algorithm;
        operation->plan = cached->operation.plan;
        return TUTTI_OK;
    }
    bool refused;
    enum tutti_status status = tutti_planner_plan(&comm->planner, &action->key, operation,
                                                  &action->variant, &refused, err);
    return refused ? status : tutti_comm_fail(comm, status, err);
}

static inline enum tutti_status enqueue(struct tutti_comm *comm, struct tutti_queue *queue,
                                        enum tutti_action_kind kind,
                                        const struct tutti_plan_key *key,
                                        struct tutti_operation **operation, struct tutti_error *err)
{
    struct tutti_action *action = next_action(comm, queue, kind, err);
    if (!action)
        return TUTTI_ERR_NO_MEMORY;
    action->key = *key;
    *operation = &queue->operations[queue->count];
    if (queue != &comm->batch.own_transfers)
        TUTTI_TRY(plan(comm, action, *operation, err));
    queue->count++;
    return TUTTI_OK;
}

enum tutti_status tutti_comm_enqueue(struct tutti_comm *comm, const struct tutti_plan_key *key,
                                     struct tutti_operation **operation, struct tutti_error *err)
{
    struct tutti_batch *batch = &comm->batch;
    struct tutti_queue *queue = key->kind != TUTTI_TRANSFER            ? &batch->collectives
                                : key->root != comm->control->endpoint ? &batch->transfers
                                                                       : &batch->own_transfers;
    return enqueue(comm, queue, TUTTI_ACTION_CALL, key, operation, err);
}

static void set_buffers(struct tutti_operation *operation, const struct tutti_call *call,
                        struct tutti_scalar scalar)
{
    operation->input = call->send;
    operation->output = call->receive;
    operation->input_stride = operation->output_stride = operation->plan.timetable.block_bytes;
    operation->stream = call->stream;
    operation->scalar = scalar;
}

enum tutti_status tutti_comm_enqueue_call(struct tutti_comm *comm, const struct tutti_call *call,
                                          struct tutti_scalar scalar, struct tutti_error *err)
{
    struct tutti_plan_key key = tutti_plan_key_of(call);
    struct tutti_operation *operation;
    comm->planner.stream = call->stream;
    TUTTI_TRY(tutti_comm_enqueue(comm, &key, &operation, err));
    set_buffers(operation, call, scalar);
    return TUTTI_OK;
}

/* An empty block travels as one byte of no meaning, so that its receiver can check the count. On a
 * GPU everything runs in order, so blocks can share the connections of other transfers. */
enum tutti_status tutti_comm_enqueue_block(struct tutti_comm *comm, const struct tutti_call *call,
                                           int kind, struct tutti_error *err)
{
    struct tutti_plan_key key = tutti_plan_key_of(call);
    struct tutti_operation *operation;
    key.is_block = !comm->executor->ops->asynchronous;
    if (call->count == 0) {
        key.count = 1;
        key.type = TUTTI_UINT8;
    }
    TUTTI_TRY(enqueue(comm, &comm->batch.collectives, TUTTI_ACTION_BLOCK, &key, &operation, err));
    set_buffers(operation, call, (struct tutti_scalar){0});
    struct tutti_action *action = tutti_comm_last_action(comm);
    action->stated =
        (struct tutti_signature){.count = call->count, .root = kind, .type = call->type};
    if (call->count == 0) {
        operation->input = operation->output = NULL;
        *(call->sending ? &action->reads_temporary : &action->writes_temporary) = true;
    }
    comm->batch.has_blocks = true;
    return TUTTI_OK;
}

enum tutti_status tutti_comm_enqueue_record(struct tutti_comm *comm,
                                            const struct tutti_signature *signature, void *stream,
                                            struct tutti_error *err)
{
    struct tutti_queue *queue = &comm->batch.collectives;
    struct tutti_action *action = next_action(comm, queue, TUTTI_ACTION_RECORD, err);
    if (!action)
        return TUTTI_ERR_NO_MEMORY;
    action->stated = *signature;
    queue->operations[queue->count++].stream = stream;
    return TUTTI_OK;
}

enum tutti_status tutti_comm_enqueue_exchange(struct tutti_comm *comm,
                                              struct tutti_exchange *exchange, void *stream,
                                              struct tutti_error *err)
{
    struct tutti_queue *queue = &comm->batch.collectives;
    struct tutti_action *action = next_action(comm, queue, TUTTI_ACTION_EXCHANGE, err);
    if (!action)
        return TUTTI_ERR_NO_MEMORY;
    action->exchange = exchange;
    queue->operations[queue->count++].stream = stream;
    comm->batch.has_blocks = true;
    return TUTTI_OK;
}

enum tutti_status tutti_comm_enqueue_copy(struct tutti_comm *comm, const struct tutti_copy *copy,
                                          void *stream, struct tutti_error *err)
{
    struct tutti_queue *queue = &comm->batch.collectives;
    struct tutti_action *action = next_action(comm, queue, TUTTI_ACTION_COPY, err);
    if (!action)
        return TUTTI_ERR_NO_MEMORY;
    struct tutti_operation *operation = &queue->operations[queue->count++];
    operation->input = copy->from;
    operation->output = copy->to;
    operation->input_stride = copy->from_stride;
    operation->output_stride = copy->to_stride;
    operation->stream = stream;
    action->copy_bytes = copy->bytes;
    action->copy_blocks = copy->blocks;
    return TUTTI_OK;
}
