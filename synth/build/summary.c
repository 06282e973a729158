#include "synth/build/summary.h"

#include <math.h>

#include "algorithms/store/concurrency.h"
#include "ir/claims.h"
#include "support/array.h"
#include "support/text.h"
#include "synth/report.h"

/* The fastest for a very large message is the last, except in a team, where it may have won at a
 * smaller size too. */
static enum tutti_status find_widest(const struct tutti_winners *winners,
                                     const struct tutti_algorithm **widest, struct tutti_cost *cost,
                                     struct tutti_error *err)
{
    *widest = winners->winners[winners->count - 1].algorithm;
    TUTTI_TRY(tutti_concurrent_cost(*widest, cost, err));
    for (size_t i = 0; tutti_concurrency_of(*widest).groups > 0 && i + 1 < winners->count; i++) {
        struct tutti_cost other;
        TUTTI_TRY(tutti_concurrent_cost(winners->winners[i].algorithm, &other, err));
        if (tutti_cost_gb_per_s(&other) > tutti_cost_gb_per_s(cost)) {
            *widest = winners->winners[i].algorithm;
            *cost = other;
        }
    }
    return TUTTI_OK;
}

enum tutti_status tutti_build_summary_add(struct tutti_build_summary *summary,
                                          const struct tutti_winners *winners, int group_count,
                                          const struct tutti_cost_model *model,
                                          struct tutti_error *err)
{
    if (winners->count == 0)
        return TUTTI_OK;
    const struct tutti_algorithm *widest;
    struct tutti_cost small, large;
    TUTTI_TRY(tutti_algorithm_cost(winners->winners[0].algorithm, &small, err));
    TUTTI_TRY(find_widest(winners, &widest, &large, err));
    double gb_per_s = tutti_report_gb_per_s(widest->topology, widest->collective,
                                            model->mode == TUTTI_COST_STEPWISE ? large.stepwise
                                                                               : large.pipelined);
    struct tutti_concurrency concurrency = tutti_concurrency_of(widest);
    gb_per_s /= concurrency.slowdown;
    summary->are_together = concurrency.groups > 0;
    struct tutti_build_result *result = &summary->results[widest->collective];
    if (result->file_count == 0 || gb_per_s < result->gb_per_s) {
        result->gb_per_s = gb_per_s;
        result->bound_gb_per_s = summary->are_together
                                     ? concurrency.bound_gb_per_s
                                     : tutti_report_gb_per_s(widest->topology, widest->collective,
                                                             widest->claims->bounds.cost.cost);
    }
    result->latency_us = fmax(result->latency_us, tutti_cost_predict_us(&small, model, 0));
    result->file_count += (int)winners->count;
    summary->group_count = TUTTI_MAX(summary->group_count, group_count);
    return TUTTI_OK;
}

/* A single rank sends nothing, and a search that was cut short may have no bound. */
static void print_rate(int width, double gb_per_s)
{
    if (gb_per_s > 0 && isfinite(gb_per_s))
        printf(" %*.4g", width, gb_per_s);
    else
        printf(" %*s", width, "-");
}

void tutti_build_summary_print(const struct tutti_build_summary *summary, const char *name,
                               int rank_count)
{
    if (summary->group_count == 0)
        return;
    char printable[256];
    snprintf(printable, sizeof printable, "%s", name);
    tutti_text_make_printable(printable);
    printf("%s (%d rank%s)", printable, rank_count, rank_count == 1 ? "" : "s");
    if (summary->group_count > 1)
        printf(summary->are_together ? " and %d more that share links with it, each while all run"
                                     : " and %d more like it",
               summary->group_count - 1);
    printf("\n  %-13s %6s %9s %8s %11s\n", "collective", "files", "latency", "GB/s", "bound GB/s");
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++) {
        const struct tutti_build_result *result = &summary->results[collective];
        if (result->file_count == 0)
            continue;
        printf("  %-13s %6d %9s", tutti_collective_name(collective), result->file_count,
               tutti_time_format(result->latency_us).text);
        print_rate(8, result->gb_per_s);
        print_rate(11, result->bound_gb_per_s);
        putchar('\n');
    }
    putchar('\n');
}
