/* Synthesis by symmetry, for machines of any size. It builds the sends of one chunk for each orbit,
 * and balances them over the orbits of the links. It needs no solver and no table of all routes. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_QUOTIENT_H
#define TUTTI_ALGORITHMS_QUOTIENT_QUOTIENT_H

#include "ir/topology.h"

/* A topology with its symmetry, and the routes from one node of each orbit. It never changes. */
struct tutti_orbit_graph;

/* *out is NULL, with TUTTI_OK, if the wiring has too little symmetry. */
enum tutti_status tutti_orbit_graph_create(const struct tutti_topology *topology,
                                           struct tutti_orbit_graph **out, struct tutti_error *err);
void tutti_orbit_graph_destroy(struct tutti_orbit_graph *quotient);

#endif
