#include "runtime/lower/images.h"

#include "support/array.h"
#include "support/counters.h"
#include "support/random.h"

static bool moves_with_host(const struct tutti_placement *placement,
                            const struct tutti_lowering *lowering, int node, bool *is_checked)
{
    const struct tutti_shifts *shifts = placement->algorithm->shifts;
    for (int element = 0; element < shifts->order; element++) {
        int image = tutti_shifts_move(shifts, element, node);
        if ((lowering->endpoints && lowering->endpoints[image] != TUTTI_NONE) ||
            placement->nodes[image].endpoint !=
                tutti_shifts_move_rank(shifts, element, placement->nodes[node].endpoint))
            return false;
        is_checked[image] = true;
    }
    return true;
}

enum tutti_status tutti_images_check_hosts(const struct tutti_placement *placement,
                                           const struct tutti_lowering *lowering, bool *do_move,
                                           struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm = placement->algorithm;
    bool *is_checked = tutti_array_create(algorithm->topology->node_count, sizeof *is_checked);
    if (!is_checked)
        return tutti_fail_memory(err, "lowering an algorithm");
    *do_move = true;
    for (int step = 0; step < algorithm->step_count; step++)
        for (size_t i = 0; *do_move && i < algorithm->steps[step].send_count; i++) {
            int node = algorithm->steps[step].sends[i].destination;
            if (algorithm->topology->nodes[node].kind != TUTTI_NODE_RANK && !is_checked[node])
                *do_move = moves_with_host(placement, lowering, node, is_checked);
        }
    free(is_checked);
    return TUTTI_OK;
}

/* Whether each shift takes the ranks of a domain to those of one domain. `firsts` is by rank: the
 * first of its domain. */
static bool keeps_domains(const struct tutti_images *images, const int *firsts)
{
    const struct tutti_shifts *shifts = images->shifts;
    for (int axis = shifts->axis_count - 1, shift = 1; axis >= 0; shift *= shifts->orders[axis--])
        for (int rank = 0; shift < shifts->order && rank < shifts->topology->rank_count; rank++) {
            int domain = images->domains[tutti_shifts_move_rank(shifts, shift, rank)];
            if (images->domains[rank] >= 0 &&
                (domain < 0 ||
                 domain != images->domains[tutti_shifts_move_rank(shifts, shift, firsts[rank])]))
                return false;
        }
    return true;
}

static bool find_domains(struct tutti_images *images, const int *domains)
{
    int ranks = images->shifts->topology->rank_count;
    struct tutti_counters seen = {0}; /* by domain: its first rank, plus one */
    int *firsts = tutti_array_create(ranks, sizeof *firsts);
    images->domains = tutti_array_create(ranks, sizeof *images->domains);
    bool has_memory = firsts && images->domains;
    for (int rank = 0; has_memory && rank < ranks; rank++) {
        images->domains[rank] = domains[images->endpoints[rank]];
        uint32_t *first = tutti_counter_at(&seen, tutti_hash_add(0, images->domains[rank]));
        if ((has_memory = first != NULL))
            firsts[rank] = (int)(*first = *first ? *first : (uint32_t)rank + 1) - 1;
    }
    if (has_memory && !keeps_domains(images, firsts)) {
        free(images->domains);
        images->domains = NULL;
    }
    tutti_counters_free(&seen);
    free(firsts);
    return has_memory;
}

bool tutti_images_init(struct tutti_images *images, const struct tutti_placement *placement,
                       const struct tutti_lowering *lowering, int endpoint)
{
    const struct tutti_topology *topology = placement->algorithm->topology;
    int ranks = topology->rank_count, copies = TUTTI_MAX(lowering->copies.count, 1);
    *images = (struct tutti_images){
        .placement = placement,
        .shifts = placement->algorithm->shifts,
        .copy_count = copies,
        .endpoints = tutti_array_create((size_t)copies * ranks, sizeof *images->endpoints),
        .own_ranks = tutti_array_create(copies, sizeof *images->own_ranks),
        .part_count = 1,
    };
    if (!images->endpoints || !images->own_ranks)
        return false;
    for (int axis = 0; axis < TUTTI_MAX_AXES; axis++)
        images->parts[axis] = 1;
    for (int copy = 0, *placed = images->endpoints; copy < copies; copy++) {
        images->own_ranks[copy] = TUTTI_NONE;
        for (int rank = 0; rank < ranks; rank++, placed++) {
            *placed = copy                  ? lowering->copies.successors[placed[-ranks]]
                      : lowering->endpoints ? lowering->endpoints[topology->rank_nodes[rank]]
                                            : rank;
            if (*placed == endpoint)
                images->own_ranks[copy] = rank;
        }
    }
    return !lowering->domains || copies > 1 || find_domains(images, lowering->domains);
}

void tutti_images_free(struct tutti_images *images)
{
    free(images->endpoints);
    free(images->own_ranks);
    free(images->domains);
}

/* A divisor of the order needs no margin, and so is better up to twice as far. */
static int choose_parts(int order, uint64_t least)
{
    for (uint64_t parts = least; parts <= 2 * least && parts < (uint64_t)order; parts++)
        if (order % parts == 0)
            return (int)parts;
    return (int)TUTTI_MIN(2 * least, (uint64_t)order);
}

bool tutti_images_split(struct tutti_images *images, uint64_t factor)
{
    const int *orders = images->shifts->orders;
    int *parts = images->parts, longest = 0;
    if (images->part_count == images->shifts->order)
        return false;
    for (int axis = 1; axis < images->shifts->axis_count; axis++)
        if ((int64_t)orders[axis] * parts[longest] > (int64_t)orders[longest] * parts[axis])
            longest = axis;
    images->part_count /= parts[longest];
    parts[longest] = choose_parts(orders[longest], parts[longest] * TUTTI_MAX(factor, 2));
    images->part_count *= parts[longest];
    return true;
}

int tutti_images_part(const struct tutti_images *images, int element)
{
    const int *orders = images->shifts->orders;
    int part = 0;
    for (int axis = images->shifts->axis_count - 1; images->part_count > 1 && axis >= 0; axis--) {
        part = part * images->parts[axis] + element % orders[axis] % images->parts[axis];
        element /= orders[axis];
    }
    return part;
}

/* Where the parts divide an axis, a shift only renames them. Otherwise those images that wrap round
 * come from one part, and the rest from another. */
uint32_t tutti_images_margin(const struct tutti_images *images)
{
    uint32_t margin = images->copy_count;
    for (int axis = 0; axis < images->shifts->axis_count; axis++)
        margin *= images->shifts->orders[axis] % images->parts[axis] ? 2 : 1;
    return margin;
}

int tutti_images_element(const struct tutti_images *images, int rank)
{
    const struct tutti_shifts *shifts = images->shifts;
    int own = images->own_ranks[images->copy];
    if (own == TUTTI_NONE || shifts->rank_orbits[own] != shifts->rank_orbits[rank])
        return TUTTI_NONE;
    return tutti_shifts_subtract(shifts, shifts->rank_elements[own], shifts->rank_elements[rank]);
}

int tutti_images_endpoint(const struct tutti_images *images, int rank)
{
    return images->endpoints[(size_t)images->copy * images->shifts->topology->rank_count + rank];
}

struct tutti_connector tutti_images_connector(const struct tutti_images *images, int element,
                                              const struct tutti_connector *connector)
{
    struct tutti_connector image = *connector;
    int *nodes[] = {&image.source_node, &image.source_nic, &image.destination_nic,
                    &image.destination_node};
    for (size_t i = 0; i < TUTTI_LENGTH(nodes); i++)
        if (*nodes[i] != TUTTI_NONE)
            *nodes[i] = tutti_shifts_move(images->shifts, element, *nodes[i]);
    image.peer = images->placement->nodes[image.destination_node].endpoint;
    image.path = tutti_placement_path(images->placement, &image);
    return image;
}

int tutti_images_block(const struct tutti_images *images, int element, bool is_input)
{
    const struct tutti_algorithm *algorithm = images->placement->algorithm;
    const struct tutti_collective_shape *shape = &tutti_collective_shapes[algorithm->collective];
    if (!(is_input ? shape->input : shape->output).has_block_per_rank)
        return 0;
    struct tutti_block block = tutti_collective_block(
        algorithm->collective, algorithm->topology->rank_count, 0,
        tutti_representative_image(algorithm, images->representative, element).block);
    return tutti_images_endpoint(images, is_input ? block.input : block.output);
}

uint32_t tutti_images_chunk(const struct tutti_images *images, int element)
{
    const struct tutti_algorithm *algorithm = images->placement->algorithm;
    return images->copy * algorithm->chunks +
           tutti_representative_image(algorithm, images->representative, element).index;
}
