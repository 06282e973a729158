#include "runtime/frontends/mpi/call.h"

#include "runtime/frontends/mpi/alias.h"
#include "runtime/frontends/mpi/settings.h"
#include "runtime/frontends/mpi/vectors.h"

static const char *const plain_names[TUTTI_COLLECTIVE_COUNT] = {
    [TUTTI_BROADCAST] = "MPI_Bcast",
    [TUTTI_REDUCE] = "MPI_Reduce",
    [TUTTI_ALLREDUCE] = "MPI_Allreduce",
    [TUTTI_ALLGATHER] = "MPI_Allgather",
    [TUTTI_GATHER] = "MPI_Gather",
    [TUTTI_SCATTER] = "MPI_Scatter",
    [TUTTI_REDUCESCATTER] = "MPI_Reduce_scatter_block",
    [TUTTI_ALLTOALL] = "MPI_Alltoall",
};

/* Whether `marked` is MPI_IN_PLACE. If so, `whole` becomes the rank's only buffer. */
static bool take_in_place(struct tutti_mpi_buffer *marked, struct tutti_mpi_buffer *whole)
{
    if (marked->address != MPI_IN_PLACE || !marked->blocks || !whole->blocks)
        return false;
    whole->blocks = TUTTI_MAX(whole->blocks, marked->blocks);
    marked->blocks = 0;
    return true;
}

/* The standard forbids overlapping buffers, but MPI libraries accept most of them, so the input is
 * then copied. Returns false if this library would refuse the call. */
static bool separate(enum tutti_collective collective, struct tutti_mpi_call *call)
{
    struct tutti_mpi_buffer *send = &call->send, *receive = &call->receive;
    uintptr_t from = (uintptr_t)send->address, to = (uintptr_t)receive->address;
    if (!send->blocks || !receive->blocks || from >= to + receive->blocks * call->block_bytes ||
        to >= from + send->blocks * call->block_bytes)
        return true;
    size_t own = call->own_offset;
    bool shares_own_block = from + (send->blocks > receive->blocks ? own : 0) ==
                            to + (receive->blocks > send->blocks ? own : 0);
    bool is_alias = tutti_collective_reduces(collective) ? from == to : shares_own_block;
    if (is_alias && from && send->type == receive->type &&
        tutti_mpi_refuses_alias(collective, send->count))
        return false;
    send->is_copied |= !shares_own_block;
    return true;
}

static int describe_plain_buffers(struct tutti_mpi_call *call)
{
    enum tutti_collective collective = call->args.kind;
    struct tutti_mpi_buffer *send = &call->send, *receive = &call->receive;
    int code = tutti_mpi_buffer_measure(send, call->comm->handle);
    if (code == MPI_SUCCESS)
        code = tutti_mpi_buffer_measure(receive, call->comm->handle);
    if (code != MPI_SUCCESS)
        return code;

    /* A request without a root runs at the size that it receives; see
     * tutti_mpi_call_sends_too_little. */
    bool follows_send = send->blocks && (call->form == TUTTI_MPI_BLOCKING ||
                                         tutti_collective_has_root(collective) ||
                                         tutti_collective_reduces(collective));
    call->own_bytes = call->block_bytes = follows_send ? send->block_bytes : receive->block_bytes;
    call->own_offset = call->comm->rank * call->block_bytes;
    call->args.count =
        tutti_collective_reduces(collective) ? (size_t)send->count : call->block_bytes;
    call->has_two_sizes =
        send->blocks && receive->blocks && send->block_bytes != receive->block_bytes;
    /* An empty call with a root is not handed over, since another rank's may not be empty. */
    if (!tutti_collective_has_root(collective) && call->block_bytes == 0)
        return TUTTI_MPI_HAND_OVER;
    return separate(collective, call) ? MPI_SUCCESS : TUTTI_MPI_HAND_OVER;
}

static int describe_buffers(const struct tutti_mpi_invocation *invocation,
                            struct tutti_mpi_call *call)
{
    struct tutti_mpi_buffer *send = &call->send, *receive = &call->receive;
    if (call->args.root < 0 || call->args.root >= call->comm->ranks ||
        (call->form != TUTTI_MPI_BLOCKING && !invocation->request))
        return TUTTI_MPI_HAND_OVER;
    if (call->kind == TUTTI_CALL_BARRIER)
        return MPI_SUCCESS;
    struct tutti_buffer_blocks blocks = tutti_mpi_call_buffers(call->args.kind, call);
    send->blocks = blocks.input;
    receive->blocks = blocks.output;
    call->is_in_place = call->args.kind == TUTTI_SCATTER ? take_in_place(receive, send)
                                                         : take_in_place(send, receive);
    return tutti_kind_is_composed(call->kind) ? tutti_mpi_vectors_describe(invocation, call)
                                              : describe_plain_buffers(call);
}

static int plain_collective(enum tutti_call_kind kind)
{
    switch (kind) {
    case TUTTI_CALL_BARRIER:
    case TUTTI_CALL_ALLGATHERV:
        return TUTTI_ALLGATHER;
    case TUTTI_CALL_GATHERV:
        return TUTTI_GATHER;
    case TUTTI_CALL_SCATTERV:
        return TUTTI_SCATTER;
    case TUTTI_CALL_REDUCESCATTERV:
        return TUTTI_REDUCESCATTER;
    case TUTTI_CALL_ALLTOALLV:
        return TUTTI_ALLTOALL;
    default:
        return kind;
    }
}

/* Returns false if Tutti lacks the type or the operator. */
static bool describe_reduction(MPI_Op given, struct tutti_mpi_call *call)
{
    const struct tutti_mpi_number *number = tutti_mpi_number(call->send.type);
    enum tutti_op op = tutti_mpi_op(given);
    call->is_inexact = tutti_mpi_is_inexact(call->send.type, number, op);
    call->must_serve = call->is_inexact && tutti_mpi_settings()->invariant;
    if (!tutti_mpi_number_has_op(number, op))
        return false;
    call->send.number = call->receive.number = number;
    call->args.type = number->type;
    call->args.op = op;
    return true;
}

int tutti_mpi_call_describe(const struct tutti_mpi_invocation *invocation,
                            struct tutti_mpi_call *call)
{
    const struct tutti_mpi_arguments *given = &invocation->arguments;
    *call = (struct tutti_mpi_call){
        .name = invocation->name,
        .kind = invocation->kind,
        .form = invocation->form,
        .op = given->op,
        .args = {.root = given->root,
                 .kind = plain_collective(invocation->kind),
                 .type = TUTTI_UINT8,
                 .op = TUTTI_SUM},
        .send = {(char *)given->send, given->send_count, .type = (MPI_Datatype)given->send_type},
        .receive = {given->receive, given->receive_count,
                    .type = (MPI_Datatype)given->receive_type},
    };
    bool reduces = tutti_collective_reduces(call->args.kind);
    if (reduces && !describe_reduction((MPI_Op)given->op, call))
        return TUTTI_MPI_HAND_OVER;
    struct tutti_mpi_comm *comm = tutti_mpi_comm_find((MPI_Comm)given->comm);
    bool is_all_to_all = !reduces && call->kind > TUTTI_CALL_BARRIER;
    if (!comm || comm->is_handed_over ||
        (is_all_to_all && comm->ranks > TUTTI_MPI_MOST_VECTOR_RANKS))
        return TUTTI_MPI_HAND_OVER;
    call->comm = comm;
    int code = describe_buffers(invocation, call);
    call->is_refused = code != MPI_SUCCESS;
    return code;
}

int tutti_mpi_call_describe_plain(enum tutti_collective collective,
                                  const struct tutti_mpi_arguments *given,
                                  struct tutti_mpi_call *call)
{
    const struct tutti_mpi_invocation invocation = {.name = plain_names[collective],
                                                    .kind = (enum tutti_call_kind)collective,
                                                    .arguments = *given};
    return tutti_mpi_call_describe(&invocation, call);
}
