#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "encoders/frontier/frontier.h"
#include "encoders/solvers.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/file.h"
#include "support/progress.h"
#include "support/text.h"
#include "synth/collective.h"
#include "synth/commands/commands.h"
#include "synth/report.h"
#include "synth/session.h"
#include "synth/verdict.h"

struct settings {
    struct tutti_common_settings common;
    const struct tutti_engine *engine; /* the one that common.engine names */
    int max_chunks, max_steps;
    double effort;
    const char *output;
};

#define OPTION(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct settings, field, help)

static const struct tutti_option FLAGS[] = {
    {OPTION("output", "DIR", PATH, output, "write one file for each point there"), .letter = 'o'},
    {OPTION("max-chunks", "C", INT, max_chunks,
            "the most chunks (default: 12; 24 for broadcast and reduce, 6 a rank for allreduce)"),
     .least = 1, .most = TUTTI_MAX_CHUNKS},
    {OPTION("max-steps", "S", INT, max_steps, "the most steps (default: twice the fewest, and 6)"),
     .least = 1, .most = TUTTI_MAX_STEPS},
    {OPTION("effort", "FACTOR", NUMBER, effort, "work this many times as hard on open instances"),
     .preset = "1", .least = 0.01, .most = 1e6},
    {0},
};

static enum tutti_status report_empty(const struct tutti_session *session,
                                      const struct tutti_frontier *frontier,
                                      struct tutti_error *err)
{
    const struct tutti_step_bound *bound = &frontier->proofs.bounds.steps;
    const char *stop = tutti_session_stop_reason(&session->budget);
    if (frontier->max_steps >= bound->steps)
        return tutti_verdict_report_unknown(
            session->call, stop ? stop : "nothing was found within the limits", NULL, err);
    char text[256], reason[320];
    snprintf(reason, sizeof reason, "distance bound (the diameter): %s",
             tutti_step_bound_describe(bound, text, sizeof text));
    return tutti_verdict_report_infeasible(session->call, session->problem.routes, "bounds", reason,
                                           NULL, false, err);
}

static enum tutti_status print_json(const struct tutti_session *session,
                                    const struct tutti_frontier *frontier, struct tutti_error *err)
{
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK && i < frontier->points.count; i++) {
        const struct tutti_algorithm *algorithm = frontier->points.points[i].algorithm;
        struct tutti_cost cost;
        TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
        const char *proof = tutti_report_pareto_proof(algorithm, &cost);
        json_t *extra =
            json_pack("{sbss?sisi}", "proved", proof != NULL, "proved_by", proof, "max_chunks",
                      frontier->max_chunks, "max_steps", frontier->max_steps);
        status = extra ? tutti_report(session->call, "found", algorithm,
                                      frontier->points.points[i].path, extra, err)
                       : tutti_fail_memory(err, "describing a point");
        json_decref(extra);
    }
    return status;
}

static void print_introduction(const struct tutti_problem *problem,
                               const struct tutti_frontier *frontier)
{
    const struct tutti_topology *topology = problem->routes->topology;
    const struct tutti_bounds *bounds = &frontier->proofs.bounds;
    printf("The frontier of %s\n", tutti_report_problem_title(problem).text);
    printf("Lower bounds: %d step%s", bounds->steps.steps, bounds->steps.steps == 1 ? "" : "s");
    struct tutti_cost least = {.pipelined = bounds->cost.cost,
                               .round_us_per_byte =
                                   tutti_cost_round_us_per_byte(topology, problem->collective)};
    if (problem->list)
        tutti_cost_set_list(&least, topology, problem->list);
    if (bounds->cost.cost.numerator > 0)
        printf(", and R/C = %s (%.4g GB/s)", tutti_cost_format(least.pipelined, problem->list).text,
               tutti_cost_gb_per_s(&least));
    printf(".\nProofs consider rivals of up to %d chunks and %d steps.\nBounds and proofs cover "
           "%s.\n\n",
           frontier->max_chunks, frontier->max_steps,
           tutti_claim_scope_describe(tutti_claim_scope_of(problem->routes)).text);
}

static enum tutti_status print_table(const struct tutti_session *session,
                                     const struct tutti_frontier *frontier, struct tutti_error *err)
{
    print_introduction(&session->problem, frontier);
    int width = 0;
    for (int i = 0; i < frontier->points.count; i++)
        width = TUTTI_MAX(width, (int)strlen(frontier->points.points[i].path));
    printf("%-13s %6s %9s %6s  %-*s  Pareto-optimal\n", "(C,S,R)", "R/C", "latency", "GB/s", width,
           "file");
    for (int i = 0; i < frontier->points.count; i++) {
        const struct tutti_algorithm *algorithm = frontier->points.points[i].algorithm;
        struct tutti_cost cost;
        TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
        const char *proof = tutti_report_pareto_proof(algorithm, &cost);
        char sizes[64], path[PATH_MAX];
        snprintf(sizes, sizeof sizes, "(%d,%d,%" PRId64 ")", algorithm->chunks,
                 algorithm->step_count, tutti_algorithm_rounds(algorithm));
        snprintf(path, sizeof path, "%s", frontier->points.points[i].path);
        tutti_text_make_printable(path);
        printf("%-13s %6s %9s %6.4g  %-*s  %s%s\n", sizes,
               tutti_fraction_format(cost.stepwise).text, tutti_time_format(cost.latency_us).text,
               tutti_cost_gb_per_s(&cost), width, path, proof ? "proved by " : "not proved",
               proof ? proof : "");
    }
    return TUTTI_OK;
}

static enum tutti_status search(struct tutti_session *session, struct tutti_error *err)
{
    const struct settings *settings = session->call->settings;
    if (settings->common.invariant && tutti_collective_reduces(session->problem.collective))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "the solvers cannot prove a frontier under one summation tree; synth "
                          "build --invariant writes the fastest algorithm for every size");
    struct tutti_frontier frontier = {
        .problem = &session->problem,
        .budget = &session->budget,
        .engine = settings->engine,
        .max_chunks = settings->max_chunks,
        .max_steps = settings->max_steps,
        .effort = settings->effort,
        .points.folder = settings->output,
    };
    TUTTI_TRY(tutti_folder_create(settings->output, err));
    enum tutti_status status = tutti_frontier_search(&frontier, err);
    const char *stop = tutti_session_stop_reason(&session->budget);
    tutti_progress_clear();
    if (status == TUTTI_OK && stop && frontier.points.count)
        tutti_cli_warn("%s; the points found so far are kept", stop);
    if (status == TUTTI_OK && frontier.points.count == 0)
        status = report_empty(session, &frontier, err);
    else if (status == TUTTI_OK)
        status = (session->call->json ? print_json : print_table)(session, &frontier, err);
    tutti_frontier_release(&frontier);
    return status;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    struct settings *settings = call->settings;
    TUTTI_TRY(
        tutti_engine_parse(settings->common.engine, &tutti_all_solvers, &settings->engine, err));
    if (!settings->output)
        return tutti_fail(err, TUTTI_ERR_INPUT, "give -o DIR, the folder for the algorithms");
    return tutti_session_run(call, search, err);
}

const struct tutti_command tutti_pareto_command = {
    .name = "pareto",
    .operands = "TOPOLOGY COLLECTIVE",
    .operand_words = tutti_collective_operands,
    .summary = "synthesize the frontier of steps against bandwidth",
    .description =
        "Finds the algorithms that no other beats in both steps and rounds per chunk (R/C). Each "
        "is written as soon as it is found, and removed if a later one beats it. A final table "
        "says "
        "whether each is proved optimal, by what, and within which limits.\n"
        "The work is bounded, so the search always ends. On large topologies the corners of the "
        "frontier come from the engines of --size, and only limits that were given apply to them.",
    .examples =
        {
            {"synth pareto dgx1 allgather -o frontier", "Two points: (2,2,3) and (6,3,7)."},
            {"synth pareto ring:8 broadcast --max-chunks 10 --max-steps 8 -o frontier",
             "A frontier within limits of your own."},
        },
    .groups = {{"The frontier", FLAGS, 0},
               TUTTI_TRAFFIC_GROUP,
               TUTTI_SEARCH_GROUP,
               TUTTI_SOURCE_GROUP},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};
