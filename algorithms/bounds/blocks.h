/* What tutti_bound_steps() and tutti_bound_cut() do for a list of blocks. */
#ifndef TUTTI_ALGORITHMS_BOUNDS_BLOCKS_H
#define TUTTI_ALGORITHMS_BOUNDS_BLOCKS_H

#include "algorithms/bounds/bounds.h"

enum tutti_status tutti_bound_list_steps(const struct tutti_problem *problem,
                                         struct tutti_step_bound *out, struct tutti_error *err);
/* The tightest cut around one rank or one host. Finding the tightest of all is NP-hard, and the
 * prices of algorithms/columns/ prove at least as much. */
enum tutti_status tutti_bound_list_cut(const struct tutti_problem *problem,
                                       struct tutti_cost_bound *out, struct tutti_error *err);

#endif
