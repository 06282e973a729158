#include "synth/convert/unrouted.h"

#include <jansson.h>
#include <math.h>

#include "algorithms/instance.h"
#include "support/array.h"
#include "topologies/wiring.h"

#define USUAL_LINK_GB_PER_S 25

enum tutti_status tutti_unrouted_algorithm_add(struct tutti_unrouted_algorithm *unrouted,
                                               struct tutti_unrouted_send transfer,
                                               struct tutti_error *err)
{
    if (!TUTTI_RESERVE(unrouted->transfers, unrouted->capacity, unrouted->count + 1))
        return tutti_fail_memory(err, "listing sends");
    unrouted->transfers[unrouted->count++] = transfer;
    return TUTTI_OK;
}

void tutti_unrouted_algorithm_free(struct tutti_unrouted_algorithm *unrouted)
{
    json_decref(unrouted->provenance);
    free(unrouted->transfers);
}

static enum tutti_status assume_links(const struct tutti_unrouted_algorithm *unrouted,
                                      struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_wiring wiring = tutti_wiring_begin("assumed", NULL, err);
    tutti_wiring_add_note(&wiring,
                          "assumed: a direct link of %d GB/s for each pair that talks (--topology)",
                          USUAL_LINK_GB_PER_S);
    for (int rank = 0; rank < unrouted->ranks; rank++)
        tutti_wiring_add_node(&wiring, tutti_plain_node(TUTTI_NODE_RANK), "gpu%d", rank);
    for (size_t i = 0; i < unrouted->count && tutti_wiring_ok(&wiring); i++) {
        const struct tutti_unrouted_send *it = &unrouted->transfers[i];
        if (tutti_topology_find_link(wiring.topology, it->from, it->to) == TUTTI_NONE)
            tutti_wiring_add_duplex(&wiring, it->from, it->to, USUAL_LINK_GB_PER_S,
                                    TUTTI_LINK_UNSTATED);
    }
    return tutti_wiring_end(&wiring, out);
}

/* Imported files do not say which NICs a send takes, so each takes the least loaded route. */
static const struct tutti_route *least_loaded(const struct tutti_topology *topology,
                                              const struct tutti_route *routes, int count,
                                              const int64_t *load)
{
    const struct tutti_route *best = routes;
    double least = INFINITY;
    for (const struct tutti_route *route = routes; route < routes + count; route++) {
        double worst = 0;
        for (const int *it = route->resources; it < route->resources + route->resource_count; it++)
            worst = fmax(worst,
                         (double)(load[*it] + 1) / (double)tutti_resource_kb_per_s(topology, *it));
        if (worst < least && route->via_count <= routes->via_count) {
            least = worst;
            best = route;
        }
    }
    return best;
}

static enum tutti_status add_sends(const struct tutti_unrouted_algorithm *unrouted,
                                   const struct tutti_routes *routes, int64_t *load,
                                   struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    const struct tutti_topology *topology = routes->topology;
    for (size_t i = 0; i < unrouted->count; i++) {
        const struct tutti_unrouted_send *it = &unrouted->transfers[i];
        int count;
        const struct tutti_route *route = tutti_routes_between(
            routes, topology->rank_nodes[it->from], topology->rank_nodes[it->to], &count);
        if (!route)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "rank %d sends to rank %d, and topology '%s' has no route for that",
                              it->from, it->to, topology->name);
        route = least_loaded(topology, route, count, load);
        for (int resource = 0; resource < route->resource_count; resource++)
            load[route->resources[resource]]++;
        TUTTI_TRY(tutti_algorithm_add_send(algorithm, it->step, it->op, it->chunk, route, err));
    }
    return TUTTI_OK;
}

static enum tutti_status route_on(const struct tutti_unrouted_algorithm *unrouted,
                                  const struct tutti_topology *topology,
                                  struct tutti_algorithm **out, struct tutti_error *err)
{
    if (topology->rank_count != unrouted->ranks)
        return tutti_fail(err, TUTTI_ERR_INPUT, "it is for %d ranks, and topology '%s' has %d",
                          unrouted->ranks, topology->name, topology->rank_count);
    struct tutti_routes *routes;
    TUTTI_TRY(tutti_routes_create(topology, &routes, err));
    struct tutti_algorithm *algorithm = NULL;
    int64_t *load = tutti_array_create(tutti_resource_count(topology), sizeof *load);
    struct tutti_problem problem = {routes, unrouted->collective, unrouted->root, unrouted->list};
    enum tutti_status status = load && unrouted->provenance
                                   ? tutti_algorithm_create_for(unrouted->name, &problem,
                                                                unrouted->chunks, &algorithm, err)
                                   : tutti_fail_memory(err, "routing sends");
    if (status == TUTTI_OK) {
        algorithm->provenance = json_incref(unrouted->provenance);
        status = add_sends(unrouted, routes, load, algorithm, err);
    }
    free(load);
    tutti_routes_destroy(routes);
    return tutti_algorithm_deliver(status, algorithm, out, err);
}

enum tutti_status tutti_unrouted_algorithm_route(const struct tutti_unrouted_algorithm *unrouted,
                                                 const struct tutti_topology *topology,
                                                 struct tutti_algorithm **out,
                                                 struct tutti_error *err)
{
    if (topology)
        return route_on(unrouted, topology, out, err);
    struct tutti_topology *assumed;
    TUTTI_TRY(assume_links(unrouted, &assumed, err));
    enum tutti_status status = route_on(unrouted, assumed, out, err);
    tutti_topology_release(assumed);
    return status;
}
