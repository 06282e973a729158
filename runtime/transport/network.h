/* An endpoint's transports and the connections that it has over them. Connections connect on first
 * use, and only the two ends take part. */
#ifndef TUTTI_RUNTIME_TRANSPORT_NETWORK_H
#define TUTTI_RUNTIME_TRANSPORT_NETWORK_H

#include "runtime/transport/connection.h"

struct tutti_network;

/* Slots that the caller supplies, so that a GPU can fill or read them where they lie: frame n is at
 * base + n % frames * frame_bytes. Such a connection never runs over shared memory. */
struct tutti_slots {
    void *base;
    /* GPU memory, which needs tutti_network_reaches_device. A frame is peeked only after a flush
     * has made it visible to the GPU. */
    bool on_device;
    bool has_dmabuf; /* otherwise it is registered through peermem */
    int dmabuf;      /* the caller closes it, any time after connecting */
    uint64_t dmabuf_offset;
};

/* The two ends match by the connector's path, `lane`, `frame_bytes` and `frames`, and requests that
 * are equal in those, the peer and the direction get the same connection. */
struct tutti_connection_request {
    struct tutti_connector connector;
    const struct tutti_topology *topology; /* that the connector names nodes of, or NULL */
    uint32_t lane;                         /* or any other number that keeps connections apart */
    uint32_t frame_bytes;                  /* a multiple of TUTTI_GRAIN_BYTES */
    uint32_t frames;                       /* 1 to TUTTI_MAX_FRAMES */
    struct tutti_slots slots;              /* zeros leave them to the transport */
    const char *near;                      /* a GPU's PCI address, to choose NICs by; or NULL */
};

#define TUTTI_MAX_FRAMES 256

/* Whether the settings leave the verbs transport to be tried. */
bool tutti_network_allows_verbs(const struct tutti_settings *settings);

/* Collective: probes each transport and exchanges the results. `control` outlives the network. */
enum tutti_status tutti_network_create(struct tutti_control *control, struct tutti_network **out,
                                       struct tutti_error *err);
/* With all its connections. Unless the communicator has failed, what was flushed still arrives. */
void tutti_network_destroy(struct tutti_network *network);

/* Waits until the peers have asked for the other ends, in one call or several. Both ends of a
 * connector to this endpoint itself go in one call. An error also fails the communicator. */
enum tutti_status tutti_network_connect(struct tutti_network *network,
                                        const struct tutti_connection_request *requests,
                                        size_t count, struct tutti_connection **connections,
                                        struct tutti_error *err);

/* The three parts of tutti_network_connect, for a caller that must not wait. Their errors fail the
 * communicator too. */

/* Sets `*connection` to NULL, until a poll finds it ready. That field must stay where it is. */
enum tutti_status tutti_network_request(struct tutti_network *network,
                                        const struct tutti_connection_request *request,
                                        struct tutti_connection **connection,
                                        struct tutti_error *err);
/* Takes every requested connection as far as it can go, and returns whether any moved. */
bool tutti_network_poll(struct tutti_network *network);
/* Polls until none of these is NULL. */
enum tutti_status tutti_network_await(struct tutti_network *network,
                                      struct tutti_connection *const *connections, size_t count,
                                      struct tutti_error *err);

/* These give the same answer on every endpoint, so plans may depend on them. */

/* Whether the first choice between two endpoints is shared memory. */
bool tutti_network_shares_memory(const struct tutti_network *network, int a, int b);
/* Whether it is so for every pair. */
bool tutti_network_is_local(const struct tutti_network *network);
/* Whether all data must cross sockets even within a host: TUTTI_TRANSPORT asks for a network, or
 * links are emulated. Executors then use no direct or peer access. */
bool tutti_network_is_forced(const struct tutti_network *network);

/* Local. Whether such a connection can have `bytes` of slots on the device: its NICs are near
 * enough, and can register them. */
bool tutti_network_reaches_device(struct tutti_network *network,
                                  const struct tutti_connection_request *request, size_t bytes);

/* "shm", "shm+tcp" and so on, or "none". NULL entries are skipped. Lasts as long as the network. */
const char *tutti_network_describe(struct tutti_network *network,
                                   struct tutti_connection *const *connections, size_t count);

#endif
