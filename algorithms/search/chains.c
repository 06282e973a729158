/* Makes allreduces from two halves: a reduction (reducescatter or reduce) and then a distribution
 * (allgather or broadcast). Each half comes from a search of its own. */
#include "algorithms/common/round_trip.h"
#include "algorithms/policy.h"
#include "algorithms/search/quick_policy.h"
#include "algorithms/search/search.h"
#include "ir/compose.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/parallel.h"

struct chain {
    struct tutti_goal goal;
    struct tutti_budget budget;
    struct tutti_search reduction, distribution;
    struct tutti_pool allreduces;
};

/* Where every route has a way back, the dual of the distribution is a reduction. If it costs no
 * more, a second search for the reduction would find nothing better. */
static enum tutti_status reverse_distributions(struct chain *chain, bool *suffices,
                                               struct tutti_error *err)
{
    const struct tutti_routes *routes = chain->distribution.problem.routes;
    const struct tutti_pool *distributions = &chain->distribution.pool;
    *suffices = false;
    if (!tutti_routes_are_two_way(routes))
        return TUTTI_OK;
    for (size_t i = 0; i < distributions->count; i++) {
        struct tutti_algorithm *dual;
        enum tutti_status status = tutti_algorithm_dual(distributions->candidates[i].algorithm,
                                                        routes->topology, &dual, err);
        if (status == TUTTI_OK)
            status = tutti_pool_offer(&chain->reduction.pool, dual,
                                      distributions->candidates[i].engine, err);
        TUTTI_TRY(tutti_search_skip_if_unable(status));
    }
    *suffices = true;
    for (size_t i = 0; i < distributions->count; i++) {
        const struct tutti_cost *cost = &distributions->candidates[i].cost;
        const struct tutti_pool_entry *dual =
            tutti_pool_cheapest(&chain->reduction.pool, cost->steps);
        *suffices &= dual && tutti_fraction_compare(dual->cost.pipelined, cost->pipelined) <= 0;
    }
    return TUTTI_OK;
}

static enum tutti_status join(struct chain *chain, const struct tutti_pool_entry *reduction,
                              const struct tutti_pool_entry *distribution, struct tutti_error *err)
{
    const struct tutti_algorithm *halves[] = {reduction->algorithm, distribution->algorithm};
    struct tutti_algorithm *refined[2] = {NULL, NULL}, *allreduce;
    int common = (int)tutti_gcd(halves[0]->chunks, halves[1]->chunks);
    int factors[] = {halves[1]->chunks / common, halves[0]->chunks / common};
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK && i < 2; i++) {
        if (factors[i] == 1)
            continue;
        status = halves[i]->send_count * factors[i] <= TUTTI_SEARCH_MAX_REFINED_SENDS
                     ? tutti_algorithm_refine(halves[i], factors[i], &refined[i], err)
                     : TUTTI_ERR_UNSUPPORTED;
        halves[i] = refined[i];
    }
    if (status == TUTTI_OK)
        status = tutti_algorithm_chain(halves[0], halves[1], &allreduce, err);
    tutti_algorithm_destroy(refined[0]);
    tutti_algorithm_destroy(refined[1]);
    if (status != TUTTI_OK)
        return tutti_search_skip_if_unable(status);
    char engine[sizeof distribution->engine];
    snprintf(engine, sizeof engine, "%s then %s, by %s",
             tutti_collective_name(chain->reduction.problem.collective),
             tutti_collective_name(chain->distribution.problem.collective), distribution->engine);
    return tutti_pool_offer(&chain->allreduces, allreduce, engine, err);
}

/* The reduction that is most like the distribution. */
static const struct tutti_pool_entry *
matching_reduction(const struct tutti_pool *reductions, const struct tutti_pool_entry *distribution)
{
    for (size_t i = 0; i < reductions->count; i++) {
        const struct tutti_pool_entry *dual = &reductions->candidates[i];
        if (dual->cost.steps == distribution->cost.steps &&
            dual->algorithm->chunks == distribution->algorithm->chunks &&
            tutti_fraction_compare(dual->cost.pipelined, distribution->cost.pipelined) == 0)
            return dual;
    }
    const struct tutti_pool_entry *cheapest =
        tutti_pool_cheapest(reductions, distribution->cost.steps);
    return cheapest ? cheapest : tutti_pool_shortest(reductions);
}

static enum tutti_status join_halves(struct chain *chain, struct tutti_error *err)
{
    const struct tutti_pool *reductions = &chain->reduction.pool,
                            *distributions = &chain->distribution.pool;
    if (reductions->count == 0 || distributions->count == 0)
        return TUTTI_OK;
    if (chain->goal.kind == TUTTI_GOAL_LATENCY)
        return join(chain, tutti_pool_shortest(reductions), tutti_pool_shortest(distributions),
                    err);
    const struct tutti_pool_entry *cheapest = tutti_pool_cheapest(distributions, 0);
    TUTTI_TRY(join(chain, tutti_pool_cheapest(reductions, 0), cheapest, err));
    if (chain->goal.kind == TUTTI_GOAL_ALL_SIZES &&
        matching_reduction(reductions, tutti_pool_shortest(distributions)) !=
            tutti_pool_shortest(reductions))
        TUTTI_TRY(
            join(chain, tutti_pool_shortest(reductions), tutti_pool_shortest(distributions), err));
    for (size_t i = 0; i < distributions->count; i++) {
        const struct tutti_pool_entry *distribution = &distributions->candidates[i];
        if (chain->allreduces.count == 0 ||
            (tutti_goal_is_timed(&chain->goal) && distribution != cheapest &&
             !tutti_budget_spent(&chain->budget)))
            TUTTI_TRY(join(chain, matching_reduction(reductions, distribution), distribution, err));
    }
    return TUTTI_OK;
}

static enum tutti_status build_half(struct tutti_search *half, struct tutti_error *err)
{
    return half->budget->engine_effort ? tutti_search_build_half_quickly(half, err)
                                       : tutti_search_build(half, err);
}

static enum tutti_status run_chain(void *context, int index, struct tutti_error *err)
{
    struct chain *chain = (struct chain *)context + index;
    bool duals_suffice;
    if (tutti_budget_spent(&chain->budget))
        return TUTTI_OK;
    TUTTI_TRY(tutti_search_open(&chain->distribution, err));
    TUTTI_TRY(build_half(&chain->distribution, err));
    if (chain->distribution.pool.count == 0)
        return TUTTI_OK;
    TUTTI_TRY(reverse_distributions(chain, &duals_suffice, err));
    if (!duals_suffice && !tutti_budget_spent(&chain->budget)) {
        TUTTI_TRY(tutti_search_open(&chain->reduction, err));
        TUTTI_TRY(build_half(&chain->reduction, err));
    }
    return join_halves(chain, err);
}

static void prepare(struct chain *chain, const struct tutti_search *search,
                    enum tutti_collective distribution, int root)
{
    const struct tutti_goal *goal = search->goal;
    int blocks = tutti_collective_message_blocks(distribution, tutti_search_ranks(search));
    *chain = (struct chain){.goal = *goal, .budget = *search->budget, .allreduces.goal = goal};
    chain->goal.max_steps = goal->max_steps ? TUTTI_MAX(goal->max_steps / 2, 1) : 0;
    chain->goal.max_chunks =
        TUTTI_MAX((goal->max_chunks ? goal->max_chunks : TUTTI_MAX_CHUNKS) / blocks, 1);
    /* A single root seldom gives the least cost. */
    chain->goal.hurried |= distribution == TUTTI_BROADCAST && goal->kind != TUTTI_GOAL_LATENCY;
    if (distribution == TUTTI_BROADCAST)
        chain->budget.engine_effort /= TUTTI_QUICK_ONE_ROOT_DIVISOR;
    chain->distribution =
        (struct tutti_search){.problem = {search->problem.routes, distribution, .root = root},
                              .goal = &chain->goal,
                              .budget = &chain->budget,
                              .pool.goal = &chain->goal};
    chain->reduction = chain->distribution;
    chain->reduction.problem.collective = tutti_collective_dual(distribution);
}

enum tutti_status tutti_search_chains(struct tutti_search *search, struct tutti_error *err)
{
    struct tutti_centre centre;
    if (tutti_budget_spent(search->budget))
        return TUTTI_OK;
    TUTTI_TRY(tutti_routes_centre(search->problem.routes, &centre, err));
    const struct tutti_pool_entry *shortest = tutti_pool_shortest(&search->pool);
    int allowed = search->goal->max_steps ? search->goal->max_steps : TUTTI_MAX_STEPS;
    if (search->goal->kind == TUTTI_GOAL_LATENCY)
        allowed = TUTTI_MIN(allowed, shortest ? shortest->cost.steps : centre.steps);

    struct chain chains[2];
    int count = 0;
    if (2 * search->bounds.steps.steps <= allowed)
        prepare(&chains[count++], search, TUTTI_ALLGATHER, 0);
    bool only_cost_counts =
        count > 0 && search->goal->kind == TUTTI_GOAL_BANDWIDTH && !search->goal->max_chunks;
    if (centre.steps <= allowed &&
        !(only_cost_counts && tutti_search_ranks(search) > TUTTI_SEARCH_MAX_RANKS_FOR_EXTRAS))
        prepare(&chains[count++], search, TUTTI_BROADCAST, centre.rank);
    enum tutti_status status =
        tutti_parallel_for(search->budget->jobs, count, run_chain, chains, err);
    for (int i = 0; i < count; i++) {
        tutti_search_close(&chains[i].reduction);
        tutti_search_close(&chains[i].distribution);
        if (status == TUTTI_OK)
            status = tutti_pool_merge(&search->pool, &chains[i].allreduces, err);
        tutti_pool_clear(&chains[i].allreduces);
    }
    return status;
}
