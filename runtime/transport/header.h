/* What goes before each frame on a network. */
#ifndef TUTTI_RUNTIME_TRANSPORT_HEADER_H
#define TUTTI_RUNTIME_TRANSPORT_HEADER_H

#include "runtime/transport/connection.h"

struct tutti_frame_header {
    struct tutti_signature signature;
    uint32_t bytes;
    uint32_t number; /* of the frame, modulo 2^32 */
};

_Static_assert(sizeof(struct tutti_frame_header) == 32, "headers are sent as they lie");

/* Fails the communicator unless this can be the connection's frame of that number. */
static inline bool tutti_frame_header_check(const struct tutti_connection *connection,
                                            const struct tutti_frame_header *header,
                                            uint64_t number)
{
    if (header->bytes <= connection->frame_bytes && header->number == (uint32_t)number)
        return true;
    tutti_control_blame(connection->control, tutti_fault_of_rank(connection->peer), TUTTI_ERR_PEER,
                        "rank %d sent a malformed frame: number %u of %u bytes, where number %u of "
                        "at most %u belongs",
                        connection->peer, header->number, header->bytes, (uint32_t)number,
                        connection->frame_bytes);
    return false;
}

#endif
