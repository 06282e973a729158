/* Deciding how an alltoallv runs, from the matrix that the ranks put together. */
#include "runtime/comm/exchange.h"
#include "support/array.h"

/* The last word of a row. The type lies above these. */
enum { IS_IN_PLACE = 1, MISSED_LONG_CALL = 2, TYPE_SHIFT = 8 };

static bool is_long(const struct tutti_exchange *exchange)
{
    const struct tutti_nics *nics = exchange->comm->exchanger->nics;
    const struct tutti_rank_access *own = &nics->access[exchange->comm->control->endpoint];
    uint64_t sent = 0, received = 0;
    for (int peer = 0; peer < nics->ranks; peer++)
        if (nics->access[peer].host != own->host) {
            sent += exchange->list.spans.sends[peer].bytes;
            received += exchange->list.spans.receives[peer].bytes;
        }
    return tutti_review_is_long(nics, (double)TUTTI_MAX(sent, received) / own->own_rate);
}

/* On the host, the direct sends of a long call tell all ranks so. */
static bool is_due(const struct tutti_exchange *exchange)
{
    struct tutti_exchanger *exchanger = exchange->comm->exchanger;
    struct tutti_executor *executor = exchange->comm->executor;
    bool is_due = tutti_review_begin(&exchanger->review,
                                     exchanger->had_long_call || executor->has_heard_of_long_call);
    bool is_missed = !is_due && !exchange->has_files && is_long(exchange);
    executor->has_heard_of_long_call = false;
    exchanger->had_long_call = is_missed && !executor->ops->asynchronous;
    exchanger->missed_long_call |= is_missed;
    return is_due;
}

enum tutti_status tutti_exchange_begin(struct tutti_exchange *exchange, struct tutti_error *err)
{
    struct tutti_comm *comm = exchange->comm;
    struct tutti_exchanger *exchanger = comm->exchanger;
    const struct tutti_spans *spans = &exchange->list.spans;
    int rank = comm->control->endpoint, ranks = comm->control->ranks;
    exchange->stage = TUTTI_EXCHANGE_DIRECT;
    if (!(exchange->may_spread && is_due(exchange)) && !exchange->has_files)
        return TUTTI_OK;
    size_t words = tutti_matrix_row_words(comm);
    if (!exchanger->matrix &&
        !(exchanger->matrix = tutti_array_create(ranks * words, sizeof *exchanger->matrix)))
        return tutti_fail_memory(err, "for an alltoallv's matrix");
    uint64_t *row = exchanger->matrix + rank * words;
    row[ranks] = (uint64_t)exchange->block.type << TYPE_SHIFT |
                 (exchanger->missed_long_call ? MISSED_LONG_CALL : 0);
    for (int peer = 0; peer < ranks; peer++) {
        row[peer] = spans->sends[peer].bytes;
        /* A rank that exchanges nothing counts as in place whether the others are or not. */
        row[ranks] |= spans->swaps && peer != rank && row[peer] ? IS_IN_PLACE : 0;
    }
    exchanger->missed_long_call = false;
    exchange->stage = TUTTI_EXCHANGE_GATHERING;
    return TUTTI_OK;
}

/* Makes the check that the direct sends' signatures would, and gives the flags of all rows. */
static enum tutti_status check_column(const struct tutti_exchange *exchange,
                                      struct tutti_traffic traffic, uint64_t *flags,
                                      struct tutti_error *err)
{
    int rank = exchange->comm->control->endpoint, ranks = exchange->comm->control->ranks;
    for (int peer = 0; peer < ranks; peer++) {
        const uint64_t *row = traffic.cells + peer * traffic.stride;
        struct tutti_signature mine = exchange->block, theirs = mine;
        mine.count = exchange->list.spans.receives[peer].count;
        theirs.type = row[ranks] >> TYPE_SHIFT;
        theirs.count = row[rank] / TUTTI_MAX(tutti_type_bytes(theirs.type), 1);
        TUTTI_TRY(tutti_signature_compare(&mine, rank, &theirs, peer, err));
        *flags |= row[ranks];
    }
    return TUTTI_OK;
}

static enum tutti_status plan_spreading(struct tutti_exchange *exchange,
                                        struct tutti_traffic traffic, uint64_t flags,
                                        struct tutti_error *err)
{
    struct tutti_comm *comm = exchange->comm;
    struct tutti_exchanger *exchanger = comm->exchanger;
    struct tutti_spread *spread = &exchange->spread;
    if (!exchanger->planner)
        exchanger->planner = tutti_spread_planner_create(exchanger->nics);
    if (!exchanger->planner ||
        !tutti_spread_plan(exchanger->planner, traffic, comm->control->endpoint, spread))
        return tutti_fail_memory(err, "planning an alltoallv");
    bool spreads = spread->is_faster && !(flags & IS_IN_PLACE);
    tutti_review_end(&exchanger->review, exchanger->nics, spread->direct_us,
                     spreads ? spread->direct_us - spread->spread_us : 0, flags & MISSED_LONG_CALL);
    if (!spreads)
        return TUTTI_OK;
    if (!exchanger->has_spread)
        tutti_log(comm->control->settings, TUTTI_LOG_INFO,
                  "rank %d: alltoallv: spread over all NICs in %d rounds, predicted %.1f times as "
                  "fast as direct sends",
                  comm->control->endpoint, tutti_spread_rounds(spread),
                  spread->direct_us / spread->spread_us);
    exchanger->has_spread = true;
    /* In a group, other calls are planned before this one runs. */
    size_t bytes = spread->part_count * sizeof *spread->parts;
    void *parts = tutti_scratch_add(exchange->scratch, bytes);
    if (!parts)
        return tutti_fail_memory(err, "planning an alltoallv");
    spread->parts = bytes ? memcpy(parts, spread->parts, bytes) : NULL;
    exchange->stage = TUTTI_EXCHANGE_SPREAD;
    return comm->executor->ops->temporary(comm->executor, true, (void **)&exchange->temporary, err);
}

enum tutti_status tutti_exchange_decide(struct tutti_exchange *exchange, struct tutti_error *err)
{
    struct tutti_comm *comm = exchange->comm;
    struct tutti_list_call *list = &exchange->list;
    struct tutti_traffic traffic = {comm->exchanger->matrix, tutti_matrix_row_words(comm)};
    uint64_t flags = 0;
    TUTTI_TRY(check_column(exchange, traffic, &flags, err));
    for (struct tutti_list_runner **file = exchange->files; exchange->has_files && *file; file++)
        if (tutti_list_runner_matches(*file, traffic) &&
            tutti_list_runner_beats(*file, list->runner, (*file)->divisor))
            list->runner = *file;
    exchange->stage = list->runner ? TUTTI_EXCHANGE_LISTED : TUTTI_EXCHANGE_DIRECT;
    if (!list->runner)
        return exchange->may_spread ? plan_spreading(exchange, traffic, flags, err) : TUTTI_OK;
    list->scale = list->runner->divisor;
    return TUTTI_OK;
}
