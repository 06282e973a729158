/* Tries the classics that are closest to the lead without some of their links. */
#ifndef TUTTI_ALGORITHMS_SEARCH_QUICK_PRUNING_H
#define TUTTI_ALGORITHMS_SEARCH_QUICK_PRUNING_H

#include "algorithms/search/search.h"

struct tutti_quick_pruning {
    int forms;      /* how many to prune, up to TUTTI_QUICK_PRUNED_FORMS */
    int64_t effort; /* for each */
    int octaves;    /* of the sizes that count, from one byte; up to TUTTI_QUICK_OCTAVES */
};

enum tutti_status tutti_search_prune_closest(struct tutti_search *search,
                                             const struct tutti_quick_pruning *pruning,
                                             struct tutti_error *err);

#endif
