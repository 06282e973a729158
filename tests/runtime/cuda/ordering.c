/* Calls that are queued faster than they run: in graphs, across streams, and back to back. */
#include <unistd.h>

#include "support/random.h"
#include "tests/runtime/conformance/matrices.h"
#include "tests/runtime/cuda/tests.h"

enum { RANKS = 3, COUNT = 1500, BYTES = COUNT * sizeof(uint32_t) };

static uint32_t input_of(int rank, uint32_t round, size_t i)
{
    return (uint32_t)tutti_hash_add(tutti_hash_add(rank, round), i);
}

static uint32_t sum_of(uint32_t round, size_t i)
{
    uint32_t sum = 0;
    for (int rank = 0; rank < RANKS; rank++)
        sum += input_of(rank, round, i);
    return sum;
}

static void upload(struct rank *rank, void *memory, uint32_t round, size_t count)
{
    uint32_t *data = malloc(count * sizeof *data);
    if (!data)
        abort();
    for (size_t i = 0; i < count; i++)
        data[i] = input_of(rank->number, round, i);
    rank_copy(rank, memory, data, count * sizeof *data);
    free(data);
}

/* Whether it holds `factor` times the input of that rank, or of all together for TUTTI_EVERY_RANK.
 */
static bool holds(struct rank *rank, const void *memory, int source, uint32_t round, size_t count,
                  uint32_t factor)
{
    uint32_t *data = malloc(count * sizeof *data);
    if (!data)
        abort();
    rank_copy(rank, data, memory, count * sizeof *data);
    size_t i = 0;
    while (i < count &&
           data[i] == factor * (source == TUTTI_EVERY_RANK ? sum_of(round, i)
                                                           : input_of(source, round, i)))
        i++;
    free(data);
    return i == count || rank_fail(rank, "element %zu is wrong in round %u", i, round);
}

static bool sum(struct rank *rank, const void *send, void *receive, size_t count, void *stream)
{
    REQUIRE_SUCCESS(
        rank, tutti_allreduce(rank->comm, send, receive, count, TUTTI_UINT32, TUTTI_SUM, stream));
    return true;
}

static bool pass_to_next(struct rank *rank, const void *send, void *receive, size_t count)
{
    int next = (rank->number + 1) % RANKS, previous = (rank->number + RANKS - 1) % RANKS;
    REQUIRE_SUCCESS(rank, tutti_group_start());
    REQUIRE_SUCCESS(rank, tutti_send(rank->comm, send, count, TUTTI_UINT32, next, rank->stream));
    REQUIRE_SUCCESS(
        rank, tutti_receive(rank->comm, receive, count, TUTTI_UINT32, previous, rank->stream));
    REQUIRE_SUCCESS(rank, tutti_group_end());
    return true;
}

static bool begin_graph(struct rank *rank, void *stream)
{
    REQUIRE_CUDA(rank, cuStreamBeginCapture_v2, stream, TUTTI_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    return true;
}

static bool end_graph(struct rank *rank, void *stream, void **replay)
{
    void *graph;
    REQUIRE_CUDA(rank, cuStreamEndCapture, stream, &graph);
    REQUIRE_CUDA(rank, cuGraphInstantiateWithFlags, replay, graph, 0);
    REQUIRE_CUDA(rank, cuGraphDestroy, graph);
    REQUIRE_CUDA(rank, cuGraphUpload, *replay, stream);
    return true;
}

/* Nothing has run before the captures, so they also connect. Each round also has an ordinary call
 * of another size, which uses other lanes. */
static bool replay_graphs(struct rank *rank)
{
    void *input = rank_allocate(rank, BYTES), *output = rank_allocate(rank, BYTES);
    void *sums = NULL, *passes = NULL;
    REQUIRE(rank, begin_graph(rank, rank->stream) &&
                      sum(rank, input, output, COUNT, rank->stream) &&
                      sum(rank, output, output, COUNT, rank->stream) &&
                      end_graph(rank, rank->stream, &sums));
    REQUIRE(rank, begin_graph(rank, rank->stream) && pass_to_next(rank, input, output, COUNT) &&
                      end_graph(rank, rank->stream, &passes));
    for (uint32_t round = 0; round < (is_emulated(rank) ? 20 : 1000); round++) {
        size_t count = 1 + round * 37 % COUNT;
        upload(rank, input, round, COUNT);
        REQUIRE(rank, sum(rank, input, output, count, rank->stream));
        REQUIRE(rank, holds(rank, output, TUTTI_EVERY_RANK, round, count, 1));
        REQUIRE_CUDA(rank, cuGraphLaunch, sums, rank->stream);
        REQUIRE(rank, holds(rank, output, TUTTI_EVERY_RANK, round, COUNT, RANKS));
        REQUIRE_CUDA(rank, cuGraphLaunch, passes, rank->stream);
        REQUIRE(rank, holds(rank, output, (rank->number + RANKS - 1) % RANKS, round, COUNT, 1));
    }
    REQUIRE(rank, sum(rank, input, output, 1, rank->stream) && rank_synchronize(rank));
    REQUIRE_CUDA(rank, cuGraphExecDestroy, sums);
    REQUIRE_CUDA(rank, cuGraphExecDestroy, passes);
    rank_release(rank, input);
    rank_release(rank, output);
    return true;
}

/* The flags start over every eight frames. */
void test_graphs_replay_with_new_data(void **state)
{
    run_in_each_protocol((struct job){*state, RANKS, .body = replay_graphs},
                         "TUTTI_TEST_CUDA_FLAG_BITS=3");
}

static bool capture_and_replay(struct rank *rank, const struct tutti_arguments *arguments)
{
    void *replay = NULL;
    REQUIRE(rank, begin_graph(rank, rank->stream));
    REQUIRE_SUCCESS(rank, tutti_run(rank->comm, arguments));
    REQUIRE(rank, end_graph(rank, rank->stream, &replay));
    for (int round = 0; round < 2; round++)
        REQUIRE_CUDA(rank, cuGraphLaunch, replay, rank->stream);
    REQUIRE(rank, rank_synchronize(rank));
    REQUIRE_CUDA(rank, cuGraphExecDestroy, replay);
    return true;
}

static bool replay_spread(struct rank *rank)
{
    struct matrix matrix = matrix_draw(rank->ranks, 0, 20000);
    matrix.make_call = capture_and_replay;
    return matrices_run(rank, &matrix, 1, "spread");
}

void test_a_spread_alltoallv_can_be_captured(void **state)
{
    char *topology = matrices_two_hosts(4);
    job_run(&(struct job){*state, 4, .settings = SETTINGS(topology), .body = replay_spread});
    free(topology);
}

/* Each call needs the one before, and only the communicator orders them. */
static bool hop_between_streams(struct rank *rank)
{
    void *data = rank_allocate(rank, BYTES), *streams[2], *replay = NULL;
    uint32_t factor = 1;
    for (int i = 0; i < 2; i++)
        REQUIRE_CUDA(rank, cuStreamCreate, &streams[i], TUTTI_CU_STREAM_NON_BLOCKING);
    upload(rank, data, 0, COUNT);
    REQUIRE(rank, begin_graph(rank, streams[1]) && sum(rank, data, data, COUNT, streams[1]) &&
                      end_graph(rank, streams[1], &replay));
    for (int round = 0; round < 10; round++, factor *= RANKS * RANKS * RANKS) {
        REQUIRE(rank, sum(rank, data, data, COUNT, rank->stream));
        REQUIRE(rank, sum(rank, data, data, COUNT, streams[0]));
        REQUIRE_CUDA(rank, cuGraphLaunch, replay, streams[1]);
    }
    REQUIRE(rank, sum(rank, data, data, COUNT, rank->stream));
    REQUIRE(rank, holds(rank, data, TUTTI_EVERY_RANK, 0, COUNT, factor));
    REQUIRE_CUDA(rank, cuGraphExecDestroy, replay);
    for (int i = 0; i < 2; i++)
        REQUIRE_CUDA(rank, cuStreamDestroy_v2, streams[i]);
    rank_release(rank, data);
    return true;
}

void test_launches_keep_their_order_across_streams(void **state)
{
    job_run(&(struct job){*state, RANKS, .body = hop_between_streams});
}

/* Each call of a batch sums its own part of one buffer, so that all are checked at its end. */
static bool back_to_back(struct rank *rank)
{
    const uint32_t calls = is_emulated(rank) ? 100 : 250, batches = is_emulated(rank) ? 1 : 100;
    const size_t bytes = (size_t)calls * BYTES;
    uint32_t *input = rank_allocate(rank, bytes), *output = rank_allocate(rank, bytes);
    struct tutti_random sizes = {1}, delays = {2 + rank->number};
    for (uint32_t batch = 0; batch < batches; batch++) {
        size_t used = 0;
        upload(rank, input, batch, (size_t)calls * COUNT);
        for (uint32_t call = 0; call < calls; call++) {
            size_t count = 1 + tutti_random_below(&sizes, call % 8 ? 64 : COUNT);
            if (tutti_random_below(&delays, 50) == 0)
                usleep(tutti_random_below(&delays, 200));
            REQUIRE(rank, sum(rank, input + used, output + used, count, rank->stream));
            used += count;
        }
        REQUIRE(rank, holds(rank, output, TUTTI_EVERY_RANK, batch, used, 1));
    }
    rank_release(rank, input);
    rank_release(rank, output);
    return true;
}

/* Out of lockstep, so that ranks really run ahead of each other. */
void test_calls_back_to_back(void **state)
{
    run_in_each_protocol((struct job){*state, RANKS, .body = back_to_back},
                         "TUTTI_CUDA_LOCKSTEP=0");
}

/* More than fit among a kernel's arguments, of many sizes and alignments. */
static bool large_group(struct rank *rank)
{
    enum { PARTS = 90, TOTAL = PARTS * (PARTS + 1) / 2 * 9 };
    uint32_t *input = rank_allocate(rank, TOTAL * sizeof *input);
    uint32_t *output = rank_allocate(rank, TOTAL * sizeof *output);
    upload(rank, input, 0, TOTAL);
    REQUIRE_SUCCESS(rank, tutti_group_start());
    for (size_t count = 9, used = 0; used < TOTAL; used += count, count += 9)
        REQUIRE(rank, pass_to_next(rank, input + used, output + used, count));
    REQUIRE_SUCCESS(rank, tutti_group_end());
    REQUIRE(rank, holds(rank, output, (rank->number + RANKS - 1) % RANKS, 0, TOTAL, 1));
    rank_release(rank, input);
    rank_release(rank, output);
    return true;
}

void test_large_groups_of_transfers(void **state)
{
    const char *const settings[] = {"TUTTI_FRAME_BYTES=1K", NULL};
    job_run(&(struct job){*state, RANKS, 0, settings, .body = large_group});
}
