/* Sends between ranks, before there is a topology to route them on. */
#ifndef TUTTI_SYNTH_CONVERT_UNROUTED_H
#define TUTTI_SYNTH_CONVERT_UNROUTED_H

#include "ir/algorithm.h"

struct tutti_unrouted_send {
    int step, chunk, from, to;
    enum tutti_send_op op;
};

struct tutti_unrouted_algorithm {
    const char *name;
    enum tutti_collective collective;
    int ranks, root, chunks;
    struct json_t *provenance;           /* its own; NULL stands for a failed allocation */
    const struct tutti_block_list *list; /* for TUTTI_CUSTOM */
    struct tutti_unrouted_send *transfers;
    size_t count, capacity;
};

enum tutti_status tutti_unrouted_algorithm_add(struct tutti_unrouted_algorithm *unrouted,
                                               struct tutti_unrouted_send transfer,
                                               struct tutti_error *err);
void tutti_unrouted_algorithm_free(struct tutti_unrouted_algorithm *unrouted);

/* A finished algorithm. With `topology` NULL, each pair that talks gets a direct link. */
enum tutti_status tutti_unrouted_algorithm_route(const struct tutti_unrouted_algorithm *unrouted,
                                                 const struct tutti_topology *topology,
                                                 struct tutti_algorithm **out,
                                                 struct tutti_error *err);

#endif
