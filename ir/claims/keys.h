/* What files and messages call the parts of a claim. */
#ifndef TUTTI_IR_CLAIMS_KEYS_H
#define TUTTI_IR_CLAIMS_KEYS_H

#include "ir/claims.h"

#define TUTTI_BY_WITNESS "witness"

static const char *const tutti_optimum_keys[TUTTI_OPTIMUM_COUNT] = {
    [TUTTI_OPTIMUM_STEPS] = "steps",
    [TUTTI_OPTIMUM_COST] = "cost",
    [TUTTI_OPTIMUM_PARETO] = "pareto",
};

static const char *const tutti_rule_keys[] = {
    [TUTTI_ROUTES_WIDEST] = "widest",
    [TUTTI_ROUTES_SHORTEST] = "shortest",
    [TUTTI_ROUTES_ANY] = "any",
    [TUTTI_ROUTES_ANY_OVER_NETWORK] = "network",
};

static const char *const tutti_witness_keys[] = {
    [TUTTI_WITNESS_NONE] = "none",         [TUTTI_WITNESS_CUT] = "cut",
    [TUTTI_WITNESS_CUTS] = "cuts",         [TUTTI_WITNESS_PATHS] = "paths",
    [TUTTI_WITNESS_SPANNING] = "spanning",
};

static const char *const tutti_optimum_phrases[TUTTI_OPTIMUM_COUNT] = {
    [TUTTI_OPTIMUM_STEPS] = "fewest steps",
    [TUTTI_OPTIMUM_COST] = "least pipelined cost",
    [TUTTI_OPTIMUM_PARETO] = "Pareto-optimal in steps and R/C",
};

#endif
