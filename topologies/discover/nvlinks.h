/* Where a GPU's NVLinks lead, as NVML tells it. */
#ifndef TUTTI_TOPOLOGIES_DISCOVER_NVLINKS_H
#define TUTTI_TOPOLOGIES_DISCOVER_NVLINKS_H

#include "topologies/discover/device.h"
#include "topologies/discover/nvml.h"

/* A bit for each link that is up. It is one call on a recent driver. */
uint64_t tutti_nvlinks_active(const struct tutti_nvml *nvml, void *handle);

/* Counts the links in `gpu`, which must have none yet. `root` is as in sysfs.h. */
void tutti_nvlinks_read(const struct tutti_nvml *nvml, void *handle, const char *root,
                        struct tutti_found_gpu *gpu);

#endif
