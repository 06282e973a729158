/* The search that the runtime makes when a collective is first used. It needs no solver and no
 * thread, and its effort is counted, so its result depends on nothing but its arguments. */
#ifndef TUTTI_ALGORITHMS_SEARCH_QUICK_H
#define TUTTI_ALGORITHMS_SEARCH_QUICK_H

#include "algorithms/search/goal.h"

/* Each has the classics, and takes longer than the one before. */
enum tutti_quick_scope { TUTTI_QUICK_CLASSICS, TUTTI_QUICK_LATENCY, TUTTI_QUICK_ALL_SIZES };

/* Gives the algorithms that may be the fastest at some size, in no order. There are none where a
 * large machine has no symmetry that serves the collective. `sum_tree` is one that a reduction must
 * follow, or NULL. Clear `out` even after a failure. */
enum tutti_status tutti_search_quick(const struct tutti_topology *topology,
                                     enum tutti_collective collective, int root,
                                     const struct tutti_sum_tree *sum_tree,
                                     enum tutti_quick_scope scope, struct tutti_winners *out,
                                     struct tutti_error *err);

#endif
