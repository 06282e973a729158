/* Prim's method on the ends and on the nodes of their cheapest and their shortest paths, after
 * which branches that lead to no end are dropped. A relay cannot add, so in a tree of sums it is no
 * member: each branch that passes it has a turn of its own there. */
#include "algorithms/columns/steiner.h"

#include <math.h>

#include "algorithms/columns/policy.h"
#include "algorithms/common/price.h"
#include "support/array.h"

struct tutti_steiner_node {
    bool is_end, is_member, has_joined;
    int max_depth;      /* that leaves its descendants on shortest paths within the limit */
    double entry_price; /* of its cheapest route from a member */
    /* The best way that is known to join it, or in the search for paths to reach it. */
    double key;
    int route, parent;
    int branch, children; /* once it has joined */
    double spent;         /* the price of the routes to those children */
    int turn_depth;       /* of a relay: the least at which the present branch has reached it */
};

/* How one call trades price against depth. */
struct leaning {
    double depth_price;
    double crowding; /* how much of what a parent has spent a further child is charged */
    int spare_depth; /* that a dear branch should leave for cheap ones after it */
};

enum tutti_status tutti_steiner_open(struct tutti_steiner *steiner,
                                     const struct tutti_routes *routes, const double *prices,
                                     uint64_t seed, struct tutti_error *err)
{
    *steiner = (struct tutti_steiner){
        .routes = routes,
        .prices = prices,
        .random = {seed},
        .nodes = tutti_array_create(routes->topology->node_count, sizeof *steiner->nodes),
        .route_prices = tutti_array_create(routes->count, sizeof *steiner->route_prices),
    };
    if (!steiner->nodes || !steiner->route_prices)
        return tutti_fail_memory(err, "preparing to find trees");
    return tutti_reach_open(&steiner->reach, routes->topology, err);
}

void tutti_steiner_close(struct tutti_steiner *steiner)
{
    tutti_reach_close(&steiner->reach);
    free(steiner->nodes);
    free(steiner->route_prices);
    free(steiner->branches);
}

int tutti_steiner_least_depth(struct tutti_steiner *steiner, int root, struct tutti_ranks ends,
                              bool sums)
{
    const struct tutti_topology *topology = steiner->routes->topology;
    tutti_reach_search(&steiner->reach, steiner->routes, root, sums);
    steiner->effort += 2 * topology->node_count + 30 * steiner->reach.count;
    int depth = 0;
    for (int i = 0; i < ends.count; i++) {
        int sends = steiner->reach.sends[topology->rank_nodes[ends.ranks[i]]];
        if (sends == TUTTI_NONE)
            return TUTTI_NONE;
        depth = TUTTI_MAX(depth, sends);
    }
    return depth;
}

static bool only_passes(const struct tutti_steiner *steiner, int node)
{
    return steiner->sums && !tutti_node_reduces(&steiner->routes->topology->nodes[node]);
}

/* Prices the routes among the nodes reached, and returns their mean. */
static double price_routes(struct tutti_steiner *steiner)
{
    double sum = 0, count = 0;
    for (int i = 0; i < steiner->reach.count; i++) {
        struct tutti_route_span span =
            tutti_routes_at(steiner->routes, steiner->reach.queue[i], steiner->sums);
        steiner->effort += 8 * (int64_t)(span.end - span.first);
        for (int at = span.first; at < span.end; at++) {
            if (steiner->reach.is_barred[tutti_span_far_end(span, at)])
                continue;
            int route = tutti_span_route(span, at);
            sum += steiner->route_prices[route] =
                tutti_route_price(&steiner->routes->routes[route], steiner->prices);
            steiner->effort += 10 + steiner->routes->routes[route].resource_count;
            count++;
        }
    }
    return sum / fmax(count, 1);
}

/* The node with the least key among those that have not joined, or TUTTI_NONE. */
static int take_nearest(struct tutti_steiner *steiner, bool only_members)
{
    int nearest = TUTTI_NONE;
    double least = INFINITY;
    for (const int *node = steiner->reach.queue; node < steiner->reach.queue + steiner->reach.count;
         node++) {
        const struct tutti_steiner_node *entry = &steiner->nodes[*node];
        if (entry->key < least && !entry->has_joined && (entry->is_member || !only_members)) {
            least = entry->key;
            nearest = *node;
        }
    }
    if (nearest != TUTTI_NONE)
        steiner->nodes[nearest].has_joined = true;
    steiner->effort += 2 * (int64_t)steiner->reach.count;
    return nearest;
}

static void admit_cheapest_paths(struct tutti_steiner *steiner, int root, double depth_price)
{
    struct tutti_steiner_node *nodes = steiner->nodes;
    nodes[root].key = 0;
    for (int node; (node = take_nearest(steiner, false)) != TUTTI_NONE;) {
        struct tutti_route_span span = tutti_routes_at(steiner->routes, node, steiner->sums);
        for (int at = span.first; at < span.end; at++) {
            int next = tutti_span_far_end(span, at);
            double key =
                nodes[node].key + steiner->route_prices[tutti_span_route(span, at)] + depth_price;
            if (!steiner->reach.is_barred[next] && key < nodes[next].key) {
                nodes[next].key = key;
                nodes[next].parent = node;
            }
        }
    }
    for (int i = 0; i < steiner->reach.count; i++) {
        int end = steiner->reach.queue[i];
        for (int node = end; nodes[end].is_end && node != root; node = nodes[node].parent)
            nodes[node].is_member = true;
    }
}

static void set_entry_prices(struct tutti_steiner *steiner)
{
    struct tutti_steiner_node *nodes = steiner->nodes;
    for (int i = 0; i < steiner->reach.count; i++) {
        int node = steiner->reach.queue[i];
        struct tutti_route_span span = tutti_routes_at(steiner->routes, node, steiner->sums);
        for (int at = span.first; nodes[node].is_member && at < span.end; at++) {
            struct tutti_steiner_node *next = &nodes[tutti_span_far_end(span, at)];
            double price = steiner->route_prices[tutti_span_route(span, at)];
            next->entry_price = TUTTI_MIN(next->entry_price, price);
        }
    }
}

/* Every end can always be joined along its shortest path, whose nodes are members and may not lie
 * too deep for that. A path gains nothing by stopping at an aggregator, but a tree may, so those
 * are members half of the time. */
static void choose_members(struct tutti_steiner *steiner, int root, struct tutti_ranks ends,
                           double depth_price)
{
    const struct tutti_topology *topology = steiner->routes->topology;
    const struct tutti_reach *reach = &steiner->reach;
    struct tutti_steiner_node *nodes = steiner->nodes;
    bool aggregates = tutti_random_below(&steiner->random, 2);
    for (int i = 0; i < reach->count; i++) {
        const struct tutti_node *node = &topology->nodes[reach->queue[i]];
        bool is_end = tutti_ranks_have(ends, node->rank);
        nodes[reach->queue[i]] = (struct tutti_steiner_node){
            .is_end = is_end,
            .is_member = is_end || i == 0 || (aggregates && node->kind == TUTTI_NODE_AGGREGATOR),
            .max_depth = steiner->max_depth,
            .entry_price = INFINITY,
            .key = INFINITY,
            .branch = TUTTI_NONE};
    }
    for (int i = reach->count - 1; i > 0; i--) {
        const struct tutti_steiner_node *child = &nodes[reach->queue[i]];
        struct tutti_steiner_node *parent = &nodes[reach->parents[reach->queue[i]]];
        if (child->is_end || child->max_depth < steiner->max_depth) {
            parent->is_member = true;
            parent->max_depth = TUTTI_MIN(parent->max_depth, child->max_depth - 1);
        }
    }
    if (reach->count > ends.count + !nodes[root].is_end)
        admit_cheapest_paths(steiner, root, depth_price);
    set_entry_prices(steiner);
    for (int i = 0; i < reach->count; i++) {
        nodes[reach->queue[i]].has_joined = i == 0 || only_passes(steiner, reach->queue[i]);
        nodes[reach->queue[i]].key = INFINITY;
    }
}

static bool add_branch(struct tutti_steiner *steiner, int node, int route, int parent)
{
    if (!TUTTI_RESERVE(steiner->branches, steiner->branch_capacity, steiner->branch_count + 1))
        return false;
    int depth = parent == TUTTI_NONE ? 0 : steiner->branches[parent].depth + 1;
    steiner->branches[steiner->branch_count++] =
        (struct tutti_branch){node, route, parent, depth, 0, steiner->nodes[node].is_end};
    return true;
}

/* Offers the members a way to join after `branch`, for which `paid` has been spent in relays. As in
 * Edmonds' method, a key counts only what a route costs beyond the member's cheapest. So the member
 * that is cheapest to send from joins first. */
static bool offer_routes(struct tutti_steiner *steiner, int branch, double paid,
                         struct leaning leaning)
{
    int depth = steiner->branches[branch].depth + 1;
    struct tutti_route_span span =
        tutti_routes_at(steiner->routes, steiner->branches[branch].node, steiner->sums);
    double lateness =
        depth > steiner->max_depth - leaning.spare_depth ? TUTTI_COLUMNS_LATE_FACTOR : 1;
    for (int at = span.first; at < span.end; at++) {
        int node = tutti_span_far_end(span, at), route = tutti_span_route(span, at);
        struct tutti_steiner_node *next = &steiner->nodes[node];
        if (steiner->reach.is_barred[node])
            continue;
        double price = paid + steiner->route_prices[route];
        if (only_passes(steiner, node)) {
            if (price >= next->key && depth >= next->turn_depth)
                continue;
            next->key = fmin(next->key, price);
            next->turn_depth = TUTTI_MIN(next->turn_depth, depth);
            if (!add_branch(steiner, node, route, branch) ||
                !offer_routes(steiner, steiner->branch_count - 1, price, leaning))
                return false;
        } else if (next->is_member && !next->has_joined && depth <= next->max_depth) {
            double key = (price - next->entry_price) * lateness + depth * leaning.depth_price;
            if (key < next->key) {
                next->key = key;
                next->route = route;
                next->parent = branch;
            }
        }
    }
    return true;
}

static double crowded_price(const struct tutti_steiner *steiner, int branch, int route,
                            struct leaning leaning)
{
    const struct tutti_steiner_node *parent = &steiner->nodes[steiner->branches[branch].node];
    double price = steiner->route_prices[route];
    return price + leaning.crowding * fmin(price * parent->children, parent->spent) +
           steiner->branches[branch].depth * leaning.depth_price;
}

/* At fixed prices the cheapest tree is a star, and as many of those are needed as there are ranks
 * to even out the load. Trees with few children to a node get there much sooner. So a node that is
 * about to join chooses its parent again, by prices that rise with each child. */
static void avoid_crowds(struct tutti_steiner *steiner, int node, struct leaning leaning)
{
    struct tutti_steiner_node *child = &steiner->nodes[node];
    if (only_passes(steiner, steiner->branches[child->parent].node))
        return;
    int depth = steiner->branches[child->parent].depth + 1;
    int deepest =
        TUTTI_MIN(child->max_depth, TUTTI_MAX(depth, steiner->max_depth - leaning.spare_depth));
    double least = crowded_price(steiner, child->parent, child->route, leaning);
    struct tutti_route_span span = tutti_routes_at(steiner->routes, node, !steiner->sums);
    steiner->effort += 4 * (int64_t)(span.end - span.first);
    for (int at = span.first; at < span.end; at++) {
        int other = tutti_span_far_end(span, at), branch = steiner->nodes[other].branch;
        if (steiner->reach.sends[other] == TUTTI_NONE || branch == TUTTI_NONE ||
            steiner->branches[branch].depth >= deepest)
            continue;
        double price = crowded_price(steiner, branch, tutti_span_route(span, at), leaning);
        if (price < least) {
            least = price;
            child->parent = branch;
            child->route = tutti_span_route(span, at);
        }
    }
    struct tutti_steiner_node *parent = &steiner->nodes[steiner->branches[child->parent].node];
    parent->children++;
    parent->spent += steiner->route_prices[child->route];
}

static bool grow(struct tutti_steiner *steiner, int root, struct leaning leaning)
{
    struct tutti_steiner_node *nodes = steiner->nodes;
    steiner->branch_count = 0;
    nodes[root].parent = TUTTI_NONE;
    for (int node = root; node != TUTTI_NONE; node = take_nearest(steiner, true)) {
        for (int i = 0; steiner->sums && i < steiner->reach.count; i++)
            if (only_passes(steiner, steiner->reach.queue[i])) {
                nodes[steiner->reach.queue[i]].key = INFINITY;
                nodes[steiner->reach.queue[i]].turn_depth = INT32_MAX;
            }
        if (node != root && leaning.crowding > 0)
            avoid_crowds(steiner, node, leaning);
        nodes[node].branch = steiner->branch_count;
        if (!add_branch(steiner, node, nodes[node].route, nodes[node].parent) ||
            !offer_routes(steiner, steiner->branch_count - 1, 0, leaning))
            return false;
    }
    for (int i = steiner->branch_count - 1; i > 0; i--)
        steiner->branches[steiner->branches[i].parent].is_needed |= steiner->branches[i].is_needed;
    return true;
}

/* Whether a sum that leaves after `branch` in that step would meet another in one of its relays. */
static bool would_collide(const struct tutti_steiner *steiner, int branch, int step,
                          const struct tutti_column_draft *draft)
{
    for (int at = steiner->branches[branch].parent;
         only_passes(steiner, steiner->branches[at].node);
         at = steiner->branches[at].parent, step++)
        for (int i = 0; i < draft->count; i++)
            if (draft->sends[i].step == step &&
                steiner->routes->routes[draft->sends[i].route].destination ==
                    steiner->branches[at].node)
                return true;
    return false;
}

/* Each sum leaves as soon as it is whole, and passes its relays without a pause. */
static enum tutti_status write_sums(struct tutti_steiner *steiner, struct tutti_column_draft *draft,
                                    struct tutti_error *err)
{
    struct tutti_branch *branches = steiner->branches;
    for (int i = steiner->branch_count - 1; i > 0; i--) {
        if (!branches[i].is_needed || only_passes(steiner, branches[i].node))
            continue;
        int step = branches[i].step, at = i;
        while (would_collide(steiner, i, step, draft))
            step++;
        do {
            int route = branches[at].route;
            at = branches[at].parent;
            enum tutti_send_op op =
                only_passes(steiner, branches[at].node) ? TUTTI_SEND_COPY : TUTTI_SEND_REDUCE;
            TUTTI_TRY(
                tutti_column_draft_add(draft, (struct tutti_column_send){route, step++, op}, err));
        } while (only_passes(steiner, branches[at].node));
        branches[at].step = TUTTI_MAX(branches[at].step, step);
    }
    return TUTTI_OK;
}

enum tutti_status tutti_steiner_add_tree(struct tutti_steiner *steiner, int root,
                                         struct tutti_ranks ends, bool sums, int max_depth,
                                         struct tutti_column_draft *draft, struct tutti_error *err)
{
    steiner->sums = sums;
    steiner->max_depth = max_depth;
    tutti_steiner_least_depth(steiner, root, ends, sums);
    double scale = pow(TUTTI_COLUMNS_LEAST_DEPTH_PRICE, tutti_random_unit(&steiner->random));
    double mean_price = price_routes(steiner);
    struct leaning leaning = {mean_price * scale * TUTTI_COLUMNS_MOST_DEPTH_PRICE,
                              .spare_depth = tutti_random_below(&steiner->random, 3)};
    if (steiner->avoids_crowds && tutti_random_below(&steiner->random, 2)) {
        leaning.crowding = pow(TUTTI_COLUMNS_LEAST_CROWDING, tutti_random_unit(&steiner->random));
        leaning.depth_price = fmax(leaning.depth_price, mean_price * leaning.crowding *
                                                            TUTTI_COLUMNS_CROWDED_DEPTH_PRICE);
    }
    choose_members(steiner, root, ends, leaning.depth_price);
    if (!grow(steiner, root, leaning))
        return tutti_fail_memory(err, "finding a tree");
    if (sums)
        return write_sums(steiner, draft, err);
    for (int i = 1, first = draft->steps; i < steiner->branch_count; i++) {
        const struct tutti_branch *branch = &steiner->branches[i];
        struct tutti_column_send send = {branch->route, first + branch->depth - 1, TUTTI_SEND_COPY};
        if (branch->is_needed)
            TUTTI_TRY(tutti_column_draft_add(draft, send, err));
    }
    return TUTTI_OK;
}
