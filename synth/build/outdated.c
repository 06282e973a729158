#include "synth/build/outdated.h"

#include <string.h>

#include "ir/hosts.h"
#include "ir/topology_digest.h"
#include "support/array.h"

#define DAMAGED "-damaged"

/* An old topology, with each of its nodes matched to the machine's. */
struct overlay {
    const struct tutti_topology *old, *machine;
    int *nodes; /* the machine's, by the old one's; TUTTI_NONE where it has none */
    int shared_ranks;
    bool shares_real_host;
};

bool tutti_ranks_are_same(const struct tutti_node *a, const struct tutti_node *b)
{
    if (!tutti_nodes_have_same_host(a, b))
        return false;
    if (a->index != TUTTI_NONE && b->index != TUTTI_NONE)
        return a->index == b->index;
    if (a->device && b->device)
        return strcasecmp(a->device, b->device) == 0;
    return strcmp(tutti_node_name_on_host(a), tutti_node_name_on_host(b)) == 0;
}

static int find_rank(const struct tutti_topology *topology, const struct tutti_node *node)
{
    int named = tutti_topology_find_node(topology, node->name);
    if (named != TUTTI_NONE && topology->nodes[named].kind == TUTTI_NODE_RANK &&
        tutti_ranks_are_same(node, &topology->nodes[named]))
        return named;
    for (int rank = 0; rank < topology->rank_count; rank++)
        if (tutti_ranks_are_same(node, tutti_topology_rank(topology, rank)))
            return topology->rank_nodes[rank];
    return TUTTI_NONE;
}

static int find_other(const struct tutti_topology *topology, const struct tutti_node *node)
{
    int found = tutti_topology_find_node(topology, node->name);
    if (found != TUTTI_NONE && tutti_nodes_have_same_host(node, &topology->nodes[found]))
        return found;
    for (found = 0; node->host && found < topology->node_count; found++)
        if (tutti_nodes_have_same_host(node, &topology->nodes[found]) &&
            strcmp(tutti_node_name_on_host(node),
                   tutti_node_name_on_host(&topology->nodes[found])) == 0)
            return found;
    return TUTTI_NONE;
}

static void lay_over(struct overlay *overlay)
{
    for (int i = 0; i < overlay->old->node_count; i++) {
        const struct tutti_node *node = &overlay->old->nodes[i];
        bool is_rank = node->kind == TUTTI_NODE_RANK;
        overlay->nodes[i] = (is_rank ? find_rank : find_other)(overlay->machine, node);
        if (is_rank && overlay->nodes[i] != TUTTI_NONE) {
            overlay->shared_ranks++;
            overlay->shares_real_host |= tutti_host_is_real(node->host);
        }
    }
}

/* One of the endings that --without, --ranks and --groups give a name. */
static bool is_ending(const char *word, size_t length)
{
    static const char *const starts[] = {"-host", "-socket", "-rail", "-group", "-tp",
                                         "-cp",   "-dp",     "-dpcp", "-pp",    "-ep",
                                         "-edp",  "-etp",    "-etpep"};
    static const char digits[] = "0123456789";
    if (length == strlen(DAMAGED) && strncmp(word, DAMAGED, length) == 0)
        return true;
    size_t at = 1 + strspn(word + 1, digits);
    at = at > 1 && strncmp(word + at, "of", 2) == 0 ? at + 2 : 0;
    for (size_t i = 0; i < TUTTI_LENGTH(starts); i++)
        if (strncmp(word, starts[i], strlen(starts[i])) == 0)
            at = strlen(starts[i]);
    return at > 0 && at < length && at + strspn(word + at, digits) == length;
}

static size_t base_length(const char *name)
{
    size_t length = strlen(name);
    for (const char *dash;
         (dash = memrchr(name, '-', length)) && is_ending(dash, name + length - dash);)
        length = dash - name;
    return length;
}

/* As --hosts puts it into a name, or 0. */
static long count_of_hosts(const char *name)
{
    const char *dash = memrchr(name, '-', base_length(name));
    return dash && dash[1] == 'x' ? strtol(dash + 2, NULL, 10) : 0;
}

static int64_t kb_per_s_now(const struct overlay *overlay, const struct tutti_link *link)
{
    int from = overlay->nodes[link->from], to = overlay->nodes[link->to];
    int found = from == TUTTI_NONE || to == TUTTI_NONE
                    ? TUTTI_NONE
                    : tutti_topology_find_link(overlay->machine, from, to);
    return found == TUTTI_NONE ? 0 : overlay->machine->links[found].kb_per_s;
}

static bool has_same_ranks(const struct overlay *overlay)
{
    return overlay->shared_ranks == overlay->old->rank_count &&
           overlay->shared_ranks == overlay->machine->rank_count;
}

/* A dump's topology is named after its file, and a later dump may be saved under another name. So
 * the same GPUs are also the same machine if most of their links are as before. */
static bool is_same_machine(const struct overlay *overlay)
{
    const struct tutti_topology *old = overlay->old, *machine = overlay->machine;
    size_t base = base_length(old->name);
    if (overlay->shares_real_host ||
        (base == base_length(machine->name) && strncmp(old->name, machine->name, base) == 0))
        return overlay->shared_ranks > 0;
    const struct tutti_node *first = tutti_topology_rank(machine, 0);
    if (overlay->shared_ranks < old->rank_count || (first->index == TUTTI_NONE && !first->device) ||
        count_of_hosts(old->name) != count_of_hosts(machine->name))
        return false;
    int unchanged = 0;
    for (const struct tutti_link *link = old->links; link < old->links + old->link_count; link++) {
        int64_t now = kb_per_s_now(overlay, link);
        /* In older folders a group has only its share of a link. */
        unchanged +=
            has_same_ranks(overlay) ? now == link->kb_per_s : now > 0 && now % link->kb_per_s == 0;
    }
    return 2 * unchanged > TUTTI_MIN(old->link_count, machine->link_count);
}

/* The widest link between a host's node and the network, whose switches are named by the hosts that
 * a build was given, and so cannot be compared. */
static int64_t network_kb_per_s(const struct tutti_topology *machine, int node)
{
    int64_t widest = 0;
    if (node == TUTTI_NONE)
        return 0;
    for (int at = machine->out_start[node]; at < machine->out_start[node + 1]; at++) {
        const struct tutti_link *link = &machine->links[machine->out_links[at]];
        if (!machine->nodes[link->to].host)
            widest = TUTTI_MAX(widest, link->kb_per_s);
    }
    return widest;
}

/* If the old topology has ranks that the machine lacks, only the links between nodes that both have
 * can be compared. */
static bool has_lost_link(const struct overlay *overlay)
{
    const struct tutti_topology *old = overlay->old;
    bool is_inside = overlay->shared_ranks == old->rank_count;
    bool has_hosts = tutti_topology_rank(old, 0)->host != NULL;
    bool has_network = false;
    for (int i = 0; i < overlay->machine->link_count; i++)
        has_network |= overlay->machine->links[i].kind == TUTTI_LINK_NET;
    for (const struct tutti_link *link = old->links; link < old->links + old->link_count; link++) {
        int from = overlay->nodes[link->from], to = overlay->nodes[link->to];
        bool joins_network = has_hosts && link->kind == TUTTI_LINK_NET &&
                             !(old->nodes[link->from].host && old->nodes[link->to].host);
        if (joins_network) {
            if (has_network &&
                tutti_topology_has_host(overlay->machine, old->nodes[link->from].host) &&
                network_kb_per_s(overlay->machine, from) < link->kb_per_s)
                return true;
        } else if ((is_inside || (from != TUTTI_NONE && to != TUTTI_NONE)) &&
                   kb_per_s_now(overlay, link) < link->kb_per_s) {
            return true;
        }
    }
    return false;
}

static bool has_lost_access(const struct overlay *overlay)
{
    for (int i = 0; i < overlay->old->node_count; i++) {
        if (overlay->nodes[i] == TUTTI_NONE)
            continue;
        const struct tutti_node *before = &overlay->old->nodes[i];
        const struct tutti_node *now = &overlay->machine->nodes[overlay->nodes[i]];
        if (now->no_p2p > before->no_p2p || now->no_gpudirect > before->no_gpudirect)
            return true;
    }
    return false;
}

static bool holds_same_ranks(const struct tutti_topology *a, const struct tutti_topology *b)
{
    bool is_same = a->rank_count == b->rank_count;
    for (int rank = 0; is_same && rank < a->rank_count; rank++)
        is_same = find_rank(b, tutti_topology_rank(a, rank)) != TUTTI_NONE;
    return is_same;
}

/* An old topology with the same ranks as the machine, or as one of its groups, is outdated if it is
 * wired differently. Any other part of the machine stays valid while all its links exist, unless it
 * was made for damage that has since been repaired. */
static enum tutti_status is_outdated(const struct overlay *overlay,
                                     const struct tutti_subgroups *groups, bool *outdated,
                                     struct tutti_error *err)
{
    const struct tutti_topology *old = overlay->old;
    struct tutti_topology_digest before, now;
    TUTTI_TRY(tutti_topology_digest(old, &before, err));
    *outdated = false;
    for (size_t i = 0; i <= groups->count; i++) {
        const struct tutti_topology *built =
            i < groups->count ? groups->groups[i].routes->topology : overlay->machine;
        if (!holds_same_ranks(old, built))
            continue;
        TUTTI_TRY(tutti_topology_digest(built, &now, err));
        *outdated = now.hash != before.hash;
        if (!*outdated)
            return TUTTI_OK;
    }
    bool is_repaired = overlay->shared_ranks == old->rank_count &&
                       strstr(old->name + base_length(old->name), DAMAGED) &&
                       !strstr(overlay->machine->name, DAMAGED);
    *outdated = *outdated || is_repaired || has_lost_link(overlay) || has_lost_access(overlay);
    return TUTTI_OK;
}

enum tutti_status tutti_relevance_judge(const struct tutti_topology *old,
                                        const struct tutti_topology *machine,
                                        const struct tutti_subgroups *groups,
                                        enum tutti_relevance *relevance, struct tutti_error *err)
{
    struct overlay overlay = {old, machine, tutti_array_create(old->node_count, sizeof(int)), 0,
                              false};
    if (!overlay.nodes)
        return tutti_fail_memory(err, "comparing topologies");
    lay_over(&overlay);
    bool is_same = is_same_machine(&overlay), outdated = false;
    enum tutti_status status = is_same || has_same_ranks(&overlay)
                                   ? is_outdated(&overlay, groups, &outdated, err)
                                   : TUTTI_OK;
    *relevance = !outdated ? TUTTI_RELEVANCE_VALID
                 : is_same ? TUTTI_RELEVANCE_OUTDATED
                           : TUTTI_RELEVANCE_LOOKALIKE;
    free(overlay.nodes);
    return status;
}
