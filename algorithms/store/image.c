#include "algorithms/store/image.h"

#include "ir/claims.h"
#include "ir/hosts.h"
#include "support/array.h"

struct image {
    const struct tutti_topology *topology;
    const int *nodes;
    int *resources; /* each one's image */
    bool *is_taken; /* by limit: it is the image of another */
    int *via;
};

static bool are_alike(const struct image *image, int node)
{
    const struct tutti_node *a = &image->topology->nodes[node];
    const struct tutti_node *b = &image->topology->nodes[image->nodes[node]];
    return a->kind == b->kind && a->role == b->role && a->no_p2p == b->no_p2p &&
           a->no_gpudirect == b->no_gpudirect && !a->host == !b->host &&
           b->owner == (a->owner == TUTTI_NONE ? TUTTI_NONE : image->nodes[a->owner]);
}

/* A permutation that takes each host into one host cannot merge two, since some power of it is the
 * identity. */
static bool keeps_host(const struct image *image, int node)
{
    const struct tutti_node *nodes = image->topology->nodes;
    int other = node - 1;
    while (nodes[node].host && other >= 0 &&
           !tutti_nodes_have_same_host(&nodes[other], &nodes[node]))
        other--;
    return !nodes[node].host || other < 0 ||
           tutti_nodes_have_same_host(&nodes[image->nodes[other]], &nodes[image->nodes[node]]);
}

static int map_link(const struct image *image, const struct tutti_link *link)
{
    int found =
        tutti_topology_find_link(image->topology, image->nodes[link->from], image->nodes[link->to]);
    const struct tutti_link *other = found == TUTTI_NONE ? NULL : &image->topology->links[found];
    return other && other->kb_per_s == link->kb_per_s && other->kind == link->kind &&
                   other->latency_us == link->latency_us
               ? found
               : TUTTI_NONE;
}

static bool counts_towards(const struct tutti_topology *topology, int link, int limit)
{
    for (int at = topology->limit_start[link]; at < topology->limit_start[link + 1]; at++)
        if (topology->link_limits[at] == limit)
            return true;
    return false;
}

static int map_limit(const struct image *image, const struct tutti_limit *limit)
{
    const struct tutti_topology *topology = image->topology;
    if (limit->link_count == 0)
        return topology->link_count + (int)(limit - topology->limits);
    int first = image->resources[limit->links[0]];
    for (int at = topology->limit_start[first]; at < topology->limit_start[first + 1]; at++) {
        int other = topology->link_limits[at];
        bool is_same = !image->is_taken[other] &&
                       topology->limits[other].kb_per_s == limit->kb_per_s &&
                       topology->limits[other].link_count == limit->link_count;
        for (int i = 1; is_same && i < limit->link_count; i++)
            is_same = counts_towards(topology, image->resources[limit->links[i]], other);
        if (is_same) {
            image->is_taken[other] = true;
            return topology->link_count + other;
        }
    }
    return TUTTI_NONE;
}

/* Close the image even after a failure. */
static enum tutti_status open_image(struct image *image, struct tutti_error *err)
{
    const struct tutti_topology *topology = image->topology;
    image->resources = tutti_array_create(tutti_resource_count(topology), sizeof(int));
    image->is_taken = tutti_array_create(topology->limit_count, sizeof(bool));
    image->via = tutti_array_create(topology->node_count, sizeof(int));
    if (!image->resources || !image->is_taken || !image->via)
        return tutti_fail_memory(err, "permuting nodes");
    for (int node = 0; node < topology->node_count; node++)
        if (!are_alike(image, node) || !keeps_host(image, node))
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "an automorphism takes '%s' to the unlike '%s'",
                              topology->nodes[node].name, topology->nodes[image->nodes[node]].name);
    for (int i = 0; i < tutti_resource_count(topology); i++) {
        char text[256];
        image->resources[i] = i < topology->link_count
                                  ? map_link(image, &topology->links[i])
                                  : map_limit(image, &topology->limits[i - topology->link_count]);
        if (image->resources[i] == TUTTI_NONE)
            return tutti_fail(err, TUTTI_ERR_INVALID, "an automorphism does not keep %s",
                              tutti_resource_describe(topology, i, text, sizeof text));
    }
    return TUTTI_OK;
}

static void close_image(struct image *image)
{
    free(image->resources);
    free(image->is_taken);
    free(image->via);
}

enum tutti_status tutti_image_check_wiring(const struct tutti_topology *topology, const int *nodes,
                                           struct tutti_error *err)
{
    struct image image = {.topology = topology, .nodes = nodes};
    enum tutti_status status = open_image(&image, err);
    close_image(&image);
    return status;
}

static enum tutti_status map_sends(const struct image *image, const struct tutti_algorithm *from,
                                   struct tutti_algorithm *to, struct tutti_error *err)
{
    bool has_block_per_rank = !tutti_collective_is_one_block(from->collective);
    for (int step = 0; step < from->step_count; step++)
        for (size_t i = 0; i < from->steps[step].send_count; i++) {
            const struct tutti_send *send = &from->steps[step].sends[i];
            struct tutti_route route = {.source = image->nodes[send->source],
                                        .destination = image->nodes[send->destination],
                                        .via_count = send->via_count,
                                        .via = image->via};
            for (int hop = 0; hop < send->via_count; hop++)
                image->via[hop] = image->nodes[tutti_send_via(from, send)[hop]];
            int block = has_block_per_rank ? image->nodes[send->chunk / from->chunks] : 0;
            TUTTI_TRY(tutti_algorithm_add_send(to, step, send->op,
                                               block * from->chunks + send->chunk % from->chunks,
                                               &route, err));
        }
    return TUTTI_OK;
}

static enum tutti_status map_claims(const struct image *image, const struct tutti_claims *claims,
                                    struct tutti_algorithm *to, struct tutti_error *err)
{
    TUTTI_TRY(tutti_claims_attach(to, claims->engine, &claims->bounds, NULL, err));
    to->claims->scope = claims->scope;
    for (int i = 0; i < TUTTI_OPTIMUM_COUNT; i++)
        to->claims->solver_proofs[i] = claims->solver_proofs[i];
    struct tutti_step_bound *steps = &to->claims->bounds.steps;
    if (steps->steps > 0)
        *steps = (struct tutti_step_bound){steps->steps, image->nodes[steps->from],
                                           image->nodes[steps->to]};
    struct tutti_cost_bound *cost = &to->claims->bounds.cost;
    for (int i = 0; i < cost->cut_count; i++) {
        struct tutti_cut *cut = &cost->cuts[i];
        for (int at = 0; at < cut->node_count; at++)
            cut->nodes[at] = image->nodes[cut->nodes[at]];
        qsort(cut->nodes, cut->node_count, sizeof *cut->nodes, tutti_compare_ints);
    }
    for (int i = 0; cost->prices && i < tutti_resource_count(image->topology); i++)
        cost->prices[image->resources[i]] = claims->bounds.cost.prices[i];
    return TUTTI_OK;
}

enum tutti_status tutti_image_create(const struct tutti_algorithm *algorithm, const int *nodes,
                                     struct tutti_algorithm **out, struct tutti_error *err)
{
    struct image image = {.topology = algorithm->topology, .nodes = nodes};
    struct tutti_algorithm *moved = NULL;
    enum tutti_status status = open_image(&image, err);
    if (status == TUTTI_OK)
        status = tutti_algorithm_create(algorithm->name, algorithm->topology, algorithm->collective,
                                        nodes[algorithm->root], algorithm->chunks, &moved, err);
    if (status == TUTTI_OK)
        status = map_sends(&image, algorithm, moved, err);
    if (status == TUTTI_OK && algorithm->claims)
        status = map_claims(&image, algorithm->claims, moved, err);
    close_image(&image);
    return tutti_algorithm_deliver(status, moved, out, err);
}
