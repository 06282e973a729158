/* Engines count steps, and not the latency of their sends. So where some routes have less latency
 * than others, as NVLink has compared with PCIe, they are worth a search of their own. */
#include <math.h>

#include "algorithms/policy.h"
#include "algorithms/search/search.h"
#include "ir/hardware.h"
#include "support/array.h"

static double latency_us(const struct tutti_hardware *hardware, const struct tutti_routes *routes,
                         int position)
{
    const struct tutti_route *route = &routes->routes[position];
    return tutti_hardware_send_us(hardware, routes->topology, route->resources,
                                  route->via_count + 1);
}

/* NULL if those are all the routes, or too few for the collective. */
static enum tutti_status select_routes(const struct tutti_problem *problem,
                                       struct tutti_routes **out, struct tutti_error *err)
{
    const struct tutti_routes *routes = problem->routes;
    struct tutti_hardware hardware = tutti_hardware_of(routes->topology);
    double least_us = INFINITY;
    for (int i = 0; i < routes->count; i++)
        least_us = fmin(least_us, latency_us(&hardware, routes, i));
    bool *is_low_latency = tutti_array_create(routes->count, sizeof *is_low_latency);
    if (!is_low_latency)
        return tutti_fail_memory(err, "choosing routes");
    for (int i = 0; i < routes->count; i++)
        is_low_latency[i] =
            latency_us(&hardware, routes, i) <= least_us * TUTTI_SEARCH_LOW_LATENCY_FACTOR;
    enum tutti_status status = tutti_routes_select(routes, is_low_latency, out, err);
    free(is_low_latency);
    TUTTI_TRY(status);
    struct tutti_routes *restricted = *out;
    if (restricted->count == routes->count ||
        tutti_routes_check_reach(restricted, problem->collective, problem->root, NULL) !=
            TUTTI_OK) {
        tutti_routes_destroy(restricted);
        *out = NULL;
    }
    return TUTTI_OK;
}

enum tutti_status tutti_search_on_low_latency_routes(struct tutti_search *search,
                                                     tutti_search_stage *stage,
                                                     struct tutti_error *err)
{
    struct tutti_routes *routes;
    TUTTI_TRY(select_routes(&search->problem, &routes, err));
    if (!routes)
        return TUTTI_OK;
    struct tutti_search restricted = {search->problem, search->goal, .budget = search->budget};
    restricted.problem.routes = routes;
    enum tutti_status status = tutti_search_open(&restricted, err);
    if (status == TUTTI_OK)
        status = stage(&restricted, err);
    if (status == TUTTI_OK)
        status = tutti_pool_merge(&search->pool, &restricted.pool, err);
    tutti_search_close(&restricted);
    tutti_routes_destroy(routes);
    return status;
}
