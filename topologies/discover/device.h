/* What discovery finds of one GPU or NIC. Ranks exchange these as they are, so they hold no
 * pointer, and one that came from elsewhere must pass tutti_found_device_check. */
#ifndef TUTTI_TOPOLOGIES_DISCOVER_DEVICE_H
#define TUTTI_TOPOLOGIES_DISCOVER_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#include "support/status.h"

#define TUTTI_MAX_PCI_DEPTH 12
#define TUTTI_MAX_DIRECT_NVLINKS 18
#define TUTTI_MAX_HOST_GPUS 64 /* a mask has a bit for each */
#define TUTTI_MAX_HOST_NICS 64

enum tutti_found_kind {
    TUTTI_FOUND_GPU,
    TUTTI_FOUND_INTERFACE, /* of the kernel, for TCP */
    TUTTI_FOUND_ROCE,
    TUTTI_FOUND_INFINIBAND,
};

struct tutti_found_gpu {
    /* Bit i is set if it has peer access to the i-th GPU that was reported for its host. */
    uint64_t peers;
    uint64_t link_ends[TUTTI_MAX_DIRECT_NVLINKS]; /* the PCI address of the GPU on each NVLink */
    uint8_t direct_links, switch_links, cpu_links;
    uint8_t knows_links, knows_peers;
    uint8_t is_beside_nvswitch; /* looked for only where the links are unknown */
    uint8_t no_gpudirect;
    uint16_t vendor, id;
    uint16_t capability;      /* NVIDIA's, times ten; or 0 */
    uint32_t c2c_mb_per_s;    /* to a Grace CPU, or 0 */
    uint32_t socket_mb_per_s; /* between its host's CPUs, or 0 */
    char model[64];
    char failure[96]; /* why the links are unknown */
};

struct tutti_found_nic {
    uint64_t fabric;     /* InfiniBand: the subnet's prefix and its manager */
    uint32_t mbit_per_s; /* 0 if unknown */
    uint32_t interface;  /* the kernel's index, or 0 if it has no IP address */
    uint16_t lid;
    uint16_t port; /* on which it awaits probes, or 0 */
    uint8_t is_ipv6, prefix_bits;
    uint8_t address[16];
};

struct tutti_found_device {
    int32_t kind;
    int32_t index; /* a GPU's number on its host, or TUTTI_NONE */
    int32_t numa;  /* or TUTTI_NONE */
    int32_t depth; /* of `path`; 0 if it is on no known PCI bus */
    char name[64]; /* a GPU's PCI address, or a NIC's name */
    /* From the root port down to the device itself. */
    struct tutti_pci_function {
        uint64_t address;
        uint32_t mb_per_s; /* what its link can signal, or 0 */
    } path[TUTTI_MAX_PCI_DEPTH];
    union {
        struct tutti_found_gpu gpu;
        struct tutti_found_nic nic;
    };
};

/* Zeroes the padding too. */
void tutti_found_device_init(struct tutti_found_device *device, enum tutti_found_kind kind,
                             const char *name);
enum tutti_status tutti_found_device_check(const struct tutti_found_device *device,
                                           struct tutti_error *err);

/* Whether the two have IP addresses, and each is in the other's subnet. */
bool tutti_nics_share_subnet(const struct tutti_found_nic *a, const struct tutti_found_nic *b);

#endif
