/* What a quotient holds. Its nodes that hold chunks are numbered from 0, as "holders". */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_GRAPH_H
#define TUTTI_ALGORITHMS_QUOTIENT_GRAPH_H

#include "algorithms/quotient/axes.h"
#include "algorithms/quotient/quotient.h"
#include "ir/routes.h"

struct tutti_orbit_member {
    int node, orbit;
    int element; /* the lowest that takes the orbit's first member here */
};

struct tutti_holder_orbit {
    enum tutti_node_kind kind;
    int size; /* less than the group's order if some shifts leave its members in place */
};

struct tutti_orbit_graph {
    const struct tutti_topology *topology;
    struct tutti_shifts *shifts;
    struct tutti_shift_faults damage;
    int *numbers;                /* by rank: its place in the order whose digits are shifted */
    struct tutti_routes *routes; /* from the first member of each orbit */

    int holder_count, orbit_count;
    struct tutti_orbit_member *holders;
    struct tutti_holder_orbit *orbits;
    int *node_holders; /* by node, or TUTTI_NONE */
    int *members;      /* [orbit * order + element]: a holder */
};

static inline int tutti_orbit_graph_member(const struct tutti_orbit_graph *quotient, int orbit,
                                           int element)
{
    return quotient->members[(size_t)orbit * quotient->shifts->order + element];
}

/* On so few ranks, readers of version 1 must be able to open the results. Those are then expanded,
 * and their bounds are for the hardware's routes. */
static inline bool tutti_orbit_graph_keeps_to_version_1(const struct tutti_orbit_graph *quotient)
{
    return quotient->topology->rank_count <= 64;
}

#endif
