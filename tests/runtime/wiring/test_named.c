/* TUTTI_TOPOLOGY: placing a job's ranks in it, and what communicators then know. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "ir/json.h"
#include "runtime/comm/comm.h"
#include "runtime/wiring/placement.h"
#include "runtime/wiring/wiring.h"
#include "support/array.h"
#include "support/random.h"
#include "tests/common/fixtures.h"
#include "tests/runtime/conformance/job.h"
#include "topologies/source_options.h"

enum { MOST_RANKS = 8 };

static struct tutti_topology *open_line(const char *line, int hosts)
{
    char source[PATH_MAX];
    struct tutti_topology *topology;
    const char *flags = tutti_source_line_split(line, source);
    assert_ok(tutti_topology_open_with_flags(source, flags, hosts, NULL, &topology, &test_error));
    return topology;
}

/* Ranks are written as "HOST:INDEX", with "-" for no GPU, and may end in "@ADDRESS". */
static int read_ranks(const char *text, struct tutti_identity *identities)
{
    int count = 0;
    for (char *end; *text; text += strcspn(text, " "), text += *text == ' ', count++) {
        struct tutti_identity *own = &identities[count];
        snprintf(own->host, sizeof own->host, "%.*s", (int)strcspn(text, ":"), text);
        own->machine = tutti_hash_text(0, own->host);
        const char *index = strchr(text, ':') + 1;
        own->index = (int)strtol(index, &end, 10) - (*index == '-');
        if (*end == '@')
            snprintf(own->device, sizeof own->device, "%.*s", (int)strcspn(end + 1, " "), end + 1);
        for (int other = 0; other < count; other++)
            own->local_rank += identities[other].machine == own->machine;
    }
    return count;
}

/* `expected` has the nodes' names, or the reason why they do not fit. */
static void expect_places(const char *line, const char *ranks, bool is_emulated,
                          const char *expected)
{
    struct tutti_identity identities[MOST_RANKS] = {0};
    int places[MOST_RANKS], length = 0;
    struct tutti_job_ranks job = {identities, read_ranks(ranks, identities), is_emulated};
    struct tutti_topology *first = open_line(line, 0);
    struct tutti_topology *topology = open_line(line, tutti_job_copies_needed(&job, first));
    struct tutti_error found;
    if (tutti_job_place(&job, topology, places, &found) == TUTTI_OK)
        for (int rank = 0; rank < job.count; rank++)
            length += sprintf(found.message + length, "%s%s", rank ? " " : "",
                              tutti_topology_rank(topology, places[rank])->name);
    assert_string_equal(found.message, expected);
    tutti_topology_release(first);
    tutti_topology_release(topology);
}

static void test_ranks_are_placed_by_host_and_gpu(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"dgx1", "x:5 x:2", "gpu5 gpu2"},
        {"dgx1", "x:- x:-", "gpu0 gpu1"},
        {"dgx1", "x:3 x:3", "gpu0 gpu1"},
        {"dgx1 --ranks 4-7", "x:7 x:0", "it lacks some of the GPUs of x"},
        {"ring:8", "x:6 x:7", "gpu6 gpu7"},
        {"ring:4", "x:0 y:0 z:0", "gpu0 gpu1 gpu2"},
        {"dgx-a100", "x:1 y:2 x:3", "h0/gpu1 h1/gpu2 h0/gpu3"},
        {"dgx-a100 --hosts 2", "x:0 y:0 z:0", "it has 2 hosts, and the job has 3"},
        {" dgx-a100\t--hosts='n[1-4]' \r\n", "N4.lab:1 n2:0", "n4/gpu1 n2/gpu0"},
        {"dgx-a100 --hosts n[1-4]", "n1:0 n10:0", "it has no host n10"},
        {"dgx-a100 --hosts n[1-2]", "x:0 y:7", "n1/gpu0 n2/gpu7"},
        {"ring:2 --hosts 2", "x:- x:- x:- x:-", "h0/gpu0 h0/gpu1 h1/gpu0 h1/gpu1"},
        {"ring:2", "x:- x:- x:-", "it lacks some of the ranks of x"},
    };
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++)
        expect_places(cases[i][0], cases[i][1], false, cases[i][2]);
    expect_places("ring:2 --hosts 2", "x:1 x:0 x:2", true, "h0/gpu0 h0/gpu1 h1/gpu0");
    expect_places("ring:2", "x:- x:- x:-", true, "it has 2 ranks, and the job has 3");
}

/* In a container the numbers start at 0, whichever GPUs it was given. */
static void test_an_address_counts_before_an_index(void **state)
{
    (void)state;
    struct tutti_topology *topology = open_line("dgx1", 0);
    topology->nodes[4].device = strdup("00000000:8A:00.0");
    topology->nodes[6].device = strdup("00000000:8B:00.0");
    assert_ok(tutti_topology_save(topology, test_path("my machine.json"), &test_error));
    tutti_topology_release(topology);
    expect_places(test_path("my machine.json"), "x:1@0000:8b:00.0 x:0@0000:8a:00.0", false,
                  "gpu6 gpu4");
}

/* `expected` has the digit of each rank's GPU, or is NULL for no topology. */
static bool has_gpus(struct rank *rank, struct tutti_comm *comm, const char *expected)
{
    const struct tutti_topology *topology;
    REQUIRE(rank, tutti_comm_wiring_topology(comm->wiring, &topology, NULL) == TUTTI_OK);
    REQUIRE(rank, topology ? expected && topology->rank_count == (int)strlen(expected) : !expected);
    for (int i = 0; topology && expected[i]; i++)
        REQUIRE(rank, tutti_topology_rank(topology, i)->index == expected[i] - '0');
    return true;
}

static bool splits_and_shrinks(struct rank *rank)
{
    static const int colors[] = {0, 1, 1, 1, 1, 0};
    struct tutti_comm *split, *shrunk;
    REQUIRE(rank, has_gpus(rank, rank->comm, "012345"));
    REQUIRE_SUCCESS(rank,
                    tutti_comm_split(rank->comm, colors[rank->number], -rank->number, &split));
    /* No link joins GPUs 0 and 5, and none joins 4 to 1, 2 or 3. */
    REQUIRE(rank, has_gpus(rank, split, NULL));
    if (rank->number >= 1 && rank->number <= 3) {
        REQUIRE_SUCCESS(rank, tutti_comm_shrink(split, &(int){0}, 1, &shrunk));
        REQUIRE(rank, has_gpus(rank, shrunk, "321"));
        tutti_comm_destroy(shrunk);
    }
    tutti_comm_destroy(split);
    REQUIRE(rank, !*rank->log);
    return true;
}

static bool knows(struct rank *rank)
{
    return has_gpus(rank, rank->comm, rank->job->argument);
}

static void run(int ranks, const char *setting, bool (*body)(struct rank *), const char *argument)
{
    job_run(&(struct job){&(struct platform){.name = "threads"}, ranks,
                          .settings = SETTINGS(setting), .body = body,
                          .argument = (void *)argument});
}

static void test_each_communicator_has_its_own_members(void **state)
{
    (void)state;
    run(6, "TUTTI_TOPOLOGY=dgx1", splits_and_shrinks, NULL);
    run(2, "TUTTI_TOPOLOGY=dgx1 --ranks 7,6,5", knows, "76");
    run(2, "TUTTI_TOPOLOGY=none", knows, NULL);
    run(2, "TUTTI_TOPOLOGY=local", knows, NULL);
    run(2, "TUTTI_TRANSPORT=tcp", knows, NULL);
}

static void test_a_file_is_read_again_when_it_changes_and_outlives_its_removal(void **state)
{
    (void)state;
    char setting[PATH_MAX + 32];
    snprintf(setting, sizeof setting, "TUTTI_TOPOLOGY=%s", test_path("machine.json"));
    for (int i = 0; i < 2; i++) {
        struct tutti_topology *topology = open_line(i ? "dgx1 --ranks 2,3" : "dgx1", 0);
        assert_ok(tutti_topology_save(topology, test_path("machine.json"), &test_error));
        tutti_topology_release(topology);
        run(2, setting, knows, i ? "23" : "01");
    }
    assert_int_equal(unlink(test_path("machine.json")), 0);
    run(2, setting, knows, "23");
}

static bool is_refused(struct rank *rank)
{
    const char *const *refusal = rank->job->argument;
    REQUIRE_RESULT(rank, rank_connect(rank, refusal[0]), TUTTI_ERROR_ARGUMENT, refusal[1]);
    return true;
}

static void test_a_value_that_cannot_be_read_is_refused(void **state)
{
    (void)state;
    static const char *refusals[][2] = {
        {"TUTTI_TOPOLOGY=dgx11", "TUTTI_TOPOLOGY: dgx11: no such file, preset or generator"},
        {"TUTTI_TOPOLOGY=dgx1 --withot 0-1", "did you mean '--without'"},
        {"TUTTI_TOPOLOGY=dgx1 --without 0-7", "no link joins 0 and 7"},
        {"TUTTI_TOPOLOGY=-", "standard input"},
    };
    for (size_t i = 0; i < TUTTI_LENGTH(refusals); i++)
        job_run(&(struct job){&(struct platform){.name = "threads"}, 2, .body = is_refused,
                              .argument = refusals[i], .unconnected = true});
}

static bool is_warned(struct rank *rank)
{
    REQUIRE(rank, !!strstr(rank->log, "does not fit and is ignored") == (rank->number == 0));
    return knows(rank);
}

static void test_a_topology_that_does_not_fit_is_ignored_with_a_warning(void **state)
{
    (void)state;
    run(3, "TUTTI_TOPOLOGY=ring:2", is_warned, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ranks_are_placed_by_host_and_gpu),
        cmocka_unit_test(test_an_address_counts_before_an_index),
        cmocka_unit_test(test_each_communicator_has_its_own_members),
        cmocka_unit_test(test_a_file_is_read_again_when_it_changes_and_outlives_its_removal),
        cmocka_unit_test(test_a_value_that_cannot_be_read_is_refused),
        cmocka_unit_test(test_a_topology_that_does_not_fit_is_ignored_with_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
