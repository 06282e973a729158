/* Differential test: on random topologies, the engines must never contradict one another. */
#include <stdlib.h>

#include "encoders/bounds/bounds.h"
#include "tests/encoders/exact/machines.h"

#define AMPLE (100000 * TUTTI_EFFORT_MS)

struct tally {
    int found, found_locally, infeasible, only_by_solvers;
};

/* TEST_SEEDS runs more than CI has time for. */
static int seed_count(void)
{
    const char *text = getenv("TEST_SEEDS");
    return text ? (int)strtol(text, NULL, 10) : 14;
}

/* Raises the rounds until the instance is feasible, so that the engines are compared on both sides
 * of that boundary. */
static void compare_until_feasible(struct tutti_instance instance, int seed, struct tally *tally)
{
    for (bool found = false; !found && instance.rounds < 64; instance.rounds++) {
        bool refuted = test_decide(&tutti_engine_bounds, instance, AMPLE).verdict ||
                       test_decide(&tutti_engine_relaxation, instance, AMPLE).verdict;
        struct tutti_instance looser = instance;
        looser.rounds++;
        if (refuted && test_decide(&tutti_engine_bounds, looser, AMPLE).verdict)
            continue;
        enum tutti_verdict z3 = test_decide(&tutti_engine_z3, instance, AMPLE).verdict;
        enum tutti_verdict glpk = test_decide(&tutti_engine_glpk, instance, AMPLE).verdict;
        bool local = test_decide(&tutti_engine_local, instance, 3 * TUTTI_EFFORT_MS).verdict;
        found = z3 == TUTTI_FOUND;
        if (z3 == TUTTI_GAVE_UP || z3 != glpk || (found ? refuted : local))
            fail_msg("seed %d, %s (%d,%d,%d): z3 %d, glpk %d, refuted %d, local %d", seed,
                     tutti_collective_name(instance.problem.collective), instance.chunks,
                     instance.steps, (int)instance.rounds, z3, glpk, refuted, local);
        tally->found += found;
        tally->found_locally += local;
        tally->infeasible += !found;
        tally->only_by_solvers += !found && !refuted;
    }
}

static void engines_agree(void **state)
{
    (void)state;
    struct tally tally = {0};
    for (int seed = 0; seed < seed_count(); seed++) {
        int ranks = 3 + seed % 2;
        struct tutti_routes *routes = test_random_machine(seed, ranks, seed % 3);
        for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++) {
            if (collective == TUTTI_ALLREDUCE)
                continue;
            bool has_root = tutti_collective_has_root(collective);
            struct tutti_problem problem = {routes, collective,
                                            .root = has_root ? seed % ranks : 0};
            struct tutti_step_bound bound;
            assert_ok(tutti_bound_steps(&problem, &bound, &test_error));
            int chunks = 1 + (seed + collective) % (has_root ? 3 : 2);
            compare_until_feasible(
                (struct tutti_instance){problem, chunks, bound.steps + seed / 2 % 2, 1}, seed,
                &tally);
        }
        tutti_routes_destroy(routes);
    }
    print_message("%d found, %d of them by local search too; %d infeasible, %d only by solvers\n",
                  tally.found, tally.found_locally, tally.infeasible, tally.only_by_solvers);
    /* A reduction through a relay may need more steps than its distance. */
    assert_true(tally.found >= seed_count() * (TUTTI_COLLECTIVE_COUNT - 2));
    assert_true(tally.infeasible >= tally.found / 2);
    assert_true(tally.found_locally >= tally.found * 9 / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(engines_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
