/* A real cluster: the network from a file of its operators', and a machine for each kind of host.
 */
#ifndef TUTTI_TOPOLOGIES_CLUSTER_CLUSTER_H
#define TUTTI_TOPOLOGIES_CLUSTER_CLUSTER_H

#include "topologies/shape/request.h"

/* Whether it is Slurm's topology.conf or the output of ibnetdiscover. */
bool tutti_text_is_cluster(const char *text);

/* It does what the flags for hosts and their network ask, and clears those in the request. */
enum tutti_status tutti_cluster_import(const char *text, size_t length, const char *name,
                                       struct tutti_source_request *request,
                                       struct tutti_topology **out, struct tutti_error *err);

#endif
