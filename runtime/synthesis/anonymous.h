/* A search sees a copy of the wiring without its names, and its result is kept under a hash of all
 * that the copy holds. So a result from the cache is the one that a search would give, and serves
 * any hosts that are wired alike. Nodes, links and limits keep their positions. */
#ifndef TUTTI_RUNTIME_SYNTHESIS_ANONYMOUS_H
#define TUTTI_RUNTIME_SYNTHESIS_ANONYMOUS_H

#include "ir/topology.h"

/* Unless `aggregates` is set, aggregators that no rank owns become plain switches. */
enum tutti_status tutti_anonymous_copy(const struct tutti_topology *topology, bool aggregates,
                                       struct tutti_topology **out, struct tutti_error *err);
enum tutti_status tutti_anonymous_hash(const struct tutti_topology *topology, bool aggregates,
                                       uint64_t *hash, struct tutti_error *err);

#endif
