#include "ir/routes/search.h"

#include "ir/support/array.h"

bool tutti_link_paths_init(struct tutti_link_paths *paths, const struct tutti_topology *topology,
                           enum tutti_scope scope, bool is_inbound)
{
    *paths =
        (struct tutti_link_paths){.topology = topology, .scope = scope, .is_inbound = is_inbound};
    paths->ends = tutti_array_create(topology->node_count, sizeof *paths->ends);
    paths->reached = tutti_array_create(topology->node_count, sizeof *paths->reached);
    if (!paths->ends || !paths->reached)
        return false;
    for (int node = 0; node < topology->node_count; node++)
        paths->ends[node].hops = TUTTI_NONE;
    return true;
}

void tutti_link_paths_free(struct tutti_link_paths *paths)
{
    free(paths->ends);
    free(paths->reached);
}

static int near_end(const struct tutti_link_paths *paths, int link)
{
    return paths->is_inbound ? paths->topology->links[link].to : paths->topology->links[link].from;
}

static int far_end(const struct tutti_link_paths *paths, int link)
{
    return paths->is_inbound ? paths->topology->links[link].from : paths->topology->links[link].to;
}

static bool carries(const struct tutti_link_paths *paths, int link)
{
    enum tutti_link_kind kind = paths->topology->links[link].kind;
    return paths->scope == TUTTI_SCOPE_ANY || kind == TUTTI_LINK_UNSTATED ||
           (kind == TUTTI_LINK_NET) == (paths->scope == TUTTI_SCOPE_NETWORK);
}

static bool passes_on(const struct tutti_link_paths *paths, int node)
{
    return node == paths->reached[0] || tutti_node_forwards(&paths->topology->nodes[node]);
}

static struct tutti_path_end extended(const struct tutti_link_paths *paths, int link)
{
    const struct tutti_path_end *before = &paths->ends[near_end(paths, link)];
    int64_t kb_per_s = TUTTI_MIN(before->kb_per_s, paths->topology->links[link].kb_per_s);
    return (struct tutti_path_end){before->hops + 1, link, 1, kb_per_s};
}

/* A fabric spreads its traffic over equal spines, so which one a pair gets depends on the pair. */
static void break_tie(struct tutti_link_paths *paths, int node)
{
    const struct tutti_topology *topology = paths->topology;
    const int *start = paths->is_inbound ? topology->out_start : topology->in_start;
    const int *links = paths->is_inbound ? topology->out_links : topology->in_links;
    struct tutti_path_end *end = &paths->ends[node];
    int turn = (paths->reached[0] + node) % end->ties;
    for (int at = start[node]; at < start[node + 1]; at++) {
        struct tutti_path_end other = extended(paths, links[at]);
        if (other.hops == end->hops && other.kb_per_s == end->kb_per_s &&
            carries(paths, links[at]) && passes_on(paths, near_end(paths, links[at])) &&
            turn-- == 0)
            end->link = links[at];
    }
}

static void expand(struct tutti_link_paths *paths, int node)
{
    const struct tutti_topology *topology = paths->topology;
    const int *start = paths->is_inbound ? topology->in_start : topology->out_start;
    const int *links = paths->is_inbound ? topology->in_links : topology->out_links;
    for (int at = start[node]; at < start[node + 1]; at++) {
        if (!carries(paths, links[at]))
            continue;
        int next = far_end(paths, links[at]);
        struct tutti_path_end offer = extended(paths, links[at]), *end = &paths->ends[next];
        if (end->hops == TUTTI_NONE)
            paths->reached[paths->reached_count++] = next;
        if (end->hops == TUTTI_NONE || (end->hops == offer.hops && end->kb_per_s < offer.kb_per_s))
            *end = offer;
        else if (end->hops == offer.hops && end->kb_per_s == offer.kb_per_s)
            end->ties++;
    }
}

void tutti_link_paths_search(struct tutti_link_paths *paths, int origin)
{
    if (paths->reached_count && paths->reached[0] == origin)
        return;
    while (paths->reached_count)
        paths->ends[paths->reached[--paths->reached_count]].hops = TUTTI_NONE;
    paths->ends[origin] = (struct tutti_path_end){0, TUTTI_NONE, 1, INT64_MAX};
    paths->reached[paths->reached_count++] = origin;
    for (int i = 0; i < paths->reached_count; i++) {
        int node = paths->reached[i];
        if (paths->ends[node].ties > 1)
            break_tie(paths, node);
        if (passes_on(paths, node))
            expand(paths, node);
    }
}

int tutti_link_paths_trace(const struct tutti_link_paths *paths, int node, int *links)
{
    int hops = paths->ends[node].hops;
    for (int i = 0; i < hops; i++) {
        int link = paths->ends[node].link;
        links[paths->is_inbound ? i : hops - 1 - i] = link;
        node = near_end(paths, link);
    }
    return hops;
}
