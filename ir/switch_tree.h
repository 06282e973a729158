/* Leaves of unequal size have no symmetry, while the hosts under them do. So if the network
 * switches that no shift moves form a tree, the image of a send takes that tree's path between the
 * images of the two ports at which the send enters and leaves it. */
#ifndef TUTTI_IR_SWITCH_TREE_H
#define TUTTI_IR_SWITCH_TREE_H

#include "ir/routes.h"
#include "ir/shifts.h"
#include "support/counters.h"

/* The most links between switches on one path. */
#define TUTTI_MAX_TRUNKS 32

/* A port is a node outside the tree that is joined to one of its switches. A trunk is a link
 * between two of its switches. It is one allocation, which free() releases. */
struct tutti_switch_tree {
    int top;
    struct tutti_tree_place {
        bool is_switch;
        int up, down; /* the links to and from its parent; TUTTI_NONE for the top and outside */
        int depth;    /* of a switch */
        int first, element; /* of a port: the first of its orbit, and what takes that one here */
    } places[];             /* by node */
};

/* The tree of the switches that none of these axes moves. *out is NULL if they form none, or if a
 * node is joined to two of them. False when memory ran out. */
bool tutti_switch_tree_find(const struct tutti_topology *topology, int axis_count,
                            const int *images, struct tutti_switch_tree **out);
/* Sets `shifts->tree` if a shift takes a port to another switch. False when memory ran out. */
bool tutti_shifts_find_tree(struct tutti_shifts *shifts);

/* `tree` may be NULL. */
static inline bool tutti_switch_tree_has(const struct tutti_switch_tree *tree, int node)
{
    return tree && tree->places[node].is_switch;
}

static inline bool tutti_switch_tree_has_trunk(const struct tutti_switch_tree *tree,
                                               const struct tutti_link *link)
{
    return tutti_switch_tree_has(tree, link->from) && tutti_switch_tree_has(tree, link->to);
}

/* Lists the trunks from one port to another in order, and returns how many there are. */
int tutti_shifts_trunks(const struct tutti_shifts *shifts, int from, int to,
                        int trunks[static TUTTI_MAX_TRUNKS]);

/* The image of a route on usable links, with no resources. It refers to `via`, which has room for
 * TUTTI_MAX_TRUNKS more nodes than the route passes through. */
struct tutti_route tutti_shifts_move_route(const struct tutti_shifts *shifts, int element,
                                           const struct tutti_route *route, int *via);

/* What all images of one way through the tree put on the trunks. */
struct tutti_crossing {
    struct tutti_trunk_load {
        int link, images;
    } * loads;
    int load_count;
    int farthest[2]; /* the ports of an image with the most trunks */
};

/* Those found so far, for one symmetry. Zero-initialize it before use. */
struct tutti_crossings {
    struct tutti_counters numbers; /* by ports: 1 + the position in `all` */
    struct tutti_crossing *all;
    size_t count, capacity;
    int *images, *used; /* scratch: by link, and the links that have any */
    int64_t effort;
};

/* Finds that of a route on usable links. *out is valid until the next call, and is NULL if the
 * route keeps out of the tree. TUTTI_ERR_INVALID if it enters the tree twice. */
enum tutti_status tutti_crossings_find(struct tutti_crossings *crossings,
                                       const struct tutti_shifts *shifts,
                                       const struct tutti_route *route,
                                       const struct tutti_crossing **out, struct tutti_error *err);
void tutti_crossings_free(struct tutti_crossings *crossings);

#endif
