/* What every maker of algorithms is asked, and the means to stop it and to watch it. */
#ifndef TUTTI_ALGORITHMS_PROBLEM_H
#define TUTTI_ALGORITHMS_PROBLEM_H

#include <stdatomic.h>

#include "algorithms/effort.h"
#include "ir/algorithm.h"
#include "support/clock.h"

struct tutti_problem {
    const struct tutti_routes *routes; /* and with them the topology */
    enum tutti_collective collective;
    int root;
    const struct tutti_block_list *list; /* for TUTTI_CUSTOM, and otherwise NULL */
};

/* Engines limit themselves by counting effort, so that a seed fixes the result. The clock and the
 * flag only cut a search short. */
struct tutti_budget {
    int64_t deadline_ns;     /* or TUTTI_NEVER */
    const atomic_bool *stop; /* set by Ctrl-C, or NULL */
    uint64_t seed;
    int jobs;
    void (*progress)(const char *line); /* or NULL */
    int64_t engine_effort;              /* the most for one run of an engine, or 0 for no limit */
};

/* An engine's own allowance of effort, lowered to the budget's. */
static inline int64_t tutti_budget_limit(const struct tutti_budget *budget, int64_t effort)
{
    return budget && budget->engine_effort && budget->engine_effort < effort ? budget->engine_effort
                                                                             : effort;
}

/* NULL is a budget that is never spent. */
static inline bool tutti_budget_spent(const struct tutti_budget *budget)
{
    return budget &&
           ((budget->stop && atomic_load(budget->stop)) || tutti_clock_ns() >= budget->deadline_ns);
}

#endif
