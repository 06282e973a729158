/* Fails each allocation in turn, from reading a topology to reading back a saved algorithm. */
#include "tests/common/fixtures.h"

#include "algorithms/classic.h"
#include "ir/compose.h"
#include "ir/cost.h"
#include "ir/json.h"
#include "tests/common/failing_allocations.h"

static const char TOPOLOGY[] =
    "{\"format\": \"tutti-topology\", \"version\": 1, \"notes\": [\"n\"], \"nodes\": ["
    "{\"name\": \"a\", \"host\": \"h\"}, {\"name\": \"b\"}, {\"name\": \"c\"},"
    "{\"name\": \"g\", \"kind\": \"aggregator\"}], \"links\": ["
    "{\"between\": [\"a\", \"g\"], \"gb_per_s\": 1}, {\"between\": [\"b\", \"g\"], \"gb_per_s\": "
    "1},"
    "{\"between\": [\"b\", \"c\"], \"gb_per_s\": 1}],"
    "\"limits\": [{\"links\": [[\"a\", \"g\"]], \"gb_per_s\": 1}]}";

struct work {
    struct tutti_topology *topology;
    struct tutti_routes *routes, *reversed;
    struct tutti_algorithm *made[5];
};

static enum tutti_status do_everything(struct work *work, const char *path, struct tutti_error *err)
{
    struct tutti_algorithm **made = work->made;
    struct tutti_cost cost;
    TUTTI_TRY(tutti_topology_parse(TOPOLOGY, sizeof TOPOLOGY - 1, "text", &work->topology, err));
    TUTTI_TRY(tutti_routes_create(work->topology, &work->routes, err));
    TUTTI_TRY(tutti_routes_reverse(work->routes, &work->reversed, err));
    for (const struct tutti_engine *const *classic = tutti_classics; *classic; classic++) {
        struct tutti_algorithm *algorithm = NULL;
        enum tutti_status status = (*classic)->build_fixed(
            &(struct tutti_problem){work->routes, TUTTI_ALLREDUCE, .root = 0}, NULL, &algorithm,
            err);
        tutti_algorithm_destroy(algorithm);
        if (status != TUTTI_ERR_UNSUPPORTED)
            TUTTI_TRY(status);
    }
    TUTTI_TRY(tutti_engine_direct.build_fixed(
        &(struct tutti_problem){work->reversed, TUTTI_ALLGATHER, .root = 0}, NULL, &made[0], err));
    TUTTI_TRY(tutti_algorithm_dual(made[0], work->topology, &made[1], err));
    TUTTI_TRY(tutti_algorithm_retarget(made[0], work->topology, &made[2], err));
    TUTTI_TRY(tutti_algorithm_chain(made[1], made[2], &made[3], err));
    TUTTI_TRY(tutti_algorithm_cost(made[3], &cost, err));
    TUTTI_TRY(tutti_algorithm_save(made[3], path, err));
    return tutti_algorithm_load(path, &made[4], err);
}

static enum tutti_status attempt(long failing, const char *path, bool *has_failed)
{
    struct work work = {0};
    test_fail_allocation(failing);
    enum tutti_status status = do_everything(&work, path, &test_error);
    *has_failed = test_allocation_failed();
    for (int i = 0; i < 5; i++)
        tutti_algorithm_destroy(work.made[i]);
    tutti_routes_destroy(work.routes);
    tutti_routes_destroy(work.reversed);
    tutti_topology_release(work.topology);
    return status;
}

static void every_failure_is_reported_and_leaves_the_file_whole(void **state)
{
    (void)state;
    const char *path = test_path("kept.json");
    bool has_failed;
    assert_ok(attempt(INT32_MAX, path, &has_failed));
    long failing = 0;
    do {
        enum tutti_status status = attempt(++failing, path, &has_failed);
        if (status != TUTTI_OK) /* some failed allocations have a fallback */
            assert_refused(status, TUTTI_ERR_NO_MEMORY, "out of memory");
        struct tutti_algorithm *kept = NULL;
        assert_ok(tutti_algorithm_load(path, &kept, &test_error));
        assert_int_equal(kept->topology->limit_count + kept->topology->note_count, 2);
        tutti_algorithm_destroy(kept);
    } while (has_failed);
    assert_true(failing > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_failure_is_reported_and_leaves_the_file_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
