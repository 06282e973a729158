/* A collective with counts, once it has been checked. */
#ifndef TUTTI_RUNTIME_COMM_COMPOSED_H
#define TUTTI_RUNTIME_COMM_COMPOSED_H

#include "runtime/comm/spans.h"

struct tutti_composition {
    struct tutti_comm *comm;
    int kind, rank, ranks;
    struct tutti_call call; /* what it would be with equal blocks, but without a count */
    struct tutti_scalar scalar;
    struct tutti_spans spans;
    struct tutti_signature signature;
    bool equal; /* every rank knows that all counts are equal */
    struct tutti_error *err;
};

/* The block for or from the peer at that distance, so that each rank begins with a different one.
 */
static inline const struct tutti_span *
tutti_composition_block(const struct tutti_composition *whole, bool sending, int distance,
                        int *peer)
{
    int ahead = whole->rank + (sending ? distance : whole->ranks - distance);
    *peer = ahead < whole->ranks ? ahead : ahead - whole->ranks;
    if (!sending)
        return &whole->spans.receives[*peer];
    return &whole->spans.sends[whole->kind == TUTTI_CALL_ALLGATHERV ? whole->rank : *peer];
}

/* The start of the temporary buffer is left to the byte that stands for an empty block. */
#define TUTTI_FIRST_WINDOW_OFFSET 64

/* For an alltoallv in place: how much of each block the temporary buffer holds at a time. */
static inline size_t tutti_composition_window_bytes(const struct tutti_composition *whole)
{
    return (TUTTI_TEMPORARY_BYTES - TUTTI_FIRST_WINDOW_OFFSET) / whole->ranks / TUTTI_GRAIN_BYTES *
           TUTTI_GRAIN_BYTES;
}

/* For an allgatherv with equal counts: the bytes from each block to the next, or 0 unless they are
 * in rank order and evenly spaced. */
static inline size_t tutti_composition_stride(const struct tutti_composition *whole)
{
    const struct tutti_span *blocks = whole->spans.receives;
    uintptr_t first = (uintptr_t)blocks->address;
    uintptr_t second = whole->ranks > 1 ? (uintptr_t)blocks[1].address : first + blocks->bytes;
    for (int rank = 2; rank < whole->ranks; rank++)
        if ((uintptr_t)blocks[rank].address != first + rank * (second - first))
            return 0;
    return second > first ? second - first : 0;
}

/* Makes a blocking call without queueing it, if that is possible. Returns an enum tutti_result, or
 * TUTTI_NOT_REPEATED without doing anything. */
int tutti_composition_repeat(const struct tutti_composition *whole);

#endif
