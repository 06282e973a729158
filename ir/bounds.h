/* Lower bounds that hold for every algorithm of a collective, whatever its number of chunks. Each
 * has a witness: a certificate from which it can be computed again without a solver.
 * docs/architecture.md has the proofs. */
#ifndef TUTTI_IR_BOUNDS_H
#define TUTTI_IR_BOUNDS_H

#include "ir/collective.h"
#include "ir/routes.h"
#include "support/fraction.h"

/* Data of rank `from` must reach rank `to`, which is `steps` sends away. */
struct tutti_step_bound {
    int steps;
    int from, to;
};

/* A set of nodes. Blocks that start outside it and are needed inside must cross the links that
 * enter it. */
struct tutti_cut {
    int *nodes; /* ascending */
    int node_count;
    bool outward; /* the other way round: they start at these nodes, and must leave */
    int64_t weight;
};

/* The last three come from the dual of a linear program, which gives each link and limit a price.
 * They differ in how they bound the total price of the sends that any algorithm needs. */
enum tutti_witness_kind {
    TUTTI_WITNESS_NONE,     /* the bound is 0 */
    TUTTI_WITNESS_CUT,      /* one cut, against the links that enter it */
    TUTTI_WITNESS_CUTS,     /* a route costs at least the weights of the cuts that it enters */
    TUTTI_WITNESS_PATHS,    /* a block with one source and one sink costs its cheapest path */
    TUTTI_WITNESS_SPANNING, /* an allreduce costs twice the cheapest spanning tree */
};

/* In rounds per chunk. It bounds the pipelined cost, and so the stepwise cost too. */
struct tutti_cost_bound {
    struct tutti_fraction cost;
    enum tutti_witness_kind kind;
    struct tutti_cut *cuts;
    int cut_count;
    int64_t *prices; /* by resource, for the LP duals; each at most TUTTI_MAX_PRICE */
};
#define TUTTI_MAX_PRICE (INT64_C(1) << 30)
#define TUTTI_MAX_WEIGHT (INT64_C(1) << 40) /* of a cut */

struct tutti_bounds {
    struct tutti_step_bound steps;
    struct tutti_cost_bound cost;
};

/* The machine and the collective that a bound is for. `routes` may be NULL, and is then made if the
 * witness needs it. */
struct tutti_bound_subject {
    const struct tutti_topology *topology;
    const struct tutti_routes *routes;
    enum tutti_collective collective;
    int root;
    enum tutti_route_rule rule;          /* by which they are made */
    const struct tutti_block_list *list; /* for TUTTI_CUSTOM */
};

/* Returns TUTTI_ERR_INVALID unless the pair must communicate and is at least that far apart. */
enum tutti_status tutti_step_bound_check(const struct tutti_step_bound *bound,
                                         const struct tutti_bound_subject *subject,
                                         struct tutti_error *err);
/* The rank that is farthest from one, along any path. TUTTI_ERR_INPUT if some rank is unreachable.
 */
enum tutti_status tutti_step_bound_from(const struct tutti_topology *topology, int from,
                                        struct tutti_step_bound *out, struct tutti_error *err);
/* Computes the bound that the witness proves, whatever `bound->cost` says. Returns
 * TUTTI_ERR_INVALID for an unsound witness. */
enum tutti_status tutti_cost_bound_evaluate(const struct tutti_cost_bound *bound,
                                            const struct tutti_bound_subject *subject,
                                            struct tutti_fraction *cost, struct tutti_error *err);

/* The number of blocks that must cross the cut. */
int64_t tutti_cut_demand(const struct tutti_cut *cut, const struct tutti_bound_subject *subject);

/* These describe a bound in one clause, such as "7 blocks must enter gpu3 over links that carry 6 a
 * round". They return `text`.
 */
const char *tutti_step_bound_describe(const struct tutti_step_bound *bound, char *text,
                                      size_t size);
const char *tutti_cost_bound_describe(const struct tutti_cost_bound *bound,
                                      const struct tutti_bound_subject *subject, char *text,
                                      size_t size);

enum tutti_status tutti_cost_bound_copy(const struct tutti_cost_bound *bound,
                                        const struct tutti_topology *topology,
                                        struct tutti_cost_bound *copy, struct tutti_error *err);
/* Frees what it holds and leaves a bound of 0. It accepts a zeroed struct. */
void tutti_cost_bound_clear(struct tutti_cost_bound *bound);

#endif
