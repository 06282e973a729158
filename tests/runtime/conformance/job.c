#include "tests/runtime/conformance/job.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/comm/comm.h"
#include "tests/common/fixtures.h"

#define MOST_SETTINGS 32

/* In memory that a job's processes share. */
struct common {
    pthread_barrier_t has_id;
    struct tutti_unique_id id;
    struct member {
        struct rank rank;
        struct common *common;
        pthread_t thread;
        pid_t process;
    } members[];
};

bool rank_fail(struct rank *rank, const char *format, ...)
{
    size_t used = strlen(rank->failure);
    if (used)
        used += snprintf(rank->failure + used, sizeof rank->failure - used, "\n    in ");
    va_list arguments;
    va_start(arguments, format);
    if (used < sizeof rank->failure)
        vsnprintf(rank->failure + used, sizeof rank->failure - used, format, arguments);
    va_end(arguments);
    return false;
}

bool rank_expect(struct rank *rank, enum tutti_result result, enum tutti_result expected,
                 const char *words, const char *call)
{
    if (result == expected && (result == TUTTI_SUCCESS || strstr(tutti_last_error(), words)))
        return true;
    return rank_fail(rank, "%s: expected %s '%s', got %s '%s'", call, tutti_result_name(expected),
                     words, tutti_result_name(result), result ? tutti_last_error() : "");
}

void *rank_allocate(struct rank *rank, size_t bytes)
{
    const struct device *device = rank->job->platform->device;
    void *memory = device ? device->allocate(rank, bytes ? bytes : 1) : malloc(bytes ? bytes : 1);
    if (!memory)
        abort();
    return memory;
}

void rank_release(struct rank *rank, void *memory)
{
    const struct device *device = rank->job->platform->device;
    if (device && memory)
        device->release(rank, memory);
    else
        free(memory);
}

void rank_copy(struct rank *rank, void *to, const void *from, size_t bytes)
{
    const struct device *device = rank->job->platform->device;
    if (device)
        device->copy(rank, to, from, bytes);
    else
        memcpy(to, from, bytes);
}

static void keep_line(void *context, enum tutti_log_level level, const char *line)
{
    (void)level;
    struct rank *rank = context;
    size_t used = strlen(rank->log);
    snprintf(rank->log + used, sizeof rank->log - used, "%s\n", line);
}

enum tutti_result rank_connect(struct rank *rank, const char *setting)
{
    const struct job *job = rank->job;
    const struct platform *platform = job->platform;
    const char *settings[MOST_SETTINGS] = {"TUTTI_TIMEOUT=120", "TUTTI_ALGORITHMS="};
    size_t count = 2;
    for (const char *const *at = platform->settings; at && *at; at++)
        settings[count++] = *at;
    if (platform->setting_of && platform->setting_of(rank->number))
        settings[count++] = platform->setting_of(rank->number);
    for (const char *const *at = job->settings; at && *at; at++)
        settings[count++] = *at;
    settings[count] = setting;

    struct tutti_config config = TUTTI_CONFIG_INIT;
    config.rank = rank->number;
    config.ranks = job->ranks;
    config.agents = job->agents;
    config.device = platform->device ? platform->device->kind : TUTTI_DEVICE_HOST;
    config.device_index = rank->device_index;
    config.unique_id = &rank->id;
    config.log = keep_line;
    config.context = rank;
    config.settings = settings;
    return tutti_comm_create_with(&config, platform->device ? platform->device->ops : NULL,
                                  &rank->comm);
}

static bool run_body(struct rank *rank)
{
    if (!rank->job->unconnected)
        REQUIRE_SUCCESS(rank, rank_connect(rank, NULL));
    if (rank->number < rank->ranks)
        return rank->job->body(rank);
    REQUIRE_SUCCESS(rank, tutti_comm_serve(rank->comm));
    return true;
}

/* Rank 0 makes the id, so that the test's own process has no thread when it forks. */
static void *run_member(void *argument)
{
    struct member *member = argument;
    struct rank *rank = &member->rank;
    const struct device *device = rank->job->platform->device;
    if (rank->number == 0)
        rank_expect(rank, tutti_unique_id_create(&member->common->id), TUTTI_SUCCESS, "", "id");
    pthread_barrier_wait(&member->common->has_id);
    rank->id = member->common->id;
    if (device)
        device->open(rank);
    if (!run_body(rank)) {
        rank_fail(rank, "the body");
        tutti_comm_abort(rank->comm);
    }
    tutti_comm_destroy(rank->comm);
    if (device)
        device->close(rank);
    return NULL;
}

static void start_member(struct member *member)
{
    if (!member->rank.job->platform->processes) {
        assert_int_equal(pthread_create(&member->thread, NULL, run_member, member), 0);
        return;
    }
    pid_t process = fork();
    assert_true(process >= 0);
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGSEGV, SIG_DFL); /* cmocka's handler would carry on with the tests */
        signal(SIGBUS, SIG_DFL);
        run_member(member);
        _exit(0);
    }
    member->process = process;
}

static void join_member(struct member *member)
{
    int status = 0;
    if (!member->process)
        pthread_join(member->thread, NULL);
    else if (waitpid(member->process, &status, 0) < 0 ||
             status != (member->rank.dies ? SIGKILL : 0))
        rank_fail(&member->rank, "its process ended with status %#x", status);
}

void job_run(const struct job *job)
{
    int members = job->ranks + job->agents, failures = 0;
    size_t bytes = sizeof(struct common) + members * sizeof(struct member);
    struct common *common =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(common != MAP_FAILED);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&common->has_id, &shared, members);
    setenv("TUTTI_SOCKET_IFNAME", "lo", false);
    setenv("XDG_CACHE_HOME", test_path("cache"), false);
    struct rlimit descriptors; /* which ranks that are threads must share */
    getrlimit(RLIMIT_NOFILE, &descriptors);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    fflush(NULL);

    for (int i = 0; i < members; i++) {
        common->members[i] = (struct member){
            .rank = {.job = job, .number = i, .ranks = job->ranks, .device_index = -1},
            .common = common};
        start_member(&common->members[i]);
    }
    for (int i = 0; i < members; i++) {
        join_member(&common->members[i]);
        if (common->members[i].rank.failure[0]) {
            print_error("rank %d of %d: %s\n", i, job->ranks, common->members[i].rank.failure);
            failures++;
        }
    }
    munmap(common, bytes);
    assert_int_equal(failures, 0);
}
