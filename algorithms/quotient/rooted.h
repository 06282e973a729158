/* Trees from one root. They have no symmetry, which only supplies their routes, so loads are
 * counted on each link and limit. A tree takes the first arcs that have room, those within hosts
 * first. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_ROOTED_H
#define TUTTI_ALGORITHMS_QUOTIENT_ROOTED_H

#include "algorithms/problem.h"
#include "algorithms/quotient/tree.h"

struct tutti_rooted_task {
    const struct tutti_orbit_arcs *arcs; /* those of a reduction if data flows to the root */
    enum tutti_collective collective;
    int root;
    const struct tutti_budget *budget;
};

/* A broadcast or a reduce with a tree for each chunk, in which no resource takes more than
 * `rounds`. *out is NULL if some tree finds no room, or the budget is spent. */
enum tutti_status tutti_rooted_pack(const struct tutti_rooted_task *task, int chunks, double rounds,
                                    struct tutti_algorithm **out, struct tutti_error *err);
/* A scatter or a gather. There is a tree for each neighbour by which the root's data may start, and
 * a block follows the one whose path is least loaded. *out is NULL if the sends are too many. */
enum tutti_status tutti_rooted_spread(const struct tutti_rooted_task *task,
                                      struct tutti_algorithm **out, struct tutti_error *err);

/* For this folder. Of the trees it reads only their arcs and branches. In a scatter or a gather,
 * `ends` has for each rank the tree and the branch at which its path ends. */
struct tutti_path_end {
    int tree, branch;
};
enum tutti_status tutti_rooted_emit(const struct tutti_rooted_task *task,
                                    const struct tutti_orbit_tree *trees, int tree_count,
                                    const struct tutti_path_end *ends, struct tutti_algorithm **out,
                                    struct tutti_error *err);

#endif
