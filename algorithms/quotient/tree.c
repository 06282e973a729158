#include "algorithms/quotient/tree.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "support/array.h"

bool tutti_orbit_tree_init(struct tutti_orbit_tree *tree, const struct tutti_orbit_arcs *arcs)
{
    int holders = arcs->quotient->holder_count;
    *tree = (struct tutti_orbit_tree){
        .arcs = arcs,
        .branches = tutti_array_create(holders, sizeof *tree->branches),
        .is_reached = tutti_array_create(holders, sizeof *tree->is_reached),
        .openings = tutti_array_create(arcs->class_count, sizeof *tree->openings),
    };
    return tree->branches && tree->is_reached && tree->openings;
}

void tutti_orbit_tree_free(struct tutti_orbit_tree *tree)
{
    free(tree->branches);
    free(tree->is_reached);
    free(tree->openings);
    free(tree->levels);
    free(tree->scans);
}

static bool add_branch(struct tutti_orbit_tree *tree, struct tutti_branch branch)
{
    const struct tutti_orbit_arcs *arcs = tree->arcs;
    const struct tutti_orbit_graph *quotient = arcs->quotient;
    size_t depths = (size_t)branch.depth + 1;
    if (!TUTTI_RESERVE(tree->levels, tree->level_capacity, depths * quotient->orbit_count) ||
        !TUTTI_RESERVE(tree->scans, tree->scan_capacity, depths * arcs->class_count) ||
        !tree->levels)
        return false;
    int orbit = quotient->holders[branch.holder].orbit;
    struct tutti_level *level = &tree->levels[(depths - 1) * quotient->orbit_count + orbit];
    if (level->last)
        tree->branches[level->last - 1].next = tree->count;
    else
        level->first = tree->count + 1;
    tree->branches[tree->count++] = branch;
    level->last = tree->count;
    tree->deepest = TUTTI_MAX(tree->deepest, branch.depth);
    tree->is_reached[branch.holder] = true;
    tree->missing[orbit]--;
    tree->missing_ranks -= quotient->orbits[orbit].kind == TUTTI_NODE_RANK;
    for (int class = arcs->class_start[orbit]; class < arcs->class_start[orbit + 1]; class ++)
        if (branch.depth < tree->openings[class].depth)
            tree->openings[class] = (struct tutti_opening){branch.depth, TUTTI_NONE};
    return true;
}

bool tutti_orbit_tree_restart(struct tutti_orbit_tree *tree, int orbit, bool keeps_to_ranks)
{
    const struct tutti_orbit_graph *quotient = tree->arcs->quotient;
    tree->count = tree->deepest = 0;
    tree->visits = 0;
    tree->missing_ranks = quotient->topology->rank_count;
    memset(tree->is_reached, 0, quotient->holder_count * sizeof *tree->is_reached);
    if (tree->levels)
        memset(tree->levels, 0, tree->level_capacity * sizeof *tree->levels);
    if (tree->scans)
        memset(tree->scans, 0, tree->scan_capacity * sizeof *tree->scans);
    for (int i = 0; i < quotient->orbit_count; i++) {
        bool is_wanted = !keeps_to_ranks || quotient->orbits[i].kind == TUTTI_NODE_RANK;
        tree->missing[i] = is_wanted ? quotient->orbits[i].size : 0;
    }
    for (int class = 0; class < tree->arcs->class_count; class ++)
        tree->openings[class] = (struct tutti_opening){INT_MAX, TUTTI_NONE};
    struct tutti_branch root = {.holder = tutti_orbit_graph_member(quotient, orbit, 0),
                                .parent = TUTTI_NONE};
    return add_branch(tree, root);
}

static struct tutti_scan *scan_of(const struct tutti_orbit_tree *tree, int depth, int class)
{
    return &tree->scans[(size_t)depth * tree->arcs->class_count + class];
}

/* Goes on through the branches of one depth, and returns the first new holder that one reaches. A
 * holder never leaves the tree, so no arc needs a second look. */
static int scan_level(struct tutti_orbit_tree *tree, int depth, int class_number)
{
    const struct tutti_orbit_graph *quotient = tree->arcs->quotient;
    const struct tutti_arc_class *class = &tree->arcs->classes[class_number];
    const struct tutti_orbit_arc *arcs = tree->arcs->arcs + class->first_arc;
    struct tutti_scan *scan = scan_of(tree, depth, class_number);
    if (!scan->branch)
        scan->branch = tree->levels[(size_t)depth * quotient->orbit_count + class->from].first;
    while (scan->branch) {
        const struct tutti_branch *parent = &tree->branches[scan->branch - 1];
        int element = quotient->holders[parent->holder].element;
        for (; scan->arc < class->arc_count; scan->arc++) {
            int child = tutti_orbit_graph_member(
                quotient, class->to,
                tutti_shifts_add(quotient->shifts, element, arcs[scan->arc].offset));
            tree->visits += quotient->shifts->axis_count;
            if (!tree->is_reached[child])
                return child;
        }
        if (!parent->next)
            break;
        *scan = (struct tutti_scan){parent->next + 1, 0};
    }
    tree->visits++;
    return TUTTI_NONE;
}

static void renew_opening(struct tutti_orbit_tree *tree, int class)
{
    struct tutti_opening *opening = &tree->openings[class];
    if (opening->child != TUTTI_NONE && !tree->is_reached[opening->child])
        return;
    for (; opening->depth <= tree->deepest && tree->missing[tree->arcs->classes[class].to] > 0;
         opening->depth++)
        if ((opening->child = scan_level(tree, opening->depth, class)) != TUTTI_NONE)
            return;
    *opening = (struct tutti_opening){INT_MAX, TUTTI_NONE};
}

/* An opening only gets deeper when it is renewed, so one that loses as it stands is left alone. */
int tutti_orbit_tree_choose(struct tutti_orbit_tree *tree, const double *prices, double step_price)
{
    int best = TUTTI_NONE;
    double least = INFINITY;
    tree->visits += 1 + tree->arcs->class_count / 4;
    for (int class = 0; class < tree->arcs->class_count; class ++) {
        const struct tutti_opening *opening = &tree->openings[class];
        if (opening->depth == INT_MAX || prices[class] + step_price * opening->depth >= least)
            continue;
        renew_opening(tree, class);
        double price = prices[class] + step_price * opening->depth;
        if (opening->depth != INT_MAX && price < least) {
            best = class;
            least = price;
        }
    }
    return best;
}

bool tutti_orbit_tree_extend(struct tutti_orbit_tree *tree, int class)
{
    struct tutti_opening opening = tree->openings[class];
    const struct tutti_scan *scan = scan_of(tree, opening.depth, class);
    int arc = tree->arcs->classes[class].first_arc + scan->arc;
    return add_branch(tree, (struct tutti_branch){
                                .holder = opening.child,
                                .parent = scan->branch - 1,
                                .class = class,
                                .arc = arc,
                                .depth = opening.depth + tree->arcs->arcs[arc].send_count,
                            });
}

void tutti_orbit_tree_count_ranks(struct tutti_orbit_tree *tree)
{
    const struct tutti_orbit_graph *quotient = tree->arcs->quotient;
    for (struct tutti_branch *branch = tree->branches + tree->count - 1; branch > tree->branches;
         branch--) {
        branch->ranks +=
            quotient->orbits[quotient->holders[branch->holder].orbit].kind == TUTTI_NODE_RANK;
        tree->branches[branch->parent].ranks += branch->ranks;
    }
}
