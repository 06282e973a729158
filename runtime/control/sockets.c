/* One socket of the control plane: connecting, framing messages, and what to conclude when it
 * closes. */
#include "runtime/control/plane.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#define HISTORY_BYTES (TUTTI_REPORTED_CALLS * sizeof(struct tutti_signature))

static const size_t most_bytes[TUTTI_MESSAGE_KINDS] = {
    [TUTTI_MESSAGE_DATA] = TUTTI_MAX_MESSAGE_BYTES,
    [TUTTI_MESSAGE_PING] = HISTORY_BYTES,
    [TUTTI_MESSAGE_TIMEOUT_PROBE] = HISTORY_BYTES,
    [TUTTI_MESSAGE_FAILURE] = sizeof(struct tutti_failure_notice),
    [TUTTI_MESSAGE_CLOSE] = HISTORY_BYTES,
    [TUTTI_MESSAGE_LINK_QUERY] = sizeof(struct tutti_link_state),
    [TUTTI_MESSAGE_LINK_STATE] = sizeof(struct tutti_link_state),
};

static void run_out_of_memory(struct tutti_plane *plane)
{
    tutti_plane_fail(plane, TUTTI_ERR_NO_MEMORY, "out of memory in the control plane");
}

static void release(struct tutti_control_socket *socket)
{
    tutti_socket_close(&socket->handshake.fd);
    free(socket->arriving);
    free(socket->queue);
}

/* A socket stays in the list for good. So that dialling a lost peer again and again does not make
 * that grow, a dial that failed is used again. */
static struct tutti_control_socket *add_socket(struct tutti_plane *plane, int peer)
{
    struct tutti_control_socket *current = plane->peers[peer].socket;
    struct tutti_control_socket *socket = current ? plane->sockets : NULL;
    while (socket && (socket->peer != peer || socket == current || socket->authenticated ||
                      socket->handshake.fd >= 0))
        socket = socket->next;
    if (socket) {
        release(socket);
    } else if ((socket = malloc(sizeof *socket))) {
        socket->next = plane->sockets;
        plane->sockets = socket;
    } else {
        run_out_of_memory(plane);
        return NULL;
    }
    *socket = (struct tutti_control_socket){.next = socket->next, .peer = peer, .handshake.fd = -1};
    if (!current)
        plane->peers[peer].socket = socket;
    return socket;
}

void tutti_control_socket_destroy(struct tutti_control_socket *socket)
{
    release(socket);
    free(socket);
}

static void watch(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    if (!tutti_peer_has_alternatives(plane, socket->peer))
        return;
    socket->is_watched = true;
    tutti_plane_schedule_check(plane);
}

/* A peer whose socket closes or is refused may have finished its work, since forked workers exit
 * without a close message. So that is a failure only for those that wait for the peer. An agent
 * always waits for rank 0. */
static void lose(struct tutti_plane *plane, struct tutti_control_socket *socket, int code)
{
    struct tutti_peer *peer = &plane->peers[socket->peer];
    bool closed = code == 0 || code == ECONNRESET || code == EPIPE;
    bool is_agent = plane->control.endpoint >= plane->control.ranks;
    tutti_socket_close(&socket->handshake.fd);
    if ((socket->authenticated && peer->close_message) ||
        tutti_failover_bear_loss(plane, socket, code))
        return;
    peer->unreachable = true;
    peer->died |= socket->authenticated;
    peer->reason = code;
    if (socket->authenticated && (!closed || (is_agent && socket->peer == 0)))
        tutti_plane_latch(plane, tutti_fault_of_rank(socket->peer), TUTTI_ERR_PEER,
                          "rank %d (%s) %s: %s", socket->peer,
                          tutti_peer_address(plane, socket->peer).text,
                          closed ? "died" : "is cut off", tutti_socket_reason(code));
}

struct tutti_control_socket *tutti_control_socket_dial(struct tutti_plane *plane, int peer,
                                                       const struct tutti_socket_path *path,
                                                       int preference)
{
    struct tutti_control_socket *socket = add_socket(plane, peer);
    struct tutti_hello hello = {.endpoint = plane->control.endpoint};
    if (!socket)
        return NULL;
    socket->path = *path;
    socket->preference = preference;
    socket->dialed_ns = tutti_running_ns();
    watch(plane, socket);
    if (tutti_handshake_dial(&socket->handshake, &path->from, &path->to, &hello))
        tutti_plane_wake(plane);
    return socket;
}

struct tutti_control_socket *tutti_control_socket_to(struct tutti_plane *plane, int peer)
{
    if (plane->peers[peer].socket || peer == plane->control.endpoint)
        return plane->peers[peer].socket;
    struct tutti_socket_path paths[TUTTI_MOST_PATHS];
    tutti_plane_list_paths(plane, peer, paths);
    struct tutti_control_socket *socket = tutti_control_socket_dial(plane, peer, paths, 0);
    if (!socket || socket->handshake.fd >= 0)
        return socket;
    if (errno == EMFILE || errno == ENFILE)
        tutti_plane_fail(plane, TUTTI_ERR_SYSTEM, tutti_socket_reason(errno));
    else
        lose(plane, socket, errno);
    return socket;
}

void tutti_control_sockets_connect(struct tutti_plane *plane)
{
    int self = plane->control.endpoint, count = plane->control.endpoints;
    tutti_control_socket_to(plane, tutti_tree_parent(self));
    tutti_control_socket_to(plane, (self + 1) % count);
    tutti_control_socket_to(plane, (self + count - 1) % count);
    for (int step = 1; step < tutti_tree_span(self, count); step *= 2)
        tutti_control_socket_to(plane, self + step);
}

static void find_path(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    struct tutti_socket_path paths[TUTTI_MOST_PATHS];
    tutti_socket_address(socket->handshake.fd, &socket->path.from);
    tutti_socket_peer_address(socket->handshake.fd, &socket->path.to);
    socket->preference = TUTTI_MOST_PATHS;
    for (int i = tutti_plane_list_paths(plane, socket->peer, paths) - 1; i >= 0; i--)
        if (tutti_socket_paths_match(&paths[i], &socket->path))
            socket->preference = i;
}

void tutti_control_sockets_accept(struct tutti_plane *plane)
{
    int fd;
    struct tutti_hello hello;
    enum tutti_io io;
    while ((io = tutti_listener_accept(&plane->listener, &fd, &hello)) == TUTTI_IO_DONE) {
        bool member = hello.endpoint >= 0 && hello.endpoint < plane->control.endpoints &&
                      hello.endpoint != plane->control.endpoint;
        struct tutti_control_socket *socket = member ? add_socket(plane, hello.endpoint) : NULL;
        if (!socket) {
            tutti_socket_close(&fd);
            continue;
        }
        socket->handshake.fd = fd;
        socket->authenticated = true;
        if (tutti_peer_has_alternatives(plane, socket->peer))
            find_path(plane, socket);
        tutti_plane_pass_on_failure(plane, socket);
        tutti_failover_consider(plane, socket);
    }
    if (io == TUTTI_IO_BROKEN) {
        tutti_plane_fail(plane, TUTTI_ERR_SYSTEM, tutti_socket_reason(errno));
        tutti_listener_close(&plane->listener);
    }
}

static void write_queue(struct tutti_control_socket *socket)
{
    if (!socket->authenticated)
        return;
    enum tutti_io io = tutti_socket_write(socket->handshake.fd, socket->queue, socket->queued_bytes,
                                          &socket->written_bytes);
    socket->write_failed |= io == TUTTI_IO_BROKEN;
    if (io != TUTTI_IO_AGAIN)
        socket->queued_bytes = socket->written_bytes = 0;
}

void tutti_control_socket_queue(struct tutti_plane *plane, struct tutti_control_socket *socket,
                                const struct tutti_message_header *header, const void *body)
{
    if (socket->handshake.fd < 0 || socket->write_failed)
        return;
    size_t end = socket->queued_bytes + sizeof *header + header->bytes;
    if (!TUTTI_RESERVE(socket->queue, socket->queue_capacity, end)) {
        run_out_of_memory(plane);
        return;
    }
    memcpy(socket->queue + socket->queued_bytes, header, sizeof *header);
    if (header->bytes)
        memcpy(socket->queue + end - header->bytes, body, header->bytes);
    socket->queued_bytes = end;
    write_queue(socket);
    watch(plane, socket);
    if (socket->authenticated && socket->queued_bytes)
        tutti_plane_wake(plane);
}

void tutti_control_socket_send(struct tutti_plane *plane, struct tutti_control_socket *socket,
                               enum tutti_message_kind kind, uint64_t tag, const void *body,
                               size_t bytes)
{
    if (!socket)
        return;
    struct tutti_message_header header = {kind, (uint32_t)bytes, tag};
    if (kind == TUTTI_MESSAGE_DATA && tutti_peer_has_alternatives(plane, socket->peer))
        tutti_failover_keep(plane, &plane->peers[socket->peer], &header, body);
    tutti_control_socket_queue(plane, socket, &header, body);
}

static void deliver(struct tutti_plane *plane, struct tutti_control_socket *socket,
                    struct tutti_message *message)
{
    struct tutti_peer *peer = &plane->peers[socket->peer];
    peer->silent_ns = 0;
    switch (message->header.kind) {
    case TUTTI_MESSAGE_DATA:
        if (!tutti_failover_is_new(plane, socket, message))
            break;
        tutti_inbox_add(plane, socket->peer, message);
        return;
    case TUTTI_MESSAGE_RESUME:
        socket->next_number = message->header.tag;
        break;
    case TUTTI_MESSAGE_ACKNOWLEDGE:
        tutti_failover_forget(peer, message->header.tag);
        break;
    case TUTTI_MESSAGE_LINK_QUERY:
    case TUTTI_MESSAGE_LINK_STATE:
        tutti_links_hear(plane, socket, message);
        break;
    case TUTTI_MESSAGE_PING:
    case TUTTI_MESSAGE_TIMEOUT_PROBE:
        tutti_stall_answer(plane, socket, message);
        break;
    case TUTTI_MESSAGE_FAILURE:
        tutti_plane_hear_failure(plane, message);
        break;
    case TUTTI_MESSAGE_CLOSE:
        if (peer->close_message)
            break;
        peer->close_message = message;
        plane->closed_peers++;
        tutti_history_compare(plane, socket->peer, message);
        return;
    default:
        break;
    }
    free(message);
}

static enum tutti_io read_header(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    struct tutti_message_header *header = &socket->header;
    enum tutti_io io =
        tutti_socket_read(socket->handshake.fd, header, sizeof *header, &socket->read_bytes);
    if (io != TUTTI_IO_DONE)
        return io;
    if (header->kind >= TUTTI_MESSAGE_KINDS || header->bytes > most_bytes[header->kind]) {
        errno = EBADMSG;
        return TUTTI_IO_BROKEN;
    }
    socket->arriving = malloc(sizeof *socket->arriving + header->bytes);
    if (!socket->arriving) {
        run_out_of_memory(plane);
        return TUTTI_IO_BROKEN;
    }
    *socket->arriving = (struct tutti_message){.header = *header};
    socket->read_bytes = 0;
    return io;
}

static enum tutti_io read_message(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    enum tutti_io io = socket->arriving ? TUTTI_IO_DONE : read_header(plane, socket);
    if (io != TUTTI_IO_DONE)
        return io;
    struct tutti_message *message = socket->arriving;
    io = tutti_socket_read(socket->handshake.fd, message->body, message->header.bytes,
                           &socket->read_bytes);
    if (io == TUTTI_IO_DONE) {
        socket->arriving = NULL;
        socket->read_bytes = 0;
        deliver(plane, socket, message);
    }
    return io;
}

static void announce_path(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    socket->is_silent = false;
    tutti_failover_consider(plane, socket);
    plane->unseen = true;
    pthread_cond_broadcast(&plane->changed);
}

void tutti_control_socket_serve(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    enum tutti_io io = TUTTI_IO_DONE;
    if (!socket->authenticated) {
        io = tutti_handshake_advance(&socket->handshake, &plane->token);
        socket->authenticated = io == TUTTI_IO_DONE;
        if (socket->authenticated && plane->peers[socket->peer].path_count > 1)
            announce_path(plane, socket);
    }
    write_queue(socket);
    while (io == TUTTI_IO_DONE)
        io = read_message(plane, socket);
    if (io == TUTTI_IO_BROKEN)
        lose(plane, socket, errno);
}

short tutti_control_socket_events(const struct tutti_control_socket *socket)
{
    return socket->authenticated && socket->queued_bytes ? POLLIN | POLLOUT : POLLIN;
}

/* Closing may reset the connection, which loses whatever the kernel has not sent. News of a failure
 * must also have arrived, if it could take another path. */
bool tutti_control_socket_drained(const struct tutti_plane *plane,
                                  const struct tutti_control_socket *socket)
{
    const struct tutti_peer *peer = &plane->peers[socket->peer];
    bool has_choice = peer->path_count > 1;
    int unsent = 0;
    if (has_choice && (socket != peer->socket || peer->close_message || peer->unreachable))
        return true;
    if (socket->handshake.fd < 0 || socket->write_failed)
        return !has_choice;
    ioctl(socket->handshake.fd,
          has_choice && tutti_control_failed(&plane->control) ? SIOCOUTQ : SIOCOUTQNSD, &unsent);
    return socket->queued_bytes == 0 && unsent == 0;
}
