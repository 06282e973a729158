#include "runtime/lower/flow.h"

#include <limits.h>

#include "support/array.h"

static int compare_sends(const void *left, const void *right)
{
    const struct tutti_stepped_send *a = left, *b = right;
    if (a->step != b->step)
        return a->step - b->step;
    if (a->send->destination != b->send->destination)
        return a->send->destination - b->send->destination;
    return a->send->source - b->send->source;
}

bool tutti_chunk_sends_read(struct tutti_chunk_sends *chunk_sends,
                            const struct tutti_algorithm *algorithm,
                            const struct tutti_history *history, int chunk)
{
    const struct tutti_event *events = history->events + history->start[chunk];
    size_t count = history->start[chunk + 1] - history->start[chunk];
    if (!TUTTI_RESERVE(chunk_sends->sends, chunk_sends->capacity, count))
        return false;
    struct tutti_stepped_send *sends = chunk_sends->sends;
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        sends[i] =
            (struct tutti_stepped_send){events[i].step, tutti_event_send(algorithm, events[i])};
        sorted = sorted && (i == 0 || compare_sends(&sends[i - 1], &sends[i]) < 0);
    }
    if (!sorted)
        qsort(sends, count, sizeof *sends, compare_sends);
    chunk_sends->count = count;
    return true;
}

bool tutti_chunk_sends_match(const struct tutti_algorithm *algorithm,
                             const struct tutti_chunk_sends *a, const struct tutti_chunk_sends *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct tutti_send *x = a->sends[i].send, *y = b->sends[i].send;
        if (a->sends[i].step != b->sends[i].step || x->op != y->op ||
            !tutti_sends_share_route(algorithm, x, y))
            return false;
    }
    return true;
}

bool tutti_flow_init(struct tutti_flow *flow, const struct tutti_placement *placement)
{
    int node_count = placement->algorithm->topology->node_count;
    *flow = (struct tutti_flow){.placement = placement};
    flow->held = tutti_array_create(node_count, sizeof *flow->held);
    for (int node = 0; flow->held && node < node_count; node++)
        flow->held[node] = TUTTI_NONE;
    return flow->held != NULL;
}

void tutti_flow_free(struct tutti_flow *flow)
{
    free(flow->values);
    free(flow->dependencies);
    free(flow->held);
}

static bool reduces(const struct tutti_flow *flow)
{
    return flow->input_count > 1;
}

static void add_inputs(struct tutti_flow *flow)
{
    const struct tutti_topology *topology = flow->placement->algorithm->topology;
    for (int i = 0; i < flow->input_count; i++) {
        int rank = flow->listed                             ? flow->listed->contributors.ranks[i]
                   : flow->block.source == TUTTI_EVERY_RANK ? i
                                                            : flow->block.source;
        int node = topology->rank_nodes[rank];
        if (flow->placement->lowering->orders_by_endpoint)
            rank = flow->placement->nodes[node].endpoint;
        flow->values[i] = (struct tutti_value){
            .node = node, .contributors = 1, .lowest_rank = rank, .unsafe_level = INT_MAX};
        flow->held[node] = i;
    }
    flow->value_count = flow->input_count;
    flow->dependency_count = 0;
}

static int compare_dependencies(const void *left, const void *right)
{
    const struct tutti_dependency *a = left, *b = right;
    return a->lowest_rank - b->lowest_rank;
}

static void add_dependency(struct tutti_flow *flow, struct tutti_value *value, int node,
                           const struct tutti_send *send)
{
    const struct tutti_value *held = &flow->values[flow->held[node]];
    flow->dependencies[flow->dependency_count++] = (struct tutti_dependency){
        .value = flow->held[node], .lowest_rank = held->lowest_rank, .send = send};
    value->dependency_count++;
    value->contributors += held->contributors;
}

/* Adds the value that one node gets in one step, from the sends that start at sends[0]. Returns how
 * many sends it used. */
static size_t add_value(struct tutti_flow *flow, const struct tutti_stepped_send *sends,
                        size_t left)
{
    int node = sends->send->destination;
    struct tutti_value *value = &flow->values[flow->value_count++];
    *value = (struct tutti_value){.node = node, .first_dependency = flow->dependency_count};
    if (sends->send->op == TUTTI_SEND_REDUCE && flow->held[node] != TUTTI_NONE)
        add_dependency(flow, value, node, NULL);
    size_t used = 0;
    for (; used < left && sends[used].step == sends->step && sends[used].send->destination == node;
         used++)
        add_dependency(flow, value, sends[used].send->source, sends[used].send);

    struct tutti_dependency *dependencies = tutti_value_dependencies(flow, value);
    if (value->dependency_count > 1)
        qsort(dependencies, value->dependency_count, sizeof *dependencies, compare_dependencies);
    value->lowest_rank = dependencies->lowest_rank;
    return used;
}

static void replay_steps(struct tutti_flow *flow, const struct tutti_chunk_sends *chunk_sends)
{
    for (size_t at = 0; at < chunk_sends->count;) {
        int step = chunk_sends->sends[at].step, first = flow->value_count;
        while (at < chunk_sends->count && chunk_sends->sends[at].step == step)
            at += add_value(flow, &chunk_sends->sends[at], chunk_sends->count - at);
        /* A step reads the state from before it, so the nodes get their new values only now. Where
         * nothing is reduced, a node keeps the first copy that arrives, and any later one is
         * dead. */
        for (int i = first; i < flow->value_count; i++)
            if (reduces(flow) || flow->held[flow->values[i].node] == TUTTI_NONE)
                flow->held[flow->values[i].node] = i;
    }
}

static void mark_live_values(struct tutti_flow *flow)
{
    const struct tutti_node *nodes = flow->placement->algorithm->topology->nodes;
    for (int i = flow->value_count - 1; i >= 0; i--) {
        struct tutti_value *value = &flow->values[i];
        int rank = nodes[value->node].rank;
        value->is_result =
            flow->held[value->node] == i && rank != TUTTI_NONE &&
            (flow->listed ? tutti_ranks_have(flow->listed->receivers, rank)
                          : flow->block.sink == TUTTI_EVERY_RANK || flow->block.sink == rank);
        if (tutti_value_is_live(value))
            for (int k = 0; k < value->dependency_count; k++)
                flow->values[tutti_value_dependencies(flow, value)[k].value].uses++;
    }
}

/* In a call made in place, a rank's result overwrites its input. An input with one use is safe: the
 * result contains it, so it has been read by then. With several uses, the other reads may come too
 * late. */
static bool input_has_several_uses(const struct tutti_flow *flow, int node)
{
    int rank = flow->placement->algorithm->topology->nodes[node].rank;
    return !flow->listed && reduces(flow) && flow->values[rank].uses > 1;
}

static enum tutti_delivery choose_delivery(const struct tutti_flow *flow,
                                           const struct tutti_value *value,
                                           const struct tutti_dependency *dependency)
{
    const struct tutti_send *send = dependency->send;
    bool from_input = dependency->value < flow->input_count;
    if (!send)
        return from_input ? TUTTI_BY_OWN_INPUT : TUTTI_BY_FRAME;
    if (!tutti_placement_is_direct(flow->placement, send))
        return TUTTI_BY_FRAME;

    bool can_pull = from_input && !input_has_several_uses(flow, send->source);
    bool can_push = value->is_result && value->dependency_count == 1 &&
                    !flow->placement->lowering->reads_only &&
                    !input_has_several_uses(flow, value->node);
    /* Where only the root has data, pulling spreads the copying over all ranks. */
    enum tutti_collective collective = flow->placement->algorithm->collective;
    if (can_pull && (!can_push || tutti_collective_starts_at_root(collective)))
        return TUTTI_BY_PULL;
    return can_push ? TUTTI_BY_PUSH : TUTTI_BY_FRAME;
}

static void place_early(struct tutti_flow *flow, struct tutti_value *value)
{
    struct tutti_dependency *dependencies = tutti_value_dependencies(flow, value);
    for (int k = 0; k < value->dependency_count; k++) {
        enum tutti_delivery delivery = choose_delivery(flow, value, &dependencies[k]);
        dependencies[k].delivery = delivery;
        if (delivery == TUTTI_BY_FRAME || delivery == TUTTI_BY_PUSH)
            value->level = TUTTI_MAX(value->level, flow->values[dependencies[k].value].level + 1);
    }
    if (value->is_result && input_has_several_uses(flow, value->node)) {
        value->level = TUTTI_MAX(value->level, 1); /* leaves a level in which to save the input */
        int rank = flow->placement->algorithm->topology->nodes[value->node].rank;
        flow->values[rank].unsafe_level = value->level;
    }
}

static bool is_partial_sum(const struct tutti_flow *flow, int value)
{
    return value >= flow->input_count && flow->values[value].contributors < flow->input_count;
}

static void place_dependencies_late(struct tutti_flow *flow, const struct tutti_value *value)
{
    struct tutti_dependency *dependencies = tutti_value_dependencies(flow, value);
    for (int k = 0; k < value->dependency_count; k++) {
        struct tutti_value *made_from = &flow->values[dependencies[k].value];
        if (is_partial_sum(flow, dependencies[k].value))
            made_from->level = TUTTI_MIN(made_from->level, value->level - 1);
        /* The input may have been overwritten by now, so use the saved copy. The result itself may
         * still read it, since it reads each element before it writes it. */
        if (dependencies[k].delivery == TUTTI_BY_OWN_INPUT && !value->is_result &&
            value->level >= made_from->unsafe_level)
            dependencies[k].delivery = TUTTI_BY_FRAME;
    }
}

static void assign_levels(struct tutti_flow *flow)
{
    for (int i = flow->input_count; i < flow->value_count; i++)
        if (tutti_value_is_live(&flow->values[i]))
            place_early(flow, &flow->values[i]);
    for (int i = flow->input_count; i < flow->value_count; i++)
        if (is_partial_sum(flow, i))
            flow->values[i].level = INT_MAX;
    for (int i = flow->value_count - 1; i >= flow->input_count; i--)
        if (tutti_value_is_live(&flow->values[i]))
            place_dependencies_late(flow, &flow->values[i]);
}

bool tutti_flow_trace(struct tutti_flow *flow, int64_t block,
                      const struct tutti_chunk_sends *chunk_sends)
{
    if (!flow->listed)
        flow->block = tutti_placement_block(flow->placement, block);
    flow->input_count = flow->listed ? flow->listed->contributors.count
                        : flow->block.source == TUTTI_EVERY_RANK
                            ? flow->placement->algorithm->topology->rank_count
                            : 1;
    if (!TUTTI_RESERVE(flow->values, flow->value_capacity,
                       flow->input_count + chunk_sends->count) ||
        !TUTTI_RESERVE(flow->dependencies, flow->dependency_capacity, 2 * chunk_sends->count + 1))
        return false;
    add_inputs(flow);
    replay_steps(flow, chunk_sends);
    mark_live_values(flow);
    assign_levels(flow);
    for (int i = 0; i < flow->value_count; i++)
        flow->held[flow->values[i].node] = TUTTI_NONE;
    return true;
}
