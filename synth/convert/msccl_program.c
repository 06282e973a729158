#include "synth/convert/msccl_program.h"

#include <stdlib.h>

#include "ir/blocks.h"

const struct tutti_msccl_opcode tutti_msccl_opcodes[TUTTI_MSCCL_OP_COUNT] = {
    [TUTTI_MSCCL_NOP] = {.name = "nop"},
    [TUTTI_MSCCL_SEND] = {"s", .reads_source = true, .sends = true},
    [TUTTI_MSCCL_RECEIVE] = {"r", .receives = true, .writes_target = true},
    [TUTTI_MSCCL_RECEIVE_COPY_SEND] = {"rcs", .receives = true, .writes_target = true,
                                       .sends = true},
    [TUTTI_MSCCL_RECEIVE_REDUCE_SEND] = {"rrs", .receives = true, .reads_source = true,
                                         .sends = true},
    [TUTTI_MSCCL_RECEIVE_REDUCE_COPY] = {"rrc", .receives = true, .reads_source = true,
                                         .writes_target = true},
    [TUTTI_MSCCL_RECEIVE_REDUCE_COPY_SEND] = {"rrcs", .receives = true, .reads_source = true,
                                              .writes_target = true, .sends = true},
    [TUTTI_MSCCL_COPY] = {"cpy", .reads_source = true, .writes_target = true},
    [TUTTI_MSCCL_REDUCE] = {"re", .reads_source = true, .reads_target = true,
                            .writes_target = true},
};

void tutti_msccl_free(struct tutti_msccl_program *program)
{
    free(program->gpus);
    free(program->blocks);
    free(program->steps);
    free(program->copies);
    free(program->ends);
    tutti_block_list_release(program->list);
    program->ends = NULL;
    program->list = NULL;
    program->gpus = NULL;
    program->blocks = NULL;
    program->steps = NULL;
    program->copies = NULL;
}

int tutti_msccl_chunk_count(const struct tutti_msccl_program *program)
{
    if (program->list)
        return program->ends[program->end_count - 1].chunk + 1;
    return (int)tutti_collective_block_count(program->collective, program->ranks) * program->chunks;
}

/* RCCL divides a gather's or a scatter's count, which is one rank's, by it. */
int tutti_msccl_loop_chunks(const struct tutti_msccl_program *program)
{
    if (program->collective == TUTTI_CUSTOM)
        return program->loop_chunks;
    return tutti_collective_has_root(program->collective)
               ? program->chunks
               : program->chunks *
                     tutti_collective_message_blocks(program->collective, program->ranks);
}

struct tutti_block tutti_msccl_block_of(const struct tutti_msccl_program *program, int chunk)
{
    return tutti_collective_block(program->collective, program->ranks, program->root,
                                  chunk / program->chunks);
}

int tutti_msccl_buffer_chunks(const struct tutti_msccl_program *program, int rank,
                              enum tutti_msccl_buffer buffer)
{
    if (buffer == TUTTI_MSCCL_SCRATCH)
        return program->gpus[rank].scratch_chunks;
    if (program->collective == TUTTI_CUSTOM)
        return buffer == TUTTI_MSCCL_INPUT ? program->gpus[rank].input_chunks
                                           : program->gpus[rank].output_chunks;
    /* The last block lies furthest into both buffers. */
    int64_t blocks = tutti_collective_block_count(program->collective, program->ranks);
    struct tutti_block last =
        tutti_collective_block(program->collective, program->ranks, program->root, blocks - 1);
    return ((buffer == TUTTI_MSCCL_INPUT ? last.input : last.output) + 1) * program->chunks;
}

int tutti_msccl_cell(const struct tutti_msccl_program *program, bool in_place, int rank,
                     struct tutti_msccl_place place)
{
    int inputs = tutti_msccl_buffer_chunks(program, rank, TUTTI_MSCCL_INPUT);
    int outputs = tutti_msccl_buffer_chunks(program, rank, TUTTI_MSCCL_OUTPUT);
    if (place.buffer == TUTTI_MSCCL_SCRATCH)
        return inputs + outputs + place.offset;
    if (!in_place)
        return (place.buffer == TUTTI_MSCCL_OUTPUT ? inputs : 0) + place.offset;
    bool is_smaller = place.buffer == TUTTI_MSCCL_INPUT ? inputs < outputs : outputs < inputs;
    return (is_smaller ? rank * program->chunks : 0) + place.offset;
}

int tutti_msccl_cell_count(const struct tutti_msccl_program *program, int rank)
{
    struct tutti_msccl_place end = {TUTTI_MSCCL_SCRATCH, program->gpus[rank].scratch_chunks};
    return tutti_msccl_cell(program, false, rank, end);
}

struct tutti_msccl_text tutti_msccl_describe(const struct tutti_msccl_program *program, int step)
{
    const struct tutti_msccl_step *it = &program->steps[step];
    int rank = program->blocks[it->block].rank;
    struct tutti_msccl_text out;
    snprintf(out.text, sizeof out.text, "line %d (gpu %d, block %d, step %d)", it->line, rank,
             it->block - program->gpus[rank].first_block, it->label);
    return out;
}
