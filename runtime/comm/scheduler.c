/* Starting the actions of requests as earlier ones end. Nothing here waits. */
#include "runtime/comm/scheduler.h"

#include "runtime/comm/exchange.h"

static const struct tutti_action *action_of(const struct tutti_started *started)
{
    return (const void *)((const char *)started - offsetof(struct tutti_action, started));
}

void tutti_scheduler_recycle(struct tutti_scheduler *scheduler, struct tutti_request *request)
{
    free(request->persistent);
    request->persistent = NULL;
    request->abandoned = false;
    TAILQ_INSERT_HEAD(&scheduler->spare, request, link);
}

/* For a request that is in no list. */
static void end_request(struct tutti_scheduler *scheduler, struct tutti_request *request,
                        enum tutti_status status, const struct tutti_error *error)
{
    tutti_batch_clear(&request->batch);
    request->status = status;
    if (status != TUTTI_OK)
        request->error = *error;
    atomic_store_explicit(&request->done, true, memory_order_release);
    if (request->abandoned)
        tutti_scheduler_recycle(scheduler, request);
}

void tutti_scheduler_end_all(struct tutti_scheduler *scheduler, enum tutti_status status,
                             const struct tutti_error *error)
{
    struct tutti_executor *executor = scheduler->comm->executor;
    executor->ops->progress->stop(executor);
    scheduler->first_unpaired = NULL;
    TAILQ_CONCAT(&scheduler->transfers, &scheduler->collectives, link);
    for (struct tutti_request *request; (request = TAILQ_FIRST(&scheduler->transfers));) {
        TAILQ_REMOVE(&scheduler->transfers, request, link);
        end_request(scheduler, request, status, error);
    }
    tutti_wait_reset(scheduler->comm->control, &scheduler->stall);
    tutti_scheduler_publish(scheduler);
}

static struct tutti_started *count_in(struct tutti_request *request, struct tutti_queue *queue,
                                      size_t at)
{
    struct tutti_started *started = &queue->actions[at].started;
    *started = (struct tutti_started){.operation = &queue->operations[at],
                                      .owner = request,
                                      .in_collective = request->in_collectives};
    request->unfinished++;
    return started;
}

static void start_range(struct tutti_request *request, struct tutti_queue *queue, size_t first,
                        size_t end)
{
    struct tutti_executor *executor = request->scheduler->comm->executor;
    for (size_t i = first; i < end; i++)
        executor->ops->progress->start(executor, count_in(request, queue, i));
}

static void count_out(struct tutti_scheduler *scheduler, struct tutti_request *request)
{
    if (--request->unfinished > 0 || request->in_collectives)
        return;
    TAILQ_REMOVE(&scheduler->transfers, request, link);
    end_request(scheduler, request, TUTTI_OK, NULL);
}

/* The k-th send to this rank itself is matched with the k-th receive. */
static void pair_own(struct tutti_scheduler *scheduler, struct tutti_started *started)
{
    struct tutti_started *other = scheduler->first_unpaired;
    bool sending = action_of(started)->key.sending;
    if (!other || action_of(other)->key.sending == sending) {
        *(other ? &scheduler->last_unpaired->next : &scheduler->first_unpaired) = started;
        scheduler->last_unpaired = started;
        return;
    }
    struct tutti_error error;
    enum tutti_status status =
        tutti_comm_copy_own(scheduler->comm, action_of(sending ? started : other),
                            action_of(sending ? other : started), &error);
    if (tutti_comm_fail(scheduler->comm, status, &error) != TUTTI_OK)
        return;
    scheduler->first_unpaired = other->next;
    count_out(scheduler, other->owner);
    count_out(scheduler, started->owner);
}

static void start_transfers(struct tutti_scheduler *scheduler, struct tutti_request *request)
{
    struct tutti_batch *batch = &request->batch;
    request->in_collectives = false;
    TAILQ_INSERT_TAIL(&scheduler->transfers, request, link);
    request->unfinished++; /* so that it cannot end before all have started */
    start_range(request, &batch->transfers, 0, batch->transfers.count);
    for (size_t i = 0; i < batch->own_transfers.count; i++)
        pair_own(scheduler, count_in(request, &batch->own_transfers, i));
    count_out(scheduler, request);
}

static void start_round(struct tutti_request *request, struct tutti_queue *queue, size_t first,
                        size_t end)
{
    request->running = &queue->actions[first];
    request->running_count = end - first;
    start_range(request, queue, first, end);
}

/* Returns whether the request must now wait, for a round or because the communicator has failed. */
static bool continue_exchange(struct tutti_request *request)
{
    struct tutti_error error;
    struct tutti_queue *round;
    if (tutti_control_failed(request->scheduler->comm->control))
        return true;
    enum tutti_status status =
        tutti_exchange_next(&request->batch.collectives, &request->next, &round, &error);
    if (status != TUTTI_OK)
        tutti_comm_fail(request->scheduler->comm, status, &error);
    else if (round)
        start_round(request, round, 0, round->count);
    return status != TUTTI_OK || round;
}

static bool can_continue(const struct tutti_request *request)
{
    const struct tutti_queue *queue = &request->batch.collectives;
    return request->unfinished == 0 ||
           (request->next < queue->count && queue->actions[request->next].runs_early);
}

/* Runs actions of the first collective until it has started operations, which the executor then
 * advances before any copy delays them. Returns whether it ran any. */
static bool continue_collectives(struct tutti_scheduler *scheduler)
{
    struct tutti_comm *comm = scheduler->comm;
    bool moved = false;
    for (struct tutti_request *request;
         (request = TAILQ_FIRST(&scheduler->collectives)) && can_continue(request); moved = true) {
        struct tutti_queue *queue = &request->batch.collectives;
        size_t at = request->next;
        if (at == queue->count) {
            TAILQ_REMOVE(&scheduler->collectives, request, link);
            start_transfers(scheduler, request);
            continue;
        }
        if (queue->actions[at].kind == TUTTI_ACTION_EXCHANGE) {
            if (continue_exchange(request))
                return true;
            continue;
        }
        request->next = tutti_queue_end_of_round(queue, at);
        if (tutti_action_moves_data(&queue->actions[at])) {
            start_round(request, queue, at, request->next);
            return true;
        }
        struct tutti_error error;
        if (queue->actions[at].kind == TUTTI_ACTION_COPY &&
            tutti_comm_fail(
                comm,
                tutti_comm_run_copy(comm, &queue->actions[at], &queue->operations[at], &error),
                &error) != TUTTI_OK)
            return true;
    }
    return moved;
}

bool tutti_scheduler_advance(struct tutti_scheduler *scheduler)
{
    if (!tutti_scheduler_is_busy(scheduler))
        return false;
    struct tutti_comm *comm = scheduler->comm;
    if (tutti_control_failed(comm->control)) {
        struct tutti_error error;
        tutti_scheduler_end_all(scheduler, tutti_control_status(comm->control, &error), &error);
        return true;
    }
    bool continued = continue_collectives(scheduler);
    struct tutti_advance advance = comm->executor->ops->progress->advance(comm->executor);
    for (struct tutti_started *at = advance.ended, *next; at; at = next) {
        next = at->next;
        if (!action_of(at)->variant->logged)
            tutti_comm_log_first_use(comm, action_of(at), at->operation);
        at->operation = NULL;
        count_out(scheduler, at->owner);
    }
    if (advance.ended)
        continued |= continue_collectives(scheduler);
    if (continued || advance.collective_moved)
        tutti_wait_reset(comm->control, &scheduler->stall);
    if (!tutti_scheduler_is_busy(scheduler))
        tutti_scheduler_publish(scheduler);
    return continued || advance.moved;
}

/* Nothing could end a blocking call whose transfers to this rank itself do not all find a match. */
static bool own_transfers_pair_off(const struct tutti_scheduler *scheduler,
                                   const struct tutti_queue *queue)
{
    size_t mine[2] = {0}, all[2] = {0}; /* by `sending` */
    for (size_t i = 0; i < queue->count; i++)
        mine[queue->actions[i].key.sending]++;
    for (const struct tutti_started *at = scheduler->first_unpaired; at; at = at->next)
        all[action_of(at)->key.sending]++;
    all[0] += mine[0];
    all[1] += mine[1];
    return (!mine[0] || all[0] <= all[1]) && (!mine[1] || all[1] <= all[0]);
}

void tutti_scheduler_submit(struct tutti_scheduler *scheduler, struct tutti_request *request)
{
    struct tutti_comm *comm = scheduler->comm;
    struct tutti_error error;
    bool is_refused = request == &scheduler->blocking && comm->batch.own_transfers.count &&
                      !own_transfers_pair_off(scheduler, &comm->batch.own_transfers);
    enum tutti_status status =
        is_refused ? tutti_comm_refuse_unpaired(comm, &error) : tutti_comm_bind(comm, &error);
    struct tutti_batch empty = request->batch;
    request->batch = comm->batch;
    comm->batch = empty;
    if (status != TUTTI_OK) {
        end_request(scheduler, request, status, &error);
        return;
    }
    atomic_store_explicit(&request->done, false, memory_order_relaxed);
    request->next = request->unfinished = 0;
    request->pause = (struct tutti_pause){0};
    request->in_collectives = request->batch.collectives.count > 0;
    if (request->in_collectives)
        TAILQ_INSERT_TAIL(&scheduler->collectives, request, link);
    else
        start_transfers(scheduler, request);
    tutti_scheduler_publish(scheduler);
}

const struct tutti_started *tutti_request_awaited(const struct tutti_request *request)
{
    const struct tutti_action *actions = request->batch.transfers.actions;
    size_t count = request->batch.transfers.count;
    if (request->in_collectives) {
        request = TAILQ_FIRST(&request->scheduler->collectives);
        actions = request->running;
        count = request->unfinished ? request->running_count : 0;
    }
    for (size_t i = 0; i < count; i++)
        if (actions[i].started.operation)
            return &actions[i].started;
    return NULL;
}

int tutti_request_awaited_peer(const struct tutti_request *request)
{
    const struct tutti_comm *comm = request->scheduler->comm;
    const struct tutti_started *started = tutti_request_awaited(request);
    return started ? comm->executor->ops->progress->awaited_peer(started) : comm->control->endpoint;
}
