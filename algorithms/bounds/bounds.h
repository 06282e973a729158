/* Finds the lower bounds of ir/bounds.h that need no solver. Release a cost bound with
 * tutti_cost_bound_clear(). */
#ifndef TUTTI_ALGORITHMS_BOUNDS_BOUNDS_H
#define TUTTI_ALGORITHMS_BOUNDS_BOUNDS_H

#include "algorithms/problem.h"
#include "ir/bounds.h"

static inline struct tutti_bound_subject tutti_problem_subject(const struct tutti_problem *problem)
{
    return (struct tutti_bound_subject){problem->routes->topology, problem->routes,
                                        problem->collective,       problem->root,
                                        TUTTI_ROUTES_WIDEST,       problem->list};
}

/* The distance of the farthest pair of ranks that must communicate. TUTTI_ERR_INPUT names a rank
 * that cannot be reached. */
enum tutti_status tutti_bound_steps(const struct tutti_problem *problem,
                                    struct tutti_step_bound *out, struct tutti_error *err);

/* The tightest cut of the links, by max-flow alone; for alltoall and lists, a good one. */
enum tutti_status tutti_bound_cut(const struct tutti_problem *problem,
                                  const struct tutti_budget *budget, struct tutti_cost_bound *out,
                                  struct tutti_error *err);

/* Evaluates the witness as the verifier will, and copies it over `best` if it proves more. */
enum tutti_status tutti_bound_consider(const struct tutti_problem *problem,
                                       struct tutti_cost_bound *found,
                                       struct tutti_cost_bound *best, struct tutti_error *err);
enum tutti_status tutti_bound_consider_for(const struct tutti_bound_subject *subject,
                                           struct tutti_cost_bound *found,
                                           struct tutti_cost_bound *best, struct tutti_error *err);

#endif
