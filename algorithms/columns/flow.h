/* A flow gives every block of a list its mix of columns. balance.c evens out its loads, and
 * rounding.c makes an algorithm of it. */
#ifndef TUTTI_ALGORITHMS_COLUMNS_FLOW_H
#define TUTTI_ALGORITHMS_COLUMNS_FLOW_H

#include "algorithms/columns/loads.h"
#include "algorithms/columns/pricer.h"
#include "algorithms/engine.h"

struct tutti_block_flow {
    const struct tutti_problem *problem;
    const struct tutti_budget *budget;
    struct tutti_mix *mixes; /* of the blocks that move, in the order of tutti_block_list_order() */
    int count;
    double size; /* of them all */
    struct tutti_loads loads;
    struct tutti_pricer pricer;
    int max_steps;
    int patience; /* the passes in a row in which blocks must seem settled */
    double cost;  /* INFINITY until every block has a column */
};

/* Close it even after a failure. */
enum tutti_status tutti_block_flow_open(struct tutti_block_flow *flow,
                                        const struct tutti_problem *problem,
                                        const struct tutti_budget *budget, struct tutti_error *err);
void tutti_block_flow_close(struct tutti_block_flow *flow);
/* The effort spent so far. */
int64_t tutti_block_flow_effort(const struct tutti_block_flow *flow);

/* Offers each block a new column if `searches` is set, and shifts its load to its cheaper columns.
 * *saving is what all blocks paid before that, beyond the price of their cheapest. */
enum tutti_status tutti_block_flow_pass(struct tutti_block_flow *flow, bool searches,
                                        double *saving, struct tutti_error *err);

struct tutti_balancing {
    double enough;    /* a cost at which to stop */
    double hopeless;  /* stop when the cost cannot be brought below this */
    double tolerance; /* or when it is within this fraction of the least that it can be */
    int64_t effort;
    struct tutti_cost_bound *bound;       /* to raise by the prices, or NULL */
    const struct tutti_block_flow *model; /* a cheaper flow in more steps to start from, or NULL */
};

/* Lowers the cost in at most that many steps, which may not be fewer than in the last call. The
 * cost stays INFINITY if they are too few for some block. `lowest` is a lower bound, or 0. */
enum tutti_status tutti_block_flow_balance(struct tutti_block_flow *flow, int max_steps,
                                           double lowest, struct tutti_balancing balancing,
                                           struct tutti_error *err);

/* Makes an algorithm with the fewest chunks that cost no more than `enough`, or else the cheapest
 * that it finds. The flow is as before afterwards. */
struct tutti_rounding {
    double enough;
    int max_chunks; /* or 0 */
    int64_t max_sends, effort;
};

enum tutti_status tutti_block_flow_round(struct tutti_block_flow *flow,
                                         struct tutti_rounding rounding,
                                         struct tutti_algorithm **out, struct tutti_error *err);

#endif
