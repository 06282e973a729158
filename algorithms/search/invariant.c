/* The stages of a search under a summation tree. The other engines and the solvers choose the order
 * of each chunk's sums freely, and so take no part. The lower bounds hold as they are. */
#include "algorithms/invariant/classics.h"
#include "algorithms/invariant/policy.h"
#include "algorithms/invariant/routing.h"
#include "algorithms/policy.h"
#include "algorithms/search/search.h"

static enum tutti_status offer_classic(struct tutti_search *search,
                                       const struct tutti_engine *classic, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    tutti_search_report(search, classic->name);
    TUTTI_TRY(tutti_classic_build_under(classic, &search->problem, search->goal->sum_tree,
                                        search->budget, &algorithm, err));
    return tutti_pool_offer(&search->pool, algorithm, classic->name, err);
}

static enum tutti_status take_routed(struct tutti_engine_request *request,
                                     struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    return tutti_pool_offer(request->search, algorithm, TUTTI_SUM_ROUTING_NAME, err);
}

static enum tutti_status route_sums(struct tutti_search *search, const struct tutti_routes *routes,
                                    struct tutti_error *err)
{
    const struct tutti_pool_entry *best = tutti_pool_cheapest(&search->pool, 0);
    struct tutti_engine_request request = {
        .problem = search->problem,
        .budget = search->budget,
        .bounds = &search->bounds,
        .max_chunks = search->goal->max_chunks,
        .hurried = search->goal->hurried || search->goal->kind == TUTTI_GOAL_LATENCY,
        .best_steps = best ? best->cost.steps : 0,
        .offer = take_routed,
        .search = &search->pool,
    };
    struct tutti_sum_graph graph;
    tutti_search_report(search, TUTTI_SUM_ROUTING_NAME);
    enum tutti_status status = tutti_sum_graph_init(&graph, routes, err);
    if (status == TUTTI_OK)
        status = tutti_sum_routing_build(&request, &graph, search->goal->sum_tree, false, err);
    tutti_sum_graph_free(&graph);
    return status;
}

static bool is_near_bound(const struct tutti_search *search)
{
    const struct tutti_pool_entry *best = tutti_pool_cheapest(&search->pool, 0);
    return best && tutti_fraction_value(best->cost.pipelined) * (1 - TUTTI_INVARIANT_LEAST_GAIN) <=
                       tutti_fraction_value(search->bounds.cost.cost);
}

enum tutti_status tutti_search_classics_under_tree(struct tutti_search *search,
                                                   struct tutti_error *err)
{
    bool is_small = tutti_search_ranks(search) <= TUTTI_SEARCH_MAX_RANKS_FOR_CLASSICS_FIRST;
    for (const struct tutti_engine *const *classic = tutti_classics; *classic; classic++)
        if (tutti_classic_follows_any_tree(*classic) || (is_small && !(*classic)->is_ring))
            TUTTI_TRY(tutti_search_skip_if_unable(offer_classic(search, *classic, err)));
    return TUTTI_OK;
}

enum tutti_status tutti_search_under_tree(struct tutti_search *search, struct tutti_error *err)
{
    TUTTI_TRY(tutti_search_classics_under_tree(search, err));
    TUTTI_TRY(tutti_search_tighten(search, false, err));
    if (is_near_bound(search) && search->goal->kind != TUTTI_GOAL_LATENCY)
        return TUTTI_OK;
    return tutti_search_skip_if_unable(route_sums(search, search->problem.routes, err));
}
