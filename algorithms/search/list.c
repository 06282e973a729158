/* The search for a list of blocks, which has one engine that builds. */
#include "algorithms/search/search.h"
#include "algorithms/table.h"

static enum tutti_status take_offer(struct tutti_engine_request *request,
                                    struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    struct tutti_search *search = request->search;
    return tutti_pool_offer(&search->pool, algorithm, tutti_engine_columns.name, err);
}

enum tutti_status tutti_search_list(struct tutti_search *search, struct tutti_error *err)
{
    const struct tutti_goal *goal = search->goal;
    struct tutti_engine_request request = {
        .problem = search->problem,
        .budget = search->budget,
        .bounds = &search->bounds,
        .raised_bound = &search->bounds.cost,
        .max_steps = goal->max_steps,
        .max_chunks = goal->max_chunks,
        .hurried = goal->hurried,
        .wants_fewest = goal->kind == TUTTI_GOAL_LATENCY,
        .wants_shorter = tutti_goal_is_timed(goal),
        .offer = take_offer,
        .search = search,
    };
    tutti_search_report(search, tutti_engine_columns.name);
    enum tutti_status status = tutti_engine_columns.build(&request, err);
    return status == TUTTI_ERR_UNSUPPORTED ? TUTTI_OK : status;
}
