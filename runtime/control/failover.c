/* Keeps messages flowing to a peer that several paths lead to, when one of them dies.
 *
 * An endpoint sends to a peer on one socket at a time: the one on the best path that answers. When
 * that goes silent, it dials the other paths. A change does no harm, so it needs no proof that the
 * link is dead. The sender keeps its data messages until they are acknowledged, and sends them
 * again on the new socket, after the number of the first. The receiver reads all sockets, and drops
 * the numbers that it has had. */
#include "runtime/control/plane.h"

#include <errno.h>

int tutti_plane_list_paths(const struct tutti_plane *plane, int peer,
                           struct tutti_socket_path paths[TUTTI_MOST_PATHS])
{
    return tutti_socket_paths_list(&plane->interfaces, &plane->listener.addresses,
                                   &plane->addresses[peer], paths);
}

bool tutti_peer_has_alternatives(struct tutti_plane *plane, int peer)
{
    struct tutti_socket_path paths[TUTTI_MOST_PATHS];
    if (!plane->peers[peer].path_count)
        plane->peers[peer].path_count = tutti_plane_list_paths(plane, peer, paths);
    return plane->peers[peer].path_count > 1;
}

static bool is_open(const struct tutti_control_socket *socket)
{
    return socket->handshake.fd >= 0;
}

static bool is_working(const struct tutti_control_socket *socket)
{
    return is_open(socket) && socket->authenticated && !socket->is_silent && !socket->write_failed;
}

bool tutti_control_find_path(struct tutti_control *control, int peer,
                             struct tutti_socket_path *path)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    struct tutti_socket_path paths[TUTTI_MOST_PATHS];
    bool is_known = true;
    pthread_mutex_lock(&plane->lock);
    bool has_choice = tutti_plane_list_paths(plane, peer, paths) > 1;
    *path = paths[0];
    const struct tutti_control_socket *socket =
        has_choice ? tutti_control_socket_to(plane, peer) : NULL;
    if (socket && socket->authenticated)
        *path = socket->path;
    else if (socket)
        is_known = plane->peers[peer].unreachable;
    pthread_mutex_unlock(&plane->lock);
    return is_known;
}

void tutti_failover_keep(struct tutti_plane *plane, struct tutti_peer *peer,
                         const struct tutti_message_header *header, const void *body)
{
    struct tutti_message *copy = malloc(sizeof *copy + header->bytes);
    if (!copy) {
        tutti_plane_fail(plane, TUTTI_ERR_NO_MEMORY, "out of memory sending a message");
        return;
    }
    *copy = (struct tutti_message){.header = *header};
    if (header->bytes)
        memcpy(copy->body, body, header->bytes);
    *(peer->kept ? &peer->newest_kept->next : &peer->kept) = copy;
    peer->newest_kept = copy;
}

void tutti_failover_forget(struct tutti_peer *peer, uint64_t received)
{
    for (struct tutti_message *next; peer->kept && peer->forgotten < received; peer->kept = next) {
        next = peer->kept->next;
        free(peer->kept);
        peer->forgotten++;
    }
}

bool tutti_failover_is_new(struct tutti_plane *plane, struct tutti_control_socket *socket,
                           const struct tutti_message *message)
{
    struct tutti_peer *peer = &plane->peers[socket->peer];
    if (socket->next_number++ != peer->received)
        return false;
    peer->received++;
    peer->unacknowledged_bytes += sizeof *message + message->header.bytes;
    if (peer->unacknowledged_bytes >= TUTTI_ACKNOWLEDGED_BYTES &&
        !tutti_address_is_loopback(&plane->control.address)) {
        peer->unacknowledged_bytes = 0;
        tutti_control_socket_send(plane, socket, TUTTI_MESSAGE_ACKNOWLEDGE, peer->received, NULL,
                                  0);
    }
    return true;
}

/* The other kinds of message are not kept, since they can be made again. */
static void change_to(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    struct tutti_peer *peer = &plane->peers[socket->peer];
    peer->socket = socket;
    tutti_control_socket_send(plane, socket, TUTTI_MESSAGE_RESUME, peer->forgotten, NULL, 0);
    for (const struct tutti_message *kept = peer->kept; kept; kept = kept->next)
        tutti_control_socket_queue(plane, socket, &kept->header, kept->body);
    tutti_plane_pass_on_failure(plane, socket);
    if (plane->closing_ns || peer->silent_ns)
        tutti_history_send(plane, socket,
                           plane->closing_ns ? TUTTI_MESSAGE_CLOSE : TUTTI_MESSAGE_PING, 0);
}

void tutti_failover_consider(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    const struct tutti_control_socket *current = plane->peers[socket->peer].socket;
    if (plane->peers[socket->peer].path_count > 1 && socket != current && is_working(socket) &&
        (!is_open(current) || current->is_silent || socket->preference < current->preference))
        change_to(plane, socket);
}

static void dial_other_paths(struct tutti_plane *plane, int peer, int64_t now_ns)
{
    struct tutti_socket_path paths[TUTTI_MOST_PATHS];
    bool has_socket[TUTTI_MOST_PATHS + 1] = {0};
    if (now_ns < plane->peers[peer].redial_ns)
        return;
    plane->peers[peer].redial_ns = now_ns + TUTTI_REDIAL_NS;
    for (const struct tutti_control_socket *socket = plane->sockets; socket; socket = socket->next)
        has_socket[socket->preference] |= socket->peer == peer && is_open(socket);
    for (int i = 0, count = tutti_plane_list_paths(plane, peer, paths); i < count; i++)
        if (!has_socket[i])
            tutti_control_socket_dial(plane, peer, &paths[i], i);
}

bool tutti_failover_bear_loss(struct tutti_plane *plane, struct tutti_control_socket *lost,
                              int code)
{
    int peer = lost->peer;
    /* Only the peer closes a socket, or refuses one at the address that it prefers. At its other
     * addresses that may be a firewall. */
    bool is_by_peer = code == 0 || code == ECONNRESET || code == EPIPE || code == ECONNREFUSED;
    bool seems_gone = is_by_peer && (lost->authenticated || lost->preference == 0);
    if (!tutti_peer_has_alternatives(plane, peer) || code == EBADMSG)
        return false;
    if (!seems_gone && lost == plane->peers[peer].socket)
        dial_other_paths(plane, peer, tutti_running_ns());
    bool has_hope = false;
    for (struct tutti_control_socket *socket = plane->sockets; socket; socket = socket->next)
        if (socket->peer == peer && is_open(socket)) {
            has_hope |=
                !seems_gone || (is_working(socket) && socket->preference != lost->preference);
            tutti_failover_consider(plane, socket);
        }
    return has_hope;
}

/* A peer that is merely busy also leaves a handshake unanswered, so that gets longer. */
static void note_silence(struct tutti_control_socket *socket, int64_t now_ns)
{
    int64_t silent_ns = tutti_silence_update(&socket->silence, socket->handshake.fd, now_ns);
    socket->is_silent = silent_ns >= TUTTI_SILENCE_NS + socket->silence.round_trip_ns ||
                        (!socket->authenticated && now_ns - socket->dialed_ns > TUTTI_REDIAL_NS);
    socket->is_watched = socket->silence.since_ns || socket->queued_bytes || !socket->authenticated;
}

bool tutti_failover_check(struct tutti_plane *plane, int64_t now_ns)
{
    bool is_watching = false;
    struct tutti_control_socket *socket;
    for (socket = plane->sockets; socket; socket = socket->next)
        if (socket->is_watched && is_open(socket))
            note_silence(socket, now_ns);
    for (socket = plane->sockets; socket; socket = socket->next)
        tutti_failover_consider(plane, socket);
    for (socket = plane->sockets; socket; socket = socket->next) {
        const struct tutti_peer *peer = &plane->peers[socket->peer];
        bool is_stuck = socket->is_silent || (!is_open(socket) && peer->path_count > 1);
        if (socket == peer->socket && is_stuck && !peer->close_message && !peer->unreachable)
            dial_other_paths(plane, socket->peer, now_ns);
    }
    for (socket = plane->sockets; socket; socket = socket->next)
        is_watching |= socket->is_watched && is_open(socket);
    return is_watching;
}
