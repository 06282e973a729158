#include "tests/runtime/lower/interpreter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "support/array.h"

#define MAX_ENDPOINTS 20
#define MAX_CONNECTORS 64
#define MAX_FRAMES 4

struct connection {
    char *frames;
    uint32_t sizes[MAX_FRAMES];
    uint64_t posted, released;
};

struct progress {
    uint64_t ticks_done;
    struct connection *connections[MAX_CONNECTORS];
};

struct machine {
    const struct endpoint *members;
    const struct tutti_timetable *table;
    uint32_t frame_bytes, frame_count, lane;
    struct progress progress[MAX_ENDPOINTS];
};

static void connect_connector(struct machine *machine, int sender, uint32_t connector)
{
    const struct tutti_connector *out = &machine->members[sender].program->connectors[connector];
    struct connection *connection = test_calloc(1, sizeof *connection);
    connection->frames = test_malloc((size_t)machine->frame_count * machine->frame_bytes);
    machine->progress[sender].connections[connector] = connection;
    const struct tutti_program *receiver = machine->members[out->peer].program;
    int matches = 0;
    for (uint32_t in = 0; in < receiver->incoming_count; in++)
        if (receiver->connectors[in].peer == sender && receiver->connectors[in].path == out->path) {
            machine->progress[out->peer].connections[in] = connection;
            matches++;
        }
    assert_int_equal(matches, 1);
}

static void check_peers(const struct endpoint *members, int self)
{
    const struct tutti_program *program = members[self].program;
    for (uint32_t i = 0; i < program->peer_count; i++) {
        const struct tutti_direct_peer *peer = &program->peers[i];
        const struct tutti_connector *in = &program->connectors[peer->in_connector];
        const struct tutti_connector *out = &program->connectors[peer->out_connector];
        assert_true(!in->outgoing && in->peer == peer->endpoint);
        assert_true(out->outgoing && out->peer == peer->endpoint);
        int mentions = 0;
        const struct tutti_program *other = members[peer->endpoint].program;
        for (uint32_t k = 0; k < other->peer_count; k++)
            mentions += other->peers[k].endpoint == self;
        assert_int_equal(mentions, 1);
    }
}

static uint64_t *locate(const struct machine *machine, int self, struct tutti_tick tick,
                        struct tutti_operand operand, struct tutti_extent extent)
{
    const struct tutti_program *program = machine->members[self].program;
    if (operand.place == TUTTI_PLACE_FRAME) {
        const struct connection *connection = machine->progress[self].connections[operand.index];
        uint64_t frame =
            program->connectors[operand.index].outgoing ? connection->posted : connection->released;
        uint32_t offset = tutti_frame_offset(program, machine->table, tick, operand);
        assert_true(offset + extent.bytes <=
                    tutti_frame_bytes(program, machine->table, tick, operand.index));
        return (uint64_t *)(connection->frames +
                            frame % machine->frame_count * machine->frame_bytes + offset);
    }
    bool is_peer =
        operand.place == TUTTI_PLACE_PEER_INPUT || operand.place == TUTTI_PLACE_PEER_OUTPUT;
    bool is_input = operand.place == TUTTI_PLACE_INPUT || operand.place == TUTTI_PLACE_PEER_INPUT;
    const struct endpoint *owner =
        &machine->members[is_peer ? program->peers[operand.index].endpoint : self];
    uint64_t *buffer = is_input ? (uint64_t *)owner->input : owner->output;
    return buffer + (operand.offset * machine->table->block_bytes + extent.start) / sizeof *buffer;
}

static void run_instruction(const struct machine *machine, int self, struct tutti_tick tick,
                            const struct tutti_instruction *instruction)
{
    const struct tutti_operand *operands =
        &machine->members[self].program->operands[instruction->first_operand];
    struct tutti_extent extent =
        tutti_instruction_extent(machine->table, tick, machine->lane, instruction);
    assert_true(instruction->source_count && instruction->destination_count);
    for (size_t i = 0; i < extent.bytes / sizeof(uint64_t); i++) {
        uint64_t value = locate(machine, self, tick, operands[0], extent)[i];
        for (int k = 1; k < instruction->source_count; k++) {
            uint64_t term = locate(machine, self, tick, operands[k], extent)[i];
            value = machine->members[self].adds ? value + term : reference_reduce(value, term);
        }
        if (instruction->completes)
            value = reference_complete(value);
        for (int k = 0; k < instruction->destination_count; k++)
            locate(machine, self, tick, operands[instruction->source_count + k], extent)[i] = value;
    }
}

static bool is_ready(const struct machine *machine, int self, struct tutti_tick tick)
{
    const struct tutti_program *program = machine->members[self].program;
    for (uint32_t connector = 0; connector < program->connector_count; connector++) {
        const struct connection *connection = machine->progress[self].connections[connector];
        uint64_t queued = connection->posted - connection->released;
        if (tutti_connector_due(program, tick, connector) &&
            queued == (program->connectors[connector].outgoing ? machine->frame_count : 0))
            return false;
    }
    return true;
}

static void pass_frames(const struct machine *machine, int self, struct tutti_tick tick)
{
    const struct tutti_program *program = machine->members[self].program;
    for (uint32_t connector = 0; connector < program->connector_count; connector++) {
        if (!tutti_connector_due(program, tick, connector))
            continue;
        struct connection *connection = machine->progress[self].connections[connector];
        uint32_t bytes = tutti_frame_bytes(program, machine->table, tick, connector);
        assert_true(bytes <= machine->frame_bytes);
        if (program->connectors[connector].outgoing)
            connection->sizes[connection->posted++ % machine->frame_count] = bytes;
        else
            assert_int_equal(connection->sizes[connection->released++ % machine->frame_count],
                             bytes);
    }
}

static bool try_tick(struct machine *machine, int self, bool backwards)
{
    const struct tutti_timetable *table = machine->table;
    const struct tutti_program *program = machine->members[self].program;
    uint64_t done = machine->progress[self].ticks_done;
    if (done == table->sweeps * table->ticks)
        return false;
    struct tutti_tick tick = tutti_tick_at(table, done / table->ticks, done % table->ticks);
    if (!is_ready(machine, self, tick))
        return false;
    uint32_t first = program->row_start[tick.first_row], end = program->row_start[tick.end_row];
    for (uint32_t i = 0; i < end - first; i++)
        run_instruction(machine, self, tick,
                        &program->instructions[backwards ? end - 1 - i : first + i]);
    pass_frames(machine, self, tick);
    machine->progress[self].ticks_done++;
    return true;
}

void interpret_programs(const struct endpoint *members, int count,
                        const struct tutti_timetable *table, uint32_t frame_bytes, uint32_t lane,
                        struct tutti_random *random)
{
    struct machine machine = {members, table, frame_bytes, table->lag + 1, .lane = lane};
    assert_true(count <= MAX_ENDPOINTS && machine.frame_count <= MAX_FRAMES);
    for (int self = 0; self < count; self++) {
        const struct tutti_program *program = members[self].program;
        assert_true(program->connector_count <= MAX_CONNECTORS);
        for (uint32_t connector = program->incoming_count; connector < program->connector_count;
             connector++)
            connect_connector(&machine, self, connector);
        check_peers(members, self);
    }
    /* Each endpoint in its turn runs as far ahead as it can, which is when hazards show. */
    for (bool moved = true; moved;) {
        moved = false;
        for (int i = 0, first = tutti_random_below(random, count); i < count && !moved; i++)
            while (try_tick(&machine, (first + i) % count, tutti_random_below(random, 2)))
                moved = true;
    }
    for (int self = 0; self < count; self++) {
        const struct tutti_program *program = members[self].program;
        assert_int_equal(machine.progress[self].ticks_done, table->sweeps * table->ticks);
        for (uint32_t connector = program->incoming_count; connector < program->connector_count;
             connector++) {
            struct connection *connection = machine.progress[self].connections[connector];
            assert_int_equal(connection->posted, connection->released);
            test_free(connection->frames);
            test_free(connection);
        }
    }
}
