/* The timed engine. The other engines that build choose routes for the least pipelined cost, and
 * steps only afterwards. This one chooses both at once, so that each step is evenly loaded, which
 * decides the time of middle sizes. It does in milliseconds most of what the solvers do for that.
 */
#ifndef TUTTI_ALGORITHMS_TIMED_TIMED_H
#define TUTTI_ALGORITHMS_TIMED_TIMED_H

#include "algorithms/problem.h"
#include "ir/hardware.h"

#define TUTTI_TIMED_NAME "timed"

struct tutti_timed_request {
    struct tutti_problem problem; /* a collective that reduces nothing */
    bool for_reduction;           /* as in struct tutti_engine_request */
    int chunks, steps;
    int most_path_sends; /* for a flow: the most sends on the way of one chunk, or 0 for any */
    enum tutti_wire_protocol protocol; /* whose real rates count */
    /* It minimizes this share of the pipelined cost, and the rest of the steps' lengths. */
    double pipelined_share;
    double least_cost; /* a lower bound, which sets the scale of the prices */
    int64_t effort;
    uint64_t seed;
};

/* *out is NULL if it finds none in so few steps, or with so little effort. */
enum tutti_status tutti_timed_build(const struct tutti_timed_request *request,
                                    struct tutti_algorithm **out, struct tutti_error *err);

#endif
