/* Which instances of a problem are known to be infeasible, and so which points are optimal. */
#ifndef TUTTI_ENCODERS_FRONTIER_PROOFS_H
#define TUTTI_ENCODERS_FRONTIER_PROOFS_H

#include "encoders/frontier/points.h"
#include "encoders/solvers.h"
#include "ir/claims.h"

struct tutti_refutation {
    int chunks, steps;
    int64_t rounds;
    const struct tutti_engine *by;
};

struct tutti_proofs {
    struct tutti_bounds bounds;
    /* Blocks differ in size, so the chunks of one C need not be parts of another's, and a
     * refutation holds only for its own. */
    bool cuts_unevenly;
    struct tutti_refutation *refutations;
    size_t count, capacity;
};

enum tutti_status tutti_proofs_add(struct tutti_proofs *proofs, struct tutti_refutation refutation,
                                   struct tutti_error *err);

/* The fewest rounds that are not refuted for that many chunks and steps. */
int64_t tutti_proofs_least_rounds(const struct tutti_proofs *proofs, int chunks, int steps);

/* Whether every better point of up to `max_chunks` chunks is refuted. If so, it names the engines
 * that did it. */
bool tutti_proofs_cover(const struct tutti_proofs *proofs, const struct tutti_frontier_point *point,
                        int max_chunks, struct tutti_solver_proof *assurance);

void tutti_proofs_release(struct tutti_proofs *proofs);

#endif
