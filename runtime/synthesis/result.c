/* The words are the algorithms, then the ranges of sizes, and last the number of ranges.
 *
 *   range      the high and low half of its least size, and its algorithm's position
 *   algorithm  the axes of its symmetry and their images, chunks, steps, and for each step the
 * number of sends and the sends send       chunk, op, source, destination, the number of nodes
 * passed, and those nodes
 *
 * The first word is unused, so that no algorithm has the position 0. */
#include "runtime/synthesis/result.h"

#include <string.h>

#include "ir/shifts.h"
#include "ir/sum_tree.h"
#include "ir/verify.h"
#include "runtime/synthesis/policy.h"
#include "support/array.h"

#define TIE 1e-9

enum { RANGE_WORDS = 3, MOST_RANGES = 256, MOST_NODES_PASSED = 64 };

struct packed {
    const struct tutti_algorithm *algorithm;
    struct tutti_cost cost;
    uint32_t position; /* or 0 if it is not packed */
};

struct packer {
    struct tutti_synthesis_result *result;
    struct packed *algorithms;
    size_t count;
    bool out_of_memory;
};

static void put(struct packer *packer, uint64_t word)
{
    struct tutti_synthesis_result *result = packer->result;
    if (TUTTI_RESERVE(result->words, result->capacity, result->count + 1))
        result->words[result->count++] = (uint32_t)word;
    else
        packer->out_of_memory = true;
}

static void put_algorithm(struct packer *packer, const struct tutti_algorithm *algorithm)
{
    int axes = algorithm->shifts ? algorithm->shifts->axis_count : 0;
    put(packer, axes);
    for (int i = 0; i < axes * algorithm->topology->node_count; i++)
        put(packer, algorithm->shifts->images[i]);
    put(packer, algorithm->chunks);
    put(packer, algorithm->step_count);
    for (int step = 0; step < algorithm->step_count; step++) {
        put(packer, algorithm->steps[step].send_count);
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++) {
            const struct tutti_send *send = &algorithm->steps[step].sends[i];
            const int fields[] = {send->chunk, send->op, send->source, send->destination,
                                  send->via_count};
            for (size_t field = 0; field < TUTTI_LENGTH(fields); field++)
                put(packer, fields[field]);
            for (int hop = 0; hop < send->via_count; hop++)
                put(packer, tutti_send_via(algorithm, send)[hop]);
        }
    }
}

/* Of two that are as fast, the one with fewer chunks has less to do at run time. */
static struct packed *fastest_at(const struct packer *packer, uint64_t bytes)
{
    struct packed *best = NULL;
    double least_us = 0;
    for (struct packed *at = packer->algorithms; at < packer->algorithms + packer->count; at++) {
        double us = tutti_cost_predict_us(&at->cost, NULL, (double)bytes);
        if (!best ||
            us < least_us * (at->algorithm->chunks < best->algorithm->chunks ? 1 + TIE : 1 - TIE)) {
            best = at;
            least_us = us;
        }
    }
    return best;
}

/* The least size above `from` at which another algorithm is the fastest. */
static uint64_t end_of_range(const struct packer *packer, uint64_t from)
{
    const struct packed *own = fastest_at(packer, from);
    uint64_t low = from, high = from;
    while (high < TUTTI_SYNTHESIS_MAX_BYTES && fastest_at(packer, high) == own) {
        low = high;
        high += high / TUTTI_SYNTHESIS_SIZE_DIVISOR + 1;
    }
    while (high < TUTTI_SYNTHESIS_MAX_BYTES && low + 1 < high) {
        uint64_t middle = low + (high - low) / 2;
        *(fastest_at(packer, middle) == own ? &low : &high) = middle;
    }
    return high;
}

static void put_all(struct packer *packer)
{
    uint64_t starts[MOST_RANGES];
    size_t count = 0;
    put(packer, 0);
    for (uint64_t from = 0;
         packer->count && from < TUTTI_SYNTHESIS_MAX_BYTES && count < MOST_RANGES;
         from = end_of_range(packer, from)) {
        struct packed *fastest = fastest_at(packer, from);
        starts[count++] = from;
        if (fastest->position)
            continue;
        fastest->position = (uint32_t)packer->result->count;
        put_algorithm(packer, fastest->algorithm);
    }
    for (size_t i = 0; i < count; i++) {
        put(packer, starts[i] >> 32);
        put(packer, starts[i]);
        put(packer, fastest_at(packer, starts[i])->position);
    }
    put(packer, count);
}

enum tutti_status tutti_synthesis_result_pack(const struct tutti_winners *winners,
                                              struct tutti_synthesis_result *result,
                                              struct tutti_error *err)
{
    struct packer packer = {result, tutti_array_create(winners->count, sizeof *packer.algorithms),
                            .count = winners->count};
    if (!packer.algorithms)
        return tutti_fail_memory(err, "keeping algorithms");
    enum tutti_status status = TUTTI_OK;
    for (size_t i = 0; status == TUTTI_OK && i < winners->count; i++) {
        struct packed *own = &packer.algorithms[i];
        own->algorithm = winners->winners[i].algorithm;
        status = tutti_algorithm_cost(own->algorithm, &own->cost, err);
    }
    if (status == TUTTI_OK)
        put_all(&packer);
    free(packer.algorithms);
    return packer.out_of_memory ? tutti_fail_memory(err, "keeping algorithms") : status;
}

bool tutti_synthesis_result_copy(const struct tutti_synthesis_result *result,
                                 struct tutti_synthesis_result *copy)
{
    uint32_t *words = tutti_array_create(result->count, sizeof *words);
    if (!words)
        return false;
    if (result->count)
        memcpy(words, result->words, result->count * sizeof *words);
    *copy = (struct tutti_synthesis_result){words, result->count, result->count};
    return true;
}

void tutti_synthesis_result_clear(struct tutti_synthesis_result *result)
{
    free(result->words);
    *result = (struct tutti_synthesis_result){0};
}

uint32_t tutti_synthesis_result_find(const struct tutti_synthesis_result *result,
                                     uint64_t message_bytes)
{
    size_t ranges = result->count ? result->words[result->count - 1] : 0;
    for (size_t i = 1; i <= ranges && i * RANGE_WORDS < result->count; i++) {
        const uint32_t *range = result->words + result->count - 1 - i * RANGE_WORDS;
        if (((uint64_t)range[0] << 32 | range[1]) <= message_bytes)
            return range[2];
    }
    return 0;
}

struct unpacker {
    const struct tutti_synthesis_result *result;
    size_t at;
    bool is_damaged;
};

/* The next word, which must be below `end`. */
static int take(struct unpacker *unpacker, size_t end)
{
    unpacker->is_damaged |=
        unpacker->at >= unpacker->result->count || unpacker->result->words[unpacker->at] >= end;
    return unpacker->is_damaged ? 0 : (int)unpacker->result->words[unpacker->at++];
}

static enum tutti_status take_send(struct unpacker *unpacker, struct tutti_algorithm *algorithm,
                                   int step, struct tutti_error *err)
{
    int nodes = algorithm->topology->node_count, via[MOST_NODES_PASSED];
    int chunk = take(unpacker, tutti_algorithm_chunk_count(algorithm));
    enum tutti_send_op op = take(unpacker, TUTTI_SEND_REDUCE + 1);
    struct tutti_route route = {.source = take(unpacker, nodes), .via = via};
    route.destination = take(unpacker, nodes);
    route.via_count = take(unpacker, MOST_NODES_PASSED + 1);
    for (int hop = 0; hop < route.via_count; hop++)
        via[hop] = take(unpacker, nodes);
    return tutti_algorithm_add_send(algorithm, step, op, chunk, &route, err);
}

static enum tutti_status take_steps(struct unpacker *unpacker, struct tutti_algorithm *algorithm,
                                    struct tutti_error *err)
{
    for (int step = 0, steps = take(unpacker, INT32_MAX); step < steps && !unpacker->is_damaged;
         step++)
        for (int sends = take(unpacker, INT32_MAX); sends > 0 && !unpacker->is_damaged; sends--)
            TUTTI_TRY(take_send(unpacker, algorithm, step, err));
    return unpacker->is_damaged ? tutti_fail(err, TUTTI_ERR_INVALID, "its sends are damaged")
                                : tutti_algorithm_finish(algorithm, err);
}

static enum tutti_status take_head(struct unpacker *unpacker,
                                   const struct tutti_synthesis_task *task,
                                   struct tutti_algorithm **out, struct tutti_error *err)
{
    int nodes = task->topology->node_count, axes = take(unpacker, TUTTI_MAX_AXES + 1);
    const int *images = axes ? (const int *)unpacker->result->words + unpacker->at : NULL;
    for (int i = 0; i < axes * nodes; i++)
        take(unpacker, nodes);
    int chunks = take(unpacker, axes ? INT32_MAX : unpacker->result->count);
    if (unpacker->is_damaged || (axes && tutti_collective_has_root(task->collective)))
        return tutti_fail(err, TUTTI_ERR_INVALID, "it is damaged");
    if (axes == 0)
        return tutti_algorithm_create("", task->topology, task->collective, task->root, chunks, out,
                                      err);
    struct tutti_shifts *shifts;
    TUTTI_TRY(tutti_shifts_create(task->topology, axes, images, &shifts, err));
    enum tutti_status status =
        tutti_algorithm_create_symmetric("", shifts, task->collective, chunks, out, err);
    tutti_shifts_release(shifts);
    return status;
}

enum tutti_status tutti_synthesis_result_unpack(const struct tutti_synthesis_result *result,
                                                uint32_t position,
                                                const struct tutti_synthesis_task *task,
                                                struct tutti_algorithm **out,
                                                struct tutti_error *err)
{
    struct unpacker unpacker = {result, .at = position};
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(take_head(&unpacker, task, &algorithm, err));
    enum tutti_status status = take_steps(&unpacker, algorithm, err);
    if (status == TUTTI_OK && task->sum_tree)
        status = tutti_sum_tree_copy(task->sum_tree, NULL, &algorithm->sum_tree, err);
    if (status == TUTTI_OK)
        status = tutti_algorithm_name_by_instance(algorithm, err);
    if (status == TUTTI_OK)
        status = tutti_algorithm_verify(algorithm, err);
    if (status == TUTTI_OK)
        *out = algorithm;
    else
        tutti_algorithm_destroy(algorithm);
    return status;
}
