#include "encoders/certificates/certify.h"

#include <stdio.h>

#include "encoders/bounds/bounds.h"
#include "encoders/certificates/check.h"
#include "encoders/certificates/prices.h"
#include "encoders/exact/policy.h"
#include "encoders/exact/task.h"
#include "encoders/policy.h"
#include "ir/blocks_json.h"
#include "ir/json.h"
#include "support/array.h"
#include "support/json.h"

struct certifier {
    struct tutti_instance instance;
    const struct tutti_budget *budget;
    struct tutti_certificate_allowance allowance;
    bool is_refuted;
    json_t *refutation; /* NULL, although it is refuted, if memory ran out */
};

static void begin(struct certifier *certifier, const char *method)
{
    const struct tutti_instance *instance = &certifier->instance;
    certifier->is_refuted = true;
    certifier->refutation =
        json_pack("{sisisIss}", "chunks", instance->chunks, "steps", instance->steps, "rounds",
                  (json_int_t)instance->rounds, "by", method);
}

static enum tutti_status by_distance(struct certifier *certifier, struct tutti_error *err)
{
    struct tutti_step_bound bound;
    TUTTI_TRY(tutti_bound_steps(&certifier->instance.problem, &bound, err));
    if (bound.steps > TUTTI_MIN(certifier->instance.steps, certifier->instance.rounds)) {
        begin(certifier, "distance");
        tutti_json_merge(&certifier->refutation,
                         json_pack("{sisi}", "from", bound.from, "to", bound.to));
    }
    return TUTTI_OK;
}

static bool exceeds(const struct tutti_cost_bound *bound, const struct tutti_instance *instance)
{
    return tutti_rounds_at(bound->cost, instance->chunks) > instance->rounds;
}

static enum tutti_status by_cost(struct certifier *certifier, struct tutti_error *err)
{
    const struct tutti_problem *problem = &certifier->instance.problem;
    struct tutti_cost_bound bound;
    TUTTI_TRY(tutti_bound_cut(problem, certifier->budget, &bound, err));
    enum tutti_status status = TUTTI_OK;
    if (!exceeds(&bound, &certifier->instance))
        status = tutti_bound_tighten(
            problem, certifier->budget,
            TUTTI_MIN(certifier->allowance.effort, TUTTI_EXACT_MAX_LP_EFFORT), NULL, &bound, err);
    if (status == TUTTI_OK && exceeds(&bound, &certifier->instance)) {
        begin(certifier, "cost");
        tutti_json_set(&certifier->refutation, "cost_bound",
                       tutti_cost_bound_to_json(&bound, problem->routes->topology));
    }
    tutti_cost_bound_clear(&bound);
    return status;
}

static void write_count(struct certifier *certifier, const struct tutti_task *task, bool enter,
                        int delay)
{
    const struct tutti_counting_bound *bound =
        enter ? &task->arrivals[delay] : &task->departures[delay];
    const struct tutti_topology *named = certifier->instance.problem.routes->topology;
    const struct tutti_topology *topology = task->routes->topology;
    const int *start = enter ? topology->in_start : topology->out_start;
    const int *links = enter ? topology->in_links : topology->out_links;
    json_t *over = json_array();
    if (bound->resource != TUTTI_NONE)
        tutti_json_append(&over, tutti_resource_to_json(named, bound->resource));
    for (int at = start[bound->node]; bound->resource == TUTTI_NONE && at < start[bound->node + 1];
         at++)
        if (task->in_use[links[at]])
            tutti_json_append(&over, tutti_resource_to_json(named, links[at]));
    begin(certifier, "counting");
    tutti_json_merge(&certifier->refutation, json_pack("{sisiso}", enter ? "enter" : "leave",
                                                       bound->node, "delay", delay, "over", over));
}

/* Takes the violated bound from the engines' own counts. Also gives the rank whose broadcast they
 * count for an allreduce. */
static enum tutti_status by_counting(struct certifier *certifier, int *broadcast_from,
                                     struct tutti_error *err)
{
    struct tutti_task task;
    enum tutti_status status = tutti_task_of_instance(&certifier->instance, &task, err);
    if (status == TUTTI_OK && task.kind == TUTTI_TASK_ALLREDUCE)
        *broadcast_from = tutti_task_node(&task, task.demands[0].source)->rank;
    for (int delay = 0; status == TUTTI_OK && !certifier->is_refuted && delay < task.least_steps;
         delay++) {
        bool enter = delay + task.arrivals[delay].rounds > certifier->instance.rounds;
        if (enter || delay + task.departures[delay].rounds > certifier->instance.rounds)
            write_count(certifier, &task, enter, delay);
    }
    tutti_task_release(&task);
    return status;
}

static enum tutti_status by_timed_flows(struct certifier *certifier, int broadcast_from,
                                        struct tutti_error *err)
{
    struct tutti_copies copies;
    json_t *prices = NULL;
    enum tutti_status status =
        tutti_copies_init(&copies, &certifier->instance, broadcast_from, err);
    if (status == TUTTI_OK)
        status = tutti_prices_find(&copies, certifier->instance.problem.routes->topology,
                                   certifier->budget, &certifier->allowance, &prices, err);
    if (prices) {
        begin(certifier, "timed-flow");
        tutti_json_set(&certifier->refutation, "prices", prices);
    }
    tutti_copies_release(&copies);
    return status;
}

/* Tries the methods in the order in which the engines do. `tries_bounds` is false where the bounds
 * on steps and cost are known not to help. */
static enum tutti_status refute(struct certifier *certifier, bool tries_bounds,
                                struct tutti_error *err)
{
    const struct tutti_instance *instance = &certifier->instance;
    bool is_affordable =
        !instance->problem.list && tutti_task_effort(instance) <= certifier->allowance.effort;
    int from = TUTTI_NONE;
    certifier->is_refuted = false;
    certifier->refutation = NULL;
    if (tries_bounds)
        TUTTI_TRY(by_distance(certifier, err));
    if (!certifier->is_refuted && is_affordable)
        TUTTI_TRY(by_counting(certifier, &from, err));
    if (!certifier->is_refuted && tries_bounds) {
        TUTTI_TRY(by_cost(certifier, err));
        from = certifier->is_refuted ? TUTTI_NONE : from;
    }
    if (!certifier->is_refuted && is_affordable) {
        from = TUTTI_MIN(instance->steps, instance->rounds) > 1 ? from : TUTTI_NONE;
        TUTTI_TRY(by_timed_flows(certifier, from, err));
    }
    if (certifier->is_refuted && from != TUTTI_NONE)
        tutti_json_set(&certifier->refutation, "broadcast_from", json_integer(from));
    return certifier->is_refuted && !certifier->refutation
               ? tutti_fail_memory(err, "writing a certificate")
               : TUTTI_OK;
}

/* A certificate that fails its check is our own fault. */
static enum tutti_status blame_certifier(enum tutti_status status, struct tutti_error *err)
{
    if (status != TUTTI_ERR_INVALID && status != TUTTI_ERR_INPUT)
        return status;
    tutti_error_prefix(err, "a wrong certificate was made");
    return TUTTI_ERR_INTERNAL;
}

enum tutti_status tutti_certify_instance(const struct tutti_instance *instance,
                                         const struct tutti_budget *budget, int64_t effort,
                                         json_t **out, struct tutti_error *err)
{
    const struct tutti_problem *problem = &instance->problem;
    struct certifier certifier = {.instance = *instance,
                                  .budget = budget,
                                  .allowance = {effort, TUTTI_CERTIFICATE_MAX_ENTRIES}};
    *out = NULL;
    TUTTI_TRY(refute(&certifier, true, err));
    if (!certifier.is_refuted)
        return TUTTI_OK;
    json_t *topology = NULL;
    json_t *document =
        json_pack("{sssisssi}", "format", TUTTI_CERTIFICATE_FORMAT, "version", TUTTI_FORMAT_VERSION,
                  "collective", tutti_collective_name(problem->collective), "root", problem->root);
    if (problem->list) {
        tutti_json_set(&document, "version", json_integer(TUTTI_CERTIFICATE_VERSION));
        tutti_json_set(&document, "collective", tutti_block_list_to_json(problem->list));
    }
    tutti_json_merge(&document, certifier.refutation);
    tutti_topology_to_json(problem->routes->topology, &topology, NULL);
    tutti_json_set(&document, "topology", topology);
    if (!document)
        return tutti_fail_memory(err, "writing a certificate");
    struct tutti_certified certified;
    enum tutti_status status = tutti_certificate_check(document, &certified, err);
    tutti_certified_clear(&certified);
    if (status == TUTTI_OK)
        *out = document;
    else
        json_decref(document);
    return blame_certifier(status, err);
}

/* Of the rivals that may take the same rounds, refuting the one of fewest chunks refutes all. */
static struct tutti_instance easiest_rival(const struct tutti_algorithm *algorithm,
                                           struct tutti_instance rival)
{
    tutti_wide scaled = (tutti_wide)rival.rounds * algorithm->chunks;
    bool may_tie = rival.steps < algorithm->step_count;
    rival.chunks = (int)((scaled - may_tie) / tutti_algorithm_rounds(algorithm)) + 1;
    return rival;
}

/* *out is NULL unless every rival is refuted. */
static enum tutti_status refute_rivals(struct certifier *certifier,
                                       const struct tutti_algorithm *algorithm, json_t **out,
                                       struct tutti_error *err)
{
    struct tutti_instance rival = certifier->instance, *refuted = NULL;
    size_t count = 0, capacity = 0;
    enum tutti_status status = TUTTI_OK;
    *out = json_array();
    certifier->is_refuted = true;
    while (status == TUTTI_OK && certifier->is_refuted &&
           tutti_find_open_rival(algorithm, refuted, count, &rival)) {
        certifier->instance = easiest_rival(algorithm, rival);
        status = refute(certifier, false, err);
        if (certifier->refutation)
            tutti_json_append(out, certifier->refutation);
        if (*out && TUTTI_RESERVE(refuted, capacity, count + 1))
            refuted[count++] = certifier->instance;
        else
            status = tutti_fail_memory(err, "writing a certificate");
    }
    free(refuted);
    if (status != TUTTI_OK || !certifier->is_refuted) {
        json_decref(*out);
        *out = NULL;
    }
    return status;
}

enum tutti_status tutti_certify_pareto(const struct tutti_problem *problem,
                                       struct tutti_algorithm *algorithm,
                                       const struct tutti_budget *budget, int64_t effort,
                                       struct tutti_error *err)
{
    struct tutti_claims *claims = algorithm->claims;
    struct tutti_solver_proof *proof = &claims->solver_proofs[TUTTI_OPTIMUM_PARETO];
    struct certifier certifier = {.instance = {*problem, .chunks = proof->max_chunks},
                                  .budget = budget,
                                  .allowance = {effort, TUTTI_CERTIFICATE_MAX_FRONTIER_ENTRIES}};
    TUTTI_TRY(refute_rivals(&certifier, algorithm, &claims->refutations, err));
    if (claims->refutations)
        snprintf(proof->by, sizeof proof->by, TUTTI_BY_CERTIFICATE);
    return blame_certifier(tutti_certificate_check_claims(algorithm, err), err);
}
