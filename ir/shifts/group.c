/* Checks that some permutations of the nodes generate a product of cyclic groups that moves every
 * rank, and tabulates its action. */
#include <string.h>

#include "ir/shifts/resources.h"
#include "ir/switch_tree.h"
#include "support/array.h"

struct tutti_cycle_place {
    int start, length; /* of a node's cycle, in the axis's part of `cycles` */
    int position;      /* within that cycle */
};

static size_t axis_start(const struct tutti_shifts *shifts, int axis)
{
    return (size_t)axis * shifts->topology->node_count;
}

static enum tutti_status check_images(const struct tutti_shifts *shifts, int axis,
                                      struct tutti_error *err)
{
    const struct tutti_topology *topology = shifts->topology;
    const int *images = shifts->images + axis_start(shifts, axis);
    for (int node = 0; node < topology->node_count; node++) {
        const struct tutti_node *from = &topology->nodes[node];
        if (images[node] < 0 || images[node] >= topology->node_count)
            return tutti_fail(err, TUTTI_ERR_INVALID, "it takes %s to the unknown node %d",
                              from->name, images[node]);
        const struct tutti_node *to = &topology->nodes[images[node]];
        if (from->kind != to->kind || from->role != to->role)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "it takes %s to %s, which has another kind or role", from->name,
                              to->name);
    }
    return TUTTI_OK;
}

static enum tutti_status find_cycles(struct tutti_shifts *shifts, int axis, struct tutti_error *err)
{
    const struct tutti_topology *topology = shifts->topology;
    const int *images = shifts->images + axis_start(shifts, axis);
    struct tutti_cycle_place *places = shifts->places + axis_start(shifts, axis);
    int *cycles = shifts->cycles + axis_start(shifts, axis), end = 0;
    for (int first = 0; first < topology->node_count; first++) {
        if (places[first].length)
            continue;
        int start = end, node = first;
        for (; !places[node].length; node = images[node]) {
            places[node] = (struct tutti_cycle_place){start, 1, end - start};
            cycles[end++] = node;
        }
        if (node != first)
            return tutti_fail(err, TUTTI_ERR_INVALID, "it takes two nodes to %s",
                              topology->nodes[node].name);
        for (int at = start; at < end; at++)
            places[cycles[at]].length = end - start;
    }
    return TUTTI_OK;
}

static enum tutti_status find_order(struct tutti_shifts *shifts, int axis, struct tutti_error *err)
{
    const struct tutti_topology *topology = shifts->topology;
    const struct tutti_cycle_place *places = shifts->places + axis_start(shifts, axis);
    int order = shifts->orders[axis] = places[topology->rank_nodes[0]].length;
    for (int node = 0; node < topology->node_count; node++)
        if (order % places[node].length)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "rank 0 is back in its place after %d shifts, and %s is not", order,
                              topology->nodes[node].name);
    if ((int64_t)order * shifts->order > topology->rank_count)
        return tutti_fail(err, TUTTI_ERR_INVALID, "the axes make more shifts than there are ranks");
    shifts->order *= order;
    return TUTTI_OK;
}

static enum tutti_status check_commutes(const struct tutti_shifts *shifts, int axis,
                                        struct tutti_error *err)
{
    const int *own = shifts->images + axis_start(shifts, axis);
    for (int earlier = 0; earlier < axis; earlier++) {
        const int *other = shifts->images + axis_start(shifts, earlier);
        for (int node = 0; node < shifts->topology->node_count; node++)
            if (own[other[node]] != other[own[node]])
                return tutti_fail(err, TUTTI_ERR_INVALID,
                                  "where it and axis %d take %s depends on which comes first",
                                  earlier, shifts->topology->nodes[node].name);
    }
    return TUTTI_OK;
}

static enum tutti_status add_axis(struct tutti_shifts *shifts, int axis, struct tutti_error *err)
{
    TUTTI_TRY(check_images(shifts, axis, err));
    TUTTI_TRY(find_cycles(shifts, axis, err));
    TUTTI_TRY(check_commutes(shifts, axis, err));
    return find_order(shifts, axis, err);
}

static enum tutti_status group_ranks(struct tutti_shifts *shifts, struct tutti_error *err)
{
    const struct tutti_topology *topology = shifts->topology;
    for (int rank = 0; rank < topology->rank_count; rank++)
        shifts->rank_orbits[rank] = TUTTI_NONE;
    for (int leader = 0, placed = 0; leader < topology->rank_count; leader++) {
        if (shifts->rank_orbits[leader] != TUTTI_NONE)
            continue;
        for (int element = 0; element < shifts->order; element++) {
            int node = tutti_shifts_move(shifts, element, topology->rank_nodes[leader]);
            int rank = topology->nodes[node].rank;
            if (shifts->rank_orbits[rank] != TUTTI_NONE)
                return tutti_fail(err, TUTTI_ERR_INVALID,
                                  "symmetry: two different shifts take rank %d to rank %d", leader,
                                  rank);
            shifts->rank_orbits[rank] = shifts->rank_orbit_count;
            shifts->rank_elements[rank] = element;
            shifts->orbit_ranks[placed++] = rank;
        }
        shifts->leaders[shifts->rank_orbit_count++] = leader;
    }
    return TUTTI_OK;
}

static enum tutti_status tabulate(struct tutti_shifts *shifts, const int *images,
                                  struct tutti_error *err)
{
    size_t size = axis_start(shifts, shifts->axis_count), ranks = shifts->topology->rank_count;
    shifts->images = tutti_array_create(size, sizeof *shifts->images);
    shifts->cycles = tutti_array_create(size, sizeof *shifts->cycles);
    shifts->places = tutti_array_create(size, sizeof *shifts->places);
    shifts->leaders = tutti_array_create(ranks, sizeof *shifts->leaders);
    shifts->rank_orbits = tutti_array_create(ranks, sizeof *shifts->rank_orbits);
    shifts->rank_elements = tutti_array_create(ranks, sizeof *shifts->rank_elements);
    shifts->orbit_ranks = tutti_array_create(ranks, sizeof *shifts->orbit_ranks);
    if (!shifts->images || !shifts->cycles || !shifts->places || !shifts->leaders ||
        !shifts->rank_orbits || !shifts->rank_elements || !shifts->orbit_ranks)
        return tutti_fail_memory(err, "tabulating a symmetry");
    if (size)
        memcpy(shifts->images, images, size * sizeof *images);
    for (int axis = 0; axis < shifts->axis_count; axis++) {
        enum tutti_status status = add_axis(shifts, axis, err);
        if (status != TUTTI_OK) {
            tutti_error_prefix(err, "symmetry[%d]", axis);
            return status;
        }
    }
    TUTTI_TRY(group_ranks(shifts, err));
    return tutti_shifts_find_tree(shifts) && tutti_shifts_group_resources(shifts)
               ? TUTTI_OK
               : tutti_fail_memory(err, "tabulating a symmetry");
}

enum tutti_status tutti_shifts_create(const struct tutti_topology *topology, int axis_count,
                                      const int *images, struct tutti_shifts **out,
                                      struct tutti_error *err)
{
    if (axis_count > TUTTI_MAX_AXES)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %d axes", TUTTI_MAX_AXES);
    struct tutti_shifts *shifts = calloc(1, sizeof *shifts);
    if (!shifts)
        return tutti_fail_memory(err, "creating a symmetry");
    atomic_init(&shifts->references, 1);
    shifts->topology = tutti_topology_retain(topology);
    shifts->axis_count = axis_count;
    shifts->order = 1;
    enum tutti_status status = tabulate(shifts, images, err);
    if (status == TUTTI_OK)
        *out = shifts;
    else
        tutti_shifts_release(shifts);
    return status;
}

struct tutti_shifts *tutti_shifts_retain(const struct tutti_shifts *shifts)
{
    struct tutti_shifts *shared = (struct tutti_shifts *)shifts;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void tutti_shifts_release(struct tutti_shifts *shifts)
{
    if (!shifts || atomic_fetch_sub(&shifts->references, 1) > 1)
        return;
    void *arrays[] = {shifts->images,        shifts->leaders,     shifts->rank_orbits,
                      shifts->rank_elements, shifts->orbit_ranks, shifts->resource_orbits,
                      shifts->orbits,        shifts->share_start, shifts->shares,
                      shifts->cycles,        shifts->places,      shifts->tree};
    for (size_t i = 0; i < TUTTI_LENGTH(arrays); i++)
        free(arrays[i]);
    tutti_topology_release(shifts->topology);
    free(shifts);
}

int tutti_shifts_move(const struct tutti_shifts *shifts, int element, int node)
{
    for (int axis = shifts->axis_count - 1; element; element /= shifts->orders[axis--]) {
        size_t base = axis_start(shifts, axis);
        struct tutti_cycle_place place = shifts->places[base + node];
        int position = (place.position + element % shifts->orders[axis]) % place.length;
        node = shifts->cycles[base + place.start + position];
    }
    return node;
}

int tutti_shifts_move_rank(const struct tutti_shifts *shifts, int element, int rank)
{
    return shifts->orbit_ranks[shifts->rank_orbits[rank] * shifts->order +
                               tutti_shifts_add(shifts, element, shifts->rank_elements[rank])];
}

static int combine(const struct tutti_shifts *shifts, int a, int sign, int b)
{
    int element = 0;
    for (int axis = shifts->axis_count - 1, stride = 1; a || b; axis--) {
        int order = shifts->orders[axis];
        element += (order + a % order + sign * (b % order)) % order * stride;
        stride *= order;
        a /= order;
        b /= order;
    }
    return element;
}

int tutti_shifts_add(const struct tutti_shifts *shifts, int a, int b)
{
    return combine(shifts, a, 1, b);
}

int tutti_shifts_subtract(const struct tutti_shifts *shifts, int a, int b)
{
    return combine(shifts, a, -1, b);
}
