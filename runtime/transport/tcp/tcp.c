/* Setting up TCP connections. The receiver listens for just this one, and its offer carries the
 * address and a fresh token. */
#include "runtime/transport/tcp/stream.h"

#include <errno.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "runtime/socket/interface.h"
#include "runtime/transport/policy.h"
#include "runtime/transport/tcp/map.h"
#include "support/array.h"

struct offer {
    struct tutti_token token;
    struct tutti_address nic;       /* where it listens on the route's NIC; or zeros */
    struct tutti_socket_path usual; /* the control plane's path, as the sender sees it */
};

_Static_assert(sizeof(struct offer) <= sizeof(struct tutti_transport_offer),
               "an offer fits a note");

struct tutti_stream_setup {
    struct offer offer;
    struct tutti_listener listener;
    struct tutti_handshake handshakes[TUTTI_TCP_PENDING_HANDSHAKES];
    struct tutti_handshake call;
    int dials;
};

static void destroy(void *state)
{
    tutti_socket_map_release(state);
    free(state);
}

static enum tutti_status probe(struct tutti_control *control, struct tutti_transport_info *info,
                               void **state, struct tutti_error *err)
{
    (void)info;
    struct tutti_socket_map *map = calloc(1, sizeof *map);
    if (!map)
        return tutti_fail_memory(err, "probing TCP");
    const char *path = control->settings->socket_map;
    enum tutti_status status = path ? tutti_socket_map_read(path, map, err) : TUTTI_OK;
    if (status == TUTTI_OK)
        *state = map;
    else
        destroy(map);
    return status;
}

static enum tutti_status find_in_map(const struct tutti_socket_map *map,
                                     const struct tutti_control *control,
                                     const struct tutti_node *node, const struct tutti_node *nic,
                                     struct tutti_address *address, struct tutti_error *err)
{
    struct tutti_socket_map_key key = {
        .rank = control->origin,
        .node = node && node->kind != TUTTI_NODE_RANK ? node->name : NULL,
        .nic = nic ? nic->name : NULL,
    };
    const struct tutti_address *found = tutti_socket_map_find(map, key);
    if (!found && key.node)
        return tutti_fail(err, TUTTI_ERR_INPUT, "TUTTI_SOCKET_MAP has no address for %s", key.node);
    if (!found)
        return tutti_fail(err, TUTTI_ERR_INPUT, "TUTTI_SOCKET_MAP has no address for rank %d",
                          key.rank);
    *address = *found;
    return TUTTI_OK;
}

/* A NIC that the algorithm names is used if this host has it, its link is up and the settings allow
 * it. Otherwise the address is all zeros. */
static enum tutti_status find_nic(const struct tutti_socket_map *map,
                                  const struct tutti_control *control,
                                  const struct tutti_connection_request *request,
                                  struct tutti_address *address, struct tutti_error *err)
{
    const struct tutti_settings *settings = control->settings;
    const struct tutti_node *nic = tutti_request_nic(request);
    if (settings->socket_map)
        return find_in_map(map, control, tutti_request_node(request), nic, address, err);
    *address = control->address;
    if (!nic || !nic->device || settings->socket_address || tutti_address_is_loopback(address) ||
        !tutti_interface_of_device(nic->device, settings->socket_ifname, address))
        *address = (struct tutti_address){0};
    return TUTTI_OK;
}

static void end_setup(struct tutti_stream *stream)
{
    if (!stream->setup)
        return;
    tutti_listener_close(&stream->setup->listener);
    tutti_socket_close(&stream->setup->call.fd);
    free(stream->setup);
    stream->setup = NULL;
}

/* Once the peer gets our close message it soon stops waiting for us, so all our data must have been
 * sent by then. */
static void await_delivery(struct tutti_stream *stream)
{
    struct tutti_control *control = stream->connection.control;
    struct tutti_wait wait = {0};
    struct pollfd watched = {.fd = stream->fd};
    int queued, before = 0;
    while (ioctl(stream->fd, SIOCOUTQNSD, &queued) == 0 && queued > 0 &&
           poll(&watched, 1, 1) <= 0 &&
           tutti_wait_check(control, &wait, stream->connection.peer, NULL) == TUTTI_OK) {
        if (queued != before)
            tutti_wait_reset(control, &wait);
        before = queued;
        tutti_idle(control->settings);
    }
    tutti_wait_reset(control, &wait);
}

static void close_stream(struct tutti_connection *connection)
{
    struct tutti_stream *stream = (struct tutti_stream *)connection;
    if (connection->outgoing && stream->fd >= 0 && !stream->ended)
        await_delivery(stream);
    tutti_control_unwatch_link(connection->control, &stream->watch);
    end_setup(stream);
    tutti_socket_close(&stream->fd);
    free(stream->own_slots);
    free(stream->headers);
    free(stream);
}

static enum tutti_status create(const struct tutti_connection *common,
                                const struct tutti_connection_request *request,
                                struct tutti_connection **out, struct tutti_error *err)
{
    struct tutti_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return tutti_fail_memory(err, "creating a TCP connection");
    *out = &stream->connection;
    stream->connection = *common;
    stream->connection.ops = common->outgoing ? &tutti_stream_sender : &tutti_stream_receiver;
    stream->fd = -1;
    stream->setup = calloc(1, sizeof *stream->setup);
    if (!stream->setup)
        return tutti_fail_memory(err, "creating a TCP connection");
    stream->setup->call.fd = -1;
    stream->headers = tutti_array_create(common->frames, sizeof *stream->headers);
    stream->slots = request->slots.base;
    if (!stream->slots)
        stream->slots = stream->own_slots =
            aligned_alloc(64, ((size_t)common->frames * common->frame_bytes / 64 + 1) * 64);
    if (!stream->headers || !stream->slots)
        return tutti_fail_memory(err, "creating a TCP connection");
    stream->watch.peer = common->peer;
    return TUTTI_OK;
}

static bool can_offer(struct tutti_control *control, int peer)
{
    struct tutti_socket_path path;
    return tutti_control_find_path(control, peer, &path);
}

/* The sender's NIC may be down or missing, so the receiver also listens where messages arrive. */
static enum tutti_status offer(void *state, const struct tutti_connection *common,
                               const struct tutti_connection_request *request,
                               struct tutti_transport_offer *wire_offer,
                               struct tutti_connection **out, struct tutti_error *err)
{
    TUTTI_TRY(create(common, request, out, err));
    struct tutti_stream *stream = (struct tutti_stream *)*out;
    struct tutti_stream_setup *setup = stream->setup;
    struct tutti_listener *listener = &setup->listener;
    struct tutti_socket_path usual;
    struct tutti_address nic;
    TUTTI_TRY(find_nic(state, common->control, request, &nic, err));
    tutti_control_find_path(common->control, common->peer, &usual);
    usual.from.port = 0;
    stream->watch.path.from = nic.family ? nic : usual.from;
    TUTTI_TRY(tutti_token_random(&setup->offer.token, err));
    TUTTI_TRY(tutti_listener_open(listener, &stream->watch.path.from, &setup->offer.token,
                                  setup->handshakes, TUTTI_TCP_PENDING_HANDSHAKES, err));
    if (!common->control->settings->socket_map &&
        !tutti_addresses_match(&stream->watch.path.from, &usual.from))
        tutti_listener_add(listener, &usual.from);
    setup->offer.nic = nic.family ? listener->addresses.at[0] : nic;
    usual.to.port = 0;
    setup->offer.usual =
        (struct tutti_socket_path){usual.to, listener->addresses.at[listener->count - 1]};
    memcpy(wire_offer, &setup->offer, sizeof setup->offer);
    return TUTTI_OK;
}

static enum tutti_status accept_offer(void *state, const struct tutti_connection *common,
                                      const struct tutti_connection_request *request,
                                      const struct tutti_transport_offer *wire_offer,
                                      struct tutti_connection **out, struct tutti_error *err)
{
    TUTTI_TRY(create(common, request, out, err));
    struct tutti_stream *stream = (struct tutti_stream *)*out;
    struct offer *theirs = &stream->setup->offer;
    struct tutti_address nic;
    memcpy(theirs, wire_offer, sizeof *theirs);
    TUTTI_TRY(find_nic(state, common->control, request, &nic, err));
    stream->watch.path = nic.family && theirs->nic.family
                             ? (struct tutti_socket_path){nic, theirs->nic}
                             : theirs->usual;
    return TUTTI_OK;
}

static enum tutti_io dial(struct tutti_stream *stream)
{
    static const struct tutti_hello hello;
    struct tutti_stream_setup *setup = stream->setup;
    if (setup->call.fd < 0) {
        if (!tutti_handshake_dial(&setup->call, &stream->watch.path.from, &stream->watch.path.to,
                                  &hello))
            return TUTTI_IO_BROKEN;
        stream->watch.fd = setup->call.fd;
        tutti_control_watch_link(stream->connection.control, &stream->watch);
    }
    enum tutti_io io = tutti_handshake_advance(&setup->call, &setup->offer.token);
    if (io == TUTTI_IO_DONE) {
        stream->fd = setup->call.fd;
        setup->call.fd = -1;
    }
    /* The listener drops its oldest handshake when unrelated clients fill it, so try again. */
    if (io == TUTTI_IO_BROKEN && (errno == 0 || errno == ECONNRESET) &&
        ++setup->dials < TUTTI_TCP_MOST_DIALS) {
        tutti_control_unwatch_link(stream->connection.control, &stream->watch);
        tutti_socket_close(&setup->call.fd);
        return TUTTI_IO_AGAIN;
    }
    return io;
}

static enum tutti_status establish(struct tutti_connection *connection, bool *done,
                                   struct tutti_error *err)
{
    struct tutti_stream *stream = (struct tutti_stream *)connection;
    struct tutti_hello ignored;
    if (stream->ended)
        return TUTTI_OK;
    enum tutti_io io = connection->outgoing
                           ? dial(stream)
                           : tutti_listener_accept(&stream->setup->listener, &stream->fd, &ignored);
    if (io == TUTTI_IO_BROKEN && (!connection->outgoing || errno == EMFILE || errno == ENFILE))
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot open a socket: %s", strerror(errno));
    if (io == TUTTI_IO_BROKEN) {
        const struct tutti_socket_path *path = &stream->watch.path;
        int code = errno;
        stream->ended = true;
        tutti_control_suspect(
            connection->control,
            tutti_fault_of_socket(connection->control, connection->peer, &path->from, code),
            "rank %d cannot be reached at %s from %s: %s", connection->peer,
            tutti_address_format(&path->to).text, tutti_address_format(&path->from).text,
            tutti_socket_reason(code));
    }
    *done = io == TUTTI_IO_DONE;
    if (*done)
        end_setup(stream);
    return TUTTI_OK;
}

const struct tutti_transport tutti_tcp_transport = {
    .name = "tcp",
    .probe = probe,
    .destroy = destroy,
    .can_offer = can_offer,
    .offer = offer,
    .accept = accept_offer,
    .establish = establish,
    .close = close_stream,
};
