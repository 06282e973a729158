#include "algorithms/quotient/graph.h"

#include <string.h>

#include "support/array.h"

static bool add_orbit(struct tutti_orbit_graph *q, int first, size_t *member_capacity)
{
    int orbit = q->orbit_count++, order = q->shifts->order;
    if (!TUTTI_RESERVE(q->members, *member_capacity, (size_t)q->orbit_count * order))
        return false;
    q->orbits[orbit].kind = q->topology->nodes[first].kind;
    for (int element = 0; element < order; element++) {
        int node = tutti_shifts_move(q->shifts, element, first);
        if (q->node_holders[node] == TUTTI_NONE) {
            q->node_holders[node] = q->holder_count;
            q->holders[q->holder_count++] = (struct tutti_orbit_member){node, orbit, element};
            q->orbits[orbit].size++;
        }
        q->members[(size_t)orbit * order + element] = q->node_holders[node];
    }
    return true;
}

/* Leaves `routes` NULL if there are too many orbits. */
static enum tutti_status list_orbits(struct tutti_orbit_graph *q, struct tutti_error *err)
{
    const struct tutti_topology *topology = q->topology;
    int holders = tutti_topology_holder_count(topology), firsts[TUTTI_QUOTIENT_MAX_ORBITS];
    q->holders = tutti_array_create(holders, sizeof *q->holders);
    q->orbits = tutti_array_create(TUTTI_QUOTIENT_MAX_ORBITS, sizeof *q->orbits);
    q->node_holders = tutti_array_create(topology->node_count, sizeof *q->node_holders);
    if (!q->holders || !q->orbits || !q->node_holders)
        return tutti_fail_memory(err, "listing orbits");
    memset(q->node_holders, TUTTI_NONE, topology->node_count * sizeof *q->node_holders);
    size_t member_capacity = 0;
    for (int node = 0; node < topology->node_count; node++) {
        if (!tutti_node_holds(&topology->nodes[node]) || q->node_holders[node] != TUTTI_NONE)
            continue;
        if (!tutti_orbit_graph_is_small(q->orbit_count + 1, holders))
            return TUTTI_OK;
        firsts[q->orbit_count] = node;
        if (!add_orbit(q, node, &member_capacity))
            return tutti_fail_memory(err, "listing orbits");
    }
    return tutti_routes_create_from(topology, firsts, q->orbit_count, &q->routes, err);
}

static enum tutti_status create(const struct tutti_topology *topology, bool ignores_leaves,
                                struct tutti_orbit_graph **out, struct tutti_error *err)
{
    *out = NULL;
    struct tutti_orbit_graph *quotient = calloc(1, sizeof *quotient);
    if (!quotient)
        return tutti_fail_memory(err, "looking for symmetry");
    quotient->topology = topology; /* which the shifts retain */
    quotient->numbers = tutti_array_create(topology->rank_count, sizeof *quotient->numbers);
    enum tutti_status status =
        quotient->numbers
            ? (ignores_leaves ? tutti_axes_find_under_leaves : tutti_axes_find)(
                  topology, &quotient->shifts, &quotient->damage, quotient->numbers, err)
            : tutti_fail_memory(err, "looking for symmetry");
    if (status == TUTTI_OK && quotient->shifts)
        status = list_orbits(quotient, err);
    if (status == TUTTI_OK && quotient->routes)
        *out = quotient;
    else
        tutti_orbit_graph_destroy(quotient);
    return status;
}

enum tutti_status tutti_orbit_graph_create(const struct tutti_topology *topology,
                                           struct tutti_orbit_graph **out, struct tutti_error *err)
{
    TUTTI_TRY(create(topology, false, out, err));
    return *out ? TUTTI_OK : create(topology, true, out, err);
}

void tutti_orbit_graph_destroy(struct tutti_orbit_graph *quotient)
{
    if (!quotient)
        return;
    tutti_routes_destroy(quotient->routes);
    tutti_shifts_release(quotient->shifts);
    free(quotient->numbers);
    free(quotient->holders);
    free(quotient->orbits);
    free(quotient->node_holders);
    free(quotient->members);
    free(quotient);
}
