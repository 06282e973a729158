/* Lower bounds that take time in proportion to the links. Past 64 ranks they hold along any path.
 */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_BOUNDS_H
#define TUTTI_ALGORITHMS_QUOTIENT_BOUNDS_H

#include "algorithms/problem.h"
#include "algorithms/quotient/graph.h"
#include "ir/bounds.h"

/* TUTTI_ERR_INPUT names a rank that cannot be reached. Clear the cost bound even after a failure.
 */
enum tutti_status tutti_orbit_graph_bound(const struct tutti_orbit_graph *quotient,
                                          enum tutti_collective collective,
                                          const struct tutti_budget *budget,
                                          struct tutti_bounds *out, struct tutti_error *err);

#endif
