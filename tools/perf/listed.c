#include "tools/perf/listed.h"

#include <string.h>

#include "ir/blocks.h"
#include "runtime/call.h"
#include "support/fraction.h"
#include "tools/perf/pattern.h"

size_t tutti_listed_count(const struct tutti_trial *trial, uint64_t message_bytes)
{
    return message_bytes / (trial->list->message_bytes / trial->list_unit) /
           tutti_type_bytes(trial->type);
}

static size_t block_count(const struct tutti_trial *trial, int block)
{
    return (size_t)((tutti_wide)trial->list->blocks[block].bytes * trial->count / trial->list_unit);
}

static struct tutti_ranks holders(const struct tutti_listed_block *block, bool is_output)
{
    return is_output ? block->receivers : block->contributors;
}

size_t tutti_listed_buffer_bytes(const struct tutti_trial *trial, int rank, bool is_output)
{
    size_t count = 0;
    for (int block = 0; block < trial->list->count; block++)
        if (tutti_ranks_have(holders(&trial->list->blocks[block], is_output), rank))
            count += block_count(trial, block);
    return count * tutti_type_bytes(trial->type);
}

void tutti_listed_counts(const struct tutti_trial *trial, int rank, size_t *sent, size_t *received)
{
    const struct tutti_block_list *list = trial->list;
    memset(sent, 0, list->rank_count * sizeof *sent);
    memset(received, 0, list->rank_count * sizeof *received);
    for (int block = 0; block < list->count; block++) {
        int from = list->blocks[block].contributors.ranks[0];
        int to = list->blocks[block].receivers.ranks[0];
        if (from == rank)
            sent[to] = block_count(trial, block);
        if (to == rank)
            received[from] = block_count(trial, block);
    }
}

/* Each block has data of its own, as if its contributors were all the ranks of a job. */
static uint64_t visit_buffer(const struct tutti_bench *bench, const struct tutti_trial *trial,
                             bool is_output, bool checks)
{
    char *at = bench->mirrors[is_output];
    uint64_t wrong = 0;
    for (int block = 0; block < trial->list->count; block++) {
        const struct tutti_listed_block *listed = &trial->list->blocks[block];
        if (!tutti_ranks_have(holders(listed, is_output), bench->member->rank))
            continue;
        struct tutti_ranks from = listed->contributors;
        struct tutti_pattern pattern = {trial->type, trial->op, from.count > 1, from.count,
                                        bench->iteration * TUTTI_MAX_BLOCKS + block};
        int origin = is_output && pattern.reduced ? TUTTI_PATTERN_RESULT : 0;
        while (!is_output && from.ranks[origin] != bench->member->rank)
            origin++;
        size_t count = block_count(trial, block);
        if (checks)
            wrong += tutti_pattern_count_wrong(&pattern, origin, 0, count, at);
        else
            (is_output ? tutti_pattern_poison : tutti_pattern_fill)(&pattern, origin, 0, count, at);
        at += count * tutti_type_bytes(trial->type);
    }
    return wrong;
}

void tutti_listed_fill(const struct tutti_bench *bench, const struct tutti_trial *trial)
{
    visit_buffer(bench, trial, false, false);
    visit_buffer(bench, trial, true, false);
}

uint64_t tutti_listed_count_wrong(const struct tutti_bench *bench, const struct tutti_trial *trial)
{
    return visit_buffer(bench, trial, false, true) + visit_buffer(bench, trial, true, true);
}
