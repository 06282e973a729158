/* Plans an alltoallv that spreads each host's traffic over all its NICs.
 *
 * A rank that has more to send than its NIC's share hands the excess to ranks of its host that have
 * less, and they send it. In the same way, what exceeds a receiver's share arrives at other ranks
 * of its host, which hand it over. Both leave as many bytes as possible on their direct way. The
 * idea of evening out within hosts is FAST's (arXiv 2505.09764).
 *
 * Every part of a block is cut into the same number of slices, and a slice makes one hop in each
 * round. So each round loads the NICs as evenly as the whole call does, and the hops within hosts
 * overlap with the network. The plan is a function of the matrix alone, so all ranks find the same.
 */
#ifndef TUTTI_RUNTIME_EXCHANGE_SPREAD_H
#define TUTTI_RUNTIME_EXCHANGE_SPREAD_H

#include "runtime/exchange/nics.h"

/* The bytes that each rank sends to each, with `stride` cells from one row to the next. */
struct tutti_traffic {
    const uint64_t *cells;
    size_t stride;
};

/* A range of one block. Its way is the sender, the rank whose NIC it leaves by, the rank whose NIC
 * it arrives by, and the receiver. Neighbors in that list may be the same rank. */
struct tutti_spread_part {
    int way[4];
    uint64_t offset, bytes;
};

struct tutti_spread {
    double direct_us, spread_us; /* predicted */
    bool is_faster;              /* otherwise the rest means nothing */
    int slices;
    uint64_t digest; /* of the whole plan */
    int rank;
    struct tutti_spread_part *parts; /* those whose way has `rank` */
    size_t part_count;
};

/* The parts last until the planner's next plan. */
struct tutti_spread_planner;

struct tutti_spread_planner *tutti_spread_planner_create(const struct tutti_nics *nics);
void tutti_spread_planner_destroy(struct tutti_spread_planner *planner);
/* Returns false without memory. */
bool tutti_spread_plan(struct tutti_spread_planner *planner, struct tutti_traffic traffic, int rank,
                       struct tutti_spread *spread);

enum tutti_spread_place { TUTTI_IN_SENT_BLOCK, TUTTI_IN_RECEIVED_BLOCK, TUTTI_IN_TEMPORARY };

struct tutti_spread_transfer {
    int peer;
    bool sending;
    enum tutti_spread_place place;
    int block;              /* the rank that it is for, or from */
    uint64_t offset, bytes; /* in the block, or in TUTTI_LARGE_TEMPORARY_BYTES */
};

static inline int tutti_spread_rounds(const struct tutti_spread *spread)
{
    return spread->slices + 2;
}

/* Lists this rank's transfers of a round, at most two for each part, and returns how many. They run
 * at once, but in order for each peer and direction, and after all those of the round before. */
size_t tutti_spread_round(const struct tutti_spread *spread, int round,
                          struct tutti_spread_transfer *transfers);

#endif
