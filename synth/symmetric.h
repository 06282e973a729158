/* When the commands synthesize by symmetry, and what they say of a machine too large to do without.
 */
#ifndef TUTTI_SYNTH_SYMMETRIC_H
#define TUTTI_SYNTH_SYMMETRIC_H

#include "algorithms/search/symmetric.h"

/* Leaves *out NULL where the general search should run instead: on a small machine, for a goal that
 * symmetry cannot serve, or where that search is likely to do better. With `is_required` those are
 * no reasons, and what cannot be done is TUTTI_ERR_INPUT. */
enum tutti_status tutti_symmetric_solve(const struct tutti_topology *topology,
                                        enum tutti_collective collective,
                                        const struct tutti_goal *goal,
                                        const struct tutti_budget *budget, bool is_required,
                                        struct tutti_algorithm **out, struct tutti_error *err);

/* Adds to a refusal to list all routes what can be done instead. */
void tutti_symmetric_advise(struct tutti_error *err);

#endif
