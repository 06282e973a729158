/* The groups of a training layout, numbered as Megatron-LM numbers them. */
#ifndef TUTTI_SYNTH_BUILD_LAYOUT_H
#define TUTTI_SYNTH_BUILD_LAYOUT_H

#include "synth/build/groups.h"

/* The kinds of parallelism: tensor, context, expert, data and pipeline. */
enum tutti_layout_axis {
    TUTTI_LAYOUT_TP,
    TUTTI_LAYOUT_CP,
    TUTTI_LAYOUT_EP,
    TUTTI_LAYOUT_DP,
    TUTTI_LAYOUT_PP,
};
#define TUTTI_LAYOUT_AXIS_COUNT 5

/* All zero is one of which nothing has been said. */
struct tutti_training_layout {
    int sizes[TUTTI_LAYOUT_AXIS_COUNT];
    int expert_tp;
    int order[TUTTI_LAYOUT_AXIS_COUNT], order_count; /* from the axis that varies fastest */
};

/* `item` is such as "tp=8" or "order=tp-pp-dp". It is changed. */
enum tutti_status tutti_training_layout_set(struct tutti_training_layout *layout, char *item,
                                            struct tutti_error *err);
/* Adds a set for each kind of group. */
enum tutti_status tutti_training_layout_add_groups(const struct tutti_training_layout *layout,
                                                   const struct tutti_topology *machine,
                                                   struct tutti_subgroups *groups,
                                                   struct tutti_error *err);

#endif
