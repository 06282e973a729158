#include "runtime/synthesis/anonymous.h"

#include <stdio.h>
#include <string.h>

#include "ir/hosts.h"
#include "support/array.h"
#include "support/random.h"

/* By node: its host's number in order of appearance, or TUTTI_NONE. NULL when memory ran out. */
static int *number_hosts(const struct tutti_topology *topology)
{
    const struct tutti_node *nodes = topology->nodes;
    int *numbers = tutti_array_create(2 * (size_t)topology->node_count, sizeof *numbers);
    if (!numbers)
        return NULL;
    int *firsts = numbers + topology->node_count;
    for (int node = 0, count = 0, host = 0; node < topology->node_count; node++) {
        /* Most nodes are on the host of the one before, or on the next. */
        int tried = 0;
        for (; nodes[node].host && tried < count &&
               !tutti_nodes_have_same_host(&nodes[firsts[host]], &nodes[node]);
             tried++)
            host = (host + 1) % count;
        if (nodes[node].host && tried == count)
            firsts[host = count++] = node;
        numbers[node] = nodes[node].host ? host : TUTTI_NONE;
    }
    return numbers;
}

static struct tutti_node without_names(const struct tutti_node *node, bool aggregates)
{
    bool is_switch =
        node->kind == TUTTI_NODE_AGGREGATOR && node->owner == TUTTI_NONE && !aggregates;
    return (struct tutti_node){.kind = is_switch ? TUTTI_NODE_SWITCH : node->kind,
                               .role = node->role,
                               .index = node->index,
                               .numa = node->numa,
                               .owner = node->owner,
                               .no_p2p = node->no_p2p,
                               .no_gpudirect = node->no_gpudirect};
}

static enum tutti_status copy_parts(const struct tutti_topology *topology, bool aggregates,
                                    const int *hosts, struct tutti_topology *copy,
                                    struct tutti_error *err)
{
    char name[32], host[32];
    copy->unit_kb_per_s = topology->unit_kb_per_s;
    for (int i = 0; i < topology->node_count; i++) {
        struct tutti_node node = without_names(&topology->nodes[i], aggregates);
        snprintf(name, sizeof name, "node%d", i);
        snprintf(host, sizeof host, TUTTI_HOST_PLACEHOLDER "%d", hosts[i]);
        node.host = hosts[i] == TUTTI_NONE ? NULL : host;
        TUTTI_TRY(tutti_topology_copy_node(copy, name, &node, NULL, err));
    }
    for (int i = 0; i < topology->link_count; i++)
        TUTTI_TRY(tutti_topology_add_link(copy, topology->links[i], err));
    for (int i = 0; i < topology->limit_count; i++) {
        const struct tutti_limit *limit = &topology->limits[i];
        snprintf(name, sizeof name, "limit%d", i);
        TUTTI_TRY(tutti_topology_add_limit(copy, name, limit->links, limit->link_count,
                                           limit->kb_per_s, err));
    }
    return tutti_topology_finish(copy, err);
}

enum tutti_status tutti_anonymous_copy(const struct tutti_topology *topology, bool aggregates,
                                       struct tutti_topology **out, struct tutti_error *err)
{
    struct tutti_topology *copy;
    TUTTI_TRY(tutti_topology_create("wiring", &copy, err));
    int *hosts = number_hosts(topology);
    enum tutti_status status = hosts ? copy_parts(topology, aggregates, hosts, copy, err)
                                     : tutti_fail_memory(err, "numbering hosts");
    free(hosts);
    if (status == TUTTI_OK)
        *out = copy;
    else
        tutti_topology_release(copy);
    return status;
}

static uint64_t hash_all(uint64_t hash, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = tutti_hash_add(hash, values[i]);
    return hash;
}

#define HASH(hash, ...) \
    hash_all(hash, (const int64_t[]){__VA_ARGS__}, TUTTI_LENGTH(((const int64_t[]){__VA_ARGS__})))

enum tutti_status tutti_anonymous_hash(const struct tutti_topology *topology, bool aggregates,
                                       uint64_t *out, struct tutti_error *err)
{
    int *hosts = number_hosts(topology);
    if (!hosts)
        return tutti_fail_memory(err, "numbering hosts");
    uint64_t hash = HASH(0, topology->unit_kb_per_s, topology->node_count, topology->link_count);
    for (int i = 0; i < topology->node_count; i++) {
        struct tutti_node node = without_names(&topology->nodes[i], aggregates);
        hash = HASH(hash, node.kind, node.role, node.index, node.numa, node.owner, node.no_p2p,
                    node.no_gpudirect, hosts[i]);
    }
    free(hosts);
    for (int i = 0; i < topology->link_count; i++) {
        const struct tutti_link *link = &topology->links[i];
        int64_t latency;
        memcpy(&latency, &link->latency_us, sizeof latency);
        hash = HASH(hash, link->from, link->to, link->kb_per_s, latency, link->kind);
    }
    for (int i = 0; i < topology->limit_count; i++) {
        const struct tutti_limit *limit = &topology->limits[i];
        hash = HASH(hash, limit->kb_per_s, limit->link_count);
        for (int at = 0; at < limit->link_count; at++)
            hash = tutti_hash_add(hash, limit->links[at]);
    }
    *out = hash;
    return TUTTI_OK;
}
