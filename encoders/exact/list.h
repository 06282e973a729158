/* The task of a list of blocks. */
#ifndef TUTTI_ENCODERS_EXACT_LIST_H
#define TUTTI_ENCODERS_EXACT_LIST_H

#include "encoders/exact/driver.h"

/* Fills in the demands, of which a block has at most two, and the weights. */
enum tutti_status tutti_task_add_list(const struct tutti_instance *instance,
                                      struct tutti_task *task, struct tutti_error *err);

/* Sizes in bytes make weights too large for the solvers' fastest methods. So this first tries them
 * rounded up, which may find a schedule, and rounded down, which may refute the task. */
enum tutti_status tutti_exact_solve_list(tutti_task_solver *solver, const struct tutti_task *task,
                                         struct tutti_exact_trial trial,
                                         struct tutti_exact_outcome *outcome,
                                         struct tutti_error *err);

#endif
