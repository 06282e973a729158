/* The direct protocol's access to another rank's buffers: by pointer within a process, and by
 * cross-memory attach between processes, where only reading is safe.
 *
 * A rank whose call fails returns at once, and its caller may then free the buffers. So each rank
 * has a guard, which is open for the length of one call. A peer in the same process holds the guard
 * while it touches the buffers, and closing waits for it. A peer in another process checks after
 * every read that the guard was still open. */
#ifndef TUTTI_RUNTIME_HOST_DIRECT_H
#define TUTTI_RUNTIME_HOST_DIRECT_H

#include "runtime/executor.h"
#include "runtime/transport/network.h"

struct tutti_buffer_guard;

/* What direct peers tell each other before a call. All pointers are the sender's. */
struct tutti_direct_buffers {
    const char *input;
    char *output;
    uint64_t input_stride, output_stride;
    char *const *output_blocks; /* only a peer in the same process writes, and so reads this */
    struct tutti_buffer_guard *guard;
    uint64_t generation;
};

struct tutti_direct {
    struct tutti_buffer_guard *guard;
    int *domains; /* by endpoint; NULL when no two ranks reach each other */
    int *pids;    /* by endpoint; 0 for this process */
    bool across_processes;
};

/* Collective: finds out who can reach whom. Release even after a failure. */
enum tutti_status tutti_direct_probe(const struct tutti_executor_setup *setup,
                                     const struct tutti_network *network,
                                     struct tutti_direct *direct, struct tutti_error *err);
void tutti_direct_release(struct tutti_direct *direct);

struct tutti_direct_buffers tutti_buffer_guard_open(struct tutti_buffer_guard *guard,
                                                    const struct tutti_operation *operation);
/* Returns once no peer holds it. */
void tutti_buffer_guard_close(struct tutti_buffer_guard *guard);

/* For a peer in this process. Returns false, and needs no release, if the peer's call has ended. */
bool tutti_buffer_guard_acquire(const struct tutti_direct_buffers *buffers);
void tutti_buffer_guard_release(const struct tutti_direct_buffers *buffers);

/* For a peer in another process. 0, or an errno: ECANCELED if its call has ended. */
int tutti_direct_read(int pid, const struct tutti_direct_buffers *buffers, void *to,
                      const void *from, size_t bytes);

#endif
