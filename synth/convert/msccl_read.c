#include <limits.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "synth/convert/msccl_program.h"

#define MOST_GPUS 4096
#define MOST_BLOCKS_A_GPU 4096
#define MOST_CHANNELS 4096

struct reader {
    struct tutti_msccl_program *program;
    bool may_guess;
    int64_t cells, chunks_moved;
    struct tutti_error *err;
};

static enum tutti_status read_int(const struct reader *reader, const struct tutti_element *element,
                                  const char *attribute, int least, int most, int *value)
{
    return tutti_element_int(element, attribute, true, least, most, value, reader->err);
}

static enum tutti_status read_optional(const struct reader *reader,
                                       const struct tutti_element *element, const char *attribute,
                                       int least, int most, int *value)
{
    return tutti_element_int(element, attribute, false, least, most, value, reader->err);
}

/* Scratch that is too small is made larger, so that the run can say what the outputs would be. */
static enum tutti_status check_range(struct reader *reader, int line, int rank,
                                     struct tutti_msccl_place place, int count)
{
    struct tutti_msccl_program *program = reader->program;
    int size = tutti_msccl_buffer_chunks(program, rank, place.buffer);
    int64_t lacking = (int64_t)place.offset + count - size;
    if (place.offset >= 0 && lacking <= 0)
        return TUTTI_OK;
    bool can_grow = place.buffer == TUTTI_MSCCL_SCRATCH && place.offset >= 0 &&
                    reader->cells + lacking <= TUTTI_MSCCL_MAX_CELLS;
    if (!can_grow || !*program->overrun.message)
        tutti_error_set(can_grow ? &program->overrun : reader->err,
                        "line %d: offset %d and count %d are out of range for buffer '%c' of gpu "
                        "%d, which has %d chunks",
                        line, place.offset, count, TUTTI_MSCCL_BUFFER_LETTERS[place.buffer], rank,
                        size);
    if (!can_grow)
        return TUTTI_ERR_INVALID;
    program->gpus[rank].scratch_chunks += (int)lacking;
    reader->cells += lacking;
    return TUTTI_OK;
}

static enum tutti_status read_place(struct reader *reader, const struct tutti_element *element,
                                    const char *buffer_key, const char *offset_key,
                                    const struct tutti_msccl_step *step,
                                    struct tutti_msccl_place *place)
{
    static const char letters[] = TUTTI_MSCCL_BUFFER_LETTERS;
    const char *name = tutti_element_text(element, buffer_key);
    const char *letter = strlen(name) == 1 ? strchr(letters, *name) : NULL;
    if (!letter)
        return tutti_fail(reader->err, TUTTI_ERR_INPUT, "line %d: %s=\"%.40s\" is not i, o or s",
                          element->line, buffer_key, name);
    place->buffer = letter - letters;
    TUTTI_TRY(read_int(reader, element, offset_key, INT_MIN, INT_MAX, &place->offset));
    return check_range(reader, element->line, reader->program->blocks[step->block].rank, *place,
                       step->count);
}

static enum tutti_status read_op(const struct reader *reader, const struct tutti_element *element,
                                 const struct tutti_msccl_block *block, enum tutti_msccl_op *op)
{
    const char *type = tutti_element_text(element, "type");
    for (*op = 0; strcmp(type, tutti_msccl_opcodes[*op].name) != 0; ++*op)
        if (*op + 1 == TUTTI_MSCCL_OP_COUNT)
            return tutti_fail(reader->err, TUTTI_ERR_INPUT, "line %d: unknown step type '%.40s'",
                              element->line, type);
    const struct tutti_msccl_opcode *code = &tutti_msccl_opcodes[*op];
    if ((code->sends && block->send_peer == TUTTI_NONE) ||
        (code->receives && block->receive_peer == TUTTI_NONE))
        return tutti_fail(reader->err, TUTTI_ERR_INVALID,
                          "line %d: a step of type '%s' in a block that has no such peer",
                          element->line, type);
    return TUTTI_OK;
}

static enum tutti_status read_step(struct reader *reader, const struct tutti_element *element,
                                   int position)
{
    struct tutti_msccl_program *program = reader->program;
    struct tutti_msccl_block *block = &program->blocks[position];
    struct tutti_msccl_step *step = &program->steps[program->step_count];
    int least_label = block->step_count ? step[-1].label + 1 : 0, signals = 0;
    *step = (struct tutti_msccl_step){.count = 1,
                                      .block = position,
                                      .label = least_label,
                                      .wait_block = TUTTI_NONE,
                                      .wait_step = TUTTI_NONE,
                                      .at = TUTTI_NONE,
                                      .line = element->line};
    TUTTI_TRY(read_op(reader, element, block, &step->op));
    TUTTI_TRY(read_optional(reader, element, "s", 0, INT_MAX / 2, &step->label));
    /* Runtimes go by position, so a repeated number is no reason to refuse a file. */
    step->label = TUTTI_MAX(step->label, least_label);
    TUTTI_TRY(read_optional(reader, element, "cnt", 0, TUTTI_MSCCL_MAX_CELLS, &step->count));
    TUTTI_TRY(read_optional(reader, element, "depid", -1, INT_MAX, &step->wait_block));
    TUTTI_TRY(read_optional(reader, element, "deps", -1, INT_MAX, &step->wait_step));
    TUTTI_TRY(read_optional(reader, element, "hasdep", 0, 1, &signals));
    TUTTI_TRY(read_optional(reader, element, "at", 0, TUTTI_MAX_STEPS - 1, &step->at));
    step->signals = signals;

    const struct tutti_msccl_opcode *code = &tutti_msccl_opcodes[step->op];
    if (code->reads_source)
        TUTTI_TRY(read_place(reader, element, "srcbuf", "srcoff", step, &step->source));
    if (code->writes_target)
        TUTTI_TRY(read_place(reader, element, "dstbuf", "dstoff", step, &step->target));
    step->count = step->op == TUTTI_MSCCL_NOP ? 0 : step->count;
    if ((reader->chunks_moved += step->count) > TUTTI_MSCCL_MAX_CELLS)
        return tutti_fail(reader->err, TUTTI_ERR_INPUT,
                          "line %d: the steps move more than the limit of %d chunks", element->line,
                          TUTTI_MSCCL_MAX_CELLS);
    block->step_count++;
    program->step_count++;
    return TUTTI_OK;
}

static enum tutti_status read_block(struct reader *reader, const struct tutti_element *element,
                                    int rank)
{
    struct tutti_msccl_program *program = reader->program;
    int id, last_rank = program->ranks - 1;
    TUTTI_TRY(read_int(reader, element, "id", 0, program->gpus[rank].block_count - 1, &id));
    int position = program->gpus[rank].first_block + id;
    struct tutti_msccl_block *block = &program->blocks[position];
    if (block->rank != TUTTI_NONE)
        return tutti_fail(reader->err, TUTTI_ERR_INPUT, "line %d: a second block %d on gpu %d",
                          element->line, id, rank);
    *block = (struct tutti_msccl_block){.rank = rank, .first_step = program->step_count};
    TUTTI_TRY(read_int(reader, element, "send", -1, last_rank, &block->send_peer));
    TUTTI_TRY(read_int(reader, element, "recv", -1, last_rank, &block->receive_peer));
    TUTTI_TRY(read_optional(reader, element, "chan", -1, MOST_CHANNELS, &block->channel));
    if (block->send_peer == rank || block->receive_peer == rank)
        return tutti_fail(reader->err, TUTTI_ERR_INVALID, "line %d: gpu %d is its own peer",
                          element->line, rank);
    TUTTI_EACH_CHILD (child, element)
        if (tutti_element_is(child, "step"))
            TUTTI_TRY(read_step(reader, child, position));
    return TUTTI_OK;
}

static enum tutti_status read_copy(const struct reader *reader, const struct tutti_element *element,
                                   int rank)
{
    struct tutti_msccl_program *program = reader->program;
    struct tutti_msccl_copy *copy = &program->copies[program->copy_count++];
    int inputs = tutti_msccl_buffer_chunks(program, rank, TUTTI_MSCCL_INPUT);
    int outputs = tutti_msccl_buffer_chunks(program, rank, TUTTI_MSCCL_OUTPUT);
    copy->rank = rank;
    TUTTI_TRY(read_int(reader, element, "i_off", 0, inputs - 1, &copy->input));
    return read_int(reader, element, "o_off", 0, outputs - 1, &copy->output);
}

static enum tutti_status read_gpu(struct reader *reader, const struct tutti_element *element)
{
    struct tutti_msccl_program *program = reader->program;
    int rank;
    TUTTI_TRY(read_int(reader, element, "id", 0, program->ranks - 1, &rank));
    struct tutti_msccl_gpu *gpu = &program->gpus[rank];
    if (gpu->first_block != TUTTI_NONE)
        return tutti_fail(reader->err, TUTTI_ERR_INPUT, "line %d: a second gpu %d", element->line,
                          rank);
    *gpu = (struct tutti_msccl_gpu){program->block_count,
                                    .block_count = tutti_element_count(element, "tb")};
    if (program->collective == TUTTI_CUSTOM) {
        TUTTI_TRY(
            read_int(reader, element, "i_chunks", 0, TUTTI_MSCCL_MAX_CELLS, &gpu->input_chunks));
        TUTTI_TRY(
            read_int(reader, element, "o_chunks", 0, TUTTI_MSCCL_MAX_CELLS, &gpu->output_chunks));
    }
    program->block_count += gpu->block_count;
    TUTTI_TRY(
        read_optional(reader, element, "s_chunks", 0, TUTTI_MSCCL_MAX_CELLS, &gpu->scratch_chunks));
    if (gpu->block_count > MOST_BLOCKS_A_GPU ||
        (reader->cells += tutti_msccl_cell_count(program, rank)) > TUTTI_MSCCL_MAX_CELLS)
        return tutti_fail(
            reader->err, TUTTI_ERR_INPUT,
            "line %d: past the limit of %d blocks a gpu, or of %d chunks in all buffers",
            element->line, MOST_BLOCKS_A_GPU, TUTTI_MSCCL_MAX_CELLS);
    TUTTI_EACH_CHILD (child, element) {
        if (tutti_element_is(child, "tb"))
            TUTTI_TRY(read_block(reader, child, rank));
        else if (tutti_element_is(child, "copy"))
            TUTTI_TRY(read_copy(reader, child, rank));
    }
    return TUTTI_OK;
}

/* msccl-tools calls the rooted collectives "custom", and starts the name with the real one and its
 * parameters. MSCCLang's custom collectives have any name, such as "reduce-gather". */
static enum tutti_status read_collective(const struct reader *reader,
                                         const struct tutti_element *algo)
{
    struct tutti_msccl_program *program = reader->program;
    const char *stated = tutti_element_text(algo, "coll");
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(program->name, "(-"), program->name);
    bool is_vague = !*stated || !strcmp(stated, "custom");
    program->is_guessed = *stated && is_vague && program->name[strlen(word)] != '(';
    if ((reader->may_guess || !program->is_guessed) &&
        tutti_collective_parse(is_vague ? word : stated, &program->collective, NULL) == TUTTI_OK)
        return TUTTI_OK;
    program->is_guessed = false;
    program->collective = TUTTI_CUSTOM;
    if (*stated && is_vague)
        return TUTTI_OK;
    return tutti_fail(reader->err, TUTTI_ERR_INPUT,
                      "line %d: coll=\"%.40s\" is none of allreduce, allgather, reducescatter, "
                      "alltoall, broadcast, reduce, gather, scatter and custom",
                      algo->line, stated);
}

/* For gather and scatter the runtimes and the tools mean different buffers by nchunksperloop. */
static enum tutti_status read_chunks(const struct reader *reader, const struct tutti_element *algo)
{
    struct tutti_msccl_program *program = reader->program;
    int total = 0, blocks = tutti_collective_message_blocks(program->collective, program->ranks);
    TUTTI_TRY(read_int(reader, algo, "nchunksperloop", 1, TUTTI_MAX_CHUNKS, &total));
    TUTTI_EACH_CHILD (gpu, algo) {
        int size = 0;
        if (program->collective == TUTTI_GATHER || program->collective == TUTTI_SCATTER)
            TUTTI_TRY(read_optional(reader, gpu,
                                    program->collective == TUTTI_GATHER ? "o_chunks" : "i_chunks",
                                    0, TUTTI_MAX_CHUNKS, &size));
        total = TUTTI_MAX(total, size);
    }
    if (total % blocks)
        return tutti_fail(reader->err, TUTTI_ERR_INPUT,
                          "line %d: %d chunks do not divide among %d gpus", algo->line, total,
                          blocks);
    program->chunks = total / blocks;
    return TUTTI_OK;
}

static enum tutti_status read_bytes(const struct reader *reader, const struct tutti_element *algo,
                                    const char *attribute, int64_t *bytes)
{
    const char *text = tutti_element_text(algo, attribute);
    char *end;
    *bytes = *text ? strtoll(text, &end, 10) : -1;
    if (*text && (*end || *bytes < 0))
        return tutti_fail(reader->err, TUTTI_ERR_INPUT, "line %d: %s=\"%.40s\" is not a size",
                          algo->line, attribute, text);
    return TUTTI_OK;
}

static enum tutti_status read_heading(const struct reader *reader, const struct tutti_element *algo)
{
    struct tutti_msccl_program *program = reader->program;
    const char *name = tutti_element_text(algo, "name");
    snprintf(program->name, sizeof program->name, "%s", *name ? name : "imported");
    snprintf(program->protocol, sizeof program->protocol, "%s", tutti_element_text(algo, "proto"));
    int gpus = tutti_element_count(algo, "gpu"), in_place = 0;
    program->ranks = gpus;
    TUTTI_TRY(read_optional(reader, algo, "ngpus", 1, MOST_GPUS, &program->ranks));
    if (gpus != program->ranks || gpus == 0 || gpus > MOST_GPUS)
        return tutti_fail(reader->err, TUTTI_ERR_INPUT,
                          "line %d: there are %d <gpu> elements, and should be as many as ngpus "
                          "says, from 1 to %d",
                          algo->line, gpus, MOST_GPUS);
    TUTTI_TRY(read_optional(reader, algo, "inplace", 0, 1, &in_place));
    int out_of_place = 0;
    TUTTI_TRY(read_optional(reader, algo, "outofplace", 0, 1, &out_of_place));
    program->in_place = in_place;
    program->out_of_place = out_of_place || !in_place;
    TUTTI_TRY(read_bytes(reader, algo, "minBytes", &program->min_bytes));
    TUTTI_TRY(read_bytes(reader, algo, "maxBytes", &program->max_bytes));
    TUTTI_TRY(read_collective(reader, algo));
    if (program->collective == TUTTI_CUSTOM)
        return read_int(reader, algo, "nchunksperloop", 1, TUTTI_MAX_CHUNKS, &program->loop_chunks);
    return read_chunks(reader, algo);
}

static enum tutti_status allocate(struct tutti_msccl_program *program,
                                  const struct tutti_element *algo, struct tutti_error *err)
{
    int blocks = 0, steps = 0, copies = 0;
    for (const struct tutti_element *it = algo; it; it = tutti_element_following(it)) {
        blocks += tutti_element_is(it, "tb");
        steps += tutti_element_is(it, "step");
        copies += tutti_element_is(it, "copy");
    }
    program->gpus = tutti_array_create(program->ranks, sizeof *program->gpus);
    program->blocks = tutti_array_create(blocks, sizeof *program->blocks);
    program->steps = tutti_array_create(steps, sizeof *program->steps);
    program->copies = tutti_array_create(copies, sizeof *program->copies);
    if (!program->gpus || !program->blocks || !program->steps || !program->copies)
        return tutti_fail_memory(err, "reading MSCCL XML");
    for (int rank = 0; rank < program->ranks; rank++)
        program->gpus[rank].first_block = TUTTI_NONE;
    for (int block = 0; block < blocks; block++)
        program->blocks[block].rank = TUTTI_NONE;
    return TUTTI_OK;
}

/* The format has no root. msccl-tools puts it in the name; otherwise it is the rank that never
 * receives, or that never sends. */
static int infer_root(const struct tutti_msccl_program *program)
{
    const char *named = strstr(program->name, "root=");
    long root = named ? strtol(named + strlen("root="), NULL, 10) : TUTTI_NONE;
    if (root >= 0 && root < program->ranks)
        return (int)root;
    bool spreads = tutti_collective_starts_at_root(program->collective);
    bool is_ruled_out[MOST_GPUS] = {0};
    for (int i = 0; i < program->step_count; i++) {
        const struct tutti_msccl_opcode *code = &tutti_msccl_opcodes[program->steps[i].op];
        is_ruled_out[program->blocks[program->steps[i].block].rank] |=
            spreads ? code->receives : code->sends;
    }
    for (int rank = 0; rank < program->ranks; rank++)
        if (!is_ruled_out[rank])
            return rank;
    return 0;
}

enum tutti_status tutti_msccl_read(const struct tutti_element *algo, bool may_guess,
                                   struct tutti_msccl_program *program, struct tutti_error *err)
{
    *program = (struct tutti_msccl_program){0};
    struct reader reader = {.program = program, .may_guess = may_guess, .err = err};
    TUTTI_TRY(read_heading(&reader, algo));
    TUTTI_TRY(allocate(program, algo, err));
    TUTTI_EACH_CHILD (child, algo)
        if (tutti_element_is(child, "gpu"))
            TUTTI_TRY(read_gpu(&reader, child));
    if (!tutti_collective_has_root(program->collective))
        return TUTTI_OK;
    program->root = infer_root(program);
    return read_optional(&reader, algo, "root", 0, program->ranks - 1, &program->root);
}
