/* Computes a bound again from its witness, in integers and without a solver. */
#include "ir/claims/witness.h"

#include "ir/chunks.h"
#include "support/array.h"

static int64_t blocks_entering(enum tutti_collective collective, int ranks, int ranks_inside,
                               bool root_inside)
{
    int ranks_outside = ranks - ranks_inside;
    if (ranks_inside == 0 || ranks_outside == 0)
        return 0;
    switch (collective) {
    case TUTTI_BROADCAST:
        return !root_inside;
    case TUTTI_REDUCE:
        return root_inside;
    case TUTTI_ALLREDUCE:
        return 1;
    case TUTTI_ALLGATHER:
        return ranks_outside;
    case TUTTI_GATHER:
        return root_inside ? ranks_outside : 0;
    case TUTTI_SCATTER:
        return root_inside ? 0 : ranks_inside;
    case TUTTI_REDUCESCATTER:
        return ranks_inside;
    case TUTTI_ALLTOALL:
        return (int64_t)ranks_inside * ranks_outside;
    case TUTTI_CUSTOM:
        break;
    }
    return 0;
}

static bool lists(const struct tutti_cut *cut, int node)
{
    return bsearch(&node, cut->nodes, cut->node_count, sizeof node, tutti_compare_ints) != NULL;
}

int64_t tutti_cut_demand(const struct tutti_cut *cut, const struct tutti_bound_subject *subject)
{
    const struct tutti_topology *topology = subject->topology;
    if (subject->list)
        return tutti_witness_bytes_crossing(cut, subject);
    int listed = 0;
    for (int i = 0; i < cut->node_count; i++)
        listed += topology->nodes[cut->nodes[i]].kind == TUTTI_NODE_RANK;
    return blocks_entering(subject->collective, topology->rank_count,
                           cut->outward ? topology->rank_count - listed : listed,
                           lists(cut, topology->rank_nodes[subject->root]) != cut->outward);
}

tutti_wide tutti_witness_crossing_kb_per_s(const struct tutti_cut *cut,
                                           const struct tutti_topology *topology)
{
    tutti_wide sum = 0;
    for (int i = 0; i < topology->link_count; i++) {
        const struct tutti_link *link = &topology->links[i];
        if (lists(cut, link->to) != cut->outward && lists(cut, link->from) == cut->outward)
            sum += link->kb_per_s;
    }
    return sum;
}

static enum tutti_status check_cuts(const struct tutti_cost_bound *bound,
                                    const struct tutti_topology *topology, struct tutti_error *err)
{
    for (int i = 0; i < bound->cut_count; i++) {
        const struct tutti_cut *cut = &bound->cuts[i];
        if (cut->node_count == 0 || cut->weight < 0 || cut->weight > TUTTI_MAX_WEIGHT)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "cut %d is empty, or its weight is out of range", i);
        for (int j = 0; j < cut->node_count; j++)
            if (cut->nodes[j] < (j ? cut->nodes[j - 1] + 1 : 0) ||
                cut->nodes[j] >= topology->node_count)
                return tutti_fail(err, TUTTI_ERR_INVALID,
                                  "cut %d does not list nodes in ascending order", i);
    }
    return TUTTI_OK;
}

/* Sums price times bandwidth over all links and limits. */
static enum tutti_status sum_priced_capacity(const int64_t *prices,
                                             const struct tutti_topology *topology,
                                             tutti_wide *capacity, struct tutti_error *err)
{
    for (int resource = 0; prices && resource < tutti_resource_count(topology); resource++) {
        if (prices[resource] < 0 || prices[resource] > TUTTI_MAX_PRICE)
            return tutti_fail(err, TUTTI_ERR_INVALID, "a price is out of range");
        *capacity += (tutti_wide)prices[resource] * tutti_resource_kb_per_s(topology, resource);
    }
    return TUTTI_OK;
}

static enum tutti_status find_demand(const struct tutti_cost_bound *bound,
                                     struct tutti_bound_subject subject, tutti_wide *demand,
                                     struct tutti_error *err)
{
    if (!tutti_route_rule_has_table(subject.rule))
        return tutti_witness_demand_on_any_path(bound, &subject, demand, err);
    struct tutti_routes *made = NULL;
    if (!subject.routes) {
        TUTTI_TRY(tutti_routes_create_by(subject.topology, subject.rule, &made, err));
        subject.routes = made;
    }
    enum tutti_status status = tutti_witness_priced_demand(bound, &subject, demand, err);
    tutti_routes_destroy(made);
    return status;
}

enum tutti_status tutti_cost_bound_evaluate(const struct tutti_cost_bound *bound,
                                            const struct tutti_bound_subject *subject,
                                            struct tutti_fraction *cost, struct tutti_error *err)
{
    const struct tutti_topology *topology = subject->topology;
    tutti_wide demand = 0, capacity = 0;
    TUTTI_TRY(check_cuts(bound, topology, err));
    if (bound->kind == TUTTI_WITNESS_NONE) {
        capacity = 1;
    } else if (bound->kind == TUTTI_WITNESS_CUT) {
        if (bound->cut_count != 1)
            return tutti_fail(err, TUTTI_ERR_INVALID, "it has %d cuts, not one", bound->cut_count);
        demand = tutti_cut_demand(&bound->cuts[0], subject);
        capacity = tutti_witness_crossing_kb_per_s(&bound->cuts[0], topology);
    } else {
        TUTTI_TRY(sum_priced_capacity(bound->prices, topology, &capacity, err));
        if (capacity > 0)
            TUTTI_TRY(find_demand(bound, *subject, &demand, err));
    }
    if (capacity == 0)
        return tutti_fail(err, TUTTI_ERR_INVALID, "it involves no link");

    struct tutti_fraction per_unit = tutti_fraction_of(topology->unit_kb_per_s, capacity);
    if (__builtin_mul_overflow(demand, per_unit.numerator, &demand) ||
        __builtin_mul_overflow(per_unit.denominator, tutti_round_weight(subject->list),
                               &per_unit.denominator))
        return tutti_fail(err, TUTTI_ERR_INVALID, "its numbers are too large to check");
    *cost = tutti_fraction_of(demand, per_unit.denominator);
    return TUTTI_OK;
}

/* Finds the fewest sends from one node to the others along any links, whether or not hardware would
 * route that way. Passing through a switch continues a send, and any other node ends it. The result
 * is by node, with 0 where nothing leads, or NULL when memory ran out. */
static int *count_sends_over_links(const struct tutti_topology *topology, int from)
{
    int *sends = tutti_array_create(3 * (size_t)topology->node_count, sizeof *sends);
    if (!sends)
        return NULL;
    int *current = sends + topology->node_count, *next = current + topology->node_count;
    int current_count = 1;
    current[0] = from;
    sends[from] = -1;
    for (int count = 1; current_count > 0; count++) {
        int next_count = 0;
        while (current_count > 0) {
            int node = current[--current_count];
            for (int i = topology->out_start[node]; i < topology->out_start[node + 1]; i++) {
                int neighbour = topology->links[topology->out_links[i]].to;
                if (sends[neighbour] != 0)
                    continue;
                sends[neighbour] = count;
                if (tutti_node_forwards(&topology->nodes[neighbour]))
                    current[current_count++] = neighbour;
                else
                    next[next_count++] = neighbour;
            }
        }
        while (next_count > 0)
            current[current_count++] = next[--next_count];
    }
    return sends;
}

enum tutti_status tutti_step_bound_from(const struct tutti_topology *topology, int from,
                                        struct tutti_step_bound *out, struct tutti_error *err)
{
    int *sends = count_sends_over_links(topology, topology->rank_nodes[from]);
    if (!sends)
        return tutti_fail_memory(err, "measuring distances");
    *out = (struct tutti_step_bound){0, from, from};
    int to = 0;
    for (; to < topology->rank_count && sends[topology->rank_nodes[to]] != 0; to++)
        if (sends[topology->rank_nodes[to]] > out->steps)
            *out = (struct tutti_step_bound){sends[topology->rank_nodes[to]], from, to};
    free(sends);
    if (to < topology->rank_count)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "rank %d (%s) is unreachable from rank %d (%s): no path leads there", to,
                          tutti_topology_rank(topology, to)->name, from,
                          tutti_topology_rank(topology, from)->name);
    return TUTTI_OK;
}

static enum tutti_status count_sends_over_routes(const struct tutti_bound_subject *subject,
                                                 int from, int to, int *out,
                                                 struct tutti_error *err)
{
    const struct tutti_topology *topology = subject->topology;
    struct tutti_routes *routes = NULL;
    TUTTI_TRY(tutti_routes_create_by(topology, subject->rule, &routes, err));
    int *sends = tutti_array_create(topology->node_count, sizeof *sends);
    enum tutti_status status = sends ? tutti_routes_distances(routes, from, sends, err)
                                     : tutti_fail_memory(err, "checking a distance");
    if (status == TUTTI_OK)
        *out = sends[to];
    free(sends);
    tutti_routes_destroy(routes);
    return status;
}

static bool must_communicate(const struct tutti_bound_subject *subject, int from, int to)
{
    int ranks = subject->topology->rank_count;
    if (from < 0 || from >= ranks || to < 0 || to >= ranks || from == to)
        return false;
    if (tutti_collective_starts_at_root(subject->collective))
        return from == subject->root;
    return !tutti_collective_has_root(subject->collective) || to == subject->root;
}

enum tutti_status tutti_step_bound_check(const struct tutti_step_bound *bound,
                                         const struct tutti_bound_subject *subject,
                                         struct tutti_error *err)
{
    if (bound->steps == 0)
        return TUTTI_OK;
    if (subject->list)
        return tutti_witness_check_list_distance(bound, subject, err);
    if (!must_communicate(subject, bound->from, bound->to))
        return tutti_fail(err, TUTTI_ERR_INVALID, "nothing of rank %d needs to reach rank %d",
                          bound->from, bound->to);
    const struct tutti_topology *topology = subject->topology;
    int from = topology->rank_nodes[bound->from], to = topology->rank_nodes[bound->to];
    /* The count over links is a lower bound, and is nearly always enough. It saves listing the
     * millions of routes of a large machine. */
    int *distances = count_sends_over_links(topology, from);
    if (!distances)
        return tutti_fail_memory(err, "checking a distance");
    int sends = distances[to];
    free(distances);
    if (sends < bound->steps && tutti_route_rule_has_table(subject->rule))
        TUTTI_TRY(count_sends_over_routes(subject, from, to, &sends, err));
    if (sends < bound->steps)
        return tutti_fail(err, TUTTI_ERR_INVALID, "rank %d reaches rank %d in %d sends, not %d",
                          bound->from, bound->to, sends, bound->steps);
    return TUTTI_OK;
}
