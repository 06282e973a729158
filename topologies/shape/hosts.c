/* Makes a cluster from copies of one machine, which is a host or an NVLink rack. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "support/counters.h"
#include "support/random.h"
#include "topologies/policy.h"
#include "topologies/runtime_needs.h"
#include "topologies/shape/network.h"
#include "topologies/words.h"

struct cluster {
    struct tutti_wiring wiring;
    const struct tutti_topology *machine;
    const struct tutti_cluster_network *network;
    int copies, hosts_per_copy;
    struct tutti_network_port *ports; /* the NICs of `machine` that are on the network */
    int port_count;
    int *hosts; /* by node of `machine`: its host's number, or TUTTI_NONE for a rack's switches */
    int *nodes; /* by copy, then by node of `machine` */
};

/* A NIC's link inside its host is the lesser of its slot and its line rate. */
static double line_rate(const struct tutti_topology *host, int nic)
{
    int64_t kb_per_s = 0;
    for (int i = host->in_start[nic]; i < host->in_start[nic + 1]; i++)
        kb_per_s = TUTTI_MAX(kb_per_s, host->links[host->in_links[i]].kb_per_s);
    return (double)kb_per_s / TUTTI_KB_PER_GB;
}

static bool has_nics(const struct tutti_topology *host)
{
    for (int node = 0; node < host->node_count; node++)
        if (tutti_node_is_nic(&host->nodes[node]))
            return true;
    return false;
}

/* The switch at the other end of a rank's PCIe link, or TUTTI_NONE. */
static int pcie_parent(const struct tutti_topology *host, int rank)
{
    int node = host->rank_nodes[rank];
    for (int i = host->out_start[node]; i < host->out_start[node + 1]; i++) {
        const struct tutti_link *link = &host->links[host->out_links[i]];
        if (host->nodes[link->to].kind == TUTTI_NODE_SWITCH &&
            (link->kind == TUTTI_LINK_PCIE || tutti_node_is_cpu(&host->nodes[link->to])))
            return link->to;
    }
    return TUTTI_NONE;
}

/* Adds one of `count` assumed NICs, each of which serves an equal share of the ranks. It is
 * attached to the PCIe switch of the first of those ranks, or directly to each of them if there is
 * none. */
static void attach_nic(struct tutti_wiring *wiring, const struct tutti_topology *host, int number,
                       int count)
{
    double gb_per_s = tutti_wiring_assume(wiring, TUTTI_FIGURE_NIC, TUTTI_DEFAULT_NIC_GB_PER_S);
    int nic = tutti_wiring_add_node(wiring, tutti_switch_node(TUTTI_ROLE_NIC), "nic%d", number);
    int first = number * host->rank_count / count;
    int end = TUTTI_MAX((number + 1) * host->rank_count / count, first + 1);
    int parent = pcie_parent(host, first);
    if (parent != TUTTI_NONE)
        tutti_wiring_add_duplex(wiring, nic, parent, gb_per_s, TUTTI_LINK_PCIE);
    for (int rank = first; rank < end && parent == TUTTI_NONE; rank++)
        tutti_wiring_add_duplex(wiring, nic, host->rank_nodes[rank], gb_per_s, TUTTI_LINK_PCIE);
    for (int node = 0; node < host->node_count && parent == TUTTI_NONE; node++)
        if (host->nodes[node].kind == TUTTI_NODE_RELAY)
            tutti_wiring_add_duplex(wiring, nic, node, gb_per_s, TUTTI_LINK_PCIE);
}

static enum tutti_status assume_nics(const struct tutti_topology *host,
                                     struct tutti_figures *figures, struct tutti_topology **out,
                                     struct tutti_error *err)
{
    struct tutti_wiring wiring = tutti_wiring_begin_copy(host, figures, err);
    int usual = pcie_parent(host, 0) == TUTTI_NONE ? host->rank_count : 1;
    int count = (int)tutti_wiring_assume(&wiring, TUTTI_FIGURE_NICS, usual);
    for (int number = 0; number < count; number++)
        attach_nic(&wiring, host, number, count);
    return tutti_wiring_end(&wiring, out);
}

static void select_nic(struct cluster *cluster, int nic)
{
    int host = TUTTI_MAX(cluster->hosts[nic], 0), rail = 0;
    for (int i = 0; i < cluster->port_count; i++) {
        if (cluster->ports[i].node == nic)
            return;
        rail += cluster->ports[i].host == host;
    }
    double gb_per_s =
        tutti_wiring_stated(&cluster->wiring, TUTTI_FIGURE_NIC, line_rate(cluster->machine, nic),
                            TUTTI_DEFAULT_NIC_GB_PER_S);
    cluster->ports[cluster->port_count++] = (struct tutti_network_port){nic, host, rail, gb_per_s};
}

static const char *label(const struct tutti_node *nic)
{
    return nic->device ? nic->device : nic->name;
}

static void select_named_nics(struct cluster *cluster, const char *list)
{
    const struct tutti_topology *host = cluster->machine;
    char word[TUTTI_WORD_BYTES];
    while (tutti_words_next(&list, word)) {
        char known[512] = "";
        bool is_found = false;
        for (int node = 0; node < host->node_count; node++) {
            if (!tutti_node_is_nic(&host->nodes[node]))
                continue;
            tutti_words_append(known, sizeof known, label(&host->nodes[node]));
            if (tutti_node_is_called(&host->nodes[node], word)) {
                select_nic(cluster, node);
                is_found = true;
            }
        }
        if (!is_found)
            tutti_wiring_refuse(&cluster->wiring, "--nics: no NIC is called '%s'; there are %s",
                                word, known);
    }
}

static void select_fast_nics(struct cluster *cluster)
{
    const struct tutti_topology *host = cluster->machine;
    double fastest = 0;
    for (int node = 0; node < host->node_count; node++)
        if (tutti_node_is_nic(&host->nodes[node]))
            fastest = fmax(fastest, line_rate(host, node));

    char slow[512] = "";
    for (int node = 0; node < host->node_count; node++) {
        if (!tutti_node_is_nic(&host->nodes[node]))
            continue;
        if (line_rate(host, node) * TUTTI_MANAGEMENT_NIC_RATIO > fastest)
            select_nic(cluster, node);
        else
            tutti_words_append(slow, sizeof slow, label(&host->nodes[node]));
    }
    if (*slow)
        tutti_wiring_add_note(&cluster->wiring,
                              "decided: the slow NICs %s are not on the network (--nics LIST)",
                              slow);
}

/* What the names of a host's nodes and limits start with. */
struct prefix {
    char text[TUTTI_HOST_NAME_BYTES + 1];
};

/* `host` is counted within the copy. It is TUTTI_NONE for what all hosts of a rack share. */
static struct prefix prefix_of(const struct cluster *cluster, int copy, int host)
{
    struct prefix prefix;
    int number = copy * cluster->hosts_per_copy + TUTTI_MAX(host, 0);
    if (host == TUTTI_NONE && cluster->hosts_per_copy > 1)
        snprintf(prefix.text, sizeof prefix.text, "rack%d/", copy);
    else if (cluster->network->names)
        snprintf(prefix.text, sizeof prefix.text, "%s/", cluster->network->names->names[number]);
    else
        snprintf(prefix.text, sizeof prefix.text, "h%d/", number);
    return prefix;
}

static void copy_nodes(struct cluster *cluster, int copy, bool ranks)
{
    const struct tutti_topology *machine = cluster->machine;
    const struct tutti_host_names *names = cluster->network->names;
    for (int node = 0; node < machine->node_count; node++) {
        struct tutti_node like = machine->nodes[node];
        if ((like.kind == TUTTI_NODE_RANK) != ranks)
            continue;
        int host = cluster->hosts[node], number = copy * cluster->hosts_per_copy + host;
        char placeholder[32];
        snprintf(placeholder, sizeof placeholder, TUTTI_HOST_PLACEHOLDER "%d", number);
        like.host = host == TUTTI_NONE ? NULL : names ? names->names[number] : placeholder;
        if (like.owner != TUTTI_NONE)
            like.owner += copy * machine->rank_count;
        /* In a rack, a name may already start with that of its host. */
        const char *slash =
            cluster->hosts_per_copy > 1 && like.host ? strchr(like.name, '/') : NULL;
        cluster->nodes[copy * machine->node_count + node] = tutti_wiring_add_node(
            &cluster->wiring, like, "%s%s", prefix_of(cluster, copy, host).text,
            slash ? slash + 1 : like.name);
    }
}

static void copy_machine(struct cluster *cluster)
{
    for (int copy = 0; copy < cluster->copies; copy++)
        copy_nodes(cluster, copy, true);
    for (int copy = 0; copy < cluster->copies; copy++) {
        copy_nodes(cluster, copy, false);
        tutti_wiring_copy_links(&cluster->wiring, cluster->machine,
                                cluster->nodes + copy * cluster->machine->node_count, NULL,
                                prefix_of(cluster, copy, TUTTI_NONE).text);
    }
}

static void connect_copies(struct cluster *cluster)
{
    struct tutti_network_ports all = {NULL, cluster->copies, cluster->port_count,
                                      cluster->hosts_per_copy};
    all.ports = tutti_wiring_allocate(&cluster->wiring, (size_t)all.copies * all.ports_per_copy,
                                      sizeof *all.ports);
    if (!all.ports)
        return;
    for (int i = 0; i < all.copies * all.ports_per_copy; i++) {
        int copy = i / all.ports_per_copy;
        struct tutti_network_port port = cluster->ports[i % all.ports_per_copy];
        port.node = cluster->nodes[copy * cluster->machine->node_count + port.node];
        port.host += copy * all.hosts_per_copy;
        all.ports[i] = port;
    }
    tutti_wiring_add_network(&cluster->wiring, cluster->network, &all);
    free(all.ports);
}

/* Numbers the hosts in the order of their first ranks. On a single host every node belongs to it.
 */
static void number_hosts(struct cluster *cluster)
{
    const struct tutti_topology *machine = cluster->machine;
    for (int node = 0; node < machine->node_count; node++)
        cluster->hosts[node] = cluster->hosts_per_copy > 1 ? TUTTI_NONE : 0;
    for (int rank = 0, count = 0; rank < machine->rank_count; rank++) {
        const struct tutti_node *first = tutti_topology_rank(machine, rank);
        if (!first->host || cluster->hosts[machine->rank_nodes[rank]] != TUTTI_NONE)
            continue;
        for (int node = 0; node < machine->node_count; node++)
            if (tutti_nodes_have_same_host(first, &machine->nodes[node]))
                cluster->hosts[node] = count;
        count++;
    }
}

static enum tutti_status join(struct cluster cluster, struct tutti_figures *figures,
                              struct tutti_topology **out, struct tutti_error *err)
{
    const struct tutti_topology *machine = cluster.machine;
    struct tutti_wiring *wiring = &cluster.wiring;
    char name[TUTTI_WORD_BYTES];
    snprintf(name, sizeof name, "%.200s-x%d", machine->name, cluster.copies);
    *wiring = tutti_wiring_begin_from(machine, name, figures, err);
    cluster.ports = tutti_wiring_allocate(wiring, machine->node_count, sizeof *cluster.ports);
    cluster.hosts = tutti_wiring_allocate(wiring, machine->node_count, sizeof(int));
    cluster.nodes =
        tutti_wiring_allocate(wiring, (size_t)cluster.copies * machine->node_count, sizeof(int));
    if (cluster.ports && cluster.hosts && cluster.nodes) {
        number_hosts(&cluster);
        if (cluster.network->nics)
            select_named_nics(&cluster, cluster.network->nics);
        else
            select_fast_nics(&cluster);
        copy_machine(&cluster);
        if (cluster.copies > 1)
            connect_copies(&cluster);
    }
    if (cluster.hosts_per_copy > 1 && !cluster.network->names)
        tutti_wiring_add_note(wiring,
                              "decided: --hosts counts racks, so there are %d hosts (--ranks keeps "
                              "part of a rack)",
                              cluster.copies * cluster.hosts_per_copy);
    free(cluster.ports);
    free(cluster.hosts);
    free(cluster.nodes);
    return tutti_wiring_end(wiring, out);
}

static enum tutti_status name_host(const struct tutti_topology *host, const char *name,
                                   struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_wiring wiring = tutti_wiring_begin_copy(host, NULL, err);
    for (int i = 0; tutti_wiring_ok(&wiring) && i < host->node_count; i++) {
        struct tutti_node *node = &wiring.topology->nodes[i];
        free(node->host);
        node->host = strdup(name);
        if (!node->host)
            wiring.status = tutti_fail_memory(err, "naming a host");
    }
    tutti_wiring_add_note(&wiring, "decided: this is one host, called %s", name);
    return tutti_wiring_end(&wiring, out);
}

static int count_hosts(const struct tutti_topology *machine)
{
    int count = 0;
    bool has_seen_all = true;
    struct tutti_counters seen = {0};
    for (int rank = 0; rank < machine->rank_count; rank++) {
        const struct tutti_node *node = tutti_topology_rank(machine, rank);
        if (!node->host)
            continue;
        /* The hash only saves the search, so the count is right without memory too. */
        uint32_t *times = tutti_counter_at(&seen, tutti_hash_text(0, node->host));
        has_seen_all &= times != NULL;
        int earlier = has_seen_all && (*times)++ == 0 ? -1 : rank - 1;
        while (earlier >= 0 &&
               !tutti_nodes_have_same_host(node, tutti_topology_rank(machine, earlier)))
            earlier--;
        count += earlier < 0;
    }
    tutti_counters_free(&seen);
    return TUTTI_MAX(count, 1);
}

/* Whether its hosts share an NVLink fabric, and leave their NICs free for a network. */
static bool is_rack(const struct tutti_topology *machine)
{
    for (int link = 0; link < machine->link_count; link++)
        if (machine->links[link].kind == TUTTI_LINK_NET)
            return false;
    return has_nics(machine) && tutti_topology_has_nvlink_between_hosts(machine);
}

static enum tutti_status count_copies(struct cluster *cluster, struct tutti_error *err)
{
    const struct tutti_topology *machine = cluster->machine;
    int asked = cluster->network->hosts, hosts = cluster->hosts_per_copy = count_hosts(machine);
    if (hosts > 1 && !is_rack(machine))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "--hosts copies one host or one NVLink rack, and this has %d hosts",
                          hosts);
    if (cluster->network->names && asked % hosts)
        return tutti_fail(
            err, TUTTI_ERR_INPUT,
            "--hosts names %d hosts, and each rack has %d; name whole racks, and keep "
            "a part with --ranks",
            asked, hosts);
    int copies = cluster->copies = cluster->network->names ? asked / hosts : asked;
    if (copies > TUTTI_MAX_RANKS / machine->rank_count ||
        copies > TUTTI_MAX_NODES / machine->node_count)
        return tutti_fail(
            err, TUTTI_ERR_INPUT, "--hosts %d: past the limit of %d ranks or of %d nodes%s", asked,
            TUTTI_MAX_RANKS, TUTTI_MAX_NODES, hosts > 1 ? "; it counts racks here" : "");
    return TUTTI_OK;
}

enum tutti_status tutti_topology_join_hosts(const struct tutti_topology *host,
                                            const struct tutti_cluster_network *network,
                                            struct tutti_figures *figures,
                                            struct tutti_topology **out, struct tutti_error *err)
{
    struct cluster cluster = {.machine = host, .network = network};
    TUTTI_TRY(count_copies(&cluster, err));
    if (network->hosts == 1)
        return name_host(host, network->names->names[0], out, err);
    if (has_nics(host))
        return join(cluster, figures, out, err);
    struct tutti_topology *with_nics;
    TUTTI_TRY(assume_nics(host, figures, &with_nics, err));
    cluster.machine = with_nics;
    enum tutti_status status = join(cluster, figures, out, err);
    tutti_topology_release(with_nics);
    return status;
}
