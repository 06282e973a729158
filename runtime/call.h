/* The descriptor of a call that moves data. The public functions, the front ends and the tools all
 * fill in one and give it to tutti_comm_call. */
#ifndef TUTTI_RUNTIME_CALL_H
#define TUTTI_RUNTIME_CALL_H

#include "ir/collective.h"
#include "runtime/tutti.h"

#define TUTTI_TYPE_COUNT (TUTTI_FLOAT64_FLOAT64 + 1)
/* The types and operators that NCCL has come first, and are those that the GPU kernels reduce. */
#define TUTTI_GPU_TYPE_COUNT (TUTTI_FLOAT8_E5M2 + 1)
#define TUTTI_GPU_OP_COUNT (TUTTI_AVG + 1)
/* Inside the library, every operator from tutti_op_create_premul_sum is this one. */
#define TUTTI_PREMUL_SUM (TUTTI_MAXLOC + 1)
#define TUTTI_OP_COUNT (TUTTI_PREMUL_SUM + 1)
/* The kind of a send or a receive; the other kinds are those of enum tutti_collective. */
#define TUTTI_TRANSFER TUTTI_COLLECTIVE_COUNT

/* Whether this enum tutti_call_kind has no algorithms of its own, and runs as other calls. */
static inline bool tutti_kind_is_composed(int kind)
{
    return kind >= TUTTI_CALL_BARRIER && kind <= TUTTI_CALL_CUSTOM;
}

/* These two take an enum tutti_call_kind, or any other value. */
static inline bool tutti_kind_reduces(int kind)
{
    return (size_t)kind < TUTTI_COLLECTIVE_COUNT
               ? tutti_collective_reduces((enum tutti_collective)kind)
               : kind == TUTTI_CALL_REDUCESCATTERV || kind == TUTTI_CALL_CUSTOM;
}

static inline bool tutti_kind_has_root(int kind)
{
    return (size_t)kind < TUTTI_COLLECTIVE_COUNT
               ? tutti_collective_has_root((enum tutti_collective)kind)
               : kind == TUTTI_CALL_GATHERV || kind == TUTTI_CALL_SCATTERV;
}

/* The fields mean what the parameters in tutti.h do. Those that a kind has no use for are zero, so
 * name the fields that you set: a further one then needs no change in its callers. */
struct tutti_call {
    int kind; /* an enum tutti_collective, or TUTTI_TRANSFER */
    const void *send;
    void *receive;
    size_t count;
    enum tutti_type type;
    enum tutti_op op;
    int root;     /* or the peer of a transfer */
    bool sending; /* whether a transfer is a send */
    void *stream;
};

/* Does what the public function for that kind of call does. */
enum tutti_result tutti_comm_call(struct tutti_comm *comm, const struct tutti_call *call);

/* The factor of TUTTI_PREMUL_SUM, an element of the call's type. */
struct tutti_scalar {
    const void *address; /* on the device, to be read when the call runs; or NULL */
    uint64_t value;      /* otherwise, in its first bytes */
};

/* These take any value, since a signature may come from the wire. Unknown types have 0 bytes. */
size_t tutti_type_bytes(int type);
size_t tutti_type_alignment(int type);
/* Whether the operator, which may be TUTTI_PREMUL_SUM, is defined for the type. */
bool tutti_type_has_op(int type, int op);
const char *tutti_type_name(int type);
const char *tutti_op_name(int op);
const char *tutti_kind_name(int kind);

/* By enum tutti_device, and then NULL. */
extern const char *const tutti_device_names[];

/* A collective, with zeros in place of the operator and the root if it has none. */
struct tutti_call tutti_call_of(enum tutti_collective collective, size_t count,
                                enum tutti_type type, enum tutti_op op, int root);

static inline bool tutti_call_reduces(const struct tutti_call *call)
{
    return call->kind != TUTTI_TRANSFER && tutti_collective_shapes[call->kind].reduces;
}

static inline struct tutti_buffer_blocks tutti_call_buffers(const struct tutti_call *call, int rank,
                                                            int ranks)
{
    struct tutti_buffer_blocks transfer = {call->sending, !call->sending};
    return call->kind == TUTTI_TRANSFER
               ? transfer
               : tutti_collective_buffers((enum tutti_collective)call->kind, ranks,
                                          rank == call->root);
}

/* The message size, which is that of the largest buffer on any rank. */
uint64_t tutti_call_bytes(const struct tutti_call *call, int ranks);

#endif
