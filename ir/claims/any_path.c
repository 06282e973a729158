/* Checks a spanning witness in time that grows with the links, and not with the pairs of ranks.
 * Each switch is assigned to the holder that it is cheapest to reach, and a link between two
 * holders' regions stands for a send between them. As Mehlhorn showed for Steiner trees, these
 * sends join the same holders below any price as all paths do. Links count in either direction and
 * limits are free, which can only lower the bound.
 *
 * Where only the network may be crossed by any path, the same is done on a graph of the `net` links
 * and the ways from each holder and NIC to the NICs of its host. */
#include "ir/claims/witness.h"
#include "ir/policy.h"
#include "support/array.h"

struct region {
    int origin; /* TUTTI_NONE until the node is reached */
    bool is_waiting;
    int64_t price; /* of the way there */
};

/* The cheapest ways from some nodes. */
struct regions {
    const struct tutti_topology *topology;
    const int64_t *prices;
    bool stays_in_host;
    struct region *of; /* by node */
    int *reached, reached_count;
    int *waiting, head, count; /* a ring of nodes whose price has fallen */
    int64_t visits;
};

static bool open_regions(struct regions *regions, const struct tutti_topology *topology,
                         const int64_t *prices, bool stays_in_host)
{
    *regions = (struct regions){
        .topology = topology,
        .prices = prices,
        .stays_in_host = stays_in_host,
        .of = tutti_array_create(topology->node_count, sizeof *regions->of),
        .reached = tutti_array_create(topology->node_count, sizeof *regions->reached),
        .waiting = tutti_array_create(topology->node_count, sizeof *regions->waiting),
    };
    for (int node = 0; regions->of && node < topology->node_count; node++)
        regions->of[node].origin = TUTTI_NONE;
    return regions->of && regions->reached && regions->waiting;
}

static void close_regions(struct regions *regions)
{
    free(regions->of);
    free(regions->reached);
    free(regions->waiting);
}

static void offer(struct regions *regions, int node, int origin, int64_t price)
{
    struct region *region = &regions->of[node];
    if (region->origin == TUTTI_NONE)
        regions->reached[regions->reached_count++] = node;
    else if (price >= region->price)
        return;
    if (!region->is_waiting)
        regions->waiting[(regions->head + regions->count++) % regions->topology->node_count] = node;
    *region = (struct region){origin, true, price};
}

static void cross(struct regions *regions, int link, int node, struct region near)
{
    regions->visits++;
    if (!regions->stays_in_host || regions->topology->links[link].kind != TUTTI_LINK_NET)
        offer(regions, node, near.origin, near.price + regions->prices[link]);
}

static void spread(struct regions *regions)
{
    const struct tutti_topology *t = regions->topology;
    while (regions->count > 0) {
        int node = regions->waiting[regions->head];
        regions->head = (regions->head + 1) % t->node_count;
        regions->count--;
        regions->of[node].is_waiting = false;
        struct region near = regions->of[node];
        if (near.origin != node && !tutti_node_forwards(&t->nodes[node]))
            continue;
        for (int at = t->out_start[node]; at < t->out_start[node + 1]; at++)
            cross(regions, t->out_links[at], t->links[t->out_links[at]].to, near);
        for (int at = t->in_start[node]; at < t->in_start[node + 1]; at++)
            cross(regions, t->in_links[at], t->links[t->in_links[at]].from, near);
    }
}

struct checker {
    const struct tutti_topology *topology;
    struct regions holders, host;
    bool *is_on_network; /* by node */
    struct tutti_priced_send *sends;
    size_t count, capacity;
    bool lacks_memory;
};

static void add_send(struct checker *c, int from, int to, int64_t price)
{
    struct region a = c->holders.of[from], b = c->holders.of[to];
    if (a.origin == b.origin || a.origin == TUTTI_NONE || b.origin == TUTTI_NONE)
        return;
    if (TUTTI_RESERVE(c->sends, c->capacity, c->count + 1))
        c->sends[c->count++] =
            (struct tutti_priced_send){a.price + price + b.price, {a.origin, b.origin}};
    else
        c->lacks_memory = true;
}

static enum tutti_status add_ways_to_network(struct checker *c, struct tutti_error *err)
{
    const struct tutti_topology *topology = c->topology;
    struct regions *host = &c->host;
    for (int node = 0; node < topology->node_count; node++) {
        if (!c->is_on_network[node] && !tutti_node_holds(&topology->nodes[node]))
            continue;
        offer(host, node, node, 0);
        spread(host);
        while (host->reached_count > 0) {
            int other = host->reached[--host->reached_count];
            if (c->is_on_network[other])
                add_send(c, node, other, host->of[other].price);
            host->of[other].origin = TUTTI_NONE;
        }
        if (host->visits > (int64_t)TUTTI_HOST_VISITS_PER_LINK * topology->link_count)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "the hosts are too large to list their routes");
    }
    return TUTTI_OK;
}

static enum tutti_status add_host_routes(struct checker *c, const struct tutti_routes *routes,
                                         struct tutti_error *err)
{
    struct tutti_routes *made = NULL;
    if (!routes) {
        TUTTI_TRY(tutti_routes_create_in_hosts(c->topology, &made, err));
        routes = made;
    }
    for (const struct tutti_route *route = routes->routes; route < routes->routes + routes->count;
         route++)
        add_send(c, route->source, route->destination,
                 tutti_witness_route_price(route, c->holders.prices));
    tutti_routes_destroy(made);
    return TUTTI_OK;
}

static enum tutti_status list_sends(struct checker *c, const struct tutti_bound_subject *subject,
                                    struct tutti_error *err)
{
    const struct tutti_topology *topology = c->topology;
    for (int node = 0; node < topology->node_count; node++)
        if (tutti_node_holds(&topology->nodes[node]))
            offer(&c->holders, node, node, 0);
    spread(&c->holders);
    for (int i = 0; i < topology->link_count; i++) {
        const struct tutti_link *link = &topology->links[i];
        if (subject->rule != TUTTI_ROUTES_ANY && link->kind == TUTTI_LINK_UNSTATED)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "a link of no kind may be in the network or not");
        if (subject->rule == TUTTI_ROUTES_ANY || link->kind == TUTTI_LINK_NET) {
            c->is_on_network[link->from] = c->is_on_network[link->to] = true;
            add_send(c, link->from, link->to, c->holders.prices[i]);
        }
    }
    if (subject->rule == TUTTI_ROUTES_ANY)
        return TUTTI_OK;
    TUTTI_TRY(add_ways_to_network(c, err));
    return add_host_routes(c, subject->routes, err);
}

/* Each block of an allgather or a reducescatter crosses a spanning tree once. */
enum tutti_status tutti_witness_demand_on_any_path(const struct tutti_cost_bound *bound,
                                                   const struct tutti_bound_subject *subject,
                                                   tutti_wide *demand, struct tutti_error *err)
{
    const struct tutti_topology *topology = subject->topology;
    enum tutti_collective collective = subject->collective;
    if (bound->kind != TUTTI_WITNESS_SPANNING ||
        (collective != TUTTI_ALLREDUCE && collective != TUTTI_ALLGATHER &&
         collective != TUTTI_REDUCESCATTER))
        return tutti_fail(err, TUTTI_ERR_INVALID, "its kind proves nothing about %s along any path",
                          tutti_collective_name(collective));
    struct checker c = {.topology = topology};
    c.is_on_network = tutti_array_create(topology->node_count, sizeof *c.is_on_network);
    c.lacks_memory = !c.is_on_network ||
                     !open_regions(&c.holders, topology, bound->prices, false) ||
                     !open_regions(&c.host, topology, bound->prices, true);
    enum tutti_status status = c.lacks_memory ? TUTTI_OK : list_sends(&c, subject, err);
    tutti_wide twice = 0;
    if (status == TUTTI_OK &&
        (c.lacks_memory ||
         (c.count && !tutti_witness_span_twice(topology, c.sends, (int)c.count, &twice))))
        status = tutti_fail_memory(err, "checking a spanning tree");
    *demand += collective == TUTTI_ALLREDUCE ? twice : twice / 2 * topology->rank_count;
    close_regions(&c.holders);
    close_regions(&c.host);
    free(c.is_on_network);
    free(c.sends);
    return status;
}
