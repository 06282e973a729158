/* The columns engine, which builds algorithms for any list of blocks. It first balances a flow with
 * no limit on steps, which shows the least cost and proves the bound. Then it balances another in
 * more and more steps, until that is about as cheap. */
#include "algorithms/columns/columns.h"

#include <math.h>

#include "algorithms/columns/flow.h"
#include "algorithms/columns/policy.h"
#include "algorithms/table.h"
#include "ir/maxima.h"
#include "support/array.h"

enum { UNLIMITED_STEPS = TUTTI_MAX_STEPS };

struct column_search {
    struct tutti_engine_request *request;
    struct tutti_block_flow unlimited, limited;
    int64_t effort; /* of one balancing */
    double tolerance;
};

static double bound_of(const struct column_search *search)
{
    return tutti_fraction_value(search->request->bounds->cost.cost);
}

static int64_t effort_of(const struct column_search *search)
{
    return tutti_block_flow_effort(&search->limited);
}

static enum tutti_status offer(struct column_search *search, struct tutti_block_flow *flow,
                               double loss, struct tutti_error *err)
{
    struct tutti_engine_request *request = search->request;
    /* A flow that has used up more than its part of the tolerance leaves less for the chunks. */
    double most = fmax(flow->cost * (1 + loss / 4), bound_of(search) * (1 + 2 * loss));
    struct tutti_rounding rounding = {
        .enough = fmin(flow->cost * (1 + loss), most),
        .max_chunks = request->max_chunks,
        .max_sends = request->hurried ? TUTTI_COLUMNS_HURRIED_MAX_SENDS : TUTTI_COLUMNS_MAX_SENDS,
        .effort = search->effort / 2,
    };
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_block_flow_round(flow, rounding, &algorithm, err));
    return request->offer(request, algorithm, err);
}

static int steps_of(const struct tutti_block_flow *flow)
{
    int steps = 0;
    for (const struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
        for (int i = 0; i < mix->count; i++)
            steps = mix->columns[i]->amount > 0 ? TUTTI_MAX(steps, mix->columns[i]->steps) : steps;
    return steps;
}

/* Balances the limited flow. Short of the last limit, it gives up early on one that is too tight,
 * unless fewer steps are wanted for their own sake. */
static enum tutti_status try_steps(struct column_search *search, int steps, bool is_last,
                                   bool *is_done, struct tutti_error *err)
{
    const struct tutti_engine_request *request = search->request;
    struct tutti_block_flow *flow = &search->limited;
    bool is_wanted = is_last || request->wants_shorter;
    double before = flow->cost, enough = search->unlimited.cost * (1 + search->tolerance);
    struct tutti_balancing balancing = {
        .enough = enough,
        .hopeless = is_wanted ? INFINITY : enough,
        .tolerance =
            is_wanted && !is_last ? TUTTI_COLUMNS_SHORTER_TOLERANCE : search->tolerance / 2,
        .effort = is_last ? search->effort : search->effort / 3,
        .model = &search->unlimited,
    };
    TUTTI_TRY(tutti_block_flow_balance(flow, steps, bound_of(search), balancing, err));
    *is_done = flow->cost <= enough || (is_last && flow->cost < INFINITY);
    if (*is_done)
        return offer(search, flow, 2 * search->tolerance, err);
    if (is_wanted && flow->cost < before * (1 - TUTTI_COLUMNS_SHORTER_TOLERANCE))
        return offer(search, flow, TUTTI_COLUMNS_SHORTER_TOLERANCE, err);
    return TUTTI_OK;
}

static enum tutti_status search_steps(struct column_search *search, struct tutti_error *err)
{
    const struct tutti_engine_request *request = search->request;
    int least = request->bounds->steps.steps, needed = steps_of(&search->unlimited);
    int most = request->max_steps ? request->max_steps : UNLIMITED_STEPS;
    for (int spare = 0; least <= most; spare += 1 + spare / 3) {
        bool is_spent =
            effort_of(search) > search->effort * 2 / 3 || tutti_budget_spent(request->budget);
        int steps = is_spent && !request->wants_fewest ? most : TUTTI_MIN(least + spare, most);
        if (steps >= needed) {
            search->unlimited.max_steps = needed;
            return offer(search, &search->unlimited, 2 * search->tolerance, err);
        }
        bool is_done;
        TUTTI_TRY(try_steps(search, steps, steps == most || request->wants_fewest, &is_done, err));
        if (is_done || steps == most)
            break;
    }
    return TUTTI_OK;
}

static enum tutti_status run(struct column_search *search, struct tutti_error *err)
{
    const struct tutti_engine_request *request = search->request;
    TUTTI_TRY(tutti_block_flow_open(&search->unlimited, &request->problem, request->budget, err));
    TUTTI_TRY(tutti_block_flow_open(&search->limited, &request->problem, request->budget, err));
    struct tutti_balancing balancing = {bound_of(search) * (1 + search->tolerance), INFINITY,
                                        search->tolerance, search->effort,
                                        .bound = request->raised_bound};
    TUTTI_TRY(tutti_block_flow_balance(&search->unlimited, UNLIMITED_STEPS, bound_of(search),
                                       balancing, err));
    if (search->unlimited.cost == INFINITY)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "no one node can both sum a block and reach all its receivers");
    return search_steps(search, err);
}

static enum tutti_status build(struct tutti_engine_request *request, struct tutti_error *err)
{
    struct column_search search = {
        .request = request,
        .effort = request->hurried ? TUTTI_COLUMNS_HURRIED_EFFORT : TUTTI_COLUMNS_EFFORT,
        .tolerance = request->hurried ? TUTTI_COLUMNS_HURRIED_TOLERANCE : TUTTI_COLUMNS_TOLERANCE,
    };
    enum tutti_status status = run(&search, err);
    tutti_block_flow_close(&search.unlimited);
    tutti_block_flow_close(&search.limited);
    return status;
}

enum tutti_status tutti_columns_raise_bound(const struct tutti_problem *problem,
                                            const struct tutti_budget *budget, int64_t effort,
                                            struct tutti_cost_bound *bound, struct tutti_error *err)
{
    struct tutti_block_flow flow;
    struct tutti_balancing balancing = {0, INFINITY, TUTTI_COLUMNS_TOLERANCE,
                                        TUTTI_MIN(effort, TUTTI_COLUMNS_EFFORT), .bound = bound};
    enum tutti_status status = tutti_block_flow_open(&flow, problem, budget, err);
    if (status == TUTTI_OK && flow.count)
        status = tutti_block_flow_balance(&flow, UNLIMITED_STEPS, tutti_fraction_value(bound->cost),
                                          balancing, err);
    tutti_block_flow_close(&flow);
    return status;
}

const struct tutti_engine tutti_engine_columns = {
    .name = "columns",
    .collectives = TUTTI_BUILDS(TUTTI_CUSTOM),
    .build = build,
};
