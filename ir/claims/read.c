/* Reads claims from JSON and checks only their form. verify.c checks whether they hold. */
#include <ctype.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>

#include "ir/claims/keys.h"
#include "ir/maxima.h"
#include "support/array.h"

#define malformed(err, place, cause) tutti_fail(err, TUTTI_ERR_INPUT, "claims%s: %s", place, cause)
#define malformed_bound(err, path, key, cause) \
    tutti_fail(err, TUTTI_ERR_INPUT, "%scost_bound.%s: %s", path, key, cause)

static bool within(const json_t *number, json_int_t end)
{
    return json_is_integer(number) && json_integer_value(number) >= 0 &&
           json_integer_value(number) < end;
}

/* An absent key leaves *out as it is, here and in read_text. */
static bool read_count(const json_t *object, const char *key, int *out)
{
    const json_t *value = json_object_get(object, key);
    if (within(value, INT_MAX))
        *out = (int)json_integer_value(value);
    return !value || within(value, INT_MAX);
}

/* The text will be printed, so control characters are refused. */
static bool read_text(const json_t *object, const char *key, char *out, size_t size)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_string(value) || json_string_length(value) >= size)
        return !value;
    memcpy(out, json_string_value(value), json_string_length(value) + 1);
    for (; *out; out++)
        if (iscntrl((unsigned char)*out))
            return false;
    return true;
}

static enum tutti_status read_cut(const json_t *json, int node_count, const char *path,
                                  struct tutti_cut *cut, struct tutti_error *err)
{
    const json_t *leave = json_object_get(json, "leave"), *weight = json_object_get(json, "weight");
    const json_t *nodes = leave ? leave : json_object_get(json, "enter");
    if (!json_is_array(nodes) || (weight && !json_is_integer(weight)))
        return malformed_bound(err, path, "cuts",
                               "a cut has an array \"enter\" or \"leave\", and a whole \"weight\"");
    cut->outward = leave != NULL;
    cut->weight = weight ? json_integer_value(weight) : 1;
    cut->nodes = tutti_array_create(json_array_size(nodes), sizeof *cut->nodes);
    if (!cut->nodes)
        return tutti_fail_memory(err, "reading a cut");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        if (!within(json_array_get(nodes, i), node_count))
            return malformed_bound(err, path, "cuts", "a cut lists something that is not a node");
        cut->nodes[cut->node_count++] = (int)json_integer_value(json_array_get(nodes, i));
    }
    return TUTTI_OK;
}

/* Returns the resource that [from, to, price] or [limit, price] names, or TUTTI_NONE. */
static int priced_resource(const json_t *entry, bool is_link, const struct tutti_topology *topology)
{
    const json_t *first = json_array_get(entry, 0), *second = json_array_get(entry, 1);
    if (!json_is_integer(json_array_get(entry, is_link ? 2 : 1)))
        return TUTTI_NONE;
    if (is_link && within(first, topology->node_count) && within(second, topology->node_count))
        return tutti_topology_find_link(topology, (int)json_integer_value(first),
                                        (int)json_integer_value(second));
    if (!is_link && within(first, topology->limit_count))
        return topology->link_count + (int)json_integer_value(first);
    return TUTTI_NONE;
}

static bool read_prices(const json_t *entries, bool is_link, const struct tutti_topology *topology,
                        int64_t *prices)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        int resource = priced_resource(entry, is_link, topology);
        if (resource == TUTTI_NONE)
            return false;
        prices[resource] = json_integer_value(json_array_get(entry, is_link ? 2 : 1));
    }
    return !entries || json_is_array(entries);
}

static bool parse_witness_kind(const char *text, enum tutti_witness_kind *out)
{
    for (size_t kind = 0; kind < TUTTI_LENGTH(tutti_witness_keys); kind++)
        if (strcmp(text, tutti_witness_keys[kind]) == 0) {
            *out = kind;
            return true;
        }
    return false;
}

enum tutti_status tutti_cost_bound_from_json(const json_t *json,
                                             const struct tutti_topology *topology,
                                             const char *path, struct tutti_cost_bound *bound,
                                             struct tutti_error *err)
{
    const char *cost = json_string_value(json_object_get(json, "cost"));
    const char *kind = json_string_value(json_object_get(json, "witness"));
    const json_t *cuts = json_object_get(json, "cuts");
    if (!cost || !tutti_fraction_parse(cost, &bound->cost))
        return malformed_bound(err, path, "cost", "expected a fraction such as \"7/6\"");
    if (!kind || !parse_witness_kind(kind, &bound->kind))
        return malformed_bound(err, path, "witness", "expected none, cut, cuts, paths or spanning");
    if (cuts && !json_is_array(cuts))
        return malformed_bound(err, path, "cuts", "expected an array");
    bound->cuts = tutti_array_create(json_array_size(cuts), sizeof *bound->cuts);
    if (!bound->cuts)
        return tutti_fail_memory(err, "reading cuts");
    for (size_t i = 0; i < json_array_size(cuts); i++)
        TUTTI_TRY(read_cut(json_array_get(cuts, i), topology->node_count, path,
                           &bound->cuts[bound->cut_count++], err));
    if (bound->kind == TUTTI_WITNESS_NONE || bound->kind == TUTTI_WITNESS_CUT)
        return TUTTI_OK;

    bound->prices = tutti_array_create(tutti_resource_count(topology), sizeof *bound->prices);
    if (!bound->prices)
        return tutti_fail_memory(err, "reading prices");
    if (!read_prices(json_object_get(json, "link_prices"), true, topology, bound->prices))
        return malformed_bound(err, path, "link_prices", "expected [from, to, price] of a link");
    if (!read_prices(json_object_get(json, "limit_prices"), false, topology, bound->prices))
        return malformed_bound(err, path, "limit_prices", "expected [limit, price] of a limit");
    return TUTTI_OK;
}

static enum tutti_status read_optima(const json_t *json, struct tutti_claims *claims,
                                     struct tutti_error *err)
{
    if (json && !json_is_object(json))
        return malformed(err, ".optimal", "expected an object");
    for (int optimum = 0; optimum < TUTTI_OPTIMUM_COUNT; optimum++) {
        const json_t *entry = json_object_get(json, tutti_optimum_keys[optimum]);
        struct tutti_solver_proof proof = {0};
        if (!entry)
            continue;
        if (!read_text(entry, "by", proof.by, sizeof proof.by) || !proof.by[0] ||
            !read_count(entry, "max_chunks", &proof.max_chunks) ||
            !read_count(entry, "max_steps", &proof.max_steps))
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "claims.optimal.%s: expected a short text \"by\", and "
                              "whole numbers \"max_chunks\" and \"max_steps\"",
                              tutti_optimum_keys[optimum]);
        if (strcmp(proof.by, TUTTI_BY_WITNESS) == 0)
            claims->stated_by_witness[optimum] = true;
        else
            claims->solver_proofs[optimum] = proof;
    }
    return TUTTI_OK;
}

static enum tutti_status read_refutations(json_t *json, struct tutti_claims *claims,
                                          struct tutti_error *err)
{
    for (int optimum = 0; optimum < TUTTI_OPTIMUM_COUNT; optimum++) {
        const struct tutti_solver_proof *proof = &claims->solver_proofs[optimum];
        if (strcmp(proof->by, TUTTI_BY_CERTIFICATE) != 0)
            continue;
        if (optimum != TUTTI_OPTIMUM_PARETO || !json_is_array(json) || proof->max_chunks < 1 ||
            proof->max_chunks > TUTTI_MAX_CHUNKS)
            return malformed(err, ".optimal",
                             "only \"pareto\" can be by certificate, and it then needs "
                             "\"max_chunks\" and the array claims.refutations");
        claims->refutations = json_incref(json);
    }
    return TUTTI_OK;
}

/* Claims that name no rule hold for the shortest routes. */
static enum tutti_status read_scope(const json_t *json, const struct tutti_topology *topology,
                                    struct tutti_claim_scope *scope, struct tutti_error *err)
{
    char rule[16] = "shortest", nics[16] = "all";
    bool is_read = (!json || json_is_object(json)) &&
                   read_text(json, "routes", rule, sizeof rule) &&
                   read_text(json, "nics", nics, sizeof nics);
    *scope = (struct tutti_claim_scope){
        .omits_nics = strcmp(nics, "nearest") == 0,
        .has_aggregators = tutti_topology_has_node_kind(topology, TUTTI_NODE_AGGREGATOR),
    };
    while (scope->rule < TUTTI_ROUTES_ANY_OVER_NETWORK &&
           strcmp(rule, tutti_rule_keys[scope->rule]) != 0)
        scope->rule++;
    if (!is_read || strcmp(rule, tutti_rule_keys[scope->rule]) != 0 ||
        (!scope->omits_nics && strcmp(nics, "all") != 0))
        return malformed(
            err, ".scope",
            "expected \"routes\" widest, shortest, any or network, and \"nics\" all or nearest");
    return TUTTI_OK;
}

enum tutti_status tutti_claims_from_json(const json_t *json, struct tutti_algorithm *algorithm,
                                         struct tutti_error *err)
{
    if (!json_is_object(json))
        return malformed(err, "", "expected an object");
    TUTTI_TRY(tutti_claims_attach(algorithm, "unknown", NULL, NULL, err));
    struct tutti_claims *claims = algorithm->claims;
    if (!read_text(json, "engine", claims->engine, sizeof claims->engine))
        return malformed(err, ".engine", "expected a short text");

    TUTTI_TRY(read_scope(json_object_get(json, "scope"), algorithm->topology, &claims->scope, err));

    const json_t *gap = json_object_get(json, "gap");
    if (gap && !json_is_number(gap))
        return malformed(err, ".gap", "expected a number");
    claims->has_stated_gap = gap != NULL;
    claims->stated_gap = json_number_value(gap);

    const json_t *steps = json_object_get(json, "step_bound");
    struct tutti_step_bound *step_bound = &claims->bounds.steps;
    if (steps &&
        !(json_is_object(steps) && read_count(steps, "steps", &step_bound->steps) &&
          read_count(steps, "from", &step_bound->from) && read_count(steps, "to", &step_bound->to)))
        return malformed(err, ".step_bound", "expected whole numbers \"steps\", \"from\", \"to\"");

    const json_t *cost = json_object_get(json, "cost_bound");
    if (cost)
        TUTTI_TRY(tutti_cost_bound_from_json(cost, algorithm->topology, "claims.",
                                             &claims->bounds.cost, err));
    TUTTI_TRY(read_optima(json_object_get(json, "optimal"), claims, err));
    return read_refutations(json_object_get(json, "refutations"), claims, err);
}
