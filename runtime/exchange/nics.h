/* How each rank reaches the network and the other ranks of its host: all that spreading needs to
 * know of a topology. A host here is whatever links join without a network, so a rack on one NVLink
 * fabric is one host. Rates are in bytes a microsecond. */
#ifndef TUTTI_RUNTIME_EXCHANGE_NICS_H
#define TUTTI_RUNTIME_EXCHANGE_NICS_H

#include "ir/topology.h"

#define TUTTI_MOST_NEAREST_NICS 8

struct tutti_near_nic {
    int node;
    int network; /* equal for NICs that reach each other */
};

struct tutti_rank_access {
    /* Those of its nearest that a connector can name, and that are worth an equal stripe. */
    struct tutti_near_nic nics[TUTTI_MOST_NEAREST_NICS];
    int nic_count;
    int host;          /* the lowest rank there */
    int pool;          /* the lowest rank that shares its nearest NICs */
    int next;          /* the next rank of the host, or TUTTI_NONE */
    double pool_rate;  /* of those NICs together */
    double own_rate;   /* to the network, while the others of its pool are idle */
    double fair_rate;  /* while they are all busy */
    double local_rate; /* to the ranks of its host */
    bool has_one_link; /* which carries both kinds of traffic, as PCIe does */
};

struct tutti_nics {
    const struct tutti_topology *topology; /* borrowed */
    int ranks;
    bool can_spread; /* some rank could use more NICs through the others of its host */
    double least_fair_rate;
    struct tutti_rank_access access[]; /* by rank */
};

/* All rates are divided by `slowdown`. Gives NULL for one host, or if some rank has no way to the
 * network. Release it with free. */
enum tutti_status tutti_nics_create(const struct tutti_topology *topology, double slowdown,
                                    struct tutti_nics **out, struct tutti_error *err);

#endif
