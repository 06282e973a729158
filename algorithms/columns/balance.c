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
    TUTTI_TRY(tutti_pricer_find(&flow->pricer, &flow->problem->list->blocks[mix->block],
                                flow->max_steps, err));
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

enum tutti_status tutti_block_flow_pass(struct tutti_block_flow *flow, bool searches,
                                        double *saving, struct tutti_error *err)
{
    *saving = 0;
    flow->pricer.last = NULL;
    for (int i = 0; i < flow->count && !(i % 64 == 0 && tutti_budget_spent(flow->budget)); i++) {
        if (searches)
            TUTTI_TRY(add_column(flow, &flow->mixes[i], err));
        *saving += settle(flow, &flow->mixes[i]);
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

/* Tries the prices rounded to small whole numbers, which is often exact, and then as they are. */
static enum tutti_status raise_bound(struct tutti_block_flow *flow, struct tutti_cost_bound *bound,
                                     struct tutti_error *err)
{
    const struct tutti_loads *loads = &flow->loads;
    struct tutti_cost_bound found = {.kind = TUTTI_WITNESS_PATHS};
    found.prices = tutti_array_create(loads->count, sizeof *found.prices);
    enum tutti_status status = found.prices ? TUTTI_OK : tutti_fail_memory(err, "trying prices");
    double highest = 0;
    for (int i = 0; i < loads->count; i++)
        highest = fmax(highest, loads->of[i].pressure / loads->of[i].rate);
    static const double scales[] = {TUTTI_COLUMNS_WITNESS_SCALES};
    for (size_t scale = 0; status == TUTTI_OK && scale < TUTTI_LENGTH(scales); scale++) {
        for (int i = 0; i < loads->count; i++) {
            double price = loads->of[i].pressure / loads->of[i].rate / highest;
            found.prices[i] = scales[scale] == 1 ? price > TUTTI_COLUMNS_LEAST_FULL_PRICE
                                                 : llround(price * scales[scale]);
        }
        status = tutti_bound_consider(flow->problem, &found, bound, err);
    }
    free(found.prices);
    return status;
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

static bool is_enough(const struct tutti_block_flow *flow, const struct tutti_balancing *balancing)
{
    return flow->cost <= balancing->enough ||
           (balancing->bound && flow->cost <= tutti_fraction_value(balancing->bound->cost) *
                                                  (1 + balancing->tolerance));
}

enum tutti_status tutti_block_flow_balance(struct tutti_block_flow *flow, int max_steps,
                                           double lowest, struct tutti_balancing balancing,
                                           struct tutti_error *err)
{
    int64_t end = tutti_block_flow_effort(flow) + balancing.effort;
    flow->max_steps = max_steps;
    if (flow->cost == INFINITY)
        TUTTI_TRY(route_all(flow, lowest > 0 ? lowest : 1, err));
    double steepness = TUTTI_COLUMNS_MIN_STEEPNESS;
    for (int passes = 1, settled = 0; flow->cost < INFINITY && !is_enough(flow, &balancing);
         passes++) {
        struct standing standing;
        TUTTI_TRY(advance(flow, steepness, &standing, err));
        double gap = flow->cost - standing.proved;
        settled = standing.unsettled <= gap * TUTTI_COLUMNS_SETTLED_SHARE ? settled + 1 : 0;
        bool is_spent = tutti_block_flow_effort(flow) >= end || tutti_budget_spent(flow->budget);
        if (!is_spent && settled < flow->patience && passes < TUTTI_COLUMNS_MAX_PASSES)
            continue;
        if (balancing.bound && standing.proved > tutti_fraction_value(balancing.bound->cost) *
                                                         (1 - balancing.tolerance) -
                                                     (is_spent ? gap : 0))
            TUTTI_TRY(raise_bound(flow, balancing.bound, err));
        if (is_spent || standing.proved > balancing.hopeless ||
            steepness >= TUTTI_COLUMNS_MAX_STEEPNESS ||
            (!balancing.bound && gap <= flow->cost * balancing.tolerance))
            break;
        steepness *= TUTTI_COLUMNS_STEEPNESS_GROWTH;
        passes = settled = 0;
    }
    return TUTTI_OK;
}
