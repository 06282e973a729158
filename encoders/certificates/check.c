#include "encoders/certificates/check.h"

#include <inttypes.h>
#include <string.h>

#include "algorithms/bounds/bounds.h"
#include "ir/blocks_json.h"
#include "ir/json.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/json.h"

#define invalid(err, ...) tutti_fail(err, TUTTI_ERR_INVALID, __VA_ARGS__)

static enum tutti_status check_distance(const struct tutti_instance *instance, const json_t *json,
                                        struct tutti_error *err)
{
    struct tutti_bound_subject subject = tutti_problem_subject(&instance->problem);
    struct tutti_step_bound bound = {(int)TUTTI_MIN(instance->steps, instance->rounds) + 1, 0, 0};
    int last = subject.topology->rank_count - 1;
    TUTTI_TRY(tutti_json_get_int(json, "from", TUTTI_REQUIRED, 0, last, &bound.from, err));
    TUTTI_TRY(tutti_json_get_int(json, "to", TUTTI_REQUIRED, 0, last, &bound.to, err));
    return tutti_step_bound_check(&bound, &subject, err);
}

static enum tutti_status check_cost(const struct tutti_instance *instance, const json_t *json,
                                    struct tutti_error *err)
{
    struct tutti_bound_subject subject = tutti_problem_subject(&instance->problem);
    struct tutti_cost_bound bound = {0};
    struct tutti_fraction cost, allowed = tutti_fraction_of(instance->rounds, instance->chunks);
    enum tutti_status status = tutti_cost_bound_from_json(json_object_get(json, "cost_bound"),
                                                          subject.topology, "", &bound, err);
    if (status == TUTTI_OK)
        status = tutti_cost_bound_evaluate(&bound, &subject, &cost, err);
    if (status == TUTTI_OK && tutti_fraction_compare(cost, bound.cost) != 0)
        status = invalid(err, "its witness proves a cost of %s, not %s",
                         tutti_fraction_format(cost).text, tutti_fraction_format(bound.cost).text);
    if (status == TUTTI_OK && tutti_fraction_compare(cost, allowed) <= 0)
        status = invalid(err, "a cost of at least %s allows R/C = %s",
                         tutti_fraction_format(cost).text, tutti_fraction_format(allowed).text);
    tutti_cost_bound_clear(&bound);
    return status;
}

/* The chunks that must enter or leave a node, and travel more than `delay` sends in all. */
static int64_t count_far_chunks(const struct tutti_copies *copies, int node, bool enter, int delay)
{
    int64_t blocks = 0;
    for (int other = 0; other < copies->nodes; other++) {
        int source = enter ? other : node, sink = enter ? node : other;
        blocks += tutti_copies_start_at(copies, source) &&
                  tutti_copies_is_sink(copies, source, sink) &&
                  tutti_copies_distance(copies, source, sink) > delay;
    }
    return copies->chunks * (!enter && tutti_copies_multicast(copies) ? blocks > 0 : blocks);
}

static bool has_way_around(const struct tutti_routes *routes, int node, bool enter,
                           const bool *is_listed)
{
    const int *start = enter ? routes->in_start : routes->out_start;
    for (int at = start[node]; at < start[node + 1]; at++) {
        const struct tutti_route *route = &routes->routes[enter ? routes->in_routes[at] : at];
        bool crosses = false;
        for (int i = 0; i < route->resource_count; i++)
            crosses |= is_listed[route->resources[i]];
        if (!crosses)
            return true;
    }
    return false;
}

/* A chunk that travels more than `delay` sends cannot arrive in the first `delay` steps, nor leave
 * in the last, and each of those steps takes a round. */
static enum tutti_status count(const struct tutti_copies *copies,
                               const struct tutti_topology *named, const json_t *json,
                               bool *is_listed, struct tutti_error *err)
{
    bool enter = json_object_get(json, "enter") != NULL;
    int node = 0, delay = 0;
    const json_t *over = NULL;
    TUTTI_TRY(tutti_json_get_int(json, enter ? "enter" : "leave", TUTTI_REQUIRED, 0,
                                 copies->nodes - 1, &node, err));
    TUTTI_TRY(tutti_json_get_int(json, "delay", TUTTI_REQUIRED, 0, TUTTI_MAX_STEPS, &delay, err));
    TUTTI_TRY(tutti_json_get(json, "over", JSON_ARRAY, TUTTI_REQUIRED, &over, err));
    tutti_wide capacity = 0, rounds = TUTTI_MAX(copies->rounds - delay, 0);
    for (size_t i = 0; i < json_array_size(over); i++) {
        const json_t *entry = json_array_get(over, i);
        int resource = tutti_resource_from_json(named, entry, 0, json_array_size(entry));
        if (resource == TUTTI_NONE || is_listed[resource])
            return tutti_fail(err, TUTTI_ERR_INPUT, "over[%zu]: expected a further link or limit",
                              i);
        is_listed[resource] = true;
        capacity += rounds * tutti_resource_kb_per_s(named, resource) / named->unit_kb_per_s;
    }
    if (has_way_around(copies->routes, node, enter, is_listed))
        return invalid(err, "a route of node %d crosses none of the listed links and limits", node);
    int64_t chunks = count_far_chunks(copies, node, enter, delay);
    return chunks > capacity
               ? TUTTI_OK
               : invalid(err, "the listed links and limits can carry the %" PRId64 " chunks",
                         chunks);
}

static enum tutti_status check_counts(const struct tutti_copies *copies,
                                      const struct tutti_topology *named, const json_t *json,
                                      struct tutti_error *err)
{
    bool *is_listed = tutti_array_create(tutti_resource_count(named), sizeof *is_listed);
    enum tutti_status status = is_listed ? count(copies, named, json, is_listed, err)
                                         : tutti_fail_memory(err, "checking a certificate");
    free(is_listed);
    return status;
}

static enum tutti_status check_timed_flows(const struct tutti_copies *copies,
                                           const struct tutti_topology *named, const json_t *json,
                                           struct tutti_error *err)
{
    const json_t *prices = NULL;
    TUTTI_TRY(tutti_json_get(json, "prices", JSON_OBJECT, TUTTI_REQUIRED, &prices, err));
    if (!tutti_prices_fit(copies))
        return tutti_fail(err, TUTTI_ERR_INPUT, "%d steps on this topology are too many to check",
                          copies->steps);
    struct tutti_round_ranges ranges;
    enum tutti_status status = tutti_round_ranges_init(&ranges, copies, err);
    if (status == TUTTI_OK)
        status = tutti_prices_check(copies, named, prices, ranges, err);
    free(ranges.low);
    return status;
}

static const struct method {
    const char *name;
    /* It has one of the two. */
    enum tutti_status (*check)(const struct tutti_instance *instance, const json_t *json,
                               struct tutti_error *err);
    enum tutti_status (*check_copies)(const struct tutti_copies *copies,
                                      const struct tutti_topology *named, const json_t *json,
                                      struct tutti_error *err);
} methods[] = {
    {"distance", check_distance, NULL},
    {"cost", check_cost, NULL},
    {"counting", NULL, check_counts},
    {"timed-flow", NULL, check_timed_flows},
};

static enum tutti_status apply(const struct method *method, const struct tutti_instance *instance,
                               const json_t *json, struct tutti_error *err)
{
    if (method->check)
        return method->check(instance, json, err);
    if (instance->problem.list)
        return invalid(err, "only a distance or a cost can refute a list of blocks");
    const struct tutti_topology *named = instance->problem.routes->topology;
    int from = TUTTI_NONE;
    TUTTI_TRY(tutti_json_get_int(json, "broadcast_from", TUTTI_OPTIONAL, 0, named->rank_count - 1,
                                 &from, err));
    struct tutti_copies copies;
    enum tutti_status status = tutti_copies_init(&copies, instance, from, err);
    if (status == TUTTI_OK)
        status = method->check_copies(&copies, named, json, err);
    tutti_copies_release(&copies);
    return status;
}

/* `instance` has its problem, and gets the rest. */
static enum tutti_status check_refutation(const json_t *json, struct tutti_instance *instance,
                                          const char **method, struct tutti_error *err)
{
    const json_t *rounds = NULL;
    const char *by = NULL;
    TUTTI_TRY(tutti_json_get_int(json, "chunks", TUTTI_REQUIRED, 1, TUTTI_MAX_CHUNKS,
                                 &instance->chunks, err));
    TUTTI_TRY(tutti_json_get_int(json, "steps", TUTTI_REQUIRED, 1, TUTTI_MAX_STEPS,
                                 &instance->steps, err));
    TUTTI_TRY(tutti_json_get(json, "rounds", JSON_INTEGER, TUTTI_REQUIRED, &rounds, err));
    TUTTI_TRY(tutti_json_get_string(json, "by", TUTTI_REQUIRED, &by, err));
    instance->rounds = json_integer_value(rounds);
    if (instance->rounds < 1 || instance->rounds > TUTTI_MAX_ROUNDS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "'rounds' must be from 1 to %" PRId64,
                          (int64_t)TUTTI_MAX_ROUNDS);
    for (size_t i = 0; i < TUTTI_LENGTH(methods); i++) {
        if (strcmp(by, methods[i].name) != 0)
            continue;
        *method = methods[i].name;
        enum tutti_status status = apply(&methods[i], instance, json, err);
        if (status != TUTTI_OK)
            tutti_error_prefix(err, "the refutation of (C,S,R) = (%d,%d,%" PRId64 ")",
                               instance->chunks, instance->steps, instance->rounds);
        return status;
    }
    return tutti_fail(err, TUTTI_ERR_INPUT, "'by' must be distance, cost, counting or timed-flow");
}

static enum tutti_status read_routes(const json_t *document, struct tutti_routes **out,
                                     struct tutti_error *err)
{
    const json_t *wiring = NULL;
    struct tutti_topology *topology;
    TUTTI_TRY(tutti_json_get(document, "topology", JSON_OBJECT, TUTTI_REQUIRED, &wiring, err));
    enum tutti_status status = tutti_topology_from_json(wiring, false, &topology, err);
    if (status != TUTTI_OK) {
        tutti_error_prefix(err, "topology");
        return status;
    }
    status = tutti_routes_create(topology, out, err);
    tutti_topology_release(topology);
    return status;
}

void tutti_certified_clear(struct tutti_certified *certified)
{
    tutti_routes_destroy(certified->routes);
    tutti_block_list_release(certified->list);
    *certified = (struct tutti_certified){0};
}

static enum tutti_status read_collective(const json_t *document, struct tutti_certified *out,
                                         struct tutti_error *err)
{
    struct tutti_problem *problem = &out->instance.problem;
    const json_t *list = json_object_get(document, "collective");
    int ranks = out->routes->topology->rank_count;
    const char *name = NULL;
    if (json_is_object(list) && json_number_value(json_object_get(document, "version")) > 1) {
        TUTTI_TRY(tutti_block_list_from_json(list, ranks, &out->list, err));
        *problem = (struct tutti_problem){out->routes, TUTTI_CUSTOM, .list = out->list};
        return TUTTI_OK;
    }
    problem->routes = out->routes;
    TUTTI_TRY(tutti_json_get_string(document, "collective", TUTTI_REQUIRED, &name, err));
    TUTTI_TRY(tutti_collective_parse(name, &problem->collective, err));
    TUTTI_TRY(
        tutti_json_get_int(document, "root", TUTTI_OPTIONAL, 0, ranks - 1, &problem->root, err));
    return tutti_routes_check_reach(out->routes, problem->collective, problem->root, err);
}

enum tutti_status tutti_certificate_check(const json_t *document, struct tutti_certified *out,
                                          struct tutti_error *err)
{
    *out = (struct tutti_certified){0};
    TUTTI_TRY(tutti_json_check_format(document, TUTTI_CERTIFICATE_FORMAT, TUTTI_CERTIFICATE_VERSION,
                                      err));
    TUTTI_TRY(tutti_json_check_keys(document,
                                    TUTTI_KEYS("format", "version", "collective", "root",
                                               "topology", "chunks", "steps", "rounds", "by",
                                               "from", "to", "cost_bound", "enter", "leave",
                                               "delay", "over", "broadcast_from", "prices"),
                                    err));
    TUTTI_TRY(read_routes(document, &out->routes, err));
    TUTTI_TRY(read_collective(document, out, err));
    return check_refutation(document, &out->instance, &out->method, err);
}

/* An algorithm of C chunks in R rounds gives one of up to kC chunks in kR rounds, and has at most R
 * steps that send anything. */
static bool implies(const struct tutti_instance *refuted, const struct tutti_instance *rival)
{
    tutti_wide factor = (refuted->chunks - 1) / rival->chunks + 1;
    return factor * rival->rounds <= refuted->rounds &&
           TUTTI_MIN(rival->steps, rival->rounds) <= refuted->steps;
}

bool tutti_find_open_rival(const struct tutti_algorithm *algorithm,
                           const struct tutti_instance *refuted, size_t refuted_count,
                           struct tutti_instance *rival)
{
    const struct tutti_bounds *bounds = &algorithm->claims->bounds;
    tutti_wide rounds = tutti_algorithm_rounds(algorithm);
    for (; rival->chunks > 0; rival->chunks--) {
        /* With as many steps a rival must cost less; with fewer, no more. */
        for (int fewer = 0; fewer <= 1; fewer++) {
            tutti_wide most = (rounds * rival->chunks - !fewer) / algorithm->chunks;
            rival->steps = algorithm->step_count - fewer;
            rival->rounds = (int64_t)TUTTI_MIN(most, INT64_MAX);
            bool is_open = TUTTI_MIN(rival->steps, most) >= bounds->steps.steps &&
                           tutti_fraction_compare(tutti_fraction_of(most, rival->chunks),
                                                  bounds->cost.cost) >= 0;
            for (size_t i = 0; is_open && i < refuted_count; i++)
                is_open = !implies(&refuted[i], rival);
            if (is_open)
                return true;
        }
    }
    return false;
}

static enum tutti_status check_rivals(const struct tutti_algorithm *algorithm,
                                      const struct tutti_routes *routes,
                                      struct tutti_instance *refuted, struct tutti_error *err)
{
    const struct tutti_claims *claims = algorithm->claims;
    size_t refuted_count = json_array_size(claims->refutations);
    if (algorithm->list)
        return invalid(err, "they prove nothing of a list of blocks");
    if (claims->scope.rule != TUTTI_ROUTES_WIDEST ||
        claims->scope.omits_nics == routes->has_every_choice)
        return invalid(err, "they hold for other routes than the scope states");
    for (size_t i = 0; i < refuted_count; i++) {
        const char *method;
        refuted[i].problem =
            (struct tutti_problem){routes, algorithm->collective, .root = algorithm->root};
        TUTTI_TRY(
            check_refutation(json_array_get(claims->refutations, i), &refuted[i], &method, err));
    }
    struct tutti_instance rival = {.chunks =
                                       claims->solver_proofs[TUTTI_OPTIMUM_PARETO].max_chunks};
    if (tutti_find_open_rival(algorithm, refuted, refuted_count, &rival))
        return invalid(err, "nothing refutes the rival (C,S,R) = (%d,%d,%" PRId64 ")", rival.chunks,
                       rival.steps, rival.rounds);
    return TUTTI_OK;
}

enum tutti_status tutti_certificate_check_claims(struct tutti_algorithm *algorithm,
                                                 struct tutti_error *err)
{
    struct tutti_claims *claims = algorithm->claims;
    if (!claims || !claims->refutations)
        return TUTTI_OK;
    struct tutti_routes *routes;
    TUTTI_TRY(tutti_routes_create(algorithm->topology, &routes, err));
    struct tutti_instance *refuted =
        tutti_array_create(json_array_size(claims->refutations), sizeof *refuted);
    enum tutti_status status = refuted ? check_rivals(algorithm, routes, refuted, err)
                                       : tutti_fail_memory(err, "checking a certificate");
    claims->has_checked_refutations = status == TUTTI_OK;
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "claims.refutations");
    free(refuted);
    tutti_routes_destroy(routes);
    return status;
}
