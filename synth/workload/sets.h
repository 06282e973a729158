/* The groups of a workload, as sets that run at the same time. */
#ifndef TUTTI_SYNTH_WORKLOAD_SETS_H
#define TUTTI_SYNTH_WORKLOAD_SETS_H

#include "synth/build/groups.h"
#include "synth/workload/workload.h"

/* Groups of one size with no rank in common are a set. Ranks that were not recorded are taken to do
 * as the others, in copies of their groups that are shifted to cover the machine. The groups borrow
 * their calls from the workload, as does `whole`, which is the machine. */
enum tutti_status tutti_workload_list_sets(const struct tutti_workload *workload,
                                           struct tutti_subgroup *whole,
                                           struct tutti_subgroups *groups, struct tutti_error *err);

#endif
