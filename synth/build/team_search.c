#include "synth/build/team_search.h"

#include <math.h>

#include "algorithms/bounds/bounds.h"
#include "algorithms/store/concurrency.h"
#include "ir/chunks.h"
#include "ir/claims.h"
#include "ir/compose.h"
#include "ir/orbits.h"
#include "ir/sum_tree.h"
#include "ir/verify.h"
#include "support/array.h"
#include "synth/build/ranking.h"
#include "synth/build/team_routing.h"
#include "synth/policy.h"

/* Its bounds were for fewer links and for the group alone, so only the engine is kept. */
static enum tutti_status adopt(const struct tutti_subgroup *group,
                               const struct tutti_algorithm *found, struct tutti_algorithm **out,
                               struct tutti_error *err)
{
    struct tutti_algorithm own = *found;
    own.topology = tutti_subgroup_own_routes(group)->topology;
    TUTTI_TRY(tutti_algorithm_retarget(&own, group->routes->topology, out, err));
    if (found->sum_tree)
        TUTTI_TRY(tutti_sum_tree_copy(found->sum_tree, NULL, &(*out)->sum_tree, err));
    return tutti_claims_attach(*out, found->claims->engine, NULL, group->routes, err);
}

enum tutti_status tutti_team_add_separate(const struct tutti_team *team,
                                          const struct tutti_winners *const *alone,
                                          struct tutti_team_plans *plans, struct tutti_error *err)
{
    for (int i = 0; i < team->count; i++) {
        if (alone[i]->count == 0)
            return TUTTI_OK;
        for (size_t at = 0; at < alone[i]->count; at++)
            TUTTI_TRY(tutti_algorithm_expand(&alone[i]->winners[at].algorithm, err));
    }
    for (double bytes = 0, next; isfinite(bytes); bytes = next) {
        struct tutti_team_plan *plan;
        TUTTI_TRY(tutti_team_plans_add(plans, team, &plan, err));
        next = INFINITY;
        for (int i = 0; i < team->count; i++) {
            size_t at = alone[i]->count - 1;
            for (; at > 0 && alone[i]->winners[at].from_bytes > bytes; at--)
                next = fmin(next, alone[i]->winners[at].from_bytes);
            TUTTI_TRY(adopt(team->members[i].group, alone[i]->winners[at].algorithm,
                            &plan->parts[i], err));
        }
        TUTTI_TRY(tutti_team_measure(team, plan, err));
    }
    return TUTTI_OK;
}

/* `nodes` has room for the send's. TUTTI_ERR_INVALID if it passes a relay of another group. */
static enum tutti_status copy_send(const struct tutti_algorithm *whole,
                                   const struct tutti_send *send, int step, int first_block,
                                   int *nodes, struct tutti_algorithm *part,
                                   struct tutti_error *err)
{
    for (int at = 0; at <= send->via_count + 1; at++) {
        const char *name = whole->topology->nodes[tutti_send_node(whole, send, at)].name;
        nodes[at] = tutti_topology_find_node(part->topology, name);
        if (nodes[at] == TUTTI_NONE)
            return tutti_fail(err, TUTTI_ERR_INVALID, "the group does not have '%s'", name);
    }
    struct tutti_route route = {.source = nodes[0],
                                .destination = nodes[send->via_count + 1],
                                .via_count = send->via_count,
                                .via = nodes + 1};
    return tutti_algorithm_add_send(part, step, send->op,
                                    send->chunk - whole->first_chunks[first_block], &route, err);
}

static enum tutti_status split_off(const struct tutti_team *team, int number,
                                   const struct tutti_algorithm *whole,
                                   struct tutti_algorithm **out, struct tutti_error *err)
{
    const struct tutti_team_member *member = &team->members[number];
    int first = whole->first_chunks[member->first_block];
    int chunks = whole->first_chunks[member->first_block + 1] - first;
    struct tutti_algorithm *part;
    TUTTI_TRY(tutti_algorithm_create(whole->name, member->group->routes->topology, team->collective,
                                     team->root, chunks, &part, err));
    int end = first + tutti_algorithm_chunk_count(part);
    int *nodes = tutti_array_create(whole->topology->node_count + 1, sizeof *nodes);
    enum tutti_status status = nodes ? TUTTI_OK : tutti_fail_memory(err, "dividing an algorithm");
    for (int step = 0; step < whole->step_count; step++)
        for (size_t i = 0; status == TUTTI_OK && i < whole->steps[step].send_count; i++) {
            const struct tutti_send *send = &whole->steps[step].sends[i];
            if (send->chunk >= first && send->chunk < end)
                status = copy_send(whole, send, step, member->first_block, nodes, part, err);
        }
    free(nodes);
    TUTTI_TRY(tutti_algorithm_deliver(status, part, out, err));
    TUTTI_TRY(tutti_algorithm_verify(*out, err));
    return tutti_claims_attach(*out, whole->claims->engine, NULL, member->group->routes, err);
}

static void raise_bound(const struct tutti_team *team, struct tutti_fraction cost,
                        struct tutti_team_plans *plans)
{
    double block_share = (double)team->list->largest_bytes / (double)team->message_bytes;
    double round_us = block_share * 1e3 / (double)team->routes->topology->unit_kb_per_s;
    plans->bound_us_per_byte =
        fmax(plans->bound_us_per_byte, tutti_fraction_value(cost) * round_us);
}

static enum tutti_status add_whole(const struct tutti_team *team,
                                   const struct tutti_algorithm *whole,
                                   struct tutti_team_plans *plans, struct tutti_error *err)
{
    raise_bound(team, whole->claims->bounds.cost.cost, plans);
    struct tutti_team_plan *plan;
    TUTTI_TRY(tutti_team_plans_add(plans, team, &plan, err));
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK && i < team->count; i++)
        status = split_off(team, i, whole, &plan->parts[i], err);
    if (status != TUTTI_ERR_INVALID)
        return status == TUTTI_OK ? tutti_team_measure(team, plan, err) : status;
    tutti_team_plans_drop_last(plans, team);
    return TUTTI_OK;
}

static bool meets_bound(const struct tutti_team_plans *plans)
{
    return tutti_team_plans_least_us_per_byte(plans) <=
           plans->bound_us_per_byte * TUTTI_BUILD_TEAM_NEAR_BOUND;
}

static enum tutti_status search_list(const struct tutti_team *team, const struct tutti_goal *goal,
                                     const struct tutti_budget *budget,
                                     struct tutti_team_plans *plans, struct tutti_error *err)
{
    struct tutti_problem problem = {team->routes, TUTTI_CUSTOM, .list = team->list};
    struct tutti_size_winner only = {0};
    struct tutti_winners found = {0};
    enum tutti_status status =
        goal->kind == TUTTI_GOAL_ALL_SIZES
            ? tutti_search_sizes(&problem, goal, budget, &found, err)
            : tutti_search_goal(&problem, goal, budget, &only.algorithm, err);
    /* The plans of the separate searches remain where a list is too large. */
    if (status == TUTTI_ERR_INPUT || status == TUTTI_ERR_UNSUPPORTED)
        status = TUTTI_OK;
    if (status == TUTTI_OK && only.algorithm)
        status = add_whole(team, only.algorithm, plans, err);
    for (size_t i = 0; status == TUTTI_OK && i < found.count; i++)
        status = add_whole(team, found.winners[i].algorithm, plans, err);
    tutti_algorithm_destroy(only.algorithm);
    tutti_winners_clear(&found);
    return status;
}

enum tutti_status tutti_team_search(const struct tutti_team *team, const struct tutti_goal *goal,
                                    const struct tutti_budget *budget,
                                    struct tutti_team_plans *plans, struct tutti_error *err)
{
    if (team->list && !tutti_budget_spent(budget)) {
        struct tutti_problem problem = {team->routes, TUTTI_CUSTOM, .list = team->list};
        struct tutti_cost_bound cut;
        TUTTI_TRY(tutti_bound_cut(&problem, budget, &cut, err));
        raise_bound(team, cut.cost, plans);
        tutti_cost_bound_clear(&cut);
    }
    for (size_t i = plans->count; i-- > 0 && !tutti_budget_spent(budget);)
        TUTTI_TRY(tutti_team_reroute(team, i, goal->max_chunks, plans, err));
    /* The engines for lists neither follow a summation tree nor are among those that a user names.
     */
    if (!team->list || meets_bound(plans) || goal->sum_tree || goal->engine ||
        tutti_budget_spent(budget))
        return TUTTI_OK;
    return search_list(team, goal, budget, plans, err);
}

/* Tells each part how much the others slow it, and gives its cost among them. */
static enum tutti_status cost_plan(const struct tutti_team *team,
                                   const struct tutti_team_plan *plan, double bound_us_per_byte,
                                   struct tutti_cost *costs, struct tutti_error *err)
{
    for (int i = 0; i < team->count; i++) {
        TUTTI_TRY(tutti_algorithm_cost(plan->parts[i], &costs[i], err));
        struct tutti_concurrency concurrency = {
            .groups = team->count,
            .slowdown = fmax(1, plan->us_per_byte * tutti_cost_gb_per_s(&costs[i]) * 1e3),
            .bound_gb_per_s = bound_us_per_byte > 0 ? 1e-3 / bound_us_per_byte : 0,
        };
        TUTTI_TRY(tutti_concurrency_record(plan->parts[i], concurrency, err));
        costs[i].round_us_per_byte *= concurrency.slowdown;
    }
    return TUTTI_OK;
}

static enum tutti_status take_parts(struct tutti_team_plans *plans, int member,
                                    const struct tutti_ranked *ranked, size_t count,
                                    struct tutti_winners *winners, struct tutti_error *err)
{
    *winners = (struct tutti_winners){tutti_array_create(count, sizeof *winners->winners), 0};
    if (!winners->winners)
        return tutti_fail_memory(err, "ranking");
    for (size_t i = 0; i < count; i++) {
        struct tutti_algorithm **part = &plans->plans[ranked[i].position].parts[member];
        /* A part of several plans is one file, which is timed as in the last. */
        struct tutti_size_winner *winner = winners->winners;
        while (winner < winners->winners + winners->count &&
               tutti_algorithm_fingerprint(winner->algorithm) != tutti_algorithm_fingerprint(*part))
            winner++;
        if (winner == winners->winners + winners->count)
            winners->winners[winners->count++].from_bytes = ranked[i].from_bytes;
        tutti_algorithm_destroy(winner->algorithm);
        winner->algorithm = *part;
        *part = NULL;
    }
    return TUTTI_OK;
}

enum tutti_status tutti_team_take_winners(const struct tutti_team *team,
                                          struct tutti_team_plans *plans,
                                          const struct tutti_cost_model *model,
                                          struct tutti_winners *winners, struct tutti_error *err)
{
    struct tutti_cost *costs = tutti_array_create(plans->count * team->count, sizeof *costs);
    struct tutti_ranked *ranked = tutti_array_create(plans->count, sizeof *ranked);
    enum tutti_status status = costs && ranked ? TUTTI_OK : tutti_fail_memory(err, "ranking");
    for (size_t i = 0; status == TUTTI_OK && i < plans->count; i++)
        status = cost_plan(team, &plans->plans[i], plans->bound_us_per_byte,
                           costs + i * team->count, err);
    size_t count = status == TUTTI_OK
                       ? tutti_rank_by_size(costs, plans->count, team->count, model, ranked)
                       : 0;
    for (int i = 0; status == TUTTI_OK && i < team->count; i++)
        status = take_parts(plans, i, ranked, count, &winners[i], err);
    free(costs);
    free(ranked);
    return status;
}
