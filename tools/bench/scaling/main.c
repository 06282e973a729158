/* Shows that reading, verifying and lowering take time and memory in proportion to the sends. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "algorithms/classic.h"
#include "ir/json.h"
#include "ir/verify.h"
#include "runtime/lower/lower.h"
#include "runtime/select/entry.h"
#include "runtime/select/mapping.h"
#include "support/array.h"
#include "support/cli.h"
#include "support/json.h"
#include "tools/bench/scaling/measure.h"
#include "topologies/source.h"

enum { SIZES = 3, HOST_RANKS = 8, FRAME_BYTES = 1 << 16 };

struct settings {
    int ranks;
    const char *file;
    bool plans;
};

struct subject {
    const char *path;
    struct tutti_algorithm *algorithm;
};

static enum tutti_status load(void *context, struct tutti_error *err)
{
    const struct subject *subject = context;
    struct tutti_algorithm *algorithm = NULL;
    enum tutti_status status = tutti_algorithm_load_compact(subject->path, &algorithm, err);
    tutti_algorithm_destroy(algorithm);
    return status;
}

static enum tutti_status verify(void *context, struct tutti_error *err)
{
    const struct subject *subject = context;
    return tutti_algorithm_verify(subject->algorithm, err);
}

static enum tutti_status lower(void *context, struct tutti_error *err)
{
    const struct subject *subject = context;
    struct tutti_program *program = NULL;
    struct tutti_lowering lowering = {.frame_bytes = FRAME_BYTES};
    enum tutti_status status = tutti_lower(subject->algorithm, &lowering, 0, &program, err);
    tutti_program_destroy(program);
    return status;
}

/* Maps the file's ranks onto hosts of eight GPUs that it does not name. */
static enum tutti_status map_ranks(const struct tutti_topology *members, struct tutti_error *err)
{
    int ranks = members->rank_count, *endpoints = tutti_array_create(ranks, sizeof *endpoints);
    struct tutti_identity *identities = tutti_array_create(ranks, sizeof *identities);
    for (int rank = 0; identities && rank < ranks; rank++) {
        struct tutti_identity *own = &identities[rank];
        *own = (struct tutti_identity){.machine = rank / HOST_RANKS, .index = rank % HOST_RANKS};
        snprintf(own->host, sizeof own->host, "node%d", rank / HOST_RANKS);
        snprintf(own->device, sizeof own->device, "0000:1%d:00.0", rank % HOST_RANKS);
    }
    enum tutti_fit fit;
    enum tutti_status status =
        endpoints && identities
            ? tutti_map_ranks(members, &(struct tutti_rank_set){identities, .ranks = ranks},
                              endpoints, &fit, err)
            : tutti_fail_memory(err, "describing a job");
    free(endpoints);
    free(identities);
    return status;
}

/* What a rank does with a file that no index describes. */
static enum tutti_status load_and_lower(void *context, struct tutti_error *err)
{
    struct subject own = {((const struct subject *)context)->path, NULL};
    struct tutti_entry *entry;
    TUTTI_TRY(tutti_algorithm_load_without_claims(own.path, &own.algorithm, err));
    TUTTI_TRY(tutti_entry_create(own.algorithm, own.path, &entry, err));
    enum tutti_status status = map_ranks(entry->members, err);
    if (status == TUTTI_OK)
        status = lower(&own, err);
    tutti_entry_release(entry);
    return status;
}

static const struct phase {
    const char *name;
    enum tutti_status (*run)(void *subject, struct tutti_error *err);
} PHASES[] = {{"read and verify", load},
              {"verify", verify},
              {"lower one rank", lower},
              {"load and lower", load_and_lower}};

static enum tutti_status measure(const struct tutti_invocation *call, const struct phase *phase,
                                 struct subject *subject, struct tutti_error *err)
{
    struct tutti_bench_use use;
    TUTTI_TRY(tutti_bench_measure(phase->run, subject, &use, err));
    double seconds = use.seconds, bytes = use.bytes;
    int ranks = subject->algorithm->topology->rank_count;
    double sends = (double)subject->algorithm->send_count;
    if (call->json)
        return tutti_cli_print_json(json_pack("{sssisosfso}", "phase", phase->name, "ranks", ranks,
                                              "sends", tutti_json_number(sends), "cpu_s", seconds,
                                              "peak_bytes", tutti_json_number(bytes)),
                                    err);
    printf("%-16s %6d %9.0f %9.1f %8.0f %8.1f %11.1f\n", phase->name, ranks, sends, 1e3 * seconds,
           1e9 * seconds / sends, bytes / (1 << 20), bytes / sends);
    return TUTTI_OK;
}

static enum tutti_status make_allreduce(int ranks, struct subject *subject, struct tutti_error *err)
{
    char source[32];
    snprintf(source, sizeof source, "switch:%d", ranks);
    struct tutti_topology *topology;
    struct tutti_routes *routes = NULL;
    TUTTI_TRY(tutti_topology_open(source, NULL, &topology, err));
    enum tutti_status status = tutti_routes_create(topology, &routes, err);
    if (status == TUTTI_OK)
        status = tutti_engine_ring.build_fixed(
            &(struct tutti_problem){routes, TUTTI_ALLREDUCE, .root = 0}, NULL, &subject->algorithm,
            err);
    tutti_routes_destroy(routes);
    tutti_topology_release(topology);
    return status == TUTTI_OK ? tutti_algorithm_save(subject->algorithm, subject->path, err)
                              : status;
}

/* Destroys the subject's algorithm. `status` is that of making it. */
static enum tutti_status measure_phases(const struct tutti_invocation *call,
                                        enum tutti_status status, struct subject *subject,
                                        struct tutti_error *err)
{
    for (size_t i = 0; status == TUTTI_OK && i < TUTTI_LENGTH(PHASES); i++)
        status = measure(call, &PHASES[i], subject, err);
    tutti_algorithm_destroy(subject->algorithm);
    return status;
}

static enum tutti_status measure_rings(const struct tutti_invocation *call, int most_ranks,
                                       struct tutti_error *err)
{
    char path[] = "/tmp/tutti-bench-scaling-XXXXXX";
    int file = mkstemp(path);
    if (file < 0)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "%s: cannot create: %s", path, strerror(errno));
    close(file);
    enum tutti_status status = TUTTI_OK;
    for (int size = SIZES - 1; status == TUTTI_OK && size >= 0; size--) {
        struct subject subject = {path, NULL};
        int ranks = (int)lround(most_ranks / pow(10, size / 2.0));
        status = measure_phases(call, make_allreduce(ranks, &subject, err), &subject, err);
    }
    unlink(path);
    return status;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    if (settings->plans)
        return tutti_bench_planning(call, settings->ranks, err);
    if (!call->json)
        printf("%-16s %6s %9s %9s %8s %8s %11s\n", "phase", "ranks", "sends", "CPU ms", "ns/send",
               "peak MiB", "bytes/send");
    if (!settings->file)
        return measure_rings(call, settings->ranks, err);
    struct subject subject = {settings->file, NULL};
    return measure_phases(call, tutti_algorithm_load_compact(subject.path, &subject.algorithm, err),
                          &subject, err);
}

static const struct tutti_option FLAGS[] = {
    {TUTTI_OPTION("ranks", "N", INT, struct settings, ranks, "of the largest size"), .least = 20,
     .preset = "1024"},
    {TUTTI_OPTION("file", "FILE", PATH, struct settings, file,
                  "this algorithm, in place of the rings")},
    {TUTTI_OPTION("planning", NULL, FLAG, struct settings, plans,
                  "time one rank's planning of each collective with no files")},
    {0},
};

static const struct tutti_command COMMAND = {
    .name = "tutti-bench-scaling",
    .summary = "time reading, verifying and lowering at three sizes",
    .description =
        "Reads, verifies and lowers a ring allreduce at three sizes, each with ten times "
        "the sends of the last. Prints the least CPU time and added memory of three runs.",
    .examples = {{"tutti-bench-scaling", "Up to 1,024 ranks, which is two million sends."},
                 {"tutti-bench-scaling --planning --ranks 25600",
                  "Planning in jobs of 256, 2,560 and 25,600 ranks."}},
    .groups = {{"Options", FLAGS, 0}},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};

int main(int argc, char **argv)
{
    return tutti_cli_main(&COMMAND, argc, argv);
}
