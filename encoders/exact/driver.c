/* Decides an instance by trying smaller problems whose solutions also solve it, and then the
 * instance itself. Only the last of these can prove it infeasible. */
#include "encoders/exact/driver.h"

#include <stdio.h>

#include "encoders/bounds/bounds.h"
#include "encoders/exact/counting.h"
#include "encoders/exact/list.h"
#include "encoders/exact/policy.h"
#include "encoders/exact/quotient.h"
#include "ir/compose.h"
#include "support/array.h"

static enum tutti_status solve_quotient(tutti_task_solver *solver, const struct tutti_task *task,
                                        const struct tutti_group *group,
                                        struct tutti_exact_trial trial,
                                        struct tutti_exact_outcome *outcome,
                                        struct tutti_error *err)
{
    struct tutti_task quotient;
    struct tutti_exact_outcome part = {0};
    enum tutti_status status = tutti_quotient_create(task, group, &quotient, err);
    if (status == TUTTI_OK)
        status = solver(&quotient, trial, &part, err);
    /* The lack of a symmetric solution proves nothing, so only a success counts. */
    if (status == TUTTI_OK && part.verdict == TUTTI_FOUND) {
        outcome->verdict = TUTTI_FOUND;
        status =
            tutti_quotient_expand(task, group, &quotient, &part.schedule, &outcome->schedule, err);
    }
    free(part.schedule.sends);
    tutti_quotient_release(&quotient);
    return status;
}

enum tutti_status tutti_exact_solve(tutti_task_solver *solver, const struct tutti_task *task,
                                    struct tutti_exact_trial trial,
                                    struct tutti_exact_outcome *outcome, struct tutti_error *err)
{
    if (task->kind == TUTTI_TASK_LIST)
        return tutti_exact_solve_list(solver, task, trial, outcome, err);
    struct tutti_group_choice groups = {0};
    enum tutti_status status = TUTTI_OK;
    if (task->kind != TUTTI_TASK_ALLREDUCE && !tutti_task_is_ruled_out(task))
        status = tutti_quotient_choose(task, trial.seed, &groups, err);
    for (int i = 0; status == TUTTI_OK && !outcome->verdict && i < groups.count; i++) {
        struct tutti_exact_trial share = {
            tutti_effort_share(trial.effort, i ? 2 * groups.count : 2), trial.seed + i};
        status = solve_quotient(solver, task, &groups.groups[i], share, outcome, err);
    }
    if (groups.count)
        trial.effort = tutti_effort_share(trial.effort, 2);
    if (status == TUTTI_OK && !outcome->verdict)
        status = solver(task, trial, outcome, err);
    tutti_group_choice_release(&groups);
    return status;
}

static enum tutti_status add_cut_bound(const struct tutti_instance *instance,
                                       struct tutti_task *task, struct tutti_error *err)
{
    struct tutti_cost_bound cut;
    TUTTI_TRY(tutti_bound_cut(&instance->problem, NULL, &cut, err));
    task->cut_rounds = tutti_rounds_at(cut.cost, instance->chunks);
    tutti_cost_bound_clear(&cut);
    return TUTTI_OK;
}

static enum tutti_status fill(tutti_task_solver *solver, const struct tutti_instance *instance,
                              const struct tutti_task *task, struct tutti_exact_trial trial,
                              struct tutti_algorithm *algorithm,
                              struct tutti_exact_outcome *outcome, struct tutti_error *err)
{
    bool found = task->least_steps == 0;
    if (!found && task->kind == TUTTI_TASK_ALLREDUCE && !tutti_task_is_ruled_out(task))
        TUTTI_TRY(
            tutti_exact_solve_two_phase(solver, instance, task, trial, algorithm, &found, err));
    if (found) {
        outcome->verdict = TUTTI_FOUND;
        return TUTTI_OK;
    }
    TUTTI_TRY(tutti_exact_solve(solver, task, trial, outcome, err));
    return outcome->verdict == TUTTI_FOUND
               ? tutti_exact_schedule_write(&outcome->schedule, task, 0, algorithm, err)
               : TUTTI_OK;
}

static enum tutti_status decide_task(tutti_task_solver *solver,
                                     const struct tutti_instance *instance,
                                     const struct tutti_task *task, struct tutti_exact_trial trial,
                                     struct tutti_answer *answer, struct tutti_error *err)
{
    const struct tutti_problem *problem = &instance->problem;
    struct tutti_algorithm *algorithm;
    struct tutti_exact_outcome outcome = {0};
    TUTTI_TRY(tutti_algorithm_create_for(tutti_collective_name(problem->collective), problem,
                                         instance->chunks, &algorithm, err));
    enum tutti_status status = fill(solver, instance, task, trial, algorithm, &outcome, err);
    free(outcome.schedule.sends);
    if (status == TUTTI_OK && outcome.verdict == TUTTI_FOUND)
        status = tutti_algorithm_finish(algorithm, err);
    /* A solver that works in floating point may overload a link very slightly. */
    if (outcome.verdict == TUTTI_FOUND && tutti_algorithm_rounds(algorithm) > instance->rounds)
        outcome.verdict = TUTTI_GAVE_UP;
    answer->verdict = status == TUTTI_OK ? outcome.verdict : TUTTI_GAVE_UP;
    answer->is_final = outcome.too_large && task->kind != TUTTI_TASK_ALLREDUCE;
    if (answer->verdict == TUTTI_FOUND)
        answer->algorithm = algorithm;
    else
        tutti_algorithm_destroy(algorithm);
    return status;
}

/* Solves with chunks `factor` times as large and in `steps` steps, then splits the chunks. A try
 * that the counting bounds rule out is not counted in `tries`. */
static enum tutti_status try_simpler(tutti_task_solver *solver,
                                     const struct tutti_instance *instance, int factor, int steps,
                                     struct tutti_exact_trial trial, int *tries,
                                     struct tutti_answer *answer, struct tutti_error *err)
{
    struct tutti_instance simpler = {instance->problem, instance->chunks / factor, steps,
                                     instance->rounds / factor};
    struct tutti_task task;
    struct tutti_answer part = {0};
    enum tutti_status status = tutti_task_of_instance(&simpler, &task, err);
    if (status == TUTTI_OK && !tutti_task_is_ruled_out(&task)) {
        ++*tries;
        status = decide_task(solver, &simpler, &task, trial, &part, err);
    }
    if (status == TUTTI_OK && part.algorithm)
        status = tutti_algorithm_refine(part.algorithm, factor, &answer->algorithm, err);
    if (answer->algorithm)
        answer->verdict = TUTTI_FOUND;
    tutti_algorithm_destroy(part.algorithm);
    tutti_task_release(&task);
    return status;
}

/* An easy instance with many chunks or steps still makes a large search, so fewer of them are tried
 * first. */
static enum tutti_status decide_simplest_first(tutti_task_solver *solver,
                                               const struct tutti_attempt *attempt,
                                               const struct tutti_task *task,
                                               struct tutti_answer *answer, struct tutti_error *err)
{
    const struct tutti_instance *instance = &attempt->instance;
    struct tutti_exact_trial trial = {attempt->effort, attempt->seed};
    if (task->kind == TUTTI_TASK_LIST)
        return decide_task(solver, instance, task, trial, answer, err);
    struct tutti_exact_trial share = {
        tutti_effort_share(trial.effort, 2 * TUTTI_EXACT_MAX_SIMPLER_TRIES), trial.seed};
    int64_t least = tutti_task_least_rounds(task);
    int few_steps = task->least_steps * (task->kind == TUTTI_TASK_ALLREDUCE ? 2 : 1) +
                    TUTTI_EXACT_USUAL_SPARE_STEPS;
    int steps =
        task->steps > TUTTI_EXACT_MANY_STEPS_FACTOR * few_steps ? few_steps : instance->steps;
    int tries = 0, last_factor = steps < instance->steps ? 1 : 2;
    for (int factor = instance->chunks;
         factor >= last_factor && tries < TUTTI_EXACT_MAX_SIMPLER_TRIES; factor--) {
        if (instance->chunks % factor || instance->rounds / factor * factor < least)
            continue;
        TUTTI_TRY(try_simpler(solver, instance, factor, steps, share, &tries, answer, err));
        if (answer->algorithm)
            return TUTTI_OK;
    }
    TUTTI_TRY(decide_task(solver, instance, task, trial, answer, err));
    answer->is_final &= !tries;
    return TUTTI_OK;
}

static void explain(const struct tutti_instance *instance, const struct tutti_task *task,
                    struct tutti_answer *answer)
{
    if (answer->is_final)
        snprintf(answer->reason, sizeof answer->reason, "the instance is too large for %s",
                 answer->engine->name);
    if (answer->verdict != TUTTI_INFEASIBLE)
        return;
    char count[400];
    bool is_counted = tutti_task_explain(task, instance->rounds, count, sizeof count);
    if (!task->routes->has_every_choice && !tutti_task_is_ruled_out(task)) {
        answer->verdict = TUTTI_GAVE_UP;
        answer->is_final = true;
    }
    snprintf(answer->reason, sizeof answer->reason, "%s finds that no schedule exists%s%s%s",
             answer->engine->name,
             answer->verdict ? "" : " over the nearest NICs; others were not tried",
             is_counted ? "; " : "", is_counted ? count : "");
}

enum tutti_status tutti_exact_decide(tutti_task_solver *solver, const struct tutti_attempt *attempt,
                                     struct tutti_answer *answer, struct tutti_error *err)
{
    *answer = (struct tutti_answer){.engine = attempt->engine};
    if (tutti_task_effort(&attempt->instance) > attempt->effort)
        return TUTTI_OK;
    struct tutti_task task;
    enum tutti_status status = tutti_task_of_instance(&attempt->instance, &task, err);
    if (status == TUTTI_OK)
        status = add_cut_bound(&attempt->instance, &task, err);
    if (status == TUTTI_OK)
        status = decide_simplest_first(solver, attempt, &task, answer, err);
    if (status == TUTTI_OK)
        explain(&attempt->instance, &task, answer);
    tutti_task_release(&task);
    return status;
}
