#include "algorithms/columns/pricer.h"

#include <math.h>

#include "algorithms/common/price.h"
#include "support/array.h"

enum tutti_status tutti_pricer_open(struct tutti_pricer *pricer, const struct tutti_routes *routes,
                                    const double *prices, uint64_t seed, struct tutti_error *err)
{
    *pricer = (struct tutti_pricer){0};
    TUTTI_TRY(tutti_paths_open(&pricer->paths, routes, prices, err));
    TUTTI_TRY(tutti_steiner_open(&pricer->steiner, routes, prices, seed, err));
    pricer->paths.is_barred = pricer->steiner.reach.is_barred;
    return TUTTI_OK;
}

void tutti_pricer_close(struct tutti_pricer *pricer)
{
    tutti_paths_close(&pricer->paths);
    tutti_steiner_close(&pricer->steiner);
    free(pricer->draft.sends);
}

static enum tutti_status find_path(struct tutti_pricer *pricer,
                                   const struct tutti_listed_block *block, bool is_searched,
                                   int max_steps, struct tutti_error *err)
{
    struct tutti_paths *paths = &pricer->paths;
    const int *nodes = paths->routes->topology->rank_nodes;
    if (!is_searched) {
        tutti_paths_reprice(paths);
        TUTTI_TRY(tutti_paths_find(paths, nodes[block->contributors.ranks[0]], TUTTI_NONE,
                                   max_steps, err));
    }
    for (int hop = paths->cheapest[nodes[block->receivers.ranks[0]]]; hop > 0;
         hop = paths->hops[hop].previous) {
        struct tutti_column_send send = {paths->hops[hop].route, paths->hops[hop].sends - 1,
                                         TUTTI_SEND_COPY};
        TUTTI_TRY(tutti_column_draft_add(&pricer->draft, send, err));
    }
    return TUTTI_OK;
}

/* Sums at `root` and then copies from it. The steps that neither needs are shared between them. */
static enum tutti_status find_trees(struct tutti_pricer *pricer,
                                    const struct tutti_listed_block *block, int root, int max_steps,
                                    struct tutti_error *err)
{
    struct tutti_steiner *steiner = &pricer->steiner;
    struct tutti_column_draft *draft = &pricer->draft;
    int up = tutti_steiner_least_depth(steiner, root, block->contributors, true);
    int down = tutti_steiner_least_depth(steiner, root, block->receivers, false);
    if (up == TUTTI_NONE || down == TUTTI_NONE || up + down > max_steps)
        return TUTTI_OK;
    int spare = max_steps - up - down;
    if (up)
        TUTTI_TRY(tutti_steiner_add_tree(
            steiner, root, block->contributors, true,
            up + (down ? (spare + tutti_random_below(&steiner->random, 2)) / 2 : spare), draft,
            err));
    if (draft->steps + down > max_steps)
        draft->count = draft->steps = 0;
    else if (down)
        TUTTI_TRY(tutti_steiner_add_tree(steiner, root, block->receivers, false,
                                         max_steps - draft->steps, draft, err));
    return TUTTI_OK;
}

/* Every receiver adds up all contributions itself, and so in the same order as the others. */
static enum tutti_status find_one_shot(struct tutti_pricer *pricer,
                                       const struct tutti_listed_block *block,
                                       struct tutti_error *err)
{
    const struct tutti_routes *routes = pricer->paths.routes;
    const int *nodes = routes->topology->rank_nodes;
    for (int i = 0; i < block->contributors.count; i++)
        for (int j = 0; j < block->receivers.count; j++) {
            int from = nodes[block->contributors.ranks[i]], to = nodes[block->receivers.ranks[j]];
            int count;
            const struct tutti_route *first = tutti_routes_between(routes, from, to, &count);
            const struct tutti_route *best = first;
            if (from == to)
                continue;
            if (!first) {
                pricer->draft.count = pricer->draft.steps = 0;
                return TUTTI_OK;
            }
            for (const struct tutti_route *route = first + 1; route < first + count; route++)
                if (tutti_route_price(route, pricer->paths.prices) <
                    tutti_route_price(best, pricer->paths.prices))
                    best = route;
            struct tutti_column_send send = {(int)(best - routes->routes), 0, TUTTI_SEND_REDUCE};
            TUTTI_TRY(tutti_column_draft_add(&pricer->draft, send, err));
            pricer->steiner.effort += 100;
        }
    return TUTTI_OK;
}

static bool can_be_root(const struct tutti_steiner *steiner, int node)
{
    return !steiner->reach.is_barred[node] &&
           tutti_node_reduces(&steiner->routes->topology->nodes[node]);
}

/* The price of the cheapest routes into and out of a node, which a root takes many times. */
static double price_as_root(struct tutti_steiner *steiner, int node)
{
    double sum = 0;
    for (int backwards = 0; backwards < 2; backwards++) {
        struct tutti_route_span span = tutti_routes_at(steiner->routes, node, backwards);
        double least = INFINITY;
        for (int at = span.first; at < span.end; at++)
            if (!steiner->reach.is_barred[tutti_span_far_end(span, at)]) {
                const struct tutti_route *route =
                    &steiner->routes->routes[tutti_span_route(span, at)];
                least = fmin(least, tutti_route_price(route, steiner->prices));
                steiner->effort += 10 + route->resource_count;
            }
        sum += least;
    }
    return sum;
}

/* Half of the time it is the cheapest of the receivers and aggregators, and else any receiver. */
static int choose_root(struct tutti_steiner *steiner, const struct tutti_listed_block *block)
{
    const struct tutti_topology *topology = steiner->routes->topology;
    int any = tutti_random_below(&steiner->random, block->receivers.count);
    int root = topology->rank_nodes[block->receivers.ranks[any]];
    if (tutti_random_below(&steiner->random, 2))
        return root;
    double least = price_as_root(steiner, root);
    for (int node = 0; node < topology->node_count; node++) {
        if (topology->nodes[node].kind != TUTTI_NODE_AGGREGATOR &&
            !tutti_ranks_have(block->receivers, topology->nodes[node].rank))
            continue;
        double price = price_as_root(steiner, node);
        if (price < least) {
            least = price;
            root = node;
        }
    }
    return root;
}

static enum tutti_status find_allreduce(struct tutti_pricer *pricer,
                                        const struct tutti_listed_block *block, int max_steps,
                                        struct tutti_error *err)
{
    int nodes = pricer->paths.routes->topology->node_count;
    int first = choose_root(&pricer->steiner, block);
    for (int i = 0; max_steps > 1 && i < nodes && pricer->draft.count == 0; i++)
        if (can_be_root(&pricer->steiner, (first + i) % nodes))
            TUTTI_TRY(find_trees(pricer, block, (first + i) % nodes, max_steps, err));
    return pricer->draft.count ? TUTTI_OK : find_one_shot(pricer, block, err);
}

enum tutti_status tutti_pricer_find(struct tutti_pricer *pricer,
                                    const struct tutti_listed_block *block, int max_steps,
                                    struct tutti_error *err)
{
    const struct tutti_topology *topology = pricer->paths.routes->topology;
    bool starts_alike = pricer->last && tutti_blocks_start_alike(pricer->last, block);
    if (!pricer->last || tutti_ranks_compare(pricer->last->carriers, block->carriers) != 0)
        tutti_block_bar_nodes(block, topology, pricer->steiner.reach.is_barred);
    pricer->last = block;
    pricer->draft.count = pricer->draft.steps = 0;
    if (block->contributors.count > 1 && block->receivers.count > 1)
        return find_allreduce(pricer, block, max_steps, err);
    if (block->contributors.count == 1 && block->receivers.count == 1)
        return find_path(pricer, block, starts_alike, max_steps, err);
    struct tutti_ranks one =
        block->contributors.count == 1 ? block->contributors : block->receivers;
    return find_trees(pricer, block, topology->rank_nodes[one.ranks[0]], max_steps, err);
}
