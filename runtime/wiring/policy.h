/* The tuned thresholds of discovery in a job, each with its reason. */
#ifndef TUTTI_RUNTIME_WIRING_POLICY_H
#define TUTTI_RUNTIME_WIRING_POLICY_H

/* Probing ends as soon as all probes have arrived. Until then the ranks wait this long, and twice
 * as long in each further round. */
#define TUTTI_PROBE_FIRST_WAIT_NS 250000
/* NICs of one subnet should reach each other, so they get 128 ms in all. That outlasts a busy
 * switch, and still lets a job recover quickly from a link that drops packets silently. */
#define TUTTI_PROBE_SUBNET_ROUNDS 9
/* A default route promises little, so probes through a gateway get only 32 ms. */
#define TUTTI_PROBE_GATEWAY_ROUNDS 7
/* Probes are sent again after this many rounds. More would fill a socket's buffer with those that
 * wait for an address that never resolves. */
#define TUTTI_PROBE_ROUNDS_TO_REPEAT 3

/* For an interface that states no rate, as virtual machines' do. */
#define TUTTI_DEFAULT_INTERFACE_MBIT_PER_S 10000

#endif
