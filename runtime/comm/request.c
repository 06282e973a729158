/* The lives of requests and of their scheduler, and the public functions on them. */
#include "runtime/comm/scheduler.h"
#include "support/array.h"

enum tutti_status tutti_scheduler_create(struct tutti_comm *comm, struct tutti_error *err)
{
    struct tutti_scheduler *scheduler = comm->scheduler = malloc(sizeof *scheduler);
    if (!scheduler)
        return tutti_fail_memory(err, "for a communicator");
    *scheduler = (struct tutti_scheduler){.lock = PTHREAD_MUTEX_INITIALIZER,
                                          .needed = PTHREAD_COND_INITIALIZER,
                                          .comm = comm,
                                          .blocking = {.scheduler = scheduler, .done = true}};
    TAILQ_INIT(&scheduler->collectives);
    TAILQ_INIT(&scheduler->transfers);
    TAILQ_INIT(&scheduler->spare);
    return TUTTI_OK;
}

static void unlock_or_destroy(struct tutti_scheduler *scheduler)
{
    bool is_unused = !scheduler->comm && scheduler->held == 0;
    tutti_scheduler_unlock(scheduler);
    if (!is_unused)
        return;
    for (struct tutti_request *at = TAILQ_FIRST(&scheduler->spare), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        tutti_batch_release(&at->batch);
        free(at);
    }
    tutti_batch_release(&scheduler->blocking.batch);
    pthread_cond_destroy(&scheduler->needed);
    pthread_mutex_destroy(&scheduler->lock);
    free(scheduler);
}

/* A request whose end the peers count on: a collective, or a send. */
static struct tutti_request *find_owed(const struct tutti_scheduler *scheduler)
{
    struct tutti_request *request;
    TAILQ_FOREACH(request, &scheduler->transfers, link)
    if (request->batch.transfers.count && request->batch.transfers.actions->key.sending)
        return request;
    return TAILQ_FIRST(&scheduler->collectives);
}

void tutti_scheduler_close(struct tutti_scheduler *scheduler)
{
    if (!scheduler)
        return;
    tutti_scheduler_lock(scheduler);
    for (struct tutti_request *request; (request = find_owed(scheduler));)
        tutti_scheduler_wait(request, TUTTI_NEVER);
    if (tutti_scheduler_is_busy(scheduler)) {
        struct tutti_error error = {"the communicator was destroyed before the request was done"};
        enum tutti_status status = tutti_control_status(scheduler->comm->control, &error);
        tutti_scheduler_end_all(scheduler, status == TUTTI_OK ? TUTTI_ERR_ABORTED : status, &error);
    }
    tutti_scheduler_unlock(scheduler);
    tutti_scheduler_leave(scheduler);
    /* Other threads may still be asleep on the connections. */
    while (atomic_load(&scheduler->waiters))
        nanosleep(&(struct timespec){0, TUTTI_LONGEST_POLL_NS}, NULL);
    tutti_scheduler_lock(scheduler);
    scheduler->comm = NULL;
    unlock_or_destroy(scheduler);
}

static enum tutti_status result_of(const struct tutti_request *request, struct tutti_error *err)
{
    if (request->status != TUTTI_OK && err)
        *err = request->error;
    return request->status;
}

enum tutti_status tutti_scheduler_run(struct tutti_comm *comm, struct tutti_error *err)
{
    struct tutti_scheduler *scheduler = comm->scheduler;
    tutti_scheduler_lock(scheduler);
    tutti_scheduler_submit(scheduler, &scheduler->blocking);
    tutti_scheduler_wait(&scheduler->blocking, TUTTI_NEVER);
    tutti_scheduler_unlock(scheduler);
    return result_of(&scheduler->blocking, err);
}

void tutti_scheduler_begin_blocking(struct tutti_comm *comm)
{
    struct tutti_scheduler *scheduler = comm->scheduler;
    struct tutti_error error; /* the wait finds a failure here in the communicator */
    tutti_scheduler_attend(scheduler, &error);
    tutti_scheduler_lock(scheduler);
    tutti_scheduler_submit(scheduler, &scheduler->blocking);
    tutti_scheduler_kick(scheduler, &scheduler->blocking);
    tutti_scheduler_unlock(scheduler);
}

static enum tutti_status await(struct tutti_request *request, struct tutti_error *err)
{
    if (!tutti_request_is_done(request)) {
        tutti_scheduler_lock(request->scheduler);
        tutti_scheduler_wait(request, TUTTI_NEVER);
        tutti_scheduler_unlock(request->scheduler);
    }
    return result_of(request, err);
}

enum tutti_status tutti_scheduler_end_blocking(struct tutti_comm *comm, struct tutti_error *err)
{
    return await(&comm->scheduler->blocking, err);
}

/* With the lock. Returns a request that is done, or NULL without memory. */
static struct tutti_request *take_request(struct tutti_scheduler *scheduler)
{
    struct tutti_request *request = TAILQ_FIRST(&scheduler->spare);
    if (request)
        TAILQ_REMOVE(&scheduler->spare, request, link);
    else if (!(request = calloc(1, sizeof *request)))
        return NULL;
    request->scheduler = scheduler;
    request->status = TUTTI_OK;
    atomic_store_explicit(&request->done, true, memory_order_relaxed);
    scheduler->held++;
    return request;
}

void tutti_request_destroy(struct tutti_request *request)
{
    if (!request)
        return;
    struct tutti_scheduler *scheduler = request->scheduler;
    tutti_scheduler_lock(scheduler);
    scheduler->held--;
    if (tutti_request_is_done(request))
        tutti_scheduler_recycle(scheduler, request);
    else
        request->abandoned = true;
    unlock_or_destroy(scheduler);
}

/* Queues the call's actions, or none. */
static enum tutti_status queue_call(struct tutti_comm *comm,
                                    const struct tutti_arguments *arguments,
                                    struct tutti_error *err)
{
    if (tutti_group_is_open())
        return tutti_fail(err, TUTTI_ERR_INPUT, "a request cannot be made or started in a group");
    enum tutti_status status = tutti_comm_accept_arguments(comm, arguments, err);
    if (status != TUTTI_OK && comm)
        tutti_comm_discard(comm);
    return status;
}

/* Starts the call as `*request`, or as a new request if that is NULL. */
static enum tutti_status start(struct tutti_comm *comm, const struct tutti_arguments *arguments,
                               struct tutti_request **request, struct tutti_error *err)
{
    TUTTI_TRY(queue_call(comm, arguments, err));
    struct tutti_scheduler *scheduler = comm->scheduler;
    bool is_queued = comm->executor->ops->asynchronous;
    enum tutti_status status =
        is_queued ? tutti_comm_flush(comm, false, err) : tutti_scheduler_attend(scheduler, err);
    tutti_scheduler_lock(scheduler);
    if (status == TUTTI_OK && !*request && !(*request = take_request(scheduler)))
        status = tutti_comm_fail(comm, tutti_fail_memory(err, "for a request"), err);
    if (status == TUTTI_OK && !is_queued) {
        tutti_scheduler_submit(scheduler, *request);
        tutti_scheduler_kick(scheduler, *request);
    }
    tutti_scheduler_unlock(scheduler);
    if (status != TUTTI_OK)
        tutti_comm_discard(comm);
    return status;
}

static enum tutti_status check_making(const struct tutti_arguments *arguments,
                                      struct tutti_request **out, struct tutti_error *err)
{
    if (!out)
        return tutti_fail(err, TUTTI_ERR_INPUT, "there is nowhere to put the request");
    *out = NULL;
    return tutti_arguments_check(arguments, err);
}

enum tutti_result tutti_start(struct tutti_comm *comm, const struct tutti_arguments *arguments,
                              struct tutti_request **out)
{
    struct tutti_error *err = tutti_thread_error();
    enum tutti_status status = check_making(arguments, out, err);
    return tutti_result_of(status == TUTTI_OK ? start(comm, arguments, out, err) : status);
}

/* The copy has its own copies of the arrays that the call reads, and no others. */
static struct tutti_arguments *copy_arguments(const struct tutti_control *control,
                                              const struct tutti_arguments *arguments)
{
    int kind = arguments->kind;
    bool has_arrays = tutti_kind_is_composed(kind) && kind != TUTTI_CALL_BARRIER &&
                      kind != TUTTI_CALL_CUSTOM &&
                      (!tutti_kind_has_root(kind) || arguments->root == control->endpoint);
    size_t ranks = has_arrays ? control->ranks : 0;
    struct tutti_arguments *copy = malloc(sizeof *copy + 4 * ranks * sizeof(size_t));
    if (!copy)
        return NULL;
    *copy = *arguments;
    bool sends = kind == TUTTI_CALL_SCATTERV || kind == TUTTI_CALL_ALLTOALLV;
    bool receives = kind != TUTTI_CALL_SCATTERV;
    const size_t **arrays[] = {&copy->send_counts, &copy->send_offsets, &copy->receive_counts,
                               &copy->receive_offsets};
    bool is_read[] = {sends, sends, receives, receives && kind != TUTTI_CALL_REDUCESCATTERV};
    for (size_t i = 0; i < TUTTI_LENGTH(arrays); i++)
        *arrays[i] =
            has_arrays && is_read[i] && *arrays[i]
                ? memcpy((size_t *)(copy + 1) + i * ranks, *arrays[i], ranks * sizeof(size_t))
                : NULL;
    return copy;
}

static enum tutti_status create(struct tutti_comm *comm, const struct tutti_arguments *arguments,
                                struct tutti_request **out, struct tutti_error *err)
{
    TUTTI_TRY(check_making(arguments, out, err));
    TUTTI_TRY(queue_call(comm, arguments, err));
    tutti_comm_discard(comm);
    struct tutti_arguments *copy = copy_arguments(comm->control, arguments);
    tutti_scheduler_lock(comm->scheduler);
    *out = copy ? take_request(comm->scheduler) : NULL;
    tutti_scheduler_unlock(comm->scheduler);
    if (!*out) {
        free(copy);
        return tutti_comm_fail(comm, tutti_fail_memory(err, "for a request"), err);
    }
    (*out)->persistent = copy;
    return TUTTI_OK;
}

enum tutti_result tutti_request_create(struct tutti_comm *comm,
                                       const struct tutti_arguments *arguments,
                                       struct tutti_request **request)
{
    return tutti_result_of(create(comm, arguments, request, tutti_thread_error()));
}

static enum tutti_result refuse(const char *reason)
{
    return tutti_result_of(tutti_fail(tutti_thread_error(), TUTTI_ERR_INPUT, "%s", reason));
}

enum tutti_result tutti_request_start(struct tutti_request *request)
{
    if (!request)
        return refuse("the request is NULL");
    if (!request->persistent)
        return refuse("only a request from tutti_request_create can be started");
    if (!tutti_request_is_done(request))
        return refuse("the request is still in flight");
    if (!request->scheduler->comm)
        return refuse("the request's communicator has been destroyed");
    return tutti_result_of(
        start(request->scheduler->comm, request->persistent, &request, tutti_thread_error()));
}

enum tutti_result tutti_request_wait(struct tutti_request *request)
{
    return request ? tutti_result_of(await(request, tutti_thread_error()))
                   : refuse("the request is NULL");
}

static void wait_at_most(struct tutti_request *request, double seconds)
{
    double ns = TUTTI_MIN(seconds * TUTTI_NS_PER_S, (double)(TUTTI_NEVER / 2));
    int64_t deadline_ns = tutti_clock_ns() + (int64_t)ns;
    tutti_scheduler_lock(request->scheduler);
    tutti_scheduler_wait(request, deadline_ns);
    if (!tutti_request_is_done(request)) {
        int peer = tutti_request_awaited_peer(request);
        if (peer == TUTTI_NONE)
            tutti_error_set(tutti_thread_error(), "the request is still moving data");
        else
            tutti_error_set(tutti_thread_error(), "the request is still waiting for rank %d", peer);
    }
    tutti_scheduler_unlock(request->scheduler);
}

enum tutti_result tutti_request_test(struct tutti_request *request, double seconds, int *done)
{
    if (!request || !done)
        return refuse(request ? "there is nowhere to put whether the request is done"
                              : "the request is NULL");
    *done = 0;
    if (!(seconds >= 0))
        return refuse("the time to wait is negative, or not a number");
    if (!tutti_request_is_done(request) && seconds > 0)
        wait_at_most(request, seconds);
    else if (!tutti_request_is_done(request))
        tutti_scheduler_poll(request->scheduler);
    *done = tutti_request_is_done(request);
    return *done ? tutti_result_of(result_of(request, tutti_thread_error())) : TUTTI_SUCCESS;
}
