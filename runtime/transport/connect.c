/* Sets up many connections at once, by control messages between the two ends of each. For each
 * transport that they try, the receiver sends an offer and the sender a reply. If both accept, each
 * then tells the other whether the connection works. Any refusal moves both to the next
 * transport. */
#include "runtime/transport/network_state.h"

#include <stdio.h>

#include "runtime/control/policy.h"
#include "runtime/transport/policy.h"
#include "support/random.h"
#include "support/standard_streams.h"

enum stage {
    STAGE_BEGIN,
    STAGE_AWAIT_REPLY,
    STAGE_ESTABLISH,
    STAGE_AWAIT_RESULT,
    STAGE_AWAIT_EARLIER, /* an earlier attempt makes the same connection */
    STAGE_DONE
};

struct setup_message {
    uint64_t accepted;
    struct tutti_transport_offer offer; /* after a refusal, the reason */
};

struct tutti_connection_attempt {
    struct tutti_connection_attempt *next;
    struct tutti_network *network;
    struct tutti_connection_request request;
    struct tutti_connection **target;
    struct tutti_connection_entry *entry;
    enum stage stage;
    int transport;
    bool works, has_peer_result, peer_agrees;
    char reason[200]; /* of the last refusal */
};

static uint64_t key_of(const struct tutti_connection_request *request, bool outgoing)
{
    uint64_t key = tutti_hash_add(request->connector.path, (uint64_t)request->lane << 1 | outgoing);
    return tutti_hash_add(key, (uint64_t)request->frame_bytes << 32 | request->frames) >> 1;
}

static bool is_to_self(const struct tutti_connection_attempt *attempt)
{
    const struct tutti_control *control = attempt->network->control;
    const struct tutti_connector *connector = &attempt->request.connector;
    return connector->peer == control->endpoint &&
           (!control->settings->socket_map ||
            connector->source_node == connector->destination_node);
}

static void choose_transport(struct tutti_connection_attempt *attempt, int first)
{
    const struct tutti_network *network = attempt->network;
    attempt->stage = STAGE_BEGIN;
    attempt->works = attempt->has_peer_result = false;
    if (!is_to_self(attempt))
        attempt->transport = tutti_network_next_transport(network, network->control->endpoint,
                                                          attempt->request.connector.peer, first);
    else if (first == TUTTI_SHM && network->probed[TUTTI_SHM])
        attempt->transport = TUTTI_SHM;
    else
        attempt->transport =
            network->probed[TUTTI_TCP] && first <= TUTTI_TCP ? TUTTI_TCP : TUTTI_TRANSPORT_COUNT;
}

static void try_next_transport(struct tutti_connection_attempt *attempt)
{
    const struct tutti_control *control = attempt->network->control;
    const struct tutti_transport *transport = attempt->network->transports[attempt->transport];
    if (attempt->entry->connection)
        transport->close(attempt->entry->connection);
    attempt->entry->connection = NULL;
    if (!transport->shares_memory || !attempt->request.slots.base)
        tutti_log(control->settings, transport->shares_memory ? TUTTI_LOG_INFO : TUTTI_LOG_WARN,
                  "rank %d cannot use %s with rank %d: %s", control->endpoint, transport->name,
                  attempt->request.connector.peer, attempt->reason);
    choose_transport(attempt, attempt->transport + 1);
}

/* Tells the peer whether a step succeeded or this transport is refused. Any other failure is
 * returned instead. */
static enum tutti_status send_message(struct tutti_connection_attempt *attempt,
                                      enum tutti_status status, struct setup_message *message,
                                      struct tutti_error *err)
{
    if (status != TUTTI_OK && status != TUTTI_ERR_UNSUPPORTED)
        return status;
    message->accepted = status == TUTTI_OK;
    if (!message->accepted) {
        snprintf(attempt->reason, sizeof attempt->reason, "%s", err->message);
        memcpy(message->offer.bytes, attempt->reason, sizeof attempt->reason);
    }
    const struct tutti_connector *connector = &attempt->request.connector;
    return tutti_control_send(attempt->network->control, connector->peer,
                              key_of(&attempt->request, connector->outgoing), message,
                              sizeof *message, err);
}

static bool receive_message(struct tutti_connection_attempt *attempt, struct setup_message *message)
{
    const struct tutti_connector *connector = &attempt->request.connector;
    if (!tutti_control_try_receive(attempt->network->control, connector->peer,
                                   key_of(&attempt->request, !connector->outgoing), message,
                                   sizeof *message))
        return false;
    if (!message->accepted)
        memcpy(attempt->reason, message->offer.bytes, sizeof attempt->reason - 1);
    return true;
}

/* The receiver offers, with a NULL `offer`, and the sender accepts. */
static enum tutti_status open_end(struct tutti_connection_attempt *attempt,
                                  const struct tutti_transport_offer *offer,
                                  struct tutti_error *err)
{
    const struct tutti_connection_request *request = &attempt->request;
    const struct tutti_transport *transport = attempt->network->transports[attempt->transport];
    void *state = attempt->network->states[attempt->transport];
    struct tutti_connection **connection = &attempt->entry->connection;
    struct tutti_connection common = {.transport = transport,
                                      .control = attempt->network->control,
                                      .peer = request->connector.peer,
                                      .outgoing = request->connector.outgoing,
                                      .frame_bytes = request->frame_bytes,
                                      .frames = request->frames};
    struct setup_message message = {0};
    enum tutti_status status;
    if (request->slots.on_device ? !transport->reaches_device
                                 : request->slots.base && transport->shares_memory)
        status = tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "it cannot use the caller's memory");
    else if (offer)
        status = TUTTI_ABOVE_STANDARD_STREAMS(
            transport->accept(state, &common, request, offer, connection, err));
    else
        status = TUTTI_ABOVE_STANDARD_STREAMS(
            transport->offer(state, &common, request, &message.offer, connection, err));
    TUTTI_TRY(send_message(attempt, status, &message, err));
    attempt->stage = offer ? STAGE_ESTABLISH : STAGE_AWAIT_REPLY;
    if (!message.accepted)
        try_next_transport(attempt);
    return TUTTI_OK;
}

/* Every transport refuses a peer that has just died. Wait briefly for that news, which makes the
 * better message. */
static void await_a_cause(struct tutti_control *control)
{
    int64_t end_ns = tutti_clock_ns() + tutti_inquiry_ns(control->settings->timeout_ns);
    for (int64_t now_ns; !tutti_control_failed(control) && (now_ns = tutti_clock_ns()) < end_ns;)
        tutti_control_await_message(control, end_ns - now_ns);
}

static enum tutti_status begin(struct tutti_connection_attempt *attempt, struct tutti_error *err)
{
    if (attempt->transport == TUTTI_TRANSPORT_COUNT && *attempt->reason)
        await_a_cause(attempt->network->control);
    if (attempt->transport == TUTTI_TRANSPORT_COUNT)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "no transport joins rank %d and rank %d: %s",
                          attempt->network->control->endpoint, attempt->request.connector.peer,
                          *attempt->reason ? attempt->reason
                                           : "the settings allow none that they have in common");
    const struct tutti_connector *connector = &attempt->request.connector;
    const struct tutti_transport *transport = attempt->network->transports[attempt->transport];
    if (!connector->outgoing && transport->can_offer &&
        !transport->can_offer(attempt->network->control, connector->peer))
        return TUTTI_OK;
    attempt->stage = STAGE_AWAIT_REPLY;
    return connector->outgoing ? TUTTI_OK : open_end(attempt, NULL, err);
}

static enum tutti_status send_result(struct tutti_connection_attempt *attempt,
                                     enum tutti_status status, struct tutti_error *err)
{
    struct setup_message message = {0};
    attempt->works = status == TUTTI_OK;
    attempt->stage = STAGE_AWAIT_RESULT;
    return send_message(attempt, status, &message, err);
}

static enum tutti_status await_reply(struct tutti_connection_attempt *attempt,
                                     struct tutti_error *err)
{
    struct setup_message message;
    if (!receive_message(attempt, &message))
        return TUTTI_OK;
    if (!message.accepted) {
        try_next_transport(attempt);
        return TUTTI_OK;
    }
    if (attempt->request.connector.outgoing)
        return open_end(attempt, &message.offer, err);
    attempt->stage = STAGE_ESTABLISH;
    return TUTTI_OK;
}

static bool has_peers_result(struct tutti_connection_attempt *attempt)
{
    struct setup_message message;
    if (!attempt->has_peer_result && receive_message(attempt, &message)) {
        attempt->has_peer_result = true;
        attempt->peer_agrees = message.accepted;
    }
    return attempt->has_peer_result;
}

static enum tutti_status establish(struct tutti_connection_attempt *attempt,
                                   struct tutti_error *err)
{
    struct tutti_connection *connection = attempt->entry->connection;
    if (has_peers_result(attempt) && !attempt->peer_agrees)
        return send_result(attempt, tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "%s", attempt->reason),
                           err);
    bool done = !connection->transport->establish;
    enum tutti_status status = done ? TUTTI_OK
                                    : TUTTI_ABOVE_STANDARD_STREAMS(
                                          connection->transport->establish(connection, &done, err));
    return done || status != TUTTI_OK ? send_result(attempt, status, err) : TUTTI_OK;
}

static enum tutti_status step(struct tutti_connection_attempt *attempt, struct tutti_error *err)
{
    switch (attempt->stage) {
    case STAGE_BEGIN:
        return begin(attempt, err);
    case STAGE_AWAIT_REPLY:
        return await_reply(attempt, err);
    case STAGE_ESTABLISH:
        return establish(attempt, err);
    case STAGE_AWAIT_RESULT:
        if (has_peers_result(attempt) && attempt->works && attempt->peer_agrees)
            attempt->stage = STAGE_DONE;
        else if (attempt->has_peer_result)
            try_next_transport(attempt);
        break;
    case STAGE_AWAIT_EARLIER:
        if (attempt->entry->ready)
            attempt->stage = STAGE_DONE;
        break;
    case STAGE_DONE:
        break;
    }
    return TUTTI_OK;
}

static void remove_attempt(struct tutti_network *network, struct tutti_connection_attempt **at)
{
    struct tutti_connection_attempt *attempt = *at;
    *at = attempt->next;
    if (!*at)
        network->attempts_end = at;
    free(attempt);
}

void tutti_network_drop_attempts(struct tutti_network *network)
{
    while (network->attempts)
        remove_attempt(network, &network->attempts);
}

bool tutti_network_poll(struct tutti_network *network)
{
    struct tutti_control *control = network->control;
    bool moved = false;
    for (struct tutti_connection_attempt **at = &network->attempts;
         *at && !tutti_control_failed(control);) {
        struct tutti_connection_attempt *attempt = *at;
        enum stage before = attempt->stage;
        struct tutti_error error;
        tutti_control_latch(control, step(attempt, &error), &error, NULL);
        moved |= attempt->stage != before;
        if (attempt->stage != STAGE_DONE) {
            at = &attempt->next;
            continue;
        }
        attempt->entry->ready = true;
        *attempt->target = attempt->entry->connection;
        remove_attempt(network, at);
    }
    return moved;
}

/* The peer of an unfinished attempt for one of these, another endpoint if possible; or TUTTI_NONE.
 * `*polling` says whether any attempt can move without a message. */
static int find_awaited_peer(const struct tutti_network *network,
                             struct tutti_connection *const *connections, size_t count,
                             bool *polling)
{
    int peer = TUTTI_NONE;
    *polling = false;
    for (const struct tutti_connection_attempt *at = network->attempts; at; at = at->next) {
        *polling |= at->stage == STAGE_ESTABLISH;
        if ((uintptr_t)at->target - (uintptr_t)connections < count * sizeof *connections &&
            (peer == TUTTI_NONE || peer == network->control->endpoint))
            peer = at->request.connector.peer;
    }
    return peer;
}

enum tutti_status tutti_network_await(struct tutti_network *network,
                                      struct tutti_connection *const *connections, size_t count,
                                      struct tutti_error *err)
{
    struct tutti_control *control = network->control;
    struct tutti_wait wait = {0};
    enum tutti_status status = TUTTI_OK;
    while (status == TUTTI_OK) {
        bool moved = tutti_network_poll(network), polling;
        int peer = find_awaited_peer(network, connections, count, &polling);
        if (peer == TUTTI_NONE)
            break;
        if (moved) {
            tutti_wait_reset(control, &wait);
            continue;
        }
        /* Polling slows as the wait grows, or an oversubscribed host would do nothing else. */
        int64_t sleep_ns = tutti_idle(control->settings)
                               ? TUTTI_CONNECT_POLL_NS
                               : tutti_check_interval_ns(control->settings->timeout_ns);
        int64_t waited_ns = wait.since_ns ? tutti_clock_ns() - wait.since_ns : 0;
        if (polling)
            sleep_ns = TUTTI_MIN(sleep_ns, TUTTI_CONNECT_POLL_NS + waited_ns / 2);
        tutti_control_await_message(control, sleep_ns);
        status = tutti_wait_check(control, &wait, peer, err);
    }
    tutti_wait_reset(control, &wait);
    return status;
}

static enum tutti_status start_attempt(struct tutti_network *network,
                                       const struct tutti_connection_request *request,
                                       struct tutti_connection **target, struct tutti_error *err)
{
    const struct tutti_connector *connector = &request->connector;
    if (connector->peer < 0 || connector->peer >= network->control->endpoints ||
        request->frames < 1 || request->frames > TUTTI_MAX_FRAMES ||
        request->frame_bytes % TUTTI_GRAIN_BYTES)
        return tutti_fail(err, TUTTI_ERR_INTERNAL,
                          "no connection to rank %d has %u frames of %u bytes", connector->peer,
                          request->frames, request->frame_bytes);
    uint64_t key = key_of(request, connector->outgoing);
    struct tutti_connection_entry **at = &network->entries[connector->peer];
    while (*at && (*at)->key != key)
        at = &(*at)->next;
    *target = *at && (*at)->ready ? (*at)->connection : NULL;
    if (*target)
        return TUTTI_OK;
    struct tutti_connection_attempt *attempt = malloc(sizeof *attempt);
    bool is_first = !*at;
    if (!attempt || (is_first && !(*at = calloc(1, sizeof **at)))) {
        free(attempt);
        return tutti_fail_memory(err, "setting up connections");
    }
    (*at)->key = key;
    *attempt = (struct tutti_connection_attempt){NULL,   network, *request,
                                                 target, *at,     .stage = STAGE_AWAIT_EARLIER};
    if (is_first)
        choose_transport(attempt, 0);
    *network->attempts_end = attempt;
    network->attempts_end = &attempt->next;
    return TUTTI_OK;
}

enum tutti_status tutti_network_request(struct tutti_network *network,
                                        const struct tutti_connection_request *request,
                                        struct tutti_connection **connection,
                                        struct tutti_error *err)
{
    TUTTI_TRY(tutti_control_status(network->control, err));
    struct tutti_error error;
    return tutti_control_latch(network->control,
                               start_attempt(network, request, connection, &error), &error, err);
}

enum tutti_status tutti_network_connect(struct tutti_network *network,
                                        const struct tutti_connection_request *requests,
                                        size_t count, struct tutti_connection **connections,
                                        struct tutti_error *err)
{
    for (size_t i = 0; i < count; i++)
        TUTTI_TRY(tutti_network_request(network, &requests[i], &connections[i], err));
    return tutti_network_await(network, connections, count, err);
}
