/* The eight MPI collectives that Tutti serves, through the profiling interface. Whether a call is
 * served depends on what MPI requires to be the same on every rank, or else they ask each other. */
#include <stdint.h>
#include <string.h>

#include "ir/collective.h"
#include "runtime/mpi/buffer.h"
#include "runtime/mpi/numbers.h"

/* So that each MPI function is compiled for its own collective. */
#define INLINE static inline __attribute__((always_inline))

/* In place of an MPI error code. */
#define DECLINED (-1)

/* How many blocks each rank has in a buffer. */
enum share { ONE, ALL, ONE_AT_ROOT, ALL_AT_ROOT, ONE_ELSEWHERE };

INLINE bool is_all(enum share share)
{
    return share == ALL || share == ALL_AT_ROOT;
}

static const struct {
    const char *name;
    enum share sent, received;
    bool reduces;
} collectives[] = {
    [TUTTI_BROADCAST] = {"MPI_Bcast", ONE_AT_ROOT, ONE_ELSEWHERE, false},
    [TUTTI_REDUCE] = {"MPI_Reduce", ONE, ONE_AT_ROOT, true},
    [TUTTI_ALLREDUCE] = {"MPI_Allreduce", ONE, ONE, true},
    [TUTTI_ALLGATHER] = {"MPI_Allgather", ONE, ALL, false},
    [TUTTI_GATHER] = {"MPI_Gather", ONE, ALL_AT_ROOT, false},
    [TUTTI_SCATTER] = {"MPI_Scatter", ALL_AT_ROOT, ONE, false},
    [TUTTI_REDUCESCATTER] = {"MPI_Reduce_scatter_block", ALL, ONE, true},
    [TUTTI_ALLTOALL] = {"MPI_Alltoall", ALL, ALL, false},
};

/* All but the buffers. Data that is only moved goes as bytes. */
struct call {
    struct tutti_twin *twin;
    enum tutti_collective collective;
    int root;
    enum tutti_type type;
    enum tutti_op op;
};

INLINE enum tutti_result run(struct call call, const char *send, char *receive, size_t count)
{
    struct tutti_comm *comm = call.twin->comm;
    switch (call.collective) {
    case TUTTI_BROADCAST:
        receive = call.twin->rank == call.root ? (char *)send : receive;
        return tutti_broadcast(comm, send, receive, count, call.type, call.root, NULL);
    case TUTTI_REDUCE:
        return tutti_reduce(comm, send, receive, count, call.type, call.op, call.root, NULL);
    case TUTTI_ALLREDUCE:
        return tutti_allreduce(comm, send, receive, count, call.type, call.op, NULL);
    case TUTTI_ALLGATHER:
        return tutti_allgather(comm, send, receive, count, call.type, NULL);
    case TUTTI_GATHER:
        return tutti_gather(comm, send, receive, count, call.type, call.root, NULL);
    case TUTTI_SCATTER:
        return tutti_scatter(comm, send, receive, count, call.type, call.root, NULL);
    case TUTTI_REDUCESCATTER:
        return tutti_reducescatter(comm, send, receive, count, call.type, call.op, NULL);
    default:
        return tutti_alltoall(comm, send, receive, count, call.type, NULL);
    }
}

static int fail(struct call call, const char *cause)
{
    return tutti_twin_fail(call.twin, collectives[call.collective].name, cause);
}

/* In place, only the buffer that holds everything is given. */
static enum tutti_result run_in_place(struct call call, const struct tutti_mpi_buffer *whole,
                                      size_t count)
{
    bool has_own = whole->blocks > 1 && call.collective != TUTTI_ALLTOALL;
    char *own = has_own ? whole->data + call.twin->rank * whole->block_bytes : whole->data;
    bool scatters = call.collective == TUTTI_SCATTER || call.collective == TUTTI_REDUCESCATTER;
    enum tutti_result result =
        run(call, scatters ? whole->data : own, scatters ? own : whole->data, count);
    /* MPI wants the result at the front. */
    if (call.collective == TUTTI_REDUCESCATTER && result == TUTTI_SUCCESS && own != whole->data)
        memcpy(whole->data, own, whole->block_bytes);
    return result;
}

/* Removes MPI_IN_PLACE where the collective allows it, and returns the buffer that is left. */
static struct tutti_mpi_buffer *resolve_in_place(struct call call, struct tutti_mpi_buffer *send,
                                                 struct tutti_mpi_buffer *receive)
{
    struct tutti_mpi_buffer *marked = call.collective == TUTTI_SCATTER ? receive : send;
    struct tutti_mpi_buffer *whole = call.collective == TUTTI_SCATTER ? send : receive;
    if (marked->address != MPI_IN_PLACE || !marked->blocks || !whole->blocks)
        return NULL;
    whole->blocks = TUTTI_MAX(whole->blocks, marked->blocks);
    marked->blocks = 0;
    return whole;
}

static bool measure(struct call call, enum share share, struct tutti_mpi_buffer *buffer)
{
    bool is_root = call.twin->rank == call.root;
    bool absent = is_root ? share == ONE_ELSEWHERE : share == ONE_AT_ROOT || share == ALL_AT_ROOT;
    buffer->blocks = absent ? 0 : is_all(share) ? call.twin->ranks : 1;
    if (absent || buffer->address == MPI_IN_PLACE)
        return true;
    if (!tutti_mpi_buffer_measure(buffer))
        return false;
    /* Numbers must be aligned, and one rank's misfortune must not make it decline. */
    if (collectives[call.collective].reduces)
        buffer->is_plain = (uintptr_t)buffer->address % tutti_mpi_number(buffer->type)->bytes == 0;
    return true;
}

/* By the largest buffer of any rank. */
INLINE bool is_large(struct call call, size_t block_bytes)
{
    bool has_all =
        is_all(collectives[call.collective].sent) || is_all(collectives[call.collective].received);
    return block_bytes > TUTTI_MPI_MOST_COPIED_BYTES ||
           (has_all && block_bytes * call.twin->ranks > TUTTI_MPI_MOST_COPIED_BYTES);
}

static int serve(struct call call, struct tutti_mpi_buffer *send, struct tutti_mpi_buffer *receive)
{
    if (!measure(call, collectives[call.collective].sent, send) ||
        !measure(call, collectives[call.collective].received, receive))
        return DECLINED;
    const struct tutti_mpi_buffer *whole = resolve_in_place(call, send, receive);
    if ((send->blocks && send->address == MPI_IN_PLACE) ||
        (receive->blocks && receive->address == MPI_IN_PLACE))
        return DECLINED;
    if (!call.twin->comm)
        return fail(call, call.twin->failure);
    if (send->blocks && receive->blocks && send->block_bytes != receive->block_bytes)
        return fail(call, "the blocks sent and received differ in size");
    size_t block_bytes = (send->blocks ? send : receive)->block_bytes;
    size_t count = collectives[call.collective].reduces ? (size_t)send->count : block_bytes;
    if (is_large(call, block_bytes)) {
        int32_t copied = tutti_mpi_buffer_is_copied(send) || tutti_mpi_buffer_is_copied(receive);
        if (tutti_twin_any(call.twin, &copied) != TUTTI_SUCCESS)
            return fail(call, tutti_last_error());
        if (copied)
            return DECLINED;
    }

    if (!tutti_mpi_buffer_open(send, &call.twin->send_room, true) ||
        !tutti_mpi_buffer_open(receive, &call.twin->receive_room, whole != NULL))
        return fail(call, "cannot pack the datatype");
    if ((whole ? run_in_place(call, whole, count) : run(call, send->data, receive->data, count)) !=
        TUTTI_SUCCESS)
        return fail(call, tutti_last_error());
    return tutti_mpi_buffer_write_back(receive) ? MPI_SUCCESS
                                                : fail(call, "cannot unpack the datatype");
}

INLINE int try_call(enum tutti_collective collective, const void *send, int send_count,
                    MPI_Datatype send_type, void *receive, int receive_count,
                    MPI_Datatype receive_type, MPI_Op op, int root, MPI_Comm comm)
{
    const struct tutti_mpi_number *number = tutti_mpi_number(send_type);
    struct call call = {NULL, collective, root, TUTTI_UINT8, TUTTI_SUM};
    if (collectives[collective].reduces) {
        call.op = tutti_mpi_op(op);
        if (!number || number->is_opaque || call.op == TUTTI_OP_LIMIT)
            return DECLINED;
        call.type = number->type;
    }
    call.twin = tutti_twin_find(comm);
    if (!call.twin || root < 0 || root >= call.twin->ranks)
        return DECLINED;
    if (collective == TUTTI_ALLREDUCE && send == MPI_IN_PLACE)
        send = receive;

    /* Most buffers can be handed over as they are, which spares a small call much of its time. */
    if (!number || !call.twin->comm || send_type != receive_type || send_count != receive_count ||
        send_count < 0 || send == MPI_IN_PLACE || receive == MPI_IN_PLACE ||
        (((uintptr_t)send | (uintptr_t)receive) & (number->bytes - 1)) ||
        is_large(call, send_count * number->bytes))
        return serve(call, &(struct tutti_mpi_buffer){send, send_count, .type = send_type},
                     &(struct tutti_mpi_buffer){receive, receive_count, .type = receive_type});
    size_t count = send_count * (collectives[collective].reduces ? 1 : number->bytes);
    return run(call, send, receive, count) == TUTTI_SUCCESS ? MPI_SUCCESS
                                                            : fail(call, tutti_last_error());
}

TUTTI_API int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    int code = try_call(TUTTI_BROADCAST, buffer, count, type, buffer, count, type, MPI_OP_NULL,
                        root, comm);
    return code != DECLINED ? code : PMPI_Bcast(buffer, count, type, root, comm);
}

TUTTI_API int MPI_Reduce(const void *send, void *receive, int count, MPI_Datatype type, MPI_Op op,
                         int root, MPI_Comm comm)
{
    int code = try_call(TUTTI_REDUCE, send, count, type, receive, count, type, op, root, comm);
    return code != DECLINED ? code : PMPI_Reduce(send, receive, count, type, op, root, comm);
}

TUTTI_API int MPI_Allreduce(const void *send, void *receive, int count, MPI_Datatype type,
                            MPI_Op op, MPI_Comm comm)
{
    int code = try_call(TUTTI_ALLREDUCE, send, count, type, receive, count, type, op, 0, comm);
    return code != DECLINED ? code : PMPI_Allreduce(send, receive, count, type, op, comm);
}

TUTTI_API int MPI_Reduce_scatter_block(const void *send, void *receive, int count,
                                       MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    int code = try_call(TUTTI_REDUCESCATTER, send, count, type, receive, count, type, op, 0, comm);
    return code != DECLINED ? code
                            : PMPI_Reduce_scatter_block(send, receive, count, type, op, comm);
}

TUTTI_API int MPI_Allgather(const void *send, int send_count, MPI_Datatype send_type, void *receive,
                            int receive_count, MPI_Datatype receive_type, MPI_Comm comm)
{
    int code = try_call(TUTTI_ALLGATHER, send, send_count, send_type, receive, receive_count,
                        receive_type, MPI_OP_NULL, 0, comm);
    return code != DECLINED ? code
                            : PMPI_Allgather(send, send_count, send_type, receive, receive_count,
                                             receive_type, comm);
}

TUTTI_API int MPI_Alltoall(const void *send, int send_count, MPI_Datatype send_type, void *receive,
                           int receive_count, MPI_Datatype receive_type, MPI_Comm comm)
{
    int code = try_call(TUTTI_ALLTOALL, send, send_count, send_type, receive, receive_count,
                        receive_type, MPI_OP_NULL, 0, comm);
    return code != DECLINED ? code
                            : PMPI_Alltoall(send, send_count, send_type, receive, receive_count,
                                            receive_type, comm);
}

TUTTI_API int MPI_Gather(const void *send, int send_count, MPI_Datatype send_type, void *receive,
                         int receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm)
{
    int code = try_call(TUTTI_GATHER, send, send_count, send_type, receive, receive_count,
                        receive_type, MPI_OP_NULL, root, comm);
    return code != DECLINED ? code
                            : PMPI_Gather(send, send_count, send_type, receive, receive_count,
                                          receive_type, root, comm);
}

TUTTI_API int MPI_Scatter(const void *send, int send_count, MPI_Datatype send_type, void *receive,
                          int receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm)
{
    int code = try_call(TUTTI_SCATTER, send, send_count, send_type, receive, receive_count,
                        receive_type, MPI_OP_NULL, root, comm);
    return code != DECLINED ? code
                            : PMPI_Scatter(send, send_count, send_type, receive, receive_count,
                                           receive_type, root, comm);
}
