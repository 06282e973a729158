/* The connections of a block that crosses the network. Left to itself, TCP would take every block
 * through one address. So a block is cut into stripes, each between its own pair of the NICs
 * nearest its two ranks. Both ends find the same pairs, with no message. */
#ifndef TUTTI_RUNTIME_EXCHANGE_STRIPES_H
#define TUTTI_RUNTIME_EXCHANGE_STRIPES_H

#include "runtime/exchange/nics.h"
#include "runtime/lower/program.h"

/* Gives the outgoing connectors, at most TUTTI_MOST_NEAREST_NICS and at least one, and returns how
 * many. The nodes that they name are of `nics->topology`. `nics` may be NULL. */
int tutti_stripes_find(const struct tutti_nics *nics, int from, int to,
                       struct tutti_connector *stripes);

#endif
