/* Checks the bounds that come from LP duals, which put a price on every link and limit. The sends
 * of an algorithm of cost T have a total price of at most T times the priced capacity of the
 * machine. So the least total price that any algorithm needs, its demand, gives a lower bound on T.
 */
#include "ir/claims/witness.h"
#include "support/array.h"

int64_t tutti_witness_route_price(const struct tutti_route *route, const int64_t *prices)
{
    int64_t sum = 0;
    for (int i = 0; i < route->resource_count; i++)
        sum += prices[route->resources[i]];
    return sum;
}

/* By node: the cuts that list it, ascending. */
struct memberships {
    size_t *start;
    int *cuts;
};

static bool list_memberships(const struct tutti_cost_bound *bound, int node_count,
                             struct memberships *member)
{
    member->start = tutti_array_create((size_t)node_count + 2, sizeof *member->start);
    if (!member->start)
        return false;
    for (int i = 0; i < bound->cut_count; i++)
        for (int j = 0; j < bound->cuts[i].node_count; j++)
            member->start[bound->cuts[i].nodes[j] + 2]++;
    for (int node = 0; node < node_count; node++)
        member->start[node + 2] += member->start[node + 1];
    member->cuts = tutti_array_create(member->start[node_count + 1], sizeof *member->cuts);
    for (int i = 0; member->cuts && i < bound->cut_count; i++)
        for (int j = 0; j < bound->cuts[i].node_count; j++)
            member->cuts[member->start[bound->cuts[i].nodes[j] + 1]++] = i;
    return member->cuts != NULL;
}

/* The weight of the cuts of that direction which list `node` and not `other`. */
static tutti_wide weight_between(const struct tutti_cost_bound *bound,
                                 const struct memberships *member, bool outward, int node,
                                 int other)
{
    tutti_wide sum = 0;
    size_t j = member->start[other], other_end = member->start[other + 1];
    for (size_t i = member->start[node]; i < member->start[node + 1]; i++) {
        int cut = member->cuts[i];
        while (j < other_end && member->cuts[j] < cut)
            j++;
        if (bound->cuts[cut].outward == outward && (j == other_end || member->cuts[j] != cut))
            sum += bound->cuts[cut].weight;
    }
    return sum;
}

static enum tutti_status demand_of_cuts(const struct tutti_cost_bound *bound,
                                        const struct tutti_bound_subject *subject,
                                        tutti_wide *demand, struct tutti_error *err)
{
    struct memberships member = {0};
    enum tutti_status status = TUTTI_OK;
    if (!list_memberships(bound, subject->topology->node_count, &member))
        status = tutti_fail_memory(err, "checking cuts");
    for (int i = 0; status == TUTTI_OK && i < subject->routes->count; i++) {
        const struct tutti_route *route = &subject->routes->routes[i];
        if (weight_between(bound, &member, false, route->destination, route->source) +
                weight_between(bound, &member, true, route->source, route->destination) >
            tutti_witness_route_price(route, bound->prices))
            status = tutti_fail(err, TUTTI_ERR_INVALID,
                                "the route from %s to %s costs less than the cuts that it crosses",
                                subject->topology->nodes[route->source].name,
                                subject->topology->nodes[route->destination].name);
    }
    for (int i = 0; i < bound->cut_count; i++)
        *demand += (tutti_wide)bound->cuts[i].weight * tutti_cut_demand(&bound->cuts[i], subject);
    free(member.start);
    free(member.cuts);
    return status;
}

struct cheapest {
    const struct tutti_routes *routes;
    int64_t *route_prices;
    int64_t *price; /* by node, of the cheapest path so far */
    int *waiting;   /* a circular queue of the nodes whose price fell */
    bool *is_waiting;
};

/* Bellman-Ford. It is simple enough to trust in a checker, and fast here since paths have few
 * sends. */
static void find_cheapest(struct cheapest *search, int start, bool backwards)
{
    const struct tutti_routes *routes = search->routes;
    const int *first = backwards ? routes->in_start : routes->out_start;
    int node_count = routes->topology->node_count;
    for (int node = 0; node < node_count; node++)
        search->price[node] = INT64_MAX;
    search->price[start] = 0;
    search->waiting[0] = start;
    for (int head = 0, count = 1; count > 0; head = (head + 1) % node_count, count--) {
        int node = search->waiting[head];
        search->is_waiting[node] = false;
        for (int i = first[node]; i < first[node + 1]; i++) {
            int route = backwards ? routes->in_routes[i] : i;
            int next = backwards ? routes->routes[route].source : routes->routes[route].destination;
            int64_t price = search->price[node] + search->route_prices[route];
            if (price >= search->price[next])
                continue;
            search->price[next] = price;
            if (!search->is_waiting[next])
                search->waiting[(head + count++) % node_count] = next;
            search->is_waiting[next] = true;
        }
    }
}

static void sum_paths(struct cheapest *search, const struct tutti_bound_subject *subject,
                      tutti_wide *demand)
{
    const struct tutti_topology *topology = subject->topology;
    for (int rank = 0; rank < topology->rank_count; rank++) {
        if (subject->collective != TUTTI_ALLTOALL && rank != subject->root)
            continue;
        find_cheapest(search, topology->rank_nodes[rank], subject->collective == TUTTI_GATHER);
        for (int other = 0; other < topology->rank_count; other++)
            if (search->price[topology->rank_nodes[other]] != INT64_MAX)
                *demand += search->price[topology->rank_nodes[other]];
    }
}

static enum tutti_status demand_of_paths(const struct tutti_cost_bound *bound,
                                         const struct tutti_bound_subject *subject,
                                         tutti_wide *demand, struct tutti_error *err)
{
    const struct tutti_routes *routes = subject->routes;
    size_t node_count = subject->topology->node_count;
    struct cheapest search = {
        .routes = routes,
        .route_prices = tutti_array_create(routes->count, sizeof *search.route_prices),
        .price = tutti_array_create(node_count, sizeof *search.price),
        .waiting = tutti_array_create(node_count, sizeof *search.waiting),
        .is_waiting = tutti_array_create(node_count, sizeof *search.is_waiting),
    };
    bool ready = search.route_prices && search.price && search.waiting && search.is_waiting;
    if (ready) {
        for (int i = 0; i < routes->count; i++)
            search.route_prices[i] = tutti_witness_route_price(&routes->routes[i], bound->prices);
        sum_paths(&search, subject, demand);
    }
    free(search.route_prices);
    free(search.price);
    free(search.waiting);
    free(search.is_waiting);
    return ready ? TUTTI_OK : tutti_fail_memory(err, "checking paths");
}

enum tutti_status tutti_witness_priced_demand(const struct tutti_cost_bound *bound,
                                              const struct tutti_bound_subject *subject,
                                              tutti_wide *demand, struct tutti_error *err)
{
    enum tutti_collective collective = subject->collective;
    if (bound->kind == TUTTI_WITNESS_PATHS && subject->list)
        return tutti_witness_list_demand(bound, subject, demand, err);
    if (bound->kind == TUTTI_WITNESS_CUTS && !subject->list)
        return demand_of_cuts(bound, subject, demand, err);
    if (bound->kind == TUTTI_WITNESS_PATHS && tutti_collective_is_flow(collective))
        return demand_of_paths(bound, subject, demand, err);
    if (bound->kind == TUTTI_WITNESS_SPANNING && collective == TUTTI_ALLREDUCE)
        return tutti_witness_spanning_demand(bound, subject->routes, demand, err);
    return tutti_fail(err, TUTTI_ERR_INVALID, "its kind proves nothing about %s",
                      tutti_collective_name(collective));
}
