#include "algorithms/quotient/axes.h"

#include "algorithms/quotient/numbering.h"
#include "support/array.h"
#include "support/sets.h"

struct axes {
    const struct tutti_topology *topology;
    struct tutti_layers layers;
    struct tutti_rank_digit digits[TUTTI_MAX_AXES];
    int count, order;
    int *images; /* by axis and node, with room for one more axis */
    size_t image_capacity;
    int *divisors, divisor_count; /* of the number of ranks, ascending */
    size_t divisor_capacity;
    int *numbers; /* by rank, in the best numbering so far */
    int *sets;    /* by node; scratch space */
};

static int *images_of(const struct axes *axes, int axis)
{
    return axes->images + (size_t)axis * axes->topology->node_count;
}

static bool keep_axis(struct axes *axes, struct tutti_rank_digit digit)
{
    axes->digits[axes->count++] = digit;
    axes->order *= digit.order;
    return TUTTI_RESERVE(axes->images, axes->image_capacity,
                         (size_t)(axes->count + 1) * axes->topology->node_count);
}

static bool is_free_digit(const struct axes *axes, struct tutti_rank_digit digit)
{
    bool is_free = digit.order > 1 && axes->topology->rank_count / digit.stride % digit.order == 0;
    for (const struct tutti_rank_digit *other = axes->digits;
         is_free && other < axes->digits + axes->count; other++)
        is_free = digit.stride % (other->stride * other->order) == 0 ||
                  other->stride % (digit.stride * digit.order) == 0;
    return is_free;
}

/* Leaves the shift in the spare row of `images`. */
static bool try_digit(struct axes *axes, struct tutti_rank_digit digit, int most_faults,
                      struct tutti_shift_faults *faults)
{
    int *added = images_of(axes, axes->count);
    bool commutes = is_free_digit(axes, digit) &&
                    tutti_layers_extend_shift(&axes->layers, digit, most_faults, added, faults);
    for (int axis = 0; axis < axes->count; axis++) {
        const int *earlier = images_of(axes, axis);
        for (int node = 0; commutes && node < axes->topology->node_count; node++)
            commutes = added[earlier[node]] == earlier[added[node]];
    }
    return commutes;
}

static bool add_exact_axes(struct axes *axes)
{
    for (int i = 0; i < axes->divisor_count; i++)
        for (int j = axes->divisor_count - 1; j > 0; j--) {
            struct tutti_rank_digit digit = {axes->divisors[i], axes->divisors[j]};
            struct tutti_shift_faults faults;
            if (try_digit(axes, digit, 0, &faults) && !faults.changes_bandwidth &&
                !keep_axis(axes, digit))
                return false;
        }
    return true;
}

/* Whether the links that all hosts have still join the ranks, with the spare row as an axis. */
static enum tutti_status check_joined(const struct axes *axes, bool *is_joined,
                                      struct tutti_error *err)
{
    const struct tutti_topology *topology = axes->topology;
    struct tutti_shifts *shifts;
    enum tutti_status status =
        tutti_shifts_create(topology, axes->count + 1, axes->images, &shifts, err);
    *is_joined = status == TUTTI_OK;
    if (status != TUTTI_OK)
        return status == TUTTI_ERR_INVALID ? TUTTI_OK : status;
    /* Unequal leaves are no damage, and are tried only when all else fails. */
    *is_joined = !shifts->tree;
    tutti_sets_reset(axes->sets, topology->node_count);
    for (int link = 0; link < topology->link_count; link++)
        if (shifts->resource_orbits[link] != TUTTI_NONE)
            tutti_sets_join(axes->sets, topology->links[link].from, topology->links[link].to);
    for (int rank = 1; rank < topology->rank_count; rank++)
        *is_joined &= tutti_sets_find(axes->sets, topology->rank_nodes[rank]) ==
                      tutti_sets_find(axes->sets, topology->rank_nodes[0]);
    tutti_shifts_release(shifts);
    return TUTTI_OK;
}

/* The shift with the fewest faults for its order. That order is 0 if there is none. */
static enum tutti_status find_damaged_axis(struct axes *axes, struct tutti_rank_digit *best,
                                           struct tutti_error *err)
{
    int64_t usual = TUTTI_MAX(TUTTI_QUOTIENT_MAX_FAULTS,
                              axes->topology->link_count / TUTTI_QUOTIENT_LINKS_PER_FAULT);
    int64_t least = 0;
    *best = (struct tutti_rank_digit){0, 0};
    for (int j = axes->divisor_count - 1; j > 0; j--)
        for (int i = 0; i < axes->divisor_count; i++) {
            struct tutti_rank_digit digit = {axes->divisors[i], axes->divisors[j]};
            int64_t most = best->order ? ((least + 1) * digit.order - 1) / best->order - 1 : usual;
            struct tutti_shift_faults faults;
            bool is_joined = false;
            if (most >= 0 && try_digit(axes, digit, (int)most, &faults))
                TUTTI_TRY(check_joined(axes, &is_joined, err));
            if (is_joined) {
                *best = digit;
                least = faults.count;
            }
        }
    return TUTTI_OK;
}

/* Each such axis spreads the damage further, so a second is taken only if the first is not enough.
 */
static enum tutti_status add_damaged_axes(struct axes *axes, struct tutti_shift_faults *damage,
                                          struct tutti_error *err)
{
    int ranks = axes->topology->rank_count;
    bool is_wanted = axes->order < ranks / axes->order;
    for (; is_wanted || !tutti_orbit_graph_is_small(ranks / axes->order, ranks);
         is_wanted = false) {
        struct tutti_rank_digit digit;
        TUTTI_TRY(find_damaged_axis(axes, &digit, err));
        if (digit.order == 0)
            break;
        try_digit(axes, digit, axes->topology->link_count + axes->topology->node_count, damage);
        if (!keep_axis(axes, digit))
            return tutti_fail_memory(err, "looking for symmetry");
    }
    return TUTTI_OK;
}

/* A slow link counts for its whole orbit, and so is damage too. */
static void note_slow_links(const struct axes *axes, const struct tutti_shifts *shifts,
                            struct tutti_shift_faults *damage)
{
    const struct tutti_topology *topology = axes->topology;
    for (int orbit = 0; orbit < shifts->link_orbit_count; orbit++) {
        const struct tutti_link *slowest = &topology->links[shifts->orbits[orbit].resource];
        const struct tutti_layer_place *from = &axes->layers.places[slowest->from];
        const struct tutti_layer_place *to = &axes->layers.places[slowest->to];
        bool is_slower = false;
        for (int axis = 0; axis < axes->count; axis++) {
            const int *images = images_of(axes, axis);
            int image =
                tutti_topology_find_link(topology, images[slowest->from], images[slowest->to]);
            is_slower |= topology->links[image].kb_per_s > slowest->kb_per_s;
        }
        if (is_slower && from->layer != TUTTI_NONE &&
            damage->rank_count < TUTTI_QUOTIENT_MAX_SUSPECTS)
            damage->ranks[damage->rank_count++] = from->layer < to->layer ? from->rank : to->rank;
    }
}

static bool prepare(struct axes *axes)
{
    const struct tutti_topology *topology = axes->topology;
    for (int divisor = 1; divisor <= topology->rank_count; divisor++) {
        if (topology->rank_count % divisor)
            continue;
        if (!TUTTI_RESERVE(axes->divisors, axes->divisor_capacity, axes->divisor_count + 1))
            return false;
        axes->divisors[axes->divisor_count++] = divisor;
    }
    axes->sets = tutti_array_create(topology->node_count, sizeof *axes->sets);
    return axes->sets && tutti_layers_init(&axes->layers, topology) &&
           TUTTI_RESERVE(axes->images, axes->image_capacity, topology->node_count);
}

/* Replaces *best if the present numbering has more symmetry for its faults. */
static enum tutti_status try_numbering(struct axes *axes, struct tutti_shifts **best,
                                       struct tutti_shift_faults *damage, struct tutti_error *err)
{
    struct tutti_shift_faults found = {0};
    axes->count = 0;
    axes->order = 1;
    if (!add_exact_axes(axes))
        return tutti_fail_memory(err, "looking for symmetry");
    TUTTI_TRY(add_damaged_axes(axes, &found, err));
    bool is_better = !*best || (int64_t)axes->order * (damage->count + 1) >
                                   (int64_t)(*best)->order * (found.count + 1);
    if (axes->count == 0 || !is_better)
        return TUTTI_OK;
    tutti_shifts_release(*best);
    *best = NULL;
    TUTTI_TRY(tutti_shifts_create(axes->topology, axes->count, axes->images, best, err));
    note_slow_links(axes, *best, &found);
    *damage = found;
    for (int number = 0; number < axes->topology->rank_count; number++)
        axes->numbers[axes->layers.ranks[number]] = number;
    return TUTTI_OK;
}

static enum tutti_status try_numberings(struct axes *axes, struct tutti_shifts **best,
                                        struct tutti_shift_faults *damage, struct tutti_error *err)
{
    const struct tutti_topology *topology = axes->topology;
    int *ranks = axes->layers.ranks;
    TUTTI_TRY(try_numbering(axes, best, damage, err));
    if (*best && (*best)->rank_orbit_count == 1 && damage->count == 0)
        return TUTTI_OK;
    if (!(topology->node_count == topology->rank_count
              ? tutti_number_as_torus(topology, ranks)
              : tutti_number_by_switches(&axes->layers, ranks)))
        return tutti_fail_memory(err, "looking for symmetry");
    for (int number = 0; number < topology->rank_count; number++)
        if (ranks[number] != number)
            return try_numbering(axes, best, damage, err);
    return TUTTI_OK;
}

enum tutti_status tutti_axes_find(const struct tutti_topology *topology, struct tutti_shifts **out,
                                  struct tutti_shift_faults *damage, int *numbers,
                                  struct tutti_error *err)
{
    struct axes axes = {.topology = topology};
    axes.numbers = numbers;
    *out = NULL;
    *damage = (struct tutti_shift_faults){0};
    enum tutti_status status = prepare(&axes) ? try_numberings(&axes, out, damage, err)
                                              : tutti_fail_memory(err, "looking for symmetry");
    tutti_layers_free(&axes.layers);
    free(axes.images);
    free(axes.divisors);
    free(axes.sets);
    return status;
}
