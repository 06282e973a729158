#include "algorithms/search/goal.h"

#include <math.h>

#include "ir/maxima.h"
#include "support/array.h"

#include "algorithms/invariant/classics.h"
#include "algorithms/policy.h"
#include "algorithms/search/search.h"

/* An engine that builds allgathers can also make an allreduce, from two halves. */
static enum tutti_status check_engine(const struct tutti_goal *goal,
                                      enum tutti_collective collective, struct tutti_error *err)
{
    const struct tutti_engine *engine;
    TUTTI_TRY(
        tutti_engine_parse_for_goal(tutti_engine_name(goal->engine), goal->solvers, &engine, err));
    if (engine && goal->sum_tree)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "the engine '%s' orders each chunk's sums freely, and so cannot follow a "
                          "summation tree; use auto",
                          engine->name);
    unsigned useful = TUTTI_BUILDS(collective) | TUTTI_BUILDS(tutti_collective_dual(collective));
    if (collective == TUTTI_ALLREDUCE)
        useful |= TUTTI_BUILDS(TUTTI_ALLGATHER);
    if (engine && engine->build && !(engine->collectives & useful))
        return tutti_fail(err, TUTTI_ERR_INPUT, "the engine '%s' does not build %s", engine->name,
                          tutti_collective_name(collective));
    return TUTTI_OK;
}

/* Only an alltoall over long distances can need more sends than a file may hold. */
static enum tutti_status check_size(const struct tutti_search *search, struct tutti_error *err)
{
    const struct tutti_routes *routes = search->problem.routes;
    const int *nodes = routes->topology->rank_nodes;
    int64_t ranks = tutti_search_ranks(search), sends = 0;
    if (search->problem.collective != TUTTI_ALLTOALL ||
        ranks * ranks * search->bounds.steps.steps <= TUTTI_MAX_SENDS)
        return TUTTI_OK;
    int *distances = tutti_array_create(routes->topology->node_count, sizeof *distances);
    enum tutti_status status = distances ? TUTTI_OK : tutti_fail_memory(err, "counting sends");
    for (int from = 0; status == TUTTI_OK && from < ranks && sends <= TUTTI_MAX_SENDS; from++) {
        status = tutti_routes_distances(routes, nodes[from], distances, err);
        for (int to = 0; to < ranks; to++)
            sends += distances[nodes[to]];
    }
    free(distances);
    if (status == TUTTI_OK && sends > TUTTI_MAX_SENDS)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "an alltoall on '%s' takes more than the limit of %d sends",
                          routes->topology->name, TUTTI_MAX_SENDS);
    return status;
}

/* The search skips an engine that runs into a limit of the file format. If no engine has an answer,
 * the simplest algorithm shows whether such a limit is the cause. */
static enum tutti_status explain_no_result(const struct tutti_search *search,
                                           struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    enum tutti_status status =
        tutti_engine_direct.build_fixed(&search->problem, search->budget, &algorithm, err);
    if (status == TUTTI_OK)
        tutti_algorithm_destroy(algorithm);
    return status == TUTTI_ERR_INPUT ? status : tutti_search_skip_if_unable(status);
}

static enum tutti_status offer_nothing_to_do(struct tutti_search *search, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_create_for("none", &search->problem, 1, &algorithm, err));
    return tutti_pool_offer(&search->pool, algorithm, "none", err);
}

static enum tutti_status run(struct tutti_search *search, struct tutti_error *err)
{
    const struct tutti_problem *problem = &search->problem;
    TUTTI_TRY(check_engine(search->goal, problem->collective, err));
    TUTTI_TRY(tutti_collective_check_root(problem->root, tutti_search_ranks(search), err));
    if (search->goal->sum_tree)
        TUTTI_TRY(tutti_collective_require_named(problem->collective, "a summation tree", err));
    TUTTI_TRY(tutti_search_open(search, err));
    TUTTI_TRY(check_size(search, err));
    if (search->bounds.steps.steps == 0)
        return offer_nothing_to_do(search, err);
    TUTTI_TRY(tutti_search_run_stages(search, err));
    return search->pool.count || problem->list ? TUTTI_OK : explain_no_result(search, err);
}

/* Names an algorithm, gives it its claims, and takes it out of the pool. */
static enum tutti_status take_result(const struct tutti_search *search,
                                     struct tutti_pool_entry *candidate, bool is_shortest,
                                     struct tutti_algorithm **out, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm = candidate->algorithm;
    TUTTI_TRY(tutti_algorithm_name_by_instance(algorithm, err));
    TUTTI_TRY(tutti_claims_attach(algorithm, candidate->engine, &search->bounds,
                                  search->problem.routes, err));
    if (is_shortest)
        algorithm->claims->solver_proofs[TUTTI_OPTIMUM_STEPS] = search->fewest_steps;
    *out = algorithm;
    candidate->algorithm = NULL;
    return TUTTI_OK;
}

static enum tutti_status best_form(const struct tutti_problem *problem,
                                   const struct tutti_goal *goal, const struct tutti_budget *budget,
                                   struct tutti_algorithm **out, struct tutti_error *err)
{
    *out = NULL;
    TUTTI_TRY(tutti_collective_require_named(problem->collective, "a classic algorithm", err));
    if (goal->sum_tree) {
        enum tutti_status built =
            tutti_classic_build_under(goal->engine, problem, goal->sum_tree, budget, out, err);
        return built == TUTTI_ERR_TIMEOUT ? TUTTI_OK : built;
    }
    struct tutti_pool pool = {.goal = goal};
    enum tutti_status status = tutti_search_forms(
        problem, goal, budget, (struct tutti_form_taker){tutti_pool_take_form, &pool}, err);
    struct tutti_pool_entry *best = status == TUTTI_OK ? tutti_pool_best(&pool) : NULL;
    *out = best ? best->algorithm : NULL;
    if (best)
        best->algorithm = NULL;
    tutti_pool_clear(&pool);
    return status;
}

enum tutti_status tutti_search_goal(const struct tutti_problem *problem,
                                    const struct tutti_goal *goal,
                                    const struct tutti_budget *budget, struct tutti_algorithm **out,
                                    struct tutti_error *err)
{
    if (tutti_engine_is_classic(goal->engine))
        return best_form(problem, goal, budget, out, err);
    struct tutti_search search = {*problem, goal, .budget = budget};
    enum tutti_status status = run(&search, err);
    *out = NULL;
    if (status == TUTTI_OK && search.pool.count > 0) {
        struct tutti_pool_entry *best = tutti_pool_best(&search.pool);
        bool is_shortest = best->cost.steps == tutti_pool_shortest(&search.pool)->cost.steps;
        status = take_result(&search, best, is_shortest, out, err);
    }
    tutti_search_close(&search);
    return status;
}

/* The cheapest algorithm is the fastest if all links deliver their stated rates, which a
 * measurement may show that they do. */
static bool is_cheaper_than_all(const struct tutti_pool_entry *cheapest,
                                struct tutti_pool_entry *const *winners, size_t count,
                                const struct tutti_goal *goal)
{
    bool is_cheaper = goal->model.mode == TUTTI_COST_PIPELINED;
    for (size_t i = 0; i < count; i++)
        is_cheaper &=
            tutti_fraction_value(cheapest->cost.pipelined) * TUTTI_SEARCH_LEAST_COST_GAIN <
            tutti_fraction_value(winners[i]->cost.pipelined);
    return is_cheaper;
}

static enum tutti_status take_winners(struct tutti_search *search, struct tutti_winners *out,
                                      struct tutti_error *err)
{
    struct tutti_pool *pool = &search->pool;
    struct tutti_pool_entry **order = tutti_array_create(pool->count, sizeof *order);
    out->winners = tutti_array_create(pool->count, sizeof *out->winners);
    enum tutti_status status = order && out->winners ? TUTTI_OK : tutti_fail_memory(err, "ranking");
    size_t count = 0;
    for (int i = 0; status == TUTTI_OK && i <= TUTTI_SEARCH_OCTAVES * TUTTI_SEARCH_SIZES_PER_OCTAVE;
         i++) {
        double bytes = exp2((double)i / TUTTI_SEARCH_SIZES_PER_OCTAVE);
        struct tutti_pool_entry *fastest = tutti_pool_fastest(pool, bytes);
        size_t place = 0;
        while (place < count && order[place] != fastest)
            place++;
        if (place == count) {
            order[count] = fastest;
            out->winners[count++].from_bytes = i ? ceil(bytes) : 0;
        }
    }
    if (status == TUTTI_OK &&
        is_cheaper_than_all(tutti_pool_cheapest(pool, 0), order, count, search->goal)) {
        order[count] = tutti_pool_cheapest(pool, 0);
        out->winners[count++].from_bytes = TUTTI_NEVER_FASTEST_BYTES;
    }
    int fewest = tutti_pool_shortest(pool)->cost.steps;
    for (; status == TUTTI_OK && out->count < count; out->count++)
        status = take_result(search, order[out->count], order[out->count]->cost.steps == fewest,
                             &out->winners[out->count].algorithm, err);
    free(order);
    return status;
}

enum tutti_status tutti_search_take_winners(struct tutti_search *search, struct tutti_winners *out,
                                            struct tutti_error *err)
{
    if (search->goal->kind == TUTTI_GOAL_ALL_SIZES)
        return take_winners(search, out, err);
    out->winners = calloc(1, sizeof *out->winners);
    if (!out->winners)
        return tutti_fail_memory(err, "ranking");
    out->count = 1;
    return take_result(search, tutti_pool_best(&search->pool), false, &out->winners->algorithm,
                       err);
}

enum tutti_status tutti_search_sizes(const struct tutti_problem *problem,
                                     const struct tutti_goal *goal,
                                     const struct tutti_budget *budget, struct tutti_winners *out,
                                     struct tutti_error *err)
{
    struct tutti_search search = {*problem, goal, .budget = budget};
    enum tutti_status status = run(&search, err);
    *out = (struct tutti_winners){0};
    if (status == TUTTI_OK && search.pool.count > 0)
        status = take_winners(&search, out, err);
    tutti_search_close(&search);
    return status;
}

void tutti_winners_clear(struct tutti_winners *winners)
{
    for (size_t i = 0; i < winners->count; i++)
        tutti_algorithm_destroy(winners->winners[i].algorithm);
    free(winners->winners);
    *winners = (struct tutti_winners){0};
}
