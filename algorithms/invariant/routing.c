#include "algorithms/invariant/routing.h"

#include <math.h>
#include <string.h>

#include "algorithms/invariant/placing.h"
#include "algorithms/invariant/policy.h"
#include "algorithms/invariant/spreading.h"
#include "support/array.h"

struct router {
    struct tutti_engine_request *request;
    struct tutti_congestion congestion;
    struct tutti_sum_prices prices;
    struct tutti_sum_placer placer;
    struct tutti_spread_label *labels;
    struct tutti_sum_plan scratch;
    int64_t chunk_effort; /* of routing one chunk once, as last seen */
    bool has_result;

    /* The present attempt. Both sets of plans are by chunk id. */
    double send_price;
    int chunks, chunk_ids;
    struct tutti_sum_plan *plans, *best_plans;
    bool lacks_memory;
};

static bool copy_plan(struct tutti_sum_plan *to, const struct tutti_sum_plan *from)
{
    if (!TUTTI_RESERVE(to->moves, to->capacity, from->count))
        return false;
    memcpy(to->moves, from->moves, from->count * sizeof *to->moves);
    to->count = from->count;
    return true;
}

static void price_arcs(struct router *router)
{
    struct tutti_congestion *congestion = &router->congestion;
    double total = 0;
    for (int resource = 0; resource < congestion->resource_count; resource++)
        total += congestion->prices[resource];
    router->prices.of_send = router->send_price * total / congestion->resource_count;
    for (size_t arc = 0; arc < router->prices.graph->arc_count; arc++)
        router->prices.of_arcs[arc] = tutti_sum_arc_price(&router->prices, (int)arc);
    congestion->effort += 8 * (int64_t)router->prices.graph->arc_count + congestion->resource_count;
}

/* Where an allreduce makes its last sum. A rank that does so need not be sent the result. */
static int choose_origin(const struct router *router, const struct tutti_holding *holdings)
{
    const struct tutti_sum_graph *graph = router->prices.graph;
    int origin = 0;
    double least = INFINITY;
    for (int vertex = 0; vertex < graph->vertex_count; vertex++) {
        double saved = vertex < graph->rank_count ? INFINITY : 0;
        for (int arc = graph->in_start[vertex]; arc < graph->in_start[vertex + 1]; arc++)
            saved = TUTTI_MIN(saved, router->prices.of_arcs[arc]);
        if (holdings[vertex].price - saved < least) {
            least = holdings[vertex].price - saved;
            origin = vertex;
        }
    }
    return origin;
}

static enum tutti_status reroute(struct router *router, int chunk, struct tutti_error *err)
{
    const struct tutti_problem *problem = &router->request->problem;
    int sink = tutti_collective_block(problem->collective, router->prices.graph->rank_count,
                                      problem->root, chunk / router->chunks)
                   .sink;
    tutti_sum_plan_withdraw(&router->plans[chunk], &router->prices);
    price_arcs(router);
    const struct tutti_holding *holdings =
        tutti_sum_placer_price(&router->placer, sink != TUTTI_EVERY_RANK);
    int vertex = sink == TUTTI_EVERY_RANK ? choose_origin(router, holdings) : sink;
    if (isinf(holdings[vertex].price))
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "no rank can get all the operands of a sum");
    router->scratch.count = 0;
    tutti_sum_placer_plan(&router->placer, vertex, &router->scratch);
    if (sink == TUTTI_EVERY_RANK &&
        !tutti_sum_spread(&router->prices, vertex, router->labels, &router->scratch))
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "the result cannot reach every rank");
    return copy_plan(&router->plans[chunk], &router->scratch)
               ? TUTTI_OK
               : tutti_fail_memory(err, "routing sums");
}

/* The blocks take turns, so that the first does not get all the idle links. */
static enum tutti_status reroute_all(void *context, struct tutti_error *err)
{
    struct router *router = context;
    int64_t before = router->congestion.effort;
    int blocks = router->chunk_ids / router->chunks;
    for (int i = 0; i < router->chunk_ids && !tutti_budget_spent(router->request->budget); i++)
        TUTTI_TRY(reroute(router, i % blocks * router->chunks + i / blocks, err));
    router->chunk_effort = (router->congestion.effort - before) / router->chunk_ids;
    return TUTTI_OK;
}

static void save_best(void *context)
{
    struct router *router = context;
    for (int chunk = 0; chunk < router->chunk_ids; chunk++)
        router->lacks_memory |= !copy_plan(&router->best_plans[chunk], &router->plans[chunk]);
}

static enum tutti_status offer_best(struct router *router, struct tutti_error *err)
{
    const struct tutti_problem *problem = &router->request->problem;
    if (router->lacks_memory)
        return tutti_fail_memory(err, "routing sums");
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_create(TUTTI_SUM_ROUTING_NAME, problem->routes->topology,
                                     problem->collective, problem->root, router->chunks, &algorithm,
                                     err));
    enum tutti_status status =
        tutti_sum_tree_copy(router->placer.tree, NULL, &algorithm->sum_tree, err);
    if (status == TUTTI_OK)
        status = tutti_sum_plans_schedule(router->best_plans, router->prices.graph, algorithm, err);
    TUTTI_TRY(tutti_algorithm_deliver(status, algorithm, &algorithm, err));
    router->has_result = true;
    return router->request->offer(router->request, algorithm, err);
}

/* Offers the result if it is clearly cheaper than *cost, which it then lowers. */
static enum tutti_status attempt(struct router *router, int64_t effort, double *cost,
                                 struct tutti_error *err)
{
    router->plans = tutti_array_create(2 * (size_t)router->chunk_ids, sizeof *router->plans);
    if (!router->plans)
        return tutti_fail_memory(err, "routing sums");
    router->best_plans = router->plans + router->chunk_ids;
    struct tutti_rerouter rerouter = {&router->congestion, reroute_all, save_best, router};
    double reached;
    enum tutti_status status = tutti_congestion_minimize(&rerouter, router->request, router->chunks,
                                                         effort, &reached, err);
    if (status == TUTTI_OK && reached < *cost * (1 - TUTTI_INVARIANT_LEAST_GAIN)) {
        *cost = reached;
        status = offer_best(router, err);
    }
    for (int i = 0; i < 2 * router->chunk_ids; i++)
        free(router->plans[i].moves);
    free(router->plans);
    return status;
}

/* The fewest chunks of a block that a regular machine can share out evenly. In an allreduce each
 * rank makes the last sum of one. In a reduce the root's side takes in the result, and leaves the
 * sums above it to the other operands, on each of the rails. */
static int even_chunks(const struct tutti_problem *problem, const struct tutti_sum_tree *tree)
{
    if (problem->collective != TUTTI_REDUCE)
        return problem->collective == TUTTI_ALLREDUCE ? tree->rank_count : 1;
    const struct tutti_sum_node *lowest = &tree->nodes[tree->nodes[problem->root].parent];
    int chunks = lowest->operand_count - 1;
    for (int sum = lowest->parent; sum != TUTTI_NONE; sum = tree->nodes[sum].parent)
        chunks = TUTTI_MAX(chunks, lowest->leaf_count * (tree->nodes[sum].operand_count - 1));
    return chunks;
}

static enum tutti_status try_chunk_counts(struct router *router, int64_t effort,
                                          struct tutti_error *err)
{
    const struct tutti_engine_request *request = router->request;
    int blocks = (int)tutti_collective_block_count(request->problem.collective,
                                                   router->prices.graph->rank_count);
    int most = TUTTI_MAX(TUTTI_INVARIANT_MAX_CHUNK_IDS / blocks, 1);
    most = request->max_chunks ? TUTTI_MIN(most, request->max_chunks) : most;
    int even = even_chunks(&request->problem, router->placer.tree);
    double cost = INFINITY, bound = tutti_fraction_value(request->bounds->cost.cost);
    int64_t end = router->congestion.effort + effort;
    for (int chunks = 1; chunks <= most && cost * (1 - TUTTI_INVARIANT_LEAST_GAIN) > bound;
         chunks = chunks < even ? TUTTI_MIN(2 * chunks, even) : 2 * chunks) {
        int64_t share = (end - router->congestion.effort) / TUTTI_INVARIANT_ATTEMPT_SHARE;
        router->chunks = chunks;
        router->chunk_ids = blocks * chunks;
        int64_t pass = router->chunk_effort * router->chunk_ids;
        if (tutti_budget_spent(request->budget) || (TUTTI_INVARIANT_LEAST_PASSES * pass > share &&
                                                    (router->has_result || request->best_steps)))
            break;
        if (chunks < even)
            share = TUTTI_MIN(share / TUTTI_INVARIANT_UNEVEN_SHARE,
                              TUTTI_INVARIANT_UNEVEN_PASSES * pass);
        TUTTI_TRY(attempt(router, share, &cost, err));
    }
    return TUTTI_OK;
}

static enum tutti_status open_router(struct router *router, const struct tutti_sum_graph *graph,
                                     const struct tutti_sum_tree *tree, struct tutti_error *err)
{
    const struct tutti_budget *budget = router->request->budget;
    TUTTI_TRY(tutti_congestion_open(&router->congestion, graph->routes->topology,
                                    budget ? budget->seed : 0, err));
    size_t height = tree->nodes[tutti_sum_tree_top(tree)].height;
    router->chunk_effort = 20 * (int64_t)graph->arc_count;
    router->prices = (struct tutti_sum_prices){
        graph, &router->congestion, 0, tutti_array_create(graph->arc_count, sizeof(double))};
    router->labels = tutti_array_create(graph->vertex_count, sizeof *router->labels);
    if (!router->prices.of_arcs || !router->labels ||
        !TUTTI_RESERVE(router->scratch.moves, router->scratch.capacity,
                       (height + 1) * graph->vertex_count + tree->node_count))
        return tutti_fail_memory(err, "routing sums");
    return tutti_sum_placer_init(&router->placer, tree, &router->prices, err);
}

enum tutti_status tutti_sum_routing_build(struct tutti_engine_request *request,
                                          const struct tutti_sum_graph *graph,
                                          const struct tutti_sum_tree *tree, bool only_for_cost,
                                          struct tutti_error *err)
{
    const double send_prices[] = {TUTTI_INVARIANT_SEND_PRICES};
    int64_t effort =
        tutti_budget_limit(request->budget, request->hurried ? TUTTI_INVARIANT_HURRIED_EFFORT
                                                             : TUTTI_INVARIANT_FULL_EFFORT);
    struct router router = {.request = request};
    enum tutti_status status = open_router(&router, graph, tree, err);
    for (size_t i = 0; status == TUTTI_OK && i < (only_for_cost ? 1 : TUTTI_LENGTH(send_prices));
         i++) {
        router.send_price = send_prices[i];
        /* Few steps matter for small messages, for which few chunks do. */
        status = try_chunk_counts(&router, i ? effort / 8 : effort, err);
    }
    tutti_congestion_close(&router.congestion);
    tutti_sum_placer_free(&router.placer);
    free(router.prices.of_arcs);
    free(router.labels);
    free(router.scratch.moves);
    return status;
}
