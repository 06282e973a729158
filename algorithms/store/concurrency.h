/* An algorithm that was made to run beside others says in its provenance how much they slow it.
 * Timed alone, a group would choose another of its files, and take the links that they were left.
 */
#ifndef TUTTI_ALGORITHMS_STORE_CONCURRENCY_H
#define TUTTI_ALGORITHMS_STORE_CONCURRENCY_H

#include "ir/cost.h"

struct tutti_concurrency {
    int groups;            /* that run at once; 0 for an algorithm that was made alone */
    double slowdown;       /* the time of the busiest link under all, over that of its own alone */
    double bound_gb_per_s; /* that not every group can exceed, or 0 */
};

struct tutti_concurrency tutti_concurrency_of(const struct tutti_algorithm *algorithm);
enum tutti_status tutti_concurrency_record(struct tutti_algorithm *algorithm,
                                           struct tutti_concurrency concurrency,
                                           struct tutti_error *err);

/* The cost by which files are chosen: the algorithm's own, with its bytes slowed by the others. */
enum tutti_status tutti_concurrent_cost(const struct tutti_algorithm *algorithm,
                                        struct tutti_cost *cost, struct tutti_error *err);

#endif
