/* The tuned thresholds of the engines that decide instances. They affect how soon an answer comes,
 * and whether one comes at all, but never whether it is correct. A change alters the seeded
 * outputs. */
#ifndef TUTTI_ENCODERS_EXACT_POLICY_H
#define TUTTI_ENCODERS_EXACT_POLICY_H

#include "algorithms/effort.h"

/* What a millisecond of effort buys from the solvers. */

/* Units of Z3's resource limit, in its SAT core and in its arithmetic solver. */
#define TUTTI_EXACT_SAT_RESOURCES_PER_MS 3000
#define TUTTI_EXACT_ARITHMETIC_RESOURCES_PER_MS 1500

/* Pivots of GLPK times the rows and columns, to which the time of a pivot is proportional. A node
 * of the branch-and-bound tree counts as some more pivots. */
#define TUTTI_EXACT_PIVOT_LINES_PER_MS 30000
#define TUTTI_EXACT_PIVOTS_PER_NODE 20

/* Terms of a formula that each solver is given. With a larger formula it would spend the effort on
 * loading it. */
#define TUTTI_EXACT_GLPK_TERMS_PER_MS 1000
#define TUTTI_EXACT_Z3_TERMS_PER_MS 300

/* How effort is shared out. */

/* The relaxation engine gives the LP that bounds the cost this fraction of its effort. */
#define TUTTI_EXACT_COST_BOUND_DIVISOR 2

/* The LP that bounds the cost takes about this many times the effort of setting up a task. It gets
 * at most the second, so that a hard one does not hold up the other engines. */
#define TUTTI_EXACT_LP_EFFORT_FACTOR 64
#define TUTTI_EXACT_MAX_LP_EFFORT (2000 * TUTTI_EFFORT_MS)

/* The simpler instances that are tried before the real one. They share half as much effort as it
 * gets, so more of them would leave too little for each. */
#define TUTTI_EXACT_MAX_SIMPLER_TRIES 3

/* Most instances need at most this many steps more than the minimum. One that allows over the given
 * multiple of that is first tried with that few, which makes a much smaller model. */
#define TUTTI_EXACT_USUAL_SPARE_STEPS 2
#define TUTTI_EXACT_MANY_STEPS_FACTOR 3

/* The number of ways to split steps and rounds between the two phases of an allreduce that are
 * tried is the square root of the effort divided by this, so that both their number and their
 * effort grow. */
#define TUTTI_EXACT_EFFORT_PER_SPLIT (4 * TUTTI_EFFORT_MS)

/* Memory. */

/* What a solver may allocate. Several run at once, and one that gives up is better than one that is
 * killed. */
#define TUTTI_EXACT_MAX_MEGABYTES 2048

/* The terms of the largest formula. Z3 takes about 1 GiB for this many. */
#define TUTTI_EXACT_MAX_TERMS 3000000

/* The terms of the largest model that is written to a file, which then has about 300 MB. */
#define TUTTI_EXACT_MAX_EXPORTED_TERMS 10000000

/* A table of variables may have this many entries for each term allowed. Most stay unused, and an
 * entry costs far less than a term. */
#define TUTTI_EXACT_TABLE_ENTRIES_PER_TERM 4

/* The entries of the local search's largest table (chunks by nodes or steps, or resources by
 * steps). This many take about 1 GB. */
#define TUTTI_EXACT_MAX_LOCAL_ENTRIES 5e7

/* The model (z3.c and model/rounds.c). */

/* An integer with up to this range is encoded in unary, which propagates best. A larger one would
 * need too many Booleans, and is encoded in binary. */
#define TUTTI_EXACT_MAX_UNARY_RANGE 48

/* Requiring that empty steps come last only breaks a symmetry. It needs the rounds as a big-M
 * coefficient, and is not worth a larger one than this. */
#define TUTTI_EXACT_MAX_ROUNDS_TO_ORDER 64

/* The links into a node get a lower bound on their loads if they have at most this many chunks of
 * spare capacity. With more, the bound prunes too little. */
#define TUTTI_EXACT_MAX_SPARE_CAPACITY 4

/* Symmetry (symmetry.c and quotient.c). */

/* On a larger graph, nauty would take longer than the symmetry saves. */
#define TUTTI_EXACT_MAX_VERTICES 12000

/* The order of the largest subgroup. All its elements are listed, in a time that grows with the
 * square of their number. */
#define TUTTI_EXACT_MAX_GROUP_ORDER 256

/* Subgroups are grown from this many random starts, by up to this many random elements each. Which
 * subgroup has a solution cannot be known in advance, so a few different ones are wanted. */
#define TUTTI_EXACT_SUBGROUP_STARTS 3
#define TUTTI_EXACT_DRAWS_PER_START 24

/* The subgroups that are tried. They share the effort, so more would leave too little for each. */
#define TUTTI_EXACT_MAX_GROUPS 3

/* The local search (local/). */

/* Fewer, longer steps lose less capacity to rounding. So the search first tries a random one of
 * this many smallest numbers of steps. */
#define TUTTI_EXACT_STEP_CHOICES 4

/* The sweeps in the shortest epoch. The weights need about this many to adapt to a new division of
 * the rounds among the steps. */
#define TUTTI_EXACT_SWEEPS_PER_EPOCH 30

/* The weights decay by this factor once in this many sweeps, so that old conflicts are
 * forgotten. */
#define TUTTI_EXACT_WEIGHT_DECAY 0.95F
#define TUTTI_EXACT_SWEEPS_PER_DECAY 10

/* Rounds move to the step with the highest weights. So that any step can be chosen, the weights get
 * this much random noise, and this fraction of the moves ignores them. */
#define TUTTI_EXACT_ROUND_SHIFT_NOISE 0.3
#define TUTTI_EXACT_RANDOM_ROUND_SHIFTS 0.3

/* One in this many sends that violate nothing is moved anyway. Without such a random walk, the
 * search cycles. */
#define TUTTI_EXACT_RANDOM_WALK_ODDS 16

/* A resource with room costs a path this fraction of its weight. If it were free, paths would take
 * detours that use the room up. */
#define TUTTI_EXACT_IDLE_WEIGHT_SHARE 0.3F

/* Random noise in the cost of each send, which breaks ties between equal paths. */
#define TUTTI_EXACT_PATH_NOISE 0.01F

/* The least weight of sending a chunk before it has arrived. An overloaded resource starts at 1, so
 * the search prefers overload, which is easier to repair. */
#define TUTTI_EXACT_EARLY_SEND_WEIGHT 3

/* A list's sizes are first tried in so many parts of its largest chunk. That decides all but the
 * tightest instances, with weights that pseudo-Boolean constraints and doubles handle well. It has
 * many divisors, so that round fractions of a chunk stay exact. */
#define TUTTI_EXACT_COARSE_ROUND_WEIGHT 720

#endif
