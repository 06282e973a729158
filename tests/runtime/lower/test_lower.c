#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "ir/orbits.h"
#include "ir/verify.h"
#include "runtime/lower/lower.h"
#include "support/array.h"
#include "tests/common/random_algorithm.h"
#include "tests/runtime/lower/interpreter.h"

#define MAX_COUNT 70
#define BUFFER_LENGTH (TEST_RANDOM_MAX_NODES * MAX_COUNT)

struct trial {
    struct tutti_algorithm *algorithm;
    struct tutti_algorithm
        *symmetric; /* or NULL; it is lowered, and `algorithm` is its expansion */
    int ranks, member_count;
    int endpoints[TEST_RANDOM_MAX_NODES], domains[TEST_RANDOM_MAX_NODES];
    size_t count;
    struct tutti_timetable table;
    struct endpoint members[TEST_RANDOM_MAX_NODES];
    uint64_t inputs[TEST_RANDOM_MAX_NODES][BUFFER_LENGTH],
        outputs[TEST_RANDOM_MAX_NODES][BUFFER_LENGTH];
};

static uint64_t datum(int endpoint, size_t position)
{
    return tutti_hash_add(endpoint, position);
}

struct held {
    uint64_t value;
    unsigned contributors;
};

static struct held reduce_arrivals(const struct held *arrivals, int count)
{
    struct held sum = {0};
    for (int rank = 0; rank < TEST_RANDOM_MAX_NODES; rank++)
        for (int i = 0; i < count; i++)
            if (__builtin_ctz(arrivals[i].contributors) == rank) {
                sum.value = sum.contributors ? reference_reduce(sum.value, arrivals[i].value)
                                             : arrivals[i].value;
                sum.contributors |= arrivals[i].contributors;
            }
    return sum;
}

/* The format's rules, read literally, for one element. */
static void follow_step(const struct tutti_step *step, int chunk, struct held *nodes)
{
    struct held arrivals[TEST_RANDOM_MAX_NODES][TEST_RANDOM_MAX_NODES] = {{{0}}};
    int counts[TEST_RANDOM_MAX_NODES] = {0};
    for (size_t i = 0; i < step->send_count; i++) {
        const struct tutti_send *send = &step->sends[i];
        int to = send->destination;
        if (send->chunk != chunk)
            continue;
        if (!counts[to] && send->op == TUTTI_SEND_REDUCE && nodes[to].contributors)
            arrivals[to][counts[to]++] = nodes[to];
        arrivals[to][counts[to]++] = nodes[send->source];
    }
    for (int node = 0; node < TEST_RANDOM_MAX_NODES; node++)
        if (counts[node])
            nodes[node] = reduce_arrivals(arrivals[node], counts[node]);
}

/* The rank's place in the order of a chunk's operands. A symmetric algorithm that uses the
 * aggregator is lowered as its expansion, since no rank that hosts that can move with it. */
static int place_in_sum(const struct trial *t, int chunk, int rank)
{
    const struct tutti_algorithm *algorithm = t->symmetric;
    for (int step = 0; algorithm && step < algorithm->step_count; step++)
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++)
            if (algorithm->steps[step].sends[i].destination == t->ranks)
                return rank;
    if (!algorithm || !tutti_collective_reduces(algorithm->collective))
        return rank;
    const struct tutti_shifts *shifts = algorithm->shifts;
    int element = algorithm->collective == TUTTI_ALLREDUCE
                      ? chunk / tutti_algorithm_chunk_count(algorithm)
                      : shifts->rank_elements[chunk / algorithm->chunks];
    return tutti_shifts_move(shifts, tutti_shifts_subtract(shifts, 0, element), rank);
}

static void check_element(const struct trial *t, int block_number, size_t element)
{
    const struct tutti_algorithm *algorithm = t->algorithm;
    enum tutti_collective collective = algorithm->collective;
    struct tutti_block block =
        tutti_collective_block(collective, t->ranks, algorithm->root, block_number);
    bool split_input = collective == TUTTI_SCATTER || collective == TUTTI_REDUCESCATTER ||
                       collective == TUTTI_ALLTOALL;
    bool split_output =
        collective == TUTTI_GATHER || collective == TUTTI_ALLGATHER || collective == TUTTI_ALLTOALL;
    size_t input = element + (split_input ? t->endpoints[block.sink] * t->count : 0);
    size_t output = element + (split_output ? t->endpoints[block.source] * t->count : 0);

    int chunk =
        block_number * algorithm->chunks + element * sizeof(uint64_t) / t->table.chunk_bytes;
    struct held nodes[TEST_RANDOM_MAX_NODES] = {{0}};
    for (int rank = 0; rank < t->ranks; rank++)
        if (block.source == TUTTI_EVERY_RANK || block.source == rank)
            nodes[rank] =
                (struct held){datum(t->endpoints[rank], input), 1U << place_in_sum(t, chunk, rank)};
    for (int step = 0; step < algorithm->step_count; step++)
        follow_step(&algorithm->steps[step], chunk, nodes);
    for (int rank = 0; rank < t->ranks; rank++) {
        uint64_t expected = nodes[rank].value;
        if (block.sink == TUTTI_EVERY_RANK || block.sink == rank)
            assert_int_equal(t->members[t->endpoints[rank]].output[output],
                             tutti_collective_reduces(collective) ? reference_complete(expected)
                                                                  : expected);
    }
}

static void fill_buffers(struct trial *t, bool in_place)
{
    enum tutti_collective collective = t->algorithm->collective;
    bool short_input = collective == TUTTI_ALLGATHER || collective == TUTTI_GATHER;
    bool short_output = collective == TUTTI_REDUCESCATTER || collective == TUTTI_SCATTER;
    for (int self = 0; self < t->ranks; self++) {
        uint64_t *input = t->inputs[self] + (in_place && short_input ? self * t->count : 0);
        for (size_t i = 0; i < (short_input ? 1 : t->ranks) * t->count; i++)
            input[i] = datum(self, i);
        t->members[self].input = input;
        t->members[self].output =
            in_place ? t->inputs[self] + (short_output ? self * t->count : 0) : t->outputs[self];
    }
}

/* Shuffles the ranks, and gives the aggregator to one of them or to an agent. */
static void place_nodes(struct trial *t, struct tutti_random *random)
{
    int domain_count = 1 + tutti_random_below(random, 2);
    for (int rank = 0; rank < t->ranks; rank++) {
        int other = tutti_random_below(random, rank + 1);
        t->endpoints[rank] = t->endpoints[other];
        t->endpoints[other] = rank;
        t->domains[rank] = tutti_random_below(random, domain_count);
    }
    t->member_count = t->ranks + tutti_random_below(random, 2);
    t->endpoints[t->ranks] = t->member_count > t->ranks ? t->ranks : TUTTI_NONE;
}

static void draw_algorithm(struct trial *t, enum tutti_collective collective, bool is_symmetric,
                           struct tutti_random *random)
{
    t->ranks = 1 + tutti_random_below(random, collective == TUTTI_ALLTOALL ? 4 : 7);
    int chunks = 1 + tutti_random_below(random, 5);
    if (is_symmetric) {
        t->symmetric = test_random_symmetric_algorithm(random, collective, t->ranks, chunks);
        assert_int_equal(tutti_algorithm_verify(t->symmetric, NULL), TUTTI_OK);
        assert_int_equal(tutti_algorithm_create_expanded(t->symmetric, &t->algorithm, NULL),
                         TUTTI_OK);
    } else {
        t->algorithm = test_random_algorithm(random, collective, t->ranks, chunks);
    }
    assert_int_equal(tutti_algorithm_verify(t->algorithm, NULL), TUTTI_OK);
}

static void run_trial(struct trial *t, struct tutti_random *random)
{
    enum tutti_collective collective = t->algorithm->collective;
    t->count = tutti_random_below(random, MAX_COUNT + 1);
    place_nodes(t, random);
    struct tutti_lowering lowering = {.endpoints = t->endpoints};
    lowering.domains = tutti_random_below(random, 2) ? t->domains : NULL;
    lowering.reads_only = !tutti_random_below(random, 4);
    lowering.frame_bytes = 32 << tutti_random_below(random, 6);

    struct tutti_program *programs[TEST_RANDOM_MAX_NODES] = {0};
    for (int self = 0; self < t->member_count; self++) {
        assert_int_equal(tutti_lower(t->symmetric ? t->symmetric : t->algorithm, &lowering, self,
                                     &programs[self], NULL),
                         TUTTI_OK);
        assert_memory_equal(&programs[self]->shape, &programs[0]->shape, sizeof programs[0]->shape);
        for (uint32_t i = 0; lowering.reads_only && i < programs[self]->operand_count; i++)
            assert_int_not_equal(programs[self]->operands[i].place, TUTTI_PLACE_PEER_OUTPUT);
        t->members[self].program = programs[self];
    }
    struct tutti_pacing pacing = {.frame_bytes = lowering.frame_bytes};
    pacing.lanes = 1 + tutti_random_below(random, 3);
    pacing.lag = 1 + tutti_random_below(random, 3);
    pacing.max_slice_bytes = 8 << tutti_random_below(random, 6);
    pacing.min_slice_bytes = 16 << tutti_random_below(random, 2);
    pacing.fill_slice_bytes = 16 * (pacing.lanes == pacing.lag);
    t->table =
        tutti_timetable_make(&t->members[0].program->shape, &pacing, t->count * sizeof(uint64_t));

    fill_buffers(t, collective != TUTTI_ALLTOALL && tutti_random_below(random, 2));
    for (uint32_t lane = 0; lane < t->table.lanes; lane++)
        interpret_programs(t->members, t->member_count, &t->table, pacing.frame_bytes, lane,
                           random);
    for (int block = 0; block < tutti_collective_block_count(collective, t->ranks); block++)
        for (size_t element = 0; element < t->count; element++)
            check_element(t, block, element);

    for (int self = 0; self < t->member_count; self++)
        tutti_program_destroy(programs[self]);
}

static void run_trials(enum tutti_collective collective, bool is_symmetric, int count)
{
    for (int seed = 0; seed < count; seed++) {
        struct trial *trial = test_calloc(1, sizeof *trial);
        struct tutti_random random = {tutti_hash_add(collective, seed)};
        draw_algorithm(trial, collective, is_symmetric, &random);
        run_trial(trial, &random);
        tutti_algorithm_destroy(trial->algorithm);
        tutti_algorithm_destroy(trial->symmetric);
        test_free(trial);
    }
}

static void programs_compute_what_their_algorithms_say(void **state)
{
    (void)state;
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++)
        run_trials(collective, false, collective == TUTTI_ALLREDUCE ? 3000 : 200);
}

static void symmetric_programs_compute_what_their_expansions_say(void **state)
{
    (void)state;
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++)
        if (!tutti_collective_has_root(collective))
            run_trials(collective, true, collective == TUTTI_ALLREDUCE ? 1000 : 200);
}

static void a_transfer_moves_one_block(void **state)
{
    (void)state;
    struct tutti_program *sender = NULL, *receiver = NULL;
    const struct tutti_connector stripes[] = {tutti_transfer_connector(1),
                                              tutti_transfer_connector(2)};
    assert_int_equal(tutti_lower_transfer(1, true, stripes, 2, &sender, NULL), TUTTI_OK);
    assert_int_equal(tutti_lower_transfer(0, false, stripes, 2, &receiver, NULL), TUTTI_OK);
    uint64_t input[33], output[33] = {0};
    for (size_t i = 0; i < TUTTI_LENGTH(input); i++)
        input[i] = datum(0, i);
    const struct endpoint members[] = {{sender, .input = input}, {receiver, .output = output}};
    const struct tutti_pacing pacing = {64, 1, 1, 64, 16, 0};
    struct tutti_timetable table = tutti_timetable_make(&sender->shape, &pacing, sizeof input);
    interpret_programs(members, 2, &table, pacing.frame_bytes, 0, &(struct tutti_random){0});
    assert_memory_equal(output, input, sizeof input);
    tutti_program_destroy(sender);
    tutti_program_destroy(receiver);
}

static void a_timetable_covers_a_block_past_4_gib(void **state)
{
    (void)state;
    const struct tutti_program_shape shape = {3, 4, 1, 1, 3};
    const struct tutti_pacing pacing = {48, 2, 1, 1 << 20, 16, 0};
    uint64_t bytes = (UINT64_C(1) << 32) + 5;
    struct tutti_timetable table = tutti_timetable_make(&shape, &pacing, bytes);
    assert_true(table.chunk_bytes * shape.chunks >= bytes);
    assert_true(table.sweeps * table.slices * table.lanes * table.slice_bytes >= table.chunk_bytes);
    assert_true(table.slice_bytes * shape.pass_units <= pacing.frame_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_compute_what_their_algorithms_say),
        cmocka_unit_test(symmetric_programs_compute_what_their_expansions_say),
        cmocka_unit_test(a_transfer_moves_one_block),
        cmocka_unit_test(a_timetable_covers_a_block_past_4_gib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
