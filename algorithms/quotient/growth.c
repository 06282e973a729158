#include "algorithms/quotient/growth.h"

#include <math.h>

#include "algorithms/common/price.h"
#include "support/array.h"

#define ROUNDS_BETWEEN_CLOCKS 256

enum tutti_status tutti_growth_init(struct tutti_growth *growth, struct tutti_growth_task task,
                                    struct tutti_error *err)
{
    const struct tutti_orbit_graph *quotient =
        (task.arcs[0] ? task.arcs[0] : task.arcs[1])->quotient;
    const struct tutti_shifts *shifts = quotient->shifts;
    int trees = task.chunks * tutti_growth_trees(quotient, task.collective);
    *growth = (struct tutti_growth){
        .task = task,
        .quotient = quotient,
        .trees = tutti_array_create(trees, sizeof *growth->trees),
        .loads = tutti_array_create(shifts->orbit_count, sizeof *growth->loads),
    };
    bool has_memory = growth->trees && growth->loads;
    for (int i = 0; i < 2; i++) {
        growth->prices[i] =
            tutti_array_create(task.arcs[i] ? task.arcs[i]->class_count : 0, sizeof(double));
        has_memory &= growth->prices[i] != NULL;
    }
    while (has_memory && growth->tree_count < trees) {
        bool reduces = task.arcs[1] && (!task.arcs[0] || growth->tree_count < task.chunks);
        has_memory =
            tutti_orbit_tree_init(&growth->trees[growth->tree_count++], task.arcs[reduces]);
    }
    if (!has_memory)
        return tutti_fail_memory(err, "growing trees");
    double rounds =
        task.bound * (double)tutti_growth_chunks(quotient, task.collective, task.chunks);
    for (int orbit = 0; orbit < shifts->orbit_count; orbit++)
        growth->loads[orbit] = (struct tutti_orbit_load){
            .share_per_chunk = 1 / (rounds * tutti_resource_rate(quotient->topology,
                                                                 shifts->orbits[orbit].resource)),
            .weight = 1,
        };
    return TUTTI_OK;
}

void tutti_growth_free(struct tutti_growth *growth)
{
    for (int i = 0; i < growth->tree_count; i++)
        tutti_orbit_tree_free(&growth->trees[i]);
    free(growth->trees);
    free(growth->loads);
    free(growth->prices[0]);
    free(growth->prices[1]);
}

static double highest_share(const struct tutti_growth *growth)
{
    double highest = 0;
    for (int orbit = 0; orbit < growth->quotient->shifts->orbit_count; orbit++)
        highest =
            TUTTI_MAX(highest, growth->loads[orbit].chunks * growth->loads[orbit].share_per_chunk);
    return highest;
}

/* About exp(-x), by arithmetic that gives the same bits on every machine. */
static double decay(double x)
{
    double root = 1 / (1 + x / 4);
    return root * root * root * root;
}

/* Every holder is entered once, so only the differences between the ways into it matter. */
static void price_classes(const struct tutti_growth *growth, const struct tutti_orbit_arcs *arcs,
                          double *prices)
{
    double least[TUTTI_QUOTIENT_MAX_ORBITS];
    for (int orbit = 0; orbit < growth->quotient->orbit_count; orbit++)
        least[orbit] = INFINITY;
    for (int i = 0; i < arcs->class_count; i++) {
        const struct tutti_arc_class *class = &arcs->classes[i];
        const struct tutti_orbit_use *uses = arcs->uses + class->first_use;
        double price = 0;
        for (int j = 0; j < class->use_count; j++) {
            const struct tutti_orbit_load *load = &growth->loads[uses[j].orbit];
            price += load->present_weight * load->share_per_chunk * uses[j].chunks;
        }
        prices[i] = price;
        least[class->to] = TUTTI_MIN(least[class->to], price);
    }
    for (int i = 0; i < arcs->class_count; i++)
        prices[i] -= least[arcs->classes[i].to];
}

static void renew_prices(struct tutti_growth *growth, double steepness)
{
    double highest = highest_share(growth), total = 0;
    for (int orbit = 0; orbit < growth->quotient->shifts->orbit_count; orbit++) {
        struct tutti_orbit_load *load = &growth->loads[orbit];
        double share = load->chunks * load->share_per_chunk;
        load->present_weight = load->weight * decay(steepness * (highest - share));
        total += load->present_weight * (highest > 0 ? share / highest : 1);
    }
    growth->send_price = total / growth->tree_count / growth->quotient->topology->rank_count;
    for (int i = 0; i < 2; i++)
        if (growth->task.arcs[i])
            price_classes(growth, growth->task.arcs[i], growth->prices[i]);
}

static void keep_weights(struct tutti_growth *growth)
{
    int count = growth->quotient->shifts->orbit_count;
    double highest = 0;
    for (int orbit = 0; orbit < count; orbit++)
        highest = TUTTI_MAX(highest, growth->loads[orbit].present_weight);
    for (int orbit = 0; orbit < count; orbit++)
        growth->loads[orbit].weight =
            TUTTI_MAX(growth->loads[orbit].present_weight / highest, TUTTI_QUOTIENT_LEAST_WEIGHT);
}

static void add_load(struct tutti_growth *growth, const struct tutti_orbit_arcs *arcs, int class,
                     int times)
{
    const struct tutti_orbit_use *uses = arcs->uses + arcs->classes[class].first_use;
    for (int i = 0; i < arcs->classes[class].use_count; i++)
        growth->loads[uses[i].orbit].chunks += (double)times * uses[i].chunks;
}

/* In an alltoall each rank has its own chunk, which loads its whole path. */
static void load_last_branch(struct tutti_growth *growth, struct tutti_orbit_tree *tree)
{
    const struct tutti_branch *branch = &tree->branches[tree->count - 1];
    const struct tutti_orbit_graph *quotient = growth->quotient;
    if (growth->task.collective != TUTTI_ALLTOALL)
        add_load(growth, tree->arcs, branch->class, 1);
    else if (quotient->orbits[quotient->holders[branch->holder].orbit].kind == TUTTI_NODE_RANK)
        for (; branch > tree->branches; branch = &tree->branches[branch->parent], tree->visits++)
            add_load(growth, tree->arcs, branch->class, 1);
}

/* Leaves out the relays and aggregators that lead to no rank. */
static void measure(struct tutti_growth *growth)
{
    int deepest[2] = {0, 0};
    for (struct tutti_orbit_tree *tree = growth->trees; tree < growth->trees + growth->tree_count;
         tree++) {
        int *depth = &deepest[tree->arcs->is_reduction];
        tutti_orbit_tree_count_ranks(tree);
        for (const struct tutti_branch *branch = tree->branches + 1;
             branch < tree->branches + tree->count; branch++)
            if (branch->ranks > 0)
                *depth = TUTTI_MAX(*depth, branch->depth);
            else if (growth->task.collective != TUTTI_ALLTOALL)
                add_load(growth, tree->arcs, branch->class, -1);
    }
    growth->steps = deepest[0] + deepest[1];
    growth->cost = highest_share(growth) * growth->task.bound;
}

/* An allreduce may root its chunks anywhere. */
static bool restart(struct tutti_growth *growth)
{
    const struct tutti_orbit_graph *quotient = growth->quotient;
    const struct tutti_shifts *shifts = quotient->shifts;
    int chunks = growth->task.chunks;
    growth->cost = INFINITY;
    growth->effort = growth->sends = 0;
    for (int orbit = 0; orbit < shifts->orbit_count; orbit++)
        growth->loads[orbit].chunks = 0;
    for (int i = 0; i < growth->tree_count; i++) {
        int leader = shifts->leaders[growth->task.collective == TUTTI_ALLREDUCE
                                         ? i % chunks % shifts->rank_orbit_count
                                         : i / chunks];
        int holder = quotient->node_holders[quotient->topology->rank_nodes[leader]];
        if (!tutti_orbit_tree_restart(&growth->trees[i], quotient->holders[holder].orbit,
                                      growth->task.keeps_to_ranks))
            return false;
    }
    return true;
}

static int64_t pricing_visits(const struct tutti_growth *growth)
{
    int64_t visits = 2 * (int64_t)growth->quotient->shifts->orbit_count;
    for (int i = 0; i < 2; i++)
        visits += growth->task.arcs[i] ? growth->task.arcs[i]->use_count : 0;
    return visits;
}

/* Adds one arc to each tree that still lacks a rank. Returns how many it added, or TUTTI_NONE if a
 * tree has no way out. */
static int grow_each(struct tutti_growth *growth, struct tutti_growth_prices prices,
                     bool *has_memory)
{
    int64_t visits = pricing_visits(growth);
    int64_t period = 1 + visits * growth->tree_count * growth->quotient->holder_count /
                             TUTTI_QUOTIENT_PRICING_VISITS;
    int added = 0;
    for (struct tutti_orbit_tree *tree = growth->trees; tree < growth->trees + growth->tree_count;
         tree++) {
        if (tree->missing_ranks == 0)
            continue;
        if (growth->sends++ % period == 0) {
            renew_prices(growth, prices.steepness);
            growth->effort += visits * TUTTI_EFFORT_PER_VISIT / 4;
        }
        int class = tutti_orbit_tree_choose(tree, growth->prices[tree->arcs->is_reduction],
                                            prices.step * growth->send_price);
        if (class == TUTTI_NONE || !(*has_memory = tutti_orbit_tree_extend(tree, class)))
            return TUTTI_NONE;
        load_last_branch(growth, tree);
        growth->effort += (tree->visits + 10) * TUTTI_EFFORT_PER_VISIT;
        tree->visits = 0;
        added++;
    }
    return added;
}

enum tutti_status tutti_growth_pass(struct tutti_growth *growth, struct tutti_growth_prices prices,
                                    int64_t effort, const struct tutti_budget *budget,
                                    struct tutti_error *err)
{
    bool has_memory = restart(growth);
    int added = has_memory ? 1 : TUTTI_NONE;
    for (int round = 1; added > 0 && growth->effort < effort; round++)
        added = round % ROUNDS_BETWEEN_CLOCKS == 0 && tutti_budget_spent(budget)
                    ? TUTTI_NONE
                    : grow_each(growth, prices, &has_memory);
    if (added == 0) {
        measure(growth);
        renew_prices(growth, prices.steepness);
        keep_weights(growth);
    }
    return has_memory ? TUTTI_OK : tutti_fail_memory(err, "growing trees");
}
