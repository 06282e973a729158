#include <inttypes.h>
#include <string.h>

#include "support/array.h"
#include "support/file.h"
#include "support/text.h"
#include "synth/convert/msccl_run.h"
#include "synth/convert/msccl_runtimes.h"

/* The runtimes refuse a count of 72, keep offsets in 16 bits and names in 63 bytes. */
#define MOST_COUNT 71
#define MOST_BUFFER_CHUNKS 32768
#define MOST_NAME_BYTES 63

struct document {
    struct tutti_msccl_program program;
    const struct tutti_msccl_target *runtime;
};

static int count_channels(const struct tutti_msccl_program *program)
{
    int channels = 1;
    for (int block = 0; block < program->block_count; block++)
        channels = TUTTI_MAX(channels, program->blocks[block].channel + 1);
    return channels;
}

static void write_step(FILE *stream, const struct tutti_msccl_step *step)
{
    fprintf(
        stream,
        "      <step s=\"%d\" type=\"%s\" srcbuf=\"%c\" srcoff=\"%d\" dstbuf=\"%c\" dstoff=\"%d\" "
        "cnt=\"%d\" depid=\"%d\" deps=\"%d\" hasdep=\"%d\"",
        step->label, tutti_msccl_opcodes[step->op].name,
        TUTTI_MSCCL_BUFFER_LETTERS[step->source.buffer], step->source.offset,
        TUTTI_MSCCL_BUFFER_LETTERS[step->target.buffer], step->target.offset, step->count,
        step->wait_block, step->wait_step, step->signals);
    if (step->at != TUTTI_NONE)
        fprintf(stream, " at=\"%d\"", step->at);
    fputs("/>\n", stream);
}

static void write_gpu(FILE *stream, const struct tutti_msccl_program *program, int rank)
{
    const struct tutti_msccl_gpu *gpu = &program->gpus[rank];
    fprintf(stream, "  <gpu id=\"%d\" i_chunks=\"%d\" o_chunks=\"%d\" s_chunks=\"%d\">\n", rank,
            tutti_msccl_buffer_chunks(program, rank, TUTTI_MSCCL_INPUT),
            tutti_msccl_buffer_chunks(program, rank, TUTTI_MSCCL_OUTPUT), gpu->scratch_chunks);
    for (int id = 0; id < gpu->block_count; id++) {
        const struct tutti_msccl_block *block = &program->blocks[gpu->first_block + id];
        fprintf(stream, "    <tb id=\"%d\" send=\"%d\" recv=\"%d\" chan=\"%d\">\n", id,
                block->send_peer, block->receive_peer, block->channel);
        for (int step = 0; step < block->step_count; step++)
            write_step(stream, &program->steps[block->first_step + step]);
        fputs("    </tb>\n", stream);
    }
    fputs("  </gpu>\n", stream);
}

/* With no XML declaration, which the runtimes' own parser cannot read. */
static enum tutti_status write_document(FILE *stream, const void *content, struct tutti_error *err)
{
    (void)err;
    const struct document *document = content;
    const struct tutti_msccl_program *program = &document->program;
    fprintf(stream,
            "<algo name=\"%s\" proto=\"%s\" nchannels=\"%d\" nchunksperloop=\"%d\" ngpus=\"%d\" "
            "coll=\"%s\" inplace=\"%d\" outofplace=\"%d\" minBytes=\"%" PRId64
            "\" maxBytes=\"%" PRId64 "\"",
            program->name, program->protocol, count_channels(program),
            tutti_msccl_loop_chunks(program), program->ranks,
            program->collective == TUTTI_REDUCESCATTER ? document->runtime->reducescatter
                                                       : tutti_collective_name(program->collective),
            program->in_place, program->out_of_place, program->min_bytes, program->max_bytes);
    if (tutti_collective_has_root(program->collective))
        fprintf(stream, " root=\"%d\"", program->root);
    fputs(">\n", stream);
    for (int rank = 0; rank < program->ranks; rank++)
        write_gpu(stream, program, rank);
    fputs("</algo>\n", stream);
    return TUTTI_OK;
}

static enum tutti_status check_exportable(const struct tutti_algorithm *algorithm,
                                          const struct tutti_msccl_options *options,
                                          struct tutti_error *err)
{
    const struct tutti_node *nodes = algorithm->topology->nodes;
    enum tutti_collective collective = algorithm->collective;
    if (!tutti_msccl_targets[options->runtime].has_gather &&
        (collective == TUTTI_GATHER || collective == TUTTI_SCATTER))
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "it has no %s",
                          tutti_collective_name(collective));
    if (tutti_collective_has_root(collective) && !options->has_fixed_root)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "it uses a %s's file whatever the call's root, and gives wrong data for "
                          "any but %d; add --fixed-root if every such call has that root",
                          tutti_collective_name(collective), algorithm->root);
    for (int step = 0; step < algorithm->step_count; step++) {
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++) {
            const struct tutti_node *node = &nodes[algorithm->steps[step].sends[i].destination];
            if (node->kind != TUTTI_NODE_RANK)
                return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                                  "step %d sends to the %s '%s', and the XML knows only GPUs", step,
                                  tutti_node_kind_names[node->kind], node->name);
        }
    }
    return TUTTI_OK;
}

/* Names are cut to whole characters, and escaped so that they stay text. */
static void escape_name(const char *name, char *out)
{
    for (size_t used = 0; *name;) {
        size_t length = 1;
        while ((name[length] & 0xc0) == 0x80)
            length++;
        char character[8];
        if (strchr("<>&\"'", *name))
            snprintf(character, sizeof character, "&#%d;", *name);
        else
            snprintf(character, sizeof character, "%.*s", (int)length, name);
        if (used + strlen(character) > MOST_NAME_BYTES)
            return;
        used = stpcpy(out + used, character) - out;
        name += length;
    }
}

/* The runtimes fuse neighbouring reductions into one chunk, with the last one's count, in another
 * order, and past the end of an array of 16. They never fuse across a step that signals. */
static void keep_reductions_apart(struct tutti_msccl_program *program)
{
    for (int i = 1; i < program->step_count; i++) {
        struct tutti_msccl_step *a = &program->steps[i - 1], *b = a + 1;
        a->signals |= a->op == TUTTI_MSCCL_REDUCE && b->op == TUTTI_MSCCL_REDUCE &&
                      a->block == b->block && a->target.buffer == b->target.buffer &&
                      a->target.offset == b->target.offset;
    }
}

static enum tutti_status check_offsets(const struct tutti_msccl_program *program,
                                       struct tutti_error *err)
{
    for (int rank = 0; rank < program->ranks; rank++)
        for (int buffer = TUTTI_MSCCL_INPUT; buffer <= TUTTI_MSCCL_SCRATCH; buffer++)
            if (tutti_msccl_buffer_chunks(program, rank, buffer) > MOST_BUFFER_CHUNKS)
                return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                                  "it exceeds the limit of %d chunks in a buffer",
                                  MOST_BUFFER_CHUNKS);
    return TUTTI_OK;
}

static enum tutti_status lay_out(const struct tutti_algorithm *algorithm, int channels,
                                 struct document *document, struct tutti_error *err)
{
    struct tutti_msccl_program *program = &document->program;
    struct tutti_msccl_limits limits = document->runtime->limits;
    int share = (algorithm->chunks - 1) / TUTTI_MAX(channels, 1) + 1;
    int most_tasks =
        TUTTI_MIN(program->ranks * limits.blocks * limits.steps_a_block, TUTTI_MSCCL_MAX_CELLS);
    struct tutti_msccl_plan plan;
    enum tutti_status status = tutti_msccl_plan_make(algorithm, TUTTI_MIN(share, MOST_COUNT),
                                                     most_tasks, program, &plan, err);
    if (status == TUTTI_ERR_UNSUPPORTED)
        tutti_error_set(err, "it exceeds the limit of %d thread blocks of %d steps on a GPU",
                        limits.blocks, limits.steps_a_block);
    if (status == TUTTI_OK)
        status = check_offsets(program, err);
    if (status == TUTTI_OK)
        status = tutti_msccl_assign_blocks(&plan, limits, channels, program, err);
    tutti_msccl_plan_free(&plan);
    return status;
}

/* Checks what we write by running it symbolically, as the importer does, with the smallest FIFOs
 * that there can be. */
static enum tutti_status check_program(const struct tutti_msccl_program *program,
                                       struct tutti_error *err)
{
    int64_t cells = 0, moved = 0;
    for (int rank = 0; rank < program->ranks; rank++)
        cells += tutti_msccl_cell_count(program, rank);
    for (int step = 0; step < program->step_count; step++)
        moved += program->steps[step].count;
    if (TUTTI_MAX(cells, moved) > TUTTI_MSCCL_MAX_CELLS)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "it exceeds our own limit of %d chunks, held or moved, for checking it",
                          TUTTI_MSCCL_MAX_CELLS);
    struct tutti_msccl_values values;
    enum tutti_status status =
        tutti_msccl_run(program, (struct tutti_msccl_fifo){1, 1}, &values, err);
    if (status == TUTTI_OK && values.orders_differ)
        status = tutti_fail(err, TUTTI_ERR_INVALID, "its ranks add in different orders");
    tutti_msccl_values_free(&values);
    if (status == TUTTI_ERR_INVALID)
        tutti_error_prefix(err, "the XML that we made is wrong");
    return status == TUTTI_ERR_INVALID ? TUTTI_ERR_INTERNAL : status;
}

static void summarize(const struct document *document, struct tutti_export_summary *summary)
{
    const struct tutti_msccl_program *program = &document->program;
    int blocks = 0, steps = 0;
    for (int rank = 0; rank < program->ranks; rank++)
        blocks = TUTTI_MAX(blocks, program->gpus[rank].block_count);
    for (int block = 0; block < program->block_count; block++)
        steps = TUTTI_MAX(steps, program->blocks[block].step_count);
    snprintf(summary->text, sizeof summary->text,
             "for %s, %s, from %s to %s bytes%s; channels %d, blocks a GPU %d, steps a block %d",
             document->runtime->name, program->protocol,
             tutti_size_format((double)program->min_bytes).text,
             program->max_bytes ? tutti_size_format((double)program->max_bytes).text
                                : "any number of",
             !program->out_of_place ? ", in place only"
             : !program->in_place   ? ", out of place only"
                                    : "",
             count_channels(program), blocks, steps);
}

static enum tutti_status export_document(const struct tutti_algorithm *algorithm,
                                         const struct tutti_msccl_options *options,
                                         struct document *document, struct tutti_error *err)
{
    struct tutti_msccl_program *program = &document->program;
    program->gpus = tutti_array_create(program->ranks, sizeof *program->gpus);
    if (!program->gpus)
        return tutti_fail_memory(err, "exporting");
    TUTTI_TRY(check_exportable(algorithm, options, err));
    TUTTI_TRY(check_offsets(program, err));
    TUTTI_TRY(lay_out(algorithm, options->channels, document, err));
    keep_reductions_apart(program);
    escape_name(algorithm->name, program->name);
    TUTTI_TRY(tutti_msccl_choose_sizes(algorithm, options, program, err));
    TUTTI_TRY(check_program(program, err));
    program->in_place &= !options->is_out_of_place;
    program->out_of_place = !program->in_place || !document->runtime->has_one_placement;
    return TUTTI_OK;
}

enum tutti_status tutti_msccl_export(const struct tutti_algorithm *algorithm,
                                     const struct tutti_msccl_options *options, const char *path,
                                     struct tutti_export_summary *summary, struct tutti_error *err)
{
    TUTTI_TRY(
        tutti_collective_require_named(algorithm->collective, "the export to MSCCL XML", err));
    /* In place an alltoall would overwrite chunks that it has yet to send. */
    struct document document = {.program = {.collective = algorithm->collective,
                                            .ranks = algorithm->topology->rank_count,
                                            .root = algorithm->root,
                                            .chunks = algorithm->chunks,
                                            .in_place = algorithm->collective != TUTTI_ALLTOALL,
                                            .out_of_place = true},
                                .runtime = &tutti_msccl_targets[options->runtime]};
    enum tutti_status status = export_document(algorithm, options, &document, err);
    if (status == TUTTI_ERR_UNSUPPORTED)
        tutti_error_prefix(err, "%s cannot run this", document.runtime->name);
    if (status == TUTTI_OK) {
        summarize(&document, summary);
        status = tutti_file_write(path, write_document, &document, err);
    }
    tutti_msccl_free(&document.program);
    return status;
}
