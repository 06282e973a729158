#include "algorithms/bounds/bounds.h"

enum tutti_status tutti_bound_consider(const struct tutti_problem *problem,
                                       struct tutti_cost_bound *found,
                                       struct tutti_cost_bound *best, struct tutti_error *err)
{
    struct tutti_bound_subject subject = tutti_problem_subject(problem);
    return tutti_bound_consider_for(&subject, found, best, err);
}

enum tutti_status tutti_bound_consider_for(const struct tutti_bound_subject *subject,
                                           struct tutti_cost_bound *found,
                                           struct tutti_cost_bound *best, struct tutti_error *err)
{
    enum tutti_status status = tutti_cost_bound_evaluate(found, subject, &found->cost, err);
    /* A witness that rounding has made invalid proves nothing, and is no failure. */
    if (status != TUTTI_OK || tutti_fraction_compare(found->cost, best->cost) <= 0)
        return status == TUTTI_ERR_INVALID ? TUTTI_OK : status;
    struct tutti_cost_bound copy;
    TUTTI_TRY(tutti_cost_bound_copy(found, subject->topology, &copy, err));
    tutti_cost_bound_clear(best);
    *best = copy;
    return TUTTI_OK;
}
