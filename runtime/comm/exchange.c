/* The rounds of the calls in exchange.h. */
#include "runtime/comm/exchange.h"

#include "support/array.h"

#define SPREAD_ALGORITHM "spread"

void tutti_exchanger_destroy(struct tutti_exchanger *exchanger)
{
    if (!exchanger)
        return;
    for (struct tutti_list_runner *at = exchanger->runners, *next; at; at = next) {
        next = at->next;
        tutti_list_runner_destroy(at);
    }
    tutti_spread_planner_destroy(exchanger->planner);
    free(exchanger->nics);
    free(exchanger->matrix);
    free(exchanger->transfers);
    free(exchanger->round.operations);
    free(exchanger->round.actions);
    free(exchanger);
}

/* The call's record has just been made, so its history covers the call's arguments. */
enum tutti_status tutti_exchange_open(struct tutti_exchange *exchange, struct tutti_error *err)
{
    struct tutti_comm *comm = exchange->comm;
    exchange->block = tutti_comm_sign_block(comm, exchange->block);
    exchange->list.signature.sequence = exchange->block.sequence;
    exchange->list.signature.algorithm = exchange->block.algorithm;
    exchange->list.signature.protocol = TUTTI_PROTOCOL_STAGED;
    if (!comm->executor->ops->asynchronous)
        return TUTTI_OK;
    if (exchange->stage == TUTTI_EXCHANGE_UNDECIDED)
        TUTTI_TRY(tutti_exchange_begin(exchange, err));
    if (exchange->stage == TUTTI_EXCHANGE_GATHERING) {
        uint64_t *matrix = comm->exchanger->matrix;
        size_t words = tutti_matrix_row_words(comm);
        TUTTI_TRY(tutti_control_allgather(comm->control, matrix + comm->control->endpoint * words,
                                          matrix, words * sizeof *matrix, err));
        TUTTI_TRY(tutti_exchange_decide(exchange, err));
    }
    return exchange->stage == TUTTI_EXCHANGE_LISTED
               ? tutti_list_call_prepare(&exchange->list, comm, err)
               : TUTTI_OK;
}

bool tutti_exchange_may_wait(const struct tutti_exchange *exchange, size_t earlier)
{
    const struct tutti_review *review = &exchange->comm->exchanger->review;
    return !exchange->may_spread || exchange->has_files ||
           review->calls + earlier >= review->next_exchange;
}

static enum tutti_status make_room(struct tutti_queue *round, size_t count, struct tutti_error *err)
{
    return TUTTI_RESERVE(round->operations, round->operation_capacity, count) &&
                   TUTTI_RESERVE(round->actions, round->action_capacity, count)
               ? TUTTI_OK
               : tutti_fail_memory(err, "for a round of transfers");
}

/* It takes the connection of a direct send, which has been asked for when those were opened. The
 * planner's cache is not for this thread to use. `salt` tells it from the call's other transfers.
 */
static void add_transfer(const struct tutti_exchange *exchange, int peer, bool sending,
                         void *address, uint64_t bytes, uint32_t salt)
{
    const struct tutti_comm *comm = exchange->comm;
    struct tutti_queue *round = &comm->exchanger->round;
    struct tutti_variant *variant =
        *tutti_planner_transfers(&comm->planner, peer, !comm->executor->ops->asynchronous, sending);
    struct tutti_action *action = &round->actions[round->count];
    struct tutti_operation *operation = &round->operations[round->count++];
    action->kind = TUTTI_ACTION_BLOCK;
    action->key.count = bytes;
    action->variant = variant;
    *operation = (struct tutti_operation){.signature = exchange->block,
                                          .plan = exchange->transfer,
                                          .input = sending ? address : NULL,
                                          .output = sending ? NULL : address,
                                          .input_stride = bytes,
                                          .output_stride = bytes,
                                          .stream = exchange->list.stream};
    operation->signature.count = bytes;
    operation->signature.type = TUTTI_UINT8;
    operation->signature.algorithm ^= salt;
    operation->plan.program = variant->program;
    operation->plan.topology = variant->topology;
    operation->plan.binding = variant->binding;
    operation->plan.timetable =
        tutti_timetable_make(&variant->program->shape, &operation->plan.method.pacing, bytes);
}

static enum tutti_status add_rows(const struct tutti_exchange *exchange, struct tutti_error *err)
{
    const struct tutti_comm *comm = exchange->comm;
    int rank = comm->control->endpoint, ranks = comm->control->ranks;
    size_t words = tutti_matrix_row_words(comm);
    uint64_t *matrix = comm->exchanger->matrix;
    TUTTI_TRY(make_room(&comm->exchanger->round, 2 * (size_t)ranks, err));
    for (int sending = 1; sending >= 0; sending--)
        for (int distance = 1; distance < ranks; distance++) {
            int peer = (rank + (sending ? distance : ranks - distance)) % ranks;
            add_transfer(exchange, peer, sending, matrix + (sending ? rank : peer) * words,
                         words * sizeof *matrix, 1);
        }
    return TUTTI_OK;
}

static enum tutti_status copy_own_block(const struct tutti_exchange *exchange,
                                        struct tutti_error *err)
{
    struct tutti_executor *executor = exchange->comm->executor;
    int rank = exchange->comm->control->endpoint;
    const struct tutti_span *from = &exchange->list.spans.sends[rank];
    struct tutti_copy copy = {exchange->list.spans.receives[rank].address, from->address,
                              .bytes = from->bytes, .blocks = 1};
    return copy.to == copy.from ? TUTTI_OK
                                : executor->ops->copy(executor, &copy, exchange->list.stream, err);
}

/* The plan's digest is in every signature, so ranks that planned differently get an error. */
static enum tutti_status add_spread_round(struct tutti_exchange *exchange, struct tutti_error *err)
{
    struct tutti_exchanger *exchanger = exchange->comm->exchanger;
    const struct tutti_spread *spread = &exchange->spread;
    const struct tutti_spans *spans = &exchange->list.spans;
    if (!TUTTI_RESERVE(exchanger->transfers, exchanger->transfer_capacity, 2 * spread->part_count))
        return tutti_fail_memory(err, "for a round of transfers");
    size_t count = 0;
    while (count == 0 && exchange->round < tutti_spread_rounds(spread))
        count = tutti_spread_round(spread, exchange->round++, exchanger->transfers);
    TUTTI_TRY(make_room(&exchanger->round, count, err));
    for (size_t i = 0; i < count; i++) {
        const struct tutti_spread_transfer *transfer = &exchanger->transfers[i];
        char *base = transfer->place == TUTTI_IN_TEMPORARY ? exchange->temporary
                     : transfer->place == TUTTI_IN_SENT_BLOCK
                         ? spans->sends[transfer->block].address
                         : spans->receives[transfer->block].address;
        add_transfer(exchange, transfer->peer, transfer->sending, base + transfer->offset,
                     transfer->bytes, (uint32_t)spread->digest | 2);
    }
    /* This rank's own block comes last, when no other rank waits for it to forward anything. */
    return count ? TUTTI_OK : copy_own_block(exchange, err);
}

static enum tutti_status add_list_round(struct tutti_exchange *exchange, struct tutti_error *err)
{
    struct tutti_queue *round = &exchange->comm->exchanger->round;
    struct tutti_list_call *list = &exchange->list;
    bool done;
    if (!list->comm)
        TUTTI_TRY(tutti_list_call_prepare(list, exchange->comm, err));
    TUTTI_TRY(make_room(round, 1, err));
    TUTTI_TRY(tutti_list_call_next(list, round->operations, &done, err));
    round->count = !done;
    round->actions->kind = TUTTI_ACTION_CALL;
    round->actions->key.count = list->scale;
    round->actions->variant = &list->runner->variant;
    return TUTTI_OK;
}

static enum tutti_status add_round(struct tutti_exchange *exchange, struct tutti_error *err)
{
    if (exchange->stage == TUTTI_EXCHANGE_GATHERING) {
        TUTTI_TRY(tutti_exchange_decide(exchange, err));
    } else if (exchange->stage == TUTTI_EXCHANGE_UNDECIDED) {
        TUTTI_TRY(tutti_exchange_begin(exchange, err));
        if (exchange->stage == TUTTI_EXCHANGE_GATHERING)
            return add_rows(exchange, err);
    }
    if (exchange->stage == TUTTI_EXCHANGE_SPREAD)
        return add_spread_round(exchange, err);
    return exchange->stage == TUTTI_EXCHANGE_LISTED ? add_list_round(exchange, err) : TUTTI_OK;
}

static void mark_long_call(struct tutti_queue *queue, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        if (queue->actions[i].kind == TUTTI_ACTION_BLOCK && queue->actions[i].key.sending)
            queue->operations[i].signature.op = TUTTI_BLOCK_OF_LONG_CALL;
}

/* Says what ran, unless a later call has been opened. */
static void describe(const struct tutti_exchange *exchange)
{
    struct tutti_comm *comm = exchange->comm;
    const struct tutti_list_runner *runner = exchange->list.runner;
    if (comm->sequence != exchange->block.sequence + 1)
        return;
    if (runner)
        comm->last_call =
            (struct tutti_call_info){runner->candidate->entry->name, "staged", runner->transport};
    else
        comm->last_call.algorithm = SPREAD_ALGORITHM;
}

enum tutti_status tutti_exchange_next(struct tutti_queue *queue, size_t *at,
                                      struct tutti_queue **round, struct tutti_error *err)
{
    struct tutti_exchange *exchange = queue->actions[*at].exchange;
    struct tutti_exchanger *exchanger = exchange->comm->exchanger;
    exchanger->round.count = 0;
    TUTTI_TRY(add_round(exchange, err));
    *round = exchanger->round.count ? &exchanger->round : NULL;
    if (*round)
        return TUTTI_OK;
    ++*at;
    if (exchange->stage != TUTTI_EXCHANGE_DIRECT) {
        describe(exchange);
        *at += exchange->direct_actions;
    } else if (exchange->may_spread && exchanger->had_long_call) {
        mark_long_call(queue, *at, exchange->direct_actions);
    }
    return TUTTI_OK;
}
