#include "synth/build/root_classes.h"

#include <math.h>
#include <string.h>

#include "algorithms/store/image.h"
#include "encoders/exact/symmetry.h"
#include "ir/claims.h"
#include "support/array.h"
#include "support/random.h"
#include "support/sets.h"

/* nauty sees only the kinds of nodes and the bandwidths, so the rest goes into the colours. */
static void colour_nodes(const struct tutti_topology *topology, uint64_t *colours)
{
    for (int i = 0; i < topology->node_count; i++) {
        const struct tutti_node *node = &topology->nodes[i];
        colours[i] = tutti_hash_add(node->role, node->no_p2p + 2 * node->no_gpudirect +
                                                    4 * (node->host != NULL));
    }
    for (int i = 0; i < topology->link_count; i++) {
        const struct tutti_link *link = &topology->links[i];
        uint64_t hash = tutti_hash_add(link->kind, llround(link->latency_us * 1e3));
        colours[link->from] += hash;
        colours[link->to] += tutti_mix(hash);
    }
}

/* Drops the generators that change what colours cannot express, such as who owns a relay. */
static enum tutti_status keep_exact(const struct tutti_topology *topology,
                                    struct tutti_group *generators, struct tutti_error *err)
{
    int kept = 0;
    for (int i = 0; i < generators->count; i++) {
        const int *element = tutti_group_element(generators, i);
        enum tutti_status status = tutti_image_check_wiring(topology, element, err);
        if (status == TUTTI_OK)
            memmove(tutti_group_element(generators, kept++), element,
                    generators->degree * sizeof *element);
        else if (status != TUTTI_ERR_INVALID)
            return status;
    }
    generators->count = kept;
    return TUTTI_OK;
}

/* Returns the number of times that two classes became one. */
static int join_classes(const int *element, int ranks, int *classes)
{
    int joined = 0;
    for (int rank = 0; rank < ranks; rank++) {
        joined += tutti_sets_find(classes, rank) != tutti_sets_find(classes, element[rank]);
        tutti_sets_join(classes, rank, element[rank]);
    }
    return joined;
}

/* nauty gives about as many generators as there are ranks, which would swell the index. A product
 * of a random half of them leaves any proper subgroup at least every other time, so a few such
 * products give the same classes. */
static enum tutti_status choose_products(const struct tutti_group *generators, int ranks, int *work,
                                         struct tutti_group *products, struct tutti_error *err)
{
    int *classes = work, *product = work + ranks, missing = 0;
    tutti_sets_reset(classes, ranks);
    for (int i = 0; i < generators->count; i++)
        missing += join_classes(tutti_group_element(generators, i), ranks, classes);
    tutti_sets_reset(classes, ranks);
    tutti_sets_reset(product, products->degree);
    for (struct tutti_random random = {0}; missing > 0;) {
        for (int i = 0; i < generators->count; i++) {
            bool is_factor = tutti_random_below(&random, 2);
            for (int node = 0; is_factor && node < products->degree; node++)
                product[node] = tutti_group_element(generators, i)[product[node]];
        }
        int joined = join_classes(product, ranks, classes);
        if (joined > 0)
            TUTTI_TRY(tutti_group_add(products, product, err));
        missing -= joined;
    }
    return TUTTI_OK;
}

enum tutti_status tutti_root_classes_find(const struct tutti_topology *topology,
                                          struct tutti_automorphisms **out, struct tutti_error *err)
{
    int ranks = topology->rank_count, nodes = topology->node_count;
    *out = NULL;
    if (topology->rank_nodes[ranks - 1] != ranks - 1)
        return TUTTI_OK;
    struct tutti_group generators = {0}, products = {.degree = nodes};
    uint64_t *colours = tutti_array_create(nodes, sizeof *colours);
    int *work = tutti_array_create(ranks + nodes, sizeof *work);
    enum tutti_status status =
        colours && work ? TUTTI_OK : tutti_fail_memory(err, "finding equivalent roots");
    if (status == TUTTI_OK) {
        colour_nodes(topology, colours);
        status = tutti_symmetry_find_in_wiring(topology, colours, &generators, err);
    }
    if (status == TUTTI_OK)
        status = keep_exact(topology, &generators, err);
    if (status == TUTTI_OK)
        status = choose_products(&generators, ranks, work, &products, err);
    if (status == TUTTI_OK && products.count > 0)
        status =
            tutti_automorphisms_create(products.images, products.count, ranks, nodes, out, err);
    free(generators.images);
    free(products.images);
    free(colours);
    free(work);
    return status;
}

enum tutti_status tutti_winners_move_root(const struct tutti_winners *winners,
                                          const struct tutti_automorphisms *automorphisms, int root,
                                          struct tutti_winners *out, struct tutti_error *err)
{
    *out = (struct tutti_winners){tutti_array_create(winners->count, sizeof *out->winners), 0};
    if (!out->winners)
        return tutti_fail_memory(err, "moving a root");
    for (; out->count < winners->count; out->count++) {
        const struct tutti_size_winner *winner = &winners->winners[out->count];
        out->winners[out->count].from_bytes = winner->from_bytes;
        TUTTI_TRY(tutti_automorphisms_move_root(automorphisms, winner->algorithm, root,
                                                &out->winners[out->count].algorithm, err));
    }
    return TUTTI_OK;
}
