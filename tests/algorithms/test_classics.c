/* Tests the classics: every one passes the verifier on known and random topologies, and has its
 * textbook cost. */
#include "tests/common/fixtures.h"

#include <stdio.h>
#include <string.h>

#include "algorithms/classic.h"
#include "ir/cost.h"
#include "ir/json.h"
#include "ir/verify.h"
#include "support/array.h"
#include "support/random.h"
#include "topologies/source.h"

static const char STAR[] = "a-+g b-+g c-+g d-+g e-+g f-+g h-+g i-+g";
static const char SUPER_NODES[] = "a-+x b-+x c-+y d-+y e-+z f-+z +x-+top +y-+top +z-+top";
static const char BRIDGED_PAIRS[] = "a-*s:25:pcie b-*s:25:pcie c-*s:25:pcie d-*s:25:pcie "
                                    "e-*s:25:pcie f-*s:25:pcie "
                                    "a-d:100:nvlink b-e:100:nvlink c-f:100:nvlink";

/* `source` is a preset, a generator, or a sketch (tests/common/fixtures.h) if it has a space in
 * it. */
static struct tutti_routes *routes_of(const char *source, struct tutti_source_options options)
{
    struct tutti_topology *topology = NULL;
    if (strchr(source, ' '))
        topology = test_sketch(source);
    else
        assert_ok(tutti_topology_open(source, &options, &topology, &test_error));
    return test_routes(topology);
}

static void check_every_classic(const struct tutti_routes *routes, int root)
{
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++) {
        bool is_possible = tutti_routes_check_reach(routes, collective, root, NULL) == TUTTI_OK;
        for (const struct tutti_engine *const *each = tutti_classics; *each; each++) {
            const char *name = (*each)->name;
            bool is_universal =
                strstr("rings direct", name) || strcmp(name, "halving-doubling") == 0;
            struct tutti_algorithm *algorithm = NULL;
            enum tutti_status status =
                (*each)->build_fixed(&(struct tutti_problem){routes, collective, .root = root},
                                     NULL, &algorithm, &test_error);
            if (status == TUTTI_ERR_UNSUPPORTED && !(is_universal && is_possible))
                continue;
            if (status == TUTTI_OK)
                status = tutti_algorithm_verify(algorithm, &test_error);
            tutti_error_prefix(&test_error, "%s %s, root %d", name,
                               tutti_collective_name(collective), root);
            assert_ok(status);
            tutti_algorithm_destroy(algorithm);
        }
    }
}

static void all_are_valid_on_known_machines(void **state)
{
    (void)state;
    static const struct {
        const char *source;
        struct tutti_source_options options;
    } machines[] = {
        {"switch:1", {0}},
        {"switch:2", {0}},
        {"switch:6", {0}},
        {"switch:13", {0}},
        {"line:5", {0}},
        {"star:6", {0}},
        {"one-way-ring:7", {0}},
        {"mesh:3x3", {0}},
        {"fat-tree:3x2", {0}},
        {"dgx1", {.ranks = "0,1,2,5,7"}},
        {"pcie8", {.no_p2p = true}},
        {"pcie8", {.hosts = 2, .no_gpudirect = true}},
        {"dgx-a100", {.hosts = 3}},
        {"dgx-a100", {.hosts = 5, .ranks = "0-17,24,32-38"}},
        {"dgx1", {.hosts = 2}},
        {BRIDGED_PAIRS, {0}},
        {STAR, {0}},
        {SUPER_NODES, {0}},
        {"a>b b>c a>d", {0}},
    };
    for (size_t i = 0; i < TUTTI_LENGTH(machines); i++) {
        struct tutti_routes *routes = routes_of(machines[i].source, machines[i].options);
        check_every_classic(routes, (int)i % routes->topology->rank_count);
        tutti_routes_destroy(routes);
    }
}

static void all_are_valid_on_random_machines(void **state)
{
    (void)state;
    static const char *const nodes[] = {"a@0", "b@0", "c@1", "d@1", "e@2", "f@0",
                                        "*s",  "*t",  "%m",  "%n",  "+g",  "+h"};
    static const char *const kinds[] = {"", "", ":pcie", ":net"};
    struct tutti_random random = {1};
    for (int trial = 0; trial < 150; trial++) {
        char sketch[1024] = "a@0";
        for (int links = 6 + tutti_random_below(&random, 24); links > 0; links--) {
            int from = tutti_random_below(&random, 12);
            int to = (from + 1 + tutti_random_below(&random, 11)) % 12;
            char way = tutti_random_below(&random, 4) ? '-' : '>';
            int rate = 5 + 10 * tutti_random_below(&random, 3);
            snprintf(sketch + strlen(sketch), 32, " %s%c%s:%d%s", nodes[from], way, nodes[to], rate,
                     kinds[tutti_random_below(&random, 4)]);
        }
        struct tutti_routes *routes = test_routes(test_sketch(sketch));
        check_every_classic(routes, trial % routes->topology->rank_count);
        tutti_routes_destroy(routes);
    }
}

static void they_have_their_textbook_costs(void **state)
{
    (void)state;
    static const struct {
        const char *source;
        int hosts;
        const char *name;
        enum tutti_collective collective;
        const char *sizes, *pipelined;
    } cases[] = {
        {"dgx1", 0, "rings", TUTTI_ALLGATHER, "(6,7,7)", "7/6"},
        {"dgx1", 0, "rings", TUTTI_ALLREDUCE, "(48,14,14)", "7/24"},
        {"dgx1", 0, "ring", TUTTI_ALLGATHER, "(1,7,7)", "7/2"}, /* on the double links alone */
        {"ring:8", 0, "rings", TUTTI_ALLGATHER, "(2,7,7)", "7/2"},
        {"nvlink4", 0, "rings", TUTTI_ALLGATHER, "(6,3,6)", "1"},
        {"torus:4x4", 0, "rings", TUTTI_ALLGATHER, "(4,15,15)", "15/4"},
        {"dgx-a100", 4, "rings", TUTTI_ALLGATHER, "(8,31,31)", "31/8"},
        {"switch:8", 0, "ring", TUTTI_BROADCAST, "(1,7,7)", "1"},
        {"switch:8", 0, "halving-doubling", TUTTI_ALLREDUCE, "(8,6,14)", "7/4"},
        {"switch:7", 0, "halving-doubling", TUTTI_ALLGATHER, "(1,3,6)", "6"},
        {"switch:8", 0, "halving-doubling", TUTTI_GATHER, "(1,3,7)", "7"},
        {"switch:8", 0, "doubling", TUTTI_ALLREDUCE, "(1,3,3)", "3"},
        {"switch:6", 0, "doubling", TUTTI_ALLREDUCE, "(1,4,4)", "3"},
        {"switch:15", 0, "tree", TUTTI_ALLREDUCE, "(2,6,12)", "2"},
        {"switch:8", 0, "direct", TUTTI_ALLTOALL, "(1,1,7)", "7"},
        {"switch:8", 0, "one-shot", TUTTI_ALLREDUCE, "(1,1,7)", "7"},
        {"pcie8", 0, "two-stage", TUTTI_ALLREDUCE, "(1,2,8)", "4"},
        {"pcie8", 0, "three-stage", TUTTI_ALLREDUCE, "(1,3,5)", "2"},
        /* These pipelined costs are the lower bounds. */
        {"dgx-a100", 3, "rails", TUTTI_ALLREDUCE, "(24,6,6)", "1/6"},
        {"dgx-a100", 3, "rails", TUTTI_ALLGATHER, "(1,3,3)", "2"},
        {"dgx-a100", 3, "rails", TUTTI_REDUCESCATTER, "(1,3,3)", "2"},
        {"dgx-a100", 3, "rails", TUTTI_BROADCAST, "(8,10,10)", "1/8"},
        {"dgx-a100", 3, "rails", TUTTI_REDUCE, "(8,10,10)", "1/8"},
        {"dgx-a100", 3, "rail-trees", TUTTI_ALLREDUCE, "(24,4,8)", "1/6"},
        {"dgx1", 2, "rails", TUTTI_ALLGATHER, "(1,8,9)", "2"},
        {"dgx-a100", 8, "rail-trees", TUTTI_ALLGATHER, "(1,4,9)", "7"},
        {BRIDGED_PAIRS, 0, "rails", TUTTI_ALLGATHER, "(1,3,3)", "2"},
        {STAR, 0, "ring", TUTTI_ALLREDUCE, "(8,14,14)", "7/4"},
        {STAR, 0, "global-tree", TUTTI_ALLREDUCE, "(1,2,2)", "1"},
        {SUPER_NODES, 0, "global-tree", TUTTI_ALLREDUCE, "(1,4,4)", "1"},
        {SUPER_NODES, 0, "hybrid", TUTTI_ALLREDUCE, "(6,6,16)", "5/3"},
    };
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++) {
        struct tutti_routes *routes =
            routes_of(cases[i].source, (struct tutti_source_options){.hosts = cases[i].hosts});
        struct tutti_algorithm *algorithm = NULL;
        struct tutti_cost cost;
        assert_ok(tutti_classic_find(cases[i].name)
                      ->build_fixed(&(struct tutti_problem){routes, cases[i].collective, .root = 0},
                                    NULL, &algorithm, &test_error));
        assert_algorithm(algorithm, cases[i].sizes);
        assert_ok(tutti_algorithm_cost(algorithm, &cost, &test_error));
        assert_fraction(cost.pipelined, cases[i].pipelined);
        tutti_algorithm_destroy(algorithm);
        tutti_routes_destroy(routes);
    }
}

static void a_rail_joins_gpus_of_one_index(void **state)
{
    (void)state;
    static const int indices[] = {0, 2, 1, 1, 0, 2};
    struct tutti_topology *topology = test_sketch("a@x-*s b@y-*s c@x-*s d@y-*s e@y-*s f@x-*s");
    for (int rank = 0; rank < topology->rank_count; rank++)
        topology->nodes[rank].index = indices[rank];
    struct tutti_routes *routes = test_routes(topology);
    struct tutti_algorithm *rails = NULL;
    assert_ok(tutti_classic_find("rails")->build_fixed(
        &(struct tutti_problem){routes, TUTTI_ALLGATHER, .root = 0}, NULL, &rails, &test_error));
    int along_rails = 0;
    for (int step = 0; step < rails->step_count; step++)
        for (size_t i = 0; i < rails->steps[step].send_count; i++) {
            const struct tutti_send *send = &rails->steps[step].sends[i];
            along_rails += indices[send->source] == indices[send->destination];
        }
    assert_int_equal(along_rails, topology->rank_count);
    tutti_algorithm_destroy(rails);
    tutti_routes_destroy(routes);
}

static void a_route_may_cross_a_limit_twice(void **state)
{
    (void)state;
    static const char text[] =
        "{\"format\": \"tutti-topology\", \"version\": 1, \"nodes\": [{\"name\": \"a\"},"
        "{\"name\": \"b\"}, {\"name\": \"s\", \"kind\": \"switch\"}], \"links\": ["
        "{\"between\": [\"a\", \"s\"], \"gb_per_s\": 9}, {\"between\": [\"b\", \"s\"], "
        "\"gb_per_s\": 9}],"
        "\"limits\": [{\"links\": [[\"a\", \"s\"], [\"s\", \"b\"]], \"gb_per_s\": 1e-6}]}";
    struct tutti_topology *topology = NULL;
    assert_ok(tutti_topology_parse(text, sizeof text - 1, "text", &topology, &test_error));
    struct tutti_routes *routes = test_routes(topology);
    check_every_classic(routes, 0);
    tutti_routes_destroy(routes);
}

static void the_hybrid_leaves_the_top_aggregator_alone(void **state)
{
    (void)state;
    struct tutti_routes *routes = test_routes(test_sketch(SUPER_NODES));
    int top = tutti_topology_find_node(routes->topology, "top");
    for (int collective = TUTTI_BROADCAST; collective <= TUTTI_ALLREDUCE; collective++) {
        struct tutti_algorithm *hybrid = NULL;
        assert_ok(tutti_classic_find("hybrid")->build_fixed(
            &(struct tutti_problem){routes, collective, .root = 3}, NULL, &hybrid, &test_error));
        for (int step = 0; step < hybrid->step_count; step++)
            for (size_t i = 0; i < hybrid->steps[step].send_count; i++)
                assert_int_not_equal(hybrid->steps[step].sends[i].destination, top);
        tutti_algorithm_destroy(hybrid);
    }
    tutti_routes_destroy(routes);
}

static void a_spent_budget_stops_each(void **state)
{
    (void)state;
    struct tutti_routes *routes =
        test_routes(test_sketch("a@0-+x b@0-+x c@1-+y d@1-+y +x-+top +y-+top"));
    struct tutti_problem problem = {routes, TUTTI_ALLREDUCE, .root = 0};
    struct tutti_budget spent = {.deadline_ns = tutti_clock_ns()};
    for (const struct tutti_engine *const *each = tutti_classics; *each; each++) {
        struct tutti_algorithm *algorithm;
        assert_refused((*each)->build_fixed(&problem, &spent, &algorithm, &test_error),
                       TUTTI_ERR_TIMEOUT, (*each)->name);
    }
    tutti_routes_destroy(routes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_are_valid_on_known_machines),
        cmocka_unit_test(all_are_valid_on_random_machines),
        cmocka_unit_test(they_have_their_textbook_costs),
        cmocka_unit_test(a_rail_joins_gpus_of_one_index),
        cmocka_unit_test(a_route_may_cross_a_limit_twice),
        cmocka_unit_test(the_hybrid_leaves_the_top_aggregator_alone),
        cmocka_unit_test(a_spent_budget_stops_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
