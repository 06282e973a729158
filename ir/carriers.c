#include "ir/carriers.h"

#include "support/array.h"

int tutti_ranks_compare(struct tutti_ranks a, struct tutti_ranks b)
{
    if (a.count != b.count)
        return a.count - b.count;
    for (int i = 0; a.ranks != b.ranks && i < a.count; i++)
        if (a.ranks[i] != b.ranks[i])
            return a.ranks[i] - b.ranks[i];
    return 0;
}

static int compare_starts(const struct tutti_listed_block *a, const struct tutti_listed_block *b)
{
    int order = tutti_ranks_compare(a->carriers, b->carriers);
    return order ? order : tutti_ranks_compare(a->contributors, b->contributors);
}

static int compare_blocks(const void *left, const void *right, void *blocks)
{
    const struct tutti_listed_block *a = blocks, *b = blocks;
    a += *(const int *)left;
    b += *(const int *)right;
    int order = compare_starts(a, b);
    order = order ? order : tutti_ranks_compare(a->receivers, b->receivers);
    return order ? order : tutti_compare_ints(left, right);
}

int *tutti_block_list_order(const struct tutti_block_list *list, int *count)
{
    int *order = tutti_array_create(list->count, sizeof *order);
    *count = 0;
    for (int i = 0; order && i < list->count; i++)
        if (tutti_block_moves(&list->blocks[i]))
            order[(*count)++] = i;
    if (order)
        qsort_r(order, *count, sizeof *order, compare_blocks, list->blocks);
    return order;
}

bool tutti_blocks_start_alike(const struct tutti_listed_block *a,
                              const struct tutti_listed_block *b)
{
    return compare_starts(a, b) == 0;
}

bool tutti_blocks_are_alike(const struct tutti_listed_block *a, const struct tutti_listed_block *b)
{
    return compare_starts(a, b) == 0 && tutti_ranks_compare(a->receivers, b->receivers) == 0;
}

void tutti_block_bar_nodes(const struct tutti_listed_block *block,
                           const struct tutti_topology *topology, bool *is_barred)
{
    for (int node = 0; node < topology->node_count; node++)
        is_barred[node] = !tutti_node_holds(&topology->nodes[node]) ||
                          !tutti_block_may_rest_at(block, topology->nodes[node].rank);
}

enum tutti_status tutti_reach_open(struct tutti_reach *reach, const struct tutti_topology *topology,
                                   struct tutti_error *err)
{
    size_t nodes = topology->node_count;
    *reach = (struct tutti_reach){
        .is_barred = tutti_array_create(nodes, sizeof *reach->is_barred),
        .sends = tutti_array_create(3 * nodes, sizeof *reach->sends),
    };
    if (!reach->is_barred || !reach->sends)
        return tutti_fail_memory(err, "measuring distances");
    reach->parents = reach->sends + nodes;
    reach->queue = reach->parents + nodes;
    return TUTTI_OK;
}

void tutti_reach_close(struct tutti_reach *reach)
{
    free(reach->is_barred);
    free(reach->sends);
}

void tutti_reach_search(struct tutti_reach *reach, const struct tutti_routes *routes, int origin,
                        bool backwards)
{
    int allowed = 0;
    for (int node = 0; node < routes->topology->node_count; node++) {
        reach->sends[node] = TUTTI_NONE;
        allowed += !reach->is_barred[node];
    }
    reach->sends[origin] = 0;
    reach->queue[0] = origin;
    reach->count = 1;
    for (int i = 0; i < reach->count && reach->count < allowed; i++) {
        int node = reach->queue[i];
        struct tutti_route_span span = tutti_routes_at(routes, node, backwards);
        for (int at = span.first; at < span.end; at++) {
            int next = tutti_span_far_end(span, at);
            if (reach->is_barred[next] || reach->sends[next] != TUTTI_NONE)
                continue;
            reach->sends[next] = reach->sends[node] + 1;
            reach->parents[next] = node;
            reach->queue[reach->count++] = next;
        }
    }
}
