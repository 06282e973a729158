/* The classics of large jobs. Their forms do not depend on the job's size, so small jobs on random
 * hosts run them with data, and large ones are only planned. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "algorithms/classic.h"
#include "ir/sum_tree.h"
#include "ir/verify.h"
#include "runtime/lower/sums.h"
#include "runtime/select/large_classics.h"
#include "runtime/select/selector.h"
#include "support/array.h"
#include "tests/runtime/lower/interpreter.h"

enum { MOST_RANKS = 20, MOST_COUNT = 90 };

struct job {
    struct tutti_identity identities[MOST_RANKS];
    int peer_groups[MOST_RANKS], domains[MOST_RANKS];
    int ranks, root;
    enum tutti_collective collective;
    size_t count;
    struct endpoint members[MOST_RANKS];
    uint64_t inputs[MOST_RANKS][MOST_RANKS * MOST_COUNT];
    uint64_t outputs[MOST_RANKS][MOST_RANKS * MOST_COUNT];
};

static void draw_hosts(struct job *job, struct tutti_random *random)
{
    int hosts = 1 + tutti_random_below(random, 5), size = 2 + tutti_random_below(random, 3);
    bool is_even = tutti_random_below(random, 2), has_peer_access = tutti_random_below(random, 3);
    job->ranks = 0;
    for (int host = 0; host < hosts; host++)
        for (int index = is_even || !host ? 0 : tutti_random_below(random, size); index < size;
             index++) {
            int rank = tutti_random_below(random, job->ranks + 1);
            job->identities[job->ranks++] = job->identities[rank];
            job->identities[rank] = (struct tutti_identity){.machine = host, .index = index};
        }
    for (int rank = 0; rank < job->ranks; rank++) {
        job->domains[rank] = (int)job->identities[rank].machine;
        job->peer_groups[rank] = has_peer_access ? 0 : job->identities[rank].index / 2;
    }
}

static void check_block(const struct job *job, struct tutti_block block)
{
    for (size_t i = 0; i < job->count; i++) {
        uint64_t sum = 0;
        for (int rank = 0; rank < job->ranks; rank++)
            if (block.source == TUTTI_EVERY_RANK || block.source == rank)
                sum += job->inputs[rank][block.input * job->count + i];
        for (int rank = 0; rank < job->ranks; rank++)
            if (block.sink == TUTTI_EVERY_RANK || block.sink == rank)
                assert_int_equal(job->outputs[rank][block.output * job->count + i],
                                 block.source == TUTTI_EVERY_RANK ? reference_complete(sum) : sum);
    }
}

static void run_programs(struct job *job, uint32_t frame_bytes, struct tutti_random *random)
{
    job->count = 1 + tutti_random_below(random, MOST_COUNT);
    for (int rank = 0; rank < job->ranks; rank++)
        for (size_t i = 0; i < job->ranks * job->count; i++)
            job->inputs[rank][i] = tutti_random_next(random);
    const struct tutti_pacing pacing = {frame_bytes, 1,  1 + tutti_random_below(random, 2),
                                        64,          16, 0};
    struct tutti_timetable table = tutti_timetable_make(&job->members[0].program->shape, &pacing,
                                                        job->count * sizeof(uint64_t));
    interpret_programs(job->members, job->ranks, &table, frame_bytes, 0, random);
    for (int block = 0; block < tutti_collective_block_count(job->collective, job->ranks); block++)
        check_block(job, tutti_collective_block(job->collective, job->ranks, job->root, block));
}

static void run_classic(struct job *job, struct tutti_host_layout *layout,
                        const struct tutti_engine *classic, struct tutti_random *random)
{
    struct tutti_algorithm *algorithm = NULL;
    struct tutti_lowering lowering = {.domains =
                                          tutti_random_below(random, 2) ? job->domains : NULL,
                                      .frame_bytes = 64 << tutti_random_below(random, 4)};
    assert_int_equal(tutti_large_classic_build(layout, classic, job->collective, job->root,
                                               &algorithm, &lowering.copies, NULL),
                     TUTTI_OK);
    assert_int_equal(tutti_algorithm_verify(algorithm, NULL), TUTTI_OK);
    struct tutti_program *programs[MOST_RANKS] = {0};
    for (int rank = 0; rank < job->ranks; rank++) {
        assert_int_equal(tutti_lower(algorithm, &lowering, rank, &programs[rank], NULL), TUTTI_OK);
        job->members[rank] =
            (struct endpoint){programs[rank], job->inputs[rank], job->outputs[rank], .adds = true};
    }
    run_programs(job, lowering.frame_bytes, random);
    for (int rank = 0; rank < job->ranks; rank++)
        tutti_program_destroy(programs[rank]);
    tutti_algorithm_destroy(algorithm);
}

static void every_form_is_right_on_any_hosts(void **state)
{
    (void)state;
    struct job *job = test_calloc(1, sizeof *job);
    for (int seed = 0; seed < 60; seed++) {
        struct tutti_random random = {seed};
        struct tutti_host_layout *layout = NULL;
        draw_hosts(job, &random);
        struct tutti_rank_set rank_set = {job->identities, job->ranks,
                                          .peer_groups = job->peer_groups};
        assert_int_equal(tutti_host_layout_create(&rank_set,
                                                  seed % 4 ? TUTTI_DEVICE_CUDA : TUTTI_DEVICE_HOST,
                                                  &layout, NULL),
                         TUTTI_OK);
        job->root = tutti_random_below(&random, job->ranks);
        for (job->collective = 0; job->collective < TUTTI_COLLECTIVE_COUNT; job->collective++) {
            int forms = 0;
            for (const struct tutti_engine *const *classic = tutti_classics; *classic; classic++)
                if (tutti_large_classic_exists(layout, *classic, job->collective) && ++forms)
                    run_classic(job, layout, *classic, &random);
            assert_true(forms > 0);
        }
        tutti_host_layout_destroy(layout);
    }
    test_free(job);
}

static uint64_t sum_under(const struct job *job, const struct tutti_sum_tree *tree, int node,
                          size_t i)
{
    if (node < tree->rank_count)
        return job->inputs[node][i];
    uint64_t sum = 0;
    TUTTI_EACH_OPERAND (operand, tree, node) {
        uint64_t term = sum_under(job, tree, operand, i);
        sum = operand == tree->nodes[node].first_operand ? term : reference_reduce(sum, term);
    }
    return sum;
}

static struct tutti_sum_tree *draw_sum_tree(int ranks, struct tutti_random *random)
{
    struct tutti_sum_draft draft;
    struct tutti_sum_tree *tree = NULL;
    int nodes[MOST_RANKS];
    assert_int_equal(tutti_sum_draft_init(&draft, ranks, NULL), TUTTI_OK);
    for (int rank = 0; rank < ranks; rank++)
        nodes[rank] = rank;
    for (int left = ranks; left > 1;) {
        int operands[4], count = 2 + tutti_random_below(random, TUTTI_MIN(left - 1, 3));
        for (int i = 0; i < count; i++) {
            int at = tutti_random_below(random, left);
            operands[i] = nodes[at];
            nodes[at] = nodes[--left];
        }
        nodes[left++] = tutti_sum_draft_add(&draft, operands, count);
    }
    assert_int_equal(tutti_sum_draft_deliver(TUTTI_OK, &draft, &tree, NULL), TUTTI_OK);
    return tree;
}

static void run_sums(struct job *job, const struct tutti_sum_tree *tree, bool is_in_place,
                     struct tutti_random *random)
{
    uint32_t frame_bytes = TUTTI_GRAIN_BYTES << tutti_random_below(random, 6);
    struct tutti_program *programs[MOST_RANKS] = {0};
    size_t stride = job->collective == TUTTI_REDUCESCATTER ? job->count : 0;
    for (int rank = 0; rank < job->ranks; rank++) {
        assert_int_equal(
            tutti_lower_sums(tree, job->collective, rank, frame_bytes, &programs[rank], NULL),
            TUTTI_OK);
        assert_memory_equal(&programs[rank]->shape, &programs[0]->shape, sizeof programs[0]->shape);
        for (size_t i = 0; i < job->ranks * job->count; i++)
            job->outputs[rank][i] =
                (job->inputs[rank][i] = tutti_random_next(random)) + !is_in_place;
        job->members[rank] =
            (struct endpoint){programs[rank], is_in_place ? job->outputs[rank] : job->inputs[rank],
                              job->outputs[rank] + rank * stride, .adds = false};
    }
    const struct tutti_pacing pacing = {frame_bytes, 1,  1 + tutti_random_below(random, 2),
                                        64,          16, 0};
    struct tutti_timetable table =
        tutti_timetable_make(&programs[0]->shape, &pacing, job->count * sizeof(uint64_t));
    interpret_programs(job->members, job->ranks, &table, frame_bytes, 0, random);
    for (int rank = 0; rank < job->ranks; rank++) {
        for (size_t i = rank * stride; i < rank * stride + job->count; i++)
            assert_int_equal(job->outputs[rank][i],
                             reference_complete(sum_under(job, tree, tutti_sum_tree_top(tree), i)));
        tutti_program_destroy(programs[rank]);
    }
}

static void programs_from_a_summation_tree_follow_it(void **state)
{
    (void)state;
    struct job *job = test_calloc(1, sizeof *job);
    for (int seed = 0; seed < 200; seed++) {
        struct tutti_random random = {seed};
        job->ranks = 2 + tutti_random_below(&random, MOST_RANKS - 1);
        job->count = 1 + tutti_random_below(&random, MOST_COUNT);
        job->collective = seed % 2 ? TUTTI_ALLREDUCE : TUTTI_REDUCESCATTER;
        struct tutti_sum_tree *tree = draw_sum_tree(job->ranks, &random);
        run_sums(job, tree, seed / 2 % 2, &random);
        free(tree);
    }
    test_free(job);
}

/* Plans a gigabyte for one GPU, on hosts of eight of which the last may have fewer. */
static struct tutti_program *plan(int ranks, enum tutti_collective collective, int rank,
                                  const char *expected)
{
    struct tutti_identity *identities = test_calloc(ranks, sizeof *identities);
    for (int i = 0; i < ranks; i++)
        identities[i] = (struct tutti_identity){.machine = i / 8, .index = i % 8};
    struct tutti_settings settings = {0};
    struct tutti_selector selector = {
        {identities, .ranks = ranks}, TUTTI_DEVICE_CUDA, &settings, .quiet = true};
    struct tutti_signature call = {.count = (1 << 30) /
                                            tutti_collective_message_blocks(collective, ranks),
                                   .kind = collective,
                                   .type = TUTTI_UINT8};
    struct tutti_choice choice = {0};
    struct tutti_program *program = NULL;
    assert_int_equal(tutti_selector_choose(&selector, &call, &choice, NULL), TUTTI_OK);
    if (expected)
        assert_string_equal(choice.candidate->entry->name, expected);
    struct tutti_lowering lowering = {.frame_bytes = 1 << 16, .copies = choice.candidate->copies};
    assert_int_equal(
        tutti_lower(choice.candidate->entry->algorithm, &lowering, rank, &program, NULL), TUTTI_OK);
    tutti_selector_clear(&selector);
    test_free(identities);
    return program;
}

static void every_collective_is_planned_past_the_limit_on_routes(void **state)
{
    (void)state;
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++)
        tutti_program_destroy(plan(3000 - collective % 2, collective, 1234, NULL));
    tutti_program_destroy(plan(32769, TUTTI_ALLTOALL, 1234, "halving-doubling"));
}

static void invariant_sums_are_planned_past_the_limit_on_routes(void **state)
{
    (void)state;
    enum { RANKS = 2897 };
    struct tutti_identity *identities = test_calloc(RANKS, sizeof *identities);
    for (int i = 0; i < RANKS; i++)
        identities[i].machine = i % 400;
    struct tutti_settings settings = {.invariant = true};
    struct tutti_selector selector = {
        {identities, .ranks = RANKS}, TUTTI_DEVICE_CUDA, &settings, .quiet = true};
    struct tutti_signature call = {.count = 1 << 20, .type = TUTTI_FLOAT32};
    struct tutti_choice choice = {0};
    call.kind = TUTTI_REDUCE;
    call.root = 77;
    assert_int_equal(tutti_selector_choose(&selector, &call, &choice, NULL), TUTTI_OK);
    assert_int_equal(choice.candidate->entry->sum_tree, tutti_sum_tree_hash(selector.sum_tree));
    /* One rank that made all the sums above it would reduce over 30 messages. */
    assert_true(choice.candidate->entry->cost.reduced < 5);
    call.root = 0;
    for (int ways = 1; ways <= 2; ways++) {
        struct tutti_program *program = NULL;
        call.kind = ways == 1 ? TUTTI_REDUCESCATTER : TUTTI_ALLREDUCE;
        assert_int_equal(tutti_selector_choose(&selector, &call, &choice, NULL), TUTTI_OK);
        assert_int_equal(tutti_selector_lower(&selector, choice.candidate,
                                              (struct tutti_lowering){.frame_bytes = 1 << 16}, 1234,
                                              &program, NULL),
                         TUTTI_OK);
        /* The tree has four levels of sums, and a rank has few peers at each. */
        assert_int_equal(program->shape.levels, 4 * ways + 1);
        assert_in_range(program->connector_count, 8, 160);
        assert_in_range(program->instruction_count, RANKS, 3 * RANKS);
        tutti_program_destroy(program);
    }
    tutti_selector_clear(&selector);
    test_free(identities);
}

/* A job that has lost one GPU must not fall back to one NIC of each host. */
static void uneven_hosts_share_the_network_among_their_gpus(void **state)
{
    (void)state;
    uint32_t total = 0, most = 0;
    for (int rank = 8; rank < 16; rank++) {
        struct tutti_program *program = plan(255, TUTTI_ALLGATHER, rank, "ring");
        uint32_t rows = program->shape.passes * program->shape.levels, units = 0;
        for (uint32_t i = program->incoming_count; i < program->connector_count; i++)
            if (program->connectors[i].peer / 8 != 1)
                units += tutti_mark_at(program, rows, i)->units;
        total += units;
        most = TUTTI_MAX(most, units);
        tutti_program_destroy(program);
    }
    assert_int_equal(total, 7 * 254);
    assert_int_equal(most, 254);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_is_right_on_any_hosts),
        cmocka_unit_test(programs_from_a_summation_tree_follow_it),
        cmocka_unit_test(every_collective_is_planned_past_the_limit_on_routes),
        cmocka_unit_test(invariant_sums_are_planned_past_the_limit_on_routes),
        cmocka_unit_test(uneven_hosts_share_the_network_among_their_gpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
