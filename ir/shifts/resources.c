/* Links that are images of each other carry the same load. So do limits that have equally many
 * links of each such orbit, whether or not they are images of each other. */
#include "ir/shifts/resources.h"

#include "ir/switch_tree.h"
#include "support/array.h"
#include "support/groups.h"
#include "support/sets.h"

/* TUTTI_NONE if it is absent, or would give a send another latency. */
static int image_of(const struct tutti_shifts *shifts, int axis, int position)
{
    const struct tutti_topology *topology = shifts->topology;
    const struct tutti_link *link = &topology->links[position];
    const int *images = shifts->images + (size_t)axis * topology->node_count;
    int image = tutti_topology_find_link(topology, images[link->from], images[link->to]);
    bool enters = tutti_switch_tree_has(shifts->tree, link->to);
    if (enters != tutti_switch_tree_has(shifts->tree, link->from))
        image = enters ? shifts->tree->places[images[link->from]].up
                       : shifts->tree->places[images[link->to]].down;
    return image != TUTTI_NONE && topology->links[image].kind == link->kind &&
                   topology->links[image].latency_us == link->latency_us
               ? image
               : TUTTI_NONE;
}

/* The set of those that sends may not use is 0, so link l is member l + 1. */
static void join_images(const struct tutti_shifts *shifts, int *sets)
{
    int links = shifts->topology->link_count;
    tutti_sets_reset(sets, links + 1);
    for (int axis = 0; axis < shifts->axis_count; axis++)
        for (int link = 0; link < links; link++)
            tutti_sets_join(sets, link + 1, image_of(shifts, axis, link) + 1);
}

static bool group_links(struct tutti_shifts *shifts)
{
    const struct tutti_topology *topology = shifts->topology;
    int *sets = tutti_array_create(topology->link_count + 1, sizeof *sets);
    if (!sets)
        return false;
    join_images(shifts, sets);
    for (int link = 0; link < topology->link_count; link++) {
        int first = tutti_sets_find(sets, link + 1) - 1, *orbit = &shifts->resource_orbits[link];
        *orbit = first == TUTTI_NONE ? TUTTI_NONE
                 : first == link     ? shifts->orbit_count++
                                     : shifts->resource_orbits[first];
        if (*orbit == TUTTI_NONE)
            continue;
        struct tutti_resource_orbit *own = &shifts->orbits[*orbit];
        if (own->weight++ == 0 ||
            topology->links[link].kb_per_s < topology->links[own->resource].kb_per_s)
            own->resource = link;
    }
    shifts->link_orbit_count = shifts->orbit_count;
    for (int orbit = 0; orbit < shifts->orbit_count; orbit++)
        shifts->orbits[orbit].weight = shifts->order / TUTTI_MAX(shifts->orbits[orbit].weight, 1);
    free(sets);
    return true;
}

/* The orbits of a limit's usable links, in ascending order. */
struct content {
    int resource, count;
    int64_t kb_per_s;
    int *orbits;
};

static int compare_orbits(const struct content *a, const struct content *b)
{
    for (int i = 0; i < a->count && a->count == b->count; i++)
        if (a->orbits[i] != b->orbits[i])
            return a->orbits[i] - b->orbits[i];
    return a->count - b->count;
}

static int compare_contents(const void *left, const void *right)
{
    const struct content *a = left, *b = right;
    int order = compare_orbits(a, b);
    if (order == 0 && a->kb_per_s != b->kb_per_s)
        return a->kb_per_s < b->kb_per_s ? -1 : 1;
    return order ? order : a->resource - b->resource;
}

/* Leaves in `contents` the slowest limit of each orbit. */
static void group_limits(struct tutti_shifts *shifts, struct content *contents, int *orbits)
{
    const struct tutti_topology *topology = shifts->topology;
    for (int i = 0; i < topology->limit_count; i++) {
        const struct tutti_limit *limit = &topology->limits[i];
        contents[i] = (struct content){topology->link_count + i, 0, limit->kb_per_s, orbits};
        for (int at = 0; at < limit->link_count; at++)
            if (shifts->resource_orbits[limit->links[at]] != TUTTI_NONE)
                orbits[contents[i].count++] = shifts->resource_orbits[limit->links[at]];
        qsort(orbits, contents[i].count, sizeof *orbits, tutti_compare_ints);
        orbits += contents[i].count;
    }
    qsort(contents, topology->limit_count, sizeof *contents, compare_contents);
    for (int i = 0, kept = 0; i < topology->limit_count; i++) {
        struct content content = contents[i];
        if (kept == 0 || compare_orbits(&contents[kept - 1], &content) != 0) {
            contents[kept++] = content;
            shifts->orbits[shifts->orbit_count++].resource = content.resource;
        }
        shifts->resource_orbits[content.resource] = shifts->orbit_count - 1;
    }
}

/* Counts the shares of each orbit of links, or if there is room for them, places them. */
static void list_shares(struct tutti_shifts *shifts, const struct content *contents)
{
    for (int i = 0; i < shifts->orbit_count - shifts->link_orbit_count; i++)
        for (int first = 0, end = 0; first < contents[i].count; first = end) {
            int orbit = contents[i].orbits[first];
            while (end < contents[i].count && contents[i].orbits[end] == orbit)
                end++;
            int at = tutti_groups_place(shifts->share_start, orbit);
            if (shifts->shares)
                shifts->shares[at] = (struct tutti_limit_share){contents[i].resource, end - first};
        }
}

bool tutti_shifts_group_resources(struct tutti_shifts *shifts)
{
    const struct tutti_topology *topology = shifts->topology;
    int resources = tutti_resource_count(topology);
    shifts->resource_orbits = tutti_array_create(resources, sizeof *shifts->resource_orbits);
    shifts->orbits = tutti_array_create(resources, sizeof *shifts->orbits);
    if (!shifts->resource_orbits || !shifts->orbits || !group_links(shifts))
        return false;
    shifts->share_start = tutti_array_create(shifts->link_orbit_count + 1, sizeof(int));
    struct content *contents = tutti_array_create(topology->limit_count, sizeof *contents);
    int *orbits = tutti_array_create(topology->limit_start[topology->link_count], sizeof *orbits);
    if (shifts->share_start && contents && orbits) {
        group_limits(shifts, contents, orbits);
        list_shares(shifts, contents);
        int count = tutti_groups_open(shifts->share_start, shifts->link_orbit_count);
        shifts->shares = tutti_array_create(count, sizeof *shifts->shares);
        list_shares(shifts, contents);
    }
    free(contents);
    free(orbits);
    return shifts->shares != NULL;
}
