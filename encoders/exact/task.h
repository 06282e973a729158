/* A task is the form in which the exact engines see an instance: move chunks from their sources to
 * their sinks within a number of steps and rounds.
 *
 * Broadcast, allgather, scatter and alltoall have that form already. As in SCCL, gather and the
 * reductions are solved on the reversed routes, and the schedule is then reversed in time. An
 * allreduce is either two tasks (two_phase.c) or a task of a kind of its own. */
#ifndef TUTTI_ENCODERS_EXACT_TASK_H
#define TUTTI_ENCODERS_EXACT_TASK_H

#include "encoders/solvers.h"
#include "ir/blocks.h"

#define TUTTI_FAR (1 << 28) /* the distance of what cannot be reached */

enum tutti_task_kind {
    TUTTI_TASK_COPY,      /* broadcast, allgather, scatter or alltoall */
    TUTTI_TASK_GATHER,    /* a scatter, to be reversed */
    TUTTI_TASK_REDUCE,    /* a broadcast or an allgather, to be reversed */
    TUTTI_TASK_ALLREDUCE, /* its demands are one broadcast that every allreduce contains */
    TUTTI_TASK_LIST, /* a list of blocks, which is solved forwards, without symmetry or counting */
};

/* Chunks with the same source and sink, which are interchangeable. A task's demands are sorted by
 * source, then sink. */
struct tutti_exact_demand {
    int source; /* a node */
    int sink;   /* a node, or TUTTI_EVERY_RANK in all demands of the task */
    int first_chunk, count;
    /* In a list. Its order is that of list.c, `source` is the first contributor, and `sink` is
     * TUTTI_NONE unless the block has one contributor and one receiver. */
    const struct tutti_listed_block *block;
    int64_t weight; /* of each chunk */
};

static inline bool tutti_demand_is_flow(const struct tutti_exact_demand *demand)
{
    return demand->sink >= 0;
}

/* How a send over a resource is counted. In a quotient (quotient.h), one resource represents its
 * whole orbit, and the send adds `multiplicity` to that one's load. Otherwise each resource
 * represents itself, with a weight of 1. */
struct tutti_resource_orbit {
    int resource, multiplicity;
};

/* A counting bound: so many chunks must enter or leave a node, which takes at least so many
 * rounds. */
struct tutti_counting_bound {
    int64_t rounds, chunks;
    int node;
    /* The bottleneck that all their routes share, or TUTTI_NONE if it is the node's own links. */
    int resource;
};

struct tutti_task {
    enum tutti_task_kind kind;
    const struct tutti_routes *routes; /* reversed for a gather or a reduction */
    int nodes;
    int *distances;                               /* from * nodes + to */
    bool *in_use;                                 /* by resource: some route crosses it */
    struct tutti_resource_orbit *resource_orbits; /* by resource */

    struct tutti_exact_demand *demands;
    int demand_count, chunk_count;
    int64_t round_weight; /* that a link of unit bandwidth carries in a round; 1 except in a list */

    /* Chunks that travel more than d sends can neither arrive in the first d steps nor leave their
     * source in the last d. For each d below `least_steps`, these hold the strongest bound of any
     * node. */
    struct tutti_counting_bound *arrivals, *departures;
    int *incoming; /* by node: the chunks that must arrive */
    int least_steps;
    int64_t cut_rounds; /* the rounds that the tightest cut needs, or 0 */

    int steps;
    int64_t rounds;
    bool splittable; /* any step of several rounds can be cut in two at no cost */

    struct tutti_routes *reversed; /* private */
};

/* One send of a task's solution. */
struct tutti_exact_send {
    int chunk, route, step;
    /* In an allreduce, whether it reduces; in a reduction that follows from the nodes. */
    bool adds;
};

struct tutti_exact_schedule {
    struct tutti_exact_send *sends;
    size_t count, capacity;
};

/* The task may be released whether or not these two succeed. */
enum tutti_status tutti_task_of_instance(const struct tutti_instance *instance,
                                         struct tutti_task *task, struct tutti_error *err);
/* A broadcast or a reduction in which node v is the root of chunks_at[v] chunks. */
enum tutti_status tutti_task_of_roots(const struct tutti_routes *routes, enum tutti_task_kind kind,
                                      const int *chunks_at, struct tutti_task *task,
                                      struct tutti_error *err);
void tutti_task_release(struct tutti_task *task);

/* Sets `steps` and `rounds`, capped at the most that any algorithm could use. */
void tutti_task_set_limits(struct tutti_task *task, int steps, int64_t rounds);

/* The effort that making an instance's task takes. */
int64_t tutti_task_effort(const struct tutti_instance *instance);

static inline int tutti_task_distance(const struct tutti_task *task, int from, int to)
{
    return task->distances[(size_t)from * task->nodes + to];
}

static inline bool tutti_task_multicasts(const struct tutti_task *task)
{
    return task->demand_count && task->demands[0].sink == TUTTI_EVERY_RANK;
}

static inline const struct tutti_node *tutti_task_node(const struct tutti_task *task, int node)
{
    return &task->routes->topology->nodes[node];
}

/* Whether a node may send one arrival of a chunk to several nodes. Reversed for a reduction, such a
 * branch is a sum, which a relay cannot compute. */
static inline bool tutti_task_branches_at(const struct tutti_task *task, int node)
{
    return tutti_task_multicasts(task) &&
           (task->kind != TUTTI_TASK_REDUCE || tutti_node_reduces(tutti_task_node(task, node)));
}

enum tutti_status tutti_exact_schedule_add(struct tutti_exact_schedule *schedule,
                                           struct tutti_exact_send send, struct tutti_error *err);
/* Adds the schedule's sends to an algorithm on the original topology, from `first_step` on. */
enum tutti_status tutti_exact_schedule_write(struct tutti_exact_schedule *schedule,
                                             const struct tutti_task *task, int first_step,
                                             struct tutti_algorithm *algorithm,
                                             struct tutti_error *err);

#endif
