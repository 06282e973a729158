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
};

static void run_out_of_memory(struct tutti_plane *plane)
{
    tutti_plane_fail(plane, TUTTI_ERR_NO_MEMORY, "out of memory in the control plane");
}

static struct tutti_control_socket *add_socket(struct tutti_plane *plane, int peer)
{
    struct tutti_control_socket *socket = calloc(1, sizeof *socket);
    if (!socket) {
        run_out_of_memory(plane);
        return NULL;
    }
    *socket =
        (struct tutti_control_socket){.next = plane->sockets, .peer = peer, .handshake.fd = -1};
    plane->sockets = socket;
    if (!plane->peers[peer].socket)
        plane->peers[peer].socket = socket;
    return socket;
}

void tutti_control_socket_destroy(struct tutti_control_socket *socket)
{
    tutti_socket_close(&socket->handshake.fd);
    free(socket->arriving);
    free(socket->queue);
    free(socket);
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
    if (socket->authenticated && peer->close_message)
        return;
    peer->unreachable = true;
    peer->died |= socket->authenticated;
    peer->reason = code;
    if (socket->authenticated && (!closed || (is_agent && socket->peer == 0)))
        tutti_plane_latch(plane, tutti_fault_of_rank(socket->peer), TUTTI_ERR_PEER,
                          "rank %d (%s) %s: %s", socket->peer,
                          tutti_address_format(&plane->addresses[socket->peer]).text,
                          closed ? "died" : "is cut off", tutti_socket_reason(code));
}

struct tutti_control_socket *tutti_control_socket_to(struct tutti_plane *plane, int peer)
{
    const struct tutti_control *control = &plane->control;
    if (plane->peers[peer].socket || peer == control->endpoint)
        return plane->peers[peer].socket;
    struct tutti_control_socket *socket = add_socket(plane, peer);
    struct tutti_hello hello = {.endpoint = control->endpoint};
    if (!socket || tutti_handshake_dial(&socket->handshake, &plane->listener.address,
                                        &plane->addresses[peer], &hello)) {
        tutti_plane_wake(plane);
    } else if (errno == EMFILE || errno == ENFILE) {
        tutti_plane_fail(plane, TUTTI_ERR_SYSTEM, tutti_socket_reason(errno));
    } else {
        lose(plane, socket, errno);
    }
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
        tutti_plane_pass_on_failure(plane, socket);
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

void tutti_control_socket_send(struct tutti_plane *plane, struct tutti_control_socket *socket,
                               enum tutti_message_kind kind, uint64_t tag, const void *body,
                               size_t bytes)
{
    if (!socket || socket->handshake.fd < 0 || socket->write_failed)
        return;
    struct tutti_message_header header = {kind, (uint32_t)bytes, tag};
    size_t end = socket->queued_bytes + sizeof header + bytes;
    if (!TUTTI_RESERVE(socket->queue, socket->queue_capacity, end)) {
        run_out_of_memory(plane);
        return;
    }
    memcpy(socket->queue + socket->queued_bytes, &header, sizeof header);
    if (bytes)
        memcpy(socket->queue + end - bytes, body, bytes);
    socket->queued_bytes = end;
    write_queue(socket);
    if (socket->authenticated && socket->queued_bytes)
        tutti_plane_wake(plane);
}

static void deliver(struct tutti_plane *plane, struct tutti_control_socket *socket,
                    struct tutti_message *message)
{
    struct tutti_peer *peer = &plane->peers[socket->peer];
    peer->silent_ns = 0;
    switch (message->header.kind) {
    case TUTTI_MESSAGE_DATA:
        tutti_inbox_add(plane, socket->peer, message);
        return;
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

void tutti_control_socket_serve(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    enum tutti_io io = TUTTI_IO_DONE;
    if (!socket->authenticated) {
        io = tutti_handshake_advance(&socket->handshake, &plane->token);
        socket->authenticated = io == TUTTI_IO_DONE;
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

/* Closing may reset the connection, which loses whatever the kernel has not sent. */
bool tutti_control_socket_drained(const struct tutti_control_socket *socket)
{
    int unsent = 0;
    if (socket->handshake.fd < 0 || socket->write_failed)
        return true;
    ioctl(socket->handshake.fd, SIOCOUTQNSD, &unsent);
    return socket->queued_bytes == 0 && unsent == 0;
}
