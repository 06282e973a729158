/* Compares the engines with an exhaustive search. Z3 and GLPK are given the same model, so their
 * agreement does not show that the model matches the file format. For one chunk on tiny topologies,
 * this tries every legal step, with no reversal, bounds or symmetry. */
#include <stdlib.h>
#include <string.h>

#include "support/array.h"
#include "support/random.h"
#include "tests/encoders/exact/machines.h"

#define MAX_NODES 4
#define MAX_RESOURCES 16
#define SLOTS (1 << 16)
#define IMPOSSIBLE 1000

struct value {
    unsigned contributors; /* 0 for none */
    unsigned order;        /* a hash of the tree of additions */
};

struct state {
    struct value values[MAX_NODES];
    int rounds; /* the fewest that lead here, plus 1; 0 for an empty slot */
};

struct oracle {
    struct tutti_problem problem;
    struct state *before, *after; /* hash tables */
    int load[MAX_RESOURCES];
    bool is_last_step; /* if so, only finished states are remembered */
};

static void remember(struct state *table, const struct state *state)
{
    uint64_t hash = 0;
    for (int node = 0; node < MAX_NODES; node++)
        hash = tutti_hash_add(hash, state->values[node].order);
    struct state *slot = &table[hash % SLOTS];
    for (int probes = 0;
         slot->rounds && memcmp(slot->values, state->values, sizeof state->values) != 0; probes++) {
        assert_true(probes < SLOTS);
        slot = &table[++hash % SLOTS];
    }
    if (!slot->rounds || state->rounds < slot->rounds)
        *slot = *state;
}

/* Adds the inputs in the order of their lowest contributors. Returns false if a contribution would
 * be counted twice. */
static bool reduce(const struct value *inputs, int count, struct value *sum)
{
    *sum = (struct value){0};
    for (unsigned lowest = 1; lowest < 1U << MAX_NODES; lowest <<= 1)
        for (int i = 0; i < count; i++) {
            if ((inputs[i].contributors & -inputs[i].contributors) != lowest)
                continue;
            if (sum->contributors & inputs[i].contributors)
                return false;
            sum->order = sum->contributors ? (unsigned)tutti_hash_add(sum->order, inputs[i].order)
                                           : inputs[i].order;
            sum->contributors |= inputs[i].contributors;
        }
    return true;
}

static void load_routes(struct oracle *oracle, int node, unsigned chosen, int sign)
{
    const struct tutti_routes *routes = oracle->problem.routes;
    for (int i = routes->in_start[node]; chosen; i++, chosen >>= 1) {
        const struct tutti_route *route = &routes->routes[routes->in_routes[i]];
        for (int j = 0; chosen & 1 && j < route->resource_count; j++)
            oracle->load[route->resources[j]] += sign;
    }
}

static int rounds_of_step(const struct oracle *oracle)
{
    const struct tutti_topology *topology = oracle->problem.routes->topology;
    int rounds = 0;
    for (int i = 0; i < tutti_resource_count(topology); i++)
        while (rounds * tutti_resource_kb_per_s(topology, i) <
               oracle->load[i] * topology->unit_kb_per_s)
            rounds++;
    return rounds;
}

static bool is_done(const struct tutti_problem *problem, const struct state *state)
{
    int ranks = problem->routes->topology->rank_count;
    struct value result = state->values[problem->root];
    for (int rank = 0; problem->collective != TUTTI_REDUCE && rank < ranks; rank++)
        if (memcmp(&state->values[rank], &result, sizeof result) != 0)
            return false;
    return result.contributors ==
           (problem->collective == TUTTI_BROADCAST ? 1U << problem->root : (1U << ranks) - 1);
}

/* Tries every choice of the routes that bring something to this node and to the later ones. */
static void try_steps(struct oracle *oracle, const struct state *from, struct state to, int node)
{
    const struct tutti_routes *routes = oracle->problem.routes;
    if (node == routes->topology->node_count) {
        if (oracle->is_last_step && !is_done(&oracle->problem, &to))
            return;
        to.rounds += rounds_of_step(oracle);
        remember(oracle->after, &to);
        return;
    }
    try_steps(oracle, from, to, node + 1);
    int first = routes->in_start[node], degree = routes->in_start[node + 1] - first;
    for (unsigned chosen = 1; chosen < 1U << degree; chosen++) {
        struct value inputs[MAX_NODES + 1] = {from->values[node]};
        int count = 1;
        bool all_held = true;
        for (int i = 0; i < degree; i++)
            if (chosen >> i & 1) {
                inputs[count] = from->values[routes->routes[routes->in_routes[first + i]].source];
                all_held &= inputs[count++].contributors != 0;
            }
        if (!all_held)
            continue;
        load_routes(oracle, node, chosen, 1);
        if (count == 2) {
            to.values[node] = inputs[1];
            try_steps(oracle, from, to, node + 1);
        }
        if (tutti_node_reduces(&routes->topology->nodes[node]) &&
            reduce(inputs, count, &to.values[node]))
            try_steps(oracle, from, to, node + 1);
        load_routes(oracle, node, chosen, -1);
    }
}

/* Takes one more step, and returns the fewest rounds of any algorithm so far. */
static int advance(struct oracle *oracle)
{
    struct state *table = oracle->before;
    oracle->before = oracle->after;
    oracle->after = memset(table, 0, SLOTS * sizeof *table);
    for (int i = 0; i < SLOTS; i++)
        if (oracle->before[i].rounds)
            try_steps(oracle, &oracle->before[i], oracle->before[i], 0);
    int fewest = IMPOSSIBLE;
    for (int i = 0; i < SLOTS; i++)
        if (oracle->after[i].rounds && is_done(&oracle->problem, &oracle->after[i]))
            fewest = TUTTI_MIN(fewest, oracle->after[i].rounds - 1);
    return fewest;
}

static void expect(struct tutti_instance instance, enum tutti_verdict truth, int seed)
{
    for (const struct tutti_engine *const *engine = tutti_solver_engines; *engine; engine++) {
        bool complete = *engine == &tutti_engine_z3 ||
                        (*engine == &tutti_engine_glpk &&
                         (instance.problem.collective != TUTTI_ALLREDUCE || instance.steps <= 2));
        enum tutti_verdict verdict =
            test_decide(*engine, instance, (complete ? 100000 : 4) * TUTTI_EFFORT_MS).verdict;
        if (verdict != truth && (complete || verdict != TUTTI_GAVE_UP))
            fail_msg("seed %d, %s in %d steps and %d rounds: %s says %d, not %d", seed,
                     tutti_collective_name(instance.problem.collective), instance.steps,
                     (int)instance.rounds, (*engine)->name, verdict, truth);
    }
}

static void compare(enum tutti_collective collective, int seeds)
{
    static struct state tables[2][SLOTS];
    const char *more = getenv("TEST_SEEDS");
    int feasible = 0;
    for (int seed = 0; seed < (more ? strtol(more, NULL, 10) : seeds); seed++) {
        int ranks = seed % 4 ? 3 : 4;
        struct tutti_routes *routes = test_random_machine(seed, ranks, MAX_NODES - ranks);
        int root = collective == TUTTI_ALLREDUCE ? 0 : seed % ranks;
        struct oracle oracle = {
            {routes, collective, .root = root}, tables[0], tables[1], {0}, false};
        struct state start = {.rounds = 1};
        for (int rank = 0; rank < ranks; rank++)
            if (collective != TUTTI_BROADCAST || rank == root)
                start.values[rank] = (struct value){1U << rank, rank + 1};
        remember(memset(oracle.after, 0, sizeof tables[1]), &start);
        for (int steps = 1, known = 0; !oracle.is_last_step; steps++) {
            oracle.is_last_step = known == 1 || steps == (ranks == MAX_NODES ? 3 : 4);
            int rounds = advance(&oracle);
            struct tutti_instance instance = {oracle.problem, 1, steps, TUTTI_MIN(rounds - 1, 20)};
            if (instance.rounds > 0)
                expect(instance, TUTTI_INFEASIBLE, seed);
            instance.rounds = rounds;
            if (rounds != IMPOSSIBLE)
                expect(instance, TUTTI_FOUND, seed);
            known += rounds != IMPOSSIBLE;
            feasible += rounds != IMPOSSIBLE;
        }
        tutti_routes_destroy(routes);
    }
    assert_true(feasible >= seeds / 2);
}

static void broadcasts_match(void **state)
{
    (void)state;
    compare(TUTTI_BROADCAST, 6);
}

static void reductions_match(void **state)
{
    (void)state;
    compare(TUTTI_REDUCE, 16);
}

static void allreduces_match(void **state)
{
    (void)state;
    compare(TUTTI_ALLREDUCE, 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(broadcasts_match),
        cmocka_unit_test(reductions_match),
        cmocka_unit_test(allreduces_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
