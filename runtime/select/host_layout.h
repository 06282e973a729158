/* The machine of machine.h for a large job, with no table of routes. Its ranks are put in order,
 * host by host, so that a classic can be written as distances along that order. */
#ifndef TUTTI_RUNTIME_SELECT_HOST_LAYOUT_H
#define TUTTI_RUNTIME_SELECT_HOST_LAYOUT_H

#include "ir/routes.h"
#include "ir/shifts.h"
#include "runtime/select/mapping.h"

/* What a classic is built on. Hosts of different sizes have no symmetry, but a classic that treats
 * all ranks as one cycle has. It is built on a single switch, whose links are as fast as that
 * classic's traffic finds the real machine. */
enum tutti_layout_view {
    TUTTI_VIEW_HOSTS,
    TUTTI_VIEW_NEIGHBOURS, /* a cycle in which each rank sends to the next */
    TUTTI_VIEW_DISTANCES,  /* a cycle in which it sends further too */
    TUTTI_VIEW_COUNT,
};

struct tutti_host_layout {
    int ranks, host_count, smallest_host, largest_host;
    bool on_gpus;
    bool has_peer_access; /* between all ranks of each host */
    /* The NICs of a host that can be used side by side, and are as many in every host. */
    int rails;
    int *order;      /* the ranks */
    int *starts;     /* by host: offsets into `order` */
    int *places;     /* by rank: its offset */
    int *hosts;      /* by rank */
    int *successors; /* by rank: the next in its host, or the first after the last */

    /* Private: made on demand. */
    struct tutti_topology *topologies[TUTTI_VIEW_COUNT];
    struct tutti_shifts *shifts[TUTTI_VIEW_COUNT];
};

enum tutti_status tutti_host_layout_create(const struct tutti_rank_set *rank_set,
                                           enum tutti_device device, struct tutti_host_layout **out,
                                           struct tutti_error *err);
void tutti_host_layout_destroy(struct tutti_host_layout *layout);

static inline bool tutti_host_layout_is_even(const struct tutti_host_layout *layout)
{
    return layout->smallest_host == layout->largest_host;
}

static inline int tutti_host_layout_size(const struct tutti_host_layout *layout, int host)
{
    return layout->starts[host + 1] - layout->starts[host];
}

/* Both results belong to the layout. A rank's node has its number. TUTTI_VIEW_HOSTS has shifts only
 * if the layout is even. */
enum tutti_status tutti_host_layout_topology(struct tutti_host_layout *layout,
                                             enum tutti_layout_view view,
                                             const struct tutti_topology **out,
                                             struct tutti_error *err);
enum tutti_status tutti_host_layout_shifts(struct tutti_host_layout *layout,
                                           enum tutti_layout_view view,
                                           const struct tutti_shifts **out,
                                           struct tutti_error *err);

/* The route refers to `via`. */
struct tutti_route tutti_host_layout_route(const struct tutti_host_layout *layout,
                                           enum tutti_layout_view view, int from, int to,
                                           int via[static 3]);

#endif
