#include "runtime/host/transfer.h"

#include <errno.h>

#include "runtime/transport/heap.h"

/* The size of a frame with an address, which no other frame of a long block has. */
#define ADDRESS_FRAME_BYTES (sizeof(struct tutti_direct_buffers) | (TUTTI_GRAIN_BYTES - 1))

static inline bool move_frame(struct tutti_connection *connection,
                              const struct tutti_signature *signature, void *data, uint32_t bytes,
                              uint32_t frame_bytes)
{
    if (connection->outgoing) {
        void *room = tutti_connection_reserve(connection, frame_bytes);
        if (!room)
            return false;
        if (bytes)
            memcpy(room, data, bytes);
        tutti_connection_post(connection, signature, frame_bytes);
        return true;
    }
    struct tutti_frame frame;
    if (!tutti_connection_peek(connection, 0, &frame) ||
        !tutti_frame_matches(connection, &frame, signature, frame_bytes))
        return false;
    if (bytes)
        memcpy(data, frame.data, bytes);
    tutti_connection_release(connection);
    return true;
}

enum tutti_status tutti_transfer_move_block(void *binding, const struct tutti_signature *signature,
                                            void *data, uint32_t bytes, struct tutti_error *err)
{
    struct tutti_connection **connection = ((struct tutti_binding *)binding)->lanes->connections;
    struct tutti_wait wait = {0};
    enum tutti_status status = TUTTI_OK;
    while (status == TUTTI_OK && !move_frame(*connection, signature, data, bytes, bytes))
        status = tutti_connections_wait(connection, 1, *connection, &wait, err);
    tutti_wait_reset((*connection)->control, &wait);
    return status;
}

/* Other transfers than blocks may meet a launch at their other end, and so keep its frame size. */
static bool move_only_frame(struct tutti_lane *lane, bool is_block)
{
    const struct tutti_operation *operation = lane->operation;
    const struct tutti_timetable *table = &operation->plan.timetable;
    void *data = lane->awaited->outgoing ? (void *)operation->input : operation->output;
    uint32_t bytes = operation->signature.count ? table->block_bytes : 0;
    if (!move_frame(lane->awaited, &operation->signature, data, bytes,
                    is_block ? bytes : table->slice_bytes))
        return false;
    lane->phase = TUTTI_LANE_IDLE;
    return true;
}

static bool reaches(const struct tutti_host *host, const struct tutti_connection *connection)
{
    const int *domains = host->direct.domains;
    return domains && domains[connection->peer] == domains[host->setup.endpoint] &&
           connection->ops->references;
}

/* Memory that ranks share is read faster through references. */
static bool should_post_address(const struct tutti_host *host, const struct tutti_lane *lane)
{
    const struct tutti_operation *operation = lane->operation;
    uint64_t bytes = operation->plan.timetable.block_bytes;
    int protocol = host->setup.settings->protocol;
    return bytes >= TUTTI_HOST_LEAST_READ_BLOCK_BYTES &&
           (bytes > TUTTI_HOST_EAGER_BYTES || !tutti_kind_has_root(operation->signature.root)) &&
           (protocol == TUTTI_PROTOCOL_AUTO || protocol == TUTTI_PROTOCOL_DIRECT) &&
           !(tutti_heap_is_used() &&
             tutti_heap_find(operation->input, bytes, &(struct tutti_heap_place){0}));
}

/* The lane then ends as any other does, once its frames with references have been released. Only
 * a failure closes the guard, since the receiver has otherwise finished by then. */
static bool post_address(struct tutti_host *host, struct tutti_lane *lane)
{
    struct tutti_connection *connection = lane->awaited;
    void *room = tutti_connection_reserve(connection, ADDRESS_FRAME_BYTES);
    if (!room)
        return false;
    struct tutti_direct_buffers buffers =
        tutti_buffer_guard_open(host->direct.guard, lane->operation);
    memcpy(room, &buffers, sizeof buffers);
    connection->ops->references->hold(connection);
    tutti_connection_post(connection, &lane->operation->signature, ADDRESS_FRAME_BYTES);
    lane->phase = TUTTI_LANE_EXCHANGING_DONE;
    return true;
}

/* 0, or an errno. */
static int read_from_peer(int pid, const struct tutti_direct_buffers *buffers, char *to,
                          uint64_t start, uint64_t bytes)
{
    if (pid)
        return tutti_direct_read(pid, buffers, to + start, buffers->input + start, bytes);
    if (!tutti_buffer_guard_acquire(buffers))
        return ECANCELED;
    memcpy(to + start, buffers->input + start, bytes);
    tutti_buffer_guard_release(buffers);
    return 0;
}

/* The lane's `sweep` counts the slices that have been read. */
static bool read_slice(struct tutti_host *host, struct tutti_lane *lane,
                       const struct tutti_frame *frame)
{
    const struct tutti_operation *operation = lane->operation;
    struct tutti_connection *connection = lane->awaited;
    if (!tutti_frame_matches(connection, frame, &operation->signature, ADDRESS_FRAME_BYTES))
        return false;
    struct tutti_direct_buffers buffers;
    memcpy(&buffers, frame->data, sizeof buffers);
    uint64_t start = lane->sweep * TUTTI_HOST_DIRECT_SLICE_BYTES;
    uint64_t left = operation->plan.timetable.block_bytes - start;
    int code = read_from_peer(host->direct.pids[connection->peer], &buffers, operation->output,
                              start, TUTTI_MIN(left, TUTTI_HOST_DIRECT_SLICE_BYTES));
    if (code) {
        tutti_host_lose_peer(host, connection->peer, code);
        return false;
    }
    lane->sweep++;
    if (left <= TUTTI_HOST_DIRECT_SLICE_BYTES) {
        tutti_connection_release(connection);
        lane->phase = TUTTI_LANE_IDLE;
    }
    return true;
}

/* Takes on the operator of the block's first frame (see TUTTI_BLOCK_OF_LONG_CALL). False until that
 * has come. */
static bool hear_of_long_call(struct tutti_host *host, struct tutti_lane *lane)
{
    struct tutti_frame frame;
    if (!tutti_connection_peek(lane->awaited, 0, &frame))
        return false;
    if (frame.signature.op == TUTTI_BLOCK_OF_LONG_CALL) {
        ((struct tutti_operation *)lane->operation)->signature.op = TUTTI_BLOCK_OF_LONG_CALL;
        host->executor.has_heard_of_long_call = true;
    }
    return true;
}

bool tutti_transfer_advance(struct tutti_host *host, struct tutti_lane *lane)
{
    if (lane->phase == TUTTI_LANE_IDLE)
        return false;
    const struct tutti_timetable *table = &lane->operation->plan.timetable;
    struct tutti_connection *connection = lane->awaited = lane->connections[0];
    bool is_block = tutti_signature_is_block(&lane->operation->signature);
    if (lane->operation->signature.root == TUTTI_CALL_ALLTOALLV && !connection->outgoing &&
        lane->phase == TUTTI_LANE_EXCHANGING_ADDRESSES && !hear_of_long_call(host, lane))
        return false;
    if (table->block_bytes < tutti_short_block_bytes(connection->frame_bytes) &&
        (is_block || table->block_bytes <= table->slice_bytes))
        return move_only_frame(lane, is_block);
    if (is_block && lane->phase == TUTTI_LANE_EXCHANGING_ADDRESSES && reaches(host, connection)) {
        struct tutti_frame frame;
        if (connection->outgoing && should_post_address(host, lane))
            return post_address(host, lane);
        if (!connection->outgoing && !tutti_connection_peek(connection, 0, &frame))
            return false;
        if (!connection->outgoing && frame.bytes == ADDRESS_FRAME_BYTES)
            return read_slice(host, lane, &frame);
    }
    return tutti_lane_advance(host, lane, TUTTI_HOST_TICKS_AT_A_TIME);
}
