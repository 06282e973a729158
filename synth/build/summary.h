/* The table that synth build ends with: what it achieved for each collective. */
#ifndef TUTTI_SYNTH_BUILD_SUMMARY_H
#define TUTTI_SYNTH_BUILD_SUMMARY_H

#include "algorithms/search/goal.h"

/* The searches for one collective. Where it has roots, the figures are those of the worst root. */
struct tutti_build_result {
    int file_count;
    double latency_us;               /* of the best algorithm for small messages */
    double gb_per_s, bound_gb_per_s; /* of the best one for large messages, and its upper bound */
};

/* For the whole machine, or for a team, or for all the other groups that are wired alike. All zero
 * is empty. */
struct tutti_build_summary {
    int group_count;
    bool are_together; /* they are a team, and need not be alike */
    struct tutti_build_result results[TUTTI_COLLECTIVE_COUNT];
};

/* Adds what was saved for one group, which makes `group_count` groups that have had it. */
enum tutti_status tutti_build_summary_add(struct tutti_build_summary *summary,
                                          const struct tutti_winners *winners, int group_count,
                                          const struct tutti_cost_model *model,
                                          struct tutti_error *err);
/* Prints nothing if it is empty. */
void tutti_build_summary_print(const struct tutti_build_summary *summary, const char *name,
                               int rank_count);

#endif
