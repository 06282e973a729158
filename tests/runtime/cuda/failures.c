/* A kernel that waits in vain must end, and the cause must reach every rank. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/runtime/cuda/tests.h"

enum { RANKS = 3, COUNT = 600 };

/* Connects, so that what follows fails in a kernel and not on the host. */
static bool warm_up(struct rank *rank, void **data)
{
    *data = rank_allocate(rank, COUNT * sizeof(int32_t));
    rank_copy(rank, *data, (int32_t[COUNT]){0}, COUNT * sizeof(int32_t));
    REQUIRE_SUCCESS(rank, tutti_comm_use(rank->comm, "direct"));
    REQUIRE_SUCCESS(rank, tutti_allreduce(rank->comm, *data, *data, COUNT, TUTTI_INT32, TUTTI_SUM,
                                          rank->stream));
    REQUIRE(rank, rank_synchronize(rank));
    REQUIRE_SUCCESS(rank, tutti_comm_use(rank->comm, "direct"));
    return true;
}

/* The call may itself report a failure that a quicker rank has caused. */
static bool fails_with(struct rank *rank, void *data, enum tutti_op op, enum tutti_result result,
                       const char *words)
{
    tutti_allreduce(rank->comm, data, data, COUNT, TUTTI_INT32, op, rank->stream);
    REQUIRE_CUDA(rank, cuStreamSynchronize, rank->stream);
    rank_release(rank, data);
    REQUIRE_RESULT(rank, tutti_comm_check(rank->comm), result, words);
    return true;
}

static void await_failure(struct rank *rank)
{
    while (tutti_comm_check(rank->comm) == TUTTI_SUCCESS)
        usleep(5000);
}

static bool disagree(struct rank *rank)
{
    void *data;
    REQUIRE(rank, warm_up(rank, &data));
    return fails_with(rank, data, rank->number == 1 ? TUTTI_MAX : TUTTI_SUM, TUTTI_ERROR_MISMATCH,
                      "operator");
}

void test_disagreements_are_named(void **state)
{
    run_in_each_protocol((struct job){*state, RANKS, .body = disagree}, NULL);
}

static bool abort_instead(struct rank *rank)
{
    void *data;
    REQUIRE(rank, warm_up(rank, &data));
    if (rank->number != 1)
        return fails_with(rank, data, TUTTI_SUM, TUTTI_ERROR_PEER, "rank 1");
    usleep(100000);
    tutti_comm_abort(rank->comm);
    rank_release(rank, data);
    return true;
}

void test_abort_ends_a_waiting_kernel(void **state)
{
    run_in_each_protocol((struct job){*state, RANKS, .body = abort_instead},
                         "TUTTI_CUDA_LOCKSTEP=0");
}

static bool stay_away(struct rank *rank)
{
    void *data;
    REQUIRE(rank, warm_up(rank, &data));
    if (rank->number != 1)
        return fails_with(rank, data, TUTTI_SUM, TUTTI_ERROR_TIMEOUT, "rank 1");
    await_failure(rank);
    rank_release(rank, data);
    return true;
}

void test_an_absent_rank_is_named(void **state)
{
    const char *const settings[] = {"TUTTI_TIMEOUT=4", "TUTTI_CUDA_LOCKSTEP=0", NULL};
    job_run(&(struct job){*state, RANKS, 0, settings, .body = stay_away});
}

static bool leave_early(struct rank *rank)
{
    void *data;
    REQUIRE(rank, warm_up(rank, &data));
    if (rank->number != 1)
        return fails_with(rank, data, TUTTI_SUM, TUTTI_ERROR_PEER, "rank 1");
    rank_release(rank, data);
    return true;
}

void test_a_departed_rank_is_named(void **state)
{
    job_run(&(struct job){*state, RANKS, .body = leave_early});
}

/* In memory that the processes share. */
struct killing {
    pthread_barrier_t ready;
    enum { WHILE_CONNECTING, WHILE_KERNELS_WAIT, WHILE_DESTROYING } when;
};

static bool lose_a_process(struct rank *rank)
{
    struct killing *killing = rank->job->argument;
    void *data = NULL;
    bool warm = killing->when == WHILE_CONNECTING || warm_up(rank, &data);
    pthread_barrier_wait(&killing->ready);
    REQUIRE(rank, warm);
    if (rank->number == 1) {
        usleep(50000);
        rank->dies = true;
        raise(SIGKILL);
    }
    if (killing->when != WHILE_DESTROYING)
        return fails_with(rank, data ? data : rank_allocate(rank, COUNT * sizeof(int32_t)),
                          TUTTI_SUM, TUTTI_ERROR_PEER, "rank 1");
    rank_release(rank, data);
    return true;
}

void test_a_killed_rank_is_named(void **state)
{
    const struct {
        int when;
        const char *setting;
    } cases[] = {
        {WHILE_CONNECTING, NULL},
        {WHILE_KERNELS_WAIT, "TUTTI_PROTOCOL=flag"},
        {WHILE_KERNELS_WAIT, "TUTTI_PROTOCOL=staged"},
        {WHILE_KERNELS_WAIT, "TUTTI_P2P_DISABLE=1"},
        {WHILE_KERNELS_WAIT, "TUTTI_TRANSPORT=tcp"},
        {WHILE_DESTROYING, NULL},
    };
    struct platform platform = *(const struct platform *)*state;
    struct killing *killing =
        mmap(NULL, sizeof *killing, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t shared;
    assert_true(killing != MAP_FAILED);
    platform.processes = true;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++) {
        pthread_barrier_init(&killing->ready, &shared, RANKS);
        killing->when = cases[i].when;
        job_run(&(struct job){&platform, RANKS, 0, SETTINGS(cases[i].setting), lose_a_process,
                              .argument = killing});
    }
    munmap(killing, sizeof *killing);
}

/* Rank 0's receive spins until rank 1 and it have each made, aborted and destroyed another
 * communicator. Neither may wait for that kernel, which would end only with an error. */
static bool come_and_go(struct rank *rank)
{
    struct tutti_comm *other = NULL;
    void *data = rank_allocate(rank, 1);
    for (int round = 0; round < 2; round++) {
        if (rank->number == 0)
            REQUIRE_SUCCESS(rank, tutti_receive(rank->comm, data, 1, TUTTI_UINT8, 1, rank->stream));
        if (round == 1) {
            REQUIRE_SUCCESS(rank, tutti_comm_split(rank->comm, rank->number, 0, &other));
            tutti_comm_abort(other);
            tutti_comm_destroy(other);
        }
        if (rank->number == 1)
            REQUIRE_SUCCESS(rank, tutti_send(rank->comm, data, 1, TUTTI_UINT8, 0, rank->stream));
        REQUIRE(rank, rank_synchronize(rank));
    }
    rank_release(rank, data);
    return true;
}

void test_communicators_come_and_go_beside_a_waiting_kernel(void **state)
{
    job_run(&(struct job){*state, 2, 0, SETTINGS("TUTTI_TIMEOUT=20", "TUTTI_CUDA_LOCKSTEP=0"),
                          .body = come_and_go});
}

/* The rank's own communicator stands for one that the program left behind. */
static bool start_afresh(struct rank *rank)
{
    int (*reset)(int device);
    struct tutti_comm *fresh = NULL;
    char *data = rank_allocate(rank, 2);
    void *symbol = dlsym(rank->job->argument, "cuDevicePrimaryCtxReset_v2");
    memcpy((void *)&reset, (void *)&symbol, sizeof reset);
    REQUIRE(rank, reset && reset(rank_gpu()->device) == 0);
    REQUIRE_SUCCESS(rank, tutti_comm_split(rank->comm, 0, 0, &fresh));
    REQUIRE_SUCCESS(rank, tutti_allgather(fresh, data, data + 1, 1, TUTTI_UINT8, rank->stream));
    tutti_comm_destroy(fresh);
    rank_release(rank, data);
    return true;
}

void test_a_reset_device_loads_the_kernels_again(void **state)
{
    const struct platform *platform = *state;
    if (!platform->brief)
        skip(); /* a real reset would take the job's own stream and memory */
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    job_run(&(struct job){platform, 1, .body = start_afresh, .argument = driver});
    dlclose(driver);
}
