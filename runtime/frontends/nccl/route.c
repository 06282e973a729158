/* Which library serves a call. That depends only on the call and on what the ranks have agreed, so
 * they all choose the same. */
#include "runtime/frontends/nccl/report.h"
#include "runtime/frontends/nccl/trial.h"
#include "support/array.h"
#include "support/random.h"
#include "support/thread.h"

static bool real_comm_can_serve(const struct tutti_nccl_call *call)
{
    const struct tutti_real_comm real = call->comm->real;
    return real.comm && tutti_real_nccl_has_type(real.nccl, call->args.type) &&
           tutti_real_nccl_has_kind(real.nccl, call->args.kind);
}

/* Transfers are not divided by size, since those of one group must all be in one library to make
 * progress together. */
static bool is_handed_over(const struct tutti_nccl_call *call)
{
    const struct tutti_settings *settings = tutti_nccl_settings(call->comm);
    int64_t bytes = (int64_t)tutti_call_bytes(&call->args, call->comm->ranks);
    return call->comm->handed_over_kinds >> call->args.kind & 1 ||
           (call->args.kind != TUTTI_TRANSFER &&
            (bytes < settings->nccl_min_bytes ||
             (settings->nccl_max_bytes && bytes > settings->nccl_max_bytes)));
}

/* Several kinds of call go to NCCL without being timed. A transfer involves only two ranks, and a
 * trial needs all. With registered windows, or an algorithm named in the call's config, the
 * application asks for kernels of NCCL's that a trial would not get. */
static enum tutti_nccl_library choose_by_rule(const struct tutti_nccl_call *call)
{
    ncclComm_t comm = call->comm;
    if (!real_comm_can_serve(call))
        return TUTTI_BY_TUTTI;
    if (comm->falls_back || is_handed_over(call))
        return TUTTI_BY_NCCL;
    if (comm->on_host || tutti_comm_is_forced(comm->comm))
        return TUTTI_BY_TUTTI;
    bool selects = call->config.algSelection && *call->config.algSelection;
    return call->args.kind == TUTTI_TRANSFER || call->args.count == 0 || comm->has_windows ||
                   selects || tutti_nccl_settings(comm)->nccl_verify
               ? TUTTI_BY_NCCL
               : TUTTI_BY_UNDECIDED;
}

static struct tutti_nccl_class class_of(const struct tutti_nccl_call *call)
{
    uint64_t bytes = tutti_call_bytes(&call->args, call->comm->ranks);
    int size_log2 = 64 - __builtin_clzll((bytes - 1) | ((1 << TUTTI_NCCL_LEAST_CLASS_LOG2) - 1));
    return (struct tutti_nccl_class){
        call->args.kind, call->args.type, TUTTI_MIN((int)call->args.op, TUTTI_PREMUL_SUM),
        TUTTI_MIN(size_log2, TUTTI_NCCL_MOST_CLASS_LOG2), call->is_captured};
}

static enum tutti_nccl_library choose(const struct tutti_nccl_call *call)
{
    enum tutti_nccl_library library = choose_by_rule(call);
    struct tutti_nccl_decision *decision =
        library ? NULL : tutti_nccl_decisions_find(&call->comm->decisions, class_of(call));
    if (!decision)
        return library;
    if (!decision->is_reported && tutti_nccl_settings(call->comm)->nccl_report)
        tutti_nccl_report_decision(decision, call->comm->ranks);
    decision->is_reported = true;
    return decision->library;
}

static bool is_to_be_verified(const struct tutti_nccl_call *call)
{
    return call->comm->verifies && !call->comm->falls_back && !call->is_captured &&
           call->args.count && call->args.kind != TUTTI_TRANSFER && real_comm_can_serve(call);
}

/* Decides the call's class. A captured class takes the decision for the same calls outside a
 * capture, if there is one. */
static enum tutti_nccl_trial_outcome decide(const struct tutti_nccl_call *call,
                                            struct tutti_error *err)
{
    struct tutti_nccl_decisions *decisions = &call->comm->decisions;
    struct tutti_comm *comm = call->comm->comm;
    struct tutti_nccl_class class = class_of(call), eager = class;
    struct tutti_nccl_decision decision;
    eager.is_captured = false;
    if (tutti_nccl_decisions_refresh(decisions, comm, err) != TUTTI_OK)
        return TUTTI_NCCL_TRIAL_FAILED;
    if (tutti_nccl_decisions_find(decisions, class))
        return TUTTI_NCCL_TRIAL_DONE;
    const struct tutti_nccl_decision *known = tutti_nccl_decisions_find(decisions, eager);
    memset(&decision, 0, sizeof decision);
    if (known)
        decision = *known;
    else
        TUTTI_NCCL_TRIAL_TRY(tutti_nccl_time(call, &decision, err));
    decision.class = class;
    return tutti_nccl_decisions_add(decisions, comm, decision, err) ? TUTTI_NCCL_TRIAL_FAILED
                                                                    : TUTTI_NCCL_TRIAL_DONE;
}

/* Checks that all ranks make the same call. Otherwise they would try different ones, and take the
 * resulting failure for a fault of one library. */
static enum tutti_status agree_on_call(const struct tutti_nccl_call *call, struct tutti_error *err)
{
    struct tutti_nccl_class class = class_of(call);
    uint64_t digest = 0;
    memcpy(&digest, &class, sizeof class);
    digest = tutti_hash_add(tutti_hash_add(digest, call->args.count), call->args.root);
    return tutti_comm_fail(call->comm->comm,
                           tutti_comm_agree(call->comm->comm, TUTTI_OK, digest, "call", err), err);
}

/* Tutti has failed in a trial. None of the application's calls was under way, so NCCL can take over
 * without loss, unless a captured graph holds one of Tutti's kernels. */
static enum tutti_status fall_back(ncclComm_t comm, const struct tutti_error *cause)
{
    if (comm->is_in_graphs)
        return TUTTI_ERR_SYSTEM;
    comm->falls_back = true;
    tutti_comm_gpu_hold_on_failure(comm->comm, false);
    tutti_nccl_disable_tutti(comm, cause);
    return TUTTI_OK;
}

static enum tutti_status try_both(const struct tutti_nccl_call *call, struct tutti_error *err)
{
    ncclComm_t comm = call->comm;
    /* Predicting synthesizes the algorithm, which must not use up the time for measuring. */
    double us;
    if (!call->is_captured)
        tutti_comm_predict(comm->comm, &call->args, &us, err);
    TUTTI_TRY(agree_on_call(call, err));
    struct tutti_gpu_saved_context saved = tutti_gpu_enter(comm->gpu.driver, comm->gpu.context);
    comm->is_in_trial = true;
    enum tutti_nccl_trial_outcome outcome =
        is_to_be_verified(call) ? tutti_nccl_verify(call, err) : decide(call, err);
    tutti_gpu_leave(comm->gpu.driver, saved);
    enum tutti_status status = outcome == TUTTI_NCCL_TRIAL_DONE           ? TUTTI_OK
                               : outcome == TUTTI_NCCL_TRIAL_TUTTI_FAILED ? fall_back(comm, err)
                                                                          : TUTTI_ERR_SYSTEM;
    comm->is_in_trial = false;
    return tutti_comm_fail(comm->comm, status, err);
}

static bool needs_trial(const struct tutti_nccl_call *call)
{
    return is_to_be_verified(call) || choose(call) == TUTTI_BY_UNDECIDED;
}

/* One thread of the application's may hold several ranks of a communicator, so each rank gets a
 * thread for its trials. Those of one rank run in order, or they would disturb each other. */
struct worker {
    const struct tutti_nccl_call *first, *end, *last;
    pthread_t thread;
    bool has_thread;
    enum tutti_status status;
    struct tutti_error err;
};

static bool are_of_one_rank(const struct tutti_nccl_call *a, const struct tutti_nccl_call *b)
{
    return a->comm->device == b->comm->device &&
           tutti_comm_locate(a->comm->comm, a->comm->rank).local_rank ==
               tutti_comm_locate(b->comm->comm, b->comm->rank).local_rank;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (const struct tutti_nccl_call *call = worker->first; call < worker->end && !worker->status;
         call++)
        if (are_of_one_rank(call, worker->first) && needs_trial(call)) {
            worker->last = call;
            worker->status = try_both(call, &worker->err);
        }
    return NULL;
}

static size_t list_workers(const struct tutti_nccl_call *calls, size_t count,
                           struct worker *workers)
{
    size_t listed = 0;
    for (const struct tutti_nccl_call *call = calls; call < calls + count; call++) {
        size_t i = 0;
        while (i < listed && !are_of_one_rank(workers[i].first, call))
            i++;
        if (i == listed && needs_trial(call))
            workers[listed++] = (struct worker){.first = call, .end = calls + count, .last = call};
    }
    return listed;
}

static ncclResult_t run_trials(const struct tutti_nccl_call *calls, size_t count)
{
    struct worker *workers = tutti_array_create(count, sizeof *workers);
    ncclResult_t result = ncclSuccess;
    if (!workers)
        return tutti_nccl_fail(ncclSystemError, calls->name, "out of memory");
    struct worker *end = workers + list_workers(calls, count, workers);
    for (struct worker *worker = workers; worker < end; worker++) {
        struct tutti_error err;
        worker->has_thread = tutti_thread_start(work, worker, &worker->thread, &err) == TUTTI_OK;
        if (!worker->has_thread) {
            worker->status = tutti_comm_fail(worker->first->comm->comm, TUTTI_ERR_SYSTEM, &err);
            worker->err = err;
        }
    }
    for (struct worker *worker = workers; worker < end; worker++) {
        if (worker->has_thread)
            pthread_join(worker->thread, NULL);
        if (worker->status != TUTTI_OK && result == ncclSuccess)
            result = tutti_nccl_fail(tutti_nccl_translate(tutti_result_of(worker->status)),
                                     worker->last->name, "%s", worker->err.message);
    }
    free(workers);
    return result;
}

static bool is_captured(const struct tutti_nccl_call *call)
{
    return call->comm->real.comm && !call->comm->on_host &&
           tutti_gpu_is_capturing(&call->comm->gpu, call->args.stream);
}

/* Makes the communicator count as busy until the work before the call on its stream has ended, so
 * that a trial can wait for that. This must run on the application's thread, since the per-thread
 * default stream is a different one in each thread. */
static ncclResult_t follow_stream(const struct tutti_nccl_call *call)
{
    struct tutti_comm *comm = call->comm->comm;
    struct tutti_error err;
    if (call->is_captured ||
        (tutti_comm_gpu_begin_other(comm, call->args.stream, &err) == TUTTI_OK &&
         tutti_comm_gpu_end_other(comm, call->args.stream, &err) == TUTTI_OK))
        return ncclSuccess;
    return tutti_nccl_fail(ncclUnhandledCudaError, call->name, "%s", err.message);
}

ncclResult_t tutti_nccl_route(struct tutti_nccl_call *calls, size_t count)
{
    bool needs_trials = false;
    for (struct tutti_nccl_call *call = calls; call < calls + count; call++) {
        call->is_captured = is_captured(call);
        call->library = choose(call);
        if (call->library == TUTTI_BY_UNDECIDED || is_to_be_verified(call)) {
            NCCL_TRY(follow_stream(call));
            needs_trials = true;
        }
    }
    if (!needs_trials)
        return ncclSuccess;
    NCCL_TRY(run_trials(calls, count));
    for (size_t i = 0; i < count; i++)
        calls[i].library = choose(&calls[i]);
    return ncclSuccess;
}
