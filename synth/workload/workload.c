#include "synth/workload/workload.h"

#include <ctype.h>
#include <string.h>

#include "support/array.h"
#include "synth/policy.h"
#include "synth/workload/period.h"

enum tutti_status tutti_recording_add(struct tutti_recording *recording,
                                      struct tutti_workload_call call, struct tutti_error *err)
{
    if (!TUTTI_RESERVE(recording->calls, recording->capacity, recording->count + 1))
        return tutti_fail_memory(err, "listing calls");
    recording->calls[recording->count++] = call;
    return TUTTI_OK;
}

enum tutti_status tutti_workload_find_group(struct tutti_workload *workload, int *ranks, int count,
                                            int *group, struct tutti_error *err)
{
    qsort(ranks, count, sizeof *ranks, tutti_compare_ints);
    for (int i = 0; i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= workload->machine->rank_count ||
            (i > 0 && ranks[i] == ranks[i - 1]))
            return tutti_fail(
                err, TUTTI_ERR_INPUT,
                "a group has rank %d twice, or the topology's %d ranks do not have it", ranks[i],
                workload->machine->rank_count);
    size_t bytes = count * sizeof *ranks;
    for (*group = 0; *group < (int)workload->count; ++*group)
        if (workload->groups[*group].rank_count == count &&
            memcmp(workload->groups[*group].ranks, ranks, bytes) == 0)
            return TUTTI_OK;
    if (workload->count == TUTTI_WORKLOAD_MOST_GROUPS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more groups than the limit of %d",
                          TUTTI_WORKLOAD_MOST_GROUPS);
    int *copy = malloc(bytes);
    if (!copy || !TUTTI_RESERVE(workload->groups, workload->capacity, workload->count + 1)) {
        free(copy);
        return tutti_fail_memory(err, "listing groups");
    }
    workload->groups[workload->count++] =
        (struct tutti_workload_group){.ranks = memcpy(copy, ranks, bytes), .rank_count = count};
    return TUTTI_OK;
}

static int compare_uses(const void *left, const void *right)
{
    const struct tutti_workload_call *a = &((const struct tutti_workload_use *)left)->call;
    const struct tutti_workload_call *b = &((const struct tutti_workload_use *)right)->call;
    if (a->collective != b->collective)
        return (int)a->collective - (int)b->collective;
    return a->root != b->root ? a->root - b->root : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static void merge_uses(struct tutti_workload_group *group)
{
    size_t kept = 0;
    if (group->use_count > 0)
        qsort(group->uses, group->use_count, sizeof *group->uses, compare_uses);
    for (size_t i = 0; i < group->use_count; i++)
        if (kept > 0 && compare_uses(&group->uses[kept - 1], &group->uses[i]) == 0)
            group->uses[kept - 1].per_step += group->uses[i].per_step;
        else
            group->uses[kept++] = group->uses[i];
    group->use_count = kept;
}

/* The calls from `first` to `end` make up that many steps. */
struct window {
    size_t first, end;
    int steps;
};

static enum tutti_status find_steps(struct tutti_workload *workload,
                                    const struct tutti_recording *recording, struct window *window,
                                    struct tutti_error *err)
{
    double steps = workload->given_steps ? workload->given_steps : recording->steps;
    *window = workload->given_steps || !recording->steps
                  ? (struct window){0, recording->count, TUTTI_MAX(workload->given_steps, 1)}
                  : (struct window){recording->first, recording->end, recording->steps};
    struct tutti_period period = {0};
    if (steps == 0)
        TUTTI_TRY(tutti_period_find(recording, &period, err));
    if (period.length > 0) {
        *window = (struct window){period.first, period.first + period.length, 1};
        steps = (double)recording->count / (double)period.length;
    }
    if (recording->count > workload->longest) {
        workload->longest = recording->count;
        workload->steps = steps;
    }
    return TUTTI_OK;
}

enum tutti_status tutti_workload_add_recording(struct tutti_workload *workload, int rank,
                                               const struct tutti_recording *recording,
                                               struct tutti_error *err)
{
    if (!workload->is_recorded)
        workload->is_recorded = tutti_array_create(workload->machine->rank_count, sizeof(bool));
    if (!workload->is_recorded)
        return tutti_fail_memory(err, "listing ranks");
    if (rank != TUTTI_NONE)
        workload->is_recorded[rank] = true;
    struct window window;
    TUTTI_TRY(find_steps(workload, recording, &window, err));
    int number = ++workload->recording_count;
    for (size_t i = 0; i < recording->count; i++) {
        struct tutti_workload_group *group = &workload->groups[recording->calls[i].group];
        if (group->rank_count == 1)
            continue;
        if (!TUTTI_RESERVE(group->uses, group->use_capacity, group->use_count + 1))
            return tutti_fail_memory(err, "listing calls");
        group->recording = group->recording ? group->recording : number;
        bool counts = group->recording == number && i >= window.first && i < window.end;
        group->uses[group->use_count++] =
            (struct tutti_workload_use){recording->calls[i], counts ? 1.0 / window.steps : 0};
    }
    for (size_t i = 0; i < workload->count; i++)
        merge_uses(&workload->groups[i]);
    return TUTTI_OK;
}

void tutti_workload_clear(struct tutti_workload *workload)
{
    for (size_t i = 0; i < workload->count; i++) {
        free(workload->groups[i].ranks);
        free(workload->groups[i].uses);
    }
    free(workload->groups);
    free(workload->is_recorded);
    *workload = (struct tutti_workload){0};
}

/* The names have many variants, such as "_reduce_scatter_base" and "allreduce_coalesced". An
 * alltoallv is made of sends. */
enum tutti_operation_class tutti_operation_classify(const char *name,
                                                    enum tutti_collective *collective)
{
    static const char *const others[] = {"barrier", "coalesce", "init", "recv", "wait"};
    char letters[32];
    size_t length = 0, longest = 0;
    name += strspn(name, " ");
    for (; *name && length + 1 < sizeof letters; name++)
        if (*name != '_')
            letters[length++] = (char)tolower((unsigned char)*name);
    letters[length] = '\0';
    if (strncmp(letters, "send", 4) == 0 || strncmp(letters, "alltoallv", 9) == 0)
        return TUTTI_OPERATION_SEND;
    for (size_t i = 0; i < TUTTI_LENGTH(others); i++)
        if (strncmp(letters, others[i], strlen(others[i])) == 0)
            return TUTTI_OPERATION_OTHER;
    for (int i = 0; i < TUTTI_COLLECTIVE_COUNT; i++) {
        const char *known = tutti_collective_name(i);
        if (strlen(known) > longest && strncmp(letters, known, strlen(known)) == 0) {
            longest = strlen(known);
            *collective = i;
        }
    }
    return longest ? TUTTI_OPERATION_COLLECTIVE : TUTTI_OPERATION_UNKNOWN;
}

bool tutti_workload_group_calls(const struct tutti_workload_group *group,
                                enum tutti_collective collective, int root)
{
    for (size_t i = 0; i < group->use_count; i++) {
        const struct tutti_workload_call *call = &group->uses[i].call;
        if (call->collective == collective && (call->root == root || call->root == TUTTI_NONE))
            return true;
    }
    return false;
}
