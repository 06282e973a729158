#include "runtime/cuda/fusion.h"

#include "runtime/host/floats.h"

/* The fastest interpreter that can run this reduction. */
static enum tutti_kernel kernel_for(const struct tutti_signature *signature)
{
#define TYPE_OF(name, type) type,
    static const int types[] = {TUTTI_INTERPRETERS(TYPE_OF)};
    int type = signature->type;
    if (type == TUTTI_UINT32 && signature->op == TUTTI_SUM)
        type = TUTTI_INT32;
    else if (tutti_is_float8(type))
        type = TUTTI_ANY_FLOAT8;
    else if (signature->op != TUTTI_SUM && signature->op != TUTTI_AVG)
        type = TUTTI_ANY_TYPE;
    /* The general one comes first. */
    int kernel = TUTTI_KERNEL_TRANSFERS - 1;
    while (kernel > 0 && types[kernel] != type)
        kernel--;
    return kernel;
}

struct range {
    uint64_t start, end;
};

/* The memory of this rank that a call may touch. */
struct footprint {
    struct range input, scalar, output;
};

static struct range range_of(const void *start, uint64_t bytes)
{
    return (struct range){(uint64_t)start, start ? (uint64_t)start + bytes : 0};
}

static struct footprint footprint_of(const struct tutti_operation *call, int ranks)
{
    const struct tutti_signature *signature = &call->signature;
    uint64_t element_bytes = tutti_type_bytes(signature->type);
    uint64_t block_bytes = signature->count * element_bytes;
    uint64_t input_steps =
        tutti_gpu_shape_of(signature->kind).input.has_block_per_rank ? ranks - 1 : 0;
    uint64_t output_steps =
        tutti_gpu_shape_of(signature->kind).output.has_block_per_rank ? ranks - 1 : 0;
    return (struct footprint){
        range_of(call->input, input_steps * call->input_stride + block_bytes),
        range_of(signature->op == TUTTI_PREMUL_SUM ? call->scalar.address : NULL, element_bytes),
        range_of(call->output, output_steps * call->output_stride + block_bytes),
    };
}

static bool overlap(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end;
}

static bool writes_to(const struct footprint *writer, const struct footprint *other)
{
    return overlap(writer->output, other->input) || overlap(writer->output, other->scalar) ||
           overlap(writer->output, other->output);
}

static bool depends_on_earlier(const struct footprint *footprints, uint32_t last)
{
    for (uint32_t i = 0; i < last; i++)
        if (writes_to(&footprints[i], &footprints[last]) ||
            writes_to(&footprints[last], &footprints[i]))
            return true;
    return false;
}

struct tutti_fusion tutti_fusion_find(const struct tutti_operation *operations, size_t count,
                                      int ranks)
{
    struct footprint footprints[TUTTI_FUSED_CALLS];
    struct tutti_fusion fusion = {0, TUTTI_KERNEL_tutti_collectives_int32};
    bool only_copies = true;
    for (; fusion.count < count && fusion.count < TUTTI_FUSED_CALLS; fusion.count++) {
        const struct tutti_operation *call = &operations[fusion.count];
        bool reduces = tutti_gpu_shape_of(call->signature.kind).reduces;
        enum tutti_kernel kernel = reduces ? kernel_for(&call->signature) : fusion.kernel;
        footprints[fusion.count] = footprint_of(call, ranks);
        if (call->stream != operations->stream || (kernel != fusion.kernel && !only_copies) ||
            depends_on_earlier(footprints, fusion.count))
            break;
        fusion.kernel = kernel;
        only_copies &= !reduces;
    }
    return fusion;
}
