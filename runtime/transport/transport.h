/* What a transport provides to network.c, which sets a connection up in three steps:
 *
 *   receiver: offer  ->  sender: accept  ->  both: establish
 *
 * TUTTI_ERR_UNSUPPORTED from any of them means "not between these two", and both ends then go on
 * to the next transport. Infos and offers come from peers, so check every length in them. */
#ifndef TUTTI_RUNTIME_TRANSPORT_TRANSPORT_H
#define TUTTI_RUNTIME_TRANSPORT_TRANSPORT_H

#include "runtime/transport/network.h"

/* What a probe found, as every endpoint gets to see it. Starts as zeros. */
struct tutti_transport_info {
    _Alignas(8) unsigned char bytes[56];
};

/* What the receiver tells the sender so that it can connect, such as an address. Starts as
 * zeros. */
struct tutti_transport_offer {
    _Alignas(8) unsigned char bytes[512];
};

struct tutti_transport {
    const char *name;
    bool shares_memory;

    /* TUTTI_ERR_UNSUPPORTED, with the reason, if this endpoint cannot use it. `*state` may stay
     * NULL. Destroy comes after the last close, and may be NULL. */
    enum tutti_status (*probe)(struct tutti_control *control, struct tutti_transport_info *info,
                               void **state, struct tutti_error *err);
    void (*destroy)(void *state);
    /* Whether two endpoints with these infos may be able to connect. It must be symmetric. NULL
     * means always. */
    bool (*reaches)(const struct tutti_transport_info *a, const struct tutti_transport_info *b);

    /* Polled before `offer`, until it is true. May be NULL. */
    bool (*can_offer)(struct tutti_control *control, int peer);
    /* These two allocate the connection and set its `ops`. `common` has the other fields, to copy.
     * If they fail after setting `*out`, the connection is closed for them. */
    enum tutti_status (*offer)(void *state, const struct tutti_connection *common,
                               const struct tutti_connection_request *request,
                               struct tutti_transport_offer *offer, struct tutti_connection **out,
                               struct tutti_error *err);
    enum tutti_status (*accept)(void *state, const struct tutti_connection *common,
                                const struct tutti_connection_request *request,
                                const struct tutti_transport_offer *offer,
                                struct tutti_connection **out, struct tutti_error *err);
    /* Polled until it sets `*done`. May be NULL. */
    enum tutti_status (*establish)(struct tutti_connection *connection, bool *done,
                                   struct tutti_error *err);
    /* At any stage. */
    void (*close)(struct tutti_connection *connection);

    /* Whether the request's slots may be on a GPU. May be NULL. */
    bool (*reaches_device)(void *state, const struct tutti_connection_request *request,
                           size_t bytes);
};

static inline const struct tutti_node *
tutti_request_end(const struct tutti_connection_request *request, int source, int destination)
{
    int node = request->connector.outgoing ? source : destination;
    return request->topology && node != TUTTI_NONE ? &request->topology->nodes[node] : NULL;
}

/* The node and the NIC at this end of a connection, or NULL where the algorithm names none. */
static inline const struct tutti_node *
tutti_request_node(const struct tutti_connection_request *request)
{
    return tutti_request_end(request, request->connector.source_node,
                             request->connector.destination_node);
}

static inline const struct tutti_node *
tutti_request_nic(const struct tutti_connection_request *request)
{
    return tutti_request_end(request, request->connector.source_nic,
                             request->connector.destination_nic);
}

extern const struct tutti_transport tutti_shm_transport, tutti_verbs_transport, tutti_tcp_transport;

#endif
