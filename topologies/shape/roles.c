/* The format calls NICs and CPUs switches; these tell them from the rest. */
#include <string.h>

#include "topologies/shape/shape.h"
#include "topologies/words.h"

static const char *name_on_host(const struct tutti_node *node)
{
    const char *slash = strrchr(node->name, '/');
    return slash ? slash + 1 : node->name;
}

bool tutti_node_is_called(const struct tutti_node *node, const char *word)
{
    return !strcmp(node->name, word) || !strcmp(name_on_host(node), word) ||
           (node->device && !strcmp(node->device, word));
}

bool tutti_topology_seems_nic(const struct tutti_topology *topology, int node)
{
    const struct tutti_node *it = &topology->nodes[node];
    if (it->kind != TUTTI_NODE_SWITCH)
        return false;
    return tutti_topology_is_nic(topology, node) || tutti_word_starts(name_on_host(it), "nic") ||
           tutti_word_starts(name_on_host(it), "mlx");
}

bool tutti_topology_is_cpu(const struct tutti_topology *topology, int node)
{
    const struct tutti_node *it = &topology->nodes[node];
    return it->kind == TUTTI_NODE_SWITCH && (tutti_word_starts(name_on_host(it), "cpu") ||
                                             tutti_word_starts(name_on_host(it), "socket"));
}
