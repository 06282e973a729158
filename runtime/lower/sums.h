/* A reducescatter or an allreduce under a summation tree has no symmetry, so as an algorithm it has
 * a send for each pair of ranks. This writes one endpoint's program straight from the tree, in time
 * that grows with the ranks. */
#ifndef TUTTI_RUNTIME_LOWER_SUMS_H
#define TUTTI_RUNTIME_LOWER_SUMS_H

#include "ir/sum_tree.h"
#include "runtime/lower/lower.h"

/* The tree has at least two ranks. The program is right in place too. Its connectors name each rank
 * as the node of that number. */
enum tutti_status tutti_lower_sums(const struct tutti_sum_tree *tree,
                                   enum tutti_collective collective, int endpoint,
                                   uint32_t frame_bytes, struct tutti_program **out,
                                   struct tutti_error *err);

#endif
