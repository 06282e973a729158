/* The part of a cluster's switches that a job's traffic crosses. A fabric routes along shortest
 * paths, and spreads its traffic over them by itself. So the other switches are left out, and
 * spines with the same neighbours become one node, which also keeps the routes few. */
#include <string.h>

#include "support/array.h"
#include "support/random.h"
#include "topologies/cluster/cabling.h"
#include "topologies/policy.h"

struct place {
    int first_neighbour, end_neighbour;
    int distance; /* from where the search began, plus 1; or 0 */
    bool leads_to_leaf, is_kept;
    int twin, twins; /* the first switch with the same neighbours, and how many more that has */
};

struct graph {
    struct tutti_cabling *cabling;
    const bool *is_used;
    struct place *places;
    int *neighbours, *queue;
};

/* Several cables between two switches make them neighbours only once. */
static void list_neighbours(const struct graph *graph)
{
    const struct tutti_cabling *cabling = graph->cabling;
    struct place *places = graph->places;
    for (int i = 0; i < cabling->trunk_count; i++) {
        const struct tutti_trunk *trunk = &cabling->trunks[i];
        places[trunk->lower].end_neighbour++;
        places[trunk->upper].end_neighbour++;
    }
    for (int i = 0, start = 0; i < cabling->switch_count; i++) {
        places[i].first_neighbour = start;
        start += places[i].end_neighbour;
        places[i].end_neighbour = places[i].first_neighbour;
    }
    for (int i = 0; i < cabling->trunk_count; i++) {
        const struct tutti_trunk *trunk = &cabling->trunks[i];
        graph->neighbours[places[trunk->lower].end_neighbour++] = trunk->upper;
        graph->neighbours[places[trunk->upper].end_neighbour++] = trunk->lower;
    }
    for (struct place *place = places; place < places + cabling->switch_count; place++) {
        int *list = graph->neighbours + place->first_neighbour, kept = 0;
        int count = place->end_neighbour - place->first_neighbour;
        qsort(list, count, sizeof *list, tutti_compare_ints);
        for (int i = 0; i < count; i++)
            if (kept == 0 || list[i] != list[kept - 1])
                list[kept++] = list[i];
        place->end_neighbour = place->first_neighbour + kept;
    }
}

/* Keeps the switches on the shortest paths from one leaf to the others. Returns the effort. */
static int64_t keep_paths_from(const struct graph *graph, int leaf)
{
    struct place *places = graph->places;
    int64_t effort = 0;
    int count = 1;
    graph->queue[0] = leaf;
    places[leaf].distance = 1;
    for (int i = 0; i < count; i++) {
        const struct place *place = &places[graph->queue[i]];
        for (int at = place->first_neighbour; at < place->end_neighbour; at++, effort++)
            if (!places[graph->neighbours[at]].distance)
                places[graph->queue[count++] = graph->neighbours[at]].distance =
                    place->distance + 1;
    }
    for (int i = count - 1; i >= 0; i--) {
        struct place *place = &places[graph->queue[i]];
        place->leads_to_leaf = graph->is_used[graph->queue[i]];
        for (int at = place->first_neighbour; at < place->end_neighbour; at++) {
            const struct place *next = &places[graph->neighbours[at]];
            place->leads_to_leaf |= next->distance > place->distance && next->leads_to_leaf;
        }
        place->is_kept |= place->leads_to_leaf;
    }
    for (int i = 0; i < count; i++)
        places[graph->queue[i]].distance = 0;
    return effort;
}

static void find_twins(const struct graph *graph)
{
    struct tutti_counters firsts = {0};
    for (int i = 0; i < graph->cabling->switch_count; i++) {
        struct place *place = &graph->places[i];
        uint64_t hash = 0;
        for (int at = place->first_neighbour; at < place->end_neighbour; at++)
            if (graph->places[graph->neighbours[at]].is_kept)
                hash = tutti_hash_add(hash, graph->neighbours[at] + 1);
        /* Without memory for the table, the switch merely stays a node of its own. */
        uint32_t *first =
            place->is_kept && !graph->is_used[i] ? tutti_counter_at(&firsts, hash) : NULL;
        if (first && !*first)
            *first = i + 1;
        place->twin = first ? (int)*first - 1 : i;
        graph->places[place->twin].twins += place->twin != i;
    }
    tutti_counters_free(&firsts);
}

static void wire(const struct graph *graph, int *nodes)
{
    const struct tutti_cabling *cabling = graph->cabling;
    struct tutti_wiring *wiring = cabling->wiring;
    const struct tutti_node like = tutti_switch_node(TUTTI_ROLE_NETWORK);
    for (int i = 0; i < cabling->switch_count; i++) {
        const struct place *place = &graph->places[i];
        const char *name = cabling->switches[i].name;
        if (!place->is_kept)
            nodes[i] = TUTTI_NONE;
        else if (place->twin != i)
            nodes[i] = nodes[place->twin];
        else if (place->twins)
            nodes[i] = tutti_wiring_add_node(wiring, like, "%s+%d", name, place->twins);
        else
            nodes[i] = tutti_wiring_add_node(wiring, like, "%s", name);
    }
    for (int i = 0; i < cabling->trunk_count; i++) {
        const struct tutti_trunk *trunk = &cabling->trunks[i];
        int lower = nodes[trunk->lower], upper = nodes[trunk->upper];
        if (lower != TUTTI_NONE && upper != TUTTI_NONE && lower != upper && trunk->gb_per_s > 0)
            tutti_wiring_add_duplex(wiring, lower, upper, trunk->gb_per_s, TUTTI_LINK_NET);
    }
}

void tutti_cabling_wire_switches(struct tutti_cabling *cabling, const bool *is_used, int *nodes)
{
    struct tutti_wiring *wiring = cabling->wiring;
    struct graph graph = {.cabling = cabling, .is_used = is_used};
    graph.places = tutti_wiring_allocate(wiring, cabling->switch_count, sizeof *graph.places);
    graph.neighbours = tutti_wiring_allocate(wiring, 2 * (size_t)cabling->trunk_count, sizeof(int));
    graph.queue = tutti_wiring_allocate(wiring, cabling->switch_count, sizeof(int));
    if (graph.places && graph.neighbours && graph.queue) {
        list_neighbours(&graph);
        int64_t effort = 0;
        for (int i = 0; i < cabling->switch_count && effort <= TUTTI_MAX_PRUNING_EFFORT; i++)
            effort += is_used[i] ? keep_paths_from(&graph, i) : 0;
        for (int i = 0; i < cabling->switch_count; i++)
            graph.places[i].is_kept |= effort > TUTTI_MAX_PRUNING_EFFORT;
        find_twins(&graph);
        wire(&graph, nodes);
    }
    free(graph.places);
    free(graph.neighbours);
    free(graph.queue);
}
