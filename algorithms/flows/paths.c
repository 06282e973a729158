/* Hop-limited shortest paths by the Bellman-Ford algorithm: iteration k extends the paths of k - 1
 * sends. */
#include "algorithms/flows/paths.h"

#include <math.h>
#include <string.h>

#include "algorithms/common/price.h"
#include "support/array.h"

/* Sums of the same prices in another order must count as equal. */
#define CHEAPER (1 - 1e-12)

enum tutti_status tutti_paths_open(struct tutti_paths *paths, const struct tutti_routes *routes,
                                   const double *prices, struct tutti_error *err)
{
    size_t node_count = routes->topology->node_count;
    *paths = (struct tutti_paths){
        .routes = routes,
        .prices = prices,
        .cheapest = tutti_array_create(node_count, sizeof *paths->cheapest),
        .route_prices = tutti_array_create(routes->count, sizeof *paths->route_prices),
        .priced = tutti_array_create(node_count, sizeof *paths->priced),
    };
    if (!paths->cheapest || !paths->route_prices || !paths->priced ||
        !TUTTI_RESERVE(paths->hops, paths->hop_capacity, 1))
        return tutti_fail_memory(err, "preparing to find paths");
    return TUTTI_OK;
}

void tutti_paths_close(struct tutti_paths *paths)
{
    free(paths->hops);
    free(paths->cheapest);
    free(paths->route_prices);
    free(paths->priced);
}

void tutti_paths_reprice(struct tutti_paths *paths)
{
    memset(paths->priced, 0, paths->routes->topology->node_count * sizeof *paths->priced);
}

static double price_of(const struct tutti_paths *paths, int node)
{
    return node == TUTTI_NONE || paths->cheapest[node] == TUTTI_NONE
               ? INFINITY
               : paths->hops[paths->cheapest[node]].price;
}

static inline void relax(struct tutti_paths *paths, int from, int route, double route_price)
{
    const struct tutti_hop *start = &paths->hops[from];
    struct tutti_hop hop = {paths->routes->routes[route].destination, route, from, start->sends + 1,
                            start->price + route_price};
    if (hop.price >= price_of(paths, hop.node) * CHEAPER ||
        (paths->is_barred && paths->is_barred[hop.node]))
        return;
    /* A hop with fewer sends may already have been extended, so it stays. */
    int *cheapest = &paths->cheapest[hop.node];
    if (*cheapest == TUTTI_NONE || paths->hops[*cheapest].sends < hop.sends)
        *cheapest = paths->hop_count++;
    paths->hops[*cheapest] = hop;
}

static void extend_everywhere(struct tutti_paths *paths, int hop)
{
    const struct tutti_routes *routes = paths->routes;
    int node = paths->hops[hop].node, end = routes->out_start[node + 1];
    for (int route = routes->out_start[node]; !paths->priced[node] && route < end; route++) {
        paths->route_prices[route] = tutti_route_price(&routes->routes[route], paths->prices);
        paths->effort += 2 + routes->routes[route].resource_count;
    }
    paths->priced[node] = true;
    for (int route = routes->out_start[node]; route < end; route++)
        relax(paths, hop, route, paths->route_prices[route]);
    paths->effort += 20 + 4 * (end - routes->out_start[node]);
}

static void extend_to(struct tutti_paths *paths, int hop, int target)
{
    int count = 0;
    const struct tutti_route *route =
        tutti_routes_between(paths->routes, paths->hops[hop].node, target, &count);
    for (int i = 0; route && i < count; i++)
        relax(paths, hop, (int)(route + i - paths->routes->routes),
              tutti_route_price(route + i, paths->prices));
    paths->effort += 40;
}

enum tutti_status tutti_paths_find(struct tutti_paths *paths, int source, int target, int max_sends,
                                   struct tutti_error *err)
{
    int node_count = paths->routes->topology->node_count;
    memset(paths->cheapest, TUTTI_NONE, node_count * sizeof *paths->cheapest);
    paths->effort += 50 + node_count / 4;
    paths->hops[0] = (struct tutti_hop){source, TUTTI_NONE, TUTTI_NONE, 0, 0};
    paths->cheapest[source] = 0;
    paths->hop_count = 1;
    for (int sends = 1, hop = 0; sends <= max_sends && hop < paths->hop_count; sends++) {
        if (!TUTTI_RESERVE(paths->hops, paths->hop_capacity, paths->hop_count + node_count))
            return tutti_fail_memory(err, "finding paths");
        for (int end = paths->hop_count; hop < end; hop++) {
            if (target != TUTTI_NONE && paths->hops[hop].price >= price_of(paths, target))
                continue;
            if (target != TUTTI_NONE && sends == max_sends)
                extend_to(paths, hop, target);
            else
                extend_everywhere(paths, hop);
        }
    }
    return TUTTI_OK;
}
