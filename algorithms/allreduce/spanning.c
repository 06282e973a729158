/* The spanning engine: allreduce by packing undirected spanning trees, as in Blink. It runs the
 * tree engines on the topology of undirected.h. Unlike a reduction and a broadcast that are built
 * separately, this accounts for the two sharing the links. */
#include <string.h>

#include "algorithms/allreduce/meets_bound.h"
#include "algorithms/allreduce/undirected.h"
#include "algorithms/common/round_trip.h"
#include "algorithms/table.h"
#include "ir/cost.h"
#include "support/array.h"

struct spanning {
    struct tutti_engine_request *request;
    struct tutti_routes *undirected;
    int64_t *prices; /* the lower bound's dual prices, with 0 for the added limits */
    int centre;
    bool has_aggregators;
};

/* Receives a tree engine's result, and offers the allreduce over its trees. */
static enum tutti_status take_trees(struct tutti_engine_request *inner,
                                    struct tutti_algorithm *trees, struct tutti_error *err)
{
    struct tutti_engine_request *request = inner->search;
    struct tutti_algorithm *allreduce;
    struct tutti_cost cost;
    enum tutti_status status = tutti_algorithm_cost(trees, &cost, err);
    if (status == TUTTI_OK)
        status = tutti_allreduce_from_trees(trees, request->problem.routes, &allreduce, err);
    tutti_algorithm_destroy(trees);
    TUTTI_TRY(status);
    if (!inner->best_steps || tutti_fraction_compare(cost.pipelined, inner->best_cost) < 0) {
        inner->best_steps = cost.steps;
        inner->best_cost = cost.pipelined;
    }
    return request->offer(request, allreduce, err);
}

/* Packs trees that are rooted at the centre (`shape` is a broadcast) or at every rank (an
 * allgather). */
static enum tutti_status pack_trees(const struct spanning *spanning, enum tutti_collective shape,
                                    int depth, struct tutti_error *err)
{
    struct tutti_engine_request *request = spanning->request;
    int roots = tutti_collective_message_blocks(shape, spanning->undirected->topology->rank_count);
    struct tutti_bounds bounds = {.cost = request->bounds->cost};
    bounds.cost.cost =
        tutti_fraction_of(bounds.cost.cost.numerator * roots, bounds.cost.cost.denominator);
    bounds.cost.prices = spanning->prices;
    struct tutti_engine_request inner = {
        .problem = {spanning->undirected, shape,
                    .root = shape == TUTTI_BROADCAST ? spanning->centre : 0},
        .budget = request->budget,
        .bounds = &bounds,
        .max_steps = depth,
        .max_chunks = request->max_chunks / roots,
        .hurried = request->hurried,
        .offer = take_trees,
        .search = request,
    };
    if (request->max_chunks && request->max_chunks < roots)
        return TUTTI_OK;
    TUTTI_TRY(tutti_engine_greedy.build(&inner, err));
    return tutti_engine_packing.build(&inner, err);
}

/* A tree of depth d takes at most 2d steps, and as few as d if an aggregator is at its centre. */
static enum tutti_status pack_all(const struct spanning *spanning, struct tutti_error *err)
{
    const struct tutti_engine_request *request = spanning->request;
    int ranks = spanning->undirected->topology->rank_count, steps = request->max_steps;
    if (spanning->has_aggregators)
        TUTTI_TRY(pack_trees(spanning, TUTTI_BROADCAST, steps, err));
    if (ranks > TUTTI_ALLREDUCE_MAX_ROOTS || tutti_request_meets_bound(request))
        return TUTTI_OK;
    TUTTI_TRY(pack_trees(spanning, TUTTI_ALLGATHER, steps / 2, err));
    if (spanning->has_aggregators && steps && !tutti_request_meets_bound(request))
        TUTTI_TRY(pack_trees(spanning, TUTTI_ALLGATHER, steps / 2 + 1, err));
    return TUTTI_OK;
}

static enum tutti_status prepare(struct spanning *spanning, struct tutti_error *err)
{
    const struct tutti_routes *routes = spanning->request->problem.routes;
    const int64_t *prices = spanning->request->bounds->cost.prices;
    struct tutti_centre centre;
    TUTTI_TRY(tutti_routes_centre(routes, &centre, err));
    spanning->centre = centre.rank;
    TUTTI_TRY(tutti_routes_undirected(routes, &spanning->undirected, err));
    if (tutti_routes_check_reach(spanning->undirected, TUTTI_ALLREDUCE, 0, err) != TUTTI_OK)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "two-way routes do not join all the ranks");
    if (!prices)
        return TUTTI_OK;
    spanning->prices =
        tutti_array_create(tutti_resource_count(spanning->undirected->topology), sizeof *prices);
    if (!spanning->prices)
        return tutti_fail_memory(err, "copying the prices of a bound");
    memcpy(spanning->prices, prices, tutti_resource_count(routes->topology) * sizeof *prices);
    return TUTTI_OK;
}

static enum tutti_status build(struct tutti_engine_request *request, struct tutti_error *err)
{
    const struct tutti_topology *topology = request->problem.routes->topology;
    struct spanning spanning = {.request = request};
    for (int node = 0; node < topology->node_count; node++)
        spanning.has_aggregators |= topology->nodes[node].kind == TUTTI_NODE_AGGREGATOR;
    if (request->max_steps == 1 ||
        (!spanning.has_aggregators &&
         (tutti_request_meets_bound(request) || topology->rank_count > TUTTI_ALLREDUCE_MAX_ROOTS)))
        return TUTTI_OK;
    enum tutti_status status = prepare(&spanning, err);
    if (status == TUTTI_OK)
        status = pack_all(&spanning, err);
    tutti_routes_destroy(spanning.undirected);
    free(spanning.prices);
    return status;
}

const struct tutti_engine tutti_engine_spanning = {
    .name = "spanning",
    .collectives = TUTTI_BUILDS(TUTTI_ALLREDUCE),
    .is_slow = true,
    .build = build,
};
