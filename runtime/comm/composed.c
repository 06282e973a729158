/* The collectives that have no algorithms of their own, as actions of other kinds. Each begins with
 * a record of what all ranks know of it. Only that may decide which actions follow. */
#include "runtime/comm/composed.h"
#include "runtime/comm/exchange.h"
#include "support/array.h"

static void *in_temporary(size_t offset)
{
    return (void *)offset;
}

static enum tutti_status add_copy(const struct tutti_composition *whole, void *to, const void *from,
                                  size_t bytes)
{
    return tutti_comm_enqueue_copy(whole->comm,
                                   &(struct tutti_copy){to, from, bytes, bytes, bytes, 1},
                                   whole->call.stream, whole->err);
}

static enum tutti_status add_call(const struct tutti_composition *whole, enum tutti_collective kind,
                                  const void *send, void *receive, size_t count, int root)
{
    struct tutti_call call = whole->call;
    call.kind = kind;
    call.send = send;
    call.receive = receive;
    call.count = count;
    call.root = root;
    return tutti_comm_enqueue_call(whole->comm, &call, whole->scalar, whole->err);
}

static enum tutti_status add_block(const struct tutti_composition *whole, int peer, bool sending,
                                   void *address, size_t count)
{
    struct tutti_call call = {.kind = TUTTI_TRANSFER,
                              .send = sending ? address : NULL,
                              .receive = sending ? NULL : address,
                              .count = count,
                              .type = whole->call.type,
                              .root = peer,
                              .sending = sending,
                              .stream = whole->call.stream};
    return tutti_comm_enqueue_block(whole->comm, &call, whole->kind, whole->err);
}

static enum tutti_status copy_own_block(const struct tutti_composition *whole)
{
    const struct tutti_span *from = &whole->spans.sends[whole->rank];
    const struct tutti_span *to = &whole->spans.receives[whole->rank];
    if (to->address == from->address)
        return TUTTI_OK;
    TUTTI_TRY(add_copy(whole, to->address, from->address, to->bytes));
    tutti_comm_last_action(whole->comm)->runs_early = true;
    return TUTTI_OK;
}

/* Every block goes straight to its receiver. */
static enum tutti_status exchange(const struct tutti_composition *whole)
{
    for (int sending = 1; sending >= 0; sending--)
        for (int distance = 1; distance < whole->ranks; distance++) {
            int peer;
            const struct tutti_span *span =
                tutti_composition_block(whole, sending, distance, &peer);
            if (span->exists)
                TUTTI_TRY(add_block(whole, peer, sending, span->address, span->count));
        }
    return copy_own_block(whole);
}

/* One round of an alltoallv in place: the bytes of each block from `start` are copied to the
 * temporary buffer, and sent from there. A block's last window is shorter than the others, or
 * empty, so two ranks that disagree on its count find out. */
static enum tutti_status swap_windows(const struct tutti_composition *whole, size_t start,
                                      size_t width)
{
    size_t element_bytes = tutti_type_bytes(whole->call.type);
    for (int copying = 1; copying >= 0; copying--)
        for (int distance = 1; distance < whole->ranks; distance++) {
            int peer = (whole->rank + distance) % whole->ranks;
            const struct tutti_span *span = &whole->spans.sends[peer];
            if (span->bytes < start)
                continue;
            size_t bytes = TUTTI_MIN(width, span->bytes - start);
            char *window = bytes ? span->address + start : NULL;
            void *copy = in_temporary(TUTTI_FIRST_WINDOW_OFFSET + peer * width);
            if (copying && bytes) {
                TUTTI_TRY(add_copy(whole, copy, window, bytes));
                tutti_comm_last_action(whole->comm)->writes_temporary = true;
            } else if (!copying) {
                TUTTI_TRY(add_block(whole, peer, true, copy, bytes / element_bytes));
                tutti_comm_last_action(whole->comm)->reads_temporary = true;
                TUTTI_TRY(add_block(whole, peer, false, window, bytes / element_bytes));
            }
        }
    return TUTTI_OK;
}

static enum tutti_status swap(const struct tutti_composition *whole)
{
    size_t width = tutti_composition_window_bytes(whole);
    size_t longest = 0;
    for (int peer = 0; peer < whole->ranks; peer++)
        if (peer != whole->rank)
            longest = TUTTI_MAX(longest, whole->spans.sends[peer].bytes);
    for (size_t start = 0; start <= longest; start += width)
        TUTTI_TRY(swap_windows(whole, start, width));
    return TUTTI_OK;
}

/* The host executor writes each block where it belongs. */
static enum tutti_status gather_on_host(const struct tutti_composition *whole)
{
    const struct tutti_span *own = &whole->spans.sends[whole->rank], *to = whole->spans.receives;
    TUTTI_TRY(add_call(whole, TUTTI_ALLGATHER, own->address, to->address, own->count, 0));
    if (tutti_composition_stride(whole) == own->bytes)
        return TUTTI_OK;
    char **blocks = tutti_scratch_add(&whole->comm->batch.scratch, whole->ranks * sizeof *blocks);
    if (!blocks)
        return tutti_comm_fail(whole->comm, tutti_fail_memory(whole->err, "for an allgatherv"),
                               whole->err);
    for (int rank = 0; rank < whole->ranks; rank++)
        blocks[rank] = to[rank].address;
    tutti_comm_last_operation(whole->comm)->output_blocks = blocks;
    return TUTTI_OK;
}

/* A kernel writes blocks that are evenly spaced. Others are copied from the temporary buffer. */
static enum tutti_status gather_window(const struct tutti_composition *whole, size_t start,
                                       size_t bytes)
{
    const struct tutti_span *own = &whole->spans.sends[whole->rank], *to = whole->spans.receives;
    size_t stride = tutti_composition_stride(whole);
    bool is_large = bytes * whole->ranks > TUTTI_TEMPORARY_BYTES;
    TUTTI_TRY(add_call(whole, TUTTI_ALLGATHER, own->address + start,
                       stride ? to->address + start : in_temporary(0),
                       bytes / tutti_type_bytes(whole->call.type), 0));
    tutti_comm_last_operation(whole->comm)->output_stride = stride ? stride : bytes;
    tutti_comm_last_action(whole->comm)->writes_temporary = !stride;
    tutti_comm_last_action(whole->comm)->temporary_is_large = is_large;
    for (int rank = 0; rank < whole->ranks && !stride; rank++) {
        TUTTI_TRY(add_copy(whole, to[rank].address + start, in_temporary(rank * bytes), bytes));
        tutti_comm_last_action(whole->comm)->reads_temporary = true;
        tutti_comm_last_action(whole->comm)->temporary_is_large = is_large;
    }
    return TUTTI_OK;
}

/* The other ranks do not know this one's offsets, so it must make the same allgathers whatever they
 * are. On a GPU each of those must therefore fit the large temporary buffer. */
static enum tutti_status gather_equal_blocks(const struct tutti_composition *whole)
{
    size_t bytes = whole->spans.sends[whole->rank].bytes;
    if (whole->comm->device == TUTTI_DEVICE_HOST || bytes == 0)
        return gather_on_host(whole);
    size_t width =
        TUTTI_LARGE_TEMPORARY_BYTES / whole->ranks / TUTTI_GRAIN_BYTES * TUTTI_GRAIN_BYTES;
    for (size_t start = 0; start < bytes; start += width)
        TUTTI_TRY(gather_window(whole, start, TUTTI_MIN(width, bytes - start)));
    return TUTTI_OK;
}

static enum tutti_status reduce_blocks(const struct tutti_composition *whole, const void *send,
                                       size_t total)
{
    const struct tutti_span *own = &whole->spans.receives[whole->rank], *sends = whole->spans.sends;
    if (total * tutti_type_bytes(whole->call.type) > TUTTI_WHOLE_REDUCTION_BYTES) {
        for (int root = 0; root < whole->ranks; root++)
            if (sends[root].count)
                TUTTI_TRY(add_call(whole, TUTTI_REDUCE, sends[root].address,
                                   root == whole->rank ? own->address : NULL, sends[root].count,
                                   root));
        return TUTTI_OK;
    }
    TUTTI_TRY(add_call(whole, TUTTI_ALLREDUCE, send, in_temporary(0), total, 0));
    tutti_comm_last_action(whole->comm)->writes_temporary = true;
    if (own->count == 0)
        return TUTTI_OK;
    size_t offset = sends[whole->rank].address - (const char *)send;
    TUTTI_TRY(add_copy(whole, own->address, in_temporary(offset), own->bytes));
    tutti_comm_last_action(whole->comm)->reads_temporary = true;
    return TUTTI_OK;
}

static enum tutti_status add_barrier(struct tutti_comm *comm, void *stream, struct tutti_error *err)
{
    struct tutti_call call = tutti_barrier_call();
    call.stream = stream;
    TUTTI_TRY(tutti_comm_require_rank(comm, err));
    TUTTI_TRY(tutti_comm_enqueue_record(comm, &(struct tutti_signature){.kind = TUTTI_CALL_BARRIER},
                                        stream, err));
    TUTTI_TRY(tutti_comm_enqueue_call(comm, &call, (struct tutti_scalar){0}, err));
    struct tutti_action *action = tutti_comm_last_action(comm);
    action->reads_temporary = action->writes_temporary = true;
    return TUTTI_OK;
}

/* Puts counts that every rank has into the signature, and returns whether they are all equal. */
static bool sign_counts(struct tutti_signature *signature, const size_t *counts, int ranks)
{
    bool equal = true;
    uint64_t hash = 0;
    for (int rank = 0; rank < ranks; rank++) {
        signature->count += counts[rank];
        hash = tutti_hash_add(hash, counts[rank]);
        equal &= counts[rank] == counts[0];
    }
    signature->algorithm = (uint32_t)hash;
    return equal;
}

static enum tutti_status check(struct tutti_comm *comm, const struct tutti_arguments *arguments,
                               struct tutti_composition *whole, struct tutti_error *err)
{
    int kind = whole->kind = arguments->kind;
    bool reduces = kind == TUTTI_CALL_REDUCESCATTERV;
    whole->comm = comm;
    whole->err = err;
    whole->scalar = (struct tutti_scalar){0};
    whole->call = (struct tutti_call){.kind = reduces ? TUTTI_REDUCESCATTER : TUTTI_ALLGATHER,
                                      .send = arguments->send,
                                      .receive = arguments->receive,
                                      .type = arguments->type,
                                      .op = reduces ? arguments->op : TUTTI_SUM,
                                      .root = tutti_kind_has_root(kind) ? arguments->root : 0,
                                      .stream = arguments->stream};
    TUTTI_TRY(tutti_comm_check_call(comm, &whole->call, &whole->scalar, err));
    TUTTI_TRY(tutti_spans_find(comm, arguments, &whole->spans, err));
    whole->rank = comm->control->endpoint;
    whole->ranks = comm->control->ranks;
    whole->signature = (struct tutti_signature){
        .root = whole->call.root, .kind = kind, .type = whole->call.type, .op = whole->call.op};
    whole->equal = (reduces || kind == TUTTI_CALL_ALLGATHERV) &&
                   sign_counts(&whole->signature, arguments->receive_counts, whole->ranks);
    return TUTTI_OK;
}

static enum tutti_status send_directly(const struct tutti_composition *whole)
{
    return whole->spans.swaps ? swap(whole) : exchange(whole);
}

static enum tutti_status add_alltoallv(const struct tutti_composition *whole)
{
    struct tutti_exchange *action;
    TUTTI_TRY(tutti_exchange_for_alltoallv(whole, &action));
    if (!action)
        return send_directly(whole);
    TUTTI_TRY(tutti_comm_enqueue_exchange(whole->comm, action, whole->call.stream, whole->err));
    if (action->stage == TUTTI_EXCHANGE_LISTED)
        return TUTTI_OK;
    const struct tutti_queue *queue = &whole->comm->batch.collectives;
    size_t first = queue->count, block = first;
    TUTTI_TRY(send_directly(whole));
    while (queue->actions[block].kind != TUTTI_ACTION_BLOCK)
        block++;
    action->direct_actions = queue->count - first;
    action->transfer = queue->operations[block].plan;
    return TUTTI_OK;
}

static enum tutti_status add_actions(const struct tutti_composition *whole)
{
    const struct tutti_call *call = &whole->call;
    TUTTI_TRY(tutti_comm_enqueue_record(whole->comm, &whole->signature, call->stream, whole->err));
    if (whole->kind == TUTTI_CALL_REDUCESCATTERV)
        return whole->equal ? add_call(whole, TUTTI_REDUCESCATTER, call->send, call->receive,
                                       whole->spans.sends->count, 0)
                            : reduce_blocks(whole, call->send, whole->signature.count);
    if (whole->equal)
        return gather_equal_blocks(whole);
    TUTTI_TRY(tutti_comm_find_nics(whole->comm, whole->err));
    return whole->kind == TUTTI_CALL_ALLTOALLV ? add_alltoallv(whole) : exchange(whole);
}

enum tutti_status tutti_comm_accept_composed(struct tutti_comm *comm,
                                             const struct tutti_arguments *arguments,
                                             struct tutti_error *err)
{
    if (arguments->kind == TUTTI_CALL_BARRIER)
        return add_barrier(comm, arguments->stream, err);
    if (arguments->kind == TUTTI_CALL_CUSTOM)
        return tutti_comm_accept_custom(comm, arguments, err);
    struct tutti_composition whole;
    TUTTI_TRY(check(comm, arguments, &whole, err));
    return add_actions(&whole);
}

enum tutti_result tutti_comm_run_composed(struct tutti_comm *comm,
                                          const struct tutti_arguments *arguments)
{
    struct tutti_error *err = tutti_thread_error();
    if (arguments->kind == TUTTI_CALL_BARRIER || arguments->kind == TUTTI_CALL_CUSTOM)
        return tutti_group_submit(comm, tutti_comm_accept_composed(comm, arguments, err), err);
    struct tutti_composition whole;
    enum tutti_status status = check(comm, arguments, &whole, err);
    int result = status == TUTTI_OK ? tutti_composition_repeat(&whole) : TUTTI_NOT_REPEATED;
    if (result != TUTTI_NOT_REPEATED)
        return (enum tutti_result)result;
    return tutti_group_submit(comm, status == TUTTI_OK ? add_actions(&whole) : status, err);
}
