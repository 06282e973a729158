#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "algorithms/search/fit.h"
#include "algorithms/search/goal.h"
#include "encoders/bounds/bounds.h"
#include "encoders/certificates/certify.h"
#include "encoders/exact/model/export.h"
#include "encoders/solvers.h"
#include "ir/claims.h"
#include "ir/maxima.h"
#include "support/progress.h"
#include "support/text.h"
#include "synth/collective.h"
#include "synth/commands/commands.h"
#include "synth/policy.h"
#include "synth/report.h"
#include "synth/session.h"
#include "synth/symmetric.h"
#include "synth/verdict.h"

struct settings {
    struct tutti_common_settings common;
    int chunks, steps;
    int64_t rounds;
    int goal;
    int64_t size_bytes;
    bool symmetric;
    const char *output, *model_file;
    const struct tutti_engine *engine; /* the one that common.engine names */
};

static const char *const GOALS[] = {
    [TUTTI_GOAL_LATENCY] = "latency", [TUTTI_GOAL_BANDWIDTH] = "bandwidth", NULL};

#define OPTION(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct settings, field, help)

static const struct tutti_option FLAGS[] = {
    {OPTION("chunks", "C", INT, chunks, "cut each block, or a list's largest, into C chunks"),
     .least = 1, .most = TUTTI_MAX_CHUNKS},
    {OPTION("steps", "S", INT, steps, "take at most S steps"), .least = 1, .most = TUTTI_MAX_STEPS},
    {OPTION("rounds", "R", INT64, rounds, "and at most R rounds in all (default: S)"), .least = 1,
     .most = TUTTI_MAX_ROUNDS},
    {OPTION("goal", "GOAL", CHOICE, goal,
            "fewest steps or least pipelined cost; the other breaks ties"),
     .choices = GOALS},
    {OPTION("size", "BYTES", SIZE, size_bytes, "least predicted time for a message of that size")},
    {OPTION("symmetric", NULL, FLAG, symmetric,
            "use only the wiring's symmetry, which is otherwise tried first past 256 ranks")},
    {OPTION("output", "FILE", PATH, output,
            "write the algorithm, or a certificate that there is none; - is standard output"),
     .letter = 'o'},
    {OPTION("write-model", "FILE", PATH, model_file,
            "first write the instance for another solver, as SMT-LIB (.smt2) or an integer program "
            "(.lp)")},
    {0},
};

static enum tutti_status attach_bounds(const struct tutti_session *session, const char *engine,
                                       struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    const struct tutti_problem *problem = &session->problem;
    struct tutti_cost cost;
    struct tutti_bounds bounds;
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    TUTTI_TRY(tutti_bound_steps(problem, &bounds.steps, err));
    TUTTI_TRY(tutti_bound_cut(problem, &session->budget, &bounds.cost, err));
    enum tutti_status status = tutti_bound_tighten(
        problem, &session->budget, TUTTI_SOLVE_BOUND_EFFORT, &cost.pipelined, &bounds.cost, err);
    if (status == TUTTI_OK)
        status = tutti_claims_attach(algorithm, engine, &bounds, problem->routes, err);
    tutti_cost_bound_clear(&bounds.cost);
    return status;
}

static json_t *predicted_time(const struct tutti_session *session,
                              const struct tutti_algorithm *algorithm)
{
    const struct settings *settings = session->call->settings;
    struct tutti_cost cost;
    bool has_size = tutti_cli_given(session->call, "size");
    if (!(has_size || algorithm->list) || tutti_algorithm_cost(algorithm, &cost, NULL) != TUTTI_OK)
        return NULL;
    int64_t bytes = has_size ? settings->size_bytes : algorithm->list->message_bytes;
    return json_pack("{sIsf}", "bytes", (json_int_t)bytes, "time_us",
                     tutti_cost_predict_us(&cost, &session->model, (double)bytes));
}

/* Takes over the answer's algorithm. */
static enum tutti_status deliver(struct tutti_session *session, struct tutti_answer *answer,
                                 struct tutti_error *err)
{
    const struct settings *settings = session->call->settings;
    struct tutti_algorithm *algorithm = answer->algorithm;
    if (!algorithm) {
        const char *stop = tutti_session_stop_reason(&session->budget);
        const char *reason = answer->reason[0]  ? answer->reason
                             : answer->is_final ? "the engine has nothing more to try"
                                                : "the search gave up; --timeout lets it go on";
        return tutti_verdict_report_unknown(session->call, stop ? stop : reason, settings->output,
                                            err);
    }
    enum tutti_status status =
        algorithm->claims
            ? TUTTI_OK
            : attach_bounds(session, tutti_engine_name(answer->engine), algorithm, err);
    json_t *prediction = predicted_time(session, algorithm);
    if (status == TUTTI_OK)
        status = tutti_report_found(session->call, algorithm, settings->output, prediction, err);
    if (status == TUTTI_OK && prediction && !session->call->json)
        fprintf(tutti_verdict_stream(settings->output), "  predicted: %s for %s bytes%s\n",
                tutti_time_format(json_real_value(json_object_get(prediction, "time_us"))).text,
                tutti_size_format(json_number_value(json_object_get(prediction, "bytes"))).text,
                algorithm->list ? " in the largest buffer" : "");
    json_decref(prediction);
    tutti_algorithm_destroy(algorithm);
    return status;
}

static enum tutti_status deliver_refutation(const struct tutti_session *session,
                                            const struct tutti_instance *instance,
                                            const struct tutti_answer *answer,
                                            struct tutti_error *err)
{
    const struct settings *settings = session->call->settings;
    json_t *certificate = NULL;
    int64_t effort =
        answer->engine->is_complete ? TUTTI_SOLVE_UNLIKELY_CERTIFICATE_EFFORT : TUTTI_SOLVE_EFFORT;
    if (settings->output)
        TUTTI_TRY(tutti_certify_instance(instance, &session->budget, effort, &certificate, err));
    bool is_certified = certificate != NULL;
    enum tutti_status status =
        certificate ? tutti_json_save(certificate, settings->output, err) : TUTTI_OK;
    json_decref(certificate);
    TUTTI_TRY(status);
    tutti_progress_clear();
    if (settings->output && !is_certified)
        tutti_cli_warn("no certificate was found, so nothing is written; --write-model lets "
                       "another solver confirm the verdict");
    return tutti_verdict_report_infeasible(session->call, instance->problem.routes,
                                           answer->engine->name, answer->reason, settings->output,
                                           is_certified, err);
}

static int64_t least_sends(const struct tutti_instance *instance)
{
    const struct tutti_block_list *list = instance->problem.list;
    enum tutti_collective collective = instance->problem.collective;
    int64_t ranks = instance->problem.routes->topology->rank_count, sends = 0;
    for (int i = 0; list && i < list->count; i++) {
        const struct tutti_listed_block *block = &list->blocks[i];
        int64_t others = block->contributors.count + block->receivers.count - 2;
        sends += (others ? others : tutti_block_moves(block)) *
                 tutti_block_chunk_count(list, i, instance->chunks);
    }
    if (list)
        return sends;
    bool is_pairwise = collective == TUTTI_ALLGATHER || collective == TUTTI_REDUCESCATTER ||
                       collective == TUTTI_ALLTOALL;
    return (ranks - 1) * instance->chunks *
           (is_pairwise                     ? ranks
            : collective == TUTTI_ALLREDUCE ? 2
                                            : 1);
}

static enum tutti_status check_size(const struct tutti_instance *instance, struct tutti_error *err)
{
    int64_t ranks = instance->problem.routes->topology->rank_count, sends = least_sends(instance);
    if (tutti_instance_chunk_count(instance) > TUTTI_MAX_CHUNK_IDS || sends > TUTTI_MAX_SENDS)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "--chunks %d on %" PRId64 " ranks takes at least %" PRId64
                          " sends; the limit is %d",
                          instance->chunks, ranks, sends, TUTTI_MAX_SENDS);
    return TUTTI_OK;
}

static enum tutti_status solve_instance(struct tutti_session *session, struct tutti_error *err)
{
    const struct settings *settings = session->call->settings;
    struct tutti_instance instance = {session->problem, settings->chunks, settings->steps,
                                      settings->rounds ? settings->rounds : settings->steps};
    if (settings->common.invariant && tutti_collective_reduces(instance.problem.collective))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "the solvers cannot keep an instance to one summation tree; give "
                          "--invariant a --goal or a --size in place of --chunks and --steps");
    TUTTI_TRY(check_size(&instance, err));
    if (settings->model_file)
        TUTTI_TRY(tutti_model_export(&instance, settings->model_file, err));
    int64_t effort = tutti_cli_given(session->call, "timeout")        ? TUTTI_EFFORT_UNLIMITED
                     : instance.problem.collective == TUTTI_ALLREDUCE ? TUTTI_SOLVE_ALLREDUCE_EFFORT
                                                                      : TUTTI_SOLVE_EFFORT;
    struct tutti_answer answer;
    TUTTI_TRY(tutti_search_instance(&instance, settings->engine, &tutti_all_solvers, effort,
                                    &session->budget, &answer, err));
    return answer.verdict == TUTTI_INFEASIBLE ? deliver_refutation(session, &instance, &answer, err)
                                              : deliver(session, &answer, err);
}

static enum tutti_status solve_goal(struct tutti_session *session, struct tutti_error *err)
{
    const struct settings *settings = session->call->settings;
    TUTTI_TRY(tutti_session_choose_sum_tree(session, &session->problem, err));
    struct tutti_goal goal = {
        .kind = tutti_cli_given(session->call, "size") ? TUTTI_GOAL_SIZE : settings->goal,
        .message_bytes = (double)settings->size_bytes,
        .model = session->model,
        .engine = settings->engine,
        .solvers = &tutti_all_solvers,
        .sum_tree = session->sum_tree,
    };
    /* A classic or a list with no goal has its cheapest form. Rings stay real ones, which NCCL can
     * run. */
    if (!tutti_cli_given(session->call, "size") && !tutti_cli_given(session->call, "goal")) {
        goal.kind = TUTTI_GOAL_BANDWIDTH;
        goal.uses_all_routes = goal.engine && goal.engine->is_ring;
    }
    struct tutti_answer answer = {.engine = goal.engine, .is_final = true};
    TUTTI_TRY(
        tutti_search_goal(&session->problem, &goal, &session->budget, &answer.algorithm, err));
    return deliver(session, &answer, err);
}

static enum tutti_status solve_by_symmetry(struct tutti_session *session,
                                           const struct tutti_topology *topology, bool *is_done,
                                           struct tutti_error *err)
{
    const struct settings *settings = session->call->settings;
    if (settings->chunks || settings->engine ||
        (settings->common.invariant && tutti_collective_reduces(session->problem.collective)))
        return settings->symmetric ? tutti_fail(err, TUTTI_ERR_INPUT,
                                                "--symmetric takes a --goal or a --size, and "
                                                "neither --engine nor --invariant")
                                   : TUTTI_OK;
    struct tutti_goal goal = {
        .kind = tutti_cli_given(session->call, "size") ? TUTTI_GOAL_SIZE : settings->goal,
        .message_bytes = (double)settings->size_bytes,
        .model = session->model,
    };
    struct tutti_answer answer = {0};
    session->budget = tutti_session_budget(session->call);
    struct tutti_winners winners;
    enum tutti_status status =
        tutti_collective_has_root(session->problem.collective) && !settings->symmetric
            ? tutti_symmetric_solve_rooted(topology, &session->problem, &goal, &session->budget,
                                           &winners, err)
            : tutti_symmetric_solve(topology, session->problem.collective, &goal, &session->budget,
                                    settings->symmetric, &winners, err);
    if (status == TUTTI_OK && winners.count) {
        answer.algorithm = winners.winners->algorithm;
        winners.winners->algorithm = NULL;
    }
    tutti_winners_clear(&winners);
    TUTTI_TRY(status);
    *is_done = answer.algorithm || tutti_budget_spent(&session->budget);
    if (!*is_done)
        return TUTTI_OK;
    tutti_report_runtime_needs(topology);
    return deliver(session, &answer, err);
}

/* A mistyped folder should not cost the user the search. */
static enum tutti_status check_output(const char *path, struct tutti_error *err)
{
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
    if (strcmp(path, "-") == 0 || access(path, W_OK) == 0 || access(folder, W_OK) == 0)
        return TUTTI_OK;
    return tutti_fail(err, TUTTI_ERR_INPUT, "%s: cannot write: %s", path, strerror(errno));
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    struct settings *settings = call->settings;
    TUTTI_TRY(
        tutti_engine_parse(settings->common.engine, &tutti_all_solvers, &settings->engine, err));
    bool is_instance = settings->chunks || settings->steps || settings->rounds;
    int questions = is_instance + tutti_cli_given(call, "goal") + tutti_cli_given(call, "size");
    enum tutti_collective collective;
    TUTTI_TRY(tutti_collective_operand_parse(call->operands[1], settings->common.matrix,
                                             &collective, err));
    if (questions > 1 || (questions == 0 && collective != TUTTI_CUSTOM &&
                          !tutti_engine_is_classic(settings->engine)))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "give %sone of --chunks C --steps S, --goal latency|bandwidth and --size "
                          "BYTES",
                          questions ? "only " : "");
    if (is_instance && !(settings->chunks && settings->steps))
        return tutti_fail(err, TUTTI_ERR_INPUT, "an instance needs both --chunks and --steps");
    if (settings->model_file && !is_instance)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "--write-model needs an instance: give --chunks and --steps");
    if (settings->output)
        TUTTI_TRY(check_output(settings->output, err));
    return tutti_session_run_with(call, solve_by_symmetry,
                                  is_instance ? solve_instance : solve_goal, err);
}

const struct tutti_command tutti_solve_command = {
    .name = "solve",
    .operands = "TOPOLOGY COLLECTIVE",
    .operand_words = tutti_collective_operands,
    .summary = "synthesize one algorithm",
    .description =
        "Finds an algorithm with the given chunks, steps and rounds, or proves that there is none; "
        "or finds the best for a goal or a message size. In a round, a link of the topology's unit "
        "bandwidth carries one chunk. With a classic algorithm as the engine, nothing else need be "
        "given.\n"
        "COLLECTIVE may also be alltoallv with --matrix, or the JSON file of a custom collective. "
        "For those the goal is bandwidth by default, and --size scales all blocks alike.\n"
        "Exits with 0 when it is found, 1 when it is proved infeasible, and 3 when the search ends "
        "without an answer.",
    .examples =
        {
            {"synth solve dgx1 allgather --chunks 6 --steps 3 --rounds 7 -o allgather.json",
             "The bandwidth of six rings in three steps."},
            {"synth solve dgx1 allgather --chunks 3 --steps 2 --rounds 4 --engine z3",
             "Have Z3 prove that an instance is infeasible."},
            {"synth solve torus:8x8 allreduce --goal bandwidth -o allreduce.json",
             "The best for large messages."},
            {"synth solve dgx1 broadcast --root 3 --size 1M", "The best for one size."},
            {"synth solve dgx1 alltoallv --matrix traffic.csv -o exchange.json",
             "An uneven exchange."},
        },
    .groups = {{"What to find", FLAGS, 0},
               TUTTI_TRAFFIC_GROUP,
               TUTTI_SEARCH_GROUP,
               TUTTI_SOURCE_GROUP,
               TUTTI_MODEL_GROUP},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};
