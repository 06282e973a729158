/* A communicator's wiring: the topology of exactly its ranks, from TUTTI_TOPOLOGY or discovery.
 *
 * All messages are exchanged while a new or shrunk communicator is initialized, and a split shares
 * what its parent found. The topology itself is built only when it is first asked for. */
#ifndef TUTTI_RUNTIME_WIRING_WIRING_H
#define TUTTI_RUNTIME_WIRING_WIRING_H

#include "ir/topology.h"

struct tutti_comm;
struct tutti_comm_wiring;

/* Sets the communicator's wiring to one that knows nothing yet. */
enum tutti_status tutti_comm_wiring_create(struct tutti_comm *comm, struct tutti_error *err);
/* Collective, once the executor exists. `parent` may be NULL. A TUTTI_TOPOLOGY that cannot be read
 * is an error, and what discovery cannot find is only a warning. */
enum tutti_status tutti_comm_wiring_find(struct tutti_comm *comm, const struct tutti_comm *parent,
                                         struct tutti_error *err);
void tutti_comm_wiring_destroy(struct tutti_comm_wiring *wiring);

/* These two are local, give the same answer on all ranks, and accept NULL. */

/* It builds nothing. False promises that there is no topology. */
bool tutti_comm_wiring_may_be_known(const struct tutti_comm_wiring *wiring);
/* The topology's rank r is the communicator's rank r, and it lasts as long as the wiring. It is
 * NULL if nothing is known. This fails only when memory runs out. */
enum tutti_status tutti_comm_wiring_topology(struct tutti_comm_wiring *wiring,
                                             const struct tutti_topology **topology,
                                             struct tutti_error *err);

#endif
