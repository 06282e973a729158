#include "runtime/cuda/launch.h"

#include "runtime/cuda/binding.h"
#include "runtime/cuda/fusion.h"
#include "runtime/cuda/lockstep.h"
#include "runtime/cuda/policy.h"
#include "runtime/host/floats.h"
#include "support/array.h"

#define TRANSFER_SLICE_ALIGNMENT 2048
#define MAX_BLOCK_TRANSFER_LANES (TUTTI_SHARED_BYTES / sizeof(struct tutti_transfer_lane))

static struct tutti_gpu_call describe_call(const struct tutti_operation *operation)
{
    const struct tutti_signature *signature = &operation->signature;
    const struct tutti_gpu_binding *binding = operation->plan.binding;
    /* A stride that nothing uses must not make its buffer look unaligned. */
    struct tutti_gpu_call call = {
        .image = binding->image,
        .timetable = operation->plan.timetable,
        .input = (uint64_t)operation->input,
        .input_stride = tutti_gpu_shape_of(signature->kind).input.has_block_per_rank
                            ? operation->input_stride
                            : 0,
        .output = (uint64_t)operation->output,
        .output_stride = tutti_gpu_shape_of(signature->kind).output.has_block_per_rank
                             ? operation->output_stride
                             : 0,
        .scalar_address = (uint64_t)operation->scalar.address,
        .scalar = operation->scalar.value,
        .type = signature->type,
        .op = signature->op,
        .flagged = operation->plan.method.protocol == TUTTI_PROTOCOL_FLAG,
    };
    memcpy(call.signature, signature, sizeof *signature);
    return call;
}

/* Launches the first few, and says how many. */
static enum tutti_status launch_fused(struct tutti_cuda *cuda,
                                      const struct tutti_operation *operations, size_t count,
                                      size_t *launched, struct tutti_error *err)
{
    struct tutti_fusion fusion = tutti_fusion_find(operations, count, cuda->setup.ranks);
    struct tutti_collective_arguments group;
    struct tutti_kernel_launch launch = {
        .kernel = fusion.kernel,
        .arguments = &group,
        .argument_bytes = (char *)&group.calls[fusion.count] - (char *)&group,
        .call_count = &group.count,
    };
    group.comm = cuda->comm;
    group.comm.system_scope = false;
    group.ranks = cuda->setup.ranks;
    group.average_divisor = tutti_average_divisor(cuda->setup.ranks);
    group.count = fusion.count;
    for (uint32_t i = 0; i < fusion.count; i++) {
        const struct tutti_gpu_binding *binding = operations[i].plan.binding;
        /* The kernel has no register to spare for counting these in 64 bits. */
        if ((uint64_t)binding->widest * operations[i].plan.timetable.slice_bytes > UINT32_MAX)
            return tutti_fail(
                err, TUTTI_ERR_UNSUPPORTED,
                "a slice of %u adjacent chunks exceeds 4 GiB: lower TUTTI_SLICE_BYTES",
                binding->widest);
        group.calls[i] = describe_call(&operations[i]);
        group.comm.system_scope |= !binding->in_context;
        launch.blocks = TUTTI_MAX(launch.blocks, operations[i].plan.timetable.lanes);
        launch.shared_bytes = TUTTI_MAX(launch.shared_bytes, binding->shared_bytes);
    }
    TUTTI_TRY(tutti_lockstep_launch(cuda, operations, fusion.count, &launch, NULL, err));
    *launched = group.count;
    return TUTTI_OK;
}

enum tutti_status tutti_launch_collectives(struct tutti_cuda *cuda,
                                           const struct tutti_operation *operations, size_t count,
                                           struct tutti_error *err)
{
    for (size_t done = 0, launched = 0; done < count; done += launched)
        TUTTI_TRY(launch_fused(cuda, operations + done, count - done, &launched, err));
    return TUTTI_OK;
}

static struct tutti_gpu_connection *connection_of(const struct tutti_operation *transfer)
{
    return ((const struct tutti_gpu_binding *)transfer->plan.binding)->connections[0];
}

/* The slices follow from the size alone, so both ends cut alike. */
static struct tutti_gpu_transfer describe_transfer(const struct tutti_geometry *geometry,
                                                   const struct tutti_operation *operation)
{
    const struct tutti_gpu_connection *connection = connection_of(operation);
    struct tutti_gpu_transfer transfer = {
        .end = connection->end,
        .buffer = connection->connector.outgoing ? (uint64_t)operation->input
                                                 : (uint64_t)operation->output,
        .bytes = operation->plan.timetable.block_bytes,
    };
    uint64_t share = (transfer.bytes - 1) / geometry->transfer_lanes + 1;
    share = tutti_round_up(TUTTI_MAX(share, TUTTI_GPU_MIN_TRANSFER_SLICE_BYTES),
                           TRANSFER_SLICE_ALIGNMENT);
    transfer.slice_bytes = TUTTI_MIN(share, geometry->frame_bytes);
    memcpy(transfer.signature, &operation->signature, sizeof operation->signature);
    return transfer;
}

/* Lists each connection's first transfer, and then the others, each chained to the one before it.
 */
static void chain_transfers(struct tutti_cuda *cuda, const struct tutti_operation *operations,
                            size_t count, struct tutti_transfer_arguments *group)
{
    for (size_t i = 0; i < count; i++)
        connection_of(&operations[i])->last_transfer = UINT16_MAX;
    for (size_t i = 0; i < count; i++) {
        group->chains += connection_of(&operations[i])->last_transfer != 0;
        connection_of(&operations[i])->last_transfer = 0;
    }
    for (size_t i = 0, firsts = 0, others = group->chains; i < count; i++) {
        struct tutti_gpu_connection *connection = connection_of(&operations[i]);
        size_t number = connection->last_transfer ? others++ : firsts++;
        struct tutti_gpu_transfer *transfer = &cuda->transfers[number];
        *transfer = describe_transfer(&cuda->geometry, &operations[i]);
        if (connection->last_transfer)
            cuda->transfers[connection->last_transfer - 1].next = number;
        connection->last_transfer = number + 1;
        uint64_t slices = (transfer->bytes - 1) / transfer->slice_bytes + 1;
        group->busy_lanes = TUTTI_MAX(group->busy_lanes, TUTTI_MIN(slices, group->lanes));
        group->comm.system_scope |= !tutti_gpu_connection_is_in_context(cuda, connection);
    }
}

enum tutti_status tutti_launch_transfers(struct tutti_cuda *cuda,
                                         const struct tutti_operation *operations, size_t count,
                                         struct tutti_error *err)
{
    if (count > TUTTI_MAX_TRANSFERS)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "a group on a GPU can hold %d sends and receives, not %zu",
                          TUTTI_MAX_TRANSFERS, count);
    struct tutti_transfer_arguments group = {
        .comm = cuda->comm,
        .lanes = cuda->geometry.transfer_lanes,
    };
    chain_transfers(cuda, operations, count, &group);
    struct tutti_device_store table = {tutti_cuda_address(cuda, cuda->geometry.transfers),
                                       cuda->transfers, count * sizeof *cuda->transfers};
    if (count > TUTTI_INLINE_TRANSFERS)
        group.table = table.address;
    else
        memcpy(group.transfers, table.data, table.bytes);

    uint32_t transfer_lanes = TUTTI_MAX(group.chains * group.busy_lanes, 1);
    uint32_t blocks = TUTTI_MIN(transfer_lanes, cuda->geometry.lanes),
             each = (transfer_lanes - 1) / blocks + 1;
    if (each > MAX_BLOCK_TRANSFER_LANES)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "a group with %u connections is too large for %u GPU blocks",
                          group.chains, blocks);
    struct tutti_kernel_launch launch = {TUTTI_KERNEL_TRANSFERS, blocks,
                                         each * sizeof(struct tutti_transfer_lane), &group,
                                         .argument_bytes = sizeof group};
    return tutti_lockstep_launch(cuda, operations, count, &launch, group.table ? &table : NULL,
                                 err);
}

enum tutti_status tutti_launch_copy(struct tutti_cuda *cuda, const struct tutti_copy *copy,
                                    void *stream, struct tutti_error *err)
{
    if (!copy->bytes || !copy->blocks)
        return TUTTI_OK;
    struct tutti_copy_arguments arguments = {(uint64_t)copy->to,   copy->to_stride,
                                             (uint64_t)copy->from, copy->from_stride,
                                             copy->bytes,          copy->blocks};
    uint64_t slices = copy->blocks * ((copy->bytes - 1) / TUTTI_COPY_SLICE_BYTES + 1);
    struct tutti_kernel_launch launch = {TUTTI_KERNEL_COPY, TUTTI_MIN(slices, cuda->geometry.lanes),
                                         0, &arguments, .argument_bytes = sizeof arguments};
    TUTTI_TRY(tutti_order_begin(&cuda->order, stream, err));
    TUTTI_TRY(tutti_module_launch(cuda->module, &launch, stream, err));
    return tutti_order_end(&cuda->order, stream, err);
}
