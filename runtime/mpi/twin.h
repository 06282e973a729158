/* Every MPI intra-communicator gets a Tutti communicator of the same ranks on its first collective,
 * and loses it when it is freed. */
#ifndef TUTTI_RUNTIME_MPI_TWIN_H
#define TUTTI_RUNTIME_MPI_TWIN_H

#include <mpi.h>
#include <stdint.h>
#include <sys/queue.h>

#include "runtime/tutti.h"

/* For the packed copy of a buffer. It is kept, so that a repeated call allocates nothing. */
struct tutti_twin_room {
    char *memory;
    size_t bytes;
};

struct tutti_twin {
    MPI_Comm owner;
    int rank, ranks;
    /* NULL after a mistake in the settings or files, which every call then reports. */
    struct tutti_comm *comm;
    char *failure;
    struct tutti_twin_room send_room, receive_room;
    LIST_ENTRY(tutti_twin) link;
};

/* Collective the first time. NULL, on all ranks alike, where the MPI library must serve. */
struct tutti_twin *tutti_twin_find(MPI_Comm comm);

/* Collective: makes `*holds` whether it does on any rank. */
enum tutti_result tutti_twin_any(const struct tutti_twin *twin, int32_t *holds);

/* Prints the cause, fails the other ranks' calls too, and calls the communicator's error handler.
 * Returns the MPI error code. */
int tutti_twin_fail(const struct tutti_twin *twin, const char *call, const char *cause);

#endif
