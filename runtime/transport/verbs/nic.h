/* The RDMA ports that an endpoint uses, and the address of each. */
#ifndef TUTTI_RUNTIME_TRANSPORT_VERBS_NIC_H
#define TUTTI_RUNTIME_TRANSPORT_VERBS_NIC_H

#include "runtime/transport/transport.h"
#include "runtime/transport/verbs/library.h"

#define TUTTI_MAX_NICS 32
#define TUTTI_MAX_RAILS 4 /* NICs that one channel stripes over */

struct tutti_nic {
    char name[IBV_SYSFS_NAME_MAX];
    int port;
    struct ibv_port_attr attributes;
    struct ibv_gid_entry gid;
    struct ibv_context *context;
    struct ibv_pd *domain;
};

static inline bool tutti_nic_is_ethernet(const struct tutti_nic *nic)
{
    return nic->attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
}

struct tutti_nics {
    struct tutti_nic nics[TUTTI_MAX_NICS];
    int count;
};

/* Given a port's name, number and attributes, and the entries of its table that could be read, sets
 * its `gid`, or says with TUTTI_ERR_UNSUPPORTED why the port will not do. */
enum tutti_status tutti_nic_assess(struct tutti_nic *nic, const struct ibv_gid_entry *gids,
                                   size_t count, const struct tutti_settings *settings,
                                   struct tutti_error *err);

/* Every port that will do, of one link layer: InfiniBand if there is any. Close even on failure. */
enum tutti_status tutti_nics_open(const struct tutti_settings *settings, struct tutti_nics *nics,
                                  struct tutti_error *err);
void tutti_nics_close(struct tutti_nics *nics);

/* The NIC that the algorithm names, or else those nearest the GPU, or else any. `turn` spreads
 * channels over more NICs than one can use. Returns how many. */
int tutti_nics_choose(const struct tutti_nics *nics, const struct tutti_channel_request *request,
                      int turn, int chosen[TUTTI_MAX_RAILS]);

#endif
