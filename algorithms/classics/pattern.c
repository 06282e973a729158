/* Runs a pattern once for each chunk, tracks which nodes have that chunk and from which step, and
 * adds the sends to an algorithm. */
#include "algorithms/classics/pattern.h"

#include "algorithms/classics/policy.h"
#include "ir/compose.h"
#include "support/array.h"

struct tutti_pattern_node_state {
    size_t serial; /* identifies the chunk that the other fields describe */
    int ready;     /* the first step in which it can pass the chunk on */
    int free_from; /* for a relay in a reduction: the first step in which it may be filled again */
    bool has_chunk;
};

static struct tutti_pattern_node_state *state_of(struct tutti_pattern_writer *writer, int node)
{
    struct tutti_pattern_node_state *state = &writer->states[node];
    if (state->serial != writer->serial)
        *state = (struct tutti_pattern_node_state){.serial = writer->serial};
    return state;
}

void tutti_pattern_start_at(struct tutti_pattern_writer *writer, int node)
{
    state_of(writer, node)->has_chunk = true;
    writer->origin = node;
}

static bool has_reached(const struct tutti_pattern_writer *writer, int node)
{
    return writer->states[node].serial == writer->serial && writer->states[node].has_chunk;
}

const struct tutti_route *tutti_pattern_route(const struct tutti_pattern_writer *writer, int from,
                                              int to)
{
    return writer->is_reversed ? tutti_routes_between(writer->routes, to, from, NULL)
                               : tutti_routes_between(writer->routes, from, to, NULL);
}

static enum tutti_status add_send(struct tutti_pattern_writer *writer, int step,
                                  enum tutti_send_op op, const struct tutti_route *route,
                                  struct tutti_error *err)
{
    enum tutti_status status =
        tutti_algorithm_add_send(writer->algorithm, step, op, writer->chunk, route, err);
    /* Too many sends or steps. */
    return status == TUTTI_ERR_INPUT ? TUTTI_ERR_UNSUPPORTED : status;
}

enum tutti_status tutti_pattern_send_by(struct tutti_pattern_writer *writer,
                                        const struct tutti_route *route, struct tutti_error *err)
{
    const struct tutti_node *nodes = writer->routes->topology->nodes;
    int head = tutti_route_head(route, writer->is_reversed);
    struct tutti_pattern_node_state *from =
        state_of(writer, tutti_route_tail(route, writer->is_reversed));
    struct tutti_pattern_node_state *to = state_of(writer, head);
    if (to->has_chunk)
        return TUTTI_OK;
    int step = TUTTI_MAX(TUTTI_MAX(from->ready, to->free_from), writer->earliest_step);
    from->free_from = step;
    to->ready = step + 1;
    /* A relay cannot add up the values of two children, so in a reduction it gets the chunk anew
     * for each child. */
    to->has_chunk = !writer->is_reversed || tutti_node_reduces(&nodes[head]);
    bool reduces = writer->is_reversed && tutti_node_reduces(&nodes[route->destination]);
    return add_send(writer, writer->first_step + step,
                    reduces ? TUTTI_SEND_REDUCE : TUTTI_SEND_COPY, route, err);
}

static enum tutti_status forward(struct tutti_pattern_writer *writer, int from, int to,
                                 struct tutti_error *err)
{
    const int *tree = tutti_forwarding_tree(&writer->forwarding, from);
    if (tree && tree[to] == TUTTI_NONE) /* with one-way links, only the source may have a path */
        tree = tutti_forwarding_tree(&writer->forwarding, writer->origin);
    if (!tree)
        return tutti_fail_memory(err, "finding a path between two ranks");
    if (tree[to] == TUTTI_NONE && writer->sink != TUTTI_EVERY_RANK &&
        writer->routes->topology->nodes[to].rank != writer->sink)
        return TUTTI_OK; /* `to` was only an intermediate node, so it can be skipped */
    if (tree[to] == TUTTI_NONE)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "no links join %s and %s",
                          writer->routes->topology->nodes[from].name,
                          writer->routes->topology->nodes[to].name);
    int length = 0;
    for (int node = to; !has_reached(writer, node); length++) {
        writer->path[length] = &writer->routes->routes[tree[node]];
        node = tutti_route_tail(writer->path[length], writer->is_reversed);
    }
    while (length)
        TUTTI_TRY(tutti_pattern_send_by(writer, writer->path[--length], err));
    return TUTTI_OK;
}

enum tutti_status tutti_pattern_send(struct tutti_pattern_writer *writer, int from, int to,
                                     struct tutti_error *err)
{
    if (has_reached(writer, to))
        return TUTTI_OK;
    if (!has_reached(writer, from))
        from = writer->origin;
    const struct tutti_route *route = tutti_pattern_route(writer, from, to);
    return route ? tutti_pattern_send_by(writer, route, err) : forward(writer, from, to, err);
}

enum tutti_status tutti_pattern_send_along(struct tutti_pattern_writer *writer, const int *nodes,
                                           int count, struct tutti_error *err)
{
    int at = count - 1;
    while (at > 0 && !has_reached(writer, nodes[at]))
        at--;
    for (; at + 1 < count; at++)
        TUTTI_TRY(tutti_pattern_send(writer, nodes[at], nodes[at + 1], err));
    return TUTTI_OK;
}

enum tutti_status tutti_pattern_add_send(struct tutti_pattern_writer *writer, int step,
                                         enum tutti_send_op op, int from, int to,
                                         struct tutti_error *err)
{
    const struct tutti_node *nodes = writer->routes->topology->nodes;
    const struct tutti_route *route = tutti_routes_between(writer->routes, from, to, NULL);
    if (!route)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "%s cannot send straight to %s",
                          nodes[from].name, nodes[to].name);
    return add_send(writer, step, op, route, err);
}

static struct tutti_pattern_chunk describe_chunk(const struct tutti_pattern_writer *writer,
                                                 const struct tutti_classic_pattern *pattern)
{
    const struct tutti_algorithm *algorithm = writer->algorithm;
    int block = writer->chunk / pattern->chunks_per_block,
        index = writer->chunk % pattern->chunks_per_block;
    if (algorithm->collective == TUTTI_ALLREDUCE)
        return (struct tutti_pattern_chunk){pattern->splits_allreduce ? block : TUTTI_NONE,
                                            TUTTI_EVERY_RANK, index};
    struct tutti_block ends = tutti_collective_block(
        algorithm->collective, algorithm->topology->rank_count, algorithm->root, block);
    return writer->is_reversed ? (struct tutti_pattern_chunk){ends.sink, ends.source, index}
                               : (struct tutti_pattern_chunk){ends.source, ends.sink, index};
}

static enum tutti_status send_all_chunks(struct tutti_pattern_writer *writer,
                                         const struct tutti_classic_pattern *pattern,
                                         bool is_reversed, struct tutti_error *err)
{
    tutti_forwarding_free(&writer->forwarding);
    writer->is_reversed = writer->forwarding.is_reversed = is_reversed;
    writer->first_step = writer->algorithm->step_count;
    int chunk_count = tutti_algorithm_chunk_count(writer->algorithm);
    for (writer->chunk = 0; writer->chunk < chunk_count; writer->chunk++) {
        if (writer->chunk % TUTTI_CLASSICS_CHUNKS_PER_CHECK == 0 &&
            tutti_budget_spent(writer->budget))
            return tutti_fail(err, TUTTI_ERR_TIMEOUT, "stopped while building '%s'", pattern->name);
        struct tutti_pattern_chunk chunk = describe_chunk(writer, pattern);
        writer->serial++;
        writer->sink = chunk.sink;
        writer->earliest_step = 0;
        if (chunk.source != TUTTI_NONE)
            tutti_pattern_start_at(writer, tutti_pattern_node(writer, chunk.source));
        if (chunk.source != chunk.sink)
            TUTTI_TRY(pattern->send_chunk(writer, pattern->context, chunk, err));
    }
    return TUTTI_OK;
}

static enum tutti_status add_phases(struct tutti_pattern_writer *writer,
                                    const struct tutti_classic_pattern *pattern,
                                    struct tutti_error *err)
{
    enum tutti_collective collective = writer->algorithm->collective;
    if (tutti_collective_reduces(collective)) {
        TUTTI_TRY(send_all_chunks(writer, pattern, true, err));
        tutti_algorithm_reverse_steps(writer->algorithm);
        if (collective != TUTTI_ALLREDUCE)
            return TUTTI_OK;
        writer->chunk = 0;
        if (pattern->exchange)
            TUTTI_TRY(pattern->exchange(writer, pattern->context, err));
    }
    return send_all_chunks(writer, pattern, false, err);
}

enum tutti_status tutti_classic_pattern_build(const struct tutti_classic_pattern *pattern,
                                              const struct tutti_problem *problem,
                                              const struct tutti_budget *budget,
                                              struct tutti_algorithm **out, struct tutti_error *err)
{
    const struct tutti_topology *topology = problem->routes->topology;
    bool is_split = problem->collective == TUTTI_ALLREDUCE && pattern->splits_allreduce;
    struct tutti_pattern_writer writer = {
        .routes = problem->routes, .budget = budget, .forwarding.routes = problem->routes};
    TUTTI_TRY(tutti_algorithm_create(
        pattern->name, topology, problem->collective, problem->root,
        pattern->chunks_per_block * (is_split ? topology->rank_count : 1), &writer.algorithm, err));
    writer.states = tutti_array_create(topology->node_count, sizeof *writer.states);
    writer.path = tutti_array_create(topology->node_count, sizeof *writer.path);
    enum tutti_status status = writer.states && writer.path
                                   ? add_phases(&writer, pattern, err)
                                   : tutti_fail_memory(err, "building a classic algorithm");
    tutti_forwarding_free(&writer.forwarding);
    free(writer.states);
    free(writer.path);
    return tutti_algorithm_deliver(status, writer.algorithm, out, err);
}
