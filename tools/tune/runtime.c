/* tutti-tune runtime: one study of tutti-perf for each collective and size. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "algorithms/classic.h"
#include "runtime/select/catalogue.h"
#include "support/array.h"
#include "support/file.h"
#include "support/random.h"
#include "support/text.h"
#include "tools/job/job.h"
#include "tools/tune/study.h"
#include "tools/tune/table.h"
#include "topologies/source.h"

struct settings {
    struct tutti_tune_settings tune;
    struct tutti_job job;
    const char *output, *algorithms, *type;
    int64_t least_bytes, most_bytes;
    int factor, iterations;
};

#define OPTION(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct settings, field, help)

static const struct tutti_option FLAGS[] = {
    {OPTION("output", "DIR", PATH, output, "the folder of algorithms, which gets tuning.json"),
     .letter = 'o'},
    {OPTION("algorithms", "PATHS", PATH, algorithms,
            "the files to choose among (default: TUTTI_ALGORITHMS, or else DIR)")},
    {OPTION("min-bytes", "BYTES", SIZE, least_bytes, "the first message size"), .letter = 'b',
     .preset = "1K", .least = 1},
    {OPTION("max-bytes", "BYTES", SIZE, most_bytes, "the largest"), .letter = 'e', .preset = "4M",
     .least = 1},
    {OPTION("step-factor", "FACTOR", INT, factor,
            "between sizes; each stands for the range around it"),
     .letter = 'f', .preset = "16", .least = 2},
    {OPTION("iters", "N", INT, iterations,
            "timed calls in a run (default: from 5 to 200, by size)"),
     .letter = 'n', .least = 1},
    {OPTION("datatype", "TYPE", TEXT, type, "as for tutti-perf"), .letter = 'd', .preset = "float"},
    {0},
};

enum variable { ALGORITHM, PROTOCOL, LANES, SLICE_BYTES };
enum { MOST_WORDS = 256, LEAST_SLICE_BYTES = 1 << 10, MOST_SLICE_BYTES = 1 << 20 };

struct tuning {
    const struct settings *settings;
    struct tutti_select_catalogue catalogue;
    struct tutti_tune_session session;
    struct tutti_routes *probe; /* a small machine, on which to ask a classic if it has a form */
    char perf[PATH_MAX], table[PATH_MAX];
    char *files; /* "TUTTI_ALGORITHMS=..." for the present collective */
};

/* One collective at one size. */
struct task {
    enum tutti_collective collective;
    int64_t bytes;
    struct tutti_space space;
    char *words[MOST_WORDS], numbers[2][24], flags[8][64], label[64];
};

static bool has_form(const struct tuning *tuning, const struct tutti_engine *classic,
                     enum tutti_collective collective)
{
    struct tutti_algorithm *algorithm = NULL;
    enum tutti_status status = classic->build_fixed(
        &(struct tutti_problem){tuning->probe, collective, .root = 0}, NULL, &algorithm, NULL);
    tutti_algorithm_destroy(algorithm);
    return status != TUTTI_ERR_UNSUPPORTED;
}

/* While the job's size is unknown, `ranks` is 0 and the list has only the default. */
static json_t *list_algorithms(const struct tuning *tuning, enum tutti_collective collective,
                               int ranks)
{
    json_t *names = json_pack("[n]");
    for (const struct tutti_engine *const *classic = tutti_classics; ranks && *classic; classic++)
        if (has_form(tuning, *classic, collective))
            tutti_json_append(&names, json_string((*classic)->name));
    for (size_t i = 0; i < tuning->catalogue.count && json_array_size(names) < TUTTI_MAX_VALUES;
         i++) {
        const struct tutti_entry *entry = tuning->catalogue.entries[i];
        if (entry->collective == collective && entry->root == 0 &&
            entry->members->rank_count == ranks &&
            strlen(entry->name) < sizeof((struct tutti_tuning_rule){0}).algorithm)
            tutti_json_append(&names, json_string(entry->name));
    }
    return names;
}

static json_t *list_powers(int64_t least, int64_t most)
{
    json_t *values = json_pack("[n]");
    for (int64_t value = least; value <= most; value *= 2)
        tutti_json_append(&values, json_integer(value));
    return values;
}

static enum tutti_status make_space(const struct tuning *tuning, struct task *task, int ranks,
                                    struct tutti_error *err)
{
    bool is_cuda = tuning->settings->job.device == TUTTI_DEVICE_CUDA;
    static const char *const names[] = {[ALGORITHM] = "TUTTI_ALGORITHM",
                                        [PROTOCOL] = "TUTTI_PROTOCOL",
                                        [LANES] = "TUTTI_LANES",
                                        [SLICE_BYTES] = "TUTTI_SLICE_BYTES"};
    /* In the order of enum tutti_protocol, so that a position in this list is that enum's value. */
    json_t *protocols = json_pack("[n]");
    for (int protocol = TUTTI_PROTOCOL_AUTO + 1; protocol <= TUTTI_PROTOCOL_DIRECT; protocol++)
        tutti_json_append(&protocols, json_string(tutti_protocol_name(protocol)));
    json_t *values[] = {
        [ALGORITHM] = list_algorithms(tuning, task->collective, ranks),
        [PROTOCOL] = protocols,
        [LANES] = list_powers(1, is_cuda ? TUTTI_MAX_LANES : 4),
        [SLICE_BYTES] = list_powers(LEAST_SLICE_BYTES, TUTTI_MIN(task->bytes, MOST_SLICE_BYTES)),
    };
    tutti_space_free(&task->space);
    enum tutti_status status = TUTTI_OK;
    for (size_t i = 0; i < TUTTI_LENGTH(names); i++) {
        if (status == TUTTI_OK)
            status = tutti_space_add(&task->space, names[i], values[i], err);
        json_decref(values[i]);
    }
    return status;
}

/* The launcher's words, then those for env(1). Returns where those start. */
static int make_words(struct tuning *tuning, struct task *task)
{
    const struct tutti_invocation *call = tuning->session.call;
    const struct settings *settings = tuning->settings;
    int count = call->operand_count - call->dashes_at, launcher_count = count;
    memcpy(task->words, call->operands + call->dashes_at, count * sizeof *task->words);
    int iterations = settings->iterations
                         ? settings->iterations
                         : (int)TUTTI_MIN(TUTTI_MAX((8 << 20) / task->bytes, 5), 200);
    snprintf(task->numbers[0], sizeof *task->numbers, "%" PRId64, task->bytes);
    snprintf(task->numbers[1], sizeof *task->numbers, "%d", iterations);
    const char *words[] = {tuning->files,
                           tuning->perf,
                           tutti_collective_name(task->collective),
                           "--json",
                           "-b",
                           task->numbers[0],
                           "-e",
                           task->numbers[0],
                           "-n",
                           task->numbers[1],
                           "-w",
                           "2",
                           "-d",
                           settings->type};
    memcpy(task->words + count, words, sizeof words);
    count += TUTTI_LENGTH(words);
    /* The job's options go on as they were typed. All are numbers or choices. */
    for (size_t i = 0; tutti_job_options[i].name && i < TUTTI_LENGTH(task->flags); i++) {
        const struct tutti_option *option = &tutti_job_options[i];
        int value = *(const int *)((const char *)&settings->job + option->offset);
        if (!tutti_cli_given(call, option->name))
            continue;
        if (option->choices)
            snprintf(task->flags[i], sizeof *task->flags, "--%s=%s", option->name,
                     option->choices[value]);
        else
            snprintf(task->flags[i], sizeof *task->flags, "--%s=%d", option->name, value);
        task->words[count++] = task->flags[i];
    }
    return launcher_count;
}

static uint32_t number_at(const struct tutti_study *study, enum variable variable)
{
    const char *value = tutti_tune_config_value(study->space, study->tuned.config, variable);
    return value ? (uint32_t)strtoul(value, NULL, 10) : 0;
}

/* The rule for a measured size covers all sizes that are nearer to it, by ratio, than to the next
 * measured size on either side. */
static struct tutti_tuning_rule rule_of(const struct tuning *tuning, const struct task *task,
                                        const struct tutti_study *study)
{
    const struct settings *settings = tuning->settings;
    double reach = sqrt(settings->factor), bytes = (double)task->bytes;
    struct tutti_tuning_rule rule = {
        .collective = task->collective,
        .ranks = study->default_run.timings.ranks,
        .device = (int)settings->job.device,
        .min_bytes = floor(bytes / settings->factor * reach) + 1,
        .max_bytes = floor(bytes * reach),
        .preference = {.lanes = number_at(study, LANES),
                       .slice_bytes = number_at(study, SLICE_BYTES)},
    };
    const char *algorithm = tutti_tune_config_value(study->space, study->tuned.config, ALGORITHM);
    snprintf(rule.algorithm, sizeof rule.algorithm, "%s", algorithm ? algorithm : "");
    if (tutti_tune_config_value(study->space, study->tuned.config, PROTOCOL))
        rule.preference.protocol = study->tuned.config.choices[PROTOCOL];
    return rule;
}

static enum tutti_status run_task(struct tuning *tuning, struct task *task, struct tutti_error *err)
{
    snprintf(task->label, sizeof task->label, "%s %s", tutti_collective_name(task->collective),
             tutti_size_format((double)task->bytes).text);
    struct tutti_study study = {.session = &tuning->session,
                                .label = task->label,
                                .space = &task->space,
                                .words = task->words,
                                .uses_env = true,
                                .env_at = make_words(tuning, task)};
    for (size_t i = 0; i < tuning->catalogue.count; i++)
        study.salt += tuning->catalogue.entries[i]->program_digest;
    TUTTI_TRY(make_space(tuning, task, 0, err));
    TUTTI_TRY(tutti_study_begin(&study, err));
    TUTTI_TRY(make_space(tuning, task, study.default_run.timings.ranks, err));
    json_t *facts = json_pack("{sssI}", "collective", tutti_collective_name(task->collective),
                              "bytes", (json_int_t)task->bytes);
    TUTTI_TRY(tutti_study_tune(&study, facts, err));
    struct tutti_tuning_rule rule = rule_of(tuning, task, &study);
    return tutti_tune_table_update(tuning->table, &rule, err);
}

/* The runs are given the collective's files and not their folder, so that a tuning table in the
 * folder cannot affect the measurements. */
static enum tutti_status list_files(struct tuning *tuning, enum tutti_collective collective,
                                    struct tutti_error *err)
{
    size_t length = 0;
    free(tuning->files);
    tuning->files = NULL;
    FILE *stream = open_memstream(&tuning->files, &length);
    const char *separator = "";
    if (stream)
        fputs("TUTTI_ALGORITHMS=", stream);
    for (size_t i = 0; stream && i < tuning->catalogue.count; i++) {
        const struct tutti_entry *entry = tuning->catalogue.entries[i];
        if (entry->collective == collective && entry->root == 0) {
            fprintf(stream, "%s%s", separator, entry->path);
            separator = ":";
        }
    }
    return stream && fclose(stream) == 0 && tuning->files
               ? TUTTI_OK
               : tutti_fail_memory(err, "listing algorithms");
}

static int count_sizes(const struct settings *settings)
{
    int count = 1;
    for (int64_t bytes = settings->least_bytes; bytes <= settings->most_bytes / settings->factor;
         bytes *= settings->factor)
        count++;
    return count;
}

static enum tutti_status tune_collective(struct tuning *tuning, enum tutti_collective collective,
                                         struct tutti_error *err)
{
    enum tutti_status status = list_files(tuning, collective, err);
    int64_t bytes = tuning->settings->least_bytes;
    for (int i = 0; status == TUTTI_OK && i < count_sizes(tuning->settings); i++) {
        bytes *= i ? tuning->settings->factor : 1;
        struct task task = {.collective = collective, .bytes = bytes};
        status = run_task(tuning, &task, err);
        tutti_space_free(&task.space);
    }
    return status;
}

/* tutti-perf lies beside this program, installed or not. */
static enum tutti_status prepare(struct tuning *tuning, struct tutti_error *err)
{
    const struct settings *settings = tuning->settings;
    char own[PATH_MAX];
    if (!realpath("/proc/self/exe", own))
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot find tutti-perf: %s", strerror(errno));
    snprintf(tuning->perf, sizeof tuning->perf, "%.*s/tutti-perf", (int)(strrchr(own, '/') - own),
             own);
    snprintf(tuning->table, sizeof tuning->table, "%s/tuning.json", settings->output);
    TUTTI_TRY(tutti_folder_create(settings->output, err));
    const char *paths =
        settings->algorithms ? settings->algorithms : tutti_environment("TUTTI_ALGORITHMS");
    TUTTI_TRY(
        tutti_select_catalogue_read(&tuning->catalogue, paths ? paths : settings->output, err));
    struct tutti_topology *topology;
    TUTTI_TRY(tutti_topology_open("switch:4", NULL, &topology, err));
    enum tutti_status status = tutti_routes_create(topology, &tuning->probe, err);
    tutti_topology_release(topology);
    return status;
}

static enum tutti_status check_settings(const struct tutti_invocation *call, unsigned *collectives,
                                        struct tutti_error *err)
{
    struct settings *settings = call->settings;
    for (int i = 0; i < call->dashes_at; i++) {
        enum tutti_collective collective;
        TUTTI_TRY(tutti_collective_parse(call->operands[i], &collective, err));
        *collectives |= 1U << collective;
    }
    if (!*collectives)
        *collectives = (1U << TUTTI_COLLECTIVE_COUNT) - 1;
    if (!settings->output)
        return tutti_fail(err, TUTTI_ERR_INPUT, "give the folder for the table with -o DIR");
    if (!settings->job.ranks && call->dashes_at == call->operand_count)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "give --ranks N, or after -- the launcher that starts a job");
    if (call->operand_count - call->dashes_at > MOST_WORDS / 2)
        return tutti_fail(err, TUTTI_ERR_INPUT, "the launcher has more than %d words",
                          MOST_WORDS / 2);
    if (!tutti_cli_given(call, "min-bytes"))
        settings->least_bytes = TUTTI_MIN(settings->least_bytes, settings->most_bytes);
    if (settings->least_bytes > settings->most_bytes && tutti_cli_given(call, "max-bytes"))
        return tutti_fail(err, TUTTI_ERR_INPUT, "-b is more than -e");
    return TUTTI_OK;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    unsigned collectives = 0;
    TUTTI_TRY(check_settings(call, &collectives, err));
    struct tuning tuning = {.settings = call->settings};
    int studies = __builtin_popcount(collectives) * count_sizes(tuning.settings);
    enum tutti_status status = prepare(&tuning, err);
    if (status == TUTTI_OK) {
        status = tutti_tune_session_open(&tuning.session, call, tuning.table, studies, err);
        for (int i = 0; status == TUTTI_OK && i < TUTTI_COLLECTIVE_COUNT; i++)
            if (collectives >> i & 1)
                status = tune_collective(&tuning, (enum tutti_collective)i, err);
        status = tutti_tune_session_close(&tuning.session, status, err);
    }
    tutti_select_catalogue_clear(&tuning.catalogue);
    tutti_routes_destroy(tuning.probe);
    free(tuning.files);
    return status;
}

const struct tutti_command tutti_tune_runtime_command = {
    .name = "runtime",
    .operands = "[COLLECTIVE...]",
    .operand_words = tutti_collective_names,
    .summary = "tune libtutti's algorithm, protocol, lanes and slice size, and write its table",
    .description =
        "For each collective (all eight unless some are named) and each size, measures "
        "configurations with tutti-perf, and adds the winner to DIR/tuning.json. libtutti reads "
        "that with the folder's algorithms.\n"
        "With --ranks each run starts its own ranks. Otherwise put after -- the words that start a "
        "job, such as srun -N 4; tutti-perf is added to them.",
    .examples = {{"tutti-tune runtime allreduce --ranks 8 --device cuda -o algorithms",
                  "One collective on this machine's GPUs."},
                 {"tutti-tune runtime -o algorithms -e 64M --timeout 1h -- mpirun -n 16",
                  "All of them on a cluster, within an hour."}},
    .groups = {{"What to tune", FLAGS, 0},
               {"Search", tutti_tune_flags, 0},
               {"Job", tutti_job_options, offsetof(struct settings, job)}},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};
