/* The tuned thresholds of ir/, each with its reason. Claims in saved files are checked against
 * routes, and indexes store costs, so a change here can invalidate them. */
#ifndef TUTTI_IR_POLICY_H
#define TUTTI_IR_POLICY_H

/* Routes. docs/concepts.md states the results for users. */

/* A machine with at most this many pairs of gateways has few enough routes to offer even the NICs
 * that are far from a GPU. */
#define TUTTI_FEW_GATEWAY_PAIRS 1024
/* Bounds the memory and time of routes across the network. It is shared equally among the pairs of
 * nodes that hold chunks, and each pair gets at least one route. */
#define TUTTI_NETWORK_ROUTE_BUDGET (1 << 21)
/* Enough for every combination of eight NICs at each end. */
#define TUTTI_MAX_ROUTES_PER_PAIR 64
/* The gateways of one node. This covers hosts with 32 NICs. */
#define TUTTI_MAX_GATEWAYS 32
/* No PCIe tree is this deep, so a NIC that is more hops away belongs to some other host. */
#define TUTTI_MAX_HOPS_TO_NIC 16
/* The search for widest paths keeps this many for each node, on average. Real machines need one or
 * two, and the limit keeps a contrived one from taking quadratic time. */
#define TUTTI_PATHS_PER_NODE 16

/* A witness that takes the routes in hosts is checked by a search from each rank and NIC to the
 * edge of its host. A rack of 72 GPUs needs a tenth of these visits for each of its links. */
#define TUTTI_HOST_VISITS_PER_LINK 256

/* Cost. */

/* A rank is taken to reach this many peers within one latency. Without such a limit, a one-step
 * algorithm would be predicted to have the same latency on any number of ranks. */
#define TUTTI_PEERS_PER_WAVE 32

/* NVLS's efficiency is stated for the bus bandwidth of an allreduce, which on eight GPUs counts
 * 14/8 of the message where a link carries 9/8. */
#define TUTTI_NVLS_LINK_SHARE (9.0 / 14)

/* The latency in microseconds of a link that states neither its latency nor its kind, and of each
 * link that a send takes from one switch of the network to another. */
#define TUTTI_UNSTATED_LATENCY_US 1

/* Files. */

/* The most items in one round of a repeat. The links of a host of 72 GPUs, each with a NIC, fit. */
#define TUTTI_LONGEST_REPEAT_PERIOD 1024

/* Speed only: these change no result. */

/* With fewer sends in a step, qsort is faster than setting up a radix sort. */
#define TUTTI_RADIX_SORT_MIN_SENDS 64
/* A chunk's sends lie far apart in memory, so the verifier prefetches this many sends ahead. */
#define TUTTI_VERIFY_PREFETCH_SENDS 12

#endif
