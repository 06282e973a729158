/* What a permutation of the nodes makes of a topology and of a rooted algorithm. `nodes` gives each
 * node its image. The ranks must be the first nodes, and have ranks as their images. */
#ifndef TUTTI_ALGORITHMS_STORE_IMAGE_H
#define TUTTI_ALGORITHMS_STORE_IMAGE_H

#include "ir/algorithm.h"

/* TUTTI_ERR_INVALID unless it keeps all on which an algorithm's validity and cost depend: the kinds
 * and owners of nodes, who shares a host, the links and the limits. */
enum tutti_status tutti_image_check_wiring(const struct tutti_topology *topology, const int *nodes,
                                           struct tutti_error *err);

/* Checks the wiring first. The image keeps the name, and has the images of the claims. It declares
 * no summation tree, and has not been verified. */
enum tutti_status tutti_image_create(const struct tutti_algorithm *algorithm, const int *nodes,
                                     struct tutti_algorithm **out, struct tutti_error *err);

#endif
