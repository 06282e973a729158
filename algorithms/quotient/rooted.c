#include "algorithms/quotient/rooted.h"

#include <math.h>

#include "algorithms/common/price.h"
#include "ir/switch_tree.h"
#include "support/array.h"
#include "support/groups.h"

/* The next arc to try. One that fails once fails for good, since trees and loads only grow. */
struct cursor {
    int branch, arc;
};

struct forest {
    const struct tutti_rooted_task *task;
    const struct tutti_orbit_graph *quotient;
    int *order,
        starts[2 * TUTTI_QUOTIENT_MAX_ORBITS + 1]; /* arcs by `from` and `crosses_network` */
    struct tutti_orbit_tree *trees;
    struct cursor (*cursors)[2]; /* by tree and `crosses_network` */
    int *positions;              /* [tree * holder_count + holder]: its branch plus one, or 0 */
    int tree_count, *loads, *via;
    double rounds;
};

static int *position_of(const struct forest *f, int tree, int holder)
{
    return &f->positions[(size_t)tree * f->quotient->holder_count + holder];
}

static int holder_of_rank(const struct forest *f, int rank)
{
    return f->quotient->node_holders[f->quotient->topology->rank_nodes[rank]];
}

static void add_branch(struct forest *f, int number, struct tutti_branch branch)
{
    struct tutti_orbit_tree *tree = &f->trees[number];
    tree->branches[tree->count++] = branch;
    *position_of(f, number, branch.holder) = tree->count;
    tree->missing_ranks -=
        f->quotient->orbits[f->quotient->holders[branch.holder].orbit].kind == TUTTI_NODE_RANK;
}

static bool sort_arcs(struct forest *f)
{
    const struct tutti_orbit_arcs *arcs = f->task->arcs;
    f->order = tutti_array_create(arcs->arc_count, sizeof *f->order);
    for (int i = 0; i < arcs->arc_count; i++)
        f->starts[2 * arcs->arcs[i].from + arcs->arcs[i].crosses_network + 1]++;
    tutti_groups_open(f->starts, 2 * f->quotient->orbit_count);
    for (int i = 0; f->order && i < arcs->arc_count; i++)
        f->order[tutti_groups_place(f->starts,
                                    2 * arcs->arcs[i].from + arcs->arcs[i].crosses_network)] = i;
    return f->order != NULL;
}

static bool plant(struct forest *f, int trees)
{
    const struct tutti_orbit_graph *q = f->quotient;
    f->trees = tutti_array_create(trees, sizeof *f->trees);
    f->cursors = tutti_array_create(trees, sizeof *f->cursors);
    f->positions = tutti_array_create((size_t)trees * q->holder_count, sizeof *f->positions);
    f->loads = tutti_array_create(tutti_resource_count(q->topology), sizeof *f->loads);
    f->via = tutti_array_create(q->topology->node_count, sizeof *f->via);
    if (!f->trees || !f->cursors || !f->positions || !f->loads || !f->via)
        return false;
    while (f->tree_count < trees) {
        struct tutti_branch *branches = tutti_array_create(q->holder_count, sizeof *branches);
        if (!branches)
            return false;
        f->trees[f->tree_count] = (struct tutti_orbit_tree){
            .arcs = f->task->arcs, .branches = branches, .missing_ranks = q->topology->rank_count};
        add_branch(f, f->tree_count++,
                   (struct tutti_branch){.holder = holder_of_rank(f, f->task->root),
                                         .parent = TUTTI_NONE});
    }
    return true;
}

static void free_forest(struct forest *f)
{
    for (int i = 0; i < f->tree_count; i++)
        tutti_orbit_tree_free(&f->trees[i]);
    void *arrays[] = {f->order, f->trees, f->cursors, f->positions, f->loads, f->via};
    for (size_t i = 0; i < TUTTI_LENGTH(arrays); i++)
        free(arrays[i]);
}

static double load_resource(struct forest *f, int resource, int chunks)
{
    return (f->loads[resource] += chunks) / tutti_resource_rate(f->quotient->topology, resource);
}

/* Adds so many chunks to the branch's arc, and returns the rounds of its busiest resource then. */
static double load(struct forest *f, int tree, const struct tutti_branch *branch, int chunks)
{
    const struct tutti_orbit_graph *q = f->quotient;
    const struct tutti_topology *t = q->topology;
    const struct tutti_orbit_arc *arc = &f->task->arcs->arcs[branch->arc];
    int element = q->holders[f->trees[tree].branches[branch->parent].holder].element;
    double rounds = 0;
    for (const struct tutti_shifted_route *send = arc->sends; send < arc->sends + arc->send_count;
         send++) {
        struct tutti_route route =
            tutti_shifts_move_route(q->shifts, tutti_shifts_add(q->shifts, element, send->element),
                                    &q->routes->routes[send->route], f->via);
        for (int hop = 0; hop <= route.via_count; hop++) {
            int link = tutti_topology_find_link(t, hop ? route.via[hop - 1] : route.source,
                                                hop < route.via_count ? route.via[hop]
                                                                      : route.destination);
            rounds = fmax(rounds, load_resource(f, link, chunks));
            for (int at = t->limit_start[link]; at < t->limit_start[link + 1]; at++)
                rounds = fmax(rounds, load_resource(f, t->link_count + t->link_limits[at], chunks));
        }
    }
    return rounds;
}

static bool try_arc(struct forest *f, int tree, int parent, int number)
{
    const struct tutti_orbit_graph *q = f->quotient;
    const struct tutti_orbit_arc *arc = &f->task->arcs->arcs[number];
    const struct tutti_branch *from = &f->trees[tree].branches[parent];
    int element = tutti_shifts_add(q->shifts, q->holders[from->holder].element, arc->offset);
    struct tutti_branch branch = {.holder = tutti_orbit_graph_member(q, arc->to, element),
                                  .parent = parent,
                                  .arc = number,
                                  .depth = from->depth + arc->send_count};
    if (*position_of(f, tree, branch.holder))
        return false;
    if (!isinf(f->rounds) && load(f, tree, &branch, 1) > f->rounds) {
        load(f, tree, &branch, -1);
        return false;
    }
    add_branch(f, tree, branch);
    return true;
}

static bool extend(struct forest *f, int tree, bool crosses_network)
{
    for (struct cursor *at = &f->cursors[tree][crosses_network]; at->branch < f->trees[tree].count;
         *at = (struct cursor){at->branch + 1, 0}) {
        int orbit = f->quotient->holders[f->trees[tree].branches[at->branch].holder].orbit;
        const int *start = &f->starts[2 * orbit + crosses_network];
        while (start[0] + at->arc < start[1])
            if (try_arc(f, tree, at->branch, f->order[start[0] + at->arc++]))
                return true;
    }
    return false;
}

/* The trees take turns, so that each gets its share of the links. */
static bool grow_all(struct forest *f)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int tree = 0; tree < f->tree_count; tree++) {
            if (f->trees[tree].missing_ranks == 0)
                continue;
            if (!extend(f, tree, false) && !extend(f, tree, true))
                return false;
            has_grown = true;
        }
        if (tutti_budget_spent(f->task->budget))
            return false;
    }
    for (int tree = 0; tree < f->tree_count; tree++)
        tutti_orbit_tree_count_ranks(&f->trees[tree]);
    return true;
}

enum tutti_status tutti_rooted_pack(const struct tutti_rooted_task *task, int chunks, double rounds,
                                    struct tutti_algorithm **out, struct tutti_error *err)
{
    struct forest f = {.task = task, .quotient = task->arcs->quotient, .rounds = rounds};
    *out = NULL;
    enum tutti_status status =
        sort_arcs(&f) && plant(&f, chunks) ? TUTTI_OK : tutti_fail_memory(err, "growing trees");
    if (status == TUTTI_OK && grow_all(&f))
        status = tutti_rooted_emit(task, f.trees, chunks, NULL, out, err);
    free_forest(&f);
    return status;
}

/* The first tree starts by every arc of the root, and each other by one within its host. Those need
 * not reach every rank. */
static bool grow_fan(struct forest *f)
{
    const struct tutti_orbit_graph *q = f->quotient;
    const int *start = &f->starts[2 * (size_t)q->holders[holder_of_rank(f, f->task->root)].orbit];
    int most = TUTTI_MIN(TUTTI_QUOTIENT_MAX_FAN, TUTTI_QUOTIENT_MAX_FAN_BRANCHES / q->holder_count);
    if (!plant(f, 1 + TUTTI_MIN(start[1] - start[0], most)))
        return false;
    for (int tree = 0; tree < f->tree_count; tree++) {
        if (tree > 0) {
            try_arc(f, tree, 0, f->order[start[0] + tree - 1]);
            f->cursors[tree][0].branch = f->cursors[tree][1].branch = 1;
        }
        for (bool has_grown = true; has_grown && f->trees[tree].missing_ranks > 0;)
            has_grown = extend(f, tree, false) || extend(f, tree, true);
    }
    return true;
}

static double load_path(struct forest *f, struct tutti_path_end end, int chunks)
{
    const struct tutti_branch *branches = f->trees[end.tree].branches;
    double rounds = 0;
    for (int at = end.branch; at > 0; at = branches[at].parent)
        rounds = fmax(rounds, load(f, end.tree, &branches[at], chunks));
    return rounds;
}

static void choose_path(struct forest *f, int rank, struct tutti_path_end *best)
{
    double least = INFINITY;
    int sends = 0;
    for (int tree = 0; tree < f->tree_count; tree++) {
        struct tutti_path_end end = {tree, *position_of(f, tree, holder_of_rank(f, rank)) - 1};
        if (end.branch < 0)
            continue;
        int depth = f->trees[tree].branches[end.branch].depth;
        double rounds = load_path(f, end, 1);
        load_path(f, end, -1);
        if (rounds < least || (rounds == least && depth < sends)) {
            least = rounds;
            sends = depth;
            *best = end;
        }
    }
    load_path(f, *best, 1);
}

static bool choose_paths(struct forest *f, struct tutti_path_end *ends)
{
    int64_t sends = 0;
    for (int i = 0; i < f->trees->count; i++)
        sends += f->trees->branches[i].depth;
    if (f->trees->missing_ranks > 0 || sends > TUTTI_QUOTIENT_MAX_FILE_SENDS)
        return false;
    for (int rank = 0; rank < f->quotient->topology->rank_count; rank++) {
        if (tutti_budget_spent(f->task->budget))
            return false;
        choose_path(f, rank, &ends[rank]);
    }
    return true;
}

enum tutti_status tutti_rooted_spread(const struct tutti_rooted_task *task,
                                      struct tutti_algorithm **out, struct tutti_error *err)
{
    struct forest f = {.task = task, .quotient = task->arcs->quotient, .rounds = INFINITY};
    struct tutti_path_end *ends =
        tutti_array_create(f.quotient->topology->rank_count, sizeof *ends);
    *out = NULL;
    enum tutti_status status =
        ends && sort_arcs(&f) && grow_fan(&f) ? TUTTI_OK : tutti_fail_memory(err, "growing trees");
    if (status == TUTTI_OK && choose_paths(&f, ends))
        status = tutti_rooted_emit(task, f.trees, f.tree_count, ends, out, err);
    free_forest(&f);
    free(ends);
    return status;
}
