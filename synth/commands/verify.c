#include <inttypes.h>

#include "algorithms/store/folder.h"
#include "encoders/certificates/check.h"
#include "ir/json.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/file.h"
#include "synth/commands/commands.h"
#include "synth/inputs.h"
#include "synth/report.h"

static enum tutti_status report_certificate(const struct tutti_invocation *call, const char *path,
                                            const struct tutti_certified *certified,
                                            struct tutti_error *err)
{
    const struct tutti_instance *instance = &certified->instance;
    const struct tutti_problem *problem = &instance->problem;
    const struct tutti_topology *topology = problem->routes->topology;
    struct tutti_claim_scope scope = tutti_claim_scope_of(problem->routes);
    if (call->json)
        return tutti_cli_print_json(
            json_pack("{ss so ss ss so si si si si sI ss so}", "verdict", "valid", "file",
                      tutti_json_text(path), "proves", "infeasible", "collective",
                      tutti_collective_name(problem->collective), "topology",
                      tutti_json_text(topology->name), "root", problem->root, "ranks",
                      topology->rank_count, "chunks", instance->chunks, "steps", instance->steps,
                      "rounds", (json_int_t)instance->rounds, "by", certified->method, "scope",
                      tutti_claim_scope_to_json(scope)),
            err);
    printf("valid: a certificate that there is no %s\n  (C,S,R) = (%d,%d,%" PRId64
           "), refuted by a %s bound\n  scope: %s\n",
           tutti_report_problem_title(problem).text, instance->chunks, instance->steps,
           instance->rounds, certified->method, tutti_claim_scope_describe(scope).text);
    return TUTTI_OK;
}

/* This and the next free `text`. */
static enum tutti_status verify_certificate(const struct tutti_invocation *call, const char *path,
                                            char *text, size_t length, struct tutti_error *err)
{
    json_t *document = NULL;
    struct tutti_certified certified = {0};
    enum tutti_status status = tutti_json_parse(text, length, &document, err);
    free(text);
    if (status == TUTTI_OK)
        status = tutti_certificate_check(document, &certified, err);
    if (status == TUTTI_OK)
        status = report_certificate(call, path, &certified, err);
    else
        tutti_error_prefix(err, "%s", tutti_file_origin(path));
    tutti_certified_clear(&certified);
    json_decref(document);
    return status;
}

static enum tutti_status verify_algorithm(const struct tutti_invocation *call, const char *path,
                                          char *text, size_t length, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(
        tutti_algorithm_parse_with_claims(text, length, tutti_file_origin(path), &algorithm, err));
    enum tutti_status status = tutti_certificate_check_claims(algorithm, err);
    if (status == TUTTI_OK)
        status = tutti_report(call, "valid", algorithm, path, NULL, err);
    else
        tutti_error_prefix(err, "%s", tutti_file_origin(path));
    tutti_algorithm_destroy(algorithm);
    return status;
}

/* A bad file is reported and raises the exit code, and the others are still checked. */
static enum tutti_status verify_file(struct tutti_invocation *call, const char *path,
                                     struct tutti_error *err)
{
    char *text;
    size_t length;
    enum tutti_status status =
        tutti_file_read_text(path, TUTTI_MAX_FILE_BYTES, &text, &length, err);
    if (status == TUTTI_OK)
        status = (tutti_json_has_format(text, length, TUTTI_CERTIFICATE_FORMAT)
                      ? verify_certificate
                      : verify_algorithm)(call, path, text, length, err);
    if (status == TUTTI_OK)
        return TUTTI_OK;
    bool is_invalid = status == TUTTI_ERR_INVALID;
    call->exit = TUTTI_MAX(call->exit, tutti_cli_exit_code(status));
    tutti_cli_warn("%s%s", is_invalid ? "invalid: " : "", err->message);
    if (!call->json)
        return TUTTI_OK;
    json_t *json = json_object();
    tutti_json_set(&json, "verdict", json_string(is_invalid ? "invalid" : "unreadable"));
    tutti_json_set(&json, "file", tutti_json_text(path));
    tutti_json_set(&json, "error", tutti_json_text(err->message));
    return tutti_cli_print_json(json, err);
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    struct tutti_inputs inputs = {.other_format = TUTTI_CERTIFICATE_FORMAT};
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK && i < call->operand_count; i++)
        status = tutti_inputs_add(&inputs, call->operands[i], err);
    for (size_t i = 0; status == TUTTI_OK && i < inputs.count; i++)
        status = verify_file(call, inputs.paths[i], err);
    for (int i = 0; status == TUTTI_OK && i < call->operand_count; i++)
        if (tutti_file_is_folder(call->operands[i]))
            status = tutti_folder_check_automorphisms(call->operands[i], err);
    tutti_inputs_free(&inputs);
    return status;
}

const struct tutti_command tutti_verify_command = {
    .name = "verify",
    .operands = "FILE...",
    .summary = "check algorithms, their claims, and certificates of infeasibility",
    .description =
        "Checks that each algorithm uses only links that exist, stays within their capacity, and "
        "leaves every rank with the right data, each contribution counted once and added in the "
        "same order everywhere. Lower bounds are worked out again from their witnesses, and "
        "certificates are checked in exact rationals, without a "
        "solver. A FILE may be a folder, or - for standard input.",
    .examples =
        {
            {"synth verify allgather.json", "Check one file."},
            {"synth verify --json algorithms", "Check a folder, and print one object a file."},
        },
    .run = run,
};
