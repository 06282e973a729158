/* Host memory as a place where chunks can wait between two GPUs, or a GPU and a NIC. */
#include "ir/support/array.h"
#include "topologies/shape/shape.h"
#include "topologies/wiring.h"

#define USUAL_MEMORY_GB_PER_S 100
#define USUAL_PCIE_GB_PER_S 25

static bool host_has_relay(const struct tutti_topology *topology, const struct tutti_node *member)
{
    for (int node = 0; node < topology->node_count; node++)
        if (topology->nodes[node].kind == TUTTI_NODE_RELAY &&
            tutti_nodes_may_share_host(&topology->nodes[node], member))
            return true;
    return false;
}

static int choose_owner(const struct tutti_topology *topology, const struct tutti_node *cpu)
{
    int owner = TUTTI_NONE;
    for (int rank = topology->rank_count - 1; rank >= 0; rank--) {
        const struct tutti_node *node = tutti_topology_rank(topology, rank);
        bool owner_is_near =
            owner != TUTTI_NONE && tutti_topology_rank(topology, owner)->numa == cpu->numa;
        if (tutti_nodes_may_share_host(node, cpu) && (node->numa == cpu->numa || !owner_is_near))
            owner = rank;
    }
    return owner;
}

static int add_relay(struct tutti_wiring *wiring, const struct tutti_node *beside, int owner,
                     int *number)
{
    struct tutti_node like = tutti_plain_node(TUTTI_NODE_RELAY);
    like.host = beside->host;
    like.numa = beside->kind == TUTTI_NODE_RANK ? TUTTI_NONE : beside->numa;
    like.owner = owner;
    return tutti_wiring_add_node(wiring, like, "memory%d", (*number)++);
}

/* Where no CPU is described, each rank and NIC of the host gets a PCIe link to one memory. */
static void attach_directly(struct tutti_wiring *wiring, const struct tutti_topology *old,
                            const struct tutti_node *first_rank, int *number)
{
    int relay = add_relay(wiring, first_rank, first_rank->rank, number);
    double gb_per_s = tutti_wiring_assume(wiring, TUTTI_FIGURE_PCIE, USUAL_PCIE_GB_PER_S);
    for (int node = 0; node < old->node_count; node++)
        if (tutti_nodes_may_share_host(&old->nodes[node], first_rank) &&
            (old->nodes[node].kind == TUTTI_NODE_RANK || tutti_topology_seems_nic(old, node)))
            tutti_wiring_add_duplex(wiring, node, relay, gb_per_s, TUTTI_LINK_PCIE);
}

static void add_relays(struct tutti_wiring *wiring, const struct tutti_topology *old)
{
    int number = 0;
    for (int node = 0; node < old->node_count; node++) {
        const struct tutti_node *cpu = &old->nodes[node];
        if (!tutti_topology_is_cpu(old, node) || host_has_relay(old, cpu))
            continue;
        int relay = add_relay(wiring, cpu, choose_owner(old, cpu), &number);
        double gb_per_s = tutti_wiring_assume(wiring, TUTTI_FIGURE_MEMORY, USUAL_MEMORY_GB_PER_S);
        tutti_wiring_add_duplex(wiring, node, relay, gb_per_s, TUTTI_LINK_MEMORY);
    }
    for (int rank = 0; rank < old->rank_count && tutti_wiring_ok(wiring); rank++) {
        const struct tutti_node *node = tutti_topology_rank(old, rank);
        if (!host_has_relay(wiring->topology, node))
            attach_directly(wiring, old, node, &number);
    }
}

enum tutti_status tutti_topology_add_staging(const struct tutti_topology *topology,
                                             struct tutti_staging staging,
                                             struct tutti_figures *figures,
                                             struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_wiring wiring = tutti_wiring_begin_copy(topology, figures, err);
    for (int rank = 0; rank < topology->rank_count && tutti_wiring_ok(&wiring); rank++) {
        struct tutti_node *node = &wiring.topology->nodes[topology->rank_nodes[rank]];
        node->no_p2p |= staging.no_p2p;
        node->no_gpudirect |= staging.no_gpudirect;
    }
    if (staging.adds_relays)
        add_relays(&wiring, topology);
    return tutti_wiring_end(&wiring, out);
}
