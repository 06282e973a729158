/* Describes the devices that were found on one host to the importers' machine. */
#ifndef TUTTI_TOPOLOGIES_DISCOVER_HOST_H
#define TUTTI_TOPOLOGIES_DISCOVER_HOST_H

#include "topologies/discover/device.h"
#include "topologies/import/machine.h"

/* Some or all of a host's GPUs, in the order of their ranks. */
struct tutti_host_gpus {
    const struct tutti_found_device *devices[TUTTI_MAX_HOST_GPUS];
    int bits[TUTTI_MAX_HOST_GPUS]; /* that stand for them in masks of peers */
    int count;
    bool no_gpudirect;
};

void tutti_machine_add_found_gpus(struct tutti_machine *machine,
                                  const struct tutti_host_gpus *gpus);
/* With `cpu` as TUTTI_NONE it goes where it was found, and otherwise straight to that part. */
void tutti_machine_add_found_nic(struct tutti_machine *machine,
                                 const struct tutti_found_device *nic, int cpu);
/* Adds a rank whose buffers are in that CPU's memory. */
void tutti_machine_add_core(struct tutti_machine *machine, int cpu, int number);

#endif
