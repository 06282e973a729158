/* From a verified algorithm to programs. An endpoint is whoever runs one: a rank of the
 * communicator, with any relays and aggregators that it hosts, or an agent beside the ranks. */
#ifndef TUTTI_RUNTIME_LOWER_LOWER_H
#define TUTTI_RUNTIME_LOWER_LOWER_H

#include "ir/algorithm.h"
#include "runtime/lower/program.h"

/* Runs a symmetric algorithm several times side by side, each on an equal part of every block, as
 * NCCL does with a ring. What an endpoint does in one copy, its successor does in the next. The
 * algorithm's sends must all be between ranks. All zero means once. */
struct tutti_lowered_copies {
    int count;
    const int *successors; /* by endpoint: a permutation of the ranks */
};

/* Every endpoint must pass the same values. */
struct tutti_lowering {
    /* By node. Ranks map one to one onto endpoints 0 to N - 1, and blocks follow them, so the
     * caller's data keeps its order. NULL, or TUTTI_NONE for a relay or an aggregator, takes the
     * default: a rank's own number, and for the others their owner or else the nearest rank. */
    const int *endpoints;
    /* By endpoint. Ranks with the same number, 0 or more, can reach each other's buffers, and the
     * program then reads and writes them directly wherever that is safe. NULL stages everything
     * through frames. */
    const int *domains;
    bool reads_only;      /* never write to a peer's buffer */
    uint32_t frame_bytes; /* the payload that the smallest frame holds */
    /* Operands are folded in the order of the communicator's ranks and not of the file's, so that
     * the bits do not depend on how the file was placed. */
    bool orders_by_endpoint;
    struct tutti_lowered_copies copies;
};

/* The program is right out of place and in place, except for an alltoall in place. In a symmetric
 * algorithm, every image of a chunk folds its operands as its representative does. */
enum tutti_status tutti_lower(const struct tutti_algorithm *algorithm,
                              const struct tutti_lowering *lowering, int endpoint,
                              struct tutti_program **out, struct tutti_error *err);

/* The program for one end of a point-to-point transfer: it sends the input, or receives into the
 * output. It cuts the data into one stripe for each of the outgoing connectors, whose peers it
 * sets. */
enum tutti_status tutti_lower_transfer(int peer, bool sending,
                                       const struct tutti_connector *stripes, int count,
                                       struct tutti_program **out, struct tutti_error *err);

/* Transfers have a path of their own, so that they never queue behind collectives. */
#define TUTTI_PATH_TRANSFER UINT64_C(1)
/* So have those that carry a collective's blocks, which must not queue behind other transfers. */
#define TUTTI_PATH_BLOCKS UINT64_C(2)

static inline struct tutti_connector tutti_transfer_connector(uint64_t path)
{
    return (struct tutti_connector){TUTTI_NONE, true,       path,      TUTTI_NONE,
                                    TUTTI_NONE, TUTTI_NONE, TUTTI_NONE};
}

void tutti_program_destroy(struct tutti_program *program);

#endif
