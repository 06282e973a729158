#include "algorithms/instance.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "ir/blocks.h"
#include "ir/maxima.h"

/* It leaves room for the rest of an algorithm's name. */
#define MAX_TOPOLOGY_NAME (TUTTI_MAX_NAME_BYTES - 100)

enum tutti_status tutti_algorithm_create_for(const char *name, const struct tutti_problem *problem,
                                             int chunks, struct tutti_algorithm **out,
                                             struct tutti_error *err)
{
    const struct tutti_topology *topology = problem->routes->topology;
    return problem->list
               ? tutti_algorithm_create_custom(name, topology, problem->list, chunks, out, err)
               : tutti_algorithm_create(name, topology, problem->collective, problem->root, chunks,
                                        out, err);
}

int64_t tutti_instance_chunk_count(const struct tutti_instance *instance)
{
    const struct tutti_problem *problem = &instance->problem;
    if (problem->list)
        return tutti_block_list_chunk_count(problem->list, instance->chunks);
    return instance->chunks *
           tutti_collective_block_count(problem->collective, problem->routes->topology->rank_count);
}

enum tutti_status tutti_algorithm_name_by_instance(struct tutti_algorithm *algorithm,
                                                   struct tutti_error *err)
{
    char root[24] = "";
    if (algorithm->root)
        snprintf(root, sizeof root, "-root%d", algorithm->root);
    return tutti_algorithm_rename(algorithm, err, "%.*s-%.40s%s%s-c%d-s%d-r%" PRId64,
                                  MAX_TOPOLOGY_NAME, algorithm->topology->name,
                                  algorithm->list ? algorithm->list->name
                                                  : tutti_collective_name(algorithm->collective),
                                  algorithm->sum_tree ? "-invariant" : "", root, algorithm->chunks,
                                  algorithm->step_count, tutti_algorithm_rounds(algorithm));
}

int64_t tutti_rounds_at(struct tutti_fraction cost, int chunks)
{
    tutti_wide numerator;
    /* A list's bound may have huge terms. Rounding it down keeps it a bound. */
    while (__builtin_mul_overflow(cost.numerator, (tutti_wide)chunks, &numerator))
        cost = (struct tutti_fraction){cost.numerator / 2, cost.denominator / 2 + 1};
    return tutti_fraction_ceil(tutti_fraction_of(numerator, cost.denominator));
}

int64_t tutti_instance_least_effort(const struct tutti_instance *instance)
{
    double choices = (double)tutti_instance_chunk_count(instance) * instance->steps *
                     instance->problem.routes->count;
    return tutti_effort_round_down((int64_t)fmin(choices * TUTTI_EFFORT_PER_VISIT, 1e18));
}
