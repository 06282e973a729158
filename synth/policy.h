/* The tuned thresholds of the synth command. */
#ifndef TUTTI_SYNTH_POLICY_H
#define TUTTI_SYNTH_POLICY_H

/* synth solve */

/* An instance without --timeout gets about two minutes. An allreduce gets less, since few of those
 * that take long are ever decided. */
#define TUTTI_SOLVE_EFFORT (120000 * TUTTI_EFFORT_MS)
#define TUTTI_SOLVE_ALLREDUCE_EFFORT (15000 * TUTTI_EFFORT_MS)
/* For a certificate of what a complete solver has refuted, which a linear program seldom can. */
#define TUTTI_SOLVE_UNLIKELY_CERTIFICATE_EFFORT (3000 * TUTTI_EFFORT_MS)
/* For tightening the bound beside an algorithm that was found, which must not delay the answer. */
#define TUTTI_SOLVE_BOUND_EFFORT (20 * TUTTI_EFFORT_MS)

/* synth topology */

/* The listing fits a screen or two. The file from -o has everything. */
#define TUTTI_TOPOLOGY_MOST_NODES_SHOWN 80
#define TUTTI_TOPOLOGY_MOST_LINKS_SHOWN 12

/* synth build */

/* Groups that run together share links only if the slowest gets this much faster. A smaller gain is
 * not worth more connections, and flows that disturb each other. */
#define TUTTI_BUILD_LEAST_SHARING_GAIN 1.02
/* A team whose separate algorithms come this near the bound is not searched as a whole. */
#define TUTTI_BUILD_TEAM_NEAR_BOUND 1.005
/* Choosing a team's routes. Chunks are cut by these factors, which are the likely numbers of NICs
 * that can stand in for one. A finer cut must gain this much, since it makes larger files and
 * smaller sends. The sends are limited to about a second's work. */
#define TUTTI_BUILD_REROUTING_FACTORS 1, 2, 3, 4, 6, 7, 8
#define TUTTI_BUILD_LEAST_REROUTING_GAIN 1.01
#define TUTTI_BUILD_MOST_REROUTED_SENDS (1 << 17)
/* In the first pass a resource at 7/8 of the peak costs 1/e of one at the peak, and in the last
 * one at 63/64 does. Passes end once so many in a row have gained nothing. */
#define TUTTI_BUILD_REROUTING_PASSES 8
#define TUTTI_BUILD_REROUTING_PATIENCE 2
#define TUTTI_BUILD_REROUTING_STEEPNESS 8.0
/* What a search finds depends a little on which of the equivalent roots it is given. So up to this
 * many ranks each root gets its own. Beyond, a few roots of each class do, fewer as searches take
 * longer, and all get the best of those results. */
#define TUTTI_BUILD_MOST_RANKS_FOR_EVERY_ROOT 16
#define TUTTI_BUILD_MOST_ROOTS_OF_CLASS 8
#define TUTTI_BUILD_ROOTS_TIMES_RANKS 512
/* Up to here each root has files of its own, which keeps the index at version 1. */
#define TUTTI_BUILD_MOST_RANKS_FOR_FILE_PER_ROOT 64
/* The most searches whose results wait in memory, so that they are saved in a fixed order. */
#define TUTTI_BUILD_MOST_PENDING_SEARCHES 64

/* The limits of --workload. A file is held in memory whole. The largest event is a trace's list of
 * groups. */
#define TUTTI_WORKLOAD_MOST_FILE_BYTES (1 << 30)
#define TUTTI_WORKLOAD_MOST_EVENT_BYTES (16 << 20)
#define TUTTI_WORKLOAD_MOST_GROUPS 65536
#define TUTTI_WORKLOAD_MOST_HANDLES (1 << 20)
#define TUTTI_WORKLOAD_MOST_MESSAGE_BYTES 0x1p44
/* A job may end with this many calls that are no part of a step, such as a last barrier. */
#define TUTTI_WORKLOAD_CLOSING_CALLS 16

/* synth explain */

/* A run is slow if its bytes take this many times as long as expected. Published healthy machines
 * stay below it, one without NVLS included, and the mildest usual fault halves a bandwidth. */
#define TUTTI_EXPLAIN_SLOW_BYTES 1.45
/* A cluster of more ranks than this has several tiers of switches, whose congestion the model
 * leaves out. The one published run of that size, on 1,440 GPUs, takes 1.9 times the expected time.
 */
#define TUTTI_EXPLAIN_LARGE_CLUSTER_RANKS 256
#define TUTTI_EXPLAIN_SLOW_BYTES_IN_LARGE_CLUSTER 2.0
/* The factor for the latency, which the host's CPU, the NIC and the threads of the benchmark change
 * far more. Where large messages are as expected, this only earns a remark. */
#define TUTTI_EXPLAIN_SLOW_LATENCY 3.0
/* A latency this many times the expected makes a run slow whatever its bandwidth. */
#define TUTTI_EXPLAIN_BROKEN_LATENCY 10.0
/* The verdict goes by the median of the sizes within this factor of the largest, so that one
 * disturbed row cannot decide it. */
#define TUTTI_EXPLAIN_LARGE_SIZES_SPAN 4
/* A size counts as small while it is expected to take at most this many times the latency. */
#define TUTTI_EXPLAIN_SMALL_SIZE_LATENCIES 1.5
/* A cause fits if its prediction is within this factor of the measurement. Its variants lie a
 * factor of two apart, so a wider one would let anything fit. What NCCL's log shows needs less
 * proof. */
#define TUTTI_EXPLAIN_FIT 1.3
#define TUTTI_EXPLAIN_FIT_WITH_LOG 3.0
/* The latency of each link of a network under TCP, so that a send takes about 30 us. */
#define TUTTI_EXPLAIN_TCP_LATENCY_US 15
/* Calibration stops this close to the measurement, which is about the spread between two runs. */
#define TUTTI_EXPLAIN_CALIBRATED 1.015
#define TUTTI_EXPLAIN_MOST_CALIBRATION_PASSES 12
/* On more ranks a search would delay the answer, and the bound stands in for its result. */
#define TUTTI_EXPLAIN_MOST_SYNTHESIZED_RANKS 32

/* synth import */

/* These bound the memory (256 MiB) and the time of the search for races in MSCCL XML. A larger file
 * is imported with a note that it was not searched. */
#define TUTTI_IMPORT_MOST_CLOCK_ENTRIES (INT64_C(1) << 26)
#define TUTTI_IMPORT_MOST_CLOCK_WRITES (INT64_C(1) << 28)
/* If a chunk's steps still move after this many passes, its dependencies count as a cycle. */
#define TUTTI_IMPORT_MOST_PASSES 1024

/* synth export */

/* An NCCL channel is one thread block, and NCCL's own search splits a channel that would have to
 * be faster than this. */
#define TUTTI_EXPORT_CHANNEL_GB_PER_S 25

/* Symmetric synthesis */

/* Up to the first number of ranks the general search is quick and its files are small. Up to the
 * second it takes seconds, and is worth them where the symmetric result is further from the bound
 * than the first gap. Beyond that it takes minutes and hundreds of MB, and the second gap applies,
 * which is what a cluster loses when every host does without one of eight NICs. */
#define TUTTI_SOLVE_MAX_RANKS_WITHOUT_SYMMETRY 256
#define TUTTI_SOLVE_MAX_RANKS_FOR_QUICK_SEARCH 1024
#define TUTTI_SOLVE_SYMMETRIC_GAP 0.01
#define TUTTI_SOLVE_DAMAGED_GAP 0.15

/* synth show */

/* Text that fills some pages. Longer schedules are read a step at a time, with --step. */
#define TUTTI_SHOW_LINES_OF_STEP 64
#define TUTTI_SHOW_LINES_IN_ALL 1000
/* The blocks of a list that are described, as text and in a page. */
#define TUTTI_SHOW_BLOCKS_IN_TEXT 64
#define TUTTI_SHOW_BLOCKS_IN_PAGE 4096
/* The cells along a side of the picture of a list's traffic. More ranks than this share them. */
#define TUTTI_SHOW_TRAFFIC_CELLS 64
/* The busiest links and limits that are listed, as text and in a page's scrolling table. */
#define TUTTI_SHOW_RESOURCES_IN_TEXT 5
#define TUTTI_SHOW_RESOURCES_IN_PAGE 300
/* Past these, a browser takes too long to draw the links or to parse the schedule. */
#define TUTTI_SHOW_MOST_DRAWN_LINKS 8000
#define TUTTI_SHOW_MOST_EMBEDDED_SENDS 2200000
/* Hosts are drawn side by side only while their ranks are this many pixels apart. */
#define TUTTI_SHOW_LEAST_RANK_PITCH 12
/* A link is marked as slow below this fraction of the median of similar links. Measured links of
 * one kind differ by less, and losing half of the PCIe lanes or NVLinks costs more. */
#define TUTTI_SHOW_SLOW_FRACTION 0.75
/* Nodes or links are marked only if at most this fraction of their kind is like them. More is a
 * design, as are the single NVLinks of a DGX-1, or one slower dimension of a 3D torus. */
#define TUTTI_SHOW_RARE_FRACTION 0.25

/* NCCL is said to win from this ratio on. Below it, the two send the same way and differ only in
 * how the model rounds their steps. */
#define TUTTI_COMPARE_LEAST_WIN 1.01

#endif
