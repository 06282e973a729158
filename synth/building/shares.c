/* Groups that run at the same time split each link and limit evenly among those whose routes use
 * it, so that what is predicted for one still holds while the others run. */
#include <stdio.h>
#include <string.h>

#include "ir/support/array.h"
#include "synth/building/groups.h"
#include "topologies/shape/shape.h"
#include "topologies/wiring.h"

struct tally {
    int groups;
    const struct tutti_subgroup *last;
};

static enum tutti_status cut_out(const struct tutti_topology *machine, struct tutti_subgroup *group,
                                 struct tutti_error *err)
{
    struct tutti_topology *part, *named;
    TUTTI_TRY(tutti_topology_keep_ranks(machine, group->ranks, group->rank_count, &part, err));
    struct tutti_wiring wiring = tutti_wiring_begin_copy(part, NULL, err);
    tutti_topology_release(part);
    char *name = NULL;
    if (tutti_wiring_ok(&wiring) && asprintf(&name, "%.200s-%s", machine->name, group->label) < 0)
        wiring.status = tutti_fail_memory(err, "naming a group");
    if (tutti_wiring_ok(&wiring)) {
        free(wiring.topology->name);
        wiring.topology->name = name;
        /* The runtime knows members by host and index. */
        for (int rank = 0; rank < group->rank_count; rank++)
            wiring.topology->nodes[rank].index =
                tutti_topology_rank_index(machine, group->ranks[rank]);
    }
    TUTTI_TRY(tutti_wiring_end(&wiring, &named));
    tutti_routes_destroy(group->routes);
    group->routes = NULL;
    enum tutti_status status = tutti_routes_create(named, &group->routes, err);
    tutti_topology_release(named);
    if (status == TUTTI_OK)
        status = tutti_routes_check_reach(group->routes, TUTTI_ALLREDUCE, 0, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", group->label);
    return status;
}

static void count_once(struct tally *tally, const struct tutti_subgroup *group)
{
    tally->groups += tally->last != group;
    tally->last = group;
}

static void count_uses(const struct tutti_topology *machine, const struct tutti_subgroup *group,
                       struct tally *tallies)
{
    const struct tutti_routes *routes = group->routes;
    const struct tutti_node *nodes = routes->topology->nodes;
    for (int i = 0; i < routes->count; i++)
        for (int hop = 0; hop <= routes->routes[i].via_count; hop++) {
            const struct tutti_link *own =
                &routes->topology->links[routes->routes[i].resources[hop]];
            int link = tutti_topology_find_link(
                machine, tutti_topology_find_node(machine, nodes[own->from].name),
                tutti_topology_find_node(machine, nodes[own->to].name));
            count_once(&tallies[link], group);
            for (int at = machine->limit_start[link]; at < machine->limit_start[link + 1]; at++)
                count_once(&tallies[machine->link_count + machine->link_limits[at]], group);
        }
}

static enum tutti_status divide(const struct tutti_topology *machine, const struct tally *tallies,
                                struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_wiring wiring = tutti_wiring_begin_copy(machine, NULL, err);
    int most = 1;
    for (int i = 0; tutti_wiring_ok(&wiring) && i < tutti_resource_count(wiring.topology); i++) {
        int64_t *kb_per_s = i < machine->link_count
                                ? &wiring.topology->links[i].kb_per_s
                                : &wiring.topology->limits[i - machine->link_count].kb_per_s;
        *kb_per_s = TUTTI_MAX(*kb_per_s / TUTTI_MAX(tallies[i].groups, 1), 1);
        most = TUTTI_MAX(most, tallies[i].groups);
    }
    if (most > 1)
        tutti_wiring_add_note(
            &wiring, "what up to %d groups use at the same time is split evenly among them", most);
    return tutti_wiring_end(&wiring, out);
}

static enum tutti_status share_shift(struct tutti_subgroup *first, struct tutti_subgroup *end,
                                     const struct tutti_topology *machine, struct tutti_error *err)
{
    struct tally *tallies = tutti_array_create(tutti_resource_count(machine), sizeof *tallies);
    struct tutti_topology *divided = NULL;
    enum tutti_status status = tallies ? TUTTI_OK : tutti_fail_memory(err, "sharing links");
    for (struct tutti_subgroup *group = first; status == TUTTI_OK && group < end; group++) {
        status = cut_out(machine, group, err);
        if (status == TUTTI_OK)
            count_uses(machine, group, tallies);
    }
    if (status == TUTTI_OK)
        status = divide(machine, tallies, &divided, err);
    for (struct tutti_subgroup *group = first; status == TUTTI_OK && group < end; group++)
        status = cut_out(divided, group, err);
    tutti_topology_release(divided);
    free(tallies);
    return status;
}

enum tutti_status tutti_subgroups_share(struct tutti_subgroups *groups,
                                        const struct tutti_topology *machine,
                                        struct tutti_error *err)
{
    for (size_t first = 0, end = 0; first < groups->count; first = end) {
        while (end < groups->count && groups->groups[end].shift == groups->groups[first].shift)
            end++;
        TUTTI_TRY(share_shift(&groups->groups[first], &groups->groups[end], machine, err));
    }
    return TUTTI_OK;
}

static bool same_ints(const int *a, const int *b, int count)
{
    return count == 0 || memcmp(a, b, count * sizeof *a) == 0;
}

bool tutti_subgroups_are_alike(const struct tutti_subgroup *a, const struct tutti_subgroup *b)
{
    bool same = a->routes->count == b->routes->count &&
                tutti_topologies_are_wired_alike(a->routes->topology, b->routes->topology);
    for (int i = 0; same && i < a->routes->count; i++) {
        const struct tutti_route *first = &a->routes->routes[i], *second = &b->routes->routes[i];
        same = first->resource_count == second->resource_count &&
               same_ints(first->resources, second->resources, first->resource_count);
    }
    return same;
}
