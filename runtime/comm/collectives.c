/* The public calls that move data, and all that is checked before one is queued. */
#include "runtime/comm/comm.h"
#include "support/array.h"

/* Inlining compiles each public function with its own collective as a constant. */
#define INLINE static inline __attribute__((always_inline))

/* Nearly every buffer is aligned to the whole element, which is the quicker to test. */
INLINE enum tutti_status check_buffer(const void *buffer, const char *role, enum tutti_type type,
                                      size_t element_bytes, struct tutti_error *err)
{
    if (!buffer)
        return tutti_fail(err, TUTTI_ERR_INPUT, "the %s buffer is NULL", role);
    if ((uintptr_t)buffer & (element_bytes - 1) && (uintptr_t)buffer % tutti_type_alignment(type))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "the %s buffer is not aligned to %zu bytes, as %s must be", role,
                          tutti_type_alignment(type), tutti_type_name(type));
    return TUTTI_OK;
}

INLINE enum tutti_status check_overlap(const struct tutti_call *call,
                                       struct tutti_buffer_blocks blocks, int rank,
                                       uint64_t block_bytes, struct tutti_error *err)
{
    uintptr_t send = (uintptr_t)call->send, receive = (uintptr_t)call->receive;
    if (send >= receive + blocks.output * block_bytes ||
        receive >= send + blocks.input * block_bytes)
        return TUTTI_OK;
    uint64_t own = rank * block_bytes;
    if (send + (blocks.input > blocks.output ? own : 0) ==
        receive + (blocks.output > blocks.input ? own : 0))
        return TUTTI_OK;
    return tutti_fail(err, TUTTI_ERR_INPUT,
                      "the send and receive buffers overlap without being in place");
}

/* Also sets to NULL the buffers that this rank does not use. */
INLINE enum tutti_status check_buffers(const struct tutti_control *control, struct tutti_call *call,
                                       size_t element_bytes, struct tutti_error *err)
{
    struct tutti_buffer_blocks blocks = tutti_call_buffers(call, control->endpoint, control->ranks);
    ptrdiff_t bytes;
    if (__builtin_mul_overflow(call->count, element_bytes * control->ranks, &bytes))
        return tutti_fail(err, TUTTI_ERR_INPUT, "a count of %zu is too large", call->count);
    call->send = blocks.input ? call->send : NULL;
    call->receive = blocks.output ? call->receive : NULL;
    if (call->count == 0)
        return TUTTI_OK;
    if (blocks.input)
        TUTTI_TRY(check_buffer(call->send, "send", call->type, element_bytes, err));
    if (blocks.output)
        TUTTI_TRY(check_buffer(call->receive, "receive", call->type, element_bytes, err));
    return blocks.input && blocks.output
               ? check_overlap(call, blocks, control->endpoint, call->count * element_bytes, err)
               : TUTTI_OK;
}

static struct tutti_premul_op *find_premul_op(const struct tutti_comm *comm, enum tutti_op op,
                                              struct tutti_error *err)
{
    size_t at = (size_t)op - TUTTI_OP_COUNT;
    if (at < comm->premul_op_capacity && comm->premul_ops[at].exists)
        return &comm->premul_ops[at];
    tutti_error_set(err, "%d is not an operator of this communicator", (int)op);
    return NULL;
}

static enum tutti_status refuse_type(enum tutti_type type, struct tutti_error *err)
{
    return tutti_fail(err, TUTTI_ERR_INPUT, "%d is not a type", (int)type);
}

static enum tutti_status check_reduction(const struct tutti_comm *comm, int type, int op,
                                         struct tutti_error *err)
{
    if (!tutti_type_has_op(type, op))
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s is not defined for %s", tutti_op_name(op),
                          tutti_type_name(type));
    if (comm->device != TUTTI_DEVICE_HOST &&
        (type >= TUTTI_GPU_TYPE_COUNT || (op >= TUTTI_GPU_OP_COUNT && op != TUTTI_PREMUL_SUM)))
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s of %s runs only on host buffers",
                          tutti_op_name(op), tutti_type_name(type));
    return TUTTI_OK;
}

/* Turns an operator that the application made into TUTTI_PREMUL_SUM and its scalar. */
static enum tutti_status check_operator(const struct tutti_comm *comm, struct tutti_call *call,
                                        struct tutti_scalar *scalar, struct tutti_error *err)
{
    if ((unsigned)call->op < TUTTI_PREMUL_SUM)
        return tutti_call_reduces(call) ? check_reduction(comm, call->type, call->op, err)
                                        : TUTTI_OK;
    const struct tutti_premul_op *premul_op = find_premul_op(comm, call->op, err);
    if (!premul_op)
        return TUTTI_ERR_INPUT;
    if (premul_op->type != call->type)
        return tutti_fail(err, TUTTI_ERR_INPUT, "the operator was made for %s, not %s",
                          tutti_type_name(premul_op->type), tutti_type_name(call->type));
    call->op = TUTTI_PREMUL_SUM;
    *scalar = premul_op->scalar;
    return TUTTI_OK;
}

enum tutti_status tutti_check_buffer(const void *buffer, const char *role, enum tutti_type type,
                                     struct tutti_error *err)
{
    return check_buffer(buffer, role, type, tutti_type_bytes(type), err);
}

static uint64_t window_bytes(int ranks)
{
    return TUTTI_TEMPORARY_BYTES / ranks / TUTTI_GRAIN_BYTES * TUTTI_GRAIN_BYTES;
}

/* In an alltoall in place, a block may arrive before the one that it overwrites has been sent. So
 * the call is split into windows, each the same range of bytes in every block, and each window is
 * copied to a temporary buffer before it is sent. */
static enum tutti_status enqueue_windows(struct tutti_comm *comm, const struct tutti_call *call,
                                         size_t element_bytes, struct tutti_error *err)
{
    int ranks = comm->control->ranks;
    uint64_t block_bytes = call->count * element_bytes;
    uint64_t width = window_bytes(ranks);
    uint64_t stride = TUTTI_MIN(width, block_bytes);
    struct tutti_plan_key key = tutti_plan_key_of(call);
    struct tutti_signature whole = tutti_plan_key_signature(&key);
    /* Without this, a mismatch in the count could go unnoticed. */
    if (block_bytes > width)
        TUTTI_TRY(tutti_comm_enqueue_record(comm, &whole, call->stream, err));
    for (uint64_t start = 0; start < block_bytes; start += width) {
        uint64_t bytes = TUTTI_MIN(width, block_bytes - start);
        struct tutti_call window = *call;
        window.count = bytes / element_bytes;
        window.send = NULL;
        window.receive = (char *)call->receive + start;
        struct tutti_copy copy = {NULL, window.receive, stride, block_bytes, bytes, ranks};
        TUTTI_TRY(tutti_comm_enqueue_copy(comm, &copy, call->stream, err));
        tutti_comm_last_action(comm)->writes_temporary = true;
        TUTTI_TRY(tutti_comm_enqueue_call(comm, &window, (struct tutti_scalar){0}, err));
        tutti_comm_last_action(comm)->reads_temporary = true;
        struct tutti_queue *queue = &comm->batch.collectives;
        queue->operations[queue->count - 1].input_stride = stride;
        queue->operations[queue->count - 1].output_stride = block_bytes;
    }
    return TUTTI_OK;
}

enum tutti_status tutti_comm_check_call(struct tutti_comm *comm, struct tutti_call *call,
                                        struct tutti_scalar *scalar, struct tutti_error *err)
{
    TUTTI_TRY(tutti_comm_require_rank(comm, err));
    if (tutti_type_bytes(call->type) == 0)
        return refuse_type(call->type, err);
    if (call->root < 0 || call->root >= comm->control->ranks)
        return tutti_fail(err, TUTTI_ERR_INPUT, "the %s, %d, is not among the ranks 0 to %d",
                          call->kind == TUTTI_TRANSFER ? "peer" : "root", call->root,
                          comm->control->ranks - 1);
    return check_operator(comm, call, scalar, err);
}

enum tutti_status tutti_comm_accept(struct tutti_comm *comm, struct tutti_call call,
                                    struct tutti_error *err)
{
    struct tutti_scalar scalar = {0};
    size_t element_bytes = tutti_type_bytes(call.type);
    TUTTI_TRY(tutti_comm_check_call(comm, &call, &scalar, err));
    TUTTI_TRY(check_buffers(comm->control, &call, element_bytes, err));
    if (call.kind == TUTTI_TRANSFER && call.count == 0)
        return TUTTI_OK;
    if (call.kind == TUTTI_ALLTOALL && call.count && call.send == call.receive)
        return enqueue_windows(comm, &call, element_bytes, err);
    return tutti_comm_enqueue_call(comm, &call, scalar, err);
}

static enum tutti_result submit_to_queue(struct tutti_comm *comm, struct tutti_call call)
{
    struct tutti_error *err = tutti_thread_error();
    return tutti_group_submit(comm, tutti_comm_accept(comm, call, err), err);
}

/* The cached plan of a call that can skip the queue, or NULL. That a plan exists shows that
 * the count, type, operator and root were found valid in an earlier call. */
INLINE struct tutti_cached_plan *find_repeat(const struct tutti_comm *comm,
                                             const struct tutti_call *call)
{
    if (!comm || (unsigned)call->type >= TUTTI_TYPE_COUNT || (unsigned)call->op >= TUTTI_PREMUL_SUM)
        return NULL;
    struct tutti_plan_key key = tutti_plan_key_of(call);
    struct tutti_cached_plan *cached = tutti_planner_slot(&comm->planner, &key);
    return tutti_cached_plan_is_for(cached, &key) && !cached->variant->needs_agents &&
                   !tutti_control_failed(comm->control) && tutti_comm_is_quiet(comm) &&
                   !tutti_group_is_open()
               ? cached
               : NULL;
}

/* On the host, an alltoall in place that has only one window can skip the queue too. */
static enum tutti_result repeat_in_place(struct tutti_comm *comm, struct tutti_cached_plan *cached,
                                         struct tutti_call call)
{
    uint64_t block_bytes = cached->operation.plan.timetable.block_bytes;
    void *copy;
    if (comm->device != TUTTI_DEVICE_HOST || block_bytes > window_bytes(comm->control->ranks) ||
        comm->executor->ops->temporary(comm->executor, false, &copy, NULL) != TUTTI_OK)
        return submit_to_queue(comm, call);
    cached->operation.input = memcpy(copy, call.send, block_bytes * comm->control->ranks);
    cached->operation.output = call.receive;
    return tutti_comm_run_cached(comm, cached);
}

INLINE enum tutti_result submit(struct tutti_comm *comm, struct tutti_call call)
{
    struct tutti_cached_plan *cached = find_repeat(comm, &call);
    if (!cached || check_buffers(comm->control, &call, cached->element_bytes, NULL) != TUTTI_OK)
        return submit_to_queue(comm, call);
    if (call.kind == TUTTI_ALLTOALL && call.send == call.receive)
        return repeat_in_place(comm, cached, call);
    cached->operation.input = call.send;
    cached->operation.output = call.receive;
    cached->operation.stream = call.stream;
    return call.kind == TUTTI_TRANSFER ? tutti_comm_run_cached_transfer(comm, cached)
                                       : tutti_comm_run_cached(comm, cached);
}

enum tutti_result tutti_comm_call(struct tutti_comm *comm, const struct tutti_call *call)
{
    return submit(comm, *call);
}

/* Fills in the rest from the parameters that all the public functions have. */
#define SUBMIT(kind_, ...)      \
    submit(comm,                \
           (struct tutti_call){ \
               .kind = (kind_), .count = count, .type = type, .stream = stream, __VA_ARGS__})

enum tutti_result tutti_broadcast(struct tutti_comm *comm, const void *send, void *receive,
                                  size_t count, enum tutti_type type, int root, void *stream)
{
    return SUBMIT(TUTTI_BROADCAST, .send = send, .receive = receive, .root = root);
}

enum tutti_result tutti_reduce(struct tutti_comm *comm, const void *send, void *receive,
                               size_t count, enum tutti_type type, enum tutti_op op, int root,
                               void *stream)
{
    return SUBMIT(TUTTI_REDUCE, .send = send, .receive = receive, .op = op, .root = root);
}

enum tutti_result tutti_allreduce(struct tutti_comm *comm, const void *send, void *receive,
                                  size_t count, enum tutti_type type, enum tutti_op op,
                                  void *stream)
{
    return SUBMIT(TUTTI_ALLREDUCE, .send = send, .receive = receive, .op = op);
}

enum tutti_result tutti_allgather(struct tutti_comm *comm, const void *send, void *receive,
                                  size_t count, enum tutti_type type, void *stream)
{
    return SUBMIT(TUTTI_ALLGATHER, .send = send, .receive = receive);
}

enum tutti_result tutti_gather(struct tutti_comm *comm, const void *send, void *receive,
                               size_t count, enum tutti_type type, int root, void *stream)
{
    return SUBMIT(TUTTI_GATHER, .send = send, .receive = receive, .root = root);
}

enum tutti_result tutti_scatter(struct tutti_comm *comm, const void *send, void *receive,
                                size_t count, enum tutti_type type, int root, void *stream)
{
    return SUBMIT(TUTTI_SCATTER, .send = send, .receive = receive, .root = root);
}

enum tutti_result tutti_reducescatter(struct tutti_comm *comm, const void *send, void *receive,
                                      size_t count, enum tutti_type type, enum tutti_op op,
                                      void *stream)
{
    return SUBMIT(TUTTI_REDUCESCATTER, .send = send, .receive = receive, .op = op);
}

enum tutti_result tutti_alltoall(struct tutti_comm *comm, const void *send, void *receive,
                                 size_t count, enum tutti_type type, void *stream)
{
    return SUBMIT(TUTTI_ALLTOALL, .send = send, .receive = receive);
}

enum tutti_result tutti_barrier(struct tutti_comm *comm, void *stream)
{
    uint8_t byte = 0;
    struct tutti_call call = tutti_barrier_call();
    struct tutti_cached_plan *cached = find_repeat(comm, &call);
    if (!cached || comm->device != TUTTI_DEVICE_HOST)
        return tutti_comm_run_composed(
            comm, &(struct tutti_arguments){.kind = TUTTI_CALL_BARRIER, .stream = stream});
    tutti_comm_record(comm, (struct tutti_signature){.kind = TUTTI_CALL_BARRIER});
    cached->operation.input = cached->operation.output = &byte;
    return tutti_comm_run_cached(comm, cached);
}

enum tutti_result tutti_send(struct tutti_comm *comm, const void *buffer, size_t count,
                             enum tutti_type type, int peer, void *stream)
{
    return SUBMIT(TUTTI_TRANSFER, .send = buffer, .root = peer, .sending = true);
}

enum tutti_result tutti_receive(struct tutti_comm *comm, void *buffer, size_t count,
                                enum tutti_type type, int peer, void *stream)
{
    return SUBMIT(TUTTI_TRANSFER, .receive = buffer, .root = peer);
}

static enum tutti_status create_premul_op(struct tutti_comm *comm, const void *scalar,
                                          enum tutti_type type, bool deferred, enum tutti_op *op,
                                          struct tutti_error *err)
{
    if (!comm || !scalar || !op)
        return tutti_fail(err, TUTTI_ERR_INPUT, "an argument is NULL");
    if (tutti_type_bytes(type) == 0)
        return refuse_type(type, err);
    TUTTI_TRY(check_reduction(comm, type, TUTTI_PREMUL_SUM, err));
    size_t at = 0;
    while (at < comm->premul_op_capacity && comm->premul_ops[at].exists)
        at++;
    if (!TUTTI_RESERVE(comm->premul_ops, comm->premul_op_capacity, at + 1))
        return tutti_fail_memory(err, "for an operator");
    comm->premul_ops[at] = (struct tutti_premul_op){true, type, {deferred ? scalar : NULL, 0}};
    if (!deferred)
        memcpy(&comm->premul_ops[at].scalar.value, scalar, tutti_type_bytes(type));
    *op = (enum tutti_op)(TUTTI_OP_COUNT + at);
    return TUTTI_OK;
}

enum tutti_result tutti_op_create_premul_sum(struct tutti_comm *comm, const void *scalar,
                                             enum tutti_type type, int deferred, enum tutti_op *op)
{
    return tutti_result_of(
        create_premul_op(comm, scalar, type, deferred, op, tutti_thread_error()));
}

enum tutti_result tutti_op_destroy(struct tutti_comm *comm, enum tutti_op op)
{
    struct tutti_error *err = tutti_thread_error();
    if (!comm)
        return tutti_result_of(tutti_comm_require_usable(comm, err));
    struct tutti_premul_op *premul_op = find_premul_op(comm, op, err);
    if (!premul_op)
        return TUTTI_ERROR_ARGUMENT;
    premul_op->exists = false;
    return TUTTI_SUCCESS;
}
