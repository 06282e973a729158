/* Random algorithms that are valid but wasteful, with sums made twice, values that wait, needless
 * copies and detours. They cover cases that synthesized algorithms never reach. */
#ifndef TUTTI_TESTS_COMMON_RANDOM_ALGORITHM_H
#define TUTTI_TESTS_COMMON_RANDOM_ALGORITHM_H

#include "ir/algorithm.h"
#include "support/random.h"

#define TEST_RANDOM_MAX_NODES 8

/* On a full mesh of up to 7 ranks and one aggregator. */
struct tutti_algorithm *test_random_algorithm(struct tutti_random *random,
                                              enum tutti_collective collective, int ranks,
                                              int chunks);

/* The same under a random symmetry of two axes, which leaves the aggregator in place. An allreduce
 * has `chunks` representatives. */
struct tutti_algorithm *test_random_symmetric_algorithm(struct tutti_random *random,
                                                        enum tutti_collective collective, int ranks,
                                                        int chunks);

#endif
