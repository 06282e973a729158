/* MPI's buffers as plain bytes.
 *
 * In a collective that only moves data, ranks may describe the same bytes with different datatypes.
 * One that turned to the MPI library for its derived type could not count on the others doing so,
 * and asking them would cost more than a small call. So in one it has MPI pack and unpack its data.
 */
#ifndef TUTTI_RUNTIME_MPI_BUFFER_H
#define TUTTI_RUNTIME_MPI_BUFFER_H

#include <stdbool.h>

#include "runtime/mpi/twin.h"

/* Beyond this the ranks do ask each other, and no copy is made. */
#define TUTTI_MPI_MOST_COPIED_BYTES ((size_t)8 << 20)

struct tutti_mpi_buffer {
    const void *address;
    int count; /* in a block */
    MPI_Datatype type;
    int blocks; /* 0 where this rank has no such buffer */

    /* Set by tutti_mpi_buffer_measure. */
    size_t block_bytes;
    bool is_plain;
    /* Set by tutti_mpi_buffer_open: the address itself, or a copy. */
    char *data;
};

/* False for arguments that are for MPI to refuse. */
bool tutti_mpi_buffer_measure(struct tutti_mpi_buffer *buffer);
bool tutti_mpi_buffer_is_copied(const struct tutti_mpi_buffer *buffer);
/* A copy lies in the room, and starts with the buffer's contents if `is_read`. False on failure. */
bool tutti_mpi_buffer_open(struct tutti_mpi_buffer *buffer, struct tutti_twin_room *room,
                           bool is_read);
bool tutti_mpi_buffer_write_back(const struct tutti_mpi_buffer *buffer);

#endif
