/* The load of each resource in each step, and the price of one more send.
 *
 * A step lasts as long as its busiest resource. One send seldom changes that maximum, so prices
 * follow a smooth stand-in for it: the logarithm of a sum of weights that grow exponentially with
 * the loads. Row 0 holds the loads of all steps together, whose maximum is the pipelined cost. */
#ifndef TUTTI_ALGORITHMS_TIMED_LOADS_H
#define TUTTI_ALGORITHMS_TIMED_LOADS_H

#include <string.h>

#include "ir/hardware.h"

struct tutti_step_load {
    int chunks;
    double bias;           /* in doublings of the weight */
    double weight, growth; /* the second is what one more chunk would add to the first */
};

struct tutti_load_row {
    struct tutti_step_load *loads; /* by resource */
    double offset;                 /* keeps the weights within the range of a double */
    double sum, inverse_sum, peak_sum;
};

struct tutti_step_loads {
    int resource_count, steps;
    double *times;    /* by resource: the rounds that one chunk really takes */
    double steepness; /* the doublings of a weight for each round */
    struct tutti_load_row *rows;
    int64_t effort;
};

/* Close it whatever the result; false when memory runs out. */
bool tutti_step_loads_open(struct tutti_step_loads *loads, const struct tutti_topology *topology,
                           int steps, enum tutti_wire_protocol protocol);
void tutti_step_loads_close(struct tutti_step_loads *loads);

void tutti_step_loads_add(struct tutti_step_loads *loads, const struct tutti_route *route, int step,
                          int chunks);
/* The rounds of the row's busiest resource. */
double tutti_step_loads_length(const struct tutti_step_loads *loads, int row);
/* Begins a pass: renews all weights, and makes the bottlenecks dearer. */
void tutti_step_loads_reweigh(struct tutti_step_loads *loads, double steepness);

/* What a send would add to the row's smooth maximum. The bits of a double are nearly its logarithm,
 * which is quicker than libm and the same on every machine. */
static inline double tutti_load_row_price(const struct tutti_load_row *row,
                                          const struct tutti_route *route)
{
    double growth = 0;
    for (int i = 0; i < route->resource_count; i++)
        growth += row->loads[route->resources[i]].growth;
    double ratio = growth * row->inverse_sum;
    if (ratio <= 1)
        return ratio;
    int64_t bits;
    ratio += 1;
    memcpy(&bits, &ratio, sizeof bits);
    return (double)bits * 0x1p-52 - 1023;
}

#endif
