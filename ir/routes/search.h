/* The paths that hardware takes from one node: fewest hops, then widest, through switches only. */
#ifndef TUTTI_IR_ROUTES_SEARCH_H
#define TUTTI_IR_ROUTES_SEARCH_H

#include "ir/topology.h"

/* Links of unstated kind belong to both of the last two. */
enum tutti_scope { TUTTI_SCOPE_ANY, TUTTI_SCOPE_HOST, TUTTI_SCOPE_NETWORK };

struct tutti_link_paths {
    const struct tutti_topology *topology;
    enum tutti_scope scope;
    bool is_inbound; /* paths lead to the origin, and not from it */
    struct tutti_path_end {
        int hops; /* TUTTI_NONE where nothing leads */
        int link; /* the one at this end of the path */
        int ties;
        int64_t kb_per_s;
    } * ends;     /* by node */
    int *reached; /* nearest first, starting with the origin */
    int reached_count;
};

bool tutti_link_paths_init(struct tutti_link_paths *paths, const struct tutti_topology *topology,
                           enum tutti_scope scope, bool is_inbound);
void tutti_link_paths_free(struct tutti_link_paths *paths);
/* Does nothing if the last search had the same origin. */
void tutti_link_paths_search(struct tutti_link_paths *paths, int origin);
/* Writes the ends[node].hops links of a reached node's path, in the order that data crosses them.
 */
int tutti_link_paths_trace(const struct tutti_link_paths *paths, int node, int *links);

#endif
