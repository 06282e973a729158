#include "encoders/encoder.h"

#include <string.h>

#define CHOICES_PER_EFFORT 100000 /* of a chunk, a route and a step */

const struct tutti_encoder *const tutti_encoders[] = {
    &tutti_encoder_z3,     &tutti_encoder_glpk,       &tutti_encoder_local,
    &tutti_encoder_bounds, &tutti_encoder_relaxation, NULL,
};

const struct tutti_encoder *tutti_encoder_find(const char *name)
{
    for (const struct tutti_encoder *const *encoder = tutti_encoders; *encoder; encoder++)
        if (!strcmp((*encoder)->name, name))
            return *encoder;
    return NULL;
}

int64_t tutti_rounds_at(struct tutti_fraction cost, int chunks)
{
    return tutti_fraction_ceil(tutti_fraction_of(cost.numerator * chunks, cost.denominator));
}

int64_t tutti_instance_least_effort(const struct tutti_instance *instance)
{
    const struct tutti_problem *problem = &instance->problem;
    double blocks = (double)tutti_collective_block_count(problem->collective,
                                                         problem->routes->topology->rank_count);
    return (int64_t)(blocks * instance->chunks * instance->steps * problem->routes->count /
                     CHOICES_PER_EFFORT);
}
