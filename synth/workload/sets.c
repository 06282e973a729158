#include "synth/workload/sets.h"

#include <stdio.h>
#include <string.h>

#include "support/array.h"

struct lister {
    const struct tutti_workload *workload;
    struct tutti_subgroups *groups;
    bool *is_listed; /* by group of the workload */
    bool *is_taken;  /* by rank: it is in the present set */
    bool *is_covered;
    int *ranks;
    int set;
};

/* Adds the group's calls on its ranks plus `shift`, unless one of those is in the set already. */
static enum tutti_status add(struct lister *lister, const struct tutti_workload_group *calls,
                             int shift, bool *is_added, struct tutti_error *err)
{
    struct tutti_subgroup group = {.ranks = lister->ranks,
                                   .rank_count = calls->rank_count,
                                   .set = lister->set,
                                   .calls = calls};
    for (int i = 0; i < group.rank_count; i++)
        if (lister->is_taken[group.ranks[i] = calls->ranks[i] + shift])
            return TUTTI_OK;
    for (int i = 0; i < group.rank_count; i++)
        lister->is_taken[group.ranks[i]] = true;
    *is_added = true;
    snprintf(group.label, sizeof group.label, "group%zu", lister->groups->count);
    return tutti_subgroups_add(lister->groups, &group, lister->workload->machine, err);
}

static bool is_shift_of(const struct tutti_workload_group *a, const struct tutti_workload_group *b)
{
    bool is_same = a->rank_count == b->rank_count;
    for (int i = 1; is_same && i < a->rank_count; i++)
        is_same = a->ranks[i] - a->ranks[0] == b->ranks[i] - b->ranks[0];
    return is_same;
}

/* Whether shifts of the group, itself among them, cover each rank once. Then `starts` marks their
 * first ranks. */
static bool tile(const struct lister *lister, const struct tutti_workload_group *group,
                 bool *starts)
{
    int ranks = lister->workload->machine->rank_count;
    memset(lister->is_covered, 0, ranks * sizeof(bool));
    for (int first = 0; first < ranks; first++) {
        starts[first] = !lister->is_covered[first];
        for (int i = 0; starts[first] && i < group->rank_count; i++) {
            int rank = first + group->ranks[i] - group->ranks[0];
            if (rank >= ranks || lister->is_covered[rank])
                return false;
            lister->is_covered[rank] = true;
        }
    }
    return starts[group->ranks[0]];
}

static enum tutti_status add_unrecorded(struct lister *lister,
                                        const struct tutti_workload_group *group,
                                        struct tutti_error *err)
{
    const struct tutti_workload *workload = lister->workload;
    bool *starts = lister->is_covered + workload->machine->rank_count, is_added;
    if (!tile(lister, group, starts))
        return TUTTI_OK;
    for (int first = 0; first < workload->machine->rank_count; first++) {
        bool is_unknown = starts[first];
        for (int i = 0; is_unknown && i < group->rank_count; i++)
            is_unknown = !workload->is_recorded[first + group->ranks[i] - group->ranks[0]];
        if (is_unknown)
            TUTTI_TRY(add(lister, group, first - group->ranks[0], &is_added, err));
    }
    return TUTTI_OK;
}

/* Shifts of the first group come first, so that a set is of one kind of parallelism. */
static enum tutti_status add_set(struct lister *lister, size_t first, struct tutti_error *err)
{
    const struct tutti_workload *workload = lister->workload;
    const struct tutti_workload_group *model = &workload->groups[first];
    lister->set = tutti_subgroups_next_set(lister->groups);
    memset(lister->is_taken, 0, workload->machine->rank_count * sizeof(bool));
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = first; i < workload->count; i++) {
            const struct tutti_workload_group *group = &workload->groups[i];
            if (!lister->is_listed[i] && group->use_count > 0 &&
                (pass ? group->rank_count == model->rank_count : is_shift_of(group, model)))
                TUTTI_TRY(add(lister, group, 0, &lister->is_listed[i], err));
        }
        if (pass == 0)
            TUTTI_TRY(add_unrecorded(lister, model, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_workload_list_sets(const struct tutti_workload *workload,
                                           struct tutti_subgroup *whole,
                                           struct tutti_subgroups *groups, struct tutti_error *err)
{
    static const struct tutti_workload_group idle = {0};
    int ranks = workload->machine->rank_count;
    bool *marks = tutti_array_create(workload->count + 3 * (size_t)ranks, sizeof *marks);
    struct lister lister = {workload, groups, .ranks = tutti_array_create(ranks, sizeof(int))};
    enum tutti_status status =
        marks && lister.ranks ? TUTTI_OK : tutti_fail_memory(err, "listing groups");
    whole->calls = &idle;
    for (size_t i = 0; status == TUTTI_OK && i < workload->count; i++) {
        lister.is_listed = marks;
        lister.is_taken = marks + workload->count;
        lister.is_covered = lister.is_taken + ranks;
        if (workload->groups[i].rank_count == ranks)
            whole->calls = &workload->groups[i];
        else if (!lister.is_listed[i] && workload->groups[i].use_count > 0)
            status = add_set(&lister, i, err);
    }
    free(marks);
    free(lister.ranks);
    return status;
}
