/* With host buffers, each host is a switch with its ranks around it and one link to the network.
 * With GPUs, those that have peer access share a switch, the others of a host are joined through
 * its memory, and each GPU has a NIC. A real host may have fewer NICs, but traffic that is spread
 * evenly over its GPUs is then spread evenly over those too. policy.h has the links' figures. */
#include "runtime/select/machine.h"

#include <stdio.h>

#include "ir/peers.h"
#include "runtime/select/policy.h"
#include "support/array.h"
#include "support/random.h"

static bool share_host(const struct tutti_rank_set *rank_set, int a, int b)
{
    return rank_set->identities[a].machine == rank_set->identities[b].machine;
}

static bool have_peer_access(const struct tutti_rank_set *rank_set, int a, int b)
{
    return share_host(rank_set, a, b) &&
           (!rank_set->peer_groups || rank_set->peer_groups[a] == rank_set->peer_groups[b]);
}

typedef bool relation(const struct tutti_rank_set *rank_set, int a, int b);

static int first_related(const struct tutti_rank_set *rank_set, relation *are_related, int rank)
{
    int first = 0;
    while (!are_related(rank_set, first, rank))
        first++;
    return first;
}

bool tutti_rank_set_spans_hosts(const struct tutti_rank_set *rank_set)
{
    for (int rank = 1; rank < rank_set->ranks; rank++)
        if (!share_host(rank_set, 0, rank))
            return true;
    return false;
}

/* The ranks come first, so each one's node has its number. */
static enum tutti_status add_ranks(struct tutti_topology *topology,
                                   const struct tutti_rank_set *rank_set, struct tutti_error *err)
{
    for (int rank = 0, hosts = 0, node; rank < rank_set->ranks; rank++) {
        char name[32];
        snprintf(name, sizeof name, "rank%d", rank);
        TUTTI_TRY(tutti_topology_add_node(topology, name, TUTTI_NODE_RANK, &node, err));
        int first = first_related(rank_set, share_host, rank);
        if (first == rank)
            snprintf(name, sizeof name, "host%d", hosts++);
        topology->nodes[node].index = rank_set->identities[rank].index;
        topology->nodes[node].host = strdup(first == rank ? name : topology->nodes[first].host);
        if (!topology->nodes[node].host)
            return tutti_fail_memory(err, "describing the hosts");
    }
    return TUTTI_OK;
}

/* Joins a node to the switch that has this stem and number, which is added if it is new. */
static enum tutti_status attach(struct tutti_topology *topology, int node, struct tutti_link link,
                                const char *stem, int number, struct tutti_error *err)
{
    char name[32];
    snprintf(name, sizeof name, "%s%d", stem, number);
    link.from = node;
    link.to = tutti_topology_find_node(topology, name);
    if (link.to == TUTTI_NONE)
        TUTTI_TRY(tutti_topology_add_node(topology, name, TUTTI_NODE_SWITCH, &link.to, err));
    return tutti_topology_add_duplex(topology, link, err);
}

/* Each class of related ranks gets a switch. */
static enum tutti_status add_switches(struct tutti_topology *topology,
                                      const struct tutti_rank_set *rank_set, relation *are_related,
                                      struct tutti_link link, const char *stem,
                                      struct tutti_error *err)
{
    for (int rank = 0; rank < rank_set->ranks; rank++)
        TUTTI_TRY(
            attach(topology, rank, link, stem, first_related(rank_set, are_related, rank), err));
    return TUTTI_OK;
}

/* Joins the switches from node `first` on. */
static enum tutti_status add_network(struct tutti_topology *topology, int first,
                                     struct tutti_link link, struct tutti_error *err)
{
    for (int node = first, end = topology->node_count; node < end; node++)
        TUTTI_TRY(attach(topology, node, link, "network", 0, err));
    return TUTTI_OK;
}

static enum tutti_status wire_hosts(struct tutti_topology *topology,
                                    const struct tutti_rank_set *rank_set, struct tutti_error *err)
{
    TUTTI_TRY(
        add_switches(topology, rank_set, share_host, tutti_assumed_shared_memory, "host", err));
    return tutti_rank_set_spans_hosts(rank_set)
               ? add_network(topology, rank_set->ranks, tutti_assumed_host_network, err)
               : TUTTI_OK;
}

static bool stages_through_hosts(const struct tutti_rank_set *rank_set)
{
    for (int rank = 0; rank < rank_set->ranks; rank++)
        if (!have_peer_access(rank_set, first_related(rank_set, share_host, rank), rank))
            return true;
    return false;
}

static enum tutti_status wire_gpus(struct tutti_topology *topology,
                                   const struct tutti_rank_set *rank_set, struct tutti_error *err)
{
    TUTTI_TRY(add_switches(topology, rank_set, have_peer_access, tutti_assumed_peer_access, "peers",
                           err));
    if (stages_through_hosts(rank_set))
        TUTTI_TRY(add_switches(topology, rank_set, share_host, tutti_assumed_host_staging, "memory",
                               err));
    if (!tutti_rank_set_spans_hosts(rank_set))
        return TUTTI_OK;
    int first_nic = topology->node_count;
    for (int rank = 0; rank < rank_set->ranks; rank++)
        TUTTI_TRY(attach(topology, rank, tutti_assumed_gpu_network, "nic", rank, err));
    return add_network(topology, first_nic, tutti_assumed_gpu_network, err);
}

enum tutti_status tutti_rank_set_routes(const struct tutti_rank_set *rank_set,
                                        enum tutti_device device, struct tutti_routes **out,
                                        struct tutti_error *err)
{
    struct tutti_topology *topology;
    TUTTI_TRY(tutti_topology_create("hosts", &topology, err));
    enum tutti_status status = add_ranks(topology, rank_set, err);
    if (status == TUTTI_OK)
        status = device == TUTTI_DEVICE_CUDA ? wire_gpus(topology, rank_set, err)
                                             : wire_hosts(topology, rank_set, err);
    if (status == TUTTI_OK)
        status = tutti_topology_finish(topology, err);
    if (status == TUTTI_OK)
        status = tutti_routes_create(topology, out, err);
    tutti_topology_release(topology);
    return status;
}

enum tutti_status tutti_rank_set_charge_peers(const struct tutti_rank_set *rank_set,
                                              const struct tutti_algorithm *algorithm,
                                              struct tutti_cost *cost, struct tutti_error *err)
{
    /* In gather, scatter and alltoall, an algorithm with fewer peers would only forward the same
     * bytes over those links several times. */
    if (tutti_collective_is_flow(algorithm->collective))
        return TUTTI_OK;
    struct tutti_peers counter;
    int *groups = tutti_array_create(rank_set->ranks, sizeof *groups);
    bool has_memory = tutti_peers_init(&counter, algorithm) && groups;
    for (int rank = 0; has_memory && rank < rank_set->ranks; rank++)
        groups[rank] = (int)tutti_hash_add(rank_set->identities[rank].machine,
                                           rank_set->peer_groups ? rank_set->peer_groups[rank] : 0);
    counter.groups = groups;
    int peers = has_memory ? tutti_peers_count(&counter, 0, algorithm->step_count) : 0;
    tutti_peers_free(&counter);
    free(groups);
    if (!has_memory)
        return tutti_fail_memory(err, "counting an algorithm's peers");
    cost->round_us_per_byte *= 1 + TUTTI_SELECT_SLOWDOWN_PER_PEER * TUTTI_MAX(peers - 1, 0);
    return TUTTI_OK;
}
