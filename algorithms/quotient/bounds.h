/* Lower bounds that take time in proportion to the links.
 */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_BOUNDS_H
#define TUTTI_ALGORITHMS_QUOTIENT_BOUNDS_H

#include "algorithms/problem.h"
#include "algorithms/quotient/graph.h"
#include "ir/bounds.h"

/* The distance and a cut, which hold along any path. TUTTI_ERR_INPUT names a rank that cannot be
 * reached. Clear the cost bound even after a failure.
 */
enum tutti_status tutti_orbit_graph_bound(const struct tutti_orbit_graph *quotient,
                                          enum tutti_collective collective,
                                          const struct tutti_budget *budget,
                                          struct tutti_bounds *out, struct tutti_error *err);
/* The same for a collective with a root. */
enum tutti_status tutti_orbit_graph_bound_rooted(const struct tutti_orbit_graph *quotient,
                                                 const struct tutti_problem *problem,
                                                 const struct tutti_budget *budget,
                                                 struct tutti_bounds *out, struct tutti_error *err);

struct tutti_tightening {
    enum tutti_collective collective;
    double reached; /* the cost of some algorithm */
    int64_t effort;
};

/* Raises a cut's bound, by a spanning witness, until it is near `reached` or nothing more is found.
 * If it does, it sets *rule to the routes for which the new bound holds. */
enum tutti_status tutti_orbit_graph_tighten(const struct tutti_orbit_graph *quotient,
                                            struct tutti_tightening task,
                                            const struct tutti_budget *budget,
                                            struct tutti_cost_bound *bound,
                                            enum tutti_route_rule *rule, struct tutti_error *err);

#endif
