/* An alltoallv whose matrix changes in every call, on ranks that are told that they are two hosts
 * with very slow NICs, so that even short calls are spread. */
#include <stdio.h>
#include <string.h>

#include "ir/json.h"
#include "support/array.h"
#include "support/random.h"
#include "tests/runtime/conformance/matrices.h"

enum { GAP = 5, POISON = 0x5a };

static uint8_t byte_of(uint64_t seed, int from, int to, size_t at)
{
    return (uint8_t)(((at + seed) * (2 * (from * MATRIX_MOST_RANKS + to) + 1) * 2654435761U) >> 17);
}

struct matrix_call {
    size_t counts[2][MATRIX_MOST_RANKS], offsets[2][MATRIX_MOST_RANKS]; /* sent, then received */
    size_t bytes;
    uint8_t *expected, *memory;
    struct tutti_arguments arguments;
};

/* Blocks lie backwards and with gaps, in one allocation for both buffers. */
static void open_call(struct rank *rank, const struct matrix *matrix, struct matrix_call *call)
{
    int own = rank->number;
    *call = (struct matrix_call){.bytes = GAP};
    for (int side = 0; side < 2; side++)
        for (int peer = rank->ranks - 1; peer >= 0; peer--) {
            call->counts[side][peer] = side ? matrix->bytes[peer][own] : matrix->bytes[own][peer];
            bool is_shared = side && matrix->in_place;
            call->offsets[side][peer] = is_shared ? call->offsets[0][peer] : call->bytes;
            call->bytes += is_shared ? 0 : call->counts[side][peer] + GAP;
        }
    call->expected = memset(malloc(2 * call->bytes), POISON, call->bytes);
    call->memory = rank_allocate(rank, call->bytes);
    for (int side = 0; side < 2; side++) {
        for (int peer = 0; peer < rank->ranks; peer++)
            for (size_t i = 0; i < call->counts[side][peer]; i++)
                call->expected[call->offsets[side][peer] + i] =
                    byte_of(matrix->seed, side ? peer : own, side ? own : peer, i);
        if (side == 0)
            rank_copy(rank, call->memory, call->expected, call->bytes);
    }
    call->arguments = (struct tutti_arguments){sizeof call->arguments,
                                               TUTTI_CALL_ALLTOALLV,
                                               TUTTI_UINT8,
                                               .send = call->memory,
                                               .receive = call->memory,
                                               .send_counts = call->counts[0],
                                               .send_offsets = call->offsets[0],
                                               .receive_counts = call->counts[1],
                                               .receive_offsets = call->offsets[1],
                                               .stream = rank->stream};
}

static bool close_call(struct rank *rank, struct matrix_call *call)
{
    rank_copy(rank, call->expected + call->bytes, call->memory, call->bytes);
    bool is_right = memcmp(call->expected, call->expected + call->bytes, call->bytes) == 0;
    rank_release(rank, call->memory);
    free(call->expected);
    return is_right;
}

static bool make_calls(struct rank *rank, const struct matrix_call *calls, int count, int manner)
{
    struct tutti_request *requests[MATRIX_MOST_CALLS] = {0};
    if (manner == 2)
        REQUIRE_SUCCESS(rank, tutti_group_start());
    for (int i = 0; i < count; i++)
        REQUIRE_SUCCESS(rank, manner == 1
                                  ? tutti_start(rank->comm, &calls[i].arguments, &requests[i])
                                  : tutti_run(rank->comm, &calls[i].arguments));
    if (manner == 2)
        REQUIRE_SUCCESS(rank, tutti_group_end());
    for (int i = count - 1; i >= 0 && manner == 1; i--) {
        REQUIRE_SUCCESS(rank, tutti_request_wait(requests[i]));
        tutti_request_destroy(requests[i]);
    }
    return true;
}

bool matrices_run(struct rank *rank, const struct matrix *matrices, int count,
                  const char *algorithm)
{
    struct matrix_call calls[MATRIX_MOST_CALLS];
    for (int i = 0; i < count; i++)
        open_call(rank, &matrices[i], &calls[i]);
    bool is_right = matrices->make_call ? matrices->make_call(rank, &calls->arguments)
                                        : make_calls(rank, calls, count,
                                                     (int)((matrices->seed + rank->number) % 3));
    for (int i = 0; i < count; i++)
        if (!close_call(rank, &calls[i]))
            is_right = rank_fail(rank, "matrix %d has wrong bytes", (int)matrices[i].seed);
    const char *ran = is_right ? tutti_comm_last_call(rank->comm)->algorithm : NULL;
    return is_right &&
           (!algorithm || strcmp(ran, algorithm) == 0 ||
            rank_fail(rank, "matrix %d ran as %s, not %s", (int)matrices->seed, ran, algorithm));
}

struct matrix matrix_draw(int ranks, uint64_t seed, int scale)
{
    struct matrix matrix = {.seed = seed};
    struct tutti_random random = {seed};
    int sender = tutti_random_below(&random, ranks), receiver = tutti_random_below(&random, ranks);
    for (int from = 0; from < ranks; from++)
        for (int to = 0; to < ranks; to++) {
            bool is_hot = (seed % 3 != 1 && from == sender) || (seed % 3 != 2 && to == receiver);
            size_t bytes = tutti_random_below(&random, scale / 2);
            matrix.bytes[from][to] = is_hot ? scale - bytes : bytes % 3 ? bytes / 16 : 0;
        }
    /* So that the hot ranks are not just two that even each other out. */
    matrix.bytes[sender][(sender + ranks / 2) % ranks] = 3 * (size_t)scale;
    return matrix;
}

static struct matrix even_matrix(uint64_t seed, size_t bytes)
{
    struct matrix matrix = {.seed = seed};
    for (int cell = 0; cell < MATRIX_MOST_RANKS * MATRIX_MOST_RANKS; cell++)
        matrix.bytes[cell / MATRIX_MOST_RANKS][cell % MATRIX_MOST_RANKS] = bytes;
    return matrix;
}

static bool changing_matrices(struct rank *rank)
{
    const struct platform *platform = rank->job->platform;
    int ranks = rank->ranks, scale = platform->brief ? 20000 : 200000;
    for (int seed = 0; seed < (platform->device ? 2 : 6); seed++) {
        struct matrix pair[] = {matrix_draw(ranks, seed, scale),
                                matrix_draw(ranks, seed + 100, scale)};
        REQUIRE(rank, matrices_run(rank, pair, 1 + seed % 2, "spread"));
    }
    struct matrix matrix = even_matrix(7, 1000);
    REQUIRE(rank, matrices_run(rank, &matrix, 1, "point-to-point"));
    /* Only one rank of each host has anything to exchange, and that in place. */
    matrix = (struct matrix){.seed = 8, .in_place = true};
    matrix.bytes[0][ranks - 1] = matrix.bytes[ranks - 1][0] = scale;
    REQUIRE(rank, matrices_run(rank, &matrix, 1, "point-to-point"));
    matrix.in_place = false;
    return matrices_run(rank, &matrix, 1, "spread");
}

/* Short calls stop exchanging the matrix. On the host, one long call is enough to start again,
 * though only two ranks can see that it is long. */
static bool long_after_short(struct rank *rank)
{
    for (int seed = 0; seed < 10; seed++) {
        struct matrix matrix = even_matrix(seed, 1);
        REQUIRE(rank, matrices_run(rank, &matrix, 1, "point-to-point"));
    }
    struct matrix matrix = {.seed = 10, .bytes[1] = {[3] = 300000}};
    return matrices_run(rank, &matrix, 1, "point-to-point") &&
           matrices_run(rank, &matrix, 1, "spread");
}

static bool never_spreads(struct rank *rank)
{
    struct matrix matrix = matrix_draw(rank->ranks, 1, 20000);
    return matrices_run(rank, &matrix, 1, "point-to-point");
}

static bool disagree_on_a_count(struct rank *rank)
{
    struct matrix matrix = matrix_draw(rank->ranks, 1, 20000);
    struct matrix_call call;
    matrix.bytes[0][3] = rank->number == 3 ? 10 : 11;
    open_call(rank, &matrix, &call);
    enum tutti_result result = tutti_run(rank->comm, &call.arguments);
    if (result == TUTTI_SUCCESS && rank->number != 3)
        result = tutti_run(rank->comm, &call.arguments);
    bool is_reported = rank_expect(rank, result, TUTTI_ERROR_MISMATCH,
                                   "rank 0 called alltoallv with a block of 11 uint8", "the call");
    close_call(rank, &call);
    return is_reported;
}

static void add_link(struct tutti_topology *topology, int from, int to, int64_t kb_per_s,
                     enum tutti_link_kind kind)
{
    assert_ok(tutti_topology_add_duplex(topology, (struct tutti_link){from, to, kb_per_s, -1, kind},
                                        &test_error));
}

static int add_node(struct tutti_topology *topology, enum tutti_node_kind kind,
                    enum tutti_node_role role)
{
    char name[16];
    int node;
    snprintf(name, sizeof name, "node%d", topology->node_count);
    assert_ok(tutti_topology_add_node(topology, name, kind, &node, &test_error));
    topology->nodes[node].role = role;
    return node;
}

/* Each rank has two NICs of its own, so that its blocks are striped too. */
char *matrices_two_hosts(int ranks)
{
    struct tutti_topology *topology;
    char *setting;
    assert_ok(tutti_topology_create("two-hosts", &topology, &test_error));
    for (int node = 0; node < ranks + 3; node++)
        add_node(topology, node < ranks ? TUTTI_NODE_RANK : TUTTI_NODE_SWITCH, TUTTI_ROLE_UNSTATED);
    for (int rank = 0; rank < ranks; rank++) {
        add_link(topology, rank, ranks + (rank >= (ranks + 1) / 2), 200000, TUTTI_LINK_NVLINK);
        for (int i = 0; i < 2; i++) {
            int nic = add_node(topology, TUTTI_NODE_SWITCH, TUTTI_ROLE_NIC);
            add_link(topology, rank, nic, 200000, TUTTI_LINK_PCIE);
            add_link(topology, nic, ranks + 2, 500, TUTTI_LINK_NET);
        }
    }
    assert_ok(tutti_topology_finish(topology, &test_error));
    const char *path = test_path("two-hosts.json");
    assert_ok(tutti_topology_save(topology, path, &test_error));
    tutti_topology_release(topology);
    assert_true(asprintf(&setting, "TUTTI_TOPOLOGY=%s", path) > 0);
    return setting;
}

void test_matrices_spread_over_nics(void **state)
{
    const struct platform *platform = *state;
    char *topology = matrices_two_hosts(platform->brief ? 4 : MATRIX_MOST_RANKS);
    job_run(&(struct job){platform, platform->brief ? 4 : MATRIX_MOST_RANKS,
                          .settings = SETTINGS(topology), .body = changing_matrices});
    free(topology);
    topology = matrices_two_hosts(4);
    if (!platform->device)
        job_run(
            &(struct job){platform, 4, .settings = SETTINGS(topology), .body = long_after_short});
    if (!platform->brief) {
        job_run(&(struct job){platform, 4, .settings = SETTINGS(topology, "TUTTI_SPREAD=0"),
                              .body = never_spreads});
        job_run(&(struct job){platform, 4, .settings = SETTINGS(topology, "TUTTI_LOG=none"),
                              .body = disagree_on_a_count});
    }
    free(topology);
}
