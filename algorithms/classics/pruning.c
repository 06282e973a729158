/* A best-first search over sets of cables, where a cable is a link and its reverse. Each move
 * removes or restores one cable, and the search continues past sets that are no better until its
 * effort is used up. Each subnetwork gets a search of its own, the same one that it would get as a
 * whole topology. */
#include "algorithms/classics/pruning.h"

#include <math.h>

#include "algorithms/classics/forwarding.h"
#include "algorithms/classics/policy.h"
#include "algorithms/effort.h"
#include "support/array.h"

enum {
    MAX_CABLES = 128,   /* the bits of a cable_set */
    SIZE_COUNT = 11,    /* from 1 KiB to 1 GiB by factors of four */
    GUIDING_STRIDE = 5, /* the greatest, middle and least sizes guide the search in turn */
};

__extension__ typedef unsigned __int128 cable_set;

struct trial {
    cable_set cables; /* all that its routes cross */
    cable_set used;   /* by its form */
    int route_count;
    bool is_open; /* it has a form, and its neighbours are still to be tried */
    double time_us[SIZE_COUNT];
};

struct pruner {
    const struct tutti_engine *classic;
    struct tutti_problem problem;
    const struct tutti_cost_model *model;
    const struct tutti_budget *budget;
    int cable_count;
    cable_set *of_link, *of_route;
    bool *is_kept; /* by route */
    struct trial *trials;
    size_t count, capacity;
    int64_t effort_left;
};

/* Numbers the cables in the order in which the routes use them. Returns false if there are too
 * many. */
static bool number_cables(struct pruner *pruner)
{
    const struct tutti_routes *routes = pruner->problem.routes;
    const struct tutti_link *links = routes->topology->links;
    for (int i = 0; i < routes->count; i++)
        for (int hop = 0; hop <= routes->routes[i].via_count; hop++) {
            int link = routes->routes[i].resources[hop];
            if (!pruner->of_link[link]) {
                if (pruner->cable_count == MAX_CABLES)
                    return false;
                pruner->of_link[link] = (cable_set)1 << pruner->cable_count++;
                int back =
                    tutti_topology_find_link(routes->topology, links[link].to, links[link].from);
                if (back != TUTTI_NONE)
                    pruner->of_link[back] = pruner->of_link[link];
            }
            pruner->of_route[i] |= pruner->of_link[link];
        }
    return true;
}

static cable_set cables_used(const struct pruner *pruner, const struct tutti_algorithm *form)
{
    cable_set used = 0;
    for (int step = 0; step < form->step_count; step++)
        for (size_t i = 0; i < form->steps[step].send_count; i++) {
            const struct tutti_send *send = &form->steps[step].sends[i];
            for (int hop = 0; hop <= send->via_count; hop++)
                used |= pruner->of_link[tutti_topology_find_link(
                    form->topology, tutti_send_node(form, send, hop),
                    tutti_send_node(form, send, hop + 1))];
        }
    return used;
}

/* Fills `is_kept` with the routes that keep to those cables. */
static struct trial mark_routes(struct pruner *pruner, cable_set cables)
{
    struct trial trial = {0};
    for (int i = 0; i < pruner->problem.routes->count; i++) {
        pruner->is_kept[i] = !(pruner->of_route[i] & ~cables);
        trial.route_count += pruner->is_kept[i];
        trial.cables |= pruner->is_kept[i] ? pruner->of_route[i] : 0;
    }
    return trial;
}

/* Builds the classic on the marked routes. Leaves NULL in `form` if it cannot be built on them. */
static enum tutti_status build_marked(struct pruner *pruner, struct tutti_algorithm **form,
                                      struct tutti_error *err)
{
    struct tutti_routes *routes;
    TUTTI_TRY(tutti_routes_select(pruner->problem.routes, pruner->is_kept, &routes, err));
    struct tutti_problem part = {routes, pruner->problem.collective, .root = pruner->problem.root};
    *form = NULL;
    enum tutti_status status = tutti_routes_check_reach(routes, part.collective, part.root, err);
    if (status == TUTTI_OK)
        status = pruner->classic->build_fixed(&part, pruner->budget, form, err);
    int64_t effort = TUTTI_CLASSICS_EFFORT_PER_SEND * routes->count;
    if (*form)
        effort += TUTTI_CLASSICS_EFFORT_PER_FORM +
                  TUTTI_CLASSICS_EFFORT_PER_SEND * (int64_t)(*form)->send_count;
    pruner->effort_left -= effort * (1 + pruner->classic->ring_search_ratio);
    tutti_routes_destroy(routes);
    return status == TUTTI_ERR_UNSUPPORTED || status == TUTTI_ERR_INPUT ? TUTTI_OK : status;
}

static enum tutti_status attempt(struct pruner *pruner, cable_set cables, struct tutti_error *err)
{
    struct trial trial = mark_routes(pruner, cables);
    pruner->effort_left -=
        TUTTI_CLASSICS_EFFORT_PER_SEND * (1 + pruner->problem.routes->count / 16);
    for (size_t i = 0; i < pruner->count; i++)
        if (pruner->trials[i].cables == trial.cables)
            return TUTTI_OK;
    if (!TUTTI_RESERVE(pruner->trials, pruner->capacity, pruner->count + 1))
        return tutti_fail_memory(err, "leaving out links");
    struct tutti_algorithm *form;
    TUTTI_TRY(build_marked(pruner, &form, err));
    struct tutti_cost cost;
    enum tutti_status status = form ? tutti_algorithm_cost(form, &cost, err) : TUTTI_OK;
    trial.is_open = form && status == TUTTI_OK;
    trial.used = form ? cables_used(pruner, form) : 0;
    tutti_algorithm_destroy(form);
    for (int size = 0; size < SIZE_COUNT; size++)
        trial.time_us[size] = trial.is_open
                                  ? tutti_cost_predict_us(&cost, pruner->model, 1024 << 2 * size)
                                  : INFINITY;
    pruner->trials[pruner->count++] = trial;
    return status;
}

/* Tries the shortest-path tree of each rank. Forwarding changes a pattern most on a tree, and
 * single moves would take long to reach one. */
static enum tutti_status attempt_trees(struct pruner *pruner, struct tutti_error *err)
{
    const struct tutti_topology *topology = pruner->problem.routes->topology;
    struct tutti_forwarding forwarding = {.routes = pruner->problem.routes};
    enum tutti_status status = TUTTI_OK;
    for (int rank = 0; status == TUTTI_OK && rank < topology->rank_count; rank++) {
        const int *tree = tutti_forwarding_tree(&forwarding, topology->rank_nodes[rank]);
        cable_set cables = 0;
        for (int node = 0; tree && node < topology->node_count; node++)
            cables |= tree[node] == TUTTI_NONE ? 0 : pruner->of_route[tree[node]];
        status = tree ? attempt(pruner, cables, err) : tutti_fail_memory(err, "leaving out links");
    }
    tutti_forwarding_free(&forwarding);
    return status;
}

/* The fastest open trial at that size, or NULL. Ties go to the one with the fewest routes, where
 * one cable changes the most. */
static struct trial *most_promising(const struct pruner *pruner, int size)
{
    struct trial *best = NULL;
    for (struct trial *trial = pruner->trials; trial < pruner->trials + pruner->count; trial++) {
        if (!trial->is_open)
            continue;
        double ratio = best ? trial->time_us[size] / best->time_us[size] : 0;
        if (!best || ratio < 1 - 1e-9 ||
            (ratio < 1 + 1e-9 && trial->route_count < best->route_count))
            best = trial;
    }
    return best;
}

static enum tutti_status search(struct pruner *pruner, struct tutti_error *err)
{
    pruner->effort_left =
        TUTTI_MIN((int64_t)pruner->problem.routes->count * TUTTI_CLASSICS_PRUNING_EFFORT_PER_ROUTE,
                  tutti_budget_limit(pruner->budget, TUTTI_CLASSICS_MAX_PRUNING_EFFORT));
    TUTTI_TRY(attempt(pruner, ~(cable_set)0, err));
    if (!pruner->trials[0].is_open)
        return TUTTI_OK;
    TUTTI_TRY(attempt(pruner, pruner->trials[0].used, err));
    TUTTI_TRY(attempt_trees(pruner, err));
    for (int turn = 0; pruner->effort_left > 0; turn++) {
        struct trial *next = most_promising(pruner, (2 - turn % 3) * GUIDING_STRIDE);
        if (!next)
            break;
        next->is_open = false;
        cable_set cables = next->cables;
        TUTTI_TRY(attempt(pruner, next->used, err));
        for (int cable = 0; cable < pruner->cable_count && pruner->effort_left > 0; cable++)
            TUTTI_TRY(attempt(pruner, cables ^ (cable_set)1 << cable, err));
    }
    return TUTTI_OK;
}

/* Passes on the fastest form for each size. The first trial has all the routes, and the caller has
 * that form already. */
static enum tutti_status offer_best_forms(struct pruner *pruner, struct tutti_form_taker taker,
                                          struct tutti_error *err)
{
    for (size_t size = 0, best = 0; size < SIZE_COUNT; size++) {
        size_t previous = best;
        best = 0;
        for (size_t i = 1; i < pruner->count; i++)
            if (pruner->trials[i].time_us[size] < pruner->trials[best].time_us[size] * (1 - 1e-9))
                best = i;
        if (best == previous || best == 0)
            continue;
        mark_routes(pruner, pruner->trials[best].cables);
        struct tutti_algorithm *form;
        TUTTI_TRY(build_marked(pruner, &form, err));
        if (form)
            TUTTI_TRY(taker.take(taker.context, pruner->classic, form, true, err));
    }
    return TUTTI_OK;
}

static enum tutti_status prune(struct pruner pruner, struct tutti_form_taker taker,
                               struct tutti_error *err)
{
    const struct tutti_routes *routes = pruner.problem.routes;
    pruner.of_link = tutti_array_create(routes->topology->link_count, sizeof *pruner.of_link);
    pruner.of_route = tutti_array_create(routes->count, sizeof *pruner.of_route);
    pruner.is_kept = tutti_array_create(routes->count, sizeof *pruner.is_kept);
    enum tutti_status status = pruner.of_link && pruner.of_route && pruner.is_kept
                                   ? TUTTI_OK
                                   : tutti_fail_memory(err, "leaving out links");
    if (status == TUTTI_OK && number_cables(&pruner))
        status = search(&pruner, err);
    if (status == TUTTI_OK)
        status = offer_best_forms(&pruner, taker, err);
    free(pruner.of_link);
    free(pruner.of_route);
    free(pruner.is_kept);
    free(pruner.trials);
    return status;
}

enum tutti_status tutti_classic_build_pruned_forms(
    const struct tutti_engine *classic, const struct tutti_problem *problem,
    const struct tutti_subnetworks *subnetworks, const struct tutti_cost_model *model,
    const struct tutti_budget *budget, struct tutti_form_taker taker, struct tutti_error *err)
{
    TUTTI_TRY(tutti_classic_build_forms(classic, problem, subnetworks, budget, taker, err));
    if (problem->routes->topology->rank_count > TUTTI_CLASSICS_MAX_PRUNED_RANKS)
        return TUTTI_OK;
    struct pruner pruner = {classic, *problem, model, .budget = budget};
    TUTTI_TRY(prune(pruner, taker, err));
    for (int i = 0; i < subnetworks->count; i++) {
        pruner.problem.routes = subnetworks->routes[i];
        TUTTI_TRY(prune(pruner, taker, err));
    }
    return TUTTI_OK;
}
