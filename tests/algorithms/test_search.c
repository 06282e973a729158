/* The search without solvers. This program links nothing from encoders/. */
#include "algorithms/search/fit.h"
#include "algorithms/search/goal.h"
#include "algorithms/table.h"
#include "ir/claims.h"
#include "ir/verify.h"
#include "tests/common/fixtures.h"

static const struct tutti_budget UNLIMITED = {.deadline_ns = TUTTI_NEVER, .jobs = 2};

static struct tutti_cost verified_cost(const struct tutti_algorithm *algorithm)
{
    struct tutti_cost cost;
    assert_non_null(algorithm);
    assert_non_null(algorithm->claims);
    assert_ok(tutti_algorithm_verify(algorithm, &test_error));
    assert_ok(tutti_claims_verify(algorithm, &test_error));
    assert_ok(tutti_algorithm_cost(algorithm, &cost, &test_error));
    return cost;
}

/* The SCCL paper gives both optima: 2 steps, and 7/6 rounds a chunk. */
static void it_reaches_the_known_optima_of_a_dgx1(void **state)
{
    (void)state;
    struct tutti_routes *routes = test_routes(test_topology("dgx1"));
    struct tutti_problem problem = {routes, TUTTI_ALLGATHER, .root = 0};
    struct tutti_algorithm *shortest, *cheapest;
    assert_ok(tutti_search_goal(&problem, &(struct tutti_goal){.kind = TUTTI_GOAL_LATENCY},
                                &UNLIMITED, &shortest, &test_error));
    assert_ok(tutti_search_goal(&problem, &(struct tutti_goal){.kind = TUTTI_GOAL_BANDWIDTH},
                                &UNLIMITED, &cheapest, &test_error));
    assert_int_equal(verified_cost(shortest).steps, 2);
    assert_int_equal(shortest->claims->bounds.steps.steps, 2);
    assert_fraction(verified_cost(cheapest).pipelined, "7/6");
    assert_fraction(cheapest->claims->bounds.cost.cost, "7/6");
    tutti_algorithm_destroy(shortest);
    tutti_algorithm_destroy(cheapest);
    tutti_routes_destroy(routes);
}

static void check_all_sizes(const struct tutti_problem *problem)
{
    struct tutti_goal goal = {.kind = TUTTI_GOAL_ALL_SIZES, .hurried = true};
    struct tutti_winners found;
    assert_ok(tutti_search_sizes(problem, &goal, &UNLIMITED, &found, &test_error));
    assert_true(found.count > 0);
    for (size_t i = 0; i < found.count; i++) {
        const struct tutti_algorithm *algorithm = found.winners[i].algorithm;
        struct tutti_cost cost = verified_cost(algorithm);
        const struct tutti_cost_bound *bound = &algorithm->claims->bounds.cost;
        assert_int_equal(bound->kind, TUTTI_WITNESS_CUT);
        assert_true(bound->cost.numerator > 0);
        assert_true(tutti_fraction_compare(bound->cost, cost.pipelined) <= 0);
    }
    tutti_winners_clear(&found);
}

static void every_collective_gets_algorithms_and_a_bound(void **state)
{
    (void)state;
    static const char *const machines[] = {"dgx1", "pcie8", "torus:5x5"};
    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++) {
        struct tutti_routes *routes = test_routes(test_topology(machines[i]));
        for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++)
            check_all_sizes(&(struct tutti_problem){routes, collective, .root = 0});
        tutti_routes_destroy(routes);
    }
}

static void an_instance_is_found_or_left_open(void **state)
{
    (void)state;
    struct tutti_routes *routes = test_routes(test_topology("dgx1"));
    struct tutti_instance instance = {{routes, TUTTI_ALLGATHER, .root = 0}, 6, 7, 7};
    struct tutti_answer answer;
    assert_ok(tutti_search_instance(&instance, NULL, NULL, 0, &UNLIMITED, &answer, &test_error));
    assert_int_equal(answer.verdict, TUTTI_FOUND);
    assert_algorithm(answer.algorithm, "(6,7,7)");
    tutti_algorithm_destroy(answer.algorithm);
    instance.rounds = 6;
    assert_ok(tutti_search_instance(&instance, NULL, NULL, 0, &UNLIMITED, &answer, &test_error));
    assert_int_equal(answer.verdict, TUTTI_GAVE_UP);
    tutti_routes_destroy(routes);
}

static void each_row_of_the_table_has_its_own_name_and_one_function(void **state)
{
    (void)state;
    const struct tutti_engine *found;
    for (const struct tutti_engine *const *row = tutti_engines; *row; row++) {
        assert_ok(tutti_engine_parse((*row)->name, NULL, &found, &test_error));
        assert_ptr_equal(found, *row);
        assert_int_equal(!!found->decide + !!found->build + !!found->build_fixed, 1);
    }
    assert_ok(tutti_engine_parse("auto", NULL, &found, &test_error));
    assert_null(found);
    assert_refused(tutti_engine_parse("z3", NULL, &found, &test_error), TUTTI_ERR_INPUT, "z3");
    assert_refused(tutti_engine_parse_for_goal("ring", NULL, &found, &test_error), TUTTI_ERR_INPUT,
                   "engine for a goal");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_reaches_the_known_optima_of_a_dgx1),
        cmocka_unit_test(every_collective_gets_algorithms_and_a_bound),
        cmocka_unit_test(an_instance_is_found_or_left_open),
        cmocka_unit_test(each_row_of_the_table_has_its_own_name_and_one_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
