/* A machine with many NICs has routes only through the near ones, while a group of its ranks may
 * use any. Such a route is the way to a NIC, the way through the network and the way from a NIC,
 * and each of those depends on only part of the two addresses. */
#include "ir/routes/gateways.h"
#include "ir/routes/hosts.h"
#include "runtime/lower/placement.h"
#include "support/array.h"
#include "tools/emulator/paths.h"

static bool add_leg(struct paths *paths, struct path path, const int *links, int count)
{
    const struct tutti_topology *topology = paths->routes->topology;
    bool added = paths_add(paths, path) && paths_extend(paths, links, count);
    for (int i = 0; i < count; i++)
        for (int at = topology->limit_start[links[i]]; at < topology->limit_start[links[i] + 1];
             at++)
            added =
                added &&
                paths_extend(paths, &(int){topology->link_count + topology->link_limits[at]}, 1);
    return added;
}

static enum tutti_status add_gateway(struct paths *paths, int holder, enum leg leg,
                                     const struct tutti_gateways *gateways, int position,
                                     struct tutti_error *err)
{
    const struct tutti_gateway *gateway = &gateways->gateways[position];
    if (!tutti_connector_can_name_nic(paths->routes->topology, gateway->node))
        return TUTTI_OK;
    struct path path = {leg, leg + 1, .priority = holder};
    struct address_pattern *end = leg == LEG_EXIT ? &path.source : &path.destination;
    end->mask = UINT16_MAX;
    TUTTI_TRY(paths_address(paths, holder, gateway->node, ADDRESS_IS_FAR, &end->value, err));
    return add_leg(paths, path, gateways->local_paths + gateway->path_start, gateway->path_length)
               ? TUTTI_OK
               : tutti_fail_memory(err, "listing paths");
}

static enum tutti_status add_host_legs(struct paths *paths, const struct tutti_routing *routing,
                                       enum leg leg, struct tutti_error *err)
{
    struct tutti_gateways gateways = {0};
    bool *lacks_gpudirect = tutti_array_create(routing->topology->node_count, sizeof(bool));
    enum tutti_status status =
        lacks_gpudirect &&
                tutti_gateways_find(&gateways, routing, leg == LEG_ENTRY, lacks_gpudirect)
            ? TUTTI_OK
            : tutti_fail_memory(err, "listing paths");
    for (int holder = 0; status == TUTTI_OK && holder < paths->holder_count; holder++) {
        const int *start = &gateways.start[paths->holders[holder].node];
        for (int at = start[0]; status == TUTTI_OK && at < start[1]; at++)
            status = add_gateway(paths, holder, leg, &gateways, at, err);
    }
    tutti_gateways_free(&gateways);
    free(lacks_gpudirect);
    return status;
}

static bool add_network_legs(struct paths *paths, const struct tutti_routing *routing)
{
    struct tutti_link_paths network = {0};
    int *links = tutti_array_create(routing->topology->node_count, sizeof *links);
    bool added = links && tutti_link_paths_init(&network, routing, TUTTI_LINKS_IN_NETWORK, false);
    for (int from = 1; added && from <= paths->nic_count; from++) {
        tutti_link_paths_search(&network, paths->nics[from]);
        for (int to = 1; added && to <= paths->nic_count; to++) {
            struct path path = {LEG_NETWORK,
                                LEG_EXIT,
                                from,
                                {from + 1, ADDRESS_NIC},
                                .destination = {to + 1, ADDRESS_NIC}};
            if (tutti_link_paths_hops(&network, paths->nics[to]) > 0)
                added = add_leg(paths, path, links,
                                tutti_link_paths_trace(&network, paths->nics[to], links));
        }
    }
    tutti_link_paths_free(&network);
    free(links);
    return added &&
           paths_add(paths, (struct path){LEG_NETWORK, LEG_COUNT, .priority = PATHS_MOST_NICS + 1});
}

/* Sends to the three legs whatever names a NIC at both ends, and a far one at either. */
static bool divert(struct paths *paths)
{
    struct address_pattern any = {ADDRESS_HAS_NIC, ADDRESS_HAS_NIC},
                           far = {ADDRESS_IS_FAR, ADDRESS_IS_FAR};
    return paths_add(paths,
                     (struct path){LEG_WHOLE, LEG_NETWORK, .source = far, .destination = any}) &&
           paths_add(paths,
                     (struct path){LEG_WHOLE, LEG_NETWORK, .source = any, .destination = far});
}

enum tutti_status paths_add_far_nics(struct paths *paths, struct tutti_error *err)
{
    const struct tutti_topology *topology = paths->routes->topology;
    struct tutti_routing routing = {topology, TUTTI_ROUTES_WIDEST,
                                    tutti_array_create(topology->node_count, sizeof(int))};
    enum tutti_status status = routing.hosts && tutti_topology_find_hosts(topology, routing.hosts)
                                   ? TUTTI_OK
                                   : tutti_fail_memory(err, "listing paths");
    for (int leg = LEG_EXIT; status == TUTTI_OK && leg <= LEG_ENTRY; leg++)
        status = add_host_legs(paths, &routing, leg, err);
    if (status == TUTTI_OK && paths->longest[LEG_EXIT] &&
        !(add_network_legs(paths, &routing) && divert(paths)))
        status = tutti_fail_memory(err, "listing paths");
    free(routing.hosts);
    return status;
}
