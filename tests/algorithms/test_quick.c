/* The quick search and its timed engine. */
#include "tests/common/fixtures.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "algorithms/classic.h"
#include "algorithms/search/quick.h"
#include "algorithms/timed/timed.h"
#include "ir/compose.h"
#include "ir/verify.h"
#include "support/array.h"
#include "support/random.h"
#include "tests/common/failing_allocations.h"
#include "topologies/source_options.h"

static struct tutti_algorithm *time_sends(const struct tutti_routes *routes,
                                          enum tutti_collective collective, int chunks, int steps,
                                          bool for_reduction)
{
    struct tutti_timed_request request = {.problem = {routes, collective, .root = 0},
                                          .for_reduction = for_reduction,
                                          .chunks = chunks,
                                          .steps = steps,
                                          .pipelined_share = 0.3,
                                          .least_cost = 1,
                                          .effort = 3 * TUTTI_EFFORT_MS};
    struct tutti_algorithm *algorithm;
    assert_ok(tutti_timed_build(&request, &algorithm, &test_error));
    return algorithm;
}

/* `synth pareto` proves that these steps allow no lower cost. */
static void test_the_timed_engine_meets_known_optima(void **state)
{
    (void)state;
    struct tutti_routes *routes = test_routes(test_topology("dgx1"));
    struct tutti_algorithm *found[] = {time_sends(routes, TUTTI_ALLGATHER, 6, 2, false),
                                       time_sends(routes, TUTTI_ALLTOALL, 3, 2, false)};
    assert_algorithm(found[0], "(6,2,9)");
    assert_algorithm(found[1], "(3,2,8)");
    assert_null(time_sends(routes, TUTTI_ALLGATHER, 1, 1, false));
    for (size_t i = 0; i < TUTTI_LENGTH(found); i++)
        tutti_algorithm_destroy(found[i]);
    tutti_routes_destroy(routes);
}

/* A one-way ring joins the ranks, and the other links are drawn at random, with very unequal rates.
 */
static struct tutti_routes *random_routes(struct tutti_random *random)
{
    static const char *const nodes[] = {"a", "b", "c", "d", "e", "%r", "%s", "+g", "*w"};
    static const int rates[] = {1, 25, 25, 50, 900};
    char sketch[512] = "a>b b>c c>d d>%r %r>e e>a";
    for (size_t i = 0, used = strlen(sketch); i < 12; i++) {
        int from = tutti_random_below(random, 9),
            to = (from + 1 + tutti_random_below(random, 8)) % 9;
        used += snprintf(sketch + used, sizeof sketch - used, " %s%c%s:%d", nodes[from],
                         i % 3 ? '-' : '>', nodes[to], rates[tutti_random_below(random, 5)]);
    }
    return test_routes(test_sketch(sketch));
}

static void test_timed_schedules_are_valid_and_reverse_into_reductions(void **state)
{
    (void)state;
    const enum tutti_collective collectives[] = {TUTTI_BROADCAST, TUTTI_ALLGATHER, TUTTI_SCATTER,
                                                 TUTTI_ALLTOALL};
    struct tutti_random random = {1};
    int found = 0;
    for (int i = 0; i < 96; i++) {
        struct tutti_routes *routes = random_routes(&random), *reversed;
        assert_ok(tutti_routes_reverse(routes, &reversed, &test_error));
        bool reduces = i % 8 < 2;
        struct tutti_algorithm *dual = NULL, *algorithm = time_sends(reversed, collectives[i % 4],
                                                                     1 + i % 3, 3 + i % 5, reduces);
        found += algorithm != NULL;
        if (algorithm)
            assert_ok(tutti_algorithm_verify(algorithm, &test_error));
        if (algorithm && reduces) {
            assert_ok(tutti_algorithm_dual(algorithm, routes->topology, &dual, &test_error));
            assert_ok(tutti_algorithm_verify(dual, &test_error));
        }
        tutti_algorithm_destroy(dual);
        tutti_algorithm_destroy(algorithm);
        tutti_routes_destroy(reversed);
        tutti_routes_destroy(routes);
    }
    assert_in_range(found, 80, 96);
}

static struct tutti_cost cost_of(const struct tutti_winners *winners, size_t position)
{
    struct tutti_cost cost;
    assert_ok(tutti_algorithm_cost(winners->winners[position].algorithm, &cost, &test_error));
    return cost;
}

static double least_us(const struct tutti_winners *winners, double bytes)
{
    double least = INFINITY;
    for (size_t i = 0; i < winners->count; i++) {
        struct tutti_cost cost = cost_of(winners, i);
        least = fmin(least, tutti_cost_predict_us(&cost, NULL, bytes));
    }
    return least;
}

static double least_cost(const struct tutti_winners *winners)
{
    double least = INFINITY;
    for (size_t i = 0; i < winners->count; i++)
        least = fmin(least, tutti_fraction_value(cost_of(winners, i).pipelined));
    return least;
}

/* The least cost is 7/22, and that of the classics 7/16. */
static void test_a_dead_link_is_worked_around_at_no_size_slower(void **state)
{
    (void)state;
    struct tutti_topology *topology;
    struct tutti_winners found[TUTTI_QUICK_ALL_SIZES + 1];
    assert_ok(
        tutti_topology_open_with_flags("dgx1", "--without 0-1", 0, NULL, &topology, &test_error));
    for (size_t scope = 0; scope < TUTTI_LENGTH(found); scope++)
        assert_ok(tutti_search_quick(topology, TUTTI_ALLREDUCE, 0, NULL, scope, &found[scope],
                                     &test_error));
    for (int power = 0; power <= 36; power += 3)
        for (size_t scope = 1; scope < TUTTI_LENGTH(found); scope++)
            assert_true(least_us(&found[scope], ldexp(1, power)) <=
                        least_us(found, ldexp(1, power)) * (1 + 1e-9));
    assert_true(least_cost(&found[TUTTI_QUICK_ALL_SIZES]) < 7.0 / 22 * 1.05);
    for (size_t scope = 0; scope < TUTTI_LENGTH(found); scope++)
        tutti_winners_clear(&found[scope]);
    tutti_topology_release(topology);
}

static struct tutti_winners search_on(const char *preset, const char *flags,
                                      enum tutti_collective collective,
                                      enum tutti_quick_scope scope)
{
    struct tutti_topology *topology;
    struct tutti_winners found;
    assert_ok(tutti_topology_open_with_flags(preset, flags, 0, NULL, &topology, &test_error));
    assert_ok(tutti_search_quick(topology, collective, 0, NULL, scope, &found, &test_error));
    tutti_topology_release(topology);
    return found;
}

/* In each case the classic gains by leaving out links, as it does in `synth compare`. */
static void test_a_pruned_classic_is_not_ahead(void **state)
{
    (void)state;
    static const struct {
        const char *preset, *flags, *classic;
        enum tutti_collective collective;
        enum tutti_quick_scope scope;
        double bytes;
    } cases[] = {
        {"rtx4090", "--ranks 0,1", "direct", TUTTI_SCATTER, TUTTI_QUICK_LATENCY, 8},
        {"dgx1-pcie", "--ranks 0,2,3,5,6,7", "direct", TUTTI_ALLTOALL, TUTTI_QUICK_ALL_SIZES, 4096},
        {"dgx1", "--ranks 0,1,2,4,5", "direct", TUTTI_ALLREDUCE, TUTTI_QUICK_ALL_SIZES, 1 << 14},
        {"dgx1", "--ranks 0-4", "tree", TUTTI_REDUCE, TUTTI_QUICK_ALL_SIZES, 1 << 30},
        {"dgx1-pcie", "--ranks 0,2,3,5,6,7", "halving-doubling", TUTTI_REDUCE,
         TUTTI_QUICK_ALL_SIZES, 2048},
        {"rtx4090", "", "halving-doubling", TUTTI_BROADCAST, TUTTI_QUICK_ALL_SIZES, 1 << 22},
    };
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++) {
        struct tutti_winners found =
            search_on(cases[i].preset, cases[i].flags, cases[i].collective, cases[i].scope);
        struct tutti_routes *routes;
        assert_ok(tutti_routes_create(found.winners->algorithm->topology, &routes, &test_error));
        struct tutti_problem problem = {routes, cases[i].collective, .root = 0};
        struct tutti_goal goal = {.kind = TUTTI_GOAL_SIZE,
                                  .message_bytes = cases[i].bytes,
                                  .engine = tutti_classic_find(cases[i].classic)};
        struct tutti_budget budget = {.deadline_ns = TUTTI_NEVER, .jobs = 1};
        struct tutti_algorithm *classic;
        struct tutti_cost cost;
        assert_ok(tutti_search_goal(&problem, &goal, &budget, &classic, &test_error));
        assert_ok(tutti_algorithm_cost(classic, &cost, &test_error));
        assert_true(least_us(&found, cases[i].bytes) <=
                    tutti_cost_predict_us(&cost, NULL, cases[i].bytes) * (1 + 1e-9));
        tutti_algorithm_destroy(classic);
        tutti_routes_destroy(routes);
        tutti_winners_clear(&found);
    }
}

/* `synth build` finds this with a solver: three even steps, with the latency of two sends. */
static void test_spare_steps_need_not_lengthen_paths(void **state)
{
    (void)state;
    struct tutti_winners found =
        search_on("dgx1", "--without 0-3,1-5", TUTTI_SCATTER, TUTTI_QUICK_ALL_SIZES);
    double latency_us = INFINITY; /* of those that are as even */
    for (size_t i = 0; i < found.count; i++)
        if (cost_of(&found, i).unsliced < 1.5 + 1e-9)
            latency_us = fmin(latency_us, cost_of(&found, i).latency_us);
    for (size_t i = 0; i < found.count; i++)
        assert_true(latency_us <= cost_of(&found, i).latency_us * (1 + 1e-9));
    tutti_winners_clear(&found);
}

static uint64_t fingerprint_of(const struct tutti_winners *winners)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < winners->count; i++)
        hash = tutti_hash_add(hash, tutti_algorithm_fingerprint(winners->winners[i].algorithm));
    return hash;
}

/* A rank that went on without some algorithm would choose unlike the others. */
static void test_lack_of_memory_never_changes_the_result(void **state)
{
    (void)state;
    struct tutti_topology *topology = test_sketch("a-b:50 b-c c-%r %r-a");
    uint64_t expected = 0;
    for (long failing = 0, has_failed = true; has_failed || failing <= 1;
         failing += 1 + failing / 40) {
        struct tutti_winners winners;
        test_fail_allocation(failing ? failing : INT32_MAX);
        enum tutti_status status = tutti_search_quick(topology, TUTTI_ALLREDUCE, 0, NULL,
                                                      TUTTI_QUICK_ALL_SIZES, &winners, &test_error);
        has_failed = test_allocation_failed();
        expected = failing ? expected : fingerprint_of(&winners);
        if (status == TUTTI_OK)
            assert_int_equal(fingerprint_of(&winners), expected);
        else
            assert_true(has_failed && status == TUTTI_ERR_NO_MEMORY);
        tutti_winners_clear(&winners);
    }
    tutti_topology_release(topology);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_timed_engine_meets_known_optima),
        cmocka_unit_test(test_timed_schedules_are_valid_and_reverse_into_reductions),
        cmocka_unit_test(test_a_dead_link_is_worked_around_at_no_size_slower),
        cmocka_unit_test(test_a_pruned_classic_is_not_ahead),
        cmocka_unit_test(test_spare_steps_need_not_lengthen_paths),
        cmocka_unit_test(test_lack_of_memory_never_changes_the_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
