/* Looks for the prices that give the highest bound for an alltoall or an allreduce (see pricing.h).
 * They are the duals of an LP over combinations of trees. That LP suits only small machines, so
 * guesses and multiplicative weights go first, which reach or approach its optimum at any scale. */
#include <math.h>
#include <string.h>

#include "encoders/bounds/internal.h"
#include "encoders/bounds/pricing.h"
#include "encoders/policy.h"
#include "support/array.h"

#define TOLERANCE 1e-8

struct search {
    struct tutti_tree_pricing pricing;
    const struct tutti_budget *budget;
    struct tutti_cost_bound *bound;
    int64_t effort; /* the limit on pricing.paths.effort */
    double goal;
    int resource_count;

    /* By resource: the best prices so far, a saved set, and a sum of sets. */
    double *best, *kept, *sum;
    double best_value;
    int64_t *whole_prices;
    struct tutti_lp *lp; /* row resource_count + t: the shares of tree t add up to 1 */
    struct tutti_term *terms;
};

static void copy_prices(const struct search *search, double *to, const double *from)
{
    memcpy(to, from, search->resource_count * sizeof *to);
}

static bool should_continue(const struct search *search)
{
    return search->pricing.paths.effort < search->effort && !tutti_budget_spent(search->budget) &&
           tutti_fraction_value(search->bound->cost) < search->goal;
}

/* Adds the last tree as a column of the LP, if the LP has none for it yet, or if its reduced cost
 * is negative at the duals in `kept`. */
static enum tutti_status offer_tree(struct search *search, int tree, struct tutti_error *err)
{
    const struct tutti_tree_pricing *pricing = &search->pricing;
    int row = search->resource_count + tree, count = 0;
    if (tutti_lp_column_count(search->lp) > pricing->tree_count &&
        tutti_tree_pricing_cost(pricing, search->kept) >=
            tutti_lp_dual(search->lp, row) * (1 - TOLERANCE))
        return TUTTI_OK;
    for (int resource = 0; resource < search->resource_count; resource++)
        if (pricing->load[resource] > 0)
            search->terms[count++] = (struct tutti_term){resource, pricing->load[resource]};
    search->terms[count++] = (struct tutti_term){row, 1};
    return tutti_lp_add_column(search->lp, 0, search->terms, count, err);
}

/* The bound that the current prices prove, or less if the budget is spent first. */
static enum tutti_status evaluate_prices(struct search *search, double *value,
                                         struct tutti_error *err)
{
    struct tutti_tree_pricing *pricing = &search->pricing;
    tutti_tree_pricing_reprice(pricing);
    *value = 0;
    for (int tree = 0; tree < pricing->tree_count && !tutti_budget_spent(search->budget); tree++) {
        TUTTI_TRY(tutti_tree_pricing_find_tree(pricing, tree, err));
        *value += tutti_tree_pricing_cost(pricing, pricing->prices);
        if (search->lp)
            TUTTI_TRY(offer_tree(search, tree, err));
    }
    if (*value > search->best_value * (1 + TOLERANCE)) {
        search->best_value = *value;
        copy_prices(search, search->best, pricing->prices);
    }
    return TUTTI_OK;
}

static enum tutti_status try_prices(struct search *search, struct tutti_error *err)
{
    const struct tutti_tree_pricing *pricing = &search->pricing;
    double value;
    TUTTI_TRY(evaluate_prices(search, &value, err));
    /* A tie may still have rounder numbers, and lose less to rounding. */
    if (value <= tutti_fraction_value(search->bound->cost) * (1 + 1e-13) ||
        tutti_budget_spent(search->budget))
        return TUTTI_OK;
    double scale = tutti_duals_scale(pricing->prices, search->resource_count);
    for (int resource = 0; resource < search->resource_count; resource++)
        search->whole_prices[resource] = llround(pricing->prices[resource] * scale);
    bool by_paths = pricing->problem->collective == TUTTI_ALLTOALL;
    struct tutti_cost_bound found = {.kind =
                                         by_paths ? TUTTI_WITNESS_PATHS : TUTTI_WITNESS_SPANNING,
                                     .prices = search->whole_prices};
    return tutti_bound_consider(pricing->problem, &found, search->bound, err);
}

enum guess { EVERY_LINK, NETWORK, LEAVING_RANKS, NARROWEST, CPU_TO_PCIE, GUESS_COUNT };

static bool is_guessed(const struct tutti_tree_pricing *pricing, enum guess guess, int resource,
                       double narrowest)
{
    const struct tutti_topology *topology = pricing->topology;
    if (guess == NARROWEST)
        return pricing->widths[resource] == narrowest;
    if (resource >= topology->link_count)
        return false;
    const struct tutti_link *link = &topology->links[resource];
    if (guess == NETWORK)
        return link->kind == TUTTI_LINK_NET;
    if (guess == CPU_TO_PCIE)
        return link->kind == TUTTI_LINK_PCIE && tutti_node_is_cpu(&topology->nodes[link->from]);
    return guess == EVERY_LINK || topology->nodes[link->from].kind == TUTTI_NODE_RANK;
}

/* On regular machines the best prices are 1 on some class of resources and 0 elsewhere. */
static enum tutti_status guess_prices(struct search *search, struct tutti_error *err)
{
    struct tutti_tree_pricing *pricing = &search->pricing;
    double narrowest = INFINITY;
    for (int resource = 0; resource < search->resource_count; resource++)
        if (pricing->widths[resource] > 0)
            narrowest = fmin(narrowest, pricing->widths[resource]);
    for (enum guess guess = 0; guess < GUESS_COUNT; guess++) {
        int priced = 0;
        for (int resource = 0; resource < search->resource_count; resource++) {
            pricing->prices[resource] = is_guessed(pricing, guess, resource, narrowest);
            priced += pricing->prices[resource] > 0;
        }
        if (priced > 0 && (guess <= NETWORK || should_continue(search)))
            TUTTI_TRY(try_prices(search, err));
    }
    return TUTTI_OK;
}

/* Nearly optimal prices are often close to small whole numbers that are exactly optimal. */
static enum tutti_status round_prices(struct search *search, struct tutti_error *err)
{
    static const double levels[] = {1, 2, 3, 4, 6};
    double highest = 0;
    copy_prices(search, search->sum, search->best);
    for (int resource = 0; resource < search->resource_count; resource++)
        highest = fmax(highest, search->sum[resource]);
    for (size_t i = 0; i < TUTTI_LENGTH(levels) && highest > 0 && should_continue(search); i++) {
        for (int resource = 0; resource < search->resource_count; resource++)
            search->pricing.prices[resource] = round(search->sum[resource] / highest * levels[i]);
        TUTTI_TRY(try_prices(search, err));
    }
    return TUTTI_OK;
}

/* Finds the cheapest trees in turn, and raises the prices of the resources that each one loads. It
 * sums the prices of all iterations in `sum`. */
static enum tutti_status run_phase(struct search *search, int trees, double step_size,
                                   struct tutti_error *err)
{
    struct tutti_tree_pricing *pricing = &search->pricing;
    memset(search->sum, 0, search->resource_count * sizeof *search->sum);
    for (int i = 0; i < trees && !tutti_budget_spent(search->budget); i++) {
        tutti_tree_pricing_reprice(pricing);
        TUTTI_TRY(tutti_tree_pricing_find_tree(pricing, i % pricing->tree_count, err));
        for (int resource = 0; resource < search->resource_count; resource++) {
            search->sum[resource] += pricing->prices[resource];
            if (pricing->load[resource] > 0)
                pricing->prices[resource] *=
                    1 + step_size * pricing->load[resource] / pricing->widths[resource];
            else if (pricing->prices[resource] < 1e-12)
                pricing->prices[resource] = 1e-12;
        }
    }
    return TUTTI_OK;
}

/* The prices oscillate around the best ones, so it tries their average over each phase. The phases
 * grow longer as the step size shrinks. */
static enum tutti_status run_multiplicative_weights(struct search *search, int most_trees,
                                                    struct tutti_error *err)
{
    struct tutti_tree_pricing *pricing = &search->pricing;
    double step_size = 1 / fmax(search->best_value, tutti_fraction_value(search->bound->cost));
    for (int resource = 0; resource < search->resource_count; resource++)
        pricing->prices[resource] =
            pricing->widths[resource] > 0 ? 1 / pricing->widths[resource] : 0;
    int64_t phase_effort = 0;
    for (int trees = 8 * pricing->tree_count;
         trees <= most_trees && should_continue(search) &&
         pricing->paths.effort + 2 * phase_effort < search->effort;
         trees *= 2) {
        phase_effort = -pricing->paths.effort;
        TUTTI_TRY(run_phase(search, trees, step_size, err));
        phase_effort += pricing->paths.effort;
        copy_prices(search, search->kept, pricing->prices);
        copy_prices(search, pricing->prices, search->sum);
        TUTTI_TRY(try_prices(search, err));
        TUTTI_TRY(round_prices(search, err));
        copy_prices(search, pricing->prices, search->kept);
        step_size *= TUTTI_LP_STEP_SIZE_DECAY;
    }
    return TUTTI_OK;
}

/* The LP's duals oscillate from one solve to the next. So trees are sought at prices between them
 * and the best so far (Wentges' smoothing), and at the duals themselves only when that finds none.
 */
static enum tutti_status add_improving_trees(struct search *search, struct tutti_error *err)
{
    static const double smoothing[] = {0.9, 0.6, 0};
    int columns = tutti_lp_column_count(search->lp);
    tutti_load_lp_prices(search->lp, search->pricing.topology, search->kept);
    for (size_t i = 0; i < TUTTI_LENGTH(smoothing) && tutti_lp_column_count(search->lp) == columns;
         i++) {
        for (int resource = 0; resource < search->resource_count; resource++)
            search->pricing.prices[resource] =
                smoothing[i] * search->best[resource] + (1 - smoothing[i]) * search->kept[resource];
        TUTTI_TRY(try_prices(search, err));
    }
    return TUTTI_OK;
}

static enum tutti_status solve_tree_lp(struct search *search, struct tutti_error *err)
{
    struct tutti_tree_pricing *pricing = &search->pricing;
    TUTTI_TRY(tutti_load_lp_create(pricing->topology, &search->lp, err));
    for (int tree = 0; tree < pricing->tree_count; tree++)
        TUTTI_TRY(tutti_lp_add_row(search->lp, TUTTI_EXACTLY, 1, NULL, 0, err));
    copy_prices(search, pricing->prices, search->best);
    TUTTI_TRY(try_prices(search, err));
    for (int columns = 1; should_continue(search) && tutti_lp_column_count(search->lp) > columns;) {
        enum tutti_verdict verdict;
        columns = tutti_lp_column_count(search->lp);
        TUTTI_TRY(tutti_lp_solve(search->lp, search->budget, &search->effort, &verdict, err));
        if (verdict != TUTTI_FOUND || tutti_lp_objective(search->lp) <=
                                          tutti_fraction_value(search->bound->cost) * (1 + 1e-11))
            break;
        TUTTI_TRY(add_improving_trees(search, err));
    }
    return TUTTI_OK;
}

static enum tutti_status search_prices(struct search *search, struct tutti_error *err)
{
    const struct tutti_tree_pricing *pricing = &search->pricing;
    bool is_small = pricing->topology->rank_count <= TUTTI_LP_MAX_RANKS_FOR_TREE_LP;
    /* Even checking one such witness would take more than the allowed effort. */
    if ((int64_t)pricing->tree_count * pricing->problem->routes->count > search->effort)
        return TUTTI_OK;
    TUTTI_TRY(guess_prices(search, err));
    TUTTI_TRY(run_multiplicative_weights(
        search,
        (is_small ? TUTTI_LP_ITERATIONS_BEFORE_TREE_LP : TUTTI_LP_MAX_ITERATIONS) *
            pricing->tree_count,
        err));
    return is_small && should_continue(search) ? solve_tree_lp(search, err) : TUTTI_OK;
}

enum tutti_status tutti_bound_by_prices(const struct tutti_problem *problem,
                                        const struct tutti_budget *budget, int64_t effort,
                                        double goal, struct tutti_cost_bound *bound,
                                        struct tutti_error *err)
{
    size_t resources = tutti_resource_count(problem->routes->topology);
    struct search search = {
        .budget = budget,
        .bound = bound,
        .effort = effort,
        .goal = goal,
        .resource_count = (int)resources,
        .best = tutti_array_create(3 * resources, sizeof *search.best),
        .whole_prices = tutti_array_create(resources, sizeof *search.whole_prices),
        .terms = tutti_array_create(resources + 1, sizeof *search.terms),
    };
    enum tutti_status status = search.best && search.whole_prices && search.terms
                                   ? tutti_tree_pricing_open(&search.pricing, problem, err)
                                   : tutti_fail_memory(err, "setting up a bound");
    if (status == TUTTI_OK) {
        search.kept = search.best + resources;
        search.sum = search.kept + resources;
        status = search_prices(&search, err);
    }
    tutti_tree_pricing_close(&search.pricing);
    tutti_lp_destroy(search.lp);
    free(search.best);
    free(search.whole_prices);
    free(search.terms);
    return status;
}
