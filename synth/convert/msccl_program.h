/* An MSCCL XML file as data: thread blocks that each run a list of steps on one GPU. */
#ifndef TUTTI_SYNTH_CONVERT_MSCCL_PROGRAM_H
#define TUTTI_SYNTH_CONVERT_MSCCL_PROGRAM_H

#include <stdio.h>

#include "ir/collective.h"
#include "ir/topology.h"
#include "support/xml.h"

/* Of all buffers together, and of all the chunks that steps move. */
#define TUTTI_MSCCL_MAX_CELLS (1 << 23)

enum tutti_msccl_op {
    TUTTI_MSCCL_NOP,
    TUTTI_MSCCL_SEND,
    TUTTI_MSCCL_RECEIVE,
    TUTTI_MSCCL_RECEIVE_COPY_SEND,
    TUTTI_MSCCL_RECEIVE_REDUCE_SEND,
    TUTTI_MSCCL_RECEIVE_REDUCE_COPY,
    TUTTI_MSCCL_RECEIVE_REDUCE_COPY_SEND,
    TUTTI_MSCCL_COPY,
    TUTTI_MSCCL_REDUCE,
};
#define TUTTI_MSCCL_OP_COUNT 9

/* A step sums whichever of the first three it takes, and gives that to either of the last two. */
struct tutti_msccl_opcode {
    const char *name;
    bool receives, reads_source, reads_target;
    bool writes_target, sends;
};

extern const struct tutti_msccl_opcode tutti_msccl_opcodes[TUTTI_MSCCL_OP_COUNT];

enum tutti_msccl_buffer { TUTTI_MSCCL_INPUT, TUTTI_MSCCL_OUTPUT, TUTTI_MSCCL_SCRATCH };
#define TUTTI_MSCCL_BUFFER_LETTERS "ios"

struct tutti_msccl_place {
    enum tutti_msccl_buffer buffer;
    int offset; /* in chunks */
};

struct tutti_msccl_step {
    enum tutti_msccl_op op;
    struct tutti_msccl_place source, target;
    int count;
    int block;
    int label;                 /* what other steps know it by, ascending in its block */
    int wait_block, wait_step; /* the id and label that it waits for, or TUTTI_NONE */
    bool signals;
    int at; /* our own attribute: the step of the algorithm that it was made from, or TUTTI_NONE */
    int line;
};

struct tutti_msccl_block {
    int rank, channel;
    int send_peer, receive_peer; /* or TUTTI_NONE */
    int first_step, step_count;
};

struct tutti_msccl_gpu {
    int first_block, block_count; /* in order of id */
    int scratch_chunks;
    int input_chunks, output_chunks; /* only for a custom collective */
};

/* Where a chunk of a custom collective starts, or where its sum must end. */
struct tutti_msccl_end {
    int chunk, rank;
    struct tutti_msccl_place place;
    bool is_result;
};

/* An input chunk that TACCL expects to be put in the output before the blocks start. */
struct tutti_msccl_copy {
    int rank, input, output;
};

struct tutti_msccl_program {
    char name[256];
    enum tutti_collective collective;
    int ranks, root, chunks;
    bool in_place, out_of_place;
    char protocol[8];
    int64_t min_bytes, max_bytes; /* negative where not stated */

    struct tutti_msccl_gpu *gpus;
    struct tutti_msccl_block *blocks;
    struct tutti_msccl_step *steps;
    struct tutti_msccl_copy *copies;
    int block_count, step_count, copy_count;
    struct tutti_error overrun; /* the first use of scratch past s_chunks, or empty */

    /* For a custom collective, from msccl_custom.h. The ends are by chunk, results first. */
    struct tutti_block_list *list;
    struct tutti_msccl_end *ends;
    int end_count;
    int loop_chunks;    /* as the file states them */
    bool is_rearranged; /* the list's buffers have another order than the XML's, or fewer gaps */
    bool is_guessed;    /* it says that it is custom, and only its name suggests the collective */
};

/* Free the program whatever this returns. TUTTI_ERR_INVALID for a step that cannot be run. Unless
 * it `may_guess`, a custom program's name is not taken for its collective. */
enum tutti_status tutti_msccl_read(const struct tutti_element *algo, bool may_guess,
                                   struct tutti_msccl_program *program, struct tutti_error *err);
void tutti_msccl_free(struct tutti_msccl_program *program);

int tutti_msccl_chunk_count(const struct tutti_msccl_program *program);
/* The file's nchunksperloop: those of a message whose size minBytes and maxBytes limit. */
int tutti_msccl_loop_chunks(const struct tutti_msccl_program *program);
/* The collective's block that a chunk lies in. */
struct tutti_block tutti_msccl_block_of(const struct tutti_msccl_program *program, int chunk);
int tutti_msccl_buffer_chunks(const struct tutti_msccl_program *program, int rank,
                              enum tutti_msccl_buffer buffer);
/* A chunk's position among its rank's input, output and scratch, laid end to end. In place, the
 * smaller of the first two lies inside the larger. */
int tutti_msccl_cell(const struct tutti_msccl_program *program, bool in_place, int rank,
                     struct tutti_msccl_place place);
int tutti_msccl_cell_count(const struct tutti_msccl_program *program, int rank);

struct tutti_msccl_text {
    char text[96];
};

/* "line 12 (gpu 0, block 3, step 1)". */
struct tutti_msccl_text tutti_msccl_describe(const struct tutti_msccl_program *program, int step);

#endif
