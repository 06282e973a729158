/* Turns the schedule that solves a task into the sends of an algorithm. It drops useless sends, and
 * reverses the schedule of a gather or a reduction. */
#include "encoders/exact/task.h"
#include "ir/chunks.h"
#include "support/array.h"

enum tutti_status tutti_exact_schedule_add(struct tutti_exact_schedule *schedule,
                                           struct tutti_exact_send send, struct tutti_error *err)
{
    if (!TUTTI_RESERVE(schedule->sends, schedule->capacity, schedule->count + 1))
        return tutti_fail_memory(err, "listing sends");
    schedule->sends[schedule->count++] = send;
    return TUTTI_OK;
}

static int by_chunk_latest_first(const void *left, const void *right)
{
    const struct tutti_exact_send *a = left, *b = right;
    if (a->chunk != b->chunk)
        return a->chunk - b->chunk;
    return a->step != b->step ? b->step - a->step : a->route - b->route;
}

static bool same_chunk_and_step(const struct tutti_exact_send *a, const struct tutti_exact_send *b)
{
    return a->chunk == b->chunk && a->step == b->step;
}

/* Drops sends into relays and aggregators that pass nothing on, because after reversal those nodes
 * would send what they never had. `wanted` holds, by node, the chunk that it sends later. */
static void drop_dead_ends(struct tutti_exact_schedule *schedule, const struct tutti_task *task,
                           int *wanted)
{
    const struct tutti_route *routes = task->routes->routes;
    for (int node = 0; node < task->nodes; node++)
        wanted[node] = TUTTI_NONE;
    size_t kept = 0;
    for (size_t i = 0; i < schedule->count;) {
        struct tutti_exact_send first = schedule->sends[i];
        size_t step_start = kept;
        for (; i < schedule->count && same_chunk_and_step(&schedule->sends[i], &first); i++) {
            int to = routes[schedule->sends[i].route].destination;
            if (wanted[to] == first.chunk || tutti_task_node(task, to)->kind == TUTTI_NODE_RANK)
                schedule->sends[kept++] = schedule->sends[i];
            wanted[to] = TUTTI_NONE;
        }
        for (size_t j = step_start; j < kept; j++)
            wanted[routes[schedule->sends[j].route].source] = first.chunk;
    }
    schedule->count = kept;
}

/* The same for a list, where a value is wanted by a receiver, until a copy overwrites it. */
static void drop_unwanted(struct tutti_exact_schedule *schedule, const struct tutti_task *task,
                          const struct tutti_algorithm *algorithm, int *is_wanted)
{
    const struct tutti_route *routes = task->routes->routes;
    size_t kept = 0;
    for (size_t i = 0, chunk = SIZE_MAX; i < schedule->count;) {
        struct tutti_exact_send first = schedule->sends[i], *step = schedule->sends + kept;
        struct tutti_ranks receivers =
            algorithm->list->blocks[tutti_chunk_block(algorithm, first.chunk)].receivers;
        for (int node = 0; (size_t)first.chunk != chunk && node < task->nodes; node++)
            is_wanted[node] = tutti_ranks_have(receivers, tutti_task_node(task, node)->rank);
        chunk = first.chunk;
        for (; i < schedule->count && same_chunk_and_step(&schedule->sends[i], &first); i++)
            if (is_wanted[routes[schedule->sends[i].route].destination])
                schedule->sends[kept++] = schedule->sends[i];
        for (const struct tutti_exact_send *send = step; send < schedule->sends + kept; send++)
            is_wanted[routes[send->route].destination] = send->adds;
        for (const struct tutti_exact_send *send = step; send < schedule->sends + kept; send++)
            is_wanted[routes[send->route].source] = true;
    }
    schedule->count = kept;
}

static enum tutti_status write_backwards(const struct tutti_exact_send *send,
                                         const struct tutti_task *task, int last_step, int *via,
                                         struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    const struct tutti_route *route = &task->routes->routes[send->route];
    for (int i = 0; i < route->via_count; i++)
        via[i] = route->via[route->via_count - 1 - i];
    struct tutti_route back = {.source = route->destination,
                               .destination = route->source,
                               .via_count = route->via_count,
                               .via = via};
    bool adds = tutti_task_branches_at(task, route->source);
    return tutti_algorithm_add_send(algorithm, last_step - send->step,
                                    adds ? TUTTI_SEND_REDUCE : TUTTI_SEND_COPY, send->chunk, &back,
                                    err);
}

enum tutti_status tutti_exact_schedule_write(struct tutti_exact_schedule *schedule,
                                             const struct tutti_task *task, int first_step,
                                             struct tutti_algorithm *algorithm,
                                             struct tutti_error *err)
{
    int *scratch = tutti_array_create(task->nodes, sizeof *scratch);
    if (!scratch)
        return tutti_fail_memory(err, "listing sends");
    if (schedule->count && task->kind != TUTTI_TASK_ALLREDUCE) {
        qsort(schedule->sends, schedule->count, sizeof *schedule->sends, by_chunk_latest_first);
        if (algorithm->list)
            drop_unwanted(schedule, task, algorithm, scratch);
        else
            drop_dead_ends(schedule, task, scratch);
    }
    enum tutti_status status = TUTTI_OK;
    for (size_t i = 0; status == TUTTI_OK && i < schedule->count; i++) {
        const struct tutti_exact_send *send = &schedule->sends[i];
        if (task->reversed)
            status =
                write_backwards(send, task, first_step + task->steps - 1, scratch, algorithm, err);
        else
            status = tutti_algorithm_add_send(algorithm, first_step + send->step,
                                              send->adds ? TUTTI_SEND_REDUCE : TUTTI_SEND_COPY,
                                              send->chunk, &task->routes->routes[send->route], err);
    }
    free(scratch);
    return status;
}
