/* The collectives that a job calls: on which groups, at which sizes, and how often in a step. */
#ifndef TUTTI_SYNTH_WORKLOAD_WORKLOAD_H
#define TUTTI_SYNTH_WORKLOAD_WORKLOAD_H

#include "ir/collective.h"
#include "ir/topology.h"

struct tutti_workload_call {
    int group;
    enum tutti_collective collective;
    int root;      /* a position in the group, or TUTTI_NONE where the recording does not say */
    int64_t bytes; /* of the largest buffer */
};

struct tutti_workload_use {
    struct tutti_workload_call call;
    double per_step; /* 0 for a call that is made only outside the steps */
};

struct tutti_workload_group {
    int *ranks; /* of the machine, ascending */
    int rank_count;
    struct tutti_workload_use *uses; /* counted as its first recorded rank has them */
    size_t use_count, use_capacity;
    int recording; /* the number of that rank's, or 0 */
};

/* What is left out of a workload, of which the user is told. */
enum tutti_workload_omission {
    TUTTI_OMITTED_POINT_TO_POINT,
    TUTTI_OMITTED_UNKNOWN,
    TUTTI_OMITTED_WITHOUT_SIZE,
    TUTTI_OMITTED_WITHOUT_GROUP,
};

/* Set the first two, and zero the rest. */
struct tutti_workload {
    const struct tutti_topology *machine;
    int given_steps; /* that each recording covers, or 0 to find out */

    struct tutti_workload_group *groups;
    size_t count, capacity;
    int recording_count;
    bool *is_recorded; /* by rank, from the first recording on */
    double steps;      /* of the longest recording; 0 if they could not be told apart */
    size_t longest;    /* its calls */
    int64_t omitted[TUTTI_OMITTED_WITHOUT_GROUP + 1];
    bool assumes_whole_job; /* for calls whose group the recording does not name */
};

/* The calls of one rank, in the order of time. All zero is empty. */
struct tutti_recording {
    struct tutti_workload_call *calls;
    size_t count, capacity;
    size_t first, end; /* with `steps`, the calls that lie within them */
    int steps;         /* 0 unless the recording marks them */
};

enum tutti_status tutti_recording_add(struct tutti_recording *recording,
                                      struct tutti_workload_call call, struct tutti_error *err);

/* Finds or adds the group. It sorts `ranks`, and refuses any that the machine lacks or that repeat.
 */
enum tutti_status tutti_workload_find_group(struct tutti_workload *workload, int *ranks, int count,
                                            int *group, struct tutti_error *err);
/* `rank` is TUTTI_NONE if it is unknown. */
enum tutti_status tutti_workload_add_recording(struct tutti_workload *workload, int rank,
                                               const struct tutti_recording *recording,
                                               struct tutti_error *err);
void tutti_workload_clear(struct tutti_workload *workload);

/* What PyTorch, NCCL or RCCL means by the name of an operation. */
enum tutti_operation_class {
    TUTTI_OPERATION_OTHER, /* it moves no message of its own, as a wait or a barrier */
    TUTTI_OPERATION_UNKNOWN,
    TUTTI_OPERATION_COLLECTIVE,
    TUTTI_OPERATION_SEND
};
enum tutti_operation_class tutti_operation_classify(const char *name,
                                                    enum tutti_collective *collective);

bool tutti_workload_group_calls(const struct tutti_workload_group *group,
                                enum tutti_collective collective, int root);

#endif
