/* The order in which a search runs its stages. This is what "auto" does for a goal. */
#include "algorithms/policy.h"
#include "algorithms/search/search.h"

static bool is_settled(const struct tutti_search *search)
{
    const struct tutti_pool_entry *shortest = tutti_pool_shortest(&search->pool);
    if (search->goal->kind == TUTTI_GOAL_LATENCY)
        return shortest && shortest->cost.steps == search->bounds.steps.steps;
    return search->goal->kind == TUTTI_GOAL_BANDWIDTH && tutti_search_meets_bound(search, 0);
}

static enum tutti_status construct(struct tutti_search *search, struct tutti_error *err)
{
    if (search->problem.collective != TUTTI_ALLREDUCE)
        return tutti_search_build(search, err);
    /* For latency the engines that build whole allreduces go first. Most allreduces of two halves
     * are then known to be too long, and need not be made. */
    if (search->goal->kind == TUTTI_GOAL_LATENCY) {
        TUTTI_TRY(tutti_search_build(search, err));
        return tutti_search_chains(search, err);
    }
    TUTTI_TRY(tutti_search_chains(search, err));
    TUTTI_TRY(tutti_search_blends(search, err));
    return tutti_search_build(search, err);
}

static enum tutti_status run_all_engines(struct tutti_search *search, struct tutti_error *err)
{
    /* On few ranks the classics are fast to build, and give an answer in case the search is
     * interrupted. */
    bool is_small = tutti_search_ranks(search) <= TUTTI_SEARCH_MAX_RANKS_FOR_CLASSICS_FIRST;
    bool is_large = tutti_search_ranks(search) > TUTTI_SEARCH_MAX_RANKS_FOR_EXTRAS;
    if (is_small)
        TUTTI_TRY(tutti_search_classics(search, err));
    else if (!is_large || search->bounds.steps.steps == 1)
        TUTTI_TRY(tutti_search_classic(search, &tutti_engine_direct, err));
    TUTTI_TRY(construct(search, err));
    if (tutti_goal_is_timed(search->goal) && !is_large) {
        TUTTI_TRY(tutti_search_on_low_latency_routes(search, construct, err));
        if (!search->goal->model.has_latency)
            TUTTI_TRY(tutti_search_at_real_rates(search, construct, err));
    }
    if (!is_small && !(is_large && is_settled(search)))
        TUTTI_TRY(tutti_search_classics(search, err));
    if (tutti_search_ranks(search) <= TUTTI_SEARCH_MAX_RANKS_FOR_PRUNING &&
        tutti_goal_is_timed(search->goal))
        TUTTI_TRY(tutti_search_pruned_classics(search, err));
    if (search->goal->kind == TUTTI_GOAL_BANDWIDTH)
        TUTTI_TRY(tutti_search_tighten(search, true, err));
    return tutti_search_polish(search, err);
}

static enum tutti_status pursue(struct tutti_search *search, struct tutti_error *err)
{
    return search->goal->engine ? construct(search, err) : run_all_engines(search, err);
}

static enum tutti_status merge_search(struct tutti_search *search, enum tutti_goal_kind kind,
                                      bool hurried, struct tutti_error *err)
{
    struct tutti_goal goal = *search->goal;
    goal.kind = kind;
    goal.hurried = hurried;
    struct tutti_search other = {search->problem, &goal, .budget = search->budget};
    enum tutti_status status = tutti_search_open(&other, err);
    if (status == TUTTI_OK)
        status = pursue(&other, err);
    if (status == TUTTI_OK)
        status = tutti_pool_merge(&search->pool, &other.pool, err);
    tutti_search_close(&other);
    return status;
}

static bool could_save_steps(const struct tutti_search *search)
{
    return !is_settled(search) && !search->fewest_steps.by[0] &&
           !tutti_budget_spent(search->budget);
}

/* On a small machine the steps that the solvers reach depend partly on chance, and so does the
 * order in which partial sums pass through relays. A search for another goal may therefore find
 * fewer steps. On other machines, only the search on the low-latency routes could. */
static enum tutti_status pursue_other_goals(struct tutti_search *search, struct tutti_error *err)
{
    const struct tutti_topology *topology = search->problem.routes->topology;
    if (topology->rank_count > TUTTI_SEARCH_MAX_RANKS_FOR_RETRIES &&
        !tutti_topology_has_node_kind(topology, TUTTI_NODE_RELAY))
        return could_save_steps(search) && topology->rank_count <= TUTTI_SEARCH_MAX_RANKS_FOR_EXTRAS
                   ? tutti_search_on_low_latency_routes(search, construct, err)
                   : TUTTI_OK;
    if (could_save_steps(search))
        TUTTI_TRY(merge_search(search, TUTTI_GOAL_ALL_SIZES, false, err));
    if (could_save_steps(search))
        TUTTI_TRY(merge_search(search, TUTTI_GOAL_BANDWIDTH, false, err));
    if (could_save_steps(search))
        TUTTI_TRY(merge_search(search, TUTTI_GOAL_ALL_SIZES, true, err));
    return TUTTI_OK;
}

enum tutti_status tutti_search_run_stages(struct tutti_search *search, struct tutti_error *err)
{
    const struct tutti_engine *engine = search->goal->engine;
    if (search->goal->sum_tree)
        return tutti_search_under_tree(search, err);
    if (engine && engine->decide)
        return tutti_search_by_solver(search, engine, err);
    if (search->problem.list)
        return tutti_search_list(search, err);
    TUTTI_TRY(pursue(search, err));
    return search->goal->kind == TUTTI_GOAL_LATENCY ? pursue_other_goals(search, err) : TUTTI_OK;
}
