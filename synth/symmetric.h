/* When the commands synthesize by symmetry, and what they say of a machine too large to do without.
 */
#ifndef TUTTI_SYNTH_SYMMETRIC_H
#define TUTTI_SYNTH_SYMMETRIC_H

#include "algorithms/search/symmetric.h"

/* Leaves `out` empty where the general search should run instead: on a small machine, for a goal
 * that symmetry cannot serve, or where that search is likely to do better. With `is_required` those
 * are no reasons, and what cannot be done is TUTTI_ERR_INPUT. Clear `out` even after a failure. */
enum tutti_status tutti_symmetric_solve(const struct tutti_topology *topology,
                                        enum tutti_collective collective,
                                        const struct tutti_goal *goal,
                                        const struct tutti_budget *budget, bool is_required,
                                        struct tutti_winners *out, struct tutti_error *err);
/* For a collective with a root. It leaves `out` empty unless no table could hold the routes. */
enum tutti_status tutti_symmetric_solve_rooted(const struct tutti_topology *topology,
                                               const struct tutti_problem *problem,
                                               const struct tutti_goal *goal,
                                               const struct tutti_budget *budget,
                                               struct tutti_winners *out, struct tutti_error *err);

/* False where ranks that all reach each other would have too many. */
bool tutti_may_have_all_routes(const struct tutti_topology *topology);

/* Adds to a refusal to list all routes what can be done instead. */
void tutti_symmetric_advise(struct tutti_error *err);

#endif
