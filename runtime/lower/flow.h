/* One chunk's sends as a graph of values, each with the level at which it is computed.
 *
 * Finished values are placed at the earliest level possible, and partial sums at the latest. In a
 * broadcast tree or a reduction tree, every value is then consumed exactly one level after it was
 * computed, and none has to be stored in between. */
#ifndef TUTTI_RUNTIME_LOWER_FLOW_H
#define TUTTI_RUNTIME_LOWER_FLOW_H

#include "ir/blocks.h"
#include "ir/history.h"
#include "runtime/lower/placement.h"

struct tutti_stepped_send {
    int step;
    const struct tutti_send *send;
};

/* A chunk's sends in an order that does not depend on the file's. */
struct tutti_chunk_sends {
    struct tutti_stepped_send *sends;
    size_t count, capacity;
};

bool tutti_chunk_sends_read(struct tutti_chunk_sends *chunk_sends,
                            const struct tutti_algorithm *algorithm,
                            const struct tutti_history *history, int chunk);
bool tutti_chunk_sends_match(const struct tutti_algorithm *algorithm,
                             const struct tutti_chunk_sends *a, const struct tutti_chunk_sends *b);

/* How a value gets one of the values that it is made from. */
enum tutti_delivery {
    TUTTI_BY_FRAME,
    TUTTI_BY_OWN_INPUT,
    TUTTI_BY_PULL, /* reads the peer's input */
    TUTTI_BY_PUSH, /* the peer writes it straight into the output */
};

struct tutti_dependency {
    int value;
    /* Among that value's contributors; it fixes the order of reduction. */
    int lowest_rank;
    const struct tutti_send *send; /* NULL for the node's own previous value */
    enum tutti_delivery delivery;
};

struct tutti_value {
    int node;
    int first_dependency, dependency_count; /* in the order of reduction; none for an input */
    int contributors, lowest_rank;
    int uses;
    bool is_result;
    int level;
    /* For an input: from this level on, a call made in place may have overwritten it. */
    int unsafe_level;
};

struct tutti_flow {
    const struct tutti_placement *placement;
    struct tutti_block block;
    /* In a list of blocks, the caller sets this and the two positions in `block`. */
    const struct tutti_listed_block *listed;
    struct tutti_value *values; /* the inputs first, and dependencies before what they make */
    struct tutti_dependency *dependencies;
    int input_count, value_count, dependency_count;
    size_t value_capacity, dependency_capacity;
    int *held; /* by node: its latest value, or TUTTI_NONE */
};

/* Both return false when memory ran out. One flow is reused for every chunk. */
bool tutti_flow_init(struct tutti_flow *flow, const struct tutti_placement *placement);
bool tutti_flow_trace(struct tutti_flow *flow, int64_t block,
                      const struct tutti_chunk_sends *chunk_sends);
void tutti_flow_free(struct tutti_flow *flow);

static inline bool tutti_value_is_live(const struct tutti_value *value)
{
    return value->uses || value->is_result;
}

static inline struct tutti_dependency *tutti_value_dependencies(const struct tutti_flow *flow,
                                                                const struct tutti_value *value)
{
    return flow->dependencies + value->first_dependency;
}

#endif
