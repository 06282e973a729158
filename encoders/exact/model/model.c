/* Builds the formula of a task, has a solver solve it, and reads the schedule from the solution. */
#include "encoders/exact/model/model.h"

#include "encoders/exact/policy.h"
#include "support/array.h"

bool tutti_model_reserve(struct tutti_model *model, int commodities)
{
    const struct tutti_task *task = model->task;
    model->commodities = commodities;
    model->sends = tutti_formula_table(&model->formula,
                                       (double)commodities * task->steps * task->routes->count);
    return model->sends;
}

void tutti_model_build(struct tutti_model *model)
{
    if (model->task->kind == TUTTI_TASK_ALLREDUCE)
        tutti_model_add_allreduce(model);
    else if (model->task->kind == TUTTI_TASK_LIST)
        tutti_model_add_list(model);
    else
        tutti_model_add_copies(model);
    tutti_model_add_rounds(model);
}

void tutti_model_release(struct tutti_model *model)
{
    tutti_formula_release(&model->formula);
    free(model->sends);
    free(model->keeps);
    free(model->first_demands);
}

enum tutti_status tutti_model_read_chunk(const struct tutti_model *model, int commodity, int chunk,
                                         const int64_t *values,
                                         struct tutti_exact_schedule *schedule,
                                         struct tutti_error *err)
{
    const struct tutti_task *task = model->task;
    for (int step = 0; step < task->steps; step++)
        for (int route = 0; route < task->routes->count; route++) {
            if (!values[tutti_model_sends(model, commodity, step)[route]])
                continue;
            size_t at = ((size_t)commodity * task->steps + step) * task->nodes +
                        task->routes->routes[route].destination;
            struct tutti_exact_send send = {chunk, route, step,
                                            model->keeps && values[model->keeps[at]]};
            TUTTI_TRY(tutti_exact_schedule_add(schedule, send, err));
        }
    return TUTTI_OK;
}

static enum tutti_status read_schedule(const struct tutti_model *model, int64_t *values,
                                       struct tutti_exact_schedule *schedule,
                                       struct tutti_error *err)
{
    const struct tutti_task *task = model->task;
    if (task->kind == TUTTI_TASK_LIST)
        return tutti_model_read_list(model, values, schedule, err);
    if (model->formula.is_flow)
        return tutti_model_read_flows(model, values, schedule, err);
    for (int i = 0, commodity = 0; i < task->demand_count; i++)
        for (int j = 0; j < task->demands[i].count; j++)
            TUTTI_TRY(tutti_model_read_chunk(model, commodity++, task->demands[i].first_chunk + j,
                                             values, schedule, err));
    return TUTTI_OK;
}

static enum tutti_status run(const struct tutti_formula_solver *solver,
                             const struct tutti_model *model, struct tutti_exact_trial trial,
                             struct tutti_exact_outcome *outcome, struct tutti_error *err)
{
    int64_t *values = tutti_array_create(model->formula.variable_count, sizeof *values);
    if (!values)
        return tutti_fail_memory(err, "reading a solution");
    enum tutti_status status =
        solver->solve(&model->formula, trial, &outcome->verdict, values, err);
    if (status == TUTTI_OK && outcome->verdict == TUTTI_FOUND && model->precision == TUTTI_EXACT)
        status = read_schedule(model, values, &outcome->schedule, err);
    free(values);
    return status;
}

enum tutti_status tutti_model_solve(const struct tutti_formula_solver *solver,
                                    const struct tutti_task *task, enum tutti_precision precision,
                                    struct tutti_exact_trial trial,
                                    struct tutti_exact_outcome *outcome, struct tutti_error *err)
{
    bool at_limit =
        (size_t)(trial.effort / TUTTI_EFFORT_MS) >= TUTTI_EXACT_MAX_TERMS / solver->terms_per_ms;
    struct tutti_model model = {
        .task = task, .precision = precision, .orders_chunks = solver->orders_chunks};
    tutti_formula_init(&model.formula, at_limit ? TUTTI_EXACT_MAX_TERMS
                                                : (size_t)tutti_effort_buys(
                                                      trial.effort, (int64_t)solver->terms_per_ms));
    model.formula.is_relaxed = precision != TUTTI_EXACT;
    tutti_model_build(&model);

    enum tutti_status status = TUTTI_OK;
    if (model.formula.out_of_memory)
        status = tutti_fail_memory(err, "encoding the instance");
    else if (model.formula.too_large)
        outcome->too_large = at_limit;
    else
        status = run(solver, &model, trial, outcome, err);
    tutti_model_release(&model);
    return status;
}
