#include "algorithms/search/quick.h"

#include "algorithms/search/quick_policy.h"
#include "algorithms/search/quick_pruning.h"
#include "algorithms/search/search.h"
#include "algorithms/search/symmetric.h"
#include "support/array.h"

/* The pool keeps the search's own goal, and so keeps what is good at any size. */
static enum tutti_status build_for(struct tutti_search *search, enum tutti_goal_kind kind,
                                   struct tutti_error *err)
{
    const struct tutti_goal *own = search->goal;
    struct tutti_goal goal = *own;
    goal.kind = kind;
    goal.max_chunks =
        TUTTI_QUICK_CHUNKS_PER_RANK * (tutti_collective_is_one_block(search->problem.collective)
                                           ? tutti_search_ranks(search)
                                           : 1);
    const struct tutti_budget *whole = search->budget;
    struct tutti_budget budget = *whole;
    if (kind == TUTTI_GOAL_LATENCY)
        budget.engine_effort = TUTTI_QUICK_LATENCY_EFFORT;
    tutti_routes_destroy(search->reversed);
    search->reversed = NULL;
    search->goal = &goal;
    search->budget = &budget;
    enum tutti_status status = tutti_search_build(search, err);
    search->goal = own;
    search->budget = whole;
    return status;
}

static enum tutti_status build_for_bandwidth(struct tutti_search *search, struct tutti_error *err)
{
    return build_for(search, TUTTI_GOAL_BANDWIDTH, err);
}

/* From a single root the timed engine falls short, so each limit on steps gets a packing too. */
static enum tutti_status build_and_time(struct tutti_search *search, struct tutti_error *err)
{
    bool limits_steps = tutti_collective_is_one_block(search->problem.collective) &&
                        tutti_search_ranks(search) <= TUTTI_QUICK_MAX_RANKS_FOR_STEP_LIMITS;
    TUTTI_TRY(build_for(search, limits_steps ? TUTTI_GOAL_ALL_SIZES : TUTTI_GOAL_BANDWIDTH, err));
    TUTTI_TRY(tutti_search_at_real_rates(search, build_for_bandwidth, err));
    return tutti_search_timed(search, err);
}

enum tutti_status tutti_search_build_half_quickly(struct tutti_search *search,
                                                  struct tutti_error *err)
{
    TUTTI_TRY(build_for(search, TUTTI_GOAL_BANDWIDTH, err));
    return tutti_search_timed(search, err);
}

static enum tutti_status construct_for_latency(struct tutti_search *search, struct tutti_error *err)
{
    if (search->problem.collective == TUTTI_ALLREDUCE)
        TUTTI_TRY(tutti_search_pair(search, err));
    return build_for(search, TUTTI_GOAL_LATENCY, err);
}

static enum tutti_status construct_for_all_sizes(struct tutti_search *search,
                                                 struct tutti_error *err)
{
    if (search->problem.collective != TUTTI_ALLREDUCE)
        return build_and_time(search, err);
    TUTTI_TRY(construct_for_latency(search, err));
    TUTTI_TRY(tutti_search_chains(search, err));
    TUTTI_TRY(tutti_search_blends(search, err));
    /* There is time for only one of these. */
    return tutti_search_mixes_rates(search)
               ? tutti_search_at_real_rates(search, build_for_bandwidth, err)
               : build_for_bandwidth(search, err);
}

/* On many ranks, these are the classics that the runtime has always been able to afford. */
static enum tutti_status add_classics(struct tutti_search *search, struct tutti_error *err)
{
    if (tutti_search_ranks(search) <= TUTTI_QUICK_MAX_RANKS_FOR_ALL_CLASSICS)
        return tutti_search_classics(search, err);
    bool is_flow = tutti_collective_is_flow(search->problem.collective);
    for (const struct tutti_engine *const *classic = tutti_classics; *classic; classic++)
        if (is_flow ? (*classic)->scales_for_flows
                    : (*classic)->scales || (*classic)->follows_rails)
            TUTTI_TRY(tutti_search_classic(search, *classic, err));
    return TUTTI_OK;
}

static enum tutti_status add_pruned_classics(struct tutti_search *search,
                                             enum tutti_quick_scope scope, struct tutti_error *err)
{
    if (tutti_search_ranks(search) > TUTTI_QUICK_MAX_RANKS_FOR_PRUNING)
        return TUTTI_OK;
    struct tutti_quick_pruning pruning = {TUTTI_QUICK_PRUNED_FORMS, TUTTI_QUICK_PRUNING_EFFORT,
                                          scope == TUTTI_QUICK_LATENCY ? 0 : TUTTI_QUICK_OCTAVES};
    if (scope == TUTTI_QUICK_LATENCY || search->problem.collective == TUTTI_ALLREDUCE)
        pruning.forms = 1;
    return tutti_search_prune_closest(search, &pruning, err);
}

static enum tutti_status run_stages(struct tutti_search *search, enum tutti_quick_scope scope,
                                    struct tutti_error *err)
{
    TUTTI_TRY(tutti_search_open(search, err));
    if (search->goal->sum_tree)
        return scope == TUTTI_QUICK_CLASSICS ? tutti_search_classics_under_tree(search, err)
                                             : tutti_search_under_tree(search, err);
    TUTTI_TRY(add_classics(search, err));
    if (scope == TUTTI_QUICK_CLASSICS)
        return TUTTI_OK;
    tutti_search_stage *construct =
        scope == TUTTI_QUICK_LATENCY ? construct_for_latency : construct_for_all_sizes;
    TUTTI_TRY(tutti_search_on_low_latency_routes(search, construct, err));
    TUTTI_TRY(construct(search, err));
    return add_pruned_classics(search, scope, err);
}

/* Moves the pool's algorithms to the end of the winners. */
static enum tutti_status take_all(struct tutti_pool *pool, struct tutti_winners *out,
                                  struct tutti_error *err)
{
    size_t capacity = out->count;
    if (!TUTTI_RESERVE(out->winners, capacity, out->count + pool->count))
        return tutti_fail_memory(err, "listing algorithms");
    for (size_t i = 0; i < pool->count; i++) {
        out->winners[out->count++].algorithm = pool->candidates[i].algorithm;
        pool->candidates[i].algorithm = NULL;
    }
    return TUTTI_OK;
}

static enum tutti_status search_by_symmetry(const struct tutti_topology *topology,
                                            enum tutti_collective collective,
                                            const struct tutti_goal *goal,
                                            struct tutti_winners *out, struct tutti_error *err)
{
    struct tutti_orbit_graph *graph;
    if (!tutti_orbit_graph_serves(collective) || goal->sum_tree)
        return TUTTI_OK;
    TUTTI_TRY(tutti_orbit_graph_create(topology, &graph, err));
    enum tutti_status status =
        graph ? tutti_orbit_graph_search(graph, collective, goal, NULL, out, err) : TUTTI_OK;
    tutti_orbit_graph_destroy(graph);
    return status;
}

enum tutti_status tutti_search_quick(const struct tutti_topology *topology,
                                     enum tutti_collective collective, int root,
                                     const struct tutti_sum_tree *sum_tree,
                                     enum tutti_quick_scope scope, struct tutti_winners *out,
                                     struct tutti_error *err)
{
    struct tutti_goal goal = {.kind = TUTTI_GOAL_ALL_SIZES, .hurried = true, .sum_tree = sum_tree};
    struct tutti_budget budget = {.deadline_ns = TUTTI_NEVER,
                                  .jobs = 1,
                                  .engine_effort = scope == TUTTI_QUICK_LATENCY
                                                       ? TUTTI_QUICK_LATENCY_EFFORT
                                                       : TUTTI_QUICK_ENGINE_EFFORT};
    *out = (struct tutti_winners){0};
    if (topology->rank_count > TUTTI_QUICK_MAX_RANKS_WITHOUT_SYMMETRY &&
        scope != TUTTI_QUICK_CLASSICS)
        TUTTI_TRY(search_by_symmetry(topology, collective, &goal, out, err));
    if (topology->rank_count > TUTTI_QUICK_MAX_RANKS_FOR_ROUTES)
        return TUTTI_OK;
    struct tutti_routes *routes;
    TUTTI_TRY(tutti_routes_create(topology, &routes, err));
    struct tutti_search search = {{routes, collective, .root = root}, &goal, .budget = &budget};
    enum tutti_status status = run_stages(&search, out->count ? TUTTI_QUICK_CLASSICS : scope, err);
    if (status == TUTTI_OK)
        status = take_all(&search.pool, out, err);
    tutti_search_close(&search);
    tutti_routes_destroy(routes);
    return status;
}
