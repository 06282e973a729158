/* The tuned thresholds of the columns engine. They trade search time against the cost, steps and
 * chunks of the result, and never affect whether it is correct. tools/bench/traffic measures them.
 */
#ifndef TUTTI_ALGORITHMS_COLUMNS_POLICY_H
#define TUTTI_ALGORITHMS_COLUMNS_POLICY_H

#include "algorithms/effort.h"

/* The search (columns.c). */

/* The effort for the flow with no limit on steps. Those with one get about as much together, and
 * rounding half, so that a search on 64 ranks ends within a few seconds. */
#define TUTTI_COLUMNS_EFFORT (1200 * TUTTI_EFFORT_MS)
#define TUTTI_COLUMNS_HURRIED_EFFORT (200 * TUTTI_EFFORT_MS)

/* The flow may miss the bound by this fraction, fewer steps may cost it once more, and whole chunks
 * twice. */
#define TUTTI_COLUMNS_TOLERANCE 0.003
#define TUTTI_COLUMNS_HURRIED_TOLERANCE 0.006
/* An algorithm that is wanted for its few steps serves small messages, where bandwidth matters
 * less.
 */
#define TUTTI_COLUMNS_SHORTER_TOLERANCE 0.03

/* More chunks or sends than these make a file that is slow to load, for a gain of little. */
#define TUTTI_COLUMNS_MAX_CHUNKS 4096
#define TUTTI_COLUMNS_MAX_SENDS (1 << 20)
#define TUTTI_COLUMNS_HURRIED_MAX_SENDS (1 << 17)

/* Balancing (balance.c, loads.c). */

/* An idle resource still costs this fraction of a full one, so that no detour is free. */
#define TUTTI_COLUMNS_IDLE_PRICE 1e-6
/* A shift that saves less than this fraction of the price is not worth its time. */
#define TUTTI_COLUMNS_LEAST_SAVING 1e-4
/* A shift that overshoots is tried again with a third of the amount. */
#define TUTTI_COLUMNS_MAX_SHIFT_TRIES 8
/* Columns that have lost all their load often win some back, which saves searching for them. */
#define TUTTI_COLUMNS_SPARE_COLUMNS 2

/* The cost exceeds the bound by about 1 / steepness, and steeper prices take longer to settle. */
#define TUTTI_COLUMNS_MIN_STEEPNESS 8
#define TUTTI_COLUMNS_STEEPNESS_GROWTH 2
#define TUTTI_COLUMNS_MAX_STEEPNESS 2000
/* Prices get steeper once the blocks could save at most this share of the gap, or after so many
 * passes. The search for trees may miss a cheap one, so it must seem so several times in a row. */
#define TUTTI_COLUMNS_SETTLED_SHARE 0.3
#define TUTTI_COLUMNS_MAX_PASSES 200
#define TUTTI_COLUMNS_PATIENCE_FOR_TREES 4
/* About so many passes make up the mean of the prices. */
#define TUTTI_COLUMNS_MEAN_PASSES 8
/* Among this many blocks, the large ones share so many further searches in each pass. */
#define TUTTI_COLUMNS_MANY_BLOCKS 512
#define TUTTI_COLUMNS_EXTRA_SEARCHES 128
/* When the effort has run out, each steeper price still gets this many passes among known columns.
 */
#define TUTTI_COLUMNS_FINAL_PASSES 4
/* The passes among known columns that follow each search. */
#define TUTTI_COLUMNS_MAX_PLAIN_PASSES 4

/* The highest price of each witness that is tried. The first suits a cut, the second simple ratios,
 * and with the last, rounding the prices to whole numbers loses nothing that shows. */
#define TUTTI_COLUMNS_WITNESS_SCALES 1, 12, 1 << 20
/* In the first, a resource has a price if its own is this fraction of the highest. */
#define TUTTI_COLUMNS_LEAST_FULL_PRICE 0.05

/* Trees (steiner.c). */

/* Each level of depth is charged a random part of the mean price of a route: at most the first
 * fraction, and at least the second of that. High values give shallow trees, and low ones cheap. */
#define TUTTI_COLUMNS_MOST_DEPTH_PRICE 0.03
#define TUTTI_COLUMNS_LEAST_DEPTH_PRICE 1e-3
/* A block whose ranks, times its share of all traffic, are this many would need too many stars. So
 * half of its trees charge a parent's further children a random part of what it has spent, from the
 * second figure to all, and each level of depth the third figure of that. */
#define TUTTI_COLUMNS_MANY_STARS 32
#define TUTTI_COLUMNS_LEAST_CROWDING 0.01
#define TUTTI_COLUMNS_CROWDED_DEPTH_PRICE 0.3
/* A dear branch near the limit on depth counts this many times, since the nodes near its end will
 * need dear branches of their own. */
#define TUTTI_COLUMNS_LATE_FACTOR 16

/* Rounding (rounding.c). */

/* Steep enough to tell apart loads that differ by the tolerance. */
#define TUTTI_COLUMNS_ROUNDING_STEEPNESS 300
/* Gentler prices serve coarse chunks: the exponent may differ by this much across one chunk, or
 * across the gap to the exact cost. */
#define TUTTI_COLUMNS_ROUNDING_CONTRAST 16
/* More chunks must lower the cost by this fraction. */
#define TUTTI_COLUMNS_LEAST_GAIN 1e-3
/* Passes end when so many in a row have not shrunk the gap to this fraction. While they have taken
 * little effort there may be more, since few chunks are worth much to the runtime. */
#define TUTTI_COLUMNS_ROUNDING_PROGRESS 0.75
#define TUTTI_COLUMNS_ROUNDING_PATIENCE 2
#define TUTTI_COLUMNS_CHEAP_PATIENCE 16
#define TUTTI_COLUMNS_CHEAP_ROUNDING_EFFORT (3 * TUTTI_EFFORT_MS)
/* Where one number of chunks takes this much effort, the next is twice as large; or four times, if
 * the cost is this far off. */
#define TUTTI_COLUMNS_DEAR_ROUNDING_EFFORT (20 * TUTTI_EFFORT_MS)
#define TUTTI_COLUMNS_FAR_OFF 1.05

#endif
