/* An NCCL_GRAPH_FILE. It describes one host: NCCL joins the hosts itself, each in the same way.
 * NCCL checks almost nothing in it, so the limits are those of its oldest versions in use. */
#include <math.h>

#include "ir/cost.h"
#include "support/array.h"
#include "support/file.h"
#include "synth/convert/formats.h"
#include "synth/convert/nccl_channel.h"
#include "synth/policy.h"

/* NCCL doubles a graph's channels, and up to 2.24 has room for 32. */
#define MOST_CHANNELS 16
/* Up to 2.18 its parser has this many elements, and needs one to read a closing tag. */
#define MOST_ELEMENTS (1024 - 1)

enum { RING_GRAPH, TREE_GRAPH };
enum { BALANCED_TREE_PATTERN = 1, TREE_PATTERN = 3, RING_PATTERN = 4 };

struct graph {
    struct tutti_found_rings found;
    struct tutti_nccl_channel ring_channels[TUTTI_MAX_FOUND_RINGS];
    struct tutti_nccl_channel worst; /* of all rings: their paths, and whether NICs are assumed */
    bool crosses_nics;
    int rings[MOST_CHANNELS]; /* by channel */
    int channels;
    double gb_per_s; /* of each */
};

static bool spans_hosts(const struct graph *graph)
{
    return graph->ring_channels->nic_in != TUTTI_NONE;
}

/* The GB/s that a ring of weight 1 gets, as limited by the busiest link. */
static enum tutti_status find_speed(const struct tutti_algorithm *algorithm,
                                    const struct tutti_found_rings *found, double *gb_per_s,
                                    struct tutti_error *err)
{
    struct tutti_cost cost;
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    int ranks = algorithm->topology->rank_count;
    double weight = 0;
    for (int ring = 0; ring < found->count; ring++)
        weight += found->rings[ring].weight;
    double chunks_a_hop = (double)algorithm->send_count /
                          (tutti_collective_has_root(algorithm->collective) ? ranks - 1 : ranks);
    double rounds = tutti_fraction_value(cost.pipelined) * algorithm->chunks;
    *gb_per_s = chunks_a_hop / weight / rounds * (double)algorithm->topology->unit_kb_per_s /
                TUTTI_KB_PER_GB;
    return TUTTI_OK;
}

/* NCCL gives every channel an equal share, so each further one goes to the ring that can give it
 * most. The count is the one that carries most in all, and among those the least whose channels are
 * slow enough for a thread block. */
static void assign_channels(struct graph *graph, double unit_gb_per_s)
{
    const double rounding = 1 + 1e-9;
    int elements = 1 + graph->ring_channels->count + (spans_hosts(graph) ? 2 : 0);
    int most = TUTTI_MIN(MOST_CHANNELS, (MOST_ELEMENTS - 3) / (2 * elements));
    int counts[TUTTI_MAX_FOUND_RINGS] = {0};
    for (int channels = 1; channels <= most; channels++) {
        int best = 0;
        double share = 0;
        for (int ring = 0; ring < graph->found.count; ring++) {
            double offer = (double)graph->found.rings[ring].weight / (counts[ring] + 1);
            best = offer > share ? ring : best;
            share = fmax(share, offer);
        }
        counts[best]++;
        graph->rings[channels - 1] = best;
        double total = channels * share * unit_gb_per_s, before = graph->channels * graph->gb_per_s;
        if (total > before * rounding ||
            (total * rounding >= before &&
             graph->gb_per_s > TUTTI_EXPORT_CHANNEL_GB_PER_S * rounding)) {
            graph->channels = channels;
            graph->gb_per_s = share * unit_gb_per_s;
        }
    }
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
    static const char *const paths[] = {"NVL", "PIX", "PXB", "PHB", "SYS"};
    bool is_ring = pattern == RING_PATTERN;
    fprintf(stream,
            "  <graph id=\"%d\" pattern=\"%d\" crossnic=\"%d\" nchannels=\"%d\" speedintra=\"%g\" "
            "speedinter=\"%g\" latencyinter=\"0\" typeintra=\"%s\" typeinter=\"%s\" "
            "samechannels=\"%d\">\n",
            id, pattern, is_ring && graph->crosses_nics, graph->channels, graph->gb_per_s,
            graph->gb_per_s, paths[graph->worst.intra], paths[graph->worst.inter],
            graph->found.count == 1);
    for (int channel = 0; channel < graph->channels; channel++) {
        const struct tutti_nccl_channel *entry = &graph->ring_channels[graph->rings[channel]];
        fputs("    <channel>\n", stream);
        write_device(stream, "net", entry->nic_in);
        for (int i = 0; i < entry->count; i++)
            write_device(stream, "gpu", entry->gpus[i]);
        write_device(stream, "net", is_ring ? entry->nic_out : entry->nic_in);
        fputs("    </channel>\n", stream);
    }
    fputs("  </graph>\n", stream);
}

/* NCCL uses only as many rings as it has trees, so each ring is given as a tree's chain too. A
 * balanced tree would put network traffic on the second GPU, which may be missing or far from the
 * NIC, so across hosts the first one takes it all. */
static enum tutti_status write_graphs(FILE *stream, const void *content, struct tutti_error *err)
{
    (void)err;
    const struct graph *graph = content;
    fprintf(stream,
            "<!-- NCCL applies NCCL_GRAPH_FILE to every communicator of a process. Set it only if\n"
            "     each has exactly these %d GPUs %s. -->\n<graphs version=\"1\">\n",
            graph->ring_channels->count,
            spans_hosts(graph) ? "on each of its hosts" : "and one host");
    write_graph(stream, graph, RING_GRAPH, RING_PATTERN);
    write_graph(stream, graph, TREE_GRAPH,
                spans_hosts(graph) ? TREE_PATTERN : BALANCED_TREE_PATTERN);
    fputs("</graphs>\n", stream);
    return TUTTI_OK;
}

static enum tutti_status describe(const struct tutti_algorithm *algorithm, struct graph *graph,
                                  struct tutti_error *err)
{
    if (algorithm->topology->rank_count < 2)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "one rank makes no ring");
    TUTTI_TRY(tutti_found_rings_trace(algorithm, &graph->found, err));
    for (int ring = 0; ring < graph->found.count; ring++) {
        struct tutti_nccl_channel *entry = &graph->ring_channels[ring];
        enum tutti_status status =
            tutti_nccl_channel_find(algorithm, &graph->found.rings[ring], entry, err);
        if (status != TUTTI_OK) {
            tutti_error_prefix(err, "ring %d", ring);
            return status;
        }
        graph->crosses_nics |= entry->nic_in != entry->nic_out;
        graph->worst.intra = TUTTI_MAX(graph->worst.intra, entry->intra);
        graph->worst.inter = TUTTI_MAX(graph->worst.inter, entry->inter);
        graph->worst.are_nics_assumed |= entry->are_nics_assumed;
    }
    double unit_gb_per_s;
    TUTTI_TRY(find_speed(algorithm, &graph->found, &unit_gb_per_s, err));
    assign_channels(graph, unit_gb_per_s);
    return TUTTI_OK;
}

enum tutti_status tutti_nccl_graph_export(const struct tutti_algorithm *algorithm, const char *path,
                                          struct tutti_export_summary *summary,
                                          struct tutti_error *err)
{
    TUTTI_TRY(tutti_collective_require_named(algorithm->collective, "an NCCL graph", err));
    struct graph graph = {0};
    enum tutti_status status = describe(algorithm, &graph, err);
    if (status == TUTTI_OK) {
        snprintf(summary->text, sizeof summary->text,
                 "for NCCL_GRAPH_FILE: %d channel%s of %g GB/s%s; NCCL applies it to every "
                 "communicator, so it suits only jobs with no subgroups of a host's %d GPUs",
                 graph.channels, graph.channels == 1 ? "" : "s", graph.gb_per_s,
                 graph.worst.are_nics_assumed ? "; NICs are numbered as the topology lists them"
                                              : "",
                 graph.ring_channels->count);
        status = tutti_file_write(path, write_graphs, &graph, err);
    }
    tutti_found_rings_free(&graph.found);
    return status;
}
