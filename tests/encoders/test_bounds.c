#include <stdio.h>
#include <string.h>

#include "encoders/bounds/bounds.h"
#include "support/random.h"
#include "tests/common/fixtures.h"

static const struct tutti_budget UNLIMITED = {.deadline_ns = TUTTI_NEVER, .jobs = 1};

/* Takes over the topology. */
static void assert_bounds(struct tutti_topology *topology, enum tutti_collective collective,
                          int steps, const char *cost)
{
    struct tutti_routes *routes = test_routes(topology);
    struct tutti_bounds bounds;
    assert_ok(tutti_bounds_find(&(struct tutti_problem){routes, collective, .root = 0}, &UNLIMITED,
                                &bounds, &test_error));
    assert_int_equal(bounds.steps.steps, steps);
    assert_fraction(bounds.cost.cost, cost);
    tutti_cost_bound_clear(&bounds.cost);
    tutti_routes_destroy(routes);
}

static void known_machines_have_their_known_bounds(void **state)
{
    (void)state;
    assert_bounds(test_topology("dgx1"), TUTTI_ALLGATHER, 2, "7/6");
    assert_bounds(test_topology("dgx1"), TUTTI_REDUCE, 2, "1/6");
    assert_bounds(test_topology("dgx1"), TUTTI_ALLREDUCE, 2, "7/24");
    assert_bounds(test_topology("dgx1"), TUTTI_ALLTOALL, 2, "8/3");
    assert_bounds(test_topology("ring:8"), TUTTI_ALLTOALL, 4, "8");
    assert_bounds(test_topology("one-way-ring:5"), TUTTI_ALLTOALL, 4, "10");
    assert_bounds(test_topology("switch:8"), TUTTI_ALLREDUCE, 1, "7/4");
    assert_bounds(test_topology("torus:8x8"), TUTTI_REDUCESCATTER, 8, "63/4");
    assert_bounds(test_sketch("a-+s b-+s c-+s d-+s"), TUTTI_ALLREDUCE, 1, "1");
    /* Through host memory the ranks must receive 14 times, which fills their PCIe links. */
    assert_bounds(test_topology("rtx4090"), TUTTI_ALLREDUCE, 2, "28/25");
}

/* The switch offers a wide cut, but no send may take it: there is a direct link. */
static void duals_see_fixed_routes(void **state)
{
    (void)state;
    assert_bounds(test_sketch("a-b:25 a-*s:100 b-*s:100"), TUTTI_BROADCAST, 1, "1/4");
    assert_bounds(test_sketch("a-b:25 a-%r:100 b-%r:100"), TUTTI_BROADCAST, 1, "1/5");
}

static struct tutti_topology *triangle_on_a_bus(void)
{
    struct tutti_topology *topology;
    const int links[] = {0, 1, 2, 3, 4, 5};
    assert_ok(tutti_topology_create("bus", &topology, &test_error));
    for (const char *name = "a\0b\0c\0"; *name; name += 2)
        assert_ok(tutti_topology_add_node(topology, name, TUTTI_NODE_RANK, NULL, &test_error));
    for (int node = 0; node < 3; node++) {
        struct tutti_link link = {.from = node, .to = (node + 1) % 3, .kb_per_s = 1000};
        assert_ok(tutti_topology_add_duplex(topology, link, &test_error));
    }
    assert_ok(tutti_topology_add_limit(topology, "bus", links, 6, 1000, &test_error));
    assert_ok(tutti_topology_finish(topology, &test_error));
    return topology;
}

/* On a bus the cost is the number of sends. */
static void duals_see_limits(void **state)
{
    (void)state;
    static const char *const sends[] = {
        [TUTTI_BROADCAST] = "2",     [TUTTI_REDUCE] = "2",  [TUTTI_ALLREDUCE] = "4",
        [TUTTI_ALLGATHER] = "6",     [TUTTI_GATHER] = "2",  [TUTTI_SCATTER] = "2",
        [TUTTI_REDUCESCATTER] = "6", [TUTTI_ALLTOALL] = "6"};
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++)
        assert_bounds(triangle_on_a_bus(), collective, 1, sends[collective]);
}

static struct tutti_fraction best_of_all_cuts(const struct tutti_problem *problem)
{
    struct tutti_bound_subject subject = tutti_problem_subject(problem);
    struct tutti_fraction best = {0, 1};
    int node_count = subject.topology->node_count, nodes[16];
    for (int set = 1; set < 1 << node_count; set++) {
        struct tutti_cut cut = {.nodes = nodes};
        for (int node = 0; node < node_count; node++)
            if (set >> node & 1)
                nodes[cut.node_count++] = node;
        struct tutti_cost_bound bound = {.kind = TUTTI_WITNESS_CUT, .cuts = &cut, .cut_count = 1};
        if (tutti_cost_bound_evaluate(&bound, &subject, &bound.cost, NULL) == TUTTI_OK &&
            tutti_fraction_compare(bound.cost, best) > 0)
            best = bound.cost;
    }
    return best;
}

/* A one-way ring, which keeps it connected, and random one-way links, some to switches. */
static struct tutti_topology *random_machine(struct tutti_random *random)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "*s", "*t"};
    static const char *const widths[] = {"11.8", "21.3", "25", "300"};
    char sketch[512] = "a>b b>c c>d d>e e>f f>a";
    for (int i = 0; i < 14; i++) {
        int from = tutti_random_below(random, 8),
            to = (from + 1 + tutti_random_below(random, 7)) % 8;
        snprintf(sketch + strlen(sketch), sizeof sketch - strlen(sketch), " %s>%s:%s", names[from],
                 names[to], widths[tutti_random_below(random, 4)]);
    }
    return test_sketch(sketch);
}

static void max_flow_finds_the_best_of_all_cuts(void **state)
{
    (void)state;
    struct tutti_random random = {1};
    for (int trial = 0; trial < 60; trial++) {
        struct tutti_routes *routes = test_routes(random_machine(&random));
        for (int collective = 0; collective < TUTTI_ALLTOALL; collective++) {
            struct tutti_problem problem = {routes, collective, .root = trial % 6};
            struct tutti_cost_bound bound;
            assert_ok(tutti_bound_cut(&problem, &UNLIMITED, &bound, &test_error));
            assert_fraction(bound.cost, tutti_fraction_format(best_of_all_cuts(&problem)).text);
            tutti_cost_bound_clear(&bound);
        }
        tutti_routes_destroy(routes);
    }
}

static void only_the_pairs_that_talk_must_be_joined(void **state)
{
    (void)state;
    struct tutti_routes *routes = test_routes(test_sketch("a>b b>c"));
    struct tutti_step_bound bound;
    assert_ok(tutti_bound_steps(&(struct tutti_problem){routes, TUTTI_GATHER, .root = 2}, &bound,
                                &test_error));
    assert_int_equal(bound.steps, 2);
    assert_refused(tutti_bound_steps(&(struct tutti_problem){routes, TUTTI_SCATTER, .root = 1},
                                     &bound, &test_error),
                   TUTTI_ERR_INPUT, "rank 0 (a) is unreachable from rank 1 (b)");
    tutti_routes_destroy(routes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_machines_have_their_known_bounds),
        cmocka_unit_test(duals_see_fixed_routes),
        cmocka_unit_test(duals_see_limits),
        cmocka_unit_test(max_flow_finds_the_best_of_all_cuts),
        cmocka_unit_test(only_the_pairs_that_talk_must_be_joined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
