#include "runtime/transport/verbs/queue.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "runtime/transport/policy.h"
#include "support/array.h"

#define HEADER_BYTES sizeof(struct tutti_frame_header)
#define PART_BITS 8 /* an immediate is the slot, and then how many parts its frame has */

static struct tutti_verbs_queue *queue_of(const struct tutti_connection *connection)
{
    return (struct tutti_verbs_queue *)connection;
}

static uint64_t header_at(const struct tutti_verbs_ring *ring, uint32_t slot)
{
    return ring->headers + (uint64_t)slot * ring->header_stride;
}

static uint64_t payload_at(const struct tutti_verbs_ring *ring, uint32_t slot)
{
    return ring->payloads + (uint64_t)slot * ring->payload_stride;
}

/* Only the first failure is recorded. It flushes all other work requests, whose errors say nothing
 * new. */
static void mark_broken(struct tutti_verbs_queue *queue, int rail, const char *cause)
{
    const struct tutti_nic *nic = queue->rails[rail].nic;
    if (queue->broken)
        return;
    queue->broken = true;
    int self = queue->connection.control->endpoint;
    tutti_error_set(&queue->failure, "RDMA with rank %d failed on %s port %d of rank %d: %s",
                    queue->connection.peer, nic->name, nic->port, self, cause);
    queue->fault =
        (struct tutti_fault){.kind = tutti_nic_is_active(nic) ? TUTTI_FAULT_PATH : TUTTI_FAULT_LINK,
                             .rank = self,
                             .peer = queue->connection.peer};
    snprintf(queue->fault.device, sizeof queue->fault.device, "%s", nic->name);
}

/* A credit to a sender that has finished and gone fails too, so a failure counts only once the
 * caller cannot go on. */
static void report_if_broken(const struct tutti_verbs_queue *queue)
{
    if (queue->broken)
        tutti_control_suspect(queue->connection.control, queue->fault, "%s",
                              queue->failure.message);
}

static void submit(struct tutti_verbs_queue *queue, int rail, struct ibv_send_wr *request)
{
    struct ibv_send_wr *failed;
    int code = queue->broken ? 0 : ibv_post_send(queue->rails[rail].pair, request, &failed);
    if (code != 0)
        mark_broken(queue, rail, strerror(code));
}

/* Counts the frames from `*count` on whose parts have all finished. */
static void advance(struct tutti_verbs_queue *queue, uint64_t *count)
{
    for (;; ++*count) {
        struct tutti_slot_state *slot = &queue->slots[*count % queue->connection.frames];
        if (slot->parts == 0 || slot->finished < slot->parts)
            return;
        *slot = (struct tutti_slot_state){0};
    }
}

static void take_credit(struct tutti_verbs_queue *queue, int rail, uint32_t released)
{
    uint32_t more = released - (uint32_t)queue->credited;
    if (more > queue->posted - queue->credited)
        mark_broken(queue, rail, "it returned slots that were never used");
    else
        queue->credited += more;
    queue->credits++;
}

static void take_part(struct tutti_verbs_queue *queue, int rail, uint32_t immediate)
{
    uint32_t slot = immediate >> PART_BITS, parts = immediate & ((1 << PART_BITS) - 1);
    if (slot >= queue->connection.frames || parts == 0 || parts > (uint32_t)queue->rail_count) {
        mark_broken(queue, rail, "it announced a malformed frame");
        return;
    }
    queue->slots[slot].parts = parts;
    queue->slots[slot].finished++;
    advance(queue, &queue->arrived);
}

static void complete(struct tutti_verbs_queue *queue, int rail, const struct ibv_wc *done)
{
    if (done->status != IBV_WC_SUCCESS) {
        mark_broken(queue, rail, tutti_ibv.wc_status_str(done->status));
    } else if (done->opcode & IBV_WC_RECV) {
        /* This fails if the pair has just broken, and its flushed work will say why. */
        (void)tutti_rail_post_receive(&queue->rails[rail]);
        (queue->connection.outgoing ? take_credit : take_part)(queue, rail, ntohl(done->imm_data));
    } else if (done->opcode == IBV_WC_RDMA_READ) {
        queue->flushes--;
    } else if (queue->connection.outgoing) {
        queue->slots[done->wr_id].finished++;
        advance(queue, &queue->written);
    } else {
        queue->credits--;
    }
}

/* A completion does not prove that the GPU can see the data. A read of that memory through the same
 * NIC does, since PCIe lets no read pass a write. Its byte lands before the first header. */
static void flush_device(struct tutti_verbs_queue *queue)
{
    if (queue->flushes > 0)
        return;
    queue->visible = queue->flushing;
    if (queue->flushing == queue->arrived)
        return;
    queue->flushing = queue->arrived;
    uint32_t slot = (queue->arrived - 1) % queue->connection.frames;
    for (int rail = 0; rail < queue->rail_count; rail++) {
        struct ibv_sge sink = {queue->local.headers - 1, 1, queue->local.header_keys[rail]};
        struct ibv_send_wr read = {
            .sg_list = &sink,
            .num_sge = 1,
            .opcode = IBV_WR_RDMA_READ,
            .send_flags = IBV_SEND_SIGNALED,
            .wr.rdma = {payload_at(&queue->remote, slot), queue->remote.payload_keys[rail]}};
        struct ibv_send_wr *failed;
        int code = ibv_post_send(queue->rails[rail].flusher, &read, &failed);
        if (code != 0)
            mark_broken(queue, rail, strerror(code));
        queue->flushes++;
    }
}

bool tutti_queue_poll(struct tutti_verbs_queue *queue)
{
    bool moved = false;
    for (int rail = 0; rail < queue->rail_count; rail++) {
        struct ibv_wc done[16];
        int count;
        do {
            count = ibv_poll_cq(queue->rails[rail].completions, TUTTI_LENGTH(done), done);
            for (int i = 0; i < count; i++)
                complete(queue, rail, &done[i]);
            moved |= count > 0;
        } while (count == TUTTI_LENGTH(done));
        if (count < 0)
            mark_broken(queue, rail, "its completion queue cannot be read");
    }
    if (queue->on_device && !queue->connection.outgoing)
        flush_device(queue);
    else
        queue->visible = queue->arrived;
    return moved;
}

static bool watch(struct tutti_connection *connection, struct pollfd *watched)
{
    struct tutti_verbs_queue *queue = queue_of(connection);
    for (int rail = 0; rail < queue->rail_count; rail++)
        tutti_rail_arm(&queue->rails[rail]);
    *watched = (struct pollfd){queue->events, POLLIN, 0};
    return !tutti_queue_poll(queue);
}

static uint32_t unsent(const struct tutti_connection *connection)
{
    return (uint32_t)(queue_of(connection)->posted - queue_of(connection)->written);
}

static bool progress(struct tutti_connection *connection)
{
    bool moved = tutti_queue_poll(queue_of(connection));
    if (unsent(connection))
        report_if_broken(queue_of(connection));
    return moved;
}

static bool has_room(const struct tutti_verbs_queue *queue)
{
    return queue->posted - TUTTI_MIN(queue->written, queue->credited) < queue->connection.frames;
}

static void *reserve(struct tutti_connection *connection, uint32_t bytes)
{
    (void)bytes;
    struct tutti_verbs_queue *queue = queue_of(connection);
    if (!has_room(queue))
        tutti_queue_poll(queue);
    report_if_broken(queue);
    return has_room(queue) ? (void *)payload_at(&queue->local, queue->posted % connection->frames)
                           : NULL;
}

static int inline_flag(const struct tutti_verbs_queue *queue, int rail, size_t bytes)
{
    return bytes <= queue->rails[rail].inline_bytes ? IBV_SEND_INLINE : 0;
}

/* The part that starts the frame also brings its header. */
static void write_part(struct tutti_verbs_queue *queue, int rail, uint32_t slot, uint32_t start,
                       uint32_t bytes)
{
    const struct tutti_verbs_ring *local = &queue->local, *remote = &queue->remote;
    struct ibv_sge buffers[] = {
        {header_at(local, slot), HEADER_BYTES, local->header_keys[rail]},
        {payload_at(local, slot) + start, bytes, local->payload_keys[rail]}};
    struct ibv_send_wr payload = {
        .wr_id = slot,
        .sg_list = buffers + 1,
        .num_sge = bytes > 0,
        .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
        .send_flags = IBV_SEND_SIGNALED,
        .imm_data = htonl(slot << PART_BITS | queue->slots[slot].parts),
        .wr.rdma = {payload_at(remote, slot) + start, remote->payload_keys[rail]}};
    struct ibv_send_wr header = {.next = &payload,
                                 .sg_list = buffers,
                                 .num_sge = 1,
                                 .opcode = IBV_WR_RDMA_WRITE,
                                 .send_flags = inline_flag(queue, rail, HEADER_BYTES),
                                 .wr.rdma = {header_at(remote, slot), remote->header_keys[rail]}};
    bool joined = start == 0 && remote->headers + HEADER_BYTES == remote->payloads;
    if (joined) {
        payload.sg_list = buffers;
        payload.num_sge++;
        payload.wr = header.wr;
    }
    /* Inline data is copied by the CPU, which cannot read a GPU's memory. */
    if (!queue->on_device)
        payload.send_flags |= inline_flag(queue, rail, bytes + joined * HEADER_BYTES);
    submit(queue, rail, start == 0 && !joined ? &header : &payload);
}

static void post(struct tutti_connection *connection, const struct tutti_signature *signature,
                 uint32_t bytes)
{
    struct tutti_verbs_queue *queue = queue_of(connection);
    uint64_t number = queue->posted++;
    uint32_t slot = number % connection->frames;
    *(struct tutti_frame_header *)header_at(&queue->local, slot) =
        (struct tutti_frame_header){*signature, bytes, (uint32_t)number};
    uint32_t parts =
        TUTTI_MAX(1, TUTTI_MIN(bytes / TUTTI_VERBS_LEAST_PART_BYTES, (uint32_t)queue->rail_count));
    uint32_t share = bytes / parts / 128 * 128;
    queue->slots[slot].parts = parts;
    for (uint32_t part = 0; part < parts; part++)
        write_part(queue, (int)((number + part) % queue->rail_count), slot, part * share,
                   part + 1 < parts ? share : bytes - part * share);
    report_if_broken(queue);
}

const struct tutti_connection_ops tutti_queue_sender = {
    .reserve = reserve,
    .post = post,
    .progress = progress,
    .unsent = unsent,
    .watch = watch,
};

static bool peek(struct tutti_connection *connection, uint32_t ahead, struct tutti_frame *frame)
{
    struct tutti_verbs_queue *queue = queue_of(connection);
    uint64_t wanted = queue->released + ahead;
    if (queue->visible <= wanted)
        tutti_queue_poll(queue);
    if (queue->visible <= wanted) {
        if (ahead == 0 &&
            !(queue->broken && tutti_control_has_left(connection->control, connection->peer)))
            report_if_broken(queue);
        return false;
    }
    uint32_t slot = wanted % connection->frames;
    struct tutti_frame_header header = *(struct tutti_frame_header *)header_at(&queue->local, slot);
    *frame = (struct tutti_frame){header.signature, (void *)payload_at(&queue->local, slot),
                                  header.bytes};
    return tutti_frame_header_check(connection, &header, wanted);
}

static void release(struct tutti_connection *connection)
{
    struct tutti_verbs_queue *queue = queue_of(connection);
    queue->released++;
    /* Wait for room in the send queue. The sender has received all but the last few credits, so
     * this waits only for the NIC's acknowledgements. */
    while (queue->credits >= tutti_queue_depth(&queue->connection) && !queue->broken)
        if (!tutti_queue_poll(queue) && tutti_control_failed(queue->connection.control))
            return;
    struct ibv_send_wr credit = {.opcode = IBV_WR_SEND_WITH_IMM,
                                 .send_flags = IBV_SEND_SIGNALED,
                                 .imm_data = htonl((uint32_t)queue->released)};
    queue->credits++;
    submit(queue, 0, &credit);
}

const struct tutti_connection_ops tutti_queue_receiver = {
    .peek = peek,
    .release = release,
    .progress = progress,
    .watch = watch,
};
