/* The links behind a program's ports. Each connects on first use, between its two ends alone. */
#ifndef TUTTI_RUNTIME_CUDA_LINKS_H
#define TUTTI_RUNTIME_CUDA_LINKS_H

#include "runtime/cuda/state.h"

/* Where a link's frames lie. */
enum tutti_medium {
    TUTTI_MEDIUM_DEVICE, /* in the receiver's GPU */
    TUTTI_MEDIUM_PINNED, /* in host memory that both ends map */
    TUTTI_MEDIUM_PROXY,  /* at each end, and a thread moves them through the network */
};

struct tutti_gpu_link {
    struct tutti_port port;
    const struct tutti_topology *topology;
    enum tutti_medium medium;
    struct tutti_link_layout layout;
    struct tutti_link_end end;

    struct tutti_segment *segment;
    struct tutti_shared *pin;
    struct tutti_channel *channel; /* a proxied link's first */
    uint16_t last_transfer;        /* while a group is being chained: 1 + its number, or 0 */
};

/* The link for a port, which is made if need be but not connected. */
enum tutti_status tutti_link_find(struct tutti_cuda *cuda, const struct tutti_port *port,
                                  const struct tutti_topology *topology,
                                  struct tutti_gpu_link **out, struct tutti_error *err);
/* Connects all new links, once their peers have asked for the other ends. */
enum tutti_status tutti_links_connect(struct tutti_cuda *cuda, struct tutti_error *err);
void tutti_links_destroy(struct tutti_cuda *cuda);

/* Creates and pins a segment that holds all the link's parts, and points its end there. */
enum tutti_status tutti_link_pin_new(struct tutti_cuda *cuda, struct tutti_gpu_link *link,
                                     struct tutti_segment_name *name, struct tutti_error *err);

/* Between two different endpoints. */
static inline bool tutti_link_is_proxied(const struct tutti_cuda *cuda, int a, int b)
{
    return tutti_network_is_forced(cuda->network) ||
           !tutti_network_shares_memory(cuda->network, a, b);
}

/* Whether its other end sees this GPU's memory as this end does, so a fence within it will do. */
static inline bool tutti_link_is_inward(const struct tutti_cuda *cuda,
                                        const struct tutti_gpu_link *link)
{
    return link->medium == TUTTI_MEDIUM_DEVICE && cuda->peers[link->port.peer].same_context;
}

#endif
