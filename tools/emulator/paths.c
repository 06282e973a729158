#include "tools/emulator/paths.h"

#include <string.h>

#include "runtime/lower/placement.h"
#include "runtime/transport/tcp/map.h"
#include "support/array.h"

bool paths_add(struct paths *paths, struct path path)
{
    if (!TUTTI_RESERVE(paths->items, paths->capacity, paths->count + 1))
        return false;
    path.first_resource = paths->resource_count;
    paths->items[paths->count++] = path;
    return true;
}

bool paths_extend(struct paths *paths, const int *resources, int count)
{
    struct path *path = &paths->items[paths->count - 1];
    if (!TUTTI_RESERVE(paths->resources, paths->resource_capacity, paths->resource_count + count))
        return false;
    for (int i = 0; i < count; i++) {
        paths->resources[paths->resource_count++] = resources[i];
        paths->used[resources[i]] = true;
    }
    path->resource_count += count;
    paths->longest[path->leg] = TUTTI_MAX(paths->longest[path->leg], path->resource_count);
    return true;
}

enum tutti_status paths_address(struct paths *paths, int holder, int nic, int flags,
                                uint16_t *address, struct tutti_error *err)
{
    int number = nic != TUTTI_NONE;
    while (number && number <= paths->nic_count && paths->nics[number] != nic)
        number++;
    if (number > PATHS_MOST_NICS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "at most %d NICs can be emulated", PATHS_MOST_NICS);
    paths->nics[number] = nic;
    paths->nic_count = TUTTI_MAX(paths->nic_count, number);
    uint16_t *own = &paths->holders[holder].addresses[number];
    if (!*own)
        *own = (number ? ADDRESS_HAS_NIC | flags : 0) | holder << 8 | (number + 1);
    *address = *own;
    return TUTTI_OK;
}

/* The only route of a pair needs its addresses, but no path besides the default. */
static enum tutti_status add_choice(struct paths *paths, struct path path,
                                    const struct tutti_route *route, bool is_only,
                                    struct tutti_error *err)
{
    const struct tutti_topology *topology = paths->routes->topology;
    struct tutti_connector connector = {.source_nic = TUTTI_NONE, .destination_nic = TUTTI_NONE};
    for (int i = 0; i < route->via_count; i++)
        if (tutti_connector_can_name_nic(topology, route->via[i]))
            tutti_connector_pass_nic(&connector, topology, i ? route->via[i - 1] : route->source,
                                     route->via[i]);
    TUTTI_TRY(paths_address(paths, path.source.value >> 8, connector.source_nic, 0,
                            &path.source.value, err));
    TUTTI_TRY(paths_address(paths, path.destination.value >> 8, connector.destination_nic, 0,
                            &path.destination.value, err));
    path.source.mask = path.destination.mask = UINT16_MAX;
    return is_only || (paths_add(paths, path) &&
                       paths_extend(paths, route->resources, route->resource_count))
               ? TUTTI_OK
               : tutti_fail_memory(err, "listing paths");
}

/* A program may send between ranks that no route joins. That data is then forwarded over the fewest
 * routes, and takes its share of each, so that no traffic escapes the rate limits. */
static bool add_default(struct paths *paths, struct path path, const int *sends)
{
    const struct tutti_routes *routes = paths->routes;
    const struct tutti_route *chain[PATHS_MOST_HOLDERS];
    int node = paths->holders[path.destination.value >> 8].node, length = sends[node];
    for (int hop = length; hop > 0; hop--) {
        int in = routes->in_start[node];
        while (sends[routes->routes[routes->in_routes[in]].source] != hop - 1)
            in++;
        int before = routes->routes[routes->in_routes[in]].source;
        chain[hop - 1] = tutti_routes_between(routes, before, node, NULL);
        node = before;
    }
    bool added = paths_add(paths, path);
    for (int hop = 0; added && hop < length; hop++)
        added = paths_extend(paths, chain[hop]->resources, chain[hop]->resource_count);
    return added;
}

static enum tutti_status add_paths_from(struct paths *paths, int source, int *sends,
                                        struct tutti_error *err)
{
    int node = paths->holders[source].node;
    TUTTI_TRY(tutti_routes_distances(paths->routes, node, sends, err));
    for (int destination = 0; destination < paths->holder_count; destination++) {
        if (destination == source)
            continue;
        struct path path = {LEG_WHOLE,
                            LEG_COUNT,
                            1 + source,
                            {source << 8, ADDRESS_HOLDER},
                            .destination = {destination << 8, ADDRESS_HOLDER}};
        int count;
        const struct tutti_route *choices =
            tutti_routes_between(paths->routes, node, paths->holders[destination].node, &count);
        for (int i = 0; choices && i < count; i++)
            TUTTI_TRY(add_choice(paths, path, &choices[i], count == 1, err));
        if (!add_default(paths, path, sends))
            return tutti_fail_memory(err, "listing paths");
    }
    return TUTTI_OK;
}

static enum tutti_status find_holders(const struct tutti_topology *topology, struct paths *paths,
                                      struct tutti_error *err)
{
    for (int node = 0; node < topology->node_count; node++) {
        if (strpbrk(topology->nodes[node].name, "\t\r\n"))
            return tutti_fail(err, TUTTI_ERR_INPUT, "node %d has a tab or a line end in its name",
                              node);
        if (!tutti_node_holds(&topology->nodes[node]))
            continue;
        if (paths->holder_count == PATHS_MOST_HOLDERS)
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "at most %d ranks, relays and aggregators can be emulated",
                              PATHS_MOST_HOLDERS);
        paths->holders[paths->holder_count].node = node;
        TUTTI_TRY(paths_address(paths, paths->holder_count++, TUTTI_NONE, 0, &(uint16_t){0}, err));
    }
    return TUTTI_OK;
}

enum tutti_status paths_create(const struct tutti_topology *topology, struct paths *paths,
                               struct tutti_error *err)
{
    TUTTI_TRY(find_holders(topology, paths, err));
    TUTTI_TRY(tutti_routes_create(topology, &paths->routes, err));
    paths->used = tutti_array_create(tutti_resource_count(topology), sizeof *paths->used);
    int *sends = tutti_array_create(topology->node_count, sizeof *sends);
    enum tutti_status status =
        paths->used && sends ? TUTTI_OK : tutti_fail_memory(err, "listing paths");
    for (int source = 0; status == TUTTI_OK && source < paths->holder_count; source++)
        status = add_paths_from(paths, source, sends, err);
    free(sends);
    TUTTI_TRY(status);
    for (int resource = 0; resource < tutti_resource_count(topology); resource++)
        paths->kb_per_s += paths->used[resource] ? tutti_resource_kb_per_s(topology, resource) : 0;
    return paths->routes->has_every_choice ? TUTTI_OK : paths_add_far_nics(paths, err);
}

void paths_release(struct paths *paths)
{
    tutti_routes_destroy(paths->routes);
    free(paths->items);
    free(paths->resources);
    free(paths->used);
}

static json_t *address_json(const struct paths *paths, int position, int nic)
{
    const struct tutti_node *nodes = paths->routes->topology->nodes;
    const struct holder *holder = &paths->holders[position];
    const struct tutti_node *node = &nodes[holder->node];
    json_t *json = json_pack("{so}", "address",
                             json_sprintf("127.1.%d.%d", holder->addresses[nic] >> 8,
                                          holder->addresses[nic] & ADDRESS_NIC));
    if (node->kind == TUTTI_NODE_RANK)
        tutti_json_set(&json, "rank", json_integer(node->rank));
    else
        tutti_json_set(&json, "node", tutti_json_text(node->name));
    if (nic)
        tutti_json_set(&json, "nic", tutti_json_text(nodes[paths->nics[nic]].name));
    return json;
}

enum tutti_status paths_write_map(const struct paths *paths, FILE *stream, struct tutti_error *err)
{
    json_t *addresses = json_array();
    for (int i = 0; i < paths->holder_count; i++)
        for (int nic = 0; nic <= paths->nic_count; nic++)
            if (paths->holders[i].addresses[nic])
                tutti_json_append(&addresses, address_json(paths, i, nic));
    json_t *map = json_pack("{ss si so}", "format", TUTTI_SOCKET_MAP_FORMAT, "version", 1,
                            "addresses", addresses);
    enum tutti_status status = tutti_json_write(stream, map, err);
    json_decref(map);
    return status;
}
