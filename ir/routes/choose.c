/* Decides which routes each pair has. docs/concepts.md states the rules for users. */
#include <string.h>

#include "ir/hosts.h"
#include "ir/maxima.h"
#include "ir/policy.h"
#include "ir/routes/gateways.h"
#include "ir/routes/hosts.h"
#include "ir/routes/table.h"
#include "support/array.h"

struct candidate {
    int start, length; /* in the chooser's `links` */
    int64_t kb_per_s;
};

struct chooser {
    const struct tutti_topology *topology;
    struct tutti_routing routing;
    struct tutti_routes *routes;
    int choices_per_pair;
    bool *lacks_p2p, *lacks_gpudirect; /* by node; set only if it can reach a relay */
    struct tutti_gateways exits, entries;
    struct tutti_link_paths in_host, over_gpu_fabric, anywhere, in_network[TUTTI_MAX_GATEWAYS];
    size_t serial, *visited_by; /* by node: the serial of the last path that touched it */

    /* The pair whose routes are being listed. The first `fixed_count` candidates stay in front, and
     * the others are sorted by length and then bandwidth. */
    int source, destination;
    struct candidate candidates[TUTTI_MAX_ROUTES_PER_PAIR + 2];
    int candidate_count, fixed_count;
    int *links;
    size_t link_count, link_capacity;
};

/* Makes room to write one more path, and returns where. */
static int *open_path(struct chooser *c)
{
    size_t longest = 3 * (size_t)c->topology->node_count;
    return TUTTI_RESERVE(c->links, c->link_capacity, c->link_count + longest)
               ? c->links + c->link_count
               : NULL;
}

static struct candidate describe_path(const struct chooser *c, int length)
{
    struct candidate path = {(int)c->link_count, length, INT64_MAX};
    for (int i = 0; i < length; i++)
        path.kb_per_s =
            TUTTI_MIN(path.kb_per_s, c->topology->links[c->links[path.start + i]].kb_per_s);
    return path;
}

static void keep_path(struct chooser *c, struct candidate path)
{
    int at = c->candidate_count++;
    for (; at > c->fixed_count; at--) {
        struct candidate other = c->candidates[at - 1];
        if (other.length < path.length ||
            (other.length == path.length && other.kb_per_s >= path.kb_per_s))
            break;
        c->candidates[at] = other;
    }
    c->candidates[at] = path;
    c->link_count += path.length;
}

static bool is_new_and_simple(struct chooser *c, struct candidate path)
{
    const int *links = c->links + path.start;
    c->visited_by[c->source] = ++c->serial;
    for (int i = 0; i < path.length; i++) {
        size_t *visit = &c->visited_by[c->topology->links[links[i]].to];
        if (*visit == c->serial)
            return false;
        *visit = c->serial;
    }
    for (int i = 0; i < c->candidate_count; i++)
        if (c->candidates[i].length == path.length &&
            memcmp(c->links + c->candidates[i].start, links, path.length * sizeof *links) == 0)
            return false;
    return true;
}

static bool enters_third_host(const struct chooser *c, struct candidate path)
{
    const int *hosts = c->routing.hosts;
    for (int i = 1; i < path.length; i++) {
        int host = hosts[c->topology->links[c->links[path.start + i]].from];
        if (host != TUTTI_NONE && host != hosts[c->source] && host != hosts[c->destination])
            return true;
    }
    return false;
}

/* Where links state no kind, a path through a second switch may be a second network rail, which
 * software can choose, or PCIe beside an NVSwitch, which it cannot. This guesses which. */
static bool looks_like_rail(const struct chooser *c, struct candidate path)
{
    if (c->fixed_count == 0)
        return true;
    const struct tutti_node *here = &c->topology->nodes[c->source];
    bool joins_hosts = !tutti_nodes_may_share_host(here, &c->topology->nodes[c->destination]);
    struct candidate best = c->candidates[0];
    return path.length == best.length &&
           (path.kb_per_s == best.kb_per_s || joins_hosts || (path.length > 2 && !here->host));
}

static int copy_local_path(const struct tutti_gateways *gateways,
                           const struct tutti_gateway *gateway, int *links)
{
    for (int i = 0; i < gateway->path_length; i++)
        links[i] = gateways->local_paths[gateway->path_start + i];
    return gateway->path_length;
}

static bool try_gateways(struct chooser *c, int exit_choice, int entry_choice)
{
    const struct tutti_gateway *out = &c->exits.gateways[c->exits.start[c->source] + exit_choice];
    const struct tutti_gateway *in =
        &c->entries.gateways[c->entries.start[c->destination] + entry_choice];
    struct tutti_link_paths *network = &c->in_network[exit_choice];
    int *links = open_path(c);
    if (!links || (!network->routing &&
                   !tutti_link_paths_init(network, &c->routing, TUTTI_LINKS_IN_NETWORK, false)))
        return false;
    tutti_link_paths_search(network, out->node);
    bool stays_in_nic = in->node == out->node && out->kind == TUTTI_GATEWAY_NIC;
    if (tutti_link_paths_hops(network, in->node) == TUTTI_NONE || stays_in_nic)
        return true;

    int length = copy_local_path(&c->exits, out, links);
    length += tutti_link_paths_trace(network, in->node, links + length);
    length += copy_local_path(&c->entries, in, links + length);
    struct candidate path = describe_path(c, length);
    bool is_guess = out->kind == TUTTI_GATEWAY_GUESSED || in->kind == TUTTI_GATEWAY_GUESSED;
    if ((!is_guess || looks_like_rail(c, path)) && !enters_third_host(c, path) &&
        is_new_and_simple(c, path))
        keep_path(c, path);
    return true;
}

/* Goes through the matrix of exits by entries along its diagonals, so that a list that is cut short
 * still uses every NIC. Where it starts depends on the two nodes, so that GPUs which share NICs
 * prefer different ones. */
static bool add_network_routes(struct chooser *c)
{
    int exits = c->exits.start[c->source + 1] - c->exits.start[c->source];
    int entries = c->entries.start[c->destination + 1] - c->entries.start[c->destination];
    int wider = TUTTI_MAX(exits, entries);
    for (int i = 0; i < exits * entries; i++) {
        if (c->candidate_count - c->fixed_count >= c->choices_per_pair) {
            c->routes->has_every_choice = false;
            break;
        }
        int along = i % wider, across = along + i / wider;
        int exit_choice = (c->source + (exits == wider ? along : across)) % exits;
        int entry_choice = (c->destination + (exits == wider ? across : along)) % entries;
        if (!try_gateways(c, exit_choice, entry_choice))
            return false;
    }
    return true;
}

static bool is_allowed(const struct chooser *c, const int *links, int length)
{
    const struct tutti_node *nodes = c->topology->nodes;
    bool crosses_network = false;
    for (int i = 0; i < length; i++)
        crosses_network |= c->topology->links[links[i]].kind == TUTTI_LINK_NET;
    if (crosses_network)
        return !c->lacks_gpudirect[c->source] && !c->lacks_gpudirect[c->destination];
    return tutti_link_kind_is_gpu_fabric(c->topology->links[links[0]].kind) ||
           nodes[c->source].rank == TUTTI_NONE || nodes[c->destination].rank == TUTTI_NONE ||
           (!c->lacks_p2p[c->source] && !c->lacks_p2p[c->destination]);
}

static bool leaves_gpu_fabric(const struct chooser *c, const int *links, int length)
{
    for (int i = 0; i < length; i++) {
        enum tutti_link_kind kind = c->topology->links[links[i]].kind;
        if (kind != TUTTI_LINK_UNSTATED && !tutti_link_kind_is_gpu_fabric(kind))
            return true;
    }
    return false;
}

/* Writes the path that the hardware takes, and returns its length or TUTTI_NONE. GPUs that NVLink
 * or xGMI joins never take PCIe instead. */
static int trace_hardware_path(struct chooser *c, struct tutti_link_paths *paths, int *links)
{
    if (c->routing.rule == TUTTI_ROUTES_SHORTEST &&
        (links[0] = tutti_topology_find_link(c->topology, c->source, c->destination)) != TUTTI_NONE)
        return 1;
    tutti_link_paths_search(paths, c->source);
    int length = tutti_link_paths_trace(paths, c->destination, links);
    if (c->routing.rule == TUTTI_ROUTES_SHORTEST || !leaves_gpu_fabric(c, links, length))
        return length;
    tutti_link_paths_search(&c->over_gpu_fabric, c->source);
    int fabric_length = tutti_link_paths_trace(&c->over_gpu_fabric, c->destination, links);
    return fabric_length == TUTTI_NONE ? length : fabric_length;
}

static bool add_hardware_route(struct chooser *c, struct tutti_link_paths *paths)
{
    int *links = open_path(c);
    if (!links)
        return false;
    int length = trace_hardware_path(c, paths, links);
    if (length != TUTTI_NONE && is_allowed(c, links, length))
        keep_path(c, describe_path(c, length));
    c->fixed_count = c->candidate_count;
    return true;
}

/* A network link straight from one end to the other is one more choice of NICs. */
static bool add_direct_net_link(struct chooser *c)
{
    int *links = open_path(c);
    if (!links)
        return false;
    links[0] = tutti_topology_find_link(c->topology, c->source, c->destination);
    if (links[0] != TUTTI_NONE && c->topology->links[links[0]].kind == TUTTI_LINK_NET &&
        is_allowed(c, links, 1) && is_new_and_simple(c, describe_path(c, 1)))
        keep_path(c, describe_path(c, 1));
    return true;
}

static enum tutti_status add_pair(struct chooser *c, struct tutti_error *err)
{
    c->candidate_count = c->fixed_count = 0;
    c->link_count = 0;
    if (!add_hardware_route(c, &c->in_host) || !add_network_routes(c) || !add_direct_net_link(c) ||
        (c->candidate_count == 0 && !add_hardware_route(c, &c->anywhere)))
        return tutti_fail_memory(err, "listing routes");
    for (int i = 0; i < c->candidate_count; i++)
        TUTTI_TRY(tutti_routes_append(c->routes, c->links + c->candidates[i].start,
                                      c->candidates[i].length, err));
    return TUTTI_OK;
}

/* Without a relay in the topology, staging through memory is left to the driver. */
static void find_restrictions(struct chooser *c)
{
    const struct tutti_node *nodes = c->topology->nodes;
    for (int node = 0; node < c->topology->node_count; node++) {
        if (!nodes[node].no_p2p && !nodes[node].no_gpudirect)
            continue;
        tutti_link_paths_search(&c->in_host, node);
        bool has_relay = false;
        for (int i = 1; i < c->in_host.reached_count; i++)
            has_relay |= nodes[c->in_host.reached[i]].kind == TUTTI_NODE_RELAY;
        c->lacks_p2p[node] = has_relay && nodes[node].no_p2p;
        c->lacks_gpudirect[node] = has_relay && nodes[node].no_gpudirect;
    }
}

static bool find_hosts(const struct tutti_routing *routing)
{
    if (routing->rule == TUTTI_ROUTES_WIDEST)
        return tutti_topology_find_hosts(routing->topology, routing->hosts);
    for (int node = 0; node < routing->topology->node_count; node++)
        routing->hosts[node] = TUTTI_NONE;
    return true;
}

static bool prepare(struct chooser *c)
{
    const struct tutti_topology *topology = c->topology;
    c->routes = tutti_routes_open(topology);
    c->lacks_p2p = tutti_array_create(topology->node_count, sizeof *c->lacks_p2p);
    c->lacks_gpudirect = tutti_array_create(topology->node_count, sizeof *c->lacks_gpudirect);
    c->visited_by = tutti_array_create(topology->node_count, sizeof *c->visited_by);
    c->routing.hosts = tutti_array_create(topology->node_count, sizeof *c->routing.hosts);
    if (!c->routing.hosts || !find_hosts(&c->routing) || !c->routes || !c->lacks_p2p ||
        !c->lacks_gpudirect || !c->visited_by ||
        !tutti_link_paths_init(&c->in_host, &c->routing, TUTTI_LINKS_IN_HOST, false) ||
        !tutti_link_paths_init(&c->over_gpu_fabric, &c->routing, TUTTI_LINKS_GPU_FABRIC, false) ||
        !tutti_link_paths_init(&c->anywhere, &c->routing, TUTTI_LINKS_ALL, false))
        return false;
    find_restrictions(c);
    if (!tutti_gateways_find(&c->exits, &c->routing, false, c->lacks_gpudirect) ||
        !tutti_gateways_find(&c->entries, &c->routing, true, c->lacks_gpudirect))
        return false;
    if ((int64_t)c->exits.count * c->entries.count > TUTTI_FEW_GATEWAY_PAIRS &&
        (!tutti_gateways_keep_near(&c->exits, topology) ||
         !tutti_gateways_keep_near(&c->entries, topology)))
        return false;
    c->routes->has_every_choice = c->exits.is_complete && c->entries.is_complete;
    return true;
}

static void release(struct chooser *c)
{
    free(c->lacks_p2p);
    free(c->lacks_gpudirect);
    free(c->visited_by);
    free(c->links);
    free(c->routing.hosts);
    tutti_gateways_free(&c->exits);
    tutti_gateways_free(&c->entries);
    tutti_link_paths_free(&c->in_host);
    tutti_link_paths_free(&c->over_gpu_fabric);
    tutti_link_paths_free(&c->anywhere);
    for (int i = 0; i < TUTTI_MAX_GATEWAYS; i++)
        tutti_link_paths_free(&c->in_network[i]);
}

/* Refuses a machine with too many routes quickly, since counting the pairs is much faster than
 * listing their routes. */
static enum tutti_status check_pair_count(struct chooser *c, struct tutti_error *err)
{
    const struct tutti_topology *topology = c->topology;
    int pairs = 0;
    for (int rank = 0; rank < topology->rank_count && pairs <= TUTTI_MAX_ROUTES; rank++) {
        tutti_link_paths_search(&c->anywhere, topology->rank_nodes[rank]);
        for (int i = 1; i < c->anywhere.reached_count; i++)
            pairs += tutti_node_holds(&topology->nodes[c->anywhere.reached[i]]);
    }
    if (pairs > TUTTI_MAX_ROUTES)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "topology '%s' has more than the limit of %d routes", topology->name,
                          TUTTI_MAX_ROUTES);
    return TUTTI_OK;
}

static enum tutti_status add_source(struct chooser *c, int source, struct tutti_error *err)
{
    const struct tutti_topology *topology = c->topology;
    c->source = source;
    tutti_link_paths_search(&c->anywhere, source);
    for (c->destination = 0; c->destination < topology->node_count; c->destination++)
        if (tutti_link_paths_hops(&c->anywhere, c->destination) > 0 &&
            tutti_node_holds(&topology->nodes[c->destination]))
            TUTTI_TRY(add_pair(c, err));
    return TUTTI_OK;
}

static enum tutti_status add_all_pairs(struct chooser *c, struct tutti_error *err)
{
    const struct tutti_topology *topology = c->topology;
    if ((int64_t)topology->rank_count * topology->rank_count > TUTTI_MAX_ROUTES)
        TUTTI_TRY(check_pair_count(c, err));
    for (int node = 0; node < topology->node_count; node++)
        if (tutti_node_holds(&topology->nodes[node]))
            TUTTI_TRY(add_source(c, node, err));
    return TUTTI_OK;
}

static struct chooser chooser_for(const struct tutti_topology *topology, enum tutti_route_rule rule,
                                  int64_t pairs)
{
    int share = (int)(TUTTI_NETWORK_ROUTE_BUDGET / TUTTI_MAX(pairs, 1));
    return (struct chooser){
        .topology = topology,
        .routing = {topology, rule, NULL},
        .choices_per_pair = TUTTI_MIN(TUTTI_MAX(share, 1), TUTTI_MAX_ROUTES_PER_PAIR),
    };
}

enum tutti_status tutti_routes_create_by(const struct tutti_topology *topology,
                                         enum tutti_route_rule rule, struct tutti_routes **out,
                                         struct tutti_error *err)
{
    int64_t holders = tutti_topology_holder_count(topology);
    if (holders > TUTTI_MAX_HOLDERS)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "topology '%s' has more than the limit of %d nodes that hold chunks",
                          topology->name, TUTTI_MAX_HOLDERS);
    struct chooser chooser = chooser_for(topology, rule, holders * holders);
    enum tutti_status status =
        prepare(&chooser) ? add_all_pairs(&chooser, err) : tutti_fail_memory(err, "listing routes");
    release(&chooser);
    return tutti_routes_deliver(status, chooser.routes, out, err);
}

enum tutti_status tutti_routes_create_from(const struct tutti_topology *topology,
                                           const int *sources, int source_count,
                                           struct tutti_routes **out, struct tutti_error *err)
{
    struct chooser chooser =
        chooser_for(topology, TUTTI_ROUTES_WIDEST,
                    (int64_t)source_count * tutti_topology_holder_count(topology));
    enum tutti_status status =
        prepare(&chooser) ? TUTTI_OK : tutti_fail_memory(err, "listing routes");
    for (int i = 0; status == TUTTI_OK && i < source_count; i++)
        status = add_source(&chooser, sources[i], err);
    release(&chooser);
    return tutti_routes_deliver(status, chooser.routes, out, err);
}

static enum tutti_status add_host_of(struct chooser *c, int source, int *reached,
                                     struct tutti_error *err)
{
    c->source = source;
    tutti_link_paths_search(&c->in_host, source);
    int count = c->in_host.reached_count - 1;
    memcpy(reached, c->in_host.reached + 1, count * sizeof *reached);
    qsort(reached, count, sizeof *reached, tutti_compare_ints);
    for (int i = 0; i < count; i++) {
        c->destination = reached[i];
        c->candidate_count = c->fixed_count = 0;
        c->link_count = 0;
        if (tutti_node_holds(&c->topology->nodes[reached[i]]) &&
            !add_hardware_route(c, &c->in_host))
            return tutti_fail_memory(err, "listing routes");
        if (c->candidate_count)
            TUTTI_TRY(tutti_routes_append(c->routes, c->links, c->candidates[0].length, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_routes_create_in_hosts(const struct tutti_topology *topology,
                                               struct tutti_routes **out, struct tutti_error *err)
{
    struct chooser chooser = chooser_for(topology, TUTTI_ROUTES_WIDEST, 1);
    int *reached = tutti_array_create(topology->node_count, sizeof *reached);
    enum tutti_status status =
        reached && prepare(&chooser) ? TUTTI_OK : tutti_fail_memory(err, "listing routes");
    for (int node = 0; status == TUTTI_OK && node < topology->node_count; node++)
        if (tutti_node_holds(&topology->nodes[node]))
            status = add_host_of(&chooser, node, reached, err);
    free(reached);
    release(&chooser);
    return tutti_routes_deliver(status, chooser.routes, out, err);
}

enum tutti_status tutti_routes_create(const struct tutti_topology *topology,
                                      struct tutti_routes **out, struct tutti_error *err)
{
    return tutti_routes_create_by(topology, TUTTI_ROUTES_WIDEST, out, err);
}
