/* The search among symmetric algorithms. The same input always gives the same ones. */
#ifndef TUTTI_ALGORITHMS_SEARCH_SYMMETRIC_H
#define TUTTI_ALGORITHMS_SEARCH_SYMMETRIC_H

#include "algorithms/quotient/quotient.h"
#include "algorithms/search/goal.h"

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

/* Whether the machine has too many routes, or holders, for the general search. */
bool tutti_orbit_graph_is_past_table(const struct tutti_orbit_graph *quotient);
/* The same search for a collective with a root. Its results list every send. */
enum tutti_status tutti_orbit_graph_search_rooted(const struct tutti_orbit_graph *quotient,
                                                  enum tutti_collective collective, int root,
                                                  const struct tutti_goal *goal,
                                                  const struct tutti_budget *budget,
                                                  struct tutti_winners *out,
                                                  struct tutti_error *err);

#endif
