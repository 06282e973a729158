/* An allgather in which the endpoints' parts differ in size. */
#ifndef TUTTI_RUNTIME_CONTROL_UNEVEN_H
#define TUTTI_RUNTIME_CONTROL_UNEVEN_H

#include "runtime/control/control.h"

/* Collective. Endpoint i has put the items from `starts[i]` up to `starts[i + 1]` in `all`. */
enum tutti_status tutti_control_allgather_uneven(struct tutti_control *control, void *all,
                                                 const size_t *starts, size_t item_bytes,
                                                 struct tutti_error *err);

#endif
