/* The names of real hosts and PCI devices, which every tool writes a little differently. */
#ifndef TUTTI_TOPOLOGIES_HARDWARE_NAMES_H
#define TUTTI_TOPOLOGIES_HARDWARE_NAMES_H

#include <stdbool.h>
#include <stdint.h>

#define TUTTI_NO_PCI_ADDRESS UINT64_MAX

/* A number that is equal for equal addresses and sorts as they do. Tools write the domain with four
 * digits, with eight, or not at all, and in either case. `text` may be NULL. */
uint64_t tutti_pci_address_parse(const char *text);

/* What a PCI device is to us. An AMD display chip may be a GPU that computes. */
enum tutti_pci_role { TUTTI_PCI_OTHER, TUTTI_PCI_NVSWITCH, TUTTI_PCI_MAYBE_GPU, TUTTI_PCI_GPU };

/* `class` has the base class and the subclass, as in 0x0302. */
enum tutti_pci_role tutti_pci_role_of(long class, long vendor, long id);

/* A host name matches with or without its DNS domain. */
bool tutti_host_names_match(const char *a, const char *b);

#endif
