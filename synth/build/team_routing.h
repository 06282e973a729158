/* Keeps who sends what to whom in a plan, and chooses the routes of all its members together. So a
 * classic, or a reduction that follows a summation tree, can spread over the NICs too. */
#ifndef TUTTI_SYNTH_BUILD_TEAM_ROUTING_H
#define TUTTI_SYNTH_BUILD_TEAM_ROUTING_H

#include "synth/build/team.h"

/* Adds what it makes of the plan at that position, unless that is no faster. It cuts the chunks
 * finer where that helps, up to `max_chunks` unless that is 0. */
enum tutti_status tutti_team_reroute(const struct tutti_team *team, size_t position, int max_chunks,
                                     struct tutti_team_plans *plans, struct tutti_error *err);

#endif
