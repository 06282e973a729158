#include "synth/explain/expectation.h"

#include <math.h>
#include <string.h>

#include "support/array.h"
#include "support/median.h"
#include "synth/policy.h"

/* A table in steps of a fixed size has thousands of rows, of which this many make the median. */
enum { MOST_SAMPLES = 63 };

static enum tutti_status find_classics(struct tutti_expectation *expectation, int root,
                                       struct tutti_error *err)
{
    struct tutti_problem problem = {expectation->routes, expectation->collective, .root = root};
    struct tutti_budget budget = {.deadline_ns = TUTTI_NEVER, .jobs = 1};
    struct tutti_bounds none = {.cost.cost = {0, 1}};
    return tutti_comparison_add_baselines(&expectation->classics, &problem, &none,
                                          &expectation->model, &budget, err);
}

enum tutti_status tutti_expectation_find(const struct tutti_topology *topology,
                                         const struct tutti_observation *observation,
                                         struct tutti_expectation *expectation,
                                         struct tutti_error *err)
{
    const struct tutti_preamble *preamble = &observation->run->preamble;
    const struct tutti_inferred_call *call = &observation->call;
    *expectation = (struct tutti_expectation){.collective = call->collective};
    TUTTI_TRY(tutti_routes_create(topology, &expectation->routes, err));
    TUTTI_TRY(tutti_routes_check_reach(expectation->routes, call->collective, call->root, err));
    TUTTI_TRY(tutti_nccl_machine_find(expectation->routes, &expectation->nccl, err));
    /* Tutti's own runtime does not use NVLS. */
    if (preamble->signs & TUTTI_SIGN_NVLS_OFF || preamble->is_tutti_perf)
        expectation->nccl.has_nvls = false;
    expectation->nccl.has_only_rings =
        preamble->signs & TUTTI_SIGN_ONLY_RINGS || observation->fits_rings;
    return preamble->has_host_buffers ? find_classics(expectation, call->root, err) : TUTTI_OK;
}

void tutti_expectation_free(struct tutti_expectation *expectation)
{
    tutti_routes_destroy(expectation->routes);
    tutti_comparison_free(&expectation->classics);
    *expectation = (struct tutti_expectation){0};
}

struct tutti_nccl_prediction tutti_expectation_at(const struct tutti_expectation *expectation,
                                                  double bytes)
{
    struct tutti_comparison_best best = tutti_comparison_best(
        &expectation->classics, TUTTI_ENTRY_CLASSIC, &expectation->model, bytes);
    return best.entry ? (struct tutti_nccl_prediction){best.time_us, best.entry->name, ""}
                      : tutti_nccl_predict(&expectation->nccl, expectation->collective, bytes);
}

double tutti_expectation_latency_us(const struct tutti_expectation *expectation)
{
    return tutti_expectation_at(expectation, 1).time_us;
}

bool tutti_expectation_without_trees(const struct tutti_expectation *expectation, double bytes,
                                     struct tutti_expectation *view)
{
    *view = *expectation;
    view->nccl.has_only_rings = true;
    return strstr(tutti_expectation_at(expectation, bytes).algorithm, "tree") &&
           tutti_expectation_at(view, bytes).time_us >
               tutti_expectation_at(expectation, bytes).time_us * TUTTI_EXPLAIN_SLOW_BYTES &&
           tutti_expectation_at(view, bytes).time_us >
               tutti_expectation_latency_us(view) * TUTTI_EXPLAIN_SLOW_LATENCY;
}

bool tutti_expectation_is_of_large_cluster(const struct tutti_expectation *expectation)
{
    return expectation->nccl.hosts > 1 &&
           expectation->nccl.ranks > TUTTI_EXPLAIN_LARGE_CLUSTER_RANKS;
}

int tutti_expectation_limit(const struct tutti_expectation *expectation)
{
    const struct tutti_nccl_machine *nccl = &expectation->nccl;
    return expectation->collective == TUTTI_ALLTOALL           ? nccl->alltoall.busiest_resource
           : tutti_collective_is_flow(expectation->collective) ? nccl->scatter.busiest_resource
                                                               : nccl->limiting_resource;
}

struct tutti_size_span tutti_run_large_sizes(const struct tutti_benchmark_run *run)
{
    size_t first = run->size_count - 1;
    double least = run->sizes[first].bytes / TUTTI_EXPLAIN_LARGE_SIZES_SPAN;
    while (first > 0 && run->sizes[first - 1].bytes >= least)
        first--;
    return (struct tutti_size_span){first, run->size_count - first};
}

struct tutti_size_span tutti_run_small_sizes(const struct tutti_benchmark_run *run,
                                             const struct tutti_expectation *expectation)
{
    double most_us = tutti_expectation_latency_us(expectation) * TUTTI_EXPLAIN_SMALL_SIZE_LATENCIES;
    size_t count = 0;
    while (count < run->size_count &&
           tutti_expectation_at(expectation, run->sizes[count].bytes).time_us <= most_us)
        count++;
    return (struct tutti_size_span){0, count};
}

/* A disturbance only ever adds time, so of two middle values the lower counts. */
double tutti_run_slowdown_beyond(const struct tutti_benchmark_run *run,
                                 struct tutti_size_span sizes,
                                 const struct tutti_expectation *expectation, double latency_factor,
                                 double bytes_factor)
{
    double ratios[MOST_SAMPLES] = {1}, latency_us = tutti_expectation_latency_us(expectation);
    size_t count = TUTTI_MIN(sizes.count, MOST_SAMPLES);
    for (size_t i = 0; i < count; i++) {
        const struct tutti_measurement *size = &run->sizes[sizes.first + i * sizes.count / count];
        double expected_us = tutti_expectation_at(expectation, size->bytes).time_us;
        double fixed_us = fmin(latency_us, expected_us);
        ratios[i] =
            size->time_us / (fixed_us * latency_factor + (expected_us - fixed_us) * bytes_factor);
    }
    qsort(ratios, count, sizeof *ratios, tutti_compare_doubles);
    return ratios[count ? (count - 1) / 2 : 0];
}
