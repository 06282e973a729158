/* Running an operation to its end while no other is in flight. */
#include "runtime/host/fast_path.h"

struct launch {
    struct tutti_host *host;
    struct tutti_lane *lanes;
    size_t lane_count, turn, stuck;
    struct tutti_connection *awaited;
};

static size_t list_connections(const struct launch *launch, const struct tutti_program *program)
{
    size_t count = 0;
    for (size_t i = 0; i < launch->lane_count; i++)
        for (uint32_t connector = 0; connector < program->connector_count; connector++)
            launch->host->connections[count++] = launch->lanes[i].connections[connector];
    return count;
}

/* Advances every lane, and notes what the first that is stuck waits for. Any of them may be the one
 * that the peers need, so they take turns at being first. */
static bool advance_lanes(struct launch *launch)
{
    bool moved = false;
    launch->stuck = 0;
    launch->turn = launch->turn + 1 < launch->lane_count ? launch->turn + 1 : 0;
    for (size_t i = 0, at = launch->turn; i < launch->lane_count; i++, at++) {
        struct tutti_lane *lane = &launch->lanes[at < launch->lane_count ? at : (at = 0)];
        moved |= tutti_lane_advance(launch->host, lane, UINT64_MAX);
        if (lane->phase != TUTTI_LANE_IDLE && launch->stuck++ == 0)
            launch->awaited = lane->awaited;
    }
    return moved;
}

static enum tutti_status finish(struct launch *launch, size_t connection_count,
                                struct tutti_error *err)
{
    struct tutti_host *host = launch->host;
    struct tutti_control *control = host->setup.control;
    struct tutti_wait wait = {0};
    enum tutti_status status = TUTTI_OK;
    while (status == TUTTI_OK) {
        bool moved = advance_lanes(launch);
        if (moved)
            tutti_wait_reset(control, &wait);
        if (launch->stuck == 0)
            return tutti_connections_flush(host->connections, connection_count, err);
        wait.awaits_several = launch->stuck > 1;
        if (!moved)
            status = tutti_connections_wait(host->connections, connection_count, launch->awaited,
                                            &wait, err);
        else if (tutti_control_failed(control))
            status = tutti_control_status(control, err);
    }
    tutti_wait_reset(control, &wait);
    return status;
}

static enum tutti_status run_lanes(struct tutti_host *host, const struct tutti_operation *operation,
                                   struct tutti_error *err)
{
    const struct tutti_plan *plan = &operation->plan;
    struct launch launch = {.host = host,
                            .lanes = ((struct tutti_binding *)plan->binding)->lanes,
                            .lane_count = plan->timetable.lanes};
    tutti_lanes_start(host, operation);
    enum tutti_status status = finish(&launch, list_connections(&launch, plan->program), err);
    if (plan->program->peer_count)
        tutti_buffer_guard_close(host->direct.guard);
    return status;
}

enum tutti_status tutti_host_launch(struct tutti_executor *executor,
                                    const struct tutti_operation *operations, size_t count,
                                    struct tutti_error *err)
{
    struct tutti_host *host = (struct tutti_host *)executor;
    for (const struct tutti_operation *operation = operations; count--; operation++) {
        bool is_short = tutti_fast_path_suits(&operation->plan) &&
                        !tutti_host_interleaves(host, operation) &&
                        operation->signature.op != TUTTI_PREMUL_SUM && !operation->output_blocks &&
                        operation->input_stride == operation->output_stride;
        TUTTI_TRY(is_short ? tutti_fast_path_run(host, operation, err)
                           : run_lanes(host, operation, err));
    }
    return TUTTI_OK;
}
