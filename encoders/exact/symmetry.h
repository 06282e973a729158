/* The automorphisms of a topology, and small groups of them. */
#ifndef TUTTI_ENCODERS_EXACT_SYMMETRY_H
#define TUTTI_ENCODERS_EXACT_SYMMETRY_H

#include "ir/routes.h"

/* Permutations of the nodes and then the limits: either generators, or all of a group's elements
 * with the identity first. */
struct tutti_group {
    int *images;
    int count, degree;
    size_t capacity;
};

/* Finds generators of the automorphisms that preserve the kinds and `colours` of nodes, the
 * bandwidths, the limits and the routes. Resources that are not `in_use` are ignored, and have no
 * images. */
enum tutti_status tutti_symmetry_find(const struct tutti_routes *routes, const bool *in_use,
                                      const uint64_t *colours, struct tutti_group *generators,
                                      struct tutti_error *err);

/* The same for all resources of a topology of any size, whatever the routes. */
enum tutti_status tutti_symmetry_find_in_wiring(const struct tutti_topology *topology,
                                                const uint64_t *colours,
                                                struct tutti_group *generators,
                                                struct tutti_error *err);

/* Lists the group that the generators generate, or nothing if it has more than `max_order`
 * elements. */
enum tutti_status tutti_group_close(const struct tutti_group *generators, int max_order,
                                    struct tutti_group *group, struct tutti_error *err);

enum tutti_status tutti_group_add(struct tutti_group *group, const int *element,
                                  struct tutti_error *err);

static inline int *tutti_group_element(const struct tutti_group *group, int index)
{
    return group->images + (size_t)index * group->degree;
}

int tutti_symmetry_map_resource(const struct tutti_topology *topology, const int *element,
                                int resource);
/* Returns TUTTI_NONE if the image is not one of the routes. */
int tutti_symmetry_map_route(const struct tutti_routes *routes, const int *element, int route);

#endif
