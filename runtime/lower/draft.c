#include "runtime/lower/draft.h"

#include "runtime/lower/images.h"
#include "support/array.h"
#include "support/random.h"

/* Remembers a failed allocation, so that callers need not. */
static bool allocated(struct tutti_draft *draft, bool succeeded)
{
    draft->out_of_memory |= !succeeded;
    return succeeded;
}

/* These four are the identity where there is no symmetry. */

static int own_element(const struct tutti_draft *draft, int endpoint)
{
    return draft->images                 ? tutti_images_element(draft->images, endpoint)
           : endpoint == draft->endpoint ? 0
                                         : TUTTI_NONE;
}

static int endpoint_in_image(const struct tutti_draft *draft, int element, int endpoint)
{
    const struct tutti_images *images = draft->images;
    return images ? tutti_images_endpoint(images,
                                          tutti_shifts_move_rank(images->shifts, element, endpoint))
                  : endpoint;
}

static struct tutti_connector connector_in_image(const struct tutti_draft *draft, int element,
                                                 const struct tutti_connector *connector)
{
    if (!draft->images)
        return *connector;
    struct tutti_connector image = tutti_images_connector(draft->images, element, connector);
    image.peer = tutti_images_endpoint(draft->images, image.peer);
    return image;
}

static uint32_t pass_of_image(const struct tutti_draft *draft, int element)
{
    const struct tutti_images *images = draft->images;
    return images ? draft->pass * images->part_count + tutti_images_part(images, element)
                  : draft->pass;
}

struct tutti_drafted_task tutti_draft_task(struct tutti_draft *draft, int endpoint, int level,
                                           bool completes)
{
    struct tutti_drafted_task task = {endpoint, level, TUTTI_NONE, own_element(draft, endpoint)};
    draft->shape.levels = TUTTI_MAX(draft->shape.levels, (uint32_t)level + 1);
    if (task.element == TUTTI_NONE ||
        !allocated(draft, TUTTI_RESERVE(draft->instructions, draft->instruction_capacity,
                                        draft->instruction_count + 1)))
        return task;
    uint32_t first_chunk =
        draft->images ? tutti_images_chunk(draft->images, task.element) : draft->first_chunk;
    task.instruction = (int)draft->instruction_count++;
    draft->instructions[task.instruction] =
        (struct tutti_drafted_instruction){.pass = pass_of_image(draft, task.element),
                                           .instruction = {.first_chunk = first_chunk,
                                                           .chunk_count = draft->chunk_count,
                                                           .level = level,
                                                           .completes = completes}};
    return task;
}

static void add_operand(struct tutti_draft *draft, struct tutti_drafted_task task,
                        enum tutti_operand_role role, enum tutti_place place, uint32_t index,
                        uint32_t block)
{
    if (task.instruction == TUTTI_NONE ||
        !allocated(draft, TUTTI_RESERVE(draft->operands, draft->operand_capacity,
                                        draft->operand_count + 1)))
        return;
    if (draft->images && place != TUTTI_PLACE_FRAME)
        block = tutti_images_block(draft->images, task.element,
                                   place == TUTTI_PLACE_INPUT || place == TUTTI_PLACE_PEER_INPUT);
    draft->operands[draft->operand_count++] =
        (struct tutti_drafted_operand){task.instruction, role, place, index, block, 0};
}

void tutti_draft_read_buffer(struct tutti_draft *draft, struct tutti_drafted_task task,
                             enum tutti_place place, int block)
{
    add_operand(draft, task, TUTTI_OPERAND_SOURCE, place, 0, block);
}

void tutti_draft_write_output(struct tutti_draft *draft, struct tutti_drafted_task task, int block)
{
    add_operand(draft, task, TUTTI_OPERAND_DESTINATION, TUTTI_PLACE_OUTPUT, 0, block);
}

static uint64_t connection_key(int from, int to, uint64_t path)
{
    return tutti_hash_add(path, (uint64_t)from << 32 | (uint32_t)to);
}

static uint32_t find_connector(struct tutti_draft *draft, struct tutti_connector connector)
{
    uint32_t *number =
        tutti_counter_at(&draft->connector_numbers,
                         connection_key(connector.outgoing, connector.peer, connector.path));
    if (!allocated(draft, number && TUTTI_RESERVE(draft->connectors, draft->connector_capacity,
                                                  draft->connector_count + 1)))
        return 0;
    if (!*number) {
        draft->connectors[draft->connector_count++] = connector;
        *number = draft->connector_count;
    }
    return *number - 1;
}

static struct tutti_connector incoming_end(struct tutti_connector connector, int sender)
{
    connector.outgoing = false;
    connector.peer = sender;
    return connector;
}

static void join(struct tutti_draft *draft, struct tutti_drafted_task from,
                 struct tutti_drafted_task to, const struct tutti_connector *connector,
                 bool carries_data)
{
    if (from.element != TUTTI_NONE)
        add_operand(draft, from, carries_data ? TUTTI_OPERAND_DESTINATION : TUTTI_OPERAND_SIGNAL,
                    TUTTI_PLACE_FRAME,
                    find_connector(draft, connector_in_image(draft, from.element, connector)), 0);
    if (to.element == TUTTI_NONE)
        return;
    struct tutti_connector in = incoming_end(connector_in_image(draft, to.element, connector),
                                             endpoint_in_image(draft, to.element, from.endpoint));
    add_operand(draft, to, carries_data ? TUTTI_OPERAND_SOURCE : TUTTI_OPERAND_SIGNAL,
                TUTTI_PLACE_FRAME, find_connector(draft, in), 0);
}

/* Under a symmetry, a transfer counts towards the image of its connection that starts at a leader.
 */
static uint64_t counted_key(const struct tutti_draft *draft, int from,
                            const struct tutti_connector *connector)
{
    if (!draft->images)
        return tutti_hash_add(connection_key(from, connector->peer, connector->path), draft->pass);
    const struct tutti_shifts *shifts = draft->images->shifts;
    int element = tutti_shifts_subtract(shifts, 0, shifts->rank_elements[from]);
    struct tutti_connector image = tutti_images_connector(draft->images, element, connector);
    return tutti_hash_add(connection_key(tutti_shifts_leader(shifts, from), image.peer, image.path),
                          pass_of_image(draft, element));
}

static void count_units(struct tutti_draft *draft, struct tutti_counters *counters, uint64_t key,
                        uint32_t *most)
{
    uint32_t *units = tutti_counter_at(counters, key);
    if (!allocated(draft, units != NULL))
        return;
    *units += draft->chunk_count;
    *most = TUTTI_MAX(*most, *units);
}

void tutti_draft_transfer(struct tutti_draft *draft, struct tutti_drafted_task from,
                          struct tutti_drafted_task to, const struct tutti_connector *connector)
{
    if (!draft->images || draft->images->copy == 0) {
        uint64_t key = counted_key(draft, from.endpoint, connector);
        count_units(draft, &draft->pass_units, key, &draft->shape.pass_units);
        count_units(draft, &draft->level_units, tutti_hash_add(key, from.level),
                    &draft->shape.level_units);
    }
    join(draft, from, to, connector, true);
}

void tutti_draft_signal(struct tutti_draft *draft, struct tutti_drafted_task from,
                        struct tutti_drafted_task to, const struct tutti_connector *connector)
{
    join(draft, from, to, connector, false);
}

/* The index of the direct peer for the image of a route from `sender` through `route`. It adds the
 * peer, with a connector each way, on first use. Returns 0 for no element. */
static uint32_t find_peer(struct tutti_draft *draft, int element, int sender,
                          const struct tutti_connector *route)
{
    if (element == TUTTI_NONE)
        return 0;
    const struct tutti_connector image = connector_in_image(draft, element, route);
    const struct tutti_connector *connector = &image;
    sender = endpoint_in_image(draft, element, sender);
    struct tutti_connector out = *connector, in = incoming_end(*connector, sender);
    struct tutti_connector *reverse = sender == draft->endpoint ? &in : &out;
    reverse->peer = sender == draft->endpoint ? connector->peer : sender;
    reverse->source_node = connector->destination_node;
    reverse->destination_node = connector->source_node;

    uint32_t *number = tutti_counter_at(&draft->peer_numbers, tutti_hash_add(0, out.peer));
    if (!allocated(draft, number && TUTTI_RESERVE(draft->peers, draft->peer_capacity,
                                                  draft->peer_count + 1)))
        return 0;
    if (!*number) {
        struct tutti_direct_peer *peer = &draft->peers[draft->peer_count++];
        peer->endpoint = out.peer;
        peer->in_connector = (int)find_connector(draft, in);
        peer->out_connector = (int)find_connector(draft, out);
        *number = draft->peer_count;
    }
    return *number - 1;
}

void tutti_draft_pull(struct tutti_draft *draft, struct tutti_drafted_task reader, int owner,
                      const struct tutti_connector *connector, int block)
{
    find_peer(draft, own_element(draft, owner), owner, connector);
    add_operand(draft, reader, TUTTI_OPERAND_SOURCE, TUTTI_PLACE_PEER_INPUT,
                find_peer(draft, reader.element, owner, connector), block);
}

void tutti_draft_push(struct tutti_draft *draft, struct tutti_drafted_task writer,
                      const struct tutti_connector *connector, int block)
{
    find_peer(draft, own_element(draft, connector->peer), writer.endpoint, connector);
    add_operand(draft, writer, TUTTI_OPERAND_DESTINATION, TUTTI_PLACE_PEER_OUTPUT,
                find_peer(draft, writer.element, writer.endpoint, connector), block);
}

void tutti_draft_halve(struct tutti_draft *draft, struct tutti_drafted_task task, int halvings)
{
    if (task.instruction != TUTTI_NONE && !draft->out_of_memory)
        draft->operands[draft->operand_count - 1].halvings = halvings;
}

void tutti_draft_free(struct tutti_draft *draft)
{
    free(draft->instructions);
    free(draft->operands);
    free(draft->connectors);
    free(draft->peers);
    tutti_counters_free(&draft->connector_numbers);
    tutti_counters_free(&draft->peer_numbers);
    tutti_counters_free(&draft->level_units);
    tutti_counters_free(&draft->pass_units);
}
