/* A symmetry of a topology: a product of cyclic shifts, such as those of a cluster's hosts and of
 * the GPUs within them, or the axes of a torus. It is shared by reference count and never changes.
 *
 * An element of the group shifts some distance along each axis. It is numbered with those distances
 * as its digits, the first axis being the most significant. Only element 0 leaves a rank in place,
 * while a switch may stay where it is. A damaged machine keeps its symmetry, since only the links
 * that sends use need have it. */
#ifndef TUTTI_IR_SHIFTS_H
#define TUTTI_IR_SHIFTS_H

#include "ir/topology.h"

/* Enough for a hypercube of the most ranks. */
#define TUTTI_MAX_AXES 20

/* Resources that carry the same load in every symmetric algorithm. */
struct tutti_resource_orbit {
    int resource; /* the slowest of them */
    int weight;   /* of links: the chunks that each gets when a representative crosses any one */
};

/* A limit, and how many links of some orbit count towards it. */
struct tutti_limit_share {
    int resource, links;
};

struct tutti_shifts {
    struct tutti_topology *topology;
    int axis_count, orders[TUTTI_MAX_AXES];
    int order;   /* of the group */
    int *images; /* [axis * node_count + node]: where one shift takes the node */

    int rank_orbit_count;
    int *leaders;                     /* by orbit: its lowest rank */
    int *rank_orbits, *rank_elements; /* by rank: its orbit, and what takes the leader to it */
    int *orbit_ranks;                 /* [orbit * order + element] */

    /* By resource. It is TUTTI_NONE for a link that sends may not use, because one of its images is
     * absent or has another kind or latency. The orbits of links come before those of limits. */
    int *resource_orbits;
    struct tutti_resource_orbit *orbits;
    int link_orbit_count, orbit_count;
    int *share_start; /* by orbit of links: offsets into `shares` */
    struct tutti_limit_share *shares;
    struct tutti_switch_tree *tree; /* NULL unless images change leaves: see ir/switch_tree.h */

    /* Private. */
    atomic_int references;
    int *cycles; /* for each axis, the nodes cycle by cycle */
    struct tutti_cycle_place *places;
};

/* Copies `images`. TUTTI_ERR_INVALID says why they are no such symmetry. */
enum tutti_status tutti_shifts_create(const struct tutti_topology *topology, int axis_count,
                                      const int *images, struct tutti_shifts **out,
                                      struct tutti_error *err);
struct tutti_shifts *tutti_shifts_retain(const struct tutti_shifts *shifts);
void tutti_shifts_release(struct tutti_shifts *shifts);

int tutti_shifts_move(const struct tutti_shifts *shifts, int element, int node);
int tutti_shifts_move_rank(const struct tutti_shifts *shifts, int element, int rank);
int tutti_shifts_add(const struct tutti_shifts *shifts, int a, int b);
int tutti_shifts_subtract(const struct tutti_shifts *shifts, int a, int b);

/* The rank that stands for this one's orbit. `shifts` may be NULL. */
static inline int tutti_shifts_leader(const struct tutti_shifts *shifts, int rank)
{
    return shifts ? shifts->leaders[shifts->rank_orbits[rank]] : rank;
}

/* Where `to` lies when `from` is shifted to its leader. Pairs of ranks are images of each other if
 * they agree in this and in that leader. `shifts` may be NULL. */
static inline int tutti_shifts_peer(const struct tutti_shifts *shifts, int from, int to)
{
    return shifts ? tutti_shifts_move_rank(
                        shifts, tutti_shifts_subtract(shifts, 0, shifts->rank_elements[from]), to)
                  : to;
}

#endif
