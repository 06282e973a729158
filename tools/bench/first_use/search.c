/* tutti-bench-search: what one rank's synthesis on first use finds, and how long it takes. */
#include <stdio.h>

#include "runtime/synthesis/policy.h"
#include "runtime/synthesis/recent.h"
#include "runtime/synthesis/synthesis.h"
#include "support/cli.h"
#include "topologies/source_options.h"

enum { LEAST_BYTES_LOG2 = 3, MOST_BYTES_LOG2 = 34, TIMED_BYTES = 16 << 20 };

/* The predicted time of the algorithm for that size, or 0 if the runtime would use a classic. */
static enum tutti_status predict(struct tutti_synthesis_request request, uint64_t bytes, double *us,
                                 struct tutti_error *err)
{
    struct tutti_synthesis_result result = {0};
    struct tutti_algorithm *algorithm = NULL;
    enum tutti_synthesis_source source;
    struct tutti_cost cost = {0};
    request.scope = tutti_synthesis_scope_for((double)bytes);
    enum tutti_status status = tutti_synthesize(&request, &result, &source, err);
    uint32_t position = tutti_synthesis_result_find(&result, bytes);
    if (status == TUTTI_OK && position)
        status = tutti_synthesis_result_unpack(&result, position, &request.task, &algorithm, err);
    if (algorithm)
        status = tutti_algorithm_cost(algorithm, &cost, err);
    *us = tutti_cost_predict_us(&cost, NULL, (double)bytes);
    tutti_algorithm_destroy(algorithm);
    tutti_synthesis_result_clear(&result);
    return status;
}

/* As in a new process, whose time is not lost to others on the machine. */
static enum tutti_status print_time(const struct tutti_synthesis_request *request, uint64_t bytes,
                                    const char *key, struct tutti_error *err)
{
    double us;
    tutti_recent_clear();
    clock_t began = clock();
    TUTTI_TRY(predict(*request, bytes, &us, err));
    printf("\"%s\": %.2f, ", key, (double)(clock() - began) * 1e3 / CLOCKS_PER_SEC);
    return TUTTI_OK;
}

static enum tutti_status measure(const struct tutti_synthesis_request *request,
                                 struct tutti_error *err)
{
    printf("{\"collective\": \"%s\", ", tutti_collective_name(request->task.collective));
    TUTTI_TRY(print_time(request, TUTTI_SYNTHESIS_SMALL_BYTES, "small_ms", err));
    TUTTI_TRY(print_time(request, TIMED_BYTES, "large_ms", err));
    TUTTI_TRY(print_time(request, TIMED_BYTES, "cached_ms", err));
    printf("\"times_us\": {");
    for (int power = LEAST_BYTES_LOG2; power <= MOST_BYTES_LOG2; power++) {
        double us;
        TUTTI_TRY(predict(*request, UINT64_C(1) << power, &us, err));
        printf("\"%lld\": %.9g%s", 1LL << power, us, power < MOST_BYTES_LOG2 ? ", " : "}}\n");
    }
    return TUTTI_OK;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    struct tutti_topology *topology;
    TUTTI_TRY(tutti_topology_open_with_flags(call->operands[0], "", 0, NULL, &topology, err));
    struct tutti_synthesis_request request = {.task.topology = topology, .aggregates = true};
    enum tutti_status status = TUTTI_OK;
    for (int i = 1; status == TUTTI_OK && i < call->operand_count; i++) {
        status = tutti_collective_parse(call->operands[i], &request.task.collective, err);
        if (status == TUTTI_OK)
            status = measure(&request, err);
    }
    tutti_topology_release(topology);
    return status;
}

static const struct tutti_command command = {
    .name = "tutti-bench-search",
    .operands = "TOPOLOGY COLLECTIVE...",
    .summary = "time one rank's synthesis on first use",
    .description = "Prints an object for each collective, with the CPU time to get and verify an "
                   "algorithm, and the predicted time at each size. Give it an empty "
                   "XDG_CACHE_HOME.",
    .examples = {{"tutti-bench-search dgx1 allreduce", "one collective on a preset"}},
    .run = run,
};

int main(int argc, char **argv)
{
    return tutti_cli_main(&command, argc, argv);
}
