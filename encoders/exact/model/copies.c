/* The constraints of every task but a whole allreduce: which node holds what after each step, on a
 * time-expanded network.
 *
 * A chunk that goes to all ranks has a Boolean for each route and step, as in SCCL. Chunks with one
 * sink each form an integer flow for each source, as in TE-CCL, whose size does not depend on their
 * number. */
#include <string.h>

#include "encoders/exact/model/model.h"
#include "support/array.h"

struct commodity {
    int source;
    int amount;
    bool multicast;
    const struct tutti_listed_block *block; /* in a list, for its carriers */
    int *sends;                             /* by step and route */
    int *wanted;                            /* by node */
    /* By node. */
    int *held, *next;
    int *to_sink;
    /* By step: what the previous commodity's farthest sink holds after it. */
    int *trace;
};

static bool branches_at(const struct tutti_task *task, const struct commodity *commodity, int node)
{
    return commodity->multicast && (commodity->block || tutti_task_branches_at(task, node));
}

static int *sends_in(const struct tutti_task *task, const struct commodity *commodity, int step)
{
    return commodity->sends + (size_t)step * task->routes->count;
}

/* A node where the tree may branch can send all that it holds over each route. Any other node can
 * send that much over all its routes together. */
static void add_departures(struct tutti_model *model, struct commodity *commodity, int step,
                           int node)
{
    const struct tutti_task *task = model->task;
    struct tutti_formula *formula = &model->formula;
    int *sends = sends_in(task, commodity, step);
    bool branches = branches_at(task, commodity, node);
    for (int i = task->routes->out_start[node]; i < task->routes->out_start[node + 1]; i++) {
        int to = task->routes->routes[i].destination;
        sends[i] = TUTTI_ZERO;
        bool is_too_far =
            commodity->held[node] == TUTTI_ZERO || commodity->to_sink[to] >= task->steps - step;
        if (to == commodity->source || (is_too_far && !model->is_plain) ||
            (commodity->block &&
             !tutti_block_may_rest_at(commodity->block, tutti_task_node(task, to)->rank)))
            continue;
        sends[i] = tutti_formula_add_variable(formula, 0, commodity->amount, TUTTI_ROLE_SEND);
        if (branches)
            tutti_formula_order(formula, sends[i], commodity->held[node]);
        else
            tutti_formula_add(formula, 1, sends[i]);
    }
    if (!branches) {
        tutti_formula_add(formula, -1, commodity->held[node]);
        tutti_formula_at_most(formula, 0);
    }
}

/* Flow conservation: next = held + arrivals, minus departures unless the node can branch. `next` is
 * at most the amount, so no node is sent what it already has. */
static void add_balance(struct tutti_model *model, struct commodity *commodity, int step, int node)
{
    const struct tutti_task *task = model->task;
    const struct tutti_routes *routes = task->routes;
    struct tutti_formula *formula = &model->formula;
    const int *sends = sends_in(task, commodity, step);
    bool branches = branches_at(task, commodity, node), changes = false;
    for (int i = routes->in_start[node]; i < routes->in_start[node + 1]; i++) {
        changes |= sends[routes->in_routes[i]] != TUTTI_ZERO;
        tutti_formula_add(formula, 1, sends[routes->in_routes[i]]);
    }
    for (int i = routes->out_start[node]; !branches && i < routes->out_start[node + 1]; i++) {
        changes |= sends[i] != TUTTI_ZERO;
        tutti_formula_add(formula, -1, sends[i]);
    }
    int *next = &commodity->next[node];
    if (step == task->steps - 1 && (commodity->wanted[node] || !branches))
        *next = tutti_formula_constant(formula, commodity->wanted[node]);
    else if (changes)
        *next = tutti_formula_add_variable(formula, 0, commodity->amount, TUTTI_ROLE_STATE);
    else
        *next = commodity->held[node];
    if (*next == commodity->held[node] && !changes)
        return;
    tutti_formula_add(formula, 1, commodity->held[node]);
    tutti_formula_add(formula, -1, *next);
    tutti_formula_equal(formula, 0);
}

/* Sets `to_sink`, the distance to the nearest sink, and returns the sink that is farthest from the
 * source. */
static int measure_sinks(const struct tutti_task *task, struct commodity *commodity)
{
    int farthest = commodity->source;
    for (int node = 0; node < task->nodes; node++)
        commodity->to_sink[node] = TUTTI_FAR;
    for (int sink = 0; sink < task->nodes; sink++) {
        if (!commodity->wanted[sink])
            continue;
        for (int node = 0; node < task->nodes; node++)
            commodity->to_sink[node] =
                TUTTI_MIN(commodity->to_sink[node], tutti_task_distance(task, node, sink));
        if (tutti_task_distance(task, commodity->source, sink) >=
            tutti_task_distance(task, commodity->source, farthest))
            farthest = sink;
    }
    return farthest;
}

/* With `follows`, the commodity reaches its farthest sink no sooner than the previous one does.
 * That breaks the symmetry between interchangeable chunks. */
static void add_commodity(struct tutti_model *model, struct commodity *commodity, bool follows)
{
    const struct tutti_task *task = model->task;
    int farthest = measure_sinks(task, commodity);
    memset(commodity->held, 0, task->nodes * sizeof *commodity->held);
    commodity->held[commodity->source] = tutti_formula_constant(&model->formula, commodity->amount);
    for (int step = 0; step < task->steps && !tutti_formula_failed(&model->formula); step++) {
        model->formula.step = step;
        for (int node = 0; node < task->nodes; node++)
            add_departures(model, commodity, step, node);
        for (int node = 0; node < task->nodes; node++)
            add_balance(model, commodity, step, node);
        memcpy(commodity->held, commodity->next, task->nodes * sizeof *commodity->held);
        if (follows && commodity->held[farthest] != commodity->trace[step])
            tutti_formula_order(&model->formula, commodity->held[farthest], commodity->trace[step]);
        commodity->trace[step] = commodity->held[farthest];
    }
}

/* Requires that the sends of a multicast contain a flow to each of its sinks. */
static void add_inner_flows(struct tutti_model *model, struct commodity multicast)
{
    const struct tutti_task *task = model->task;
    size_t entries = (size_t)task->steps * task->routes->count;
    struct commodity flow = multicast;
    flow.multicast = false;
    flow.sends = tutti_formula_table(&model->formula, (double)entries);
    for (int rank = 0; flow.sends && rank < task->routes->topology->rank_count; rank++) {
        int sink = task->routes->topology->rank_nodes[rank];
        if (sink == flow.source)
            continue;
        memset(flow.wanted, 0, task->nodes * sizeof *flow.wanted);
        flow.wanted[sink] = flow.amount;
        add_commodity(model, &flow, false);
        for (size_t i = 0; i < entries && !tutti_formula_failed(&model->formula); i++)
            if (flow.sends[i] != TUTTI_ZERO)
                tutti_formula_order(&model->formula, flow.sends[i], multicast.sends[i]);
    }
    free(flow.sends);
}

static void add_multicasts(struct tutti_model *model, struct commodity *commodity)
{
    const struct tutti_task *task = model->task;
    bool by_chunk = model->precision == TUTTI_EXACT;
    if (!tutti_model_reserve(model, by_chunk ? task->chunk_count : task->demand_count))
        return;
    for (int i = 0, number = 0; i < task->demand_count; i++) {
        commodity->source = task->demands[i].source;
        commodity->amount = by_chunk ? 1 : task->demands[i].count;
        for (int node = 0; node < task->nodes; node++)
            commodity->wanted[node] =
                tutti_task_node(task, node)->kind == TUTTI_NODE_RANK ? commodity->amount : 0;
        for (int j = 0; j < task->demands[i].count; j += commodity->amount) {
            commodity->sends = tutti_model_sends(model, number++, 0);
            add_commodity(model, commodity, j > 0 && model->orders_chunks);
            if (model->precision == TUTTI_RELAXED_FLOWS)
                add_inner_flows(model, *commodity);
        }
    }
}

static bool starts_source(const struct tutti_task *task, int demand)
{
    return demand == 0 || demand == task->demand_count ||
           task->demands[demand].source != task->demands[demand - 1].source;
}

static void add_flows(struct tutti_model *model, struct commodity *commodity)
{
    const struct tutti_task *task = model->task;
    int sources = 0;
    for (int i = 0; i < task->demand_count; i++)
        sources += starts_source(task, i);
    if (!tutti_model_reserve(model, sources))
        return;
    for (int number = 0, i = 0; number < sources; number++) {
        commodity->source = task->demands[i].source;
        commodity->amount = 0;
        commodity->sends = tutti_model_sends(model, number, 0);
        memset(commodity->wanted, 0, task->nodes * sizeof *commodity->wanted);
        do {
            commodity->wanted[task->demands[i].sink] = task->demands[i].count;
            commodity->amount += task->demands[i].count;
        } while (!starts_source(task, ++i));
        add_commodity(model, commodity, false);
    }
}

/* Its arrays are one allocation, at `wanted`, which is NULL if the formula has failed. */
static struct commodity open_commodity(struct tutti_model *model)
{
    const struct tutti_task *task = model->task;
    int *scratch = tutti_formula_table(&model->formula, 4.0 * task->nodes + task->steps);
    if (!scratch)
        return (struct commodity){0};
    return (struct commodity){
        .multicast = tutti_task_multicasts(task),
        .wanted = scratch,
        .held = scratch + task->nodes,
        .next = scratch + 2 * task->nodes,
        .to_sink = scratch + 3 * task->nodes,
        .trace = scratch + 4 * task->nodes,
    };
}

void tutti_model_add_listed_copy(struct tutti_model *model, int number)
{
    const struct tutti_exact_demand *demand = tutti_model_demand(model, number);
    struct commodity commodity = open_commodity(model);
    if (!commodity.wanted)
        return;
    commodity.source = demand->source;
    commodity.block = demand->block;
    commodity.multicast = !tutti_demand_is_flow(demand);
    commodity.sends = tutti_model_sends(model, number, 0);
    commodity.amount = commodity.multicast;
    for (int i = 0; commodity.multicast && i < demand->block->receivers.count; i++)
        commodity
            .wanted[model->task->routes->topology->rank_nodes[demand->block->receivers.ranks[i]]] =
            1;
    for (; !commodity.multicast && demand < tutti_model_demand(model, number + 1); demand++) {
        commodity.wanted[demand->sink] += demand->count;
        commodity.amount += demand->count;
    }
    add_commodity(model, &commodity, false);
    free(commodity.wanted);
}

void tutti_model_add_copies(struct tutti_model *model)
{
    struct commodity commodity = open_commodity(model);
    if (!commodity.wanted)
        return;
    model->formula.is_flow = !commodity.multicast;
    if (commodity.multicast)
        add_multicasts(model, &commodity);
    else
        add_flows(model, &commodity);
    free(commodity.wanted);
}

/* Follows one chunk backwards from its sink. In a step in which no flow arrives at its node, the
 * chunk was already there. */
enum tutti_status tutti_model_trace_chunk(const struct tutti_model *model, int commodity, int chunk,
                                          int sink, int64_t *values,
                                          struct tutti_exact_schedule *schedule,
                                          struct tutti_error *err)
{
    const struct tutti_routes *routes = model->task->routes;
    for (int step = model->task->steps - 1, node = sink; step >= 0; step--) {
        const int *sends = tutti_model_sends(model, commodity, step);
        for (int i = routes->in_start[node]; i < routes->in_start[node + 1]; i++) {
            int route = routes->in_routes[i];
            if (values[sends[route]] <= 0)
                continue;
            values[sends[route]]--;
            TUTTI_TRY(tutti_exact_schedule_add(
                schedule, (struct tutti_exact_send){chunk, route, step, false}, err));
            node = routes->routes[route].source;
            break;
        }
    }
    return TUTTI_OK;
}

enum tutti_status tutti_model_read_flows(const struct tutti_model *model, int64_t *values,
                                         struct tutti_exact_schedule *schedule,
                                         struct tutti_error *err)
{
    const struct tutti_task *task = model->task;
    for (int i = 0, commodity = -1; i < task->demand_count; i++) {
        const struct tutti_exact_demand *demand = &task->demands[i];
        commodity += starts_source(task, i);
        for (int j = 0; j < demand->count; j++)
            TUTTI_TRY(tutti_model_trace_chunk(model, commodity, demand->first_chunk + j,
                                              demand->sink, values, schedule, err));
    }
    return TUTTI_OK;
}
