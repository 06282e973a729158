/* As in algorithms/classics/pattern.h, a pattern gives the tree along which one chunk spreads. A
 * reduction is that tree reversed, with its distances counted backwards so that it uses the same
 * connections, and an allreduce is both. */
#include "runtime/select/large_classics.h"

#include <assert.h>

#include "algorithms/table.h"
#include "ir/compose.h"
#include "ir/sum_tree.h"
#include "runtime/select/policy.h"
#include "support/array.h"

struct spread {
    const struct tutti_host_layout *layout;
    enum tutti_layout_view view;
    const struct tutti_sum_tree *sum_tree; /* or NULL */
    struct tutti_algorithm *algorithm;
    int chunk, source, sink; /* the last two are ranks, or TUTTI_EVERY_RANK for the sink */
    bool is_reversed;
    int first_step, earliest_step;
    struct arrival {
        int visit, step; /* the rank has the chunk from that step on, if `visit` is the present */
    } * arrivals;
    int visit;
    enum tutti_status status; /* the first failure, after which nothing is added */
    struct tutti_error *err;
};

static void start_at(struct spread *spread, int rank)
{
    spread->arrivals[rank] = (struct arrival){spread->visit, 0};
}

/* Does nothing if the chunk is there already. */
static void pass_on(struct spread *spread, int from, int to)
{
    if (spread->arrivals[to].visit == spread->visit || spread->status != TUTTI_OK)
        return;
    int via[3], step = TUTTI_MAX(spread->arrivals[from].step, spread->earliest_step);
    spread->arrivals[to] = (struct arrival){spread->visit, step + 1};
    struct tutti_route route =
        spread->is_reversed ? tutti_host_layout_route(spread->layout, spread->view, to, from, via)
                            : tutti_host_layout_route(spread->layout, spread->view, from, to, via);
    spread->status =
        tutti_algorithm_add_send(spread->algorithm, spread->first_step + step,
                                 spread->is_reversed ? TUTTI_SEND_REDUCE : TUTTI_SEND_COPY,
                                 spread->chunk, &route, spread->err);
}

static int advance(const struct spread *spread, int start, int distance, int size)
{
    return (start + (spread->is_reversed ? size - distance : distance)) % size;
}

static int along_order(const struct spread *spread, int rank, int distance)
{
    const struct tutti_host_layout *layout = spread->layout;
    return layout->order[advance(spread, layout->places[rank], distance, layout->ranks)];
}

static int along_host(const struct spread *spread, int rank, int distance)
{
    const struct tutti_host_layout *layout = spread->layout;
    int host = layout->hosts[rank], start = layout->starts[host];
    return layout->order[start + advance(spread, layout->places[rank] - start, distance,
                                         tutti_host_layout_size(layout, host))];
}

/* The rank on the chunk's rail, so many hosts on from that of `rank`. */
static int along_rail(const struct spread *spread, int rank, int distance)
{
    const struct tutti_host_layout *layout = spread->layout;
    int home = layout->hosts[rank], host = advance(spread, home, distance, layout->host_count);
    int member = spread->algorithm->shifts
                     ? layout->places[rank] - layout->starts[home]
                     : spread->chunk * tutti_host_layout_size(layout, host) / layout->rails;
    return layout->order[layout->starts[host] + member];
}

static int host_size(const struct spread *spread, int rank)
{
    return tutti_host_layout_size(spread->layout, spread->layout->hosts[rank]);
}

typedef int direction(const struct spread *spread, int rank, int distance);

static void send_along(struct spread *spread, direction *along, int first, int count)
{
    for (int distance = 1; distance < count; distance++)
        pass_on(spread, along(spread, first, distance - 1), along(spread, first, distance));
}

/* A binomial tree, the longest distance first. Where only the rank `target` places on needs the
 * chunk, it is the path to that one. */
static void send_by_halves(struct spread *spread, direction *along, int first, int count,
                           int target)
{
    for (int distance = 1 << 30; distance; distance /= 2) {
        for (int from = 0; target < 0 && distance < count - from; from += 2 * distance)
            pass_on(spread, along(spread, first, from), along(spread, first, from + distance));
        if (target >= 0 && target & distance)
            pass_on(spread, along(spread, first, (target & -distance) - distance),
                    along(spread, first, target & -distance));
        spread->earliest_step += distance < count;
    }
}

static void spread_ring(struct spread *spread)
{
    send_along(spread, along_order, spread->source, spread->layout->ranks);
}

static void spread_directly(struct spread *spread)
{
    pass_on(spread, spread->source, spread->sink);
}

/* The distances within hosts come last, since they carry the most. */
static void spread_by_halves(struct spread *spread)
{
    const struct tutti_host_layout *layout = spread->layout;
    if (spread->view != TUTTI_VIEW_HOSTS) {
        int target = spread->sink == TUTTI_EVERY_RANK
                         ? -1
                         : advance(spread, layout->places[spread->sink],
                                   layout->ranks - layout->places[spread->source], layout->ranks);
        send_by_halves(spread, along_order, spread->source, layout->ranks, target);
        return;
    }
    send_by_halves(spread, along_rail, spread->source, layout->host_count, -1);
    for (int distance = 0, step = spread->earliest_step; distance < layout->host_count;
         distance++) {
        spread->earliest_step = step;
        send_by_halves(spread, along_host, along_rail(spread, spread->source, distance),
                       layout->largest_host, -1);
    }
}

static void spread_on_rail(struct spread *spread, bool has_trees)
{
    const struct tutti_host_layout *layout = spread->layout;
    bool has_root = !spread->algorithm->shifts;
    /* A ring takes more steps than a scatter, but the root sends each byte only once. */
    if (has_root && !(has_trees && layout->has_peer_access))
        send_along(spread, along_host, spread->source, host_size(spread, spread->source));
    for (int distance = 0; distance < layout->host_count; distance++) {
        int parent = !has_trees ? distance - 1
                     : has_root ? (distance - 1) / 2
                                : distance & (distance - 1);
        int rank = along_rail(spread, spread->source, distance);
        pass_on(spread, distance ? along_rail(spread, spread->source, parent) : spread->source,
                rank);
        for (int member = 1; member < host_size(spread, rank); member++)
            pass_on(spread, along_host(spread, rank, layout->has_peer_access ? 0 : member - 1),
                    along_host(spread, rank, member));
    }
}

static void spread_rails(struct spread *spread)
{
    spread_on_rail(spread, false);
}

static void spread_rail_trees(struct spread *spread)
{
    spread_on_rail(spread, true);
}

/* The vertices of a binary tree are the hosts, or on a single host its ranks. Those after `first`
 * have the positions 1 to `count` in in-order. The second tree has them shifted by one, which swaps
 * leaves and inner vertices, and enters each host at its other end. */
struct binary_tree {
    int first, count;
};

static int enter_vertex(struct spread *spread, int parent, int vertex)
{
    const struct tutti_host_layout *layout = spread->layout;
    bool by_hosts = layout->host_count > 1;
    vertex %= by_hosts ? layout->host_count : layout->ranks;
    int size = by_hosts ? tutti_host_layout_size(layout, vertex) : 1;
    const int *chain = layout->order + (by_hosts ? layout->starts[vertex] : vertex);
    int leader = chain[spread->chunk ? size - 1 : 0];
    if (parent == TUTTI_NONE)
        start_at(spread, leader);
    else
        pass_on(spread, parent, leader);
    for (int i = 1; i < size; i++)
        pass_on(spread, chain[spread->chunk ? size - i : i - 1],
                chain[spread->chunk ? size - i - 1 : i]);
    return leader;
}

static void send_to_subtree(struct spread *spread, struct binary_tree tree, int parent,
                            int position, int span)
{
    for (; span && position > tree.count; position -= span)
        span /= 2;
    if (span == 0)
        return;
    int leader =
        enter_vertex(spread, parent, tree.first + (position - 1 + spread->chunk) % tree.count);
    send_to_subtree(spread, tree, leader, position - span / 2, span / 2);
    send_to_subtree(spread, tree, leader, position + span / 2, span / 2);
}

static void spread_tree(struct spread *spread)
{
    const struct tutti_host_layout *layout = spread->layout;
    bool by_hosts = layout->host_count > 1;
    struct binary_tree tree = {0, by_hosts ? layout->host_count : layout->ranks};
    int parent = TUTTI_NONE;
    if (spread->source != TUTTI_NONE) {
        int home = by_hosts ? layout->hosts[spread->source] : layout->places[spread->source];
        parent = enter_vertex(spread, spread->source, home);
        tree = (struct binary_tree){home + 1, tree.count - 1};
    }
    send_to_subtree(spread, tree, parent, 1 << 30, 1 << 30);
}

/* The rank that makes a chunk's sum, unless one of its ranks makes the sum above it. The height
 * keeps the sums of different chunks and levels from falling on the same ranks. */
static int maker_of(const struct spread *spread, int sum)
{
    const struct tutti_sum_node *node = &spread->sum_tree->nodes[sum];
    int position = spread->chunk * node->leaf_count / spread->algorithm->chunks + node->height;
    return spread->sum_tree->leaves[node->first_leaf + position % node->leaf_count];
}

/* All operands of a sum travel in one step, which its height gives. */
static void send_to_operands(struct spread *spread, int sum, int rank)
{
    const struct tutti_sum_tree *tree = spread->sum_tree;
    TUTTI_EACH_OPERAND (operand, tree, sum) {
        int maker = tutti_sum_tree_contains(tree, operand, rank) ? rank : maker_of(spread, operand);
        spread->earliest_step =
            tree->nodes[tutti_sum_tree_top(tree)].height - tree->nodes[sum].height;
        pass_on(spread, rank, maker);
        send_to_operands(spread, operand, maker);
    }
}

/* The rank that makes the last sum then copies it to the root. */
static void spread_sum_tree(struct spread *spread)
{
    int top = tutti_sum_tree_top(spread->sum_tree), maker = maker_of(spread, top), via[3];
    if (spread->source != maker && spread->status == TUTTI_OK) {
        struct tutti_route route =
            tutti_host_layout_route(spread->layout, spread->view, maker, spread->source, via);
        spread->status = tutti_algorithm_add_send(spread->algorithm, 0, TUTTI_SEND_COPY,
                                                  spread->chunk, &route, spread->err);
    }
    spread->first_step = 1;
    spread->visit++;
    start_at(spread, maker);
    send_to_operands(spread, top, maker);
}

/* How a classic does a collective. It has no form where `send` is NULL. */
struct form {
    void (*send)(struct spread *spread);
    int chunks; /* of a form that is not symmetric, and otherwise 0 */
    enum tutti_layout_view view;
};

/* A program has room for this many connectors, and direct sends need two for each other rank. */
static bool can_reach_all(const struct tutti_host_layout *layout)
{
    return 2 * (layout->ranks - 1) <= UINT16_MAX;
}

static struct form flow_form(const struct tutti_host_layout *layout,
                             const struct tutti_engine *classic, enum tutti_collective collective)
{
    if (collective != TUTTI_ALLTOALL)
        return (struct form){classic == &tutti_engine_direct ? spread_directly : NULL, .chunks = 1};
    if (classic == &tutti_engine_direct && can_reach_all(layout))
        return (struct form){spread_directly, .view = tutti_host_layout_is_even(layout)
                                                          ? TUTTI_VIEW_HOSTS
                                                          : TUTTI_VIEW_DISTANCES};
    if (classic == &tutti_engine_halving_doubling && !can_reach_all(layout))
        return (struct form){spread_by_halves, .view = TUTTI_VIEW_DISTANCES};
    return (struct form){0};
}

static struct form form_of(const struct tutti_host_layout *layout,
                           const struct tutti_engine *classic, enum tutti_collective collective)
{
    bool has_root = tutti_collective_has_root(collective);
    bool is_even = tutti_host_layout_is_even(layout), spans_hosts = layout->host_count > 1;
    if (tutti_collective_is_flow(collective))
        return flow_form(layout, classic, collective);
    if (classic == &tutti_engine_ring)
        return (struct form){spread_ring, has_root,
                             spans_hosts && !has_root ? TUTTI_VIEW_NEIGHBOURS : TUTTI_VIEW_HOSTS};
    if (classic == &tutti_engine_halving_doubling && !has_root)
        return (struct form){spread_by_halves, 0,
                             is_even ? TUTTI_VIEW_HOSTS : TUTTI_VIEW_DISTANCES};
    if (classic == &tutti_engine_tree && tutti_collective_is_one_block(collective))
        return (struct form){spread_tree, 2, TUTTI_VIEW_HOSTS};
    if (classic->follows_rails && layout->on_gpus && spans_hosts && (has_root || is_even))
        return (struct form){classic == &tutti_engine_rails ? spread_rails : spread_rail_trees,
                             has_root ? layout->rails : 0, TUTTI_VIEW_HOSTS};
    return (struct form){0};
}

bool tutti_large_classic_exists(const struct tutti_host_layout *layout,
                                const struct tutti_engine *classic,
                                enum tutti_collective collective)
{
    return form_of(layout, classic, collective).send != NULL;
}

/* The only leader is rank 0, so a representative is also the first image of itself. */
static void spread_chunks(struct spread *spread, struct form form, bool is_reversed)
{
    const struct tutti_algorithm *algorithm = spread->algorithm;
    spread->is_reversed = is_reversed;
    spread->first_step = algorithm->step_count;
    for (spread->chunk = 0; spread->chunk < tutti_algorithm_chunk_count(algorithm);
         spread->chunk++) {
        struct tutti_block block =
            tutti_collective_block(algorithm->collective, spread->layout->ranks, algorithm->root,
                                   spread->chunk / algorithm->chunks);
        spread->source = is_reversed ? block.sink : block.source;
        spread->sink = is_reversed ? block.source : block.sink;
        if (algorithm->collective == TUTTI_ALLREDUCE)
            spread->source = algorithm->shifts ? 0 : TUTTI_NONE;
        spread->visit++;
        spread->earliest_step = 0;
        if (spread->source != TUTTI_NONE)
            start_at(spread, spread->source);
        form.send(spread);
    }
}

static enum tutti_status create(struct tutti_host_layout *layout, const char *name,
                                struct form form, enum tutti_collective collective, int root,
                                struct tutti_algorithm **out, struct tutti_error *err)
{
    const struct tutti_topology *topology;
    const struct tutti_shifts *shifts;
    TUTTI_TRY(tutti_host_layout_topology(layout, form.view, &topology, err));
    if (form.chunks)
        return tutti_algorithm_create(name, topology, collective, root, form.chunks, out, err);
    TUTTI_TRY(tutti_host_layout_shifts(layout, form.view, &shifts, err));
    return tutti_algorithm_create_symmetric(
        name, shifts, collective, collective == TUTTI_ALLREDUCE ? layout->ranks : 1, out, err);
}

/* Takes over the spread's algorithm. */
static enum tutti_status deliver(struct spread *spread, struct form form,
                                 struct tutti_algorithm **out)
{
    enum tutti_collective collective = spread->algorithm->collective;
    spread->arrivals = tutti_array_create(spread->layout->ranks, sizeof *spread->arrivals);
    if (!spread->arrivals)
        spread->status = tutti_fail_memory(spread->err, "building a classic algorithm");
    if (spread->arrivals && tutti_collective_reduces(collective)) {
        spread_chunks(spread, form, true);
        tutti_algorithm_reverse_steps(spread->algorithm);
    }
    if (spread->arrivals &&
        (collective == TUTTI_ALLREDUCE || !tutti_collective_reduces(collective)))
        spread_chunks(spread, form, false);
    free(spread->arrivals);
    return tutti_algorithm_deliver(spread->status, spread->algorithm, out, spread->err);
}

enum tutti_status
tutti_large_classic_build(struct tutti_host_layout *layout, const struct tutti_engine *classic,
                          enum tutti_collective collective, int root, struct tutti_algorithm **out,
                          struct tutti_lowered_copies *copies, struct tutti_error *err)
{
    struct form form = form_of(layout, classic, collective);
    assert(form.send);
    struct spread spread = {.layout = layout, .view = form.view, .err = err};
    TUTTI_TRY(create(layout, classic->name, form, collective, root, &spread.algorithm, err));
    /* A cycle leaves each host by one NIC, so each rail gets a copy. */
    bool has_copies = form.view != TUTTI_VIEW_HOSTS && !tutti_collective_is_flow(collective);
    *copies = (struct tutti_lowered_copies){has_copies ? layout->rails : 1, layout->successors};
    return deliver(&spread, form, out);
}

enum tutti_status tutti_large_reduce_build(struct tutti_host_layout *layout,
                                           const struct tutti_sum_tree *sum_tree, int root,
                                           struct tutti_algorithm **out, struct tutti_error *err)
{
    struct form form = {spread_sum_tree, TUTTI_SELECT_SUM_TREE_CHUNKS, TUTTI_VIEW_HOSTS};
    struct spread spread = {.layout = layout, .view = form.view, .sum_tree = sum_tree, .err = err};
    TUTTI_TRY(
        create(layout, tutti_engine_direct.name, form, TUTTI_REDUCE, root, &spread.algorithm, err));
    spread.status = tutti_sum_tree_copy(sum_tree, NULL, &spread.algorithm->sum_tree, err);
    return deliver(&spread, form, out);
}
