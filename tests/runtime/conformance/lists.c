/* Algorithms for random lists of blocks, as custom collectives and in place of an alltoallv. Their
 * sends are random too, and pass through ranks that have no part in the block. */
#include <stdio.h>
#include <string.h>

#include "ir/blocks.h"
#include "runtime/policy.h"
#include "support/array.h"
#include "support/random.h"
#include "tests/runtime/conformance/matrices.h"

enum { RANKS = 4, GUARD = 8, POISON = 0x5a5a5a5a };

static void add_send(struct tutti_algorithm *algorithm, const struct tutti_routes *routes,
                     int *step, enum tutti_send_op op, int chunk, int from, int to)
{
    const int *nodes = routes->topology->rank_nodes;
    if (from != to)
        assert_ok(tutti_algorithm_add_send(
            algorithm, (*step)++, op, chunk,
            tutti_routes_between(routes, nodes[from], nodes[to], NULL), &test_error));
}

/* The sum moves from one contributor to the next or collects at some rank, and then spreads. */
static void route_chunk(struct tutti_algorithm *algorithm, const struct tutti_routes *routes,
                        const struct tutti_listed_block *block, int chunk,
                        struct tutti_random *random)
{
    int step = tutti_random_below(random, 2), at = block->contributors.ranks[0];
    int detour = tutti_random_below(random, RANKS);
    bool holds[RANKS] = {0};
    if (tutti_block_moves(block) && !tutti_ranks_have(block->contributors, detour)) {
        add_send(algorithm, routes, &step, TUTTI_SEND_COPY, chunk, at, detour);
        holds[at] = block->contributors.count == 1;
        at = detour;
    }
    for (int i = 1; i < block->contributors.count; i++) {
        int next = block->contributors.ranks[i], moves = tutti_random_below(random, 2);
        add_send(algorithm, routes, &step, TUTTI_SEND_REDUCE, chunk, moves ? at : next,
                 moves ? next : at);
        at = moves ? next : at;
    }
    holds[at] = true;
    for (int i = 0; i < block->receivers.count; i++) {
        int next = block->receivers.ranks[i];
        if (!holds[next])
            add_send(algorithm, routes, &step, TUTTI_SEND_COPY, chunk, at, next);
        holds[next] = true;
        at = tutti_random_below(random, 2) ? next : at;
    }
}

/* The caller frees the path. */
static char *save_random_algorithm(const struct tutti_block_list *list, int chunks,
                                   const char *name)
{
    struct tutti_routes *routes = test_routes(test_topology("switch:4"));
    struct tutti_random random = {tutti_block_list_hash(list)};
    struct tutti_algorithm *algorithm;
    assert_ok(tutti_algorithm_create_custom(name, routes->topology, list, chunks, &algorithm,
                                            &test_error));
    for (int block = 0; block < list->count; block++)
        for (int chunk = algorithm->first_chunks[block]; chunk < algorithm->first_chunks[block + 1];
             chunk++)
            route_chunk(algorithm, routes, &list->blocks[block], chunk, &random);
    assert_ok(tutti_algorithm_finish(algorithm, &test_error));
    tutti_routes_destroy(routes);
    return conformance_save(algorithm, name);
}

static struct tutti_ranks draw_set(struct tutti_random *random, int *ranks)
{
    int mask = tutti_random_below(random, 2) ? 1 << tutti_random_below(random, RANKS)
                                             : 1 + tutti_random_below(random, (1 << RANKS) - 1);
    int count = 0;
    for (int rank = 0; rank < RANKS; rank++)
        if (mask >> rank & 1)
            ranks[count++] = rank;
    return (struct tutti_ranks){ranks, count};
}

/* The first block has one byte, so that a call's count is the elements for each byte. */
static struct tutti_block_list *draw_list(int seed, const char *name)
{
    struct tutti_random random = {seed};
    struct tutti_block_list *list;
    assert_ok(tutti_block_list_create(name, RANKS, &list, &test_error));
    for (int i = 0, sets[2][RANKS]; i < 9; i++) {
        struct tutti_listed_block block = {
            .bytes = i == 0 ? 1 : 1 + tutti_random_below(&random, seed % 2 ? 97 : 2)};
        block.contributors = draw_set(&random, sets[0]);
        block.receivers = draw_set(&random, sets[1]);
        assert_ok(tutti_block_list_add(list, &block, &test_error));
    }
    return list;
}

static uint32_t element(int block, int rank, size_t at)
{
    return (uint32_t)tutti_mix(((uint64_t)block * RANKS + rank) << 32 | at);
}

static uint32_t result_of(const struct tutti_block_list *list, int block, enum tutti_op op,
                          size_t at)
{
    uint32_t result = 0;
    for (int k = 0; k < list->blocks[block].contributors.count; k++) {
        uint32_t value = element(block, list->blocks[block].contributors.ranks[k], at);
        result = op == TUTTI_SUM ? result + value : TUTTI_MAX(result, value);
    }
    return result;
}

static void write_blocks(const struct tutti_block_list *list, int rank,
                         const struct tutti_arguments *call, bool is_output, uint32_t *to)
{
    for (int block = 0; block < list->count; block++) {
        const struct tutti_listed_block *listed = &list->blocks[block];
        if (!tutti_ranks_have(is_output ? listed->receivers : listed->contributors, rank))
            continue;
        for (size_t i = 0; i < listed->bytes * call->count; i++)
            *to++ = is_output ? result_of(list, block, call->op, i) : element(block, rank, i);
    }
}

static enum tutti_result make_call(struct rank *rank, const struct tutti_arguments *call)
{
    if (rank->number % 2)
        return tutti_custom(rank->comm, call->send, call->receive, call->count, call->type,
                            call->op, call->root, call->stream);
    struct tutti_request *request;
    enum tutti_result result = tutti_request_create(rank->comm, call, &request);
    result = result ? result : tutti_request_start(request);
    result = result ? result : tutti_request_wait(request);
    tutti_request_destroy(request);
    return result;
}

static bool run_custom(struct rank *rank, const struct tutti_block_list *list, size_t count)
{
    struct tutti_arguments call = {sizeof call,    TUTTI_CALL_CUSTOM,
                                   TUTTI_UINT32,   count % 2 ? TUTTI_SUM : TUTTI_MAX,
                                   .count = count, .stream = rank->stream};
    size_t sent, received;
    REQUIRE_SUCCESS(rank, tutti_custom_find(rank->comm, list->name, &call.root, &sent, &received));
    size_t output = sent * count + GUARD, length = output + received * count + GUARD;
    uint32_t *expected = malloc(2 * length * sizeof *expected);
    uint32_t *memory = rank_allocate(rank, length * sizeof *memory);
    for (size_t i = 0; i < length; i++)
        expected[i] = POISON;
    write_blocks(list, rank->number, &call, false, expected);
    rank_copy(rank, memory, expected, length * sizeof *memory);
    write_blocks(list, rank->number, &call, true, expected + output);
    call.send = memory;
    call.receive = memory + output;
    bool has_run = rank_expect(rank, make_call(rank, &call), TUTTI_SUCCESS, "", list->name);
    rank_copy(rank, expected + length, memory, length * sizeof *memory);
    bool is_right = memcmp(expected, expected + length, length * sizeof *memory) == 0;
    rank_release(rank, memory);
    free(expected);
    return (has_run && is_right) || rank_fail(rank, "%s with a count of %zu", list->name, count);
}

struct files {
    struct tutti_block_list *lists[4];
    char *paths[4];
    int count;
    struct matrix matrix;
};

static bool refuses_bad_calls(struct rank *rank, const struct tutti_block_list *list)
{
    int number;
    uint32_t buffer[1];
    REQUIRE_RESULT(rank, tutti_custom_find(rank->comm, "lst0", &number, NULL, NULL),
                   TUTTI_ERROR_ARGUMENT, "list0");
    REQUIRE_SUCCESS(rank, tutti_custom_find(rank->comm, list->name, &number, NULL, NULL));
    REQUIRE_RESULT(
        rank, tutti_custom(rank->comm, buffer, buffer, 1, TUTTI_UINT32, TUTTI_SUM, number, NULL),
        TUTTI_ERROR_ARGUMENT, "overlap");
    REQUIRE_RESULT(rank,
                   tutti_custom(rank->comm, NULL, NULL, 0, TUTTI_UINT32, TUTTI_AVG, number, NULL),
                   TUTTI_ERROR_ARGUMENT, "cannot reduce with avg");
    REQUIRE_RESULT(
        rank,
        tutti_custom(rank->comm, NULL, NULL, SIZE_MAX / 8, TUTTI_UINT32, TUTTI_SUM, number, NULL),
        TUTTI_ERROR_ARGUMENT, "too large");
    REQUIRE_RESULT(
        rank, tutti_custom(rank->comm, NULL, NULL, 0, TUTTI_UINT32, TUTTI_SUM, number ^ 1, NULL),
        TUTTI_ERROR_ARGUMENT, "no algorithm");
    return true;
}

/* A count of 96 leaves lists of small sizes without padding, so that they run on the buffers. */
static bool custom_collectives(struct rank *rank)
{
    const struct files *files = rank->job->argument;
    const struct platform *platform = rank->job->platform;
    const size_t counts[] = {1, 96, 0, 1001};
    for (int i = 0; i < files->count; i++)
        REQUIRE_SUCCESS(rank, tutti_comm_load(rank->comm, files->paths[i]));
    for (int i = 0; i < files->count; i++)
        for (size_t k = 0; k < (platform->brief ? 2 : TUTTI_LENGTH(counts)); k++)
            REQUIRE(rank, run_custom(rank, files->lists[i], counts[k]));
    return refuses_bad_calls(rank, files->lists[0]);
}

/* One rank's two buffers are larger than the temporary one. */
static bool in_windows(struct rank *rank)
{
    const struct files *files = rank->job->argument;
    REQUIRE_SUCCESS(rank, tutti_comm_load(rank->comm, files->paths[0]));
    return run_custom(rank, files->lists[0],
                      TUTTI_LARGE_TEMPORARY_BYTES / sizeof(uint32_t) / 7 + 2);
}

static void release_files(struct files *files)
{
    for (int i = 0; i < files->count; i++) {
        tutti_block_list_release(files->lists[i]);
        free(files->paths[i]);
    }
}

static void run_in_windows(const struct platform *platform)
{
    struct files files = {.count = 1};
    const int ranks[] = {0, 1};
    assert_ok(tutti_block_list_create("long", RANKS, files.lists, &test_error));
    assert_ok(tutti_block_list_add(
        files.lists[0], &(struct tutti_listed_block){3, {ranks, 2}, .receivers = {ranks, 1}},
        &test_error));
    assert_ok(tutti_block_list_add(
        files.lists[0], &(struct tutti_listed_block){1, {ranks, 1}, .receivers = {ranks + 1, 1}},
        &test_error));
    files.paths[0] = save_random_algorithm(files.lists[0], 2, "long");
    job_run(&(struct job){platform, RANKS, .body = in_windows, .argument = &files});
    release_files(&files);
}

void test_custom_collectives(void **state)
{
    const struct platform *platform = *state;
    struct files files = {.count = platform->brief ? 2 : 4};
    for (int i = 0; i < files.count; i++) {
        char name[16];
        snprintf(name, sizeof name, "list%d", i);
        files.lists[i] = draw_list(i, name);
        files.paths[i] = save_random_algorithm(files.lists[i], 2 + i, name);
    }
    job_run(&(struct job){platform, RANKS, .body = custom_collectives, .argument = &files});
    /* With frames this small, a level takes several passes. */
    if (!platform->brief) {
        job_run(&(struct job){platform, RANKS, .settings = SETTINGS("TUTTI_FRAME_BYTES=1K"),
                              .body = custom_collectives, .argument = &files});
        run_in_windows(platform);
    }
    release_files(&files);
}

/* The other matrix differs in a cell that only two ranks see. */
static bool files_for_matrices(struct rank *rank)
{
    const struct files *files = rank->job->argument;
    struct matrix matrix = files->matrix, other = matrix;
    other.bytes[1][2]++;
    REQUIRE_SUCCESS(rank, tutti_comm_load(rank->comm, files->paths[0]));
    REQUIRE(rank, matrices_run(rank, &matrix, 1, "for-matrix"));
    REQUIRE(rank, matrices_run(rank, &other, 1, "point-to-point"));
    REQUIRE_SUCCESS(rank, tutti_comm_use(rank->comm, files->paths[0]));
    matrix.in_place = true;
    REQUIRE(rank, matrices_run(rank, &matrix, 1, "for-matrix"));
    const size_t none[RANKS] = {0};
    REQUIRE_RESULT(
        rank, tutti_alltoallv(rank->comm, NULL, none, NULL, NULL, none, NULL, TUTTI_UINT8, NULL),
        TUTTI_ERROR_ARGUMENT, "does not fit this alltoallv: 'for-matrix' has");
    return true;
}

void test_files_serve_their_matrices(void **state)
{
    struct files files = {.count = 1, .matrix = matrix_draw(RANKS, 3, 20000)};
    int64_t cells[RANKS][RANKS];
    for (int from = 0; from < RANKS; from++)
        for (int to = 0; to < RANKS; to++) {
            size_t bytes = files.matrix.bytes[TUTTI_MIN(from, to)][TUTTI_MAX(from, to)];
            cells[from][to] =
                (int64_t)(files.matrix.bytes[from][to] = from == to ? bytes | 1 : bytes);
        }
    assert_ok(tutti_block_list_of_matrix(cells[0], RANKS, files.lists, &test_error));
    files.paths[0] = save_random_algorithm(files.lists[0], 3, "for-matrix");
    job_run(&(struct job){*state, RANKS, .body = files_for_matrices, .argument = &files});
    release_files(&files);
}
