/* The bound that the columns engine finds, without its algorithms. */
#ifndef TUTTI_ALGORITHMS_COLUMNS_COLUMNS_H
#define TUTTI_ALGORITHMS_COLUMNS_COLUMNS_H

#include "algorithms/engine.h"

/* Raises the bound of a list of blocks by prices on the links and limits. */
enum tutti_status tutti_columns_raise_bound(const struct tutti_problem *problem,
                                            const struct tutti_budget *budget, int64_t effort,
                                            struct tutti_cost_bound *bound,
                                            struct tutti_error *err);

#endif
