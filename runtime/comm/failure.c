/* Results, the last error, and how one rank's failure becomes every rank's. */
#include <stdio.h>

#include "runtime/comm/comm.h"
#include "support/array.h"

_Static_assert((int)TUTTI_ERROR_MISMATCH == TUTTI_ERR_MISMATCH &&
                   (int)TUTTI_ERROR_INTERNAL == TUTTI_ERR_INTERNAL,
               "results and statuses are in the same order");

struct tutti_error *tutti_thread_error(void)
{
    static _Thread_local struct tutti_error error;
    return &error;
}

const char *tutti_last_error(void)
{
    return tutti_thread_error()->message;
}

const char *tutti_result_name(enum tutti_result result)
{
    static const char *const names[] = {
        [TUTTI_SUCCESS] = "success",
        [TUTTI_ERROR_ARGUMENT] = "bad argument",
        [TUTTI_ERROR_ALGORITHM] = "invalid algorithm",
        [TUTTI_ERROR_UNSUPPORTED] = "unsupported",
        [TUTTI_ERROR_MEMORY] = "out of memory",
        [TUTTI_ERROR_SYSTEM] = "system error",
        [TUTTI_ERROR_PEER] = "another rank failed",
        [TUTTI_ERROR_MISMATCH] = "ranks disagree",
        [TUTTI_ERROR_TIMEOUT] = "timed out",
        [TUTTI_ERROR_ABORTED] = "aborted",
        [TUTTI_ERROR_INTERNAL] = "internal error",
    };
    return (size_t)result < TUTTI_LENGTH(names) ? names[result] : "unknown result";
}

enum tutti_status tutti_comm_fail(struct tutti_comm *comm, enum tutti_status status,
                                  struct tutti_error *err)
{
    return tutti_control_latch(comm->control, status, err, err);
}

void tutti_comm_blame(struct tutti_comm *comm, int rank, const char *message)
{
    tutti_control_blame(comm->control, tutti_fault_of_rank(rank), TUTTI_ERR_PEER, "%s", message);
}

bool tutti_comm_has_failed(const struct tutti_comm *comm)
{
    return tutti_control_failed(comm->control);
}

void tutti_comm_keep_failure_local(struct tutti_comm *comm)
{
    tutti_control_keep_failure_local(comm->control);
}

enum tutti_status tutti_comm_require_usable(struct tutti_comm *comm, struct tutti_error *err)
{
    if (!comm)
        return tutti_fail(err, TUTTI_ERR_INPUT, "the communicator is NULL");
    return tutti_control_failed(comm->control) ? tutti_control_status(comm->control, err)
                                               : TUTTI_OK;
}

enum tutti_status tutti_comm_require_rank(struct tutti_comm *comm, struct tutti_error *err)
{
    TUTTI_TRY(tutti_comm_require_usable(comm, err));
    if (comm->control->endpoint >= comm->control->ranks)
        return tutti_fail(err, TUTTI_ERR_INPUT, "an agent can only call tutti_comm_serve");
    return TUTTI_OK;
}

void tutti_comm_abort(struct tutti_comm *comm)
{
    if (comm)
        tutti_control_fail(comm->control, TUTTI_ERR_ABORTED, "aborted");
}

enum tutti_result tutti_comm_check(struct tutti_comm *comm)
{
    if (comm && comm->executor->ops->check)
        comm->executor->ops->check(comm->executor);
    return tutti_result_of(tutti_comm_require_usable(comm, tutti_thread_error()));
}

static void copy_host(const struct tutti_comm *comm, int endpoint, char *host, size_t size)
{
    if (endpoint >= 0 && endpoint < comm->control->endpoints)
        snprintf(host, size, "%s", comm->identities[endpoint].host);
}

enum tutti_result tutti_comm_failure(struct tutti_comm *comm, struct tutti_failure *failure)
{
    if (!comm || !failure || failure->struct_size < sizeof *failure)
        return tutti_result_of(tutti_fail(
            tutti_thread_error(), TUTTI_ERR_INPUT, "%s",
            !comm      ? "the communicator is NULL"
            : !failure ? "there is nowhere to put the failure"
                       : "the struct tutti_failure does not have its size in struct_size"));
    if (comm->executor->ops->check)
        comm->executor->ops->check(comm->executor);
    /* The fault is recorded before the latch, so it is read after it. */
    enum tutti_status status = tutti_control_status(comm->control, NULL);
    struct tutti_fault fault = tutti_control_fault(comm->control);
    if (fault.kind == TUTTI_FAULT_NONE)
        fault = (struct tutti_fault){.kind = status == TUTTI_OK ? TUTTI_FAULT_NONE
                                                                : TUTTI_FAULT_UNKNOWN,
                                     .rank = TUTTI_NONE,
                                     .peer = TUTTI_NONE};
    *failure = (struct tutti_failure){.struct_size = failure->struct_size,
                                      .result = tutti_result_of(status),
                                      .kind = fault.kind,
                                      .rank = fault.rank,
                                      .peer = fault.peer};
    copy_host(comm, fault.rank, failure->host, sizeof failure->host);
    copy_host(comm, fault.peer, failure->peer_host, sizeof failure->peer_host);
    memcpy(failure->device, fault.device, sizeof fault.device);
    memcpy(failure->peer_device, fault.peer_device, sizeof fault.peer_device);
    return TUTTI_SUCCESS;
}

struct vote {
    uint64_t digest;
    int64_t status;
};

/* Gives every endpoint the message of the first one that failed. */
static enum tutti_status share_failure(struct tutti_control *control, int first,
                                       enum tutti_status theirs, enum tutti_status mine,
                                       struct tutti_error *err)
{
    struct tutti_error reason = *err;
    enum tutti_status status = tutti_control_broadcast(control, first, &reason, sizeof reason,
                                                       mine == TUTTI_OK ? err : NULL);
    TUTTI_TRY(mine);
    TUTTI_TRY(status);
    return tutti_fail(err, theirs, "rank %d failed: %.*s", first, (int)sizeof reason.message - 1,
                      reason.message);
}

static enum tutti_status count_votes(struct tutti_control *control, const struct vote *votes,
                                     const char *what, struct tutti_error *err)
{
    for (int i = 0; i < control->endpoints; i++)
        if (votes[i].status != TUTTI_OK)
            return share_failure(control, i, votes[i].status, votes[control->endpoint].status, err);
    for (int i = 1; i < control->endpoints; i++)
        if (votes[i].digest != votes[0].digest)
            return tutti_fail(err, TUTTI_ERR_MISMATCH,
                              "ranks disagree on the %s: rank %d differs from rank 0", what, i);
    return TUTTI_OK;
}

enum tutti_status tutti_comm_agree(struct tutti_comm *comm, enum tutti_status status,
                                   uint64_t digest, const char *what, struct tutti_error *err)
{
    struct tutti_control *control = comm->control;
    struct vote mine = {digest, status};
    struct vote *votes = tutti_array_create(control->endpoints, sizeof *votes);
    if (!votes)
        return tutti_comm_fail(comm, tutti_fail_memory(err, "comparing with the other ranks"), err);
    enum tutti_status gathered = tutti_control_allgather(control, &mine, votes, sizeof mine,
                                                         status == TUTTI_OK ? err : NULL);
    if (gathered == TUTTI_OK)
        status = count_votes(control, votes, what, err);
    free(votes);
    return status != TUTTI_OK ? status : gathered;
}
