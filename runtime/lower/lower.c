#include "runtime/lower/lower.h"

#include "ir/orbits.h"
#include "runtime/lower/emit.h"
#include "runtime/lower/timetable.h"
#include "support/array.h"

struct lowerer {
    const struct tutti_algorithm *algorithm;
    struct tutti_placement placement;
    struct tutti_history history;
    struct tutti_chunk_sends chunk_sends, next;
    struct tutti_flow flow;
    struct tutti_emitter emitter;
    struct tutti_draft draft;
};

/* Adjacent chunks with the same sends become one instruction. With several passes they stay
 * separate, and go to the passes round-robin, so that each pass loads the links much as the whole
 * algorithm does. */
static bool draft_block(struct lowerer *l, int block)
{
    const struct tutti_algorithm *algorithm = l->algorithm;
    struct tutti_draft *draft = &l->draft;
    int base = block * algorithm->chunks;
    if (!tutti_chunk_sends_read(&l->next, algorithm, &l->history, base))
        return false;
    for (int first = 0, end; first < algorithm->chunks; first = end) {
        struct tutti_chunk_sends spare = l->chunk_sends;
        l->chunk_sends = l->next;
        l->next = spare;
        for (end = first + 1; end < algorithm->chunks; end++) {
            if (!tutti_chunk_sends_read(&l->next, algorithm, &l->history, base + end))
                return false;
            if (draft->shape.passes > 1 ||
                !tutti_chunk_sends_match(algorithm, &l->chunk_sends, &l->next))
                break;
        }
        draft->pass = (base + first) % draft->shape.passes;
        draft->first_chunk = first;
        draft->chunk_count = end - first;
        if (!tutti_flow_trace(&l->flow, block, &l->chunk_sends) ||
            !tutti_emit(&l->emitter, &l->flow, draft))
            return false;
    }
    return true;
}

/* Drafts with more and more passes, until every level fits in a frame. */
static enum tutti_status draft_program(struct lowerer *l, int endpoint, uint32_t frame_bytes,
                                       struct tutti_error *err)
{
    uint32_t chunks = l->algorithm->chunks, chunk_count = tutti_algorithm_chunk_count(l->algorithm);
    uint32_t frame_units = frame_bytes / TUTTI_GRAIN_BYTES;
    for (uint32_t passes = 1;;) {
        tutti_draft_free(&l->draft);
        l->draft = (struct tutti_draft){.endpoint = endpoint,
                                        .shape = {.chunks = chunks, .passes = passes}};
        for (uint32_t block = 0; block < chunk_count / chunks; block++)
            if (!draft_block(l, (int)block))
                return tutti_fail_memory(err, "lowering an algorithm");
        uint32_t units = l->draft.shape.level_units;
        if (units <= frame_units)
            return TUTTI_OK;
        if (passes == chunk_count || !frame_units)
            return tutti_fail(err, TUTTI_ERR_INPUT, "frames of %u bytes are too small for '%s'",
                              frame_bytes, l->algorithm->name);
        uint64_t enough = ((uint64_t)passes * units + frame_units - 1) / frame_units;
        passes = TUTTI_MIN(enough, chunk_count);
    }
}

static enum tutti_status lower_chunks(const struct tutti_algorithm *algorithm,
                              const struct tutti_lowering *lowering, int endpoint,
                              struct tutti_program **out, struct tutti_error *err)
{
    struct lowerer l = {.algorithm = algorithm};
    enum tutti_status status = tutti_placement_init(&l.placement, algorithm, lowering, err);
    if (status == TUTTI_OK)
        status = tutti_history_init(&l.history, algorithm, err);
    if (status == TUTTI_OK && !tutti_flow_init(&l.flow, &l.placement))
        status = tutti_fail_memory(err, "lowering an algorithm");
    if (status == TUTTI_OK)
        status = draft_program(&l, endpoint, lowering->frame_bytes, err);
    if (status == TUTTI_OK)
        status = tutti_draft_finish(&l.draft, out, err);
    tutti_draft_free(&l.draft);
    tutti_emitter_free(&l.emitter);
    tutti_flow_free(&l.flow);
    free(l.chunk_sends.sends);
    free(l.next.sends);
    tutti_history_free(&l.history);
    tutti_placement_free(&l.placement);
    return status;
}

enum tutti_status tutti_lower(const struct tutti_algorithm *algorithm,
                              const struct tutti_lowering *lowering, int endpoint,
                              struct tutti_program **out, struct tutti_error *err)
{
    if (!algorithm->shifts)
        return lower_chunks(algorithm, lowering, endpoint, out, err);
    struct tutti_algorithm *expanded;
    TUTTI_TRY(tutti_algorithm_create_expanded(algorithm, &expanded, err));
    enum tutti_status status = lower_chunks(expanded, lowering, endpoint, out, err);
    tutti_algorithm_destroy(expanded);
    return status;
}

enum tutti_status tutti_lower_transfer(int peer, bool sending, struct tutti_program **out,
                                       struct tutti_error *err)
{
    /* Any number but the peer's can stand for this end, since a program names only its peers. */
    int self = peer + 1;
    struct tutti_draft draft = {
        .endpoint = self, .shape = {.chunks = 1, .passes = 1}, .chunk_count = 1};
    struct tutti_drafted_task from = tutti_draft_task(&draft, sending ? self : peer, 0, false);
    struct tutti_drafted_task to = tutti_draft_task(&draft, sending ? peer : self, 1, false);
    struct tutti_connector connector = {to.endpoint, true,       TUTTI_PATH_TRANSFER, TUTTI_NONE,
                                        TUTTI_NONE,  TUTTI_NONE, TUTTI_NONE};
    tutti_draft_read_buffer(&draft, from, TUTTI_PLACE_INPUT, 0);
    tutti_draft_transfer(&draft, from, to, &connector);
    tutti_draft_write_output(&draft, to, 0);
    enum tutti_status status = tutti_draft_finish(&draft, out, err);
    tutti_draft_free(&draft);
    return status;
}
