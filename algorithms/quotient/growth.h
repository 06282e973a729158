/* Grows the trees of all representatives side by side, as Prim's method does, while the price of
 * each orbit of links rises with its load. A tree on thousands of ranks faces the same choice many
 * times over, so one pass already balances the loads as many passes of multiplicative weights
 * would. Each pass starts from the prices at which the last one ended. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_GROWTH_H
#define TUTTI_ALGORITHMS_QUOTIENT_GROWTH_H

#include "algorithms/problem.h"
#include "algorithms/quotient/tree.h"

/* Makes every tree as shallow as its arcs allow, and lets prices only break ties. */
#define TUTTI_STEP_PRICE_SHALLOWEST 1e6

struct tutti_growth_task {
    enum tutti_collective collective;
    const struct tutti_orbit_arcs *arcs[2]; /* by `is_reduction`; NULL where it needs none */
    int chunks;                             /* representatives of a block, or of an allreduce */
    bool keeps_to_ranks; /* it uses no aggregator, and no relay that it can avoid */
    double bound;        /* on the pipelined cost */
};

struct tutti_growth {
    struct tutti_growth_task task;
    const struct tutti_orbit_graph *quotient;
    struct tutti_orbit_tree *trees; /* by representative; an allreduce's reductions come first */
    int tree_count;

    /* Of the last pass. The cost is infinite if some tree could not reach every rank. */
    double cost;
    int steps;
    int64_t effort;

    /* Private. */
    struct tutti_orbit_load {
        double chunks, share_per_chunk; /* of what the bound allows */
        double weight, present_weight;
    } * loads;         /* by orbit of resources */
    double *prices[2]; /* by `is_reduction` and class */
    double send_price;
    int64_t sends;
};

/* Free it even after a failure. */
enum tutti_status tutti_growth_init(struct tutti_growth *growth, struct tutti_growth_task task,
                                    struct tutti_error *err);
void tutti_growth_free(struct tutti_growth *growth);

struct tutti_growth_prices {
    /* A resource's price falls by a factor of e when it is behind the busiest by the bound over
     * this. */
    double steepness;
    double step; /* in average sends */
};

/* It gives up when the effort or the budget is spent. */
enum tutti_status tutti_growth_pass(struct tutti_growth *growth, struct tutti_growth_prices prices,
                                    int64_t effort, const struct tutti_budget *budget,
                                    struct tutti_error *err);

/* The algorithm that the last pass made, which must have had a finite cost. */
enum tutti_status tutti_growth_emit(const struct tutti_growth *growth, struct tutti_algorithm **out,
                                    struct tutti_error *err);

/* The algorithm's number of chunks. */
static inline int64_t tutti_growth_chunks(const struct tutti_orbit_graph *quotient,
                                          enum tutti_collective collective, int representatives)
{
    return (int64_t)representatives * (collective == TUTTI_ALLREDUCE ? quotient->shifts->order : 1);
}

/* The trees for one representative of each block. */
static inline int tutti_growth_trees(const struct tutti_orbit_graph *quotient,
                                     enum tutti_collective collective)
{
    return collective == TUTTI_ALLREDUCE ? 2 : quotient->shifts->rank_orbit_count;
}

#endif
