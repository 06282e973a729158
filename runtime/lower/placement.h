/* Where an algorithm's nodes, blocks and routes lie among the endpoints that run it. */
#ifndef TUTTI_RUNTIME_LOWER_PLACEMENT_H
#define TUTTI_RUNTIME_LOWER_PLACEMENT_H

#include "runtime/lower/lower.h"

struct tutti_placement {
    const struct tutti_algorithm *algorithm;
    const struct tutti_lowering *lowering;
    struct tutti_placed_node {
        int endpoint;  /* TUTTI_NONE for a switch */
        uint64_t path; /* what it adds to the path of a connector; 0 for ranks and plain switches */
        bool is_nic;
    } * nodes;
};

/* Free it even after a failure. */
enum tutti_status tutti_placement_init(struct tutti_placement *placement,
                                       const struct tutti_algorithm *algorithm,
                                       const struct tutti_lowering *lowering,
                                       struct tutti_error *err);
void tutti_placement_free(struct tutti_placement *placement);

/* Describes a block. Its source and sink are ranks as the algorithm's file numbers them. Its
 * positions in the input and output follow the communicator's ranks. */
struct tutti_block tutti_placement_block(const struct tutti_placement *placement, int64_t block);

/* Without a `net` link, nothing tells at which end of a route a NIC stands. */
bool tutti_connector_can_name_nic(const struct tutti_topology *topology, int node);
/* Call it for each NIC of a route in turn, with the node before it. */
void tutti_connector_pass_nic(struct tutti_connector *connector,
                              const struct tutti_topology *topology, int from, int nic);

/* The outgoing connector of a send, or with no send, of `node` to itself. */
struct tutti_connector tutti_placement_connector(const struct tutti_placement *placement, int node,
                                                 const struct tutti_send *send);

/* The path of a connector, from the nodes that it names. */
uint64_t tutti_placement_path(const struct tutti_placement *placement,
                              const struct tutti_connector *connector);

/* Whether the ends of a send can reach each other's buffers. */
bool tutti_placement_is_direct(const struct tutti_placement *placement,
                               const struct tutti_send *send);

#endif
