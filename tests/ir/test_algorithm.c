/* The verifier, composition, costs and files, on schedules that are written out or classic. */
#include "tests/common/fixtures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "algorithms/classic.h"
#include "ir/compose.h"
#include "ir/cost.h"
#include "ir/json.h"
#include "ir/verify.h"
#include "support/random.h"
#include "tests/common/random_algorithm.h"

/* One chunk. Steps are separated by "|"; "0a>b" copies chunk 0, and "0a+sb" reduces it through s.
 * Nodes have names of one letter. Every step gets 9 rounds. */
static struct tutti_algorithm *scripted(const char *sketch, enum tutti_collective collective,
                                        const char *script)
{
    struct tutti_topology *topology = test_sketch(sketch);
    struct tutti_algorithm *algorithm = NULL;
    assert_ok(
        tutti_algorithm_create("script", topology, collective, 0, 1, &algorithm, &test_error));
    for (int step = 0; *script; script += strspn(script, " ")) {
        size_t length = strcspn(script, " ");
        int nodes[8], count = 0;
        for (size_t i = 1; i < length; i += i == 1 ? 2 : 1)
            nodes[count++] = tutti_topology_find_node(topology, (char[]){script[i], '\0'});
        if (count < 2) {
            step++;
        } else {
            struct tutti_route route = {nodes[0], nodes[count - 1], count - 2, 0, nodes + 1, NULL};
            enum tutti_send_op op = script[2] == '>' ? TUTTI_SEND_COPY : TUTTI_SEND_REDUCE;
            assert_ok(
                tutti_algorithm_add_send(algorithm, step, op, *script - '0', &route, &test_error));
            algorithm->steps[step].rounds = 9;
        }
        script += length;
    }
    tutti_topology_release(topology);
    return algorithm;
}

static struct tutti_algorithm *classic(const struct tutti_routes *routes, const char *name,
                                       enum tutti_collective collective)
{
    struct tutti_algorithm *algorithm = NULL;
    assert_ok(tutti_classic_find(name)->build_fixed(
        &(struct tutti_problem){routes, collective, .root = 0}, NULL, &algorithm, &test_error));
    return algorithm;
}

static void each_rule_is_named(void **state)
{
    (void)state;
    static const char sketch[] = "a-b b-c a-c a-*s c-*s a-%m b-%m a-+g b-+g c-+g";
    static const struct {
        enum tutti_collective collective;
        const char *script, *fault;
    } cases[] = {
        {TUTTI_BROADCAST, "0a>m 0a>sc | 0m>b", NULL},
        {TUTTI_BROADCAST, "0a+b 0a>gc", NULL},
        {TUTTI_ALLREDUCE, "0a+b 0a+c 0b+a 0b+c 0c+a 0c+b", NULL},
        {TUTTI_ALLREDUCE, "0a+g 0b+g 0c+g | 0g>a 0g>b 0g>c", NULL},
        {TUTTI_BROADCAST, "0a>b 0b>c", "step 0, copy [0, 1, 2]: the source, b, does not hold"},
        {TUTTI_BROADCAST, "0a>b", "rank 2 never receives chunk 0"},
        {TUTTI_BROADCAST, "1a>b", "there is no chunk 1"},
        {TUTTI_BROADCAST, "0a>sb", "no link from s to b"},
        {TUTTI_BROADCAST, "0a>bc", "cannot pass through the rank b"},
        {TUTTI_BROADCAST, "0a>mb", "cannot pass through the relay m"},
        {TUTTI_BROADCAST, "0a>sa", "visits a twice"},
        {TUTTI_BROADCAST, "0a>s", "the switch s cannot hold"},
        {TUTTI_BROADCAST, "0a>b 0a>c 0a>sc", "collides"},
        {TUTTI_BROADCAST, "0a>b 0a>c | 0b+c", "rank 0 is counted twice at c"},
        {TUTTI_REDUCE, "0b+a 0b+a 0c+a 0c+a 0c+sa 0b+ga", "counted twice at a"},
        {TUTTI_REDUCE, "0b+m", "the relay m cannot reduce"},
        {TUTTI_REDUCE, "0b+a 0c>a", "collides"},
        {TUTTI_REDUCE, "0b+a | 0c>a", "missing the contribution of rank 0"},
        {TUTTI_REDUCE, "0c+b 0c+a | 0b+a", "rank 2 is counted twice at a"},
        {TUTTI_REDUCE, "0b+a 0c+a | 0a+b", "rank 1 is counted twice at b"},
        {TUTTI_ALLREDUCE, "0a>m 0b+a 0c+b | 0m+b 0c+a | 0a>c",
         "ranks 0 and 1 add up chunk 0 in different orders"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct tutti_algorithm *algorithm = scripted(sketch, cases[i].collective, cases[i].script);
        assert_refused(tutti_algorithm_verify(algorithm, &test_error),
                       cases[i].fault ? TUTTI_ERR_INVALID : TUTTI_OK,
                       cases[i].fault ? cases[i].fault : "");
        tutti_algorithm_destroy(algorithm);
    }
}

/* A classic has no redundant send, so the verifier must catch each of these changes. */
static void damage(struct tutti_algorithm *algorithm, struct tutti_random *random, int kind)
{
    int number = tutti_random_below(random, algorithm->step_count);
    struct tutti_step *step = &algorithm->steps[number];
    struct tutti_send *send = &step->sends[tutti_random_below(random, (int)step->send_count)];
    struct tutti_route route = tutti_send_route(algorithm, send);
    int via[8] = {0}, chunk_count = tutti_algorithm_chunk_count(algorithm);
    if (kind == 0) {
        *send = step->sends[--step->send_count];
    } else if (kind == 1) {
        send->chunk = (send->chunk + 1) % (chunk_count + 1);
    } else if (kind == 2) {
        step->rounds--;
    } else {
        for (int i = 0; i < route.via_count; i++)
            via[i] = route.via[i];
        route.via = via;
        step->rounds += 9;
        assert_ok(tutti_algorithm_add_send(algorithm, number, send->op, send->chunk, &route,
                                           &test_error));
    }
}

static void damage_is_caught(void **state)
{
    (void)state;
    static const char *const sources[] = {"dgx1", "pcie8", "one-way-ring:5", "switch:67"};
    struct tutti_random random = {1};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        struct tutti_routes *routes = test_routes(test_topology(sources[i]));
        for (int trial = 0; trial < 12 * TUTTI_COLLECTIVE_COUNT; trial++) {
            struct tutti_algorithm *algorithm = classic(routes, "direct", trial / 12);
            damage(algorithm, &random, trial % 4);
            assert_refused(tutti_algorithm_verify(algorithm, &test_error), TUTTI_ERR_INVALID, "");
            tutti_algorithm_destroy(algorithm);
        }
        tutti_routes_destroy(routes);
    }
}

static void files_keep_random_algorithms(void **state)
{
    (void)state;
    struct tutti_random random = {2};
    for (int trial = 0; trial < 40; trial++) {
        struct tutti_algorithm *made = test_random_algorithm(&random, trial % 8, 1 + trial % 7, 2),
                               *read = NULL;
        assert_ok(tutti_algorithm_save(made, test_path("random.json"), &test_error));
        assert_ok(tutti_algorithm_load(test_path("random.json"), &read, &test_error));
        assert_int_equal(tutti_algorithm_fingerprint(read), tutti_algorithm_fingerprint(made));
        assert_int_equal(tutti_algorithm_rounds(read), tutti_algorithm_rounds(made));
        tutti_algorithm_destroy(made);
        tutti_algorithm_destroy(read);
    }
}

static void duals_of_random_algorithms_are_valid(void **state)
{
    (void)state;
    struct tutti_random random = {3};
    for (int trial = 0; trial < 200; trial++) {
        if (tutti_collective_reduces(trial % 8))
            continue;
        struct tutti_algorithm *made = test_random_algorithm(&random, trial % 8, 2 + trial % 5, 2),
                               *dual = NULL;
        assert_ok(tutti_algorithm_dual(made, made->topology, &dual, &test_error));
        assert_ok(tutti_algorithm_verify(dual, &test_error));
        assert_int_equal(dual->collective, tutti_collective_dual(made->collective));
        tutti_algorithm_destroy(made);
        tutti_algorithm_destroy(dual);
    }
}

static void a_relay_that_fans_out_cannot_be_reversed(void **state)
{
    (void)state;
    static const char sketch[] = "a-%m b-%m c-%m";
    struct tutti_algorithm *chain = scripted(sketch, TUTTI_BROADCAST, "0a>m | 0m>b 0a>m | 0m>c");
    struct tutti_algorithm *fan = scripted(sketch, TUTTI_BROADCAST, "0a>m | 0m>b 0m>c"),
                           *dual = NULL;
    assert_refused(tutti_algorithm_dual(fan, fan->topology, &dual, &test_error),
                   TUTTI_ERR_UNSUPPORTED, "would have to reduce");
    assert_ok(tutti_algorithm_dual(chain, chain->topology, &dual, &test_error));
    assert_algorithm(dual, "(1,3,3)");
    tutti_algorithm_destroy(chain);
    tutti_algorithm_destroy(fan);
    tutti_algorithm_destroy(dual);
}

static void algorithms_can_be_reversed_chained_and_refined(void **state)
{
    (void)state;
    struct tutti_routes *routes = test_routes(test_topology("one-way-ring:5")), *reversed = NULL;
    assert_ok(tutti_routes_reverse(routes, &reversed, &test_error));
    struct tutti_algorithm *made[5] = {classic(routes, "ring", TUTTI_ALLGATHER),
                                       classic(reversed, "ring", TUTTI_ALLGATHER)};
    assert_ok(tutti_algorithm_dual(made[1], routes->topology, &made[2], &test_error));
    assert_ok(tutti_algorithm_chain(made[2], made[0], &made[3], &test_error));
    assert_algorithm(made[3], "(5,8,8)");
    assert_ok(tutti_algorithm_refine(made[3], 3, &made[4], &test_error));
    assert_algorithm(made[4], "(15,8,24)");
    assert_refused(tutti_algorithm_retarget(made[1], routes->topology, &made[1], &test_error),
                   TUTTI_ERR_INVALID, "uses the link");
    for (int i = 0; i < 5; i++)
        tutti_algorithm_destroy(made[i]);
    tutti_routes_destroy(routes);
    tutti_routes_destroy(reversed);
}

static struct tutti_cost cost_of(const struct tutti_routes *routes, const char *name,
                                 enum tutti_collective collective)
{
    struct tutti_algorithm *algorithm = classic(routes, name, collective);
    struct tutti_cost cost;
    assert_ok(tutti_algorithm_cost(algorithm, &cost, &test_error));
    tutti_algorithm_destroy(algorithm);
    return cost;
}

static void time_follows_the_documented_formula(void **state)
{
    (void)state;
    struct tutti_routes *routes = test_routes(test_sketch("a-b b-c c-d d-e"));
    struct tutti_cost chain = cost_of(routes, "direct", TUTTI_BROADCAST);
    assert_fraction(chain.stepwise, "4");
    assert_fraction(chain.pipelined, "1");
    double bytes = 25e3 * 300; /* b = 300 us, so k = sqrt(3 * 300 * 4 / 4) = 30 */
    struct tutti_cost_model stepwise = {TUTTI_COST_STEPWISE, true, 5}, usual = {0};
    assert_float_equal(tutti_cost_predict_us(&chain, &stepwise, bytes), 20 + 1200, 1e-3);
    double launch_us = tutti_fitted_constants.generations[TUTTI_GENERATION_UNSTATED].launch_us;
    assert_float_equal(tutti_cost_predict_us(&chain, &usual, bytes), launch_us + 4 + 300 + 30 + 29,
                       1e-3);
    assert_float_equal(tutti_cost_predict_us(&chain, &usual, 0), launch_us + 4, 1e-6);
    tutti_routes_destroy(routes);
}

static void each_size_has_its_textbook_winner(void **state)
{
    (void)state;
    struct tutti_routes *routes = test_routes(test_topology("switch:300"));
    static const char *const names[] = {"one-shot", "tree", "ring"};
    static const double sizes[] = {1e3, 1e6, 1e12};
    struct tutti_cost costs[3];
    for (int i = 0; i < 3; i++)
        costs[i] = cost_of(routes, names[i], TUTTI_ALLREDUCE);
    assert_float_equal(costs[0].waves, 299 / 32.0, 1e-6);
    for (int best = 0; best < 3; best++)
        for (int other = 0; other < 3; other++)
            assert_true(tutti_cost_predict_us(&costs[best], NULL, sizes[best]) <=
                        tutti_cost_predict_us(&costs[other], NULL, sizes[best]));
    tutti_routes_destroy(routes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rule_is_named),
        cmocka_unit_test(damage_is_caught),
        cmocka_unit_test(files_keep_random_algorithms),
        cmocka_unit_test(duals_of_random_algorithms_are_valid),
        cmocka_unit_test(a_relay_that_fans_out_cannot_be_reversed),
        cmocka_unit_test(algorithms_can_be_reversed_chained_and_refined),
        cmocka_unit_test(time_follows_the_documented_formula),
        cmocka_unit_test(each_size_has_its_textbook_winner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
