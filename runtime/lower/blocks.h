/* Lowering an algorithm whose collective is a list of blocks.
 *
 * A program's chunks are all of one size, and a list's are not. So each block is taken as a whole
 * number of equal units, the last of which may be padding, and each of its chunks as a run of
 * those. The program's chunks are the units, and its buffers' strides must be one unit. */
#ifndef TUTTI_RUNTIME_LOWER_BLOCKS_H
#define TUTTI_RUNTIME_LOWER_BLOCKS_H

#include "ir/blocks.h"
#include "runtime/lower/program.h"

struct tutti_algorithm;

/* The units of a block, if the largest has `units`. */
static inline uint32_t tutti_block_units(const struct tutti_block_list *list, int block,
                                         uint32_t units)
{
    return (uint32_t)((list->blocks[block].bytes * units - 1) / list->largest_bytes + 1);
}

/* The fewest units for the largest block with which the links' loads are close to the file's. */
uint32_t tutti_list_choose_units(const struct tutti_algorithm *algorithm);

/* The file's ranks are the communicator's, and host all its relays and aggregators. The program is
 * staged, and right only out of place. */
enum tutti_status tutti_lower_list(const struct tutti_algorithm *algorithm, uint32_t units,
                                   uint32_t frame_bytes, int endpoint, struct tutti_program **out,
                                   struct tutti_error *err);

#endif
