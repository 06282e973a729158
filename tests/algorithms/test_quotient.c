/* Synthesis by symmetry: what is found in a wiring, what is built on it, and its bounds. */
#include <string.h>

#include "algorithms/quotient/graph.h"
#include "algorithms/search/symmetric.h"
#include "ir/claims.h"
#include "ir/orbits.h"
#include "ir/verify.h"
#include "support/array.h"
#include "support/random.h"
#include "tests/common/failing_allocations.h"
#include "tests/common/fixtures.h"
#include "topologies/shape/shape.h"
#include "topologies/source.h"

static struct tutti_topology *open_shaped(const char *source, struct tutti_source_options options)
{
    struct tutti_topology *topology;
    assert_ok(tutti_topology_open(source, &options, &topology, &test_error));
    return topology;
}

#define MACHINE(source, ...) open_shaped(source, (struct tutti_source_options){__VA_ARGS__})

/* Takes over the topology. 1 stands for no symmetry. */
static int order_of(struct tutti_topology *topology)
{
    struct tutti_orbit_graph *graph;
    assert_ok(tutti_orbit_graph_create(topology, &graph, &test_error));
    int order = graph ? graph->shifts->order : 1;
    tutti_orbit_graph_destroy(graph);
    tutti_topology_release(topology);
    return order;
}

static void regular_machines_have_one_orbit_of_ranks(void **state)
{
    (void)state;
    assert_int_equal(order_of(MACHINE("dgx-h100", .hosts = 13)), 104);
    assert_int_equal(order_of(MACHINE("dgx-a100", .hosts = 6, .network = "rail")), 48);
    assert_int_equal(order_of(MACHINE("dgx2", .hosts = 6, .network = "oversubscribed")), 96);
    assert_int_equal(order_of(MACHINE("gb200-nvl72", .hosts = 2)), 144);
    assert_int_equal(order_of(test_topology("torus:5x3x4")), 60);
    assert_int_equal(order_of(test_topology("hypercube:32")), 32);
    assert_int_equal(order_of(test_topology("fat-tree:2x3x5")), 30);
    assert_int_equal(order_of(test_topology("one-way-ring:7")), 7);
    assert_int_equal(order_of(MACHINE("dgx-h100", .hosts = 12, .network = "torus:3x4")) % 12, 0);
    assert_int_equal(order_of(test_topology("line:7")), 1);
    assert_int_equal(order_of(test_topology("star:7")), 1);
}

static void the_order_of_the_ranks_does_not_matter(void **state)
{
    (void)state;
    struct tutti_topology *machines[] = {
        MACHINE("dgx-h100", .hosts = 6, .network = "oversubscribed"),
        MACHINE("pcie8", .hosts = 7, .network = "rail"),
        MACHINE("mi300x", .hosts = 5),
        test_topology("fat-tree:2x3x5"),
        test_topology("torus:5x3x4x2"),
        test_topology("torus:7x6"),
        test_topology("hypercube:32"),
        test_topology("ring:11"),
    };
    struct tutti_random random = {1};
    for (size_t i = 0; i < TUTTI_LENGTH(machines); i++) {
        int ranks[120], count = machines[i]->rank_count;
        for (int rank = 0; rank < count; rank++) {
            int other = tutti_random_below(&random, rank + 1);
            ranks[rank] = other < rank ? ranks[other] : rank;
            ranks[other] = rank;
        }
        struct tutti_topology *shuffled;
        assert_ok(tutti_topology_keep_ranks(machines[i], ranks, count, &shuffled, &test_error));
        assert_int_equal(order_of(shuffled), count);
        tutti_topology_release(machines[i]);
    }
}

static void damage_anywhere_leaves_the_shift_of_hosts(void **state)
{
    (void)state;
    static const char *const faults[] = {"h0/nic0", "h3/nic2", "h10/nic7-network",
                                         "h4/gpu1-h4/pcie1", "h1/nic1,h7/nic6"};
    for (size_t i = 0; i < TUTTI_LENGTH(faults); i++)
        assert_int_equal(order_of(MACHINE("dgx-h100", .hosts = 11, .without = faults[i])), 11);
}

/* The expansion is checked too, since its verifier knows nothing of symmetry. */
static void assert_sound(struct tutti_algorithm **algorithm, struct tutti_cost *cost)
{
    struct tutti_cost expanded;
    assert_ok(tutti_algorithm_verify(*algorithm, &test_error));
    assert_ok(tutti_claims_verify(*algorithm, &test_error));
    assert_ok(tutti_algorithm_cost(*algorithm, cost, &test_error));
    assert_ok(tutti_algorithm_expand(algorithm, &test_error));
    assert_ok(tutti_algorithm_verify(*algorithm, &test_error));
    assert_ok(tutti_algorithm_cost(*algorithm, &expanded, &test_error));
    assert_int_equal(tutti_fraction_compare(cost->pipelined, expanded.pipelined), 0);
}

/* Takes over the topology. */
static void assert_cost(struct tutti_topology *topology, enum tutti_collective collective,
                        const char *bound, double gap, int most_steps)
{
    struct tutti_orbit_graph *graph;
    struct tutti_winners winners;
    struct tutti_goal goal = {.kind = TUTTI_GOAL_BANDWIDTH, .hurried = true};
    struct tutti_cost cost;
    assert_ok(tutti_orbit_graph_create(topology, &graph, &test_error));
    assert_non_null(graph);
    assert_ok(tutti_orbit_graph_search(graph, collective, &goal, NULL, &winners, &test_error));
    assert_int_equal(winners.count, 1);
    assert_true((winners.winners->algorithm->shifts != NULL) == (topology->rank_count > 64));
    assert_sound(&winners.winners->algorithm, &cost);
    assert_fraction(winners.winners->algorithm->claims->bounds.cost.cost, bound);
    assert_true(tutti_claims_optimality(winners.winners->algorithm, &cost).gap <= gap);
    assert_in_range(cost.steps, 1, most_steps);
    tutti_winners_clear(&winners);
    tutti_orbit_graph_destroy(graph);
    tutti_topology_release(topology);
}

/* On H hosts with a NIC for each of 8 GPUs, a NIC takes in H - 1 blocks of an allgather, 2(H -
 * 1)/8H of an allreduce and 8(H - 1) blocks of an alltoall. A torus divides N - 1 among its
 * directions. */
static void costs_meet_the_bounds_that_counting_gives(void **state)
{
    (void)state;
    assert_cost(MACHINE("dgx-h100", .hosts = 13), TUTTI_ALLGATHER, "12", 0, 2);
    assert_cost(MACHINE("dgx-h100", .hosts = 13), TUTTI_REDUCESCATTER, "12", 0, 2);
    assert_cost(MACHINE("dgx-h100", .hosts = 13), TUTTI_ALLREDUCE, "3/13", 0, 4);
    assert_cost(MACHINE("dgx-h100", .hosts = 13, .network = "rail"), TUTTI_ALLTOALL, "96", 0, 2);
    assert_cost(test_topology("torus:9x9"), TUTTI_ALLGATHER, "20", 0, 8);
    assert_cost(test_topology("torus:8x8"), TUTTI_ALLGATHER, "63/4", 0, 8);
    assert_cost(test_topology("torus:9x9"), TUTTI_ALLREDUCE, "40/81", 0, 16);
    assert_cost(test_topology("one-way-ring:67"), TUTTI_ALLREDUCE, "132/67", 0, 132);
}

/* The damaged host takes in 168 blocks through 7 NICs, and an allreduce shares 175 NICs. */
static void a_dead_nic_is_bounded_on_the_real_machine(void **state)
{
    (void)state;
    assert_cost(MACHINE("dgx-h100", .hosts = 22, .without = "h3/nic2"), TUTTI_ALLGATHER, "24", 0.03,
                5);
    assert_cost(MACHINE("dgx-h100", .hosts = 22, .without = "h3/nic2"), TUTTI_ALLREDUCE, "6/25",
                0.15, 8);
}

/* Its NICs are in pairs under PCIe switches, and the other of the pair must stay in use. */
static void a_dead_nic_costs_only_its_own_rail(void **state)
{
    (void)state;
    static const char *const faults[] = {"h3/nic0", "h3/nic1", "h0/nic2-rail2"};
    for (size_t i = 0; i < TUTTI_LENGTH(faults); i++)
        assert_cost(MACHINE("dgx-a100", .hosts = 22, .network = "rail", .without = faults[i]),
                    TUTTI_ALLGATHER, "24", 0.05, 5);
}

/* The expansion that assert_cost checks has the real path of each image. */
static void hosts_under_unequal_leaves_keep_their_symmetry(void **state)
{
    (void)state;
    assert_cost(MACHINE("dgx-spark", .hosts = 67, .network = "oversubscribed"), TUTTI_ALLGATHER,
                "66", 0.01, 70);
    assert_cost(
        MACHINE("dgx-h100", .hosts = 163, .network = "oversubscribed", .assume = "leaf-hosts=16"),
        TUTTI_ALLREDUCE, "81/326", 0.01, 80);
}

/* With so narrow a spine, the trunks alone decide the rounds. */
static void the_verifier_counts_every_image_on_the_trunks(void **state)
{
    (void)state;
    struct tutti_topology *topology =
        MACHINE("dgx-spark", .hosts = 67, .oversubscribe = "1000", .assume = "leaf-hosts=8");
    struct tutti_orbit_graph *graph;
    struct tutti_winners winners;
    struct tutti_goal goal = {.kind = TUTTI_GOAL_LATENCY, .hurried = true};
    struct tutti_cost cost;
    assert_ok(tutti_orbit_graph_create(topology, &graph, &test_error));
    assert_ok(tutti_orbit_graph_search(graph, TUTTI_ALLGATHER, &goal, NULL, &winners, &test_error));
    struct tutti_algorithm **algorithm = &winners.winners->algorithm;
    assert_non_null((*algorithm)->shifts->tree);
    (*algorithm)->steps[1].rounds--;
    assert_refused(tutti_algorithm_verify(*algorithm, &test_error), TUTTI_ERR_INVALID, "spine");
    (*algorithm)->steps[1].rounds++;
    assert_sound(algorithm, &cost);
    tutti_winners_clear(&winners);
    tutti_orbit_graph_destroy(graph);
    tutti_topology_release(topology);
}

/* Takes over the topology. Returns the widest gap of the four collectives. */
static double widest_rooted_gap(struct tutti_topology *topology)
{
    struct tutti_orbit_graph *graph;
    struct tutti_goal goal = {.kind = TUTTI_GOAL_BANDWIDTH};
    double widest = 0;
    assert_ok(tutti_orbit_graph_create(topology, &graph, &test_error));
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++) {
        struct tutti_winners winners;
        struct tutti_cost cost;
        if (!tutti_collective_has_root(collective))
            continue;
        assert_ok(tutti_orbit_graph_search_rooted(graph, collective, 5, &goal, NULL, &winners,
                                                  &test_error));
        assert_int_equal(winners.count, 1);
        assert_int_equal(winners.winners->algorithm->root, 5);
        assert_sound(&winners.winners->algorithm, &cost);
        widest = TUTTI_MAX(widest, tutti_claims_optimality(winners.winners->algorithm, &cost).gap);
        tutti_winners_clear(&winners);
    }
    tutti_orbit_graph_destroy(graph);
    tutti_topology_release(topology);
    return widest;
}

static void collectives_with_a_root_need_no_table(void **state)
{
    (void)state;
    assert_true(widest_rooted_gap(MACHINE("dgx-h100", .hosts = 13)) == 0);
    assert_true(widest_rooted_gap(test_topology("torus:9x9")) < 0.6);
    assert_true(widest_rooted_gap(MACHINE("rtx4090", .hosts = 9)) < 10);
    assert_true(widest_rooted_gap(MACHINE("dgx-h100", .hosts = 9, .without = "h3/nic2")) < 0.6);
}

/* A host's four links from its CPUs carry each of 2(H - 1) sums twice: to a NIC and to a GPU. */
static void sends_into_relays_pay_for_the_way_on(void **state)
{
    (void)state;
    assert_cost(MACHINE("dgx-a100", .hosts = 9, .no_gpudirect = true), TUTTI_ALLREDUCE, "8/9", 0,
                30);
    assert_cost(MACHINE("pcie8", .hosts = 9, .no_p2p = true), TUTTI_ALLREDUCE, "71/27", 0.05, 30);
}

static void relays_aggregators_and_limits_are_used_rightly(void **state)
{
    (void)state;
    struct tutti_topology *machines[] = {
        MACHINE("rtx4090", .hosts = 9),
        MACHINE("dgx-spark", .hosts = 67),
        MACHINE("dgx-a100", .hosts = 9, .aggregators = "nvswitch,network"),
        MACHINE("nvlink4", .hosts = 3, .no_gpudirect = true),
        MACHINE("ring:4", .hosts = 3, .no_gpudirect = true),
    };
    static const enum tutti_collective collectives[] = {TUTTI_ALLGATHER, TUTTI_REDUCESCATTER,
                                                        TUTTI_ALLREDUCE, TUTTI_ALLTOALL};
    struct tutti_goal goal = {.kind = TUTTI_GOAL_ALL_SIZES, .hurried = true};
    struct tutti_budget budget = {.deadline_ns = TUTTI_NEVER, .engine_effort = TUTTI_EFFORT_MS};
    for (size_t i = 0; i < TUTTI_LENGTH(machines); i++) {
        struct tutti_orbit_graph *graph;
        assert_ok(tutti_orbit_graph_create(machines[i], &graph, &test_error));
        for (size_t j = 0; j < TUTTI_LENGTH(collectives); j++) {
            struct tutti_winners winners;
            struct tutti_cost cost;
            assert_ok(tutti_orbit_graph_search(graph, collectives[j], &goal, &budget, &winners,
                                               &test_error));
            assert_true(winners.count > 0);
            for (size_t k = 0; k < winners.count; k++)
                assert_sound(&winners.winners[k].algorithm, &cost);
            tutti_winners_clear(&winners);
        }
        tutti_orbit_graph_destroy(graph);
        tutti_topology_release(machines[i]);
    }
}

static struct tutti_fraction spanning_bound(const struct tutti_topology *topology, int64_t *prices,
                                            enum tutti_route_rule rule)
{
    struct tutti_cost_bound bound = {.kind = TUTTI_WITNESS_SPANNING, .prices = prices};
    struct tutti_bound_subject subject = {
        .topology = topology, .collective = TUTTI_ALLREDUCE, .rule = rule};
    assert_ok(tutti_cost_bound_evaluate(&bound, &subject, &bound.cost, &test_error));
    return bound.cost;
}

/* More paths can only make a tree cheaper. */
static void witnesses_without_a_table_prove_no_more_than_with_one(void **state)
{
    (void)state;
    struct tutti_topology *machines[] = {
        MACHINE("dgx1-pcie", .hosts = 2, .network = "rail"),
        MACHINE("gb200-nvl72", .hosts = 2, .ranks = "0-7,72-75"),
        MACHINE("rtx4090", .hosts = 2),
        MACHINE("nvlink4", .hosts = 3, .no_gpudirect = true),
        MACHINE("pcie8", .hosts = 2, .no_p2p = true),
        MACHINE("nvlink4", .hosts = 4, .network = "ring", .without = "h1/nic0"),
    };
    struct tutti_random random = {1};
    int stronger = 0;
    for (size_t i = 0; i < TUTTI_LENGTH(machines); i++) {
        int64_t *prices = calloc(tutti_resource_count(machines[i]), sizeof *prices);
        for (int trial = 0; trial < 30; trial++) {
            for (int link = 0; link < machines[i]->link_count; link++)
                prices[link] = tutti_random_below(&random, 1 + (1 << (1 + trial % 5)));
            struct tutti_fraction any = spanning_bound(machines[i], prices, TUTTI_ROUTES_ANY);
            struct tutti_fraction network =
                spanning_bound(machines[i], prices, TUTTI_ROUTES_ANY_OVER_NETWORK);
            assert_true(tutti_fraction_compare(any, network) <= 0);
            assert_true(tutti_fraction_compare(network, spanning_bound(machines[i], prices,
                                                                       TUTTI_ROUTES_WIDEST)) <= 0);
            stronger += tutti_fraction_compare(any, network) < 0;
        }
        free(prices);
        tutti_topology_release(machines[i]);
    }
    assert_true(stronger > 0);
}

static void routes_on_demand_are_those_of_the_table(void **state)
{
    (void)state;
    struct tutti_routes *all = test_routes(MACHINE("dgx-a100", .hosts = 3, .network = "rail")),
                        *some;
    int sources[] = {2, 17};
    assert_ok(tutti_routes_create_from(all->topology, sources, 2, &some, &test_error));
    const struct tutti_route *route = some->routes;
    for (int i = 0; i < 2; i++)
        for (int at = all->out_start[sources[i]]; at < all->out_start[sources[i] + 1];
             at++, route++) {
            assert_int_equal(route->resource_count, all->routes[at].resource_count);
            assert_memory_equal(route->resources, all->routes[at].resources,
                                route->resource_count * sizeof(int));
        }
    assert_int_equal(route - some->routes, some->count);
    tutti_routes_destroy(some);
    tutti_routes_destroy(all);
}

static void every_failed_allocation_is_reported(void **state)
{
    (void)state;
    struct tutti_topology *topology = MACHINE("dgx-spark", .hosts = 3);
    struct tutti_goal goal = {.kind = TUTTI_GOAL_BANDWIDTH, .hurried = true};
    long failing = 0;
    for (bool has_failed = true; has_failed;) {
        struct tutti_orbit_graph *graph;
        struct tutti_winners winners = {0};
        test_fail_allocation(++failing);
        enum tutti_status status = tutti_orbit_graph_create(topology, &graph, &test_error);
        if (status == TUTTI_OK)
            status = tutti_orbit_graph_search(graph, TUTTI_ALLREDUCE, &goal, NULL, &winners,
                                              &test_error);
        has_failed = test_allocation_failed();
        if (status != TUTTI_OK)
            assert_refused(status, TUTTI_ERR_NO_MEMORY, "out of memory");
        assert_true(status != TUTTI_OK || winners.count == 1);
        tutti_winners_clear(&winners);
        tutti_orbit_graph_destroy(graph);
    }
    assert_true(failing > 100);
    tutti_topology_release(topology);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regular_machines_have_one_orbit_of_ranks),
        cmocka_unit_test(the_order_of_the_ranks_does_not_matter),
        cmocka_unit_test(damage_anywhere_leaves_the_shift_of_hosts),
        cmocka_unit_test(costs_meet_the_bounds_that_counting_gives),
        cmocka_unit_test(a_dead_nic_is_bounded_on_the_real_machine),
        cmocka_unit_test(a_dead_nic_costs_only_its_own_rail),
        cmocka_unit_test(hosts_under_unequal_leaves_keep_their_symmetry),
        cmocka_unit_test(the_verifier_counts_every_image_on_the_trunks),
        cmocka_unit_test(collectives_with_a_root_need_no_table),
        cmocka_unit_test(sends_into_relays_pay_for_the_way_on),
        cmocka_unit_test(relays_aggregators_and_limits_are_used_rightly),
        cmocka_unit_test(witnesses_without_a_table_prove_no_more_than_with_one),
        cmocka_unit_test(routes_on_demand_are_those_of_the_table),
        cmocka_unit_test(every_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
