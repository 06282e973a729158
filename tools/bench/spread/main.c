/* Times one rank's planning of a spread alltoallv, for a new matrix in every call. */
#include <math.h>

#include "runtime/exchange/spread.h"
#include "support/array.h"
#include "support/cli.h"
#include "support/clock.h"
#include "support/json.h"
#include "support/median.h"
#include "support/random.h"
#include "topologies/source.h"

enum { CALLS = 501, MEAN_BYTES = 4 << 20 };

struct settings {
    int hosts;
};

struct bench {
    int ranks;
    struct tutti_spread_planner *planner;
    uint64_t *cells;
    double *weights; /* of each row, and then of each column */
    struct tutti_spread_transfer *transfers;
    size_t transfer_capacity;
    struct tutti_random random;
};

/* Heavy tails on both sides, as with tokens that favor a few experts. */
static void draw_matrix(struct bench *bench)
{
    for (int i = 0; i < 2 * bench->ranks; i++)
        bench->weights[i] = pow(1 + tutti_random_below(&bench->random, 16), -1.0) * 4;
    for (int cell = 0; cell < bench->ranks * bench->ranks; cell++)
        bench->cells[cell] =
            (uint64_t)(bench->weights[cell / bench->ranks] *
                       bench->weights[bench->ranks + cell % bench->ranks] *
                       (MEAN_BYTES / 2.0 + tutti_random_below(&bench->random, MEAN_BYTES)));
}

/* From the matrix to this rank's transfers in all rounds. */
static bool plan(struct bench *bench, int rank, struct tutti_spread *spread)
{
    if (!tutti_spread_plan(bench->planner, (struct tutti_traffic){bench->cells, bench->ranks}, rank,
                           spread) ||
        !TUTTI_RESERVE(bench->transfers, bench->transfer_capacity, 2 * spread->part_count))
        return false;
    for (int round = 0; spread->is_faster && round < tutti_spread_rounds(spread); round++)
        tutti_spread_round(spread, round, bench->transfers);
    return true;
}

static enum tutti_status measure(const struct tutti_invocation *call, struct bench *bench,
                                 struct tutti_error *err)
{
    double us[CALLS], gains[CALLS];
    int spread_calls = 0;
    for (int i = 0; i < CALLS; i++) {
        struct tutti_spread spread;
        draw_matrix(bench);
        int64_t start_ns = tutti_clock_ns();
        if (!plan(bench, i % bench->ranks, &spread))
            return tutti_fail_memory(err, "planning");
        us[i] = (double)(tutti_clock_ns() - start_ns) / 1e3;
        gains[i] = spread.is_faster ? spread.direct_us / spread.spread_us : 1;
        spread_calls += spread.is_faster;
    }
    /* Taking a median sorts. */
    double median_us = tutti_median(us, CALLS), slow_us = us[CALLS * 99 / 100];
    double gain = tutti_median(gains, CALLS);
    if (call->json)
        return tutti_cli_print_json(json_pack("{si si si sf sf sf}", "ranks", bench->ranks, "calls",
                                              CALLS, "spread", spread_calls, "median_us", median_us,
                                              "p99_us", slow_us, "predicted_gain", gain),
                                    err);
    printf("%d ranks: median %.0f us, 99th percentile %.0f us; %d of %d matrices spread, predicted "
           "%.2f times as fast in the median\n",
           bench->ranks, median_us, slow_us, spread_calls, CALLS, gain);
    return TUTTI_OK;
}

static enum tutti_status measure_on(const struct tutti_invocation *call,
                                    const struct tutti_nics *nics, struct tutti_error *err)
{
    size_t ranks = nics->ranks;
    struct bench bench = {nics->ranks, tutti_spread_planner_create(nics),
                          tutti_array_create(ranks * ranks, sizeof *bench.cells),
                          .weights = tutti_array_create(2 * ranks, sizeof *bench.weights)};
    enum tutti_status status = bench.planner && bench.cells && bench.weights
                                   ? measure(call, &bench, err)
                                   : tutti_fail_memory(err, "for a matrix");
    tutti_spread_planner_destroy(bench.planner);
    free(bench.cells);
    free(bench.weights);
    free(bench.transfers);
    return status;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    struct tutti_topology *topology;
    struct tutti_nics *nics = NULL;
    TUTTI_TRY(tutti_topology_open(call->operands[0],
                                  &(struct tutti_source_options){.hosts = settings->hosts},
                                  &topology, err));
    enum tutti_status status = tutti_nics_create(topology, 1, &nics, err);
    if (status == TUTTI_OK)
        status =
            nics && nics->can_spread
                ? measure_on(call, nics, err)
                : tutti_fail(err, TUTTI_ERR_INPUT, "%s has no NICs to spread over", topology->name);
    free(nics);
    tutti_topology_release(topology);
    return status;
}

static const struct tutti_option options[] = {
    {TUTTI_OPTION("hosts", "N", INT, struct settings, hosts, "copies of the host"), .least = 2,
     .most = 64, .preset = "8"},
    {0},
};

static const struct tutti_command command = {
    .name = "tutti-bench-spread",
    .operands = "HOST",
    .summary = "time the planning of an alltoallv that spreads over NICs",
    .description = "Draws a skewed matrix for each call, and times one rank from the matrix to its "
                   "transfers in all rounds.",
    .examples = {{"tutti-bench-spread dgx-h100", "64 GPUs."}},
    .groups = {{"Options", options, 0}},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};

int main(int argc, char **argv)
{
    return tutti_cli_main(&command, argc, argv);
}
