#include "ir/blocks.h"

#include <inttypes.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "support/random.h"
#include "support/text.h"

enum tutti_status tutti_block_list_create(const char *name, int rank_count,
                                          struct tutti_block_list **out, struct tutti_error *err)
{
    if (rank_count < 1 || rank_count > TUTTI_MAX_RANKS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "there are %d ranks, but must be from 1 to %d",
                          rank_count, TUTTI_MAX_RANKS);
    struct tutti_block_list *list = calloc(1, sizeof *list);
    if (!list)
        return tutti_fail_memory(err, "listing blocks");
    atomic_init(&list->references, 1);
    list->name = tutti_text_printable(name);
    list->rank_count = rank_count;
    list->input_bytes = tutti_array_create(rank_count, sizeof *list->input_bytes);
    list->output_bytes = tutti_array_create(rank_count, sizeof *list->output_bytes);
    list->every_rank = tutti_array_create(rank_count, sizeof *list->every_rank);
    if (!list->name || !list->input_bytes || !list->output_bytes || !list->every_rank) {
        tutti_block_list_release(list);
        return tutti_fail_memory(err, "listing blocks");
    }
    for (int rank = 0; rank < rank_count; rank++)
        list->every_rank[rank] = rank;
    *out = list;
    return TUTTI_OK;
}

struct tutti_block_list *tutti_block_list_retain(const struct tutti_block_list *list)
{
    struct tutti_block_list *shared = (struct tutti_block_list *)list;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

static bool is_consecutive(struct tutti_ranks set)
{
    return set.ranks[set.count - 1] - set.ranks[0] == set.count - 1;
}

static void free_sets(const struct tutti_listed_block *block)
{
    const struct tutti_ranks sets[] = {block->contributors, block->receivers, block->carriers};
    for (size_t i = 0; i < TUTTI_LENGTH(sets); i++)
        if (sets[i].count && !is_consecutive(sets[i]))
            free((int *)sets[i].ranks);
}

void tutti_block_list_release(struct tutti_block_list *list)
{
    if (!list || atomic_fetch_sub(&list->references, 1) > 1)
        return;
    for (int i = 0; i < list->count; i++)
        free_sets(&list->blocks[i]);
    free(list->blocks);
    free(list->every_rank);
    free(list->input_bytes);
    free(list->output_bytes);
    free(list->name);
    free(list);
}

/* Sorts the ranks and leaves each once. Returns one that was there twice, or -1. */
static int sort_ranks(int *ranks, int *count)
{
    int kept = 0, twice = -1;
    qsort(ranks, *count, sizeof *ranks, tutti_compare_ints);
    for (int i = 0; i < *count; i++)
        if (kept && ranks[kept - 1] == ranks[i])
            twice = ranks[i];
        else
            ranks[kept++] = ranks[i];
    *count = kept;
    return twice;
}

/* Stores the union of the parts. A rank may be there twice only if there are several. */
static enum tutti_status store_set(struct tutti_block_list *list, const struct tutti_ranks *parts,
                                   int part_count, const char *role, struct tutti_ranks *out,
                                   struct tutti_error *err)
{
    int count = 0;
    for (int i = 0; i < part_count; i++)
        count += parts[i].count;
    if (count == 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "a block needs a %s", role);
    int *ranks = tutti_array_create(count, sizeof *ranks);
    if (!ranks)
        return tutti_fail_memory(err, "listing blocks");
    for (int i = 0, at = 0; i < part_count; at += parts[i++].count)
        memcpy(ranks + at, parts[i].ranks, parts[i].count * sizeof *ranks);
    int twice = sort_ranks(ranks, &count);
    int extreme = ranks[0] < 0 ? ranks[0] : ranks[count - 1];
    enum tutti_status status = TUTTI_OK;
    if (extreme < 0 || extreme >= list->rank_count)
        status = tutti_fail(err, TUTTI_ERR_INPUT, "%s %d is out of range: the ranks are 0 to %d",
                            role, extreme, list->rank_count - 1);
    else if (twice >= 0 && part_count == 1)
        status = tutti_fail(err, TUTTI_ERR_INPUT, "%s %d is listed twice", role, twice);
    else if (count < list->rank_count && (list->listed_ranks += count) > TUTTI_MAX_LISTED_RANKS)
        status = tutti_fail(err, TUTTI_ERR_INPUT, "the blocks list more than the limit of %d ranks",
                            TUTTI_MAX_LISTED_RANKS);
    if (status == TUTTI_OK && !is_consecutive((struct tutti_ranks){ranks, count})) {
        *out = (struct tutti_ranks){ranks, count};
        return TUTTI_OK;
    }
    if (status == TUTTI_OK)
        *out = (struct tutti_ranks){list->every_rank + ranks[0], count};
    free(ranks);
    return status;
}

static void extend_buffers(struct tutti_block_list *list, struct tutti_ranks set,
                           int64_t *buffer_bytes, int64_t bytes)
{
    for (int i = 0; i < set.count; i++) {
        buffer_bytes[set.ranks[i]] += bytes;
        list->message_bytes = TUTTI_MAX(list->message_bytes, buffer_bytes[set.ranks[i]]);
    }
}

enum tutti_status tutti_block_list_add(struct tutti_block_list *list,
                                       const struct tutti_listed_block *block,
                                       struct tutti_error *err)
{
    if (block->bytes < 1 || block->bytes > TUTTI_MAX_BLOCK_BYTES)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "a block has %" PRId64 " bytes, but must have from 1 to %" PRId64,
                          block->bytes, TUTTI_MAX_BLOCK_BYTES);
    if (list->count == TUTTI_MAX_BLOCKS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %d blocks",
                          TUTTI_MAX_BLOCKS);
    const struct tutti_ranks sets[] = {block->contributors, block->receivers, block->carriers};
    struct tutti_listed_block copy = {.bytes = block->bytes};
    enum tutti_status status = store_set(list, sets, 1, "contributor", &copy.contributors, err);
    if (status == TUTTI_OK)
        status = store_set(list, sets + 1, 1, "receiver", &copy.receivers, err);
    if (status == TUTTI_OK && block->carriers.count)
        status = store_set(list, sets, 3, "carrier", &copy.carriers, err);
    if (status == TUTTI_OK && !TUTTI_RESERVE(list->blocks, list->capacity, list->count + 1))
        status = tutti_fail_memory(err, "listing blocks");
    if (status != TUTTI_OK) {
        free_sets(&copy);
        return status;
    }
    if (copy.carriers.count == list->rank_count)
        copy.carriers = (struct tutti_ranks){0};
    list->blocks[list->count++] = copy;
    list->largest_bytes = TUTTI_MAX(list->largest_bytes, copy.bytes);
    list->reduces |= copy.contributors.count > 1;
    list->multicasts |= copy.receivers.count > 1;
    extend_buffers(list, copy.contributors, list->input_bytes, copy.bytes);
    extend_buffers(list, copy.receivers, list->output_bytes, copy.bytes);
    return TUTTI_OK;
}

static struct tutti_ranks played_by(struct tutti_ranks members, int rank)
{
    return rank == TUTTI_EVERY_RANK ? members : (struct tutti_ranks){members.ranks + rank, 1};
}

enum tutti_status tutti_block_list_add_collective(struct tutti_block_list *list,
                                                  enum tutti_collective collective,
                                                  struct tutti_ranks members, int root,
                                                  int64_t block_bytes, bool is_confined,
                                                  struct tutti_error *err)
{
    TUTTI_TRY(tutti_collective_require_named(collective, "a part of a list", err));
    TUTTI_TRY(tutti_collective_check_root(root, members.count, err));
    for (int64_t i = 0; i < tutti_collective_block_count(collective, members.count); i++) {
        struct tutti_block named = tutti_collective_block(collective, members.count, root, i);
        struct tutti_listed_block block = {block_bytes, played_by(members, named.source),
                                           played_by(members, named.sink),
                                           is_confined ? members : (struct tutti_ranks){0}};
        TUTTI_TRY(tutti_block_list_add(list, &block, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_block_list_of_matrix(const int64_t *bytes, int rank_count,
                                             struct tutti_block_list **out, struct tutti_error *err)
{
    struct tutti_block_list *list;
    TUTTI_TRY(tutti_block_list_create("alltoallv", rank_count, &list, err));
    enum tutti_status status = TUTTI_OK;
    for (int from = 0; from < rank_count; from++)
        for (int to = 0; status == TUTTI_OK && to < rank_count; to++, bytes++)
            if (*bytes)
                status = tutti_block_list_add(
                    list, &(struct tutti_listed_block){*bytes, {&from, 1}, {&to, 1}, {0}}, err);
    if (status == TUTTI_OK && list->count == 0)
        status = tutti_fail(err, TUTTI_ERR_INPUT, "every cell is 0, so there is nothing to send");
    if (status == TUTTI_OK)
        *out = list;
    else
        tutti_block_list_release(list);
    return status;
}

static uint64_t hash_set(uint64_t hash, struct tutti_ranks set)
{
    hash = tutti_hash_add(hash, set.count);
    int telling = set.count && is_consecutive(set) ? 1 : set.count;
    for (int i = 0; i < telling; i++)
        hash = tutti_hash_add(hash, set.ranks[i]);
    return hash;
}

uint64_t tutti_block_list_hash(const struct tutti_block_list *list)
{
    uint64_t hash = tutti_hash_add(list->rank_count, list->count);
    for (const struct tutti_listed_block *block = list->blocks; block < list->blocks + list->count;
         block++) {
        hash = hash_set(tutti_hash_add(hash, block->bytes), block->contributors);
        hash = hash_set(hash_set(hash, block->receivers), block->carriers);
    }
    return hash;
}

bool tutti_ranks_have(struct tutti_ranks set, int rank)
{
    if (set.count == 0 || rank < set.ranks[0] || rank > set.ranks[set.count - 1])
        return false;
    return is_consecutive(set) ||
           bsearch(&rank, set.ranks, set.count, sizeof rank, tutti_compare_ints) != NULL;
}

void tutti_block_list_offsets(const struct tutti_block_list *list, int rank, int64_t *in_input,
                              int64_t *in_output)
{
    int64_t input = 0, output = 0;
    for (int i = 0; i < list->count; i++) {
        const struct tutti_listed_block *block = &list->blocks[i];
        bool contributes = tutti_ranks_have(block->contributors, rank);
        bool receives = tutti_ranks_have(block->receivers, rank);
        in_input[i] = contributes ? input : -1;
        in_output[i] = receives ? output : -1;
        input += contributes ? block->bytes : 0;
        output += receives ? block->bytes : 0;
    }
}

int64_t tutti_block_list_chunk_count(const struct tutti_block_list *list, int chunks)
{
    int64_t count = 0;
    for (int block = 0; block < list->count; block++)
        count += tutti_block_chunk_count(list, block, chunks);
    return count;
}
