#include "runtime/mpi/buffer.h"

#include <stdlib.h>

#include "runtime/mpi/numbers.h"

/* Some named types, such as MPI_DOUBLE_INT, have gaps. */
static bool is_plain(MPI_Datatype type, MPI_Count bytes)
{
    int integers, addresses, types, combiner;
    MPI_Aint lower, extent;
    return PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner) == MPI_SUCCESS &&
           combiner == MPI_COMBINER_NAMED &&
           PMPI_Type_get_extent(type, &lower, &extent) == MPI_SUCCESS && extent == bytes;
}

bool tutti_mpi_buffer_measure(struct tutti_mpi_buffer *buffer)
{
    if (buffer->count < 0 || buffer->type == MPI_DATATYPE_NULL)
        return false;
    const struct tutti_mpi_number *number = tutti_mpi_number(buffer->type);
    MPI_Count bytes = number ? (MPI_Count)number->bytes : 1;
    buffer->is_plain = true;
    if (!number) {
        if (PMPI_Type_size_x(buffer->type, &bytes) != MPI_SUCCESS)
            return false;
        buffer->is_plain = is_plain(buffer->type, bytes);
    }
    return !__builtin_mul_overflow(bytes, buffer->count, &buffer->block_bytes);
}

static bool convert(const struct tutti_mpi_buffer *buffer, bool packing)
{
    void *typed = (void *)buffer->address;
    int count = buffer->count * buffer->blocks, position = 0;
    int bytes = (int)(buffer->block_bytes * buffer->blocks);
    return (packing ? PMPI_Pack(typed, count, buffer->type, buffer->data, bytes, &position,
                                MPI_COMM_SELF)
                    : PMPI_Unpack(buffer->data, bytes, &position, typed, count, buffer->type,
                                  MPI_COMM_SELF)) == MPI_SUCCESS;
}

bool tutti_mpi_buffer_is_copied(const struct tutti_mpi_buffer *buffer)
{
    return !buffer->is_plain && buffer->blocks && buffer->block_bytes;
}

bool tutti_mpi_buffer_open(struct tutti_mpi_buffer *buffer, struct tutti_twin_room *room,
                           bool is_read)
{
    if (!tutti_mpi_buffer_is_copied(buffer)) {
        buffer->data = (char *)buffer->address;
        return true;
    }
    size_t bytes = buffer->blocks * buffer->block_bytes;
    if (room->bytes < bytes) {
        free(room->memory);
        room->memory = malloc(bytes);
        room->bytes = room->memory ? bytes : 0;
    }
    buffer->data = room->memory;
    return buffer->data && (!is_read || convert(buffer, true));
}

bool tutti_mpi_buffer_write_back(const struct tutti_mpi_buffer *buffer)
{
    return !tutti_mpi_buffer_is_copied(buffer) || convert(buffer, false);
}
