#include "runtime/mpi/buffer.h"

#include <pthread.h>
#include <stdint.h>

#include "runtime/mpi/numbers.h"

/* MPI_Pack counts bytes in an int, so a large buffer goes in parts. */
#define PART_BYTES (32 << 20)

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

static bool describe_packed(size_t bytes, MPI_Datatype *type)
{
    int counts[] = {(int)(bytes / PART_BYTES), (int)(bytes % PART_BYTES)};
    MPI_Aint starts[] = {0, (MPI_Aint)(bytes - counts[1])};
    MPI_Datatype types[] = {MPI_DATATYPE_NULL, MPI_PACKED};
    if (PMPI_Type_contiguous(PART_BYTES, MPI_PACKED, &types[0]) != MPI_SUCCESS)
        return false;
    int code = PMPI_Type_create_struct(2, counts, starts, types, type);
    PMPI_Type_free(&types[0]);
    return code == MPI_SUCCESS && PMPI_Type_commit(type) == MPI_SUCCESS;
}

/* Where the program cannot receive our messages. Threads must not split one communicator at once.
 */
static bool create_private_comm(MPI_Comm *comm)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int code = PMPI_Comm_split(MPI_COMM_SELF, 0, 0, comm);
    pthread_mutex_unlock(&lock);
    return code == MPI_SUCCESS;
}

/* For one element that is larger than a part, which is how programs send more than an int can
 * count. A message to this rank itself packs as well as MPI_Pack, and has no limit. */
static bool convert_by_message(void *typed, MPI_Datatype type, char *packed, size_t bytes,
                               bool packing)
{
    void *addresses[] = {packed, typed};
    MPI_Datatype types[] = {MPI_DATATYPE_NULL, type};
    MPI_Comm alone = MPI_COMM_NULL;
    bool done = describe_packed(bytes, &types[0]) && create_private_comm(&alone) &&
                PMPI_Sendrecv(addresses[packing], 1, types[packing], 0, 0, addresses[!packing], 1,
                              types[!packing], 0, 0, alone, MPI_STATUS_IGNORE) == MPI_SUCCESS;
    if (alone != MPI_COMM_NULL)
        PMPI_Comm_free(&alone);
    if (types[0] != MPI_DATATYPE_NULL)
        PMPI_Type_free(&types[0]);
    return done;
}

static bool convert_part(void *typed, int count, MPI_Datatype type, char *packed, size_t bytes,
                         bool packing)
{
    if (bytes > PART_BYTES)
        return convert_by_message(typed, type, packed, bytes, packing);
    int position = 0;
    return (packing ? PMPI_Pack(typed, count, type, packed, (int)bytes, &position, MPI_COMM_SELF)
                    : PMPI_Unpack(packed, (int)bytes, &position, typed, count, type,
                                  MPI_COMM_SELF)) == MPI_SUCCESS;
}

static bool convert(const struct tutti_mpi_buffer *buffer, bool packing)
{
    MPI_Aint lower, extent;
    if (PMPI_Type_get_extent(buffer->type, &lower, &extent) != MPI_SUCCESS)
        return false;
    size_t element_bytes = buffer->block_bytes / buffer->count;
    size_t most = TUTTI_MAX(PART_BYTES / element_bytes, 1);
    size_t elements = (size_t)buffer->count * buffer->blocks;
    for (size_t at = 0, count; at < elements; at += count) {
        count = TUTTI_MIN(most, elements - at);
        void *typed = (void *)((uintptr_t)buffer->address + at * extent);
        if (!convert_part(typed, (int)count, buffer->type, buffer->data + at * element_bytes,
                          count * element_bytes, packing))
            return false;
    }
    return true;
}

static bool is_copied(const struct tutti_mpi_buffer *buffer)
{
    return !buffer->is_plain && buffer->blocks && buffer->block_bytes;
}

bool tutti_mpi_buffer_open(struct tutti_mpi_buffer *buffer, bool is_read)
{
    if (!is_copied(buffer)) {
        buffer->data = (char *)buffer->address;
        return true;
    }
    buffer->data = malloc(buffer->blocks * buffer->block_bytes);
    return buffer->data && (!is_read || convert(buffer, true));
}

bool tutti_mpi_buffer_close(struct tutti_mpi_buffer *buffer, bool is_written)
{
    if (!is_copied(buffer) || !buffer->data)
        return true;
    bool converted = !is_written || convert(buffer, false);
    free(buffer->data);
    return converted;
}
