/* Tries the fewest steps and then 1, 2, 4 and so on more, each with a short list of chunk
 * counts. */
#include "algorithms/flows/parameters.h"

#include "algorithms/flows/congestion.h"
#include "algorithms/flows/policy.h"
#include "support/array.h"

struct allowance {
    int64_t effort, sends;
    int chunks; /* for each of `first_chunks` */
};

static const struct allowance full = {TUTTI_FLOWS_FULL_EFFORT, TUTTI_FLOWS_MAX_SENDS,
                                      TUTTI_FLOWS_MAX_CHUNKS};
static const struct allowance hurried = {TUTTI_FLOWS_HURRIED_EFFORT, TUTTI_FLOWS_HURRIED_MAX_SENDS,
                                         TUTTI_FLOWS_HURRIED_MAX_CHUNKS};

bool tutti_request_is_improved_by(const struct tutti_engine_request *request, double cost,
                                  int steps)
{
    double best = request->best_steps ? tutti_fraction_value(request->best_cost) : 2 * cost;
    return cost < best * (steps < request->best_steps ? 1 + TUTTI_FLOWS_TOLERANCE
                                                      : 1 - TUTTI_FLOWS_TOLERANCE);
}

/* The first multiple that could meet the bound exactly, or 1. */
static int fitting_multiple(const struct tutti_engine_request *request, int first, int most)
{
    double bound = tutti_fraction_value(request->bounds->cost.cost);
    tutti_wide denominator = request->bounds->cost.cost.denominator;
    for (int multiple = 1; multiple <= most; multiple++)
        if (first * multiple % denominator == 0)
            return multiple;
    for (int multiple = 1; multiple <= most; multiple++)
        if (tutti_congestion_least_cost(request, first * multiple) <=
            bound * (1 + TUTTI_FLOWS_TOLERANCE))
            return multiple;
    return 1;
}

/* Whether the best algorithm so far has at most `steps` and is near enough to the lower bound. */
static bool is_close_enough(const struct tutti_parameter_search *search,
                            const struct tutti_engine_request *request, int steps)
{
    double slack = 0;
    if (*search->effort > full.effort / 2)
        slack = TUTTI_FLOWS_WIDE_GAP;
    else if (*search->effort > full.effort / 16 ||
             search->sends_per_chunk > TUTTI_FLOWS_MANY_SENDS_PER_CHUNK)
        slack = TUTTI_FLOWS_NARROW_GAP;
    return request->best_steps && request->best_steps <= steps &&
           tutti_fraction_value(request->best_cost) <=
               tutti_fraction_value(request->bounds->cost.cost) * (1 + slack);
}

static enum tutti_status try_chunks(const struct tutti_parameter_search *search,
                                    const struct tutti_engine_request *request, int steps,
                                    int64_t effort, struct tutti_error *err)
{
    const struct allowance *allowance = request->hurried ? &hurried : &full;
    int first = search->first_chunks;
    int most =
        (int)TUTTI_MIN(allowance->chunks, allowance->sends / search->sends_per_chunk / first);
    if (request->max_chunks)
        most = TUTTI_MIN(most, request->max_chunks / first);
    int fitting = fitting_multiple(request, first, most);
    /* Numbers with many divisors can express the most ratios exactly. */
    const int multiples[] = {1, fitting, 2, 3, 4, 2 * fitting, 6, 12, 24, 60, 120};
    int64_t end = *search->effort + effort;
    for (size_t i = 0; i < TUTTI_LENGTH(multiples) && *search->effort < end; i++) {
        struct tutti_flow_parameters parameters = {steps, first * multiples[i], effort / 3};
        bool skipped = (i > 0 && multiples[i] > most) || is_close_enough(search, request, steps);
        for (size_t j = 0; j < i; j++)
            skipped |= multiples[j] == multiples[i];
        if (!skipped && !tutti_budget_spent(request->budget) &&
            tutti_request_is_improved_by(
                request, tutti_congestion_least_cost(request, parameters.chunks), steps))
            TUTTI_TRY(search->attempt(search->context, parameters, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_parameter_search_run(const struct tutti_parameter_search *search,
                                             const struct tutti_engine_request *request,
                                             struct tutti_error *err)
{
    int64_t effort = tutti_budget_limit(request->budget,
                                        request->hurried ? hurried.effort : full.effort),
            end = *search->effort + effort;
    if (request->max_steps > 0 && request->max_steps < search->least_steps)
        return TUTTI_OK;
    if (request->max_steps > 0)
        return try_chunks(search, request, TUTTI_MIN(request->max_steps, search->most_steps),
                          effort / 2, err);
    for (int spare = 0; *search->effort < end; spare += TUTTI_MAX(spare, 1)) {
        int steps = TUTTI_MIN(search->least_steps + spare, search->most_steps);
        TUTTI_TRY(try_chunks(search, request, steps, effort / 4, err));
        if (steps == search->most_steps)
            break;
    }
    return TUTTI_OK;
}
