/* A topology as the kernel will see it. Every node that holds data has a block of 256 loopback
 * addresses: the first for itself, and one for each NIC that it can use. So a packet's two
 * addresses say which route it takes. */
#ifndef TUTTI_TOOLS_EMULATOR_WIRING_H
#define TUTTI_TOOLS_EMULATOR_WIRING_H

#include <stdio.h>

#include "ir/routes.h"

#define WIRING_MOST_HOLDERS 64
#define WIRING_MOST_NICS 64 /* of one holder */

struct holder {
    int node;
    int nics[WIRING_MOST_NICS], nic_count;
};

struct wire {
    int source, destination;         /* holders */
    int source_nic, destination_nic; /* 0 for none, or 1 more than a position in `nics` */
    bool any_nic;                    /* takes whatever no earlier wire of the pair takes */
    size_t first_resource;
    int resource_count; /* 0 where nothing joins the two */
};

struct wiring {
    struct tutti_routes *routes;
    struct holder holders[WIRING_MOST_HOLDERS];
    int holder_count;
    struct wire *wires; /* by source */
    size_t wire_count, wire_capacity;
    int *resources; /* of the wires */
    size_t resource_count, resource_capacity;
    bool *used;  /* by resource */
    int longest; /* the most resources on a wire */
};

struct wiring_address {
    char text[24];
};

/* Start from zeros, and release even after a failure. */
enum tutti_status wiring_create(const struct tutti_topology *topology, struct wiring *wiring,
                                struct tutti_error *err);
void wiring_release(struct wiring *wiring);

struct wiring_address wiring_address(int holder, int nic);
/* As TUTTI_SOCKET_MAP wants it. */
enum tutti_status wiring_write_map(const struct wiring *wiring, FILE *stream,
                                   struct tutti_error *err);
/* The kB/s of all resources that carry anything. */
double wiring_total_kb_per_s(const struct wiring *wiring);

#endif
