#include "runtime/cuda/geometry.h"

#include <unistd.h>

#include "ir/support/array.h"
#include "runtime/cuda/kernel/layout.h"
#include "runtime/executor.h"

#define DEFAULT_LANES 32
/* Each lane of a proxied link is a connection, and a few blocks fill a NIC. */
#define DEFAULT_PROXIED_LANES 8
#define MAX_TRANSFER_LANES 8
#define MAX_FRAME_BYTES (256 << 10)
#define MIN_FRAME_BYTES (4 << 10)
#define MAX_FLAG_FRAME_BYTES (16 << 10)
/* Beside a link from each neighbour: the program's own scratch, and a second path. */
#define SPARE_LINKS 2
#define GPUDIRECT_LINKS 4
#define LINK_ALIGNMENT 512
/* IPC shares memory in blocks of this size, so nothing else may lie in the last one. */
#define IPC_BLOCK_BYTES ((size_t)2 << 20)

/* By default, ranks that share a GPU leave half of it to other work. A child takes no more than its
 * parent, since the parent's other children may run beside it. */
static uint32_t choose_lanes(const struct tutti_settings *settings, const struct tutti_crowd *crowd)
{
    uint32_t usual = crowd->proxied ? DEFAULT_PROXIED_LANES : DEFAULT_LANES;
    uint32_t lanes = settings->cuda_blocks ? TUTTI_MIN(settings->cuda_blocks, crowd->block_share)
                                           : TUTTI_MIN(usual, TUTTI_MAX(crowd->block_share / 2, 1));
    return crowd->parent_lanes ? TUTTI_MIN(lanes, crowd->parent_lanes) : lanes;
}

static uint64_t append(uint64_t *end, uint64_t bytes, uint64_t alignment)
{
    uint64_t start = tutti_round_up(*end, alignment);
    *end = start + bytes;
    return start;
}

struct tutti_link_layout tutti_link_layout(const struct tutti_geometry *geometry, bool transfers)
{
    struct tutti_link_layout layout = {.lanes =
                                           transfers ? geometry->transfer_lanes : geometry->lanes};
    uint64_t slots = layout.lanes * TUTTI_LINK_SLOTS, *end = &layout.bytes;
    layout.payloads = append(end, slots * geometry->frame_bytes, LINK_ALIGNMENT);
    if (!transfers && !geometry->proxied)
        layout.lines = append(end, slots * 2 * geometry->flag_frame_bytes, LINK_ALIGNMENT);
    layout.headers = append(end, slots * sizeof(struct tutti_header), LINK_ALIGNMENT);
    layout.credits = append(end, layout.lanes * TUTTI_CREDIT_BYTES, LINK_ALIGNMENT);
    layout.bytes = tutti_round_up(layout.bytes, LINK_ALIGNMENT);
    return layout;
}

static void set_frames(struct tutti_geometry *geometry, uint32_t frame_bytes)
{
    geometry->frame_bytes = tutti_round_up(frame_bytes, TUTTI_GRAIN_BYTES);
    geometry->flag_frame_bytes = TUTTI_MIN(geometry->frame_bytes, MAX_FLAG_FRAME_BYTES);
}

/* False if they are as small as they get, or the user has chosen their size. */
static bool halve_frames(const struct tutti_settings *settings, struct tutti_geometry *geometry)
{
    if (settings->frame_bytes || geometry->frame_bytes <= MIN_FRAME_BYTES)
        return false;
    set_frames(geometry, geometry->frame_bytes / 2);
    return true;
}

static uint64_t expected_staging(const struct tutti_geometry *geometry,
                                 const struct tutti_crowd *crowd)
{
    uint64_t collective = tutti_link_layout(geometry, false).bytes;
    return (crowd->neighbours + SPARE_LINKS) * collective +
           crowd->neighbours * tutti_link_layout(geometry, true).bytes +
           (crowd->proxied ? GPUDIRECT_LINKS * (collective + 2 * TUTTI_GPU_PAGE_BYTES) : 0);
}

uint64_t tutti_pinned_bytes(const struct tutti_link_layout *layout)
{
    return tutti_round_up(layout->bytes, sysconf(_SC_PAGESIZE));
}

/* For one link of collectives and one of transfers at each of those ends. */
static uint64_t expected_pinned(const struct tutti_geometry *geometry, uint32_t ends)
{
    struct tutti_link_layout collective = tutti_link_layout(geometry, false);
    struct tutti_link_layout transfer = tutti_link_layout(geometry, true);
    return TUTTI_MIN(ends, TUTTI_MAX_LINKS / 2) *
           (tutti_pinned_bytes(&collective) + tutti_pinned_bytes(&transfer));
}

void tutti_geometry_fit_pinned(const struct tutti_settings *settings, uint32_t ends,
                               struct tutti_geometry *geometry)
{
    while (expected_pinned(geometry, ends) > (uint64_t)settings->cuda_pinned_bytes)
        if (!halve_frames(settings, geometry))
            break;
}

struct tutti_geometry tutti_geometry_make(const struct tutti_settings *settings,
                                          const struct tutti_crowd *crowd)
{
    struct tutti_geometry geometry = {.lanes = choose_lanes(settings, crowd),
                                      .proxied = crowd->proxied};
    geometry.transfer_lanes = TUTTI_MIN(geometry.lanes, MAX_TRANSFER_LANES);
    uint64_t cap = settings->cuda_staging_bytes;
    set_frames(&geometry, settings->frame_bytes ? settings->frame_bytes : MAX_FRAME_BYTES);
    while (expected_staging(&geometry, crowd) > cap)
        if (!halve_frames(settings, &geometry))
            break;
    uint64_t staging_bytes = TUTTI_MIN(expected_staging(&geometry, crowd), cap);

    uint64_t link_lanes = (uint64_t)TUTTI_MAX_LINKS * geometry.lanes, *end = &geometry.bytes;
    geometry.failed = append(end, sizeof(uint32_t), LINK_ALIGNMENT);
    geometry.mailbox = append(end, TUTTI_MAX_NEIGHBOURS * sizeof(uint64_t), LINK_ALIGNMENT);
    geometry.cursors = append(end, link_lanes * sizeof(struct tutti_cursor), LINK_ALIGNMENT);
    geometry.credits = append(end, link_lanes * TUTTI_CREDIT_BYTES, LINK_ALIGNMENT);
    geometry.staging = append(end, staging_bytes, LINK_ALIGNMENT);
    geometry.staging_end = *end;
    geometry.transfers =
        append(end, TUTTI_MAX_TRANSFERS * sizeof(struct tutti_transfer), LINK_ALIGNMENT);
    geometry.images = append(end, TUTTI_IMAGE_SLAB_BYTES, LINK_ALIGNMENT);
    geometry.temporary = append(end, TUTTI_TEMPORARY_BYTES, LINK_ALIGNMENT);
    geometry.bytes = tutti_round_up(geometry.bytes, IPC_BLOCK_BYTES);
    return geometry;
}
