/* A program under construction. It is given the instructions of every endpoint, since the program's
 * shape depends on all of them, but stores only those of its own endpoint. A failed allocation is
 * reported by tutti_draft_finish. */
#ifndef TUTTI_RUNTIME_LOWER_DRAFT_H
#define TUTTI_RUNTIME_LOWER_DRAFT_H

#include "runtime/lower/program.h"
#include "support/counters.h"
#include "support/status.h"

/* A task is an instruction of any endpoint. */
struct tutti_drafted_task {
    int endpoint;
    int level;
    int instruction; /* in the draft, or TUTTI_NONE for another endpoint's */
    int element;     /* whose image of the task that instruction is */
};

struct tutti_draft {
    int endpoint;
    /* If set, the tasks are a representative's, and the endpoints passed in are ranks of the file.
     * The images then replace `first_chunk` and the blocks, and divide `pass` into their parts. */
    const struct tutti_images *images;
    struct tutti_program_shape shape;
    uint32_t pass, first_chunk, chunk_count; /* of the tasks that come next */
    bool out_of_memory;

    struct tutti_drafted_instruction *instructions;
    struct tutti_drafted_operand *operands;
    struct tutti_connector *connectors;
    struct tutti_direct_peer *peers;
    size_t instruction_count, operand_count, connector_count, peer_count;
    size_t instruction_capacity, operand_capacity, connector_capacity, peer_capacity;
    struct tutti_counters connector_numbers, peer_numbers; /* by key: 1 + the index in the array */
    struct tutti_counters level_units, pass_units;         /* by connection, of all endpoints */
};

struct tutti_drafted_task tutti_draft_task(struct tutti_draft *draft, int endpoint, int level,
                                           bool completes);

/* A task reduces its sources in the order that they are added. */

void tutti_draft_read_buffer(struct tutti_draft *draft, struct tutti_drafted_task task,
                             enum tutti_place place, int block);
void tutti_draft_write_output(struct tutti_draft *draft, struct tutti_drafted_task task, int block);
/* `connector` is the outgoing end, and `to` is one level after `from`. */
void tutti_draft_transfer(struct tutti_draft *draft, struct tutti_drafted_task from,
                          struct tutti_drafted_task to, const struct tutti_connector *connector);
/* Sends no data, but makes `to` wait until `from` has run. */
void tutti_draft_signal(struct tutti_draft *draft, struct tutti_drafted_task from,
                        struct tutti_drafted_task to, const struct tutti_connector *connector);
/* A task reads the input, or writes the output, at the other end of `connector`. */
void tutti_draft_pull(struct tutti_draft *draft, struct tutti_drafted_task reader, int owner,
                      const struct tutti_connector *connector, int block);
void tutti_draft_push(struct tutti_draft *draft, struct tutti_drafted_task writer,
                      const struct tutti_connector *connector, int block);
/* Sets the halvings of the source that has just been added to the task. */
void tutti_draft_halve(struct tutti_draft *draft, struct tutti_drafted_task task, int halvings);

enum tutti_status tutti_draft_finish(const struct tutti_draft *draft, struct tutti_program **out,
                                     struct tutti_error *err);
void tutti_draft_free(struct tutti_draft *draft);

/* What the draft keeps for tutti_draft_finish to sort. */

struct tutti_drafted_instruction {
    struct tutti_instruction instruction;
    uint32_t pass;
};

enum tutti_operand_role { TUTTI_OPERAND_SOURCE, TUTTI_OPERAND_DESTINATION, TUTTI_OPERAND_SIGNAL };

struct tutti_drafted_operand {
    uint32_t instruction;
    enum tutti_operand_role role;
    enum tutti_place place;
    uint32_t index, block, halvings;
};

#endif
