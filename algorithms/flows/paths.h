/* Finds the cheapest paths from one node, with a limit on the number of sends in a path. */
#ifndef TUTTI_ALGORITHMS_FLOWS_PATHS_H
#define TUTTI_ALGORITHMS_FLOWS_PATHS_H

#include "ir/routes.h"

/* The last send of a path. */
struct tutti_hop {
    int node, route;
    int previous; /* a hop; hop 0 is the source, and has no route */
    int sends;
    double price;
};

struct tutti_paths {
    const struct tutti_routes *routes;
    const double *prices;  /* by resource; the caller's */
    const bool *is_barred; /* by node, or NULL; the caller may set it */
    struct tutti_hop *hops;
    int hop_count;
    int *cheapest;  /* by node: a hop, or TUTTI_NONE */
    int64_t effort; /* spent so far */

    size_t hop_capacity;
    double *route_prices;
    bool *priced; /* by node: whether the prices of its routes are up to date */
};

enum tutti_status tutti_paths_open(struct tutti_paths *paths, const struct tutti_routes *routes,
                                   const double *prices, struct tutti_error *err);
void tutti_paths_close(struct tutti_paths *paths);
/* Call it when prices have changed. */
void tutti_paths_reprice(struct tutti_paths *paths);
/* Finds the path to `target`, or to every node if that is TUTTI_NONE. Of equally cheap paths, the
 * one with fewer sends wins. */
enum tutti_status tutti_paths_find(struct tutti_paths *paths, int source, int target, int max_sends,
                                   struct tutti_error *err);

#endif
