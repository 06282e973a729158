/* The tree-pairs engine: each chunk of an allreduce gets a root, a tree that sums towards it, and
 * another that spreads the result. Where links are one-way or pass through relays, the way back is
 * not the way there, and the two trees must be chosen against the same loads. Chunks take turns to
 * choose again, at prices that rise with the load more steeply in each pass. */
#include <math.h>
#include <string.h>

#include "algorithms/allreduce/meets_bound.h"
#include "algorithms/common/price.h"
#include "algorithms/common/round_trip.h"
#include "algorithms/table.h"
#include "support/array.h"
#include "support/random.h"

/* A chunk's routes, in the order in which its trees grew from the root: first the reduction's, and
 * then the broadcast's. */
struct tree_pair {
    int *routes;
    int reduction_count, count;
};

struct packer {
    struct tutti_engine_request *request;
    const struct tutti_routes *routes;
    const struct tutti_topology *topology;
    struct tutti_random random;
    int64_t effort; /* that is left */
    int squarings;  /* a resource costs its rounds, squared this often */
    struct tree_pair pairs[TUTTI_ALLREDUCE_MAX_PAIRS + 1]; /* the last is the one being tried */
    int *loads;                                            /* by resource */
    double *prices;                                        /* by resource, of one more chunk */
    /* By node: the price of its path to the tree, and the path's route that touches it. */
    double *distances;
    int *joins, *steps;
    bool *is_in_tree;
};

static double cost_of(const struct packer *packer, int resource, int load)
{
    double cost = load / tutti_resource_rate(packer->topology, resource);
    for (int i = 0; i < packer->squarings; i++)
        cost *= cost;
    return cost;
}

static void reprice(struct packer *packer, int resource)
{
    int load = packer->loads[resource];
    packer->prices[resource] =
        (cost_of(packer, resource, load + 1) - cost_of(packer, resource, load)) *
        (1 + TUTTI_ALLREDUCE_PRICE_NOISE * tutti_random_unit(&packer->random));
}

static void load_route(struct packer *packer, int number, int chunks)
{
    const struct tutti_route *route = &packer->routes->routes[number];
    for (int i = 0; i < route->resource_count; i++) {
        packer->loads[route->resources[i]] += chunks;
        reprice(packer, route->resources[i]);
    }
}

static void load_pair(struct packer *packer, const struct tree_pair *pair, int chunks)
{
    for (int i = 0; i < pair->count; i++)
        load_route(packer, pair->routes[i], chunks);
}

static bool is_rank(const struct packer *packer, int node)
{
    return packer->topology->nodes[node].kind == TUTTI_NODE_RANK;
}

/* Finds the cheapest paths between the tree and the other nodes, through relays only. Returns the
 * nearest rank, or TUTTI_NONE. */
static int find_nearest_rank(struct packer *packer, bool is_reduction)
{
    int node_count = packer->topology->node_count, nearest = TUTTI_NONE;
    double *distances = packer->distances, least = INFINITY;
    for (int node = 0; node < node_count; node++)
        distances[node] = packer->is_in_tree[node] ? 0 : INFINITY;
    for (bool has_reached_relay = true; has_reached_relay;) {
        has_reached_relay = false;
        packer->effort -= TUTTI_EFFORT_PER_VISIT * packer->routes->count;
        for (int i = 0; i < packer->routes->count; i++) {
            const struct tutti_route *route = &packer->routes->routes[i];
            int near = is_reduction ? route->destination : route->source;
            int far = is_reduction ? route->source : route->destination;
            if (distances[near] >= least || (is_rank(packer, near) && !packer->is_in_tree[near]))
                continue;
            double distance = distances[near] + tutti_route_price(route, packer->prices);
            if (distance >= distances[far])
                continue;
            distances[far] = distance;
            packer->joins[far] = i;
            has_reached_relay |= !is_rank(packer, far);
            if (is_rank(packer, far) && distance < least)
                least = distances[nearest = far];
        }
    }
    return nearest;
}

/* Adds the path from the tree to `node`. A relay on it can then serve more ranks in a broadcast,
 * but not in a reduction, since it cannot add. */
static void join(struct packer *packer, int node, bool is_reduction, struct tree_pair *pair)
{
    if (packer->is_in_tree[node])
        return;
    const struct tutti_route *route = &packer->routes->routes[packer->joins[node]];
    join(packer, is_reduction ? route->destination : route->source, is_reduction, pair);
    packer->is_in_tree[node] = !is_reduction || is_rank(packer, node);
    pair->routes[pair->count++] = packer->joins[node];
    load_route(packer, packer->joins[node], 1);
}

/* Returns the price of the tree, whose routes it appends and loads. */
static double grow_tree(struct packer *packer, int root, bool is_reduction, struct tree_pair *pair)
{
    double price = 0;
    memset(packer->is_in_tree, 0, packer->topology->node_count * sizeof *packer->is_in_tree);
    packer->is_in_tree[packer->topology->rank_nodes[root]] = true;
    for (int ranks = 1; ranks < packer->topology->rank_count; ranks++) {
        int nearest = find_nearest_rank(packer, is_reduction);
        if (nearest == TUTTI_NONE)
            return INFINITY;
        price += packer->distances[nearest];
        join(packer, nearest, is_reduction, pair);
    }
    return price;
}

/* Replaces the pair with the cheapest of those for a few roots. */
static void choose_pair(struct packer *packer, struct tree_pair *pair)
{
    struct tree_pair *trial = &packer->pairs[TUTTI_ALLREDUCE_MAX_PAIRS];
    int ranks = packer->topology->rank_count, first = tutti_random_below(&packer->random, ranks);
    double least = INFINITY;
    load_pair(packer, pair, -1);
    for (int i = 0; i < TUTTI_MIN(ranks, TUTTI_ALLREDUCE_ROOTS_TRIED); i++) {
        trial->count = 0;
        double price = grow_tree(packer, (first + i) % ranks, true, trial);
        trial->reduction_count = trial->count;
        price += grow_tree(packer, (first + i) % ranks, false, trial);
        load_pair(packer, trial, -1);
        if (price < least) {
            least = price;
            struct tree_pair old = *pair;
            *pair = *trial;
            *trial = old;
        }
    }
    load_pair(packer, pair, 1);
}

/* `steps` has, for a rank, the first step in which it holds its whole sum. For a relay on the way
 * to the root it has the step that last reads it, since partial sums must take turns there. */
static enum tutti_status add_sends(struct packer *packer, int chunk,
                                   struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    const struct tree_pair *pair = &packer->pairs[chunk];
    int *steps = memset(packer->steps, 0, packer->topology->node_count * sizeof *steps);
    for (int i = pair->reduction_count - 1; i >= 0; i--) {
        const struct tutti_route *route = &packer->routes->routes[pair->routes[i]];
        bool adds = is_rank(packer, route->destination);
        int step = TUTTI_MAX(steps[route->source], adds ? 0 : steps[route->destination]);
        steps[route->source] = step;
        steps[route->destination] = TUTTI_MAX(steps[route->destination], step + 1);
        TUTTI_TRY(tutti_algorithm_add_send(
            algorithm, step, adds ? TUTTI_SEND_REDUCE : TUTTI_SEND_COPY, chunk, route, err));
    }
    for (int i = pair->reduction_count; i < pair->count; i++) {
        const struct tutti_route *route = &packer->routes->routes[pair->routes[i]];
        steps[route->destination] = steps[route->source] + 1;
        TUTTI_TRY(tutti_algorithm_add_send(algorithm, steps[route->source], TUTTI_SEND_COPY, chunk,
                                           route, err));
    }
    return TUTTI_OK;
}

static enum tutti_status offer_if_cheaper(struct packer *packer, int chunks,
                                          struct tutti_error *err)
{
    struct tutti_engine_request *request = packer->request;
    double rounds = 0;
    for (int resource = 0; resource < tutti_resource_count(packer->topology); resource++)
        rounds =
            fmax(rounds, packer->loads[resource] / tutti_resource_rate(packer->topology, resource));
    if (request->best_steps && rounds / chunks * (1 + TUTTI_ALLREDUCE_BOUND_TOLERANCE) >=
                                   tutti_fraction_value(request->best_cost))
        return TUTTI_OK;
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_create("tree-pairs", packer->topology, TUTTI_ALLREDUCE, 0, chunks,
                                     &algorithm, err));
    enum tutti_status status = TUTTI_OK;
    for (int chunk = 0; status == TUTTI_OK && chunk < chunks; chunk++)
        status = add_sends(packer, chunk, algorithm, err);
    TUTTI_TRY(tutti_algorithm_deliver(status, algorithm, &algorithm, err));
    return request->offer(request, algorithm, err);
}

static bool should_continue(const struct packer *packer)
{
    return packer->effort > 0 && !tutti_request_meets_bound(packer->request) &&
           !tutti_budget_spent(packer->request->budget);
}

static enum tutti_status pack(struct packer *packer, int chunks, struct tutti_error *err)
{
    int resources = tutti_resource_count(packer->topology);
    memset(packer->loads, 0, resources * sizeof *packer->loads);
    for (int chunk = 0; chunk < chunks; chunk++)
        packer->pairs[chunk].count = 0;
    for (int pass = 0; pass < TUTTI_ALLREDUCE_PAIR_PASSES && should_continue(packer); pass++) {
        packer->squarings = 1 + pass * TUTTI_ALLREDUCE_MAX_SQUARINGS / TUTTI_ALLREDUCE_PAIR_PASSES;
        for (int resource = 0; resource < resources; resource++)
            reprice(packer, resource);
        for (int chunk = 0; chunk < chunks; chunk++) {
            choose_pair(packer, &packer->pairs[chunk]);
            if (packer->pairs[chunk].count == 0 || packer->effort <= 0)
                return TUTTI_OK;
        }
        TUTTI_TRY(offer_if_cheaper(packer, chunks, err));
    }
    return TUTTI_OK;
}

static enum tutti_status pack_all(struct packer *packer, struct tutti_error *err)
{
    static const int counts[] = {1, 2, 3, 4, 5, 6, 8, 12, TUTTI_ALLREDUCE_MAX_PAIRS};
    int most = packer->request->max_chunks;
    for (size_t i = 0; i < TUTTI_LENGTH(counts) && (!most || counts[i] <= most); i++)
        TUTTI_TRY(pack(packer, counts[i], err));
    return TUTTI_OK;
}

static enum tutti_status build(struct tutti_engine_request *request, struct tutti_error *err)
{
    const struct tutti_routes *routes = request->problem.routes;
    const struct tutti_topology *topology = routes->topology;
    size_t nodes = topology->node_count, resources = tutti_resource_count(topology);
    if (topology->rank_count == 1 || topology->rank_count > TUTTI_ALLREDUCE_MAX_RANKS_FOR_PAIRS ||
        request->max_steps ||
        (request->best_steps && tutti_routes_are_two_way(routes) &&
         !tutti_topology_has_node_kind(topology, TUTTI_NODE_RELAY)))
        return TUTTI_OK;
    /* Each rank's path in the reduction may cross every relay, and so may the broadcast. */
    size_t longest = (topology->rank_count + 1) * nodes;
    int *pool = tutti_array_create((TUTTI_ALLREDUCE_MAX_PAIRS + 1) * longest, sizeof *pool);
    struct packer packer = {
        .request = request,
        .routes = routes,
        .topology = topology,
        .random = {request->budget->seed},
        .effort = tutti_budget_limit(request->budget, request->hurried
                                                          ? TUTTI_ALLREDUCE_HURRIED_PAIR_EFFORT
                                                          : TUTTI_ALLREDUCE_PAIR_EFFORT),
        .loads = tutti_array_create(resources + 2 * nodes, sizeof *packer.loads),
        .prices = tutti_array_create(resources + nodes, sizeof *packer.prices),
        .is_in_tree = tutti_array_create(nodes, sizeof *packer.is_in_tree),
    };
    enum tutti_status status;
    if (pool && packer.loads && packer.prices && packer.is_in_tree) {
        packer.joins = packer.loads + resources;
        packer.steps = packer.joins + nodes;
        packer.distances = packer.prices + resources;
        for (size_t i = 0; i < TUTTI_LENGTH(packer.pairs); i++)
            packer.pairs[i].routes = pool + i * longest;
        status = pack_all(&packer, err);
    } else {
        status = tutti_fail_memory(err, "packing pairs of trees");
    }
    free(pool);
    free(packer.loads);
    free(packer.prices);
    free(packer.is_in_tree);
    return status;
}

const struct tutti_engine tutti_engine_tree_pairs = {
    .name = "tree-pairs",
    .collectives = TUTTI_BUILDS(TUTTI_ALLREDUCE),
    .is_slow = true,
    .build = build,
};
