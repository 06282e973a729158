/* The classics of a large job, in time and memory that grow with its ranks. Those of
 * algorithms/classics need a route for every pair of ranks, and list every block's sends. Here a
 * collective with a block for each rank has one representative, and the others have few chunks. */
#ifndef TUTTI_RUNTIME_SELECT_LARGE_CLASSICS_H
#define TUTTI_RUNTIME_SELECT_LARGE_CLASSICS_H

#include "algorithms/engine.h"
#include "runtime/lower/lower.h"
#include "runtime/select/host_layout.h"

bool tutti_large_classic_exists(const struct tutti_host_layout *layout,
                                const struct tutti_engine *classic,
                                enum tutti_collective collective);

/* It must exist. `copies` is for lowering it, and refers to the layout. */
enum tutti_status
tutti_large_classic_build(struct tutti_host_layout *layout, const struct tutti_engine *classic,
                          enum tutti_collective collective, int root, struct tutti_algorithm **out,
                          struct tutti_lowered_copies *copies, struct tutti_error *err);
/* A reduce under a summation tree, which it declares. */
enum tutti_status tutti_large_reduce_build(struct tutti_host_layout *layout,
                                           const struct tutti_sum_tree *sum_tree, int root,
                                           struct tutti_algorithm **out, struct tutti_error *err);

#endif
