/* A symmetric algorithm stores the sends of one chunk for each orbit, its representative. The other
 * chunks take the images of those sends, in the same steps. A send's `chunk` then numbers the
 * representatives: the chunks of the leaders' blocks in order, or the first chunks / order of an
 * allreduce.
 *
 * The verifier, the costs, the files and the lowering understand that. Any other code that reads
 * sends must expand the algorithm first. */
#ifndef TUTTI_IR_ORBITS_H
#define TUTTI_IR_ORBITS_H

#include "ir/algorithm.h"
#include "ir/shifts.h"

struct tutti_chunk_position {
    int64_t block;
    int index; /* within the block */
};

/* Where an element takes a representative. */
struct tutti_chunk_position tutti_representative_image(const struct tutti_algorithm *algorithm,
                                                       int representative, int element);

/* The sends that it stands for, whether or not it is symmetric. */
int64_t tutti_algorithm_all_sends(const struct tutti_algorithm *algorithm);

/* Makes a copy of a symmetric algorithm's name and steps, with every send listed. Past the limits
 * on those, it fails at once with TUTTI_ERR_INPUT. */
enum tutti_status tutti_algorithm_create_expanded(const struct tutti_algorithm *algorithm,
                                                  struct tutti_algorithm **out,
                                                  struct tutti_error *err);
/* Replaces an algorithm, if it is symmetric, by that copy, which takes over its claims and
 * provenance. After a failure it is unchanged. */
enum tutti_status tutti_algorithm_expand(struct tutti_algorithm **algorithm,
                                         struct tutti_error *err);

#endif
