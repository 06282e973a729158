/* Opens whatever a command accepts as its TOPOLOGY. */
#ifndef TUTTI_TOPOLOGIES_SOURCE_H
#define TUTTI_TOPOLOGIES_SOURCE_H

#include "ir/topology.h"

/* The flags that shape a topology, as typed. All zero changes nothing. */
struct tutti_source_options {
    const char *assume; /* "pcie=12.5,nic=50": figures in place of the assumed ones */
    const char *nvlink; /* "auto", "switch", "bridge" or "none" */
    bool no_p2p, no_gpudirect, host_memory;

    int hosts;
    const char *host_list;     /* "4" or "gpu[01-04]", in place of `hosts` */
    const char *network;       /* "flat", "rail" or "oversubscribed" */
    const char *oversubscribe; /* "4" or "4:1" */
    const char *nics;          /* "mlx5_0,mlx5_2": the ones that join the hosts */

    /* These two are for a file that describes a cluster's network. */
    const char *machines;  /* "gpu[01-04]=dgx-a100,big1=big.xml": what is inside its hosts */
    const char *job_hosts; /* "gpu01,big1": those to keep, unless `host_list` is given */

    const char *without; /* "0-1,gpu2-nvswitch,mlx5_3" */
    const char *ranks;   /* "0,1,4-7" */

    const char *aggregators; /* "nvswitch,leaf0@200" */
};

/* `source` is a file in any format that we read, "-", "local", a preset or a generator. `options`
 * may be NULL. What was assumed or decided is in the topology's notes. */
enum tutti_status tutti_topology_open(const char *source,
                                      const struct tutti_source_options *options,
                                      struct tutti_topology **out, struct tutti_error *err);

#endif
