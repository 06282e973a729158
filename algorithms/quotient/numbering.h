/* Numbers the ranks along a machine's structure, for files that list them in some other order. The
 * result is only a guess, since every shift is checked against the wiring afterwards. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_NUMBERING_H
#define TUTTI_ALGORITHMS_QUOTIENT_NUMBERING_H

#include "algorithms/quotient/extension.h"

/* Both fill in `ranks` with every rank once, and return false when memory ran out. */

/* Ranks are together if they share a switch, the nearer the closer, and otherwise go by their hosts
 * and their numbers there. */
bool tutti_number_by_switches(const struct tutti_layers *layers, int *ranks);
/* For a topology of ranks alone: by their coordinates if it is a torus, and otherwise as they are.
 */
bool tutti_number_as_torus(const struct tutti_topology *topology, int *ranks);

#endif
