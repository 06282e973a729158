#include "algorithms/timed/schedule.h"

#include <math.h>

#include "algorithms/timed/policy.h"
#include "support/array.h"

struct move {
    struct tutti_timed_schedule *schedule;
    const struct tutti_node *nodes;
    struct tutti_timed_arrival *arrivals; /* of the chunk */
    const int *distances;                 /* from its source */
    int sink;                             /* a rank, or TUTTI_EVERY_RANK */
    int source, target;                   /* nodes */
};

static bool passes_on_once(const struct tutti_timed_schedule *schedule,
                           const struct tutti_node *node)
{
    return schedule->request->for_reduction && node->kind == TUTTI_NODE_RELAY;
}

enum tutti_status tutti_timed_schedule_open(struct tutti_timed_schedule *schedule,
                                            const struct tutti_timed_request *request,
                                            struct tutti_error *err)
{
    const struct tutti_routes *routes = request->problem.routes;
    const struct tutti_topology *topology = routes->topology;
    size_t nodes = topology->node_count, steps = request->steps;
    *schedule = (struct tutti_timed_schedule){
        .request = request,
        .routes = routes,
        .random = {request->seed},
        .chunk_count = request->chunks * (int)tutti_collective_block_count(
                                             request->problem.collective, topology->rank_count),
        .first_slots = tutti_array_create(nodes, sizeof(int)),
        .slot_nodes = tutti_array_create(nodes * steps, sizeof(int)),
        .distances = tutti_array_create(nodes * topology->rank_count, sizeof(int)),
        .labels = tutti_array_create(nodes * (steps + 1), sizeof *schedule->labels),
    };
    if (!tutti_step_loads_open(&schedule->loads, topology, request->steps, request->protocol) ||
        !schedule->first_slots || !schedule->slot_nodes || !schedule->distances ||
        !schedule->labels)
        return tutti_fail_memory(err, "timing sends");
    for (int node = 0; node < topology->node_count; node++) {
        const struct tutti_node *own = &topology->nodes[node];
        schedule->first_slots[node] = schedule->slot_count;
        for (size_t i = passes_on_once(schedule, own) ? steps : tutti_node_holds(own); i > 0; i--)
            schedule->slot_nodes[schedule->slot_count++] = node;
    }
    size_t count = (size_t)schedule->chunk_count * schedule->slot_count;
    if (!(schedule->arrivals = tutti_array_create(count, sizeof *schedule->arrivals)))
        return tutti_fail_memory(err, "timing sends");
    for (size_t i = 0; i < count; i++)
        schedule->arrivals[i].route = TUTTI_NONE;
    for (int rank = 0; rank < topology->rank_count; rank++)
        TUTTI_TRY(tutti_routes_distances(routes, topology->rank_nodes[rank],
                                         schedule->distances + rank * nodes, err));
    return TUTTI_OK;
}

void tutti_timed_schedule_close(struct tutti_timed_schedule *schedule)
{
    tutti_step_loads_close(&schedule->loads);
    free(schedule->first_slots);
    free(schedule->slot_nodes);
    free(schedule->distances);
    free(schedule->arrivals);
    free(schedule->labels);
}

/* The slot in which the node holds the chunk after that step. */
static struct tutti_timed_arrival *arrival_at(const struct move *move, int node, int step)
{
    int copy = passes_on_once(move->schedule, &move->nodes[node]) ? step - 1 : 0;
    return &move->arrivals[move->schedule->first_slots[node] + copy];
}

static bool is_sink(const struct move *move, int node)
{
    int rank = move->nodes[node].rank;
    return rank != TUTTI_NONE && (move->sink == TUTTI_EVERY_RANK || move->sink == rank);
}

/* Whether the node can pass the chunk on after that step, with no further send. */
static bool holds(const struct move *move, int node, int step)
{
    const struct tutti_timed_arrival *arrival = &move->arrivals[move->schedule->first_slots[node]];
    return node == move->source || (arrival->route != TUTTI_NONE && arrival->step <= step &&
                                    !passes_on_once(move->schedule, &move->nodes[node]));
}

/* Takes out a send, and those before it that served nothing else. */
static void remove_send(const struct move *move, struct tutti_timed_arrival *arrival)
{
    while (arrival->route != TUTTI_NONE) {
        const struct tutti_route *route = &move->schedule->routes->routes[arrival->route];
        tutti_step_loads_add(&move->schedule->loads, route, arrival->step, -1);
        arrival->route = TUTTI_NONE;
        arrival = arrival_at(move, route->source, arrival->step - 1);
        if (--arrival->children > 0 || is_sink(move, route->source))
            return;
    }
}

static double price_of(const struct move *move, const struct tutti_route *route, int step)
{
    struct tutti_timed_schedule *schedule = move->schedule;
    const struct tutti_load_row *rows = schedule->loads.rows;
    schedule->loads.effort +=
        TUTTI_TIMED_EFFORT_PER_ROUTE + 2 * TUTTI_TIMED_EFFORT_PER_RESOURCE * route->resource_count;
    return (tutti_load_row_price(&rows[step], route) * (1 - schedule->request->pipelined_share) +
            tutti_load_row_price(rows, route) * schedule->request->pipelined_share) *
           (1 + TUTTI_TIMED_NOISE * tutti_random_unit(&schedule->random));
}

/* A sender to the node must be fewer sends from the source than this. Under a limit on a path's
 * sends only the last may be a detour, so that a sender's distance is also its path's length. */
static int sender_distance_limit(const struct move *move, int node, int step)
{
    int most = move->schedule->request->most_path_sends;
    return most ? TUTTI_MIN(step, node == move->target ? most : move->distances[node]) : step;
}

static const struct tutti_timed_label *find_label(const struct move *move, int node, int step);

/* Lowers the label to the cheapest path that ends at the node in that very step. It may bring the
 * chunk sooner to nodes on its way. Senders that hold the chunk come first, so that few of the
 * others need a search of their own. */
static void try_sends(const struct move *move, int node, int step, struct tutti_timed_label *label)
{
    const struct tutti_routes *routes = move->schedule->routes;
    int limit = sender_distance_limit(move, node, step);
    for (int searches = 0; searches <= (step > 1); searches++)
        for (int at = routes->in_start[node]; at < routes->in_start[node + 1]; at++) {
            const struct tutti_route *route = &routes->routes[routes->in_routes[at]];
            int distance = move->distances[route->source];
            move->schedule->loads.effort += TUTTI_TIMED_EFFORT_PER_RESOURCE;
            if (distance == TUTTI_NONE || distance >= limit || route->source == move->target ||
                holds(move, route->source, step - 1) == searches)
                continue;
            double price = price_of(move, route, step);
            if (searches && price < label->price)
                price += find_label(move, route->source, step - 1)->price;
            if (price < label->price)
                *label =
                    (struct tutti_timed_label){label->move, price, routes->in_routes[at], step};
        }
}

/* For a node that does not hold the chunk after that step. */
static const struct tutti_timed_label *find_label(const struct move *move, int node, int step)
{
    struct tutti_timed_schedule *schedule = move->schedule;
    struct tutti_timed_label *label =
        &schedule->labels[step * schedule->routes->topology->node_count + node];
    if (label->move == schedule->moves)
        return label;
    *label = (struct tutti_timed_label){schedule->moves, INFINITY, TUTTI_NONE, 0};
    bool waits = !passes_on_once(schedule, &move->nodes[node]);
    if (waits && step > move->distances[node])
        *label = *find_label(move, node, step - 1);
    if (waits || arrival_at(move, node, step)->route == TUTTI_NONE)
        try_sends(move, node, step, label);
    return label;
}

/* Makes the sends of a label, from the first on. Each is counted as its sender's child before
 * anything is taken out, so that the sender stays. */
static void add_path(const struct move *move, const struct tutti_timed_label *label)
{
    const struct tutti_route *route = &move->schedule->routes->routes[label->route];
    struct tutti_timed_arrival *sender = arrival_at(move, route->source, label->step - 1);
    struct tutti_timed_arrival *arrival = arrival_at(move, route->destination, label->step);
    sender->children++;
    if (!holds(move, route->source, label->step - 1))
        add_path(move,
                 &move->schedule
                      ->labels[(label->step - 1) * move->schedule->routes->topology->node_count +
                               route->source]);
    remove_send(move, arrival);
    arrival->route = label->route;
    arrival->step = label->step;
    tutti_step_loads_add(&move->schedule->loads, route, label->step, 1);
}

static bool move_target(const struct move *move)
{
    struct tutti_timed_schedule *schedule = move->schedule;
    struct tutti_timed_arrival *own = arrival_at(move, move->target, 1);
    int deadline = schedule->request->steps;
    for (int slot = 0; own->children && slot < schedule->slot_count; slot++) {
        const struct tutti_timed_arrival *other = &move->arrivals[slot];
        if (other->route != TUTTI_NONE &&
            schedule->routes->routes[other->route].source == move->target)
            deadline = TUTTI_MIN(deadline, other->step - 1);
    }
    remove_send(move, own);
    schedule->moves++;
    const struct tutti_timed_label *label = find_label(move, move->target, deadline);
    if (label->route == TUTTI_NONE)
        return false;
    add_path(move, label);
    if (own->children == 0 && !is_sink(move, move->target))
        remove_send(move, own);
    return true;
}

bool tutti_timed_schedule_move_chunk(struct tutti_timed_schedule *schedule, int chunk)
{
    const struct tutti_problem *problem = &schedule->request->problem;
    const struct tutti_topology *topology = schedule->routes->topology;
    struct tutti_block block =
        tutti_collective_block(problem->collective, topology->rank_count, problem->root,
                               chunk / schedule->request->chunks);
    struct move move = {
        .schedule = schedule,
        .nodes = topology->nodes,
        .arrivals = schedule->arrivals + (size_t)chunk * schedule->slot_count,
        .distances = schedule->distances + (size_t)block.source * topology->node_count,
        .sink = block.sink,
        .source = topology->rank_nodes[block.source],
    };
    int first = tutti_random_below(&schedule->random, schedule->slot_count);
    schedule->loads.effort += TUTTI_TIMED_EFFORT_PER_ROUTE * schedule->slot_count;
    for (int i = 0; i < schedule->slot_count; i++) {
        int slot = (first + i) % schedule->slot_count;
        move.target = schedule->slot_nodes[slot];
        if (move.target != move.source &&
            (is_sink(&move, move.target) || move.arrivals[slot].children > 1) &&
            !move_target(&move))
            return false;
    }
    return true;
}
