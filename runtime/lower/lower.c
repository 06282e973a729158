#include "runtime/lower/lower.h"

#include "runtime/lower/emit.h"
#include "runtime/lower/images.h"
#include "runtime/lower/timetable.h"
#include "support/array.h"
#include "support/rounding.h"

struct lowerer {
    const struct tutti_algorithm *algorithm;
    struct tutti_placement placement;
    struct tutti_history history;
    struct tutti_chunk_sends chunk_sends, next;
    struct tutti_flow flow;
    struct tutti_emitter emitter;
    struct tutti_draft draft;
    uint32_t chunk_passes; /* the passes, before the images divide each further */
    struct tutti_images images;
    bool is_drafting_copies;       /* those after the first */
    struct tutti_lowering in_file; /* of a representative, on the file's own ranks */
};

/* `chunk` is the first of the draft's, and lies in that block. */
static bool draft_chunks(struct lowerer *l, int chunk, int64_t block)
{
    struct tutti_images *images = &l->images;
    if (l->draft.images)
        block = tutti_representative_image(l->algorithm, chunk, 0).block;
    if (!tutti_flow_trace(&l->flow, block, &l->chunk_sends))
        return false;
    images->representative = chunk;
    int end = l->is_drafting_copies ? images->copy_count : 1;
    for (images->copy = l->is_drafting_copies; images->copy < end; images->copy++)
        if (!tutti_emit(&l->emitter, &l->flow, &l->draft))
            return false;
    return true;
}

/* Adjacent chunks with the same sends become one instruction. With several passes they stay
 * separate, and go to the passes round-robin, so that each pass loads the links much as the whole
 * algorithm does. */
static bool draft_block(struct lowerer *l, int block, int chunks)
{
    const struct tutti_algorithm *algorithm = l->algorithm;
    struct tutti_draft *draft = &l->draft;
    int base = block * chunks;
    if (!tutti_chunk_sends_read(&l->next, algorithm, &l->history, base))
        return false;
    for (int first = 0, end; first < chunks; first = end) {
        struct tutti_chunk_sends spare = l->chunk_sends;
        l->chunk_sends = l->next;
        l->next = spare;
        for (end = first + 1; end < chunks; end++) {
            if (!tutti_chunk_sends_read(&l->next, algorithm, &l->history, base + end))
                return false;
            if (draft->shape.passes > 1 ||
                !tutti_chunk_sends_match(algorithm, &l->chunk_sends, &l->next))
                break;
        }
        draft->pass = (base + first) % l->chunk_passes;
        draft->first_chunk = first;
        draft->chunk_count = end - first;
        if (!draft_chunks(l, base + first, block))
            return false;
    }
    return true;
}

static bool draft_blocks(struct lowerer *l)
{
    int count = tutti_algorithm_chunk_count(l->algorithm);
    int chunks = TUTTI_MIN(l->algorithm->chunks, count);
    for (int block = 0; block < count / chunks; block++)
        if (!draft_block(l, block, chunks))
            return false;
    return true;
}

/* The first copy alone decides the shape, so the others wait until that fits. */
static bool draft_first_copy(struct lowerer *l, int endpoint)
{
    const struct tutti_algorithm *algorithm = l->algorithm;
    tutti_draft_free(&l->draft);
    l->draft = (struct tutti_draft){
        .endpoint = endpoint,
        .images = algorithm->shifts ? &l->images : NULL,
        .shape = {.chunks = algorithm->chunks * l->images.copy_count,
                  .passes = l->chunk_passes * l->images.part_count},
    };
    if (!draft_blocks(l))
        return false;
    uint32_t margin = algorithm->shifts ? tutti_images_margin(&l->images) : 1;
    l->draft.shape.level_units *= margin;
    l->draft.shape.pass_units *= margin;
    return true;
}

/* Drafts with more and more passes, until every level fits in a frame. */
static enum tutti_status draft_program(struct lowerer *l, int endpoint, uint32_t frame_bytes,
                                       struct tutti_error *err)
{
    uint32_t chunk_count = tutti_algorithm_chunk_count(l->algorithm);
    uint32_t frame_units = frame_bytes / TUTTI_GRAIN_BYTES;
    for (l->chunk_passes = 1; frame_units;) {
        if (!draft_first_copy(l, endpoint))
            return tutti_fail_memory(err, "lowering an algorithm");
        uint64_t units = l->draft.shape.level_units;
        if (units <= frame_units) {
            l->is_drafting_copies = true;
            return l->images.copy_count == 1 || draft_blocks(l)
                       ? TUTTI_OK
                       : tutti_fail_memory(err, "lowering an algorithm");
        }
        /* Splitting the images can succeed only where a pass has few enough representatives. */
        bool has_few =
            tutti_divide_up(chunk_count, l->chunk_passes) * l->images.copy_count <= frame_units;
        if (l->draft.images && has_few &&
            tutti_images_split(&l->images, tutti_divide_up(units, frame_units)))
            continue;
        if (l->chunk_passes == chunk_count)
            break;
        uint64_t enough = tutti_divide_up(l->chunk_passes * units, frame_units);
        l->chunk_passes = TUTTI_MIN(enough, chunk_count);
    }
    return tutti_fail(err, TUTTI_ERR_INPUT, "frames of %u bytes are too small for '%s'",
                      frame_bytes, l->algorithm->name);
}

/* It frees the lowerer's working memory before the program is laid out, which needs as much. */
static enum tutti_status lower_placed(struct lowerer *l, int endpoint, uint32_t frame_bytes,
                                      struct tutti_program **out, struct tutti_error *err)
{
    enum tutti_status status = tutti_history_init(&l->history, l->algorithm, err);
    if (status == TUTTI_OK)
        status = tutti_flow_init(&l->flow, &l->placement)
                     ? draft_program(l, endpoint, frame_bytes, err)
                     : tutti_fail_memory(err, "lowering an algorithm");
    tutti_emitter_free(&l->emitter);
    tutti_flow_free(&l->flow);
    free(l->chunk_sends.sends);
    free(l->next.sends);
    tutti_history_free(&l->history);
    if (status == TUTTI_OK)
        status = tutti_draft_finish(&l->draft, out, err);
    tutti_draft_free(&l->draft);
    return status;
}

static enum tutti_status lower_expanded(const struct tutti_algorithm *algorithm,
                                        const struct tutti_lowering *lowering, int endpoint,
                                        struct tutti_program **out, struct tutti_error *err)
{
    struct tutti_algorithm *expanded;
    TUTTI_TRY(tutti_algorithm_create_expanded(algorithm, &expanded, err));
    enum tutti_status status = tutti_lower(expanded, lowering, endpoint, out, err);
    tutti_algorithm_destroy(expanded);
    return status;
}

static enum tutti_status lower_symmetric(struct lowerer *l, const struct tutti_lowering *lowering,
                                         int endpoint, struct tutti_program **out,
                                         struct tutti_error *err)
{
    bool hosts_move;
    TUTTI_TRY(tutti_placement_init(&l->placement, l->algorithm, &l->in_file, err));
    TUTTI_TRY(tutti_images_check_hosts(&l->placement, lowering, &hosts_move, err));
    if (!hosts_move ||
        (lowering->orders_by_endpoint && tutti_collective_reduces(l->algorithm->collective)))
        return lower_expanded(l->algorithm, lowering, endpoint, out, err);
    if (!tutti_images_init(&l->images, &l->placement, lowering, endpoint))
        return tutti_fail_memory(err, "lowering an algorithm");
    l->in_file.domains = l->images.domains;
    l->in_file.reads_only = lowering->reads_only;
    return lower_placed(l, endpoint, lowering->frame_bytes, out, err);
}

enum tutti_status tutti_lower(const struct tutti_algorithm *algorithm,
                              const struct tutti_lowering *lowering, int endpoint,
                              struct tutti_program **out, struct tutti_error *err)
{
    struct lowerer l = {.algorithm = algorithm, .images = {.copy_count = 1, .part_count = 1}};
    enum tutti_status status;
    if (algorithm->shifts)
        status = lower_symmetric(&l, lowering, endpoint, out, err);
    else if ((status = tutti_placement_init(&l.placement, algorithm, lowering, err)) == TUTTI_OK)
        status = lower_placed(&l, endpoint, lowering->frame_bytes, out, err);
    tutti_images_free(&l.images);
    tutti_placement_free(&l.placement);
    return status;
}

enum tutti_status tutti_lower_transfer(int peer, bool sending,
                                       const struct tutti_connector *stripes, int count,
                                       struct tutti_program **out, struct tutti_error *err)
{
    /* Any number but the peer's can stand for this end, since a program names only its peers. */
    int self = peer + 1;
    struct tutti_draft draft = {
        .endpoint = self, .shape = {.chunks = count, .passes = 1}, .chunk_count = 1};
    for (int i = 0; i < count; i++) {
        draft.first_chunk = i;
        struct tutti_drafted_task from = tutti_draft_task(&draft, sending ? self : peer, 0, false);
        struct tutti_drafted_task to = tutti_draft_task(&draft, sending ? peer : self, 1, false);
        struct tutti_connector connector = stripes[i];
        connector.peer = to.endpoint;
        tutti_draft_read_buffer(&draft, from, TUTTI_PLACE_INPUT, 0);
        tutti_draft_transfer(&draft, from, to, &connector);
        tutti_draft_write_output(&draft, to, 0);
    }
    enum tutti_status status = tutti_draft_finish(&draft, out, err);
    tutti_draft_free(&draft);
    return status;
}
