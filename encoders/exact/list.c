#include "encoders/exact/list.h"

#include "algorithms/bounds/bounds.h"
#include "encoders/exact/policy.h"
#include "ir/carriers.h"
#include "ir/maxima.h"
#include "support/array.h"

/* Flows come first, with those together that can be one commodity. */
static int compare_demands(const void *left, const void *right)
{
    const struct tutti_exact_demand *a = left, *b = right;
    int order = tutti_demand_is_flow(b) - tutti_demand_is_flow(a);
    order = order ? order : a->source - b->source;
    order = order ? order : tutti_ranks_compare(a->block->carriers, b->block->carriers);
    order = order ? order : (a->weight > b->weight) - (a->weight < b->weight);
    return order ? order : a->first_chunk - b->first_chunk;
}

static void add_block(const struct tutti_instance *instance, int number, int first_chunk,
                      struct tutti_task *task)
{
    const struct tutti_block_list *list = instance->problem.list;
    const struct tutti_listed_block *block = &list->blocks[number];
    const int *nodes = task->routes->topology->rank_nodes;
    bool is_flow = block->contributors.count == 1 && block->receivers.count == 1;
    int count = tutti_block_chunk_count(list, number, instance->chunks);
    for (int i = 0; i < count; i++, task->chunk_count++) {
        int64_t weight = tutti_block_chunk_weight(list, number, instance->chunks, i);
        if (i == 0 || weight != task->demands[task->demand_count - 1].weight)
            task->demands[task->demand_count++] =
                (struct tutti_exact_demand){nodes[block->contributors.ranks[0]],
                                            is_flow ? nodes[block->receivers.ranks[0]] : TUTTI_NONE,
                                            first_chunk + i, .block = block, .weight = weight};
        task->demands[task->demand_count - 1].count++;
    }
}

enum tutti_status tutti_task_add_list(const struct tutti_instance *instance,
                                      struct tutti_task *task, struct tutti_error *err)
{
    const struct tutti_block_list *list = instance->problem.list;
    if (tutti_instance_chunk_count(instance) > TUTTI_MAX_CHUNK_IDS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %d chunk ids",
                          TUTTI_MAX_CHUNK_IDS);
    struct tutti_step_bound farthest;
    TUTTI_TRY(tutti_bound_steps(&instance->problem, &farthest, err));
    task->least_steps = farthest.steps;
    for (int i = 0, first_chunk = 0; i < list->count; i++) {
        if (tutti_block_moves(&list->blocks[i]))
            add_block(instance, i, first_chunk, task);
        first_chunk += tutti_block_chunk_count(list, i, instance->chunks);
    }
    qsort(task->demands, task->demand_count, sizeof *task->demands, compare_demands);
    int64_t divisor = list->largest_bytes;
    for (int i = 0; i < task->demand_count; i++)
        divisor = (int64_t)tutti_gcd(divisor, task->demands[i].weight);
    for (int i = 0; i < task->demand_count; i++)
        task->demands[i].weight /= divisor;
    task->round_weight = list->largest_bytes / divisor;
    return TUTTI_OK;
}

static enum tutti_status solve_coarsely(tutti_task_solver *solver, const struct tutti_task *task,
                                        bool rounds_up, struct tutti_exact_trial trial,
                                        struct tutti_exact_outcome *outcome,
                                        struct tutti_error *err)
{
    struct tutti_task coarse = *task;
    coarse.round_weight = TUTTI_EXACT_COARSE_ROUND_WEIGHT;
    coarse.demands = tutti_array_create(task->demand_count, sizeof *coarse.demands);
    if (!coarse.demands)
        return tutti_fail_memory(err, "stating the instance");
    for (int i = 0; i < task->demand_count; i++) {
        coarse.demands[i] = task->demands[i];
        coarse.demands[i].weight = (task->demands[i].weight * coarse.round_weight +
                                    (rounds_up ? task->round_weight - 1 : 0)) /
                                   task->round_weight;
    }
    struct tutti_exact_outcome part = {0};
    enum tutti_status status = solver(&coarse, trial, &part, err);
    if (status == TUTTI_OK && part.verdict == (rounds_up ? TUTTI_FOUND : TUTTI_INFEASIBLE))
        *outcome = part;
    else
        free(part.schedule.sends);
    free(coarse.demands);
    return status;
}

enum tutti_status tutti_exact_solve_list(tutti_task_solver *solver, const struct tutti_task *task,
                                         struct tutti_exact_trial trial,
                                         struct tutti_exact_outcome *outcome,
                                         struct tutti_error *err)
{
    if (task->round_weight > TUTTI_EXACT_COARSE_ROUND_WEIGHT) {
        trial.effort = tutti_effort_share(trial.effort, 3);
        TUTTI_TRY(solve_coarsely(solver, task, true, trial, outcome, err));
        if (!outcome->verdict)
            TUTTI_TRY(solve_coarsely(solver, task, false, trial, outcome, err));
    }
    return outcome->verdict ? TUTTI_OK : solver(task, trial, outcome, err);
}
