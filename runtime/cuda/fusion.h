/* Which collectives of a group can share one launch, and on which interpreter. */
#ifndef TUTTI_RUNTIME_CUDA_FUSION_H
#define TUTTI_RUNTIME_CUDA_FUSION_H

#include "runtime/cuda/module.h"

/* The program of a list of blocks may reduce, and uses the strides of both buffers. */
static inline struct tutti_collective_shape tutti_gpu_shape_of(int kind)
{
    return kind == TUTTI_CALL_CUSTOM
               ? (struct tutti_collective_shape){{true, false}, {true, false}, true}
               : tutti_collective_shapes[kind];
}

struct tutti_fusion {
    uint32_t count; /* at least 1 */
    enum tutti_kernel kernel;
};

/* The longest run from the first operation on. Calls keep their order and their plans, so each rank
 * may decide this for itself. */
struct tutti_fusion tutti_fusion_find(const struct tutti_operation *operations, size_t count,
                                      int ranks);

#endif
