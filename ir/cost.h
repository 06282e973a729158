/* What an algorithm costs, and how long it should take. docs/concepts.md has the formula. */
#ifndef TUTTI_IR_COST_H
#define TUTTI_IR_COST_H

#include "ir/algorithm.h"
#include "ir/constants.h"
#include "support/fraction.h"

enum tutti_cost_mode { TUTTI_COST_PIPELINED, TUTTI_COST_STEPWISE };

/* All zero is the default. */
struct tutti_cost_model {
    enum tutti_cost_mode mode;
    /* With a latency for every send, links are ideal: they deliver their stated rates, and there is
     * no launch, protocol or time to reduce. */
    bool has_latency;
    double latency_us;
};

/* All that a prediction needs, so that an index can stand in for the algorithm. */
struct tutti_cost {
    int steps;
    struct tutti_fraction stepwise;  /* rounds per chunk if steps do not overlap */
    struct tutti_fraction pipelined; /* rounds per chunk on the busiest link or limit */
    double latency_us;               /* of the longest chain of dependent sends */
    double round_us_per_byte;        /* the time of a cost of 1, per byte of the message */

    /* A cost that belongs to no algorithm, such as a bound's, may leave these two at 0. `stepwise`
     * and `steps` are then used in their place. */
    double unsliced; /* `stepwise` without rounding each step up to whole rounds */
    double waves;    /* the latencies paid: one a step, more where a rank has very many peers */

    enum tutti_collective collective; /* a list with no sums or multicasts counts as an alltoall */
    int ranks;
    enum tutti_generation generation;
    double slowdown, ll_slowdown; /* the time on real links over `pipelined`, in Simple and in LL */
    double reduced;               /* the messages' worth of operands that one rank reduces */
};

enum tutti_status tutti_algorithm_cost(const struct tutti_algorithm *algorithm,
                                       struct tutti_cost *cost, struct tutti_error *err);

/* No algorithm on these routes, with at least those steps and that pipelined cost, is predicted to
 * be faster than this. */
struct tutti_cost tutti_cost_of_bound(const struct tutti_routes *routes,
                                      enum tutti_collective collective, int steps,
                                      struct tutti_fraction pipelined);

/* `cost` was made for TUTTI_CUSTOM by the function above, and this fits it to the list. */
void tutti_cost_set_list(struct tutti_cost *cost, const struct tutti_topology *topology,
                         const struct tutti_block_list *list);

double tutti_cost_round_us_per_byte(const struct tutti_topology *topology,
                                    enum tutti_collective collective);

/* For people. A list's costs are fractions of its sizes in bytes, and read better as decimals. */
struct tutti_fraction_text tutti_cost_format(struct tutti_fraction cost,
                                             const struct tutti_block_list *list);

/* Adds to `load`, by resource, the weight of the chunks (ir/chunks.h) that the algorithm sends over
 * it. */
void tutti_algorithm_add_load(const struct tutti_algorithm *algorithm, int64_t *load);

/* The size over the time of a very large pipelined message, at the links' stated rates. */
double tutti_cost_gb_per_s(const struct tutti_cost *cost);

double tutti_cost_predict_us(const struct tutti_cost *cost, const struct tutti_cost_model *model,
                             double message_bytes);
/* Whether `a` is predicted to be no slower than `b` at any size. */
bool tutti_cost_is_never_slower(const struct tutti_cost *a, const struct tutti_cost *b,
                                const struct tutti_cost_model *model);

#endif
