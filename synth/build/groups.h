/* The sub-communicators that --groups or --workload names, each as a topology of its own. */
#ifndef TUTTI_SYNTH_BUILD_GROUPS_H
#define TUTTI_SYNTH_BUILD_GROUPS_H

#include "algorithms/problem.h"

struct tutti_subgroup {
    char label[32]; /* "host3" */
    int *ranks;     /* of the machine */
    int rank_count;
    int set;                                  /* the groups of one set run at the same time */
    const struct tutti_workload_group *calls; /* all that it needs, or NULL for everything */

    /* Set by tutti_subgroups_wire(). */
    struct tutti_routes *routes;     /* over the links that it may use, at their real rates */
    struct tutti_routes *own_routes; /* through only its nearest NICs, or NULL if `routes` are */
    /* Groups of one set that have links in common, directly or through others, are a team. This is
     * the position of its first group, or TUTTI_NONE for a group that has its links to itself. */
    int team;
};

/* All zero is empty. The groups of a set are consecutive. */
struct tutti_subgroups {
    struct tutti_subgroup *groups;
    size_t count, capacity;
};

/* Copies the group's label, ranks, set and calls. A group of one rank or of all, and a repeat, is
 * left out. */
enum tutti_status tutti_subgroups_add(struct tutti_subgroups *groups,
                                      const struct tutti_subgroup *group,
                                      const struct tutti_topology *machine,
                                      struct tutti_error *err);
/* `list` is such as "host,rail", "0-3/4-7" or "tp=8,dp=4". Clear `groups` even after a failure. */
enum tutti_status tutti_subgroups_parse(const char *list, const struct tutti_topology *machine,
                                        struct tutti_subgroups *groups, struct tutti_error *err);
void tutti_subgroups_clear(struct tutti_subgroups *groups);

/* A number for a set that follows all the others. */
static inline int tutti_subgroups_next_set(const struct tutti_subgroups *groups)
{
    return groups->count ? groups->groups[groups->count - 1].set + 1 : 1;
}

static inline const struct tutti_routes *
tutti_subgroup_own_routes(const struct tutti_subgroup *group)
{
    return group->own_routes ? group->own_routes : group->routes;
}

#endif
