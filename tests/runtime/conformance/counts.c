/* The barrier, and the collectives whose blocks differ in size. Each is checked against whole
 * images of both buffers, so the gaps between blocks must not change either. */
#include <string.h>

#include "runtime/call.h"
#include "runtime/policy.h"
#include "support/array.h"
#include "support/random.h"
#include "tests/runtime/conformance/suite.h"

enum { MOST_RANKS = 4, GAP = 3, POISON = 0x5a5a5a5a };
enum manner { BLOCKING, STARTED, PERSISTENT, MANNERS };

struct uneven {
    enum tutti_call_kind kind;
    size_t scale;   /* the largest count */
    bool equal;     /* otherwise counts vary, and about a third are 0 */
    bool scattered; /* all ranks but 0 then leave gaps, and odd ones lay their blocks out backwards
                     */
    bool in_place;
    enum manner manner;
    int root;
    uint64_t seed;
};

/* The elements that one rank sends another, or -1 if it has no block for it. */
static ptrdiff_t count_between(const struct uneven *call, int from, int to)
{
    if ((call->kind == TUTTI_CALL_GATHERV && to != call->root) ||
        (call->kind == TUTTI_CALL_SCATTERV && from != call->root))
        return -1;
    int pair = call->kind == TUTTI_CALL_ALLGATHERV       ? from
               : call->kind == TUTTI_CALL_REDUCESCATTERV ? to
               : call->in_place                          ? (from + 1) * (to + 1)
                                                         : from * MOST_RANKS + to;
    uint64_t random = tutti_mix(call->seed * 100 + pair);
    return (ptrdiff_t)(call->equal  ? call->scale
                       : random % 3 ? call->scale - random / 3 % (call->scale / 2 + 1)
                                    : 0);
}

static uint32_t element(const struct uneven *call, int from, int to, size_t at)
{
    int block = from * MOST_RANKS + (call->kind == TUTTI_CALL_ALLGATHERV ? 0 : to);
    return (uint32_t)(call->seed + (block + 1) * UINT64_C(2654435761) + at * (2 * block + 1));
}

struct layout {
    size_t counts[MOST_RANKS], offsets[MOST_RANKS], length;
    bool is_packed;
};

static struct layout lay_out(const struct rank *rank, const struct uneven *call, bool sending)
{
    bool single = call->kind == (sending ? TUTTI_CALL_ALLGATHERV : TUTTI_CALL_REDUCESCATTERV);
    struct layout layout = {.is_packed = !call->scattered || rank->number == 0 ||
                                         call->kind == TUTTI_CALL_REDUCESCATTERV};
    for (int i = 0; i < rank->ranks; i++) {
        int peer = layout.is_packed || rank->number % 2 == 0 ? i : rank->ranks - 1 - i;
        ptrdiff_t count = sending ? count_between(call, rank->number, peer)
                                  : count_between(call, peer, rank->number);
        if (count < 0 || (single && peer != rank->number))
            continue;
        layout.counts[peer] = count;
        layout.offsets[peer] = layout.length;
        layout.length += count + (layout.is_packed ? 0 : GAP);
    }
    return layout;
}

/* Where the two buffers start in one allocation, and its length. */
struct places {
    size_t send, receive, length;
};

static struct places place(const struct rank *rank, const struct uneven *call,
                           const struct layout *sends, const struct layout *receives)
{
    struct places places = {GAP, sends->length + 2 * (size_t)GAP,
                            sends->length + receives->length + 3 * (size_t)GAP};
    if (!call->in_place || (tutti_kind_has_root(call->kind) && rank->number != call->root))
        return places;
    if (call->kind == TUTTI_CALL_SCATTERV || call->kind == TUTTI_CALL_REDUCESCATTERV)
        places.receive = places.send + sends->offsets[rank->number];
    else
        places.send = places.receive +
                      (call->kind == TUTTI_CALL_ALLTOALLV ? 0 : receives->offsets[rank->number]);
    return places;
}

static void write_results(const struct rank *rank, const struct uneven *call,
                          const struct layout *receives, uint32_t *receive)
{
    for (int peer = 0; peer < rank->ranks; peer++)
        for (size_t i = 0; i < receives->counts[peer]; i++) {
            uint32_t value = element(call, peer, rank->number, i);
            for (int other = 0; call->kind == TUTTI_CALL_REDUCESCATTERV && other < rank->ranks;
                 other++)
                value += other == peer ? 0 : element(call, other, rank->number, i);
            receive[receives->offsets[peer] + i] = value;
        }
}

static enum tutti_result call_function(struct tutti_comm *comm, const struct tutti_arguments *a)
{
    switch (a->kind) {
    case TUTTI_CALL_ALLGATHERV:
        return tutti_allgatherv(comm, a->send, a->receive, a->receive_counts, a->receive_offsets,
                                a->type, a->stream);
    case TUTTI_CALL_GATHERV:
        return tutti_gatherv(comm, a->send, a->count, a->receive, a->receive_counts,
                             a->receive_offsets, a->type, a->root, a->stream);
    case TUTTI_CALL_SCATTERV:
        return tutti_scatterv(comm, a->send, a->send_counts, a->send_offsets, a->receive, a->count,
                              a->type, a->root, a->stream);
    case TUTTI_CALL_REDUCESCATTERV:
        return tutti_reducescatterv(comm, a->send, a->receive, a->receive_counts, a->type, a->op,
                                    a->stream);
    default:
        return tutti_alltoallv(comm, a->send, a->send_counts, a->send_offsets, a->receive,
                               a->receive_counts, a->receive_offsets, a->type, a->stream);
    }
}

/* The call must have read the counts by the time that it returns, so they are then spoiled. */
static bool make_call(struct rank *rank, const struct uneven *call, struct layout sends,
                      struct layout receives, const void *send, void *receive)
{
    if (call->kind == TUTTI_CALL_REDUCESCATTERV)
        receives = sends;
    struct tutti_arguments arguments = {
        sizeof arguments, call->kind,
        TUTTI_UINT32,     TUTTI_SUM,
        call->root,       send,
        receive,          (call->kind == TUTTI_CALL_GATHERV ? sends : receives).counts[call->root],
        sends.counts,     sends.is_packed ? NULL : sends.offsets,
        receives.counts,  receives.is_packed ? NULL : receives.offsets,
        rank->stream};
    enum manner manner = (call->manner + rank->number) % MANNERS;
    struct tutti_request *request = NULL;
    REQUIRE_SUCCESS(rank, manner == BLOCKING ? call_function(rank->comm, &arguments)
                          : manner == STARTED
                              ? tutti_start(rank->comm, &arguments, &request)
                              : tutti_request_create(rank->comm, &arguments, &request));
    memset(&sends, -1, sizeof sends);
    memset(&receives, -1, sizeof receives);
    if (manner == PERSISTENT)
        REQUIRE_SUCCESS(rank, tutti_request_start(request));
    if (request)
        REQUIRE_SUCCESS(rank, tutti_request_wait(request));
    tutti_request_destroy(request);
    return true;
}

static bool run_uneven(struct rank *rank, const struct uneven *call)
{
    struct layout sends = lay_out(rank, call, true), receives = lay_out(rank, call, false);
    struct places places = place(rank, call, &sends, &receives);
    size_t bytes = places.length * sizeof(uint32_t), at = 0;
    uint32_t *expected = malloc(2 * bytes), *found = expected + places.length;
    uint32_t *memory = rank_allocate(rank, bytes);
    for (size_t i = 0; i < places.length; i++)
        expected[i] = POISON;
    for (int peer = 0; peer < rank->ranks; peer++)
        for (size_t i = 0; i < sends.counts[peer]; i++)
            expected[places.send + sends.offsets[peer] + i] = element(call, rank->number, peer, i);
    rank_copy(rank, memory, expected, bytes);
    write_results(rank, call, &receives, expected + places.receive);
    bool called =
        make_call(rank, call, sends, receives, memory + places.send, memory + places.receive);
    rank_copy(rank, found, memory, bytes);
    while (at < places.length && found[at] == expected[at])
        at++;
    rank_release(rank, memory);
    free(expected);
    return (called && at == places.length) ||
           rank_fail(rank, "%s of %zu (equal %d, scattered %d, in place %d): element %zu of %zu",
                     tutti_kind_name(call->kind), call->scale, call->equal, call->scattered,
                     call->in_place, at, places.length);
}

static bool every_shape(struct rank *rank)
{
    const size_t scales[] = {0, 2, 301, rank->job->platform->brief ? 9001 : 150001};
    uint64_t seed = 0;
    for (int kind = TUTTI_CALL_ALLGATHERV; kind <= TUTTI_CALL_ALLTOALLV; kind++)
        for (size_t i = 0; i < TUTTI_LENGTH(scales); i++)
            for (int flags = 0; flags < (scales[i] ? 8 : 1); flags++, seed++)
                REQUIRE(rank,
                        run_uneven(rank, &(struct uneven){kind, scales[i], flags & 1, flags & 2,
                                                          flags & 4, seed % MANNERS,
                                                          (int)(seed / 2 % rank->ranks), seed}));
    return true;
}

/* In place, blocks of exactly two windows and of more than two. */
static bool beyond_the_temporary_buffer(struct rank *rank)
{
    size_t window = ((4 << 20) - 64) / 2 / sizeof(uint32_t);
    for (size_t more = 0; more < 2; more++)
        REQUIRE(rank, run_uneven(rank, &(struct uneven){TUTTI_CALL_ALLTOALLV, 2 * window + more,
                                                        true, true, .in_place = true}));
    return true;
}

/* Equal blocks that are not packed, and too large for the small temporary buffer. In the full suite
 * a GPU also gets more than the large one holds. */
static bool gather_with_gaps(struct rank *rank)
{
    const struct platform *platform = rank->job->platform;
    size_t bytes =
        platform->device && !platform->brief ? TUTTI_LARGE_TEMPORARY_BYTES : TUTTI_TEMPORARY_BYTES;
    size_t count = bytes / rank->ranks / sizeof(uint32_t) + 99;
    return run_uneven(rank,
                      &(struct uneven){TUTTI_CALL_ALLGATHERV, count, true, .scattered = true});
}

void test_collectives_with_counts(void **state)
{
    const struct platform *platform = *state;
    for (int ranks = platform->brief ? 3 : 1; ranks <= MOST_RANKS - platform->brief; ranks++)
        job_run(&(struct job){platform, ranks, .body = every_shape});
    if (!platform->brief)
        job_run(&(struct job){platform, 2, .body = beyond_the_temporary_buffer});
}

void test_long_allgatherv_with_gaps(void **state)
{
    job_run(&(struct job){*state, 3, .body = gather_with_gaps});
}
