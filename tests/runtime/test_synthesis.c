/* Jobs that know their wiring and have no files. */
#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>

#include "runtime/comm/comm.h"
#include "runtime/synthesis/disk.h"
#include "runtime/synthesis/recent.h"
#include "support/array.h"
#include "tests/runtime/conformance/suite.h"

#define DAMAGED "TUTTI_TOPOLOGY=dgx1 --without 0-1"

enum { SMALL = 3, LARGE = 5003 };

static const struct platform threads = {.name = "threads"};
static const struct platform processes = {.name = "processes", .processes = true};

static bool runs(struct rank *rank, struct trial trial, const char *prefix)
{
    trial.type = TUTTI_INT32;
    REQUIRE(rank, trial_run(rank, &trial));
    const char *name = tutti_comm_last_call(trial.comm ? trial.comm : rank->comm)->algorithm;
    return strncmp(name, prefix, strlen(prefix)) == 0 || rank_fail(rank, "'%s' ran", name);
}

static bool use_every_collective(struct rank *rank)
{
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++) {
        int root = tutti_collective_has_root(collective) ? rank->ranks - 1 : 0;
        REQUIRE(rank,
                runs(rank, (struct trial){collective, SMALL, .root = root}, rank->job->argument));
        REQUIRE(rank,
                runs(rank, (struct trial){collective, LARGE, .root = root}, rank->job->argument));
    }
    REQUIRE(rank, !strstr(rank->log, "warning"));
    return true;
}

static void test_every_collective_is_synthesized(void **state)
{
    (void)state;
    job_run(&(struct job){&threads, 8, 0, SETTINGS(DAMAGED), use_every_collective,
                          .argument = "dgx1-damaged-"});
    /* These GPUs reach each other only through relays. */
    job_run(&(struct job){&processes, 3, 0, SETTINGS("TUTTI_TOPOLOGY=rtx4090 --ranks 0,1,4"),
                          use_every_collective, .argument = "rtx4090"});
}

static bool keep_classics(struct rank *rank)
{
    REQUIRE(rank, runs(rank, (struct trial){TUTTI_ALLREDUCE, .count = LARGE}, ""));
    REQUIRE(rank, !rank->comm->planner.selector.synthesized);
    return true;
}

static void test_host_buffers_on_one_host_search_for_nothing(void **state)
{
    (void)state;
    job_run(&(struct job){&threads, 4, .body = keep_classics});
}

static bool prefer_the_file(struct rank *rank)
{
    REQUIRE(rank, runs(rank, (struct trial){TUTTI_ALLREDUCE, .count = LARGE}, "mine"));
    REQUIRE(rank, !rank->comm->planner.selector.synthesized);
    REQUIRE(rank, runs(rank, (struct trial){TUTTI_ALLGATHER, .count = SMALL}, "nvlink4-"));
    REQUIRE(rank, !strstr(rank->log, "warning"));
    REQUIRE_SUCCESS(rank, tutti_comm_use(rank->comm, "ring"));
    return runs(rank, (struct trial){TUTTI_ALLGATHER, .count = SMALL}, "ring");
}

static void test_named_algorithms_come_first(void **state)
{
    (void)state;
    char files[600],
        *path = conformance_save(
            conformance_classic("tree", test_topology("switch:4"), TUTTI_ALLREDUCE, 0, 1), "mine");
    snprintf(files, sizeof files, "TUTTI_ALGORITHMS=%s", path);
    free(path);
    job_run(&(struct job){&threads, 4, 0, SETTINGS("TUTTI_TOPOLOGY=nvlink4", files),
                          .body = prefer_the_file});
}

/* The first four lack the link 0-1, so they need two steps where the others need one. */
static bool split_in_halves(struct rank *rank)
{
    struct tutti_comm *half;
    REQUIRE_SUCCESS(rank, tutti_comm_split(rank->comm, rank->number / 4, -rank->number, &half));
    REQUIRE(rank, runs(rank, (struct trial){TUTTI_ALLGATHER, SMALL, .comm = half}, "dgx1"));
    REQUIRE(rank,
            strstr(tutti_comm_last_call(half)->algorithm, rank->number < 4 ? "-s2-" : "-s1-"));
    tutti_comm_destroy(half);
    return true;
}

static void test_a_split_gets_algorithms_for_its_members(void **state)
{
    (void)state;
    job_run(&(struct job){&threads, 8, 0, SETTINGS(DAMAGED), .body = split_in_halves});
}

/* Each rank starts only after the next one has, so a start that waited for any rank would hang. */
static bool start_in_turn(struct rank *rank)
{
    int32_t data[LARGE] = {1}, token = 0;
    struct tutti_request *request;
    struct tutti_arguments call = {
        sizeof call, TUTTI_CALL_ALLREDUCE, TUTTI_INT32, TUTTI_SUM, 0, data, data, .count = LARGE};
    if (rank->number + 1 < rank->ranks)
        REQUIRE_SUCCESS(rank,
                        tutti_receive(rank->comm, &token, 1, TUTTI_INT32, rank->number + 1, NULL));
    REQUIRE_SUCCESS(rank, tutti_start(rank->comm, &call, &request));
    if (rank->number > 0)
        REQUIRE_SUCCESS(rank,
                        tutti_send(rank->comm, &token, 1, TUTTI_INT32, rank->number - 1, NULL));
    REQUIRE_SUCCESS(rank, tutti_request_wait(request));
    tutti_request_destroy(request);
    REQUIRE(rank, data[0] == rank->ranks && rank->comm->planner.selector.synthesized);
    return true;
}

static struct tutti_comm *all_comms[4];

static bool drive_all_from_rank_0(struct rank *rank)
{
    static int32_t data[4][LARGE];
    all_comms[rank->number] = rank->comm;
    REQUIRE(rank, tutti_control_barrier(rank->comm->control, NULL) == TUTTI_OK);
    if (rank->number == 0) {
        data[3][LARGE - 1] = 7;
        tutti_group_start();
        for (int i = 3; i >= 0; i--)
            tutti_broadcast(all_comms[i], data[i], data[i], LARGE, TUTTI_INT32, 3, NULL);
        REQUIRE_SUCCESS(rank, tutti_group_end());
        REQUIRE(rank, data[0][LARGE - 1] == 7 && rank->comm->planner.selector.synthesized);
    }
    return tutti_control_barrier(rank->comm->control, NULL) == TUTTI_OK;
}

static void test_no_rank_waits_for_another_to_make_the_call(void **state)
{
    (void)state;
    const char *const *settings = SETTINGS("TUTTI_TOPOLOGY=ring:4", "TUTTI_TIMEOUT=60");
    job_run(&(struct job){&processes, 4, 0, settings, .body = start_in_turn});
    job_run(&(struct job){&threads, 4, 0, settings, .body = drive_all_from_rank_0});
}

static bool use_an_agent(struct rank *rank)
{
    REQUIRE(rank, runs(rank, (struct trial){TUTTI_ALLREDUCE, .count = 1 << 18}, "switch4"));
    REQUIRE(rank, rank->comm->planner.selector.candidates->variants->needs_agents);
    return runs(rank, (struct trial){TUTTI_ALLREDUCE, .count = SMALL}, "switch4");
}

static void test_agents_choose_as_the_ranks_do(void **state)
{
    (void)state;
    job_run(&(struct job){&threads, 4, 1, SETTINGS("TUTTI_TOPOLOGY=switch:4 --aggregators all"),
                          .body = use_an_agent});
}

/* Every order of these sums rounds differently. The first job leaves its bits for the second. */
static bool sum_to_the_same_bits(struct rank *rank)
{
    static float kept[SMALL * 16];
    const size_t counts[] = {TUTTI_LENGTH(kept), LARGE, 1 << 18};
    for (size_t i = 0; i < TUTTI_LENGTH(counts); i++) {
        float *data = calloc(counts[i], sizeof *data);
        for (size_t at = 0; at < counts[i]; at++)
            data[at] = sinf((float)(at % TUTTI_LENGTH(kept) * 8 + rank->number));
        bool is_alike = conformance_allreduce(rank, data, counts[i], TUTTI_FLOAT32, TUTTI_SUM);
        if (rank->number == 0 && i == 0 && !rank->job->argument)
            memcpy(kept, data, sizeof kept);
        for (size_t at = 0; rank->number == 0 && at < counts[i]; at++)
            is_alike &= data[at] == kept[at % TUTTI_LENGTH(kept)];
        free(data);
        REQUIRE(rank, is_alike);
    }
    REQUIRE(rank,
            !rank->job->argument == !strstr(tutti_comm_last_call(rank->comm)->algorithm, "dgx1"));
    return true;
}

static void test_invariant_sums_have_the_bits_of_the_classics(void **state)
{
    (void)state;
    job_run(
        &(struct job){&threads, 8, 0, SETTINGS("TUTTI_INVARIANT=1"), .body = sum_to_the_same_bits});
    job_run(&(struct job){&threads, 8, 0, SETTINGS("TUTTI_INVARIANT=1", "TUTTI_TOPOLOGY=dgx1-pcie"),
                          sum_to_the_same_bits, .argument = "synthesizes"});
}

struct caches {
    char folders[4][512]; /* by rank */
    uint64_t digests[4];
    bool has_searched[4];
};

static bool sum_with_own_cache(struct rank *rank)
{
    struct caches *caches = rank->job->argument;
    setenv("XDG_CACHE_HOME", caches->folders[rank->number], 1);
    tutti_recent_clear();
    REQUIRE(rank, runs(rank, (struct trial){TUTTI_ALLREDUCE, .count = LARGE}, "dgx1"));
    caches->digests[rank->number] = rank->comm->planner.selector.candidates->digest;
    caches->has_searched[rank->number] = strstr(rank->log, "for all sizes: built") != NULL;
    return true;
}

/* In the second job one rank has its cache, one another's, one a new one, and one none at all. */
static void test_ranks_agree_whatever_their_caches_hold(void **state)
{
    (void)state;
    struct caches *caches =
        mmap(NULL, sizeof *caches, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const char *names[2][4] = {{"a", "b", "b", "b"}, {"a", "a", "c", "file/d"}};
    uint64_t digest = 0;
    test_file("file", "", 0);
    for (int turn = 0; turn < 2; turn++) {
        for (int rank = 0; rank < 4; rank++)
            snprintf(caches->folders[rank], sizeof *caches->folders, "%s",
                     test_path(names[turn][rank]));
        job_run(&(struct job){&processes, 4, 0, SETTINGS(DAMAGED " --ranks 0-3", "TUTTI_LOG=info"),
                              sum_with_own_cache, .argument = caches});
        assert_int_equal(caches->has_searched[0], turn == 0);
        digest = turn ? digest : caches->digests[0];
        for (int rank = 0; rank < 4; rank++)
            assert_int_equal(caches->digests[rank], digest);
    }
    munmap(caches, sizeof *caches);
}

/* Makes the first send of the cached algorithm overwrite a sum, under a valid checksum. */
static void forge_cached_file(void)
{
    DIR *folder = opendir(test_path("forged/tutti/algorithms"));
    assert_non_null(folder);
    uint64_t key = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        key |= strtoull(entry->d_name, NULL, 16);
    closedir(folder);
    struct tutti_synthesis_result result;
    assert_true(tutti_disk_read(key, &result));
    uint32_t *op = &result.words[tutti_synthesis_result_find(&result, LARGE * sizeof(int32_t)) + 5];
    assert_int_equal(*op, TUTTI_SEND_REDUCE);
    *op = TUTTI_SEND_COPY;
    struct tutti_disk_turn turn = tutti_disk_begin_turn(key, false);
    tutti_disk_write(&turn, key, &result);
    tutti_disk_end_turn(&turn);
    tutti_synthesis_result_clear(&result);
}

static bool sum_once(struct rank *rank)
{
    return runs(rank, (struct trial){TUTTI_ALLREDUCE, .count = LARGE}, "ring4");
}

static void test_a_wrong_algorithm_in_the_cache_never_runs(void **state)
{
    (void)state;
    struct job job = {&threads, 4, 0, SETTINGS("TUTTI_TOPOLOGY=ring:4"), .body = sum_once};
    setenv("XDG_CACHE_HOME", test_path("forged"), 1);
    tutti_recent_clear();
    job_run(&job);
    forge_cached_file();
    tutti_recent_clear();
    job_run(&job);
    /* This finds the file mended. */
    forge_cached_file();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_collective_is_synthesized),
        cmocka_unit_test(test_host_buffers_on_one_host_search_for_nothing),
        cmocka_unit_test(test_named_algorithms_come_first),
        cmocka_unit_test(test_a_split_gets_algorithms_for_its_members),
        cmocka_unit_test(test_no_rank_waits_for_another_to_make_the_call),
        cmocka_unit_test(test_agents_choose_as_the_ranks_do),
        cmocka_unit_test(test_invariant_sums_have_the_bits_of_the_classics),
        cmocka_unit_test(test_ranks_agree_whatever_their_caches_hold),
        cmocka_unit_test(test_a_wrong_algorithm_in_the_cache_never_runs),
    };
    setenv("XDG_CACHE_HOME", test_path("cache"), 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
