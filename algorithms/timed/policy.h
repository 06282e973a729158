/* The tuned thresholds of the timed engine. They trade its time against the quality of what it
 * finds, and never affect whether that is correct. */
#ifndef TUTTI_ALGORITHMS_TIMED_POLICY_H
#define TUTTI_ALGORITHMS_TIMED_POLICY_H

#include "algorithms/effort.h"

/* The weight of a resource doubles this many times over the least cost. It starts low, to spread
 * the load broadly, and ends high enough to tell the busiest resource from the next. */
#define TUTTI_TIMED_FIRST_STEEPNESS 12
#define TUTTI_TIMED_LAST_STEEPNESS 45
/* It doubles at most this often for one chunk on the fastest link. With more, no send would ever
 * move to a resource that is as full as its own, and the search would stall. */
#define TUTTI_TIMED_MOST_DOUBLINGS_PER_CHUNK 2.5

/* Prices are raised at random by up to this fraction, so that sends wander among good places. */
#define TUTTI_TIMED_NOISE 0.15

/* The busiest resources of a step count as fuller by this many doublings after each pass, and the
 * others keep this share of what they had gained. That moves sends out of a local minimum. */
#define TUTTI_TIMED_BIAS_STEP 0.4
#define TUTTI_TIMED_BIAS_KEPT 0.9

/* Few chunks settle long before their effort is spent. */
#define TUTTI_TIMED_MOST_PASSES 36

/* The effort of looking at a route, of each resource in its price, and of changing a load. */
#define TUTTI_TIMED_EFFORT_PER_ROUTE 8
#define TUTTI_TIMED_EFFORT_PER_RESOURCE 2
#define TUTTI_TIMED_EFFORT_PER_LOAD 12

#endif
