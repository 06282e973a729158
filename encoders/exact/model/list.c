/* The constraints of a list of blocks. Chunks with one contributor and one receiver form integer
 * flows, one for all of the same source, weight and carriers. Every other chunk is a commodity of
 * its own, under the constraints of a broadcast or of an allreduce. */
#include "encoders/exact/model/model.h"
#include "ir/carriers.h"

static bool continues_flow(const struct tutti_task *task, int number)
{
    const struct tutti_exact_demand *demand = &task->demands[number];
    return number > 0 && demand[-1].source == demand->source &&
           demand[-1].weight == demand->weight &&
           tutti_ranks_compare(demand[-1].block->carriers, demand->block->carriers) == 0;
}

void tutti_model_add_list(struct tutti_model *model)
{
    const struct tutti_task *task = model->task;
    struct tutti_formula *formula = &model->formula;
    int count = 0,
        *first = model->first_demands = tutti_formula_table(formula, task->chunk_count + 1);
    if (!first)
        return;
    for (int i = 0; i < task->demand_count; i++) {
        const struct tutti_exact_demand *demand = &task->demands[i];
        for (int added = tutti_demand_is_flow(demand) ? !continues_flow(task, i) : demand->count;
             added > 0; added--)
            first[count++] = i;
        formula->is_flow = tutti_demand_is_flow(demand);
    }
    first[count] = task->demand_count;
    formula->is_weighted = task->round_weight > 1;
    model->keeps = tutti_formula_table(formula, (double)count * task->steps * task->nodes);
    tutti_model_reserve(model, count);
    for (int number = 0; number < count && !tutti_formula_failed(formula); number++)
        if (tutti_model_demand(model, number)->block->contributors.count > 1)
            tutti_model_add_listed_sum(model, number);
        else
            tutti_model_add_listed_copy(model, number);
}

enum tutti_status tutti_model_read_list(const struct tutti_model *model, int64_t *values,
                                        struct tutti_exact_schedule *schedule,
                                        struct tutti_error *err)
{
    const struct tutti_task *task = model->task;
    for (int i = 0, commodity = -1; i < task->demand_count; i++) {
        const struct tutti_exact_demand *demand = &task->demands[i];
        bool is_flow = tutti_demand_is_flow(demand);
        commodity += is_flow && !continues_flow(task, i);
        for (int chunk = demand->first_chunk; chunk < demand->first_chunk + demand->count; chunk++)
            TUTTI_TRY(
                is_flow ? tutti_model_trace_chunk(model, commodity, chunk, demand->sink, values,
                                                  schedule, err)
                        : tutti_model_read_chunk(model, ++commodity, chunk, values, schedule, err));
    }
    return TUTTI_OK;
}
