/* A group's topology, which is a part of the machine's. Its nodes keep their names. */
#ifndef TUTTI_SYNTH_BUILD_GROUP_TOPOLOGY_H
#define TUTTI_SYNTH_BUILD_GROUP_TOPOLOGY_H

#include "synth/build/groups.h"

/* The routes among the group's ranks over the links that `is_used` marks, or over all if it is
 * NULL. TUTTI_ERR_INPUT if those do not join the ranks. */
enum tutti_status tutti_subgroup_extract(const struct tutti_subgroup *group,
                                         const struct tutti_topology *machine, const bool *is_used,
                                         struct tutti_routes **out, struct tutti_error *err);

/* The machine's link that a link of the part is. */
int tutti_part_find_link(const struct tutti_topology *part, int link,
                         const struct tutti_topology *machine);

/* Whether an algorithm over the first routes is, node for node, one over the second. */
bool tutti_routes_are_alike(const struct tutti_routes *a, const struct tutti_routes *b);

#endif
