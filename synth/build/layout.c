/* The ranks form two grids with the same order of axes. That of the dense layers is tp x cp x dp x
 * pp. That of the experts is etp x ep x edp x pp, so ep adds no ranks of its own. */
#include "synth/build/layout.h"

#include <stdio.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "support/cli.h"
#include "support/text.h"

enum { EXPERT_TP = TUTTI_LAYOUT_AXIS_COUNT, ORDER };
static const char *const KEYS[] = {"tp", "cp", "ep", "dp", "pp", "etp", "order"};

struct grid {
    int sizes[TUTTI_LAYOUT_AXIS_COUNT], strides[TUTTI_LAYOUT_AXIS_COUNT];
};

#define AXIS(name) (1U << TUTTI_LAYOUT_##name)

/* The kinds of group on which Megatron calls collectives with large messages. */
static const struct {
    const char *name;
    bool is_for_experts;
    unsigned axes;
} KINDS[] = {
    {"tp", false, AXIS(TP)},
    {"dp", false, AXIS(DP)},
    {"dpcp", false, AXIS(DP) | AXIS(CP)},
    {"cp", false, AXIS(CP)},
    {"ep", true, AXIS(EP)},
    {"edp", true, AXIS(DP)},
    {"etp", true, AXIS(TP)},
    {"etpep", true, AXIS(TP) | AXIS(EP)},
    {"pp", false, AXIS(PP)},
};

static bool is_ordered(const struct tutti_training_layout *layout, int axis)
{
    for (int i = 0; i < layout->order_count; i++)
        if (layout->order[i] == axis)
            return true;
    return false;
}

static enum tutti_status set_order(struct tutti_training_layout *layout, char *text,
                                   struct tutti_error *err)
{
    for (char *word; (word = strsep(&text, "-"));) {
        int axis;
        TUTTI_TRY(tutti_name_choose(word, "axis", KEYS, TUTTI_LAYOUT_AXIS_COUNT, &axis, err));
        if (is_ordered(layout, axis))
            return tutti_fail(err, TUTTI_ERR_INPUT, "the order has %s twice", KEYS[axis]);
        layout->order[layout->order_count++] = axis;
    }
    return TUTTI_OK;
}

enum tutti_status tutti_training_layout_set(struct tutti_training_layout *layout, char *item,
                                            struct tutti_error *err)
{
    char *value = item, *end;
    int key;
    TUTTI_TRY(tutti_name_choose(strsep(&value, "="), "part of a layout", KEYS, TUTTI_LENGTH(KEYS),
                                &key, err));
    if (key == ORDER)
        return set_order(layout, value, err);
    int *size = key == EXPERT_TP ? &layout->expert_tp : &layout->sizes[key];
    long number = strtol(value, &end, 10);
    if (*size)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s is given twice", KEYS[key]);
    if (end[strspn(end, " ")] || number < 1 || number > TUTTI_MAX_RANKS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s must be a number of ranks, not '%s'", KEYS[key],
                          value);
    *size = (int)number;
    return TUTTI_OK;
}

static int size_of(const struct tutti_training_layout *layout, int axis)
{
    return TUTTI_MAX(layout->sizes[axis], 1);
}

static enum tutti_status order_grid(const struct tutti_training_layout *layout, struct grid *grid,
                                    struct tutti_error *err)
{
    int count = layout->order_count ? layout->order_count : TUTTI_LAYOUT_AXIS_COUNT;
    for (int axis = 0; axis < TUTTI_LAYOUT_AXIS_COUNT; axis++) {
        grid->strides[axis] = 1;
        if (layout->order_count && grid->sizes[axis] > 1 && !is_ordered(layout, axis))
            return tutti_fail(err, TUTTI_ERR_INPUT, "the order lacks %s, whose size is %d",
                              KEYS[axis], grid->sizes[axis]);
    }
    for (int i = 0, stride = 1; i < count; i++) {
        int axis = layout->order_count ? layout->order[i] : i;
        grid->strides[axis] = stride;
        stride *= grid->sizes[axis];
    }
    return TUTTI_OK;
}

static enum tutti_status lay_out_dense(const struct tutti_training_layout *layout, int ranks,
                                       struct grid *grid, struct tutti_error *err)
{
    int tp = size_of(layout, TUTTI_LAYOUT_TP), cp = size_of(layout, TUTTI_LAYOUT_CP);
    int pp = size_of(layout, TUTTI_LAYOUT_PP), dp = layout->sizes[TUTTI_LAYOUT_DP];
    int64_t model = (int64_t)tp * cp * pp;
    if (dp && (model > ranks || model * dp != ranks))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "tp x cp x dp x pp is %d x %d x %d x %d, but the topology has %d ranks",
                          tp, cp, dp, pp, ranks);
    if (ranks % model)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "tp x cp x pp is %d x %d x %d, which does not divide the %d ranks", tp,
                          cp, pp, ranks);
    *grid = (struct grid){.sizes = {tp, cp, 1, (int)(ranks / model), pp}};
    return order_grid(layout, grid, err);
}

static enum tutti_status lay_out_experts(const struct tutti_training_layout *layout, int ranks,
                                         const struct grid *dense, struct grid *grid,
                                         struct tutti_error *err)
{
    int ep = size_of(layout, TUTTI_LAYOUT_EP), pp = size_of(layout, TUTTI_LAYOUT_PP);
    int tp = layout->expert_tp ? layout->expert_tp : size_of(layout, TUTTI_LAYOUT_TP);
    if (!layout->expert_tp && ranks / pp % ((int64_t)tp * ep) && ranks / pp % ep == 0) {
        tutti_cli_warn("note: assuming etp=1, since Megatron's default of etp=%d does not fit with "
                       "ep=%d",
                       tp, ep);
        tp = 1;
    }
    if (ranks / pp % ((int64_t)tp * ep))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "etp x ep x pp is %d x %d x %d, which does not divide the %d ranks", tp,
                          ep, pp, ranks);
    *grid = (struct grid){.sizes = {tp, 1, ep, ranks / pp / tp / ep, pp}};
    TUTTI_TRY(order_grid(layout, grid, err));
    if (pp > 1 && grid->strides[TUTTI_LAYOUT_PP] != dense->strides[TUTTI_LAYOUT_PP])
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "in that order the experts and the dense layers would have different "
                          "pipeline stages; put pp last");
    return TUTTI_OK;
}

/* The lowest rank that differs from this one only along the axes. */
static int first_of_group(const struct grid *grid, unsigned axes, int rank)
{
    int first = rank;
    for (int axis = 0; axis < TUTTI_LAYOUT_AXIS_COUNT; axis++)
        if (axes & 1U << axis)
            first -= rank / grid->strides[axis] % grid->sizes[axis] * grid->strides[axis];
    return first;
}

/* `group` has the set, and room for all ranks. */
static enum tutti_status add_kind(const struct grid *grid, size_t kind,
                                  struct tutti_subgroup *group,
                                  const struct tutti_topology *machine,
                                  struct tutti_subgroups *groups, struct tutti_error *err)
{
    for (int first = 0, number = 0; first < machine->rank_count; first++) {
        if (first_of_group(grid, KINDS[kind].axes, first) != first)
            continue;
        group->rank_count = 0;
        for (int rank = first; rank < machine->rank_count; rank++)
            if (first_of_group(grid, KINDS[kind].axes, rank) == first)
                group->ranks[group->rank_count++] = rank;
        if (group->rank_count == 1)
            break;
        snprintf(group->label, sizeof group->label, "%s%d", KINDS[kind].name, number++);
        TUTTI_TRY(tutti_subgroups_add(groups, group, machine, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_training_layout_add_groups(const struct tutti_training_layout *layout,
                                                   const struct tutti_topology *machine,
                                                   struct tutti_subgroups *groups,
                                                   struct tutti_error *err)
{
    struct grid dense, experts;
    bool has_experts = layout->sizes[TUTTI_LAYOUT_EP] || layout->expert_tp;
    TUTTI_TRY(lay_out_dense(layout, machine->rank_count, &dense, err));
    if (has_experts)
        TUTTI_TRY(lay_out_experts(layout, machine->rank_count, &dense, &experts, err));
    struct tutti_subgroup group = {.ranks = tutti_array_create(machine->rank_count, sizeof(int))};
    enum tutti_status status = group.ranks ? TUTTI_OK : tutti_fail_memory(err, "listing groups");
    for (size_t kind = 0; status == TUTTI_OK && kind < TUTTI_LENGTH(KINDS); kind++) {
        group.set = tutti_subgroups_next_set(groups);
        if (has_experts || !KINDS[kind].is_for_experts)
            status = add_kind(KINDS[kind].is_for_experts ? &experts : &dense, kind, &group, machine,
                              groups, err);
    }
    free(group.ranks);
    return status;
}
