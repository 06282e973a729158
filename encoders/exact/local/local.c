/* The local engine, which finds schedules by local search (state.h) and needs no solver. It cannot
 * prove that there is none. */
#include "encoders/exact/counting.h"
#include "encoders/exact/local/state.h"
#include "encoders/exact/policy.h"
#include "support/array.h"

static enum tutti_status search(const struct tutti_task *task, int steps,
                                struct tutti_exact_trial trial, struct tutti_exact_outcome *outcome,
                                struct tutti_error *err)
{
    double resources = tutti_resource_count(task->routes->topology);
    outcome->too_large =
        (double)task->chunk_count * TUTTI_MAX(task->nodes, steps) > TUTTI_EXACT_MAX_LOCAL_ENTRIES ||
        resources * steps > TUTTI_EXACT_MAX_LOCAL_ENTRIES;
    double first_sweep = (double)task->chunk_count * task->routes->count * steps;
    if (!tutti_task_multicasts(task))
        first_sweep /= 4;
    if (outcome->too_large || first_sweep * TUTTI_EFFORT_PER_VISIT > (double)trial.effort)
        return TUTTI_OK;
    struct tutti_local_state state;
    enum tutti_status status = tutti_local_init(&state, task, steps, trial, err);
    if (status == TUTTI_OK)
        status = tutti_task_multicasts(task) ? tutti_local_search_trees(&state, outcome, err)
                                             : tutti_local_search_paths(&state, outcome, err);
    tutti_local_release(&state);
    return status;
}

/* Fewer, longer steps lose less capacity to rounding, so those are tried first where it matters. */
static enum tutti_status solve_task(const struct tutti_task *task, struct tutti_exact_trial trial,
                                    struct tutti_exact_outcome *outcome, struct tutti_error *err)
{
    if (task->kind == TUTTI_TASK_ALLREDUCE || tutti_task_is_ruled_out(task))
        return TUTTI_OK;
    int spare = task->steps - task->least_steps;
    if (spare > 0 && !task->splittable) {
        trial.effort = tutti_effort_share(trial.effort, 2);
        struct tutti_random random = {trial.seed};
        int steps = task->least_steps +
                    tutti_random_below(&random, TUTTI_MIN(spare, TUTTI_EXACT_STEP_CHOICES));
        TUTTI_TRY(search(task, steps, trial, outcome, err));
    }
    return outcome->verdict ? TUTTI_OK : search(task, task->steps, trial, outcome, err);
}

static enum tutti_status decide(const struct tutti_attempt *attempt, struct tutti_answer *answer,
                                struct tutti_error *err)
{
    if (attempt->instance.problem.list) {
        *answer = (struct tutti_answer){.engine = attempt->engine, .is_final = true};
        return TUTTI_OK;
    }
    return tutti_exact_decide(solve_task, attempt, answer, err);
}

const struct tutti_engine tutti_engine_local = {
    .name = "local",
    .decide = decide,
};
