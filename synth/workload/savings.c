#include "synth/workload/savings.h"

#include <math.h>
#include <string.h>

#include "algorithms/nccl/nccl.h"
#include "support/array.h"
#include "synth/build/group_topology.h"
#include "synth/build/outdated.h"
#include "topologies/wiring.h"

/* `users` is by link of the machine. */
static void count_users(const struct tutti_subgroups *groups, int team,
                        const struct tutti_topology *machine, int *users)
{
    for (size_t i = 0; i < groups->count; i++) {
        const struct tutti_topology *own = tutti_subgroup_own_routes(&groups->groups[i])->topology;
        for (int link = 0; groups->groups[i].team == team && link < own->link_count; link++)
            users[tutti_part_find_link(own, link, machine)]++;
    }
}

/* NCCL's communicators know nothing of each other. Each takes its nearest NICs, and gets an even
 * share of a link that others take too. */
static enum tutti_status find_contended(const struct tutti_subgroup *group,
                                        const struct tutti_subgroups *groups,
                                        const struct tutti_topology *machine,
                                        struct tutti_nccl_machine *out, struct tutti_error *err)
{
    const struct tutti_topology *own = tutti_subgroup_own_routes(group)->topology;
    struct tutti_wiring wiring = tutti_wiring_begin_copy(own, NULL, err);
    int *users = tutti_wiring_allocate(&wiring, machine->link_count, sizeof *users);
    if (users)
        count_users(groups, group->team, machine, users);
    for (int link = 0; users && link < own->link_count; link++)
        wiring.topology->links[link].kb_per_s = TUTTI_MAX(
            own->links[link].kb_per_s / users[tutti_part_find_link(own, link, machine)], 1);
    free(users);
    struct tutti_topology *shared;
    struct tutti_routes *routes = NULL;
    TUTTI_TRY(tutti_wiring_end(&wiring, &shared));
    enum tutti_status status = tutti_routes_create(shared, &routes, err);
    if (status == TUTTI_OK)
        status = tutti_nccl_machine_find(routes, out, err);
    tutti_routes_destroy(routes);
    tutti_topology_release(shared);
    return status;
}

static bool is_for(const struct tutti_index_entry *entry, const struct tutti_topology *topology)
{
    bool is_same = entry->members->rank_count == topology->rank_count &&
                   strcmp(entry->members->name, topology->name) == 0;
    for (int rank = 0; is_same && rank < topology->rank_count; rank++)
        is_same = tutti_ranks_are_same(tutti_topology_rank(entry->members, rank),
                                       tutti_topology_rank(topology, rank));
    return is_same;
}

/* The entries of one group. */
struct files {
    const struct tutti_index_entry **entries;
    size_t count;
};

/* A call whose root is unknown is timed for root 0, as most are made. */
static void add_use(struct tutti_savings_row *row, const struct tutti_workload_use *use,
                    const struct tutti_nccl_machine *nccl, const struct files *files)
{
    double bytes = (double)use->call.bytes, our_us = INFINITY;
    double nccl_us = tutti_nccl_predict(nccl, row->collective, bytes).time_us;
    for (size_t i = 0; i < files->count; i++)
        if (files->entries[i]->collective == row->collective &&
            tutti_index_entry_serves(files->entries[i], TUTTI_MAX(use->call.root, 0)))
            our_us = fmin(our_us, tutti_cost_predict_us(&files->entries[i]->cost, NULL, bytes));
    our_us = isfinite(our_us) ? our_us : nccl_us;
    row->least_bytes =
        row->calls > 0 ? TUTTI_MIN(row->least_bytes, use->call.bytes) : use->call.bytes;
    row->most_bytes = TUTTI_MAX(row->most_bytes, use->call.bytes);
    row->calls += use->per_step;
    row->nccl_us += use->per_step * nccl_us;
    row->our_us += use->per_step * our_us;
    row->saved_us += use->per_step * fmax(0, nccl_us - our_us);
}

static enum tutti_status add_rows(const struct tutti_subgroup *group,
                                  const struct tutti_nccl_machine *nccl,
                                  const struct tutti_index *index, struct tutti_savings *savings,
                                  struct tutti_error *err)
{
    struct files files = {tutti_array_create(index->count, sizeof *files.entries), 0};
    if (!files.entries ||
        !TUTTI_RESERVE(savings->rows, savings->capacity, savings->count + TUTTI_COLLECTIVE_COUNT)) {
        free(files.entries);
        return tutti_fail_memory(err, "predicting times");
    }
    for (size_t i = 0; i < index->count; i++)
        if (is_for(&index->entries[i], group->routes->topology))
            files.entries[files.count++] = &index->entries[i];
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++) {
        struct tutti_savings_row row = {.group = group, .collective = collective};
        for (size_t i = 0; i < group->calls->use_count; i++) {
            const struct tutti_workload_use *use = &group->calls->uses[i];
            if (use->call.collective == row.collective && use->per_step > 0)
                add_use(&row, use, nccl, &files);
        }
        if (row.calls > 0)
            savings->rows[savings->count++] = row;
    }
    free(files.entries);
    return TUTTI_OK;
}

/* The machine lists no ranks, and has them all. */
static bool has_rank(const struct tutti_subgroup *group, int rank)
{
    return !group->ranks ||
           bsearch(&rank, group->ranks, group->rank_count, sizeof rank, tutti_compare_ints);
}

static void keep_busiest_rank(struct tutti_savings *savings, int ranks)
{
    double most_us = 0;
    for (int rank = 0; rank < ranks; rank++) {
        double us = 0;
        for (size_t i = 0; i < savings->count; i++)
            us += has_rank(savings->rows[i].group, rank) ? savings->rows[i].nccl_us : 0;
        if (us > most_us * (1 + 1e-9)) {
            most_us = us;
            savings->rank = rank;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < savings->count; i++)
        if (has_rank(savings->rows[i].group, savings->rank))
            savings->rows[kept++] = savings->rows[i];
    savings->count = kept;
}

enum tutti_status tutti_savings_predict(const struct tutti_subgroup *whole,
                                        const struct tutti_subgroups *groups,
                                        const struct tutti_index *index,
                                        struct tutti_savings *savings, struct tutti_error *err)
{
    for (size_t i = 0; i <= groups->count; i++) {
        const struct tutti_subgroup *group = i ? &groups->groups[i - 1] : whole;
        struct tutti_nccl_machine nccl;
        if (!group->calls || group->calls->use_count == 0)
            continue;
        TUTTI_TRY(group->team == TUTTI_NONE
                      ? tutti_nccl_machine_find(group->routes, &nccl, err)
                      : find_contended(group, groups, whole->routes->topology, &nccl, err));
        TUTTI_TRY(add_rows(group, &nccl, index, savings, err));
    }
    keep_busiest_rank(savings, whole->rank_count);
    return TUTTI_OK;
}
