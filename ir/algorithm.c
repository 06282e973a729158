#include "ir/algorithm.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "ir/chunks.h"
#include "ir/claims.h"
#include "ir/link_load.h"
#include "ir/maxima.h"
#include "ir/policy.h"
#include "ir/shifts.h"
#include "support/array.h"
#include "support/fraction.h"
#include "support/groups.h"
#include "support/random.h"
#include "support/text.h"

static enum tutti_status check_chunks(int chunks, struct tutti_error *err)
{
    if (chunks < 1 || chunks > TUTTI_MAX_CHUNKS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "chunks is %d, but must be from 1 to %d", chunks,
                          TUTTI_MAX_CHUNKS);
    return TUTTI_OK;
}

static enum tutti_status allocate(const char *name, const struct tutti_topology *topology,
                                  int chunks, int64_t ids, struct tutti_algorithm **out,
                                  struct tutti_error *err)
{
    if (ids > TUTTI_MAX_CHUNK_IDS)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "chunks is %d, which makes %" PRId64 " chunk ids; the limit is %d",
                          chunks, ids, TUTTI_MAX_CHUNK_IDS);
    struct tutti_algorithm *algorithm = calloc(1, sizeof *algorithm);
    if (!algorithm || !(algorithm->name = tutti_text_printable(name))) {
        free(algorithm);
        return tutti_fail_memory(err, "creating an algorithm");
    }
    algorithm->topology = tutti_topology_retain(topology);
    algorithm->chunks = chunks;
    *out = algorithm;
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_create(const char *name, const struct tutti_topology *topology,
                                         enum tutti_collective collective, int root, int chunks,
                                         struct tutti_algorithm **out, struct tutti_error *err)
{
    TUTTI_TRY(tutti_collective_require_named(collective, "this way of making algorithms", err));
    TUTTI_TRY(tutti_collective_check_root(root, topology->rank_count, err));
    TUTTI_TRY(check_chunks(chunks, err));
    int64_t ids = tutti_collective_block_count(collective, topology->rank_count) * chunks;
    TUTTI_TRY(allocate(name, topology, chunks, ids, out, err));
    (*out)->collective = collective;
    (*out)->root = tutti_collective_has_root(collective) ? root : 0;
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_create_custom(const char *name,
                                                const struct tutti_topology *topology,
                                                const struct tutti_block_list *list, int chunks,
                                                struct tutti_algorithm **out,
                                                struct tutti_error *err)
{
    if (list->rank_count != topology->rank_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "'%s' is for %d ranks, and '%s' has %d", list->name,
                          list->rank_count, topology->name, topology->rank_count);
    if (list->count == 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "'%s' has no blocks", list->name);
    TUTTI_TRY(check_chunks(chunks, err));
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(allocate(name, topology, chunks, tutti_block_list_chunk_count(list, chunks),
                       &algorithm, err));
    algorithm->collective = TUTTI_CUSTOM;
    algorithm->list = tutti_block_list_retain(list);
    int *first = algorithm->first_chunks = tutti_array_create(list->count + 1, sizeof *first);
    if (!first) {
        tutti_algorithm_destroy(algorithm);
        return tutti_fail_memory(err, "creating an algorithm");
    }
    for (int block = 0; block < list->count; block++)
        first[block + 1] = first[block] + tutti_block_chunk_count(list, block, chunks);
    *out = algorithm;
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_create_symmetric(const char *name,
                                                   const struct tutti_shifts *shifts,
                                                   enum tutti_collective collective, int chunks,
                                                   struct tutti_algorithm **out,
                                                   struct tutti_error *err)
{
    TUTTI_TRY(tutti_collective_require_named(collective, "a symmetry", err));
    if (tutti_collective_has_root(collective))
        return tutti_fail(err, TUTTI_ERR_INPUT, "a symmetry would move the root of %s",
                          tutti_collective_name(collective));
    int parts = collective == TUTTI_ALLREDUCE ? shifts->order : 1;
    if (chunks % parts || chunks > TUTTI_MAX_CHUNK_IDS)
        return tutti_fail(
            err, TUTTI_ERR_INPUT,
            "chunks is %d, but must be a multiple of the symmetry's %d shifts, up to %d", chunks,
            parts, TUTTI_MAX_CHUNK_IDS);
    TUTTI_TRY(check_chunks(chunks / parts, err));
    int64_t ids = tutti_collective_block_count(collective, shifts->topology->rank_count) * chunks;
    TUTTI_TRY(allocate(name, shifts->topology, chunks, ids / shifts->order, out, err));
    (*out)->collective = collective;
    (*out)->shifts = tutti_shifts_retain(shifts);
    return TUTTI_OK;
}

void tutti_algorithm_destroy(struct tutti_algorithm *algorithm)
{
    if (!algorithm)
        return;
    for (int step = 0; step < algorithm->step_count; step++)
        free(algorithm->steps[step].sends);
    tutti_claims_destroy(algorithm->claims);
    json_decref(algorithm->provenance);
    free(algorithm->sum_tree);
    tutti_block_list_release(algorithm->list);
    free(algorithm->first_chunks);
    tutti_shifts_release(algorithm->shifts);
    tutti_topology_release(algorithm->topology);
    free(algorithm->steps);
    free(algorithm->via);
    free(algorithm->name);
    free(algorithm);
}

enum tutti_status tutti_algorithm_rename(struct tutti_algorithm *algorithm, struct tutti_error *err,
                                         const char *format, ...)
{
    char *name;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&name, format, arguments);
    va_end(arguments);
    if (length < 0)
        return tutti_fail_memory(err, "naming an algorithm");
    tutti_text_make_printable(name);
    free(algorithm->name);
    algorithm->name = name;
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_extend(struct tutti_algorithm *algorithm, int step_count,
                                         struct tutti_error *err)
{
    if (step_count > TUTTI_MAX_STEPS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %d steps", TUTTI_MAX_STEPS);
    if (!TUTTI_RESERVE(algorithm->steps, algorithm->step_capacity, step_count))
        return tutti_fail_memory(err, "adding a step");
    while (algorithm->step_count < step_count)
        algorithm->steps[algorithm->step_count++] = (struct tutti_step){.rounds = 1};
    return TUTTI_OK;
}

/* Consecutive sends often take the same route, and then share its entries in `via`. */
static enum tutti_status store_via(struct tutti_algorithm *algorithm,
                                   const struct tutti_route *route, struct tutti_error *err)
{
    size_t count = route->via_count, bytes = count * sizeof *route->via;
    if (count <= algorithm->via_count &&
        memcmp(algorithm->via + algorithm->via_count - count, route->via, bytes) == 0)
        return TUTTI_OK;
    if (count > TUTTI_MAX_VIA_OF_SEND || algorithm->via_count + count > TUTTI_MAX_VIA_NODES)
        return tutti_fail(
            err, TUTTI_ERR_INPUT, "the sends pass through more than the limit of %d nodes",
            count > TUTTI_MAX_VIA_OF_SEND ? TUTTI_MAX_VIA_OF_SEND : TUTTI_MAX_VIA_NODES);
    if (!TUTTI_RESERVE(algorithm->via, algorithm->via_capacity, algorithm->via_count + count))
        return tutti_fail_memory(err, "adding a send");
    memcpy(algorithm->via + algorithm->via_count, route->via, bytes);
    algorithm->via_count += count;
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_add_send(struct tutti_algorithm *algorithm, int step,
                                           enum tutti_send_op op, int chunk,
                                           const struct tutti_route *route, struct tutti_error *err)
{
    if (step >= algorithm->step_count)
        TUTTI_TRY(tutti_algorithm_extend(algorithm, step + 1, err));
    if (algorithm->send_count == TUTTI_MAX_SENDS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %d sends", TUTTI_MAX_SENDS);
    /* This keeps every sum of weights within 64 bits. */
    if (algorithm->list &&
        (algorithm->hop_count += route->via_count + 1) > INT64_MAX / algorithm->list->largest_bytes)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "the sends cross more links than the limit of %" PRId64
                          " for blocks this large",
                          INT64_MAX / algorithm->list->largest_bytes);
    struct tutti_step *into = &algorithm->steps[step];
    if (!TUTTI_RESERVE(into->sends, into->send_capacity, into->send_count + 1))
        return tutti_fail_memory(err, "adding a send");
    if (route->via_count)
        TUTTI_TRY(store_via(algorithm, route, err));
    into->sends[into->send_count++] = (struct tutti_send){
        .chunk = chunk,
        .source = route->source,
        .destination = route->destination,
        .via_start = (uint32_t)(algorithm->via_count - route->via_count),
        .via_count = (uint16_t)route->via_count,
        .op = (uint8_t)op,
    };
    algorithm->send_count++;
    return TUTTI_OK;
}

static tutti_wide sort_key(const struct tutti_send *send)
{
    return (tutti_wide)send->op << 96 | (tutti_wide)send->source << 64 |
           (tutti_wide)send->destination << 32 | send->chunk;
}

static int compare_sends(const void *a, const void *b)
{
    return (sort_key(a) > sort_key(b)) - (sort_key(a) < sort_key(b));
}

/* Sorts by one byte of the key at a time, and skips the bytes in which no sends differ. Returns
 * false when memory ran out. */
static bool radix_sort(struct tutti_step *step, tutti_wide differing_bits)
{
    struct tutti_send *spare = reallocarray(NULL, step->send_count, sizeof *spare);
    if (!spare)
        return false;
    for (int shift = 0; shift < 128; shift += 8) {
        if ((differing_bits >> shift & 0xff) == 0)
            continue;
        struct tutti_send *sends = step->sends;
        int start[256 + 1] = {0};
        for (size_t i = 0; i < step->send_count; i++)
            start[(sort_key(&sends[i]) >> shift & 0xff) + 1]++;
        tutti_groups_open(start, 256);
        for (size_t i = 0; i < step->send_count; i++)
            spare[tutti_groups_place(start, (int)(sort_key(&sends[i]) >> shift & 0xff))] = sends[i];
        step->sends = spare;
        spare = sends;
    }
    step->send_capacity = step->send_count;
    free(spare);
    return true;
}

void tutti_step_sort(struct tutti_step *step)
{
    tutti_wide differing_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < step->send_count; i++) {
        tutti_wide before = sort_key(&step->sends[i - 1]), key = sort_key(&step->sends[i]);
        differing_bits |= before ^ key;
        is_sorted &= before <= key;
    }
    if (!is_sorted &&
        (step->send_count < TUTTI_RADIX_SORT_MIN_SENDS || !radix_sort(step, differing_bits)))
        qsort(step->sends, step->send_count, sizeof *step->sends, compare_sends);
}

static void drop_empty_steps(struct tutti_algorithm *algorithm)
{
    int kept = 0;
    for (int step = 0; step < algorithm->step_count; step++) {
        if (algorithm->steps[step].send_count)
            algorithm->steps[kept++] = algorithm->steps[step];
        else
            free(algorithm->steps[step].sends);
    }
    algorithm->step_count = kept;
}

static enum tutti_status fit_rounds(struct tutti_algorithm *algorithm, int step,
                                    struct tutti_link_load *load, struct tutti_error *err)
{
    TUTTI_TRY(tutti_link_load_measure(load, algorithm, step, err));
    int64_t rounds = 1;
    for (const int *used = load->used; used < load->used + load->used_count; used++) {
        int64_t needed =
            tutti_weight_rounds(algorithm->topology, algorithm->list, *used, load->chunks[*used]);
        rounds = TUTTI_MAX(rounds, needed);
    }
    if (rounds > TUTTI_MAX_ROUNDS)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "step %d needs more than the limit of %g rounds; lower unit_gb_per_s",
                          step, (double)TUTTI_MAX_ROUNDS);
    algorithm->steps[step].rounds = rounds;
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_finish(struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    struct tutti_link_load load;
    TUTTI_TRY(tutti_link_load_init(&load, algorithm->topology, err));
    drop_empty_steps(algorithm);
    enum tutti_status status = TUTTI_OK;
    for (int step = 0; status == TUTTI_OK && step < algorithm->step_count; step++) {
        tutti_step_sort(&algorithm->steps[step]);
        status = fit_rounds(algorithm, step, &load, err);
    }
    tutti_link_load_free(&load);
    return status;
}

enum tutti_status tutti_algorithm_deliver(enum tutti_status status,
                                          struct tutti_algorithm *algorithm,
                                          struct tutti_algorithm **out, struct tutti_error *err)
{
    if (status == TUTTI_OK)
        status = tutti_algorithm_finish(algorithm, err);
    if (status == TUTTI_OK)
        *out = algorithm;
    else
        tutti_algorithm_destroy(algorithm);
    return status;
}

int tutti_algorithm_chunk_count(const struct tutti_algorithm *algorithm)
{
    if (algorithm->list)
        return algorithm->first_chunks[algorithm->list->count];
    int ranks = algorithm->topology->rank_count;
    int64_t ids = tutti_collective_block_count(algorithm->collective, ranks) * algorithm->chunks;
    return (int)(algorithm->shifts ? ids / algorithm->shifts->order : ids);
}

int64_t tutti_algorithm_rounds(const struct tutti_algorithm *algorithm)
{
    int64_t rounds = 0;
    for (int step = 0; step < algorithm->step_count; step++)
        rounds += algorithm->steps[step].rounds;
    return rounds;
}

static uint64_t hash_shifts(uint64_t hash, const struct tutti_shifts *shifts)
{
    for (size_t i = 0; i < (size_t)shifts->axis_count * shifts->topology->node_count; i++)
        hash = tutti_hash_add(hash, shifts->images[i]);
    return tutti_hash_add(hash, shifts->order);
}

uint64_t tutti_algorithm_fingerprint(const struct tutti_algorithm *algorithm)
{
    uint64_t hash = tutti_hash_add(algorithm->collective, algorithm->root);
    hash = tutti_hash_add(hash, algorithm->chunks);
    if (algorithm->list)
        hash = tutti_hash_add(hash, tutti_block_list_hash(algorithm->list));
    if (algorithm->shifts)
        hash = hash_shifts(hash, algorithm->shifts);
    for (int rank = 0; rank < algorithm->topology->rank_count; rank++)
        hash = tutti_hash_add(hash, algorithm->topology->rank_nodes[rank]);
    for (int step = 0; step < algorithm->step_count; step++) {
        uint64_t sum = 0; /* so that the order within a step does not matter */
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++) {
            const struct tutti_send *send = &algorithm->steps[step].sends[i];
            uint64_t one =
                tutti_hash_add(0, (uint64_t)send->op << 62 ^ (uint64_t)send->source << 46 ^
                                      (uint64_t)send->destination << 30 ^ (uint64_t)send->chunk);
            for (int position = 1; position <= send->via_count; position++)
                one = tutti_hash_add(one, tutti_send_node(algorithm, send, position));
            sum += one;
        }
        hash = tutti_hash_add(hash, sum);
    }
    return hash;
}
