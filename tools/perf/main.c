/* tutti-perf: times a collective over a range of sizes, and checks its results. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "ir/blocks.h"
#include "ir/json.h"
#include "ir/matrix.h"
#include "ir/maxima.h"
#include "runtime/bootstrap/launcher.h"
#include "runtime/call.h"
#include "support/array.h"
#include "support/fraction.h"
#include "support/text.h"
#include "tools/perf/listed.h"
#include "tools/perf/report.h"

#define MAX_MESSAGE_BYTES (INT64_C(1) << 40)

struct settings {
    struct tutti_job job;
    struct tutti_trial trial;
    const char *algorithm, *matrix, *type, *op;
    int64_t min_bytes, max_bytes, step_bytes;
    int factor;

    int first_type, last_type, first_op, last_op;
    bool json;
    struct tutti_block_list *list; /* of the matrix or the algorithm, or NULL */
};

/* Dashes do not count in a name, so nccl-tests' --minbytes and --warmup_iters are these too. */
static const struct tutti_option options[] = {
    {TUTTI_OPTION("algorithm", "FILE|NAME", PATH, struct settings, algorithm,
                  "run this file, loaded algorithm or classic, rather than the fastest predicted")},
    {TUTTI_OPTION("matrix", "FILE", PATH, struct settings, matrix,
                  "for alltoallv: CSV of the bytes from each row's rank to each column's")},
    {TUTTI_OPTION("min-bytes", "BYTES", SIZE, struct settings, min_bytes, "the first message size"),
     .letter = 'b', .preset = "8", .most = MAX_MESSAGE_BYTES},
    {TUTTI_OPTION("max-bytes", "BYTES", SIZE, struct settings, max_bytes,
                  "the largest message size"),
     .letter = 'e', .preset = "8M", .most = MAX_MESSAGE_BYTES},
    {TUTTI_OPTION("step-factor", "FACTOR", INT, struct settings, factor,
                  "multiply the size by this"),
     .letter = 'f', .preset = "2", .least = 2, .most = 1 << 20},
    {TUTTI_OPTION("step-bytes", "BYTES", SIZE, struct settings, step_bytes, "or add this to it"),
     .letter = 'i', .least = 1, .most = MAX_MESSAGE_BYTES},
    {TUTTI_OPTION("iters", "N", INT, struct settings, trial.iterations,
                  "timed calls for each size"),
     .letter = 'n', .preset = "20", .least = 1},
    {TUTTI_OPTION("warmup-iters", "N", INT, struct settings, trial.warmups, "calls before those"),
     .letter = 'w', .preset = "5"},
    {TUTTI_OPTION("check", "N", INT, struct settings, trial.checks,
                  "checked calls for each size, each with fresh data"),
     .letter = 'c', .preset = "1"},
    {TUTTI_OPTION("datatype", "TYPE", TEXT, struct settings, type,
                  "int8, uint8, int32, uint32, int64, uint64, f8e4m3, f8e5m2, half, bfloat16, "
                  "float, double or all"),
     .letter = 'd', .preset = "float"},
    {TUTTI_OPTION("op", "OP", TEXT, struct settings, op, "sum, prod, min, max, avg or all"),
     .letter = 'o', .preset = "sum"},
    {TUTTI_OPTION("root", "RANK", INT, struct settings, trial.root,
                  "the root; by default that of --algorithm's file, or 0"),
     .letter = 'r', .most = TUTTI_MAX_RANKS},
    {TUTTI_OPTION("skew", "PERCENT", INT, struct settings, trial.skew,
                  "how much smaller the last block is than the first, in alltoallv and its like"),
     .preset = "50", .most = 100},
    {TUTTI_OPTION("overlap", "SECONDS", SECONDS, struct settings, trial.overlap_s,
                  "start each call, sleep this long, and wait; time only the start and the wait")},
    {0},
};

static const char *const kind_names[] = {
    "broadcast",      "reduce",    "allreduce", "allgather",  "gather",  "scatter",
    "reducescatter",  "alltoall",  "barrier",   "allgatherv", "gatherv", "scatterv",
    "reducescatterv", "alltoallv", "custom",    NULL};

/* The composed kinds come in the order of the collectives that have their shapes, from allreduce.
 */
static enum tutti_status choose_kind(const char *name, struct settings *s, struct tutti_error *err)
{
    int at;
    TUTTI_TRY(
        tutti_name_choose(name, "collective", kind_names, TUTTI_LENGTH(kind_names) - 1, &at, err));
    int composed = at - TUTTI_COLLECTIVE_COUNT;
    s->trial.kind = composed < 0 ? at : TUTTI_CALL_BARRIER + composed;
    s->trial.collective = composed < 0 ? at : TUTTI_MIN(TUTTI_ALLREDUCE + composed, TUTTI_ALLTOALL);
    return TUTTI_OK;
}

/* Our names, then those of nccl-tests and other usual ones. */
static enum tutti_status choose_types(struct settings *s, struct tutti_error *err)
{
    static const struct {
        const char *name;
        enum tutti_type type;
    } aliases[] = {{"half", TUTTI_FLOAT16},       {"fp16", TUTTI_FLOAT16},
                   {"bf16", TUTTI_BFLOAT16},      {"float", TUTTI_FLOAT32},
                   {"fp32", TUTTI_FLOAT32},       {"fp64", TUTTI_FLOAT64},
                   {"double", TUTTI_FLOAT64},     {"int", TUTTI_INT32},
                   {"f8e4m3", TUTTI_FLOAT8_E4M3}, {"f8e5m2", TUTTI_FLOAT8_E5M2}};
    const char *names[TUTTI_GPU_TYPE_COUNT + TUTTI_LENGTH(aliases) + 1];
    int all = TUTTI_LENGTH(names) - 1, at;
    for (int i = 0; i < all; i++)
        names[i] =
            i < TUTTI_GPU_TYPE_COUNT ? tutti_type_name(i) : aliases[i - TUTTI_GPU_TYPE_COUNT].name;
    names[all] = "all";
    TUTTI_TRY(tutti_name_choose(s->type, "type", names, TUTTI_LENGTH(names), &at, err));
    if (at >= TUTTI_GPU_TYPE_COUNT && at < all)
        at = aliases[at - TUTTI_GPU_TYPE_COUNT].type;
    s->first_type = at == all ? 0 : at;
    s->last_type = at == all ? TUTTI_GPU_TYPE_COUNT - 1 : at;
    return TUTTI_OK;
}

static enum tutti_status choose_ops(struct settings *s, struct tutti_error *err)
{
    const char *names[TUTTI_AVG + 2];
    int all = TUTTI_AVG + 1, at;
    for (int i = 0; i < all; i++)
        names[i] = tutti_op_name(i);
    names[all] = "all";
    TUTTI_TRY(tutti_name_choose(s->op, "operator", names, TUTTI_LENGTH(names), &at, err));
    if (!tutti_kind_reduces(s->trial.kind))
        at = TUTTI_SUM;
    s->first_op = at == all ? 0 : at;
    s->last_op = at == all ? TUTTI_AVG - (s->trial.kind == TUTTI_CALL_CUSTOM) : at;
    return TUTTI_OK;
}

/* If only one end of the range of sizes was given, the other's default yields to it. */
static enum tutti_status complete_sizes(const struct tutti_invocation *call, struct settings *s,
                                        struct tutti_error *err)
{
    if (s->trial.kind == TUTTI_CALL_BARRIER)
        s->min_bytes = s->max_bytes = 0;
    else if (s->list && !tutti_cli_given(call, "min-bytes") && !tutti_cli_given(call, "max-bytes"))
        s->min_bytes = s->max_bytes = s->list->message_bytes;
    else if (!tutti_cli_given(call, "max-bytes"))
        s->max_bytes = TUTTI_MAX(s->max_bytes, s->min_bytes);
    else if (!tutti_cli_given(call, "min-bytes"))
        s->min_bytes = TUTTI_MIN(s->min_bytes, s->max_bytes);
    if (s->min_bytes > s->max_bytes)
        return tutti_fail(err, TUTTI_ERR_INPUT, "-b %" PRId64 " is more than -e %" PRId64,
                          s->min_bytes, s->max_bytes);
    return TUTTI_OK;
}

/* A file gives the root, and an agent for each aggregator that no rank hosts. Or it gives a list of
 * blocks, which the ranks run alone. */
static enum tutti_status follow_file(const struct tutti_invocation *call, struct settings *s,
                                     struct tutti_error *err)
{
    struct stat about;
    if (!s->algorithm || stat(s->algorithm, &about) || !S_ISREG(about.st_mode))
        return TUTTI_OK;
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_load_without_claims(s->algorithm, &algorithm, err));
    if (!tutti_cli_given(call, "root"))
        s->trial.root = algorithm->root;
    const struct tutti_topology *topology = algorithm->topology;
    if (algorithm->list && !s->matrix && s->trial.kind >= TUTTI_CALL_ALLTOALLV)
        s->list = tutti_block_list_retain(algorithm->list);
    if (s->job.ranks && !algorithm->list && !tutti_cli_given(call, "agents"))
        for (int i = 0; i < topology->node_count; i++)
            s->job.agents += topology->nodes[i].kind == TUTTI_NODE_AGGREGATOR &&
                             topology->nodes[i].owner == TUTTI_NONE;
    tutti_algorithm_destroy(algorithm);
    return TUTTI_OK;
}

/* Whether its blocks are the cells of a matrix, row by row. */
static bool is_matrix(const struct tutti_block_list *list)
{
    int64_t last = -1;
    for (int i = 0; i < list->count; i++) {
        const struct tutti_listed_block *block = &list->blocks[i];
        int64_t cell =
            (int64_t)block->contributors.ranks[0] * list->rank_count + block->receivers.ranks[0];
        if (cell <= last)
            return false;
        last = cell;
    }
    return !list->reduces && !list->multicasts;
}

/* A matrix counts bytes. So does a list that reduces nothing, unless a type was asked for. */
static enum tutti_status choose_list(const struct tutti_invocation *call, struct settings *s,
                                     struct tutti_error *err)
{
    bool is_custom = s->trial.kind == TUTTI_CALL_CUSTOM,
         has_type = tutti_cli_given(call, "datatype");
    if (s->matrix && s->trial.kind != TUTTI_CALL_ALLTOALLV)
        return tutti_fail(err, TUTTI_ERR_INPUT, "--matrix is only for alltoallv");
    if (s->matrix)
        TUTTI_TRY(tutti_matrix_load(s->matrix, s->job.ranks, &s->list, err));
    if (!s->list)
        return is_custom ? tutti_fail(err, TUTTI_ERR_INPUT,
                                      "custom needs --algorithm, with a file whose collective is a "
                                      "list of blocks")
                         : TUTTI_OK;
    if (!is_custom && !is_matrix(s->list))
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s is for no matrix: run it as 'custom'",
                          s->algorithm);
    if (!is_custom && (has_type || tutti_cli_given(call, "skew")))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "a matrix gives each block's bytes, and takes no --%s",
                          has_type ? "datatype" : "skew");
    if (s->list->message_bytes > MAX_MESSAGE_BYTES)
        return tutti_fail(err, TUTTI_ERR_INPUT, "a rank's blocks add up to more than 1 TiB");
    if (!s->job.ranks && !tutti_launcher_is_present())
        s->job.ranks = s->list->rank_count;
    s->trial.list = s->list;
    s->trial.list_unit = s->list->message_bytes;
    for (int i = 0; is_custom && i < s->list->count; i++)
        s->trial.list_unit = (int64_t)tutti_gcd(s->trial.list_unit, s->list->blocks[i].bytes);
    if (!has_type && (!s->list->reduces || s->trial.list_unit % sizeof(float)))
        s->type = "uint8";
    return TUTTI_OK;
}

static int64_t next_size(const struct settings *s, int64_t bytes)
{
    return s->step_bytes ? bytes + s->step_bytes : TUTTI_MAX(bytes * s->factor, 1);
}

static enum tutti_status sweep_sizes(struct tutti_bench *bench, const struct settings *s,
                                     struct tutti_trial trial, struct tutti_report *report,
                                     struct tutti_error *err)
{
    const struct tutti_member *member = bench->member;
    size_t blocks = tutti_collective_message_blocks(trial.collective, member->ranks);
    for (int64_t bytes = s->min_bytes; bytes <= s->max_bytes; bytes = next_size(s, bytes)) {
        trial.count = trial.list ? tutti_listed_count(&trial, bytes)
                                 : bytes / blocks / tutti_type_bytes(trial.type);
        struct tutti_outcome outcomes[2] = {0};
        for (int in_place = !trial.list; in_place >= 0; in_place--) {
            trial.in_place = in_place;
            TUTTI_TRY(tutti_trial_run(bench, &trial, &outcomes[in_place], err));
        }
        if (member->rank != 0)
            continue;
        /* The header waits for the first result, so that a refused call prints nothing but its
         * reason. */
        if (bytes == s->min_bytes && (int)trial.type == s->first_type &&
            (int)trial.op == s->first_op)
            tutti_report_open(report, &trial);
        TUTTI_TRY(
            tutti_report_row(report, &trial, outcomes, tutti_comm_last_call(member->comm), err));
    }
    return TUTTI_OK;
}

static enum tutti_status sweep(struct tutti_bench *bench, const struct settings *s,
                               struct tutti_error *err)
{
    struct tutti_member *member = bench->member;
    struct tutti_report report = {.json = s->json, .ranks = member->ranks, .device = s->job.device};
    struct tutti_trial trial = s->trial;
    for (trial.type = s->first_type; (int)trial.type <= s->last_type; trial.type++)
        for (trial.op = s->first_op; (int)trial.op <= s->last_op; trial.op++)
            TUTTI_TRY(sweep_sizes(bench, s, trial, &report, err));
    if (member->rank == 0)
        tutti_report_close(&report, &s->trial);
    if (report.wrong)
        return tutti_fail(err, TUTTI_ERR_INVALID, "%" PRIu64 " elements were wrong", report.wrong);
    return TUTTI_OK;
}

static enum tutti_status work(struct tutti_member *member, const void *context,
                              struct tutti_error *err)
{
    const struct settings *s = context;
    if (s->trial.root >= member->ranks)
        return tutti_fail(err, TUTTI_ERR_INPUT, "root %d is out of range for %d ranks",
                          s->trial.root, member->ranks);
    if (s->list && s->list->rank_count != member->ranks)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s is for %d ranks, and there are %d",
                          s->matrix ? s->matrix : s->algorithm, s->list->rank_count, member->ranks);
    if (s->algorithm)
        TUTTI_TRY(tutti_job_status(tutti_comm_use(member->comm, s->algorithm), err));
    struct tutti_bench bench;
    enum tutti_status status = tutti_bench_open(&bench, member, s->max_bytes, err);
    if (status == TUTTI_OK)
        status = sweep(&bench, s, err);
    tutti_bench_close(&bench);
    return status;
}

static enum tutti_status complete_settings(const struct tutti_invocation *call, struct settings *s,
                                           struct tutti_error *err)
{
    s->json = call->json;
    TUTTI_TRY(choose_kind(call->operands[0], s, err));
    TUTTI_TRY(follow_file(call, s, err));
    TUTTI_TRY(choose_list(call, s, err));
    TUTTI_TRY(choose_types(s, err));
    TUTTI_TRY(choose_ops(s, err));
    return complete_sizes(call, s, err);
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    struct settings *s = call->settings;
    enum tutti_status status = complete_settings(call, s, err);
    if (status == TUTTI_OK)
        status = tutti_job_conclude(call, tutti_job_run(&s->job, work, s, err));
    tutti_block_list_release(s->list);
    return status;
}

static const struct tutti_command command = {
    .name = "tutti-perf",
    .operands = "COLLECTIVE",
    .operand_words = kind_names,
    .summary = "time a collective and check its results",
    .description =
        "Runs the collective out of place and in place at each size, which is that of its largest "
        "buffer. Times are the slowest rank's. Checked calls get data that depends on rank, "
        "position and iteration, and poisoned outputs.\n"
        "A --matrix, and the custom collective of an --algorithm file, run out of place at their "
        "own size, unless -b or -e scales them. Without a launcher they imply --ranks.\n"
        "With --ranks it starts the ranks itself; otherwise start it once for each rank, with "
        "mpirun, srun or torchrun.",
    .examples = {{"tutti-perf allreduce --ranks 4", "four local ranks, 8 bytes to 8 MiB"},
                 {"tutti-perf allgather --ranks 8 --algorithm allgather.json -b 1M -e 1M",
                  "one file at one size"},
                 {"tutti-perf alltoallv --matrix experts.csv", "the bytes of a table"},
                 {"mpirun -n 16 tutti-perf alltoall --device cuda -d half", "a launcher's job"}},
    .groups = {{"Calls", options, 0}, {"Job", tutti_job_options, offsetof(struct settings, job)}},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};

int main(int argc, char **argv)
{
    return tutti_cli_main(&command, argc, argv);
}
