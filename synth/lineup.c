#include "synth/lineup.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "algorithms/classic.h"
#include "ir/support/array.h"
#include "ir/support/text.h"
#include "ir/verify.h"

enum tutti_status tutti_lineup_add(struct tutti_lineup *lineup,
                                   const struct tutti_algorithm *algorithm, const char *path,
                                   struct tutti_error *err)
{
    struct tutti_entrant entrant = {.path = path,
                                    .kind = TUTTI_ENTRANT_FILE,
                                    .chunks = algorithm->chunks,
                                    .rounds = tutti_algorithm_rounds(algorithm)};
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &entrant.cost, err));
    if (!TUTTI_RESERVE(lineup->entrants, lineup->capacity, lineup->count + 1) ||
        !(entrant.name = strdup(algorithm->name)))
        return tutti_fail_memory(err, "comparing algorithms");
    lineup->entrants[lineup->count++] = entrant;
    return TUTTI_OK;
}

static enum tutti_status add_classic(struct tutti_lineup *lineup,
                                     const struct tutti_classic *classic,
                                     const struct tutti_problem *problem,
                                     const struct tutti_budget *budget, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    enum tutti_status status = classic->build(problem, budget, &algorithm, err);
    if (status != TUTTI_OK)
        return status == TUTTI_ERR_UNSUPPORTED ? TUTTI_OK : status;
    status = tutti_algorithm_verify(algorithm, err);
    if (status == TUTTI_OK)
        status = tutti_lineup_add(lineup, algorithm, NULL, err);
    else
        tutti_error_prefix(err, "the classic '%s'", classic->name);
    tutti_algorithm_destroy(algorithm);
    if (status == TUTTI_OK)
        lineup->entrants[lineup->count - 1].kind = classic->is_ring ? TUTTI_ENTRANT_RING
                                                   : classic->aggregates
                                                       ? TUTTI_ENTRANT_IN_NETWORK
                                                       : TUTTI_ENTRANT_POINT_TO_POINT;
    return status;
}

static struct tutti_cost cost_of_bounds(const struct tutti_problem *problem,
                                        const struct tutti_bounds *bounds)
{
    const struct tutti_routes *routes = problem->routes;
    double quickest_us = routes->count ? INFINITY : 0;
    for (int i = 0; i < routes->count; i++)
        quickest_us =
            fmin(quickest_us, tutti_route_latency_us(routes->topology, &routes->routes[i]));
    struct tutti_fraction cost =
        tutti_fraction_of(bounds->cost.cost.numerator, bounds->cost.cost.denominator);
    return (struct tutti_cost){
        .steps = bounds->steps.steps,
        .stepwise = cost,
        .pipelined = cost,
        .latency_us = bounds->steps.steps * quickest_us,
        .round_us_per_byte = tutti_cost_round_us_per_byte(routes->topology, problem->collective),
    };
}

enum tutti_status tutti_lineup_add_baselines(struct tutti_lineup *lineup,
                                             const struct tutti_problem *problem,
                                             const struct tutti_bounds *bounds,
                                             const struct tutti_budget *budget,
                                             struct tutti_error *err)
{
    for (const struct tutti_classic *const *classic = tutti_classics; *classic; classic++) {
        if (budget->progress)
            budget->progress((*classic)->summary);
        TUTTI_TRY(add_classic(lineup, *classic, problem, budget, err));
    }
    lineup->bound = cost_of_bounds(problem, bounds);
    return TUTTI_OK;
}

void tutti_lineup_free(struct tutti_lineup *lineup)
{
    for (size_t i = 0; i < lineup->count; i++)
        free(lineup->entrants[i].name);
    free(lineup->entrants);
    *lineup = (struct tutti_lineup){0};
}

struct tutti_winner tutti_lineup_best(const struct tutti_lineup *lineup, unsigned kinds,
                                      const struct tutti_cost_model *model, double message_bytes)
{
    struct tutti_winner best = {NULL, INFINITY};
    for (size_t i = 0; i < lineup->count; i++) {
        const struct tutti_entrant *entrant = &lineup->entrants[i];
        double time_us = tutti_cost_predict_us(&entrant->cost, model, message_bytes);
        if ((entrant->kind & kinds) && time_us < best.time_us * (1 - 1e-12))
            best = (struct tutti_winner){entrant, time_us};
    }
    return best;
}

bool tutti_lineup_is_on_frontier(const struct tutti_lineup *lineup,
                                 const struct tutti_entrant *entrant)
{
    for (size_t i = 0; i < lineup->count; i++) {
        const struct tutti_entrant *rival = &lineup->entrants[i];
        int steps = rival->cost.steps - entrant->cost.steps;
        int cost = tutti_fraction_compare(rival->cost.stepwise, entrant->cost.stepwise);
        if (rival->kind == TUTTI_ENTRANT_FILE && steps <= 0 && cost <= 0 && (steps || cost))
            return false;
    }
    return entrant->kind == TUTTI_ENTRANT_FILE;
}

static void print_row(const char *name, const char *sizes, const struct tutti_cost *cost)
{
    printf("  %-18s %10s %10s %10s %9.4g  %s", sizes, tutti_fraction_format(cost->stepwise).text,
           tutti_fraction_format(cost->pipelined).text, tutti_time_format(cost->latency_us).text,
           tutti_cost_gb_per_s(cost), name);
}

void tutti_lineup_print(const struct tutti_lineup *lineup)
{
    printf("  %-18s %10s %10s %10s %9s  %s\n", "(C,S,R)", "stepwise", "pipelined", "latency",
           "GB/s", "algorithm");
    char sizes[64];
    for (size_t i = 0; i < lineup->count; i++) {
        const struct tutti_entrant *entrant = &lineup->entrants[i];
        snprintf(sizes, sizeof sizes, "(%d,%d,%" PRId64 ")", entrant->chunks, entrant->cost.steps,
                 entrant->rounds);
        print_row(entrant->name, sizes, &entrant->cost);
        puts(tutti_lineup_is_on_frontier(lineup, entrant) ? " *" : "");
    }
    if (lineup->bound.steps) {
        snprintf(sizes, sizeof sizes, "S >= %d", lineup->bound.steps);
        print_row("lower bound\n", sizes, &lineup->bound);
    }
}
