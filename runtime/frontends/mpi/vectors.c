#include "runtime/frontends/mpi/vectors.h"

#include <stdlib.h>

#include "support/overlap.h"
#include "support/random.h"

static int64_t count_at(const struct tutti_mpi_invocation *invocation, const void *counts, int rank)
{
    return invocation->is_large ? ((const MPI_Count *)counts)[rank] : ((const int *)counts)[rank];
}

static int64_t displacement_at(const struct tutti_mpi_invocation *invocation,
                               const void *displacements, int rank)
{
    return invocation->is_large ? ((const MPI_Aint *)displacements)[rank]
                                : ((const int *)displacements)[rank];
}

/* Some MPIs accept any type for no elements, so the type of an empty piece is never looked at. */
static int describe_pieces(const struct tutti_mpi_invocation *invocation,
                           const struct tutti_mpi_arrays *arrays, const struct tutti_mpi_comm *comm,
                           struct tutti_mpi_buffer *buffer)
{
    if (!arrays->counts || !arrays->displacements || (invocation->has_types && !arrays->types) ||
        buffer->address == MPI_IN_PLACE)
        return TUTTI_MPI_HAND_OVER;
    uintptr_t base = (uintptr_t)buffer->address, lowest = UINTPTR_MAX;
    struct tutti_mpi_measures measures;
    const struct tutti_mpi_piece *measured = NULL;
    for (int rank = 0; rank < comm->ranks; rank++) {
        struct tutti_mpi_piece *piece = &buffer->pieces[rank];
        *piece = (struct tutti_mpi_piece){.count = count_at(invocation, arrays->counts, rank)};
        if (piece->count == 0)
            continue;
        piece->type =
            invocation->has_types ? ((const MPI_Datatype *)arrays->types)[rank] : buffer->type;
        int code = piece->count < 0 ? TUTTI_MPI_HAND_OVER
                   : measured && measured->type == piece->type
                       ? MPI_SUCCESS
                       : tutti_mpi_datatype_measure(piece->type, comm->handle, &measures);
        if (code != MPI_SUCCESS)
            return code;
        measured = piece;
        uintptr_t at = base + (uintptr_t)displacement_at(invocation, arrays->displacements, rank) *
                                  (invocation->has_types ? 1 : measures.extent);
        piece->address = (char *)at;
        if (__builtin_mul_overflow(piece->count, measures.bytes, &piece->bytes) ||
            __builtin_add_overflow(buffer->block_bytes, piece->bytes, &buffer->block_bytes) ||
            (piece->bytes && measures.is_dense && !base && !invocation->has_types))
            return TUTTI_MPI_HAND_OVER;
        buffer->is_copied |= piece->bytes && !measures.is_dense;
        lowest = piece->bytes ? TUTTI_MIN(lowest, at) : lowest;
    }
    buffer->address = buffer->block_bytes ? (char *)lowest : NULL;
    return MPI_SUCCESS;
}

static int describe_buffer(const struct tutti_mpi_invocation *invocation,
                           const struct tutti_mpi_arrays *arrays, const struct tutti_mpi_comm *comm,
                           struct tutti_mpi_piece *pieces, struct tutti_mpi_buffer *buffer)
{
    if (buffer->blocks > 1) {
        buffer->blocks = 1;
        buffer->pieces = pieces;
        buffer->piece_count = comm->ranks;
        return describe_pieces(invocation, arrays, comm, buffer);
    }
    if (buffer->count == 0)
        buffer->type = MPI_BYTE;
    return tutti_mpi_buffer_measure(buffer, comm->handle);
}

/* From the buffer's address to the end of its highest piece. */
static size_t span_bytes(const struct tutti_mpi_buffer *buffer)
{
    size_t bytes = buffer->pieces ? 0 : buffer->block_bytes;
    for (const struct tutti_mpi_piece *piece = buffer->pieces;
         piece && piece < buffer->pieces + buffer->piece_count; piece++)
        if (piece->bytes)
            bytes = TUTTI_MAX(bytes, (uintptr_t)piece->address - (uintptr_t)buffer->address +
                                         piece->bytes);
    return bytes;
}

static bool has_overlapping_pieces(const struct tutti_mpi_buffer *buffer)
{
    const struct tutti_mpi_piece *pieces = buffer->pieces;
    uintptr_t end = 0;
    for (int a = 0; a < buffer->piece_count; a++) {
        for (int b = 0; b < a && (uintptr_t)pieces[a].address < end; b++)
            if (tutti_bytes_overlap(pieces[a].address, pieces[a].bytes, pieces[b].address,
                                    pieces[b].bytes))
                return true;
        end = TUTTI_MAX(end, (uintptr_t)pieces[a].address + pieces[a].bytes);
    }
    return false;
}

/* MPI libraries accept overlaps that Tutti refuses, so these go through a copy. */
static void separate(struct tutti_mpi_buffer *send, struct tutti_mpi_buffer *receive)
{
    receive->is_copied = receive->is_copied || has_overlapping_pieces(receive);
    if (!send->is_copied && !receive->is_copied)
        send->is_copied = tutti_bytes_overlap(send->address, span_bytes(send), receive->address,
                                              span_bytes(receive));
}

static void lay_out(const struct tutti_mpi_buffer *buffer, size_t *counts, size_t *offsets)
{
    size_t packed = 0;
    for (int rank = 0; rank < buffer->piece_count; packed += counts[rank++]) {
        const struct tutti_mpi_piece *piece = &buffer->pieces[rank];
        counts[rank] = piece->bytes;
        offsets[rank] = buffer->is_copied ? packed
                        : piece->bytes    ? (uintptr_t)piece->address - (uintptr_t)buffer->address
                                          : 0;
    }
}

static size_t own_bytes(const struct tutti_mpi_buffer *buffer, int rank)
{
    return buffer->pieces ? buffer->pieces[rank].bytes : buffer->block_bytes;
}

static int describe_movement(const struct tutti_mpi_invocation *invocation,
                             struct tutti_mpi_call *call)
{
    struct tutti_mpi_vectors *vectors = call->vectors;
    struct tutti_mpi_buffer *send = &call->send, *receive = &call->receive;
    int rank = call->comm->rank, ranks = call->comm->ranks;
    int code = describe_buffer(invocation, &invocation->send, call->comm, vectors->pieces, send);
    if (code == MPI_SUCCESS)
        code = describe_buffer(invocation, &invocation->receive, call->comm,
                               vectors->pieces + ranks, receive);
    if (code != MPI_SUCCESS)
        return code;
    separate(send, receive);
    lay_out(send, vectors->send_counts, vectors->send_offsets);
    lay_out(receive, vectors->receive_counts, vectors->receive_offsets);
    if (call->is_in_place && call->kind == TUTTI_CALL_ALLTOALLV) {
        vectors->send_counts = vectors->receive_counts;
        vectors->send_offsets = vectors->receive_offsets;
    }
    call->args.count = call->own_bytes = own_bytes(send->blocks ? send : receive, rank);
    if (call->is_in_place)
        call->own_offset = (send->blocks ? vectors->send_offsets : vectors->receive_offsets)[rank];
    call->has_two_sizes =
        send->blocks && receive->blocks && call->own_bytes != own_bytes(receive, rank);
    if (call->kind == TUTTI_CALL_ALLGATHERV) {
        call->own_bytes = vectors->receive_counts[rank];
        call->own_offset = vectors->receive_offsets[rank];
    }
    call->block_bytes = tutti_mpi_call_is_pairwise(call) ? 0 : receive->block_bytes / ranks;
    return MPI_SUCCESS;
}

static int describe_reduction(const struct tutti_mpi_invocation *invocation,
                              struct tutti_mpi_call *call)
{
    struct tutti_mpi_buffer *send = &call->send, *receive = &call->receive;
    size_t *counts = call->vectors->receive_counts, element_bytes = receive->number->bytes;
    int64_t total = 0;
    if (!invocation->receive.counts)
        return TUTTI_MPI_HAND_OVER;
    for (int rank = 0; rank < call->comm->ranks; rank++) {
        int64_t count = count_at(invocation, invocation->receive.counts, rank);
        if (rank == call->comm->rank)
            call->own_offset = total * element_bytes;
        if (count < 0 || __builtin_add_overflow(total, count, &total))
            return TUTTI_MPI_HAND_OVER;
        counts[rank] = count;
    }
    call->own_bytes = counts[call->comm->rank] * element_bytes;
    call->block_bytes = total * element_bytes / call->comm->ranks;
    send->blocks = !call->is_in_place;
    receive->blocks = 1;
    send->count = total;
    receive->count = call->is_in_place ? total : (int64_t)counts[call->comm->rank];
    int code = tutti_mpi_buffer_measure(send, call->comm->handle);
    if (code == MPI_SUCCESS)
        code = tutti_mpi_buffer_measure(receive, call->comm->handle);
    separate(send, receive);
    return code == MPI_SUCCESS && total == 0 ? TUTTI_MPI_HAND_OVER : code;
}

int tutti_mpi_vectors_describe(const struct tutti_mpi_invocation *invocation,
                               struct tutti_mpi_call *call)
{
    size_t ranks = call->comm->ranks;
    struct tutti_mpi_vectors *vectors = call->vectors =
        malloc(sizeof *vectors + 2 * ranks * (sizeof *vectors->pieces + 2 * sizeof(size_t)));
    if (!vectors) {
        PMPI_Comm_call_errhandler(call->comm->handle, MPI_ERR_NO_MEM);
        return MPI_ERR_NO_MEM;
    }
    size_t *arrays = (size_t *)(vectors->pieces + 2 * ranks);
    *vectors =
        (struct tutti_mpi_vectors){arrays, arrays + ranks, arrays + 2 * ranks, arrays + 3 * ranks};
    return call->kind == TUTTI_CALL_REDUCESCATTERV ? describe_reduction(invocation, call)
                                                   : describe_movement(invocation, call);
}

uint64_t tutti_mpi_vectors_hash(const struct tutti_mpi_call *call)
{
    uint64_t hash = 0;
    for (int rank = 0; rank < call->comm->ranks && !tutti_mpi_call_is_pairwise(call); rank++)
        hash = tutti_hash_add(hash, call->vectors->receive_counts[rank]);
    return hash;
}

static uint64_t hash_pair(int from, int to, size_t bytes)
{
    return tutti_hash_add(tutti_hash_add(tutti_hash_add(0, from), to), bytes);
}

uint64_t tutti_mpi_vectors_hash_pairs(const struct tutti_mpi_call *call)
{
    int rank = call->comm->rank, root = call->args.root;
    bool sends = call->kind != TUTTI_CALL_GATHERV, receives = call->kind != TUTTI_CALL_SCATTERV;
    if (call->kind != TUTTI_CALL_ALLTOALLV && rank != root)
        return receives ? hash_pair(rank, root, call->own_bytes)
                        : hash_pair(root, rank, call->own_bytes);
    uint64_t hash = 0;
    for (int peer = 0; peer < call->comm->ranks; peer++) {
        if (sends && peer != rank)
            hash ^= hash_pair(rank, peer, call->vectors->send_counts[peer]);
        if (receives && peer != rank)
            hash ^= hash_pair(peer, rank, call->vectors->receive_counts[peer]);
    }
    return hash;
}
