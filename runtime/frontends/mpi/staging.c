#include "runtime/frontends/mpi/staging.h"

#include <string.h>

#include "runtime/frontends/mpi/vectors.h"

static bool place_in_one_buffer(const struct tutti_mpi_call *call, char *whole,
                                struct tutti_mpi_copies *copies, struct tutti_arguments *arguments)
{
    const struct tutti_collective_shape *shape = &tutti_collective_shapes[call->args.kind];
    bool is_one_block = tutti_collective_is_one_block(call->args.kind);
    char *own = whole ? whole + call->own_offset : NULL;
    arguments->send = is_one_block || shape->input.has_block_per_rank ? whole : own;
    arguments->receive = is_one_block || shape->output.has_block_per_rank ? whole : own;
    if (!tutti_mpi_staging_needs_result_copy(call))
        return true;
    bool has_room = tutti_mpi_scratch_reserve(&copies->send, call->own_bytes);
    arguments->receive = copies->send.memory;
    return has_room;
}

/* The last block goes first, since the two buffers may start at one address. */
static void move_short_blocks(const struct tutti_mpi_call *call, const char *send, char *receive)
{
    size_t bytes = call->send.block_bytes;
    for (int block = call->send.blocks - 1; block >= 0 && bytes; block--)
        memmove(receive + (call->send.blocks > 1 ? block * call->own_bytes : call->own_offset),
                send + block * bytes, bytes);
}

bool tutti_mpi_staging_open(const struct tutti_mpi_call *call, struct tutti_mpi_copies *copies,
                            struct tutti_arguments *arguments)
{
    char *send, *receive;
    bool is_short = tutti_mpi_call_sends_too_little(call);
    if (!tutti_mpi_buffer_open(&call->send, &copies->send, true, &send) ||
        !tutti_mpi_buffer_open(&call->receive, &copies->receive, call->is_in_place || is_short,
                               &receive))
        return false;
    bool has_one_buffer = call->kind == TUTTI_CALL_BROADCAST && call->send.blocks;
    *arguments = (struct tutti_arguments){.struct_size = sizeof *arguments,
                                          .kind = call->kind,
                                          .type = call->args.type,
                                          .op = call->args.op,
                                          .root = call->args.root,
                                          .send = send,
                                          .receive = has_one_buffer ? send : receive,
                                          .count = call->args.count};
    if (call->vectors) {
        arguments->send_counts = call->vectors->send_counts;
        arguments->send_offsets = call->vectors->send_offsets;
        arguments->receive_counts = call->vectors->receive_counts;
        arguments->receive_offsets = call->receive.pieces ? call->vectors->receive_offsets : NULL;
    }
    if (is_short) {
        move_short_blocks(call, send, receive);
        return place_in_one_buffer(call, receive, copies, arguments);
    }
    return !call->is_in_place ||
           place_in_one_buffer(call, call->send.blocks ? send : receive, copies, arguments);
}

bool tutti_mpi_staging_close(const struct tutti_mpi_call *call,
                             const struct tutti_mpi_copies *copies)
{
    if (tutti_mpi_staging_needs_result_copy(call) && call->own_bytes)
        memcpy(call->receive.is_copied ? copies->receive.memory : call->receive.address,
               copies->send.memory, call->own_bytes);
    return tutti_mpi_buffer_write_back(&call->receive, &copies->receive);
}
