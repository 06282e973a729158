/* One representative's tree, and the arcs by which it could grow next. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_TREE_H
#define TUTTI_ALGORITHMS_QUOTIENT_TREE_H

#include "algorithms/quotient/arcs.h"

struct tutti_branch {
    int holder;
    int parent; /* a position in `branches`; TUTTI_NONE for the root */
    int class, arc;
    int depth; /* in sends from the root */
    int next;  /* the next position with the same depth and orbit, or 0 */
    int ranks; /* at or below it; counted when the tree is complete */
};

/* The shallowest arc of a class that led out of the tree when it was last looked at. */
struct tutti_opening {
    int depth; /* of its parent; INT_MAX when there is none */
    int child; /* a holder, or TUTTI_NONE if it must be looked for from that depth on */
};

struct tutti_orbit_tree {
    const struct tutti_orbit_arcs *arcs;
    struct tutti_branch *branches; /* parents before their children */
    int count, missing_ranks, deepest;
    int64_t visits;

    /* Private. */
    bool *is_reached;                       /* by holder */
    int missing[TUTTI_QUOTIENT_MAX_ORBITS]; /* by orbit */
    struct tutti_opening *openings;         /* by class */
    struct tutti_level {
        int first, last;
    } * levels; /* by depth and orbit: positions plus one */
    struct tutti_scan {
        int branch, arc;
    } * scans; /* by depth and class: a position plus one */
    size_t level_capacity, scan_capacity;
};

/* These return false when memory ran out. Free the tree even then. */
bool tutti_orbit_tree_init(struct tutti_orbit_tree *tree, const struct tutti_orbit_arcs *arcs);
/* Leaves only the root, which is the first member of that orbit. */
bool tutti_orbit_tree_restart(struct tutti_orbit_tree *tree, int orbit, bool keeps_to_ranks);
/* Adds the arc that tutti_orbit_tree_choose has just found for the class. */
bool tutti_orbit_tree_extend(struct tutti_orbit_tree *tree, int class);
void tutti_orbit_tree_free(struct tutti_orbit_tree *tree);

/* The class that leads out of the tree at the least price plus `step_price` times the depth, or
 * TUTTI_NONE. `prices` is by class. */
int tutti_orbit_tree_choose(struct tutti_orbit_tree *tree, const double *prices, double step_price);

/* Sets `ranks` in every branch. Relays and aggregators that have none are of no use. */
void tutti_orbit_tree_count_ranks(struct tutti_orbit_tree *tree);

#endif
