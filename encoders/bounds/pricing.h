/* Give each resource a price for each chunk that uses it. The total price of any alltoall is then
 * at least that of a tree of cheapest paths from each rank. That of an allreduce is at least twice
 * that of the cheapest spanning tree. This finds those trees, which bound the cost. */
#ifndef TUTTI_ENCODERS_BOUNDS_PRICING_H
#define TUTTI_ENCODERS_BOUNDS_PRICING_H

#include "algorithms/flows/paths.h"
#include "encoders/bounds/bounds.h"

struct tutti_tree_pricing {
    const struct tutti_problem *problem;
    const struct tutti_topology *topology;
    int resource_count, tree_count;
    /* For each resource: its current price, the last tree's load on it, and its rate (or 0 if no
     * route uses it). */
    double *prices, *load, *widths;
    struct tutti_paths paths; /* whose `effort` counts all that is done here */

    /* By node, for the spanning tree: the cheapest route that joins it, and its price. */
    int *joins;
    double *join_prices;
    /* By relay: the first route of its cheapest path to a node that reduces, and the path's price.
     */
    int *onward;
    double *onward_prices;
};

/* Close it even after a failure. */
enum tutti_status tutti_tree_pricing_open(struct tutti_tree_pricing *pricing,
                                          const struct tutti_problem *problem,
                                          struct tutti_error *err);
void tutti_tree_pricing_close(struct tutti_tree_pricing *pricing);

/* Call it when the prices have changed. It scales them so that one round of all resources has a
 * price of 1, which makes the price of a tree a number of rounds. */
void tutti_tree_pricing_reprice(struct tutti_tree_pricing *pricing);
/* Finds the cheapest form of that tree, and fills in its load. */
enum tutti_status tutti_tree_pricing_find_tree(struct tutti_tree_pricing *pricing, int tree,
                                               struct tutti_error *err);
/* The total price of the last tree's load, at the given prices. */
double tutti_tree_pricing_cost(const struct tutti_tree_pricing *pricing, const double *prices);

#endif
