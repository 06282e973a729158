/* Finds a topology's symmetry among the shifts of the digits of a rank's number. That covers hosts,
 * leaves, sockets and the axes of a torus, with the ranks as they are or numbered anew. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_AXES_H
#define TUTTI_ALGORITHMS_QUOTIENT_AXES_H

#include "algorithms/quotient/extension.h"
#include "ir/shifts.h"

/* Whether there are few enough orbits, of that many nodes in all, to work with. */
static inline bool tutti_orbit_graph_is_small(int64_t orbits, int64_t nodes)
{
    return orbits <= TUTTI_QUOTIENT_MAX_ORBITS && orbits * nodes <= TUTTI_QUOTIENT_MAX_PAIRS;
}

/* Where the wiring itself has little symmetry, it takes a shift that a few faults spoil, as if
 * every host had them. *out is NULL if there is no shift at all; release it even after a failure.
 * `damage` gets the ranks at which the tightest cut may lie although they lead no orbit, and
 * `numbers` those of the ranks. */
enum tutti_status tutti_axes_find(const struct tutti_topology *topology, struct tutti_shifts **out,
                                  struct tutti_shift_faults *damage, int *numbers,
                                  struct tutti_error *err);
/* The same for hosts under a tree of switches, as if they were all on one. */
enum tutti_status tutti_axes_find_under_leaves(const struct tutti_topology *topology,
                                               struct tutti_shifts **out,
                                               struct tutti_shift_faults *damage, int *numbers,
                                               struct tutti_error *err);

#endif
