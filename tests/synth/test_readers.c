/* The importers and exporters on untidy algorithms, and with each allocation failing in turn. */
#include "tests/common/fixtures.h"

#include <stdio.h>

#include "algorithms/search/goal.h"
#include "ir/blocks_json.h"
#include "ir/matrix.h"
#include "support/array.h"
#include "support/file.h"
#include "synth/convert/formats.h"
#include "tests/common/failing_allocations.h"
#include "tests/common/random_algorithm.h"
#include "topologies/source.h"

static const struct tutti_msccl_options DEFAULTS = {
    .min_bytes = -1, .max_bytes = -1, .has_fixed_root = true};

/* An export is run on symbols, in both placements and with FIFOs of one, before it is written. */
static bool survives_round_trip(const struct tutti_algorithm *algorithm)
{
    struct tutti_export_summary summary;
    const char *path = test_path("random.xml");
    enum tutti_status status =
        tutti_msccl_export(algorithm, &DEFAULTS, path, &summary, &test_error);
    if (status != TUTTI_OK) {
        assert_refused(status, TUTTI_ERR_UNSUPPORTED, "the XML knows only GPUs");
        return false;
    }
    struct tutti_algorithm *again = NULL;
    assert_ok(tutti_convert_import(path, NULL, &again, &test_error));
    assert_true(again->step_count <= algorithm->step_count);
    assert_true(again->send_count <= algorithm->send_count);
    tutti_algorithm_destroy(again);
    return true;
}

static void untidy_algorithms_survive_a_round_trip(void **state)
{
    (void)state;
    struct tutti_random random = {1};
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++) {
        int wanted = collective == TUTTI_ALLREDUCE ? 100 : 10;
        int most_ranks = tutti_collective_block_count(collective, 2) > 1 ? 2 : 5;
        for (int survivors = 0; survivors < wanted;) {
            int ranks = 2 + survivors % (most_ranks - 1);
            struct tutti_algorithm *algorithm =
                test_random_algorithm(&random, collective, ranks, 2);
            survivors += survives_round_trip(algorithm);
            tutti_algorithm_destroy(algorithm);
        }
    }
}

static enum tutti_status open_and_shape(const char *path)
{
    static const struct tutti_source_options options = {
        .hosts = 2, .no_p2p = true, .without = "h1/nic0", .ranks = "1,0"};
    struct tutti_topology *topology = NULL;
    enum tutti_status status = tutti_topology_open(path, &options, &topology, &test_error);
    tutti_topology_release(topology);
    return status;
}

static enum tutti_status import_and_export(const char *path)
{
    struct tutti_algorithm *algorithm;
    struct tutti_export_summary summary;
    TUTTI_TRY(tutti_convert_import(path, NULL, &algorithm, &test_error));
    enum tutti_status status =
        tutti_msccl_export(algorithm, &DEFAULTS, test_path("out.xml"), &summary, &test_error);
    if (status == TUTTI_OK)
        status = tutti_nccl_graph_export(algorithm, test_path("out.xml"), &summary, &test_error);
    tutti_algorithm_destroy(algorithm);
    return status;
}

static enum tutti_status import_only(const char *path)
{
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_convert_import(path, NULL, &algorithm, &test_error));
    tutti_algorithm_destroy(algorithm);
    return TUTTI_OK;
}

static struct tutti_routes *rings[2]; /* of 3 ranks and of 4 */

static enum tutti_status load_and_search(const char *path)
{
    bool is_json = tutti_file_is_json(path);
    struct tutti_block_list *list;
    TUTTI_TRY((is_json ? tutti_block_list_load : tutti_matrix_load)(path, 3 + is_json, &list,
                                                                    &test_error));
    struct tutti_problem problem = {rings[is_json], TUTTI_CUSTOM, .list = list};
    struct tutti_goal goal = {.kind = TUTTI_GOAL_BANDWIDTH, .max_chunks = 2, .hurried = true};
    struct tutti_algorithm *algorithm = NULL;
    enum tutti_status status = tutti_search_goal(
        &problem, &goal, &(struct tutti_budget){.deadline_ns = TUTTI_NEVER, .jobs = 1}, &algorithm,
        &test_error);
    tutti_algorithm_destroy(algorithm);
    tutti_block_list_release(list);
    return status;
}

static void every_failed_allocation_is_reported(void **state)
{
    static const struct {
        const char *file;
        enum tutti_status (*work)(const char *path);
    } cases[] = {
        {"matrix/sheet.csv", load_and_search}, {"collective/mixed.json", load_and_search},
        {"msccl/custom.xml", import_only},     {"paste/box.txt", open_and_shape},
        {"paste/rocm.txt", open_and_shape},    {"nccl/dump.xml", open_and_shape},
        {"hwloc/direct.xml", open_and_shape},  {"msccl-tools/switches.json", open_and_shape},
        {"msccl/ring.xml", import_and_export}, {"nccl-graph/ring.xml", import_and_export},
    };
    rings[0] = test_routes(test_topology("ring:3"));
    rings[1] = test_routes(test_topology("ring:4"));
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++) {
        char path[4200];
        snprintf(path, sizeof path, "%s/%s", (const char *)*state, cases[i].file);
        long failing = 0;
        for (bool has_failed = true; has_failed;) {
            test_fail_allocation(++failing);
            enum tutti_status status = cases[i].work(path);
            has_failed = test_allocation_failed();
            if (has_failed && status != TUTTI_OK) /* some failures have a way round */
                assert_refused(status, TUTTI_ERR_NO_MEMORY, "out of memory");
            else
                assert_ok(status);
        }
        assert_true(failing > 50);
    }
    tutti_routes_destroy(rings[0]);
    tutti_routes_destroy(rings[1]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untidy_algorithms_survive_a_round_trip),
        cmocka_unit_test_prestate(every_failed_allocation_is_reported, argv[argc - 1]),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
