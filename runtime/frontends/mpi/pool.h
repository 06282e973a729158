/* The process's pool of Tutti communicators, which its MPI communicators share.
 *
 * MPI communicators with the same ranks take turns at one pooled communicator, and so share its
 * thread, connections and plans. Threads may call collectives on two of them in any order, so a
 * pooled communicator has one owner at a time. To change the owner, the ranks vote in an MPI
 * allreduce. The owner's own calls need no such message. During each call the owner *enters* the
 * pooled communicator, which locks it, and then *leaves* it. */
#ifndef TUTTI_RUNTIME_FRONTENDS_MPI_POOL_H
#define TUTTI_RUNTIME_FRONTENDS_MPI_POOL_H

#include "runtime/frontends/mpi/pooled.h"

/* Flags in the low bits of a pooled communicator's `owner`, whose other bits are the address of a
 * struct tutti_mpi_comm, or 0. */
enum { TUTTI_POOL_ENTERED = 1, TUTTI_POOL_IN_VOTE = 2 };

bool tutti_pool_lock_among_threads(struct tutti_mpi_comm *comm);

/* As tutti_pool_enter, but without counting a use. The caller counts one if it makes a call. */
static inline bool tutti_pool_lock(struct tutti_mpi_comm *comm)
{
    if (!comm->pooled)
        return false;
    if (comm->has_threads)
        return tutti_pool_lock_among_threads(comm);
    if (atomic_load_explicit(&comm->pooled->owner, memory_order_relaxed) != (uintptr_t)comm)
        return false;
    atomic_store_explicit(&comm->pooled->owner, (uintptr_t)comm | TUTTI_POOL_ENTERED,
                          memory_order_relaxed);
    return true;
}

/* Local. Returns the pooled communicator that `comm` owns, or on all ranks NULL. Nobody can take it
 * away until tutti_pool_leave. */
struct tutti_pooled_comm *tutti_pool_enter(struct tutti_mpi_comm *comm);
/* Collective, for a communicator that owns none. Finds or creates one and enters it, or returns
 * NULL on all ranks. A busy communicator would rather create one than take another's. */
struct tutti_pooled_comm *tutti_pool_claim(struct tutti_mpi_comm *comm, bool is_busy);

static inline __attribute__((always_inline)) void tutti_pool_leave(struct tutti_mpi_comm *comm)
{
    if (comm->pooled)
        atomic_store_explicit(&comm->pooled->owner, (uintptr_t)comm, memory_order_release);
}

/* Local. Destroys the pooled communicator that the communicator has entered; leaving then does
 * nothing. */
void tutti_pool_discard(struct tutti_mpi_comm *comm);
/* As tutti_pool_discard, and hands all the communicator's later calls over to MPI. It is for when
 * all ranks have found that Tutti cannot serve them on this machine. */
void tutti_pool_hand_over(struct tutti_mpi_comm *comm);
/* Local, for an MPI communicator that has been freed. Its pooled communicator stays, for the next
 * one with the same ranks. */
void tutti_pool_release(struct tutti_mpi_comm *comm);
/* Destroys them all, after MPI_Finalize. */
void tutti_pool_destroy_all(void);

#endif
