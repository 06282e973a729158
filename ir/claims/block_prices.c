/* The least price of each block of a list, which is what the `paths` witness proves of it.
 *
 * A block must enter every set of nodes that has one of its receivers and lacks one of its
 * contributors. So we may charge it any amounts for such sets, as long as no route is charged more
 * than its price by all the sets that it enters. This is dual ascent, as in Wong's bound for
 * Steiner trees. For a block with one contributor and one receiver it gives the cheapest path. */
#include <string.h>

#include "ir/carriers.h"
#include "ir/claims/witness.h"
#include "support/array.h"
#include "support/sets.h"

#define FAR INT64_MAX
/* A witness that takes more visits of routes and nodes than this, several seconds, is refused. */
#define MAX_VISITS (INT64_C(1) << 31)

struct ascent {
    const struct tutti_routes *routes;
    int64_t *prices, *left; /* by route: its price, and what the block has not been charged of it */
    int64_t *prepaid; /* by route, if there are sums and relays: other prices that prove as much */
    int *by_price;    /* the routes, cheapest first */
    /* By node. */
    bool *is_barred;
    int64_t *distances;
    int *reached, *parts;
    uint8_t *roles; /* by part: 1 if it has a contributor, plus 2 if it has a receiver */
    int settled;    /* the first so many of `reached` have their final distance */
    int64_t visits;
};

/* Dijkstra's search, which ends at `target`, or reaches all nodes if that is TUTTI_NONE. */
static void search(struct ascent *ascent, const int64_t *prices, int origin, bool backwards,
                   int target)
{
    int64_t *distances = ascent->distances;
    int *reached = ascent->reached, count = 1;
    for (int node = 0; node < ascent->routes->topology->node_count; node++)
        distances[node] = FAR;
    distances[reached[0] = origin] = 0;
    for (ascent->settled = 0; ascent->settled < count; ascent->settled++) {
        int nearest = ascent->settled;
        for (int i = nearest + 1; i < count; i++)
            nearest = distances[reached[i]] < distances[reached[nearest]] ? i : nearest;
        int node = reached[nearest];
        if (target != TUTTI_NONE && distances[target] <= distances[node])
            return;
        reached[nearest] = reached[ascent->settled];
        reached[ascent->settled] = node;
        struct tutti_route_span span = tutti_routes_at(ascent->routes, node, backwards);
        ascent->visits += count + span.end - span.first;
        for (int at = span.first; at < span.end; at++) {
            int next = tutti_span_far_end(span, at);
            int64_t distance = distances[node] + prices[tutti_span_route(span, at)];
            if (ascent->is_barred[next] || distance >= distances[next])
                continue;
            if (distances[next] == FAR)
                reached[count++] = next;
            distances[next] = distance;
        }
    }
}

/* Charges for the set of one node. `inward` says whether the block must enter it, or leave it. */
static int64_t charge_node(struct ascent *ascent, int node, bool inward)
{
    struct tutti_route_span span = tutti_routes_at(ascent->routes, node, inward);
    int64_t least = FAR;
    for (int at = span.first; at < span.end; at++)
        if (!ascent->is_barred[tutti_span_far_end(span, at)])
            least = TUTTI_MIN(least, ascent->left[tutti_span_route(span, at)]);
    for (int at = span.first; least != FAR && at < span.end; at++)
        if (!ascent->is_barred[tutti_span_far_end(span, at)])
            ascent->left[tutti_span_route(span, at)] -= least;
    return least == FAR ? 0 : least;
}

/* Charges for all the sets that grow around `node` until they would take in `root`. */
static int64_t charge_around(struct ascent *ascent, int node, int root, bool inward)
{
    search(ascent, ascent->left, node, inward, root);
    const int64_t *distances = ascent->distances;
    int64_t radius = distances[root];
    for (int i = 0; radius != FAR && i < ascent->settled; i++) {
        int near = ascent->reached[i];
        struct tutti_route_span span = tutti_routes_at(ascent->routes, near, inward);
        for (int at = span.first; at < span.end; at++) {
            if (ascent->is_barred[tutti_span_far_end(span, at)])
                continue;
            int64_t far = TUTTI_MIN(distances[tutti_span_far_end(span, at)], radius);
            ascent->left[tutti_span_route(span, at)] -= TUTTI_MAX(far - distances[near], 0);
        }
    }
    return radius == FAR ? 0 : radius;
}

static void restore_prices(struct ascent *ascent, const int64_t *prices)
{
    const struct tutti_routes *routes = ascent->routes;
    for (int node = 0; node < routes->topology->node_count; node++) {
        int first = routes->out_start[node], count = routes->out_start[node + 1] - first;
        if (!ascent->is_barred[node])
            memcpy(ascent->left + first, prices + first, count * sizeof *ascent->left);
    }
}

/* The sets around receivers that lack the first contributor, and those around contributors that
 * lack the first receiver. Single nodes go first, since larger sets would use up their routes. */
static tutti_wide charge_sets(struct ascent *ascent, const int64_t *prices,
                              const struct tutti_listed_block *block)
{
    const int *nodes = ascent->routes->topology->rank_nodes;
    tutti_wide sum = 0;
    restore_prices(ascent, prices);
    for (int pass = 0; pass < 4; pass++) {
        bool inward = pass % 2 == 0;
        struct tutti_ranks ends = inward ? block->receivers : block->contributors;
        int root = nodes[(inward ? block->contributors : block->receivers).ranks[0]];
        for (int i = 0; ends.count > 1 && i < ends.count; i++) {
            int node = nodes[ends.ranks[i]];
            if (node != root && ascent->visits <= MAX_VISITS)
                sum += pass < 2 ? charge_node(ascent, node, inward)
                                : charge_around(ascent, node, root, inward);
        }
    }
    return sum;
}

static int compare_routes(const void *a, const void *b, void *context)
{
    const int64_t *prices = context;
    int64_t first = prices[*(const int *)a], second = prices[*(const int *)b];
    return (first > second) - (first < second);
}

/* The `spanning` argument, for any contributors and receivers. Let the routes cheaper than p part
 * the nodes. Before some part has the whole sum, every other part with a contributor has sent, and
 * afterwards every other part with a receiver must receive. All those sends cost p or more. */
static tutti_wide charge_parts(struct ascent *ascent, const struct tutti_listed_block *block)
{
    const struct tutti_routes *routes = ascent->routes;
    const struct tutti_topology *topology = routes->topology;
    int sends = block->contributors.count + block->receivers.count - 2;
    tutti_sets_reset(ascent->parts, topology->node_count);
    for (int node = 0; node < topology->node_count; node++)
        ascent->roles[node] = tutti_ranks_have(block->contributors, topology->nodes[node].rank) +
                              2 * tutti_ranks_have(block->receivers, topology->nodes[node].rank);
    tutti_wide sum = 0;
    for (int i = 0; i < routes->count && sends > 0; i++, ascent->visits++) {
        const struct tutti_route *route = &routes->routes[ascent->by_price[i]];
        if (ascent->is_barred[route->source] || ascent->is_barred[route->destination])
            continue;
        int a = tutti_sets_find(ascent->parts, route->source);
        int b = tutti_sets_find(ascent->parts, route->destination);
        int saved = a == b ? 0 : __builtin_popcount(ascent->roles[a] & ascent->roles[b]);
        sum += (tutti_wide)saved * ascent->prices[ascent->by_price[i]];
        sends -= saved;
        ascent->roles[a] = ascent->roles[b] = ascent->roles[a] | ascent->roles[b];
        tutti_sets_join(ascent->parts, a, b);
    }
    return sum;
}

static tutti_wide price_of_tree(struct ascent *ascent, const struct tutti_listed_block *block)
{
    tutti_wide price = charge_sets(ascent, ascent->prices, block);
    if (block->contributors.count > 1 && ascent->prepaid) {
        tutti_wide with_relays = charge_sets(ascent, ascent->prepaid, block);
        price = TUTTI_MAX(price, with_relays);
    }
    if (block->contributors.count == 1 || block->receivers.count == 1)
        return price;
    tutti_wide by_parts = charge_parts(ascent, block);
    return TUTTI_MAX(price, by_parts);
}

static enum tutti_status sum_blocks(struct ascent *ascent, const struct tutti_block_list *list,
                                    const int *order, int count, tutti_wide *demand,
                                    struct tutti_error *err)
{
    const struct tutti_topology *topology = ascent->routes->topology;
    const struct tutti_listed_block *last = NULL;
    tutti_wide price = 0, product;
    for (int i = 0; i < count; last = &list->blocks[order[i++]]) {
        const struct tutti_listed_block *block = &list->blocks[order[i]];
        bool is_new = !last || !tutti_blocks_start_alike(last, block);
        if (is_new)
            tutti_block_bar_nodes(block, topology, ascent->is_barred);
        if (block->contributors.count == 1 && block->receivers.count == 1) {
            /* Blocks with one receiver are the first of their contributor's. */
            if (is_new)
                search(ascent, ascent->prices, topology->rank_nodes[block->contributors.ranks[0]],
                       false, TUTTI_NONE);
            price = ascent->distances[topology->rank_nodes[block->receivers.ranks[0]]];
            price = price == FAR ? 0 : price;
        } else if (is_new || !tutti_blocks_are_alike(last, block)) {
            price = price_of_tree(ascent, block);
        }
        if (ascent->visits > MAX_VISITS ||
            __builtin_mul_overflow(price, (tutti_wide)block->bytes, &product) ||
            __builtin_add_overflow(*demand, product, demand))
            return tutti_fail(err, TUTTI_ERR_INVALID, "it is too large to check");
    }
    return TUTTI_OK;
}

/* A relay cannot add, so each value that is of any use leaves it in a send of its own. Charging the
 * least price of that on arrival, and refunding it on departure, cannot make a block dearer. */
static bool prepay_relays(struct ascent *ascent)
{
    const struct tutti_routes *routes = ascent->routes;
    struct tutti_priced_send *sends = tutti_array_create(routes->count, sizeof *sends);
    ascent->prepaid = sends ? tutti_array_create(routes->count, sizeof *ascent->prepaid) : NULL;
    int64_t *onward = ascent->distances;
    for (int i = 0; ascent->prepaid && i < routes->count; i++)
        sends[i] = (struct tutti_priced_send){
            ascent->prices[i], {routes->routes[i].source, routes->routes[i].destination}};
    if (ascent->prepaid)
        tutti_witness_add_onward_prices(routes, sends, onward);
    for (int i = 0; ascent->prepaid && i < routes->count; i++)
        if (onward[sends[i].ends[1]] < INT64_MAX / 2)
            ascent->prepaid[i] = sends[i].price - onward[sends[i].ends[0]];
    free(sends);
    return ascent->prepaid != NULL;
}

static bool price_routes(struct ascent *ascent, const struct tutti_block_list *list,
                         const int64_t *prices)
{
    const struct tutti_routes *routes = ascent->routes;
    ascent->left = ascent->prices + routes->count;
    ascent->distances = ascent->left + routes->count;
    ascent->reached = ascent->by_price + routes->count;
    ascent->parts = ascent->reached + routes->topology->node_count;
    for (int i = 0; i < routes->count; i++) {
        ascent->prices[i] = tutti_witness_route_price(&routes->routes[i], prices);
        ascent->by_price[i] = i;
    }
    if (list->reduces && list->multicasts)
        qsort_r(ascent->by_price, routes->count, sizeof(int), compare_routes, ascent->prices);
    return !list->reduces || !tutti_topology_has_node_kind(routes->topology, TUTTI_NODE_RELAY) ||
           prepay_relays(ascent);
}

enum tutti_status tutti_witness_list_demand(const struct tutti_cost_bound *bound,
                                            const struct tutti_bound_subject *subject,
                                            tutti_wide *demand, struct tutti_error *err)
{
    const struct tutti_routes *routes = subject->routes;
    size_t nodes = subject->topology->node_count;
    struct ascent ascent = {
        .routes = routes,
        .prices = tutti_array_create(2 * (size_t)routes->count + nodes, sizeof *ascent.prices),
        .by_price = tutti_array_create(routes->count + 2 * nodes, sizeof *ascent.by_price),
        .is_barred = tutti_array_create(nodes, sizeof *ascent.is_barred),
        .roles = tutti_array_create(nodes, sizeof *ascent.roles),
    };
    int count, *order = tutti_block_list_order(subject->list, &count);
    bool has_memory = ascent.prices && ascent.by_price && ascent.is_barred && ascent.roles &&
                      order && price_routes(&ascent, subject->list, bound->prices);
    enum tutti_status status = has_memory
                                   ? sum_blocks(&ascent, subject->list, order, count, demand, err)
                                   : tutti_fail_memory(err, "pricing blocks");
    free(ascent.prepaid);
    free(ascent.prices);
    free(ascent.by_price);
    free(ascent.is_barred);
    free(ascent.roles);
    free(order);
    return status;
}
