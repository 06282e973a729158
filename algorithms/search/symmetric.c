/* Tries sets of arcs, numbers of chunks and prices of a step, as far as the goal calls for them. */
#include "algorithms/search/symmetric.h"

#include <math.h>

#include "algorithms/quotient/bounds.h"
#include "algorithms/quotient/growth.h"
#include "algorithms/search/search.h"
#include "ir/maxima.h"
#include "ir/orbits.h"
#include "support/array.h"

struct packing {
    const struct tutti_orbit_graph *quotient;
    struct tutti_search search;
    struct tutti_growth_task task;
    int64_t effort_left;
    double cost; /* the least with the present arcs and task, whatever the chunks */
    bool is_tightened;
    enum tutti_route_rule rule; /* for which the bounds hold */
};

/* It is put off until some cost is known, since a cut is often tight already. */
static enum tutti_status tighten(struct packing *p, double reached, struct tutti_error *err)
{
    if (p->is_tightened)
        return TUTTI_OK;
    p->is_tightened = true;
    struct tutti_cost_bound *bound = &p->search.bounds.cost;
    struct tutti_tightening task = {p->task.collective, reached,
                                    p->search.goal->hurried ? TUTTI_QUOTIENT_HURRIED_EFFORT
                                                            : TUTTI_QUOTIENT_BOUND_EFFORT};
    TUTTI_TRY(tutti_orbit_graph_tighten(p->quotient, task, p->search.budget, bound, &p->rule, err));
    p->task.bound = tutti_fraction_value(bound->cost);
    return TUTTI_OK;
}

static bool is_within(const struct packing *p, double cost, double gap)
{
    return cost <= p->task.bound * (1 + gap);
}

static bool must_stop(const struct packing *p)
{
    return tutti_budget_spent(p->search.budget) || (p->effort_left <= 0 && p->search.pool.count);
}

/* The best pass so far, made into an algorithm before the next overwrites it. */
struct leader {
    struct tutti_algorithm *algorithm;
    double cost;
    int steps;
};

static bool beats(const struct tutti_growth *growth, const struct leader *leader)
{
    double more_steps =
        (double)(growth->steps - leader->steps) / TUTTI_MIN(growth->steps, leader->steps);
    return growth->cost * (1 + TUTTI_QUOTIENT_WORTH_OF_STEPS * more_steps) <
           leader->cost * (1 - 1e-9);
}

/* An alltoall has a send for each rank and each step on its way. */
static bool fits_a_file(const struct tutti_growth *growth)
{
    int64_t sends = 0;
    for (const struct tutti_orbit_tree *tree = growth->trees;
         tree < growth->trees + growth->tree_count; tree++)
        for (int position = 1; position < tree->count; position++)
            sends += growth->task.collective == TUTTI_ALLTOALL ? tree->branches[position].ranks : 1;
    return sends <= TUTTI_QUOTIENT_MAX_FILE_SENDS;
}

static enum tutti_status run_passes(struct packing *p, struct tutti_growth *growth,
                                    double step_price, struct leader *leader,
                                    struct tutti_error *err)
{
    int passes = step_price == TUTTI_STEP_PRICE_SHALLOWEST ? TUTTI_QUOTIENT_SHALLOW_PASSES
                                                           : TUTTI_QUOTIENT_PASSES;
    double steepness = TUTTI_QUOTIENT_FIRST_STEEPNESS;
    for (int pass = 0, idle = 0; pass < passes && idle++ < TUTTI_QUOTIENT_IDLE_PASSES; pass++) {
        struct tutti_growth_prices prices = {steepness, step_price};
        int64_t effort = p->search.pool.count ? TUTTI_QUOTIENT_EFFORT : TUTTI_QUOTIENT_FIRST_EFFORT;
        TUTTI_TRY(tutti_growth_pass(growth, prices, effort, p->search.budget, err));
        steepness *= TUTTI_QUOTIENT_STEEPNESS_GROWTH;
        p->effort_left -= growth->effort;
        if (isinf(growth->cost) || !fits_a_file(growth))
            break;
        if (!leader->algorithm || beats(growth, leader)) {
            tutti_algorithm_destroy(leader->algorithm);
            *leader = (struct leader){NULL, growth->cost, growth->steps};
            TUTTI_TRY(tutti_growth_emit(growth, &leader->algorithm, err));
            p->effort_left -=
                (int64_t)leader->algorithm->send_count * TUTTI_QUOTIENT_EFFORT_PER_SEND;
            idle = 0;
        }
        if (step_price != TUTTI_STEP_PRICE_SHALLOWEST || p->task.collective == TUTTI_ALLREDUCE)
            TUTTI_TRY(tighten(p, leader->cost, err));
        if (is_within(p, leader->cost, TUTTI_QUOTIENT_NARROW_GAP) || p->effort_left <= 0)
            break;
    }
    return TUTTI_OK;
}

static enum tutti_status try_step_price(struct packing *p, double step_price,
                                        struct tutti_error *err)
{
    struct tutti_growth growth;
    struct leader leader = {NULL, INFINITY, 0};
    enum tutti_status status = tutti_growth_init(&growth, p->task, err);
    if (status == TUTTI_OK)
        status = run_passes(p, &growth, step_price, &leader, err);
    tutti_growth_free(&growth);
    if (status != TUTTI_OK || !leader.algorithm) {
        tutti_algorithm_destroy(leader.algorithm);
        return status;
    }
    bool is_worth_its_steps = leader.cost * (1 + TUTTI_QUOTIENT_NARROW_GAP / 2) < p->cost;
    p->cost = fmin(p->cost, leader.cost);
    if (is_worth_its_steps || tutti_goal_is_timed(p->search.goal))
        return tutti_pool_offer(&p->search.pool, leader.algorithm, "symmetric", err);
    tutti_algorithm_destroy(leader.algorithm);
    return TUTTI_OK;
}

static bool is_done(const struct packing *p)
{
    return is_within(p, p->cost, TUTTI_QUOTIENT_NARROW_GAP) || must_stop(p);
}

/* The shallowest trees are the answer on a torus, and for small messages. */
static enum tutti_status try_step_prices(struct packing *p, struct tutti_error *err)
{
    TUTTI_TRY(try_step_price(p, TUTTI_STEP_PRICE_SHALLOWEST, err));
    if (p->search.goal->kind == TUTTI_GOAL_LATENCY || isinf(p->cost) ||
        is_within(p, p->cost, TUTTI_QUOTIENT_NARROW_GAP) || (p->task.chunks > 1 && must_stop(p)))
        return TUTTI_OK;
    TUTTI_TRY(try_step_price(p, TUTTI_QUOTIENT_STEP_PRICE, err));
    return is_done(p) ? TUTTI_OK : try_step_price(p, TUTTI_QUOTIENT_LOW_STEP_PRICE, err);
}

static bool can_afford(const struct packing *p, int chunks)
{
    const struct tutti_goal *goal = p->search.goal;
    int64_t all = tutti_growth_chunks(p->quotient, p->task.collective, chunks);
    int64_t sends = (int64_t)chunks * tutti_growth_trees(p->quotient, p->task.collective) *
                    p->quotient->topology->rank_count;
    return chunks <= TUTTI_QUOTIENT_MAX_CHUNKS &&
           all <= (goal->max_chunks ? goal->max_chunks : TUTTI_MAX_CHUNKS) &&
           sends <= (goal->hurried ? TUTTI_QUOTIENT_HURRIED_MAX_SENDS : TUTTI_QUOTIENT_MAX_SENDS);
}

/* A link carries whole chunks, so the bound's denominator is the first number that may meet it. */
static enum tutti_status try_chunks(struct packing *p, struct tutti_error *err)
{
    p->cost = INFINITY;
    p->task.chunks = 1;
    TUTTI_TRY(try_step_prices(p, err));
    struct tutti_fraction bound = p->search.bounds.cost.cost;
    bound =
        tutti_fraction_of(bound.numerator * tutti_growth_chunks(p->quotient, p->task.collective, 1),
                          bound.denominator);
    int exact = (int)TUTTI_MIN(bound.denominator, TUTTI_QUOTIENT_MAX_CHUNKS + 1);
    for (p->task.chunks = exact > 1 && can_afford(p, exact) ? exact : 2;
         can_afford(p, p->task.chunks) && !isinf(p->cost) && !is_done(p); p->task.chunks *= 2) {
        /* If whole chunks were what kept the cost up, more of them would close much of the gap. */
        double gap = p->cost - p->task.bound;
        TUTTI_TRY(try_step_prices(p, err));
        if (p->task.chunks >= TUTTI_QUOTIENT_FEW_CHUNKS &&
            p->cost - p->task.bound > gap * TUTTI_QUOTIENT_STUBBORN_GAP)
            break;
    }
    return TUTTI_OK;
}

/* `arc_count` is that of the last radix, which this one need not repeat. */
static enum tutti_status try_radix(struct packing *p, int radix, int *arc_count,
                                   struct tutti_error *err)
{
    const struct tutti_orbit_graph *quotient = p->quotient;
    enum tutti_collective collective = p->task.collective;
    bool needs[2] = {collective != TUTTI_REDUCESCATTER, tutti_collective_reduces(collective)};
    struct tutti_orbit_arcs arcs[2] = {0};
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; i < 2; i++) {
        p->task.arcs[i] = needs[i] ? &arcs[i] : NULL;
        if (status == TUTTI_OK && needs[i])
            status = tutti_orbit_arcs_init(&arcs[i], quotient, radix, i, err);
    }
    p->effort_left -= (int64_t)quotient->routes->count * TUTTI_QUOTIENT_EFFORT_PER_SEND;
    bool is_new = *arc_count != arcs[0].arc_count + arcs[1].arc_count;
    *arc_count = arcs[0].arc_count + arcs[1].arc_count;
    p->task.keeps_to_ranks = false;
    if (status == TUTTI_OK && is_new)
        status = try_chunks(p, err);
    p->task.keeps_to_ranks = quotient->holder_count > quotient->topology->rank_count;
    if (status == TUTTI_OK && is_new && p->task.keeps_to_ranks && !must_stop(p))
        status = try_chunks(p, err);
    for (int i = 0; i < 2; i++) {
        tutti_orbit_arcs_free(&arcs[i]);
        p->task.arcs[i] = NULL;
    }
    return status;
}

/* For the least cost, more peers are worth trying only to close a wide gap. */
static bool wants_radix(const struct packing *p, int radix)
{
    const struct tutti_goal *goal = p->search.goal;
    const struct tutti_pool_entry *cheapest = tutti_pool_cheapest(&p->search.pool, 0);
    /* Each distance across unequal leaves is priced by itself, so there must be few. */
    if (p->quotient->shifts->tree && (p->task.collective == TUTTI_ALLTOALL ||
                                      radix == TUTTI_RADIX_NONE || radix == TUTTI_RADIX_BY_AXIS))
        return false;
    if (goal->kind == TUTTI_GOAL_LATENCY && p->quotient->shifts->tree)
        return true;
    if (goal->kind == TUTTI_GOAL_LATENCY || p->task.collective == TUTTI_ALLTOALL)
        return radix == TUTTI_RADIX_NONE ||
               (radix == TUTTI_RADIX_BY_AXIS && goal->kind != TUTTI_GOAL_LATENCY);
    if (!cheapest)
        return true;
    if (must_stop(p) || radix == TUTTI_RADIX_BY_AXIS ||
        (radix == TUTTI_RADIX_NONE &&
         p->quotient->topology->rank_count > TUTTI_QUOTIENT_MAX_RANKS_FOR_DIRECT))
        return false;
    return tutti_goal_is_timed(goal) ||
           !is_within(p, tutti_fraction_value(cheapest->cost.pipelined), TUTTI_QUOTIENT_WIDE_GAP);
}

static enum tutti_status take_winners(struct packing *p, struct tutti_winners *out,
                                      struct tutti_error *err)
{
    struct tutti_search *search = &p->search;
    struct tutti_fraction least = tutti_pool_cheapest(&search->pool, 0)->cost.pipelined;
    TUTTI_TRY(tighten(p, tutti_fraction_value(least), err));
    /* Beside damage, the image of a route need not be one that the hardware takes. Only the cut
     * holds for those too. */
    if (tutti_fraction_compare(least, search->bounds.cost.cost) < 0) {
        tutti_cost_bound_clear(&search->bounds.cost);
        TUTTI_TRY(
            tutti_orbit_graph_bound(p->quotient, p->task.collective, NULL, &search->bounds, err));
        p->rule = TUTTI_ROUTES_ANY;
    }
    TUTTI_TRY(tutti_search_take_winners(search, out, err));
    for (struct tutti_size_winner *winner = out->winners; winner < out->winners + out->count;
         winner++) {
        if (tutti_orbit_graph_keeps_to_version_1(p->quotient)) {
            TUTTI_TRY(tutti_algorithm_expand(&winner->algorithm, err));
        } else {
            winner->algorithm->claims->scope.rule = p->rule;
            winner->algorithm->claims->scope.omits_nics = false;
        }
    }
    return TUTTI_OK;
}

static enum tutti_status run(struct packing *p, struct tutti_winners *out, struct tutti_error *err)
{
    static const int radices[] = {TUTTI_QUOTIENT_RADIX, TUTTI_QUOTIENT_WIDE_RADIX,
                                  TUTTI_RADIX_BY_AXIS, TUTTI_RADIX_NONE};
    struct tutti_search *search = &p->search;
    TUTTI_TRY(tutti_orbit_graph_bound(p->quotient, p->task.collective, search->budget,
                                      &search->bounds, err));
    p->task.bound = tutti_fraction_value(search->bounds.cost.cost);
    int arc_count = 0;
    for (size_t i = 0; i < TUTTI_LENGTH(radices) && p->task.bound > 0; i++)
        if (wants_radix(p, radices[i]) && !tutti_budget_spent(search->budget))
            TUTTI_TRY(try_radix(p, radices[i], &arc_count, err));
    return search->pool.count ? take_winners(p, out, err) : TUTTI_OK;
}

bool tutti_orbit_graph_serves(enum tutti_collective collective)
{
    return collective == TUTTI_ALLGATHER || collective == TUTTI_REDUCESCATTER ||
           collective == TUTTI_ALLREDUCE || collective == TUTTI_ALLTOALL;
}

enum tutti_status tutti_orbit_graph_search(const struct tutti_orbit_graph *quotient,
                                           enum tutti_collective collective,
                                           const struct tutti_goal *goal,
                                           const struct tutti_budget *budget,
                                           struct tutti_winners *out, struct tutti_error *err)
{
    *out = (struct tutti_winners){0};
    if (!tutti_orbit_graph_serves(collective) || goal->sum_tree)
        return TUTTI_OK;
    struct packing p = {
        .quotient = quotient,
        .search = {{.routes = quotient->routes, .collective = collective},
                   goal,
                   budget,
                   .pool = {.goal = goal}},
        .task = {.collective = collective},
        .rule = TUTTI_ROUTES_ANY,
        .effort_left = tutti_budget_limit(budget, goal->hurried ? TUTTI_QUOTIENT_HURRIED_EFFORT
                                                                : TUTTI_QUOTIENT_EFFORT),
    };
    enum tutti_status status = run(&p, out, err);
    tutti_search_close(&p.search);
    return status;
}
