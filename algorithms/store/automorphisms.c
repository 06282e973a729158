#include "algorithms/store/automorphisms.h"

#include <string.h>

#include "algorithms/store/image.h"
#include "support/array.h"
#include "support/json.h"
#include "support/random.h"
#include "support/sets.h"

static const int *generator(const struct tutti_automorphisms *group, int number)
{
    return group->images + (size_t)number * group->node_count;
}

/* `seen` is by node, and holds one more than the last generator that had it as an image. */
static enum tutti_status find_classes(struct tutti_automorphisms *group, int *seen,
                                      struct tutti_error *err)
{
    tutti_sets_reset(group->classes, group->rank_count);
    for (int i = 0; i < group->count; i++)
        for (int node = 0; node < group->node_count; node++) {
            int image = generator(group, i)[node];
            if (image < 0 || image >= group->node_count || seen[image] > i ||
                (image < group->rank_count) != (node < group->rank_count))
                return tutti_fail(err, TUTTI_ERR_INPUT,
                                  "an automorphism must permute the ranks, and the other nodes");
            seen[image] = i + 1;
            group->hash = tutti_hash_add(group->hash, image);
            if (node < group->rank_count)
                tutti_sets_join(group->classes, node, image);
        }
    for (int rank = 0; rank < group->rank_count; rank++)
        group->classes[rank] = tutti_sets_find(group->classes, rank);
    return TUTTI_OK;
}

enum tutti_status tutti_automorphisms_create(const int *images, int count, int rank_count,
                                             int node_count, struct tutti_automorphisms **out,
                                             struct tutti_error *err)
{
    if (count < 1 || node_count < rank_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "an automorphism must give every rank an image");
    size_t length = (size_t)count * node_count;
    struct tutti_automorphisms *group = malloc(sizeof *group + (length + rank_count) * sizeof(int));
    int *seen = tutti_array_create(node_count, sizeof *seen);
    enum tutti_status status =
        group && seen ? TUTTI_OK : tutti_fail_memory(err, "listing automorphisms");
    if (status == TUTTI_OK) {
        int *pool = (int *)(group + 1);
        *group = (struct tutti_automorphisms){count, rank_count,    node_count,
                                              pool,  pool + length, .references = 1};
        memcpy(group->images, images, length * sizeof *images);
        status = find_classes(group, seen, err);
    }
    free(seen);
    if (status == TUTTI_OK)
        *out = group;
    else
        free(group);
    return status;
}

struct tutti_automorphisms *tutti_automorphisms_retain(const struct tutti_automorphisms *group)
{
    struct tutti_automorphisms *shared = (struct tutti_automorphisms *)group;
    if (shared)
        atomic_fetch_add(&shared->references, 1);
    return shared;
}

void tutti_automorphisms_release(struct tutti_automorphisms *group)
{
    if (group && atomic_fetch_sub(&group->references, 1) == 1)
        free(group);
}

json_t *tutti_automorphisms_to_json(const struct tutti_automorphisms *group)
{
    json_t *json = json_array();
    for (int i = 0; i < group->count; i++) {
        json_t *images = json_array();
        for (int node = 0; node < group->node_count; node++)
            tutti_json_append(&images, json_integer(generator(group, i)[node]));
        tutti_json_append(&json, images);
    }
    return json;
}

enum tutti_status tutti_automorphisms_from_json(const json_t *json, int rank_count,
                                                struct tutti_automorphisms **out,
                                                struct tutti_error *err)
{
    size_t count = json_array_size(json), nodes = json_array_size(json_array_get(json, 0));
    for (size_t i = 0; i < count; i++)
        if (json_array_size(json_array_get(json, i)) != nodes)
            return tutti_fail(err, TUTTI_ERR_INPUT, "automorphisms must be arrays of one length");
    int *images = tutti_array_create(count * nodes, sizeof *images);
    if (!images)
        return tutti_fail_memory(err, "reading automorphisms");
    for (size_t i = 0; i < count * nodes; i++) {
        const json_t *image = json_array_get(json_array_get(json, i / nodes), i % nodes);
        bool is_node = json_is_integer(image) && (uint64_t)json_integer_value(image) < nodes;
        images[i] = is_node ? (int)json_integer_value(image) : TUTTI_NONE;
    }
    enum tutti_status status =
        tutti_automorphisms_create(images, (int)count, rank_count, (int)nodes, out, err);
    free(images);
    return status;
}

static enum tutti_status check_size(const struct tutti_automorphisms *group,
                                    const struct tutti_topology *topology, struct tutti_error *err)
{
    if (group->node_count != topology->node_count || group->rank_count != topology->rank_count ||
        topology->rank_nodes[topology->rank_count - 1] != topology->rank_count - 1)
        return tutti_fail(err, TUTTI_ERR_INVALID, "the automorphisms are for other nodes");
    return TUTTI_OK;
}

enum tutti_status tutti_automorphisms_check(const struct tutti_automorphisms *group,
                                            const struct tutti_topology *topology,
                                            struct tutti_error *err)
{
    TUTTI_TRY(check_size(group, topology, err));
    for (int i = 0; i < group->count; i++)
        TUTTI_TRY(tutti_image_check_wiring(topology, generator(group, i), err));
    return TUTTI_OK;
}

/* How a breadth-first search over the ranks reached one. */
struct visit {
    int from, generator;
    bool is_reached;
};

/* Multiplies generators into `product`, so that it takes one rank to the other. */
static void carry(const struct tutti_automorphisms *group, int from, int to, struct visit *visits,
                  int *work, int *product)
{
    int *queue = work, queued = 0;
    visits[queue[queued++] = from].is_reached = true;
    for (int at = 0; at < queued; at++)
        for (int i = 0; i < group->count; i++) {
            int next = generator(group, i)[queue[at]];
            if (!visits[next].is_reached)
                visits[queue[queued++] = next] = (struct visit){queue[at], i, true};
        }
    tutti_sets_reset(product, group->node_count);
    for (int rank = to; rank != from; rank = visits[rank].from) {
        for (int node = 0; node < group->node_count; node++)
            work[node] = product[generator(group, visits[rank].generator)[node]];
        memcpy(product, work, group->node_count * sizeof *product);
    }
}

enum tutti_status tutti_automorphisms_move_root(const struct tutti_automorphisms *group,
                                                const struct tutti_algorithm *algorithm, int root,
                                                struct tutti_algorithm **out,
                                                struct tutti_error *err)
{
    TUTTI_TRY(check_size(group, algorithm->topology, err));
    if (!tutti_collective_has_root(algorithm->collective) ||
        group->classes[root] != group->classes[algorithm->root])
        return tutti_fail(err, TUTTI_ERR_INVALID, "no automorphism takes root %d to root %d",
                          algorithm->root, root);
    struct visit *visits = tutti_array_create(group->rank_count, sizeof *visits);
    int *product = tutti_array_create(2 * (size_t)group->node_count, sizeof *product);
    enum tutti_status status =
        visits && product ? TUTTI_OK : tutti_fail_memory(err, "moving a root");
    if (status == TUTTI_OK) {
        carry(group, algorithm->root, root, visits, product + group->node_count, product);
        status = tutti_image_create(algorithm, product, out, err);
    }
    free(visits);
    free(product);
    return status;
}
