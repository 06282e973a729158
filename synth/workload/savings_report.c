#include <math.h>
#include <stdio.h>

#include "support/cli.h"
#include "support/json.h"
#include "support/text.h"
#include "synth/comparison.h"
#include "synth/workload/savings.h"

static struct tutti_savings_row add_up(const struct tutti_savings *savings)
{
    struct tutti_savings_row total = {0};
    for (size_t i = 0; i < savings->count; i++) {
        total.calls += savings->rows[i].calls;
        total.nccl_us += savings->rows[i].nccl_us;
        total.our_us += savings->rows[i].our_us;
        total.saved_us += savings->rows[i].saved_us;
    }
    return total;
}

static json_t *times_json(const struct tutti_savings_row *row)
{
    return json_pack("{so sf sf sf}", "calls", tutti_json_number(row->calls), "nccl_us",
                     row->nccl_us, "tutti_us", row->our_us, "saved_us", row->saved_us);
}

static json_t *row_json(const struct tutti_savings_row *row)
{
    json_t *ranks = json_array();
    for (int i = 0; i < row->group->rank_count; i++)
        tutti_json_append(&ranks, json_integer(row->group->ranks ? row->group->ranks[i] : i));
    json_t *json =
        json_pack("{ss so ss sI sI}", "group", row->group->label, "ranks", ranks, "collective",
                  tutti_collective_name(row->collective), "min_bytes", (json_int_t)row->least_bytes,
                  "max_bytes", (json_int_t)row->most_bytes);
    tutti_json_merge(&json, times_json(row));
    return json;
}

static enum tutti_status print_json(const struct tutti_savings *savings,
                                    const struct tutti_workload *workload, struct tutti_error *err)
{
    struct tutti_savings_row total = add_up(savings);
    json_t *rows = json_array();
    for (size_t i = 0; i < savings->count; i++)
        tutti_json_append(&rows, row_json(&savings->rows[i]));
    json_t *json =
        json_pack("{ss si so}", "verdict", "predicted", "rank", savings->rank, "steps",
                  workload->steps > 0 ? tutti_json_number(round(workload->steps)) : json_null());
    tutti_json_merge(&json, times_json(&total));
    tutti_json_set(
        &json, "model_error",
        json_pack("{sf sf}", "median", TUTTI_MODEL_MEDIAN_ERROR, "p90", TUTTI_MODEL_P90_ERROR));
    tutti_json_set(&json, "collectives", rows);
    return tutti_cli_print_json(json, err);
}

static void print_times(const struct tutti_savings_row *row)
{
    printf(" %9s %9s %9s\n", tutti_time_format(row->nccl_us).text,
           tutti_time_format(row->our_us).text, tutti_time_format(row->saved_us).text);
}

static void print_row(const struct tutti_savings_row *row)
{
    char sizes[80];
    bool is_range = row->least_bytes < row->most_bytes;
    snprintf(sizes, sizeof sizes, "%s%s%s", tutti_size_format((double)row->least_bytes).text,
             is_range ? "-" : "", is_range ? tutti_size_format((double)row->most_bytes).text : "");
    printf("  %-9s %5d %-13s %7.4g %-15s", row->group->label, row->group->rank_count,
           tutti_collective_name(row->collective), row->calls, sizes);
    print_times(row);
}

enum tutti_status tutti_savings_print(const struct tutti_savings *savings,
                                      const struct tutti_workload *workload, bool as_json,
                                      struct tutti_error *err)
{
    if (as_json)
        return print_json(savings, workload, err);
    if (workload->steps > 0)
        printf("\nOne of the %.0f steps recorded", round(workload->steps));
    else
        printf("\nAll that was recorded (--steps N gives the time of a step)");
    printf(", on rank %d, which communicates longest\n  %-9s %5s %-13s %7s %-15s %9s %9s %9s\n",
           savings->rank, "group", "ranks", "collective", "calls", "sizes", "NCCL", "Tutti",
           "saved");
    for (size_t i = 0; i < savings->count; i++)
        print_row(&savings->rows[i]);
    struct tutti_savings_row total = add_up(savings);
    printf("  %-29s %7.4g %-15s", "total", total.calls, "");
    print_times(&total);
    double error_us = TUTTI_MODEL_MEDIAN_ERROR * total.nccl_us;
    printf("\nWith each call given to the faster library, %s is predicted to be saved, which is %s "
           "the "
           "model's median error of %s. A step gains less where its collectives overlap "
           "computing.\n%s\n",
           tutti_time_format(total.saved_us).text,
           total.saved_us > error_us ? "more than" : "within", tutti_time_format(error_us).text,
           tutti_comparison_describe_error().text);
    return TUTTI_OK;
}
