/* Counts the chunks that one step puts on each link and limit. The time taken depends on the number
 * of sends, and not on the size of the machine. Of a symmetric algorithm it counts the images too,
 * but only on the slowest resource of each orbit. */
#ifndef TUTTI_IR_LINK_LOAD_H
#define TUTTI_IR_LINK_LOAD_H

#include "ir/algorithm.h"
#include "ir/hardware.h"
#include "ir/switch_tree.h"

struct tutti_link_load {
    int64_t *chunks; /* by resource; for a list of blocks, their weight (ir/chunks.h) */
    int *used;       /* the resources that carry any */
    int used_count;
    int *path; /* scratch: the links of one send */
    size_t path_capacity;
    struct tutti_crossings crossings; /* so one load serves only one symmetry */

    /* If the caller sets these two, `send_us` gets the latency of each of the step's sends. */
    const struct tutti_hardware *hardware;
    double *send_us;
};

enum tutti_status tutti_link_load_init(struct tutti_link_load *load,
                                       const struct tutti_topology *topology,
                                       struct tutti_error *err);
void tutti_link_load_free(struct tutti_link_load *load);

/* Replaces the counts with those of one step. TUTTI_ERR_INVALID if a send has no link. */
enum tutti_status tutti_link_load_measure(struct tutti_link_load *load,
                                          const struct tutti_algorithm *algorithm, int step,
                                          struct tutti_error *err);

#endif
