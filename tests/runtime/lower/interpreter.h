/* Runs every endpoint's program in one thread, in a random order, with the fewest frames that the
 * timetable allows. It fails the test on a deadlock, or on a frame that its ends size differently.
 */
#ifndef TUTTI_TESTS_RUNTIME_LOWER_INTERPRETER_H
#define TUTTI_TESTS_RUNTIME_LOWER_INTERPRETER_H

#include "runtime/lower/timetable.h"
#include "support/random.h"

struct endpoint {
    const struct tutti_program *program;
    const uint64_t *input;
    uint64_t *output;
    bool adds; /* in place of reference_reduce, where any order will do */
};

/* Neither commutative nor associative, so that any other order of reduction shows. */
static inline uint64_t reference_reduce(uint64_t left, uint64_t right)
{
    return tutti_hash_add(left, right);
}

/* Stands in for the division of an average, which must happen exactly once. */
static inline uint64_t reference_complete(uint64_t sum)
{
    return tutti_mix(~sum);
}

void interpret_programs(const struct endpoint *members, int count,
                        const struct tutti_timetable *table, uint32_t frame_bytes, uint32_t lane,
                        struct tutti_random *random);

#endif
