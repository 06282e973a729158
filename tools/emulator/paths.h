/* The links and limits that packets cross between each two nodes of a topology. Every holder, which
 * is a node that can hold data, has a loopback address for itself, and one for each NIC that it can
 * use. So a packet's two addresses say which route it takes. */
#ifndef TUTTI_TOOLS_EMULATOR_PATHS_H
#define TUTTI_TOOLS_EMULATOR_PATHS_H

#include <stdio.h>

#include "ir/routes.h"

#define PATHS_MOST_HOLDERS 64
#define PATHS_MOST_NICS 253

/* An address is 127.1.X.Y. X is the holder with these two flags, and Y is one more than the NIC's
 * number, which is 0 for none. A NIC is far if none of the machine's own routes takes the holder
 * through it. */
enum {
    ADDRESS_NIC = 0xff,
    ADDRESS_HOLDER = (PATHS_MOST_HOLDERS - 1) << 8,
    ADDRESS_HAS_NIC = 1 << 14,
    ADDRESS_IS_FAR = 1 << 15,
    ADDRESS_PREFIX = 0x7f010000
};

struct holder {
    int node;
    uint16_t addresses[PATHS_MOST_NICS + 1]; /* by NIC: X and Y, or 0 if it cannot use that */
};

struct address_pattern {
    uint16_t value, mask; /* of X and Y */
};

/* There are too many routes through far NICs to list, so those are put together from three legs.
 * Other packets have only the first. */
enum leg { LEG_WHOLE, LEG_NETWORK, LEG_EXIT, LEG_ENTRY, LEG_COUNT };

/* A packet takes the first path of its leg that matches, by ascending priority. */
struct path {
    enum leg leg, next; /* LEG_COUNT where the packet has arrived */
    int priority;
    struct address_pattern source, destination;
    size_t first_resource;
    int resource_count; /* with 0 and no next leg, nothing joins the two */
};

struct paths {
    struct tutti_routes *routes;
    struct holder holders[PATHS_MOST_HOLDERS];
    int holder_count;
    int nics[PATHS_MOST_NICS + 1], nic_count; /* their nodes, from position 1 on */
    struct path *items;
    size_t count, capacity;
    int *resources; /* of all paths, one after another */
    size_t resource_count, resource_capacity;
    bool *used;             /* by resource */
    int longest[LEG_COUNT]; /* the most resources on a path */
    double kb_per_s;        /* of all resources on the machine's own routes */
};

/* Start from zeros, and release even after a failure. */
enum tutti_status paths_create(const struct tutti_topology *topology, struct paths *paths,
                               struct tutti_error *err);
void paths_release(struct paths *paths);

/* As TUTTI_SOCKET_MAP wants it. */
enum tutti_status paths_write_map(const struct paths *paths, FILE *stream, struct tutti_error *err);

/* These two return false without memory. The second adds to the last path. */
bool paths_add(struct paths *paths, struct path path);
bool paths_extend(struct paths *paths, const int *resources, int count);
/* Gives the address of a holder on a NIC, or its own for TUTTI_NONE. A new one gets `flags`. */
enum tutti_status paths_address(struct paths *paths, int holder, int nic, int flags,
                                uint16_t *address, struct tutti_error *err);

/* far_nics.c. Call it after the machine's own routes have been added. */
enum tutti_status paths_add_far_nics(struct paths *paths, struct tutti_error *err);

#endif
