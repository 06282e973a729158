/* Solves the linear program of a list's flow nearly, and without a solver. It is column generation
 * on the smooth potential of loads.h, whose steepness grows whenever the blocks have settled. */
#include <math.h>

#include "algorithms/bounds/bounds.h"
#include "algorithms/columns/flow.h"
#include "algorithms/columns/policy.h"
#include "support/array.h"

enum tutti_status tutti_block_flow_open(struct tutti_block_flow *flow,
                                        const struct tutti_problem *problem,
                                        const struct tutti_budget *budget, struct tutti_error *err)
{
    const struct tutti_block_list *list = problem->list;
    *flow = (struct tutti_block_flow){.problem = problem, .budget = budget, .cost = INFINITY};
    flow->patience = list->reduces || list->multicasts ? TUTTI_COLUMNS_PATIENCE_FOR_TREES : 1;
    int count, *order = tutti_block_list_order(list, &count);
    flow->mixes = order ? tutti_array_create(count, sizeof *flow->mixes) : NULL;
    for (; flow->mixes && flow->count < count; flow->count++) {
        int block = order[flow->count];
        flow->mixes[flow->count] = (struct tutti_mix){
            block, .size = (double)list->blocks[block].bytes / (double)list->largest_bytes};
        flow->size += flow->mixes[flow->count].size;
    }
    free(order);
    if (!flow->mixes)
        return tutti_fail_memory(err, "routing blocks");
    TUTTI_TRY(tutti_loads_open(&flow->loads, problem->routes->topology, err));
    return tutti_pricer_open(&flow->pricer, problem->routes, flow->loads.prices,
                             budget ? budget->seed : 0, err);
}

void tutti_block_flow_close(struct tutti_block_flow *flow)
{
    for (int i = 0; i < flow->count; i++)
        tutti_mix_clear(&flow->mixes[i]);
    free(flow->mixes);
    tutti_pricer_close(&flow->pricer);
    tutti_loads_close(&flow->loads);
}

int64_t tutti_block_flow_effort(const struct tutti_block_flow *flow)
{
    return flow->loads.effort + flow->pricer.paths.effort + flow->pricer.steiner.effort;
}

static enum tutti_status add_column(struct tutti_block_flow *flow, struct tutti_mix *mix,
                                    struct tutti_error *err)
{
    const struct tutti_column_draft *draft = &flow->pricer.draft;
    const struct tutti_listed_block *block = &flow->problem->list->blocks[mix->block];
    flow->pricer.steiner.avoids_crowds =
        mix->size * TUTTI_MAX(block->contributors.count, block->receivers.count) >=
        TUTTI_COLUMNS_MANY_STARS * flow->size;
    TUTTI_TRY(tutti_pricer_find(&flow->pricer, block, flow->max_steps, err));
    flow->loads.effort += 50 + 150 * (int64_t)draft->count;
    return draft->count ? tutti_mix_add(mix, draft, flow->problem->routes, err) : TUTTI_OK;
}

static struct tutti_column *cheapest_column(const struct tutti_mix *mix)
{
    struct tutti_column *cheapest = mix->columns[0];
    for (int i = 1; i < mix->count; i++)
        cheapest = mix->columns[i]->price < cheapest->price ? mix->columns[i] : cheapest;
    return cheapest;
}

/* A whole chunk may be too much for the cheapest column, and so it also tries another. */
static double settle(struct tutti_block_flow *flow, struct tutti_mix *mix)
{
    struct tutti_loads *loads = &flow->loads;
    double paid = 0;
    if (mix->count == 1)
        return 0;
    for (int i = 0; i < mix->count; i++)
        paid += mix->columns[i]->amount * tutti_loads_price(loads, mix->columns[i]);
    struct tutti_column *cheapest = cheapest_column(mix);
    double saving = paid - mix->size * cheapest->price;
    int first = tutti_random_below(&flow->pricer.steiner.random, mix->count);
    for (int i = 0; i < mix->count; i++) {
        struct tutti_column *column = mix->columns[(first + i) % mix->count];
        if (column == cheapest || column->amount == 0)
            continue;
        if (tutti_loads_shift(loads, column, cheapest, mix->chunk_size)) {
            tutti_loads_price(loads, column);
            tutti_loads_price(loads, cheapest);
            cheapest = cheapest_column(mix);
        } else if (mix->chunk_size > 0 && mix->count > 2) {
            int other = tutti_random_below(&flow->pricer.steiner.random, mix->count);
            if (mix->columns[other]->price < column->price)
                tutti_loads_shift(loads, column, mix->columns[other], mix->chunk_size);
        }
    }
    tutti_mix_prune(mix, TUTTI_COLUMNS_SPARE_COLUMNS);
    return saving;
}

static int extra_searches(const struct tutti_block_flow *flow, const struct tutti_mix *mix)
{
    if (mix->chunk_size > 0 || flow->count < TUTTI_COLUMNS_MANY_BLOCKS)
        return 0;
    return (int)fmin(mix->count / 4.0, TUTTI_COLUMNS_EXTRA_SEARCHES * mix->size / flow->size);
}

enum tutti_status tutti_block_flow_pass(struct tutti_block_flow *flow, bool searches,
                                        double *saving, struct tutti_error *err)
{
    *saving = 0;
    flow->pricer.last = NULL;
    for (int i = 0; i < flow->count && !(i % 64 == 0 && tutti_budget_spent(flow->budget)); i++) {
        struct tutti_mix *mix = &flow->mixes[i];
        if (searches)
            TUTTI_TRY(add_column(flow, mix, err));
        *saving += settle(flow, mix);
        /* A block that is a large part of all traffic needs many columns, and should not wait a
         * pass over all the small ones for each. */
        for (int more = 0; searches && more < extra_searches(flow, mix); more++) {
            flow->pricer.last = NULL;
            TUTTI_TRY(add_column(flow, mix, err));
            settle(flow, mix);
        }
    }
    flow->cost = tutti_loads_recount(&flow->loads, flow->mixes, flow->count);
    return TUTTI_OK;
}

/* Gives each block that has none its first column. A spent budget does not stop this, so that an
 * interrupted search still has an answer. */
static enum tutti_status route_all(struct tutti_block_flow *flow, double lowest,
                                   struct tutti_error *err)
{
    tutti_loads_set_prices(&flow->loads, 2 * lowest, TUTTI_COLUMNS_MIN_STEEPNESS);
    flow->pricer.last = NULL;
    for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++) {
        bool is_new = mix->count == 0;
        if (is_new)
            TUTTI_TRY(add_column(flow, mix, err));
        if (mix->count == 0)
            return TUTTI_OK;
        if (is_new)
            tutti_loads_add(&flow->loads, mix->columns[0], mix->size);
    }
    flow->cost = tutti_loads_recount(&flow->loads, flow->mixes, flow->count);
    return TUTTI_OK;
}

static enum tutti_status try_prices(const struct tutti_block_flow *flow, bool is_mean, double scale,
                                    struct tutti_cost_bound *bound, struct tutti_error *err)
{
    const struct tutti_resource_load *of = flow->loads.of;
    struct tutti_cost_bound found = {.kind = TUTTI_WITNESS_PATHS};
    found.prices = tutti_array_create(flow->loads.count, sizeof *found.prices);
    if (!found.prices)
        return tutti_fail_memory(err, "trying prices");
    double highest = 0;
    for (int i = 0; i < flow->loads.count; i++)
        highest = fmax(highest, (is_mean ? of[i].mean_share : of[i].pressure) / of[i].rate);
    for (int i = 0; i < flow->loads.count; i++) {
        double price = (is_mean ? of[i].mean_share : of[i].pressure) / of[i].rate / highest;
        found.prices[i] =
            scale == 1 ? price > TUTTI_COLUMNS_LEAST_FULL_PRICE : llround(price * scale);
    }
    enum tutti_status status = tutti_bound_consider(flow->problem, &found, bound, err);
    free(found.prices);
    return status;
}

/* Prices that are rounded to small whole numbers are often exact. The mean of recent prices is
 * better than the last where blocks still swing between columns. */
static enum tutti_status raise_bound(const struct tutti_block_flow *flow,
                                     struct tutti_cost_bound *bound, struct tutti_error *err)
{
    static const double scales[] = {TUTTI_COLUMNS_WITNESS_SCALES};
    for (size_t i = 0; i < TUTTI_LENGTH(scales); i++)
        TUTTI_TRY(try_prices(flow, false, scales[i], bound, err));
    return try_prices(flow, true, scales[TUTTI_LENGTH(scales) - 1], bound, err);
}

/* The cost falls into three parts: what the prices prove, what the blocks could still save at them,
 * and the rest, which only steeper prices remove. */
struct standing {
    double proved, unsettled;
};

static enum tutti_status advance(struct tutti_block_flow *flow, double steepness,
                                 struct standing *standing, struct tutti_error *err)
{
    struct tutti_loads *loads = &flow->loads;
    double saving, ignored, paid = 0, capacity = 0;
    tutti_loads_set_prices(loads, flow->cost, steepness);
    for (int i = 0; i < loads->count; i++) {
        paid += loads->of[i].pressure * loads->of[i].load / loads->of[i].rate;
        capacity += loads->of[i].pressure;
    }
    for (int i = 0; i < loads->count; i++)
        loads->of[i].mean_share += (loads->of[i].pressure / capacity - loads->of[i].mean_share) /
                                   TUTTI_COLUMNS_MEAN_PASSES;
    int64_t start = tutti_block_flow_effort(flow);
    TUTTI_TRY(tutti_block_flow_pass(flow, true, &saving, err));
    *standing = (struct standing){(paid - saving) / capacity, saving / capacity};
    /* Passes without a search get as much effort as the one with it. */
    int64_t end = 2 * tutti_block_flow_effort(flow) - start;
    for (int i = 0; i < TUTTI_COLUMNS_MAX_PLAIN_PASSES && tutti_block_flow_effort(flow) < end;
         i++) {
        tutti_loads_set_prices(loads, flow->cost, steepness);
        TUTTI_TRY(tutti_block_flow_pass(flow, false, &ignored, err));
    }
    tutti_loads_set_prices(loads, flow->cost, steepness);
    return TUTTI_OK;
}

/* The nearer that brings the cost to the model's, the steeper prices can start. */
static enum tutti_status imitate(struct tutti_block_flow *flow,
                                 const struct tutti_block_flow *model, double *steepness,
                                 struct tutti_error *err)
{
    for (int i = 0; i < flow->count; i++)
        TUTTI_TRY(tutti_mix_imitate(&flow->mixes[i], &model->mixes[i], flow->max_steps,
                                    flow->problem->routes, err));
    flow->cost = tutti_loads_recount(&flow->loads, flow->mixes, flow->count);
    while (*steepness < model->loads.steepness &&
           *steepness * (flow->cost - model->cost) < flow->cost)
        *steepness *= TUTTI_COLUMNS_STEEPNESS_GROWTH;
    return TUTTI_OK;
}

static bool is_enough(const struct tutti_block_flow *flow, const struct tutti_balancing *balancing)
{
    return flow->cost <= balancing->enough ||
           (balancing->bound && flow->cost <= tutti_fraction_value(balancing->bound->cost) *
                                                  (1 + balancing->tolerance));
}

static bool is_spent(const struct tutti_block_flow *flow, int64_t end)
{
    return tutti_block_flow_effort(flow) >= end || tutti_budget_spent(flow->budget);
}

/* Makes passes at one steepness until the blocks have settled, or the effort has reached `end`. */
static enum tutti_status settle_all(struct tutti_block_flow *flow, double steepness, int64_t end,
                                    const struct tutti_balancing *balancing,
                                    struct standing *standing, struct tutti_error *err)
{
    for (int passes = 0, settled = 0; passes < TUTTI_COLUMNS_MAX_PASSES && settled < flow->patience;
         passes++) {
        TUTTI_TRY(advance(flow, steepness, standing, err));
        double gap = flow->cost - standing->proved;
        settled = standing->unsettled <= gap * TUTTI_COLUMNS_SETTLED_SHARE ? settled + 1 : 0;
        if (is_spent(flow, end) || is_enough(flow, balancing))
            break;
    }
    return TUTTI_OK;
}

/* Gentle prices leave the busiest resources above the rest. Mending that needs no new columns. */
static enum tutti_status level_peaks(struct tutti_block_flow *flow, double steepness,
                                     struct tutti_error *err)
{
    double saving;
    for (int pass = 0; steepness < TUTTI_COLUMNS_ROUNDING_STEEPNESS; pass++) {
        tutti_loads_set_prices(&flow->loads, flow->cost,
                               steepness * TUTTI_COLUMNS_STEEPNESS_GROWTH);
        TUTTI_TRY(tutti_block_flow_pass(flow, false, &saving, err));
        if ((pass + 1) % TUTTI_COLUMNS_FINAL_PASSES == 0)
            steepness *= TUTTI_COLUMNS_STEEPNESS_GROWTH;
    }
    return TUTTI_OK;
}

enum tutti_status tutti_block_flow_balance(struct tutti_block_flow *flow, int max_steps,
                                           double lowest, struct tutti_balancing balancing,
                                           struct tutti_error *err)
{
    int64_t end = tutti_block_flow_effort(flow) + balancing.effort;
    double steepness = TUTTI_COLUMNS_MIN_STEEPNESS;
    flow->max_steps = max_steps;
    if (flow->cost == INFINITY)
        TUTTI_TRY(route_all(flow, lowest > 0 ? lowest : 1, err));
    if (balancing.model && flow->cost < INFINITY && !is_enough(flow, &balancing))
        TUTTI_TRY(imitate(flow, balancing.model, &steepness, err));
    while (flow->cost < INFINITY && !is_enough(flow, &balancing)) {
        struct standing standing = {0};
        TUTTI_TRY(settle_all(flow, steepness, end, &balancing, &standing, err));
        if (balancing.bound && !is_enough(flow, &balancing) &&
            standing.proved + standing.unsettled > tutti_fraction_value(balancing.bound->cost))
            TUTTI_TRY(raise_bound(flow, balancing.bound, err));
        if (is_spent(flow, end) && standing.proved <= balancing.hopeless)
            return level_peaks(flow, steepness, err);
        if (standing.proved > balancing.hopeless || steepness >= TUTTI_COLUMNS_MAX_STEEPNESS ||
            (!balancing.bound && flow->cost - standing.proved <= flow->cost * balancing.tolerance))
            break;
        steepness *= TUTTI_COLUMNS_STEEPNESS_GROWTH;
    }
    return TUTTI_OK;
}
