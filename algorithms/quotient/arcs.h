/* The arcs along which trees grow. An arc leaves the first member of an orbit, and stands for its
 * images from all the others. Arcs that load the same orbits of links form a class.
 *
 * Every arc that a tree uses gives every rank one more peer. So of a large class only those are
 * kept whose offsets have one digit in some radix, as in Bruck's algorithm. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_ARCS_H
#define TUTTI_ALGORITHMS_QUOTIENT_ARCS_H

#include "algorithms/quotient/graph.h"

/* Radices that are no numbers: each axis is one digit, or every arc is kept. */
#define TUTTI_RADIX_BY_AXIS (1 << 30)
#define TUTTI_RADIX_NONE 0

/* From a GPU to its host's memory, to another host's, and to a GPU. */
#define TUTTI_MAX_ARC_SENDS 3

struct tutti_orbit_arc {
    int from, to; /* the orbits of parent and child */
    int offset;   /* from the parent's element to the child's */
    int send_count;
    struct tutti_shifted_route {
        int route, element;
    } sends[TUTTI_MAX_ARC_SENDS]; /* in the order in which data takes them */
    int links, digits;
    bool crosses_network;
    uint64_t signature; /* equal within a class */
};

struct tutti_orbit_use {
    int orbit, chunks; /* that each resource of the orbit carries for one send */
};

struct tutti_arc_class {
    int from, to;
    int first_arc, arc_count;
    int first_use, use_count;
};

struct tutti_orbit_arcs {
    const struct tutti_orbit_graph *quotient;
    bool is_reduction; /* data flows from child to parent, and relays only pass it on */
    struct tutti_orbit_arc *arcs;
    struct tutti_arc_class *classes; /* sorted by `from` */
    struct tutti_orbit_use *uses;
    int arc_count, class_count, use_count;
    int class_start[TUTTI_QUOTIENT_MAX_ORBITS + 1]; /* by `from` */
    size_t arc_capacity, class_capacity, use_capacity;
};

/* Free them even after a failure. */
enum tutti_status tutti_orbit_arcs_init(struct tutti_orbit_arcs *arcs,
                                        const struct tutti_orbit_graph *quotient, int radix,
                                        bool is_reduction, struct tutti_error *err);
void tutti_orbit_arcs_free(struct tutti_orbit_arcs *arcs);

/* The same with no classes and no uses. False when memory ran out. */
bool tutti_orbit_arcs_list(struct tutti_orbit_arcs *arcs, const struct tutti_orbit_graph *quotient,
                           int radix, bool is_reduction);

/* For this folder: sorts the arcs by class, and drops those that repeat or that the radix omits. */
void tutti_orbit_arcs_thin(struct tutti_orbit_arcs *arcs, int radix);
/* The end of the run of arcs that are in the class of the one at `first`. */
int tutti_orbit_arcs_class_end(const struct tutti_orbit_arcs *arcs, int first);

#endif
