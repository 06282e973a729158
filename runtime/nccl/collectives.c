/* The calls that move data, and the choice of the library that serves each. The choice rests on the
 * call and on agreed settings, so all ranks make it alike. */
#include "ir/support/array.h"
#include "runtime/cuda/executor.h"
#include "runtime/nccl/real.h"

_Static_assert((int)ncclBfloat16 == TUTTI_BFLOAT16 && (int)ncclFloat16 == TUTTI_FLOAT16 &&
                   (int)ncclAvg == TUTTI_AVG && (int)ncclMin == TUTTI_MIN,
               "types and operators have NCCL's numbers");

struct call {
    const char *name;
    int kind;
    const void *send;
    void *receive;
    size_t count;
    ncclDataType_t type;
    ncclComm_t comm;
    void *stream;
    ncclRedOp_t op;
    int root; /* or peer */
    bool sending;
    const ncclCollConfig_t *config; /* or NULL */
};

static size_t element_bytes(ncclDataType_t type)
{
    return tutti_nccl_is_float8(type) ? 1 : tutti_type_bytes(type);
}

static bool reduces(const struct call *call)
{
    return call->kind != TUTTI_TRANSFER && tutti_collective_reduces(call->kind);
}

static uint64_t message_bytes(const struct call *call)
{
    int blocks = call->kind == TUTTI_TRANSFER
                     ? 1
                     : tutti_collective_message_blocks(call->kind, call->comm->ranks);
    return call->count * element_bytes(call->type) * blocks;
}

/* Transfers go together or not at all: those of one group must make progress side by side. */
static bool is_handed_over(const struct call *call)
{
    const struct ncclComm *comm = call->comm;
    const struct tutti_settings *settings = comm->comm->control->settings;
    bool is_recent =
        call->kind == TUTTI_GATHER || call->kind == TUTTI_SCATTER || call->kind == TUTTI_ALLTOALL;
    if (!comm->real || (is_recent && !comm->real->ncclAlltoAll))
        return false;
    if (comm->handed_kinds >> call->kind & 1 || (reduces(call) && tutti_nccl_is_float8(call->type)))
        return true;
    int64_t bytes = (int64_t)message_bytes(call);
    return call->kind != TUTTI_TRANSFER &&
           (bytes < settings->nccl_min_bytes ||
            (settings->nccl_max_bytes && bytes > settings->nccl_max_bytes));
}

static ncclResult_t hand_over(const struct call *call, ncclRedOp_t op)
{
    const struct tutti_real_nccl *real = call->comm->real;
    const void *send = call->send;
    void *receive = call->receive, *stream = call->stream;
    ncclComm_t twin = call->comm->twin;
    size_t count = call->count;
    ncclDataType_t type = call->type;
    switch (call->kind) {
    case TUTTI_BROADCAST:
        return real->ncclBroadcast(send, receive, count, type, call->root, twin, stream);
    case TUTTI_REDUCE:
        return real->ncclReduce(send, receive, count, type, op, call->root, twin, stream);
    case TUTTI_ALLREDUCE:
        return real->ncclAllReduce(send, receive, count, type, op, twin, stream);
    case TUTTI_ALLGATHER:
        return real->ncclAllGather(send, receive, count, type, twin, stream);
    case TUTTI_GATHER:
        return real->ncclGather(send, receive, count, type, call->root, twin, stream);
    case TUTTI_SCATTER:
        return real->ncclScatter(send, receive, count, type, call->root, twin, stream);
    case TUTTI_REDUCESCATTER:
        return real->ncclReduceScatter(send, receive, count, type, op, twin, stream);
    case TUTTI_ALLTOALL:
        return real->ncclAlltoAll(send, receive, count, type, twin, stream);
    default:
        return call->sending ? real->ncclSend(send, count, type, call->root, twin, stream)
                             : real->ncclRecv(receive, count, type, call->root, twin, stream);
    }
}

/* What is only moved goes as bytes, as in NCCL, where ranks need agree only on the size. */
static enum tutti_result serve(const struct call *call, enum tutti_op op)
{
    struct tutti_comm *comm = call->comm->comm;
    const void *send = call->send;
    void *receive = call->receive, *stream = call->stream;
    size_t count = reduces(call) ? call->count : call->count * element_bytes(call->type);
    enum tutti_type type = reduces(call) ? (enum tutti_type)call->type : TUTTI_UINT8;
    switch (call->kind) {
    case TUTTI_BROADCAST:
        return tutti_broadcast(comm, send, receive, count, type, call->root, stream);
    case TUTTI_REDUCE:
        return tutti_reduce(comm, send, receive, count, type, op, call->root, stream);
    case TUTTI_ALLREDUCE:
        return tutti_allreduce(comm, send, receive, count, type, op, stream);
    case TUTTI_ALLGATHER:
        return tutti_allgather(comm, send, receive, count, type, stream);
    case TUTTI_GATHER:
        return tutti_gather(comm, send, receive, count, type, call->root, stream);
    case TUTTI_SCATTER:
        return tutti_scatter(comm, send, receive, count, type, call->root, stream);
    case TUTTI_REDUCESCATTER:
        return tutti_reducescatter(comm, send, receive, count, type, op, stream);
    case TUTTI_ALLTOALL:
        return tutti_alltoall(comm, send, receive, count, type, stream);
    default:
        return call->sending ? tutti_send(comm, send, count, type, call->root, stream)
                             : tutti_receive(comm, receive, count, type, call->root, stream);
    }
}

static const char *served_by(const struct call *call)
{
    const struct tutti_comm *comm = call->comm->comm;
    const struct tutti_queue *queued = &comm->collectives;
    if (call->kind == TUTTI_TRANSFER)
        return "point-to-point";
    return queued->count ? queued->operations[queued->count - 1].plan.info.algorithm
                         : tutti_comm_last_call(comm)->algorithm;
}

static ncclResult_t check_call(const struct call *call)
{
    if ((unsigned)call->type >= ncclNumTypes)
        return tutti_nccl_fail(ncclInvalidArgument, call->name, "%d is not a type",
                               (int)call->type);
    if (call->count > PTRDIFF_MAX / element_bytes(call->type) / call->comm->ranks)
        return tutti_nccl_fail(ncclInvalidArgument, call->name, "a count of %zu is too large",
                               call->count);
    if (reduces(call) && tutti_nccl_is_float8(call->type) && !call->comm->real)
        return tutti_nccl_fail(ncclInvalidArgument, call->name,
                               "Tutti moves fp8 but does not reduce it: set TUTTI_NCCL_LIBRARY to "
                               "hand such calls to NCCL");
    return ncclSuccess;
}

/* The rest of a config tunes NCCL's own kernels. The event is recorded just before the launch, as
 * NCCL does under CUDA older than 12.3. */
static ncclResult_t apply_config(const struct call *call)
{
    const ncclCollConfig_t *config = call->config;
    struct tutti_error err;
    NCCL_TRY(tutti_nccl_check_struct(call->name, config, offsetof(ncclCollConfig_t, ext),
                                     "NCCL_COLLCONFIG_INITIALIZER"));
    if (!config || config->size < sizeof *config || !config->launchCompletionEvent ||
        call->comm->on_host ||
        tutti_cuda_record(call->comm->comm->executor, config->launchCompletionEvent, call->stream,
                          &err) == TUTTI_OK)
        return ncclSuccess;
    return tutti_nccl_fail(ncclUnhandledCudaError, call->name, "%s", err.message);
}

static ncclResult_t dispatch(const struct call *call)
{
    ncclComm_t comm = call->comm;
    struct tutti_nccl_op built_in = {true, (enum tutti_op)call->op, call->op};
    const struct tutti_nccl_op *op = (unsigned)call->op < ncclNumOps
                                         ? &built_in
                                         : tutti_nccl_op_find(call->name, comm, call->op);
    if (!op)
        return ncclInvalidArgument;
    NCCL_TRY(check_call(call));
    if (op != &built_in && (op->ours == TUTTI_SUM) != tutti_nccl_is_float8(call->type))
        return tutti_nccl_fail(ncclInvalidArgument, call->name,
                               "the operator was made for another type");
    NCCL_TRY(apply_config(call));
    bool handed = is_handed_over(call);
    NCCL_TRY(tutti_nccl_group_join(comm, handed));
    NCCL_TRY(handed ? tutti_real_nccl_result(comm->real, call->name, hand_over(call, op->theirs))
                    : tutti_nccl_result(call->name, serve(call, op->ours)));
    if (comm->comm->control->settings->nccl_report && call->count)
        tutti_nccl_report_add(call->kind, handed ? "NCCL" : served_by(call), message_bytes(call));
    return ncclSuccess;
}

static ncclResult_t submit(struct call call)
{
    ncclResult_t result = tutti_nccl_enter(call.name, call.comm);
    if (result == ncclSuccess)
        result = tutti_nccl_leave(call.comm, dispatch(&call));
    return tutti_nccl_group_note(result);
}

/* From the parameters that all these functions have. */
#define SUBMIT(kind, send, receive, ...) \
    submit((struct call){__func__, kind, send, receive, count, type, comm, stream, __VA_ARGS__})

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       void *stream)
{
    return SUBMIT(TUTTI_BROADCAST, buffer, buffer, .root = root);
}
NCCL_PROFILED(ncclBcast);

/* A collective, and its form that takes a config. */
#define COLLECTIVE(name, kind, op_, root_, ...)                                                    \
    ncclResult_t name(const void *send, void *receive, size_t count, __VA_ARGS__, ncclComm_t comm, \
                      void *stream)                                                                \
    {                                                                                              \
        return SUBMIT(kind, send, receive, .op = (op_), .root = (root_));                          \
    }                                                                                              \
    ncclResult_t name##Config(const void *send, void *receive, size_t count, __VA_ARGS__,          \
                              ncclComm_t comm, void *stream, const ncclCollConfig_t *config)       \
    {                                                                                              \
        return SUBMIT(kind, send, receive, .op = (op_), .root = (root_), .config = config);        \
    }                                                                                              \
    NCCL_PROFILED(name);                                                                           \
    NCCL_PROFILED(name##Config)

COLLECTIVE(ncclBroadcast, TUTTI_BROADCAST, ncclSum, root, ncclDataType_t type, int root);
COLLECTIVE(ncclReduce, TUTTI_REDUCE, op, root, ncclDataType_t type, ncclRedOp_t op, int root);
COLLECTIVE(ncclAllReduce, TUTTI_ALLREDUCE, op, 0, ncclDataType_t type, ncclRedOp_t op);
COLLECTIVE(ncclAllGather, TUTTI_ALLGATHER, ncclSum, 0, ncclDataType_t type);
COLLECTIVE(ncclGather, TUTTI_GATHER, ncclSum, root, ncclDataType_t type, int root);
COLLECTIVE(ncclScatter, TUTTI_SCATTER, ncclSum, root, ncclDataType_t type, int root);
COLLECTIVE(ncclReduceScatter, TUTTI_REDUCESCATTER, op, 0, ncclDataType_t type, ncclRedOp_t op);
COLLECTIVE(ncclAlltoAll, TUTTI_ALLTOALL, ncclSum, 0, ncclDataType_t type);

ncclResult_t ncclSend(const void *buffer, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, void *stream)
{
    return SUBMIT(TUTTI_TRANSFER, buffer, NULL, .root = peer, .sending = true);
}
NCCL_PROFILED(ncclSend);

ncclResult_t ncclRecv(void *buffer, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      void *stream)
{
    return SUBMIT(TUTTI_TRANSFER, NULL, buffer, .root = peer);
}
NCCL_PROFILED(ncclRecv);
