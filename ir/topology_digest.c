/* Colour refinement: a node's colour starts from what it is, and each pass mixes in its links and
 * its neighbours' colours. Sums make the result independent of any order. */
#include "ir/topology_digest.h"

#include <math.h>
#include <string.h>

#include "support/array.h"
#include "support/counters.h"
#include "support/random.h"

/* Enough to reach the spine from a GPU, through a PCIe switch, a NIC and a leaf. Indexes store the
 * digest, so this can never change. */
enum { PASSES = 4 };

struct vertex {
    int host; /* numbered in the order of the ranks, or TUTTI_NONE */
    uint64_t colour, next;
};

struct host {
    int ranks;
    uint64_t gpus, wiring;
};

struct graph {
    const struct tutti_topology *topology;
    struct vertex *vertices; /* by node */
    struct host *hosts;
    int host_count;
};

static uint32_t *number_of(struct tutti_counters *numbers, const struct tutti_node *node)
{
    return tutti_counter_at(numbers, node->host ? tutti_hash_text(1, node->host) : 0);
}

/* False when memory ran out. A node's host counts only if a rank is on it. */
static bool number_hosts(struct graph *graph)
{
    const struct tutti_topology *topology = graph->topology;
    struct tutti_counters numbers = {0}; /* from 1 */
    bool has_memory = true;
    for (int rank = 0; has_memory && rank < topology->rank_count; rank++) {
        uint32_t *number = number_of(&numbers, tutti_topology_rank(topology, rank));
        if ((has_memory = number != NULL) && !*number)
            *number = ++graph->host_count;
    }
    for (int node = 0; has_memory && node < topology->node_count; node++) {
        const uint32_t *number = number_of(&numbers, &topology->nodes[node]);
        if ((has_memory = number != NULL))
            graph->vertices[node].host = (int)*number - 1;
    }
    tutti_counters_free(&numbers);
    return has_memory;
}

static void colour_ranks(struct graph *graph, bool within_hosts)
{
    const struct tutti_topology *topology = graph->topology;
    memset(graph->hosts, 0, graph->host_count * sizeof *graph->hosts);
    for (int rank = 0; rank < topology->rank_count; rank++) {
        const struct tutti_node *node = tutti_topology_rank(topology, rank);
        int number = graph->vertices[topology->rank_nodes[rank]].host;
        struct host *host = &graph->hosts[number];
        uint64_t colour = tutti_hash_add(1, node->index != TUTTI_NONE ? node->index : host->ranks);
        host->ranks++;
        host->gpus += colour;
        colour = tutti_hash_add(colour, 2 * node->no_p2p + node->no_gpudirect);
        graph->vertices[topology->rank_nodes[rank]] =
            (struct vertex){number, tutti_hash_add(colour, within_hosts ? 0 : number), 0};
    }
}

static void colour_others(const struct graph *graph)
{
    const struct tutti_topology *topology = graph->topology;
    for (int i = 0; i < topology->node_count; i++) {
        const struct tutti_node *node = &topology->nodes[i];
        if (node->kind == TUTTI_NODE_RANK)
            continue;
        uint64_t owner = node->owner == TUTTI_NONE
                             ? 0
                             : graph->vertices[topology->rank_nodes[node->owner]].colour;
        graph->vertices[i] =
            (struct vertex){graph->vertices[i].host, tutti_hash_add(owner, node->kind), 0};
    }
}

static uint64_t hash_link(const struct tutti_topology *topology, int position)
{
    const struct tutti_link *link = &topology->links[position];
    uint64_t hash = tutti_hash_add(link->kb_per_s, link->kind);
    hash = tutti_hash_add(hash, link->latency_us < 0 ? -1 : llround(link->latency_us * 1e3));
    for (int at = topology->limit_start[position]; at < topology->limit_start[position + 1]; at++)
        hash += tutti_hash_add(2, topology->limits[topology->link_limits[at]].kb_per_s);
    return hash;
}

/* With `within_hosts`, all that lies outside a node's host looks the same to it. */
static void refine(struct graph *graph, bool within_hosts)
{
    const struct tutti_topology *topology = graph->topology;
    colour_ranks(graph, within_hosts);
    colour_others(graph);
    for (int pass = 0; pass < PASSES; pass++) {
        for (int i = 0; i < topology->link_count; i++) {
            struct vertex *from = &graph->vertices[topology->links[i].from];
            struct vertex *to = &graph->vertices[topology->links[i].to];
            bool is_hidden = within_hosts && from->host != to->host;
            uint64_t link = hash_link(topology, i);
            from->next += tutti_hash_add(link, is_hidden ? 0 : to->colour);
            to->next += tutti_hash_add(~link, is_hidden ? 0 : from->colour);
        }
        for (struct vertex *at = graph->vertices; at < graph->vertices + topology->node_count; at++)
            *at = (struct vertex){at->host, tutti_hash_add(at->colour, at->next), 0};
    }
}

static int compare_gpus(const void *left, const void *right)
{
    const struct host *a = left, *b = right;
    return (a->gpus > b->gpus) - (a->gpus < b->gpus);
}

static bool has_unlike_hosts(struct graph *graph)
{
    refine(graph, true);
    for (int node = 0; node < graph->topology->node_count; node++)
        if (graph->vertices[node].host != TUTTI_NONE)
            graph->hosts[graph->vertices[node].host].wiring += graph->vertices[node].colour;
    qsort(graph->hosts, graph->host_count, sizeof *graph->hosts, compare_gpus);
    for (const struct host *at = graph->hosts + 1; at < graph->hosts + graph->host_count; at++)
        if (at->gpus == at[-1].gpus && at->wiring != at[-1].wiring)
            return true;
    return false;
}

enum tutti_status tutti_topology_digest(const struct tutti_topology *topology,
                                        struct tutti_topology_digest *out, struct tutti_error *err)
{
    struct graph graph = {
        .topology = topology,
        .vertices = tutti_array_create(topology->node_count, sizeof *graph.vertices),
        .hosts = tutti_array_create(topology->rank_count, sizeof *graph.hosts),
    };
    bool is_allocated = graph.vertices && graph.hosts && number_hosts(&graph);
    if (is_allocated) {
        refine(&graph, false);
        uint64_t sum = 0;
        for (int node = 0; node < topology->node_count; node++)
            sum += graph.vertices[node].colour;
        *out = (struct tutti_topology_digest){sum ? sum : 1,
                                              graph.host_count > 1 && has_unlike_hosts(&graph)};
    }
    free(graph.vertices);
    free(graph.hosts);
    return is_allocated ? TUTTI_OK : tutti_fail_memory(err, "comparing topologies");
}
