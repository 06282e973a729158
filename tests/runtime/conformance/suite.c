#include "tests/runtime/conformance/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "algorithms/classic.h"
#include "ir/compose.h"
#include "ir/json.h"

char *conformance_save(struct tutti_algorithm *algorithm, const char *name)
{
    char file[128];
    snprintf(file, sizeof file, "%s.json", name);
    char *path = strdup(test_path(file));
    assert_non_null(path);
    assert_ok(tutti_algorithm_rename(algorithm, &test_error, "%s", name));
    assert_ok(tutti_algorithm_save(algorithm, path, &test_error));
    tutti_algorithm_destroy(algorithm);
    return path;
}

struct tutti_algorithm *conformance_classic(const char *classic, struct tutti_topology *topology,
                                            enum tutti_collective collective, int root, int factor)
{
    struct tutti_routes *routes = test_routes(topology);
    struct tutti_algorithm *coarse = NULL, *fine = NULL;
    assert_ok(tutti_classic_find(classic)->build_fixed(
        &(struct tutti_problem){routes, collective, .root = root}, NULL, &coarse, &test_error));
    assert_ok(tutti_algorithm_refine(coarse, factor, &fine, &test_error));
    tutti_algorithm_destroy(coarse);
    tutti_routes_destroy(routes);
    return fine;
}

int conformance_run(const struct platform *platform)
{
#define TEST(function) cmocka_unit_test_prestate(function, (void *)platform)
    const struct CMUnitTest tests[] = {
        TEST(test_every_collective_on_any_number_of_ranks),
        TEST(test_counts_that_chunks_do_not_divide),
        TEST(test_many_chunks_around_the_staging_size),
        TEST(test_every_type_and_operator),
        TEST(test_host_only_types_and_operators),
        TEST(test_unaligned_buffers),
        TEST(test_same_bits_on_every_rank_and_in_every_run),
        TEST(test_one_rounding_for_a_node_and_step),
        TEST(test_averages_stay_in_range),
        TEST(test_small_counts_in_every_protocol),
        TEST(test_untidy_algorithms),
        TEST(test_premultiplied_sums),
        TEST(test_sends_and_receives),
        TEST(test_groups_of_collectives),
        TEST(test_collectives_with_counts),
        TEST(test_long_allgatherv_with_gaps),
        TEST(test_matrices_spread_over_nics),
        TEST(test_files_serve_their_matrices),
        TEST(test_custom_collectives),
        TEST(test_requests_match_blocking_calls),
        TEST(test_nobody_leaves_a_barrier_early),
        TEST(test_split_communicators),
        TEST(test_agents_run_aggregators),
    };
    const char *filter = getenv("CONFORMANCE_FILTER");
    if (filter)
        cmocka_set_test_filter(filter);
    cmocka_set_skip_filter(getenv("CONFORMANCE_SKIP"));
    print_message("%s\n", platform->name);
    return cmocka_run_group_tests_name(platform->name, tests, NULL, NULL);
}
