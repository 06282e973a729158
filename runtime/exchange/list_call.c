/* One call of an algorithm for a list of blocks: its windows, and the copies around each. */
#include "runtime/exchange/list.h"
#include "runtime/lower/blocks.h"
#include "support/array.h"
#include "support/rounding.h"
#include "support/standard_streams.h"

/* A list has as many peers as an alltoall. An instruction covers many units, so its slices need not
 * be large for it to be efficient. */
struct tutti_method tutti_list_method(const struct tutti_comm *comm, uint64_t message_bytes)
{
    const struct tutti_settings *settings = comm->control->settings;
    struct tutti_signature like = {.count = tutti_divide_up(message_bytes, comm->control->ranks),
                                   .kind = TUTTI_ALLTOALL,
                                   .type = TUTTI_UINT8};
    struct tutti_preference preference = {TUTTI_PROTOCOL_STAGED, settings->lanes,
                                          settings->slice_bytes};
    return comm->executor->ops->choose(comm->executor, &like, &preference);
}

/* The plan for units of at least that size. A timetable may round them up. */
static struct tutti_plan plan_units(const struct tutti_list_call *call, uint64_t unit_bytes)
{
    const struct tutti_list_runner *runner = call->runner;
    const struct tutti_program_shape *shape = &runner->variant.program->shape;
    struct tutti_plan plan = {
        .program = runner->variant.program,
        .topology = runner->variant.topology,
        .method = tutti_list_method(call->comm, unit_bytes * runner->most_units / 2),
        .timetable.chunk_bytes = unit_bytes,
        .binding = runner->variant.binding,
        .info = {runner->candidate->entry->name, "staged", runner->transport}};
    /* An instruction covers a whole chunk of the file, which has this many units. */
    plan.method.pacing.min_slice_bytes /= runner->units / runner->algorithm->chunks;
    while (plan.timetable.block_bytes != plan.timetable.chunk_bytes * runner->units)
        plan.timetable = tutti_timetable_make(shape, &plan.method.pacing,
                                              plan.timetable.chunk_bytes * runner->units);
    return plan;
}

static enum tutti_status bind_plan(const struct tutti_list_call *call, struct tutti_plan *plan,
                                   struct tutti_error *err)
{
    struct tutti_executor *executor = call->comm->executor;
    if (executor->ops->progress)
        TUTTI_TRY(executor->ops->progress->bind(executor, plan, err));
    else if (!plan->binding)
        TUTTI_TRY(TUTTI_ABOVE_STANDARD_STREAMS(executor->ops->prepare(executor, &plan, 1, err)));
    call->runner->variant.binding = plan->binding;
    call->runner->transport = plan->info.transport;
    return TUTTI_OK;
}

static uint64_t size_in_call(const struct tutti_list_call *call, int64_t listed_bytes)
{
    return listed_bytes / call->runner->divisor * call->scale;
}

enum tutti_status tutti_list_call_prepare(struct tutti_list_call *call, struct tutti_comm *comm,
                                          struct tutti_error *err)
{
    const struct tutti_list_runner *runner = call->runner;
    uint64_t largest = size_in_call(call, runner->algorithm->list->largest_bytes);
    call->comm = comm;
    struct tutti_plan plan = plan_units(call, tutti_divide_up(largest, runner->units));
    call->unit_bytes = call->window_bytes = plan.timetable.chunk_bytes;
    TUTTI_TRY(bind_plan(call, &plan, err));
    if (!call->spans.sends && !runner->is_padded && plan.timetable.block_bytes == largest)
        return TUTTI_OK;
    /* No timetable rounds a power of two. */
    uint64_t room = TUTTI_LARGE_TEMPORARY_BYTES / runner->most_units;
    if (call->window_bytes > room)
        call->window_bytes = UINT64_C(1) << (63 - __builtin_clzll(room));
    bool is_large = call->window_bytes * runner->most_units > TUTTI_TEMPORARY_BYTES;
    return comm->executor->ops->temporary(comm->executor, is_large, (void **)&call->temporary, err);
}

/* Copies the window's share of each block that this rank sends or receives to or from `*units`,
 * which then points behind them. */
static enum tutti_status copy_window(const struct tutti_list_call *call, bool sending, char **units,
                                     struct tutti_error *err)
{
    const struct tutti_block_list *list = call->runner->algorithm->list;
    struct tutti_executor *executor = call->comm->executor;
    uint64_t width = call->end - call->start, packed = 0;
    for (int i = 0; i < list->count; i++) {
        const struct tutti_listed_block *block = &list->blocks[i];
        if (!tutti_ranks_have(sending ? block->contributors : block->receivers,
                              call->comm->control->endpoint))
            continue;
        uint64_t count = tutti_block_units(list, i, call->runner->units);
        uint64_t size = size_in_call(call, block->bytes), start = count * call->start;
        uint64_t bytes = start < size ? TUTTI_MIN(count * width, size - start) : 0;
        char *own = !call->spans.sends ? (sending ? (char *)call->send : call->receive) + packed
                    : sending          ? call->spans.sends[block->receivers.ranks[0]].address
                                       : call->spans.receives[block->contributors.ranks[0]].address;
        if (bytes)
            TUTTI_TRY(executor->ops->copy(executor,
                                          &(struct tutti_copy){sending ? *units : own + start,
                                                               sending ? own + start : *units,
                                                               bytes, bytes, bytes, 1},
                                          call->stream, err));
        packed += size;
        *units += count * width;
    }
    return TUTTI_OK;
}

enum tutti_status tutti_list_call_next(struct tutti_list_call *call,
                                       struct tutti_operation *operation, bool *done,
                                       struct tutti_error *err)
{
    char *results = call->receive;
    if (call->temporary && call->end)
        TUTTI_TRY(copy_window(call, false, &(char *){call->results}, err));
    *done = call->end >= call->unit_bytes;
    if (*done)
        return TUTTI_OK;
    struct tutti_plan plan =
        plan_units(call, TUTTI_MIN(call->window_bytes, call->unit_bytes - call->end));
    TUTTI_TRY(bind_plan(call, &plan, err));
    call->start = call->end;
    call->end += plan.timetable.chunk_bytes;
    if (call->temporary) {
        results = call->temporary;
        TUTTI_TRY(copy_window(call, true, &results, err));
    }
    *operation = (struct tutti_operation){.signature = call->signature,
                                          .plan = plan,
                                          .input = call->temporary ? call->temporary : call->send,
                                          .output = call->results = results,
                                          .input_stride = plan.timetable.chunk_bytes,
                                          .output_stride = plan.timetable.chunk_bytes,
                                          .stream = call->stream};
    operation->signature.algorithm ^= (uint32_t)call->runner->candidate->digest;
    operation->signature.count =
        plan.timetable.block_bytes / tutti_type_bytes(call->signature.type);
    return TUTTI_OK;
}
