#include "synth/build/builder.h"

#include "algorithms/invariant/choice.h"
#include "support/array.h"
#include "synth/build/group_topology.h"
#include "synth/build/root_search.h"
#include "synth/build/team_search.h"
#include "synth/policy.h"
#include "synth/symmetric.h"
#include "synth/workload/workload.h"

enum tutti_status tutti_builder_open(struct tutti_builder *builder,
                                     const struct tutti_subgroup *whole,
                                     const struct tutti_subgroups *groups, struct tutti_error *err)
{
    builder->targets = tutti_array_create(1 + groups->count, sizeof *builder->targets);
    if (!builder->targets)
        return tutti_fail_memory(err, "starting a build");
    builder->count = 1 + (int)groups->count;
    builder->targets[0].group = whole;
    for (int i = 1; i < builder->count; i++) {
        const struct tutti_subgroup *group = builder->targets[i].group = &groups->groups[i - 1];
        const struct tutti_build_target *first = &builder->targets[1];
        while (first->group != group &&
               (first != &builder->targets[first->kind] || first->group->team != group->team ||
                !tutti_routes_are_alike(tutti_subgroup_own_routes(first->group),
                                        tutti_subgroup_own_routes(group))))
            first++;
        builder->targets[i].kind = (int)(first - builder->targets);
    }
    return TUTTI_OK;
}

void tutti_builder_clear(struct tutti_builder *builder)
{
    for (int i = 0; i < builder->count; i++)
        tutti_automorphisms_release(builder->targets[i].automorphisms);
    free(builder->targets);
    *builder = (struct tutti_builder){0};
}

/* The searches of one kind of target. */
struct kind {
    struct tutti_root_search search;
    struct tutti_sum_tree *sum_tree;
    bool *is_wanted; /* by root */
};

/* One collective for the targets of a team, or for those of one kind that are in no team. */
struct batch {
    struct tutti_builder *builder;
    enum tutti_collective collective;
    int first;
    struct kind *kinds; /* by target */

    /* Those that want the present root. */
    const struct tutti_subgroup **groups;
    struct tutti_winners **alone;
    int count;
};

static int first_of_batch(const struct tutti_builder *builder, int target)
{
    int team = builder->targets[target].group->team;
    return team == TUTTI_NONE ? builder->targets[target].kind : 1 + team;
}

static bool wants(const struct batch *batch, int target, int root)
{
    const struct tutti_builder *builder = batch->builder;
    const struct tutti_subgroup *group = builder->targets[target].group;
    bool is_asked = tutti_collective_has_root(batch->collective)
                        ? builder->root == TUTTI_NONE || builder->root == root
                        : root == 0;
    return first_of_batch(builder, target) == batch->first && is_asked &&
           root < group->rank_count &&
           (!group->calls || tutti_workload_group_calls(group->calls, batch->collective, root));
}

static enum tutti_status open_kind(struct batch *batch, int number, struct tutti_error *err)
{
    const struct tutti_builder *builder = batch->builder;
    struct tutti_build_target *target = &builder->targets[number];
    const struct tutti_routes *routes = tutti_subgroup_own_routes(target->group);
    struct kind *kind = &batch->kinds[number];
    kind->is_wanted = tutti_array_create(target->group->rank_count, sizeof *kind->is_wanted);
    if (!kind->is_wanted)
        return tutti_fail_memory(err, "listing roots");
    kind->search = (struct tutti_root_search){.problem = {routes, batch->collective, .root = 0},
                                              .goal = builder->goal,
                                              .budget = builder->budget,
                                              .is_wanted = kind->is_wanted};
    if (tutti_budget_spent(builder->budget))
        return TUTTI_OK;
    if (builder->is_invariant && tutti_collective_reduces(batch->collective)) {
        enum tutti_status status = tutti_sum_tree_choose(routes, &kind->sum_tree, err);
        if (status != TUTTI_OK)
            tutti_error_prefix(err, "--invariant");
        kind->search.goal.sum_tree = kind->sum_tree;
        return status;
    }
    if (!tutti_collective_has_root(batch->collective) ||
        target->group->rank_count <= TUTTI_BUILD_MOST_RANKS_FOR_EVERY_ROOT)
        return TUTTI_OK;
    if (!target->has_sought_automorphisms)
        TUTTI_TRY(tutti_root_classes_find(routes->topology, &target->automorphisms, err));
    target->has_sought_automorphisms = true;
    kind->search.automorphisms = target->automorphisms;
    return TUTTI_OK;
}

/* Also finds one more than the highest root that is wanted. */
static enum tutti_status open_kinds(struct batch *batch, int *roots, struct tutti_error *err)
{
    for (int i = batch->first; i < batch->builder->count; i++) {
        const struct tutti_build_target *target = &batch->builder->targets[i];
        for (int root = 0; root < target->group->rank_count; root++) {
            if (!wants(batch, i, root))
                continue;
            if (!batch->kinds[target->kind].is_wanted)
                TUTTI_TRY(open_kind(batch, target->kind, err));
            batch->kinds[target->kind].is_wanted[root] = true;
            *roots = TUTTI_MAX(*roots, root + 1);
        }
    }
    return TUTTI_OK;
}

/* The automorphisms by which one file serves a class of roots for every target, or NULL. */
static const struct tutti_automorphisms *find_shared(const struct batch *batch)
{
    const struct tutti_builder *builder = batch->builder;
    const struct tutti_automorphisms *shared = batch->kinds[batch->first].search.automorphisms;
    const struct tutti_subgroup *first = builder->targets[batch->first].group;
    if (first->team != TUTTI_NONE || first->rank_count <= TUTTI_BUILD_MOST_RANKS_FOR_FILE_PER_ROOT)
        return NULL;
    for (int i = batch->first; shared && i < builder->count; i++)
        if (builder->targets[i].kind == batch->first &&
            tutti_automorphisms_check(shared, builder->targets[i].group->routes->topology, NULL) !=
                TUTTI_OK)
            return NULL;
    return shared;
}

static bool was_served(const struct batch *batch, const struct tutti_automorphisms *shared,
                       int target, int root)
{
    for (int other = shared ? shared->classes[root] : root; other < root; other++)
        if (shared->classes[other] == shared->classes[root] && wants(batch, target, other))
            return true;
    return false;
}

/* `winners` is by group, or NULL for what each found alone. */
static enum tutti_status save(struct batch *batch, const struct tutti_winners *winners,
                              const struct tutti_automorphisms *shared, struct tutti_error *err)
{
    struct tutti_builder *builder = batch->builder;
    struct tutti_build_summary *summary = &builder->targets[batch->first].summary;
    builder->missing += (winners ? winners : batch->alone[0])->count == 0;
    for (int i = 0; i < batch->count; i++) {
        /* Half of a team's plan would be of no use, but the copies for other groups can wait. */
        if (!winners && i > 0 && tutti_budget_spent(builder->budget))
            break;
        const struct tutti_winners *own = winners ? &winners[i] : batch->alone[i];
        TUTTI_TRY(tutti_build_writer_put(builder->writer, own, batch->groups[i]->routes->topology,
                                         shared, err));
        TUTTI_TRY(tutti_build_summary_add(summary, own, i + 1, &builder->goal.model, err));
    }
    return TUTTI_OK;
}

static enum tutti_status search_together(struct batch *batch, int root, struct tutti_error *err)
{
    const struct tutti_builder *builder = batch->builder;
    struct tutti_goal goal = builder->goal;
    goal.sum_tree = batch->alone[0]->count ? batch->alone[0]->winners[0].algorithm->sum_tree : NULL;
    /* There is a search for every root, and the separate ones serve the smaller sizes. */
    if (tutti_collective_has_root(batch->collective))
        goal.kind = TUTTI_GOAL_BANDWIDTH;
    struct tutti_team team = {0};
    struct tutti_team_plans plans = {0};
    struct tutti_winners *winners = tutti_array_create(batch->count, sizeof *winners);
    enum tutti_status status =
        winners ? tutti_team_open(&team, builder->targets[0].group->routes->topology, batch->groups,
                                  batch->count, batch->collective, root, err)
                : tutti_fail_memory(err, "starting a search");
    if (status == TUTTI_OK)
        status = tutti_team_add_separate(&team, (const struct tutti_winners *const *)batch->alone,
                                         &plans, err);
    if (status == TUTTI_OK)
        status = tutti_team_search(&team, &goal, builder->budget, &plans, err);
    if (status == TUTTI_OK)
        status = tutti_team_take_winners(&team, &plans, &goal.model, winners, err);
    if (status == TUTTI_OK)
        status = save(batch, winners, NULL, err);
    for (int i = 0; winners && i < batch->count; i++)
        tutti_winners_clear(&winners[i]);
    free(winners);
    tutti_team_plans_clear(&plans, &team);
    tutti_team_clear(&team);
    return status;
}

static enum tutti_status run_batch(struct batch *batch, struct tutti_error *err)
{
    const struct tutti_builder *builder = batch->builder;
    int roots = 0;
    TUTTI_TRY(open_kinds(batch, &roots, err));
    const struct tutti_automorphisms *shared = find_shared(batch);
    for (int root = 0; root < roots; root++) {
        batch->count = 0;
        for (int i = batch->first; i < builder->count; i++) {
            if (!wants(batch, i, root) || was_served(batch, shared, i, root))
                continue;
            batch->groups[batch->count] = builder->targets[i].group;
            TUTTI_TRY(tutti_root_search_get(&batch->kinds[builder->targets[i].kind].search, root,
                                            &batch->alone[batch->count++], err));
        }
        if (batch->count > 0)
            TUTTI_TRY(batch->groups[0]->team == TUTTI_NONE ? save(batch, NULL, shared, err)
                                                           : search_together(batch, root, err));
    }
    return TUTTI_OK;
}

/* Serves the whole machine if it is large and symmetric, and then moves the batch past it. */
static enum tutti_status run_by_symmetry(struct batch *batch, struct tutti_error *err)
{
    struct tutti_builder *builder = batch->builder;
    const struct tutti_topology *machine = builder->targets[0].group->routes->topology;
    struct tutti_goal goal = builder->goal;
    if (goal.engine || (builder->is_invariant && tutti_collective_reduces(batch->collective)) ||
        !wants(batch, 0, 0))
        return TUTTI_OK;
    goal.hurried = false;
    struct tutti_winners winners;
    enum tutti_status status = tutti_symmetric_solve(machine, batch->collective, &goal,
                                                     builder->budget, false, &winners, err);
    if (status == TUTTI_OK && winners.count) {
        status = tutti_build_writer_put(builder->writer, &winners, machine, NULL, err);
        batch->first = 1;
    }
    if (status == TUTTI_OK && winners.count)
        status =
            tutti_build_summary_add(&builder->targets[0].summary, &winners, 1, &goal.model, err);
    tutti_winners_clear(&winners);
    return status;
}

enum tutti_status tutti_builder_run(struct tutti_builder *builder, enum tutti_collective collective,
                                    struct tutti_error *err)
{
    struct batch batch = {.builder = builder,
                          .collective = collective,
                          .kinds = tutti_array_create(builder->count, sizeof *batch.kinds),
                          .groups = tutti_array_create(builder->count, sizeof *batch.groups),
                          .alone = tutti_array_create(builder->count, sizeof *batch.alone)};
    enum tutti_status status = batch.kinds && batch.groups && batch.alone
                                   ? TUTTI_OK
                                   : tutti_fail_memory(err, "starting a search");
    if (status == TUTTI_OK)
        status = run_by_symmetry(&batch, err);
    if (builder->lacks_routes && batch.first++ == 0)
        builder->missing++;
    for (; status == TUTTI_OK && batch.first < builder->count; batch.first++) {
        if (first_of_batch(builder, batch.first) != batch.first)
            continue;
        status = run_batch(&batch, err);
        for (struct kind *kind = batch.kinds; kind < batch.kinds + builder->count; kind++) {
            tutti_root_search_clear(&kind->search);
            free(kind->sum_tree);
            free(kind->is_wanted);
            *kind = (struct kind){0};
        }
    }
    free(batch.kinds);
    free(batch.groups);
    free(batch.alone);
    return status;
}
