#include "ir/routes/ports.h"

#include "ir/hosts.h"
#include "ir/routes/search.h"
#include "ir/support/array.h"

/* Further than this, a NIC belongs to some other host. */
enum { LONGEST_STUB = 16 };

struct survey {
    struct tutti_ports *ports;
    struct tutti_paths paths;
    bool *is_nic; /* by node */
};

static bool add_port(struct tutti_ports *ports, int holder, struct tutti_port port, const int *stub)
{
    if (ports->count - ports->start[holder] == TUTTI_MAX_PORTS) {
        ports->is_complete = false;
        return true;
    }
    if (!TUTTI_RESERVE(ports->ports, ports->port_capacity, ports->count + 1) ||
        !TUTTI_RESERVE(ports->stubs, ports->stub_capacity, ports->stub_count + LONGEST_STUB))
        return false;
    port.stub_start = (int)ports->stub_count;
    for (int i = 0; i < port.stub_length; i++)
        ports->stubs[ports->stub_count++] = stub[i];
    ports->ports[ports->count++] = port;
    return true;
}

static bool add_nics(struct survey *survey, int holder)
{
    struct tutti_paths *paths = &survey->paths;
    tutti_paths_search(paths, holder);
    for (int i = 1; i < paths->reached_count; i++) {
        int node = paths->reached[i], stub[LONGEST_STUB];
        if (!survey->is_nic[node] || paths->ends[node].hops > LONGEST_STUB)
            continue;
        struct tutti_port port = {node, TUTTI_PORT_NIC, 0, tutti_paths_trace(paths, node, stub)};
        bool is_behind_nic = false;
        for (int hop = 1; hop < port.stub_length; hop++)
            is_behind_nic |= survey->is_nic[paths->topology->links[stub[hop]].from];
        if (!is_behind_nic && !add_port(survey->ports, holder, port, stub))
            return false;
    }
    return true;
}

static bool add_wired(struct survey *survey, int holder, enum tutti_link_kind kind)
{
    const struct tutti_topology *topology = survey->paths.topology;
    struct tutti_port port = {holder,
                              kind == TUTTI_LINK_NET ? TUTTI_PORT_WIRED : TUTTI_PORT_GUESSED, 0, 0};
    /* An aggregator in a fabric is a switch of it, and chooses none of its links. */
    if (tutti_node_forwards(&topology->nodes[holder]))
        return !tutti_topology_has_link_kind(topology, holder, kind) ||
               add_port(survey->ports, holder, port, NULL);

    bool is_inbound = survey->paths.is_inbound;
    const int *start = is_inbound ? topology->in_start : topology->out_start;
    const int *links = is_inbound ? topology->in_links : topology->out_links;
    port.stub_length = 1;
    for (int at = start[holder]; at < start[holder + 1]; at++) {
        const struct tutti_link *link = &topology->links[links[at]];
        port.node = is_inbound ? link->from : link->to;
        if (link->kind == kind && tutti_node_forwards(&topology->nodes[port.node]) &&
            !add_port(survey->ports, holder, port, &links[at]))
            return false;
    }
    return true;
}

static bool add_ports_of(struct survey *survey, int holder)
{
    if (!add_wired(survey, holder, TUTTI_LINK_NET) || !add_nics(survey, holder))
        return false;
    return survey->ports->count > survey->ports->start[holder] ||
           add_wired(survey, holder, TUTTI_LINK_UNSTATED);
}

bool tutti_ports_find(struct tutti_ports *ports, const struct tutti_topology *topology,
                      bool is_inbound, const bool *is_cut_off)
{
    *ports = (struct tutti_ports){.is_complete = true};
    ports->start = tutti_array_create(topology->node_count + 1, sizeof *ports->start);
    struct survey survey = {.ports = ports};
    survey.is_nic = tutti_array_create(topology->node_count, sizeof *survey.is_nic);
    bool has_memory = tutti_paths_init(&survey.paths, topology, TUTTI_MEDIUM_HOST, is_inbound) &&
                      ports->start && survey.is_nic;
    for (int node = 0; has_memory && node < topology->node_count; node++)
        survey.is_nic[node] = tutti_topology_is_nic(topology, node);
    for (int node = 0; has_memory && node < topology->node_count; node++) {
        if (tutti_node_holds(&topology->nodes[node]) && !is_cut_off[node])
            has_memory = add_ports_of(&survey, node);
        ports->start[node + 1] = ports->count;
    }
    tutti_paths_free(&survey.paths);
    free(survey.is_nic);
    return has_memory;
}

bool tutti_ports_keep_near(struct tutti_ports *ports, const struct tutti_topology *topology)
{
    /* By NIC: its distance from the nearest rank, or 0 where there is none. */
    int *nearest = tutti_array_create(topology->node_count, sizeof *nearest);
    if (!nearest)
        return false;
    for (int rank = 0; rank < topology->rank_count; rank++) {
        const int *start = &ports->start[topology->rank_nodes[rank]];
        for (int at = start[0]; at < start[1]; at++) {
            struct tutti_port port = ports->ports[at];
            if (!nearest[port.node] || port.stub_length < nearest[port.node])
                nearest[port.node] = port.stub_length;
        }
    }
    int kept = 0;
    for (int node = 0, at = 0; node < topology->node_count; node++) {
        for (int shortest = 0; at < ports->start[node + 1]; at++) {
            struct tutti_port port = ports->ports[at];
            if (port.kind == TUTTI_PORT_NIC && !shortest)
                shortest = port.stub_length; /* they were found nearest first */
            if (port.kind != TUTTI_PORT_NIC || !nearest[port.node] ||
                port.stub_length <= TUTTI_MAX(shortest, nearest[port.node]))
                ports->ports[kept++] = port;
        }
        ports->start[node + 1] = kept;
    }
    ports->is_complete &= kept == ports->count;
    ports->count = kept;
    free(nearest);
    return true;
}

void tutti_ports_free(struct tutti_ports *ports)
{
    free(ports->start);
    free(ports->ports);
    free(ports->stubs);
}
