#include "algorithms/quotient/extension.h"

#include <string.h>

#include "support/array.h"

static int degree(const struct tutti_topology *t, int node)
{
    return t->out_start[node + 1] - t->out_start[node] + t->in_start[node + 1] - t->in_start[node];
}

/* A node's links count from those that leave it on to those that enter it. */
static const struct tutti_link *link_at(const struct tutti_topology *t, int node, int i)
{
    int outs = t->out_start[node + 1] - t->out_start[node];
    return &t->links[i < outs ? t->out_links[t->out_start[node] + i]
                              : t->in_links[t->in_start[node] + i - outs]];
}

static int other_end(const struct tutti_link *link, int node)
{
    return link->from == node ? link->to : link->from;
}

bool tutti_layers_init(struct tutti_layers *layers, const struct tutti_topology *topology)
{
    *layers = (struct tutti_layers){
        .topology = topology,
        .ranks = tutti_array_create(topology->rank_count, sizeof *layers->ranks),
        .nodes = tutti_array_create(topology->node_count, sizeof *layers->nodes),
        .places = tutti_array_create(topology->node_count, sizeof *layers->places),
        .preimages = tutti_array_create(topology->node_count, sizeof *layers->preimages),
    };
    struct tutti_layer_place *places = layers->places;
    if (!layers->ranks || !layers->nodes || !places || !layers->preimages)
        return false;
    for (int node = 0; node < topology->node_count; node++) {
        int rank = topology->nodes[node].rank;
        places[node] =
            (struct tutti_layer_place){rank, rank == TUTTI_NONE ? TUTTI_NONE : 0, rank, 0};
        if (rank != TUTTI_NONE) {
            layers->ranks[rank] = rank;
            layers->nodes[layers->count++] = node;
        }
    }
    for (int position = 0; position < layers->count; position++) {
        int node = layers->nodes[position], layer = places[node].layer;
        for (int i = 0; i < degree(topology, node); i++) {
            int other = other_end(link_at(topology, node, i), node);
            if (places[other].layer == TUTTI_NONE) {
                places[other] =
                    (struct tutti_layer_place){layers->count, layer + 1, places[node].rank, 0};
                layers->nodes[layers->count++] = other;
            }
            places[other].inner_links += places[other].layer == layer + 1;
        }
    }
    return true;
}

void tutti_layers_free(struct tutti_layers *layers)
{
    free(layers->ranks);
    free(layers->nodes);
    free(layers->places);
    free(layers->preimages);
}

struct extension {
    const struct tutti_topology *topology;
    const struct tutti_layer_place *places;
    int *images;
    struct tutti_shift_faults *faults;
    int64_t visits_left;
};

/* The nodes that could stand for `node`: those on one side of `anchor`, which is a neighbour of it
 * or that neighbour's image. */
struct candidates {
    int node, anchor, outer;
    bool are_destinations, is_shifted;
};

static int shifted(const struct extension *e, const struct candidates *among, int node)
{
    return among->is_shifted ? e->images[node] : node;
}

/* Higher is better, and 0 means that it is another sort of node. Shared neighbours count most, then
 * having no others, and then the owner, which tells a CPU's buffers apart. */
static int likeness(struct extension *e, const struct candidates *among, int candidate)
{
    const struct tutti_topology *t = e->topology;
    const struct tutti_node *a = &t->nodes[among->node], *b = &t->nodes[candidate];
    struct tutti_layer_place place = e->places[among->node];
    e->visits_left--;
    if (a->kind != b->kind || a->role != b->role || e->places[candidate].layer != place.layer)
        return 0;
    int score = 1 + 2 * (place.inner_links == e->places[candidate].inner_links);
    if (a->owner != TUTTI_NONE && b->owner != TUTTI_NONE)
        score += shifted(e, among, t->rank_nodes[a->owner]) == t->rank_nodes[b->owner];
    e->visits_left -= degree(t, among->node);
    for (int i = 0; i < degree(t, among->node); i++) {
        const struct tutti_link *link = link_at(t, among->node, i);
        int other = other_end(link, among->node);
        if (e->places[other].layer >= place.layer)
            continue;
        other = shifted(e, among, other);
        int image = link->from == among->node ? tutti_topology_find_link(t, candidate, other)
                                              : tutti_topology_find_link(t, other, candidate);
        score += 4 * (image != TUTTI_NONE && t->links[image].kind == link->kind);
    }
    return score;
}

static int candidate_count(const struct tutti_topology *t, const struct candidates *among)
{
    const int *start = among->are_destinations ? t->out_start : t->in_start;
    return start[among->anchor + 1] - start[among->anchor];
}

static int candidate_at(const struct tutti_topology *t, const struct candidates *among, int i)
{
    return among->are_destinations ? t->links[t->out_links[t->out_start[among->anchor] + i]].to
                                   : t->links[t->in_links[t->in_start[among->anchor] + i]].from;
}

static bool leads_to(const struct tutti_topology *t, int node, int outer)
{
    return outer == TUTTI_NONE || tutti_topology_find_link(t, node, outer) != TUTTI_NONE;
}

/* Nodes with the same nearer neighbours, such as two spines, keep their order. */
static int count_earlier_twins(struct extension *e, const struct candidates *among)
{
    int own = likeness(e, among, among->node), count = 0;
    for (int i = 0; i < candidate_count(e->topology, among); i++) {
        int twin = candidate_at(e->topology, among, i);
        count += twin < among->node && likeness(e, among, twin) == own &&
                 leads_to(e->topology, twin, among->outer);
    }
    return count;
}

/* The lowest node above `after` of those that are most alike, or TUTTI_NONE. */
static int next_best(struct extension *e, const struct candidates *among, int after)
{
    int best = 1, chosen = TUTTI_NONE;
    for (int i = 0; i < candidate_count(e->topology, among); i++) {
        int candidate = candidate_at(e->topology, among, i), score = likeness(e, among, candidate);
        if (score > best) {
            best = score;
            chosen = TUTTI_NONE;
        }
        if (score == best && candidate > after && (chosen == TUTTI_NONE || candidate < chosen) &&
            leads_to(e->topology, candidate, among->outer))
            chosen = candidate;
    }
    return chosen;
}

/* `outer`, unless TUTTI_NONE, is a neighbour that the image must have too. */
static int find_image(struct extension *e, int node, int outer)
{
    for (int i = 0; i < degree(e->topology, node) && e->visits_left > 0; i++) {
        const struct tutti_link *link = link_at(e->topology, node, i);
        struct candidates among = {node, other_end(link, node), outer, link->to == node, false};
        if (e->places[among.anchor].layer >= e->places[node].layer ||
            e->images[among.anchor] == TUTTI_NONE)
            continue;
        int twins = count_earlier_twins(e, &among);
        among.anchor = e->images[among.anchor];
        among.is_shifted = true;
        int image = next_best(e, &among, TUTTI_NONE);
        for (; twins > 0 && image != TUTTI_NONE && e->visits_left > 0; twins--)
            image = next_best(e, &among, image);
        if (image != TUTTI_NONE || outer != TUTTI_NONE)
            return image;
    }
    return TUTTI_NONE;
}

static int outer_neighbour(const struct extension *e, int node)
{
    const struct tutti_topology *t = e->topology;
    for (int at = t->out_start[node]; at < t->out_start[node + 1]; at++)
        if (e->places[t->links[t->out_links[at]].to].layer > e->places[node].layer)
            return t->links[t->out_links[at]].to;
    return TUTTI_NONE;
}

/* The damage may be at the node or where it should have gone. */
static void note_fault(struct extension *e, int node)
{
    struct tutti_shift_faults *faults = e->faults;
    int rank = e->places[node].rank;
    int ranks[] = {rank, e->topology->nodes[e->images[e->topology->rank_nodes[rank]]].rank};
    faults->count++;
    for (size_t i = 0; i < TUTTI_LENGTH(ranks); i++) {
        bool is_new = faults->rank_count < TUTTI_QUOTIENT_MAX_SUSPECTS;
        for (int j = 0; j < faults->rank_count; j++)
            is_new &= faults->ranks[j] != ranks[i];
        if (is_new)
            faults->ranks[faults->rank_count++] = ranks[i];
    }
}

static void check_earlier_links(struct extension *e, int node)
{
    const struct tutti_topology *t = e->topology;
    for (int i = 0; i < degree(t, node); i++) {
        const struct tutti_link *link = link_at(t, node, i);
        int other = other_end(link, node);
        if (e->places[other].position > e->places[node].position || e->images[other] == TUTTI_NONE)
            continue;
        int image = tutti_topology_find_link(t, e->images[link->from], e->images[link->to]);
        if (image == TUTTI_NONE || t->links[image].kind != link->kind ||
            t->links[image].latency_us != link->latency_us)
            note_fault(e, other);
        else
            e->faults->changes_bandwidth |= t->links[image].kb_per_s != link->kb_per_s;
    }
}

/* Leaves in place the nodes that lie on no cycle whose length divides the order. */
static void close_cycles(struct extension *e, int order, struct tutti_preimage *marks)
{
    memset(marks, 0, e->topology->node_count * sizeof *marks);
    for (int first = 0; first < e->topology->node_count; first++) {
        int length = 0, end = first;
        for (; end != TUTTI_NONE && !marks[end].is_set; end = e->images[end], length++)
            marks[end].is_set = true;
        if (length == 0 || (end == first && order % length == 0))
            continue;
        e->faults->count += end == first;
        for (int node = first, next; length-- > 0; node = next) {
            next = e->images[node];
            e->images[node] = node;
        }
    }
}

/* False if GPUs differ in where they can write, since their routes would then differ too. */
static bool shift_ranks(const struct tutti_layers *layers, struct tutti_rank_digit digit,
                        int *images)
{
    const struct tutti_topology *t = layers->topology;
    memset(images, TUTTI_NONE, t->node_count * sizeof *images);
    for (int number = 0; number < t->rank_count; number++) {
        bool wraps = number / digit.stride % digit.order == digit.order - 1;
        int rank = layers->ranks[number];
        int next = layers->ranks[number + digit.stride * (wraps ? 1 - digit.order : 1)];
        const struct tutti_node *a = tutti_topology_rank(t, rank),
                                *b = tutti_topology_rank(t, next);
        if (a->no_p2p != b->no_p2p || a->no_gpudirect != b->no_gpudirect)
            return false;
        images[t->rank_nodes[rank]] = t->rank_nodes[next];
    }
    return true;
}

/* Two NICs under one PCIe switch differ only in their rails. So an image that leads to the same
 * switch comes first, and may be taken from a node that had it only by its order. */
static void place_node(struct extension *e, struct tutti_preimage *preimages, int node)
{
    int outer = outer_neighbour(e, node);
    int image = outer == TUTTI_NONE ? TUTTI_NONE : find_image(e, node, outer);
    bool is_sure = image != TUTTI_NONE;
    if (!is_sure)
        image = find_image(e, node, TUTTI_NONE);
    if (image == TUTTI_NONE ||
        (preimages[image].is_set && (preimages[image].is_sure || !is_sure))) {
        note_fault(e, node);
        return;
    }
    if (preimages[image].is_set) {
        e->images[preimages[image].node] = TUTTI_NONE;
        note_fault(e, preimages[image].node);
    }
    preimages[image] = (struct tutti_preimage){node, true, is_sure};
    e->images[node] = image;
}

bool tutti_layers_extend_shift(const struct tutti_layers *layers, struct tutti_rank_digit digit,
                               int most_faults, int *images, struct tutti_shift_faults *faults)
{
    const struct tutti_topology *topology = layers->topology;
    struct extension e = {topology, layers->places, images, faults,
                          (int64_t)TUTTI_QUOTIENT_VISITS_PER_LINK * topology->link_count + 1};
    *faults = (struct tutti_shift_faults){0};
    if (!shift_ranks(layers, digit, images))
        return false;
    memset(layers->preimages, 0, topology->node_count * sizeof *layers->preimages);
    for (int position = 0; position < layers->count; position++) {
        int node = layers->nodes[position];
        if (position >= topology->rank_count)
            place_node(&e, layers->preimages, node);
        if (images[node] != TUTTI_NONE)
            check_earlier_links(&e, node);
        if (faults->count > most_faults || e.visits_left <= 0)
            return false;
    }
    close_cycles(&e, digit.order, layers->preimages);
    return faults->count <= most_faults;
}
