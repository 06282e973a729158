/* The tuned thresholds of the allreduce engines. They trade search time against the quality of the
 * result, and never affect whether it is correct. A change alters the seeded outputs. */
#ifndef TUTTI_ALGORITHMS_ALLREDUCE_POLICY_H
#define TUTTI_ALGORITHMS_ALLREDUCE_POLICY_H

#include "algorithms/effort.h"

/* The exchange engine (exchange.c and merge.c). */

/* The effort of all attempts together. One attempt is quick, and more of them
 * soon stop helping. */
#define TUTTI_ALLREDUCE_EXCHANGE_EFFORT (100.0 * TUTTI_EFFORT_MS)
#define TUTTI_ALLREDUCE_HURRIED_EXCHANGE_EFFORT (5.0 * TUTTI_EFFORT_MS)
#define TUTTI_ALLREDUCE_MAX_ATTEMPTS 400

/* Parallel pairs are looked for only below this many routes for each rank. In a denser graph most
 * groups can merge anyway, and looking is slow. */
#define TUTTI_ALLREDUCE_SPARSE_ROUTES_PER_RANK 16

/* A group's score is the fraction of holders that the merge keeps. These small additions break
 * ties: first in favour of parallel pairs, and then at random. */
#define TUTTI_ALLREDUCE_PARALLEL_BONUS 1e-2
#define TUTTI_ALLREDUCE_SCORE_NOISE 1e-3

/* The spanning engine (spanning.c). */

/* Beyond this many ranks, a tree for each takes longer than it is likely to be worth. */
#define TUTTI_ALLREDUCE_MAX_ROOTS 256

/* The tree-pairs engine (tree_pairs.c). */

/* It looks at every route for each rank of each tree, which only small machines can afford. */
#define TUTTI_ALLREDUCE_MAX_RANKS_FOR_PAIRS 32
#define TUTTI_ALLREDUCE_PAIR_EFFORT (200 * TUTTI_EFFORT_MS)
#define TUTTI_ALLREDUCE_HURRIED_PAIR_EFFORT (5 * TUTTI_EFFORT_MS)
#define TUTTI_ALLREDUCE_MAX_PAIRS 24
#define TUTTI_ALLREDUCE_ROOTS_TRIED 8

/* Over the passes a resource's cost goes from the square of its rounds to their 16th power. Gentle
 * prices first keep the total load low, and steep ones then even it out. */
#define TUTTI_ALLREDUCE_PAIR_PASSES 12
#define TUTTI_ALLREDUCE_MAX_SQUARINGS 4

/* Prices vary at random by this fraction, so that a chunk does not always choose as before. */
#define TUTTI_ALLREDUCE_PRICE_NOISE 0.2

/* Both of these engines. */

/* A cost within this fraction of the lower bound counts as meeting it, because a bound from an LP
 * is rounded. */
#define TUTTI_ALLREDUCE_BOUND_TOLERANCE 1e-6

#endif
