/* How many blocks a communicator launches, how large its frames are, and how its memory is laid
 * out. */
#ifndef TUTTI_RUNTIME_CUDA_GEOMETRY_H
#define TUTTI_RUNTIME_CUDA_GEOMETRY_H

#include <stdbool.h>

#include "ir/support/rounding.h"
#include "runtime/settings.h"

/* The endpoints of one machine that can be told apart in a mask, and so have peer access. */
#define TUTTI_MAX_NEIGHBOURS 64
#define TUTTI_IMAGE_SLAB_BYTES ((size_t)1 << 20)
/* What a NIC registers of a GPU's memory starts and ends at multiples of this. */
#define TUTTI_GPU_PAGE_BYTES ((size_t)64 << 10)

/* The same on all endpoints, as is what it is made from. */
struct tutti_geometry {
    uint32_t lanes, transfer_lanes;
    uint32_t frame_bytes, flag_frame_bytes;
    bool proxied;

    /* Offsets in an endpoint's device memory. All before `staging_end` starts as zeros. */
    uint64_t failed, mailbox, cursors, credits, staging, staging_end;
    uint64_t transfers, images, temporary, bytes;
};

struct tutti_crowd {
    uint32_t block_share;  /* the fewest resident blocks that any endpoint's GPU has for it */
    uint32_t parent_lanes; /* or 0 */
    uint32_t neighbours;   /* the most other endpoints on any one's machine */
    bool proxied;          /* some pair of endpoints needs the network */
};

struct tutti_geometry tutti_geometry_make(const struct tutti_settings *settings,
                                          const struct tutti_crowd *crowd);
/* Shrinks the frames, but not the device memory, until that many `ends` can have theirs in pinned
 * memory. A receiver within a host is one such end, and a link between hosts has two. */
void tutti_geometry_fit_pinned(const struct tutti_settings *settings, uint32_t ends,
                               struct tutti_geometry *geometry);

/* The parts of a link's memory. Transfers and proxied links have no lines. */
struct tutti_link_layout {
    uint32_t lanes;
    uint64_t payloads, lines, headers, credits, bytes;
};

struct tutti_link_layout tutti_link_layout(const struct tutti_geometry *geometry, bool transfers);
/* In whole pages. */
uint64_t tutti_pinned_bytes(const struct tutti_link_layout *layout);

#endif
