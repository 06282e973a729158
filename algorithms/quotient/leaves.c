/* The symmetry of hosts under unequal leaves is that of the same hosts on one switch. */
#include <stdlib.h>

#include "algorithms/quotient/axes.h"
#include "ir/switch_tree.h"

/* Nodes keep their numbers, and the other switches lose their links. */
static enum tutti_status join_at_top(const struct tutti_topology *topology,
                                     const struct tutti_switch_tree *tree,
                                     struct tutti_topology *flat, struct tutti_error *err)
{
    for (const struct tutti_node *node = topology->nodes;
         node < topology->nodes + topology->node_count; node++)
        TUTTI_TRY(tutti_topology_copy_node(flat, node->name, node, NULL, err));
    for (int i = 0; i < topology->link_count; i++) {
        struct tutti_link link = topology->links[i];
        if (tutti_switch_tree_has_trunk(tree, &link))
            continue;
        link.from = tutti_switch_tree_has(tree, link.from) ? tree->top : link.from;
        link.to = tutti_switch_tree_has(tree, link.to) ? tree->top : link.to;
        TUTTI_TRY(tutti_topology_add_link(flat, link, err));
    }
    return tutti_topology_finish(flat, err);
}

/* The tightest cut may lie around the leaf that has the narrowest trunk. */
static bool suspect_narrowest(const struct tutti_topology *topology,
                              const struct tutti_switch_tree *tree,
                              struct tutti_shift_faults *damage)
{
    struct tutti_layers layers;
    bool has_memory = tutti_layers_init(&layers, topology);
    const struct tutti_link *narrowest = NULL;
    for (const struct tutti_link *link = topology->links;
         has_memory && link < topology->links + topology->link_count; link++)
        if (tutti_switch_tree_has_trunk(tree, link) &&
            layers.places[link->to].layer < layers.places[link->from].layer &&
            (!narrowest || link->kb_per_s < narrowest->kb_per_s))
            narrowest = link;
    if (narrowest && damage->rank_count < TUTTI_QUOTIENT_MAX_SUSPECTS)
        damage->ranks[damage->rank_count++] = layers.places[narrowest->to].rank;
    tutti_layers_free(&layers);
    return has_memory;
}

enum tutti_status tutti_axes_find_under_leaves(const struct tutti_topology *topology,
                                               struct tutti_shifts **out,
                                               struct tutti_shift_faults *damage, int *numbers,
                                               struct tutti_error *err)
{
    struct tutti_switch_tree *tree;
    struct tutti_topology *flat = NULL;
    struct tutti_shifts *shifts = NULL;
    *out = NULL;
    if (!tutti_switch_tree_find(topology, 0, NULL, &tree))
        return tutti_fail_memory(err, "looking for symmetry");
    if (!tree)
        return TUTTI_OK;
    enum tutti_status status = tutti_topology_create(topology->name, &flat, err);
    if (status == TUTTI_OK)
        status = join_at_top(topology, tree, flat, err);
    if (status == TUTTI_OK)
        status = tutti_axes_find(flat, &shifts, damage, numbers, err);
    if (status == TUTTI_OK && shifts)
        status = suspect_narrowest(topology, tree, damage)
                     ? tutti_shifts_create(topology, shifts->axis_count, shifts->images, out, err)
                     : tutti_fail_memory(err, "looking for symmetry");
    tutti_shifts_release(shifts);
    tutti_topology_release(flat);
    free(tree);
    return status;
}
