#include "algorithms/quotient/numbering.h"

#include "ir/routes/hosts.h"
#include "ir/shifts.h"
#include "support/array.h"
#include "support/sets.h"

struct keyed_rank {
    int group, within, rank;
};

static int compare_keys(const void *left, const void *right)
{
    const struct keyed_rank *a = left, *b = right;
    if (a->group != b->group)
        return a->group - b->group;
    return a->within != b->within ? a->within - b->within : a->rank - b->rank;
}

/* Brings together the ranks that the nodes up to a layer join, where the first of them is. `firsts`
 * is scratch space, by node. */
static void gather(const struct tutti_layers *layers, int layer, int *sets, int *firsts,
                   struct keyed_rank *keyed)
{
    const struct tutti_topology *topology = layers->topology;
    for (const struct tutti_link *link = topology->links;
         link < topology->links + topology->link_count; link++)
        if (TUTTI_MAX(layers->places[link->from].layer, layers->places[link->to].layer) == layer)
            tutti_sets_join(sets, link->from, link->to);
    for (int i = topology->rank_count - 1; i >= 0; i--)
        firsts[tutti_sets_find(sets, topology->rank_nodes[keyed[i].rank])] = i;
    for (int i = 0; i < topology->rank_count; i++) {
        keyed[i].group = firsts[tutti_sets_find(sets, topology->rank_nodes[keyed[i].rank])];
        keyed[i].within = i;
    }
    qsort(keyed, topology->rank_count, sizeof *keyed, compare_keys);
}

bool tutti_number_by_switches(const struct tutti_layers *layers, int *ranks)
{
    const struct tutti_topology *topology = layers->topology;
    struct keyed_rank *keyed = tutti_array_create(topology->rank_count, sizeof *keyed);
    int *sets = tutti_array_create(topology->node_count, sizeof *sets);
    int *by_node = tutti_array_create(topology->node_count, sizeof *by_node);
    bool has_memory = keyed && sets && by_node && tutti_topology_find_hosts(topology, by_node);
    if (has_memory) {
        for (int rank = 0; rank < topology->rank_count; rank++)
            keyed[rank] =
                (struct keyed_rank){by_node[topology->rank_nodes[rank]],
                                    TUTTI_MAX(tutti_topology_rank(topology, rank)->index, 0), rank};
        qsort(keyed, topology->rank_count, sizeof *keyed, compare_keys);
        tutti_sets_reset(sets, topology->node_count);
        int outermost = layers->places[layers->nodes[layers->count - 1]].layer;
        for (int layer = 0; layer <= TUTTI_MIN(outermost, TUTTI_QUOTIENT_MAX_LAYERS); layer++)
            gather(layers, layer, sets, by_node, keyed);
        for (int i = 0; i < topology->rank_count; i++)
            ranks[i] = keyed[i].rank;
    }
    free(keyed);
    free(sets);
    free(by_node);
    return has_memory;
}

/* Nodes are ranks here. Two links of different axes span a square, and two of one axis do not. A
 * side of 4 is itself a square, and is taken for two sides of 2. */
struct torus {
    const struct tutti_topology *topology;
    int *ranks;
    bool *is_placed;
    int count; /* placed so far: the whole of the first axes */
    int strides[TUTTI_MAX_AXES], axis_count;
};

/* The fourth corner of a square, or TUTTI_NONE. */
static int opposite_corner(const struct tutti_topology *t, int corner, int a, int b)
{
    if (a == b || tutti_topology_find_link(t, a, b) != TUTTI_NONE)
        return TUTTI_NONE;
    for (int at = t->out_start[a]; at < t->out_start[a + 1]; at++) {
        int other = t->links[t->out_links[at]].to;
        if (other != corner && tutti_topology_find_link(t, b, other) != TUTTI_NONE)
            return other;
    }
    return TUTTI_NONE;
}

/* The neighbour of `here` that is not yet placed and goes straight on from `before`. With no
 * `before`, any such neighbour starts a new axis. */
static int go_on(const struct torus *torus, int before, int here)
{
    const struct tutti_topology *t = torus->topology;
    for (int at = t->out_start[here]; at < t->out_start[here + 1]; at++) {
        int next = t->links[t->out_links[at]].to;
        if (!torus->is_placed[next] &&
            (before == TUTTI_NONE || opposite_corner(t, here, before, next) == TUTTI_NONE))
            return next;
    }
    return TUTTI_NONE;
}

/* Places one more copy of the first `stride` ranks, square by square from its first rank. */
static bool add_slice(struct torus *torus, int stride, int first)
{
    int *ranks = torus->ranks;
    for (int i = 0, axis = 0; i < stride; i++) {
        if (axis + 1 < torus->axis_count && i == torus->strides[axis + 1])
            axis++;
        int at = torus->count, back = torus->strides[axis];
        int rank = i == 0 ? first
                          : opposite_corner(torus->topology, ranks[at - stride - back],
                                            ranks[at - stride], ranks[at - back]);
        if (rank == TUTTI_NONE || torus->is_placed[rank])
            return false;
        torus->is_placed[rank] = true;
        ranks[torus->count++] = rank;
    }
    return true;
}

static bool add_axis(struct torus *torus)
{
    int stride = torus->count, before = TUTTI_NONE, here = torus->ranks[0];
    if (torus->axis_count == TUTTI_MAX_AXES)
        return false;
    torus->strides[torus->axis_count++] = stride;
    for (int next; (next = go_on(torus, before, here)) != TUTTI_NONE; before = here, here = next)
        if (!add_slice(torus, stride, next))
            return false;
    return torus->count > stride;
}

bool tutti_number_as_torus(const struct tutti_topology *topology, int *ranks)
{
    struct torus torus = {.topology = topology, .ranks = ranks, .count = 1};
    torus.is_placed = tutti_array_create(topology->rank_count, sizeof *torus.is_placed);
    if (!torus.is_placed)
        return false;
    ranks[0] = 0;
    torus.is_placed[0] = true;
    bool is_torus = true;
    for (int rank = 0; rank < topology->rank_count; rank++)
        is_torus &= topology->out_start[rank + 1] - topology->out_start[rank] <= 2 * TUTTI_MAX_AXES;
    while (is_torus && torus.count < topology->rank_count)
        is_torus = add_axis(&torus);
    for (int rank = 0; !is_torus && rank < topology->rank_count; rank++)
        ranks[rank] = rank;
    free(torus.is_placed);
    return true;
}
