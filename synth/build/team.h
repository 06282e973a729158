/* Groups that make the same call at the same time, with messages of the same size, over links that
 * they have in common. To the engines and the bounds that is one list of blocks on the machine, in
 * which each block keeps to its group's ranks and routes. */
#ifndef TUTTI_SYNTH_BUILD_TEAM_H
#define TUTTI_SYNTH_BUILD_TEAM_H

#include "algorithms/search/goal.h"
#include "synth/build/groups.h"

struct tutti_team_member {
    const struct tutti_subgroup *group;
    int *links;      /* the machine's, by the group's */
    int first_block; /* in the list */
};

/* All zero is empty. */
struct tutti_team {
    struct tutti_team_member *members;
    int count;
    struct tutti_routes *routes; /* those of all members, on the machine */
    enum tutti_collective collective;
    int root;
    struct tutti_block_list *list; /* NULL if it would pass the limits of a list */
    int64_t message_bytes;         /* of each group in the list */
};

/* An algorithm for each member, on its own topology. Making one sets `us_per_byte`: the time of the
 * busiest link under all of them, at its stated rate, for a byte of the message. */
struct tutti_team_plan {
    struct tutti_algorithm **parts;
    double us_per_byte;
};

/* All zero is empty. */
struct tutti_team_plans {
    struct tutti_team_plan *plans;
    size_t count, capacity;
    double bound_us_per_byte; /* no plan over the team's routes takes less */
};

/* Clear it even after a failure. */
enum tutti_status tutti_team_open(struct tutti_team *team, const struct tutti_topology *machine,
                                  const struct tutti_subgroup *const *groups, int count,
                                  enum tutti_collective collective, int root,
                                  struct tutti_error *err);
void tutti_team_clear(struct tutti_team *team);

/* Adds a plan whose parts are NULL. Once they are set, measure it. */
enum tutti_status tutti_team_plans_add(struct tutti_team_plans *plans,
                                       const struct tutti_team *team, struct tutti_team_plan **out,
                                       struct tutti_error *err);
enum tutti_status tutti_team_measure(const struct tutti_team *team, struct tutti_team_plan *plan,
                                     struct tutti_error *err);
void tutti_team_plans_drop_last(struct tutti_team_plans *plans, const struct tutti_team *team);
void tutti_team_plans_clear(struct tutti_team_plans *plans, const struct tutti_team *team);
/* INFINITY if there is no plan. */
double tutti_team_plans_least_us_per_byte(const struct tutti_team_plans *plans);

#endif
