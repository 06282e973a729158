/* The tuned thresholds of synthesis by symmetry. They trade search time against the cost, steps and
 * size of the result, and never affect whether it is correct. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_POLICY_H
#define TUTTI_ALGORITHMS_QUOTIENT_POLICY_H

#include "algorithms/effort.h"

/* Finding the symmetry (axes.c, extension.c, numbering.c). */

/* A shift that breaks more links and nodes than this, or one in so many of a large machine's links,
 * shows another wiring and not damage. */
#define TUTTI_QUOTIENT_MAX_FAULTS 256
#define TUTTI_QUOTIENT_LINKS_PER_FAULT 500
/* Matching the switches looks at each link a few times. Only many interchangeable switches take
 * more, and then quadratic time. */
#define TUTTI_QUOTIENT_VISITS_PER_LINK 256
/* No switch of a real machine is further from its ranks. */
#define TUTTI_QUOTIENT_MAX_LAYERS 16
/* The cut bound looks at this many ranks beside the damage. */
#define TUTTI_QUOTIENT_MAX_SUSPECTS 32
/* An allgather has a tree for each orbit of ranks, and each orbit of holders has its routes listed.
 * These keep both within a minute and a GiB. A rack of 72 GPUs with a dead NIC has 72 orbits. */
#define TUTTI_QUOTIENT_MAX_ORBITS 160
#define TUTTI_QUOTIENT_MAX_PAIRS (1 << 21)

/* Choosing arcs (arcs.c, thinning.c). */

/* So few alike arcs are all kept, since a rank reaches that many peers within one latency. */
#define TUTTI_QUOTIENT_FEW_ARCS 32
/* From an orbit with more classes than this, as in a dragonfly, the arcs of small ones would add up
 * to thousands of peers, so those too must have one digit. */
#define TUTTI_QUOTIENT_FEW_CLASSES 64
/* The usual radix gives a rank 36 peers and 3 steps on 2,048 hosts. The wide one saves a step on
 * many machines, which pays at some sizes. */
#define TUTTI_QUOTIENT_RADIX 16
#define TUTTI_QUOTIENT_WIDE_RADIX 64
/* On more ranks, sending straight to all of them is never the fastest. */
#define TUTTI_QUOTIENT_MAX_RANKS_FOR_DIRECT 256
/* Paths through relays are given up past this many. */
#define TUTTI_QUOTIENT_MAX_PATHS (1 << 21)

/* Growing trees (growth.c). */

/* Prices are renewed after every send, unless that would take more visits than this in a pass. */
#define TUTTI_QUOTIENT_PRICING_VISITS 20000000
/* The first pass spreads the load broadly, and later ones tell single sends apart. */
#define TUTTI_QUOTIENT_FIRST_STEEPNESS 4
#define TUTTI_QUOTIENT_STEEPNESS_GROWTH 2
#define TUTTI_QUOTIENT_PASSES 10
#define TUTTI_QUOTIENT_SHALLOW_PASSES 3
#define TUTTI_QUOTIENT_IDLE_PASSES 3 /* in a row that find nothing better */
/* A resource that was idle in one pass must be able to become dear in the next. */
#define TUTTI_QUOTIENT_LEAST_WEIGHT 1e-3
/* What one more step is worth, in average sends: usually, and where that leaves a gap. */
#define TUTTI_QUOTIENT_STEP_PRICE 0.25
#define TUTTI_QUOTIENT_LOW_STEP_PRICE 0.02
/* Twice the steps must save this fraction of the cost. */
#define TUTTI_QUOTIENT_WORTH_OF_STEPS 2e-3

/* The search (search/symmetric.c). */

/* A gap this narrow is worth no more passes or chunks, and the wide one no more peers. */
#define TUTTI_QUOTIENT_NARROW_GAP 1e-3
#define TUTTI_QUOTIENT_WIDE_GAP 1e-2
/* More chunks are tried while the representatives have fewer sends than this, which keeps a file
 * within a few MB. */
#define TUTTI_QUOTIENT_MAX_SENDS (1 << 17)
#define TUTTI_QUOTIENT_HURRIED_MAX_SENDS (1 << 13)
#define TUTTI_QUOTIENT_MAX_CHUNKS 32
/* From a few chunks on, doubling them is given up when it leaves this much of the gap. */
#define TUTTI_QUOTIENT_FEW_CHUNKS 4
#define TUTTI_QUOTIENT_STUBBORN_GAP 0.9
/* An alltoall over long distances has more sends than this, and no GiB would hold their making. */
#define TUTTI_QUOTIENT_MAX_FILE_SENDS (1 << 22)
/* No pass starts after this effort, once there is a result. */
#define TUTTI_QUOTIENT_EFFORT (3000 * TUTTI_EFFORT_MS)
#define TUTTI_QUOTIENT_HURRIED_EFFORT (40 * TUTTI_EFFORT_MS)
/* One pass may take this much while there is no result. */
#define TUTTI_QUOTIENT_FIRST_EFFORT (30000 * TUTTI_EFFORT_MS)
/* For sorting a route into its class, or for listing and costing a send. */
#define TUTTI_QUOTIENT_EFFORT_PER_SEND INT64_C(800)

/* Collectives with a root (rooted.c, search/rooted.c). */

/* When trees find no room they get this many times the rounds. It takes three tries to double. */
#define TUTTI_QUOTIENT_ROUNDS_GROWTH 1.26
/* Their chunks are doubled while they have fewer sends than this, which is a file of about 10 MB.
 */
#define TUTTI_QUOTIENT_MAX_ROOTED_SENDS (1 << 18)
/* A scatter starts by at most so many neighbours, which covers a rack, with trees of 100 MB in all.
 */
#define TUTTI_QUOTIENT_MAX_FAN 80
#define TUTTI_QUOTIENT_MAX_FAN_BRANCHES (1 << 22)

/* Bounds (bounds.c, spanning.c). */

/* Nearly all blocks must enter any small set of ranks, so the tightest cut is a small one. Only
 * ranks whose numbers are this near are taken into it, which keeps the flows short. */
#define TUTTI_QUOTIENT_CUT_REACH 1024
/* The spanning witness prices links by their type, and tries this many types. */
#define TUTTI_QUOTIENT_MAX_LINK_TYPES 32
/* Each try sorts the links and the routes in hosts. */
#define TUTTI_QUOTIENT_BOUND_EFFORT (3000 * TUTTI_EFFORT_MS)
#define TUTTI_QUOTIENT_EFFORT_PER_PRICED_SEND INT64_C(120)

#endif
