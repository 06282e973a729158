#include "synth/build/group_topology.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "topologies/shape/shape.h"
#include "topologies/wiring.h"

static enum tutti_status keep_links(const struct tutti_topology *machine, const bool *is_used,
                                    struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_wiring wiring = tutti_wiring_begin_from(machine, machine->name, NULL, err);
    int *nodes = tutti_wiring_allocate(&wiring, machine->node_count, sizeof *nodes);
    bool *is_unused = tutti_wiring_allocate(&wiring, machine->link_count, sizeof *is_unused);
    if (nodes && is_unused) {
        for (int node = 0; node < machine->node_count; node++)
            nodes[node] = tutti_wiring_add_node(&wiring, machine->nodes[node], "%s",
                                                machine->nodes[node].name);
        for (int link = 0; is_used && link < machine->link_count; link++)
            is_unused[link] = !is_used[link];
        tutti_wiring_copy_links(&wiring, machine, nodes, is_unused, "");
    }
    free(nodes);
    free(is_unused);
    return tutti_wiring_end(&wiring, out);
}

static enum tutti_status keep_ranks(const struct tutti_topology *machine,
                                    const struct tutti_subgroup *group, struct tutti_topology **out,
                                    struct tutti_error *err)
{
    struct tutti_topology *part;
    TUTTI_TRY(tutti_topology_keep_ranks(machine, group->ranks, group->rank_count, &part, err));
    struct tutti_wiring wiring = tutti_wiring_begin_copy(part, NULL, err);
    tutti_topology_release(part);
    char *name = NULL;
    if (tutti_wiring_ok(&wiring) && asprintf(&name, "%.200s-%s", machine->name, group->label) < 0)
        wiring.status = tutti_fail_memory(err, "naming a group");
    if (tutti_wiring_ok(&wiring)) {
        free(wiring.topology->name);
        wiring.topology->name = name;
        /* The runtime knows members by host and index. */
        for (int rank = 0; rank < group->rank_count; rank++)
            wiring.topology->nodes[rank].index =
                tutti_topology_rank_index(machine, group->ranks[rank]);
    }
    return tutti_wiring_end(&wiring, out);
}

enum tutti_status tutti_subgroup_extract(const struct tutti_subgroup *group,
                                         const struct tutti_topology *machine, const bool *is_used,
                                         struct tutti_routes **out, struct tutti_error *err)
{
    struct tutti_topology *used = NULL, *part = NULL;
    struct tutti_routes *routes = NULL;
    enum tutti_status status = keep_links(machine, is_used, &used, err);
    if (status == TUTTI_OK)
        status = keep_ranks(used, group, &part, err);
    if (status == TUTTI_OK)
        status = tutti_routes_create(part, &routes, err);
    if (status == TUTTI_OK)
        status = tutti_routes_check_reach(routes, TUTTI_ALLREDUCE, 0, err);
    tutti_topology_release(used);
    tutti_topology_release(part);
    if (status == TUTTI_OK) {
        *out = routes;
        return TUTTI_OK;
    }
    tutti_routes_destroy(routes);
    tutti_error_prefix(err, "%s", group->label);
    return status;
}

int tutti_part_find_link(const struct tutti_topology *part, int link,
                         const struct tutti_topology *machine)
{
    return tutti_topology_find_link(
        machine, tutti_topology_find_node(machine, part->nodes[part->links[link].from].name),
        tutti_topology_find_node(machine, part->nodes[part->links[link].to].name));
}

bool tutti_routes_are_alike(const struct tutti_routes *a, const struct tutti_routes *b)
{
    bool same = a->count == b->count && tutti_topologies_are_wired_alike(a->topology, b->topology);
    for (int i = 0; same && i < a->count; i++) {
        const struct tutti_route *first = &a->routes[i], *second = &b->routes[i];
        same =
            first->resource_count == second->resource_count &&
            memcmp(first->resources, second->resources, first->resource_count * sizeof(int)) == 0;
    }
    return same;
}
