/* A connection over one TCP connection. Frames follow each other in the stream, each behind a
 * header. TCP's own window stands in for credits, so nothing ever flows back. */
#ifndef TUTTI_RUNTIME_TRANSPORT_TCP_STREAM_H
#define TUTTI_RUNTIME_TRANSPORT_TCP_STREAM_H

#include "runtime/control/links.h"
#include "runtime/socket/listener.h"
#include "runtime/transport/header.h"
#include "runtime/transport/policy.h"
#include "runtime/transport/transport.h"

struct tutti_stream {
    struct tutti_connection connection;
    int fd;
    bool ended; /* nothing more will move */
    char *slots, *own_slots;
    struct tutti_frame_header *headers;

    /* Counts of frames. A sender's are posted and written, a receiver's read and released. */
    uint64_t head, tail;
    size_t partial_bytes; /* of the frame that is crossing the socket, header included */

    /* Bytes that a read brought beyond the frame that it was for. */
    size_t spill_start, spill_end;
    char spill[TUTTI_TCP_SPILL_BYTES];

    struct tutti_link_watch watch;    /* a receiver has only the start of its path */
    struct tutti_stream_setup *setup; /* NULL once it is established */
};

extern const struct tutti_connection_ops tutti_stream_sender, tutti_stream_receiver;

#endif
