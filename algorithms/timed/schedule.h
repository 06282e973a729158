/* For each chunk, the send and the step by which it reaches each node, and the one move that
 * changes those: a node gets its chunk anew, by the cheapest path in space and time. */
#ifndef TUTTI_ALGORITHMS_TIMED_SCHEDULE_H
#define TUTTI_ALGORITHMS_TIMED_SCHEDULE_H

#include "algorithms/timed/loads.h"
#include "algorithms/timed/timed.h"
#include "support/random.h"

/* How a chunk gets to a slot. A slot is a node that can hold it. But in a reduction a relay passes
 * on each arrival just once, so there it has a slot for each step. */
struct tutti_timed_arrival {
    int route; /* or TUTTI_NONE */
    int step;  /* counting from 1 */
    int children;
};

/* The cheapest way to have the chunk at one node after one step. */
struct tutti_timed_label {
    int64_t move; /* for which it holds */
    double price;
    int route, step; /* of the last send */
};

struct tutti_timed_schedule {
    const struct tutti_timed_request *request;
    const struct tutti_routes *routes;
    struct tutti_step_loads loads;
    struct tutti_random random;
    int chunk_count, slot_count;
    int *first_slots;                     /* by node */
    int *slot_nodes;                      /* by slot */
    int *distances;                       /* by rank, then node */
    struct tutti_timed_arrival *arrivals; /* by chunk, then slot */
    struct tutti_timed_label *labels;     /* by step, then node */
    int64_t moves;
};

/* Close it even after a failure. */
enum tutti_status tutti_timed_schedule_open(struct tutti_timed_schedule *schedule,
                                            const struct tutti_timed_request *request,
                                            struct tutti_error *err);
void tutti_timed_schedule_close(struct tutti_timed_schedule *schedule);

/* Moves each rank that needs the chunk, and each node that shares it out. False if one cannot be
 * reached in time, which leaves the schedule unusable. */
bool tutti_timed_schedule_move_chunk(struct tutti_timed_schedule *schedule, int chunk);

#endif
