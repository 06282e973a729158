/* Lowering a symmetric algorithm without expanding it. A representative is drafted once, with the
 * file's ranks as its endpoints. Each of its tasks on a rank of this endpoint's orbit is a task of
 * this endpoint in exactly one image, and the draft keeps it as that. Both ends of a connection
 * still see its transfers in one order, that of the representative. */
#ifndef TUTTI_RUNTIME_LOWER_IMAGES_H
#define TUTTI_RUNTIME_LOWER_IMAGES_H

#include "ir/orbits.h"
#include "runtime/lower/placement.h"

struct tutti_images {
    const struct tutti_placement *placement; /* whose endpoints are the file's ranks */
    const struct tutti_shifts *shifts;
    int copy_count;
    int *endpoints; /* [copy * rank_count + rank] */
    int *own_ranks; /* by copy: the one that this endpoint runs, or TUTTI_NONE for an agent */
    int *domains;   /* by rank, or NULL if the shifts do not keep them */
    /* Images go to different passes by their distance along each axis, modulo these. */
    int parts[TUTTI_MAX_AXES], part_count;
    int copy, representative; /* that are being drafted */
};

/* Finds whether every relay and aggregator that the sends use moves with the rank that hosts it.
 * If not, the endpoints' programs are no images of each other. */
enum tutti_status tutti_images_check_hosts(const struct tutti_placement *placement,
                                           const struct tutti_lowering *lowering, bool *do_move,
                                           struct tutti_error *err);

/* False when memory ran out. Free it in either case. */
bool tutti_images_init(struct tutti_images *images, const struct tutti_placement *placement,
                       const struct tutti_lowering *lowering, int endpoint);
void tutti_images_free(struct tutti_images *images);

/* Makes about `factor` times as many parts. False if each image already has its own. */
bool tutti_images_split(struct tutti_images *images, uint64_t factor);
int tutti_images_part(const struct tutti_images *images, int element);
/* The first copy's units on the connections from leaders, times this, bound those of all copies on
 * any connection. */
uint32_t tutti_images_margin(const struct tutti_images *images);

/* The element whose image puts this endpoint in the place of that rank, or TUTTI_NONE. */
int tutti_images_element(const struct tutti_images *images, int rank);
int tutti_images_endpoint(const struct tutti_images *images, int rank);
/* The image of an outgoing connector. Its peer is still a rank of the file. */
struct tutti_connector tutti_images_connector(const struct tutti_images *images, int element,
                                              const struct tutti_connector *connector);
/* The position of the image's block in the caller's input or output. */
int tutti_images_block(const struct tutti_images *images, int element, bool is_input);
/* The position of the image in its block. */
uint32_t tutti_images_chunk(const struct tutti_images *images, int element);

#endif
