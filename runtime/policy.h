/* The tuned thresholds of the files directly in runtime/, each with its reason. */
#ifndef TUTTI_RUNTIME_POLICY_H
#define TUTTI_RUNTIME_POLICY_H

#include "support/clock.h"

/* Nothing tells a process that it was stopped, so tutti_running_ns takes a longer gap between two
 * readings for a stop, and counts only this much of it. */
#define TUTTI_LONGEST_GAP_NS (TUTTI_NS_PER_S / 4)
/* So that its sleep is not taken for a stop, whoever waits for a deadline reads the clock at least
 * this often. */
#define TUTTI_LONGEST_SLEEP_NS (TUTTI_NS_PER_S / 10)

/* The temporary buffer through which an alltoall in place copies its input, one window at a time.
 * Each window costs a call of its own, and each communicator that needs it keeps the memory. */
#define TUTTI_TEMPORARY_BYTES ((size_t)4 << 20)
/* A second one, which only the calls that need more allocate. A window of this size takes a NIC
 * over a millisecond, which hides the launches that it costs. */
#define TUTTI_LARGE_TEMPORARY_BYTES ((size_t)64 << 20)

#endif
