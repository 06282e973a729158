#include "ir/chunks.h"

#include "support/fraction.h"

int tutti_chunk_block(const struct tutti_algorithm *algorithm, int chunk)
{
    if (!algorithm->list)
        return chunk / algorithm->chunks;
    int low = 0;
    for (int high = algorithm->list->count; high - low > 1;) {
        int middle = (low + high) / 2;
        if (algorithm->first_chunks[middle] <= chunk)
            low = middle;
        else
            high = middle;
    }
    return low;
}

int64_t tutti_listed_chunk_weight(const struct tutti_algorithm *algorithm, int chunk)
{
    int block = tutti_chunk_block(algorithm, chunk);
    return tutti_block_chunk_weight(algorithm->list, block, algorithm->chunks,
                                    chunk - algorithm->first_chunks[block]);
}

int64_t tutti_weight_rounds(const struct tutti_topology *topology,
                            const struct tutti_block_list *list, int resource, int64_t weight)
{
    if (!list)
        return tutti_resource_rounds(topology, resource, weight);
    return tutti_fraction_ceil(tutti_fraction_of((tutti_wide)weight * topology->unit_kb_per_s,
                                                 (tutti_wide)list->largest_bytes *
                                                     tutti_resource_kb_per_s(topology, resource)));
}
