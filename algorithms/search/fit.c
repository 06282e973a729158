#include "algorithms/search/fit.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/array.h"

#include "algorithms/policy.h"
#include "algorithms/search/search.h"
#include "ir/chunks.h"

/* Chunk i of each block travels as chunk i mod C of the model did. */
static enum tutti_status copy_sends(const struct tutti_algorithm *model,
                                    struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    for (int step = 0; step < model->step_count; step++)
        for (size_t i = 0; i < model->steps[step].send_count; i++) {
            const struct tutti_send *send = &model->steps[step].sends[i];
            struct tutti_route route = tutti_send_route(model, send);
            int block = tutti_chunk_block(model, send->chunk),
                first = tutti_first_chunk(model, block);
            for (int chunk = tutti_first_chunk(algorithm, block) + send->chunk - first;
                 chunk < tutti_first_chunk(algorithm, block + 1);
                 chunk += tutti_first_chunk(model, block + 1) - first)
                TUTTI_TRY(tutti_algorithm_add_send(algorithm, step, send->op, chunk, &route, err));
        }
    return tutti_algorithm_finish(algorithm, err);
}

/* Cuts the model into the instance's chunks, and answers "found" if the result fits. Takes over the
 * model. */
static enum tutti_status fit(struct tutti_algorithm *model, const struct tutti_instance *instance,
                             struct tutti_answer *answer, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm = model;
    enum tutti_status status = TUTTI_OK;
    if (model->step_count <= instance->steps && model->chunks != instance->chunks) {
        algorithm = NULL;
        status = tutti_algorithm_create_for(model->name, &instance->problem, instance->chunks,
                                            &algorithm, err);
        if (status == TUTTI_OK)
            status = copy_sends(model, algorithm, err);
        tutti_algorithm_destroy(model);
    }
    if (status == TUTTI_OK && algorithm->step_count <= instance->steps &&
        tutti_algorithm_rounds(algorithm) <= instance->rounds) {
        answer->verdict = TUTTI_FOUND;
        answer->algorithm = algorithm;
        return TUTTI_OK;
    }
    if (status == TUTTI_OK && !answer->reason[0])
        snprintf(answer->reason, sizeof answer->reason, "%s gives (C,S,R) = (%d,%d,%" PRId64 ")",
                 tutti_engine_name(answer->engine), algorithm->chunks, algorithm->step_count,
                 tutti_algorithm_rounds(algorithm));
    tutti_algorithm_destroy(algorithm);
    return status;
}

struct fitting {
    const struct tutti_instance *instance;
    struct tutti_answer *answer;
};

static enum tutti_status fit_form(void *context, const struct tutti_engine *classic,
                                  struct tutti_algorithm *form, bool is_on_subnetwork,
                                  struct tutti_error *err)
{
    (void)classic, (void)is_on_subnetwork;
    struct fitting *fitting = context;
    if (fitting->answer->verdict != TUTTI_FOUND)
        return fit(form, fitting->instance, fitting->answer, err);
    tutti_algorithm_destroy(form);
    return TUTTI_OK;
}

static enum tutti_status construct_to_fit(const struct tutti_instance *instance,
                                          const struct tutti_engine *engine,
                                          const struct tutti_solvers *solvers, bool hurried,
                                          const struct tutti_budget *budget,
                                          struct tutti_answer *answer, struct tutti_error *err)
{
    struct tutti_goal goal = {.kind = TUTTI_GOAL_BANDWIDTH,
                              .engine = engine,
                              .solvers = solvers,
                              .hurried = hurried,
                              .max_steps = (int)TUTTI_MIN(instance->steps, instance->rounds),
                              .max_chunks = instance->chunks};
    *answer = (struct tutti_answer){.engine = engine, .is_final = true};
    if (tutti_engine_is_classic(engine)) {
        TUTTI_TRY(tutti_collective_require_named(instance->problem.collective,
                                                 "a classic algorithm", err));
        struct fitting fitting = {instance, answer};
        return tutti_search_forms(&instance->problem, &goal, budget,
                                  (struct tutti_form_taker){fit_form, &fitting}, err);
    }
    struct tutti_algorithm *model;
    TUTTI_TRY(tutti_search_goal(&instance->problem, &goal, budget, &model, err));
    return model ? fit(model, instance, answer, err) : TUTTI_OK;
}

/* The search for a goal runs the classics too, but it returns only its best algorithm, which may
 * not fit the instance when another would. So each classic is tried by itself first. */
static enum tutti_status try_constructions(const struct tutti_instance *instance,
                                           const struct tutti_solvers *solvers,
                                           const struct tutti_budget *budget,
                                           struct tutti_answer *answer, struct tutti_error *err)
{
    bool is_small = instance->problem.routes->topology->rank_count <=
                    TUTTI_SEARCH_MAX_RANKS_FOR_FITTING_CLASSICS;
    for (int i = 0; is_small && tutti_classics[i] && !answer->verdict; i++) {
        enum tutti_status status =
            construct_to_fit(instance, tutti_classics[i], solvers, true, budget, answer, err);
        if (status != TUTTI_OK && status != TUTTI_ERR_UNSUPPORTED)
            return status;
    }
    if (answer->verdict || tutti_budget_spent(budget))
        return TUTTI_OK;
    return construct_to_fit(instance, NULL, solvers, false, budget, answer, err);
}

enum tutti_status tutti_search_instance(const struct tutti_instance *instance,
                                        const struct tutti_engine *engine,
                                        const struct tutti_solvers *solvers, int64_t effort,
                                        const struct tutti_budget *budget,
                                        struct tutti_answer *answer, struct tutti_error *err)
{
    *answer = (struct tutti_answer){0};
    if (engine && engine->decide && engine == solvers->local)
        TUTTI_TRY(tutti_collective_require_named(instance->problem.collective, "the engine 'local'",
                                                 err));
    if (engine && engine->decide)
        return solvers->decide(instance, engine, effort, budget, answer, err);
    if (engine)
        return construct_to_fit(instance, engine, solvers, false, budget, answer, err);
    if (!solvers)
        return try_constructions(instance, NULL, budget, answer, err);

    TUTTI_TRY(solvers->decide(instance, NULL, TUTTI_SEARCH_QUICK_EFFORT, budget, answer, err));
    if (!answer->verdict)
        TUTTI_TRY(solvers->decide(instance, solvers->bounds, effort, budget, answer, err));
    TUTTI_TRY(try_constructions(instance, solvers, budget, answer, err));
    struct tutti_budget afresh = *budget;
    afresh.seed++;
    return answer->verdict ? TUTTI_OK
                           : solvers->decide(instance, NULL, effort, &afresh, answer, err);
}
