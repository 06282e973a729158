#include "algorithms/bounds/separation.h"

#include <stdlib.h>

int tutti_cut_families(const struct tutti_problem *problem, struct tutti_cut_family families[2])
{
    enum tutti_collective collective = problem->collective;
    bool one_sink = collective == TUTTI_GATHER || collective == TUTTI_SCATTER;
    families[0] = families[1] = (struct tutti_cut_family){
        .outward = collective == TUTTI_REDUCE || collective == TUTTI_REDUCESCATTER ||
                   collective == TUTTI_SCATTER,
        .source = tutti_collective_is_one_block(collective) ? problem->root : TUTTI_EVERY_RANK,
        .sink = one_sink ? problem->root : TUTTI_EVERY_RANK,
    };
    families[1].outward = true;
    return collective == TUTTI_ALLREDUCE || collective == TUTTI_ALLTOALL ? 2 : 1;
}

enum tutti_status tutti_cut_separator_open(struct tutti_cut_separator *separator,
                                           const struct tutti_topology *topology,
                                           struct tutti_cut_family family, struct tutti_error *err)
{
    *separator = (struct tutti_cut_separator){.topology = topology, .family = family};
    TUTTI_TRY(tutti_maxflow_create(topology->node_count + 1, &separator->network, err));
    for (int rank = 0; rank < topology->rank_count; rank++)
        TUTTI_TRY(tutti_maxflow_add_arc(separator->network, topology->node_count,
                                        topology->rank_nodes[rank], 0, err));
    return TUTTI_OK;
}

void tutti_cut_separator_close(struct tutti_cut_separator *separator)
{
    tutti_maxflow_destroy(separator->network);
    separator->network = NULL;
}

enum tutti_status tutti_cut_separator_add_arc(struct tutti_cut_separator *separator, int from,
                                              int to, int64_t capacity, struct tutti_error *err)
{
    bool outward = separator->family.outward;
    return tutti_maxflow_add_arc(separator->network, outward ? to : from, outward ? from : to,
                                 capacity, err);
}

void tutti_cut_separator_resize_arc(struct tutti_cut_separator *separator, int index,
                                    int64_t capacity)
{
    tutti_maxflow_set_capacity(separator->network, 2 * (separator->topology->rank_count + index),
                               capacity);
}

static bool is_sink(const struct tutti_cut_separator *separator, int rank)
{
    return separator->family.sink == TUTTI_EVERY_RANK || separator->family.sink == rank;
}

void tutti_cut_separator_supply(struct tutti_cut_separator *separator, int64_t block)
{
    separator->wanted = 0;
    for (int rank = 0; rank < separator->topology->rank_count; rank++) {
        bool is_source =
            separator->family.source == TUTTI_EVERY_RANK || separator->family.source == rank;
        bool passed = rank < separator->sink && is_sink(separator, rank);
        const struct tutti_cut_family *family = &separator->family;
        passed |= family->numbers &&
                  abs(family->numbers[rank] - family->numbers[family->sink]) > family->reach;
        int64_t supply = is_source ? block : 0;
        tutti_maxflow_set_capacity(separator->network, 2 * rank,
                                   passed ? TUTTI_FLOW_UNLIMITED : supply);
        separator->wanted += supply;
    }
}

/* A sink that has been checked joins the source, as in Hao and Orlin's method. The flow so far is
 * then a circulation and need not be undone, and the next sink finds its flow nearby. */
void tutti_cut_separator_next_sink(struct tutti_cut_separator *separator)
{
    if (is_sink(separator, separator->sink))
        tutti_maxflow_set_capacity(separator->network, 2 * separator->sink, TUTTI_FLOW_UNLIMITED);
    separator->sink++;
}

bool tutti_cut_separator_find(struct tutti_cut_separator *separator,
                              const struct tutti_budget *budget)
{
    const struct tutti_topology *topology = separator->topology;
    for (; separator->sink < topology->rank_count; tutti_cut_separator_next_sink(separator)) {
        if (!is_sink(separator, separator->sink))
            continue;
        if (tutti_maxflow_push(separator->network, topology->node_count,
                               topology->rank_nodes[separator->sink],
                               separator->wanted) < separator->wanted)
            return true;
        if (tutti_budget_spent(budget))
            break;
    }
    return false;
}

void tutti_cut_separator_read_cut(const struct tutti_cut_separator *separator,
                                  struct tutti_cut *cut)
{
    *cut =
        (struct tutti_cut){.nodes = cut->nodes, .outward = separator->family.outward, .weight = 1};
    for (int node = 0; node < separator->topology->node_count; node++)
        if (tutti_maxflow_reaches_sink(separator->network, node))
            cut->nodes[cut->node_count++] = node;
}
