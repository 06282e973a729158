/* The functions of the front ends' interface that only reach a part of the communicator. */
#include "runtime/comm/comm.h"

void tutti_comm_limit_blocks(struct tutti_comm *comm, uint32_t most)
{
    comm->max_blocks = most;
}

void tutti_comm_set_timeout(struct tutti_comm *comm, int64_t timeout_ns)
{
    tutti_control_set_timeout(comm->control, timeout_ns);
}

bool tutti_comm_has_left(struct tutti_comm *comm, int rank)
{
    tutti_control_watch_peer(comm->control, rank);
    return tutti_control_has_left(comm->control, rank);
}

struct tutti_rank_location tutti_comm_locate(const struct tutti_comm *comm, int rank)
{
    const struct tutti_identity *identity = &comm->identities[rank];
    return (struct tutti_rank_location){identity->process, identity->local_rank, identity->index};
}

const struct tutti_settings *tutti_comm_settings(const struct tutti_comm *comm)
{
    return comm->control->settings;
}

uint32_t tutti_comm_history(const struct tutti_comm *comm)
{
    return comm->history;
}

enum tutti_status tutti_comm_control_broadcast(struct tutti_comm *comm, void *data, size_t bytes,
                                               struct tutti_error *err)
{
    return tutti_control_broadcast(comm->control, 0, data, bytes, err);
}

enum tutti_status tutti_comm_control_allgather(struct tutti_comm *comm, void *all, size_t bytes,
                                               int64_t limit_ns, struct tutti_error *err)
{
    struct tutti_control *control = comm->control;
    return tutti_control_allgather_survivors(control, NULL, control->ranks, all, bytes,
                                             limit_ns ? limit_ns : control->settings->timeout_ns,
                                             err);
}

bool tutti_comm_is_forced(const struct tutti_comm *comm)
{
    return comm->planner.selector.forced_file || comm->planner.selector.forced_name;
}

void tutti_comm_expect_classics(struct tutti_comm *comm)
{
    comm->planner.selector.warned = true;
}

const char *tutti_comm_latest_algorithm(const struct tutti_comm *comm)
{
    const struct tutti_queue *queued = &comm->batch.collectives;
    return queued->count ? queued->operations[queued->count - 1].plan.info.algorithm
                         : comm->last_call.algorithm;
}

enum tutti_status tutti_comm_predict(struct tutti_comm *comm, const struct tutti_call *call,
                                     double *us, struct tutti_error *err)
{
    return tutti_planner_predict(&comm->planner, call, us, err);
}
