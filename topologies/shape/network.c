#include "topologies/shape/network.h"

#include <math.h>
#include <stdio.h>

#include "support/array.h"
#include "topologies/generators.h"
#include "topologies/words.h"

/* A switch that has the ports of a range of hosts: those of one rail, or all for TUTTI_NONE. */
struct leaf {
    int node, rail, first_host, end_host;
};

static void connect_leaf(struct tutti_wiring *wiring, const struct tutti_network_ports *ports,
                         struct leaf leaf, int spine, double oversubscription)
{
    double total = 0;
    int end_copy = TUTTI_MIN((leaf.end_host - 1) / ports->hosts_per_copy + 1, ports->copies);
    for (int i = leaf.first_host / ports->hosts_per_copy * ports->ports_per_copy;
         i < end_copy * ports->ports_per_copy; i++) {
        const struct tutti_network_port *port = &ports->ports[i];
        if (port->host < leaf.first_host || port->host >= leaf.end_host ||
            (leaf.rail != TUTTI_NONE && port->rail != leaf.rail))
            continue;
        tutti_wiring_add_duplex(wiring, port->node, leaf.node, port->gb_per_s, TUTTI_LINK_NET);
        total += port->gb_per_s;
    }
    if (spine != TUTTI_NONE && total > 0)
        tutti_wiring_add_duplex(wiring, leaf.node, spine, total / oversubscription, TUTTI_LINK_NET);
}

static void add_switches(struct tutti_wiring *wiring, const struct tutti_cluster_network *network,
                         const struct tutti_network_ports *ports)
{
    const struct tutti_node like = tutti_switch_node(TUTTI_ROLE_NETWORK);
    double ratio = network->oversubscription;
    int hosts = ports->copies * ports->hosts_per_copy, rails = 0;
    int spine = ratio > 0 ? tutti_wiring_add_node(wiring, like, "spine") : TUTTI_NONE;
    for (int i = 0; i < ports->ports_per_copy; i++)
        rails = TUTTI_MAX(rails, ports->ports[i].rail + 1);
    if (network->by_rail) {
        for (int rail = 0; rail < rails; rail++) {
            int node = tutti_wiring_add_node(wiring, like, "rail%d", rail);
            connect_leaf(wiring, ports, (struct leaf){node, rail, 0, hosts}, spine, ratio);
        }
    } else if (spine != TUTTI_NONE) {
        int group = (int)tutti_wiring_assume(wiring, TUTTI_FIGURE_LEAF_HOSTS,
                                             ceil(ports->copies / 2.0) * ports->hosts_per_copy);
        for (int first = 0; first < hosts; first += group) {
            int node = tutti_wiring_add_node(wiring, like, "leaf%d", first / group);
            connect_leaf(wiring, ports, (struct leaf){node, TUTTI_NONE, first, first + group},
                         spine, ratio);
        }
    } else {
        int node = tutti_wiring_add_node(wiring, like, "network");
        connect_leaf(wiring, ports, (struct leaf){node, TUTTI_NONE, 0, hosts}, TUTTI_NONE, 0);
    }
}

bool tutti_network_is_switchless(const char *kind)
{
    const struct tutti_generator *generator = tutti_generator_find(kind);
    return generator && generator->can_join_hosts && !strchr(kind, '@');
}

/* The graph has a rank for each host. A mesh with no sides is a full one, as people who cable hosts
 * together use the word. */
static enum tutti_status generate_graph(const char *kind, int hosts, struct tutti_topology **out,
                                        struct tutti_error *err)
{
    char source[TUTTI_WORD_BYTES];
    struct tutti_figures figures = {0};
    if (strchr(kind, ':'))
        snprintf(source, sizeof source, "%s", kind);
    else
        snprintf(source, sizeof source, "%s:%d",
                 tutti_names_match(kind, "mesh") ? "full-mesh" : kind, hosts);
    enum tutti_status status =
        tutti_generator_run(tutti_generator_find(source), source, 1, &figures, out, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "--network %s", kind);
    return status;
}

/* Neighbours are counted from the next host on, so in a ring NIC 0 always faces the next host. In a
 * torus a link that wraps round counts as the others of its direction do, so that each NIC faces
 * the same way on every host. A torus lists each link forwards and then backwards. */
static int neighbour_key(const struct tutti_topology *graph, bool is_torus, int link)
{
    int hosts = graph->rank_count, offset = graph->links[link].to - graph->links[link].from;
    if (!is_torus)
        return (offset + hosts) % hosts;
    return link % 2 ? 2 * hosts - abs(offset) : abs(offset);
}

static int neighbour_position(const struct tutti_topology *graph, bool is_torus, int host,
                              int neighbour)
{
    int key = neighbour_key(graph, is_torus, tutti_topology_find_link(graph, host, neighbour)),
        position = 0;
    for (int at = graph->out_start[host]; at < graph->out_start[host + 1]; at++)
        position += neighbour_key(graph, is_torus, graph->out_links[at]) < key;
    return position;
}

/* A host's NICs go to its neighbours in turn, so that each neighbour gets some on every socket. */
static void add_cables(struct tutti_wiring *wiring, const struct tutti_topology *graph,
                       const struct tutti_network_ports *ports, int degree, bool is_torus)
{
    int count = ports->ports_per_copy, cables = count / degree;
    for (const struct tutti_link *link = graph->links; link < graph->links + graph->link_count;
         link++) {
        const struct tutti_network_port *from =
            &ports->ports[link->from * count +
                          neighbour_position(graph, is_torus, link->from, link->to)];
        const struct tutti_network_port *to =
            &ports->ports[link->to * count +
                          neighbour_position(graph, is_torus, link->to, link->from)];
        for (int i = 0; i < cables * degree; i += degree)
            tutti_wiring_add_link(wiring, from[i].node, to[i].node,
                                  fmin(from[i].gb_per_s, to[i].gb_per_s), TUTTI_LINK_NET);
    }
    tutti_wiring_add_note(wiring, "decided: %d cable%s between neighbouring hosts%s (--nics LIST)",
                          cables, cables == 1 ? "" : "s",
                          count % degree ? ", and the remaining NICs unused" : "");
}

static void add_switchless(struct tutti_wiring *wiring, const char *kind,
                           const struct tutti_network_ports *ports)
{
    struct tutti_topology *graph;
    wiring->status = generate_graph(kind, ports->copies, &graph, wiring->err);
    if (!tutti_wiring_ok(wiring))
        return;
    int degree = 1;
    for (int host = 0; host < graph->rank_count; host++)
        degree = TUTTI_MAX(degree, graph->out_start[host + 1] - graph->out_start[host]);
    if (graph->rank_count != ports->copies)
        tutti_wiring_refuse(wiring, "--network %s joins %d hosts, and --hosts gives %d", kind,
                            graph->rank_count, ports->copies);
    else if (degree > ports->ports_per_copy)
        tutti_wiring_refuse(wiring,
                            "--network %s: a host needs a NIC for each of its %d neighbours, and "
                            "has %d",
                            kind, degree, ports->ports_per_copy);
    else
        add_cables(wiring, graph, ports, degree,
                   tutti_generator_find(kind) == tutti_generator_find("torus"));
    tutti_topology_release(graph);
}

void tutti_wiring_add_network(struct tutti_wiring *wiring,
                              const struct tutti_cluster_network *network,
                              const struct tutti_network_ports *ports)
{
    if (!tutti_wiring_ok(wiring))
        return;
    if (network->switchless)
        add_switchless(wiring, network->switchless, ports);
    else
        add_switches(wiring, network, ports);
}
