/* The CUDA executor's state, which this folder's files share. See docs/architecture.md. */
#ifndef TUTTI_RUNTIME_CUDA_STATE_H
#define TUTTI_RUNTIME_CUDA_STATE_H

#include "runtime/cuda/geometry.h"
#include "runtime/cuda/kernel/layout.h"
#include "runtime/cuda/launch_barrier.h"
#include "runtime/cuda/module.h"
#include "runtime/cuda/order.h"
#include "runtime/cuda/registry.h"
#include "runtime/cuda/shared.h"
#include "runtime/executor.h"
#include "runtime/transport/network.h"
#include "runtime/transport/segment.h"

struct tutti_gpu_peer {
    uint64_t memory;             /* its device memory as this GPU sees it, or 0 */
    struct tutti_shared *shared; /* if it is in this process */
    bool imported;               /* through IPC */
    bool has_peer_access;        /* each of the two can write the other's device memory */
    bool same_context;
};

struct tutti_cuda {
    struct tutti_executor executor;
    struct tutti_executor_setup setup;
    struct tutti_gpu gpu;
    struct tutti_module *module;
    struct tutti_network *network;
    struct tutti_geometry geometry;
    struct tutti_gpu_comm comm;
    struct tutti_order order;

    struct tutti_shared *own;
    struct tutti_gpu_peer *peers; /* by endpoint, this one included */
    int *domains, *peer_groups;
    int *local_peers, local_peer_count; /* the other ranks of this process */
    bool shares_context;                /* with one of them */
    bool lacks_queues; /* somewhere, ranks in one context may share a hardware queue */
    struct tutti_missed_peer missed;
    bool warned_of_lockstep;

    struct tutti_gpu_connection *connections[TUTTI_MAX_CONNECTIONS];
    uint32_t connection_count, connected_count;
    uint64_t staging_used, pinned_used;
    struct tutti_gpudirect_use gpudirect_use;
    struct tutti_arena arena;
    bool warned_of_staging;

    struct tutti_gpu_binding *bindings;
    uint64_t image_room, image_room_end;
    /* The small one and the large one, if they were asked for and the geometry has no room. */
    void *temporaries[2];

    /* Room for one group of transfers. */
    struct tutti_gpu_transfer transfers[TUTTI_MAX_TRANSFERS];
    uint64_t awaited[TUTTI_MAX_TRANSFERS];

    struct tutti_watchdog *watchdog;
    struct tutti_proxy *proxy; /* from the first connection that needs one */

    struct tutti_registration registration;
    bool skips_release_wait;
    bool retired; /* and so without its control plane and settings */
};

/* In this endpoint's device memory. */
static inline uint64_t tutti_cuda_address(const struct tutti_cuda *cuda, uint64_t offset)
{
    return (uint64_t)cuda->own->memory + offset;
}

#endif
