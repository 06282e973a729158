/* Turns a flow into whole chunks. Each block in turn keeps the whole chunks of its columns, and
 * gives the rest to the columns where they raise the potential least. Passes that move whole chunks
 * then mend what that cost. Finer chunks lose less, so their number grows until the loss is small.
 */
#include <math.h>

#include "algorithms/columns/flow.h"
#include "algorithms/columns/policy.h"
#include "algorithms/table.h"
#include "ir/maxima.h"
#include "support/array.h"

struct rounder {
    struct tutti_block_flow *flow;
    struct tutti_rounding rounding;
    double exact_cost, best_cost;
    int best_chunks;
    int64_t end; /* of the effort */
};

static int chunks_in(const struct tutti_mix *mix, double amount)
{
    return (int)floor(amount / mix->chunk_size + 1e-6);
}

static void set_chunks(struct tutti_block_flow *flow, int chunks)
{
    for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
        mix->chunk_size =
            chunks ? mix->size / tutti_block_chunk_count(flow->problem->list, mix->block, chunks)
                   : 0;
}

static void restore_exact_amounts(struct tutti_block_flow *flow)
{
    for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
        for (int i = 0; i < mix->count; i++)
            mix->columns[i]->amount = mix->columns[i]->exact_amount;
    flow->cost = tutti_loads_recount(&flow->loads, flow->mixes, flow->count);
}

static void round_mix(struct tutti_loads *loads, struct tutti_mix *mix)
{
    int left = chunks_in(mix, mix->size);
    for (int i = 0; i < mix->count; i++) {
        struct tutti_column *column = mix->columns[i];
        int whole = TUTTI_MIN(chunks_in(mix, column->amount), left);
        if (column->amount > 0)
            tutti_loads_add(loads, column, whole * mix->chunk_size - column->amount);
        column->amount = whole * mix->chunk_size;
        left -= whole;
    }
    for (; left > 0; left--) {
        struct tutti_column *best = mix->columns[0];
        double least = INFINITY;
        for (int i = 0; i < mix->count; i++) {
            double rise = tutti_loads_rise(loads, mix->columns[i], mix->chunk_size);
            best = rise < least ? mix->columns[i] : best;
            least = fmin(least, rise);
        }
        tutti_loads_add(loads, best, mix->chunk_size);
    }
}

/* A larger number of chunks must be worth its sends. */
static void keep_if_best(struct rounder *rounder, int chunks)
{
    struct tutti_block_flow *flow = rounder->flow;
    bool is_finer = chunks != rounder->best_chunks && flow->cost > rounder->rounding.enough;
    if (flow->cost >= rounder->best_cost * (is_finer ? 1 - TUTTI_COLUMNS_LEAST_GAIN : 1))
        return;
    rounder->best_cost = flow->cost;
    rounder->best_chunks = chunks;
    for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
        for (int i = 0; i < mix->count; i++)
            mix->columns[i]->best_chunks = chunks_in(mix, mix->columns[i]->amount);
}

/* Prices that are too steep for the loads that they must tell apart see only the highest. */
static double steepness_for(double cost, double difference)
{
    return fmax(TUTTI_COLUMNS_MIN_STEEPNESS,
                fmin(TUTTI_COLUMNS_ROUNDING_STEEPNESS,
                     TUTTI_COLUMNS_ROUNDING_CONTRAST * cost / difference));
}

/* Large chunks go first, so that small ones can fill the gaps. */
static void round_all(struct tutti_block_flow *flow, int chunks)
{
    restore_exact_amounts(flow);
    set_chunks(flow, chunks);
    tutti_loads_set_prices(&flow->loads, flow->cost, steepness_for(flow->cost, 1.0 / chunks));
    for (int is_small = 0; is_small < 2; is_small++)
        for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
            if ((mix->chunk_size * chunks < 0.25) == is_small)
                round_mix(&flow->loads, mix);
    flow->cost = tutti_loads_recount(&flow->loads, flow->mixes, flow->count);
}

static bool may_go_on(const struct rounder *rounder)
{
    return tutti_block_flow_effort(rounder->flow) < rounder->end &&
           !tutti_budget_spent(rounder->flow->budget);
}

/* Passes go on while each few close a good part of the gap. */
static enum tutti_status try_chunks(struct rounder *rounder, int chunks, struct tutti_error *err)
{
    struct tutti_block_flow *flow = rounder->flow;
    int64_t start = tutti_block_flow_effort(flow);
    round_all(flow, chunks);
    keep_if_best(rounder, chunks);
    double gap = flow->cost - rounder->exact_cost, saving;
    for (int idle = 0; gap > 0 && may_go_on(rounder); idle++) {
        bool is_cheap = tutti_block_flow_effort(flow) - start < TUTTI_COLUMNS_CHEAP_ROUNDING_EFFORT;
        if (idle >= (is_cheap ? TUTTI_COLUMNS_CHEAP_PATIENCE : TUTTI_COLUMNS_ROUNDING_PATIENCE) ||
            (!is_cheap && rounder->best_cost <= rounder->rounding.enough))
            break;
        /* Gentler prices in every other pass let chunks out of a local minimum. */
        double steepness = steepness_for(flow->cost, gap) / (idle % 2 ? 4 : 1);
        tutti_loads_set_prices(&flow->loads, flow->cost, steepness);
        TUTTI_TRY(tutti_block_flow_pass(flow, true, &saving, err));
        keep_if_best(rounder, chunks);
        if (flow->cost - rounder->exact_cost < gap * TUTTI_COLUMNS_ROUNDING_PROGRESS) {
            gap = flow->cost - rounder->exact_cost;
            idle = -1;
        }
    }
    return TUTTI_OK;
}

static int64_t count_sends(const struct tutti_block_flow *flow, int chunks)
{
    double sends = 0;
    for (const struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
        for (int i = 0; i < mix->count; i++)
            sends += mix->columns[i]->send_count * mix->columns[i]->exact_amount / mix->size *
                     tutti_block_chunk_count(flow->problem->list, mix->block, chunks);
    return (int64_t)sends;
}

/* Every number up to 8, and then two to an octave. Once the effort is spent each gets no passes,
 * and with the budget spent there are no more. */
static enum tutti_status choose_chunks(struct rounder *rounder, struct tutti_error *err)
{
    int most =
        rounder->rounding.max_chunks ? rounder->rounding.max_chunks : TUTTI_COLUMNS_MAX_CHUNKS;
    for (int chunks = 1, next; rounder->best_cost > rounder->rounding.enough; chunks = next) {
        int64_t start = tutti_block_flow_effort(rounder->flow);
        TUTTI_TRY(try_chunks(rounder, chunks, err));
        int64_t spent = tutti_block_flow_effort(rounder->flow) - start;
        next = chunks < 8 ? chunks + 1 : chunks % 3 ? chunks / 2 * 3 : chunks / 3 * 4;
        if (spent > TUTTI_COLUMNS_DEAR_ROUNDING_EFFORT)
            next =
                chunks * (rounder->best_cost > rounder->exact_cost * TUTTI_COLUMNS_FAR_OFF ? 4 : 2);
        /* The cost falls at best in proportion to the size of a chunk. */
        while (2.0 * next * rounder->exact_cost <= chunks * rounder->flow->cost && next < most)
            next *= 2;
        next = TUTTI_MIN(next, most);
        if (next == chunks || count_sends(rounder->flow, next) > rounder->rounding.max_sends ||
            tutti_budget_spent(rounder->flow->budget))
            break;
    }
    return TUTTI_OK;
}

/* Smooth prices also even out links that are far from full, by detours that gain nothing. So chunks
 * go back to columns with fewer sends wherever that leaves the cost as it is. */
static enum tutti_status shorten(struct tutti_block_flow *flow, struct tutti_error *err)
{
    const struct tutti_block_list *list = flow->problem->list;
    for (int i = 0; i < flow->loads.count; i++)
        flow->loads.prices[i] = 1;
    flow->pricer.last = NULL;
    flow->pricer.steiner.avoids_crowds = false;
    for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++) {
        TUTTI_TRY(
            tutti_pricer_find(&flow->pricer, &list->blocks[mix->block], flow->max_steps, err));
        if (flow->pricer.draft.count)
            TUTTI_TRY(tutti_mix_add(mix, &flow->pricer.draft, flow->problem->routes, err));
    }
    for (int pass = 0; pass < 2; pass++)
        for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
            for (int i = 0; i < mix->count; i++)
                for (int j = 0; j < mix->count && mix->columns[i]->amount > 0; j++)
                    if (mix->columns[j]->send_count < mix->columns[i]->send_count)
                        tutti_loads_shift_within(&flow->loads, mix->columns[i], mix->columns[j],
                                                 mix->chunk_size, flow->cost);
    return TUTTI_OK;
}

static enum tutti_status write_mix(const struct tutti_mix *mix, const struct tutti_routes *routes,
                                   struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    int chunk = algorithm->first_chunks[mix->block];
    for (int i = 0; i < mix->count; i++) {
        const struct tutti_column *column = mix->columns[i];
        int chunks = chunks_in(mix, column->amount);
        for (const struct tutti_column_send *send = column->sends;
             send < column->sends + column->send_count; send++)
            for (int j = 0; j < chunks; j++)
                TUTTI_TRY(tutti_algorithm_add_send(algorithm, send->step, send->op, chunk + j,
                                                   &routes->routes[send->route], err));
        chunk += chunks;
    }
    return TUTTI_OK;
}

static enum tutti_status write_best(struct rounder *rounder, struct tutti_algorithm **out,
                                    struct tutti_error *err)
{
    struct tutti_block_flow *flow = rounder->flow;
    const struct tutti_routes *routes = flow->problem->routes;
    set_chunks(flow, rounder->best_chunks);
    for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
        for (int i = 0; i < mix->count; i++) {
            mix->columns[i]->amount = mix->columns[i]->best_chunks * mix->chunk_size;
            mix->columns[i]->best_chunks = 0;
        }
    flow->cost = tutti_loads_recount(&flow->loads, flow->mixes, flow->count);
    TUTTI_TRY(shorten(flow, err));
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_create_custom(tutti_engine_columns.name, routes->topology,
                                            flow->problem->list, rounder->best_chunks, &algorithm,
                                            err));
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK && i < flow->count; i++)
        status = write_mix(&flow->mixes[i], routes, algorithm, err);
    return tutti_algorithm_deliver(status, algorithm, out, err);
}

enum tutti_status tutti_block_flow_round(struct tutti_block_flow *flow,
                                         struct tutti_rounding rounding,
                                         struct tutti_algorithm **out, struct tutti_error *err)
{
    struct rounder rounder = {flow,     rounding, flow->cost,
                              INFINITY, 0,        tutti_block_flow_effort(flow) + rounding.effort};
    for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
        for (int i = 0; i < mix->count; i++)
            mix->columns[i]->exact_amount = mix->columns[i]->amount;
    enum tutti_status status = choose_chunks(&rounder, err);
    if (status == TUTTI_OK)
        status = write_best(&rounder, out, err);
    set_chunks(flow, 0);
    restore_exact_amounts(flow);
    for (struct tutti_mix *mix = flow->mixes; mix < flow->mixes + flow->count; mix++)
        for (int i = 0; i < mix->count; i++)
            mix->columns[i]->exact_amount = 0;
    return status;
}
