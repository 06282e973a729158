/* Turns grown trees into the sends of an algorithm. */
#include <string.h>

#include "algorithms/quotient/growth.h"
#include "algorithms/quotient/rooted.h"
#include "ir/orbits.h"
#include "ir/switch_tree.h"
#include "support/array.h"

struct emitter {
    const struct tutti_growth *growth;
    const struct tutti_orbit_graph *quotient;
    struct tutti_algorithm *algorithm;
    int *via;
    int *times;      /* by branch: the steps between the root and it */
    int *relay_free; /* by holder: the first time at which it can take another partial sum */
};

static int parent_element(const struct emitter *e, const struct tutti_orbit_tree *tree,
                          const struct tutti_branch *branch)
{
    return e->quotient->holders[tree->branches[branch->parent].holder].element;
}

/* The holder at which the i-th send of a branch's arc ends. */
static int holder_after(const struct emitter *e, const struct tutti_orbit_tree *tree,
                        const struct tutti_branch *branch, int i)
{
    const struct tutti_orbit_graph *q = e->quotient;
    struct tutti_shifted_route send = tree->arcs->arcs[branch->arc].sends[i];
    int element = tutti_shifts_add(q->shifts, parent_element(e, tree, branch), send.element);
    return q->node_holders[tutti_shifts_move(q->shifts, element,
                                             q->routes->routes[send.route].destination)];
}

/* Time runs away from the root, and so backwards in a reduction. There a relay has room for one
 * partial sum, so the arcs that pass through it take turns. Returns the last time. */
static int schedule(struct emitter *e, const struct tutti_orbit_tree *tree)
{
    memset(e->relay_free, 0, e->quotient->holder_count * sizeof *e->relay_free);
    int last = 0;
    for (int position = 1; position < tree->count; position++) {
        const struct tutti_branch *branch = &tree->branches[position];
        if (branch->ranks == 0)
            continue;
        int sends = tree->arcs->arcs[branch->arc].send_count, relays[TUTTI_MAX_ARC_SENDS];
        int time = e->times[branch->parent] + sends;
        for (int i = 0; i + 1 < sends; i++) {
            relays[i] = holder_after(e, tree, branch, i);
            time = TUTTI_MAX(time, e->relay_free[relays[i]] + i + 1);
        }
        for (int i = 0; i + 1 < sends; i++)
            e->relay_free[relays[i]] = time - i;
        e->times[position] = time;
        last = TUTTI_MAX(last, time);
    }
    return last;
}

static enum tutti_status add_arc(struct emitter *e, const struct tutti_orbit_tree *tree,
                                 const struct tutti_branch *branch, int step, int chunk,
                                 struct tutti_error *err)
{
    const struct tutti_shifts *shifts = e->quotient->shifts;
    const struct tutti_orbit_arc *arc = &tree->arcs->arcs[branch->arc];
    for (int i = 0; i < arc->send_count; i++) {
        const struct tutti_route *model = &e->quotient->routes->routes[arc->sends[i].route];
        int element =
            tutti_shifts_add(shifts, parent_element(e, tree, branch), arc->sends[i].element);
        struct tutti_route route = tutti_shifts_move_route(shifts, element, model, e->via);
        bool reduces = tree->arcs->is_reduction && i + 1 == arc->send_count &&
                       tutti_collective_reduces(e->algorithm->collective);
        TUTTI_TRY(tutti_algorithm_add_send(e->algorithm, step + i,
                                           reduces ? TUTTI_SEND_REDUCE : TUTTI_SEND_COPY, chunk,
                                           &route, err));
    }
    return TUTTI_OK;
}

/* Reductions end, and broadcasts start, at the step `turn`. */
static enum tutti_status add_tree(struct emitter *e, const struct tutti_orbit_tree *tree, int chunk,
                                  int turn, struct tutti_error *err)
{
    schedule(e, tree);
    for (int position = 1; position < tree->count; position++) {
        int time = e->times[position];
        if (tree->branches[position].ranks > 0)
            TUTTI_TRY(add_arc(e, tree, &tree->branches[position],
                              tree->arcs->is_reduction ? turn - time : turn + time - 1, chunk,
                              err));
    }
    return TUTTI_OK;
}

static enum tutti_status add_paths(struct emitter *e, int number, struct tutti_error *err)
{
    const struct tutti_orbit_tree *tree = &e->growth->trees[number];
    const struct tutti_topology *topology = e->quotient->topology;
    int chunks = e->growth->task.chunks;
    for (const struct tutti_branch *end = tree->branches + 1; end < tree->branches + tree->count;
         end++) {
        int sink = topology->nodes[e->quotient->holders[end->holder].node].rank;
        int chunk = (number / chunks * topology->rank_count + sink) * chunks + number % chunks;
        for (const struct tutti_branch *branch = end; sink != TUTTI_NONE && branch > tree->branches;
             branch = &tree->branches[branch->parent])
            TUTTI_TRY(add_arc(e, tree, branch, branch->depth - 1, chunk, err));
    }
    return TUTTI_OK;
}

static enum tutti_status add_trees(struct emitter *e, struct tutti_error *err)
{
    const struct tutti_growth *growth = e->growth;
    enum tutti_collective collective = growth->task.collective;
    int turn = 0;
    for (int i = 0; i < growth->tree_count; i++)
        if (growth->trees[i].arcs->is_reduction) {
            int last = schedule(e, &growth->trees[i]);
            turn = TUTTI_MAX(turn, last);
        }
    for (int i = 0; i < growth->tree_count; i++) {
        int chunk = collective == TUTTI_ALLREDUCE ? i % growth->task.chunks : i;
        TUTTI_TRY(collective == TUTTI_ALLTOALL ? add_paths(e, i, err)
                                               : add_tree(e, &growth->trees[i], chunk, turn, err));
    }
    return TUTTI_OK;
}

static bool open_emitter(struct emitter *e)
{
    e->via = tutti_array_create(e->quotient->topology->node_count, sizeof *e->via);
    e->times = tutti_array_create(e->quotient->holder_count, sizeof *e->times);
    e->relay_free = tutti_array_create(e->quotient->holder_count, sizeof *e->relay_free);
    return e->via && e->times && e->relay_free;
}

static enum tutti_status deliver(enum tutti_status status, struct emitter *e,
                                 struct tutti_algorithm **out, struct tutti_error *err)
{
    free(e->via);
    free(e->times);
    free(e->relay_free);
    return tutti_algorithm_deliver(status, e->algorithm, out, err);
}

enum tutti_status tutti_growth_emit(const struct tutti_growth *growth, struct tutti_algorithm **out,
                                    struct tutti_error *err)
{
    const struct tutti_orbit_graph *quotient = growth->quotient;
    enum tutti_collective collective = growth->task.collective;
    struct emitter e = {.growth = growth, .quotient = quotient};
    TUTTI_TRY(tutti_algorithm_create_symmetric(
        "symmetric", quotient->shifts, collective,
        (int)tutti_growth_chunks(quotient, collective, growth->task.chunks), &e.algorithm, err));
    return deliver(open_emitter(&e) ? add_trees(&e, err) : tutti_fail_memory(err, "listing sends"),
                   &e, out, err);
}

static enum tutti_status add_rooted_trees(struct emitter *e, const struct tutti_orbit_tree *trees,
                                          struct tutti_error *err)
{
    for (int i = 0; i < e->algorithm->chunks; i++)
        TUTTI_TRY(
            add_tree(e, &trees[i], i, trees->arcs->is_reduction ? schedule(e, &trees[i]) : 0, err));
    return TUTTI_OK;
}

static enum tutti_status add_rooted_paths(struct emitter *e, const struct tutti_orbit_tree *trees,
                                          const struct tutti_path_end *ends,
                                          struct tutti_error *err)
{
    for (int rank = 0; rank < e->quotient->topology->rank_count; rank++) {
        const struct tutti_orbit_tree *tree = &trees[ends[rank].tree];
        const struct tutti_branch *end = &tree->branches[ends[rank].branch];
        for (const struct tutti_branch *branch = end; branch > tree->branches;
             branch = &tree->branches[branch->parent])
            TUTTI_TRY(
                add_arc(e, tree, branch,
                        tree->arcs->is_reduction ? end->depth - branch->depth : branch->depth - 1,
                        rank, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_rooted_emit(const struct tutti_rooted_task *task,
                                    const struct tutti_orbit_tree *trees, int tree_count,
                                    const struct tutti_path_end *ends, struct tutti_algorithm **out,
                                    struct tutti_error *err)
{
    struct emitter e = {.quotient = task->arcs->quotient};
    TUTTI_TRY(tutti_algorithm_create("trees", e.quotient->topology, task->collective, task->root,
                                     ends ? 1 : tree_count, &e.algorithm, err));
    return deliver(!open_emitter(&e) ? tutti_fail_memory(err, "listing sends")
                   : ends            ? add_rooted_paths(&e, trees, ends, err)
                                     : add_rooted_trees(&e, trees, err),
                   &e, out, err);
}
