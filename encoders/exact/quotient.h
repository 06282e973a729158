/* A task folded by a group of its symmetries: schedule one chunk of each orbit, and let the group
 * carry that schedule to the others. */
#ifndef TUTTI_ENCODERS_EXACT_QUOTIENT_H
#define TUTTI_ENCODERS_EXACT_QUOTIENT_H

#include "encoders/exact/symmetry.h"
#include "encoders/exact/task.h"

#define TUTTI_MAX_GROUPS 3

struct tutti_group_choice {
    struct tutti_group groups[TUTTI_MAX_GROUPS]; /* the largest first */
    int count;
};

/* A few groups, drawn at random, that can act freely on the chunks. `groups` starts all zero. */
enum tutti_status tutti_quotient_choose(const struct tutti_task *task, uint64_t seed,
                                        struct tutti_group_choice *groups, struct tutti_error *err);
void tutti_group_choice_release(struct tutti_group_choice *groups);

/* The quotient borrows from `task`, and may be released even after a failure. */
enum tutti_status tutti_quotient_create(const struct tutti_task *task,
                                        const struct tutti_group *group,
                                        struct tutti_task *quotient, struct tutti_error *err);
void tutti_quotient_release(struct tutti_task *quotient);

/* The plan for the whole task that a plan for its quotient stands for. */
enum tutti_status tutti_quotient_expand(const struct tutti_task *task,
                                        const struct tutti_group *group,
                                        const struct tutti_task *quotient,
                                        const struct tutti_plan *part, struct tutti_plan *whole,
                                        struct tutti_error *err);

#endif
