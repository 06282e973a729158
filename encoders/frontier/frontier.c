#include "encoders/frontier/frontier.h"

#include <inttypes.h>

#include "algorithms/search/goal.h"
#include "encoders/bounds/bounds.h"
#include "encoders/certificates/certify.h"
#include "encoders/policy.h"
#include "encoders/portfolio.h"
#include "ir/blocks.h"
#include "ir/json.h"
#include "ir/maxima.h"
#include "support/array.h"

static const struct pass {
    int64_t effort;       /* for one instance */
    int64_t total_effort; /* for the pass */
    int max_failures;     /* undecided instances, after which it goes on to one more step */
} passes[] = {TUTTI_FRONTIER_PASSES};

struct search {
    struct tutti_frontier *frontier;

    int64_t effort, effort_left;
    int max_chunks; /* of this pass */
    int failures;
};

static bool is_over(const struct search *search)
{
    return search->effort_left <= 0 || tutti_budget_spent(search->frontier->budget);
}

static enum tutti_status offer(struct tutti_frontier *frontier, struct tutti_algorithm *algorithm,
                               const struct tutti_engine *engine, struct tutti_error *err)
{
    enum tutti_status status =
        algorithm->claims
            ? TUTTI_OK
            : tutti_claims_attach(algorithm, tutti_engine_name(engine), &frontier->proofs.bounds,
                                  frontier->problem->routes, err);
    if (status == TUTTI_OK)
        return tutti_points_offer(&frontier->points, algorithm, err);
    tutti_algorithm_destroy(algorithm);
    return status;
}

static void show_progress(const struct tutti_frontier *frontier,
                          const struct tutti_instance *instance)
{
    char line[128];
    snprintf(line, sizeof line, "%d point%s; trying (C,S,R) = (%d,%d,%" PRId64 ")",
             frontier->points.count, frontier->points.count == 1 ? "" : "s", instance->chunks,
             instance->steps, instance->rounds);
    if (frontier->budget->progress)
        frontier->budget->progress(line);
}

static enum tutti_status try_instance(struct search *search, struct tutti_instance instance,
                                      bool *found, struct tutti_error *err)
{
    struct tutti_frontier *frontier = search->frontier;
    struct tutti_answer answer;
    show_progress(frontier, &instance);
    TUTTI_TRY(tutti_portfolio_decide(&instance, frontier->engine, search->effort, frontier->budget,
                                     &answer, err));
    *found = answer.verdict == TUTTI_FOUND;
    search->failures += !answer.verdict;
    search->effort_left -= answer.effort + tutti_instance_least_effort(&instance);
    if (answer.verdict == TUTTI_INFEASIBLE)
        return tutti_proofs_add(&frontier->proofs,
                                (struct tutti_refutation){instance.chunks, instance.steps,
                                                          instance.rounds, answer.engine},
                                err);
    return *found ? offer(frontier, answer.algorithm, answer.engine, err) : TUTTI_OK;
}

/* The most rounds with which an instance would join the frontier. */
static int64_t most_rounds(const struct tutti_frontier *frontier, int chunks, int steps)
{
    const struct tutti_frontier_point *best = tutti_points_best(&frontier->points, steps);
    if (!best)
        return TUTTI_MAX_ROUNDS;
    tutti_wide scaled = best->cost.numerator * chunks;
    bool wins_tie = best->algorithm->step_count == steps && chunks < best->algorithm->chunks;
    return (int64_t)((scaled - !wins_tie) / best->cost.denominator);
}

/* Tries the loosest instance that would help, since refuting it settles them all; then the
 * tightest, which is often feasible; then bisects. With no point to beat, the tightest goes first.
 */
static enum tutti_status improve(struct search *search, struct tutti_instance instance,
                                 struct tutti_error *err)
{
    const struct tutti_frontier *frontier = search->frontier;
    int64_t low = tutti_proofs_least_rounds(&frontier->proofs, instance.chunks, instance.steps);
    low = TUTTI_MAX(low, instance.steps);
    bool has_rival = tutti_points_best(&frontier->points, instance.steps);
    for (int probe = 0; !is_over(search); probe++) {
        int64_t high = most_rounds(frontier, instance.chunks, instance.steps);
        if (low > high)
            break;
        instance.rounds = probe > 1 ? low + (high - low) / 2 : probe == has_rival ? low : high;
        bool found;
        TUTTI_TRY(try_instance(search, instance, &found, err));
        if (!found)
            low = instance.rounds + 1;
    }
    return TUTTI_OK;
}

/* Past a few chunks, an allreduce gains most where every rank can be the root of as many. */
static bool is_promising(const struct tutti_frontier *frontier, int chunks)
{
    int ranks = frontier->problem->routes->topology->rank_count;
    return frontier->problem->collective != TUTTI_ALLREDUCE || chunks % ranks == 0 ||
           frontier->max_chunks <= TUTTI_FRONTIER_DEFAULT_CHUNKS ||
           chunks <= TUTTI_FRONTIER_FEW_CHUNKS;
}

static enum tutti_status search_steps(struct search *search, const struct pass *pass, int steps,
                                      struct tutti_error *err)
{
    const struct tutti_frontier *frontier = search->frontier;
    struct tutti_instance instance = {*frontier->problem, .chunks = 1, .steps = steps};
    search->failures = 0;
    for (; instance.chunks <= search->max_chunks && search->failures < pass->max_failures &&
           tutti_instance_least_effort(&instance) <= search->effort / 2 && !is_over(search);
         instance.chunks++) {
        /* Other numbers of chunks are needed only for a proof, which one undecided instance rules
         * out. */
        if (is_promising(frontier, instance.chunks) || !search->failures)
            TUTTI_TRY(improve(search, instance, err));
        /* Where one chunk has no schedule however many rounds it takes, more have none. */
        if (!tutti_points_best(&frontier->points, steps))
            break;
    }
    return TUTTI_OK;
}

/* Whether more steps cannot lower the cost: the best point meets the bound, or costs no more than
 * these steps would at one round each. */
static bool is_complete(const struct tutti_frontier *frontier, int steps)
{
    const struct tutti_frontier_point *best = tutti_points_best(&frontier->points, steps - 1);
    return best && (tutti_fraction_compare(best->cost, frontier->proofs.bounds.cost.cost) <= 0 ||
                    tutti_fraction_compare(best->cost,
                                           tutti_fraction_of(steps, frontier->max_chunks)) <= 0);
}

static int64_t scale_effort(int64_t effort, double factor)
{
    return ((int64_t)((double)effort / TUTTI_EFFORT_MS * factor) + 1) * TUTTI_EFFORT_MS;
}

static enum tutti_status run_pass(struct search *search, const struct pass *pass,
                                  struct tutti_error *err)
{
    const struct tutti_frontier *frontier = search->frontier;
    search->effort = scale_effort(pass->effort, frontier->effort);
    search->effort_left = scale_effort(pass->total_effort, frontier->effort);
    for (int steps = frontier->proofs.bounds.steps.steps;
         steps <= frontier->max_steps && !is_over(search) && !is_complete(frontier, steps); steps++)
        TUTTI_TRY(search_steps(search, pass, steps, err));
    return TUTTI_OK;
}

static enum tutti_status add_classic(struct tutti_frontier *frontier, const struct tutti_goal *goal,
                                     struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_search_goal(frontier->problem, goal, frontier->budget, &algorithm, err));
    return algorithm ? offer(frontier, algorithm, goal->engine, err) : TUTTI_OK;
}

/* An algorithm that is fastest at some size under the stepwise model lies on the frontier. */
static enum tutti_status add_built_points(struct tutti_frontier *frontier,
                                          const struct tutti_goal *goal, struct tutti_error *err)
{
    if (tutti_engine_is_classic(goal->engine))
        return add_classic(frontier, goal, err);
    struct tutti_winners winners;
    enum tutti_status status =
        tutti_search_sizes(frontier->problem, goal, frontier->budget, &winners, err);
    for (size_t i = 0; status == TUTTI_OK && i < winners.count; i++) {
        status = offer(frontier, winners.winners[i].algorithm, goal->engine, err);
        winners.winners[i].algorithm = NULL;
    }
    tutti_winners_clear(&winners);
    return status;
}

static int default_chunks(const struct tutti_frontier *frontier)
{
    const struct tutti_problem *problem = frontier->problem;
    const struct tutti_bounds *bounds = &frontier->proofs.bounds;
    int chunks = TUTTI_FRONTIER_DEFAULT_CHUNKS;
    if (problem->collective == TUTTI_BROADCAST || problem->collective == TUTTI_REDUCE)
        chunks *= 2;
    if (problem->collective == TUTTI_ALLREDUCE)
        chunks = TUTTI_FRONTIER_ALLREDUCE_CHUNKS_PER_RANK * problem->routes->topology->rank_count;
    if (bounds->cost.cost.denominator <= TUTTI_FRONTIER_MAX_DEFAULT_CHUNKS)
        chunks = TUTTI_MAX(chunks, (int)bounds->cost.cost.denominator);
    return chunks;
}

static enum tutti_status run_passes(struct search *search, struct tutti_error *err)
{
    /* Many chunks must not use up the first pass before it has seen every number of steps. */
    search->max_chunks = default_chunks(search->frontier);
    if (search->max_chunks < search->frontier->max_chunks)
        TUTTI_TRY(run_pass(search, &passes[0], err));
    search->max_chunks = search->frontier->max_chunks;
    for (size_t i = 0; i < TUTTI_LENGTH(passes); i++)
        TUTTI_TRY(run_pass(search, &passes[i], err));
    return TUTTI_OK;
}

/* A user who names a complete solver asks for that solver's word. The certificates that a
 * frontier needs, by counting and by timed flows, exist only for the named collectives. */
static enum tutti_status certify(const struct tutti_frontier *frontier,
                                 struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    struct tutti_cost cost;
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    if (tutti_claims_optimality(algorithm, &cost).by_witness[TUTTI_OPTIMUM_PARETO] ||
        (frontier->engine && frontier->engine->is_complete) || algorithm->list)
        return TUTTI_OK;
    return tutti_certify_pareto(frontier->problem, algorithm, frontier->budget,
                                scale_effort(TUTTI_CERTIFICATE_FRONTIER_EFFORT, frontier->effort),
                                err);
}

static enum tutti_status record_proofs(struct tutti_frontier *frontier, struct tutti_error *err)
{
    for (int i = 0; i < frontier->points.count; i++) {
        const struct tutti_frontier_point *point = &frontier->points.points[i];
        struct tutti_solver_proof assurance = {.max_steps = frontier->max_steps};
        if (point->algorithm->chunks > frontier->max_chunks ||
            point->algorithm->step_count > frontier->max_steps ||
            !tutti_proofs_cover(&frontier->proofs, point, frontier->max_chunks, &assurance))
            continue;
        point->algorithm->claims->solver_proofs[TUTTI_OPTIMUM_PARETO] = assurance;
        TUTTI_TRY(certify(frontier, point->algorithm, err));
        TUTTI_TRY(tutti_algorithm_save(point->algorithm, point->path, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_frontier_search(struct tutti_frontier *frontier, struct tutti_error *err)
{
    struct search search = {.frontier = frontier};
    struct tutti_goal goal = {.kind = TUTTI_GOAL_ALL_SIZES,
                              .model.mode = TUTTI_COST_STEPWISE,
                              .engine = frontier->engine,
                              .solvers = &tutti_all_solvers,
                              .max_steps = frontier->max_steps,
                              .max_chunks = frontier->max_chunks};
    int ranks = frontier->problem->routes->topology->rank_count;
    bool is_auto = !frontier->engine;
    TUTTI_TRY(
        tutti_bounds_find(frontier->problem, frontier->budget, &frontier->proofs.bounds, err));
    bool moves = frontier->proofs.bounds.steps.steps > 0;
    bool decides = moves && (is_auto || frontier->engine->decide);
    bool builds_first = !decides || (is_auto && ranks > TUTTI_FRONTIER_MAX_RANKS_FOR_SOLVERS_FIRST);
    const struct tutti_block_list *list = frontier->problem->list;
    for (int i = 0; list && i < list->count; i++)
        frontier->proofs.cuts_unevenly |= list->blocks[i].bytes != list->largest_bytes;
    if (!frontier->max_chunks)
        frontier->max_chunks = default_chunks(frontier);
    if (!frontier->max_steps)
        frontier->max_steps = 2 * frontier->proofs.bounds.steps.steps + TUTTI_FRONTIER_SPARE_STEPS;
    if (frontier->max_steps < frontier->proofs.bounds.steps.steps)
        return TUTTI_OK;
    if (!moves)
        goal.engine = NULL;
    if (builds_first)
        TUTTI_TRY(add_built_points(frontier, &goal, err));
    if (decides)
        TUTTI_TRY(run_passes(&search, err));
    if (is_auto && !builds_first && !frontier->points.count)
        TUTTI_TRY(add_built_points(frontier, &goal, err));
    return record_proofs(frontier, err);
}

void tutti_frontier_release(struct tutti_frontier *frontier)
{
    tutti_points_release(&frontier->points);
    tutti_proofs_release(&frontier->proofs);
}
