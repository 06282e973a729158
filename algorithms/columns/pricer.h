/* Finds a cheap column for a block at the present prices. */
#ifndef TUTTI_ALGORITHMS_COLUMNS_PRICER_H
#define TUTTI_ALGORITHMS_COLUMNS_PRICER_H

#include "algorithms/columns/steiner.h"
#include "algorithms/flows/paths.h"

struct tutti_pricer {
    struct tutti_paths paths;
    struct tutti_steiner steiner;
    struct tutti_column_draft draft; /* the column found; it has no sends if there is none */
    /* The last block. The next reuses its search if both are paths from one rank, so set this to
     * NULL when the limit on steps changes. */
    const struct tutti_listed_block *last;
};

/* Close it even after a failure. */
enum tutti_status tutti_pricer_open(struct tutti_pricer *pricer, const struct tutti_routes *routes,
                                    const double *prices, uint64_t seed, struct tutti_error *err);
void tutti_pricer_close(struct tutti_pricer *pricer);
/* Blocks must come in the order of tutti_block_list_order(). */
enum tutti_status tutti_pricer_find(struct tutti_pricer *pricer,
                                    const struct tutti_listed_block *block, int max_steps,
                                    struct tutti_error *err);

#endif
