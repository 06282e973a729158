/* The packing engine: arborescence packing, as in Blink and ForestColl, but with whole chunks and a
 * limit on depth, and by local search. It minimizes the pipelined cost, then the steps, then the
 * chunks. This file chooses which chunks, depths and costs to try, and fit.c tries them. */
#include "algorithms/table.h"
#include "algorithms/trees/fit.h"
#include "algorithms/trees/policy.h"
#include "support/array.h"

struct packer {
    struct tutti_fitter fitter;
    struct tutti_tree_context *context;
    int fine_chunks; /* a large number of chunks that is still quick to fit */

    /* The target. */
    int chunks;
    double rounds;
    int failed_depth; /* the greatest depth at which it is considered out of reach */
    int known_depth;  /* the least depth at which it has been reached */
};

static double best_cost(const struct tutti_tree_context *context)
{
    return context->best.rounds / context->best.chunks;
}

/* A highly divisible number of chunks that needs at most `sends`. Such numbers can express the most
 * ratios exactly. */
static int divisible_chunks(const struct tutti_tree_context *context, int64_t sends)
{
    static const int divisible[] = {240, 120, 60, 48, 24, 12, 8, 6, 4, 2};
    for (size_t i = 0; i < TUTTI_LENGTH(divisible); i++)
        if (divisible[i] <= context->targets.max_chunks &&
            divisible[i] * tutti_arcs_sends_per_chunk(&context->arcs) <= sends)
            return divisible[i];
    return 1;
}

static void set_target(struct packer *packer, int chunks, double rounds)
{
    const struct tutti_tree_context *context = packer->context;
    packer->chunks = chunks;
    packer->rounds = rounds;
    packer->failed_depth = tutti_cheaper(rounds / chunks, context->targets.one_step_bound)
                               ? 1
                               : context->arcs.least_depth - 1;
}

/* Builds a new forest and fits it. A brief try is dropped at once if about half of its sends are
 * overload. */
static bool try_new_forest(struct packer *packer, int chunks, int depth, double rounds,
                           int patience)
{
    if (!tutti_fit_start(&packer->fitter, chunks, depth, rounds))
        return false;
    const struct tutti_tree_forest *forest = packer->fitter.forest;
    bool is_far_off =
        patience == TUTTI_TREES_BRIEF_PATIENCE &&
        forest->prices.overload > TUTTI_TREES_BRIEF_IGNORED_CHUNKS +
                                      tutti_arcs_sends_per_chunk(forest->arcs) * chunks / 2;
    if (!is_far_off && tutti_fit(&packer->fitter, rounds, patience))
        return true;
    if (is_far_off || packer->fitter.far_off)
        packer->failed_depth = TUTTI_MAX(packer->failed_depth, depth);
    return false;
}

/* Tries to reach the target, in shallow trees first: they are the quickest to search, and most
 * topologies need at most one step more than the minimum. On failure the forest is left at the
 * greatest depth. */
static bool reach_target(struct packer *packer)
{
    int least = packer->context->arcs.least_depth, most = packer->context->max_depth;
    for (int depth = packer->failed_depth + 1; depth <= least + 1 && depth < most; depth++)
        if (try_new_forest(packer, packer->chunks, depth, packer->rounds,
                           TUTTI_TREES_BRIEF_PATIENCE))
            return true;
    return try_new_forest(packer, packer->chunks, most, packer->rounds,
                          TUTTI_TREES_THOROUGH_PATIENCE);
}

/* Finds the least depth for the target by a bisection that leans to the shallow side, where the
 * answer usually lies. More chunks can fit the same cost in fewer steps, so it searches with many,
 * and then checks whether fewer will do. */
static void minimize_depth(struct packer *packer)
{
    const struct tutti_tree_context *context = packer->context;
    double cost = packer->rounds / packer->chunks;
    int few = packer->chunks, failed = packer->failed_depth, known = packer->known_depth;
    int many = TUTTI_MAX(TUTTI_TREES_MAX_REFINEMENT * few,
                         TUTTI_MIN(divisible_chunks(context, TUTTI_TREES_SMALL_FOREST_SENDS),
                                   TUTTI_TREES_SMALL_FOREST_CHUNKS));
    many = few * TUTTI_MAX(1, TUTTI_MIN(packer->fine_chunks, many) / few);
    while (failed + 1 < known && !packer->fitter.stopped) {
        int depth = TUTTI_MIN((failed + known) / 2, 2 * failed + 2);
        if (try_new_forest(packer, many, depth, cost * many,
                           depth == known - 1 ? TUTTI_TREES_THOROUGH_PATIENCE
                                              : TUTTI_TREES_BRIEF_PATIENCE))
            known = tutti_forest_depth(packer->fitter.forest);
        else
            failed = depth;
    }
    for (int chunks = few; known < packer->known_depth && chunks < many; chunks += few)
        if (try_new_forest(packer, chunks, known, cost * chunks, TUTTI_TREES_BRIEF_PATIENCE))
            break;
}

/* An optimum is usually a ratio of small numbers, which a few chunks meet exactly. */
static void use_fewer_chunks(struct packer *packer)
{
    const struct tutti_tree_context *context = packer->context;
    for (int chunks = 1; chunks < context->best.chunks && chunks <= TUTTI_TREES_MAX_SIMPLE_CHUNKS;
         chunks++) {
        double cost = best_cost(context);
        double rounds = tutti_rounds_floor(context->arcs.routes->topology, cost * chunks);
        bool is_near = rounds / chunks > cost * (1 - TUTTI_TREES_MAX_UNDERCUT);
        if (is_near && !tutti_cheaper(rounds, tutti_targets_rounds(&context->targets, chunks)))
            try_new_forest(packer, chunks, context->max_depth, rounds, TUTTI_TREES_BRIEF_PATIENCE);
    }
}

/* When the lower bound is out of reach, finds the least cost that can be reached, using many
 * chunks. */
static void approach_bound(struct packer *packer)
{
    const struct tutti_tree_context *context = packer->context;
    double rounds = packer->rounds;
    if (packer->fine_chunks > packer->chunks) {
        rounds = tutti_targets_rounds(&context->targets, packer->fine_chunks);
        if (try_new_forest(packer, packer->fine_chunks, context->max_depth, rounds,
                           TUTTI_TREES_THOROUGH_PATIENCE))
            return;
    }
    tutti_fit_least(&packer->fitter, rounds, TUTTI_TREES_THOROUGH_PATIENCE / 2);
}

/* Starts a stage of the search with an allowance of effort of its own. */
static void allow_effort(struct packer *packer, int divisor)
{
    const struct tutti_tree_context *context = packer->context;
    int64_t sends = tutti_arcs_sends_per_chunk(&context->arcs) * packer->chunks;
    /* A broadcast has few sends, but as many arcs to choose from as an allgather. */
    if (!context->request->hurried)
        sends = TUTTI_MAX(sends, context->arcs.arc_count);
    packer->fitter.effort_left =
        (context->request->hurried ? TUTTI_TREES_HURRIED_EFFORT : TUTTI_TREES_FULL_EFFORT) /
            divisor +
        TUTTI_TREES_EFFORT_PER_SEND * sends;
    packer->fitter.effort_left =
        tutti_budget_limit(context->request->budget, packer->fitter.effort_left);
    packer->fitter.stopped = context->out_of_memory || tutti_budget_spent(context->request->budget);
}

/* False if it was cut short. */
static bool find_least_cost(struct packer *packer)
{
    const struct tutti_tree_context *context = packer->context;
    allow_effort(packer, 1);
    if (!reach_target(packer)) {
        if (packer->fitter.stopped)
            return false;
        approach_bound(packer);
        allow_effort(packer, TUTTI_TREES_POLISH_DIVISOR);
        use_fewer_chunks(packer);
        set_target(packer, context->best.chunks, context->best.rounds);
    }
    packer->known_depth = context->best.depth;
    return true;
}

static void pack(struct tutti_tree_context *context)
{
    const struct tutti_engine_request *request = context->request;
    struct packer packer = {
        .fitter = {context, .random = {request->budget->seed}},
        .context = context,
        .fine_chunks = divisible_chunks(context, request->hurried ? TUTTI_TREES_HURRIED_FINE_SENDS
                                                                  : TUTTI_TREES_FINE_SENDS),
        .known_depth = TUTTI_MIN(request->best_steps, context->max_depth + 1),
    };
    int chunks = tutti_targets_chunks(&context->targets);
    set_target(&packer, chunks, tutti_targets_rounds(&context->targets, chunks));
    bool only_steps_to_gain =
        request->best_steps &&
        !tutti_cheaper(packer.rounds / chunks, tutti_fraction_value(request->best_cost));
    if (only_steps_to_gain || find_least_cost(&packer)) {
        allow_effort(&packer, TUTTI_TREES_POLISH_DIVISOR);
        minimize_depth(&packer);
    }
    tutti_forest_destroy(packer.fitter.forest);
}

static enum tutti_status build(struct tutti_engine_request *request, struct tutti_error *err)
{
    return tutti_tree_context_run(request, pack, err);
}

const struct tutti_engine tutti_engine_packing = {
    .name = "packing",
    .collectives = TUTTI_BUILDS_TREES,
    .is_slow = true,
    .build = build,
};
