/* On random and on symmetric topologies, whatever a bound or the relaxation refutes has a
 * certificate, and nothing that Z3 finds has one. */
#include <stdlib.h>
#include <string.h>

#include "encoders/bounds/bounds.h"
#include "encoders/certificates/certify.h"
#include "encoders/certificates/check.h"
#include "support/array.h"
#include "tests/encoders/exact/machines.h"

#define AMPLE (100000 * TUTTI_EFFORT_MS)
#define BRIEF (100 * TUTTI_EFFORT_MS)
#define MOST_ROUNDS 40

static const char *const methods[] = {"distance", "cost", "counting", "timed-flow"};

struct tally {
    int by_method[TUTTI_LENGTH(methods)], branched;
};

static void count(const json_t *certificate, struct tally *tally)
{
    for (size_t i = 0; i < TUTTI_LENGTH(methods); i++)
        tally->by_method[i] +=
            !strcmp(json_string_value(json_object_get(certificate, "by")), methods[i]);
    tally->branched += json_object_get(json_object_get(certificate, "prices"), "step") != NULL;
}

static void fail_on(struct tutti_instance instance, int seed, const char *what)
{
    fail_msg("seed %d, %s (%d,%d,%d): %s", seed, tutti_collective_name(instance.problem.collective),
             instance.chunks, instance.steps, (int)instance.rounds, what);
}

/* Raises the rounds until there is no certificate, and looks at both sides of that boundary. */
static void certify_to_the_boundary(struct tutti_instance instance, int seed, struct tally *tally)
{
    json_t *last = NULL, *next = NULL;
    for (; instance.rounds < MOST_ROUNDS; instance.rounds++) {
        assert_ok(tutti_certify_instance(&instance, NULL, AMPLE, &next, &test_error));
        if (!next)
            break;
        count(next, tally);
        json_decref(last);
        last = next;
    }
    if (!next && (test_decide(&tutti_engine_bounds, instance, AMPLE).verdict ||
                  test_decide(&tutti_engine_relaxation, instance, AMPLE).verdict))
        fail_on(instance, seed, "refuted, with no certificate");
    if (last && !next) {
        struct tutti_certified certified;
        json_object_set_new(last, "rounds", json_integer(instance.rounds));
        assert_refused(tutti_certificate_check(last, &certified, &test_error), TUTTI_ERR_INVALID,
                       "");
        tutti_certified_clear(&certified);
    }
    instance.rounds--;
    if (last && test_decide(&tutti_engine_z3, instance, BRIEF).verdict == TUTTI_FOUND)
        fail_on(instance, seed, "certified, and found");
    json_decref(last);
}

static void certify_all_collectives(struct tutti_routes *routes, int seed, struct tally *tally)
{
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++) {
        bool has_root = tutti_collective_has_root(collective);
        struct tutti_problem problem = {routes, collective,
                                        .root = has_root ? seed % routes->topology->rank_count : 0};
        struct tutti_step_bound bound;
        assert_ok(tutti_bound_steps(&problem, &bound, &test_error));
        int chunks = 1 + (seed + collective) % (has_root ? 7 : 3);
        certify_to_the_boundary(
            (struct tutti_instance){problem, chunks, bound.steps + seed / 3 % 2, 1}, seed, tally);
    }
    tutti_routes_destroy(routes);
}

static void assert_every_method_was_used(const struct tally *tally)
{
    print_message(
        "%d by distance, %d by cost, %d by counting, %d by timed flows, of which %d branch\n",
        tally->by_method[0], tally->by_method[1], tally->by_method[2], tally->by_method[3],
        tally->branched);
    for (size_t i = 0; i < TUTTI_LENGTH(methods); i++)
        assert_true(tally->by_method[i] > 0);
    assert_true(tally->branched > 0);
}

/* TEST_SEEDS runs more than CI has time for. */
static void random_topologies(void **state)
{
    (void)state;
    const char *text = getenv("TEST_SEEDS");
    struct tally tally = {0};
    for (int seed = 0; seed < (text ? (int)strtol(text, NULL, 10) : 12); seed++)
        certify_all_collectives(test_random_machine(seed, 3 + seed % 2, seed % 3), seed, &tally);
    assert_every_method_was_used(&tally);
}

static void symmetric_topologies(void **state)
{
    (void)state;
    static const char *const sketches[] = {
        "a-b b-c c-d d-e e-a",
        "a-b:50 b-c:35 c-d:50 d-a:35",
        "a-%m b-%m c-%n d-%n %m-%n:50 a-b c-d",
        "a-*s b-*s c-*t d-*t *s-*t:10 a-c:10 b-d:10",
    };
    struct tally tally = {0};
    for (size_t i = 0; i < TUTTI_LENGTH(sketches); i++)
        certify_all_collectives(test_routes(test_sketch(sketches[i])), (int)i, &tally);
    assert_every_method_was_used(&tally);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_topologies),
                                       cmocka_unit_test(symmetric_topologies)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
