/* The RDMA ports that an endpoint uses, and the address of each. */
#ifndef TUTTI_RUNTIME_TRANSPORT_VERBS_NIC_H
#define TUTTI_RUNTIME_TRANSPORT_VERBS_NIC_H

#include "runtime/transport/transport.h"
#include "runtime/transport/verbs/library.h"
#include "runtime/transport/verbs/pci.h"

#define TUTTI_MAX_NICS 32
#define TUTTI_MAX_RAILS 4 /* NICs that one connection stripes over */

struct tutti_nic {
    char name[IBV_SYSFS_NAME_MAX];
    int port;
    struct ibv_port_attr attributes;
    struct ibv_gid_entry gid;
    int subnet_bits; /* of the GID, which those of its subnet share */
    struct tutti_pci_place place;
    bool is_remote; /* from this rank's cores */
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
    struct tutti_error foreign; /* why a device of another kind is not used, or empty */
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

/* Asks the device again. */
bool tutti_nic_is_active(const struct tutti_nic *nic);

/* TUTTI_ERR_UNSUPPORTED for a device that is neither InfiniBand nor RoCE. */
enum tutti_status tutti_nic_check_kind(const struct ibv_device *device, struct tutti_error *err);

/* Whether the two begin with the same `bits`. */
bool tutti_gids_share_prefix(const union ibv_gid *a, const union ibv_gid *b, int bits);
/* Reads "10.0.0.0/8" or "fd00::/64" as a prefix of GIDs. */
bool tutti_gid_range_parse(const char *text, union ibv_gid *prefix, int *bits);

#endif
