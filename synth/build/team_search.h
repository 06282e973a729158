/* Plans for a team. */
#ifndef TUTTI_SYNTH_BUILD_TEAM_SEARCH_H
#define TUTTI_SYNTH_BUILD_TEAM_SEARCH_H

#include "synth/build/team.h"

/* `alone` has, by member, what a search found for it on its own routes or on routes like those.
 * This adds the plans in which each runs what would be its fastest at some size. */
enum tutti_status tutti_team_add_separate(const struct tutti_team *team,
                                          const struct tutti_winners *const *alone,
                                          struct tutti_team_plans *plans, struct tutti_error *err);

/* Sets the bound, and unless a plan meets it, adds what a search finds for the whole list. */
enum tutti_status tutti_team_search(const struct tutti_team *team, const struct tutti_goal *goal,
                                    const struct tutti_budget *budget,
                                    struct tutti_team_plans *plans, struct tutti_error *err);

/* Takes the parts out of the plans whose slowest member is the fastest at some size. `winners` is
 * by member, and each part says how much the others slow it. Clear them even after a failure. */
enum tutti_status tutti_team_take_winners(const struct tutti_team *team,
                                          struct tutti_team_plans *plans,
                                          const struct tutti_cost_model *model,
                                          struct tutti_winners *winners, struct tutti_error *err);

#endif
