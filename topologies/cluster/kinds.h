/* The kinds of host in a cluster, as --machine gives them: what is inside each, and which of its
 * NICs a cable goes to. */
#ifndef TUTTI_TOPOLOGIES_CLUSTER_KINDS_H
#define TUTTI_TOPOLOGIES_CLUSTER_KINDS_H

#include "topologies/cluster/cabling.h"
#include "topologies/shape/request.h"

#define TUTTI_MAX_HOST_KINDS 64
#define TUTTI_MAX_KIND_DEVICES 64

/* In place of a slot. */
enum { TUTTI_SLOT_SHARED = -1, TUTTI_SLOT_UNUSED = -2 };

struct tutti_kind_nic {
    int node;
    double gb_per_s;
};

/* A machine is one host, or an NVLink rack with a slot for each of its hosts. */
struct tutti_host_kind {
    char *source;   /* NULL for a host that is one rank */
    bool is_listed; /* --machine names its hosts, so their order means something */
    /* Two machines as --hosts joins them, which settles their NICs. Only the first is used. */
    struct tutti_topology *pair;
    int slot_count, *slots;      /* by node */
    struct tutti_kind_nic *nics; /* those on the network */
    int nic_count;

    /* The devices that the cabling lists for such hosts, in the order of their names. */
    struct tutti_kind_device {
        const char *name;
        double gb_per_s; /* on all hosts together, and at least 1 on each */
    } devices[TUTTI_MAX_KIND_DEVICES];
    int device_count;
    bool shares_names; /* with the machine's NICs */
};

struct tutti_host_kinds {
    struct tutti_host_kind at[TUTTI_MAX_HOST_KINDS];
    int count;
    struct tutti_kind_member {
        int kind;     /* or TUTTI_NONE */
        int position; /* among the hosts that were listed with it */
    } * members;      /* by host */
};

/* Start from zeros, and release even after a failure, which is kept in the cabling's wiring. */
void tutti_host_kinds_open(struct tutti_host_kinds *kinds, struct tutti_cabling *cabling,
                           struct tutti_source_request *request);
void tutti_host_kinds_release(struct tutti_host_kinds *kinds);

/* The NIC in that slot that the cabling means by a device's name, or NULL. */
const struct tutti_kind_nic *tutti_host_kind_find_nic(const struct tutti_host_kind *kind, int slot,
                                                      const char *device);

#endif
