#include "synth/build/team.h"

#include <math.h>

#include "ir/blocks.h"
#include "ir/routes/table.h"
#include "support/array.h"
#include "synth/build/group_topology.h"

/* A member's route, with its ends on the machine. */
struct listed_route {
    int source, destination, member, position;
};

static int by_ends(const void *left, const void *right)
{
    const struct listed_route *a = left, *b = right;
    if (a->source != b->source)
        return a->source - b->source;
    if (a->destination != b->destination)
        return a->destination - b->destination;
    return a->member != b->member ? a->member - b->member : a->position - b->position;
}

static void list_routes(const struct tutti_team *team, const struct tutti_topology *machine,
                        struct listed_route *listed)
{
    size_t count = 0;
    for (int i = 0; i < team->count; i++) {
        const struct tutti_team_member *member = &team->members[i];
        for (int at = 0; at < member->group->routes->count; at++) {
            const struct tutti_route *route = &member->group->routes->routes[at];
            listed[count++] = (struct listed_route){
                machine->links[member->links[route->resources[0]]].from,
                machine->links[member->links[route->resources[route->via_count]]].to, i, at};
        }
    }
    qsort(listed, count, sizeof *listed, by_ends);
}

static enum tutti_status join_routes(struct tutti_team *team, const struct tutti_topology *machine,
                                     struct tutti_error *err)
{
    size_t count = 0;
    for (int i = 0; i < team->count; i++)
        count += team->members[i].group->routes->count;
    struct listed_route *listed = tutti_array_create(count, sizeof *listed);
    int *links = tutti_array_create(machine->node_count, sizeof *links);
    struct tutti_routes *routes = tutti_routes_open(machine);
    enum tutti_status status =
        listed && links && routes ? TUTTI_OK : tutti_fail_memory(err, "joining routes");
    if (status == TUTTI_OK)
        list_routes(team, machine, listed);
    for (size_t i = 0; status == TUTTI_OK && i < count; i++) {
        const struct tutti_team_member *member = &team->members[listed[i].member];
        const struct tutti_route *route = &member->group->routes->routes[listed[i].position];
        for (int hop = 0; hop <= route->via_count; hop++)
            links[hop] = member->links[route->resources[hop]];
        status = tutti_routes_append(routes, links, route->via_count + 1, err);
    }
    free(listed);
    free(links);
    return tutti_routes_deliver(status, routes, &team->routes, err);
}

/* The message is the least that every group can cut into whole blocks. */
static enum tutti_status list_blocks(struct tutti_team *team, struct tutti_error *err)
{
    team->message_bytes = 1;
    for (int i = 0; i < team->count && team->message_bytes < TUTTI_MAX_BLOCK_BYTES; i++) {
        int64_t before = team->message_bytes;
        while (team->message_bytes % team->members[i].group->rank_count)
            team->message_bytes += before;
    }
    TUTTI_TRY(tutti_block_list_create(tutti_collective_name(team->collective),
                                      team->routes->topology->rank_count, &team->list, err));
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK && i < team->count; i++) {
        const struct tutti_subgroup *group = team->members[i].group;
        team->members[i].first_block = team->list->count;
        status = tutti_block_list_add_collective(
            team->list, team->collective, (struct tutti_ranks){group->ranks, group->rank_count},
            team->root,
            team->message_bytes /
                tutti_collective_message_blocks(team->collective, group->rank_count),
            true, err);
    }
    if (status != TUTTI_ERR_INPUT && team->message_bytes < TUTTI_MAX_BLOCK_BYTES)
        return status;
    tutti_block_list_release(team->list);
    team->list = NULL;
    return TUTTI_OK;
}

enum tutti_status tutti_team_open(struct tutti_team *team, const struct tutti_topology *machine,
                                  const struct tutti_subgroup *const *groups, int count,
                                  enum tutti_collective collective, int root,
                                  struct tutti_error *err)
{
    *team = (struct tutti_team){.members = tutti_array_create(count, sizeof *team->members),
                                .collective = collective,
                                .root = root};
    if (!team->members)
        return tutti_fail_memory(err, "listing groups");
    for (; team->count < count; team->count++) {
        const struct tutti_topology *part = groups[team->count]->routes->topology;
        int *links = tutti_array_create(part->link_count, sizeof *links);
        if (!links)
            return tutti_fail_memory(err, "listing links");
        for (int link = 0; link < part->link_count; link++)
            links[link] = tutti_part_find_link(part, link, machine);
        team->members[team->count] = (struct tutti_team_member){groups[team->count], links, 0};
    }
    TUTTI_TRY(join_routes(team, machine, err));
    return list_blocks(team, err);
}

void tutti_team_clear(struct tutti_team *team)
{
    for (int i = 0; i < team->count; i++)
        free(team->members[i].links);
    free(team->members);
    tutti_routes_destroy(team->routes);
    tutti_block_list_release(team->list);
    *team = (struct tutti_team){0};
}

/* `us_per_byte` is by resource of the machine, and `bytes` for each byte of the message. */
static void add_load(const struct tutti_team *team, int member, int link, double bytes,
                     double *us_per_byte)
{
    const struct tutti_topology *machine = team->routes->topology;
    int real = team->members[member].links[link];
    us_per_byte[real] += bytes * 1e3 / (double)machine->links[real].kb_per_s;
    for (int at = machine->limit_start[real]; at < machine->limit_start[real + 1]; at++) {
        int limit = machine->link_limits[at];
        us_per_byte[machine->link_count + limit] +=
            bytes * 1e3 / (double)machine->limits[limit].kb_per_s;
    }
}

static enum tutti_status add_part(const struct tutti_team *team, int member,
                                  const struct tutti_algorithm *part, double *us_per_byte,
                                  struct tutti_error *err)
{
    const struct tutti_topology *topology = part->topology;
    int64_t *load = tutti_array_create(tutti_resource_count(topology), sizeof *load);
    if (!load)
        return tutti_fail_memory(err, "adding up loads");
    tutti_algorithm_add_load(part, load);
    double chunks = (double)part->chunks *
                    tutti_collective_message_blocks(part->collective, topology->rank_count);
    for (int link = 0; link < topology->link_count; link++)
        add_load(team, member, link, (double)load[link] / chunks, us_per_byte);
    free(load);
    return TUTTI_OK;
}

enum tutti_status tutti_team_measure(const struct tutti_team *team, struct tutti_team_plan *plan,
                                     struct tutti_error *err)
{
    int resources = tutti_resource_count(team->routes->topology);
    double *us_per_byte = tutti_array_create(resources, sizeof *us_per_byte);
    enum tutti_status status = us_per_byte ? TUTTI_OK : tutti_fail_memory(err, "adding up loads");
    for (int i = 0; status == TUTTI_OK && i < team->count; i++)
        status = add_part(team, i, plan->parts[i], us_per_byte, err);
    plan->us_per_byte = 0;
    for (int i = 0; status == TUTTI_OK && i < resources; i++)
        plan->us_per_byte = fmax(plan->us_per_byte, us_per_byte[i]);
    free(us_per_byte);
    return status;
}

enum tutti_status tutti_team_plans_add(struct tutti_team_plans *plans,
                                       const struct tutti_team *team, struct tutti_team_plan **out,
                                       struct tutti_error *err)
{
    struct tutti_algorithm **parts = tutti_array_create(team->count, sizeof *parts);
    if (!parts || !TUTTI_RESERVE(plans->plans, plans->capacity, plans->count + 1)) {
        free(parts);
        return tutti_fail_memory(err, "listing plans");
    }
    *out = &plans->plans[plans->count++];
    **out = (struct tutti_team_plan){parts, INFINITY};
    return TUTTI_OK;
}

void tutti_team_plans_drop_last(struct tutti_team_plans *plans, const struct tutti_team *team)
{
    struct tutti_team_plan *plan = &plans->plans[--plans->count];
    for (int i = 0; i < team->count; i++)
        tutti_algorithm_destroy(plan->parts[i]);
    free(plan->parts);
}

void tutti_team_plans_clear(struct tutti_team_plans *plans, const struct tutti_team *team)
{
    while (plans->count > 0)
        tutti_team_plans_drop_last(plans, team);
    free(plans->plans);
    *plans = (struct tutti_team_plans){0};
}

double tutti_team_plans_least_us_per_byte(const struct tutti_team_plans *plans)
{
    double least = INFINITY;
    for (size_t i = 0; i < plans->count; i++)
        least = fmin(least, plans->plans[i].us_per_byte);
    return least;
}
