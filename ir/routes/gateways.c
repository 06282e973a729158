#include "ir/routes/gateways.h"

#include "ir/hosts.h"
#include "support/array.h"

struct finder {
    struct tutti_gateways *gateways;
    struct tutti_link_paths paths;
    bool *is_nic; /* by node */
    bool has_nics;
};

static bool add_gateway(struct tutti_gateways *gateways, int holder, struct tutti_gateway gateway,
                        const int *local_path)
{
    if (gateways->count - gateways->start[holder] == TUTTI_MAX_GATEWAYS) {
        gateways->is_complete = false;
        return true;
    }
    if (!TUTTI_RESERVE(gateways->gateways, gateways->gateway_capacity, gateways->count + 1) ||
        !TUTTI_RESERVE(gateways->local_paths, gateways->path_link_capacity,
                       gateways->path_link_count + TUTTI_MAX_HOPS_TO_NIC))
        return false;
    gateway.path_start = (int)gateways->path_link_count;
    for (int i = 0; i < gateway.path_length; i++)
        gateways->local_paths[gateways->path_link_count++] = local_path[i];
    gateways->gateways[gateways->count++] = gateway;
    return true;
}

static bool add_nics(struct finder *finder, int holder)
{
    /* Where links state no kind, this search covers the whole machine. */
    if (!finder->has_nics)
        return true;
    struct tutti_link_paths *paths = &finder->paths;
    tutti_link_paths_search(paths, holder);
    for (int i = 1; i < paths->reached_count; i++) {
        int node = paths->reached[i], local_path[TUTTI_MAX_HOPS_TO_NIC];
        if (!finder->is_nic[node] || tutti_link_paths_hops(paths, node) > TUTTI_MAX_HOPS_TO_NIC)
            continue;
        struct tutti_gateway gateway = {node, TUTTI_GATEWAY_NIC, 0,
                                        tutti_link_paths_trace(paths, node, local_path)};
        bool is_behind_nic = false;
        for (int hop = 1; hop < gateway.path_length; hop++)
            is_behind_nic |= finder->is_nic[paths->routing->topology->links[local_path[hop]].from];
        if (!is_behind_nic && !add_gateway(finder->gateways, holder, gateway, local_path))
            return false;
    }
    return true;
}

static bool add_adjacent_switches(struct finder *finder, int holder, enum tutti_link_kind kind)
{
    const struct tutti_topology *topology = finder->paths.routing->topology;
    struct tutti_gateway gateway = {
        holder, kind == TUTTI_LINK_NET ? TUTTI_GATEWAY_SWITCH : TUTTI_GATEWAY_GUESSED, 0, 0};
    /* An aggregator in the network acts as one of its switches, so it is its own gateway. */
    if (tutti_node_forwards(&topology->nodes[holder]))
        return !tutti_topology_has_link_kind(topology, holder, kind) ||
               add_gateway(finder->gateways, holder, gateway, NULL);

    bool is_inbound = finder->paths.is_inbound;
    const int *start = is_inbound ? topology->in_start : topology->out_start;
    const int *links = is_inbound ? topology->in_links : topology->out_links;
    gateway.path_length = 1;
    for (int at = start[holder]; at < start[holder + 1]; at++) {
        const struct tutti_link *link = &topology->links[links[at]];
        gateway.node = is_inbound ? link->from : link->to;
        if (link->kind == kind && tutti_node_forwards(&topology->nodes[gateway.node]) &&
            !add_gateway(finder->gateways, holder, gateway, &links[at]))
            return false;
    }
    return true;
}

static bool add_gateways_of(struct finder *finder, int holder)
{
    if (!add_adjacent_switches(finder, holder, TUTTI_LINK_NET) || !add_nics(finder, holder))
        return false;
    return finder->gateways->count > finder->gateways->start[holder] ||
           add_adjacent_switches(finder, holder, TUTTI_LINK_UNSTATED);
}

/* A NIC with no network link, as on a lone host, gives routes nothing to choose. One that names its
 * interface still counts, since the file may leave the kinds of its links unstated. */
static bool may_be_connected_nic(const struct tutti_topology *topology, int node)
{
    return tutti_node_is_nic(&topology->nodes[node]) &&
           (tutti_topology_has_link_kind(topology, node, TUTTI_LINK_NET) ||
            tutti_node_has_interface(&topology->nodes[node]));
}

bool tutti_gateways_find(struct tutti_gateways *gateways, const struct tutti_routing *routing,
                         bool is_inbound, const bool *lacks_gpudirect)
{
    const struct tutti_topology *topology = routing->topology;
    *gateways = (struct tutti_gateways){.is_complete = true};
    gateways->start = tutti_array_create(topology->node_count + 1, sizeof *gateways->start);
    struct finder finder = {.gateways = gateways};
    finder.is_nic = tutti_array_create(topology->node_count, sizeof *finder.is_nic);
    bool has_memory =
        tutti_link_paths_init(&finder.paths, routing, TUTTI_LINKS_IN_HOST, is_inbound) &&
        gateways->start && finder.is_nic;
    for (int node = 0; has_memory && node < topology->node_count; node++) {
        finder.is_nic[node] = may_be_connected_nic(topology, node);
        finder.has_nics |= finder.is_nic[node];
    }
    for (int node = 0; has_memory && node < topology->node_count; node++) {
        if (tutti_node_holds(&topology->nodes[node]) && !lacks_gpudirect[node])
            has_memory = add_gateways_of(&finder, node);
        gateways->start[node + 1] = gateways->count;
    }
    tutti_link_paths_free(&finder.paths);
    free(finder.is_nic);
    return has_memory;
}

bool tutti_gateways_keep_near(struct tutti_gateways *gateways,
                              const struct tutti_topology *topology)
{
    /* By NIC: its distance from the nearest rank, or 0 where there is none. */
    int *nearest = tutti_array_create(topology->node_count, sizeof *nearest);
    if (!nearest)
        return false;
    for (int rank = 0; rank < topology->rank_count; rank++) {
        const int *start = &gateways->start[topology->rank_nodes[rank]];
        for (int at = start[0]; at < start[1]; at++) {
            struct tutti_gateway gateway = gateways->gateways[at];
            if (!nearest[gateway.node] || gateway.path_length < nearest[gateway.node])
                nearest[gateway.node] = gateway.path_length;
        }
    }
    int kept = 0;
    for (int node = 0, at = 0; node < topology->node_count; node++) {
        for (int shortest = 0; at < gateways->start[node + 1]; at++) {
            struct tutti_gateway gateway = gateways->gateways[at];
            if (gateway.kind == TUTTI_GATEWAY_NIC && !shortest)
                shortest = gateway.path_length; /* they were found nearest first */
            if (gateway.kind != TUTTI_GATEWAY_NIC || !nearest[gateway.node] ||
                gateway.path_length <= TUTTI_MAX(shortest, nearest[gateway.node]))
                gateways->gateways[kept++] = gateway;
        }
        gateways->start[node + 1] = kept;
    }
    gateways->is_complete &= kept == gateways->count;
    gateways->count = kept;
    free(nearest);
    return true;
}

void tutti_gateways_free(struct tutti_gateways *gateways)
{
    free(gateways->start);
    free(gateways->gateways);
    free(gateways->local_paths);
}
