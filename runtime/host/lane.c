/* The timetable of runtime/lower/timetable.h, as a state machine over connections. */
#include "runtime/host/references.h"

void tutti_frame_report_mismatch(const struct tutti_connection *connection,
                                 const struct tutti_frame *frame,
                                 const struct tutti_signature *signature, uint32_t bytes)
{
    struct tutti_control *control = connection->control;
    tutti_control_report_mismatch(control, connection->peer, signature, &frame->signature);
    tutti_control_blame(control, tutti_fault_of_pair(connection->peer, control->endpoint),
                        TUTTI_ERR_MISMATCH,
                        "rank %d sent a frame of %u bytes where rank %d expected %u",
                        connection->peer, frame->bytes, control->endpoint, bytes);
}

/* The connector's next frame, or NULL if it has not come or belongs to another call. */
static const void *receive(struct tutti_lane *lane, uint32_t connector, uint32_t bytes)
{
    struct tutti_frame frame;
    lane->awaited = lane->connections[connector];
    return tutti_connection_peek(lane->awaited, 0, &frame) &&
                   tutti_frame_matches(lane->awaited, &frame, &lane->operation->signature, bytes)
               ? frame.data
               : NULL;
}

static void *reserve(struct tutti_lane *lane, uint32_t connector, uint32_t bytes)
{
    lane->awaited = lane->connections[connector];
    return tutti_connection_reserve(lane->awaited, bytes);
}

/* Sends every direct peer the first `bytes` of this rank's `buffers`, and receives as much from
 * each. False if it has to wait. */
static bool exchange_with_peers(struct tutti_lane *lane, uint32_t bytes)
{
    const struct tutti_program *program = lane->operation->plan.program;
    for (; lane->cursor < program->peer_count; lane->cursor++) {
        uint32_t connector = program->peers[lane->cursor].out_connector;
        void *room = reserve(lane, connector, bytes);
        if (!room)
            return false;
        memcpy(room, &lane->buffers, bytes);
        tutti_connection_post(lane->connections[connector], &lane->operation->signature, bytes);
    }
    for (; lane->cursor < 2 * program->peer_count; lane->cursor++) {
        uint32_t peer = lane->cursor - program->peer_count,
                 connector = program->peers[peer].in_connector;
        const void *data = receive(lane, connector, bytes);
        if (!data)
            return false;
        memcpy(&lane->peer_buffers[peer], data, bytes);
        tutti_connection_release(lane->connections[connector]);
    }
    lane->cursor = 0;
    return true;
}

static bool acquire_frames(struct tutti_lane *lane, struct tutti_tick tick)
{
    const struct tutti_plan *plan = &lane->operation->plan;
    const struct tutti_program *program = plan->program;
    for (; lane->cursor < program->connector_count; lane->cursor++) {
        uint32_t connector = lane->cursor;
        lane->frames[connector] = NULL;
        if (!tutti_connector_due(program, tick, connector))
            continue;
        uint32_t bytes = tutti_frame_bytes(program, &plan->timetable, tick, connector);
        lane->frames[connector] = connector < program->incoming_count
                                      ? (char *)receive(lane, connector, bytes)
                                      : reserve(lane, connector, bytes);
        if (!lane->frames[connector])
            return false;
    }
    lane->cursor = 0;
    return true;
}

void tutti_lane_answer_in_place(const struct tutti_lane *lane, struct tutti_tick tick,
                                struct tutti_interleaver *interleaver)
{
    const struct tutti_plan *plan = &lane->operation->plan;
    const struct tutti_program *program = plan->program;
    for (uint32_t out = program->incoming_count; out < program->connector_count; out++) {
        struct tutti_connection *connection = lane->connections[out];
        for (uint32_t in = 0; lane->frames[out] && in < program->incoming_count; in++) {
            if (!lane->frames[in] || lane->connections[in] != connection->partner)
                continue;
            uint32_t bytes = tutti_frame_bytes(program, &plan->timetable, tick, out);
            if (tutti_interleaver_can_redirect(interleaver, lane->frames[out], bytes,
                                               lane->frames[in]) &&
                connection->ops->answer(connection, bytes))
                tutti_interleaver_redirect(interleaver, lane->frames[out], bytes, lane->frames[in]);
        }
    }
}

/* Posts come first, because peers are waiting for those. */
static void return_frames(struct tutti_lane *lane, struct tutti_tick tick)
{
    const struct tutti_operation *operation = lane->operation;
    const struct tutti_program *program = operation->plan.program;
    for (uint32_t connector = program->incoming_count; connector < program->connector_count;
         connector++)
        if (lane->frames[connector]) {
            uint32_t bytes =
                tutti_frame_bytes(program, &operation->plan.timetable, tick, connector);
            tutti_connection_post(lane->connections[connector], &operation->signature, bytes);
        }
    for (uint32_t connector = 0; connector < program->incoming_count; connector++)
        if (lane->frames[connector])
            tutti_connection_release(lane->connections[connector]);
}

static bool run_ticks(struct tutti_host *host, struct tutti_lane *lane, uint64_t most)
{
    const struct tutti_timetable *table = &lane->operation->plan.timetable;
    for (; lane->sweep < table->sweeps; lane->sweep++, lane->tick = 0)
        for (; lane->tick < table->ticks; lane->tick++) {
            struct tutti_tick tick = tutti_tick_at(table, lane->sweep, lane->tick);
            if (tick.first_row == tick.end_row)
                continue;
            if (most-- == 0 || !acquire_frames(lane, tick) ||
                !tutti_lane_run_tick(host, lane, tick))
                return false;
            return_frames(lane, tick);
        }
    return true;
}

static bool frees_buffers(struct tutti_lane *lane)
{
    lane->awaited = tutti_references_find_reader(lane->operation->plan.program, lane->connections);
    return !lane->awaited && exchange_with_peers(lane, 0);
}

bool tutti_lane_advance(struct tutti_host *host, struct tutti_lane *lane, uint64_t most_ticks)
{
    enum tutti_lane_phase phase = lane->phase;
    uint64_t sweep = lane->sweep;
    uint32_t tick = lane->tick, cursor = lane->cursor;

    if (lane->phase == TUTTI_LANE_EXCHANGING_ADDRESSES &&
        exchange_with_peers(lane, sizeof lane->buffers))
        lane->phase = TUTTI_LANE_TICKING;
    if (lane->phase == TUTTI_LANE_TICKING && run_ticks(host, lane, most_ticks))
        lane->phase = TUTTI_LANE_EXCHANGING_DONE;
    if (lane->phase == TUTTI_LANE_EXCHANGING_DONE && frees_buffers(lane))
        lane->phase = TUTTI_LANE_IDLE;
    return lane->phase != phase || lane->tick != tick || lane->cursor != cursor ||
           lane->sweep != sweep;
}
