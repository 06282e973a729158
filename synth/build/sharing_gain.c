#include "synth/build/sharing_gain.h"

#include <math.h>

#include "algorithms/bounds/bounds.h"
#include "algorithms/search/goal.h"
#include "encoders/solvers.h"
#include "synth/policy.h"

/* The pipelined cost of an allgather: its cut bound, or what a short search reaches. */
static enum tutti_status estimate_cost(const struct tutti_problem *problem, bool searches,
                                       const struct tutti_budget *budget, double *out,
                                       struct tutti_error *err)
{
    if (!searches) {
        struct tutti_cost_bound bound;
        TUTTI_TRY(tutti_bound_cut(problem, budget, &bound, err));
        *out = tutti_fraction_value(bound.cost);
        tutti_cost_bound_clear(&bound);
        return TUTTI_OK;
    }
    struct tutti_goal goal = {
        .solvers = &tutti_all_solvers, .kind = TUTTI_GOAL_BANDWIDTH, .hurried = true};
    struct tutti_algorithm *algorithm;
    struct tutti_cost cost;
    TUTTI_TRY(tutti_search_goal(problem, &goal, budget, &algorithm, err));
    enum tutti_status status = algorithm ? tutti_algorithm_cost(algorithm, &cost, err) : TUTTI_OK;
    *out = algorithm && status == TUTTI_OK ? tutti_fraction_value(cost.pipelined) : INFINITY;
    tutti_algorithm_destroy(algorithm);
    return status;
}

static enum tutti_status time_slowest(const struct tutti_subgroup *groups, size_t count,
                                      bool searches, const struct tutti_budget *budget,
                                      double *us_per_byte, struct tutti_error *err)
{
    *us_per_byte = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (!tutti_subgroups_are_alike(&groups[first], &groups[i]))
            first++;
        if (first < i)
            continue;
        struct tutti_problem problem = {groups[i].routes, TUTTI_ALLGATHER, .root = 0};
        double cost;
        TUTTI_TRY(estimate_cost(&problem, searches, budget, &cost, err));
        double round_us = tutti_cost_round_us_per_byte(problem.routes->topology, TUTTI_ALLGATHER);
        *us_per_byte = fmax(*us_per_byte, cost * round_us);
    }
    return TUTTI_OK;
}

/* The two choices are first compared by their bounds, which is quick and nearly always rules
 * sharing out. If the bounds promise a gain, a short search must confirm it. */
enum tutti_status tutti_subgroups_weigh_sharing(const struct tutti_subgroup *own,
                                                const struct tutti_subgroup *all, size_t count,
                                                const struct tutti_budget *budget,
                                                bool *sharing_gains, struct tutti_error *err)
{
    *sharing_gains = true;
    for (int searches = 0; searches < 2 && *sharing_gains; searches++) {
        double apart, together;
        TUTTI_TRY(time_slowest(own, count, searches, budget, &apart, err));
        TUTTI_TRY(time_slowest(all, count, searches, budget, &together, err));
        *sharing_gains = together * TUTTI_BUILD_LEAST_SHARING_GAIN < apart;
    }
    return TUTTI_OK;
}
