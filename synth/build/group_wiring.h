/* Which links each group may use, and so which groups must be synthesized together. */
#ifndef TUTTI_SYNTH_BUILD_GROUP_WIRING_H
#define TUTTI_SYNTH_BUILD_GROUP_WIRING_H

#include "synth/build/groups.h"

/* Gives each group its routes and its team. */
enum tutti_status tutti_subgroups_wire(struct tutti_subgroups *groups,
                                       const struct tutti_routes *machine,
                                       const struct tutti_budget *budget, struct tutti_error *err);

#endif
