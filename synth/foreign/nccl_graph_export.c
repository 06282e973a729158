/* An NCCL_GRAPH_FILE. It describes one host: NCCL joins the hosts itself, each in the same way. */
#include <string.h>

#include "ir/cost.h"
#include "ir/support/array.h"
#include "ir/support/file.h"
#include "synth/foreign/foreign.h"
#include "synth/foreign/rings.h"
#include "topologies/shape/shape.h"

#define MOST_CHANNELS 32
#define MOST_GPUS 256

enum { RING_GRAPH, TREE_GRAPH };
enum { BALANCED_TREE_PATTERN = 1, RING_PATTERN = 4 };

/* NCCL's kinds of path, from the best. */
enum path { NVL, PIX, PXB, PHB, SYS };
static const char *const path_names[] = {"NVL", "PIX", "PXB", "PHB", "SYS"};

/* A ring's way through one host, in device numbers. */
struct passage {
    int gpus[MOST_GPUS];
    int count;
    int nic_in, nic_out; /* TUTTI_NONE on a lone host */
};

struct graph {
    const struct tutti_algorithm *algorithm;
    const struct tutti_topology *topology;
    struct tutti_found_rings found;
    struct passage passages[TUTTI_MAX_FOUND_RINGS];
    int channels;
    double gb_per_s;
    enum path intra, inter;
    bool crosses_nics;
};

static const struct tutti_node *node_of(const struct graph *graph, int rank)
{
    return tutti_topology_rank(graph->topology, rank);
}

static int nic_number(const struct tutti_topology *topology, int nic)
{
    int number = 0;
    for (int node = 0; node < nic; node++)
        number += tutti_topology_seems_nic(topology, node) &&
                  tutti_nodes_may_share_host(&topology->nodes[node], &topology->nodes[nic]);
    return number;
}

/* Walks a send from one end as far as a NIC or the other end. Returns the NIC's number, or 0. */
static int survey(const struct graph *graph, const struct tutti_send *send, bool backwards,
                  enum path *worst)
{
    const struct tutti_topology *topology = graph->topology;
    for (int hop = 0; send && hop <= send->via_count; hop++) {
        int near = backwards ? send->via_count - hop : hop;
        int from = tutti_send_node(graph->algorithm, send, near);
        int to = tutti_send_node(graph->algorithm, send, near + 1), next = backwards ? from : to;
        enum tutti_link_kind kind =
            topology->links[tutti_topology_find_link(topology, from, to)].kind;
        enum path path = kind == TUTTI_LINK_SOCKET               ? SYS
                         : tutti_topology_is_cpu(topology, next) ? PHB
                         : kind == TUTTI_LINK_PCIE               ? (hop > 1 ? PXB : PIX)
                                                                 : NVL;
        *worst = TUTTI_MAX(*worst, path);
        if (tutti_topology_seems_nic(topology, next))
            return nic_number(topology, next);
    }
    return 0;
}

static bool leaves_host(const struct graph *graph, const struct tutti_found_ring *ring, int rank)
{
    return !tutti_nodes_may_share_host(node_of(graph, rank), node_of(graph, ring->next[rank]));
}

/* From the rank after `before` until the ring leaves that host or closes. Returns the last rank. */
static int pass_through(struct graph *graph, const struct tutti_found_ring *ring, int before,
                        struct passage *passage)
{
    bool is_alone = !leaves_host(graph, ring, before);
    int rank = before;
    passage->count = 0;
    do {
        if (passage->count)
            survey(graph, ring->hops[rank], false, &graph->intra);
        rank = ring->next[rank];
        passage->gpus[passage->count++] = tutti_topology_rank_index(graph->topology, rank);
    } while (rank != before && !leaves_host(graph, ring, rank) && passage->count < MOST_GPUS);
    int nic_out = survey(graph, ring->hops[rank], false, is_alone ? &graph->intra : &graph->inter);
    passage->nic_out = is_alone ? TUTTI_NONE : nic_out;
    passage->nic_in =
        is_alone ? TUTTI_NONE : survey(graph, ring->hops[before], true, &graph->inter);
    return rank;
}

/* A rank with no `index` counts by its position, which may be another's index. */
static enum tutti_status check_numbers(const struct passage *passage, struct tutti_error *err)
{
    for (int i = 0; i < passage->count; i++)
        for (int j = 0; j < i; j++)
            if (passage->gpus[i] == passage->gpus[j])
                return tutti_fail(
                    err, TUTTI_ERR_UNSUPPORTED,
                    "two ranks of one host are both GPU %d; give each its own 'index'",
                    passage->gpus[i]);
    return TUTTI_OK;
}

static enum tutti_status find_passage(struct graph *graph, int position, struct tutti_error *err)
{
    const struct tutti_found_ring *ring = &graph->found.rings[position];
    int ranks = graph->topology->rank_count, start = 0, on_host = 0;
    for (int rank = 0; rank < ranks; rank++) {
        on_host += tutti_nodes_may_share_host(node_of(graph, 0), node_of(graph, rank));
        start = ring->next[rank] == 0 ? rank : start;
    }
    for (int rank = 0; rank < ranks; rank++)
        if (leaves_host(graph, ring, rank) && ring->hops[rank])
            start = rank;
    struct passage *first = &graph->passages[position], other;
    int rank = pass_through(graph, ring, start, first);
    bool is_alike = first->count == on_host;
    while (rank != start && is_alike) {
        rank = pass_through(graph, ring, rank, &other);
        is_alike =
            other.count == on_host && !memcmp(other.gpus, first->gpus, on_host * sizeof(int));
    }
    if (!is_alike)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "NCCL passes through every host once and in the same order, of at most "
                          "%d GPUs, and ring %d does not",
                          MOST_GPUS, position);
    graph->crosses_nics |= first->nic_in != first->nic_out;
    graph->channels += ring->weight;
    return check_numbers(first, err);
}

/* What the busiest link leaves for each channel. */
static enum tutti_status find_speed(struct graph *graph, struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm = graph->algorithm;
    struct tutti_cost cost;
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    int ranks = graph->topology->rank_count;
    double chunks_a_hop = (double)algorithm->send_count /
                          (tutti_collective_has_root(algorithm->collective) ? ranks - 1 : ranks);
    double rounds = tutti_fraction_value(cost.pipelined) * algorithm->chunks;
    graph->gb_per_s = chunks_a_hop / graph->channels / rounds *
                      (double)graph->topology->unit_kb_per_s / TUTTI_KB_PER_GB;
    return TUTTI_OK;
}

/* Newer versions read every number as hexadecimal, and older ones only after 0x. */
static void write_device(FILE *stream, const char *element, int number)
{
    if (number != TUTTI_NONE)
        fprintf(stream, number < 10 ? "      <%s dev=\"%d\"/>\n" : "      <%s dev=\"%#x\"/>\n",
                element, number);
}

static void write_graph(FILE *stream, const struct graph *graph, int id, int pattern)
{
    fprintf(stream,
            "  <graph id=\"%d\" pattern=\"%d\" crossnic=\"%d\" nchannels=\"%d\" speedintra=\"%g\" "
            "speedinter=\"%g\" latencyinter=\"0\" typeintra=\"%s\" typeinter=\"%s\" "
            "samechannels=\"%d\">\n",
            id, pattern, graph->crosses_nics, graph->channels, graph->gb_per_s, graph->gb_per_s,
            path_names[graph->intra], path_names[graph->inter], graph->found.count == 1);
    for (int ring = 0; ring < graph->found.count; ring++) {
        const struct passage *passage = &graph->passages[ring];
        for (int copy = 0; copy < graph->found.rings[ring].weight; copy++) {
            fputs("    <channel>\n", stream);
            write_device(stream, "net", passage->nic_in);
            for (int i = 0; i < passage->count; i++)
                write_device(stream, "gpu", passage->gpus[i]);
            write_device(stream, "net", passage->nic_out);
            fputs("    </channel>\n", stream);
        }
    }
    fputs("  </graph>\n", stream);
}

/* NCCL uses only as many rings as it has trees, so each ring is given as a tree's chain too. */
static enum tutti_status write_graphs(FILE *stream, const void *graph, struct tutti_error *err)
{
    (void)err;
    fputs("<graphs version=\"1\">\n", stream);
    write_graph(stream, graph, RING_GRAPH, RING_PATTERN);
    write_graph(stream, graph, TREE_GRAPH, BALANCED_TREE_PATTERN);
    fputs("</graphs>\n", stream);
    return TUTTI_OK;
}

static enum tutti_status describe(struct graph *graph, struct tutti_error *err)
{
    if (graph->topology->rank_count < 2)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "one rank makes no ring");
    TUTTI_TRY(tutti_found_rings_trace(graph->algorithm, &graph->found, err));
    for (int ring = 0; ring < graph->found.count; ring++)
        TUTTI_TRY(find_passage(graph, ring, err));
    if (graph->channels > MOST_CHANNELS)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "its rings' shares take %d channels, past the limit of %d",
                          graph->channels, MOST_CHANNELS);
    return find_speed(graph, err);
}

enum tutti_status tutti_nccl_graph_export(const struct tutti_algorithm *algorithm, const char *path,
                                          struct tutti_export_summary *summary,
                                          struct tutti_error *err)
{
    struct graph graph = {.algorithm = algorithm, .topology = algorithm->topology, .inter = PIX};
    enum tutti_status status = describe(&graph, err);
    if (status == TUTTI_OK) {
        snprintf(summary->text, sizeof summary->text,
                 "for NCCL_GRAPH_FILE: %d channel%s of %g GB/s%s", graph.channels,
                 graph.channels == 1 ? "" : "s", graph.gb_per_s,
                 graph.passages->nic_in == TUTTI_NONE
                     ? ""
                     : "; NICs are numbered as the topology lists them");
        status = tutti_file_write(path, write_graphs, &graph, err);
    }
    tutti_found_rings_free(&graph.found);
    return status;
}
