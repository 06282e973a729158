/* Which roots of a machine are equivalent, so that one search can serve them all. */
#ifndef TUTTI_SYNTH_BUILD_ROOT_CLASSES_H
#define TUTTI_SYNTH_BUILD_ROOT_CLASSES_H

#include "algorithms/search/goal.h"
#include "algorithms/store/automorphisms.h"

/* A few automorphisms that give the ranks their classes; NULL if no two ranks are equivalent. */
enum tutti_status tutti_root_classes_find(const struct tutti_topology *topology,
                                          struct tutti_automorphisms **out,
                                          struct tutti_error *err);

/* The images of the winners that have `root`. Clear `out` even after a failure. */
enum tutti_status tutti_winners_move_root(const struct tutti_winners *winners,
                                          const struct tutti_automorphisms *automorphisms, int root,
                                          struct tutti_winners *out, struct tutti_error *err);

#endif
