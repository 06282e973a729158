/* The first half of tutti_topology_open, for a source that is made of other sources. */
#ifndef TUTTI_TOPOLOGIES_LOAD_H
#define TUTTI_TOPOLOGIES_LOAD_H

#include "topologies/shape/request.h"

/* Reads the source, and does not shape it. */
enum tutti_status tutti_source_load(const char *source, struct tutti_source_request *request,
                                    struct tutti_topology **out, struct tutti_error *err);

#endif
