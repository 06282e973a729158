/* Finding this host's GPUs and NICs. Nothing here fails: what cannot be read stays unknown. `root`
 * is as in sysfs.h. */
#ifndef TUTTI_TOPOLOGIES_DISCOVER_DISCOVER_H
#define TUTTI_TOPOLOGIES_DISCOVER_DISCOVER_H

#include <net/if.h>

#include "topologies/discover/device.h"

/* One GPU, by its PCI address in lower case, without its peer access. A process reads each GPU
 * once, and again only when one of its NVLinks has gone down or come up. */
void tutti_discover_gpu(const char *root, const char *address, struct tutti_found_device *gpu);
/* All that NVML admits this process to, with their peer access; or else those on the PCI buses.
 * Returns how many. */
int tutti_discover_gpus(const char *root, struct tutti_found_device gpus[TUTTI_MAX_HOST_GPUS]);

/* Says whether an RDMA port may be used. */
struct tutti_port_filter {
    bool (*admits)(const char *list, const char *device, int port);
    const char *list;
};

/* The RDMA devices that have an active port, now. Returns how many. With a filter, they are also
 * only those that this process can open: a container sees its host's in sysfs too. */
int tutti_discover_rdma(const char *root, const struct tutti_port_filter *filter,
                        struct tutti_found_device nics[TUTTI_MAX_HOST_NICS]);
/* The kernel's interface of a RoCE device, or "". */
void tutti_discover_interface_of(const char *root, const char *device, char name[IF_NAMESIZE]);
/* An interface's rate and place. `index` is the kernel's, or 0 for one that sysfs has listed. */
void tutti_discover_interface(const char *root, const char *name, unsigned index,
                              struct tutti_found_device *nic);
/* The interfaces that are PCI devices and not down. Returns how many. */
int tutti_discover_interfaces(const char *root,
                              struct tutti_found_device nics[TUTTI_MAX_HOST_NICS]);

/* Whether this host has an RDMA device or an interface of that name, and it is down. */
bool tutti_nic_is_down(const char *root, const char *name);

#endif
