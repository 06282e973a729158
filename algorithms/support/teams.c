#include "algorithms/support/teams.h"

#include "ir/hosts.h"
#include "ir/support/array.h"
#include "ir/support/groups.h"

/* Negative when `a` is the nearer: wider, or as wide with fewer hops. */
static int64_t compare_routes(const struct tutti_topology *topology, const struct tutti_route *a,
                              const struct tutti_route *b)
{
    int64_t wider = tutti_route_kb_per_s(topology, b) - tutti_route_kb_per_s(topology, a);
    return wider ? wider : a->via_count - b->via_count;
}

static const struct tutti_route *nearest_route(const struct tutti_routes *routes, int rank,
                                               enum tutti_node_kind kind)
{
    const struct tutti_topology *topology = routes->topology;
    const int *start = &routes->out_start[topology->rank_nodes[rank]];
    const struct tutti_route *best = NULL;
    for (const struct tutti_route *route = routes->routes + start[0];
         start[0] < start[1] && route < routes->routes + start[1]; route++)
        if (topology->nodes[route->destination].kind == kind &&
            (!best || compare_routes(topology, route, best) < 0))
            best = route;
    return best;
}

int tutti_nearest_aggregator(const struct tutti_routes *routes, int rank)
{
    const struct tutti_route *route = nearest_route(routes, rank, TUTTI_NODE_AGGREGATOR);
    return route ? route->destination : TUTTI_NONE;
}

static bool share_place(const struct tutti_topology *topology, int a, int b, bool by_socket)
{
    const struct tutti_node *one = tutti_topology_rank(topology, a);
    const struct tutti_node *other = tutti_topology_rank(topology, b);
    return (!by_socket || one->numa == other->numa) && tutti_nodes_have_same_host(one, other);
}

/* A label is any number below the node count that is the same for a team's members. */
static int label_by_place(const struct tutti_topology *topology, int rank, bool by_socket,
                          const int *labels)
{
    if (rank > 0 && share_place(topology, rank, rank - 1, by_socket))
        return labels[rank - 1];
    int first = 0;
    while (!share_place(topology, rank, first, by_socket))
        first++;
    return first;
}

/* A rank joins the team of the first of its nearest ranks, if that comes before it. */
static int label_by_routes(const struct tutti_routes *routes, int rank, const int *labels)
{
    const struct tutti_route *route = nearest_route(routes, rank, TUTTI_NODE_RANK);
    int nearest = route ? routes->topology->nodes[route->destination].rank : rank;
    return nearest < rank ? labels[nearest] : rank;
}

static enum tutti_status label_ranks(const struct tutti_routes *routes, enum tutti_team_kind kind,
                                     int *labels, struct tutti_error *err)
{
    const struct tutti_topology *topology = routes->topology;
    bool is_one_team = true;
    for (int rank = 0; rank < topology->rank_count; rank++) {
        if (kind == TUTTI_TEAM_AGGREGATOR)
            labels[rank] = tutti_nearest_aggregator(routes, rank);
        else if (kind == TUTTI_TEAM_HOST || kind == TUTTI_TEAM_SOCKET)
            labels[rank] = label_by_place(topology, rank, kind == TUTTI_TEAM_SOCKET, labels);
        else
            labels[rank] = kind == TUTTI_TEAM_OF_ONE ? rank : 0;
        if (labels[rank] == TUTTI_NONE)
            return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "rank %d has no route to an aggregator",
                              rank);
        is_one_team &= labels[rank] == 0;
    }
    for (int rank = 0; kind == TUTTI_TEAM_SOCKET && is_one_team && rank < topology->rank_count;
         rank++)
        labels[rank] = label_by_routes(routes, rank, labels);
    return TUTTI_OK;
}

/* Turns the labels in `of_rank` into team numbers. `numbers` is by label, and all zero. */
static void number_teams(struct tutti_teams *teams, int rank_count, int *numbers)
{
    for (int rank = 0; rank < rank_count; rank++) {
        int *number = &numbers[teams->of_rank[rank]];
        if (*number == 0)
            *number = ++teams->count;
        teams->of_rank[rank] = *number - 1;
        teams->start[*number]++;
    }
    tutti_groups_open(teams->start, teams->count);
    for (int rank = 0; rank < rank_count; rank++)
        teams->members[tutti_groups_place(teams->start, teams->of_rank[rank])] = rank;
}

enum tutti_status tutti_teams_form(const struct tutti_routes *routes, enum tutti_team_kind kind,
                                   struct tutti_teams *teams, struct tutti_error *err)
{
    int rank_count = routes->topology->rank_count;
    *teams = (struct tutti_teams){
        .of_rank = tutti_array_create(rank_count, sizeof *teams->of_rank),
        .start = tutti_array_create(rank_count + 1, sizeof *teams->start),
        .members = tutti_array_create(rank_count, sizeof *teams->members),
    };
    int *numbers = tutti_array_create(routes->topology->node_count, sizeof *numbers);
    enum tutti_status status = teams->of_rank && teams->start && teams->members && numbers
                                   ? label_ranks(routes, kind, teams->of_rank, err)
                                   : tutti_fail_memory(err, "grouping ranks");
    if (status == TUTTI_OK)
        number_teams(teams, rank_count, numbers);
    else
        tutti_teams_free(teams);
    free(numbers);
    return status;
}

void tutti_teams_free(struct tutti_teams *teams)
{
    free(teams->of_rank);
    free(teams->start);
    free(teams->members);
    *teams = (struct tutti_teams){0};
}
