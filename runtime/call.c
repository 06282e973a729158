#include "runtime/call.h"

#define OP(name) (1 << TUTTI_##name)

enum {
    ARITHMETIC_OPS = OP(SUM) | OP(PROD) | OP(MAX) | OP(MIN),
    BIT_OPS = OP(LAND) | OP(LOR) | OP(LXOR) | OP(BAND) | OP(BOR) | OP(BXOR),
    FLOAT_OPS = ARITHMETIC_OPS | OP(AVG) | OP(PREMUL_SUM),
    INTEGER_OPS = FLOAT_OPS | BIT_OPS,
    BOOL_OPS = ARITHMETIC_OPS | BIT_OPS,
    COMPLEX_OPS = OP(SUM) | OP(AVG),
    PAIR_OPS = OP(MINLOC) | OP(MAXLOC)
};

static const struct {
    const char *name;
    uint8_t bytes, alignment;
    uint16_t ops;
} types[TUTTI_TYPE_COUNT] = {
    [TUTTI_INT8] = {"int8", 1, 1, INTEGER_OPS},
    [TUTTI_UINT8] = {"uint8", 1, 1, INTEGER_OPS},
    [TUTTI_INT32] = {"int32", 4, 4, INTEGER_OPS},
    [TUTTI_UINT32] = {"uint32", 4, 4, INTEGER_OPS},
    [TUTTI_INT64] = {"int64", 8, 8, INTEGER_OPS},
    [TUTTI_UINT64] = {"uint64", 8, 8, INTEGER_OPS},
    [TUTTI_FLOAT16] = {"float16", 2, 2, FLOAT_OPS},
    [TUTTI_FLOAT32] = {"float32", 4, 4, FLOAT_OPS},
    [TUTTI_FLOAT64] = {"float64", 8, 8, FLOAT_OPS},
    [TUTTI_BFLOAT16] = {"bfloat16", 2, 2, FLOAT_OPS},
    [TUTTI_FLOAT8_E4M3] = {"float8_e4m3", 1, 1, FLOAT_OPS},
    [TUTTI_FLOAT8_E5M2] = {"float8_e5m2", 1, 1, FLOAT_OPS},
    [TUTTI_INT16] = {"int16", 2, 2, INTEGER_OPS},
    [TUTTI_UINT16] = {"uint16", 2, 2, INTEGER_OPS},
    [TUTTI_BOOL] = {"bool", 1, 1, BOOL_OPS},
    [TUTTI_COMPLEX64] = {"complex64", 8, 4, COMPLEX_OPS},
    [TUTTI_COMPLEX128] = {"complex128", 16, 8, COMPLEX_OPS},
    [TUTTI_INT16_INT32] = {"int16_int32", 8, 4, PAIR_OPS},
    [TUTTI_INT32_INT32] = {"int32_int32", 8, 4, PAIR_OPS},
    [TUTTI_INT64_INT32] = {"int64_int32", 16, 8, PAIR_OPS},
    [TUTTI_FLOAT32_INT32] = {"float32_int32", 8, 4, PAIR_OPS},
    [TUTTI_FLOAT64_INT32] = {"float64_int32", 16, 8, PAIR_OPS},
    [TUTTI_FLOAT32_FLOAT32] = {"float32_float32", 8, 4, PAIR_OPS},
    [TUTTI_FLOAT64_FLOAT64] = {"float64_float64", 16, 8, PAIR_OPS},
};

const char *const tutti_device_names[] = {"host", "cuda", NULL};

size_t tutti_type_bytes(int type)
{
    return (size_t)type < TUTTI_TYPE_COUNT ? types[type].bytes : 0;
}

size_t tutti_type_alignment(int type)
{
    return (size_t)type < TUTTI_TYPE_COUNT ? types[type].alignment : 1;
}

bool tutti_type_has_op(int type, int op)
{
    return (size_t)type < TUTTI_TYPE_COUNT && (size_t)op < TUTTI_OP_COUNT &&
           types[type].ops >> op & 1;
}

const char *tutti_type_name(int type)
{
    return (size_t)type < TUTTI_TYPE_COUNT ? types[type].name : "unknown";
}

const char *tutti_op_name(int op)
{
    static const char *const names[TUTTI_OP_COUNT] = {"sum",  "prod",   "max",    "min",      "avg",
                                                      "land", "lor",    "lxor",   "band",     "bor",
                                                      "bxor", "minloc", "maxloc", "premulsum"};
    return (size_t)op < TUTTI_OP_COUNT ? names[op] : "unknown";
}

const char *tutti_kind_name(int kind)
{
    if ((size_t)kind < TUTTI_COLLECTIVE_COUNT)
        return tutti_collective_name(kind);
    static const char *const names[] = {"barrier",        "allgatherv", "gatherv", "scatterv",
                                        "reducescatterv", "alltoallv",  "custom"};
    if (tutti_kind_is_composed(kind))
        return names[kind - TUTTI_CALL_BARRIER];
    return kind == TUTTI_TRANSFER ? "send/receive" : "unknown";
}

struct tutti_call tutti_call_of(enum tutti_collective collective, size_t count,
                                enum tutti_type type, enum tutti_op op, int root)
{
    return (struct tutti_call){.kind = collective,
                               .count = count,
                               .type = type,
                               .op = tutti_collective_reduces(collective) ? op : TUTTI_SUM,
                               .root = tutti_collective_has_root(collective) ? root : 0};
}

uint64_t tutti_call_bytes(const struct tutti_call *call, int ranks)
{
    int blocks =
        call->kind == TUTTI_TRANSFER ? 1 : tutti_collective_message_blocks(call->kind, ranks);
    return call->count * tutti_type_bytes(call->type) * blocks;
}
