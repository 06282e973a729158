#include "ir/topology.h"

#include <stdio.h>
#include <string.h>

#include "ir/maxima.h"
#include "ir/policy.h"
#include "support/array.h"
#include "support/fraction.h"
#include "support/groups.h"
#include "support/random.h"
#include "support/text.h"

#define MAX_KB_PER_S (TUTTI_MAX_GB_PER_S * TUTTI_KB_PER_GB)

const char *const tutti_node_kind_names[] = {
    [TUTTI_NODE_RANK] = "rank",
    [TUTTI_NODE_SWITCH] = "switch",
    [TUTTI_NODE_RELAY] = "relay",
    [TUTTI_NODE_AGGREGATOR] = "aggregator",
};

const char *const tutti_node_role_names[] = {
    [TUTTI_ROLE_NIC] = "nic",           [TUTTI_ROLE_CPU] = "cpu",
    [TUTTI_ROLE_CPU_NIC] = "cpu-nic",   [TUTTI_ROLE_PCIE] = "pcie",
    [TUTTI_ROLE_NVSWITCH] = "nvswitch", [TUTTI_ROLE_PACKAGE] = "package",
    [TUTTI_ROLE_MEMORY] = "memory",     [TUTTI_ROLE_NETWORK] = "network",
};

const char *const tutti_link_kind_names[] = {
    [TUTTI_LINK_NVLINK] = "nvlink", [TUTTI_LINK_XGMI] = "xgmi",     [TUTTI_LINK_PCIE] = "pcie",
    [TUTTI_LINK_SOCKET] = "socket", [TUTTI_LINK_MEMORY] = "memory", [TUTTI_LINK_NET] = "net",
};

/* A hash table with open addressing, at most half full. A slot holds a position plus one, or 0. */
struct table {
    struct slot {
        uint32_t key;
        int entry;
    } * slots;
    size_t size;
};

struct tutti_topology_index {
    struct table names; /* keyed by a hash, so equal keys need their names compared */
    struct table pairs; /* keyed by a hash of both ends, which with one end gives the other */
    size_t node_capacity, link_capacity, limit_capacity, note_capacity;
};

static size_t table_home(const struct table *table, uint32_t key)
{
    return (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 40) & (table->size - 1);
}

static size_t table_next(const struct table *table, size_t at)
{
    return (at + 1) & (table->size - 1);
}

static void table_put(struct table *table, struct slot slot)
{
    size_t at = table_home(table, slot.key);
    while (table->slots[at].entry)
        at = table_next(table, at);
    table->slots[at] = slot;
}

static bool table_reserve(struct table *table, int count)
{
    if (2 * (size_t)count <= table->size)
        return true;
    struct table grown = {.size = TUTTI_MAX(2 * table->size, 64)};
    grown.slots = calloc(grown.size, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t at = 0; at < table->size; at++)
        if (table->slots[at].entry)
            table_put(&grown, table->slots[at]);
    free(table->slots);
    *table = grown;
    return true;
}

static uint32_t name_key(const char *name)
{
    return (uint32_t)tutti_hash_text(0, name);
}

static uint32_t pair_key(int from, int to)
{
    return (uint32_t)from * UINT32_C(0x9e3779b1) + (uint32_t)to;
}

int tutti_topology_find_node(const struct tutti_topology *topology, const char *name)
{
    const struct table *names = &topology->index->names;
    uint32_t key = name_key(name);
    for (size_t at = table_home(names, key); names->slots[at].entry; at = table_next(names, at)) {
        int node = names->slots[at].entry - 1;
        if (names->slots[at].key == key && strcmp(topology->nodes[node].name, name) == 0)
            return node;
    }
    return TUTTI_NONE;
}

int tutti_topology_find_link(const struct tutti_topology *topology, int from, int to)
{
    if (from < 0 || to < 0 || from >= topology->node_count || to >= topology->node_count)
        return TUTTI_NONE;
    const struct table *pairs = &topology->index->pairs;
    uint32_t key = pair_key(from, to);
    for (size_t at = table_home(pairs, key); pairs->slots[at].entry; at = table_next(pairs, at))
        if (pairs->slots[at].key == key && topology->links[pairs->slots[at].entry - 1].from == from)
            return pairs->slots[at].entry - 1;
    return TUTTI_NONE;
}

enum tutti_status tutti_topology_create(const char *name, struct tutti_topology **out,
                                        struct tutti_error *err)
{
    struct tutti_topology *topology = calloc(1, sizeof *topology);
    if (!topology)
        return tutti_fail_memory(err, "creating a topology");
    atomic_init(&topology->references, 1);
    topology->name = tutti_text_printable(name);
    topology->index = calloc(1, sizeof *topology->index);
    if (!topology->name || !topology->index || !table_reserve(&topology->index->names, 1) ||
        !table_reserve(&topology->index->pairs, 1)) {
        tutti_topology_release(topology);
        return tutti_fail_memory(err, "creating a topology");
    }
    *out = topology;
    return TUTTI_OK;
}

struct tutti_topology *tutti_topology_retain(const struct tutti_topology *topology)
{
    struct tutti_topology *shared = (struct tutti_topology *)topology;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void tutti_topology_release(struct tutti_topology *topology)
{
    if (!topology || atomic_fetch_sub(&topology->references, 1) > 1)
        return;
    for (int node = 0; node < topology->node_count; node++) {
        free(topology->nodes[node].name);
        free(topology->nodes[node].host);
        free(topology->nodes[node].device);
    }
    for (int limit = 0; limit < topology->limit_count; limit++) {
        free(topology->limits[limit].name);
        free(topology->limits[limit].links);
    }
    for (int note = 0; note < topology->note_count; note++)
        free(topology->notes[note]);
    if (topology->index) {
        free(topology->index->names.slots);
        free(topology->index->pairs.slots);
    }
    void *arrays[] = {topology->name,      topology->nodes,       topology->links,
                      topology->limits,    topology->notes,       topology->rank_nodes,
                      topology->out_start, topology->out_links,   topology->in_start,
                      topology->in_links,  topology->limit_start, topology->link_limits,
                      topology->index};
    for (size_t i = 0; i < TUTTI_LENGTH(arrays); i++)
        free(arrays[i]);
    free(topology);
}

static enum tutti_status fail_count(const char *what, int limit, struct tutti_error *err)
{
    return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %d %s", limit, what);
}

enum tutti_status tutti_topology_add_node(struct tutti_topology *topology, const char *name,
                                          enum tutti_node_kind kind, int *node,
                                          struct tutti_error *err)
{
    int position = topology->node_count;
    if (position == TUTTI_MAX_NODES)
        return fail_count("nodes", TUTTI_MAX_NODES, err);
    if (kind == TUTTI_NODE_RANK && topology->rank_count == TUTTI_MAX_RANKS)
        return fail_count("ranks", TUTTI_MAX_RANKS, err);
    if (strlen(name) > TUTTI_MAX_NAME_BYTES)
        return fail_count("bytes in a name", TUTTI_MAX_NAME_BYTES, err);
    if (tutti_topology_find_node(topology, name) != TUTTI_NONE)
        return tutti_fail(err, TUTTI_ERR_INPUT, "two nodes are named '%s'", name);

    struct tutti_topology_index *index = topology->index;
    char *copy = strdup(name);
    if (!copy || !TUTTI_RESERVE(topology->nodes, index->node_capacity, position + 1) ||
        !table_reserve(&index->names, position + 1)) {
        free(copy);
        return tutti_fail_memory(err, "adding a node");
    }
    topology->nodes[position] = (struct tutti_node){
        .name = copy,
        .kind = kind,
        .index = TUTTI_NONE,
        .numa = TUTTI_NONE,
        .owner = TUTTI_NONE,
        .rank = kind == TUTTI_NODE_RANK ? topology->rank_count++ : TUTTI_NONE,
    };
    table_put(&index->names, (struct slot){name_key(name), ++topology->node_count});
    if (node)
        *node = position;
    return TUTTI_OK;
}

static enum tutti_status check_bandwidth(int64_t kb_per_s, struct tutti_error *err)
{
    if (kb_per_s <= 0 || kb_per_s > MAX_KB_PER_S)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "a bandwidth of %g GB/s is out of range: it must be from 0.000001 to %d",
                          (double)kb_per_s / TUTTI_KB_PER_GB, TUTTI_MAX_GB_PER_S);
    return TUTTI_OK;
}

static enum tutti_status widen_link(struct tutti_link *first, struct tutti_link repeat,
                                    struct tutti_error *err)
{
    TUTTI_TRY(check_bandwidth(first->kb_per_s + repeat.kb_per_s, err));
    first->kb_per_s += repeat.kb_per_s;
    first->latency_us = TUTTI_MAX(first->latency_us, repeat.latency_us);
    if (first->kind == TUTTI_LINK_UNSTATED)
        first->kind = repeat.kind;
    return TUTTI_OK;
}

enum tutti_status tutti_topology_add_link(struct tutti_topology *topology, struct tutti_link link,
                                          struct tutti_error *err)
{
    if (TUTTI_MIN(link.from, link.to) < 0 || TUTTI_MAX(link.from, link.to) >= topology->node_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "a link from node %d to node %d: unknown node",
                          link.from, link.to);
    if (link.from == link.to)
        return tutti_fail(err, TUTTI_ERR_INPUT, "a link joins '%s' to itself",
                          topology->nodes[link.from].name);
    TUTTI_TRY(check_bandwidth(link.kb_per_s, err));
    int first = tutti_topology_find_link(topology, link.from, link.to);
    if (first != TUTTI_NONE)
        return widen_link(&topology->links[first], link, err);

    struct tutti_topology_index *index = topology->index;
    if (topology->link_count == TUTTI_MAX_LINKS)
        return fail_count("directed links", TUTTI_MAX_LINKS, err);
    if (!TUTTI_RESERVE(topology->links, index->link_capacity, topology->link_count + 1) ||
        !table_reserve(&index->pairs, topology->link_count + 1))
        return tutti_fail_memory(err, "adding a link");
    topology->links[topology->link_count++] = link;
    table_put(&index->pairs, (struct slot){pair_key(link.from, link.to), topology->link_count});
    return TUTTI_OK;
}

static struct tutti_link opposite(struct tutti_link link)
{
    int from = link.from;
    link.from = link.to;
    link.to = from;
    return link;
}

enum tutti_status tutti_topology_add_duplex(struct tutti_topology *topology, struct tutti_link link,
                                            struct tutti_error *err)
{
    TUTTI_TRY(tutti_topology_add_link(topology, link, err));
    return tutti_topology_add_link(topology, opposite(link), err);
}

/* A link that is listed twice counts once. */
static int sort_distinct(int *links, int count)
{
    qsort(links, count, sizeof *links, tutti_compare_ints);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (kept == 0 || links[kept - 1] != links[i])
            links[kept++] = links[i];
    return kept;
}

enum tutti_status tutti_topology_add_limit(struct tutti_topology *topology, const char *name,
                                           const int *links, int link_count, int64_t kb_per_s,
                                           struct tutti_error *err)
{
    TUTTI_TRY(check_bandwidth(kb_per_s, err));
    if (topology->limit_count == TUTTI_MAX_LIMITS)
        return fail_count("limits", TUTTI_MAX_LIMITS, err);
    for (int i = 0; i < link_count; i++)
        if (links[i] < 0 || links[i] >= topology->link_count)
            return tutti_fail(err, TUTTI_ERR_INPUT, "limit '%s' names an absent link", name);

    struct tutti_limit limit = {.name = tutti_text_printable(name), .kb_per_s = kb_per_s};
    limit.links = tutti_array_create(link_count, sizeof *limit.links);
    if (!limit.name || !limit.links ||
        !TUTTI_RESERVE(topology->limits, topology->index->limit_capacity,
                       topology->limit_count + 1)) {
        free(limit.name);
        free(limit.links);
        return tutti_fail_memory(err, "adding a limit");
    }
    for (int i = 0; i < link_count; i++)
        limit.links[i] = links[i];
    limit.link_count = sort_distinct(limit.links, link_count);
    topology->limits[topology->limit_count++] = limit;
    return TUTTI_OK;
}

enum tutti_status tutti_topology_add_note(struct tutti_topology *topology, const char *note,
                                          struct tutti_error *err)
{
    char *copy = tutti_text_printable(note);
    if (!copy ||
        !TUTTI_RESERVE(topology->notes, topology->index->note_capacity, topology->note_count + 1)) {
        free(copy);
        return tutti_fail_memory(err, "adding a note");
    }
    topology->notes[topology->note_count++] = copy;
    return TUTTI_OK;
}

static bool index_links(struct tutti_topology *t)
{
    t->out_start = tutti_array_create(t->node_count + 1, sizeof *t->out_start);
    t->in_start = tutti_array_create(t->node_count + 1, sizeof *t->in_start);
    t->out_links = tutti_array_create(t->link_count, sizeof *t->out_links);
    t->in_links = tutti_array_create(t->link_count, sizeof *t->in_links);
    if (!t->out_start || !t->in_start || !t->out_links || !t->in_links)
        return false;
    for (int link = 0; link < t->link_count; link++) {
        t->out_start[t->links[link].from + 1]++;
        t->in_start[t->links[link].to + 1]++;
    }
    tutti_groups_open(t->out_start, t->node_count);
    tutti_groups_open(t->in_start, t->node_count);
    for (int link = 0; link < t->link_count; link++) {
        t->out_links[tutti_groups_place(t->out_start, t->links[link].from)] = link;
        t->in_links[tutti_groups_place(t->in_start, t->links[link].to)] = link;
    }
    return true;
}

static bool index_limits(struct tutti_topology *t)
{
    t->limit_start = tutti_array_create(t->link_count + 1, sizeof *t->limit_start);
    if (!t->limit_start)
        return false;
    for (int limit = 0; limit < t->limit_count; limit++)
        for (int i = 0; i < t->limits[limit].link_count; i++)
            t->limit_start[t->limits[limit].links[i] + 1]++;
    int uses = tutti_groups_open(t->limit_start, t->link_count);
    t->link_limits = tutti_array_create(uses, sizeof *t->link_limits);
    if (!t->link_limits)
        return false;
    for (int limit = 0; limit < t->limit_count; limit++)
        for (int i = 0; i < t->limits[limit].link_count; i++)
            t->link_limits[tutti_groups_place(t->limit_start, t->limits[limit].links[i])] = limit;
    return true;
}

static bool number_ranks(struct tutti_topology *topology)
{
    topology->rank_nodes = tutti_array_create(topology->node_count, sizeof *topology->rank_nodes);
    if (!topology->rank_nodes)
        return false;
    topology->rank_count = 0;
    for (int node = 0; node < topology->node_count; node++) {
        bool is_rank = topology->nodes[node].kind == TUTTI_NODE_RANK;
        topology->nodes[node].rank = is_rank ? topology->rank_count : TUTTI_NONE;
        if (is_rank)
            topology->rank_nodes[topology->rank_count++] = node;
    }
    return true;
}

static int64_t slowest_kb_per_s(const struct tutti_topology *topology)
{
    int64_t slowest = tutti_resource_count(topology) ? INT64_MAX : TUTTI_KB_PER_GB;
    for (int resource = 0; resource < tutti_resource_count(topology); resource++)
        slowest = TUTTI_MIN(slowest, tutti_resource_kb_per_s(topology, resource));
    return slowest;
}

enum tutti_status tutti_topology_finish(struct tutti_topology *topology, struct tutti_error *err)
{
    if (!number_ranks(topology) || !index_links(topology) || !index_limits(topology))
        return tutti_fail_memory(err, "indexing a topology");
    if (topology->rank_count == 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "the topology has no node of kind 'rank'");
    for (const struct tutti_node *node = topology->nodes;
         node < topology->nodes + topology->node_count; node++)
        if (node->owner < TUTTI_NONE || node->owner >= topology->rank_count)
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "node '%s': owner %d is out of range: the ranks are 0 to %d",
                              node->name, node->owner, topology->rank_count - 1);
    if (topology->unit_kb_per_s == 0)
        topology->unit_kb_per_s = slowest_kb_per_s(topology);
    return check_bandwidth(topology->unit_kb_per_s, err);
}

enum tutti_status tutti_topology_copy_node(struct tutti_topology *topology, const char *name,
                                           const struct tutti_node *model, int *node,
                                           struct tutti_error *err)
{
    struct tutti_node copy = *model; /* which may lie in the array that is about to grow */
    int position;
    TUTTI_TRY(tutti_topology_add_node(topology, name, copy.kind, &position, err));
    struct tutti_node *added = &topology->nodes[position];
    copy.name = added->name;
    copy.rank = added->rank;
    *added = copy;
    added->host = copy.host ? strdup(copy.host) : NULL;
    added->device = copy.device ? strdup(copy.device) : NULL;
    if ((copy.host && !added->host) || (copy.device && !added->device))
        return tutti_fail_memory(err, "adding a node");
    if (node)
        *node = position;
    return TUTTI_OK;
}

static enum tutti_status fill_reversed(const struct tutti_topology *topology,
                                       struct tutti_topology *reversed, struct tutti_error *err)
{
    reversed->unit_kb_per_s = topology->unit_kb_per_s;
    for (int i = 0; i < topology->node_count; i++) {
        const struct tutti_node *node = &topology->nodes[i];
        TUTTI_TRY(tutti_topology_copy_node(reversed, node->name, node, NULL, err));
    }
    for (int i = 0; i < topology->link_count; i++)
        TUTTI_TRY(tutti_topology_add_link(reversed, opposite(topology->links[i]), err));
    for (int i = 0; i < topology->limit_count; i++) {
        const struct tutti_limit *limit = &topology->limits[i];
        TUTTI_TRY(tutti_topology_add_limit(reversed, limit->name, limit->links, limit->link_count,
                                           limit->kb_per_s, err));
    }
    return tutti_topology_finish(reversed, err);
}

enum tutti_status tutti_topology_reverse(const struct tutti_topology *topology,
                                         struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_topology *reversed;
    TUTTI_TRY(tutti_topology_create(topology->name, &reversed, err));
    enum tutti_status status = fill_reversed(topology, reversed, err);
    if (status == TUTTI_OK)
        *out = reversed;
    else
        tutti_topology_release(reversed);
    return status;
}

bool tutti_topology_has_node_kind(const struct tutti_topology *topology, enum tutti_node_kind kind)
{
    for (int node = 0; node < topology->node_count; node++)
        if (topology->nodes[node].kind == kind)
            return true;
    return false;
}

int tutti_topology_holder_count(const struct tutti_topology *topology)
{
    int holders = 0;
    for (int node = 0; node < topology->node_count; node++)
        holders += tutti_node_holds(&topology->nodes[node]);
    return holders;
}

bool tutti_topologies_are_wired_alike(const struct tutti_topology *a,
                                      const struct tutti_topology *b)
{
    bool same = a->node_count == b->node_count && a->link_count == b->link_count &&
                a->limit_count == b->limit_count && a->unit_kb_per_s == b->unit_kb_per_s;
    for (int i = 0; same && i < a->node_count; i++)
        same = a->nodes[i].kind == b->nodes[i].kind;
    for (int i = 0; same && i < a->link_count; i++)
        same = a->links[i].from == b->links[i].from && a->links[i].to == b->links[i].to &&
               a->links[i].latency_us == b->links[i].latency_us &&
               a->links[i].kind == b->links[i].kind;
    for (int i = 0; same && i < tutti_resource_count(a); i++)
        same = tutti_resource_kb_per_s(a, i) == tutti_resource_kb_per_s(b, i);
    for (int i = 0; same && i < a->limit_count; i++)
        same = a->limits[i].link_count == b->limits[i].link_count &&
               memcmp(a->limits[i].links, b->limits[i].links,
                      a->limits[i].link_count * sizeof(int)) == 0;
    return same;
}

int64_t tutti_resource_capacity(const struct tutti_topology *topology, int resource, int64_t rounds)
{
    tutti_wide chunks =
        (tutti_wide)rounds * tutti_resource_kb_per_s(topology, resource) / topology->unit_kb_per_s;
    return (int64_t)TUTTI_MIN(chunks, INT64_MAX);
}

int64_t tutti_resource_rounds(const struct tutti_topology *topology, int resource, int64_t chunks)
{
    int64_t kb_per_s = tutti_resource_kb_per_s(topology, resource);
    tutti_wide rounds = ((tutti_wide)chunks * topology->unit_kb_per_s + kb_per_s - 1) / kb_per_s;
    return (int64_t)TUTTI_MIN(rounds, INT64_MAX);
}

const char *tutti_resource_describe(const struct tutti_topology *topology, int resource, char *text,
                                    size_t size)
{
    if (resource < topology->link_count)
        snprintf(text, size, "link %s -> %s", topology->nodes[topology->links[resource].from].name,
                 topology->nodes[topology->links[resource].to].name);
    else
        snprintf(text, size, "limit '%s'", topology->limits[resource - topology->link_count].name);
    tutti_text_make_printable(text);
    return text;
}
