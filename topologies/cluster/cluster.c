#include "topologies/cluster/cluster.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "support/random.h"
#include "topologies/cluster/kinds.h"
#include "topologies/words.h"

struct placed_host {
    int machine; /* the host that comes first in its rack, or itself */
    int slot;
    bool is_chosen;
    /* For the first in a rack: by node of its kind, the cluster's node. NULL unless some host of
     * the rack is chosen. */
    int *nodes;
};

struct cluster {
    struct tutti_wiring wiring;
    struct tutti_source_request *request;
    struct tutti_cabling cabling;
    struct tutti_host_kinds kinds;
    struct placed_host *hosts;
    int *chosen, chosen_count; /* in the order of their ranks */
    int *switch_nodes;
};

bool tutti_text_is_cluster(const char *text)
{
    return tutti_is_slurm_topology(text) || tutti_is_ibnetdiscover(text);
}

static const struct tutti_host_kind *kind_of(const struct cluster *cluster, int host)
{
    int kind = cluster->kinds.members[host].kind;
    return kind == TUTTI_NONE ? NULL : &cluster->kinds.at[kind];
}

static int *nodes_of(const struct cluster *cluster, int host)
{
    return cluster->hosts[cluster->hosts[host].machine].nodes;
}

static void choose(struct cluster *cluster, int host)
{
    if (!cluster->hosts[host].is_chosen)
        cluster->chosen[cluster->chosen_count++] = host;
    cluster->hosts[host].is_chosen = true;
}

static void choose_by_name(struct cluster *cluster, const char *name, const char *whose)
{
    int host = tutti_cabling_find_host(&cluster->cabling, name);
    if (host == TUTTI_NONE)
        tutti_wiring_refuse(&cluster->wiring,
                            "%s host %.200s is not in it; the first that is, is %s", whose, name,
                            cluster->cabling.hosts->name);
    else if (!kind_of(cluster, host))
        tutti_wiring_refuse(&cluster->wiring, "%s host %.200s has no --machine", whose, name);
    else
        choose(cluster, host);
}

static void choose_hosts(struct cluster *cluster)
{
    const struct tutti_source_request *request = cluster->request;
    const char *job = request->options->host_list ? NULL : request->options->job_hosts;
    for (size_t i = 0; i < request->names.count; i++)
        choose_by_name(cluster, request->names.names[i], "the");
    char name[TUTTI_WORD_BYTES];
    while (tutti_words_next(&job, name))
        choose_by_name(cluster, name, "the job's");
    if (cluster->chosen_count || !tutti_wiring_ok(&cluster->wiring))
        return;
    int wanted = request->network.hosts, all = cluster->cabling.host_count;
    for (int host = 0; host < all && (!wanted || cluster->chosen_count < wanted); host++)
        if (kind_of(cluster, host))
            choose(cluster, host);
    if (cluster->chosen_count < wanted)
        tutti_wiring_refuse(&cluster->wiring, "--hosts %d: it has only %d", wanted,
                            cluster->chosen_count);
    if (!wanted && cluster->chosen_count < all)
        tutti_wiring_add_note(&cluster->wiring,
                              "decided: %d of the %d hosts have no --machine, and are left out",
                              all - cluster->chosen_count, all);
}

/* Hosts fill racks in the order of their block, or else of their list in --machine. */
static void place_hosts(struct cluster *cluster)
{
    struct tutti_counters counters = {0};
    for (int host = 0; host < cluster->cabling.host_count && tutti_wiring_ok(&cluster->wiring);
         host++) {
        const struct tutti_host_kind *kind = kind_of(cluster, host);
        const struct tutti_kind_member *member = &cluster->kinds.members[host];
        int block = cluster->cabling.hosts[host].block;
        cluster->hosts[host].machine = host;
        if (!kind || kind->slot_count == 1)
            continue;
        if (!block && member->position >= kind->slot_count && !kind->is_listed)
            tutti_wiring_refuse(&cluster->wiring,
                                "nothing says which hosts share a rack of %.200s; name them rack "
                                "by rack, as in --machine 'r[1-2]n[01-%d]=%.200s'",
                                kind->source, kind->slot_count, kind->source);
        uint64_t group = tutti_hash_add(member->kind, block);
        uint32_t *earlier = tutti_counter_at(&counters, group);
        int position = block && earlier ? (int)(*earlier)++ : member->position;
        uint32_t *first =
            tutti_counter_at(&counters, tutti_hash_add(group, position / kind->slot_count));
        if (!earlier || !first) {
            cluster->wiring.status = tutti_fail_memory(cluster->wiring.err, "filling racks");
            break;
        }
        *first = *first ? *first : (uint32_t)host + 1;
        cluster->hosts[host].machine = (int)*first - 1;
        cluster->hosts[host].slot = position % kind->slot_count;
    }
    tutti_counters_free(&counters);
}

static void check_size(struct cluster *cluster)
{
    int64_t ranks = 0, nodes = 0;
    for (int i = 0; i < cluster->chosen_count; i++) {
        const struct tutti_host_kind *kind = kind_of(cluster, cluster->chosen[i]);
        ranks += kind->pair->rank_count / 2 / kind->slot_count;
        nodes += kind->pair->node_count / 2 / kind->slot_count;
    }
    if (ranks > TUTTI_MAX_RANKS || nodes > TUTTI_MAX_NODES)
        tutti_wiring_refuse(
            &cluster->wiring,
            "past the limit of %d ranks or of %d nodes; choose some hosts with --hosts",
            TUTTI_MAX_RANKS, TUTTI_MAX_NODES);
}

/* Ranks come first, so that a rank's node is also its number. */
static void copy_nodes(struct cluster *cluster, int host, bool ranks)
{
    const struct tutti_host_kind *kind = kind_of(cluster, host);
    const struct tutti_topology *pair = kind->pair;
    struct placed_host *placed = &cluster->hosts[host], *first = &cluster->hosts[placed->machine];
    if (!first->nodes &&
        (first->nodes = tutti_wiring_allocate(&cluster->wiring, pair->node_count, sizeof(int))))
        for (int node = 0; node < pair->node_count; node++)
            first->nodes[node] = TUTTI_NONE;
    for (int node = 0; first->nodes && node < pair->node_count; node++) {
        struct tutti_node like = pair->nodes[node];
        bool is_shared = kind->slots[node] == TUTTI_SLOT_SHARED;
        if ((like.kind == TUTTI_NODE_RANK) != ranks || first->nodes[node] != TUTTI_NONE ||
            (!is_shared && kind->slots[node] != placed->slot))
            continue;
        char *name = cluster->cabling.hosts[is_shared ? placed->machine : host].name;
        like.host = is_shared ? NULL : name;
        if (like.owner != TUTTI_NONE)
            like.owner = first->nodes[pair->rank_nodes[like.owner]];
        first->nodes[node] =
            tutti_wiring_add_node(&cluster->wiring, like, "%s%s%s", is_shared ? "rack." : "", name,
                                  strchr(like.name, '/'));
    }
}

static void copy_machines(struct cluster *cluster)
{
    struct tutti_wiring *wiring = &cluster->wiring;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < cluster->chosen_count && tutti_wiring_ok(wiring); i++)
            copy_nodes(cluster, cluster->chosen[i], pass == 0);
    bool is_noted[TUTTI_MAX_HOST_KINDS] = {0};
    for (int host = 0; host < cluster->cabling.host_count && tutti_wiring_ok(wiring); host++) {
        if (!cluster->hosts[host].nodes)
            continue;
        const struct tutti_topology *pair = kind_of(cluster, host)->pair;
        char prefix[TUTTI_HOST_NAME_BYTES + 1];
        snprintf(prefix, sizeof prefix, "%s/", cluster->cabling.hosts[host].name);
        tutti_wiring_copy_links(wiring, pair, cluster->hosts[host].nodes, NULL, prefix);
        for (int i = 0; i < pair->note_count && !is_noted[cluster->kinds.members[host].kind]; i++)
            if (!strstr(pair->notes[i], "--hosts"))
                tutti_wiring_add_note(wiring, "%s", pair->notes[i]);
        is_noted[cluster->kinds.members[host].kind] = true;
    }
}

/* In a tree, a host's NICs go to its leaves in turn. Returns what those of one port could carry,
 * and with a `share` of that above 0 also links them. */
static double deal_nics(struct cluster *cluster, int port, int position, int ports, double share)
{
    int host = cluster->cabling.ports[port].host, count = 0;
    const struct tutti_host_kind *kind = kind_of(cluster, host);
    double gb_per_s = 0;
    for (int i = 0; kind && i < kind->nic_count; i++) {
        const struct tutti_kind_nic *nic = &kind->nics[i];
        if (kind->slots[nic->node] != cluster->hosts[host].slot || count++ % ports != position)
            continue;
        gb_per_s += nic->gb_per_s;
        if (share > 0)
            tutti_wiring_add_duplex(&cluster->wiring, nodes_of(cluster, host)[nic->node],
                                    cluster->switch_nodes[cluster->cabling.ports[port].to_switch],
                                    nic->gb_per_s * share, TUTTI_LINK_NET);
    }
    return gb_per_s;
}

/* Gives the host's ports their rates, or once the tree has been rated links its NICs. */
static void visit_leaves(struct cluster *cluster, int host, bool links)
{
    struct tutti_host_port *ports = cluster->cabling.ports;
    int first = cluster->cabling.hosts[host].first_port, count = 0;
    for (int port = first; port != TUTTI_NONE; port = ports[port].next)
        count++;
    for (int port = first, position = 0; port != TUTTI_NONE; port = ports[port].next, position++) {
        double gb_per_s = deal_nics(cluster, port, position, count, 0);
        if (!links)
            ports[port].gb_per_s = gb_per_s;
        else if (gb_per_s > 0)
            deal_nics(cluster, port, position, count, ports[port].gb_per_s / gb_per_s);
    }
}

/* The hosts that are left out still have their share of the uplinks. One whose machine is unknown
 * counts as the fastest. */
static void rate_tree(struct cluster *cluster)
{
    struct tutti_cabling *cabling = &cluster->cabling;
    double fastest = 0;
    for (int host = 0; host < cabling->host_count; host++)
        visit_leaves(cluster, host, false);
    for (int port = 0; port < cabling->port_count; port++)
        fastest = fmax(fastest, cabling->ports[port].gb_per_s);
    for (int port = 0; port < cabling->port_count; port++)
        if (!kind_of(cluster, cabling->ports[port].host))
            cabling->ports[port].gb_per_s = fastest;
    tutti_cabling_rate_tree(cabling, cluster->request->network.oversubscription);
}

static const struct tutti_kind_nic *nic_of(const struct cluster *cluster,
                                           const struct tutti_host_port *port)
{
    const struct placed_host *host = &cluster->hosts[port->host];
    return host->is_chosen
               ? tutti_host_kind_find_nic(kind_of(cluster, port->host), host->slot, port->device)
               : NULL;
}

/* The NIC takes the device's name, by which the runtime finds it. */
static void plug_in(struct cluster *cluster, const struct tutti_host_port *port)
{
    struct tutti_wiring *wiring = &cluster->wiring;
    const struct tutti_host_port *far =
        port->to_port == TUTTI_NONE ? NULL : &cluster->cabling.ports[port->to_port];
    const struct tutti_kind_nic *nic = nic_of(cluster, port),
                                *far_nic = far ? nic_of(cluster, far) : NULL;
    if (!nic || (far && !far_nic) || !tutti_wiring_ok(wiring))
        return;
    int node = nodes_of(cluster, port->host)[nic->node];
    char **device = &wiring->topology->nodes[node].device;
    if (!port->is_device_guessed) {
        free(*device);
        if (!(*device = strdup(port->device)))
            wiring->status = tutti_fail_memory(wiring->err, "naming a NIC");
    }
    double gb_per_s = tutti_wiring_stated(wiring, TUTTI_FIGURE_NIC, port->gb_per_s, nic->gb_per_s);
    if (far)
        tutti_wiring_add_link(wiring, node, nodes_of(cluster, far->host)[far_nic->node], gb_per_s,
                              TUTTI_LINK_NET);
    else
        tutti_wiring_add_duplex(wiring, node, cluster->switch_nodes[port->to_switch], gb_per_s,
                                TUTTI_LINK_NET);
}

static void connect_hosts(struct cluster *cluster)
{
    struct tutti_cabling *cabling = &cluster->cabling;
    bool *is_used = tutti_wiring_allocate(&cluster->wiring, cabling->switch_count, sizeof *is_used);
    cluster->switch_nodes =
        tutti_wiring_allocate(&cluster->wiring, cabling->switch_count, sizeof(int));
    if (is_used && cluster->switch_nodes && !cabling->lists_nics)
        rate_tree(cluster);
    for (int i = 0; is_used && i < cabling->port_count; i++) {
        const struct tutti_host_port *port = &cabling->ports[i];
        if (port->to_switch != TUTTI_NONE && cluster->hosts[port->host].is_chosen)
            is_used[port->to_switch] |=
                cabling->lists_nics ? nic_of(cluster, port) != NULL : port->gb_per_s > 0;
    }
    tutti_cabling_wire_switches(cabling, is_used, cluster->switch_nodes);
    free(is_used);
    for (int i = 0; i < cluster->chosen_count && tutti_wiring_ok(&cluster->wiring); i++) {
        int host = cluster->chosen[i];
        if (!cabling->lists_nics)
            visit_leaves(cluster, host, true);
        for (int at = cabling->hosts[host].first_port; cabling->lists_nics && at != TUTTI_NONE;
             at = cabling->ports[at].next)
            plug_in(cluster, &cabling->ports[at]);
    }
}

static void read_cabling(struct cluster *cluster, char *text)
{
    const struct tutti_source_options *options = cluster->request->options;
    struct tutti_cabling *cabling = &cluster->cabling;
    (tutti_is_slurm_topology(text) ? tutti_cabling_read_slurm
                                   : tutti_cabling_read_ibnetdiscover)(cabling, text);
    if (cabling->host_count == 0)
        tutti_wiring_refuse(&cluster->wiring, "it lists no host");
    if (cabling->port_count == 0)
        tutti_wiring_refuse(&cluster->wiring, "it shows no cable to any host");
    if (options->network || (options->oversubscribe && cabling->lists_nics))
        tutti_wiring_refuse(&cluster->wiring, "--%s does not apply, as this states the network",
                            options->network ? "network" : "oversubscribe");
    cluster->hosts =
        tutti_wiring_allocate(&cluster->wiring, cabling->host_count, sizeof *cluster->hosts);
    cluster->chosen = tutti_wiring_allocate(&cluster->wiring, cabling->host_count, sizeof(int));
}

static void open_kinds(struct cluster *cluster)
{
    tutti_host_kinds_open(&cluster->kinds, &cluster->cabling, cluster->request);
}

enum tutti_status tutti_cluster_import(const char *text, size_t length, const char *name,
                                       struct tutti_source_request *request,
                                       struct tutti_topology **out, struct tutti_error *err)
{
    static void (*const steps[])(struct cluster *) = {open_kinds,  choose_hosts,  check_size,
                                                      place_hosts, copy_machines, connect_hosts};
    struct cluster *cluster = calloc(1, sizeof *cluster);
    char *copy = tutti_text_with_plain_spaces(text, length);
    enum tutti_status status =
        cluster && copy ? TUTTI_OK : tutti_fail_memory(err, "reading a cluster");
    if (cluster && copy) {
        cluster->wiring = tutti_wiring_begin(name, &request->figures, err);
        cluster->request = request;
        cluster->cabling.wiring = &cluster->wiring;
        read_cabling(cluster, copy);
        for (size_t i = 0; i < TUTTI_LENGTH(steps) && tutti_wiring_ok(&cluster->wiring); i++)
            steps[i](cluster);
        status = tutti_wiring_end(&cluster->wiring, out);
        for (int host = 0; cluster->hosts && host < cluster->cabling.host_count; host++)
            free(cluster->hosts[host].nodes);
        free(cluster->hosts);
        free(cluster->chosen);
        free(cluster->switch_nodes);
        tutti_host_kinds_release(&cluster->kinds);
        tutti_cabling_release(&cluster->cabling);
    }
    free(cluster);
    free(copy);
    request->network = (struct tutti_cluster_network){0};
    request->is_imported = request->is_cluster = true;
    return status;
}
