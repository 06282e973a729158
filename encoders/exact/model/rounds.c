/* The bandwidth constraints: a variable for the rounds of each step, the lower bounds on those, and
 * the capacity that they give each resource. */
#include "encoders/exact/counting.h"
#include "encoders/exact/model/model.h"
#include "encoders/exact/policy.h"
#include "support/array.h"
#include "support/fraction.h"
#include "support/groups.h"

/* Past this, products of rounds and coefficients would leave the integers that doubles hold. */
#define MAX_ROUNDS (INT64_C(1) << 26)

/* The largest fraction up to `rate` with a denominator of at most `max_rounds`, found in the
 * Stern-Brocot tree. It has the same floor(r * rate) for every r that can occur, in numbers small
 * enough for any solver. */
static struct tutti_fraction simplest_rate(struct tutti_fraction rate, int64_t max_rounds)
{
    if (rate.denominator <= max_rounds)
        return rate;
    struct tutti_fraction below = {0, 1}, above = {1, 0};
    while (below.denominator + above.denominator <= max_rounds) {
        tutti_wide lack = rate.numerator * below.denominator - rate.denominator * below.numerator;
        tutti_wide excess = rate.denominator * above.numerator - rate.numerator * above.denominator;
        if (lack >= excess) {
            tutti_wide times = lack / excess;
            if (above.denominator)
                times = TUTTI_MIN(times, (max_rounds - below.denominator) / above.denominator);
            below.numerator += times * above.numerator;
            below.denominator += times * above.denominator;
        } else {
            tutti_wide times = (excess - 1) / lack;
            above.numerator += times * below.numerator;
            above.denominator += times * below.denominator;
        }
    }
    return below;
}

static void add_window(struct tutti_formula *formula, const int *rounds, int first, int end,
                       int64_t least)
{
    for (int step = first; step < end; step++)
        tutti_formula_add(formula, 1, rounds[step]);
    tutti_formula_at_least(formula, least);
}

/* Spare rounds do no harm, so the steps' rounds add up to exactly the task's. Rounding down can
 * make one long step carry more than two short ones, and in that case the last steps may have no
 * rounds. */
static void add_round_variables(struct tutti_model *model, int *rounds, int64_t *max_rounds)
{
    const struct tutti_task *task = model->task;
    struct tutti_formula *formula = &model->formula;
    int needed = task->splittable ? task->steps : TUTTI_MIN(task->least_steps, task->steps);
    *max_rounds = task->rounds - (needed - 1);
    for (int step = 0; step < task->steps; step++) {
        rounds[step] = tutti_formula_add_variable(
            formula, step < needed, *max_rounds - (step >= needed), TUTTI_ROLE_ROUNDS);
        if (step > needed && *max_rounds <= TUTTI_EXACT_MAX_ROUNDS_TO_ORDER) {
            tutti_formula_add(formula, 1, rounds[step]);
            tutti_formula_add(formula, -*max_rounds, rounds[step - 1]);
            tutti_formula_at_most(formula, 0);
        }
    }
    for (int step = 0; step < task->steps; step++)
        tutti_formula_add(formula, 1, rounds[step]);
    tutti_formula_equal(formula, task->rounds);

    add_window(formula, rounds, 0, task->steps, task->cut_rounds);
    for (int delay = 0; delay < task->least_steps; delay++) {
        add_window(formula, rounds, delay, task->steps, task->arrivals[delay].rounds);
        add_window(formula, rounds, 0, task->steps - delay, task->departures[delay].rounds);
    }
}

static void add_plain_round_variables(struct tutti_model *model, int *rounds, int64_t *max_rounds)
{
    const struct tutti_task *task = model->task;
    *max_rounds = task->rounds;
    for (int step = 0; step < task->steps; step++) {
        model->formula.step = step;
        rounds[step] =
            tutti_formula_add_variable(&model->formula, 0, task->rounds, TUTTI_ROLE_ROUNDS);
        tutti_formula_add(&model->formula, 1, rounds[step]);
    }
    tutti_formula_at_most(&model->formula, task->rounds);
}

/* The routes that load each resource, listed once for each time that they do. */
struct users {
    int *start, *routes;
};

static void list_users(struct tutti_model *model, struct users *users)
{
    const struct tutti_task *task = model->task;
    const struct tutti_route *routes = task->routes->routes;
    int resources = tutti_resource_count(task->routes->topology);
    users->start = tutti_formula_table(&model->formula, resources + 1);
    if (!users->start)
        return;
    for (int i = 0; i < task->routes->count; i++)
        for (int j = 0; j < routes[i].resource_count; j++)
            users->start[task->resource_orbits[routes[i].resources[j]].resource + 1]++;
    users->routes =
        tutti_formula_table(&model->formula, tutti_groups_open(users->start, resources));
    for (int i = 0; users->routes && i < task->routes->count; i++)
        for (int j = 0; j < routes[i].resource_count; j++) {
            int resource = task->resource_orbits[routes[i].resources[j]].resource;
            users->routes[tutti_groups_place(users->start, resource)] = i;
        }
}

/* The terms q * load - p * r, for a rate of p / q chunks, or units of weight, a round. */
static void add_excess(struct tutti_model *model, const struct users *users, int resource, int step,
                       int rounds, struct tutti_fraction rate)
{
    int64_t multiplicity =
        model->task->resource_orbits[resource].multiplicity * (int64_t)rate.denominator;
    for (int commodity = 0; commodity < model->commodities; commodity++) {
        int64_t weight = model->first_demands ? tutti_model_demand(model, commodity)->weight : 1;
        for (int i = users->start[resource]; i < users->start[resource + 1]; i++)
            tutti_formula_add(&model->formula, multiplicity * weight,
                              tutti_model_sends(model, commodity, step)[users->routes[i]]);
    }
    tutti_formula_add(&model->formula, -(int64_t)rate.numerator, rounds);
}

/* For an integer load, load <= floor(r * p / q) is the same as q * load <= p * r. If the links into
 * a node have little spare capacity, each must also be nearly full in every step. That is implied,
 * but clause learning does not discover it. */
static void add_capacity(struct tutti_model *model, const struct users *users, int resource,
                         const int *rounds, int64_t max_rounds)
{
    const struct tutti_task *task = model->task;
    const struct tutti_topology *topology = task->routes->topology;
    struct tutti_fraction rate =
        simplest_rate(tutti_fraction_of((tutti_wide)tutti_resource_kb_per_s(topology, resource) *
                                            task->round_weight,
                                        topology->unit_kb_per_s),
                      max_rounds);
    tutti_wide most_load = (tutti_wide)task->resource_orbits[resource].multiplicity *
                           task->chunk_count * task->round_weight *
                           (users->start[resource + 1] - users->start[resource]);
    if (rate.numerator > most_load * rate.denominator)
        rate = (struct tutti_fraction){most_load, 1};
    if (model->formula.is_weighted && most_load * rate.denominator > INT64_MAX / 2) {
        model->formula.too_large = true;
        return;
    }
    int64_t spare = INT64_MAX;
    if (!model->is_plain && resource < topology->link_count &&
        task->incoming[topology->links[resource].to])
        spare = tutti_task_spare_capacity(task, topology->links[resource].to);
    for (int step = 0; step < task->steps; step++) {
        add_excess(model, users, resource, step, rounds[step], rate);
        tutti_formula_at_most(&model->formula, 0);
        if (spare < 0 || spare > TUTTI_EXACT_MAX_SPARE_CAPACITY)
            continue;
        add_excess(model, users, resource, step, rounds[step], rate);
        tutti_formula_at_least(&model->formula, 1 - (spare + 1) * (int64_t)rate.denominator);
    }
}

void tutti_model_add_rounds(struct tutti_model *model)
{
    const struct tutti_task *task = model->task;
    struct users users = {0};
    int64_t max_rounds = 0;
    model->formula.too_large |= task->rounds > MAX_ROUNDS;
    int *rounds = tutti_formula_table(&model->formula, task->steps);
    if (rounds)
        (model->is_plain ? add_plain_round_variables : add_round_variables)(model, rounds,
                                                                            &max_rounds);
    list_users(model, &users);
    for (int i = 0; rounds && users.routes && i < tutti_resource_count(task->routes->topology); i++)
        if (users.start[i] < users.start[i + 1] && !tutti_formula_failed(&model->formula))
            add_capacity(model, &users, i, rounds, max_rounds);
    free(rounds);
    free(users.start);
    free(users.routes);
}
