/* The tuned thresholds of algorithm selection, each with its reason. */
#ifndef TUTTI_RUNTIME_SELECT_POLICY_H
#define TUTTI_RUNTIME_SELECT_POLICY_H

#include "ir/topology.h"

/* Up to this many ranks, every classic is built when no file fits. In a larger job only those with
 * few sends and connections are, since building and connecting the others takes too long. */
#define TUTTI_SELECT_FEW_RANKS 16
/* Past this many, classics are built without a table of routes. Up to here that table, and the
 * sends of all blocks, take some tens of milliseconds, and rails can follow hosts of any sizes. */
#define TUTTI_SELECT_MANY_RANKS 128
/* The most rails that such a classic gives a chunk each. No host has more NICs. */
#define TUTTI_SELECT_MOST_RAILS 16
/* Its chunks under a summation tree. A sum of the default tree has at most this many operands, so
 * the rank that makes one takes in no more than the message for it. */
#define TUTTI_SELECT_SUM_TREE_CHUNKS 16

/* This much of a folder is read when it is loaded, and so survives the folder's removal. The folder
 * of a large cluster has gigabytes, of which a job uses little, so the rest is read on first use.
 */
#define TUTTI_SELECT_READ_AHEAD_BYTES (16 << 20)
/* A folder is read again if a build replaced its files meanwhile. Each further attempt needs
 * another such build, so this many are only reached by a folder that never stops changing. */
#define TUTTI_SELECT_MOST_ATTEMPTS 16

/* The links of the machine that is assumed when no file fits (see machine.c). They only rank the
 * classics against each other, so their ratios matter and not their sizes. A route between two
 * ranks has two of these links, or four of the last, which is on either side of a NIC. That one has
 * no kind, so that it gives two GPUs of one host no second route, and a connector no NIC to name.
 */
static const struct tutti_link tutti_assumed_shared_memory = {.kb_per_s = 5 * TUTTI_KB_PER_GB,
                                                              .latency_us = 0.15};
static const struct tutti_link tutti_assumed_host_network = {.kb_per_s = 5 * TUTTI_KB_PER_GB / 2,
                                                             .latency_us = 5};
static const struct tutti_link tutti_assumed_peer_access = {
    .kb_per_s = 100 * TUTTI_KB_PER_GB, .latency_us = 1, .kind = TUTTI_LINK_NVLINK};
static const struct tutti_link tutti_assumed_host_staging = {
    .kb_per_s = 20 * TUTTI_KB_PER_GB, .latency_us = 2, .kind = TUTTI_LINK_PCIE};
static const struct tutti_link tutti_assumed_gpu_network = {.kb_per_s = 25 * TUTTI_KB_PER_GB / 2,
                                                            .latency_us = 3};

/* Host buffers in shared memory (see host_time.c). These follow tutti-perf's times for each classic
 * on 2, 4 and 8 processes, on two cores of an AMD EPYC. A step takes the first time while
 * every rank has a core, and otherwise the second for each rank that shares one. */
#define TUTTI_SELECT_HOST_STEP_US 0.2
#define TUTTI_SELECT_HOST_TURN_US 1.6
#define TUTTI_SELECT_HOST_FRAME_US 0.2
#define TUTTI_SELECT_HOST_COPY_US_PER_BYTE 0.09e-3
#define TUTTI_SELECT_HOST_REDUCE_US_PER_BYTE 0.06e-3
/* Ranks that take turns on a core also push each other's frames out of its cache. */
#define TUTTI_SELECT_HOST_SHARED_COPY_US_PER_BYTE 0.24e-3
/* Cores that are shared are not always busy while one rank has much more to do than the others. So
 * this much of the shorter of those two times is added to the longer. */
#define TUTTI_SELECT_HOST_IDLE_SHARE 0.2
/* The host executor's usual slice. */
#define TUTTI_SELECT_HOST_SLICE_BYTES (64 << 10)

/* A classic's time grows by this share for each further peer that a GPU reaches without peer
 * access. Such traffic shares links that the assumed machine lacks, as between CPU sockets and in
 * the network's spines, and each peer needs pinned memory and polling of its own. */
#define TUTTI_SELECT_SLOWDOWN_PER_PEER 0.1

#endif
