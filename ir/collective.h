/* What each collective asks for: who contributes to a chunk, and who must end with it. */
#ifndef TUTTI_IR_COLLECTIVE_H
#define TUTTI_IR_COLLECTIVE_H

#include <stdbool.h>
#include <stdint.h>

#include "support/status.h"

enum tutti_collective {
    TUTTI_BROADCAST,
    TUTTI_REDUCE,
    TUTTI_ALLREDUCE,
    TUTTI_ALLGATHER,
    TUTTI_GATHER,
    TUTTI_SCATTER,
    TUTTI_REDUCESCATTER,
    TUTTI_ALLTOALL,
    /* A list of blocks (ir/blocks.h), which is kept beside this value. It is no kind of call. */
    TUTTI_CUSTOM,
};
#define TUTTI_COLLECTIVE_COUNT 8 /* of the named ones */

struct tutti_block_list;

#define TUTTI_EVERY_RANK (-2)

/* A buffer holds one block, or a block for each rank. Every rank has it, or only the root. */
struct tutti_buffer_shape {
    bool has_block_per_rank, is_root_only;
};

struct tutti_collective_shape {
    struct tutti_buffer_shape input, output;
    bool reduces;
};

/* By enum tutti_collective. It is in the header so that code for one collective is compiled with
 * its row as constants, and it has no designators since CUDA C++ includes it too. A custom
 * collective has no root, and only its list knows the rest. */
static const struct tutti_collective_shape tutti_collective_shapes[TUTTI_CUSTOM + 1] = {
    {{false, true}, {false, false}, false}, /* broadcast */
    {{false, false}, {false, true}, true},  /* reduce */
    {{false, false}, {false, false}, true}, /* allreduce */
    {{false, false}, {true, false}, false}, /* allgather */
    {{false, false}, {true, true}, false},  /* gather */
    {{true, true}, {false, false}, false},  /* scatter */
    {{true, false}, {false, false}, true},  /* reducescatter */
    {{true, false}, {true, false}, false},  /* alltoall */
    {{true, false}, {true, false}, false},  /* custom */
};

/* How many blocks one rank has in its two buffers. It has no buffer where that is 0. */
struct tutti_buffer_blocks {
    int input, output;
};

static inline int tutti_buffer_shape_blocks(struct tutti_buffer_shape shape, int ranks,
                                            bool is_root)
{
    return shape.is_root_only && !is_root ? 0 : shape.has_block_per_rank ? ranks : 1;
}

static inline struct tutti_buffer_blocks tutti_collective_buffers(enum tutti_collective collective,
                                                                  int ranks, bool is_root)
{
    const struct tutti_collective_shape *shape = &tutti_collective_shapes[collective];
    struct tutti_buffer_blocks blocks = {tutti_buffer_shape_blocks(shape->input, ranks, is_root),
                                         tutti_buffer_shape_blocks(shape->output, ranks, is_root)};
    return blocks;
}

static inline bool tutti_collective_reduces(enum tutti_collective collective)
{
    return tutti_collective_shapes[collective].reduces;
}

/* Broadcast and scatter. */
static inline bool tutti_collective_starts_at_root(enum tutti_collective collective)
{
    return tutti_collective_shapes[collective].input.is_root_only;
}

static inline bool tutti_collective_has_root(enum tutti_collective collective)
{
    const struct tutti_collective_shape *shape = &tutti_collective_shapes[collective];
    return shape->input.is_root_only || shape->output.is_root_only;
}

/* Broadcast, reduce and allreduce. */
static inline bool tutti_collective_is_one_block(enum tutti_collective collective)
{
    const struct tutti_collective_shape *shape = &tutti_collective_shapes[collective];
    return !shape->input.has_block_per_rank && !shape->output.has_block_per_rank;
}

/* The blocks in a call's largest buffer, 1 or N. A message size always means that buffer's. */
static inline int tutti_collective_message_blocks(enum tutti_collective collective, int ranks)
{
    return tutti_collective_is_one_block(collective) ? 1 : ranks;
}

/* A block is what one `count` of a call covers. With C chunks, chunk k lies in block k / C. */
struct tutti_block {
    int source; /* a rank, or TUTTI_EVERY_RANK when all contribute */
    int sink;   /* a rank, or TUTTI_EVERY_RANK */
    int input;  /* its position, in blocks, in a source's input buffer */
    int output; /* and in a sink's output buffer */
};

/* The named ones by enum tutti_collective, and then NULL. */
extern const char *const tutti_collective_names[];

const char *tutti_collective_name(enum tutti_collective collective);
/* Accepts any case, and "_" or "-" between words. */
enum tutti_status tutti_collective_parse(const char *text, enum tutti_collective *out,
                                         struct tutti_error *err);
/* Gather, scatter and alltoall, whose blocks have one source and one sink. */
bool tutti_collective_is_flow(enum tutti_collective collective);
/* What it becomes when played backwards. Allreduce and alltoall are their own duals. */
enum tutti_collective tutti_collective_dual(enum tutti_collective collective);

/* TUTTI_ERR_UNSUPPORTED for a custom collective, in a message of which `what` is the subject. */
enum tutti_status tutti_collective_require_named(enum tutti_collective collective, const char *what,
                                                 struct tutti_error *err);
enum tutti_status tutti_collective_check_root(int root, int ranks, struct tutti_error *err);

/* These two are only for the named collectives, which have 1, N or N * N blocks. */
int64_t tutti_collective_block_count(enum tutti_collective collective, int ranks);
struct tutti_block tutti_collective_block(enum tutti_collective collective, int ranks, int root,
                                          int64_t block);

#endif
