/* Choosing among the results of several searches. */
#ifndef TUTTI_SYNTH_BUILD_RANKING_H
#define TUTTI_SYNTH_BUILD_RANKING_H

#include "algorithms/search/goal.h"

struct tutti_ranked {
    size_t position;
    double from_bytes;
};

/* Each of `count` rivals has `parts` consecutive costs, of which the slowest counts. Lists, by
 * ascending size, those that are the fastest at some size, and then the cheapest, as a search does.
 * The first of equals wins. `ranked` has room for `count`. Returns their number. */
size_t tutti_rank_by_size(const struct tutti_cost *costs, size_t count, int parts,
                          const struct tutti_cost_model *model, struct tutti_ranked *ranked);

/* Keeps in `winners` the best of its algorithms and those of `more`, which it takes. Clear both
 * afterwards. */
enum tutti_status tutti_winners_merge(struct tutti_winners *winners, struct tutti_winners *more,
                                      const struct tutti_cost_model *model,
                                      struct tutti_error *err);

#endif
