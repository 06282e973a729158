/* An operation is a call as an executor gets it: with the signature that the ranks must agree on,
 * and the plan by which it runs. */
#ifndef TUTTI_RUNTIME_OPERATION_H
#define TUTTI_RUNTIME_OPERATION_H

#include <string.h>

#include "runtime/call.h"
#include "runtime/lower/timetable.h"
#include "support/random.h"

struct tutti_topology;

enum tutti_protocol {
    TUTTI_PROTOCOL_AUTO,
    TUTTI_PROTOCOL_FLAG,
    TUTTI_PROTOCOL_STAGED,
    TUTTI_PROTOCOL_DIRECT
};

/* Accepts any value, since a signature may come from the wire. */
const char *tutti_protocol_name(int protocol);

/* What the ranks must agree on. Every frame carries it, so that ranks that disagree notice,
 * whatever plans they made. It has no padding, since it is compared and sent as bytes. */
struct tutti_signature {
    uint64_t count;
    uint32_t sequence;  /* collectives on this communicator before this one; 0 for a transfer */
    uint32_t algorithm; /* a hash of the algorithm, its slicing, and all earlier collectives */
    int32_t root;       /* 0 where there is none */
    uint8_t kind, type;
    uint8_t op; /* TUTTI_SUM where nothing is reduced */
    uint8_t protocol;
};

/* A block of a collective such as alltoallv travels as a transfer, with the collective's sequence
 * and history, and with its kind as the root. */
static inline bool tutti_signature_is_block(const struct tutti_signature *signature)
{
    return signature->kind == TUTTI_TRANSFER && signature->root != 0;
}

/* A block of an alltoallv has this for an operator if the call is a long one at its sender. The
 * receiver accepts either, and so all ranks learn of it without a message. */
#define TUTTI_BLOCK_OF_LONG_CALL 1

static inline bool tutti_signature_equal(const struct tutti_signature *a,
                                         const struct tutti_signature *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline uint32_t tutti_signature_hash(const struct tutti_signature *signature)
{
    uint64_t words[3];
    memcpy(words, signature, sizeof words);
    return (uint32_t)tutti_mix(tutti_mix(tutti_mix(words[0]) + words[2]) + words[1]);
}

/* TUTTI_ERR_MISMATCH, naming both ranks and the first field that differs, or TUTTI_OK. */
enum tutti_status tutti_signature_compare(const struct tutti_signature *mine, int rank,
                                          const struct tutti_signature *theirs, int peer,
                                          struct tutti_error *err);
/* "allreduce of 5 float32 with sum". Returns `text`. */
const char *tutti_signature_describe(const struct tutti_signature *signature, char *text,
                                     size_t size);

/* How an executor runs a program. It may depend only on values that all ranks agree on. */
struct tutti_method {
    enum tutti_protocol protocol;
    struct tutti_pacing pacing;
};

/* A plan is all that calls of one kind, size, type and root have in common. */
struct tutti_plan {
    const struct tutti_program *program;
    /* The topology whose nodes the program's connectors refer to; NULL for a transfer. */
    const struct tutti_topology *topology;
    struct tutti_method method;
    struct tutti_timetable timetable;
    void *binding; /* the executor's; see `prepare` in executor.h */
    struct tutti_call_info info;
};

struct tutti_operation {
    struct tutti_signature signature;
    struct tutti_plan plan;
    const void *input; /* NULL where this endpoint has none */
    void *output;
    uint64_t input_stride, output_stride; /* in bytes, from one block to the next */
    /* On the host, unless it is NULL: where each block of the output lies, whatever the stride. */
    char *const *output_blocks;
    struct tutti_scalar scalar;
    void *stream;
    bool batched; /* launched by a library thread, on behalf of an application's group */
};

#endif
