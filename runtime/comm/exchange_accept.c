/* Accepting the calls of exchange.h: finding the files and the NICs that they may use. */
#include <stdlib.h>

#include "ir/blocks.h"
#include "runtime/comm/composed.h"
#include "runtime/comm/exchange.h"
#include "runtime/exchange/policy.h"
#include "runtime/wiring/wiring.h"
#include "support/overlap.h"
#include "support/text.h"

static enum tutti_status fail_memory(struct tutti_comm *comm, struct tutti_error *err)
{
    tutti_comm_fail(comm, tutti_fail_memory(err, "queueing a call"), err);
    return TUTTI_ERR_NO_MEMORY;
}

static enum tutti_status add_exchanger(struct tutti_comm *comm, struct tutti_error *err)
{
    return comm->exchanger || (comm->exchanger = calloc(1, sizeof *comm->exchanger))
               ? TUTTI_OK
               : fail_memory(comm, err);
}

/* Makes a runner for each algorithm with a list that has been loaded since the last time. */
static enum tutti_status update_runners(struct tutti_comm *comm, struct tutti_error *err)
{
    TUTTI_TRY(add_exchanger(comm, err));
    struct tutti_exchanger *exchanger = comm->exchanger;
    const struct tutti_select_candidate *newest = comm->planner.selector.candidates;
    for (const struct tutti_select_candidate *at = newest; at != exchanger->listed; at = at->next) {
        struct tutti_list_runner *runner;
        if (at->entry->collective != TUTTI_CUSTOM || !at->rank_map)
            continue;
        enum tutti_status status = tutti_list_runner_create(at, &runner, err);
        if (status != TUTTI_OK)
            return tutti_comm_fail(comm, status, err);
        runner->next = exchanger->runners;
        exchanger->runners = runner;
    }
    exchanger->listed = newest;
    return TUTTI_OK;
}

static bool is_forcing(const struct tutti_comm *comm)
{
    return comm->planner.selector.forced_file || comm->planner.selector.forced_name;
}

/* While an algorithm is forced, no other may run. */
static bool is_usable(const struct tutti_comm *comm, const struct tutti_list_runner *runner)
{
    const struct tutti_selector *selector = &comm->planner.selector;
    const struct tutti_select_candidate *candidate = runner->candidate;
    if (selector->forced_file)
        return candidate == selector->forced_file;
    return candidate->origin == TUTTI_ORIGIN_LOADED &&
           (!selector->forced_name || strcmp(selector->forced_name, candidate->entry->name) == 0);
}

/* A refusal is the same on all ranks, and changes nothing. */
static enum tutti_status lower(struct tutti_comm *comm, struct tutti_list_runner *runner,
                               struct tutti_error *err)
{
    enum tutti_status status = tutti_list_runner_lower(runner, comm, err);
    return status == TUTTI_ERR_INPUT ? status : tutti_comm_fail(comm, status, err);
}

/* Room for `more_bytes` follows it. */
static struct tutti_exchange *create_exchange(struct tutti_comm *comm, size_t more_bytes,
                                              enum tutti_type type, void *stream)
{
    struct tutti_exchange *exchange =
        tutti_scratch_add(&comm->batch.scratch, sizeof *exchange + more_bytes);
    if (exchange)
        *exchange = (struct tutti_exchange){
            .comm = comm,
            .scratch = &comm->batch.scratch->next,
            .block = {.root = TUTTI_CALL_ALLTOALLV, .type = type},
            .list = {.signature = {.kind = TUTTI_CALL_CUSTOM, .type = TUTTI_UINT8},
                     .stream = stream}};
    return exchange;
}

/* The control plane, through which GPUs exchange a matrix, would wait for agents too. */
static bool can_exchange_matrix(const struct tutti_control *control)
{
    return control->ranks > 1 && control->ranks <= TUTTI_MATRIX_MOST_RANKS &&
           control->endpoints == control->ranks;
}

static enum tutti_status find_nics(struct tutti_comm *comm, struct tutti_error *err)
{
    const struct tutti_settings *settings = comm->control->settings;
    const struct tutti_topology *topology = NULL;
    if (settings->spread && comm->control->ranks <= TUTTI_MATRIX_MOST_RANKS)
        TUTTI_TRY(tutti_comm_wiring_topology(comm->wiring, &topology, err));
    double slowdown = settings->emulate_slowdown ? strtod(settings->emulate_slowdown, NULL) : 1;
    if (topology)
        TUTTI_TRY(
            tutti_nics_create(topology, slowdown >= 1 ? slowdown : 1, &comm->exchanger->nics, err));
    comm->planner.nics = comm->exchanger->nics;
    comm->exchanger->knows_wiring = true;
    return TUTTI_OK;
}

enum tutti_status tutti_comm_find_nics(struct tutti_comm *comm, struct tutti_error *err)
{
    TUTTI_TRY(add_exchanger(comm, err));
    return comm->exchanger->knows_wiring ? TUTTI_OK
                                         : tutti_comm_fail(comm, find_nics(comm, err), err);
}

static bool can_spread(const struct tutti_comm *comm)
{
    const struct tutti_nics *nics = comm->exchanger->nics;
    return nics && nics->can_spread && can_exchange_matrix(comm->control);
}

bool tutti_comm_only_sends_directly(const struct tutti_comm *comm)
{
    const struct tutti_exchanger *exchanger = comm->exchanger;
    return exchanger && exchanger->knows_wiring && !can_spread(comm) && !exchanger->runners &&
           exchanger->listed == comm->planner.selector.candidates;
}

/* The rows of a matrix are the communicator's ranks, so its file cannot be placed in another order.
 */
static bool may_serve_alltoallv(const struct tutti_comm *comm,
                                const struct tutti_list_runner *runner)
{
    return runner->is_matrix && is_usable(comm, runner) &&
           (is_forcing(comm) || (runner->candidate->rank_map->fit != TUTTI_FIT_NONE &&
                                 can_exchange_matrix(comm->control)));
}

static enum tutti_status find_files(const struct tutti_composition *whole,
                                    struct tutti_exchange *exchange)
{
    struct tutti_comm *comm = whole->comm;
    struct tutti_list_runner **file = exchange->files;
    for (struct tutti_list_runner *at = comm->exchanger->runners; at; at = at->next)
        if (may_serve_alltoallv(comm, at) &&
            tutti_list_runner_match_rank(at, whole->rank, &whole->spans,
                                         is_forcing(comm) ? whole->err : NULL) == TUTTI_OK) {
            TUTTI_TRY(lower(comm, at, whole->err));
            *file++ = at;
        }
    *file = NULL;
    return is_forcing(comm) && !*exchange->files ? TUTTI_ERR_INPUT : TUTTI_OK;
}

enum tutti_status tutti_exchange_for_alltoallv(const struct tutti_composition *whole,
                                               struct tutti_exchange **out)
{
    struct tutti_comm *comm = whole->comm;
    TUTTI_TRY(update_runners(comm, whole->err));
    size_t files = 0, span_bytes = 2 * sizeof(struct tutti_span) * whole->ranks;
    for (const struct tutti_list_runner *at = comm->exchanger->runners; at; at = at->next)
        files += may_serve_alltoallv(comm, at);
    bool may_spread = can_spread(comm) && !is_forcing(comm);
    *out = NULL;
    if (!files && !may_spread)
        return TUTTI_OK;
    struct tutti_exchange *exchange = *out = create_exchange(
        comm, span_bytes + (files + 1) * sizeof(void *), whole->call.type, whole->call.stream);
    if (!exchange)
        return fail_memory(comm, whole->err);
    struct tutti_span *spans = memcpy(exchange + 1, whole->spans.sends, span_bytes);
    exchange->list.spans = (struct tutti_spans){spans, spans + whole->ranks, whole->spans.swaps};
    exchange->files = (struct tutti_list_runner **)(spans + 2 * (size_t)whole->ranks);
    exchange->may_spread = may_spread;
    exchange->has_files = files > 0;
    TUTTI_TRY(files ? find_files(whole, exchange) : TUTTI_OK);
    /* With one forced file, ranks whose counts all match it need to tell each other nothing. */
    if (is_forcing(comm) && (files == 1 || !can_exchange_matrix(comm->control))) {
        exchange->stage = TUTTI_EXCHANGE_LISTED;
        exchange->list.runner = *exchange->files;
        exchange->list.scale = exchange->list.runner->divisor;
    }
    return TUTTI_OK;
}

/* Custom collectives */

static enum tutti_status find_by_name(struct tutti_comm *comm, const char *name,
                                      const struct tutti_list_runner **found,
                                      struct tutti_error *err)
{
    struct tutti_suggestion suggestion = {.typed = name};
    if (!name && !is_forcing(comm))
        return tutti_fail(err, TUTTI_ERR_INPUT, "the name is NULL, and no file is in use");
    for (const struct tutti_list_runner *at = comm->exchanger->runners; at; at = at->next) {
        const char *own = at->algorithm->list->name;
        if (!is_usable(comm, at))
            continue;
        if (name && strcmp(name, own) != 0)
            tutti_suggestion_consider(&suggestion, own);
        else if (*found && (*found)->number != at->number)
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "'%s' and '%s' are for different collectives named '%s'",
                              (*found)->algorithm->name, at->algorithm->name, own);
        else
            *found = at;
    }
    if (*found)
        return TUTTI_OK;
    return name ? tutti_fail(err, TUTTI_ERR_INPUT, "no algorithm %s is for '%s' on %d ranks%s",
                             is_forcing(comm) ? "in use" : "that was loaded", name,
                             comm->control->ranks, tutti_suggestion_text(&suggestion, ""))
                : tutti_fail(err, TUTTI_ERR_INPUT, "the algorithm in use has no list of blocks");
}

static enum tutti_status find_custom(struct tutti_comm *comm, const char *name, int *collective,
                                     size_t *send_units, size_t *receive_units,
                                     struct tutti_error *err)
{
    const struct tutti_list_runner *found = NULL;
    TUTTI_TRY(tutti_comm_require_rank(comm, err));
    if (!collective)
        return tutti_fail(err, TUTTI_ERR_INPUT, "there is nowhere to put the collective's number");
    TUTTI_TRY(update_runners(comm, err));
    TUTTI_TRY(find_by_name(comm, name, &found, err));
    const struct tutti_block_list *list = found->algorithm->list;
    *collective = found->number;
    if (send_units)
        *send_units = list->input_bytes[comm->control->endpoint] / found->divisor;
    if (receive_units)
        *receive_units = list->output_bytes[comm->control->endpoint] / found->divisor;
    return TUTTI_OK;
}

enum tutti_result tutti_custom_find(struct tutti_comm *comm, const char *name, int *collective,
                                    size_t *send_units, size_t *receive_units)
{
    return tutti_result_of(
        find_custom(comm, name, collective, send_units, receive_units, tutti_thread_error()));
}

static enum tutti_status check_buffers(const struct tutti_comm *comm,
                                       const struct tutti_list_runner *runner,
                                       const struct tutti_arguments *call, struct tutti_error *err)
{
    const struct tutti_block_list *list = runner->algorithm->list;
    ptrdiff_t scale, most;
    if (__builtin_mul_overflow(call->count, tutti_type_bytes(call->type), &scale) ||
        __builtin_mul_overflow(scale, 4 * (list->message_bytes / runner->divisor), &most))
        return tutti_fail(err, TUTTI_ERR_INPUT, "a count of %zu is too large", call->count);
    size_t sent = list->input_bytes[comm->control->endpoint] / runner->divisor * scale;
    size_t received = list->output_bytes[comm->control->endpoint] / runner->divisor * scale;
    if (sent)
        TUTTI_TRY(tutti_check_buffer(call->send, "send", call->type, err));
    if (received)
        TUTTI_TRY(tutti_check_buffer(call->receive, "receive", call->type, err));
    return tutti_bytes_overlap(call->send, sent, call->receive, received)
               ? tutti_fail(err, TUTTI_ERR_INPUT, "the buffers of a custom collective overlap")
               : TUTTI_OK;
}

/* Makes `call` the reduction that the list needs, which may be none. */
static enum tutti_status check_operator(struct tutti_comm *comm,
                                        const struct tutti_list_runner *runner,
                                        struct tutti_call *call, struct tutti_error *err)
{
    if (!runner->algorithm->list->reduces) {
        *call = (struct tutti_call){.type = TUTTI_UINT8};
        return TUTTI_OK;
    }
    TUTTI_TRY(tutti_comm_check_call(comm, call, &(struct tutti_scalar){0}, err));
    if (comm->control->settings->invariant)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "under TUTTI_INVARIANT a custom collective cannot reduce, since its sums "
                          "follow no fixed tree");
    if (call->op == TUTTI_AVG || call->op == TUTTI_PREMUL_SUM)
        return tutti_fail(err, TUTTI_ERR_INPUT, "a custom collective cannot reduce with %s",
                          tutti_op_name(call->op));
    return TUTTI_OK;
}

static enum tutti_status choose_runner(struct tutti_comm *comm, const struct tutti_arguments *call,
                                       struct tutti_list_runner **best, struct tutti_error *err)
{
    TUTTI_TRY(update_runners(comm, err));
    uint64_t scale = call->count * tutti_type_bytes(call->type);
    for (struct tutti_list_runner *at = comm->exchanger->runners; at; at = at->next)
        if (at->number == call->root && is_usable(comm, at) &&
            tutti_list_runner_beats(at, *best, scale))
            *best = at;
    if (*best)
        return lower(comm, *best, err);
    return tutti_fail(err, TUTTI_ERR_INPUT, "no algorithm %s is for custom collective %d",
                      is_forcing(comm) ? "in use" : "that was loaded", call->root);
}

enum tutti_status tutti_comm_accept_custom(struct tutti_comm *comm,
                                           const struct tutti_arguments *arguments,
                                           struct tutti_error *err)
{
    struct tutti_call call = {.kind = TUTTI_ALLGATHER, .type = arguments->type};
    struct tutti_list_runner *runner = NULL;
    TUTTI_TRY(tutti_comm_check_call(comm, &call, &(struct tutti_scalar){0}, err));
    TUTTI_TRY(choose_runner(comm, arguments, &runner, err));
    TUTTI_TRY(check_buffers(comm, runner, arguments, err));
    call = (struct tutti_call){.kind = TUTTI_ALLREDUCE, .type = call.type, .op = arguments->op};
    TUTTI_TRY(check_operator(comm, runner, &call, err));
    struct tutti_signature record = {.count = arguments->count,
                                     .algorithm = (uint32_t)runner->candidate->digest,
                                     .kind = TUTTI_CALL_CUSTOM,
                                     .type = arguments->type,
                                     .op = call.op};
    TUTTI_TRY(tutti_comm_enqueue_record(comm, &record, arguments->stream, err));
    if (arguments->count == 0)
        return TUTTI_OK;
    struct tutti_exchange *exchange = create_exchange(comm, 0, call.type, arguments->stream);
    if (!exchange)
        return fail_memory(comm, err);
    exchange->stage = TUTTI_EXCHANGE_LISTED;
    exchange->list.runner = runner;
    exchange->list.scale = arguments->count * tutti_type_bytes(arguments->type);
    exchange->list.send = arguments->send;
    exchange->list.receive = arguments->receive;
    exchange->list.signature.type = call.type;
    exchange->list.signature.op = call.op;
    return tutti_comm_enqueue_exchange(comm, exchange, arguments->stream, err);
}
