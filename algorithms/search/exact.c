/* Pursues a goal with the engines that decide instances, by choosing which chunks, steps and rounds
 * to ask them for. This minimizes R/C, which is an upper bound on the pipelined cost. */
#include "algorithms/policy.h"
#include "algorithms/search/search.h"
#include "ir/blocks.h"
#include "support/array.h"

struct solver_run {
    struct tutti_search *search;
    const struct tutti_engine *solver; /* or NULL for all */
    int64_t effort;                    /* for one instance */
    int undecided_left;                /* how many more instances may stay undecided */
    struct tutti_answer answer;        /* the last, without its algorithm */
};

static bool should_continue(const struct solver_run *solver_run)
{
    return solver_run->undecided_left > 0 && !tutti_budget_spent(solver_run->search->budget);
}

static enum tutti_status decide(struct solver_run *solver_run, int chunks, int steps,
                                int64_t rounds, struct tutti_error *err)
{
    struct tutti_search *search = solver_run->search;
    struct tutti_instance instance = {search->problem, chunks, (int)TUTTI_MIN(steps, rounds),
                                      rounds};
    struct tutti_answer *answer = &solver_run->answer;
    *answer = (struct tutti_answer){0};
    TUTTI_TRY(tutti_search_skip_if_unable(search->goal->solvers->decide(
        &instance, solver_run->solver, solver_run->effort, search->budget, answer, err)));
    solver_run->undecided_left -= answer->verdict == TUTTI_GAVE_UP;
    return answer->verdict == TUTTI_FOUND
               ? tutti_pool_offer(&search->pool, answer->algorithm, answer->engine->name, err)
               : TUTTI_OK;
}

/* A limit over several links of a route counts each of its sends several times. */
static int most_uses_of_a_resource(const struct tutti_routes *routes)
{
    int most = 1;
    for (const struct tutti_route *route = routes->routes; route < routes->routes + routes->count;
         route++)
        for (int i = route->via_count + 1; i < route->resource_count; i++) {
            int uses = 0;
            for (int j = i; j < route->resource_count; j++)
                uses += route->resources[j] == route->resources[i];
            most = TUTTI_MAX(most, uses);
        }
    return most;
}

/* So many rounds that, with one chunk a block, only the steps can make an instance infeasible. In a
 * step, a broadcast needs at most one send to each node that can hold data, and the other
 * collectives at most one for each pair of such nodes. */
static int64_t unconstraining_rounds(const struct tutti_search *search, int steps)
{
    const struct tutti_routes *routes = search->problem.routes;
    int64_t holders = tutti_topology_holder_count(routes->topology), rounds = 1;
    int64_t sends = search->problem.collective == TUTTI_BROADCAST ? holders : holders * holders;
    if (search->problem.list)
        sends = search->problem.list->count * (search->problem.list->reduces ? sends : holders);
    int64_t load = sends * most_uses_of_a_resource(routes);
    for (int resource = 0; resource < tutti_resource_count(routes->topology); resource++)
        rounds = TUTTI_MAX(rounds, tutti_resource_rounds(routes->topology, resource, load));
    return __builtin_mul_overflow(rounds, steps, &rounds) ? INT64_MAX : rounds;
}

/* Bisects the rounds between the bound and what the pool has in that many steps. */
static enum tutti_status lower_rounds(struct solver_run *solver_run, int chunks, int steps,
                                      struct tutti_error *err)
{
    const struct tutti_search *search = solver_run->search;
    int64_t least = TUTTI_MAX(tutti_rounds_at(search->bounds.cost.cost, chunks), 1),
            most = INT64_MAX;
    for (bool first = true; should_continue(solver_run); first = false) {
        const struct tutti_pool_entry *best = tutti_pool_cheapest(&search->pool, steps);
        if (best)
            most = TUTTI_MIN(most, tutti_rounds_at(best->cost.pipelined, chunks) - 1);
        if (!best || least > most)
            break;
        int64_t rounds = first ? most : (least + most) / 2;
        TUTTI_TRY(decide(solver_run, chunks, steps, rounds, err));
        if (solver_run->answer.verdict != TUTTI_FOUND)
            least = rounds + 1;
    }
    return TUTTI_OK;
}

/* An allreduce gains most from a chunk for each rank. */
static enum tutti_status lower_cost(struct solver_run *solver_run, int steps,
                                    struct tutti_error *err)
{
    const struct tutti_search *search = solver_run->search;
    int stride = search->problem.collective == TUTTI_ALLREDUCE ? tutti_search_ranks(search) : 1;
    int most =
        search->goal->max_chunks ? search->goal->max_chunks : TUTTI_SEARCH_SOLVER_CHUNKS * stride;
    for (int chunks = 1;
         chunks <= most && should_continue(solver_run) && !tutti_search_meets_bound(search, steps);
         chunks = chunks < stride ? TUTTI_MIN(2 * chunks, stride) : chunks + stride)
        TUTTI_TRY(lower_rounds(solver_run, chunks, steps, err));
    return TUTTI_OK;
}

/* The rounds that the candidate would take if no link ever idled, rounded down. */
static int64_t rounds_without_idling(const struct tutti_pool_entry *candidate)
{
    struct tutti_fraction cost = candidate->cost.pipelined;
    return (int64_t)(cost.numerator * candidate->algorithm->chunks / cost.denominator);
}

static enum tutti_status shorten_cheapest(struct solver_run *solver_run, struct tutti_error *err)
{
    const struct tutti_search *search = solver_run->search;
    while (should_continue(solver_run)) {
        const struct tutti_pool_entry *best = tutti_pool_cheapest(&search->pool, 0);
        if (best->cost.steps <= search->bounds.steps.steps || rounds_without_idling(best) == 0)
            break;
        TUTTI_TRY(decide(solver_run, best->algorithm->chunks, best->cost.steps - 1,
                         rounds_without_idling(best), err));
        if (solver_run->answer.verdict != TUTTI_FOUND)
            break;
    }
    return TUTTI_OK;
}

/* Any algorithm contains one of a single chunk, so a refutation holds for all chunks. */
static enum tutti_status lower_steps(struct solver_run *solver_run, struct tutti_error *err)
{
    struct tutti_search *search = solver_run->search;
    while (should_continue(solver_run)) {
        int steps = tutti_pool_shortest(&search->pool)->cost.steps - 1;
        if (steps < search->bounds.steps.steps)
            break;
        TUTTI_TRY(decide(solver_run, 1, steps, unconstraining_rounds(search, steps), err));
        if (solver_run->answer.verdict == TUTTI_INFEASIBLE)
            snprintf(search->fewest_steps.by, sizeof search->fewest_steps.by, "%s",
                     solver_run->answer.engine->name);
        if (solver_run->answer.verdict != TUTTI_FOUND)
            break;
    }
    return TUTTI_OK;
}

static enum tutti_status find_first(struct solver_run *solver_run, int most_steps,
                                    struct tutti_error *err)
{
    const struct tutti_search *search = solver_run->search;
    for (int steps = search->bounds.steps.steps;
         steps <= most_steps && search->pool.count == 0 && should_continue(solver_run); steps++)
        TUTTI_TRY(decide(solver_run, 1, steps, unconstraining_rounds(search, steps), err));
    return TUTTI_OK;
}

enum tutti_status tutti_search_by_solver(struct tutti_search *search,
                                         const struct tutti_engine *solver, struct tutti_error *err)
{
    const struct tutti_goal *goal = search->goal;
    struct solver_run solver_run = {search, solver, .effort = TUTTI_SEARCH_FIRST_SOLUTION_EFFORT,
                                    .undecided_left = TUTTI_SEARCH_MAX_UNDECIDED};
    int most_steps = search->bounds.steps.steps + tutti_search_ranks(search);
    if (search->problem.collective == TUTTI_ALLREDUCE || search->problem.list)
        most_steps *= 2;
    if (goal->max_steps)
        most_steps = goal->max_steps;
    TUTTI_TRY(tutti_search_tighten(search, false, err));
    TUTTI_TRY(find_first(&solver_run, most_steps, err));
    if (search->pool.count == 0)
        return TUTTI_OK;
    solver_run.effort =
        goal->hurried ? TUTTI_SEARCH_HURRIED_IMPROVEMENT_EFFORT : TUTTI_SEARCH_IMPROVEMENT_EFFORT;
    TUTTI_TRY(lower_steps(&solver_run, err));
    int fewest = tutti_pool_shortest(&search->pool)->cost.steps;
    for (int spare = 0;; spare += 1 + spare) {
        int steps = TUTTI_MIN(fewest + spare, most_steps);
        solver_run.undecided_left = TUTTI_SEARCH_MAX_UNDECIDED;
        TUTTI_TRY(lower_cost(&solver_run, steps, err));
        if (goal->kind == TUTTI_GOAL_LATENCY)
            return TUTTI_OK;
        if (steps == most_steps || tutti_search_meets_bound(search, 0))
            break;
    }
    solver_run.undecided_left = TUTTI_SEARCH_MAX_UNDECIDED;
    return shorten_cheapest(&solver_run, err);
}

enum tutti_status tutti_search_polish(struct tutti_search *search, struct tutti_error *err)
{
    const struct tutti_goal *goal = search->goal;
    if (!goal->solvers || tutti_search_ranks(search) > TUTTI_SEARCH_MAX_RANKS_FOR_SOLVERS ||
        search->pool.count == 0)
        return TUTTI_OK;
    tutti_search_report(search, "polishing");
    struct solver_run solver_run = {search,
                                    .effort = goal->hurried
                                                  ? TUTTI_SEARCH_HURRIED_POLISH_STEPS_EFFORT
                                                  : TUTTI_SEARCH_POLISH_STEPS_EFFORT,
                                    .undecided_left = 1};
    if (goal->kind == TUTTI_GOAL_LATENCY ||
        (tutti_goal_is_timed(goal) && search->problem.collective == TUTTI_ALLREDUCE))
        TUTTI_TRY(lower_steps(&solver_run, err));
    if (tutti_goal_is_timed(goal))
        return TUTTI_OK;
    const struct tutti_pool_entry *best = goal->kind == TUTTI_GOAL_LATENCY
                                              ? tutti_pool_shortest(&search->pool)
                                              : tutti_pool_cheapest(&search->pool, 0);
    solver_run.effort = TUTTI_SEARCH_POLISH_COST_EFFORT;
    solver_run.undecided_left = TUTTI_SEARCH_POLISH_MAX_UNDECIDED;
    return lower_cost(&solver_run, best->cost.steps, err);
}
