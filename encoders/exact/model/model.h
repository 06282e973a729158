/* The constraints of a task in SCCL's model of chunks, steps and rounds, written once for both Z3
 * and GLPK. */
#ifndef TUTTI_ENCODERS_EXACT_MODEL_MODEL_H
#define TUTTI_ENCODERS_EXACT_MODEL_MODEL_H

#include "encoders/exact/driver.h"
#include "encoders/exact/model/formula.h"

struct tutti_formula_solver {
    size_t terms_per_ms; /* limits the size of a formula for a given effort */
    bool orders_chunks;  /* whether to break the symmetry between interchangeable chunks */
    /* On TUTTI_FOUND, `values` has one for each variable. */
    enum tutti_status (*solve)(const struct tutti_formula *formula, struct tutti_exact_trial trial,
                               enum tutti_verdict *verdict, int64_t *values,
                               struct tutti_error *err);
};

extern const struct tutti_formula_solver tutti_solver_glpk;

/* For the two relaxations, TUTTI_FOUND means only that they do not refute the task. */
enum tutti_precision {
    TUTTI_EXACT,
    TUTTI_RELAXED_COUNTS, /* chunks may be split, and those of one source are not told apart */
    TUTTI_RELAXED_FLOWS,  /* also, a source's sends must contain a flow to each of its sinks */
};

enum tutti_status tutti_model_solve(const struct tutti_formula_solver *solver,
                                    const struct tutti_task *task, enum tutti_precision precision,
                                    struct tutti_exact_trial trial,
                                    struct tutti_exact_outcome *outcome, struct tutti_error *err);

/* The rest is for the parts of the model. A commodity is one chunk, or all those of one source. */
struct tutti_model {
    const struct tutti_task *task;
    enum tutti_precision precision;
    struct tutti_formula formula;
    bool orders_chunks;
    /* It states only the rules of an algorithm, and none of what our bounds derive from them, so
     * that another solver's verdict does not depend on those. */
    bool is_plain;
    int commodities;
    int *sends; /* by commodity, step and route */
    /* In an allreduce, by chunk, step and node: whether the node keeps its value and adds what
     * arrives. */
    int *keeps;
    /* In a list, by commodity: the first of its demands, with one more entry for the end. */
    int *first_demands;
};

static inline int *tutti_model_sends(const struct tutti_model *model, int commodity, int step)
{
    return model->sends +
           ((size_t)commodity * model->task->steps + step) * model->task->routes->count;
}

static inline const struct tutti_exact_demand *tutti_model_demand(const struct tutti_model *model,
                                                                  int commodity)
{
    return &model->task->demands[model->first_demands[commodity]];
}

/* Builds `formula`, which must have been initialized. Release the model whatever happens. */
void tutti_model_build(struct tutti_model *model);
void tutti_model_release(struct tutti_model *model);

/* Allocates `sends`. Returns false if the formula has failed. */
bool tutti_model_reserve(struct tutti_model *model, int commodities);

void tutti_model_add_copies(struct tutti_model *model);
void tutti_model_add_allreduce(struct tutti_model *model);
/* For a list, which has a commodity for each chunk but those of flows. The other two each add one.
 */
void tutti_model_add_list(struct tutti_model *model);
void tutti_model_add_listed_copy(struct tutti_model *model, int number);
void tutti_model_add_listed_sum(struct tutti_model *model, int number);
enum tutti_status tutti_model_read_list(const struct tutti_model *model, int64_t *values,
                                        struct tutti_exact_schedule *schedule,
                                        struct tutti_error *err);
void tutti_model_add_rounds(struct tutti_model *model);

/* These add to the schedule the sends of one chunk: those of a commodity that is one chunk, and a
 * path to `sink` out of a flow, which it takes from `values`. */
enum tutti_status tutti_model_read_chunk(const struct tutti_model *model, int commodity, int chunk,
                                         const int64_t *values,
                                         struct tutti_exact_schedule *schedule,
                                         struct tutti_error *err);
enum tutti_status tutti_model_trace_chunk(const struct tutti_model *model, int commodity, int chunk,
                                          int sink, int64_t *values,
                                          struct tutti_exact_schedule *schedule,
                                          struct tutti_error *err);

/* Decomposes the flows into one path for each chunk. This consumes the flows in `values`. */
enum tutti_status tutti_model_read_flows(const struct tutti_model *model, int64_t *values,
                                         struct tutti_exact_schedule *schedule,
                                         struct tutti_error *err);

#endif
