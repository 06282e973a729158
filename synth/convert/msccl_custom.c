#include "synth/convert/msccl_custom.h"

#include "ir/carriers.h"
#include "support/array.h"
#include "support/groups.h"
#include "support/sets.h"

/* What a cell holds, if not the number of one of the input cells that it was made from. */
enum { UNTOUCHED = -1, GARBAGE = -2 };

struct inference {
    struct tutti_msccl_program *program;
    int cell_count;
    int *first_cell; /* by rank */
    /* By cell. Inputs that were ever summed together are in one set, and are one chunk. */
    int *holds, *sets;
    bool *is_written;
    /* The ends, first by rank and place. `chunk` is at first the set. */
    struct tutti_msccl_end *ends;
    int end_count;
};

static int cell_of(const struct inference *inference, int rank, struct tutti_msccl_place place)
{
    return inference->first_cell[rank] + tutti_msccl_cell(inference->program, false, rank, place);
}

static int sum_of(struct inference *inference, int a, int b)
{
    if (a < 0 || b < 0)
        return GARBAGE;
    tutti_sets_join(inference->sets, a, b);
    return a;
}

/* `sent` and `received` are the step's messages. */
static void trace_step(struct inference *inference, const struct tutti_msccl_step *step, int *sent,
                       const int *received)
{
    const struct tutti_msccl_opcode *code = &tutti_msccl_opcodes[step->op];
    int rank = inference->program->blocks[step->block].rank, *holds = inference->holds;
    int source = cell_of(inference, rank, step->source),
        target = cell_of(inference, rank, step->target);
    for (int i = 0; i < step->count; i++) {
        int value = code->reads_source ? holds[source + i] : GARBAGE;
        if (code->reads_target)
            value = sum_of(inference, holds[target + i], value);
        if (code->receives)
            value = code->reads_source ? sum_of(inference, value, received[i]) : received[i];
        sent[i] = value;
        if (code->writes_target) {
            holds[target + i] = value;
            inference->is_written[target + i] = true;
        }
    }
}

static enum tutti_status trace(struct inference *inference, const struct tutti_msccl_order *order,
                               struct tutti_error *err)
{
    const struct tutti_msccl_program *program = inference->program;
    int *first = tutti_array_create(program->step_count + 1, sizeof *first);
    for (int step = 0; first && step < program->step_count; step++)
        first[step + 1] = first[step] + program->steps[step].count;
    int *messages = first ? tutti_array_create(first[program->step_count], sizeof *messages) : NULL;
    tutti_sets_reset(inference->sets, inference->cell_count);
    for (int rank = 0, cell = 0; rank < program->ranks; rank++)
        for (int offset = 0; cell < inference->first_cell[rank + 1]; offset++, cell++)
            inference->holds[cell] = offset < program->gpus[rank].input_chunks ? cell : UNTOUCHED;
    for (const struct tutti_msccl_copy *copy = program->copies;
         copy < program->copies + program->copy_count; copy++) {
        int output = cell_of(inference, copy->rank,
                             (struct tutti_msccl_place){TUTTI_MSCCL_OUTPUT, copy->output});
        inference->holds[output] = inference->first_cell[copy->rank] + copy->input;
        inference->is_written[output] = true;
    }
    for (int i = 0; messages && i < program->step_count; i++) {
        int step = order->sequence[i];
        bool receives = tutti_msccl_opcodes[program->steps[step].op].receives;
        trace_step(inference, &program->steps[step], messages + first[step],
                   messages + first[receives ? order->sender[step] : step]);
    }
    enum tutti_status status = messages ? TUTTI_OK : tutti_fail_memory(err, "running MSCCL XML");
    free(first);
    free(messages);
    return status;
}

static enum tutti_status list_results(struct inference *inference, enum tutti_msccl_buffer buffer,
                                      struct tutti_error *err)
{
    for (int rank = 0; rank < inference->program->ranks; rank++)
        for (int offset = 0; offset < tutti_msccl_buffer_chunks(inference->program, rank, buffer);
             offset++) {
            struct tutti_msccl_place place = {buffer, offset};
            int cell = cell_of(inference, rank, place);
            if (!inference->is_written[cell])
                continue;
            if (inference->holds[cell] < 0)
                return tutti_fail(
                    err, TUTTI_ERR_INVALID,
                    "output chunk %d of rank %d comes from memory that is never written", offset,
                    rank);
            inference->ends[inference->end_count++] = (struct tutti_msccl_end){
                tutti_sets_find(inference->sets, inference->holds[cell]), rank, place, true};
        }
    return TUTTI_OK;
}

/* A program that works in place may know only the input buffer. Inputs that reach no result belong
 * to no block. */
static enum tutti_status list_ends(struct inference *inference, struct tutti_error *err)
{
    const struct tutti_msccl_program *program = inference->program;
    TUTTI_TRY(list_results(inference, TUTTI_MSCCL_OUTPUT, err));
    if (inference->end_count == 0 && program->in_place)
        TUTTI_TRY(list_results(inference, TUTTI_MSCCL_INPUT, err));
    if (inference->end_count == 0)
        return tutti_fail(err, TUTTI_ERR_INVALID, "it writes no output");
    bool *is_used = inference->is_written;
    for (int cell = 0; cell < inference->cell_count; cell++)
        is_used[cell] = false;
    for (int i = 0; i < inference->end_count; i++)
        is_used[inference->ends[i].chunk] = true;
    for (int rank = 0; rank < program->ranks; rank++)
        for (int offset = 0; offset < program->gpus[rank].input_chunks; offset++) {
            int set = tutti_sets_find(inference->sets, inference->first_cell[rank] + offset);
            if (is_used[set])
                inference->ends[inference->end_count++] =
                    (struct tutti_msccl_end){set, rank, {TUTTI_MSCCL_INPUT, offset}, false};
        }
    return TUTTI_OK;
}

static bool share_buffer(const struct tutti_msccl_end *a, const struct tutti_msccl_end *b)
{
    return a->rank == b->rank && a->is_result == b->is_result;
}

/* The ends of each set, as positions in the inference's. */
struct grouping {
    int *start, *members;
    int *
        waits; /* by set: the ends that come before one of its own in some buffer; -1 once placed */
    int *ready; /* a stack of the sets that wait for none */
    int ready_count;
};

static void place_set(struct inference *inference, struct grouping *grouping, int set, int chunk)
{
    struct tutti_msccl_program *program = inference->program;
    grouping->waits[set] = -1;
    for (int at = grouping->start[set]; at < grouping->start[set + 1]; at++) {
        const struct tutti_msccl_end *end = &inference->ends[grouping->members[at]];
        program->ends[program->end_count] = *end;
        program->ends[program->end_count++].chunk = chunk;
        if (end + 1 < inference->ends + inference->end_count && share_buffer(end, end + 1) &&
            grouping->waits[end[1].chunk] > 0 && --grouping->waits[end[1].chunk] == 0)
            grouping->ready[grouping->ready_count++] = end[1].chunk;
    }
}

/* A list's buffers are in the order of its blocks, so this sorts the chunks topologically by their
 * order in every buffer. With a stack, neighbours stay together and can become one block. */
static void number_chunks(struct inference *inference, struct grouping *grouping)
{
    const struct tutti_msccl_end *ends = inference->ends;
    struct tutti_msccl_program *program = inference->program;
    for (int i = 0; i < inference->end_count; i++) {
        bool follows = i > 0 && share_buffer(&ends[i - 1], &ends[i]);
        grouping->start[ends[i].chunk + 1]++;
        grouping->waits[ends[i].chunk] += follows;
        program->is_rearranged |=
            ends[i].place.offset != (follows ? ends[i - 1].place.offset + 1 : 0);
    }
    tutti_groups_open(grouping->start, inference->cell_count);
    for (int i = 0; i < inference->end_count; i++)
        grouping->members[tutti_groups_place(grouping->start, ends[i].chunk)] = i;
    for (int set = inference->cell_count - 1; set >= 0; set--)
        if (grouping->start[set] < grouping->start[set + 1] && grouping->waits[set] == 0)
            grouping->ready[grouping->ready_count++] = set;
    for (int chunk = 0, next = 0; program->end_count < inference->end_count; chunk++) {
        while (grouping->ready_count == 0 && grouping->waits[next] <= 0)
            next++;
        program->is_rearranged |= grouping->ready_count == 0;
        place_set(inference, grouping,
                  grouping->ready_count ? grouping->ready[--grouping->ready_count] : next, chunk);
    }
}

/* Reads the sets of the chunk whose ends start at *at, results first, and moves past them. */
static enum tutti_status read_chunk(const struct tutti_msccl_program *program, int *at, int *ranks,
                                    struct tutti_listed_block *block, struct tutti_error *err)
{
    const struct tutti_msccl_end *first = &program->ends[*at], *end = first;
    *block = (struct tutti_listed_block){TUTTI_MSCCL_CHUNK_BYTES, .receivers.ranks = ranks + *at};
    for (; *at < program->end_count && end->chunk == first->chunk; ++*at, end++) {
        if (end > first && share_buffer(end - 1, end))
            return tutti_fail(
                err, TUTTI_ERR_INPUT,
                "%s chunks %d and %d of rank %d %s, which a list of blocks cannot say",
                end->is_result ? "output" : "input", end[-1].place.offset, end->place.offset,
                end->rank, end->is_result ? "are made of the same input" : "go into one sum");
        ranks[*at] = end->rank;
        ++*(end->is_result ? &block->receivers.count : &block->contributors.count);
    }
    block->contributors.ranks = block->receivers.ranks + block->receivers.count;
    return TUTTI_OK;
}

/* `ranks` has room for every end. */
static enum tutti_status list_blocks(struct tutti_msccl_program *program, int *ranks,
                                     struct tutti_error *err)
{
    struct tutti_listed_block run, next;
    int at = 0;
    TUTTI_TRY(tutti_block_list_create(program->name, program->ranks, &program->list, err));
    TUTTI_TRY(read_chunk(program, &at, ranks, &run, err));
    while (at < program->end_count) {
        TUTTI_TRY(read_chunk(program, &at, ranks, &next, err));
        if (tutti_blocks_are_alike(&run, &next))
            next.bytes += run.bytes;
        else
            TUTTI_TRY(tutti_block_list_add(program->list, &run, err));
        run = next;
    }
    TUTTI_TRY(tutti_block_list_add(program->list, &run, err));
    program->chunks = (int)(program->list->largest_bytes / TUTTI_MSCCL_CHUNK_BYTES);
    return TUTTI_OK;
}

static enum tutti_status arrange(struct inference *inference, struct tutti_error *err)
{
    struct tutti_msccl_program *program = inference->program;
    size_t cells = inference->cell_count;
    int *scratch = tutti_array_create(3 * cells + 1 + inference->end_count, sizeof *scratch);
    program->ends = tutti_array_create(inference->end_count, sizeof *program->ends);
    enum tutti_status status = tutti_fail_memory(err, "listing blocks");
    if (scratch && program->ends) {
        struct grouping grouping = {.waits = scratch,
                                    .ready = scratch + cells,
                                    .start = scratch + 2 * cells,
                                    .members = scratch + 3 * cells + 1};
        number_chunks(inference, &grouping);
        status = list_blocks(program, grouping.members, err);
    }
    free(scratch);
    return status;
}

static enum tutti_status infer(struct inference *inference, const struct tutti_msccl_order *order,
                               struct tutti_error *err)
{
    const struct tutti_msccl_program *program = inference->program;
    int *first = inference->first_cell = tutti_array_create(program->ranks + 1, sizeof *first);
    if (!first)
        return tutti_fail_memory(err, "running MSCCL XML");
    for (int rank = 0; rank < program->ranks; rank++)
        first[rank + 1] = first[rank] + tutti_msccl_cell_count(program, rank);
    size_t cells = inference->cell_count = first[program->ranks];
    inference->holds = tutti_array_create(2 * cells, sizeof *inference->holds);
    inference->is_written = tutti_array_create(cells, sizeof *inference->is_written);
    inference->ends = tutti_array_create(2 * cells, sizeof *inference->ends);
    if (!inference->holds || !inference->is_written || !inference->ends)
        return tutti_fail_memory(err, "running MSCCL XML");
    inference->sets = inference->holds + cells;
    TUTTI_TRY(trace(inference, order, err));
    TUTTI_TRY(list_ends(inference, err));
    return arrange(inference, err);
}

enum tutti_status tutti_msccl_infer_collective(struct tutti_msccl_program *program,
                                               struct tutti_msccl_fifo fifo,
                                               struct tutti_error *err)
{
    struct inference inference = {.program = program};
    struct tutti_msccl_order order;
    enum tutti_status status = tutti_msccl_order_find(program, fifo, &order, err);
    if (status == TUTTI_OK)
        status = infer(&inference, &order, err);
    tutti_msccl_order_free(&order);
    free(inference.first_cell);
    free(inference.holds);
    free(inference.is_written);
    free(inference.ends);
    return status;
}
