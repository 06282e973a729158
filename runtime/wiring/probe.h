/* Which NICs reach which. The first rank of each host sends datagrams out of each of its NICs, and
 * only to the ports that the job's other hosts have opened for that. A probe counts if it arrives
 * on the NIC that it was addressed to. */
#ifndef TUTTI_RUNTIME_WIRING_PROBE_H
#define TUTTI_RUNTIME_WIRING_PROBE_H

#include "runtime/control/control.h"
#include "topologies/discover/survey.h"

/* Opens a socket on the NIC's address and sets its port. Returns the descriptor, or -1. */
int tutti_probe_listen(struct tutti_found_nic *nic);

struct tutti_probe_outcome {
    struct tutti_arrival *arrivals; /* at all hosts; the caller frees them */
    int count;
};

/* Collective. `sockets` is by the devices that this rank reported. */
enum tutti_status tutti_probe(struct tutti_control *control, const struct tutti_survey *survey,
                              const int *sockets, struct tutti_probe_outcome *outcome,
                              struct tutti_error *err);

#endif
