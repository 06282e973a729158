/* Tests the engines of algorithms/trees. Every result must pass the verifier, and is compared with
 * a known optimum or with the lower bound. */
#include "tests/common/fixtures.h"

#include <stdio.h>

#include "algorithms/table.h"
#include "encoders/bounds/bounds.h"
#include "ir/compose.h"
#include "ir/cost.h"
#include "ir/verify.h"
#include "support/array.h"
#include "support/random.h"
#include "topologies/source.h"

struct job {
    const struct tutti_engine *engine; /* packing, unless stated */
    enum tutti_collective collective;
    int root, max_steps, max_chunks;
    bool hurried;
    struct tutti_budget budget; /* with no deadline, unless stated */
};

struct outcome {
    struct tutti_algorithm *algorithm; /* or NULL */
    struct tutti_cost cost;
    struct tutti_fraction bound;
};

static enum tutti_status keep_offer(struct tutti_engine_request *request,
                                    struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    (void)err;
    struct outcome *outcome = request->search;
    tutti_algorithm_destroy(outcome->algorithm);
    outcome->algorithm = algorithm;
    return TUTTI_OK;
}

/* Runs one engine, and takes over the topology. Like the search, it builds a reduction as a
 * broadcast or an allgather on the reversed routes, and then reverses that. */
static struct outcome build(struct tutti_topology *topology, struct job job)
{
    bool reduces = tutti_collective_reduces(job.collective);
    struct tutti_routes *routes = test_routes(topology), *reversed = NULL;
    struct tutti_problem problem = {routes, job.collective, .root = job.root};
    if (reduces) {
        assert_ok(tutti_routes_reverse(routes, &reversed, &test_error));
        problem = (struct tutti_problem){reversed, tutti_collective_dual(job.collective),
                                         .root = job.root};
    }
    struct tutti_budget endless = {.deadline_ns = TUTTI_NEVER, .jobs = 1};
    struct tutti_bounds bounds;
    assert_ok(tutti_bounds_find(&problem, &endless, &bounds, &test_error));
    if (!job.budget.deadline_ns)
        job.budget.deadline_ns = TUTTI_NEVER;

    struct outcome outcome = {.bound = bounds.cost.cost};
    struct tutti_engine_request request = {problem,       &job.budget,         &bounds,
                                           job.max_steps, job.max_chunks,      job.hurried,
                                           reduces,       .offer = keep_offer, .search = &outcome};
    assert_ok((job.engine ? job.engine : &tutti_engine_packing)->build(&request, &test_error));
    if (outcome.algorithm && reduces) {
        struct tutti_algorithm *forward = outcome.algorithm;
        assert_ok(tutti_algorithm_dual(forward, routes->topology, &outcome.algorithm, &test_error));
        tutti_algorithm_destroy(forward);
    }
    if (outcome.algorithm) {
        assert_ok(tutti_algorithm_verify(outcome.algorithm, &test_error));
        assert_ok(tutti_algorithm_cost(outcome.algorithm, &outcome.cost, &test_error));
    }
    tutti_cost_bound_clear(&bounds.cost);
    tutti_routes_destroy(reversed);
    tutti_routes_destroy(routes);
    return outcome;
}

/* `expected` reads "cost 7/6, 6 chunks, 2 steps". */
static void expect(struct tutti_topology *topology, struct job job, const char *expected)
{
    struct outcome outcome = build(topology, job);
    char found[160] = "nothing";
    if (outcome.algorithm)
        snprintf(found, sizeof found, "cost %s, %d chunks, %d steps",
                 tutti_fraction_format(outcome.cost.pipelined).text, outcome.algorithm->chunks,
                 outcome.cost.steps);
    tutti_algorithm_destroy(outcome.algorithm);
    assert_string_equal(found, expected);
}

static void expect_near_bound(struct tutti_topology *topology, struct job job, double gap,
                              int most_steps)
{
    struct outcome outcome = build(topology, job);
    assert_non_null(outcome.algorithm);
    tutti_algorithm_destroy(outcome.algorithm);
    double cost = tutti_fraction_value(outcome.cost.pipelined);
    if (cost > tutti_fraction_value(outcome.bound) * (1 + gap) || outcome.cost.steps > most_steps)
        fail_msg("cost %g in %d steps, against a bound of %s", cost, outcome.cost.steps,
                 tutti_fraction_format(outcome.bound).text);
}

static struct tutti_topology *shaped(const char *source, struct tutti_source_options options)
{
    struct tutti_topology *topology;
    assert_ok(tutti_topology_open(source, &options, &topology, &test_error));
    return topology;
}

/* Hosts without labels on one network switch, with a NIC for each GPU. Each digit of `sizes` is the
 * number of GPUs in a host. The last NIC has the given bandwidth. */
static struct tutti_topology *hosts_of(const char *sizes, const char *last_nic_gb_per_s)
{
    char sketch[4096];
    int length = 0;
    for (int host = 0; sizes[host]; host++)
        for (int gpu = 0, gpus = sizes[host] - '0'; gpu < gpus; gpu++)
            length += snprintf(sketch + length, sizeof sketch - length,
                               "g%d_%d-*s%d:300 g%d_%d-*fabric:%s ", host, gpu, host, host, gpu,
                               sizes[host + 1] || gpu + 1 < gpus ? "25" : last_nic_gb_per_s);
    return test_sketch(sketch);
}

static const struct job allgather = {.collective = TUTTI_ALLGATHER};
static const struct job broadcast = {.collective = TUTTI_BROADCAST};
static const struct job reducescatter = {.collective = TUTTI_REDUCESCATTER};
static const struct job reduce = {.collective = TUTTI_REDUCE};

static void presets_meet_their_bounds(void **state)
{
    (void)state;
    expect(test_topology("dgx1"), allgather, "cost 7/6, 6 chunks, 2 steps");
    expect(test_topology("mi250"), allgather, "cost 6/5, 5 chunks, 3 steps");
    expect(test_topology("nvlink4"), broadcast, "cost 1/3, 3 chunks, 2 steps");
    expect_near_bound(test_topology("dgx1"), broadcast, 0, 4);
    expect_near_bound(test_topology("pcie8"), allgather, 0, 2);
}

static void more_chunks_save_steps(void **state)
{
    (void)state;
    expect(test_topology("switch:8"), broadcast, "cost 1, 6 chunks, 2 steps");
    expect(test_topology("switch:8"), (struct job){.collective = TUTTI_BROADCAST, .max_chunks = 1},
           "cost 1, 1 chunks, 7 steps");
}

static void hosts_meet_the_cut_in_two_steps(void **state)
{
    (void)state;
    expect(hosts_of("88", "25"), allgather, "cost 15/13, 13 chunks, 2 steps");
    expect(hosts_of("8888", "25"), allgather, "cost 3, 1 chunks, 2 steps");
    expect(hosts_of("885", "25"), allgather, "cost 16/5, 5 chunks, 2 steps");
    expect(shaped("dgx-a100", (struct tutti_source_options){.hosts = 8, .network = "rail"}),
           allgather, "cost 7, 1 chunks, 2 steps");
}

/* To use every NIC of the root's host, some trees must leave it through another GPU. */
static void broadcasts_use_every_nic(void **state)
{
    (void)state;
    expect_near_bound(hosts_of("8888", "25"), broadcast, 0, 4);
    expect_near_bound(hosts_of("8888", "11.8"), broadcast, 0.001, 5);
}

static void broadcasts_on_a_torus_take_short_detours(void **state)
{
    (void)state;
    expect_near_bound(test_topology("torus:8x8"),
                      (struct job){.collective = TUTTI_BROADCAST, .root = 27}, 0, 10);
}

static void breadth_first_fills_every_step(void **state)
{
    (void)state;
    struct job job = {&tutti_engine_breadth_first, .collective = TUTTI_ALLGATHER};
    struct outcome outcome = build(test_topology("torus:8x8"), job);
    assert_algorithm(outcome.algorithm, "(4,8,63)");
    tutti_algorithm_destroy(outcome.algorithm);
    expect(test_topology("mesh:8x8"), job, "cost 63/2, 2 chunks, 14 steps");
    expect(test_topology("one-way-ring:5"), job, "cost 4, 1 chunks, 4 steps");
}

/* With every send as early as it can go, these trees take 68 rounds. */
static void sends_that_can_wait_level_the_steps(void **state)
{
    (void)state;
    struct job job = {&tutti_engine_breadth_first, .collective = TUTTI_ALLGATHER};
    struct outcome outcome = build(test_topology("mesh:8x8"), job);
    assert_in_range(tutti_algorithm_rounds(outcome.algorithm), 63, 66);
    tutti_algorithm_destroy(outcome.algorithm);
}

static void limits_on_steps_and_chunks_hold(void **state)
{
    (void)state;
    struct job job = {.collective = TUTTI_ALLGATHER, .max_steps = 1};
    expect(test_topology("dgx1"), job, "nothing");
    expect(hosts_of("88", "25"), job, "cost 8, 1 chunks, 1 steps");
    expect(test_topology("dgx1"), (struct job){.collective = TUTTI_ALLGATHER, .max_chunks = 4},
           "cost 5/4, 2 chunks, 2 steps");
    /* Short of going all the way round, both halves of a ring need the whole message. */
    expect(test_topology("ring:8"), (struct job){.collective = TUTTI_BROADCAST, .max_steps = 4},
           "cost 1, 1 chunks, 4 steps");
    expect(test_topology("ring:8"), broadcast, "cost 1/2, 2 chunks, 7 steps");
}

static void a_relay_adds_its_bandwidth(void **state)
{
    (void)state;
    /* A round is one chunk at 2 GB/s, so 2/5 of a round a chunk is 5 GB/s. */
    const char *sketch = "a-b:3 a-%memory:2 %memory-b:2";
    expect(test_sketch(sketch), broadcast, "cost 2/5, 5 chunks, 2 steps");
    expect(test_sketch(sketch), allgather, "cost 2/5, 5 chunks, 2 steps");
    expect(test_sketch(sketch), reduce, "cost 2/5, 5 chunks, 2 steps");
    expect(test_sketch("a-b:3 a-%near:2 %near-%far:2 %far-b:2"), reducescatter,
           "cost 2/5, 5 chunks, 3 steps");
    expect(test_sketch(sketch), (struct job){.collective = TUTTI_BROADCAST, .max_steps = 1},
           "cost 2/3, 1 chunks, 1 steps");
}

static void reductions_take_turns_at_a_relay(void **state)
{
    (void)state;
    const char *sketch = "a-%memory b-%memory c-%memory d-%memory";
    expect(test_sketch(sketch), allgather, "cost 3, 1 chunks, 2 steps");
    expect(test_sketch(sketch), reducescatter, "cost 3, 1 chunks, 4 steps");
    expect(test_sketch(sketch), (struct job){.collective = TUTTI_REDUCE, .max_steps = 3},
           "nothing");
    expect_near_bound(test_sketch(sketch), reduce, 0, 6);
}

static void an_aggregator_multicasts(void **state)
{
    (void)state;
    const char *sketch = "a-+hub b-+hub c-+hub d-+hub e-+hub f-+hub";
    expect(test_sketch(sketch), broadcast, "cost 1, 1 chunks, 2 steps");
    expect(test_sketch(sketch), reduce, "cost 1, 1 chunks, 2 steps");
}

/* The wide links carry more chunks than an integer holds while the limit passes a few. */
static void extreme_bandwidths_do_not_hang(void **state)
{
    (void)state;
    static const char text[] =
        "{\"format\": \"tutti-topology\", \"version\": 1, \"name\": \"extreme\", \"nodes\": ["
        "{\"name\": \"a\"}, {\"name\": \"b\"}, {\"name\": \"s\", \"kind\": \"switch\"},"
        "{\"name\": \"m\", \"kind\": \"relay\"}], \"links\": ["
        "{\"between\": [\"a\", \"m\"], \"gb_per_s\": 25},"
        "{\"between\": [\"m\", \"b\"], \"gb_per_s\": 25},"
        "{\"between\": [\"a\", \"s\"], \"gb_per_s\": 1e-6},"
        "{\"between\": [\"s\", \"b\"], \"gb_per_s\": 1e-6}], \"limits\": [{\"name\": \"l\","
        "\"links\": [[\"a\", \"s\"], [\"s\", \"b\"]], \"gb_per_s\": 1e-6}]}";
    const char *path = test_file("extreme.json", text, sizeof text - 1);
    expect(test_topology(path), (struct job){.collective = TUTTI_BROADCAST, .max_steps = 1},
           "cost 2, 1 chunks, 1 steps");
    expect_near_bound(test_topology(path), broadcast, 0.001, 2);
}

/* A one-way ring of ranks, with chords among them, a switch, two relays and an aggregator. */
static struct tutti_topology *random_machine(uint64_t seed)
{
    static const char *const names[] = {"*s", "%p", "%q", "+g", "a", "b", "c", "d", "e", "f", "h"};
    static const char *const rates[] = {"11.8", "21.3", "25", "50"};
    struct tutti_random random = {seed};
    int count = 7 + tutti_random_below(&random, 5), length = 0;
    char sketch[1024];
    for (int i = 4; i < count; i++)
        length += snprintf(sketch + length, sizeof sketch - length, "%s>%s ", names[i],
                           names[i + 1 < count ? i + 1 : 4]);
    for (int i = 0; i < 2 * count; i++) {
        int from = tutti_random_below(&random, count);
        int to = (from + 1 + tutti_random_below(&random, count - 1)) % count;
        length += snprintf(sketch + length, sizeof sketch - length, "%s%c%s:%s ", names[from],
                           "->"[i % 2], names[to], rates[tutti_random_below(&random, 4)]);
    }
    return test_sketch(sketch);
}

static void random_machines_get_valid_trees(void **state)
{
    (void)state;
    for (int seed = 0; seed < 12; seed++) {
        struct job job = seed % 2 ? allgather : broadcast;
        job.hurried = true;
        expect_near_bound(random_machine(seed), job, 0.02, 10);

        /* This is only verified, because a reduction through relays may not reach the bound of the
         * broadcast or allgather that it reverses. */
        job.collective = tutti_collective_dual(job.collective);
        job.engine = seed % 4 < 2 ? &tutti_engine_greedy : &tutti_engine_packing;
        struct outcome outcome = build(random_machine(seed), job);
        assert_non_null(outcome.algorithm);
        tutti_algorithm_destroy(outcome.algorithm);
    }
}

static uint64_t fingerprint_for(uint64_t seed)
{
    struct outcome outcome = build(
        hosts_of("885", "25"), (struct job){.collective = TUTTI_ALLGATHER, .budget.seed = seed});
    uint64_t fingerprint = tutti_algorithm_fingerprint(outcome.algorithm);
    tutti_algorithm_destroy(outcome.algorithm);
    return fingerprint;
}

static void the_seed_fixes_the_result(void **state)
{
    (void)state;
    assert_int_equal(fingerprint_for(7), fingerprint_for(7));
    assert_int_not_equal(fingerprint_for(7), fingerprint_for(8));
}

/* Wherever the deadline falls, what is offered verifies. */
static void searches_may_be_cut_short(void **state)
{
    (void)state;
    const struct tutti_engine *engines[] = {&tutti_engine_greedy, &tutti_engine_breadth_first,
                                            &tutti_engine_packing};
    atomic_bool stop = true;
    for (size_t i = 0; i < TUTTI_LENGTH(engines); i++)
        expect(test_topology("torus:4x4"),
               (struct job){engines[i], TUTTI_ALLGATHER, .budget.stop = &stop}, "nothing");
    for (int64_t ns = 250000; ns < 100000000; ns *= 2) {
        struct job job = {.collective = TUTTI_BROADCAST,
                          .budget.deadline_ns = tutti_clock_ns() + ns};
        tutti_algorithm_destroy(build(test_topology("torus:8x8"), job).algorithm);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presets_meet_their_bounds),
        cmocka_unit_test(more_chunks_save_steps),
        cmocka_unit_test(hosts_meet_the_cut_in_two_steps),
        cmocka_unit_test(broadcasts_use_every_nic),
        cmocka_unit_test(broadcasts_on_a_torus_take_short_detours),
        cmocka_unit_test(breadth_first_fills_every_step),
        cmocka_unit_test(sends_that_can_wait_level_the_steps),
        cmocka_unit_test(limits_on_steps_and_chunks_hold),
        cmocka_unit_test(a_relay_adds_its_bandwidth),
        cmocka_unit_test(reductions_take_turns_at_a_relay),
        cmocka_unit_test(an_aggregator_multicasts),
        cmocka_unit_test(extreme_bandwidths_do_not_hang),
        cmocka_unit_test(random_machines_get_valid_trees),
        cmocka_unit_test(the_seed_fixes_the_result),
        cmocka_unit_test(searches_may_be_cut_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
