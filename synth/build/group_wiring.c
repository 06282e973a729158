/* Groups keep to their nearest NICs, which takes the fewest connections and keeps their flows
 * apart, unless all that they can reach makes their allgather faster. */
#include "synth/build/group_wiring.h"

#include <math.h>
#include <string.h>

#include "encoders/solvers.h"
#include "support/array.h"
#include "support/sets.h"
#include "synth/build/group_links.h"
#include "synth/build/group_topology.h"
#include "synth/build/team_search.h"
#include "synth/policy.h"

/* Gives the group both kinds of routes. */
static enum tutti_status find_routes(struct tutti_subgroup *group,
                                     const struct tutti_routes *machine, bool *is_used,
                                     struct tutti_error *err)
{
    const struct tutti_topology *topology = machine->topology;
    memset(is_used, 0, topology->link_count * sizeof *is_used);
    TUTTI_TRY(tutti_subgroup_mark_own(group, machine, is_used, err));
    enum tutti_status status =
        tutti_subgroup_extract(group, topology, is_used, &group->own_routes, err);
    /* A group's own links may not join its ranks. */
    if (status != TUTTI_OK && status != TUTTI_ERR_INPUT)
        return status;
    TUTTI_TRY(tutti_subgroup_extract(group, topology, NULL, &group->routes, err));
    TUTTI_TRY(tutti_subgroup_mark_all(group, topology, !group->own_routes, is_used, err));
    tutti_routes_destroy(group->routes);
    group->routes = NULL;
    struct tutti_routes *reachable;
    TUTTI_TRY(tutti_subgroup_extract(group, topology, is_used, &reachable, err));
    group->routes = reachable;
    if (group->own_routes && group->own_routes->count == group->routes->count) {
        tutti_routes_destroy(group->own_routes);
        group->own_routes = NULL;
    }
    return TUTTI_OK;
}

/* `users` is by resource, and has the last group that may use it. */
static void use(int *users, int resource, int group, int *teams)
{
    if (users[resource] != TUTTI_NONE)
        tutti_sets_join(teams, users[resource], group);
    users[resource] = group;
}

/* For the groups from `first` to `end`, which are a set. */
static enum tutti_status form_teams(struct tutti_subgroup *groups, int first, int end,
                                    const struct tutti_topology *machine, struct tutti_error *err)
{
    int *teams = tutti_array_create(end + tutti_resource_count(machine), sizeof *teams);
    if (!teams)
        return tutti_fail_memory(err, "comparing groups");
    int *users = teams + end;
    tutti_sets_reset(teams, end);
    for (int i = 0; i < tutti_resource_count(machine); i++)
        users[i] = TUTTI_NONE;
    for (int i = first; i < end; i++)
        for (int link = 0; link < groups[i].routes->topology->link_count; link++) {
            int real = tutti_part_find_link(groups[i].routes->topology, link, machine);
            use(users, real, i, teams);
            for (int at = machine->limit_start[real]; at < machine->limit_start[real + 1]; at++)
                use(users, machine->link_count + machine->link_limits[at], i, teams);
        }
    for (int i = first; i < end; i++) {
        int team = tutti_sets_find(teams, i);
        groups[i].team = team == i ? TUTTI_NONE : team;
        if (team != i)
            groups[team].team = team;
    }
    free(teams);
    return TUTTI_OK;
}

struct trial {
    const struct tutti_subgroup **groups;
    int count;
    struct tutti_size_winner *found; /* by group, unless an earlier one is like it */
    struct tutti_winners *winners;
    const struct tutti_winners **alone;
    struct tutti_team team;
    struct tutti_team_plans plans;
};

static enum tutti_status search_alone(struct trial *trial, const struct tutti_goal *goal,
                                      const struct tutti_budget *budget, struct tutti_error *err)
{
    for (int i = 0; i < trial->count; i++) {
        const struct tutti_routes *routes = tutti_subgroup_own_routes(trial->groups[i]);
        int first = 0;
        while (first < i &&
               (trial->alone[first] != &trial->winners[first] ||
                !tutti_routes_are_alike(tutti_subgroup_own_routes(trial->groups[first]), routes)))
            first++;
        trial->alone[i] = &trial->winners[first];
        if (first < i)
            continue;
        struct tutti_problem problem = {routes, TUTTI_ALLGATHER, .root = 0};
        TUTTI_TRY(tutti_search_goal(&problem, goal, budget, &trial->found[i].algorithm, err));
        trial->winners[i] = (struct tutti_winners){&trial->found[i], !!trial->found[i].algorithm};
    }
    return TUTTI_OK;
}

static enum tutti_status run_trial(struct trial *trial, const struct tutti_topology *machine,
                                   const struct tutti_budget *budget, bool *gains,
                                   struct tutti_error *err)
{
    struct tutti_goal goal = {
        .solvers = &tutti_all_solvers, .kind = TUTTI_GOAL_BANDWIDTH, .hurried = true};
    TUTTI_TRY(search_alone(trial, &goal, budget, err));
    TUTTI_TRY(tutti_team_open(&trial->team, machine, trial->groups, trial->count, TUTTI_ALLGATHER,
                              0, err));
    TUTTI_TRY(tutti_team_add_separate(&trial->team, trial->alone, &trial->plans, err));
    double apart = tutti_team_plans_least_us_per_byte(&trial->plans);
    TUTTI_TRY(tutti_team_search(&trial->team, &goal, budget, &trial->plans, err));
    *gains =
        tutti_team_plans_least_us_per_byte(&trial->plans) * TUTTI_BUILD_LEAST_SHARING_GAIN < apart;
    return TUTTI_OK;
}

static void close_trial(struct trial *trial)
{
    tutti_team_plans_clear(&trial->plans, &trial->team);
    tutti_team_clear(&trial->team);
    for (int i = 0; trial->found && i < trial->count; i++)
        tutti_algorithm_destroy(trial->found[i].algorithm);
    free(trial->groups);
    free(trial->found);
    free(trial->winners);
    free(trial->alone);
}

/* For the group at `first`, and the rest of its team if it has one. */
static enum tutti_status choose_routes(struct tutti_subgroup *groups, int first, int end,
                                       const struct tutti_topology *machine,
                                       const struct tutti_budget *budget, struct tutti_error *err)
{
    struct trial trial = {.groups = tutti_array_create(end - first, sizeof *trial.groups),
                          .found = tutti_array_create(end - first, sizeof *trial.found),
                          .winners = tutti_array_create(end - first, sizeof *trial.winners),
                          .alone = tutti_array_create(end - first, sizeof *trial.alone)};
    enum tutti_status status = trial.groups && trial.found && trial.winners && trial.alone
                                   ? TUTTI_OK
                                   : tutti_fail_memory(err, "comparing groups");
    bool has_choice = false, gains = false;
    for (int i = first; status == TUTTI_OK && i < end; i++)
        if (i == first || groups[i].team == first) {
            trial.groups[trial.count++] = &groups[i];
            has_choice |= groups[i].own_routes != NULL;
        }
    if (has_choice && !tutti_budget_spent(budget))
        status = run_trial(&trial, machine, budget, &gains, err);
    close_trial(&trial);
    for (int i = first; status == TUTTI_OK && i < end; i++) {
        struct tutti_subgroup *group = &groups[i];
        if (!group->own_routes || (i != first && group->team != first))
            continue;
        if (gains && group->team != TUTTI_NONE)
            continue;
        tutti_routes_destroy(gains ? group->own_routes : group->routes);
        group->routes = gains ? group->routes : group->own_routes;
        group->own_routes = NULL;
    }
    return status;
}

static enum tutti_status wire_set(struct tutti_subgroup *groups, int first, int end,
                                  const struct tutti_routes *machine,
                                  const struct tutti_budget *budget, struct tutti_error *err)
{
    bool *is_used = tutti_array_create(machine->topology->link_count, sizeof *is_used);
    enum tutti_status status =
        is_used ? TUTTI_OK : tutti_fail_memory(err, "finding a group's links");
    for (int i = first; status == TUTTI_OK && i < end; i++)
        status = find_routes(&groups[i], machine, is_used, err);
    free(is_used);
    TUTTI_TRY(status);
    TUTTI_TRY(form_teams(groups, first, end, machine->topology, err));
    for (int i = first; i < end; i++)
        if (groups[i].team == TUTTI_NONE || groups[i].team == i)
            TUTTI_TRY(choose_routes(groups, i, end, machine->topology, budget, err));
    return form_teams(groups, first, end, machine->topology, err);
}

enum tutti_status tutti_subgroups_wire(struct tutti_subgroups *groups,
                                       const struct tutti_routes *machine,
                                       const struct tutti_budget *budget, struct tutti_error *err)
{
    for (int first = 0, end = 0; first < (int)groups->count; first = end) {
        while (end < (int)groups->count && groups->groups[end].set == groups->groups[first].set)
            end++;
        TUTTI_TRY(wire_set(groups->groups, first, end, machine, budget, err));
    }
    return TUTTI_OK;
}
