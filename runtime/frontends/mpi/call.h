/* From a collective's arguments to a call that Tutti can make. */
#ifndef TUTTI_RUNTIME_FRONTENDS_MPI_CALL_H
#define TUTTI_RUNTIME_FRONTENDS_MPI_CALL_H

#include "runtime/frontends/mpi/backend.h"
#include "runtime/frontends/mpi/buffer.h"
#include "runtime/frontends/mpi/warm_up.h"

struct tutti_mpi_call {
    struct tutti_mpi_comm *comm;
    const char *name;
    enum tutti_call_kind kind;
    enum tutti_mpi_form form;
    tutti_mpi_handle op;
    /* Its kind is the plain collective of the same shape. Data that is only moved goes as bytes.
     * The buffers are filled in just before the call. */
    struct tutti_call args;
    struct tutti_mpi_buffer send, receive;
    /* In a v-collective it is the mean where all ranks know that, and otherwise admission.c
     * sets it. */
    size_t block_bytes;
    size_t own_offset, own_bytes;      /* of this rank's block, in a buffer that holds them all */
    struct tutti_mpi_vectors *vectors; /* of a v-collective; the caller frees it */
    bool has_two_sizes; /* its send and receive blocks differ, which some MPIs accept */
    bool is_in_place;   /* then only the buffer that holds everything has blocks */
    bool is_refused;    /* it is empty, or has an argument that MPI will refuse, on this rank */
    bool is_inexact;    /* as numbers.h says */
    bool must_serve;    /* since it is inexact, and TUTTI_INVARIANT is set */
};

/* The larger of this rank's two buffers. */
static inline size_t tutti_mpi_call_bytes(const struct tutti_mpi_call *call)
{
    return TUTTI_MAX(call->send.blocks * call->send.block_bytes,
                     call->receive.blocks * call->receive.block_bytes);
}

/* Whether a rank knows the sizes of only its own blocks. */
static inline bool tutti_mpi_kind_is_pairwise(enum tutti_call_kind kind)
{
    return kind == TUTTI_CALL_GATHERV || kind == TUTTI_CALL_SCATTERV ||
           kind == TUTTI_CALL_ALLTOALLV;
}

static inline bool tutti_mpi_call_is_pairwise(const struct tutti_mpi_call *call)
{
    return tutti_mpi_kind_is_pairwise(call->kind);
}

/* Whether this rank of an allgather, an allgatherv or an alltoall sends less than it receives from
 * itself. The other ranks cannot know that, and go on to serve the call. So this one serves it too,
 * in place, and its blocks end with whatever its receive buffer held. */
static inline bool tutti_mpi_call_sends_too_little(const struct tutti_mpi_call *call)
{
    return call->has_two_sizes && call->send.block_bytes < call->own_bytes &&
           !tutti_mpi_call_is_pairwise(call) && !tutti_collective_has_root(call->args.kind);
}

/* Whether no rank can complete the call if it fails on any. */
static inline bool tutti_mpi_call_fails_everywhere(const struct tutti_mpi_call *call)
{
    return call->form == TUTTI_MPI_BLOCKING && !call->vectors &&
           !tutti_collective_has_root(call->args.kind);
}

/* MPI_Bcast has only one buffer, which is the input at the root and the output elsewhere. */
static inline struct tutti_buffer_blocks tutti_mpi_call_buffers(enum tutti_collective collective,
                                                                const struct tutti_mpi_call *call)
{
    bool is_root = call->comm->rank == call->args.root;
    struct tutti_buffer_blocks blocks =
        tutti_collective_buffers(collective, call->comm->ranks, is_root);
    if (collective == TUTTI_BROADCAST && is_root)
        blocks.output = 0;
    return blocks;
}

/* Whether the largest buffer of any rank is too large to be copied. */
static inline bool tutti_mpi_call_is_large(enum tutti_collective collective,
                                           const struct tutti_mpi_call *call)
{
    int blocks = tutti_collective_message_blocks(collective, call->comm->ranks);
    return call->block_bytes > TUTTI_MPI_MOST_COPIED_BYTES ||
           call->block_bytes * blocks > TUTTI_MPI_MOST_COPIED_BYTES;
}

static inline bool tutti_mpi_call_is_eager(enum tutti_collective collective,
                                           const struct tutti_mpi_call *call)
{
    return tutti_collective_has_root(collective) && call->block_bytes <= TUTTI_MPI_EAGER_BYTES &&
           !call->must_serve;
}

/* Local. Returns MPI_SUCCESS, an error that the handler has seen, or TUTTI_MPI_HAND_OVER. A rank
 * hands over here only for what MPI requires to be the same on every rank, and then leaves `comm`
 * NULL, or for a call that `is_refused`. */
int tutti_mpi_call_describe(const struct tutti_mpi_invocation *invocation,
                            struct tutti_mpi_call *call);
/* The same for a blocking call of a plain collective. */
int tutti_mpi_call_describe_plain(enum tutti_collective collective,
                                  const struct tutti_mpi_arguments *given,
                                  struct tutti_mpi_call *call);

#endif
