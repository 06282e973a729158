/* The tuned thresholds of the communicator, each with its reason. */
#ifndef TUTTI_RUNTIME_COMM_POLICY_H
#define TUTTI_RUNTIME_COMM_POLICY_H

#include "support/clock.h"

/* The plan cache has 2 to this power entries. A training step repeats far fewer different calls,
 * and one that was evicted is only planned again, not lowered or connected again. */
#define TUTTI_PLAN_CACHE_BITS 8

/* If `synth build` replaces a folder while the ranks read it, they disagree and all read it again.
 * After this many readings the difference is taken to be real. */
#define TUTTI_MOST_READINGS 8

/* Up to this size, a reducescatter with unequal counts is one allreduce. That moves twice the data
 * of a reduce for each rank, but has the latency of only one call. */
#define TUTTI_WHOLE_REDUCTION_BYTES (32 << 10)

/* An allgatherv with gaps lists its blocks on the stack. With more ranks than this, queueing the
 * call costs little beside running it. */
#define TUTTI_MOST_BLOCKS_ON_STACK 64

/* Requests */

/* A test or tutti_progress advances at most this many times, so that it returns even while the
 * peers keep pace. */
#define TUTTI_ADVANCES_PER_TEST 16
/* With a progress thread, a start itself runs only blocks up to this size, which take less time
 * than waking the thread. */
#define TUTTI_INLINE_START_BYTES (8 << 10)
/* A wait can sleep on only one kind of event, and another thread may take that event from it. So it
 * looks again after a quarter of the time that it has waited, which bounds both the delay and the
 * work. If there is more to see to than the event, it sleeps for at most this long. */
#define TUTTI_SLEEP_DIVISOR 4
#define TUTTI_LONGEST_POLL_NS (2 * TUTTI_NS_PER_MS)

/* A command wakes an idle agent at once. It looks this often whether rank 0 has left or failed. */
#define TUTTI_AGENT_POLL_NS (20 * TUTTI_NS_PER_MS)

/* After so many tries, the cache is written without its lock, since a job that was stopped while
 * it held the lock must not hold up the others. */
#define TUTTI_CACHE_LOCK_TRIES 100
#define TUTTI_CACHE_LOCK_PAUSE_NS TUTTI_NS_PER_MS

/* The limit on each wait in the self-check. It is generous, since processes that share a GPU take
 * turns on it. */
#define TUTTI_SELF_CHECK_TIMEOUT_NS (20 * TUTTI_NS_PER_S)
/* The check uses few and small frames, so that it takes little memory from the application. */
#define TUTTI_SELF_CHECK_FRAME_BYTES (16 << 10)
#define TUTTI_SELF_CHECK_LANES 2
/* In the check, up to this many ranks of a host all send to each other. That covers every pair of
 * GPUs in the usual hosts, and bounds the connections in larger ones. */
#define TUTTI_SELF_CHECK_LOCAL_RANKS 16

#endif
