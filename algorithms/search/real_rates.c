/* Engines load each link by its stated rate. Where PCIe through a CPU helps NVLink or xGMI, it
 * delivers far less of that rate than they do, and so would hold up the whole call. */
#include <math.h>
#include <string.h>

#include "algorithms/policy.h"
#include "algorithms/search/search.h"
#include "ir/compose.h"
#include "ir/hardware.h"
#include "support/array.h"

/* The share of its stated rate that the engines should give the link. */
static double share_of(const struct tutti_hardware *hardware, const struct tutti_topology *topology,
                       int link)
{
    struct tutti_busy_times times = {0};
    tutti_busy_times_include(&times, hardware, topology, link, 1);
    double share = 1 / tutti_busy_times_real(&times, hardware, TUTTI_WIRE_SIMPLE) /
                   tutti_hardware_constants(hardware)->efficiency;
    return times.by_class[TUTTI_CLASS_HOST] > 0 && share < 1
               ? fmax(1, floor(share * TUTTI_SEARCH_RATE_STEPS)) / TUTTI_SEARCH_RATE_STEPS
               : 1;
}

static bool mixes_rates(const struct tutti_hardware *hardware, const struct tutti_routes *routes)
{
    if (hardware->generation == TUTTI_GENERATION_PCIE)
        return false;
    for (const struct tutti_route *route = routes->routes; route < routes->routes + routes->count;
         route++)
        for (int hop = 0; hop <= route->via_count; hop++)
            if (share_of(hardware, routes->topology, route->resources[hop]) < 1)
                return true;
    return false;
}

static enum tutti_status copy_slowed(const struct tutti_hardware *hardware,
                                     const struct tutti_topology *topology,
                                     struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_topology *reversed;
    TUTTI_TRY(tutti_topology_reverse(topology, &reversed, err));
    for (int link = 0; link < topology->link_count; link++)
        reversed->links[link].kb_per_s = (int64_t)ceil((double)topology->links[link].kb_per_s *
                                                       share_of(hardware, topology, link));
    enum tutti_status status = tutti_topology_reverse(reversed, out, err);
    tutti_topology_release(reversed);
    return status;
}

/* The same routes on a slowed copy of their topology, or NULL. */
static enum tutti_status slow_routes(const struct tutti_routes *routes, struct tutti_routes **out,
                                     struct tutti_error *err)
{
    struct tutti_hardware hardware = tutti_hardware_of(routes->topology);
    *out = NULL;
    if (!mixes_rates(&hardware, routes))
        return TUTTI_OK;
    bool *is_kept = tutti_array_create(routes->count, sizeof *is_kept);
    if (!is_kept)
        return tutti_fail_memory(err, "copying routes");
    memset(is_kept, true, routes->count * sizeof *is_kept);
    struct tutti_topology *slowed = NULL;
    enum tutti_status status = copy_slowed(&hardware, routes->topology, &slowed, err);
    if (status == TUTTI_OK)
        status = tutti_routes_select(routes, is_kept, out, err);
    free(is_kept);
    if (status != TUTTI_OK) {
        tutti_topology_release(slowed);
        return status;
    }
    tutti_topology_release((*out)->topology);
    (*out)->topology = slowed;
    return TUTTI_OK;
}

enum tutti_status tutti_search_at_real_rates(struct tutti_search *search, tutti_search_stage *stage,
                                             struct tutti_error *err)
{
    struct tutti_routes *routes;
    TUTTI_TRY(slow_routes(search->problem.routes, &routes, err));
    if (!routes)
        return TUTTI_OK;
    struct tutti_goal goal = *search->goal;
    goal.kind = TUTTI_GOAL_BANDWIDTH;
    goal.hurried = true;
    struct tutti_search slowed = {search->problem, &goal, .budget = search->budget};
    slowed.problem.routes = routes;
    enum tutti_status status = tutti_search_open(&slowed, err);
    if (status == TUTTI_OK)
        status = stage(&slowed, err);
    for (size_t i = 0; status == TUTTI_OK && i < slowed.pool.count; i++) {
        const struct tutti_pool_entry *found = &slowed.pool.candidates[i];
        struct tutti_algorithm *moved;
        status = tutti_algorithm_retarget(found->algorithm, search->problem.routes->topology,
                                          &moved, err);
        if (status == TUTTI_OK)
            status = tutti_pool_offer(&search->pool, moved, found->engine, err);
    }
    tutti_search_close(&slowed);
    tutti_routes_destroy(routes);
    return status;
}

bool tutti_search_mixes_rates(const struct tutti_search *search)
{
    struct tutti_hardware hardware = tutti_hardware_of(search->problem.routes->topology);
    return mixes_rates(&hardware, search->problem.routes);
}
