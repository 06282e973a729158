/* What a communicator keeps of an algorithm for a list of blocks, and which calls it fits. */
#include "runtime/exchange/list.h"

#include <inttypes.h>

#include "runtime/lower/blocks.h"
#include "runtime/lower/lower.h"
#include "support/array.h"
#include "support/counters.h"
#include "support/fraction.h"

static bool find_whether_matrix(const struct tutti_block_list *list, bool *is_matrix)
{
    struct tutti_counters pairs = {0};
    bool has_memory = true;
    *is_matrix = !list->reduces && !list->multicasts;
    for (int i = 0; i < list->count && *is_matrix && has_memory; i++) {
        const struct tutti_listed_block *block = &list->blocks[i];
        uint64_t pair = (uint64_t)block->contributors.ranks[0] << 32 | block->receivers.ranks[0];
        uint32_t *count = tutti_counter_at(&pairs, tutti_hash_add(0, pair));
        has_memory = count != NULL;
        *is_matrix = count && ++*count == 1;
    }
    tutti_counters_free(&pairs);
    return has_memory;
}

enum tutti_status tutti_list_runner_create(const struct tutti_select_candidate *candidate,
                                           struct tutti_list_runner **out, struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_entry_algorithm(candidate->entry, &algorithm, err));
    const struct tutti_block_list *list = algorithm->list;
    struct tutti_list_runner runner = {.candidate = candidate,
                                       .algorithm = algorithm,
                                       .number = (int)(tutti_block_list_hash(list) >> 33),
                                       .divisor = list->largest_bytes};
    for (int i = 0; i < list->count; i++)
        runner.divisor = (int64_t)tutti_gcd(runner.divisor, list->blocks[i].bytes);
    if (!find_whether_matrix(list, &runner.is_matrix) || !(*out = malloc(sizeof runner)))
        return tutti_fail_memory(err, "for a custom collective");
    **out = runner;
    return TUTTI_OK;
}

void tutti_list_runner_destroy(struct tutti_list_runner *runner)
{
    tutti_program_destroy(runner->variant.program);
    free(runner);
}

static bool count_units(struct tutti_list_runner *runner)
{
    const struct tutti_block_list *list = runner->algorithm->list;
    uint64_t *totals = tutti_array_create(list->rank_count, sizeof *totals);
    for (int i = 0; totals && i < list->count; i++) {
        const struct tutti_listed_block *block = &list->blocks[i];
        uint32_t units = tutti_block_units(list, i, runner->units);
        const struct tutti_ranks sets[] = {block->contributors, block->receivers};
        for (size_t set = 0; set < TUTTI_LENGTH(sets); set++)
            for (int k = 0; k < sets[set].count; k++)
                totals[sets[set].ranks[k]] += units;
        runner->is_padded |= block->bytes * runner->units % list->largest_bytes != 0;
    }
    for (int rank = 0; totals && rank < list->rank_count; rank++)
        runner->most_units = TUTTI_MAX(runner->most_units, totals[rank]);
    bool has_memory = totals != NULL;
    free(totals);
    return has_memory;
}

enum tutti_status tutti_list_runner_lower(struct tutti_list_runner *runner,
                                          const struct tutti_comm *comm, struct tutti_error *err)
{
    if (runner->variant.program)
        return TUTTI_OK;
    runner->units = tutti_list_choose_units(runner->algorithm);
    if (!count_units(runner))
        return tutti_fail_memory(err, "for a custom collective");
    if (runner->most_units > TUTTI_LARGE_TEMPORARY_BYTES / TUTTI_GRAIN_BYTES)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "'%s' cuts a rank's blocks into %" PRIu64 " pieces, and at most %zu can "
                          "run: use fewer chunks or blocks",
                          runner->algorithm->name, runner->most_units,
                          TUTTI_LARGE_TEMPORARY_BYTES / TUTTI_GRAIN_BYTES);
    runner->variant.topology = runner->algorithm->topology;
    return tutti_lower_list(runner->algorithm, runner->units,
                            tutti_list_method(comm, 0).pacing.frame_bytes, comm->control->endpoint,
                            &runner->variant.program, err);
}

static enum tutti_status refuse_size(const struct tutti_list_runner *runner, int from, int to,
                                     int64_t listed, uint64_t given, struct tutti_error *err)
{
    return tutti_fail(err, TUTTI_ERR_INPUT,
                      "the algorithm asked for does not fit this alltoallv: '%s' has %" PRId64
                      " bytes from rank %d to rank %d, not %" PRIu64,
                      runner->algorithm->name, listed, from, to, given);
}

static bool is_listed(const struct tutti_block_list *list, int from, int to)
{
    for (int i = 0; i < list->count; i++)
        if (list->blocks[i].contributors.ranks[0] == from &&
            list->blocks[i].receivers.ranks[0] == to)
            return true;
    return false;
}

enum tutti_status tutti_list_runner_match_rank(const struct tutti_list_runner *runner, int rank,
                                               const struct tutti_spans *spans,
                                               struct tutti_error *err)
{
    const struct tutti_block_list *list = runner->algorithm->list;
    int unlisted = 0;
    for (int peer = 0; peer < list->rank_count; peer++)
        unlisted += (spans->sends[peer].bytes > 0) + (spans->receives[peer].bytes > 0);
    for (int i = 0; i < list->count; i++) {
        int from = list->blocks[i].contributors.ranks[0], to = list->blocks[i].receivers.ranks[0];
        int64_t bytes = list->blocks[i].bytes;
        if (from != rank && to != rank)
            continue;
        uint64_t given = from == rank ? spans->sends[to].bytes : spans->receives[from].bytes;
        if (given != (uint64_t)bytes)
            return refuse_size(runner, from, to, bytes, given, err);
        unlisted -= (from == rank) + (to == rank);
    }
    for (int peer = 0; unlisted && err && peer < list->rank_count; peer++) {
        if (spans->sends[peer].bytes && !is_listed(list, rank, peer))
            return refuse_size(runner, rank, peer, 0, spans->sends[peer].bytes, err);
        if (spans->receives[peer].bytes && !is_listed(list, peer, rank))
            return refuse_size(runner, peer, rank, 0, spans->receives[peer].bytes, err);
    }
    return unlisted ? TUTTI_ERR_INPUT : TUTTI_OK;
}

bool tutti_list_runner_matches(const struct tutti_list_runner *runner, struct tutti_traffic traffic)
{
    const struct tutti_block_list *list = runner->algorithm->list;
    int filled = 0;
    for (int from = 0; from < list->rank_count; from++)
        for (int to = 0; to < list->rank_count; to++)
            filled += traffic.cells[from * traffic.stride + to] != 0;
    for (const struct tutti_listed_block *at = list->blocks; at < list->blocks + list->count; at++)
        if (traffic.cells[at->contributors.ranks[0] * traffic.stride + at->receivers.ranks[0]] !=
            (uint64_t)at->bytes)
            return false;
    return filled == list->count;
}

static double predict_us(const struct tutti_list_runner *runner, uint64_t scale)
{
    double units = (double)runner->algorithm->list->message_bytes / (double)runner->divisor;
    return tutti_cost_predict_us(&runner->candidate->entry->cost, NULL, units * (double)scale);
}

/* Digests break ties, so that the order of the files does not matter. */
bool tutti_list_runner_beats(const struct tutti_list_runner *a, const struct tutti_list_runner *b,
                             uint64_t scale)
{
    if (!b)
        return true;
    double a_us = predict_us(a, scale), b_us = predict_us(b, scale);
    return a_us != b_us ? a_us < b_us : a->candidate->digest < b->candidate->digest;
}
