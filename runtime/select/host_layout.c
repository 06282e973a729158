/* The nodes of a view are the ranks, then the network, and in TUTTI_VIEW_HOSTS a switch for each
 * host. */
#include "runtime/select/host_layout.h"

#include <math.h>
#include <stdio.h>

#include "runtime/select/policy.h"
#include "support/array.h"
#include "support/counters.h"
#include "support/random.h"

/* Hosts are numbered as their first ranks come. */
static bool number_hosts(struct tutti_host_layout *layout, const struct tutti_rank_set *rank_set)
{
    struct tutti_counters numbers = {0};
    int rank = 0;
    for (uint32_t *number; rank < layout->ranks; rank++) {
        number = tutti_counter_at(&numbers, tutti_hash_add(0, rank_set->identities[rank].machine));
        if (!number)
            break;
        *number = *number ? *number : (uint32_t)++layout->host_count;
        layout->hosts[rank] = (int)*number - 1;
    }
    tutti_counters_free(&numbers);
    return rank == layout->ranks;
}

struct ordering {
    const struct tutti_rank_set *rank_set;
    const int *hosts;
};

static int peer_group(const struct tutti_rank_set *rank_set, int rank)
{
    return rank_set->peer_groups ? rank_set->peer_groups[rank] : 0;
}

/* Within a host, GPUs with peer access stay together, and a rail joins those of one index. */
static int compare_ranks(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct tutti_rank_set *rank_set = ordering->rank_set;
    int a = *(const int *)left, b = *(const int *)right;
    const int keys[][2] = {{ordering->hosts[a], ordering->hosts[b]},
                           {peer_group(rank_set, a), peer_group(rank_set, b)},
                           {rank_set->identities[a].index, rank_set->identities[b].index}};
    for (size_t i = 0; i < TUTTI_LENGTH(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return a - b;
}

static void order_ranks(struct tutti_host_layout *layout, const struct tutti_rank_set *rank_set)
{
    for (int rank = 0; rank < layout->ranks; rank++)
        layout->order[rank] = rank;
    qsort_r(layout->order, layout->ranks, sizeof *layout->order, compare_ranks,
            &(struct ordering){rank_set, layout->hosts});
    for (int place = 0; place < layout->ranks; place++) {
        layout->places[layout->order[place]] = place;
        layout->starts[layout->hosts[layout->order[place]] + 1] = place + 1;
    }
    layout->smallest_host = layout->ranks;
    layout->has_peer_access = true;
    for (int rank = 0; rank < layout->ranks; rank++) {
        int host = layout->hosts[rank], start = layout->starts[host];
        int size = tutti_host_layout_size(layout, host);
        int next = layout->order[start + (layout->places[rank] - start + 1) % size];
        layout->successors[rank] = next;
        layout->has_peer_access &= peer_group(rank_set, rank) == peer_group(rank_set, next);
        layout->smallest_host = TUTTI_MIN(layout->smallest_host, size);
        layout->largest_host = TUTTI_MAX(layout->largest_host, size);
    }
    layout->rails = layout->on_gpus && layout->host_count > 1
                        ? TUTTI_MIN(layout->smallest_host, TUTTI_SELECT_MOST_RAILS)
                        : 1;
}

enum tutti_status tutti_host_layout_create(const struct tutti_rank_set *rank_set,
                                           enum tutti_device device, struct tutti_host_layout **out,
                                           struct tutti_error *err)
{
    struct tutti_host_layout *layout = malloc(sizeof *layout);
    int ranks = rank_set->ranks;
    if (layout)
        *layout = (struct tutti_host_layout){
            .ranks = ranks,
            .on_gpus = device == TUTTI_DEVICE_CUDA,
            .order = tutti_array_create(ranks, sizeof *layout->order),
            .starts = tutti_array_create(ranks + 1, sizeof *layout->starts),
            .places = tutti_array_create(ranks, sizeof *layout->places),
            .hosts = tutti_array_create(ranks, sizeof *layout->hosts),
            .successors = tutti_array_create(ranks, sizeof *layout->successors),
        };
    if (!layout || !layout->order || !layout->starts || !layout->places || !layout->hosts ||
        !layout->successors || !number_hosts(layout, rank_set)) {
        tutti_host_layout_destroy(layout);
        return tutti_fail_memory(err, "describing the hosts");
    }
    order_ranks(layout, rank_set);
    *out = layout;
    return TUTTI_OK;
}

void tutti_host_layout_destroy(struct tutti_host_layout *layout)
{
    if (!layout)
        return;
    for (int view = 0; view < TUTTI_VIEW_COUNT; view++) {
        tutti_shifts_release(layout->shifts[view]);
        tutti_topology_release(layout->topologies[view]);
    }
    free(layout->order);
    free(layout->starts);
    free(layout->places);
    free(layout->hosts);
    free(layout->successors);
    free(layout);
}

static int network_node(const struct tutti_host_layout *layout)
{
    return layout->ranks;
}

static int host_node(const struct tutti_host_layout *layout, int host)
{
    return layout->ranks + 1 + host;
}

static struct tutti_link local_link(const struct tutti_host_layout *layout)
{
    return !layout->on_gpus          ? tutti_assumed_shared_memory
           : layout->has_peer_access ? tutti_assumed_peer_access
                                     : tutti_assumed_host_staging;
}

/* A GPU's stands for the links on both sides of its NIC. */
static struct tutti_link network_link(const struct tutti_host_layout *layout)
{
    struct tutti_link link =
        layout->on_gpus ? tutti_assumed_gpu_network : tutti_assumed_host_network;
    link.latency_us *= layout->on_gpus ? 2 : 1;
    return link;
}

/* A ring leaves each host once on each rail. In halving and doubling, every distance within a host
 * adds half as much again to what leaves it. */
static struct tutti_link cycle_link(const struct tutti_host_layout *layout,
                                    enum tutti_layout_view view)
{
    struct tutti_link link = local_link(layout), network = network_link(layout);
    bool is_ring = view == TUTTI_VIEW_NEIGHBOURS;
    double crossings = is_ring ? 1 : 1 + log2(layout->largest_host) / 2;
    double crossing_share = is_ring ? (double)layout->host_count / layout->ranks
                                    : log2(layout->host_count) / log2(layout->ranks);
    link.kb_per_s =
        TUTTI_MIN(link.kb_per_s, llround((double)network.kb_per_s * layout->rails / crossings));
    link.latency_us += (network.latency_us - link.latency_us) * crossing_share;
    return link;
}

static enum tutti_status join(struct tutti_topology *topology, int from, int to,
                              struct tutti_link link, struct tutti_error *err)
{
    link.from = from;
    link.to = to;
    return tutti_topology_add_duplex(topology, link, err);
}

static enum tutti_status wire(const struct tutti_host_layout *layout, enum tutti_layout_view view,
                              struct tutti_topology *topology, struct tutti_error *err)
{
    int hosts = view == TUTTI_VIEW_HOSTS ? layout->host_count : 0, network = network_node(layout);
    for (int node = 0; node < host_node(layout, hosts); node++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", node < layout->ranks ? "rank" : "switch", node);
        TUTTI_TRY(tutti_topology_add_node(
            topology, name, node < layout->ranks ? TUTTI_NODE_RANK : TUTTI_NODE_SWITCH, NULL, err));
    }
    struct tutti_link link = hosts ? local_link(layout) : cycle_link(layout, view);
    for (int rank = 0; rank < layout->ranks; rank++)
        TUTTI_TRY(join(topology, rank, hosts ? host_node(layout, layout->hosts[rank]) : network,
                       link, err));
    for (int i = 0; hosts > 1 && i < (layout->on_gpus ? layout->ranks : hosts); i++)
        TUTTI_TRY(join(topology, layout->on_gpus ? i : host_node(layout, i), network,
                       network_link(layout), err));
    return tutti_topology_finish(topology, err);
}

enum tutti_status tutti_host_layout_topology(struct tutti_host_layout *layout,
                                             enum tutti_layout_view view,
                                             const struct tutti_topology **out,
                                             struct tutti_error *err)
{
    struct tutti_topology *topology = layout->topologies[view];
    if (!topology) {
        TUTTI_TRY(tutti_topology_create("hosts", &topology, err));
        enum tutti_status status = wire(layout, view, topology, err);
        if (status != TUTTI_OK) {
            tutti_topology_release(topology);
            return status;
        }
    }
    *out = layout->topologies[view] = topology;
    return TUTTI_OK;
}

/* The first axis moves the ranks along their order, by a host or by one. Among hosts, a second one
 * moves them within each. */
static void fill_images(const struct tutti_host_layout *layout, bool by_hosts, int nodes,
                        int *images)
{
    int distance = by_hosts ? layout->largest_host : 1;
    for (int node = 0; node < nodes; node++) {
        bool is_rank = node < layout->ranks;
        images[node] =
            is_rank ? layout->order[(layout->places[node] + distance) % layout->ranks] : node;
        images[nodes + node] = is_rank ? layout->successors[node] : node;
    }
    for (int host = 0; by_hosts && host < layout->host_count; host++)
        images[host_node(layout, host)] = host_node(layout, (host + 1) % layout->host_count);
}

enum tutti_status tutti_host_layout_shifts(struct tutti_host_layout *layout,
                                           enum tutti_layout_view view,
                                           const struct tutti_shifts **out, struct tutti_error *err)
{
    enum tutti_status status = TUTTI_OK;
    if (!layout->shifts[view]) {
        const struct tutti_topology *topology;
        TUTTI_TRY(tutti_host_layout_topology(layout, view, &topology, err));
        int *images = tutti_array_create(2 * (size_t)topology->node_count, sizeof *images);
        if (!images)
            return tutti_fail_memory(err, "describing the hosts");
        bool by_hosts = view == TUTTI_VIEW_HOSTS;
        fill_images(layout, by_hosts, topology->node_count, images);
        status = tutti_shifts_create(topology, 1 + by_hosts, images, &layout->shifts[view], err);
        free(images);
    }
    *out = layout->shifts[view];
    return status;
}

struct tutti_route tutti_host_layout_route(const struct tutti_host_layout *layout,
                                           enum tutti_layout_view view, int from, int to,
                                           int via[static 3])
{
    bool is_local = view == TUTTI_VIEW_HOSTS && layout->hosts[from] == layout->hosts[to];
    bool leaves_by_host = view == TUTTI_VIEW_HOSTS && !is_local && !layout->on_gpus;
    int count = 0;
    if (is_local || leaves_by_host)
        via[count++] = host_node(layout, layout->hosts[from]);
    if (!is_local)
        via[count++] = network_node(layout);
    if (leaves_by_host)
        via[count++] = host_node(layout, layout->hosts[to]);
    return (struct tutti_route){.source = from, .destination = to, .via_count = count, .via = via};
}
