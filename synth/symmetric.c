#include "synth/symmetric.h"

#include "ir/claims.h"
#include "ir/maxima.h"
#include "support/cli.h"
#include "synth/policy.h"

void tutti_symmetric_advise(struct tutti_error *err)
{
    struct tutti_error cause = *err;
    tutti_error_set(
        err,
        "%s. Keep a part of it with --ranks. At this size only synth solve and synth build "
        "work, with the default engine, on a torus or on like hosts under equal switches or a tree "
        "of them",
        cause.message);
}

bool tutti_may_have_all_routes(const struct tutti_topology *topology)
{
    return (int64_t)topology->rank_count * topology->rank_count <= TUTTI_MAX_ROUTES;
}

/* A symmetric allreduce goes to a root and back. Over long distances the general search has others
 * of half the steps, which matters unless the message is large. */
static bool has_needless_steps(const struct tutti_algorithm *algorithm,
                               const struct tutti_cost *cost, const struct tutti_goal *goal)
{
    if (algorithm->collective != TUTTI_ALLREDUCE || goal->kind == TUTTI_GOAL_BANDWIDTH ||
        algorithm->claims->bounds.steps.steps == 1)
        return false;
    return goal->kind != TUTTI_GOAL_SIZE ||
           tutti_cost_predict_us(cost, &goal->model, 1) >
               TUTTI_SOLVE_SYMMETRIC_GAP *
                   tutti_cost_predict_us(cost, &goal->model, goal->message_bytes);
}

static enum tutti_status judge(const struct tutti_algorithm *algorithm,
                               const struct tutti_goal *goal, bool *is_good,
                               struct tutti_error *err)
{
    struct tutti_cost cost;
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    struct tutti_optimality optimality = tutti_claims_optimality(algorithm, &cost);
    if (goal->kind == TUTTI_GOAL_LATENCY)
        *is_good = optimality.by_witness[TUTTI_OPTIMUM_STEPS];
    else if (algorithm->topology->rank_count > TUTTI_SOLVE_MAX_RANKS_FOR_QUICK_SEARCH)
        *is_good = goal->kind != TUTTI_GOAL_BANDWIDTH || optimality.gap <= TUTTI_SOLVE_DAMAGED_GAP;
    else
        *is_good = optimality.gap <= TUTTI_SOLVE_SYMMETRIC_GAP &&
                   !has_needless_steps(algorithm, &cost, goal);
    return TUTTI_OK;
}

static enum tutti_status search(const struct tutti_topology *topology,
                                enum tutti_collective collective, const struct tutti_goal *goal,
                                const struct tutti_budget *budget, const char **obstacle,
                                struct tutti_winners *out, struct tutti_error *err)
{
    struct tutti_orbit_graph *quotient;
    TUTTI_TRY(tutti_orbit_graph_create(topology, &quotient, err));
    *obstacle =
        quotient
            ? "the links that all hosts share do not reach every rank, or the sends are too many, "
              "as in an alltoall under unequal leaves"
            : "too few shifts of the ranks keep its wiring. Unequal leaves must form a tree, but "
              "an algorithm for --network flat runs on any";
    enum tutti_status status =
        quotient ? tutti_orbit_graph_search(quotient, collective, goal, budget, out, err)
                 : TUTTI_OK;
    tutti_orbit_graph_destroy(quotient);
    return status;
}

enum tutti_status tutti_symmetric_solve(const struct tutti_topology *topology,
                                        enum tutti_collective collective,
                                        const struct tutti_goal *goal,
                                        const struct tutti_budget *budget, bool is_required,
                                        struct tutti_winners *out, struct tutti_error *err)
{
    *out = (struct tutti_winners){0};
    bool is_served = tutti_orbit_graph_serves(collective);
    if (!is_required &&
        (!is_served || topology->rank_count <= TUTTI_SOLVE_MAX_RANKS_WITHOUT_SYMMETRY))
        return TUTTI_OK;
    const char *obstacle = "only allgather, reducescatter, allreduce and alltoall have one";
    if (is_served)
        TUTTI_TRY(search(topology, collective, goal, budget, &obstacle, out, err));
    if (tutti_budget_spent(budget) ||
        (out->count && (is_required || !tutti_may_have_all_routes(topology))))
        return TUTTI_OK;
    if (is_required)
        return tutti_fail(err, TUTTI_ERR_INPUT, "--symmetric: no symmetric %s on '%s': %s",
                          tutti_collective_name(collective), topology->name, obstacle);
    if (!tutti_may_have_all_routes(topology))
        tutti_cli_warn("no symmetric %s on '%s': %s", tutti_collective_name(collective),
                       topology->name, obstacle);
    bool is_good = false;
    if (out->count)
        TUTTI_TRY(judge(out->winners[out->count - 1].algorithm, goal, &is_good, err));
    if (!is_good)
        tutti_winners_clear(out);
    return TUTTI_OK;
}

enum tutti_status tutti_symmetric_solve_rooted(const struct tutti_topology *topology,
                                               const struct tutti_problem *problem,
                                               const struct tutti_goal *goal,
                                               const struct tutti_budget *budget,
                                               struct tutti_winners *out, struct tutti_error *err)
{
    *out = (struct tutti_winners){0};
    struct tutti_orbit_graph *quotient = NULL;
    if (!tutti_may_have_all_routes(topology))
        TUTTI_TRY(tutti_orbit_graph_create(topology, &quotient, err));
    enum tutti_status status =
        quotient && tutti_orbit_graph_is_past_table(quotient)
            ? tutti_orbit_graph_search_rooted(quotient, problem->collective, problem->root, goal,
                                              budget, out, err)
            : TUTTI_OK;
    tutti_orbit_graph_destroy(quotient);
    return status;
}
