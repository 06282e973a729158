/* The lowering's tuned thresholds. Executors bring their own in struct tutti_pacing. */
#ifndef TUTTI_RUNTIME_LOWER_POLICY_H
#define TUTTI_RUNTIME_LOWER_POLICY_H

/* A pipeline idles while it fills and drains. With this many slices for each idle tick, that is
 * about 4% of its time. */
#define TUTTI_SLICES_PER_IDLE_TICK 24
/* A message that would fit in `lag` slices is cut finer to overlap its levels only if that gives
 * more than this many times as many. Every further slice costs a frame. */
#define TUTTI_LEAST_OVERLAP_FACTOR 4
/* Chunks and slices of at least this many grains start at cache lines (8 grains), and at what a
 * GPU's warp moves at once (32 grains). The rounding then wastes at most 1 part in 32. */
#define TUTTI_LINE_ALIGNED_GRAINS 256
#define TUTTI_WARP_ALIGNED_GRAINS 1024

/* A list's chunks are cut into units until padding adds at most this share to the loads. Up to the
 * second figure every number of units in a chunk is tried, so that sizes in simple ratios need no
 * padding at all. More units than the third in a block would only make the program large. */
#define TUTTI_LIST_MOST_PADDING 0.01
#define TUTTI_LIST_EXACT_UNITS 32
#define TUTTI_LIST_MOST_UNITS 4096
/* One instruction of a list takes at most this part of a frame. */
#define TUTTI_LIST_RUNS_IN_A_FRAME 8

#endif
