/* The tuned thresholds of synthesis on first use, each with its reason. */
#ifndef TUTTI_RUNTIME_SYNTHESIS_POLICY_H
#define TUTTI_RUNTIME_SYNTHESIS_POLICY_H

#include "support/clock.h"

/* Up to this size latency alone decides, and the search for it is short. So a communicator that
 * only makes barriers never pays for the whole search. */
#define TUTTI_SYNTHESIS_SMALL_BYTES 256

/* A send on emulated links has about this many times the latency of one between GPUs. What is left
 * of their slowdown makes a message behave like a larger one. */
#define TUTTI_SYNTHESIS_EMULATED_LATENCY_FACTOR 30

/* Algorithms are ranked from one byte to 16 TiB, at sizes that grow by this share of themselves.
 * The exact size at which one overtakes another is then found by bisection. */
#define TUTTI_SYNTHESIS_MAX_BYTES (UINT64_C(1) << 44)
#define TUTTI_SYNTHESIS_SIZE_DIVISOR 8

/* A process keeps this much of its latest results, for communicators that are made again and again.
 */
#define TUTTI_SYNTHESIS_MEMORY_BYTES (8 << 20)

/* The cache on disk. A result for 8 ranks has some tens of KiB, so the files run out first, and
 * there are few enough of them to list after each search. */
#define TUTTI_SYNTHESIS_CACHE_BYTES (64 << 20)
#define TUTTI_SYNTHESIS_CACHE_FILES 1024
/* A file's time says when it was last used, but is renewed only this often, to spare the writes. */
#define TUTTI_SYNTHESIS_RENEWAL_S 3600

/* Ranks that share cores wait for the one that searches. It may have been stopped, so after this
 * long they search for themselves. */
#define TUTTI_SYNTHESIS_LONGEST_WAIT_NS TUTTI_NS_PER_S
#define TUTTI_SYNTHESIS_POLL_NS (2 * TUTTI_NS_PER_MS)

#endif
