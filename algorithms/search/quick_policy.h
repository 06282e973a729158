/* The tuned thresholds of the quick search. They trade its time against the quality of what it
 * finds, which tools/bench-first-use shows. */
#ifndef TUTTI_ALGORITHMS_SEARCH_QUICK_POLICY_H
#define TUTTI_ALGORITHMS_SEARCH_QUICK_POLICY_H

#include "algorithms/effort.h"

/* Beyond these many ranks, in turn: some classics take too long to build, the search by symmetry is
 * tried first, and it is the only one, since even the table of routes takes too long. */
#define TUTTI_QUICK_MAX_RANKS_FOR_ALL_CLASSICS 32
#define TUTTI_QUICK_MAX_RANKS_WITHOUT_SYMMETRY 64
#define TUTTI_QUICK_MAX_RANKS_FOR_ROUTES 128

/* Beyond this many, a packing for each limit on steps takes too long. */
#define TUTTI_QUICK_MAX_RANKS_FOR_STEP_LIMITS 32

/* The effort of one run of an engine. An allreduce has about a dozen runs, of which most end early,
 * and must take well under 100 ms in all. */
#define TUTTI_QUICK_ENGINE_EFFORT (10 * TUTTI_EFFORT_MS)
/* For small messages the steps count, and the load hardly does. */
#define TUTTI_QUICK_LATENCY_EFFORT (TUTTI_EFFORT_MS / 2)
/* A message is cut into at most this many chunks for each rank. More would gain a fraction of a
 * percent in the model, and lose more at run time, where each chunk then has too few slices. */
#define TUTTI_QUICK_CHUNKS_PER_RANK 16
/* This many forms of the classics are tried without some links, each with this effort. The search
 * for latency and an allreduce have time for one. On more ranks, the effort would buy too few
 * tries. */
#define TUTTI_QUICK_PRUNED_FORMS 5
#define TUTTI_QUICK_PRUNING_EFFORT (13 * TUTTI_EFFORT_MS / 4)
#define TUTTI_QUICK_MAX_RANKS_FOR_PRUNING 8
/* A form on a subnetwork is also pruned on the whole machine, with this part of the effort. */
#define TUTTI_QUICK_WHOLE_MACHINE_DIVISOR 3
/* This leaves out the classics that pack many rings. Their effort is only estimated, and pruning
 * one form of them has taken 170 ms. */
#define TUTTI_QUICK_MAX_RING_SEARCH_RATIO 2
/* An allreduce through one root is only of use for small and middle sizes. */
#define TUTTI_QUICK_ONE_ROOT_DIVISOR 4

/* The timed engine (timed.c). */

/* It runs several times, and each gets this part of an engine's effort. */
#define TUTTI_QUICK_TIMED_DIVISOR 6
/* With more steps than the fewest and these, or one more from a single root, other engines do as
 * well. */
#define TUTTI_QUICK_SPARE_STEPS 2
/* It runs only if it might be faster by this factor, at some power of two up to 4 GiB. */
#define TUTTI_QUICK_LEAST_GAIN 1.02
#define TUTTI_QUICK_OCTAVES 32

/* This much effort for each send buys the dozen passes in which a schedule settles. */
#define TUTTI_QUICK_EFFORT_PER_TIMED_SEND 2400
/* More chunks gain nothing more. Where no number is known to fit the links, a multiple of the
 * second can express the most ratios. */
#define TUTTI_QUICK_MAX_TIMED_CHUNKS 24
#define TUTTI_QUICK_DIVISIBLE_CHUNKS 6

/* The larger the message, the more of its time follows the pipelined cost. */
#define TUTTI_QUICK_SMALL_SHARE 0.1
#define TUTTI_QUICK_MIDDLE_SHARE 0.3
#define TUTTI_QUICK_LARGE_SHARE 0.7

#endif
