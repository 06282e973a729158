/* Computes the counting bounds of each node, and puts a violated one into words. Throughout,
 * `delay` is a number of steps, at the start or the end, that the chunks being counted cannot use
 * because they travel more sends than that. */
#include "encoders/exact/counting.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "support/array.h"

#define MANY_ROUNDS (INT64_C(1) << 60)

/* The links into a node, or out of it. */
struct side {
    int node;
    bool inward;
};

/* An upper bound on the chunks that the links carry in `rounds`, however these are divided into
 * steps: a sum of floors never exceeds the floor of the sum. */
static int64_t side_capacity(const struct tutti_task *task, struct side side, int64_t rounds)
{
    const struct tutti_topology *topology = task->routes->topology;
    const int *start = side.inward ? topology->in_start : topology->out_start;
    const int *links = side.inward ? topology->in_links : topology->out_links;
    int64_t capacity = 0;
    for (int i = start[side.node]; i < start[side.node + 1]; i++)
        if (task->in_use[links[i]])
            capacity += TUTTI_MIN(tutti_resource_capacity(topology, links[i], rounds), INT32_MAX);
    return capacity;
}

static int64_t side_rounds(const struct tutti_task *task, struct side side, int64_t chunks)
{
    int64_t low = 0, high = 1;
    while (high < MANY_ROUNDS && side_capacity(task, side, high) < chunks) {
        low = high;
        high *= 2;
    }
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(side_capacity(task, side, middle) < chunks ? &low : &high) = middle;
    }
    return high;
}

/* The slowest resource that all routes on that side of the node cross, or TUTTI_NONE. */
static int shared_resource(const struct tutti_routes *routes, struct side side, int *crossings)
{
    const struct tutti_topology *topology = routes->topology;
    const int *start = side.inward ? routes->in_start : routes->out_start;
    int count = start[side.node + 1] - start[side.node], slowest = TUTTI_NONE;
    memset(crossings, 0, tutti_resource_count(topology) * sizeof *crossings);
    for (int i = 0; i < count; i++) {
        int at = start[side.node] + i;
        const struct tutti_route *route = &routes->routes[side.inward ? routes->in_routes[at] : at];
        for (int j = 0; j < route->resource_count; j++) {
            int resource = route->resources[j];
            if (crossings[resource] != i || ++crossings[resource] < count)
                continue;
            if (slowest == TUTTI_NONE || tutti_resource_kb_per_s(topology, resource) <
                                             tutti_resource_kb_per_s(topology, slowest))
                slowest = resource;
        }
    }
    return slowest;
}

static int farthest_sink(const struct tutti_task *task, const struct tutti_exact_demand *demand)
{
    const struct tutti_topology *topology = task->routes->topology;
    if (demand->sink != TUTTI_EVERY_RANK)
        return tutti_task_distance(task, demand->source, demand->sink);
    int farthest = 0;
    for (int rank = 0; rank < topology->rank_count; rank++) {
        int distance = tutti_task_distance(task, demand->source, topology->rank_nodes[rank]);
        farthest = TUTTI_MAX(farthest, distance);
    }
    return farthest;
}

/* How many sends a demand's chunks travel if they start or end at that side of the node, and
 * otherwise 0. */
static int travel_distance(const struct tutti_task *task, const struct tutti_exact_demand *demand,
                           struct side side)
{
    if (!side.inward)
        return demand->source == side.node ? farthest_sink(task, demand) : 0;
    bool is_sink = demand->sink == TUTTI_EVERY_RANK
                       ? tutti_task_node(task, side.node)->kind == TUTTI_NODE_RANK
                       : demand->sink == side.node;
    return is_sink ? tutti_task_distance(task, demand->source, side.node) : 0;
}

static void count_side(struct tutti_task *task, struct side side, int *by_distance, int *crossings)
{
    const struct tutti_topology *topology = task->routes->topology;
    memset(by_distance, 0, (task->least_steps + 1) * sizeof *by_distance);
    for (int i = 0; i < task->demand_count; i++)
        by_distance[travel_distance(task, &task->demands[i], side)] += task->demands[i].count;

    int shared = task->routes->has_every_choice ? shared_resource(task->routes, side, crossings)
                                                : TUTTI_NONE;
    int64_t chunks = 0;
    for (int delay = task->least_steps - 1; delay >= 0; delay--) {
        chunks += by_distance[delay + 1];
        if (!chunks)
            continue;
        struct tutti_counting_bound bound = {side_rounds(task, side, chunks), chunks, side.node,
                                             TUTTI_NONE};
        if (shared != TUTTI_NONE &&
            tutti_resource_rounds(topology, shared, chunks) > bound.rounds) {
            bound.rounds = TUTTI_MIN(tutti_resource_rounds(topology, shared, chunks), MANY_ROUNDS);
            bound.resource = shared;
        }
        struct tutti_counting_bound *worst =
            side.inward ? &task->arrivals[delay] : &task->departures[delay];
        if (bound.rounds > worst->rounds)
            *worst = bound;
    }
    if (side.inward)
        task->incoming[side.node] = (int)chunks;
}

enum tutti_status tutti_task_count(struct tutti_task *task, struct tutti_error *err)
{
    for (int i = 0; i < task->demand_count; i++) {
        int farthest = farthest_sink(task, &task->demands[i]);
        if (farthest == TUTTI_FAR)
            return tutti_fail(err, TUTTI_ERR_INPUT, "there is no route between %s and some rank",
                              tutti_task_node(task, task->demands[i].source)->name);
        task->least_steps = TUTTI_MAX(task->least_steps, farthest);
    }
    int *by_distance = tutti_array_create(task->least_steps + 1, sizeof *by_distance);
    int *crossings = tutti_array_create(tutti_resource_count(task->routes->topology), sizeof(int));
    bool allocated = by_distance && crossings;
    for (int node = 0; allocated && node < task->nodes; node++) {
        if (!tutti_node_holds(tutti_task_node(task, node)))
            continue;
        count_side(task, (struct side){node, true}, by_distance, crossings);
        count_side(task, (struct side){node, false}, by_distance, crossings);
    }
    free(by_distance);
    free(crossings);
    return allocated ? TUTTI_OK : tutti_fail_memory(err, "counting chunks");
}

int64_t tutti_task_least_rounds(const struct tutti_task *task)
{
    int64_t least = task->cut_rounds;
    for (int delay = 0; delay < task->least_steps; delay++) {
        int64_t rounds = TUTTI_MAX(task->arrivals[delay].rounds, task->departures[delay].rounds);
        least = TUTTI_MAX(least, delay + rounds);
    }
    return least;
}

int64_t tutti_task_spare_capacity(const struct tutti_task *task, int node)
{
    return side_capacity(task, (struct side){node, true}, task->rounds) - task->incoming[node];
}

bool tutti_task_is_ruled_out(const struct tutti_task *task)
{
    return task->steps < task->least_steps || task->rounds < tutti_task_least_rounds(task);
}

/* Names the bottleneck as it is in the user's topology, which a gather or a reduction sees
 * reversed. */
static void describe_bottleneck(const struct tutti_task *task,
                                const struct tutti_counting_bound *bound, struct side side,
                                int64_t rounds, char *text, size_t size)
{
    const struct tutti_topology *topology = task->routes->topology;
    if (bound->resource == TUTTI_NONE) {
        snprintf(text, size, "links that carry %" PRId64, side_capacity(task, side, rounds));
        return;
    }
    char name[160];
    if (task->reversed && bound->resource < topology->link_count) {
        const struct tutti_link *link = &topology->links[bound->resource];
        snprintf(name, sizeof name, "link %s -> %s", topology->nodes[link->to].name,
                 topology->nodes[link->from].name);
    } else {
        tutti_resource_describe(topology, bound->resource, name, sizeof name);
    }
    snprintf(text, size, "%s, which carries %" PRId64, name,
             tutti_resource_capacity(topology, bound->resource, rounds));
}

static void describe_bound(const struct tutti_task *task, bool inward, int delay, int64_t rounds,
                           char *text, size_t size)
{
    const struct tutti_counting_bound *bound =
        inward ? &task->arrivals[delay] : &task->departures[delay];
    const struct tutti_node *node = tutti_task_node(task, bound->node);
    bool receives = inward != (task->reversed != NULL);
    int64_t left = TUTTI_MAX(rounds - delay, 0);
    char bottleneck[224], distance_text[64] = "", when[64] = "";
    describe_bottleneck(task, bound, (struct side){bound->node, inward}, left, bottleneck,
                        sizeof bottleneck);
    if (delay) {
        snprintf(distance_text, sizeof distance_text, " that travel%s %d sends or more",
                 bound->chunks == 1 ? "s" : "", delay + 1);
        snprintf(when, sizeof when, " left %s them", receives ? "to receive" : "to send");
    }
    snprintf(text, size,
             "counting bound: rank %d (%s) must %s %" PRId64 " chunk%s%s over %s in %s%" PRId64
             " round%s%s",
             node->rank, node->name, receives ? "receive" : "send", bound->chunks,
             bound->chunks == 1 ? "" : "s", distance_text, bottleneck, delay ? "the " : "", left,
             left == 1 ? "" : "s", when);
}

bool tutti_task_explain(const struct tutti_task *task, int64_t rounds, char *text, size_t size)
{
    for (int delay = 0; task->kind != TUTTI_TASK_LIST && delay < task->least_steps; delay++) {
        bool inward = delay + task->arrivals[delay].rounds > rounds;
        if (inward || delay + task->departures[delay].rounds > rounds) {
            describe_bound(task, inward, delay, rounds, text, size);
            return true;
        }
    }
    return false;
}
