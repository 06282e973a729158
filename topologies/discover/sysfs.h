/* Reading the kernel's small files. Every path is taken under a `root`, which is NULL except in
 * tests. What is missing is unknown, and no failure. */
#ifndef TUTTI_TOPOLOGIES_DISCOVER_SYSFS_H
#define TUTTI_TOPOLOGIES_DISCOVER_SYSFS_H

#include <dirent.h>
#include <limits.h>

#include "topologies/discover/device.h"

struct tutti_sysfs_path {
    char text[PATH_MAX];
};

struct tutti_sysfs_path tutti_sysfs_path(const char *root, const char *format, ...) TUTTI_PRINTF(2);

/* The first line of a file in that folder, or "". */
struct tutti_sysfs_line {
    char text[128];
};

struct tutti_sysfs_line tutti_sysfs_read(const struct tutti_sysfs_path *folder, const char *name);
/* Decimal, or hexadecimal after 0x. */
long tutti_sysfs_number(const struct tutti_sysfs_path *folder, const char *name, long otherwise);

/* A folder's entries that start with a prefix, with numbers in their order. */
struct tutti_sysfs_list {
    struct dirent **entries;
    int count;
};

struct tutti_sysfs_list tutti_sysfs_list(const struct tutti_sysfs_path *folder, const char *prefix);
void tutti_sysfs_list_free(struct tutti_sysfs_list *list);

/* Sets the device's path and NUMA node, from a folder or link that lies at or under a PCI device.
 */
void tutti_sysfs_locate(const struct tutti_sysfs_path *link, struct tutti_found_device *device);

/* The bandwidth between this host's CPUs, or 0. */
double tutti_sysfs_socket_gb_per_s(const char *root);

#endif
