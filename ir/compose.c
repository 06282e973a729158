#include "ir/compose.h"

#include "ir/history.h"
#include "ir/maxima.h"
#include "support/array.h"

/* A node's place in the tree along which one chunk first reaches each node. */
struct tree_node {
    int chunk_after; /* the chunk that this describes, plus one */
    int arrival;     /* an event, or TUTTI_NONE at the source */
    int children;    /* those that lead to a sink */
};

struct reversal {
    const struct tutti_algorithm *reversed;
    struct tutti_algorithm *dual;
    struct tutti_history history;
    struct tree_node *tree; /* by node */
    int *via;
};

static void find_first_arrivals(struct reversal *reversal, int chunk, int source)
{
    reversal->tree[source] = (struct tree_node){chunk + 1, TUTTI_NONE, 0};
    for (int at = reversal->history.start[chunk]; at < reversal->history.start[chunk + 1]; at++) {
        int node = tutti_event_send(reversal->reversed, reversal->history.events[at])->destination;
        if (reversal->tree[node].chunk_after != chunk + 1)
            reversal->tree[node] = (struct tree_node){chunk + 1, at, 0};
    }
}

static enum tutti_status reverse_send(struct reversal *reversal, struct tutti_event event,
                                      int chunk, struct tutti_error *err)
{
    const struct tutti_algorithm *reversed = reversal->reversed;
    const struct tutti_send *send = tutti_event_send(reversed, event);
    const struct tutti_node *parent = &reversed->topology->nodes[send->source];
    bool reduces =
        tutti_collective_reduces(reversal->dual->collective) && tutti_node_reduces(parent);
    if (++reversal->tree[send->source].children > 1 && !reduces)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "the relay %s fans chunk %d out, and in reverse it would have to reduce",
                          parent->name, send->chunk);
    for (int i = 0; i < send->via_count; i++)
        reversal->via[i] = tutti_send_node(reversed, send, send->via_count - i);
    struct tutti_route back = {send->destination, send->source, send->via_count, 0,
                               reversal->via,     NULL};
    return tutti_algorithm_add_send(reversal->dual, reversed->step_count - 1 - event.step,
                                    reduces ? TUTTI_SEND_REDUCE : TUTTI_SEND_COPY, chunk, &back,
                                    err);
}

/* Decides whether the send at `at` is needed, and so must be reversed. It is called from the last
 * step to the first. A relay may receive one chunk several times, and each arrival is needed if the
 * relay sends the chunk on before the next. */
static void mark_arrival(struct reversal *reversal, int at, int sink)
{
    int position = tutti_event_send(reversal->reversed, reversal->history.events[at])->destination;
    const struct tutti_node *node = &reversal->reversed->topology->nodes[position];
    struct tree_node *tree_node = &reversal->tree[position];
    bool is_sink = node->rank != TUTTI_NONE && (sink == TUTTI_EVERY_RANK || sink == node->rank);
    if (node->kind == TUTTI_NODE_RELAY) {
        tree_node->arrival = tree_node->children ? at : TUTTI_NONE;
        tree_node->children = 0;
    } else if (tree_node->arrival == at && !is_sink && !tree_node->children) {
        tree_node->arrival = TUTTI_NONE;
    }
}

static enum tutti_status reverse_chunk(struct reversal *reversal, int chunk,
                                       struct tutti_error *err)
{
    const struct tutti_algorithm *reversed = reversal->reversed;
    const struct tutti_event *events = reversal->history.events;
    int ranks = reversed->topology->rank_count, chunks = reversed->chunks;
    struct tutti_block block =
        tutti_collective_block(reversed->collective, ranks, reversed->root, chunk / chunks);
    int mapped = reversed->collective == TUTTI_ALLTOALL
                     ? (block.sink * ranks + block.source) * chunks + chunk % chunks
                     : chunk;
    find_first_arrivals(reversal, chunk, reversed->topology->rank_nodes[block.source]);
    int first = reversal->history.start[chunk];
    for (int end = reversal->history.start[chunk + 1], start = end; end > first; end = start) {
        while (start > first && events[start - 1].step == events[end - 1].step)
            mark_arrival(reversal, --start, block.sink);
        for (int at = start; at < end; at++)
            if (reversal->tree[tutti_event_send(reversed, events[at])->destination].arrival == at)
                TUTTI_TRY(reverse_send(reversal, events[at], mapped, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_dual(const struct tutti_algorithm *reversed,
                                       const struct tutti_topology *topology,
                                       struct tutti_algorithm **out, struct tutti_error *err)
{
    if (tutti_collective_reduces(reversed->collective))
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "a %s cannot be played backwards",
                          tutti_collective_name(reversed->collective));
    struct reversal reversal = {.reversed = reversed};
    TUTTI_TRY(tutti_algorithm_create(reversed->name, topology,
                                     tutti_collective_dual(reversed->collective), reversed->root,
                                     reversed->chunks, &reversal.dual, err));
    reversal.tree = tutti_array_create(topology->node_count, sizeof *reversal.tree);
    reversal.via = tutti_array_create(topology->node_count, sizeof *reversal.via);
    enum tutti_status status = reversal.tree && reversal.via
                                   ? tutti_history_init(&reversal.history, reversed, err)
                                   : tutti_fail_memory(err, "reversing an algorithm");
    int chunk_count = tutti_algorithm_chunk_count(reversed);
    for (int chunk = 0; status == TUTTI_OK && chunk < chunk_count; chunk++)
        status = reverse_chunk(&reversal, chunk, err);
    tutti_history_free(&reversal.history);
    free(reversal.tree);
    free(reversal.via);
    return tutti_algorithm_deliver(status, reversal.dual, out, err);
}

/* Adds the steps of `part` after those of `whole`, with each chunk cut into `factor`. */
static enum tutti_status append(struct tutti_algorithm *whole, const struct tutti_algorithm *part,
                                int factor, struct tutti_error *err)
{
    bool only_copies = !tutti_collective_reduces(part->collective);
    for (int step = 0, first = whole->step_count; step < part->step_count; step++)
        for (size_t i = 0; i < part->steps[step].send_count; i++) {
            const struct tutti_send *send = &part->steps[step].sends[i];
            struct tutti_route route = tutti_send_route(part, send);
            enum tutti_send_op op = only_copies ? TUTTI_SEND_COPY : send->op;
            for (int part_number = 0; part_number < factor; part_number++)
                TUTTI_TRY(tutti_algorithm_add_send(
                    whole, first + step, op, send->chunk * factor + part_number, &route, err));
        }
    return TUTTI_OK;
}

enum tutti_status tutti_algorithm_chain(const struct tutti_algorithm *reduction,
                                        const struct tutti_algorithm *distribution,
                                        struct tutti_algorithm **out, struct tutti_error *err)
{
    bool distributes =
        distribution->collective == TUTTI_BROADCAST || distribution->collective == TUTTI_ALLGATHER;
    if (!distributes || reduction->collective != tutti_collective_dual(distribution->collective) ||
        reduction->chunks != distribution->chunks || reduction->root != distribution->root)
        return tutti_fail(err, TUTTI_ERR_INTERNAL, "'%s' and '%s' do not make an allreduce",
                          reduction->name, distribution->name);
    struct tutti_algorithm *allreduce;
    TUTTI_TRY(tutti_algorithm_create(reduction->name, reduction->topology, TUTTI_ALLREDUCE, 0,
                                     tutti_algorithm_chunk_count(reduction), &allreduce, err));
    enum tutti_status status = append(allreduce, reduction, 1, err);
    if (status == TUTTI_OK)
        status = append(allreduce, distribution, 1, err);
    return tutti_algorithm_deliver(status, allreduce, out, err);
}

enum tutti_status tutti_algorithm_refine(const struct tutti_algorithm *algorithm, int factor,
                                         struct tutti_algorithm **out, struct tutti_error *err)
{
    if (factor > TUTTI_MAX_CHUNKS / algorithm->chunks)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %d chunks",
                          TUTTI_MAX_CHUNKS);
    struct tutti_algorithm *finer;
    TUTTI_TRY(tutti_algorithm_create(algorithm->name, algorithm->topology, algorithm->collective,
                                     algorithm->root, algorithm->chunks * factor, &finer, err));
    return tutti_algorithm_deliver(append(finer, algorithm, factor, err), finer, out, err);
}

/* `mapped` gives each node's position in the new topology, and `path` has room for a send's nodes.
 */
static enum tutti_status retarget_send(const struct tutti_algorithm *algorithm,
                                       struct tutti_event event, const int *mapped, int *path,
                                       struct tutti_algorithm *copy, struct tutti_error *err)
{
    const struct tutti_send *send = tutti_event_send(algorithm, event);
    const struct tutti_node *nodes = algorithm->topology->nodes;
    path[0] = mapped[send->source];
    for (int hop = 0; hop <= send->via_count; hop++) {
        int from = tutti_send_node(algorithm, send, hop);
        int to = tutti_send_node(algorithm, send, hop + 1);
        path[hop + 1] = mapped[to];
        if (tutti_topology_find_link(copy->topology, mapped[from], mapped[to]) == TUTTI_NONE)
            return tutti_fail(err, TUTTI_ERR_INVALID, "it uses the link %s -> %s, which '%s' lacks",
                              nodes[from].name, nodes[to].name, copy->topology->name);
    }
    struct tutti_route route = {path[0], mapped[send->destination], send->via_count, 0, path + 1,
                                NULL};
    return tutti_algorithm_add_send(copy, event.step, send->op, send->chunk, &route, err);
}

enum tutti_status tutti_algorithm_retarget(const struct tutti_algorithm *algorithm,
                                           const struct tutti_topology *topology,
                                           struct tutti_algorithm **out, struct tutti_error *err)
{
    const struct tutti_topology *own = algorithm->topology;
    if (own->rank_count != topology->rank_count)
        return tutti_fail(err, TUTTI_ERR_INVALID, "it is for %d ranks, and '%s' has %d",
                          own->rank_count, topology->name, topology->rank_count);
    struct tutti_algorithm *copy;
    TUTTI_TRY(tutti_algorithm_create(algorithm->name, topology, algorithm->collective,
                                     algorithm->root, algorithm->chunks, &copy, err));
    int *mapped = tutti_array_create(2 * own->node_count, sizeof *mapped);
    enum tutti_status status = mapped ? TUTTI_OK : tutti_fail_memory(err, "moving an algorithm");
    for (int i = 0; mapped && i < own->node_count; i++) {
        const struct tutti_node *node = &own->nodes[i];
        mapped[i] = node->rank != TUTTI_NONE ? topology->rank_nodes[node->rank]
                                             : tutti_topology_find_node(topology, node->name);
        if (mapped[i] != TUTTI_NONE && topology->nodes[mapped[i]].kind != node->kind)
            mapped[i] = TUTTI_NONE;
    }
    for (int step = 0; step < algorithm->step_count; step++)
        for (size_t i = 0; status == TUTTI_OK && i < algorithm->steps[step].send_count; i++)
            status = retarget_send(algorithm, (struct tutti_event){step, (int)i}, mapped,
                                   mapped + own->node_count, copy, err);
    free(mapped);
    return tutti_algorithm_deliver(status, copy, out, err);
}

void tutti_algorithm_reverse_steps(struct tutti_algorithm *algorithm)
{
    for (int low = 0, high = algorithm->step_count - 1; low < high; low++, high--) {
        struct tutti_step step = algorithm->steps[low];
        algorithm->steps[low] = algorithm->steps[high];
        algorithm->steps[high] = step;
    }
}
