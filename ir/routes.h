/* The sends that software can ask for. Between two nodes that hold chunks there is one route for
 * each choice of NICs, which is the one that the hardware takes: the path with the most bandwidth
 * (the "widest"), and never through a third host. GPUs without peer access or GPUDirect have routes
 * only to where they can really write. */
#ifndef TUTTI_IR_ROUTES_H
#define TUTTI_IR_ROUTES_H

#include "ir/collective.h"
#include "ir/topology.h"

/* How routes are chosen. A claim of optimality names the rule that it assumes, and is checked
 * against the routes of that rule. */
enum tutti_route_rule {
    TUTTI_ROUTES_WIDEST,
    TUTTI_ROUTES_SHORTEST, /* a direct link, else the fewest hops, through any host */
    /* These two are only for claims on large machines, and have no table. */
    TUTTI_ROUTES_ANY,              /* every path through switches */
    TUTTI_ROUTES_ANY_OVER_NETWORK, /* the widest without a `net` link, and every path with one */
};

static inline bool tutti_route_rule_has_table(enum tutti_route_rule rule)
{
    return rule < TUTTI_ROUTES_ANY;
}

struct tutti_route {
    int source, destination;
    int via_count;
    int resource_count;
    const int *via;       /* the nodes passed through, in order */
    const int *resources; /* its via_count + 1 links in order, then those links' limits */
};

struct tutti_routes {
    struct tutti_topology *topology;
    struct tutti_route *routes; /* sorted by source, then destination, the best of a pair first */
    int count;
    int *out_start;            /* by node: offsets into `routes` */
    int *in_start, *in_routes; /* by node: offsets into `in_routes`, which holds route numbers */
    bool has_every_choice;     /* false when far or surplus NICs were left out; docs/concepts.md */

    /* Private. */
    int *pool;
    size_t pool_count, pool_capacity, route_capacity;
};

enum tutti_status tutti_routes_create(const struct tutti_topology *topology,
                                      struct tutti_routes **out, struct tutti_error *err);
enum tutti_status tutti_routes_create_by(const struct tutti_topology *topology,
                                         enum tutti_route_rule rule, struct tutti_routes **out,
                                         struct tutti_error *err);
/* Only the routes that start at these nodes, which are in ascending order. It takes time in
 * proportion to their number and the topology's size, so it serves machines of any size. */
enum tutti_status tutti_routes_create_from(const struct tutti_topology *topology,
                                           const int *sources, int source_count,
                                           struct tutti_routes **out, struct tutti_error *err);
/* Only the routes without a `net` link, in time that grows with the hosts and their size. */
enum tutti_status tutti_routes_create_in_hosts(const struct tutti_topology *topology,
                                               struct tutti_routes **out, struct tutti_error *err);
/* Copies only the routes that `is_kept` marks. */
enum tutti_status tutti_routes_select(const struct tutti_routes *routes, const bool *is_kept,
                                      struct tutti_routes **out, struct tutti_error *err);
/* The same routes in the other direction, on the reversed topology. A reduction is made by
 * reversing a broadcast or an allgather that was built on these. */
enum tutti_status tutti_routes_reverse(const struct tutti_routes *routes, struct tutti_routes **out,
                                       struct tutti_error *err);
void tutti_routes_destroy(struct tutti_routes *routes);

/* The best route of a pair, or NULL. `count`, unless NULL, gets how many the pair has. */
const struct tutti_route *tutti_routes_between(const struct tutti_routes *routes, int source,
                                               int destination, int *count);

/* For each node, the fewest sends that bring a chunk there from `source`, or TUTTI_NONE. */
enum tutti_status tutti_routes_distances(const struct tutti_routes *routes, int source, int *sends,
                                         struct tutti_error *err);

/* TUTTI_ERR_INPUT for a root out of range, or a rank that cannot get the data it must end with. */
enum tutti_status tutti_routes_check_reach(const struct tutti_routes *routes,
                                           enum tutti_collective collective, int root,
                                           struct tutti_error *err);

/* The least of its resources' bandwidths. */
int64_t tutti_route_kb_per_s(const struct tutti_topology *topology,
                             const struct tutti_route *route);

#endif
