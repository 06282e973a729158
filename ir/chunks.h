/* The chunks of an algorithm: which block each belongs to, and how much of a link it takes. Chunk
 * ids run through the blocks in order. ir/blocks.h says how a custom collective is cut. */
#ifndef TUTTI_IR_CHUNKS_H
#define TUTTI_IR_CHUNKS_H

#include "ir/algorithm.h"
#include "ir/blocks.h"

/* The weight that a link of unit bandwidth carries in a round. `list` is NULL for a named
 * collective, all of whose chunks weigh 1. */
static inline int64_t tutti_round_weight(const struct tutti_block_list *list)
{
    return list ? list->largest_bytes : 1;
}

/* For one block past the last, it gives the number of chunks. */
static inline int tutti_first_chunk(const struct tutti_algorithm *algorithm, int block)
{
    return algorithm->list ? algorithm->first_chunks[block] : block * algorithm->chunks;
}

int tutti_chunk_block(const struct tutti_algorithm *algorithm, int chunk);
int64_t tutti_listed_chunk_weight(const struct tutti_algorithm *algorithm, int chunk);

static inline int64_t tutti_chunk_weight(const struct tutti_algorithm *algorithm, int chunk)
{
    return algorithm->list ? tutti_listed_chunk_weight(algorithm, chunk) : 1;
}

/* The fewest whole rounds in which a resource carries that weight. */
int64_t tutti_weight_rounds(const struct tutti_topology *topology,
                            const struct tutti_block_list *list, int resource, int64_t weight);

#endif
