/* Connecting ahead of a call, for a front end that can give the call to another library if the
 * ranks cannot connect. */
#include "runtime/comm/scheduler.h"

/* The call is recorded first, so that ranks that are waiting in a different one can report the
 * mismatch. */
static enum tutti_status await_all(struct tutti_comm *comm, const struct tutti_plan_key *key,
                                   struct tutti_error *err)
{
    struct tutti_signature signature = tutti_plan_key_signature(key);
    signature.sequence = comm->sequence++;
    tutti_control_record_call(comm->control, &signature);
    return tutti_control_barrier(comm->control, err);
}

static enum tutti_status make_connections(struct tutti_comm *comm, const struct tutti_plan_key *key,
                                          struct tutti_error *err)
{
    struct tutti_operation *operation;
    enum tutti_status status = tutti_comm_enqueue(comm, key, &operation, err);
    tutti_scheduler_lock(comm->scheduler);
    if (status == TUTTI_OK)
        status = tutti_comm_prepare(comm, err);
    tutti_scheduler_unlock(comm->scheduler);
    tutti_comm_discard(comm);
    return status;
}

bool tutti_comm_has_plan(const struct tutti_comm *comm, const struct tutti_call *call)
{
    struct tutti_plan_key key = tutti_plan_key_of(call);
    return tutti_cached_plan_is_for(tutti_planner_slot(&comm->planner, &key), &key);
}

enum tutti_status tutti_comm_connect(struct tutti_comm *comm, const struct tutti_call *call,
                                     enum tutti_status (*check)(struct tutti_error *err),
                                     struct tutti_error *err)
{
    struct tutti_plan_key key = tutti_plan_key_of(call);
    struct tutti_operation operation;
    struct tutti_variant *variant;
    struct tutti_error unplanned;
    bool refused;
    comm->planner.stream = call->stream;
    enum tutti_status status =
        tutti_planner_plan(&comm->planner, &key, &operation, &variant, &refused, &unplanned);
    if (refused)
        return tutti_fail(err, status, "%s", unplanned.message);
    if (status == TUTTI_OK && variant->binding)
        return TUTTI_OK;

    /* A failure to connect fails the communicator on every rank, so first make sure that none is
     * still in the previous call. */
    TUTTI_TRY(await_all(comm, &key, err));
    if (status != TUTTI_OK)
        return tutti_control_latch(comm->control, status, &unplanned, err);
    TUTTI_TRY(tutti_comm_fail(comm, make_connections(comm, &key, err), err));
    TUTTI_TRY(tutti_comm_fail(comm, check(err), err));
    return tutti_control_barrier(comm->control, err);
}
