/* Checks a spanning witness in time that grows with the links, and not with the pairs of ranks.
 * Each switch has a sender, the holder from which it is cheapest to reach, and a receiver, the one
 * that is cheapest to reach from it. A link stands for a send from the sender of its start to the
 * receiver of its end, and a switch for one between its own two. Along any path none of those costs
 * more than the path, and they join its ends. So, as in Mehlhorn's method for Steiner trees, they
 * join at least the same holders below any price. Limits are free, which can only lower the bound.
 *
 * As in spanning.c, a send into a relay is also charged the cheapest way on to a node that reduces.
 * Up to that price no send joins the relay to anything, so the sends that carry one value through
 * relays still cost at least what joining their ends does.
 *
 * Where only the network may be crossed by any path, the same is done on a graph of the `net` links
 * and the ways between each NIC and the holders and NICs of its host. */
#include "ir/claims/witness.h"
#include "ir/policy.h"
#include "support/array.h"

struct region {
    int origin; /* TUTTI_NONE until the node is reached */
    bool is_waiting;
    int64_t price; /* of the way there */
};

enum ways {
    WAYS_IN_HOST,
    WAYS_FROM_SENDERS,
    WAYS_TO_RECEIVERS,
    WAYS_TO_REDUCERS, /* through relays too */
    WAYS_COUNT,
};

/* The cheapest ways from or to some nodes. */
struct regions {
    const struct tutti_topology *topology;
    const int64_t *prices;
    enum ways ways;
    struct region *of; /* by node */
    int *reached, reached_count;
    int *waiting, head, count; /* a ring of nodes whose price has fallen */
    int64_t visits;
};

static bool open_regions(struct regions *regions, const struct tutti_topology *topology,
                         const int64_t *prices, enum ways ways)
{
    *regions = (struct regions){
        .topology = topology,
        .prices = prices,
        .ways = ways,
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

/* A holder that nothing passes through is its own sender and receiver, or has none. */
static void cross(struct regions *regions, int link, int node, struct region near)
{
    const struct tutti_topology *t = regions->topology;
    regions->visits++;
    if (regions->ways == WAYS_IN_HOST
            ? t->links[link].kind != TUTTI_LINK_NET
            : regions->ways == WAYS_TO_REDUCERS || tutti_node_forwards(&t->nodes[node]))
        offer(regions, node, near.origin, near.price + regions->prices[link]);
}

static void spread(struct regions *regions)
{
    const struct tutti_topology *t = regions->topology;
    bool is_backwards = regions->ways >= WAYS_TO_RECEIVERS;
    const int *start = is_backwards ? t->in_start : t->out_start;
    const int *links = is_backwards ? t->in_links : t->out_links;
    while (regions->count > 0) {
        int node = regions->waiting[regions->head];
        regions->head = (regions->head + 1) % t->node_count;
        regions->count--;
        regions->of[node].is_waiting = false;
        struct region near = regions->of[node];
        if (regions->ways == WAYS_IN_HOST && near.origin != node &&
            !tutti_node_forwards(&t->nodes[node]))
            continue;
        for (int at = start[node]; at < start[node + 1]; at++) {
            const struct tutti_link *link = &t->links[links[at]];
            cross(regions, links[at], is_backwards ? link->from : link->to, near);
        }
    }
}

struct checker {
    const struct tutti_topology *topology;
    struct regions regions[WAYS_COUNT];
    bool *is_on_network, *is_kept_off_network; /* by node */
    struct tutti_priced_send *sends;
    size_t count, capacity;
    bool lacks_memory;
};

static void join(struct checker *c, struct region a, int64_t price, struct region b)
{
    if (a.origin == b.origin || a.origin == TUTTI_NONE || b.origin == TUTTI_NONE)
        return;
    if (TUTTI_RESERVE(c->sends, c->capacity, c->count + 1))
        c->sends[c->count++] =
            (struct tutti_priced_send){a.price + price + b.price, {a.origin, b.origin}};
    else
        c->lacks_memory = true;
}

static void add_send(struct checker *c, int from, int to, int64_t price)
{
    join(c, c->regions[WAYS_FROM_SENDERS].of[from], price, c->regions[WAYS_TO_RECEIVERS].of[to]);
}

/* It has no origin if nothing leads on from the holder, and a send to it is then of no use. */
static struct region as_receiver(const struct checker *c, int holder)
{
    struct region onward = c->regions[WAYS_TO_REDUCERS].of[holder];
    onward.origin = onward.origin == TUTTI_NONE ? TUTTI_NONE : holder;
    return onward;
}

static enum tutti_status add_ways_to_network(struct checker *c, struct tutti_error *err)
{
    const struct tutti_topology *topology = c->topology;
    struct regions *host = &c->regions[WAYS_IN_HOST];
    for (int node = 0; node < topology->node_count; node++) {
        if (!c->is_on_network[node] && !tutti_node_holds(&topology->nodes[node]))
            continue;
        offer(host, node, node, 0);
        spread(host);
        while (host->reached_count > 0) {
            int other = host->reached[--host->reached_count];
            if (c->is_on_network[other] ||
                (c->is_on_network[node] && tutti_node_holds(&topology->nodes[other])))
                add_send(c, node, other, host->of[other].price);
            host->of[other].origin = TUTTI_NONE;
        }
        if (host->visits > (int64_t)TUTTI_HOST_VISITS_PER_LINK * topology->link_count)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "the hosts are too large to list their routes");
    }
    return TUTTI_OK;
}

/* A GPU without GPUDirect that has a route to a relay sends across the network only through one. */
static enum tutti_status add_host_routes(struct checker *c, const struct tutti_routes *routes,
                                         struct tutti_error *err)
{
    const struct tutti_node *nodes = c->topology->nodes;
    struct tutti_routes *made = NULL;
    if (!routes) {
        TUTTI_TRY(tutti_routes_create_in_hosts(c->topology, &made, err));
        routes = made;
    }
    for (const struct tutti_route *route = routes->routes; route < routes->routes + routes->count;
         route++) {
        join(c, (struct region){.origin = route->source},
             tutti_witness_route_price(route, c->regions->prices),
             as_receiver(c, route->destination));
        c->is_kept_off_network[route->source] |= nodes[route->source].no_gpudirect &&
                                                 nodes[route->source].kind == TUTTI_NODE_RANK &&
                                                 nodes[route->destination].kind == TUTTI_NODE_RELAY;
    }
    tutti_routes_destroy(made);
    return TUTTI_OK;
}

static void find_senders_and_receivers(struct checker *c)
{
    for (int node = 0; node < c->topology->node_count; node++) {
        if (!tutti_node_holds(&c->topology->nodes[node]) || c->is_kept_off_network[node])
            continue;
        struct region receiver = as_receiver(c, node);
        offer(&c->regions[WAYS_FROM_SENDERS], node, node, 0);
        if (receiver.origin != TUTTI_NONE)
            offer(&c->regions[WAYS_TO_RECEIVERS], node, node, receiver.price);
    }
    spread(&c->regions[WAYS_FROM_SENDERS]);
    spread(&c->regions[WAYS_TO_RECEIVERS]);
}

static enum tutti_status list_sends(struct checker *c, const struct tutti_bound_subject *subject,
                                    struct tutti_error *err)
{
    const struct tutti_topology *topology = c->topology;
    bool is_any = subject->rule == TUTTI_ROUTES_ANY;
    for (int node = 0; node < topology->node_count; node++)
        if (tutti_node_reduces(&topology->nodes[node]))
            offer(&c->regions[WAYS_TO_REDUCERS], node, node, 0);
    spread(&c->regions[WAYS_TO_REDUCERS]);
    if (!is_any)
        TUTTI_TRY(add_host_routes(c, subject->routes, err));
    find_senders_and_receivers(c);
    for (int i = 0; i < topology->link_count; i++) {
        const struct tutti_link *link = &topology->links[i];
        if (!is_any && link->kind == TUTTI_LINK_UNSTATED)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "a link of no kind may be in the network or not");
        if (is_any || link->kind == TUTTI_LINK_NET) {
            c->is_on_network[link->from] = c->is_on_network[link->to] = true;
            add_send(c, link->from, link->to, c->regions->prices[i]);
        }
    }
    for (int node = 0; is_any && node < topology->node_count; node++)
        add_send(c, node, node, 0);
    return is_any ? TUTTI_OK : add_ways_to_network(c, err);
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
    c.is_kept_off_network = tutti_array_create(topology->node_count, sizeof(bool));
    c.lacks_memory = !c.is_on_network || !c.is_kept_off_network;
    for (int ways = 0; ways < WAYS_COUNT; ways++)
        c.lacks_memory |= !open_regions(&c.regions[ways], topology, bound->prices, ways);
    enum tutti_status status = c.lacks_memory ? TUTTI_OK : list_sends(&c, subject, err);
    tutti_wide twice = 0;
    if (status == TUTTI_OK &&
        (c.lacks_memory ||
         (c.count && !tutti_witness_span_twice(topology, c.sends, (int)c.count, &twice))))
        status = tutti_fail_memory(err, "checking a spanning tree");
    *demand += collective == TUTTI_ALLREDUCE ? twice : twice / 2 * topology->rank_count;
    for (int ways = 0; ways < WAYS_COUNT; ways++)
        close_regions(&c.regions[ways]);
    free(c.is_kept_off_network);
    free(c.is_on_network);
    free(c.sends);
    return status;
}
