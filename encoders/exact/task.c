/* Makes the task of an instance: lists its demands and measures the distances between nodes. */
#include "encoders/exact/task.h"

#include "encoders/exact/counting.h"
#include "encoders/exact/list.h"
#include "encoders/exact/policy.h"
#include "support/array.h"
#include "support/fraction.h"

static enum tutti_status measure_distances(struct tutti_task *task, struct tutti_error *err)
{
    for (int from = 0; from < task->nodes; from++) {
        int *row = task->distances + (size_t)from * task->nodes;
        bool holds = tutti_node_holds(tutti_task_node(task, from));
        if (holds)
            TUTTI_TRY(tutti_routes_distances(task->routes, from, row, err));
        for (int to = 0; to < task->nodes; to++)
            if (!holds || row[to] == TUTTI_NONE)
                row[to] = TUTTI_FAR;
    }
    return TUTTI_OK;
}

static enum tutti_status start(const struct tutti_routes *routes, enum tutti_task_kind kind,
                               size_t max_demands, struct tutti_task *task, struct tutti_error *err)
{
    *task = (struct tutti_task){.kind = kind, .routes = routes, .round_weight = 1};
    if (kind == TUTTI_TASK_GATHER || kind == TUTTI_TASK_REDUCE) {
        TUTTI_TRY(tutti_routes_reverse(routes, &task->reversed, err));
        task->routes = task->reversed;
    }
    int resources = tutti_resource_count(routes->topology);
    task->nodes = routes->topology->node_count;
    task->distances = tutti_array_create((size_t)task->nodes * task->nodes, sizeof(int));
    task->in_use = tutti_array_create(resources, sizeof *task->in_use);
    task->resource_orbits = tutti_array_create(resources, sizeof *task->resource_orbits);
    task->demands = tutti_array_create(max_demands, sizeof *task->demands);
    task->incoming = tutti_array_create(task->nodes, sizeof *task->incoming);
    task->arrivals = tutti_array_create(task->nodes, sizeof *task->arrivals);
    task->departures = tutti_array_create(task->nodes, sizeof *task->departures);
    if (!task->distances || !task->in_use || !task->resource_orbits || !task->demands ||
        !task->incoming || !task->arrivals || !task->departures)
        return tutti_fail_memory(err, "stating the instance");
    for (int resource = 0; resource < resources; resource++)
        task->resource_orbits[resource] = (struct tutti_resource_orbit){resource, 1};
    for (int i = 0; i < routes->count; i++)
        for (int j = 0; j < routes->routes[i].resource_count; j++)
            task->in_use[routes->routes[i].resources[j]] = true;
    return measure_distances(task, err);
}

static void add_demand(struct tutti_task *task, struct tutti_exact_demand demand)
{
    if (demand.count == 0 || demand.source == demand.sink)
        return;
    task->demands[task->demand_count++] = demand;
    task->chunk_count += demand.count;
}

static enum tutti_task_kind kind_of(enum tutti_collective collective)
{
    if (collective == TUTTI_ALLREDUCE)
        return TUTTI_TASK_ALLREDUCE;
    if (tutti_collective_reduces(collective))
        return TUTTI_TASK_REDUCE;
    return collective == TUTTI_GATHER ? TUTTI_TASK_GATHER : TUTTI_TASK_COPY;
}

/* The rank whose broadcast takes the most steps, and so gives the strongest bounds for an
 * allreduce. */
static int most_eccentric_rank(const struct tutti_task *task)
{
    const struct tutti_topology *topology = task->routes->topology;
    int found = 0, longest = 0;
    for (int from = 0; from < topology->rank_count; from++)
        for (int to = 0; to < topology->rank_count; to++) {
            int distance =
                tutti_task_distance(task, topology->rank_nodes[from], topology->rank_nodes[to]);
            if (distance > longest) {
                longest = distance;
                found = from;
            }
        }
    return found;
}

enum tutti_status tutti_task_of_instance(const struct tutti_instance *instance,
                                         struct tutti_task *task, struct tutti_error *err)
{
    const struct tutti_problem *problem = &instance->problem;
    const struct tutti_topology *topology = problem->routes->topology;
    if (problem->list) {
        TUTTI_TRY(
            start(problem->routes, TUTTI_TASK_LIST, 2 * (size_t)problem->list->count, task, err));
        TUTTI_TRY(tutti_task_add_list(instance, task, err));
        tutti_task_set_limits(task, instance->steps, instance->rounds);
        return TUTTI_OK;
    }
    int64_t blocks = tutti_collective_block_count(problem->collective, topology->rank_count);
    TUTTI_TRY(start(problem->routes, kind_of(problem->collective), blocks, task, err));
    for (int i = 0; i < blocks; i++) {
        struct tutti_block block =
            tutti_collective_block(problem->collective, topology->rank_count, problem->root, i);
        int source = task->reversed ? block.sink : block.source;
        int sink = task->reversed ? block.source : block.sink;
        if (source == TUTTI_EVERY_RANK)
            source = most_eccentric_rank(task);
        if (sink != TUTTI_EVERY_RANK)
            sink = topology->rank_nodes[sink];
        add_demand(task,
                   (struct tutti_exact_demand){topology->rank_nodes[source], sink,
                                               i * instance->chunks, .count = instance->chunks});
    }
    TUTTI_TRY(tutti_task_count(task, err));
    tutti_task_set_limits(task, instance->steps, instance->rounds);
    return TUTTI_OK;
}

enum tutti_status tutti_task_of_roots(const struct tutti_routes *routes, enum tutti_task_kind kind,
                                      const int *chunks_at, struct tutti_task *task,
                                      struct tutti_error *err)
{
    TUTTI_TRY(start(routes, kind, routes->topology->node_count, task, err));
    for (int node = 0; node < task->nodes; node++)
        add_demand(task, (struct tutti_exact_demand){node, TUTTI_EVERY_RANK, task->chunk_count,
                                                     .count = chunks_at[node]});
    return tutti_task_count(task, err);
}

void tutti_task_release(struct tutti_task *task)
{
    tutti_routes_destroy(task->reversed);
    free(task->distances);
    free(task->in_use);
    free(task->resource_orbits);
    free(task->demands);
    free(task->incoming);
    free(task->arrivals);
    free(task->departures);
    *task = (struct tutti_task){0};
}

/* Whether a node may have to take a chunk more than once, so that the order within a step matters.
 */
static bool revisits(const struct tutti_task *task)
{
    for (int node = 0; task->kind == TUTTI_TASK_REDUCE && node < task->nodes; node++)
        if (tutti_task_node(task, node)->kind == TUTTI_NODE_RELAY)
            return true;
    return task->kind == TUTTI_TASK_ALLREDUCE || task->kind == TUTTI_TASK_LIST;
}

static bool has_whole_private_links(const struct tutti_routes *routes)
{
    for (int i = 0; i < routes->count; i++) {
        const struct tutti_route *route = &routes->routes[i];
        if (route->resource_count > 1 ||
            tutti_resource_kb_per_s(routes->topology, route->resources[0]) %
                routes->topology->unit_kb_per_s)
            return false;
    }
    return true;
}

/* The rounds of a step in which every chunk could take every route at once. */
static tutti_wide ample_rounds(const struct tutti_task *task)
{
    const struct tutti_topology *topology = task->routes->topology;
    tutti_wide rounds = 1;
    for (int i = 0; i < task->routes->count; i++) {
        const struct tutti_route *route = &task->routes->routes[i];
        for (int j = 0; j < route->resource_count; j++)
            rounds += tutti_resource_rounds(topology, route->resources[j], task->chunk_count);
    }
    return rounds;
}

void tutti_task_set_limits(struct tutti_task *task, int steps, int64_t rounds)
{
    /* Every step has a send, so the number of sends bounds the steps. A chunk enters each node
     * once. Where nodes are revisited, each of a chunk's 2N partial sums enters a node at most once
     * on the way to each other node. */
    tutti_wide nodes = task->nodes, sends = task->chunk_count * nodes;
    if (revisits(task))
        sends *= 2 * nodes * nodes;
    task->steps = (int)TUTTI_MIN(TUTTI_MIN(steps, rounds), sends);
    tutti_wide ample = TUTTI_MIN(ample_rounds(task), rounds);
    task->rounds = (int64_t)TUTTI_MIN(rounds, ample * task->steps);
    task->splittable = !revisits(task) && has_whole_private_links(task->routes);
}

int64_t tutti_task_effort(const struct tutti_instance *instance)
{
    const struct tutti_routes *routes = instance->problem.routes;
    int64_t nodes = routes->topology->node_count;
    return tutti_effort_round_down(TUTTI_EFFORT_PER_VISIT * nodes * (routes->count + nodes));
}
