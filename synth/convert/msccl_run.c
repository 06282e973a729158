#include "synth/convert/msccl_run.h"

#include <limits.h>
#include <string.h>

#include "support/array.h"
#include "support/random.h"
#include "synth/convert/msccl_order.h"

#define MOST_VALUES (1 << 23)
#define MOST_SET_WORDS (1 << 24)

/* The value of memory that nothing has written. */
#define UNWRITTEN 0

struct runner {
    const struct tutti_msccl_program *program;
    const struct tutti_msccl_order *order;
    struct tutti_msccl_values *values;
    bool in_place;
    int *first_cell, *cells;       /* by rank; then the value in each */
    int *first_message, *messages; /* by step; then the values that it sent */
    bool *is_idle;                 /* by step */
    enum tutti_status status;
    struct tutti_error *err;
};

static uint64_t *set_of(const struct tutti_msccl_values *values, int set)
{
    return values->sets + (size_t)set * values->set_words;
}

bool tutti_msccl_value_within(const struct tutti_msccl_values *values, int part, int whole)
{
    const uint64_t *inner = set_of(values, values->items[part].set);
    const uint64_t *outer = set_of(values, values->items[whole].set);
    for (int word = 0; word < values->set_words; word++)
        if (inner[word] & ~outer[word])
            return false;
    return true;
}

/* The lowest rank in both values, or with `absent` the lowest in neither. Else TUTTI_NONE. */
static int first_rank(const struct tutti_msccl_values *values, int a, int b, bool absent)
{
    const uint64_t *left = set_of(values, values->items[a].set);
    const uint64_t *right = set_of(values, values->items[b].set);
    for (int word = 0; word < values->set_words; word++) {
        uint64_t bits = absent ? ~(left[word] | right[word]) : left[word] & right[word];
        if (bits)
            return word * 64 + __builtin_ctzll(bits);
    }
    return TUTTI_NONE;
}

static bool make_room(struct runner *runner)
{
    struct tutti_msccl_values *values = runner->values;
    size_t words = (values->set_count + 1) * values->set_words;
    if (runner->status != TUTTI_OK)
        return false;
    if (values->count == MOST_VALUES || words > MOST_SET_WORDS)
        runner->status = tutti_fail(runner->err, TUTTI_ERR_INPUT,
                                    "past the limit of %d values, or of %d sums at this many ranks",
                                    MOST_VALUES, MOST_SET_WORDS / values->set_words);
    else if (!TUTTI_RESERVE(values->items, values->capacity, values->count + 1) ||
             !TUTTI_RESERVE(values->sets, values->set_capacity, words))
        runner->status = tutti_fail_memory(runner->err, "running MSCCL XML");
    return runner->status == TUTTI_OK;
}

static int add_value(struct runner *runner, struct tutti_msccl_value value)
{
    if (!make_room(runner))
        return UNWRITTEN;
    runner->values->items[runner->values->count] = value;
    return (int)runner->values->count++;
}

static bool is_sound(const struct runner *runner, int value)
{
    return runner->values->items[value].kind >= TUTTI_MSCCL_VALUE_INPUT;
}

/* An invalid value is an error only once it reaches an output. A sum with one is that same value,
 * so that the message can name the first cause. */
static int add_sum(struct runner *runner, int left, int right, int step)
{
    if (!is_sound(runner, left) || !is_sound(runner, right) || !make_room(runner))
        return is_sound(runner, left) ? right : left;
    struct tutti_msccl_values *values = runner->values;
    struct tutti_msccl_value a = values->items[left], b = values->items[right];
    struct tutti_msccl_value sum = {
        TUTTI_MSCCL_VALUE_SUM, a.chunk, a.rank, left, right, step, .set = 0};
    if (a.chunk != b.chunk || first_rank(values, left, right, false) != TUTTI_NONE) {
        sum.kind = a.chunk != b.chunk ? TUTTI_MSCCL_VALUE_MIXED : TUTTI_MSCCL_VALUE_DOUBLED;
        return add_value(runner, sum);
    }
    sum.set = (int)values->set_count++;
    sum.contributor_count = a.contributor_count + b.contributor_count;
    sum.shape = tutti_mix(a.shape + b.shape);
    for (int word = 0; word < values->set_words; word++)
        set_of(values, sum.set)[word] = set_of(values, a.set)[word] | set_of(values, b.set)[word];
    return add_value(runner, sum);
}

static int add_received(struct runner *runner, int sent, int rank, int step)
{
    if (!is_sound(runner, sent))
        return sent;
    struct tutti_msccl_value value = runner->values->items[sent];
    value.kind = TUTTI_MSCCL_VALUE_RECEIVED;
    value.rank = rank;
    value.left = sent;
    value.step = step;
    return add_value(runner, value);
}

static int *cell_at(const struct runner *runner, int rank, enum tutti_msccl_buffer buffer,
                    int offset)
{
    struct tutti_msccl_place place = {buffer, offset};
    return &runner->cells[runner->first_cell[rank] +
                          tutti_msccl_cell(runner->program, runner->in_place, rank, place)];
}

static bool are_equal(const struct runner *runner, int a, int b)
{
    const struct tutti_msccl_value *items = runner->values->items;
    return is_sound(runner, a) && is_sound(runner, b) && items[a].chunk == items[b].chunk &&
           items[a].shape == items[b].shape;
}

static void run_step(struct runner *runner, int step)
{
    const struct tutti_msccl_step *it = &runner->program->steps[step];
    const struct tutti_msccl_opcode *code = &tutti_msccl_opcodes[it->op];
    int rank = runner->program->blocks[it->block].rank;
    int *source = cell_at(runner, rank, it->source.buffer, it->source.offset);
    int *target = cell_at(runner, rank, it->target.buffer, it->target.offset);
    runner->is_idle[step] = true;
    for (int i = 0; i < it->count && runner->status == TUTTI_OK; i++) {
        int value = code->reads_source ? source[i] : TUTTI_NONE;
        if (code->reads_target)
            value = add_sum(runner, target[i], value, step);
        if (code->receives) {
            int sent = runner->messages[runner->first_message[runner->order->sender[step]] + i];
            int received = add_received(runner, sent, rank, step);
            value = code->reads_source ? add_sum(runner, value, received, step) : received;
        }
        if (code->sends)
            runner->messages[runner->first_message[step] + i] = value;
        if (code->writes_target && !are_equal(runner, target[i], value)) {
            target[i] = value;
            runner->is_idle[step] = false;
        }
    }
}

static int first_of(int rank_or_every)
{
    return rank_or_every == TUTTI_EVERY_RANK ? 0 : rank_or_every;
}

static int end_of(const struct tutti_msccl_program *program, int rank_or_every)
{
    return rank_or_every == TUTTI_EVERY_RANK ? program->ranks : rank_or_every + 1;
}

/* Set r holds rank r alone. */
static void add_input(struct runner *runner, int chunk, int rank, int offset)
{
    *cell_at(runner, rank, TUTTI_MSCCL_INPUT, offset) = add_value(
        runner, (struct tutti_msccl_value){TUTTI_MSCCL_VALUE_INPUT, chunk, rank, .set = rank,
                                           .contributor_count = 1, .shape = tutti_mix(rank + 1)});
}

static void fill_inputs(struct runner *runner)
{
    const struct tutti_msccl_program *program = runner->program;
    struct tutti_msccl_values *values = runner->values;
    values->count = values->set_count = 0;
    add_value(runner, (struct tutti_msccl_value){.kind = TUTTI_MSCCL_VALUE_UNWRITTEN});
    for (int rank = 0; rank < program->ranks && make_room(runner); rank++)
        set_of(values, (int)values->set_count++)[rank / 64] = UINT64_C(1) << rank % 64;
    memset(runner->cells, 0, runner->first_cell[program->ranks] * sizeof *runner->cells);

    for (const struct tutti_msccl_end *end = program->ends;
         program->list && end < program->ends + program->end_count; end++)
        if (!end->is_result)
            add_input(runner, end->chunk, end->rank, end->place.offset);
    for (int chunk = 0; !program->list && chunk < tutti_msccl_chunk_count(program); chunk++) {
        struct tutti_block block = tutti_msccl_block_of(program, chunk);
        int offset = block.input * program->chunks + chunk % program->chunks;
        for (int rank = first_of(block.source); rank < end_of(program, block.source); rank++)
            add_input(runner, chunk, rank, offset);
    }
    for (int i = 0; i < program->copy_count; i++) {
        const struct tutti_msccl_copy *copy = &program->copies[i];
        *cell_at(runner, copy->rank, TUTTI_MSCCL_OUTPUT, copy->output) =
            *cell_at(runner, copy->rank, TUTTI_MSCCL_INPUT, copy->input);
    }
}

static struct tutti_msccl_text name_input(const struct runner *runner, int chunk)
{
    struct tutti_block block = tutti_msccl_block_of(runner->program, chunk);
    int offset = block.input * runner->program->chunks + chunk % runner->program->chunks;
    struct tutti_msccl_text out;
    if (block.source == TUTTI_EVERY_RANK)
        snprintf(out.text, sizeof out.text, "input chunk %d", offset);
    else
        snprintf(out.text, sizeof out.text, "input chunk %d of rank %d", offset, block.source);
    return out;
}

static void explain(const struct runner *runner, int value, int wanted_chunk)
{
    const struct tutti_msccl_values *values = runner->values;
    const struct tutti_msccl_value *it = &values->items[value];
    if (it->kind == TUTTI_MSCCL_VALUE_UNWRITTEN)
        tutti_error_set(runner->err, "it is never written, or comes from memory that is not");
    else if (it->kind == TUTTI_MSCCL_VALUE_MIXED)
        tutti_error_set(runner->err, "%s sums %s and %s",
                        tutti_msccl_describe(runner->program, it->step).text,
                        name_input(runner, it->chunk).text,
                        name_input(runner, values->items[it->right].chunk).text);
    else if (it->kind == TUTTI_MSCCL_VALUE_DOUBLED)
        tutti_error_set(runner->err, "the contribution of rank %d is counted twice at %s",
                        first_rank(values, it->left, it->right, false),
                        tutti_msccl_describe(runner->program, it->step).text);
    else if (it->chunk != wanted_chunk)
        tutti_error_set(runner->err, "it holds %s, and should hold %s",
                        name_input(runner, it->chunk).text, name_input(runner, wanted_chunk).text);
    else
        tutti_error_set(runner->err, "it lacks the contribution of rank %d",
                        first_rank(values, value, value, true));
}

static enum tutti_status check_outputs(const struct runner *runner)
{
    const struct tutti_msccl_program *program = runner->program;
    int contributors = tutti_collective_reduces(program->collective) ? program->ranks : 1;
    int outputs = 0, wrong = 0, wrong_rank = INT_MAX, wrong_offset = 0;
    for (int chunk = 0; chunk < tutti_msccl_chunk_count(program); chunk++) {
        struct tutti_block block = tutti_msccl_block_of(program, chunk);
        int offset = block.output * program->chunks + chunk % program->chunks;
        uint64_t shape = 0;
        for (int rank = first_of(block.sink); rank < end_of(program, block.sink); rank++) {
            int value = *cell_at(runner, rank, TUTTI_MSCCL_OUTPUT, offset);
            struct tutti_msccl_value *it = &runner->values->items[value];
            runner->values->orders_differ |= shape && shape != it->shape;
            shape = it->shape;
            it->is_output = true;
            outputs++;
            if (it->chunk == chunk && it->contributor_count == contributors)
                continue;
            wrong++;
            if (rank < wrong_rank) {
                wrong_rank = rank;
                wrong_offset = offset;
                explain(runner, value, chunk);
            }
        }
    }
    if (wrong)
        tutti_error_prefix(runner->err,
                           "%d of %d outputs are wrong%s; the first is chunk %d of rank %d", wrong,
                           outputs, runner->in_place ? " in place" : "", wrong_offset, wrong_rank);
    return wrong ? TUTTI_ERR_INVALID : TUTTI_OK;
}

/* The chunks were read off this same run, so a result can only have too few contributors, or one
 * twice. */
static enum tutti_status check_custom_results(const struct runner *runner)
{
    const struct tutti_msccl_program *program = runner->program;
    const struct tutti_msccl_value *last = NULL;
    int contributors = 0;
    for (int i = program->end_count - 1; i >= 0; i--) {
        const struct tutti_msccl_end *end = &program->ends[i];
        bool is_new = i == program->end_count - 1 || end->chunk != end[1].chunk;
        contributors = (is_new ? 0 : contributors) + !end->is_result;
        if (!end->is_result)
            continue;
        int value = *cell_at(runner, end->rank, end->place.buffer, end->place.offset);
        struct tutti_msccl_value *it = &runner->values->items[value];
        if (!is_sound(runner, value)) {
            explain(runner, value, end->chunk);
            tutti_error_prefix(runner->err, "output chunk %d of rank %d", end->place.offset,
                               end->rank);
            return TUTTI_ERR_INVALID;
        }
        if (it->contributor_count != contributors)
            return tutti_fail(runner->err, TUTTI_ERR_INPUT,
                              "output chunk %d of rank %d has %d of the %d inputs that are summed "
                              "elsewhere, as in a scan, which a list of blocks cannot say",
                              end->place.offset, end->rank, it->contributor_count, contributors);
        runner->values->orders_differ |=
            last && last->chunk == it->chunk && last->shape != it->shape;
        it->is_output = true;
        last = it;
    }
    return TUTTI_OK;
}

static enum tutti_status run_placement(struct runner *runner, bool in_place)
{
    runner->in_place = in_place;
    fill_inputs(runner);
    for (int i = 0; i < runner->program->step_count && runner->status == TUTTI_OK; i++)
        run_step(runner, runner->order->sequence[i]);
    TUTTI_TRY(runner->status);
    TUTTI_TRY(runner->program->list ? check_custom_results(runner) : check_outputs(runner));
    return tutti_msccl_check_races(runner->program, runner->order, in_place, runner->is_idle,
                                   &runner->values->races_were_sought, runner->err);
}

static enum tutti_status allocate(struct runner *runner)
{
    const struct tutti_msccl_program *program = runner->program;
    runner->first_cell = tutti_array_create(program->ranks + 1, sizeof(int));
    runner->first_message = tutti_array_create(program->step_count + 1, sizeof(int));
    runner->is_idle = tutti_array_create(program->step_count, sizeof(bool));
    if (!runner->first_cell || !runner->first_message || !runner->is_idle)
        return tutti_fail_memory(runner->err, "running MSCCL XML");
    for (int rank = 0; rank < program->ranks; rank++)
        runner->first_cell[rank + 1] =
            runner->first_cell[rank] + tutti_msccl_cell_count(program, rank);
    for (int step = 0; step < program->step_count; step++)
        runner->first_message[step + 1] = runner->first_message[step] + program->steps[step].count;
    runner->cells = tutti_array_create(runner->first_cell[program->ranks], sizeof(int));
    runner->messages = tutti_array_create(runner->first_message[program->step_count], sizeof(int));
    return runner->cells && runner->messages ? TUTTI_OK
                                             : tutti_fail_memory(runner->err, "running MSCCL XML");
}

enum tutti_status tutti_msccl_run(const struct tutti_msccl_program *program,
                                  struct tutti_msccl_fifo fifo, struct tutti_msccl_values *values,
                                  struct tutti_error *err)
{
    *values = (struct tutti_msccl_values){.set_words = (program->ranks + 63) / 64,
                                          .races_were_sought = true};
    struct tutti_msccl_order order;
    struct runner runner = {.program = program, .order = &order, .values = values, .err = err};
    enum tutti_status status = tutti_msccl_order_find(program, fifo, &order, err);
    if (status == TUTTI_OK)
        status = allocate(&runner);
    /* Nothing says how the two buffers of a custom collective would overlap. */
    if (status == TUTTI_OK && (program->out_of_place || program->list))
        status = run_placement(&runner, false);
    if (status == TUTTI_OK && program->in_place && !program->list)
        status = run_placement(&runner, true);
    tutti_msccl_order_free(&order);
    free(runner.first_cell);
    free(runner.cells);
    free(runner.first_message);
    free(runner.messages);
    free(runner.is_idle);
    return status;
}

void tutti_msccl_values_free(struct tutti_msccl_values *values)
{
    free(values->items);
    free(values->sets);
}
