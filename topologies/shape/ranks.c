/* Keeps only some of a machine's ranks, as a scheduler's allocation does, and the nodes between
 * them. */
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "topologies/shape/shape.h"
#include "topologies/wiring.h"
#include "topologies/words.h"

static enum tutti_status parse_range(char *item, int rank_count, int *first, int *last,
                                     struct tutti_error *err)
{
    char *dash = strchr(item + 1, '-');
    if (dash)
        *dash = '\0';
    const char *words[] = {item, dash ? dash + 1 : item};
    int *ends[] = {first, last};
    for (int i = 0; i < 2; i++)
        if (!tutti_word_to_int(words[i], 0, rank_count - 1, ends[i]))
            return tutti_fail(err, TUTTI_ERR_INPUT, "'%s' is not a rank; they are 0 to %d",
                              words[i], rank_count - 1);
    if (*first > *last)
        return tutti_fail(err, TUTTI_ERR_INPUT, "the range %d-%d runs backwards", *first, *last);
    return TUTTI_OK;
}

/* Cuts the stride off an item such as "0-63:8", which is every eighth rank, as taskset has it. */
static enum tutti_status parse_stride(char *item, int rank_count, int *stride,
                                      struct tutti_error *err)
{
    char *colon = strchr(item, ':');
    *stride = 1;
    if (!colon)
        return TUTTI_OK;
    if (!memchr(item, '-', colon - item) || !tutti_word_to_int(colon + 1, 1, rank_count, stride))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "'%s': a ':' comes between a range and its stride, as in 0-63:8", item);
    *colon = '\0';
    return TUTTI_OK;
}

static enum tutti_status parse_list(const char *list, int rank_count, bool *is_listed, int *ranks,
                                    int *count, struct tutti_error *err)
{
    char item[TUTTI_WORD_BYTES];
    while (tutti_words_next(&list, item)) {
        int first, last, stride;
        TUTTI_TRY(parse_stride(item, rank_count, &stride, err));
        TUTTI_TRY(parse_range(item, rank_count, &first, &last, err));
        for (int rank = first; rank <= last; rank += stride) {
            if (is_listed[rank])
                return tutti_fail(err, TUTTI_ERR_INPUT, "rank %d is listed twice", rank);
            is_listed[rank] = true;
            ranks[(*count)++] = rank;
        }
    }
    return *count ? TUTTI_OK : tutti_fail(err, TUTTI_ERR_INPUT, "no rank is listed");
}

enum tutti_status tutti_ranks_parse(const char *list, int rank_count, int *ranks, int *count,
                                    struct tutti_error *err)
{
    *count = 0;
    bool *is_listed = tutti_array_create(rank_count, sizeof *is_listed);
    enum tutti_status status = is_listed
                                   ? parse_list(list, rank_count, is_listed, ranks, count, err)
                                   : tutti_fail_memory(err, "reading a list of ranks");
    free(is_listed);
    return status;
}

struct allocation {
    const struct tutti_topology *topology;
    const int *ranks;
    int count;
    bool *kept;                        /* by node */
    int *new_ranks;                    /* by old rank, or TUTTI_NONE */
    const struct tutti_node **by_host; /* the nodes that hold chunks; those of no host come first */
    int holder_count, unplaced_count;
};

static const struct tutti_node *kept_rank(const struct allocation *allocation, int rank)
{
    const struct tutti_topology *topology = allocation->topology;
    return &topology->nodes[topology->rank_nodes[allocation->ranks[rank]]];
}

static int compare_hosts(const void *left, const void *right)
{
    const char *a = (*(const struct tutti_node *const *)left)->host;
    const char *b = (*(const struct tutti_node *const *)right)->host;
    return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

static void index_holders(struct allocation *allocation)
{
    const struct tutti_topology *topology = allocation->topology;
    for (int rank = 0; rank < topology->rank_count; rank++)
        allocation->new_ranks[rank] = TUTTI_NONE;
    for (int rank = 0; rank < allocation->count; rank++)
        allocation->new_ranks[allocation->ranks[rank]] = rank;
    for (const struct tutti_node *node = topology->nodes;
         node < topology->nodes + topology->node_count; node++)
        if (tutti_node_holds(node)) {
            allocation->by_host[allocation->holder_count++] = node;
            allocation->unplaced_count += !node->host;
        }
    qsort(allocation->by_host, allocation->holder_count, sizeof *allocation->by_host,
          compare_hosts);
}

/* The holders that may share a node's host: those that name none, and then a range of the others.
 */
struct neighbourhood {
    const struct allocation *allocation;
    int at, first, end;
};

static struct neighbourhood holders_near(const struct allocation *allocation,
                                         const struct tutti_node *node)
{
    struct neighbourhood near = {allocation, 0, allocation->unplaced_count,
                                 allocation->holder_count};
    if (!node->host)
        return near;
    const struct tutti_node **all = allocation->by_host;
    const struct tutti_node **one = bsearch(&node, all, near.end, sizeof *all, compare_hosts);
    near.first = near.end = one ? (int)(one - all) : near.end;
    while (one && near.first > 0 && compare_hosts(&node, &all[near.first - 1]) == 0)
        near.first--;
    while (near.end < allocation->holder_count && compare_hosts(&node, &all[near.end]) == 0)
        near.end++;
    return near;
}

static const struct tutti_node *next_holder(struct neighbourhood *near)
{
    if (near->at == near->allocation->unplaced_count)
        near->at = near->first;
    return near->at < near->end ? near->allocation->by_host[near->at++] : NULL;
}

/* The kept rank best placed to host a node: its owner, else one on its NUMA node, else one on its
 * host. TUTTI_NONE if its host has no rank left. */
static int nearest_rank(const struct allocation *allocation, const struct tutti_node *node)
{
    if (node->owner != TUTTI_NONE && allocation->new_ranks[node->owner] != TUTTI_NONE)
        return allocation->new_ranks[node->owner];
    int nearest = TUTTI_NONE, best = 0;
    struct neighbourhood near = holders_near(allocation, node);
    for (const struct tutti_node *it; (it = next_holder(&near));) {
        int rank = it->rank == TUTTI_NONE ? TUTTI_NONE : allocation->new_ranks[it->rank];
        int score = 1 + (it->numa == node->numa);
        if (rank != TUTTI_NONE && (score > best || (score == best && rank < nearest))) {
            best = score;
            nearest = rank;
        }
    }
    return nearest;
}

static bool host_has_no_rank_left(const struct allocation *allocation,
                                  const struct tutti_node *node)
{
    if (!node->host || nearest_rank(allocation, node) != TUTTI_NONE)
        return false;
    struct neighbourhood near = holders_near(allocation, node);
    for (const struct tutti_node *it; (it = next_holder(&near));)
        if (it->host && it->rank != TUTTI_NONE)
            return true;
    return false;
}

/* Counts the node's neighbours that are kept, up to 2. */
static int count_neighbours(const struct allocation *allocation, int node)
{
    const struct tutti_topology *topology = allocation->topology;
    int outs = topology->out_start[node + 1] - topology->out_start[node];
    int ins = topology->in_start[node + 1] - topology->in_start[node];
    int seen = TUTTI_NONE;
    for (int i = 0; i < outs + ins; i++) {
        int other =
            i < outs
                ? topology->links[topology->out_links[topology->out_start[node] + i]].to
                : topology->links[topology->in_links[topology->in_start[node] + i - outs]].from;
        if (!allocation->kept[other] || other == seen)
            continue;
        if (seen != TUTTI_NONE)
            return 2;
        seen = other;
    }
    return seen != TUTTI_NONE;
}

/* A NIC at a dead end stays, for the hosts that may be joined later. */
static bool leads_nowhere(const struct allocation *allocation, int node)
{
    const struct tutti_topology *topology = allocation->topology;
    bool must_pass_on = topology->nodes[node].kind == TUTTI_NODE_SWITCH &&
                        !tutti_node_is_nic(&topology->nodes[node]);
    return count_neighbours(allocation, node) < (must_pass_on ? 2 : 1);
}

static bool has_same_neighbours(const struct tutti_topology *topology, int node, int other)
{
    for (int at = topology->out_start[node]; at < topology->out_start[node + 1]; at++) {
        const struct tutti_link *link = &topology->links[topology->out_links[at]];
        if (tutti_topology_find_link(topology, other, link->to) == TUTTI_NONE)
            return false;
    }
    return true;
}

static bool owner_is_kept(const struct allocation *allocation, int node)
{
    int owner = allocation->topology->nodes[node].owner;
    return owner != TUTTI_NONE && allocation->kept[allocation->topology->rank_nodes[owner]];
}

/* The staging buffer of a rank that is left out is dropped too, unless it is the last buffer in its
 * CPU's memory. */
static bool is_spare_buffer(const struct allocation *allocation, int node)
{
    const struct tutti_node *nodes = allocation->topology->nodes;
    if (nodes[node].kind != TUTTI_NODE_RELAY || nodes[node].owner == TUTTI_NONE ||
        owner_is_kept(allocation, node))
        return false;
    struct neighbourhood near = holders_near(allocation, &nodes[node]);
    for (const struct tutti_node *it; (it = next_holder(&near));) {
        int other = (int)(it - nodes);
        if (it->kind == TUTTI_NODE_RELAY && allocation->kept[other] &&
            (other < node || owner_is_kept(allocation, other)) &&
            has_same_neighbours(allocation->topology, node, other))
            return true;
    }
    return false;
}

static void choose_nodes(const struct allocation *allocation)
{
    const struct tutti_topology *topology = allocation->topology;
    for (int node = 0; node < topology->node_count; node++)
        allocation->kept[node] = topology->nodes[node].kind != TUTTI_NODE_RANK &&
                                 !host_has_no_rank_left(allocation, &topology->nodes[node]);
    for (int rank = 0; rank < allocation->count; rank++)
        allocation->kept[topology->rank_nodes[allocation->ranks[rank]]] = true;
    for (int node = 0; node < topology->node_count; node++)
        allocation->kept[node] &= !is_spare_buffer(allocation, node);

    for (bool changed = true; changed;) {
        changed = false;
        for (int node = 0; node < topology->node_count; node++) {
            if (allocation->kept[node] && topology->nodes[node].kind != TUTTI_NODE_RANK &&
                leads_nowhere(allocation, node)) {
                allocation->kept[node] = false;
                changed = true;
            }
        }
    }
}

static void copy_nodes(struct tutti_wiring *wiring, const struct allocation *allocation, int *nodes)
{
    const struct tutti_topology *topology = allocation->topology;
    for (int node = 0; node < topology->node_count; node++)
        nodes[node] = TUTTI_NONE;
    for (int rank = 0; rank < allocation->count; rank++) {
        const struct tutti_node *it = kept_rank(allocation, rank);
        nodes[it - topology->nodes] = tutti_wiring_add_node(wiring, *it, "%s", it->name);
    }
    for (int node = 0; node < topology->node_count; node++) {
        struct tutti_node like = topology->nodes[node];
        if (!allocation->kept[node] || like.kind == TUTTI_NODE_RANK)
            continue;
        if (like.owner != TUTTI_NONE)
            like.owner = nearest_rank(allocation, &like);
        nodes[node] = tutti_wiring_add_node(wiring, like, "%s", like.name);
    }
}

enum tutti_status tutti_topology_keep_ranks(const struct tutti_topology *topology, const int *ranks,
                                            int count, struct tutti_topology **out,
                                            struct tutti_error *err)
{
    char name[TUTTI_WORD_BYTES];
    snprintf(name, sizeof name, "%.200s-%dof%d", topology->name, count, topology->rank_count);
    struct tutti_wiring wiring = tutti_wiring_begin_from(topology, name, NULL, err);
    struct allocation allocation = {.topology = topology, .ranks = ranks, .count = count};
    allocation.kept = tutti_wiring_allocate(&wiring, topology->node_count, sizeof(bool));
    int *nodes = tutti_wiring_allocate(&wiring, topology->node_count, sizeof *nodes);
    allocation.new_ranks = tutti_wiring_allocate(&wiring, topology->rank_count, sizeof(int));
    allocation.by_host =
        tutti_wiring_allocate(&wiring, topology->node_count, sizeof *allocation.by_host);
    if (allocation.kept && nodes && allocation.new_ranks && allocation.by_host) {
        index_holders(&allocation);
        choose_nodes(&allocation);
        copy_nodes(&wiring, &allocation, nodes);
        tutti_wiring_copy_links(&wiring, topology, nodes, NULL, "");
    }
    free(nodes);
    free(allocation.kept);
    free(allocation.new_ranks);
    free(allocation.by_host);
    return tutti_wiring_end(&wiring, out);
}
