#include "runtime/lower/placement.h"

#include "ir/hosts.h"
#include "support/array.h"
#include "support/random.h"

bool tutti_connector_can_name_nic(const struct tutti_topology *topology, int node)
{
    return tutti_node_is_nic(&topology->nodes[node]) &&
           tutti_topology_has_link_kind(topology, node, TUTTI_LINK_NET);
}

/* Breadth first from all ranks at once. Nodes that no rank reaches take no part; they get rank 0.
 */
static bool find_nearest_ranks(const struct tutti_topology *topology, int *nearest)
{
    int *queue = tutti_array_create(topology->node_count, sizeof *queue);
    if (!queue)
        return false;
    int tail = 0;
    for (int node = 0; node < topology->node_count; node++)
        if ((nearest[node] = topology->nodes[node].rank) != TUTTI_NONE)
            queue[tail++] = node;
    for (int head = 0; head < tail; head++) {
        int node = queue[head];
        for (int i = topology->out_start[node]; i < topology->out_start[node + 1]; i++) {
            int next = topology->links[topology->out_links[i]].to;
            if (nearest[next] == TUTTI_NONE) {
                nearest[next] = nearest[node];
                queue[tail++] = next;
            }
        }
    }
    for (int node = 0; node < topology->node_count; node++)
        nearest[node] = TUTTI_MAX(nearest[node], 0);
    free(queue);
    return true;
}

static int choose_endpoint(const struct tutti_topology *topology, const int *endpoints, int node,
                           int nearest_rank)
{
    if (endpoints && endpoints[node] != TUTTI_NONE)
        return endpoints[node];
    const struct tutti_node *hosted = &topology->nodes[node];
    bool owned = hosted->kind != TUTTI_NODE_RANK && hosted->owner != TUTTI_NONE;
    int rank = owned ? hosted->owner : nearest_rank;
    return endpoints ? endpoints[topology->rank_nodes[rank]] : rank;
}

enum tutti_status tutti_placement_init(struct tutti_placement *placement,
                                       const struct tutti_algorithm *algorithm,
                                       const struct tutti_lowering *lowering,
                                       struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    *placement = (struct tutti_placement){algorithm, lowering, NULL};
    placement->nodes = tutti_array_create(topology->node_count, sizeof *placement->nodes);
    int *nearest = tutti_array_create(topology->node_count, sizeof *nearest);
    bool allocated = placement->nodes && nearest && find_nearest_ranks(topology, nearest);
    for (int i = 0; allocated && i < topology->node_count; i++) {
        const struct tutti_node *node = &topology->nodes[i];
        struct tutti_placed_node *placed = &placement->nodes[i];
        placed->is_nic = tutti_connector_can_name_nic(topology, i);
        placed->endpoint = tutti_node_holds(node)
                               ? choose_endpoint(topology, lowering->endpoints, i, nearest[i])
                               : TUTTI_NONE;
        if (tutti_node_is_nic(node) || (tutti_node_holds(node) && node->kind != TUTTI_NODE_RANK))
            placed->path = tutti_hash_text(0, node->name) | 1;
    }
    free(nearest);
    return allocated ? TUTTI_OK : tutti_fail_memory(err, "placing an algorithm's nodes");
}

void tutti_placement_free(struct tutti_placement *placement)
{
    free(placement->nodes);
}

static int rank_endpoint(const struct tutti_placement *placement, int rank)
{
    return placement->nodes[placement->algorithm->topology->rank_nodes[rank]].endpoint;
}

struct tutti_block tutti_placement_block(const struct tutti_placement *placement, int64_t block)
{
    const struct tutti_algorithm *algorithm = placement->algorithm;
    enum tutti_collective collective = algorithm->collective;
    int ranks = algorithm->topology->rank_count;
    int64_t blocks = tutti_collective_block_count(collective, ranks), callers_block = 0;
    if (blocks > 1)
        callers_block = rank_endpoint(placement, (int)(block % ranks));
    if (blocks > ranks)
        callers_block += (int64_t)rank_endpoint(placement, (int)(block / ranks)) * ranks;

    struct tutti_block in_file = tutti_collective_block(collective, ranks, algorithm->root, block);
    struct tutti_block placed = tutti_collective_block(
        collective, ranks, rank_endpoint(placement, algorithm->root), callers_block);
    return (struct tutti_block){in_file.source, in_file.sink, placed.input, placed.output};
}

/* A route's first NIC is its source's unless the route entered it from the network. */
void tutti_connector_pass_nic(struct tutti_connector *connector,
                              const struct tutti_topology *topology, int from, int nic)
{
    if (topology->links[tutti_topology_find_link(topology, from, nic)].kind == TUTTI_LINK_NET)
        connector->destination_nic = nic;
    else if (connector->source_nic == TUTTI_NONE)
        connector->source_nic = nic;
}

static void find_nics(const struct tutti_placement *placement, const struct tutti_send *send,
                      struct tutti_connector *connector)
{
    const int *via = tutti_send_via(placement->algorithm, send);
    for (int i = 0; i < send->via_count; i++)
        if (placement->nodes[via[i]].is_nic)
            tutti_connector_pass_nic(connector, placement->algorithm->topology,
                                     i ? via[i - 1] : send->source, via[i]);
}

uint64_t tutti_placement_path(const struct tutti_placement *placement,
                              const struct tutti_connector *connector)
{
    const int nodes[] = {connector->source_node, connector->source_nic, connector->destination_nic,
                         connector->destination_node};
    uint64_t path = 0;
    for (size_t i = 0; i < TUTTI_LENGTH(nodes); i++)
        if (nodes[i] != TUTTI_NONE && placement->nodes[nodes[i]].path)
            path = tutti_hash_add(path + i, placement->nodes[nodes[i]].path);
    return path;
}

struct tutti_connector tutti_placement_connector(const struct tutti_placement *placement, int node,
                                                 const struct tutti_send *send)
{
    int destination = send ? send->destination : node;
    struct tutti_connector connector = {.peer = placement->nodes[destination].endpoint,
                                        .outgoing = true,
                                        .source_node = node,
                                        .destination_node = destination,
                                        .source_nic = TUTTI_NONE,
                                        .destination_nic = TUTTI_NONE};
    if (send)
        find_nics(placement, send, &connector);
    connector.path = tutti_placement_path(placement, &connector);
    return connector;
}

bool tutti_placement_is_direct(const struct tutti_placement *placement,
                               const struct tutti_send *send)
{
    const int *domains = placement->lowering->domains;
    if (!domains || tutti_placement_connector(placement, send->source, send).path)
        return false;
    int domain = domains[placement->nodes[send->source].endpoint];
    return domain >= 0 && domain == domains[placement->nodes[send->destination].endpoint];
}
