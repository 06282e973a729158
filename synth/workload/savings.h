/* The time that a workload's collectives are predicted to take in a step, with NCCL and with a
 * folder of algorithms. They are added up as if none overlapped another, or any computing. */
#ifndef TUTTI_SYNTH_WORKLOAD_SAVINGS_H
#define TUTTI_SYNTH_WORKLOAD_SAVINGS_H

#include "algorithms/store/index.h"
#include "synth/build/groups.h"
#include "synth/workload/workload.h"

/* The calls of one collective on one group, in a step. */
struct tutti_savings_row {
    const struct tutti_subgroup *group;
    enum tutti_collective collective;
    double calls;
    int64_t least_bytes, most_bytes;
    double nccl_us;
    double our_us;   /* NCCL's for a call that no file serves */
    double saved_us; /* where each call goes to the faster of the two */
};

/* For the rank that spends longest in NCCL. All zero is empty. */
struct tutti_savings {
    int rank;
    struct tutti_savings_row *rows;
    size_t count, capacity;
};

/* `whole` is the machine as a group. Free the rows even after a failure. */
enum tutti_status tutti_savings_predict(const struct tutti_subgroup *whole,
                                        const struct tutti_subgroups *groups,
                                        const struct tutti_index *index,
                                        struct tutti_savings *savings, struct tutti_error *err);

enum tutti_status tutti_savings_print(const struct tutti_savings *savings,
                                      const struct tutti_workload *workload, bool as_json,
                                      struct tutti_error *err);

#endif
