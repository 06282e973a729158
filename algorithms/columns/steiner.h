/* Finds a cheap tree from one node to a set of ranks, or from them to it, within a depth. That is
 * a Steiner arborescence, so the search is a heuristic. It varies at random from call to call. */
#ifndef TUTTI_ALGORITHMS_COLUMNS_STEINER_H
#define TUTTI_ALGORITHMS_COLUMNS_STEINER_H

#include "algorithms/columns/column.h"
#include "ir/carriers.h"
#include "support/random.h"

/* A send of a tree. */
struct tutti_branch {
    int node, route; /* its end away from the root */
    int parent;      /* a branch; branch 0 is the root, and has no route */
    int depth;
    int step; /* of a sum: when it can leave `node` */
    bool is_needed;
};

struct tutti_steiner {
    const struct tutti_routes *routes;
    const double *prices; /* by resource; the caller's */
    struct tutti_random random;
    struct tutti_reach reach; /* whose `is_barred` the caller sets */
    bool avoids_crowds;       /* some trees get few children to a node; the caller may set it */
    int64_t effort;           /* spent so far */

    /* Private. */
    bool sums;
    int max_depth;
    struct tutti_steiner_node *nodes;
    double *route_prices;
    struct tutti_branch *branches;
    int branch_count;
    size_t branch_capacity;
};

/* Close it even after a failure. */
enum tutti_status tutti_steiner_open(struct tutti_steiner *steiner,
                                     const struct tutti_routes *routes, const double *prices,
                                     uint64_t seed, struct tutti_error *err);
void tutti_steiner_close(struct tutti_steiner *steiner);

/* The least depth of a tree between `root` and the ranks, or TUTTI_NONE if there is no such tree.
 * With `sums` it leads to the root. */
int tutti_steiner_least_depth(struct tutti_steiner *steiner, int root, struct tutti_ranks ends,
                              bool sums);
/* Adds a tree's sends to the draft, after its last step. `max_depth` must be at least the least
 * depth. Sums take more steps than that where they must take turns in a relay. */
enum tutti_status tutti_steiner_add_tree(struct tutti_steiner *steiner, int root,
                                         struct tutti_ranks ends, bool sums, int max_depth,
                                         struct tutti_column_draft *draft, struct tutti_error *err);

#endif
