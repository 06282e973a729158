#include "tests/runtime/network/drill.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/call.h"

#define HANG_S 120

/* In memory that the processes share. */
static struct common {
    pthread_barrier_t start;
    struct tutti_unique_id id;
    struct outcome outcomes[DRILL_MOST_RANKS];
} * common;

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static int count_shared_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (char line[512]; maps && fgets(line, sizeof line, maps);)
        count += strstr(line, " rw-s ") != NULL;
    if (maps)
        fclose(maps);
    return count;
}

struct resources {
    int threads, descriptors, mappings;
};

static struct resources count_resources(void)
{
    return (struct resources){count_entries("/proc/self/task"), count_entries("/proc/self/fd"),
                              count_shared_mappings()};
}

/* A thread that has ended stays listed for a moment. */
static void check_resources(struct rank *rank, struct resources before)
{
    struct resources now = count_resources();
    for (int tries = 0; tries < 1000 && memcmp(&now, &before, sizeof now) != 0; tries++) {
        usleep(5000);
        now = count_resources();
    }
    if (memcmp(&now, &before, sizeof now) != 0)
        rank_fail(rank, "it kept %d threads, %d descriptors and %d shared mappings",
                  now.threads - before.threads, now.descriptors - before.descriptors,
                  now.mappings - before.mappings);
}

static void take_part(const struct drill *drill, struct outcome *outcome)
{
    struct rank *rank = &outcome->rank;
    struct resources before = count_resources();
    if (rank->number == 0)
        tutti_unique_id_create(&common->id);
    pthread_barrier_wait(&common->start);
    rank->id = common->id;
    outcome->result = rank_connect(rank, NULL);
    if (outcome->result == TUTTI_SUCCESS && !drill->body(rank, drill)) {
        /* A trial quotes the library's error. Anything else that it reports is wrong data. */
        bool quoted = *tutti_last_error() && strstr(rank->failure, tutti_last_error());
        outcome->result = tutti_comm_check(rank->comm);
        if (outcome->result != TUTTI_SUCCESS && quoted)
            rank->failure[0] = '\0';
    }
    if (outcome->result != TUTTI_SUCCESS)
        snprintf(outcome->message, sizeof outcome->message, "%s", tutti_last_error());
    outcome->failure.struct_size = sizeof outcome->failure;
    if (rank->comm)
        tutti_comm_failure(rank->comm, &outcome->failure);
    tutti_comm_destroy(rank->comm);
    check_resources(rank, before);
    outcome->finished = true;
}

static pid_t start_rank(const struct drill *drill, struct outcome *outcome)
{
    pid_t process = fork();
    assert_true(process >= 0);
    if (process > 0)
        return process;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGSEGV, SIG_DFL); /* cmocka's handler would carry on with the tests */
    if (!drill->calls)
        alarm(HANG_S);
    take_part(drill, outcome);
    _exit(0);
}

static void map_common(int ranks)
{
    if (!common)
        common =
            mmap(NULL, sizeof *common, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(common != MAP_FAILED);
    memset(common, 0, sizeof *common);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&common->start, &shared, ranks + 1);
    setenv("TUTTI_SOCKET_IFNAME", "lo", true);
    fflush(NULL);
}

const struct outcome *drill_run(const struct drill *drill)
{
    char transport[32], timeout[32];
    snprintf(transport, sizeof transport, "TUTTI_TRANSPORT=%s", drill->transport);
    snprintf(timeout, sizeof timeout, "TUTTI_TIMEOUT=%d", drill->timeout_s);
    const char *settings[] = {transport, timeout, NULL};
    struct job job = {&(struct platform){.name = "drill"}, drill->ranks, .settings = settings};
    pid_t processes[DRILL_MOST_RANKS] = {0};
    map_common(drill->ranks);
    for (int i = 0; i < drill->ranks; i++) {
        common->outcomes[i].rank = (struct rank){&job, i, drill->ranks, .device_index = -1};
        processes[i] = start_rank(drill, &common->outcomes[i]);
    }
    pthread_barrier_wait(&common->start);
    if (drill->signal) {
        usleep(drill->delay_us);
        kill(processes[drill->victim], drill->signal);
    }
    for (int i = 0; i < drill->ranks; i++)
        if (i != drill->victim)
            waitpid(processes[i], NULL, 0);
    waitpid(processes[drill->victim], NULL, WUNTRACED);
    if (waitpid(processes[drill->victim], NULL, WNOHANG) == 0) {
        kill(processes[drill->victim], SIGKILL);
        waitpid(processes[drill->victim], NULL, 0);
    }
    for (int i = 0; i < drill->ranks; i++) {
        const struct outcome *outcome = &common->outcomes[i];
        if (outcome->rank.failure[0] || (i != drill->victim && !outcome->finished))
            fail_msg("rank %d of %d on %s, seed %llu: %s", i, drill->ranks, drill->transport,
                     (unsigned long long)drill->seed,
                     outcome->rank.failure[0] ? outcome->rank.failure : "it hung or crashed");
    }
    return common->outcomes;
}

void drill_assert_blame(const struct drill *drill, const struct outcome *outcomes,
                        enum tutti_result result, const char *words)
{
    char victim[32];
    snprintf(victim, sizeof victim, "rank %d", drill->victim);
    for (int i = 0; i < drill->ranks; i++) {
        const struct outcome *outcome = &outcomes[i];
        if (i != drill->victim &&
            (outcome->result == TUTTI_SUCCESS || (result && outcome->result != result) ||
             !strstr(outcome->message, victim) || !strstr(outcome->message, words)))
            fail_msg("%s, signal %d after %d us, seed %llu: rank %d of %d should name %s and '%s', "
                     "but got %s: %s",
                     drill->transport, drill->signal, drill->delay_us,
                     (unsigned long long)drill->seed, i, drill->ranks, victim, words,
                     tutti_result_name(outcome->result), outcome->message);
    }
}

bool drill_mixed_calls(struct rank *rank, const struct drill *drill)
{
    struct tutti_random shared = {drill->seed}, own = {tutti_hash_add(drill->seed, rank->number)};
    for (int call = 0; !drill->calls || call < drill->calls; call++) {
        int bits = tutti_random_below(&shared, 64) ? tutti_random_below(&shared, 11) : 16;
        struct trial trial = {.count = tutti_random_below(&shared, (1 << bits) + 1)};
        trial.collective = tutti_random_below(&shared, TUTTI_COLLECTIVE_COUNT);
        trial.type = tutti_random_below(&shared, TUTTI_GPU_TYPE_COUNT);
        trial.op = tutti_random_below(&shared, TUTTI_AVG + 1);
        trial.root = tutti_random_below(&shared, rank->ranks);
        trial.in_place = tutti_random_below(&shared, 2);
        if (tutti_random_below(&own, 32) == 0)
            usleep(tutti_random_below(&own, 2000));
        if (!trial_run(rank, &trial))
            return false;
    }
    return true;
}
