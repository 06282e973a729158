/* Parses the flags that reshape a topology, and applies them in a fixed order. */
#ifndef TUTTI_TOPOLOGIES_SHAPE_REQUEST_H
#define TUTTI_TOPOLOGIES_SHAPE_REQUEST_H

#include "topologies/import/machine.h"
#include "topologies/shape/shape.h"
#include "topologies/source.h"

struct tutti_source_request {
    const char *origin; /* what messages call the source */
    const struct tutti_source_options *options;
    struct tutti_figures figures;
    struct tutti_cluster_network network;
    struct tutti_host_names names;
    enum tutti_nvlink_choice nvlink;
    /* The importers set these three. */
    bool is_cluster;
    bool is_imported;       /* the source is a tool's output, so we choose its unit of bandwidth */
    bool knows_peer_access; /* so that no note needs to say that it is assumed */
};

/* `options` may be NULL. Clear the request even after a failure. */
enum tutti_status tutti_source_request_parse(const char *origin,
                                             const struct tutti_source_options *options,
                                             struct tutti_source_request *request,
                                             struct tutti_error *err);
void tutti_source_request_clear(struct tutti_source_request *request);

/* Applies staging in host memory, --hosts, --without, --ranks, the unit and --aggregators, in that
 * order. It takes over the reference to `topology`. */
enum tutti_status tutti_source_request_apply(struct tutti_source_request *request,
                                             struct tutti_topology *topology,
                                             struct tutti_topology **out, struct tutti_error *err);

#endif
