/* Instances whose answers can be worked out by hand. Each tests one corner case of the model. */
#include <string.h>

#include "encoders/exact/quotient.h"
#include "support/array.h"
#include "tests/encoders/exact/machines.h"

#define AMPLE (100000 * TUTTI_EFFORT_MS)

/* Both solvers find it in that many rounds, and refute it in one fewer. */
static void assert_fewest_rounds(const char *sketch, enum tutti_collective collective, int chunks,
                                 int steps, int64_t rounds)
{
    struct tutti_routes *routes = test_routes(test_sketch(sketch));
    const struct tutti_engine *solvers[] = {&tutti_engine_z3, &tutti_engine_glpk};
    for (size_t i = 0; i < TUTTI_LENGTH(solvers); i++) {
        struct tutti_instance instance = {{routes, collective, .root = 0}, chunks, steps, rounds};
        assert_int_equal(test_decide(solvers[i], instance, AMPLE).verdict, TUTTI_FOUND);
        if (--instance.rounds)
            assert_int_equal(test_decide(solvers[i], instance, AMPLE).verdict, TUTTI_INFEASIBLE);
    }
    tutti_routes_destroy(routes);
}

static enum tutti_verdict verdict_of(const struct tutti_engine *engine,
                                     struct tutti_topology *topology,
                                     enum tutti_collective collective, int chunks, int steps,
                                     int64_t rounds)
{
    struct tutti_routes *routes = test_routes(topology);
    struct tutti_instance instance = {{routes, collective, .root = 0}, chunks, steps, rounds};
    enum tutti_verdict verdict = test_decide(engine, instance, 3000 * TUTTI_EFFORT_MS).verdict;
    tutti_routes_destroy(routes);
    return verdict;
}

static void one_long_step_may_carry_more_than_two_short_ones(void **state)
{
    (void)state;
    /* Only the slow link from b sets the unit, and the broadcast does not use it. */
    assert_fewest_rounds("a>b:15 b>a:10", TUTTI_BROADCAST, 3, 2, 2);
}

static void bandwidths_divide_exactly(void **state)
{
    (void)state;
    assert_fewest_rounds("a>b:35.4 b>a:11.8", TUTTI_BROADCAST, 6, 1, 2);
    assert_fewest_rounds("a>b:35.399999 b>a:11.8", TUTTI_BROADCAST, 6, 1, 3);
    assert_fewest_rounds("a>b:35.399999 b>a:11.8", TUTTI_SCATTER, 3000, 1, 1001);
}

static void a_relay_cannot_add(void **state)
{
    (void)state;
    assert_fewest_rounds("a-%m b-%m c-%m", TUTTI_BROADCAST, 1, 2, 2);
    assert_fewest_rounds("a-+m b-+m c-+m", TUTTI_REDUCE, 1, 2, 2);
    assert_int_equal(
        verdict_of(&tutti_engine_z3, test_sketch("a-%m b-%m c-%m"), TUTTI_REDUCE, 1, 2, 9),
        TUTTI_INFEASIBLE);
    /* The relay passes on one contribution while it receives the next. */
    assert_fewest_rounds("a-%m b-%m c-%m", TUTTI_REDUCE, 1, 3, 3);
}

static void an_aggregator_reduces_and_multicasts(void **state)
{
    (void)state;
    for (const struct tutti_engine *const *engine = tutti_solver_engines; *engine; engine++)
        assert_int_not_equal(
            verdict_of(*engine, test_sketch("a-+s b-+s c-+s d-+s"), TUTTI_ALLREDUCE, 1, 2, 2),
            TUTTI_INFEASIBLE);
    assert_int_equal(verdict_of(&tutti_engine_local, test_sketch("a-+s b-+s c-+s d-+s"),
                                TUTTI_ALLREDUCE, 1, 2, 2),
                     TUTTI_FOUND);
}

static void the_full_model_beats_two_phases(void **state)
{
    (void)state;
    assert_int_equal(verdict_of(&tutti_engine_z3, test_topology("dgx1"), TUTTI_ALLREDUCE, 1, 2, 2),
                     TUTTI_FOUND);
    assert_int_equal(
        verdict_of(&tutti_engine_local, test_topology("dgx1"), TUTTI_ALLREDUCE, 1, 2, 2),
        TUTTI_GAVE_UP);
    assert_fewest_rounds("a-*s b-*s c-*s", TUTTI_ALLREDUCE, 1, 1, 2);
}

/* In two steps each rank could hold all three contributions, but each in an order of its own. */
static void ranks_must_add_in_one_order(void **state)
{
    (void)state;
    assert_int_equal(
        verdict_of(&tutti_engine_z3, test_sketch("a>b b>c c>a"), TUTTI_ALLREDUCE, 1, 2, 9),
        TUTTI_INFEASIBLE);
    assert_int_equal(
        verdict_of(&tutti_engine_z3, test_sketch("a>b b>c c>a"), TUTTI_ALLREDUCE, 1, 4, 4),
        TUTTI_FOUND);
}

static void spare_steps_and_rounds_do_no_harm(void **state)
{
    (void)state;
    const struct tutti_engine *finders[] = {&tutti_engine_z3, &tutti_engine_glpk,
                                            &tutti_engine_local};
    for (size_t i = 0; i < TUTTI_LENGTH(finders); i++)
        for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++)
            if (verdict_of(finders[i], test_sketch("a-b:15 b-c:10"), collective, 1, 1000000,
                           1000000000000) != TUTTI_FOUND)
                fail_msg("%s misses %s", finders[i]->name, tutti_collective_name(collective));
}

static void assert_reason(const char *source, enum tutti_collective collective, int chunks,
                          int steps, int64_t rounds, const char *words)
{
    struct tutti_routes *routes =
        test_routes(strchr(source, ' ') ? test_sketch(source) : test_topology(source));
    struct tutti_instance instance = {{routes, collective, .root = 0}, chunks, steps, rounds};
    struct tutti_answer answer = test_decide(&tutti_engine_bounds, instance, AMPLE);
    if (answer.verdict != TUTTI_INFEASIBLE || !strstr(answer.reason, words))
        fail_msg("'%s' lacks '%s'", answer.reason, words);
    tutti_routes_destroy(routes);
}

static void refutations_say_which_bound_and_where(void **state)
{
    (void)state;
    assert_reason("ring:8", TUTTI_ALLGATHER, 1, 3, 9, "4 sends away");
    assert_reason("dgx1", TUTTI_ALLGATHER, 7, 3, 8,
                  "must receive 49 chunks over links that carry 48");
    assert_reason("dgx1", TUTTI_REDUCESCATTER, 7, 3, 8, "must send 49 chunks");
    assert_reason("ring:8", TUTTI_BROADCAST, 3, 4, 4, "rank 4");
    assert_reason("a-*s:100 *s-*t:25 b-*t:100", TUTTI_GATHER, 4, 1, 3, "link t -> s");
    assert_reason("a-b:100 b-c:25 c-d:100", TUTTI_ALLGATHER, 8, 9, 15, "cut bound");
}

static int largest_group(const char *source, enum tutti_collective collective, int chunks)
{
    struct tutti_routes *routes = test_routes(test_topology(source));
    struct tutti_instance instance = {{routes, collective, .root = 0}, chunks, 8, 800};
    struct tutti_task task;
    struct tutti_group_choice groups = {0};
    assert_ok(tutti_task_of_instance(&instance, &task, &test_error));
    assert_ok(tutti_quotient_choose(&task, 1, &groups, &test_error));
    int order = groups.count ? groups.groups[0].count : 1;
    tutti_group_choice_release(&groups);
    tutti_task_release(&task);
    tutti_routes_destroy(routes);
    return order;
}

static void symmetry_acts_freely_on_chunks(void **state)
{
    (void)state;
    assert_int_equal(largest_group("dgx1", TUTTI_ALLGATHER, 1), 4);
    assert_int_equal(largest_group("ring:8", TUTTI_ALLGATHER, 1), 8);
    assert_int_equal(largest_group("ring:8", TUTTI_ALLGATHER, 2), 16);
    assert_int_equal(largest_group("ring:8", TUTTI_BROADCAST, 2), 2);
    assert_int_equal(largest_group("ring:8", TUTTI_BROADCAST, 3), 1);
    /* Its PCIe side, which no route uses, has less symmetry than its NVLinks. */
    assert_int_equal(largest_group("dgx1-pcie", TUTTI_ALLGATHER, 1), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_long_step_may_carry_more_than_two_short_ones),
        cmocka_unit_test(bandwidths_divide_exactly),
        cmocka_unit_test(a_relay_cannot_add),
        cmocka_unit_test(an_aggregator_reduces_and_multicasts),
        cmocka_unit_test(the_full_model_beats_two_phases),
        cmocka_unit_test(ranks_must_add_in_one_order),
        cmocka_unit_test(spare_steps_and_rounds_do_no_harm),
        cmocka_unit_test(refutations_say_which_bound_and_where),
        cmocka_unit_test(symmetry_acts_freely_on_chunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
