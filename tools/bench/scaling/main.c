/* Shows that reading, verifying and lowering take time and memory in proportion to the sends. */
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "algorithms/classic.h"
#include "ir/json.h"
#include "ir/verify.h"
#include "runtime/lower/lower.h"
#include "support/array.h"
#include "support/cli.h"
#include "support/clock.h"
#include "support/json.h"
#include "topologies/source.h"

enum { SIZES = 3, REPEATS = 3, FRAME_BYTES = 1 << 16 };

struct settings {
    int ranks;
};

struct subject {
    const char *path;
    struct tutti_algorithm *algorithm;
};

static enum tutti_status load(struct subject *subject, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm = NULL;
    enum tutti_status status = tutti_algorithm_load(subject->path, &algorithm, err);
    tutti_algorithm_destroy(algorithm);
    return status;
}

static enum tutti_status verify(struct subject *subject, struct tutti_error *err)
{
    return tutti_algorithm_verify(subject->algorithm, err);
}

static enum tutti_status lower(struct subject *subject, struct tutti_error *err)
{
    struct tutti_program *program = NULL;
    struct tutti_lowering lowering = {.frame_bytes = FRAME_BYTES};
    enum tutti_status status = tutti_lower(subject->algorithm, &lowering, 0, &program, err);
    tutti_program_destroy(program);
    return status;
}

static const struct phase {
    const char *name;
    enum tutti_status (*run)(struct subject *subject, struct tutti_error *err);
} PHASES[] = {{"read and verify", load}, {"verify", verify}, {"lower one rank", lower}};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / TUTTI_NS_PER_S;
}

/* The most that has been resident since the last reset, or NaN. */
static double peak_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    double bytes = NAN;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", 6) == 0)
            bytes = 1024 * strtod(line + 6, NULL);
    if (status)
        fclose(status);
    return bytes;
}

static bool reset_peak(void)
{
    malloc_trim(0);
    FILE *control = fopen("/proc/self/clear_refs", "we");
    if (control)
        fputs("5", control);
    return control && fclose(control) == 0;
}

static enum tutti_status measure(const struct tutti_invocation *call, const struct phase *phase,
                                 struct subject *subject, struct tutti_error *err)
{
    double seconds = INFINITY, bytes = NAN;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double before = reset_peak() ? peak_bytes() : NAN, start = cpu_seconds();
        TUTTI_TRY(phase->run(subject, err));
        seconds = fmin(seconds, cpu_seconds() - start);
        bytes = fmin(bytes, peak_bytes() - before);
    }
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

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    char path[] = "/tmp/tutti-bench-scaling-XXXXXX";
    int file = mkstemp(path);
    if (file < 0)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "%s: cannot create: %s", path, strerror(errno));
    close(file);
    if (!call->json)
        printf("%-16s %6s %9s %9s %8s %8s %11s\n", "phase", "ranks", "sends", "CPU ms", "ns/send",
               "peak MiB", "bytes/send");
    enum tutti_status status = TUTTI_OK;
    for (int size = SIZES - 1; status == TUTTI_OK && size >= 0; size--) {
        struct subject subject = {path, NULL};
        status = make_allreduce((int)lround(settings->ranks / pow(10, size / 2.0)), &subject, err);
        for (size_t i = 0; status == TUTTI_OK && i < TUTTI_LENGTH(PHASES); i++)
            status = measure(call, &PHASES[i], &subject, err);
        tutti_algorithm_destroy(subject.algorithm);
    }
    unlink(path);
    return status;
}

static const struct tutti_option FLAGS[] = {
    {TUTTI_OPTION("ranks", "N", INT, struct settings, ranks, "of the largest size"), .least = 20,
     .preset = "1024"},
    {0},
};

static const struct tutti_command COMMAND = {
    .name = "tutti-bench-scaling",
    .summary = "time reading, verifying and lowering at three sizes",
    .description =
        "Reads, verifies and lowers a ring allreduce at three sizes, each with ten times "
        "the sends of the last. Prints the least CPU time and added memory of three runs.",
    .examples = {{"tutti-bench-scaling", "Up to 1,024 ranks, which is two million sends."}},
    .groups = {{"Sizes", FLAGS, 0}},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};

int main(int argc, char **argv)
{
    return tutti_cli_main(&COMMAND, argc, argv);
}
