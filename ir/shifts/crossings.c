/* Counts the images of a send on each trunk. That takes time in proportion to the group's order, so
 * it is done once for each orbit of pairs of ports. */
#include "ir/switch_tree.h"
#include "support/array.h"
#include "support/random.h"

/* So many images take a few seconds. The ways that synthesis uses have a tenth as many. */
#define MOST_IMAGES (1 << 27)

static bool count_images(struct tutti_crossings *crossings, const struct tutti_shifts *shifts,
                         const int ports[2], struct tutti_crossing *crossing)
{
    for (int element = 0, most = -1; element < shifts->order; element++) {
        int from = tutti_shifts_move(shifts, element, ports[0]);
        int to = tutti_shifts_move(shifts, element, ports[1]);
        int trunks[TUTTI_MAX_TRUNKS], count = tutti_shifts_trunks(shifts, from, to, trunks);
        for (int i = 0; i < count; i++)
            if (crossings->images[trunks[i]]++ == 0)
                crossings->used[crossing->load_count++] = trunks[i];
        if (count > most) {
            most = count;
            crossing->farthest[0] = from;
            crossing->farthest[1] = to;
        }
    }
    crossing->loads = tutti_array_create(crossing->load_count, sizeof *crossing->loads);
    for (int i = 0; i < crossing->load_count; i++) {
        int link = crossings->used[i];
        if (crossing->loads)
            crossing->loads[i] = (struct tutti_trunk_load){link, crossings->images[link]};
        crossings->images[link] = 0;
    }
    return crossing->loads != NULL;
}

static enum tutti_status add_crossing(struct tutti_crossings *crossings,
                                      const struct tutti_shifts *shifts, const int ports[2],
                                      struct tutti_error *err)
{
    if (crossings->effort > MOST_IMAGES)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "its sends cross unequal leaves in more than %zu ways, which is the "
                          "limit at this size",
                          crossings->count);
    int links = shifts->topology->link_count;
    if (!crossings->images)
        crossings->images = tutti_array_create(2 * (size_t)links, sizeof *crossings->images);
    if (!crossings->images ||
        !TUTTI_RESERVE(crossings->all, crossings->capacity, crossings->count + 1))
        return tutti_fail_memory(err, "counting the load of links");
    crossings->used = crossings->images + links;
    struct tutti_crossing crossing = {0};
    if (!count_images(crossings, shifts, ports, &crossing))
        return tutti_fail_memory(err, "counting the load of links");
    crossings->all[crossings->count++] = crossing;
    crossings->effort += shifts->order + crossing.load_count;
    return TUTTI_OK;
}

/* Returns how many times the route enters the tree. */
static int find_ports(const struct tutti_switch_tree *tree, const struct tutti_route *route,
                      int ports[2])
{
    int entries = 0;
    for (int hop = 0; tree && hop < route->via_count; hop++) {
        if (!tutti_switch_tree_has(tree, route->via[hop]))
            continue;
        int previous = hop ? route->via[hop - 1] : route->source;
        if (!tutti_switch_tree_has(tree, previous)) {
            ports[0] = previous;
            entries++;
        }
        ports[1] = hop + 1 < route->via_count ? route->via[hop + 1] : route->destination;
    }
    return entries;
}

enum tutti_status tutti_crossings_find(struct tutti_crossings *crossings,
                                       const struct tutti_shifts *shifts,
                                       const struct tutti_route *route,
                                       const struct tutti_crossing **out, struct tutti_error *err)
{
    int ports[2] = {0, 0}, entries = find_ports(shifts->tree, route, ports);
    *out = NULL;
    if (entries == 0)
        return TUTTI_OK;
    if (entries > 1 || tutti_switch_tree_has(shifts->tree, route->source) ||
        tutti_switch_tree_has(shifts->tree, route->destination))
        return tutti_fail(err, TUTTI_ERR_INVALID,
                          "a send from %s enters the network twice, or ends in it, so it has no "
                          "images under unequal leaves",
                          shifts->topology->nodes[route->source].name);
    struct tutti_tree_place entry = shifts->tree->places[ports[0]];
    ports[0] = entry.first;
    ports[1] = tutti_shifts_move(shifts, tutti_shifts_subtract(shifts, 0, entry.element), ports[1]);
    uint32_t *number = tutti_counter_at(
        &crossings->numbers, tutti_hash_add(0, (uint64_t)ports[0] << 32 | (uint32_t)ports[1]));
    if (!number)
        return tutti_fail_memory(err, "counting the load of links");
    if (!*number) {
        TUTTI_TRY(add_crossing(crossings, shifts, ports, err));
        *number = (uint32_t)crossings->count;
    }
    *out = &crossings->all[*number - 1];
    return TUTTI_OK;
}

void tutti_crossings_free(struct tutti_crossings *crossings)
{
    for (size_t i = 0; i < crossings->count; i++)
        free(crossings->all[i].loads);
    free(crossings->all);
    free(crossings->images);
    tutti_counters_free(&crossings->numbers);
}
