#include "synth/report.h"

#include <inttypes.h>
#include <string.h>

#include "ir/blocks.h"
#include "ir/claims.h"
#include "ir/cost.h"
#include "ir/json.h"
#include "ir/orbits.h"
#include "ir/sum_tree.h"
#include "ir/verify.h"
#include "support/progress.h"
#include "support/text.h"
#include "topologies/runtime_needs.h"

static json_t *fraction_json(struct tutti_fraction fraction)
{
    return json_string(tutti_fraction_format(fraction).text);
}

static void add_claims(const struct tutti_algorithm *algorithm, const struct tutti_cost *cost,
                       json_t **json)
{
    const struct tutti_claims *claims = algorithm->claims;
    struct tutti_optimality standing = tutti_claims_optimality(algorithm, cost);
    tutti_json_set(json, "engine", tutti_json_text(claims->engine));
    if (standing.gap >= 0) {
        tutti_json_set(json, "bound", fraction_json(claims->bounds.cost.cost));
        tutti_json_set(json, "gap", tutti_json_number(standing.gap));
    }
    json_t *stated = tutti_claims_to_json(algorithm, cost);
    json_object_del(stated, "refutations"); /* which can take megabytes */
    tutti_json_set(json, "claims", stated);
}

void tutti_report_runtime_needs(const struct tutti_topology *topology)
{
    for (const struct tutti_runtime_need *need = tutti_runtime_needs; need->key; need++)
        if (need->applies(topology))
            tutti_cli_warn("note: %s", need->sentence);
}

static void add_runtime_needs(const struct tutti_topology *topology, json_t **json)
{
    json_t *keys = json_array();
    for (const struct tutti_runtime_need *need = tutti_runtime_needs; need->key; need++)
        if (need->applies(topology))
            tutti_json_append(&keys, json_string(need->key));
    if (keys && json_array_size(keys) == 0)
        json_decref(keys);
    else
        tutti_json_set(json, "runtime_lacks", keys);
}

static enum tutti_status describe_as_json(const struct tutti_algorithm *algorithm, const char *path,
                                          json_t **out, struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    struct tutti_cost cost;
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    json_t *json = json_object();
    if (path)
        tutti_json_set(&json, "file", tutti_json_text(path));
    tutti_json_set(&json, "name", tutti_json_text(algorithm->name));
    tutti_json_set(&json, "collective", json_string(tutti_collective_name(algorithm->collective)));
    if (algorithm->list)
        tutti_json_set(&json, "traffic",
                       json_pack("{sosisIsI}", "name", tutti_json_text(algorithm->list->name),
                                 "blocks", algorithm->list->count, "largest_block_bytes",
                                 (json_int_t)algorithm->list->largest_bytes, "message_bytes",
                                 (json_int_t)algorithm->list->message_bytes));
    tutti_json_set(&json, "topology", tutti_json_text(topology->name));
    tutti_json_set(&json, "root", json_integer(algorithm->root));
    tutti_json_set(&json, "ranks", json_integer(topology->rank_count));
    tutti_json_set(&json, "chunks", json_integer(algorithm->chunks));
    tutti_json_set(&json, "steps", json_integer(algorithm->step_count));
    tutti_json_set(&json, "rounds", json_integer(tutti_algorithm_rounds(algorithm)));
    tutti_json_set(&json, "sends", json_integer(tutti_algorithm_all_sends(algorithm)));
    tutti_json_set(&json, "stepwise", fraction_json(cost.stepwise));
    tutti_json_set(&json, "pipelined", fraction_json(cost.pipelined));
    tutti_json_set(&json, "unit_gb_per_s",
                   tutti_json_number((double)topology->unit_kb_per_s / TUTTI_KB_PER_GB));
    tutti_json_set(&json, "latency_us", tutti_json_number(cost.latency_us));
    if (algorithm->claims)
        add_claims(algorithm, &cost, &json);
    if (algorithm->sum_tree)
        tutti_json_set(&json, "summation_tree", tutti_sum_tree_to_json(algorithm->sum_tree));
    add_runtime_needs(topology, &json);
    *out = json;
    return json ? TUTTI_OK : tutti_fail_memory(err, "describing an algorithm");
}

struct tutti_title tutti_report_title(const struct tutti_topology *topology,
                                      enum tutti_collective collective, int root)
{
    struct tutti_title title;
    char rooted[32] = "";
    if (tutti_collective_has_root(collective))
        snprintf(rooted, sizeof rooted, " with root %d", root);
    snprintf(title.text, sizeof title.text, "%s%s on %.150s (%d rank%s)",
             tutti_collective_name(collective), rooted, topology->name, topology->rank_count,
             topology->rank_count == 1 ? "" : "s");
    tutti_text_make_printable(title.text);
    return title;
}

static struct tutti_title list_title(const struct tutti_topology *topology,
                                     const struct tutti_block_list *list)
{
    struct tutti_title title;
    snprintf(title.text, sizeof title.text, "%.40s of %d block%s on %.150s (%d rank%s)", list->name,
             list->count, list->count == 1 ? "" : "s", topology->name, topology->rank_count,
             topology->rank_count == 1 ? "" : "s");
    tutti_text_make_printable(title.text);
    return title;
}

struct tutti_title tutti_report_problem_title(const struct tutti_problem *problem)
{
    const struct tutti_topology *topology = problem->routes->topology;
    return problem->list ? list_title(topology, problem->list)
                         : tutti_report_title(topology, problem->collective, problem->root);
}

struct tutti_title tutti_report_algorithm_title(const struct tutti_algorithm *algorithm)
{
    return algorithm->list
               ? list_title(algorithm->topology, algorithm->list)
               : tutti_report_title(algorithm->topology, algorithm->collective, algorithm->root);
}

double tutti_report_gb_per_s(const struct tutti_topology *topology,
                             enum tutti_collective collective, struct tutti_fraction cost)
{
    return tutti_cost_gb_per_s(&(struct tutti_cost){
        .pipelined = cost,
        .round_us_per_byte = tutti_cost_round_us_per_byte(topology, collective)});
}

const char *tutti_report_pareto_proof(const struct tutti_algorithm *algorithm,
                                      const struct tutti_cost *cost)
{
    if (!algorithm->claims)
        return NULL;
    if (tutti_claims_optimality(algorithm, cost).by_witness[TUTTI_OPTIMUM_PARETO])
        return "witness";
    const char *by = algorithm->claims->solver_proofs[TUTTI_OPTIMUM_PARETO].by;
    return by[0] ? by : NULL;
}

void tutti_report_sum_tree(FILE *stream, const struct tutti_sum_tree *tree)
{
    if (tree)
        fprintf(stream, "  summation tree: %s\n",
                tutti_sum_tree_describe(tree, tutti_sum_tree_top(tree)).text);
}

static enum tutti_status describe_as_text(FILE *stream, const char *verdict,
                                          const struct tutti_algorithm *algorithm, const char *path,
                                          struct tutti_error *err)
{
    struct tutti_cost cost;
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    fprintf(stream, "%s: %s, %s\n", verdict, algorithm->name,
            tutti_report_algorithm_title(algorithm).text);
    fprintf(stream, "  (C,S,R) = (%d,%d,%" PRId64 "); rounds per chunk: %s stepwise, %s pipelined",
            algorithm->chunks, algorithm->step_count, tutti_algorithm_rounds(algorithm),
            tutti_fraction_format(cost.stepwise).text,
            tutti_cost_format(cost.pipelined, algorithm->list).text);
    if (cost.steps)
        fprintf(stream, " (%.4g GB/s)", tutti_cost_gb_per_s(&cost));
    fputc('\n', stream);
    tutti_report_sum_tree(stream, algorithm->sum_tree);
    if (algorithm->claims)
        tutti_claims_print(algorithm, &cost, stream);
    if (path && strcmp(path, "-") != 0) {
        char line[4200];
        snprintf(line, sizeof line, "  file: %s", path);
        tutti_text_make_printable(line);
        fprintf(stream, "%s\n", line);
    }
    fflush(stream);
    return TUTTI_OK;
}

static enum tutti_status report_to(FILE *stream, const struct tutti_invocation *call,
                                   const char *verdict, const struct tutti_algorithm *algorithm,
                                   const char *path, json_t *extra, struct tutti_error *err)
{
    tutti_progress_clear();
    if (!call->json)
        return describe_as_text(stream, verdict, algorithm, path, err);
    json_t *facts;
    TUTTI_TRY(describe_as_json(algorithm, path, &facts, err));
    json_t *json = json_object();
    tutti_json_set(&json, "verdict", json_string(verdict));
    tutti_json_merge(&json, facts);
    if (extra)
        tutti_json_merge(&json, json_incref(extra));
    enum tutti_status status = tutti_json_write(stream, json, err);
    json_decref(json);
    if (status == TUTTI_OK)
        fputc('\n', stream);
    fflush(stream);
    return status;
}

enum tutti_status tutti_report(const struct tutti_invocation *call, const char *verdict,
                               const struct tutti_algorithm *algorithm, const char *path,
                               json_t *extra, struct tutti_error *err)
{
    return report_to(stdout, call, verdict, algorithm, path, extra, err);
}

enum tutti_status tutti_report_found(const struct tutti_invocation *call,
                                     const struct tutti_algorithm *algorithm, const char *path,
                                     json_t *extra, struct tutti_error *err)
{
    tutti_progress_clear();
    enum tutti_status status =
        path ? tutti_algorithm_save(algorithm, path, err) : tutti_algorithm_verify(algorithm, err);
    if (status == TUTTI_OK && !path)
        status = tutti_claims_verify(algorithm, err);
    if (status == TUTTI_ERR_INVALID) {
        tutti_error_prefix(err, "the engine '%s' made an invalid algorithm",
                           algorithm->claims ? algorithm->claims->engine : "unknown");
        return TUTTI_ERR_INTERNAL;
    }
    TUTTI_TRY(status);
    bool has_taken_output = path && strcmp(path, "-") == 0;
    return report_to(has_taken_output ? stderr : stdout, call, "found", algorithm, path, extra,
                     err);
}
