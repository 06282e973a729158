/* What a list of blocks demands of a cut, and how far its data must go. */
#include "ir/carriers.h"
#include "ir/claims/witness.h"
#include "support/array.h"

static bool has_rank_on_side(const struct tutti_cut *cut, const struct tutti_topology *topology,
                             struct tutti_ranks set, bool is_listed)
{
    for (int i = 0; i < set.count; i++)
        if ((bsearch(&topology->rank_nodes[set.ranks[i]], cut->nodes, cut->node_count, sizeof(int),
                     tutti_compare_ints) != NULL) == is_listed)
            return true;
    return false;
}

int64_t tutti_witness_bytes_crossing(const struct tutti_cut *cut,
                                     const struct tutti_bound_subject *subject)
{
    int64_t bytes = 0;
    for (int i = 0; i < subject->list->count; i++) {
        const struct tutti_listed_block *block = &subject->list->blocks[i];
        if (has_rank_on_side(cut, subject->topology, block->contributors, cut->outward) &&
            has_rank_on_side(cut, subject->topology, block->receivers, !cut->outward))
            bytes += block->bytes;
    }
    return bytes;
}

static int most_sends(const struct tutti_step_bound *bound, const struct tutti_block_list *list,
                      const struct tutti_routes *routes, struct tutti_reach *reach)
{
    const int *nodes = routes->topology->rank_nodes;
    const struct tutti_listed_block *last = NULL;
    int most = 0;
    for (int i = 0; i < list->count && most < bound->steps; i++) {
        const struct tutti_listed_block *block = &list->blocks[i];
        if (!tutti_ranks_have(block->contributors, bound->from) ||
            !tutti_ranks_have(block->receivers, bound->to) ||
            (last && tutti_ranks_compare(last->carriers, block->carriers) == 0))
            continue;
        tutti_block_bar_nodes(last = block, routes->topology, reach->is_barred);
        tutti_reach_search(reach, routes, nodes[bound->from], false);
        most = TUTTI_MAX(most, reach->sends[nodes[bound->to]]);
    }
    return most;
}

enum tutti_status tutti_witness_check_list_distance(const struct tutti_step_bound *bound,
                                                    const struct tutti_bound_subject *subject,
                                                    struct tutti_error *err)
{
    if (!tutti_route_rule_has_table(subject->rule))
        return tutti_fail(err, TUTTI_ERR_INVALID, "it proves nothing of a list along any path");
    struct tutti_routes *routes = NULL;
    struct tutti_reach reach;
    enum tutti_status status = tutti_reach_open(&reach, subject->topology, err);
    if (status == TUTTI_OK)
        status = tutti_routes_create_by(subject->topology, subject->rule, &routes, err);
    if (status == TUTTI_OK && most_sends(bound, subject->list, routes, &reach) < bound->steps)
        status = tutti_fail(err, TUTTI_ERR_INVALID,
                            "no block of rank %d needs %d sends to reach rank %d", bound->from,
                            bound->steps, bound->to);
    tutti_routes_destroy(routes);
    tutti_reach_close(&reach);
    return status;
}
