/* A schedule of sends on a topology: what is synthesized, stored, verified and run. */
#ifndef TUTTI_IR_ALGORITHM_H
#define TUTTI_IR_ALGORITHM_H

#include "ir/collective.h"
#include "ir/routes.h"
#include "ir/topology.h"

enum tutti_send_op { TUTTI_SEND_COPY, TUTTI_SEND_REDUCE };

struct tutti_send {
    int chunk;
    int source, destination; /* nodes */
    uint32_t via_start;      /* into the algorithm's `via` */
    uint16_t via_count;
    uint8_t op; /* enum tutti_send_op */
};

/* The sends of a step are independent of each other: each reads what its source held before the
 * step. A round is the time that one chunk takes on a link of the topology's unit bandwidth. */
struct tutti_step {
    int64_t rounds;
    struct tutti_send *sends;
    size_t send_count, send_capacity;
};

struct tutti_algorithm {
    char *name;
    struct tutti_topology *topology;
    enum tutti_collective collective;
    int root;   /* a rank; 0 where the collective has none */
    int chunks; /* into which each block is cut; in a list, the largest */
    /* For TUTTI_CUSTOM, and otherwise NULL: its blocks, and by block the id of its first chunk,
     * with one more entry for the end. ir/chunks.h reads them. */
    struct tutti_block_list *list;
    int *first_chunks;
    /* If this is not NULL, the steps hold only representatives: see ir/orbits.h. */
    struct tutti_shifts *shifts;
    struct tutti_step *steps;
    int step_count;
    size_t send_count;               /* of all steps */
    struct tutti_claims *claims;     /* what is known of its optimality, or NULL */
    struct json_t *provenance;       /* where it came from, kept as the file has it; or NULL */
    struct tutti_sum_tree *sum_tree; /* which it declares that all its sums follow; or NULL */

    int *via; /* the nodes that sends pass through */
    size_t via_count, via_capacity, step_capacity;
    int64_t hop_count; /* of all sends, where there is a list */
};

/* Creates an algorithm with no steps. It retains the topology. */
enum tutti_status tutti_algorithm_create(const char *name, const struct tutti_topology *topology,
                                         enum tutti_collective collective, int root, int chunks,
                                         struct tutti_algorithm **out, struct tutti_error *err);
/* The same for a custom collective, which the function above refuses. It retains the list too. */
enum tutti_status tutti_algorithm_create_custom(const char *name,
                                                const struct tutti_topology *topology,
                                                const struct tutti_block_list *list, int chunks,
                                                struct tutti_algorithm **out,
                                                struct tutti_error *err);
/* The same for one whose sends will be representatives, on the symmetry's topology. It retains the
 * symmetry, whose order must divide the chunks of an allreduce. The collective has no root. */
enum tutti_status tutti_algorithm_create_symmetric(const char *name,
                                                   const struct tutti_shifts *shifts,
                                                   enum tutti_collective collective, int chunks,
                                                   struct tutti_algorithm **out,
                                                   struct tutti_error *err);
void tutti_algorithm_destroy(struct tutti_algorithm *algorithm);
enum tutti_status tutti_algorithm_rename(struct tutti_algorithm *algorithm, struct tutti_error *err,
                                         const char *format, ...) TUTTI_PRINTF(3);

/* Steps count from 0 and may be filled in any order. Uses only the route's ends and `via`. */
enum tutti_status tutti_algorithm_add_send(struct tutti_algorithm *algorithm, int step,
                                           enum tutti_send_op op, int chunk,
                                           const struct tutti_route *route,
                                           struct tutti_error *err);
/* Adds empty steps until there are that many. */
enum tutti_status tutti_algorithm_extend(struct tutti_algorithm *algorithm, int step_count,
                                         struct tutti_error *err);
void tutti_step_sort(struct tutti_step *step);
/* Drops empty steps, puts sends in a fixed order, and gives each step the fewest rounds it needs.
 */
enum tutti_status tutti_algorithm_finish(struct tutti_algorithm *algorithm,
                                         struct tutti_error *err);
/* The last call of a function that builds an algorithm. If `status` is TUTTI_OK it finishes the
 * algorithm and returns it in *out, and otherwise it destroys it. */
enum tutti_status tutti_algorithm_deliver(enum tutti_status status,
                                          struct tutti_algorithm *algorithm,
                                          struct tutti_algorithm **out, struct tutti_error *err);

/* One more than the highest chunk id, or representative. */
int tutti_algorithm_chunk_count(const struct tutti_algorithm *algorithm);
int64_t tutti_algorithm_rounds(const struct tutti_algorithm *algorithm);
/* Equal for algorithms that move the same data the same way. Indexes store it, so its value for a
 * given file can never change. */
uint64_t tutti_algorithm_fingerprint(const struct tutti_algorithm *algorithm);

static inline const int *tutti_send_via(const struct tutti_algorithm *algorithm,
                                        const struct tutti_send *send)
{
    return send->via_count ? algorithm->via + send->via_start : NULL;
}

/* The nodes of a send, from its source at 0 to its destination at via_count + 1. */
static inline int tutti_send_node(const struct tutti_algorithm *algorithm,
                                  const struct tutti_send *send, int position)
{
    if (position == 0)
        return send->source;
    return position > send->via_count ? send->destination
                                      : algorithm->via[send->via_start + position - 1];
}

static inline bool tutti_sends_share_route(const struct tutti_algorithm *algorithm,
                                           const struct tutti_send *a, const struct tutti_send *b)
{
    bool is_same = a->via_count == b->via_count;
    for (int position = 0; is_same && position <= a->via_count + 1; position++)
        is_same =
            tutti_send_node(algorithm, a, position) == tutti_send_node(algorithm, b, position);
    return is_same;
}

/* The send's route, for adding a send that goes the same way. It lists no resources. */
static inline struct tutti_route tutti_send_route(const struct tutti_algorithm *algorithm,
                                                  const struct tutti_send *send)
{
    return (struct tutti_route){.source = send->source,
                                .destination = send->destination,
                                .via_count = send->via_count,
                                .via = tutti_send_via(algorithm, send)};
}

#endif
