#include <math.h>

#include "algorithms/columns/columns.h"
#include "encoders/bounds/internal.h"
#include "encoders/policy.h"

/* Where the routes are just the links, the tightest cut can be met (Edmonds' theorem). */
static bool routes_are_links(const struct tutti_routes *routes)
{
    for (int i = 0; i < routes->count; i++)
        if (routes->routes[i].resource_count > 1)
            return false;
    return routes->count == routes->topology->link_count;
}

enum tutti_status tutti_bound_tighten(const struct tutti_problem *problem,
                                      const struct tutti_budget *budget, int64_t effort,
                                      const struct tutti_fraction *reached,
                                      struct tutti_cost_bound *bound, struct tutti_error *err)
{
    enum tutti_collective collective = problem->collective;
    bool cuts_suffice = collective != TUTTI_ALLTOALL && collective != TUTTI_ALLREDUCE;
    double goal = reached ? tutti_fraction_value(*reached) * (1 - 1e-9) : INFINITY;
    if (problem->routes->topology->rank_count == 1 || tutti_budget_spent(budget))
        return TUTTI_OK;
    if (problem->list)
        return tutti_fraction_value(bound->cost) < goal
                   ? tutti_columns_raise_bound(problem, budget, effort, bound, err)
                   : TUTTI_OK;
    if (!cuts_suffice && tutti_fraction_value(bound->cost) < goal)
        TUTTI_TRY(tutti_bound_by_prices(problem, budget, effort, goal, bound, err));
    if (collective != TUTTI_ALLTOALL && tutti_fraction_value(bound->cost) < goal &&
        !tutti_budget_spent(budget) && !routes_are_links(problem->routes))
        TUTTI_TRY(tutti_bound_by_cuts(
            problem, budget, cuts_suffice ? effort : effort / TUTTI_LP_ALLREDUCE_CUT_DIVISOR, goal,
            bound, err));
    return TUTTI_OK;
}

enum tutti_status tutti_bounds_find(const struct tutti_problem *problem,
                                    const struct tutti_budget *budget, struct tutti_bounds *out,
                                    struct tutti_error *err)
{
    struct tutti_bounds bounds;
    TUTTI_TRY(tutti_bound_steps(problem, &bounds.steps, err));
    TUTTI_TRY(tutti_bound_cut(problem, budget, &bounds.cost, err));
    enum tutti_status status =
        tutti_bound_tighten(problem, budget, TUTTI_LP_BOUND_EFFORT, NULL, &bounds.cost, err);
    if (status == TUTTI_OK)
        *out = bounds;
    else
        tutti_cost_bound_clear(&bounds.cost);
    return status;
}
