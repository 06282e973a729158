#include "algorithms/bounds/blocks.h"

#include "ir/carriers.h"
#include "support/array.h"
#include "support/sets.h"

/* Searches from each rank on the block's smaller side. With `is_searched`, that is one rank whose
 * distances are there already. */
static enum tutti_status measure_block(const struct tutti_problem *problem, int number,
                                       bool is_searched, struct tutti_reach *reach,
                                       struct tutti_step_bound *farthest, struct tutti_error *err)
{
    const struct tutti_topology *topology = problem->routes->topology;
    const struct tutti_listed_block *block = &problem->list->blocks[number];
    bool backwards = block->receivers.count < block->contributors.count;
    struct tutti_ranks near = backwards ? block->receivers : block->contributors;
    struct tutti_ranks far = backwards ? block->contributors : block->receivers;
    if (!is_searched)
        tutti_block_bar_nodes(block, topology, reach->is_barred);
    for (const int *origin = near.ranks; origin < near.ranks + near.count; origin++) {
        if (!is_searched)
            tutti_reach_search(reach, problem->routes, topology->rank_nodes[*origin], backwards);
        for (const int *end = far.ranks; end < far.ranks + far.count; end++) {
            struct tutti_step_bound pair = {reach->sends[topology->rank_nodes[*end]],
                                            backwards ? *end : *origin, backwards ? *origin : *end};
            if (pair.steps == TUTTI_NONE)
                return tutti_fail(err, TUTTI_ERR_INPUT,
                                  "rank %d (%s) is unreachable from rank %d (%s)%s, and block %d "
                                  "of %s needs a way there",
                                  pair.to, tutti_topology_rank(topology, pair.to)->name, pair.from,
                                  tutti_topology_rank(topology, pair.from)->name,
                                  block->carriers.count ? " through the ranks allowed" : "", number,
                                  problem->list->name);
            if (pair.steps > farthest->steps)
                *farthest = pair;
        }
    }
    return TUTTI_OK;
}

enum tutti_status tutti_bound_list_steps(const struct tutti_problem *problem,
                                         struct tutti_step_bound *out, struct tutti_error *err)
{
    const struct tutti_block_list *list = problem->list;
    const struct tutti_topology *topology = problem->routes->topology;
    if (list->rank_count != topology->rank_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "'%s' is for %d ranks, and '%s' has %d", list->name,
                          list->rank_count, topology->name, topology->rank_count);
    struct tutti_reach reach;
    int count, *order = tutti_block_list_order(list, &count);
    enum tutti_status status = tutti_reach_open(&reach, topology, err);
    if (!order)
        status = tutti_fail_memory(err, "measuring distances");
    *out = (struct tutti_step_bound){0};
    for (int i = 0; status == TUTTI_OK && i < count; i++) {
        const struct tutti_listed_block *block = &list->blocks[order[i]];
        const struct tutti_listed_block *last = i ? &list->blocks[order[i - 1]] : NULL;
        bool is_searched =
            last && block->contributors.count == 1 && tutti_blocks_start_alike(last, block);
        if (!last || !tutti_blocks_are_alike(last, block))
            status = measure_block(problem, order[i], is_searched, &reach, out, err);
    }
    tutti_reach_close(&reach);
    free(order);
    return status;
}

/* The nodes in disjoint parts. The arrays are by part, which has the number of its lowest node. */
struct partition {
    int *parts;                     /* by node */
    int *counted;                   /* the last side of a block that was counted for it */
    double *bytes[2], *kb_per_s[2]; /* that enter, and that leave */
};

/* A block crosses into the part of each receiver, unless all contributors are in it; and likewise
 * out of the part of each contributor. */
static void count_crossings(const struct tutti_problem *problem, struct partition *partition)
{
    const struct tutti_topology *topology = problem->routes->topology;
    const int *parts = partition->parts, *nodes = topology->rank_nodes;
    for (int side = 0; side < 2 * problem->list->count; side++) {
        const struct tutti_listed_block *block = &problem->list->blocks[side / 2];
        struct tutti_ranks own = side % 2 ? block->contributors : block->receivers;
        struct tutti_ranks other = side % 2 ? block->receivers : block->contributors;
        int common = parts[nodes[other.ranks[0]]];
        for (int i = 1; i < other.count; i++)
            common = parts[nodes[other.ranks[i]]] == common ? common : TUTTI_NONE;
        for (int i = 0; i < own.count; i++) {
            int part = parts[nodes[own.ranks[i]]];
            if (part != common && partition->counted[part] != side + 1)
                partition->bytes[side % 2][part] += (double)block->bytes;
            partition->counted[part] = side + 1;
        }
    }
    for (const struct tutti_link *link = topology->links;
         link < topology->links + topology->link_count; link++)
        if (parts[link->from] != parts[link->to]) {
            partition->kb_per_s[0][parts[link->to]] += (double)link->kb_per_s;
            partition->kb_per_s[1][parts[link->from]] += (double)link->kb_per_s;
        }
}

static enum tutti_status consider_tightest(const struct tutti_problem *problem,
                                           struct partition *partition,
                                           struct tutti_cost_bound *best, struct tutti_error *err)
{
    int nodes = problem->routes->topology->node_count, tightest = TUTTI_NONE;
    struct tutti_cut cut = {.nodes = partition->counted, .weight = 1};
    double most = 0;
    count_crossings(problem, partition);
    for (int part = 0; part < nodes; part++)
        for (int side = 0; side < 2; side++) {
            double bytes = partition->bytes[side][part], width = partition->kb_per_s[side][part];
            if (width > 0 && bytes / width > most) {
                most = bytes / width;
                tightest = part;
                cut.outward = side;
            }
        }
    for (int node = 0; node < nodes; node++)
        if (partition->parts[node] == tightest)
            cut.nodes[cut.node_count++] = node;
    struct tutti_cost_bound found = {.kind = TUTTI_WITNESS_CUT, .cuts = &cut, .cut_count = 1};
    return cut.node_count ? tutti_bound_consider(problem, &found, best, err) : TUTTI_OK;
}

/* A host is what links other than the network's join. */
static enum tutti_status consider_partition(const struct tutti_problem *problem, bool by_host,
                                            struct tutti_cost_bound *best, struct tutti_error *err)
{
    const struct tutti_topology *topology = problem->routes->topology;
    size_t nodes = topology->node_count;
    int *parts = tutti_array_create(2 * nodes, sizeof *parts);
    double *sums = tutti_array_create(4 * nodes, sizeof *sums);
    enum tutti_status status = parts && sums ? TUTTI_OK : tutti_fail_memory(err, "finding a cut");
    if (status == TUTTI_OK) {
        tutti_sets_reset(parts, (int)nodes);
        for (int i = 0; by_host && i < topology->link_count; i++)
            if (topology->links[i].kind != TUTTI_LINK_NET)
                tutti_sets_join(parts, topology->links[i].from, topology->links[i].to);
        for (int node = 0; node < (int)nodes; node++)
            parts[node] = tutti_sets_find(parts, node);
        struct partition partition = {
            parts, parts + nodes, {sums, sums + nodes}, {sums + 2 * nodes, sums + 3 * nodes}};
        status = consider_tightest(problem, &partition, best, err);
    }
    free(parts);
    free(sums);
    return status;
}

enum tutti_status tutti_bound_list_cut(const struct tutti_problem *problem,
                                       struct tutti_cost_bound *out, struct tutti_error *err)
{
    *out = (struct tutti_cost_bound){.cost = {0, 1}};
    enum tutti_status status = consider_partition(problem, false, out, err);
    if (status == TUTTI_OK)
        status = consider_partition(problem, true, out, err);
    if (status != TUTTI_OK)
        tutti_cost_bound_clear(out);
    return status;
}
