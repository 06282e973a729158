/* A communicator once it is made: its state, and its end. */
#include "runtime/cuda/backoff.h"
#include "runtime/cuda/executor.h"
#include "runtime/nccl/real.h"

ncclResult_t tutti_nccl_check(const char *call, ncclComm_t comm)
{
    if (comm && comm->magic == TUTTI_NCCL_MAGIC)
        return ncclSuccess;
    return tutti_nccl_fail(ncclInvalidArgument, call, "the communicator is %s",
                           comm ? "not one that libtutti-nccl made" : "NULL");
}

static ncclResult_t refuse_in_group(const char *call)
{
    return tutti_nccl_fail(ncclInvalidUsage, call,
                           "the communicator is being made or split in a group that has not ended");
}

static ncclResult_t await_birth(const char *call, ncclComm_t comm)
{
    struct tutti_backoff backoff = {0};
    if (comm->state == ncclInProgress && tutti_nccl_group_awaits(comm))
        return refuse_in_group(call);
    while (comm->state == ncclInProgress)
        tutti_backoff_pause(&backoff);
    return comm->state ? tutti_nccl_fail(comm->state, call, "%s", comm->failure.message)
                       : ncclSuccess;
}

ncclResult_t tutti_nccl_enter(const char *call, ncclComm_t comm)
{
    NCCL_TRY(tutti_nccl_check(call, comm));
    NCCL_TRY(await_birth(call, comm));
    if (comm->finalized)
        return tutti_nccl_fail(ncclInvalidUsage, call, "the communicator has been finalized");
    comm->users++;
    return ncclSuccess;
}

/* Clients also abort just to shut down, and in NCCL a peer then still finishes the last collective.
 * So with nothing to interrupt, an abort only leaves, which fails those who wait for this rank. */
static bool has_work(ncclComm_t comm)
{
    return comm->comm &&
           (comm->users || (!comm->on_host && tutti_cuda_may_be_busy(comm->comm->executor)));
}

ncclResult_t tutti_nccl_free(ncclComm_t comm, bool aborting)
{
    const struct tutti_real_nccl *real = comm->real;
    struct tutti_backoff backoff = {0};
    ncclResult_t result = ncclSuccess;
    if (aborting && has_work(comm))
        tutti_comm_abort(comm->comm);
    if (aborting && comm->comm && !comm->on_host)
        tutti_cuda_hurry(comm->comm->executor);
    /* Before ours, whose kernels may be queued behind the real library's. */
    if (real)
        result = tutti_real_nccl_result(
            real, aborting ? "ncclCommAbort" : "ncclCommDestroy",
            (aborting ? real->ncclCommAbort : real->ncclCommDestroy)(comm->twin));
    tutti_nccl_group_withdraw(comm);
    while (comm->users)
        tutti_backoff_pause(&backoff);
    tutti_comm_destroy(comm->comm);
    for (struct tutti_nccl_registration *first; (first = LIST_FIRST(&comm->registrations));
         free(first))
        LIST_FIRST(&comm->registrations) = LIST_NEXT(first, link);
    pthread_mutex_destroy(&comm->lock);
    free(comm->ops);
    explicit_bzero(&comm->magic, sizeof comm->magic);
    free(comm);
    return result;
}

static ncclResult_t end(const char *call, ncclComm_t comm, bool aborting)
{
    struct tutti_backoff backoff = {0};
    if (!comm)
        return ncclSuccess;
    NCCL_TRY(tutti_nccl_check(call, comm));
    if (tutti_nccl_group_awaits(comm))
        return refuse_in_group(call);
    if (aborting && !atomic_exchange(&comm->abandoned, true))
        return ncclSuccess;
    while (comm->state == ncclInProgress)
        tutti_backoff_pause(&backoff);
    return tutti_nccl_free(comm, aborting);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    return end(__func__, comm, false);
}
NCCL_PROFILED(ncclCommDestroy);

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    return end(__func__, comm, true);
}
NCCL_PROFILED(ncclCommAbort);

/* The twin is left to ncclCommDestroy, which finalizes it too. */
ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    NCCL_TRY(tutti_nccl_enter(__func__, comm));
    if (!comm->on_host)
        tutti_cuda_drain(comm->comm->executor);
    comm->finalized = true;
    return tutti_nccl_leave(comm, tutti_nccl_result(__func__, tutti_comm_check(comm->comm)));
}
NCCL_PROFILED(ncclCommFinalize);

static ncclResult_t check_answer(const char *call, ncclComm_t comm, const void *answer)
{
    NCCL_TRY(tutti_nccl_check(call, comm));
    return answer
               ? ncclSuccess
               : tutti_nccl_fail(ncclInvalidArgument, call, "there is nowhere to put the answer");
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    NCCL_TRY(check_answer(__func__, comm, state));
    *state = comm->state;
    if (*state == ncclSuccess)
        *state = tutti_nccl_result(__func__, tutti_comm_check(comm->comm));
    else if (*state != ncclInProgress)
        tutti_nccl_note(__func__, "%s", comm->failure.message);
    if (*state != ncclSuccess || !comm->real)
        return ncclSuccess;
    ncclResult_t result = comm->real->ncclCommGetAsyncError(comm->twin, state);
    tutti_real_nccl_result(comm->real, __func__, result ? result : *state);
    return result;
}
NCCL_PROFILED(ncclCommGetAsyncError);

ncclResult_t ncclCommCount(ncclComm_t comm, int *count)
{
    NCCL_TRY(check_answer(__func__, comm, count));
    *count = comm->ranks;
    return ncclSuccess;
}
NCCL_PROFILED(ncclCommCount);

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    NCCL_TRY(check_answer(__func__, comm, rank));
    *rank = comm->rank;
    return ncclSuccess;
}
NCCL_PROFILED(ncclCommUserRank);

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    NCCL_TRY(check_answer(__func__, comm, device));
    *device = comm->device;
    return ncclSuccess;
}
NCCL_PROFILED(ncclCommCuDevice);

ncclResult_t ncclCommQueryProperties(ncclComm_t comm, ncclCommProperties_t *properties)
{
    const size_t head_bytes = offsetof(ncclCommProperties_t, rank);
    NCCL_TRY(check_answer(__func__, comm, properties));
    NCCL_TRY(tutti_nccl_check_struct(__func__, properties, offsetof(ncclCommProperties_t, ginType),
                                     "NCCL_COMM_PROPERTIES_INITIALIZER"));
    NCCL_TRY(await_birth(__func__, comm));
    memset((char *)properties + head_bytes, 0, properties->size - head_bytes);
    properties->rank = comm->rank;
    properties->nRanks = comm->ranks;
    properties->cudaDev = comm->device;
    properties->nvmlDev = comm->comm->identities[comm->rank].index;
    if (properties->size >= sizeof *properties)
        properties->nLsaTeams = comm->ranks;
    return ncclSuccess;
}
NCCL_PROFILED(ncclCommQueryProperties);
