/* An allgather among some ranks of a control plane, which works even after the communicator has
 * failed. The sockets stay open then, so the surviving ranks can still agree on what to do next.
 *
 * It gathers up a tree of the members and broadcasts down it. A member that meets an error still
 * sends all its messages, so that everyone hears the cause and no message is left for a later call.
 */
#include "runtime/control/plane.h"
#include "runtime/control/policy.h"

/* Room for every member's data follows. On the way up, only the sender's subtree has filled it. */
struct header {
    uint64_t digest; /* a hash of the list of members */
    int64_t status;
    int64_t missing; /* the member that did not take part, or TUTTI_NONE */
    struct tutti_error cause;
};

struct exchange {
    struct tutti_plane *plane;
    int64_t deadline_ns;
    uint64_t aborts; /* the plane's count of aborts when the exchange began */
    struct header *message;
    size_t message_bytes, bytes;
};

static enum tutti_status await_message(const struct exchange *exchange, int endpoint,
                                       struct tutti_message **out, struct tutti_error *err)
{
    struct tutti_plane *plane = exchange->plane;
    struct tutti_peer *peer = &plane->peers[endpoint];
    int64_t departed_ns = 0;
    tutti_control_socket_to(plane, endpoint);
    while (!(*out = tutti_inbox_take(peer, TUTTI_TAG_SURVIVORS))) {
        int64_t now_ns = tutti_running_ns();
        if (!departed_ns && (peer->close_message || peer->unreachable))
            departed_ns = now_ns;
        if (departed_ns && now_ns - departed_ns > TUTTI_DEPARTURE_NS)
            return tutti_fail(err, TUTTI_ERR_PEER, "rank %d %s, and was not excluded", endpoint,
                              tutti_peer_departure(peer));
        if (now_ns > exchange->deadline_ns)
            return tutti_fail(err, TUTTI_ERR_TIMEOUT,
                              "timed out: rank %d did not take part within TUTTI_TIMEOUT, and was "
                              "not excluded",
                              endpoint);
        if (plane->aborts != exchange->aborts)
            return tutti_fail(err, TUTTI_ERR_ABORTED, "aborted");
        tutti_plane_sleep(plane, plane->settings.idle ? TUTTI_NS_PER_MS : TUTTI_SURVIVORS_CHECK_NS);
        pthread_mutex_unlock(&plane->lock);
        tutti_idle(&plane->settings);
        pthread_mutex_lock(&plane->lock);
    }
    return TUTTI_OK;
}

/* Takes the data of `count` members from `first` on. */
static enum tutti_status read_message(const struct exchange *exchange, int endpoint,
                                      const struct tutti_message *message, int first, int count,
                                      struct tutti_error *err)
{
    const struct header *theirs = (const struct header *)message->body;
    if (message->header.bytes != exchange->message_bytes ||
        theirs->digest != exchange->message->digest)
        return tutti_fail(err, TUTTI_ERR_MISMATCH, "ranks %d and %d disagree on who is excluded",
                          endpoint, exchange->plane->control.endpoint);
    if (err && theirs->missing >= 0 && theirs->missing < exchange->plane->control.endpoints)
        exchange->message->missing = theirs->missing;
    if (theirs->status != TUTTI_OK)
        return tutti_fail(err,
                          theirs->status == TUTTI_ERR_MISMATCH ||
                                  theirs->status == TUTTI_ERR_TIMEOUT
                              ? (enum tutti_status)theirs->status
                              : TUTTI_ERR_PEER,
                          "%.*s", (int)sizeof theirs->cause - 1, theirs->cause.message);
    size_t at = sizeof *theirs + first * exchange->bytes;
    memcpy((char *)exchange->message + at, message->body + at, count * exchange->bytes);
    return TUTTI_OK;
}

static void receive(const struct exchange *exchange, int endpoint, int first, int count)
{
    struct header *mine = exchange->message;
    struct tutti_error *cause = mine->status == TUTTI_OK ? &mine->cause : NULL;
    struct tutti_message *message;
    enum tutti_status status = await_message(exchange, endpoint, &message, cause);
    if (status == TUTTI_OK)
        status = read_message(exchange, endpoint, message, first, count, cause);
    else if (cause && status != TUTTI_ERR_ABORTED)
        mine->missing = endpoint;
    if (cause)
        mine->status = status;
    free(message);
}

static void send_to(const struct exchange *exchange, int endpoint)
{
    tutti_control_socket_send(exchange->plane, tutti_control_socket_to(exchange->plane, endpoint),
                              TUTTI_MESSAGE_DATA, TUTTI_TAG_SURVIVORS, exchange->message,
                              exchange->message_bytes);
}

static int member(const int *members, int i)
{
    return members ? members[i] : i;
}

enum tutti_status tutti_control_allgather_survivors(struct tutti_control *control,
                                                    const int *members, int count, void *all,
                                                    size_t bytes, int64_t timeout_ns,
                                                    struct tutti_error *err)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    size_t message_bytes = sizeof(struct header) + count * bytes;
    struct header *message = calloc(1, message_bytes);
    if (!message)
        return tutti_fail_memory(err, "for a message");
    message->missing = TUTTI_NONE;
    int self = 0;
    for (int i = 0; i < count; i++) {
        message->digest = tutti_hash_add(message->digest, member(members, i));
        self = member(members, i) == control->endpoint ? i : self;
    }
    memcpy(message + 1, all, count * bytes);

    pthread_mutex_lock(&plane->lock);
    struct exchange exchange = {plane,         tutti_deadline(tutti_running_ns(), timeout_ns),
                                plane->aborts, message,
                                message_bytes, bytes};
    int span = tutti_tree_span(self, count), parent = member(members, tutti_tree_parent(self));
    for (int step = 1; step < span; step *= 2)
        receive(&exchange, member(members, self + step), self + step,
                tutti_tree_span(self + step, count));
    if (self > 0) {
        send_to(&exchange, parent);
        receive(&exchange, parent, 0, count);
    }
    for (int step = 1; step < span; step *= 2)
        send_to(&exchange, member(members, self + step));
    if (message->missing != TUTTI_NONE)
        plane->fault = tutti_fault_of_rank((int)message->missing);
    pthread_mutex_unlock(&plane->lock);

    enum tutti_status status = (enum tutti_status)message->status;
    if (status == TUTTI_OK)
        memcpy(all, message + 1, count * bytes);
    else
        tutti_error_set(err, "%s", message->cause.message);
    free(message);
    return status;
}
