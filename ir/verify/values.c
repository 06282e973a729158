/* Runs the algorithm symbolically, one chunk at a time. A value is the set of its contributors and
 * a hash of how they were added up. Under a summation tree it is also a node of that tree.
 *
 * Those sets take time and memory in the square of the ranks, so a first run does without them. If
 * no value goes into two sums, then no two operands can have a contributor in common. Only if that
 * run fails are the sets needed, to accept an exchange of sums or to name the fault. */
#include <string.h>

#include "ir/chunks.h"
#include "ir/maxima.h"
#include "ir/orbits.h"
#include "ir/policy.h"
#include "ir/sum_tree.h"
#include "ir/verify/rules.h"
#include "support/array.h"
#include "support/random.h"

struct value {
    int count;  /* of contributors; 0 where the node holds nothing */
    int lowest; /* contributor */
    uint64_t order;
    uint64_t *members; /* a bit for each rank, in a run with sets */
    /* Its node in the summation tree. A sum that the tree lacks is an error only if a result is
     * made of it. Until then `stray_event` is one of its sends, and `sum` the one that was due. */
    int sum, stray_event;
    int identity; /* which its copies share: a rank, or the ranks plus an event that made it */
};

struct holder {
    int chunk_after;  /* the chunk that `now` describes, plus one */
    int last_arrival; /* in the present step, as an event; or TUTTI_NONE */
    struct value now, next;
};

struct values {
    const struct tutti_algorithm *algorithm;
    const struct tutti_topology *topology;
    const struct tutti_sum_tree *tree; /* or NULL */
    struct tutti_history history;
    int event_count, chunk;
    struct tutti_ranks sources, sinks; /* its block's contributors and receivers */
    int *every_rank;
    size_t words; /* in a set of members */
    uint64_t *sets;
    int *added_in;          /* without sets, by identity: the last chunk that summed it, plus one */
    struct holder *holders; /* by node */
    int *receivers;         /* the nodes with arrivals in the present step */
    int *earlier_arrival;   /* by event of the present step: chains one node's arrivals */
    struct operand {
        const struct value *value;
        int event; /* that brought it, or TUTTI_NONE for the node's own */
    } * operands;
    size_t arrival_capacity;
};

/* Nodes get their starting value on first use, so an untouched node costs a chunk nothing. */
static struct holder *holder_of(struct values *values, int node)
{
    struct holder *holder = &values->holders[node];
    if (holder->chunk_after == values->chunk + 1)
        return holder;
    int rank = values->topology->nodes[node].rank;
    bool contributes = tutti_ranks_have(values->sources, rank);
    holder->chunk_after = values->chunk + 1;
    holder->last_arrival = TUTTI_NONE;
    holder->now = (struct value){contributes, rank, (uint64_t)rank, holder->now.members, rank,
                                 TUTTI_NONE,  rank};
    if (contributes && values->words) {
        memset(holder->now.members, 0, values->words * sizeof *holder->now.members);
        holder->now.members[rank / 64] = UINT64_C(1) << rank % 64;
    }
    return holder;
}

static const struct tutti_send *send_of(const struct values *values, int event)
{
    return tutti_event_send(values->algorithm, values->history.events[event]);
}

static const char *name_of(const struct values *values, int node)
{
    return values->topology->nodes[node].name;
}

static void assign(const struct values *values, struct value *to, const struct value *from)
{
    *to = (struct value){from->count, from->lowest,      from->order,   to->members,
                         from->sum,   from->stray_event, from->identity};
    if (values->words)
        memcpy(to->members, from->members, values->words * sizeof *to->members);
}

/* Adds `term` to `sum`. Returns a rank that contributed to both, which is an error, or else
 * TUTTI_NONE. */
static int add(const struct values *values, struct value *sum, const struct value *term)
{
    if (sum->lowest == term->lowest)
        return sum->lowest;
    for (size_t word = 0; word < values->words; word++) {
        uint64_t both = sum->members[word] & term->members[word];
        if (both)
            return (int)word * 64 + __builtin_ctzll(both);
        sum->members[word] |= term->members[word];
    }
    sum->count += term->count;
    sum->order = tutti_hash_add(sum->order, term->order);
    return TUTTI_NONE;
}

static int compare_operands(const void *a, const void *b)
{
    const struct operand *left = a, *right = b;
    return left->value->lowest - right->value->lowest;
}

/* `sum` starts as the first of the operands, which have no contributor in common. */
static void follow_tree(const struct values *values, struct value *sum, int count)
{
    const struct operand *operands = values->operands;
    for (int i = 0; i < count; i++)
        if (operands[i].value->stray_event != TUTTI_NONE) {
            sum->sum = operands[i].value->sum;
            sum->stray_event = operands[i].value->stray_event;
            return;
        }
    const struct tutti_sum_node *nodes = values->tree->nodes;
    int due = nodes[sum->sum].parent;
    bool is_due = nodes[due].operand_count == count;
    for (int i = 1; i < count; i++)
        is_due &= nodes[operands[i].value->sum].parent == due;
    sum->sum = due;
    if (!is_due)
        sum->stray_event = operands[operands[0].event == TUTTI_NONE].event;
}

/* False if one of them has gone into a sum before. */
static bool mark_added(const struct values *values, int count)
{
    for (int i = 0; i < count; i++) {
        int *added_in = &values->added_in[values->operands[i].value->identity];
        if (*added_in == values->chunk + 1)
            return false;
        *added_in = values->chunk + 1;
    }
    return true;
}

/* A shift changes which contributor is the lowest. So that the ranks agree in every image of a
 * chunk, they must make the same sums of the same operands, whose order then does not count. */
static uint64_t hash_unordered(const struct operand *operands, int count)
{
    uint64_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += tutti_hash_add(1, operands[i].value->order);
    return tutti_hash_add(sum, count);
}

static enum tutti_status reduce_operands(struct values *values, int node, int count,
                                         struct tutti_error *err)
{
    struct holder *holder = &values->holders[node];
    struct operand *operands = values->operands;
    if (count > 2) {
        qsort(operands, count, sizeof *operands, compare_operands);
    } else if (count == 2 && compare_operands(&operands[0], &operands[1]) > 0) {
        struct operand first = operands[1];
        operands[1] = operands[0];
        operands[0] = first;
    }
    assign(values, &holder->next, operands[0].value);
    for (int i = 1; i < count; i++) {
        int twice = add(values, &holder->next, operands[i].value);
        if (twice == TUTTI_NONE)
            continue;
        int event = operands[i].event == TUTTI_NONE ? operands[0].event : operands[i].event;
        return tutti_verify_fail(values->algorithm, values->history.events[event], err,
                                 "the contribution of rank %d is counted twice at %s", twice,
                                 name_of(values, node));
    }
    if (count == 1)
        return TUTTI_OK;
    if (values->added_in && !mark_added(values, count))
        return tutti_verify_fail(values->algorithm, values->history.events[holder->last_arrival],
                                 err, "a value goes into a second sum");
    holder->next.identity = values->topology->rank_count + holder->last_arrival;
    if (values->algorithm->shifts)
        holder->next.order = hash_unordered(operands, count);
    if (values->tree)
        follow_tree(values, &holder->next, count);
    return TUTTI_OK;
}

/* Works out the node's next value from its arrivals among the events that start at `first`. */
static enum tutti_status receive(struct values *values, int node, int first,
                                 struct tutti_error *err)
{
    struct holder *holder = &values->holders[node];
    int count = 0, copy = TUTTI_NONE;
    /* If there are more arrivals than ranks, some rank is counted twice among the first rank_count
     * + 1 of them, so the rest need no room. */
    for (int event = holder->last_arrival;
         event != TUTTI_NONE && count <= values->topology->rank_count;
         event = values->earlier_arrival[event - first]) {
        const struct tutti_send *send = send_of(values, event);
        values->operands[count++] = (struct operand){&values->holders[send->source].now, event};
        if (send->op == TUTTI_SEND_COPY)
            copy = event;
    }
    if (copy != TUTTI_NONE && count > 1)
        return tutti_verify_fail(values->algorithm, values->history.events[copy], err,
                                 "a copy collides with another send of the chunk to %s",
                                 name_of(values, node));
    if (copy == TUTTI_NONE && holder->now.count)
        values->operands[count++] = (struct operand){&holder->now, TUTTI_NONE};
    return reduce_operands(values, node, count, err);
}

/* The events from `first` up to `end` are one step's. */
static enum tutti_status run_step(struct values *values, int first, int end,
                                  struct tutti_error *err)
{
    if (!TUTTI_RESERVE(values->earlier_arrival, values->arrival_capacity, end - first))
        return tutti_fail_memory(err, "verifying an algorithm");
    int receiver_count = 0;
    for (int event = first; event < end; event++) {
        const struct tutti_send *send = send_of(values, event);
        if (event + TUTTI_VERIFY_PREFETCH_SENDS < values->event_count)
            __builtin_prefetch(send_of(values, event + TUTTI_VERIFY_PREFETCH_SENDS));
        if (!holder_of(values, send->source)->now.count)
            return tutti_verify_fail(values->algorithm, values->history.events[event], err,
                                     "the source, %s, does not hold chunk %d before this step",
                                     name_of(values, send->source), values->chunk);
        struct holder *receiver = holder_of(values, send->destination);
        if (receiver->last_arrival == TUTTI_NONE)
            values->receivers[receiver_count++] = send->destination;
        values->earlier_arrival[event - first] = receiver->last_arrival;
        receiver->last_arrival = event;
    }
    for (int i = 0; i < receiver_count; i++)
        TUTTI_TRY(receive(values, values->receivers[i], first, err));
    for (int i = 0; i < receiver_count; i++) {
        struct holder *holder = &values->holders[values->receivers[i]];
        struct value old = holder->now;
        holder->now = holder->next;
        holder->next = old;
        holder->last_arrival = TUTTI_NONE;
    }
    return TUTTI_OK;
}

static int first_missing(const struct values *values, const struct value *value)
{
    const int *rank = values->sources.ranks;
    while (value->members[*rank / 64] >> *rank % 64 & 1)
        rank++;
    return *rank;
}

static enum tutti_status refuse_stray_sum(const struct values *values, const struct value *result,
                                          struct tutti_error *err)
{
    return tutti_verify_fail(values->algorithm, values->history.events[result->stray_event], err,
                             "%s makes a sum that the summation tree does not have: the tree adds "
                             "%s in one step",
                             name_of(values, send_of(values, result->stray_event)->destination),
                             tutti_sum_tree_describe(values->tree, result->sum).text);
}

static enum tutti_status check_outcome(struct values *values, struct tutti_error *err)
{
    const struct tutti_topology *topology = values->topology;
    int first = values->sinks.ranks[0];
    uint64_t order = holder_of(values, topology->rank_nodes[first])->now.order;
    for (int i = 0; i < values->sinks.count; i++) {
        int rank = values->sinks.ranks[i];
        const struct value *value = &holder_of(values, topology->rank_nodes[rank])->now;
        if (value->count == 0)
            return tutti_fail(err, TUTTI_ERR_INVALID, "rank %d never receives chunk %d", rank,
                              values->chunk);
        if (value->count != values->sources.count && !values->words)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "rank %d ends with chunk %d missing a contribution", rank,
                              values->chunk);
        if (value->count != values->sources.count)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "rank %d ends with chunk %d missing the contribution of rank %d",
                              rank, values->chunk, first_missing(values, value));
        if (value->order != order)
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "ranks %d and %d add up chunk %d in different orders, so their "
                              "bits may differ",
                              first, rank, values->chunk);
        if (value->stray_event != TUTTI_NONE)
            return refuse_stray_sum(values, value, err);
    }
    return TUTTI_OK;
}

static struct tutti_ranks set_of(const struct values *values, int rank)
{
    return rank == TUTTI_EVERY_RANK
               ? (struct tutti_ranks){values->every_rank, values->topology->rank_count}
               : (struct tutti_ranks){values->every_rank + rank, 1};
}

static void begin_chunk(struct values *values, int chunk)
{
    const struct tutti_algorithm *algorithm = values->algorithm;
    int64_t block = algorithm->shifts ? tutti_representative_image(algorithm, chunk, 0).block
                                      : tutti_chunk_block(algorithm, chunk);
    values->chunk = chunk;
    if (algorithm->list) {
        values->sources = algorithm->list->blocks[block].contributors;
        values->sinks = algorithm->list->blocks[block].receivers;
        return;
    }
    struct tutti_block named = tutti_collective_block(
        algorithm->collective, values->topology->rank_count, algorithm->root, block);
    values->sources = set_of(values, named.source);
    values->sinks = set_of(values, named.sink);
}

static enum tutti_status run_chunks(struct values *values, struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm = values->algorithm;
    const struct tutti_event *events = values->history.events;
    uint64_t *sets = values->sets;
    for (int node = 0; node < values->topology->node_count; node++) {
        values->holders[node] =
            (struct holder){.now.members = sets, .next.members = sets + values->words};
        sets += tutti_node_holds(&values->topology->nodes[node]) ? 2 * values->words : 0;
    }
    for (int rank = 0; rank < values->topology->rank_count; rank++)
        values->every_rank[rank] = rank;
    for (int chunk = 0, count = tutti_algorithm_chunk_count(algorithm); chunk < count; chunk++) {
        begin_chunk(values, chunk);
        int last = values->history.start[chunk + 1];
        for (int first = values->history.start[chunk], end = first; first < last; first = end) {
            while (end < last && events[end].step == events[first].step)
                end++;
            TUTTI_TRY(run_step(values, first, end, err));
        }
        TUTTI_TRY(check_outcome(values, err));
    }
    return TUTTI_OK;
}

/* `err` says why the run without sets failed. */
static enum tutti_status run_with_sets(struct values *values, struct tutti_error *err)
{
    values->words = (values->topology->rank_count + 63) / 64;
    size_t words = 2 * values->words * (tutti_topology_holder_count(values->topology) + 1);
    if (words * sizeof *values->sets > TUTTI_MAX_SET_BYTES) {
        tutti_error_prefix(err, "on this many ranks, only trees of sums can be checked");
        return TUTTI_ERR_INVALID;
    }
    free(values->added_in);
    free(values->sets);
    values->added_in = NULL;
    values->sets = tutti_array_create(words, sizeof *values->sets);
    return values->sets ? run_chunks(values, err)
                        : tutti_fail_memory(err, "verifying an algorithm");
}

static enum tutti_status run(struct values *values, struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm = values->algorithm;
    if (algorithm->list ? !algorithm->list->reduces
                        : !tutti_collective_reduces(algorithm->collective))
        return run_chunks(values, err);
    values->added_in =
        tutti_array_create(values->topology->rank_count + values->event_count, sizeof(int));
    if (!values->added_in)
        return tutti_fail_memory(err, "verifying an algorithm");
    enum tutti_status status = run_chunks(values, err);
    return status == TUTTI_ERR_INVALID ? run_with_sets(values, err) : status;
}

enum tutti_status tutti_verify_values(const struct tutti_algorithm *algorithm,
                                      const struct tutti_sum_tree *tree, struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    struct values values = {.algorithm = algorithm, .topology = topology, .tree = tree};
    if (tree)
        TUTTI_TRY(tutti_collective_require_named(algorithm->collective, "a summation tree", err));
    if (tree && algorithm->shifts)
        return tutti_fail(err, TUTTI_ERR_INVALID,
                          "its sums shift with its chunks, and so follow no one summation tree");
    TUTTI_TRY(tutti_history_init(&values.history, algorithm, err));
    values.event_count = values.history.start[tutti_algorithm_chunk_count(algorithm)];
    values.sets = tutti_array_create(0, sizeof *values.sets);
    values.holders = tutti_array_create(topology->node_count, sizeof *values.holders);
    values.receivers = tutti_array_create(topology->node_count, sizeof *values.receivers);
    values.operands = tutti_array_create(topology->rank_count + 2, sizeof *values.operands);
    values.every_rank = tutti_array_create(topology->rank_count, sizeof *values.every_rank);
    enum tutti_status status =
        values.every_rank && values.sets && values.holders && values.receivers && values.operands
            ? run(&values, err)
            : tutti_fail_memory(err, "verifying an algorithm");
    tutti_history_free(&values.history);
    free(values.sets);
    free(values.added_in);
    free(values.every_rank);
    free(values.holders);
    free(values.receivers);
    free(values.earlier_arrival);
    free(values.operands);
    return status;
}
