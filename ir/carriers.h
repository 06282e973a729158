/* The part of a machine that a block of a list may use. */
#ifndef TUTTI_IR_CARRIERS_H
#define TUTTI_IR_CARRIERS_H

#include "ir/blocks.h"
#include "ir/routes.h"

/* Negative, zero or positive, as strcmp. */
int tutti_ranks_compare(struct tutti_ranks a, struct tutti_ranks b);

/* The blocks that move, by carriers, then contributors, then receivers, so that neighbours can
 * share a search. The caller frees it. NULL when memory ran out. */
int *tutti_block_list_order(const struct tutti_block_list *list, int *count);

/* Whether the two have the same carriers and contributors, and whether they differ only in size. */
bool tutti_blocks_start_alike(const struct tutti_listed_block *a,
                              const struct tutti_listed_block *b);
bool tutti_blocks_are_alike(const struct tutti_listed_block *a, const struct tutti_listed_block *b);

/* By node: whether it is a switch, or a rank that is not among the block's carriers. */
void tutti_block_bar_nodes(const struct tutti_listed_block *block,
                           const struct tutti_topology *topology, bool *is_barred);

/* The routes that leave a node, or `backwards` those that enter it. */
struct tutti_route_span {
    const struct tutti_routes *routes;
    bool backwards;
    int first, end;
};

static inline struct tutti_route_span tutti_routes_at(const struct tutti_routes *routes, int node,
                                                      bool backwards)
{
    const int *start = backwards ? routes->in_start : routes->out_start;
    return (struct tutti_route_span){routes, backwards, start[node], start[node + 1]};
}

static inline int tutti_span_route(struct tutti_route_span span, int at)
{
    return span.backwards ? span.routes->in_routes[at] : at;
}

static inline int tutti_span_far_end(struct tutti_route_span span, int at)
{
    const struct tutti_route *route = &span.routes->routes[tutti_span_route(span, at)];
    return span.backwards ? route->source : route->destination;
}

/* A breadth-first search among the nodes that are not barred. Each array is by node. */
struct tutti_reach {
    bool *is_barred;
    int *sends;   /* the fewest, or TUTTI_NONE */
    int *parents; /* the node before it on such a path */
    int *queue;   /* the nodes reached, nearest first */
    int count;
};

/* Close it even after a failure. */
enum tutti_status tutti_reach_open(struct tutti_reach *reach, const struct tutti_topology *topology,
                                   struct tutti_error *err);
void tutti_reach_close(struct tutti_reach *reach);
/* Measures the sends from `origin`, or `backwards` to it. */
void tutti_reach_search(struct tutti_reach *reach, const struct tutti_routes *routes, int origin,
                        bool backwards);

#endif
