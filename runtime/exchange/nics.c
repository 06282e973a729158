#include "runtime/exchange/nics.h"

#include <math.h>

#include "runtime/lower/placement.h"
#include "support/array.h"

/* What is joined without the network, what shares NICs, and what is joined by the network. */
enum forest { HOSTS, POOLS, NETWORKS, FORESTS };

/* By node. */
struct mark {
    int parents[FORESTS]; /* for union-find; a root is the lowest node of its tree */
    int visitor;          /* 1 + the rank whose search last came here */
    int hops;
    int first_link; /* of that rank's way here */
    int64_t kb_per_s;
    bool is_nearest_nic; /* of some rank */
};

struct survey {
    const struct tutti_topology *topology;
    struct mark *marks;
    int *queue;
    int64_t *pool_kb_per_s; /* by the node that is a pool's root */
    bool *leads_to_nic;     /* by link, for those that leave a rank */
    double unit;            /* 1 kB/s as a rate */
};

static bool is_network(const struct tutti_topology *topology, const struct tutti_link *link)
{
    return link->kind == TUTTI_LINK_NET || topology->nodes[link->from].role == TUTTI_ROLE_NETWORK ||
           topology->nodes[link->to].role == TUTTI_ROLE_NETWORK;
}

static const struct tutti_link *out_link(const struct tutti_topology *topology, int position)
{
    return &topology->links[topology->out_links[position]];
}

static int64_t network_kb_per_s(const struct tutti_topology *topology, int node)
{
    int64_t total = 0;
    for (int i = topology->out_start[node]; i < topology->out_start[node + 1]; i++)
        total += is_network(topology, out_link(topology, i)) ? out_link(topology, i)->kb_per_s : 0;
    return total;
}

static int *parent_of(const struct survey *survey, int node, enum forest forest)
{
    return &survey->marks[node].parents[forest];
}

static int find_root(const struct survey *survey, int node, enum forest forest)
{
    for (int *parent; *(parent = parent_of(survey, node, forest)) != node; node = *parent)
        *parent = *parent_of(survey, *parent, forest);
    return node;
}

static void join(const struct survey *survey, int a, int b, enum forest forest)
{
    a = find_root(survey, a, forest);
    b = find_root(survey, b, forest);
    *parent_of(survey, TUTTI_MAX(a, b), forest) = TUTTI_MIN(a, b);
}

/* Queues the neighbors in the host that can pass data on. Returns the queue's new length. */
static int visit_neighbors(const struct survey *survey, int node, int length)
{
    const struct tutti_topology *topology = survey->topology;
    const struct mark *from = &survey->marks[node];
    for (int i = topology->out_start[node]; i < topology->out_start[node + 1]; i++) {
        const struct tutti_link *link = out_link(topology, i);
        struct mark *to = &survey->marks[link->to];
        if (is_network(topology, link) || to->visitor == from->visitor ||
            topology->nodes[link->to].kind == TUTTI_NODE_RANK)
            continue;
        to->visitor = from->visitor;
        to->hops = from->hops + 1;
        to->first_link = from->hops ? from->first_link : topology->out_links[i];
        to->kb_per_s = TUTTI_MIN(from->kb_per_s, link->kb_per_s);
        survey->queue[length++] = link->to;
    }
    return length;
}

/* A NIC of half the best one's rate would finish its stripe no sooner than that one does two. */
static void list_nics(const struct survey *survey, int visited, struct tutti_rank_access *access)
{
    int64_t best = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int at = 0; at < visited; at++) {
            int node = survey->queue[at];
            int64_t kb_per_s =
                TUTTI_MIN(network_kb_per_s(survey->topology, node), survey->marks[node].kb_per_s);
            best = TUTTI_MAX(best, kb_per_s);
            if (pass && 2 * kb_per_s > best && access->nic_count < TUTTI_MOST_NEAREST_NICS &&
                tutti_connector_can_name_nic(survey->topology, node))
                access->nics[access->nic_count++] =
                    (struct tutti_near_nic){node, find_root(survey, node, NETWORKS)};
        }
}

/* Puts the rank in one pool with its nearest NICs, and returns its bandwidth through them. */
static int64_t find_nearest_nics(const struct survey *survey, int rank,
                                 struct tutti_rank_access *access)
{
    int start = survey->topology->rank_nodes[rank], nearest = INT32_MAX;
    struct mark *own = &survey->marks[start];
    own->visitor = rank + 1;
    own->hops = 0;
    own->kb_per_s = INT64_MAX;
    survey->queue[0] = start;
    int64_t total = 0;
    int at = 0;
    for (int length = 1; at < length; at++) {
        int node = survey->queue[at];
        struct mark *mark = &survey->marks[node];
        if (mark->hops > nearest)
            break;
        int64_t kb_per_s = TUTTI_MIN(network_kb_per_s(survey->topology, node), mark->kb_per_s);
        if (!kb_per_s) {
            length = visit_neighbors(survey, node, length);
            continue;
        }
        nearest = mark->hops;
        mark->is_nearest_nic = true;
        join(survey, start, node, POOLS);
        if (mark->hops)
            survey->leads_to_nic[mark->first_link] = true;
        total += kb_per_s;
    }
    list_nics(survey, at, access);
    return total;
}

static void measure_rank(const struct survey *survey, int rank, struct tutti_rank_access *access)
{
    const struct tutti_topology *topology = survey->topology;
    int node = topology->rank_nodes[rank];
    int64_t own = find_nearest_nics(survey, rank, access), to_nics = 0, others = 0;
    for (int i = topology->out_start[node]; i < topology->out_start[node + 1]; i++)
        if (!is_network(topology, out_link(topology, i)))
            *(survey->leads_to_nic[topology->out_links[i]] ? &to_nics : &others) +=
                out_link(topology, i)->kb_per_s;
    access->own_rate = survey->unit * (double)(to_nics ? TUTTI_MIN(own, to_nics) : own);
    access->local_rate = survey->unit * (double)(others ? others : TUTTI_MAX(to_nics, 1));
    access->has_one_link = !others;
}

static int lowest_rank_with(const struct survey *survey, int rank, enum forest forest)
{
    const int *nodes = survey->topology->rank_nodes;
    int root = find_root(survey, nodes[rank], forest), lowest = 0;
    while (find_root(survey, nodes[lowest], forest) != root)
        lowest++;
    return lowest;
}

static void share_pools(const struct survey *survey, struct tutti_nics *nics)
{
    const struct tutti_topology *topology = survey->topology;
    for (int node = 0; node < topology->node_count; node++)
        if (survey->marks[node].is_nearest_nic)
            survey->pool_kb_per_s[find_root(survey, node, POOLS)] +=
                network_kb_per_s(topology, node);
    for (int rank = 0; rank < nics->ranks; rank++) {
        nics->access[rank].host = lowest_rank_with(survey, rank, HOSTS);
        nics->access[rank].pool = lowest_rank_with(survey, rank, POOLS);
    }
    for (int rank = 0; rank < nics->ranks; rank++) {
        struct tutti_rank_access *access = &nics->access[rank];
        int sharers = 0, root = find_root(survey, topology->rank_nodes[rank], POOLS);
        access->next = TUTTI_NONE;
        for (int other = nics->ranks - 1; other >= 0; other--) {
            sharers += nics->access[other].pool == access->pool;
            if (other > rank && nics->access[other].host == access->host)
                access->next = other;
        }
        access->pool_rate = survey->unit * (double)survey->pool_kb_per_s[root];
        access->fair_rate = TUTTI_MIN(access->own_rate, access->pool_rate / sharers);
        nics->least_fair_rate = TUTTI_MIN(nics->least_fair_rate, access->fair_rate);
    }
}

static bool has_network(const struct tutti_nics *nics)
{
    bool spans_hosts = false;
    for (int rank = 0; rank < nics->ranks; rank++) {
        if (nics->access[rank].own_rate <= 0)
            return false;
        spans_hosts |= nics->access[rank].host != 0;
    }
    return spans_hosts;
}

static bool reach_each_other(const struct tutti_rank_access *a, const struct tutti_rank_access *b)
{
    for (int i = 0; i < a->nic_count; i++)
        for (int k = 0; k < b->nic_count; k++)
            if (a->nics[i].network == b->nics[k].network)
                return true;
    return a->host == b->host || !a->nic_count || !b->nic_count;
}

/* A plan sends between any two ranks' NICs, which rails that no switch joins do not allow. */
static bool can_spread(const struct tutti_nics *nics)
{
    bool has_more = false;
    for (int rank = 0; rank < nics->ranks; rank++) {
        const struct tutti_rank_access *access = &nics->access[rank];
        double host_rate = 0;
        for (int other = access->host; other != TUTTI_NONE; other = nics->access[other].next)
            host_rate += nics->access[other].fair_rate;
        for (int other = 0; other < rank; other++)
            if (!reach_each_other(access, &nics->access[other]))
                return false;
        /* The margin is for rounding in the sum. */
        has_more |= host_rate > 1.001 * access->own_rate &&
                    (!access->has_one_link || access->local_rate > access->own_rate);
    }
    return has_more;
}

static void survey_ranks(const struct survey *survey, struct tutti_nics *nics)
{
    const struct tutti_topology *topology = survey->topology;
    for (int node = 0; node < topology->node_count; node++)
        for (int forest = 0; forest < FORESTS; forest++)
            survey->marks[node].parents[forest] = node;
    for (const struct tutti_link *at = topology->links; at < topology->links + topology->link_count;
         at++)
        join(survey, at->from, at->to, is_network(topology, at) ? NETWORKS : HOSTS);
    nics->topology = topology;
    nics->ranks = topology->rank_count;
    nics->least_fair_rate = INFINITY;
    for (int rank = 0; rank < nics->ranks; rank++)
        measure_rank(survey, rank, &nics->access[rank]);
    share_pools(survey, nics);
    nics->can_spread = can_spread(nics);
}

enum tutti_status tutti_nics_create(const struct tutti_topology *topology, double slowdown,
                                    struct tutti_nics **out, struct tutti_error *err)
{
    int nodes = topology->node_count;
    struct survey survey = {topology,
                            tutti_array_create(nodes, sizeof *survey.marks),
                            tutti_array_create(nodes, sizeof *survey.queue),
                            tutti_array_create(nodes, sizeof *survey.pool_kb_per_s),
                            tutti_array_create(topology->link_count, sizeof *survey.leads_to_nic),
                            1e-3 / slowdown};
    struct tutti_nics *nics = calloc(1, sizeof *nics + topology->rank_count * sizeof *nics->access);
    bool has_memory =
        survey.marks && survey.queue && survey.pool_kb_per_s && survey.leads_to_nic && nics;
    if (has_memory)
        survey_ranks(&survey, nics);
    *out = has_memory && has_network(nics) ? nics : NULL;
    if (!*out)
        free(nics);
    free(survey.marks);
    free(survey.queue);
    free(survey.pool_kb_per_s);
    free(survey.leads_to_nic);
    return has_memory ? TUTTI_OK : tutti_fail_memory(err, "finding the ranks' NICs");
}
