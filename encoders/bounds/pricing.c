#include "encoders/bounds/pricing.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "algorithms/common/price.h"
#include "support/array.h"

enum tutti_status tutti_tree_pricing_open(struct tutti_tree_pricing *pricing,
                                          const struct tutti_problem *problem,
                                          struct tutti_error *err)
{
    const struct tutti_routes *routes = problem->routes;
    const struct tutti_topology *topology = routes->topology;
    int resources = tutti_resource_count(topology);
    *pricing = (struct tutti_tree_pricing){
        .problem = problem,
        .topology = topology,
        .resource_count = resources,
        .tree_count = problem->collective == TUTTI_ALLTOALL ? topology->rank_count : 1,
        .prices = tutti_array_create(3 * (size_t)resources, sizeof *pricing->prices),
        .joins = tutti_array_create(topology->node_count, sizeof *pricing->joins),
        .join_prices = tutti_array_create(topology->node_count, sizeof *pricing->join_prices),
        .onward = tutti_array_create(topology->node_count, sizeof *pricing->onward),
        .onward_prices = tutti_array_create(topology->node_count, sizeof *pricing->onward_prices),
    };
    if (!pricing->prices || !pricing->joins || !pricing->join_prices || !pricing->onward ||
        !pricing->onward_prices)
        return tutti_fail_memory(err, "setting up a bound");
    pricing->load = pricing->prices + resources;
    pricing->widths = pricing->load + resources;
    for (const struct tutti_route *route = routes->routes; route < routes->routes + routes->count;
         route++)
        for (int i = 0; i < route->resource_count; i++)
            if (pricing->widths[route->resources[i]] == 0)
                pricing->widths[route->resources[i]] =
                    tutti_resource_rate(topology, route->resources[i]);
    return tutti_paths_open(&pricing->paths, routes, pricing->prices, err);
}

void tutti_tree_pricing_close(struct tutti_tree_pricing *pricing)
{
    tutti_paths_close(&pricing->paths);
    free(pricing->prices);
    free(pricing->joins);
    free(pricing->join_prices);
    free(pricing->onward);
    free(pricing->onward_prices);
}

void tutti_tree_pricing_reprice(struct tutti_tree_pricing *pricing)
{
    double total_value = 0;
    for (int resource = 0; resource < pricing->resource_count; resource++)
        total_value += pricing->prices[resource] * pricing->widths[resource];
    double scale = total_value > 0 ? 1 / total_value : 0;
    for (int resource = 0; resource < pricing->resource_count; resource++)
        pricing->prices[resource] *= pricing->widths[resource] > 0 ? scale : 0;
    tutti_paths_reprice(&pricing->paths);
}

static void load_route(struct tutti_tree_pricing *pricing, int number, double chunks)
{
    const struct tutti_route *route = &pricing->problem->routes->routes[number];
    for (int i = 0; i < route->resource_count; i++)
        pricing->load[route->resources[i]] += chunks;
}

static enum tutti_status load_paths(struct tutti_tree_pricing *pricing, int rank,
                                    struct tutti_error *err)
{
    const struct tutti_topology *topology = pricing->topology;
    struct tutti_paths *paths = &pricing->paths;
    TUTTI_TRY(tutti_paths_find(paths, topology->rank_nodes[rank], TUTTI_NONE, INT_MAX, err));
    for (int sink = 0; sink < topology->rank_count; sink++)
        for (int hop = paths->cheapest[topology->rank_nodes[sink]]; hop > 0;
             hop = paths->hops[hop].previous, paths->effort += 10)
            load_route(pricing, paths->hops[hop].route, 1);
    return TUTTI_OK;
}

/* A route's price, with that of going on from its end to a node that reduces. */
static double price_to_reducer(const struct tutti_tree_pricing *pricing, int number)
{
    const struct tutti_route *route = &pricing->problem->routes->routes[number];
    return tutti_route_price(route, pricing->prices) + pricing->onward_prices[route->destination];
}

static void load_to_reducer(struct tutti_tree_pricing *pricing, int route, double chunks)
{
    for (; route != TUTTI_NONE;
         route = pricing->onward[pricing->problem->routes->routes[route].destination])
        load_route(pricing, route, chunks);
}

static void find_onward_routes(struct tutti_tree_pricing *pricing)
{
    const struct tutti_routes *routes = pricing->problem->routes;
    const struct tutti_topology *topology = pricing->topology;
    for (int node = 0; node < topology->node_count; node++) {
        pricing->onward[node] = TUTTI_NONE;
        pricing->onward_prices[node] = tutti_node_reduces(&topology->nodes[node]) ? 0 : INFINITY;
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (int node = 0; node < topology->node_count; node++)
            for (int i = routes->out_start[node];
                 i < routes->out_start[node + 1] && pricing->onward_prices[node] > 0; i++) {
                double price = price_to_reducer(pricing, i);
                pricing->paths.effort += 10;
                if (price < pricing->onward_prices[node]) {
                    pricing->onward_prices[node] = price;
                    pricing->onward[node] = i;
                    has_changed = true;
                }
            }
    }
}

static void offer_join(struct tutti_tree_pricing *pricing, int route, int node)
{
    if (pricing->join_prices[node] < 0)
        return;
    double price = price_to_reducer(pricing, route);
    if (price < pricing->join_prices[node]) {
        pricing->join_prices[node] = price;
        pricing->joins[node] = route;
    }
}

/* Prim's method. Nodes that are not ranks need not be joined, so each rank is charged only the most
 * expensive route that was taken since the rank before it. */
static void load_spanning_tree(struct tutti_tree_pricing *pricing)
{
    const struct tutti_routes *routes = pricing->problem->routes;
    int node_count = pricing->topology->node_count, highest = TUTTI_NONE;
    double highest_price = -1;
    for (int node = 0; node < node_count; node++)
        pricing->join_prices[node] = INFINITY;
    for (int node = pricing->topology->rank_nodes[0]; node != TUTTI_NONE;) {
        pricing->join_prices[node] = -1;
        for (int i = routes->out_start[node]; i < routes->out_start[node + 1]; i++)
            offer_join(pricing, i, routes->routes[i].destination);
        for (int i = routes->in_start[node]; i < routes->in_start[node + 1]; i++)
            offer_join(pricing, routes->in_routes[i], routes->routes[routes->in_routes[i]].source);
        double least = INFINITY;
        node = TUTTI_NONE;
        for (int other = 0; other < node_count; other++)
            if (pricing->join_prices[other] >= 0 && pricing->join_prices[other] < least)
                least = pricing->join_prices[node = other];
        if (node != TUTTI_NONE && least > highest_price) {
            highest_price = least;
            highest = pricing->joins[node];
        }
        if (node != TUTTI_NONE && pricing->topology->nodes[node].kind == TUTTI_NODE_RANK) {
            load_to_reducer(pricing, highest, 2);
            highest_price = -1;
        }
    }
    pricing->paths.effort += 20 * (int64_t)routes->count + 2 * (int64_t)node_count * node_count;
}

enum tutti_status tutti_tree_pricing_find_tree(struct tutti_tree_pricing *pricing, int tree,
                                               struct tutti_error *err)
{
    memset(pricing->load, 0, pricing->resource_count * sizeof *pricing->load);
    pricing->paths.effort += 10 * (int64_t)pricing->resource_count;
    if (pricing->problem->collective == TUTTI_ALLTOALL)
        return load_paths(pricing, tree, err);
    find_onward_routes(pricing);
    load_spanning_tree(pricing);
    return TUTTI_OK;
}

double tutti_tree_pricing_cost(const struct tutti_tree_pricing *pricing, const double *prices)
{
    double sum = 0;
    for (int resource = 0; resource < pricing->resource_count; resource++)
        sum += pricing->load[resource] * prices[resource];
    return sum;
}
