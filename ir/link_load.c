#include "ir/link_load.h"

#include <string.h>

#include "ir/chunks.h"
#include "ir/shifts.h"
#include "support/array.h"

enum tutti_status tutti_link_load_init(struct tutti_link_load *load,
                                       const struct tutti_topology *topology,
                                       struct tutti_error *err)
{
    *load = (struct tutti_link_load){0};
    load->chunks = tutti_array_create(tutti_resource_count(topology), sizeof *load->chunks);
    load->used = tutti_array_create(tutti_resource_count(topology), sizeof *load->used);
    if (load->chunks && load->used)
        return TUTTI_OK;
    tutti_link_load_free(load);
    return tutti_fail_memory(err, "counting the load of links");
}

void tutti_link_load_free(struct tutti_link_load *load)
{
    free(load->chunks);
    free(load->used);
    free(load->path);
    tutti_crossings_free(&load->crossings);
    *load = (struct tutti_link_load){0};
}

static void add(struct tutti_link_load *load, int resource, int64_t chunks)
{
    if (load->chunks[resource] == 0)
        load->used[load->used_count++] = resource;
    load->chunks[resource] += chunks;
}

static void add_limits(struct tutti_link_load *load, const struct tutti_topology *topology)
{
    for (int i = 0, links = load->used_count; i < links; i++) {
        int link = load->used[i];
        for (int at = topology->limit_start[link]; at < topology->limit_start[link + 1]; at++)
            add(load, topology->link_count + topology->link_limits[at], load->chunks[link]);
    }
}

static void add_limit_shares(struct tutti_link_load *load, const struct tutti_shifts *shifts)
{
    for (int i = 0, links = load->used_count; i < links; i++) {
        int link = load->used[i], orbit = shifts->resource_orbits[link];
        for (int at = shifts->share_start[orbit]; at < shifts->share_start[orbit + 1]; at++)
            add(load, shifts->shares[at].resource, shifts->shares[at].links * load->chunks[link]);
    }
}

/* False if some image of the link is absent. */
static bool add_images(struct tutti_link_load *load, const struct tutti_shifts *shifts, int link)
{
    int orbit = shifts->resource_orbits[link];
    if (orbit != TUTTI_NONE &&
        !tutti_switch_tree_has_trunk(shifts->tree, &shifts->topology->links[link]))
        add(load, shifts->orbits[orbit].resource, shifts->orbits[orbit].weight);
    return orbit != TUTTI_NONE;
}

/* A send is as late as its farthest image, whose trunks replace its own in the path. */
static enum tutti_status add_trunks(struct tutti_link_load *load, const struct tutti_shifts *shifts,
                                    struct tutti_route route, int *links, struct tutti_error *err)
{
    const struct tutti_crossing *crossing;
    TUTTI_TRY(tutti_crossings_find(&load->crossings, shifts, &route, &crossing, err));
    if (!crossing)
        return TUTTI_OK;
    for (int i = 0; i < crossing->load_count; i++)
        add(load, crossing->loads[i].link, crossing->loads[i].images);
    int first = 1, end = route.via_count, trunks[TUTTI_MAX_TRUNKS];
    while (!tutti_switch_tree_has(shifts->tree, route.via[first - 1]))
        first++;
    while (!tutti_switch_tree_has(shifts->tree, route.via[end - 1]))
        end--;
    int count = tutti_shifts_trunks(shifts, crossing->farthest[0], crossing->farthest[1], trunks);
    memmove(load->path + first + count, load->path + end, (*links - end) * sizeof *trunks);
    memcpy(load->path + first, trunks, count * sizeof *trunks);
    *links += count - (end - first);
    return TUTTI_OK;
}

enum tutti_status tutti_link_load_measure(struct tutti_link_load *load,
                                          const struct tutti_algorithm *algorithm, int step,
                                          struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    while (load->used_count)
        load->chunks[load->used[--load->used_count]] = 0;

    for (size_t i = 0; i < algorithm->steps[step].send_count; i++) {
        const struct tutti_send *send = &algorithm->steps[step].sends[i];
        if (!TUTTI_RESERVE(load->path, load->path_capacity,
                           send->via_count + 1U + TUTTI_MAX_TRUNKS))
            return tutti_fail_memory(err, "counting the load of links");
        int64_t weight = tutti_chunk_weight(algorithm, send->chunk);
        for (int hop = 0; hop <= send->via_count; hop++) {
            int from = tutti_send_node(algorithm, send, hop);
            int to = tutti_send_node(algorithm, send, hop + 1);
            int link = tutti_topology_find_link(topology, from, to);
            if (link == TUTTI_NONE)
                return tutti_fail(err, TUTTI_ERR_INVALID, "step %d: no link from node %d to %d",
                                  step, from, to);
            if (!algorithm->shifts)
                add(load, link, weight);
            else if (!add_images(load, algorithm->shifts, link))
                return tutti_fail(err, TUTTI_ERR_INVALID,
                                  "step %d: the link from node %d to %d lacks an image", step, from,
                                  to);
            load->path[hop] = link;
        }
        int links = send->via_count + 1;
        if (algorithm->shifts)
            TUTTI_TRY(add_trunks(load, algorithm->shifts, tutti_send_route(algorithm, send), &links,
                                 err));
        if (load->send_us)
            load->send_us[i] = tutti_hardware_send_us(load->hardware, topology, load->path, links);
    }
    if (algorithm->shifts)
        add_limit_shares(load, algorithm->shifts);
    else
        add_limits(load, topology);
    return TUTTI_OK;
}
