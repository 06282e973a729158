/* Extends a shift of the ranks to the switches, relays and aggregators between them. It goes
 * outward from the ranks, and takes each node to the one whose nearer neighbours are the images of
 * its own. Names play no part. */
#ifndef TUTTI_ALGORITHMS_QUOTIENT_EXTENSION_H
#define TUTTI_ALGORITHMS_QUOTIENT_EXTENSION_H

#include "algorithms/quotient/policy.h"
#include "ir/topology.h"

/* A shift adds one to the digit number / stride % order, and carries nothing. */
struct tutti_rank_digit {
    int stride, order;
};

/* The nodes by their distance from the ranks, along links in either direction. */
struct tutti_layers {
    const struct tutti_topology *topology;
    int *ranks;        /* by the numbers that shifts act on, which are at first the ranks' own */
    int *nodes, count; /* nearest first */
    struct tutti_layer_place {
        int position, layer; /* TUTTI_NONE for a node that is joined to no rank */
        int rank;            /* a nearest one */
        int inner_links;     /* to and from the layer before */
    } * places;              /* by node */
    struct tutti_preimage {
        int node;
        bool is_set, is_sure;
    } * preimages; /* by node; scratch space */
};

/* Where a shift does not keep the wiring. */
struct tutti_shift_faults {
    int count; /* of nodes and links that have no image */
    bool changes_bandwidth;
    int ranks[TUTTI_QUOTIENT_MAX_SUSPECTS], rank_count; /* near the first of them */
};

/* False when memory ran out. Free them even then. */
bool tutti_layers_init(struct tutti_layers *layers, const struct tutti_topology *topology);
void tutti_layers_free(struct tutti_layers *layers);

/* Fills in `images`, by node, with a permutation whose order divides the digit's. Nodes that lack a
 * counterpart stay in place. Returns false as soon as there are more than `most_faults`. */
bool tutti_layers_extend_shift(const struct tutti_layers *layers, struct tutti_rank_digit digit,
                               int most_faults, int *images, struct tutti_shift_faults *faults);

#endif
