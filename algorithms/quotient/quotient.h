/* Synthesis by symmetry, for machines of any size. It builds the sends of one chunk for each orbit,
 * and balances them over the orbits of the links. It needs no solver and no table of all routes,
 * and the same input always gives the same algorithms. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_QUOTIENT_H
#define TUTTI_ALGORITHMS_QUOTIENT_QUOTIENT_H

#include "algorithms/search/goal.h"

/* A topology with its symmetry, and the routes from one node of each orbit. It never changes. */
struct tutti_orbit_graph;

/* *out is NULL, with TUTTI_OK, if the wiring has too little symmetry. */
enum tutti_status tutti_orbit_graph_create(const struct tutti_topology *topology,
                                           struct tutti_orbit_graph **out, struct tutti_error *err);
void tutti_orbit_graph_destroy(struct tutti_orbit_graph *quotient);

/* Allgather, reducescatter, allreduce and alltoall. A root would break the symmetry. */
bool tutti_orbit_graph_serves(enum tutti_collective collective);

/* One winner, or several for TUTTI_GOAL_ALL_SIZES. They are named and carry their claims, and past
 * 64 ranks they are symmetric algorithms. There are none for another collective, for a goal with a
 * summation tree, or if the search gave up. `budget` may be NULL. Clear `out` even after a failure.
 */
enum tutti_status tutti_orbit_graph_search(const struct tutti_orbit_graph *quotient,
                                           enum tutti_collective collective,
                                           const struct tutti_goal *goal,
                                           const struct tutti_budget *budget,
                                           struct tutti_winners *out, struct tutti_error *err);

#endif
