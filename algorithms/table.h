/* The table of engines. Each is defined beside its code, with its name and properties. Those that
 * need a solver cannot be linked here, and join through struct tutti_solvers. */
#ifndef TUTTI_ALGORITHMS_TABLE_H
#define TUTTI_ALGORITHMS_TABLE_H

#include "algorithms/engine.h"

/* The search tries engines in this order, and keeps the first of equally good algorithms. The table
 * is a macro so that classic.c can take the classics alone: a program that only uses those then
 * links no other engine. */
#define TUTTI_ENGINE_TABLE(OTHER, CLASSIC) \
    OTHER(tutti_engine_greedy)             \
    OTHER(tutti_engine_breadth_first)      \
    OTHER(tutti_engine_packing)            \
    OTHER(tutti_engine_paths)              \
    OTHER(tutti_engine_columns)            \
    OTHER(tutti_engine_exchange)           \
    OTHER(tutti_engine_spanning)           \
    OTHER(tutti_engine_tree_pairs)         \
    CLASSIC(tutti_engine_ring)             \
    CLASSIC(tutti_engine_rings)            \
    CLASSIC(tutti_engine_tree)             \
    CLASSIC(tutti_engine_trees)            \
    CLASSIC(tutti_engine_halving_doubling) \
    CLASSIC(tutti_engine_doubling)         \
    CLASSIC(tutti_engine_direct)           \
    CLASSIC(tutti_engine_one_shot)         \
    CLASSIC(tutti_engine_two_stage)        \
    CLASSIC(tutti_engine_three_stage)      \
    CLASSIC(tutti_engine_rails)            \
    CLASSIC(tutti_engine_rail_trees)       \
    CLASSIC(tutti_engine_global_tree)      \
    CLASSIC(tutti_engine_hybrid)

#define TUTTI_DECLARE_ENGINE(engine) extern const struct tutti_engine engine;
TUTTI_ENGINE_TABLE(TUTTI_DECLARE_ENGINE, TUTTI_DECLARE_ENGINE)

/* For arrays that are made from the table. */
#define TUTTI_LIST_ENGINE(engine) &(engine),
#define TUTTI_SKIP_ENGINE(engine)

#endif
