/* When an allreduce engine can stop looking for a lower cost. */
#ifndef TUTTI_ALGORITHMS_ALLREDUCE_MEETS_BOUND_H
#define TUTTI_ALGORITHMS_ALLREDUCE_MEETS_BOUND_H

#include "algorithms/allreduce/policy.h"
#include "algorithms/engine.h"

static inline bool tutti_request_meets_bound(const struct tutti_engine_request *request)
{
    return request->best_steps && tutti_fraction_value(request->best_cost) <=
                                      tutti_fraction_value(request->bounds->cost.cost) *
                                          (1 + TUTTI_ALLREDUCE_BOUND_TOLERANCE);
}

#endif
