/* A connection over RDMA. The sender writes each frame into the receiver's slot of the same number,
 * in one part or striped over several rails, and every part ends with an immediate. The receiver
 * returns slots by sending its count of released frames, as an immediate too. */
#ifndef TUTTI_RUNTIME_TRANSPORT_VERBS_QUEUE_H
#define TUTTI_RUNTIME_TRANSPORT_VERBS_QUEUE_H

#include "runtime/transport/header.h"
#include "runtime/transport/verbs/rail.h"
#include "runtime/transport/verbs/region.h"

/* Where a ring of slots lies. In our own memory each header is right before its payload, so that
 * one write carries both. */
struct tutti_verbs_ring {
    uint64_t headers, payloads; /* the addresses of slot 0's */
    uint32_t header_stride, payload_stride;
    uint32_t header_keys[TUTTI_MAX_RAILS], payload_keys[TUTTI_MAX_RAILS];
};

struct tutti_verbs_queue {
    struct tutti_connection connection;
    struct tutti_regions *regions;
    struct tutti_region *own_region, *callers_region;
    struct tutti_verbs_ring local; /* with local keys */
    struct tutti_verbs_ring
        /* For a sender, the receiver's ring. For a receiver, its own ring with remote keys. */
        remote;
    bool on_device;
    struct tutti_rail rails[TUTTI_MAX_RAILS];
    int rail_count;
    int events; /* an epoll set of the rails' completion channels */

    /* Counts of frames. A sender counts those posted, those that the NIC has written, and those
     * whose slots the receiver has returned. A receiver counts those that have arrived, are being
     * flushed to the GPU, are visible and are released. */
    uint64_t posted, written, credited;
    uint64_t arrived, flushing, visible, released;
    struct tutti_slot_state {
        uint8_t parts, finished;
    } slots[TUTTI_MAX_FRAMES];
    /* Credit messages: those that a sender has received, or that a receiver is still sending. */
    uint32_t credits;
    uint32_t flushes;                 /* in flight */
    struct tutti_rail_search *search; /* until it has its rails */
    bool broken;
    struct tutti_error failure;
    struct tutti_fault fault;
};

/* The depth of each rail's queues. */
static inline uint32_t tutti_queue_depth(const struct tutti_connection *connection)
{
    return 2 * connection->frames + 8;
}

/* Takes in all completions, and says whether there were any. */
bool tutti_queue_poll(struct tutti_verbs_queue *queue);

extern const struct tutti_connection_ops tutti_queue_sender, tutti_queue_receiver;

#endif
