/* Cut separation: finds the cuts that are too narrow at given capacities, with one max-flow for
 * each rank. */
#ifndef TUTTI_ALGORITHMS_BOUNDS_SEPARATION_H
#define TUTTI_ALGORITHMS_BOUNDS_SEPARATION_H

#include "algorithms/bounds/bounds.h"
#include "algorithms/common/maxflow.h"

/* The cuts that separate a sink from sources that have one block each. For cuts that the blocks
 * must leave (`outward`), all arcs are reversed. */
struct tutti_cut_family {
    bool outward;
    int source, sink; /* a rank, or TUTTI_EVERY_RANK */
    /* For one sink, unless NULL: by rank, numbers that are near if the ranks are. Those that are
     * further than `reach` from the sink's stay outside the cut. */
    const int *numbers;
    int reach;
};

/* Copies the family's tightest cut over `best` if it proves more. It needs no routes. */
enum tutti_status tutti_bound_cut_family(const struct tutti_problem *problem,
                                         struct tutti_cut_family family,
                                         const struct tutti_budget *budget,
                                         struct tutti_cost_bound *best, struct tutti_error *err);

/* Returns how many families it filled in. The tightest cut is in one of them, except for alltoall.
 */
int tutti_cut_families(const struct tutti_problem *problem, struct tutti_cut_family families[2]);

struct tutti_cut_separator {
    const struct tutti_topology *topology;
    struct tutti_cut_family family;
    /* The topology's nodes and one more, the source. The first arcs lead from it to each rank. */
    struct tutti_maxflow *network;
    int sink;       /* the rank that is being checked; those before it are done */
    int64_t wanted; /* the flow that each sink must get */
};

enum tutti_status tutti_cut_separator_open(struct tutti_cut_separator *separator,
                                           const struct tutti_topology *topology,
                                           struct tutti_cut_family family, struct tutti_error *err);
void tutti_cut_separator_close(struct tutti_cut_separator *separator);
enum tutti_status tutti_cut_separator_add_arc(struct tutti_cut_separator *separator, int from,
                                              int to, int64_t capacity, struct tutti_error *err);
/* Gives the arc that was added as number `index` a new capacity. Follow with
 * tutti_cut_separator_supply. */
void tutti_cut_separator_resize_arc(struct tutti_cut_separator *separator, int index,
                                    int64_t capacity);
/* Says how much capacity one block takes. No flow may have been pushed along the added arcs. */
void tutti_cut_separator_supply(struct tutti_cut_separator *separator, int64_t block);

/* Moves on to the first sink that cannot get its blocks; false when there is none. */
bool tutti_cut_separator_find(struct tutti_cut_separator *separator,
                              const struct tutti_budget *budget);
/* Leaves out all further cuts around the present sink. */
void tutti_cut_separator_next_sink(struct tutti_cut_separator *separator);
/* The cut that was just found, with weight 1. `cut->nodes` must have room for every node. */
void tutti_cut_separator_read_cut(const struct tutti_cut_separator *separator,
                                  struct tutti_cut *cut);

#endif
