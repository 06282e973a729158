#include <math.h>
#include <string.h>

#include "algorithms/store/index.h"
#include "encoders/bounds/bounds.h"
#include "ir/compose.h"
#include "ir/json.h"
#include "ir/verify.h"
#include "support/array.h"
#include "support/file.h"
#include "support/progress.h"
#include "support/text.h"
#include "synth/commands/commands.h"
#include "synth/comparison.h"
#include "synth/inputs.h"
#include "synth/policy.h"
#include "synth/report.h"
#include "synth/session.h"

struct settings {
    struct tutti_common_settings common;
    int64_t size_bytes, least_bytes, most_bytes;
    int factor;
};

#define OPTION(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct settings, field, help)

static const struct tutti_option FLAGS[] = {
    {OPTION(
        "root", "RANK", INT, common.root,
        "the root of a broadcast, reduce, gather or scatter (default: the first file's, or 0)")},
    {OPTION("size", "BYTES", SIZE, size_bytes, "only this message size")},
    {OPTION("min-bytes", "BYTES", SIZE, least_bytes, "the first size"), .letter = 'b',
     .preset = "1K", .least = 1},
    {OPTION("max-bytes", "BYTES", SIZE, most_bytes, "the last size"), .letter = 'e', .preset = "1G",
     .least = 1},
    {OPTION("step-factor", "FACTOR", INT, factor, "between one size and the next"), .letter = 'f',
     .preset = "4", .least = 2},
    {OPTION("invariant", NULL, FLAG, common.invariant,
            "only algorithms that follow the machine's summation tree")},
    {OPTION("timeout", "SECONDS", SECONDS, common.timeout_s, "give up then; 0 for no limit")},
    {0},
};

struct job {
    struct tutti_session *session;
    struct tutti_inputs inputs;
    struct tutti_comparison comparison;
};

static enum tutti_status check_fit(const struct job *job, const struct tutti_algorithm *algorithm,
                                   struct tutti_error *err)
{
    struct tutti_problem *problem = &job->session->problem;
    if (algorithm->collective != problem->collective)
        return tutti_fail(err, TUTTI_ERR_INVALID, "it is for %s, not %s",
                          tutti_collective_name(algorithm->collective),
                          tutti_collective_name(problem->collective));
    bool is_settled = job->comparison.count || tutti_cli_given(job->session->call, "root");
    if (is_settled && algorithm->root != problem->root)
        return tutti_fail(err, TUTTI_ERR_INVALID, "its root is %d, not %d", algorithm->root,
                          problem->root);
    return TUTTI_OK;
}

/* A file that serves a class of roots stands for its image at the root that was asked for. */
static enum tutti_status load_file(const struct job *job, const char *path,
                                   const struct tutti_index_entry *entry,
                                   struct tutti_algorithm **out, struct tutti_error *err)
{
    int root = job->session->problem.root;
    TUTTI_TRY(tutti_algorithm_load(path, out, err));
    struct tutti_algorithm *loaded = *out;
    if (!entry || !entry->automorphisms || root == loaded->root ||
        entry->fingerprint != tutti_algorithm_fingerprint(loaded) ||
        root >= entry->members->rank_count || !tutti_index_entry_serves(entry, root))
        return TUTTI_OK;
    enum tutti_status status =
        tutti_automorphisms_move_root(entry->automorphisms, loaded, root, out, err);
    tutti_algorithm_destroy(loaded);
    return status;
}

/* A file is costed on the TOPOLOGY, whatever it was made for. One that does not fit is an error,
 * unless it only lay in a folder. */
static enum tutti_status add_file(struct job *job, const char *path,
                                  const struct tutti_index_entry *entry, bool may_skip,
                                  struct tutti_error *err)
{
    struct tutti_problem *problem = &job->session->problem;
    struct tutti_algorithm *loaded, *moved = NULL;
    TUTTI_TRY(load_file(job, path, entry, &loaded, err));
    enum tutti_status status = check_fit(job, loaded, err);
    if (status == TUTTI_OK)
        status = tutti_algorithm_retarget(loaded, problem->routes->topology, &moved, err);
    if (status == TUTTI_OK)
        status = tutti_algorithm_verify(moved, err);
    if (status == TUTTI_OK && job->comparison.sum_tree)
        status = tutti_algorithm_verify_sums(moved, job->comparison.sum_tree, err);
    if (status == TUTTI_OK) {
        problem->root = moved->root;
        status = tutti_comparison_add(&job->comparison, moved, path, err);
    }
    tutti_algorithm_destroy(loaded);
    tutti_algorithm_destroy(moved);
    if (status != TUTTI_ERR_INVALID)
        return status;
    tutti_error_prefix(err, "%s", path);
    return may_skip ? TUTTI_OK : TUTTI_ERR_INPUT;
}

static enum tutti_status add_operand(struct job *job, const char *operand, struct tutti_error *err)
{
    struct tutti_inputs *inputs = &job->inputs;
    size_t first = inputs->count, before = job->comparison.count;
    TUTTI_TRY(tutti_inputs_add(inputs, operand, err));
    bool is_folder = tutti_file_is_folder(operand);
    struct tutti_index index = {0};
    enum tutti_status status = is_folder ? tutti_index_load(operand, &index, err) : TUTTI_OK;
    status = status == TUTTI_ERR_UNSUPPORTED ? TUTTI_OK : status;
    for (size_t i = first; status == TUTTI_OK && i < inputs->count; i++)
        status = add_file(job, inputs->paths[i],
                          tutti_index_find(&index, basename(inputs->paths[i])), is_folder, err);
    tutti_index_clear(&index);
    TUTTI_TRY(status);
    if (job->comparison.count > before)
        return TUTTI_OK;
    tutti_error_prefix(err, "%s: none of its files fits; the last", operand);
    return TUTTI_ERR_INPUT;
}

static json_t *winner_json(struct tutti_comparison_best winner)
{
    if (!winner.entry)
        return json_null();
    json_t *json = json_object();
    tutti_json_set(&json, "name", tutti_json_text(winner.entry->name));
    if (winner.entry->path)
        tutti_json_set(&json, "file", tutti_json_text(winner.entry->path));
    tutti_json_set(&json, "time_us", tutti_json_number(winner.time_us));
    return json;
}

static json_t *entry_json(const struct tutti_comparison *comparison,
                          const struct tutti_comparison_entry *entry, double time_us)
{
    json_t *json = winner_json((struct tutti_comparison_best){entry, time_us});
    tutti_json_set(&json, "chunks", json_integer(entry->chunks));
    tutti_json_set(&json, "steps", json_integer(entry->cost.steps));
    tutti_json_set(&json, "rounds", json_integer(entry->rounds));
    tutti_json_set(&json, "stepwise",
                   json_string(tutti_fraction_format(entry->cost.stepwise).text));
    tutti_json_set(&json, "pipelined",
                   json_string(tutti_fraction_format(entry->cost.pipelined).text));
    const char *why = tutti_comparison_why_below_bound(comparison, entry);
    if (why)
        tutti_json_set(&json, "below_bound", json_string(why));
    return json;
}

/* One size's line of the table. */
struct row {
    double bytes, bound_us;
    struct tutti_comparison_best file, ring, point_to_point, classic;
    struct tutti_nccl_prediction nccl;
    bool counts_nccl;
};

static struct row row_of(const struct job *job, double bytes)
{
    const struct tutti_comparison *comparison = &job->comparison;
    const struct tutti_cost_model *model = &job->session->model;
    return (struct row){
        .bytes = bytes,
        .bound_us = tutti_cost_predict_us(&comparison->bound, model, bytes),
        .file = tutti_comparison_best(comparison, TUTTI_ENTRY_FILE, model, bytes),
        .ring = tutti_comparison_best(comparison, TUTTI_ENTRY_RING, model, bytes),
        .point_to_point = tutti_comparison_best(
            comparison, TUTTI_ENTRY_RING | TUTTI_ENTRY_POINT_TO_POINT, model, bytes),
        .classic = tutti_comparison_best(comparison, TUTTI_ENTRY_CLASSIC, model, bytes),
        .nccl = tutti_comparison_nccl(comparison, bytes),
        .counts_nccl = tutti_comparison_counts_nccl(model) && !comparison->sum_tree,
    };
}

static bool nccl_beats(struct row row, double time_us)
{
    return row.counts_nccl && row.nccl.time_us < time_us * (1 - 1e-9);
}

static bool nccl_wins(struct row row)
{
    return nccl_beats(row, fmin(row.classic.time_us, row.file.time_us) / TUTTI_COMPARE_LEAST_WIN);
}

static double speedup_of(struct row row)
{
    double rival_us = nccl_beats(row, row.classic.time_us) ? row.nccl.time_us : row.classic.time_us;
    return row.file.time_us > 0 ? rival_us / row.file.time_us : 1;
}

static void add_nccl(struct row row, json_t **json)
{
    tutti_json_set(json, "nccl",
                   json_pack("{sf ss ss}", "time_us", row.nccl.time_us, "algorithm",
                             row.nccl.algorithm, "protocol", row.nccl.protocol));
    tutti_json_set(json, "nccl_wins", json_boolean(nccl_wins(row)));
    tutti_json_set(json, "baseline",
                   json_string(nccl_beats(row, row.classic.time_us) ? "nccl" : "best_classic"));
    tutti_json_set(
        json, "model_error",
        json_pack("{sf sf}", "median", TUTTI_MODEL_MEDIAN_ERROR, "p90", TUTTI_MODEL_P90_ERROR));
}

static json_t *row_json(const struct job *job, struct row row)
{
    json_t *json = json_object(), *all = json_array();
    for (size_t i = 0; i < job->comparison.count; i++) {
        const struct tutti_comparison_entry *entry = &job->comparison.entries[i];
        double time_us = tutti_cost_predict_us(&entry->cost, &job->session->model, row.bytes);
        if (entry ==
            tutti_comparison_fastest_form(&job->comparison, entry, &job->session->model, row.bytes))
            tutti_json_append(&all, entry_json(&job->comparison, entry, time_us));
    }
    tutti_json_set(&json, "bytes", json_integer((json_int_t)row.bytes));
    tutti_json_set(&json, "best_file", winner_json(row.file));
    tutti_json_set(&json, "best_ring", winner_json(row.ring));
    tutti_json_set(&json, "best_point_to_point", winner_json(row.point_to_point));
    tutti_json_set(&json, "best_classic", winner_json(row.classic));
    add_nccl(row, &json);
    tutti_json_set(&json, "bound_us", tutti_json_number(row.bound_us));
    tutti_json_set(&json, "scope", tutti_claim_scope_to_json(job->comparison.scope));
    tutti_json_set(&json, "speedup",
                   row.file.entry ? tutti_json_number(speedup_of(row)) : json_null());
    tutti_json_set(&json, "algorithms", all);
    return json;
}

static void print_time(const char *heading, bool is_heading, double time_us)
{
    printf(" %*s", (int)TUTTI_MAX(strlen(heading) + 1, 10),
           is_heading ? heading : tutti_time_format(time_us).text);
}

static void print_nccl_and_file(struct row row, bool is_heading)
{
    char choice[32] = "";
    if (!is_heading)
        snprintf(choice, sizeof choice, " %s %s", row.nccl.algorithm, row.nccl.protocol);
    bool wins = !is_heading && nccl_wins(row);
    print_time("NCCL", is_heading, row.nccl.time_us);
    printf("%-*s", row.file.entry || wins ? 20 : 0, choice);
    if (row.file.entry) {
        print_time("best file", is_heading, row.file.time_us);
        if (is_heading)
            fputs("  speed-up", stdout);
        else
            printf(" %8.2fx  %s", speedup_of(row), row.file.entry->name);
    }
    puts(wins ? "  (NCCL wins)" : "");
}

/* The heading is printed by the same code, so that the two cannot disagree. */
static void print_row(const struct job *job, struct row row, bool is_heading)
{
    const struct tutti_comparison *comparison = &job->comparison;
    bool has_aggregators = tutti_comparison_best(comparison, TUTTI_ENTRY_IN_NETWORK, NULL, 0).entry;
    printf("%7s", is_heading ? "size" : tutti_size_format(row.bytes).text);
    print_time("bound", is_heading, row.bound_us);
    if (row.ring.entry)
        print_time("best ring", is_heading, row.ring.time_us);
    if (has_aggregators)
        print_time("point-to-point", is_heading, row.point_to_point.time_us);
    const struct tutti_cost_model *model = &job->session->model;
    for (const struct tutti_comparison_entry *entry = comparison->entries;
         entry < comparison->entries + comparison->count; entry++)
        if (entry->kind == TUTTI_ENTRY_IN_NETWORK &&
            entry == tutti_comparison_fastest_form(comparison, entry, model, row.bytes))
            print_time(entry->name, is_heading,
                       tutti_cost_predict_us(&entry->cost, model, row.bytes));
    if (row.classic.entry) {
        print_time("best classic", is_heading, row.classic.time_us);
        printf(" %-16s", is_heading ? "" : row.classic.entry->name);
    }
    print_nccl_and_file(row, is_heading);
}

static void print_introduction(const struct job *job, const struct tutti_bounds *bounds)
{
    const struct tutti_problem *problem = &job->session->problem;
    const struct tutti_topology *topology = problem->routes->topology;
    struct tutti_bound_subject subject = tutti_problem_subject(problem);
    puts(tutti_report_title(topology, problem->collective, problem->root).text);
    tutti_report_sum_tree(stdout, job->comparison.sum_tree);
    tutti_comparison_print(&job->comparison);
    char text[512];
    if (bounds->cost.kind != TUTTI_WITNESS_NONE) {
        tutti_cost_bound_describe(&bounds->cost, &subject, text, sizeof text);
        tutti_text_make_printable(text);
        printf("The bound: %s.\n", text);
    }
    bool is_stepwise = job->session->model.mode == TUTTI_COST_STEPWISE;
    struct row row = row_of(job, 0);
    printf("\nPredicted time, %s%s%s:\n", is_stepwise ? "stepwise" : "pipelined",
           row.counts_nccl ? "" : " and on ideal links except for NCCL",
           !row.file.entry ? ""
           : row.counts_nccl
               ? ", and the files' speed-up over the better of NCCL and the best classic"
               : ", and the files' speed-up over the best classic");
    print_row(job, row, true);
}

static enum tutti_status print_sizes(const struct job *job, struct tutti_error *err)
{
    const struct tutti_invocation *call = job->session->call;
    const struct settings *settings = call->settings;
    for (int64_t bytes = settings->least_bytes;; bytes *= settings->factor) {
        struct row row = row_of(job, (double)bytes);
        if (call->json)
            TUTTI_TRY(tutti_cli_print_json(row_json(job, row), err));
        else
            print_row(job, row, false);
        if (bytes == 0 || bytes > settings->most_bytes / settings->factor)
            return TUTTI_OK;
    }
}

static enum tutti_status compare(struct job *job, struct tutti_bounds *bounds,
                                 struct tutti_error *err)
{
    struct tutti_session *session = job->session;
    TUTTI_TRY(tutti_session_choose_sum_tree(session, &session->problem, err));
    job->comparison.sum_tree = session->sum_tree;
    for (int i = 2; i < session->call->operand_count; i++)
        TUTTI_TRY(add_operand(job, session->call->operands[i], err));
    TUTTI_TRY(tutti_bounds_find(&session->problem, &session->budget, bounds, err));
    TUTTI_TRY(tutti_comparison_add_baselines(&job->comparison, &session->problem, bounds,
                                             &session->model, &session->budget, err));
    tutti_progress_clear();
    if (!session->call->json)
        print_introduction(job, bounds);
    TUTTI_TRY(print_sizes(job, err));
    if (!session->call->json)
        puts(tutti_comparison_describe_error().text);
    return TUTTI_OK;
}

static enum tutti_status work(struct tutti_session *session, struct tutti_error *err)
{
    struct job job = {.session = session};
    struct tutti_bounds bounds = {0};
    tutti_session_release_signals();
    enum tutti_status status = compare(&job, &bounds, err);
    if (status == TUTTI_ERR_TIMEOUT)
        session->call->exit = TUTTI_EXIT_GAVE_UP;
    tutti_cost_bound_clear(&bounds.cost);
    tutti_comparison_free(&job.comparison);
    tutti_inputs_free(&job.inputs);
    return status;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    struct settings *settings = call->settings;
    if (tutti_cli_given(call, "size"))
        settings->least_bytes = settings->most_bytes = settings->size_bytes;
    if (settings->least_bytes > settings->most_bytes && !tutti_cli_given(call, "min-bytes"))
        settings->least_bytes = settings->most_bytes;
    if (settings->least_bytes > settings->most_bytes && tutti_cli_given(call, "max-bytes"))
        return tutti_fail(err, TUTTI_ERR_INPUT, "--min-bytes is larger than --max-bytes");
    return tutti_session_run(call, work, err);
}

const struct tutti_command tutti_compare_command = {
    .name = "compare",
    .operands = "TOPOLOGY COLLECTIVE [FILE...]",
    .operand_words = tutti_collective_names,
    .summary = "set algorithms beside NCCL, the classics and the lower bound, by size",
    .description =
        "Builds every classic algorithm for the topology, and predicts for each message size the "
        "time of the best ring, the best classic, NCCL, the best of the files and the lower bound. "
        "Where "
        "there are aggregators, it shows point-to-point, one global tree and the hybrid side by "
        "side.\n"
        "A FILE may be a folder, of which the files that fit are taken. Each is costed on the "
        "TOPOLOGY given here. A size is that of the call's largest buffer.",
    .examples =
        {
            {"synth compare dgx1 allgather frontier", "A folder from synth pareto."},
            {"synth compare dgx-a100 allreduce --hosts 4", "The classics alone."},
            {"synth compare dgx1 allreduce mine.json --size 1M --latency-us 5 --mode stepwise",
             "One size, under another model."},
        },
    .groups = {{"What to compare", FLAGS, 0}, TUTTI_SOURCE_GROUP, TUTTI_MODEL_GROUP},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};
