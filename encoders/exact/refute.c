/* Two engines that only prove instances infeasible, and say why. `bounds` uses distances, counting
 * bounds and the tightest cut, in exact arithmetic. `relaxation` uses linear programs in which
 * chunks may be split. */
#include <inttypes.h>
#include <stdio.h>

#include "encoders/bounds/bounds.h"
#include "encoders/exact/counting.h"
#include "encoders/exact/model/model.h"
#include "encoders/exact/policy.h"
#include "encoders/exact/quotient.h"
#include "support/array.h"

static enum tutti_status refute_by_distance(const struct tutti_instance *instance,
                                            struct tutti_answer *answer, struct tutti_error *err)
{
    struct tutti_step_bound bound;
    TUTTI_TRY(tutti_bound_steps(&instance->problem, &bound, err));
    if (bound.steps <= instance->steps && bound.steps <= instance->rounds)
        return TUTTI_OK;
    char text[256];
    answer->verdict = TUTTI_INFEASIBLE;
    snprintf(answer->reason, sizeof answer->reason,
             "distance bound (the diameter): %s, so it takes at least %d %s",
             tutti_step_bound_describe(&bound, text, sizeof text), bound.steps,
             bound.steps > instance->steps ? "steps" : "rounds");
    return TUTTI_OK;
}

static enum tutti_status refute_by_counting(const struct tutti_instance *instance,
                                            struct tutti_answer *answer, struct tutti_error *err)
{
    struct tutti_task task;
    enum tutti_status status = tutti_task_of_instance(instance, &task, err);
    if (status == TUTTI_OK &&
        tutti_task_explain(&task, instance->rounds, answer->reason, sizeof answer->reason))
        answer->verdict = TUTTI_INFEASIBLE;
    tutti_task_release(&task);
    return status;
}

static void refute_by_cost(const struct tutti_instance *instance, struct tutti_cost_bound *bound,
                           struct tutti_answer *answer)
{
    int64_t least = tutti_rounds_at(bound->cost, instance->chunks);
    if (least > instance->rounds) {
        struct tutti_bound_subject subject = tutti_problem_subject(&instance->problem);
        char text[384];
        answer->verdict = TUTTI_INFEASIBLE;
        snprintf(answer->reason, sizeof answer->reason,
                 "%s bound: %s, so with %d chunk%s it takes at least %" PRId64 " rounds",
                 bound->kind == TUTTI_WITNESS_CUT ? "cut" : "flow",
                 tutti_cost_bound_describe(bound, &subject, text, sizeof text), instance->chunks,
                 instance->chunks == 1 ? "" : "s", least);
    }
    tutti_cost_bound_clear(bound);
}

static enum tutti_status decide_by_bounds(const struct tutti_attempt *attempt,
                                          struct tutti_answer *answer, struct tutti_error *err)
{
    const struct tutti_instance *instance = &attempt->instance;
    bool affordable = tutti_task_effort(instance) <= attempt->effort;
    *answer = (struct tutti_answer){.engine = attempt->engine, .is_final = affordable};
    TUTTI_TRY(refute_by_distance(instance, answer, err));
    if (!answer->verdict && affordable)
        TUTTI_TRY(refute_by_counting(instance, answer, err));
    if (!answer->verdict && affordable) {
        struct tutti_cost_bound cut;
        TUTTI_TRY(tutti_bound_cut(&instance->problem, NULL, &cut, err));
        refute_by_cost(instance, &cut, answer);
    }
    return TUTTI_OK;
}

const struct tutti_engine tutti_engine_bounds = {
    .name = "bounds",
    .decide = decide_by_bounds,
    .is_instant = true,
    .proof_name = "bounds",
};

/* Solves the relaxation on a quotient if there is one. The average of a solution over a group is a
 * symmetric fractional solution. So here, unlike with whole chunks, an infeasible quotient proves
 * the task infeasible. */
static enum tutti_status relax(const struct tutti_task *task, struct tutti_exact_trial trial,
                               struct tutti_exact_outcome *outcome, struct tutti_error *err)
{
    struct tutti_group_choice groups = {0};
    struct tutti_task quotient = {0};
    enum tutti_status status = task->kind == TUTTI_TASK_LIST
                                   ? TUTTI_OK
                                   : tutti_quotient_choose(task, trial.seed, &groups, err);
    if (status == TUTTI_OK && groups.count) {
        status = tutti_quotient_create(task, &groups.groups[0], &quotient, err);
        task = &quotient;
    }
    if (status == TUTTI_OK)
        status =
            tutti_model_solve(&tutti_solver_glpk, task, TUTTI_RELAXED_COUNTS, trial, outcome, err);
    /* With at most two steps, the flows would add nothing to the counts. */
    if (status == TUTTI_OK && outcome->verdict == TUTTI_FOUND && tutti_task_multicasts(task) &&
        task->steps > 2) {
        outcome->verdict = TUTTI_GAVE_UP;
        status =
            tutti_model_solve(&tutti_solver_glpk, task, TUTTI_RELAXED_FLOWS, trial, outcome, err);
    }
    tutti_quotient_release(&quotient);
    tutti_group_choice_release(&groups);
    return status;
}

static void explain_timed_flows(const struct tutti_instance *instance,
                                const struct tutti_task *task, struct tutti_answer *answer)
{
    char what[96] = "the chunks";
    if (instance->problem.collective == TUTTI_ALLREDUCE && tutti_task_multicasts(task))
        snprintf(what, sizeof what, "even the chunks of rank %d to the others",
                 tutti_task_node(task, task->demands[0].source)->rank);
    snprintf(answer->reason, sizeof answer->reason,
             "timed flow bound: the links cannot carry %s in %d step%s, however the rounds are "
             "shared out and however finely chunks are split (a linear program, solved by GLPK)",
             what, instance->steps, instance->steps == 1 ? "" : "s");
}

static enum tutti_status refute_by_timed_flows(const struct tutti_attempt *attempt,
                                               struct tutti_answer *answer, struct tutti_error *err)
{
    struct tutti_task task;
    struct tutti_exact_outcome outcome = {0};
    /* An allreduce of one step moves the same data as an alltoall. For a longer one, only the
     * broadcast that it contains is checked. */
    struct tutti_instance instance = attempt->instance;
    if (instance.problem.collective == TUTTI_ALLREDUCE && instance.steps == 1)
        instance.problem.collective = TUTTI_ALLTOALL;
    enum tutti_status status = tutti_task_of_instance(&instance, &task, err);
    if (task.kind == TUTTI_TASK_ALLREDUCE)
        task.kind = TUTTI_TASK_COPY;
    bool applies = status == TUTTI_OK && task.least_steps > 0 && task.routes->has_every_choice &&
                   !(instance.problem.list && instance.problem.list->reduces);
    if (applies)
        status =
            relax(&task, (struct tutti_exact_trial){attempt->effort, attempt->seed}, &outcome, err);
    answer->is_final = !applies || outcome.verdict == TUTTI_FOUND || outcome.too_large;
    if (outcome.verdict == TUTTI_INFEASIBLE) {
        answer->verdict = TUTTI_INFEASIBLE;
        explain_timed_flows(&attempt->instance, &task, answer);
    }
    tutti_task_release(&task);
    return status;
}

static enum tutti_status decide_by_relaxation(const struct tutti_attempt *attempt,
                                              struct tutti_answer *answer, struct tutti_error *err)
{
    const struct tutti_instance *instance = &attempt->instance;
    *answer = (struct tutti_answer){.engine = attempt->engine};
    if (tutti_task_effort(instance) > attempt->effort / TUTTI_EXACT_LP_EFFORT_FACTOR)
        return TUTTI_OK;
    struct tutti_cost_bound bound = {0};
    tutti_cost_bound_clear(&bound);
    int64_t effort =
        TUTTI_MIN(attempt->effort, TUTTI_EXACT_MAX_LP_EFFORT) / TUTTI_EXACT_COST_BOUND_DIVISOR;
    enum tutti_status status =
        tutti_bound_tighten(&instance->problem, NULL, effort, NULL, &bound, err);
    refute_by_cost(instance, &bound, answer);
    if (status == TUTTI_OK && !answer->verdict)
        status = refute_by_timed_flows(attempt, answer, err);
    /* More effort for the cost bound can help only an allreduce. For the other collectives the
     * timed flows are at least as strong. */
    answer->is_final &= instance->problem.collective != TUTTI_ALLREDUCE ||
                        attempt->effort >= TUTTI_EXACT_MAX_LP_EFFORT;
    return status;
}

const struct tutti_engine tutti_engine_relaxation = {
    .name = "relaxation",
    .decide = decide_by_relaxation,
    .proof_name = "glpk's linear relaxation",
};
