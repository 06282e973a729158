/* Permutations of a topology's nodes that keep its wiring. With them, an algorithm for one root
 * serves every root to which they can carry that one. Those roots are its class. */
#ifndef TUTTI_ALGORITHMS_STORE_AUTOMORPHISMS_H
#define TUTTI_ALGORITHMS_STORE_AUTOMORPHISMS_H

#include "ir/algorithm.h"

/* It is shared by reference count, and never changes. The ranks are the first nodes. */
struct tutti_automorphisms {
    int count, rank_count, node_count;
    int *images;  /* by generator, then by node */
    int *classes; /* by rank: the lowest rank of its class */
    uint64_t hash;
    atomic_int references;
};

/* Copies `images`. It checks only that each generator permutes the ranks and the other nodes. */
enum tutti_status tutti_automorphisms_create(const int *images, int count, int rank_count,
                                             int node_count, struct tutti_automorphisms **out,
                                             struct tutti_error *err);
/* These three accept NULL, under which each root is a class of its own. */
struct tutti_automorphisms *tutti_automorphisms_retain(const struct tutti_automorphisms *group);
void tutti_automorphisms_release(struct tutti_automorphisms *group);

static inline int tutti_automorphisms_class(const struct tutti_automorphisms *group, int rank)
{
    return group ? group->classes[rank] : rank;
}

/* As an array of generators, each an array of images. NULL when memory ran out. */
struct json_t *tutti_automorphisms_to_json(const struct tutti_automorphisms *group);
enum tutti_status tutti_automorphisms_from_json(const struct json_t *json, int rank_count,
                                                struct tutti_automorphisms **out,
                                                struct tutti_error *err);

/* TUTTI_ERR_INVALID unless every generator keeps the wiring. */
enum tutti_status tutti_automorphisms_check(const struct tutti_automorphisms *group,
                                            const struct tutti_topology *topology,
                                            struct tutti_error *err);

/* The image of a rooted algorithm that has `root`, which must be in the class of its own. */
enum tutti_status tutti_automorphisms_move_root(const struct tutti_automorphisms *group,
                                                const struct tutti_algorithm *algorithm, int root,
                                                struct tutti_algorithm **out,
                                                struct tutti_error *err);

#endif
