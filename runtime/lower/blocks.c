#include "runtime/lower/blocks.h"

#include "runtime/lower/emit.h"
#include "runtime/lower/policy.h"
#include "runtime/lower/timetable.h"
#include "support/array.h"
#include "support/rounding.h"

/* By how much the chunks, each as large as its block's largest, exceed the blocks' real sizes. */
static double padding_share(const struct tutti_algorithm *algorithm, uint32_t units)
{
    const struct tutti_block_list *list = algorithm->list;
    double padded = 0, real = 0;
    for (int block = 0; block < list->count; block++) {
        if (!tutti_block_moves(&list->blocks[block]))
            continue;
        int chunks = tutti_block_chunk_count(list, block, algorithm->chunks);
        padded += (double)tutti_round_up(tutti_block_units(list, block, units), chunks);
        real += (double)list->blocks[block].bytes * units / (double)list->largest_bytes;
    }
    return real > 0 ? padded / real - 1 : 0;
}

uint32_t tutti_list_choose_units(const struct tutti_algorithm *algorithm)
{
    uint32_t each = 1, chunks = algorithm->chunks;
    while (2 * each * (uint64_t)chunks <= TUTTI_LIST_MOST_UNITS &&
           padding_share(algorithm, each * chunks) > TUTTI_LIST_MOST_PADDING)
        each += 1 + each / TUTTI_LIST_EXACT_UNITS;
    return each * chunks;
}

struct list_lowerer {
    const struct tutti_algorithm *algorithm;
    uint32_t units, frame_units;
    uint32_t runs; /* so far; they go to the passes round-robin */
    struct tutti_placement placement;
    struct tutti_history history;
    struct tutti_chunk_sends chunk_sends, next;
    struct tutti_flow flow;
    struct tutti_emitter emitter;
    struct tutti_draft draft;
};

/* Units that would take much of a frame become several runs, so that more passes always help. */
static bool draft_units(struct list_lowerer *l, uint32_t first, uint32_t end)
{
    struct tutti_draft *draft = &l->draft;
    if (!tutti_flow_trace(&l->flow, TUTTI_NONE, &l->chunk_sends))
        return false;
    uint32_t longest = TUTTI_MAX(l->frame_units / TUTTI_LIST_RUNS_IN_A_FRAME, 1);
    for (draft->first_chunk = first; draft->first_chunk < end; draft->first_chunk += longest) {
        draft->pass = l->runs++ % draft->shape.passes;
        draft->chunk_count = TUTTI_MIN(longest, end - draft->first_chunk);
        if (!tutti_emit(&l->emitter, &l->flow, draft))
            return false;
    }
    return true;
}

/* Adjacent chunks with the same sends are drafted together. */
static bool draft_chunks(struct list_lowerer *l, int base, int chunks, uint64_t units)
{
    for (int first = 0, end; first < chunks; first = end) {
        if (!tutti_chunk_sends_read(&l->chunk_sends, l->algorithm, &l->history, base + first))
            return false;
        for (end = first + 1; end < chunks; end++) {
            if (!tutti_chunk_sends_read(&l->next, l->algorithm, &l->history, base + end))
                return false;
            if (!tutti_chunk_sends_match(l->algorithm, &l->chunk_sends, &l->next))
                break;
        }
        if (!draft_units(l, units * first / chunks, units * end / chunks))
            return false;
    }
    return true;
}

/* Only this endpoint's positions in its buffers matter, since a staged program has no others. */
static bool draft_blocks(struct list_lowerer *l)
{
    const struct tutti_block_list *list = l->algorithm->list;
    const int *first_chunks = l->algorithm->first_chunks;
    struct tutti_block *place = &l->flow.block;
    place->input = place->output = 0;
    for (int block = 0; block < list->count; block++) {
        const struct tutti_listed_block *listed = l->flow.listed = &list->blocks[block];
        uint64_t units = tutti_block_units(list, block, l->units);
        if (!draft_chunks(l, first_chunks[block], first_chunks[block + 1] - first_chunks[block],
                          units))
            return false;
        place->input += tutti_ranks_have(listed->contributors, l->draft.endpoint) ? (int)units : 0;
        place->output += tutti_ranks_have(listed->receivers, l->draft.endpoint) ? (int)units : 0;
    }
    return true;
}

static enum tutti_status draft_list(struct list_lowerer *l, int endpoint, struct tutti_error *err)
{
    for (uint32_t passes = 1;;) {
        tutti_draft_free(&l->draft);
        l->draft = (struct tutti_draft){.endpoint = endpoint,
                                        .shape = {.chunks = l->units, .passes = passes}};
        l->runs = 0;
        if (!draft_blocks(l))
            return tutti_fail_memory(err, "lowering an algorithm");
        uint64_t units = l->draft.shape.level_units;
        if (units <= l->frame_units)
            return TUTTI_OK;
        if (passes == l->runs || !l->frame_units)
            return tutti_fail(err, TUTTI_ERR_INPUT, "frames of %u bytes are too small for '%s'",
                              l->frame_units * TUTTI_GRAIN_BYTES, l->algorithm->name);
        passes = TUTTI_MIN(tutti_divide_up(passes * units, l->frame_units), l->runs);
    }
}

enum tutti_status tutti_lower_list(const struct tutti_algorithm *algorithm, uint32_t units,
                                   uint32_t frame_bytes, int endpoint, struct tutti_program **out,
                                   struct tutti_error *err)
{
    struct list_lowerer l = {algorithm, units, .frame_units = frame_bytes / TUTTI_GRAIN_BYTES};
    struct tutti_lowering lowering = {.frame_bytes = frame_bytes};
    enum tutti_status status = tutti_placement_init(&l.placement, algorithm, &lowering, err);
    if (status == TUTTI_OK)
        status = tutti_history_init(&l.history, algorithm, err);
    if (status == TUTTI_OK)
        status = tutti_flow_init(&l.flow, &l.placement)
                     ? draft_list(&l, endpoint, err)
                     : tutti_fail_memory(err, "lowering an algorithm");
    if (status == TUTTI_OK)
        status = tutti_draft_finish(&l.draft, out, err);
    free(l.chunk_sends.sends);
    free(l.next.sends);
    tutti_placement_free(&l.placement);
    tutti_history_free(&l.history);
    tutti_flow_free(&l.flow);
    tutti_emitter_free(&l.emitter);
    tutti_draft_free(&l.draft);
    return status;
}
