#include "ir/switch_tree.h"

#include "support/array.h"

static int parent_of(const struct tutti_topology *topology, const struct tutti_switch_tree *tree,
                     int node)
{
    return topology->links[tree->places[node].up].to;
}

static bool is_port(const struct tutti_switch_tree *tree, int node)
{
    return !tree->places[node].is_switch && tree->places[node].up != TUTTI_NONE;
}

/* Gives the neighbours of each switch their parent. `queue` has room for all nodes. */
static bool descend(const struct tutti_topology *topology, struct tutti_switch_tree *tree,
                    int *queue)
{
    queue[0] = tree->top;
    for (int head = 0, end = 1; head < end; head++) {
        int node = queue[head];
        for (int at = topology->out_start[node]; at < topology->out_start[node + 1]; at++) {
            int down = topology->out_links[at], child = topology->links[down].to;
            struct tutti_tree_place *place = &tree->places[child];
            if (down == tree->places[node].up)
                continue;
            if (child == tree->top || place->up != TUTTI_NONE)
                return false;
            place->up = tutti_topology_find_link(topology, child, node);
            place->down = down;
            place->depth = tree->places[node].depth + 1;
            if (place->up == TUTTI_NONE || place->depth > TUTTI_MAX_TRUNKS / 2)
                return false;
            if (place->is_switch)
                queue[end++] = child;
        }
    }
    return true;
}

/* A link that goes one way, or one at a switch that the top does not reach, is no part of it. */
static bool has_all_links(const struct tutti_topology *topology,
                          const struct tutti_switch_tree *tree)
{
    for (int link = 0; link < topology->link_count; link++) {
        const struct tutti_tree_place *from = &tree->places[topology->links[link].from],
                                      *to = &tree->places[topology->links[link].to];
        if ((from->is_switch || to->is_switch) && from->up != link && to->down != link)
            return false;
    }
    return true;
}

bool tutti_switch_tree_find(const struct tutti_topology *topology, int axis_count,
                            const int *images, struct tutti_switch_tree **out)
{
    struct tutti_switch_tree *tree =
        calloc(1, sizeof *tree + topology->node_count * sizeof *tree->places);
    int *queue = tutti_array_create(topology->node_count, sizeof *queue), switches = 0;
    bool has_memory = tree && queue;
    for (int node = 0; has_memory && node < topology->node_count; node++) {
        bool is_switch = topology->nodes[node].kind == TUTTI_NODE_SWITCH &&
                         topology->nodes[node].role == TUTTI_ROLE_NETWORK;
        for (int axis = 0; axis < axis_count; axis++)
            is_switch &= images[(size_t)axis * topology->node_count + node] == node;
        tree->places[node] =
            (struct tutti_tree_place){is_switch, TUTTI_NONE, TUTTI_NONE, 0, TUTTI_NONE, 0};
        if (is_switch && switches++ == 0)
            tree->top = node;
    }
    bool is_tree = switches > 1 && descend(topology, tree, queue) && has_all_links(topology, tree);
    *out = is_tree ? tree : NULL;
    if (!is_tree)
        free(tree);
    free(queue);
    return has_memory;
}

/* Returns whether the orbit has ports of several switches. */
static bool place_orbit(const struct tutti_shifts *shifts, struct tutti_switch_tree *tree,
                        int first, int *queue)
{
    const struct tutti_topology *topology = shifts->topology;
    bool changes_switch = false;
    tree->places[first].first = queue[0] = first;
    for (int head = 0, end = 1; head < end; head++) {
        int node = queue[head];
        changes_switch |= is_port(tree, node) &&
                          parent_of(topology, tree, node) != parent_of(topology, tree, first);
        for (int axis = shifts->axis_count - 1, shift = 1; axis >= 0;
             shift *= shifts->orders[axis--]) {
            int image = shifts->images[(size_t)axis * topology->node_count + node];
            if (tree->places[image].first != TUTTI_NONE)
                continue;
            tree->places[image].first = first;
            tree->places[image].element =
                tutti_shifts_add(shifts, tree->places[node].element, shift);
            queue[end++] = image;
        }
    }
    return changes_switch;
}

bool tutti_shifts_find_tree(struct tutti_shifts *shifts)
{
    const struct tutti_topology *topology = shifts->topology;
    struct tutti_switch_tree *tree;
    if (!tutti_switch_tree_find(topology, shifts->axis_count, shifts->images, &tree))
        return false;
    if (!tree)
        return true;
    int *queue = tutti_array_create(topology->node_count, sizeof *queue);
    bool is_needed = false, has_memory = queue != NULL;
    for (int node = 0; has_memory && node < topology->node_count; node++)
        if (is_port(tree, node) && tree->places[node].first == TUTTI_NONE)
            is_needed |= place_orbit(shifts, tree, node, queue);
    free(queue);
    if (is_needed)
        shifts->tree = tree;
    else
        free(tree);
    return has_memory;
}

int tutti_shifts_trunks(const struct tutti_shifts *shifts, int from, int to,
                        int trunks[static TUTTI_MAX_TRUNKS])
{
    const struct tutti_switch_tree *tree = shifts->tree;
    int ups = 0, downs = 0, last_first[TUTTI_MAX_TRUNKS / 2];
    from = parent_of(shifts->topology, tree, from);
    to = parent_of(shifts->topology, tree, to);
    while (from != to)
        if (tree->places[from].depth > tree->places[to].depth) {
            trunks[ups++] = tree->places[from].up;
            from = parent_of(shifts->topology, tree, from);
        } else {
            last_first[downs++] = tree->places[to].down;
            to = parent_of(shifts->topology, tree, to);
        }
    while (downs > 0)
        trunks[ups++] = last_first[--downs];
    return ups;
}

struct tutti_route tutti_shifts_move_route(const struct tutti_shifts *shifts, int element,
                                           const struct tutti_route *route, int *via)
{
    struct tutti_route image = {.source = tutti_shifts_move(shifts, element, route->source),
                                .destination =
                                    tutti_shifts_move(shifts, element, route->destination),
                                .via = via};
    for (int hop = 0; hop < route->via_count; hop++) {
        if (!tutti_switch_tree_has(shifts->tree, route->via[hop])) {
            via[image.via_count++] = tutti_shifts_move(shifts, element, route->via[hop]);
            continue;
        }
        bool is_last = hop + 1 == route->via_count;
        if (!is_last && tutti_switch_tree_has(shifts->tree, route->via[hop + 1]))
            continue;
        int from = image.via_count ? via[image.via_count - 1] : image.source;
        int to =
            is_last ? image.destination : tutti_shifts_move(shifts, element, route->via[hop + 1]);
        int trunks[TUTTI_MAX_TRUNKS], count = tutti_shifts_trunks(shifts, from, to, trunks);
        via[image.via_count++] = parent_of(shifts->topology, shifts->tree, from);
        for (int i = 0; i < count; i++)
            via[image.via_count++] = shifts->topology->links[trunks[i]].to;
    }
    return image;
}
