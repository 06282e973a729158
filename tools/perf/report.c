#include "tools/perf/report.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/call.h"
#include "support/text.h"

static double algbw(size_t bytes, const struct tutti_outcome *outcome)
{
    return outcome->time_us > 0 ? (double)bytes / outcome->time_us / 1e3 : 0;
}

/* What each rank of a ring must move for each byte of the message. No ring runs a list. */
static double bus_factor(const struct tutti_trial *trial, int ranks)
{
    enum tutti_collective collective = trial->collective;
    if (trial->list || collective == TUTTI_BROADCAST || collective == TUTTI_REDUCE)
        return 1;
    return (collective == TUTTI_ALLREDUCE ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

static const char *op_name(const struct tutti_trial *trial)
{
    return tutti_kind_reduces(trial->kind) ? tutti_op_name(trial->op) : "none";
}

static int root_shown(const struct tutti_trial *trial)
{
    return tutti_collective_has_root(trial->collective) ? trial->root : -1;
}

void tutti_report_open(const struct tutti_report *report, const struct tutti_trial *trial)
{
    if (report->json)
        return;
    printf("# %s on %d rank%s, %s buffers; warm-ups %d, iterations %d, checks %d\n#\n",
           tutti_kind_name(trial->kind), report->ranks, report->ranks == 1 ? "" : "s",
           tutti_device_names[report->device], trial->warmups, trial->iterations, trial->checks);
    printf("#%62s%31s\n", "out-of-place", "in-place");
    puts("#      size      count     type redop root      time  algbw  busbw #wrong"
         "      time  algbw  busbw #wrong\n"
         "#       (B) (elements)                          (us) (GB/s) (GB/s)       "
         "      (us) (GB/s) (GB/s)");
}

static json_t *json_wrong(const struct tutti_trial *trial, uint64_t wrong)
{
    return trial->checks ? json_integer((json_int_t)wrong) : json_null();
}

static enum tutti_status print_json(const struct tutti_report *report,
                                    const struct tutti_trial *trial,
                                    const struct tutti_outcome outcomes[2],
                                    const struct tutti_call_info *ran, struct tutti_error *err)
{
    size_t bytes = tutti_trial_bytes(trial, report->ranks);
    double factor = bus_factor(trial, report->ranks);
    const struct tutti_outcome *apart = &outcomes[0], *in_place = &outcomes[1];
    /* clang-format off */
    return tutti_cli_print_json(json_pack(
        "{ss si ss sI sI ss ss si sf sf sf so so ss ss ss}",
        "collective", tutti_kind_name(trial->kind),
        "ranks", report->ranks,
        "device", tutti_device_names[report->device],
        "bytes", (json_int_t)bytes,
        "count", (json_int_t)trial->count,
        "type", tutti_type_name(trial->type),
        "op", op_name(trial),
        "root", root_shown(trial),
        "time_us", apart->time_us,
        "algbw_gb_per_s", algbw(bytes, apart),
        "busbw_gb_per_s", algbw(bytes, apart) * factor,
        "wrong", json_wrong(trial, apart->wrong + in_place->wrong),
        "in_place", trial->list ? json_null() : json_pack("{sf sf sf so}",
            "time_us", in_place->time_us,
            "algbw_gb_per_s", algbw(bytes, in_place),
            "busbw_gb_per_s", algbw(bytes, in_place) * factor,
            "wrong", json_wrong(trial, in_place->wrong)),
        "algorithm", ran->algorithm,
        "protocol", ran->protocol,
        "transport", ran->transport), err);
    /* clang-format on */
}

enum tutti_status tutti_report_row(struct tutti_report *report, const struct tutti_trial *trial,
                                   const struct tutti_outcome outcomes[2],
                                   const struct tutti_call_info *ran, struct tutti_error *err)
{
    report->wrong += outcomes[0].wrong + outcomes[1].wrong;
    if (report->json)
        return print_json(report, trial, outcomes, ran, err);
    char *algorithm = tutti_text_printable(ran->algorithm);
    if (!algorithm)
        return tutti_fail_memory(err, "printing a row");
    size_t bytes = tutti_trial_bytes(trial, report->ranks);
    printf("%11zu %10zu %8s %5s %4d", bytes, trial->count, tutti_type_name(trial->type),
           op_name(trial), root_shown(trial));
    for (const struct tutti_outcome *outcome = outcomes; outcome < outcomes + (trial->list ? 1 : 2);
         outcome++) {
        double busbw = algbw(bytes, outcome) * bus_factor(trial, report->ranks);
        report->busbw_total += busbw;
        report->busbw_count++;
        printf(" %9.2f %6.2f %6.2f", outcome->time_us, algbw(bytes, outcome), busbw);
        if (trial->checks)
            printf(" %6" PRIu64, outcome->wrong);
        else
            printf(" %6s", "N/A");
    }
    if (trial->list)
        printf(" %9s %6s %6s %6s", "N/A", "N/A", "N/A", "N/A");
    printf("  # %s, %s, %s\n", algorithm, ran->protocol, ran->transport);
    fflush(stdout);
    free(algorithm);
    return TUTTI_OK;
}

void tutti_report_close(const struct tutti_report *report, const struct tutti_trial *trial)
{
    if (report->json)
        return;
    if (trial->checks)
        printf("# Out of bounds values : %" PRIu64 " %s\n", report->wrong,
               report->wrong ? "FAILED" : "OK");
    printf("# Avg bus bandwidth    : %g\n", report->busbw_total / report->busbw_count);
}
