#include "synth/explain/potential.h"

#include <math.h>

#include "algorithms/search/goal.h"
#include "encoders/bounds/bounds.h"
#include "synth/policy.h"
#include "topologies/wiring.h"

/* With NVLS, NCCL passes the bound on sends between GPUs, so its switches count as aggregators. */
static enum tutti_status find_nvls_routes(const struct tutti_topology *topology,
                                          struct tutti_routes **routes, struct tutti_error *err)
{
    struct tutti_wiring wiring = tutti_wiring_begin_copy(topology, NULL, err);
    for (int node = 0; node < topology->node_count && tutti_wiring_ok(&wiring); node++)
        if (topology->nodes[node].role == TUTTI_ROLE_NVSWITCH)
            wiring.topology->nodes[node].kind = TUTTI_NODE_AGGREGATOR;
    struct tutti_topology *copy;
    TUTTI_TRY(tutti_wiring_end(&wiring, &copy));
    enum tutti_status status = tutti_routes_create(copy, routes, err);
    tutti_topology_release(copy);
    return status;
}

static enum tutti_status find_bound(struct tutti_potential *potential, struct tutti_problem problem,
                                    const struct tutti_budget *budget, struct tutti_error *err)
{
    const struct tutti_topology *topology = problem.routes->topology;
    struct tutti_routes *nvls = NULL;
    if (potential->has_nvls && problem.collective == TUTTI_ALLREDUCE)
        TUTTI_TRY(find_nvls_routes(topology, &nvls, err));
    problem.routes = nvls ? nvls : problem.routes;
    struct tutti_bounds bounds = {0};
    enum tutti_status status = tutti_bounds_find(&problem, budget, &bounds, err);
    if (status == TUTTI_OK) {
        struct tutti_cost cost = tutti_cost_of_bound(
            problem.routes, problem.collective, bounds.steps.steps,
            tutti_fraction_of(bounds.cost.cost.numerator, bounds.cost.cost.denominator));
        potential->least_us = cost.latency_us;
        potential->least_us_per_byte =
            tutti_fraction_value(cost.pipelined) * cost.round_us_per_byte;
    }
    tutti_cost_bound_clear(&bounds.cost);
    tutti_routes_destroy(nvls);
    return status;
}

static enum tutti_status synthesize(struct tutti_potential *potential,
                                    const struct tutti_problem *problem,
                                    const struct tutti_budget *budget, struct tutti_error *err)
{
    struct tutti_goal goal = {TUTTI_GOAL_ALL_SIZES, .model = potential->model, .hurried = true};
    struct tutti_winners winners = {0};
    enum tutti_status status = tutti_search_sizes(problem, &goal, budget, &winners, err);
    for (size_t i = 0; status == TUTTI_OK && i < winners.count; i++)
        status =
            tutti_comparison_add(&potential->synthesized, winners.winners[i].algorithm, NULL, err);
    tutti_winners_clear(&winners);
    return status;
}

enum tutti_status tutti_potential_update(struct tutti_potential *potential,
                                         const struct tutti_expectation *expectation, int root,
                                         const struct tutti_budget *budget, struct tutti_error *err)
{
    const struct tutti_topology *topology = expectation->routes->topology;
    struct tutti_problem problem = {expectation->routes, expectation->collective, .root = root};
    bool has_host_buffers = expectation->classics.count > 0;
    if (potential->topology && tutti_topologies_are_wired_alike(potential->topology, topology) &&
        potential->collective == problem.collective && potential->root == root &&
        potential->has_nvls == expectation->nccl.has_nvls &&
        potential->has_host_buffers == has_host_buffers)
        return TUTTI_OK;
    tutti_potential_free(potential);
    *potential = (struct tutti_potential){NULL,
                                          problem.collective,
                                          root,
                                          expectation->nccl.has_nvls,
                                          has_host_buffers,
                                          .model = expectation->model};
    TUTTI_TRY(find_bound(potential, problem, budget, err));
    if (topology->rank_count <= TUTTI_EXPLAIN_MOST_SYNTHESIZED_RANKS)
        TUTTI_TRY(synthesize(potential, &problem, budget, err));
    potential->topology = tutti_topology_retain(topology);
    return TUTTI_OK;
}

void tutti_potential_free(struct tutti_potential *potential)
{
    tutti_topology_release(potential->topology);
    tutti_comparison_free(&potential->synthesized);
    *potential = (struct tutti_potential){0};
}

double tutti_potential_bound_us(const struct tutti_potential *potential, double bytes)
{
    return fmax(potential->least_us, bytes * potential->least_us_per_byte);
}

double tutti_potential_synthesized_us(const struct tutti_potential *potential, double bytes)
{
    struct tutti_comparison_best best =
        tutti_comparison_best(&potential->synthesized, TUTTI_ENTRY_FILE, &potential->model, bytes);
    return best.entry ? best.time_us : 0;
}
