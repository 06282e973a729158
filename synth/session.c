#include "synth/session.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "algorithms/bounds/bounds.h"
#include "algorithms/invariant/choice.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/file.h"
#include "support/progress.h"
#include "support/text.h"
#include "synth/collective.h"
#include "synth/report.h"
#include "synth/symmetric.h"

#define COMMON(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct tutti_common_settings, field, help)

const struct tutti_option tutti_search_flags[] = {
    {COMMON("root", "RANK", INT, root,
            "the root of a broadcast, reduce, gather or scatter (default: 0; for build, each)")},
    {COMMON("engine", "NAME", TEXT, engine,
            "what decides: auto, z3, glpk, another engine, or a classic algorithm such as ring"),
     .preset = "auto"},
    {COMMON("invariant", NULL, FLAG, invariant,
            "add every element in one order, for TUTTI_INVARIANT=1")},
    {COMMON("timeout", "SECONDS", SECONDS, timeout_s,
            "stop then and keep what was found, as Ctrl-C does; 0 for no limit")},
    {COMMON("jobs", "N", INT, jobs, "threads to use (default: one for each core)"), .letter = 'j',
     .least = 1, .most = 1024},
    {COMMON("seed", "N", INT64, seed, "the same input and seed give the same file"), .preset = "0"},
    {0},
};

const struct tutti_option tutti_traffic_flags[] = {
    {COMMON("matrix", "FILE", PATH, matrix,
            "for alltoallv: the bytes from each row's rank to each column's, as CSV")},
    {0},
};

static const char *const MODES[] = {
    [TUTTI_COST_PIPELINED] = "pipelined", [TUTTI_COST_STEPWISE] = "stepwise", NULL};

const struct tutti_option tutti_model_flags[] = {
    {COMMON("mode", "MODE", CHOICE, model.mode, "whether slices stream through the steps"),
     .choices = MODES, .preset = "pipelined"},
    {COMMON("latency-us", "US", NUMBER, model.latency_us,
            "take links as ideal, with this latency for each send in microseconds"),
     .most = TUTTI_MAX_LATENCY_US},
    {0},
};

static atomic_bool is_interrupted;

/* timeout(1) signals both the process and its group, so a signal within half a second of the first
 * does not count as a second one. */
static void note_interruption(int signal_number)
{
    static atomic_int_least64_t first_ns;
    int_least64_t none = 0, now_ns = tutti_clock_ns();
    atomic_compare_exchange_strong(&first_ns, &none, now_ns);
    atomic_store(&is_interrupted, true);
    if (now_ns - atomic_load(&first_ns) > TUTTI_NS_PER_S / 2) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

static int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

struct tutti_budget tutti_session_budget(const struct tutti_invocation *call)
{
    const struct tutti_common_settings *settings = call->settings;
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    int64_t allowed_ns = (int64_t)(settings->timeout_s * TUTTI_NS_PER_S);
    return (struct tutti_budget){
        .deadline_ns = settings->timeout_s > 0 ? call->started_ns + allowed_ns : TUTTI_NEVER,
        .stop = &is_interrupted,
        .seed = (uint64_t)settings->seed,
        .jobs = settings->jobs ? settings->jobs : usable_cores(),
        .progress = tutti_progress_start(call->started_ns) ? tutti_progress_show : NULL,
    };
}

void tutti_session_release_signals(void)
{
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
}

const char *tutti_session_stop_reason(const struct tutti_budget *budget)
{
    if (!tutti_budget_spent(budget))
        return NULL;
    return atomic_load(&is_interrupted) ? "interrupted" : "timed out";
}

struct tutti_cost_model tutti_session_model(const struct tutti_invocation *call)
{
    const struct tutti_common_settings *settings = call->settings;
    struct tutti_cost_model model = settings->model;
    model.has_latency = tutti_cli_given(call, "latency-us");
    return model;
}

enum tutti_status tutti_session_choose_sum_tree(struct tutti_session *session,
                                                const struct tutti_problem *problem,
                                                struct tutti_error *err)
{
    const struct tutti_common_settings *settings = session->call->settings;
    free(session->sum_tree);
    session->sum_tree = NULL;
    if (!settings->invariant || !tutti_collective_reduces(problem->collective))
        return TUTTI_OK;
    enum tutti_status status = tutti_sum_tree_choose(problem->routes, &session->sum_tree, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "--invariant");
    return status;
}

static enum tutti_status open_routes(const struct tutti_invocation *call,
                                     const struct tutti_problem *problem,
                                     const struct tutti_topology *topology,
                                     struct tutti_routes **routes, struct tutti_error *err)
{
    enum tutti_status status = tutti_routes_create(topology, routes, err);
    if (status == TUTTI_ERR_INPUT)
        tutti_symmetric_advise(err);
    if (status == TUTTI_OK && problem->collective != TUTTI_CUSTOM)
        status = tutti_routes_check_reach(*routes, problem->collective, problem->root, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", tutti_file_origin(call->operands[0]));
    return status;
}

/* Leaves *routes NULL if the shortcut has done the work. */
static enum tutti_status open_machine(struct tutti_session *session,
                                      tutti_session_shortcut *shortcut,
                                      struct tutti_routes **routes, struct tutti_error *err)
{
    struct tutti_topology *topology;
    TUTTI_TRY(
        tutti_session_open_topology(session->call, session->call->operands[0], &topology, err));
    bool is_done = false;
    enum tutti_status status = shortcut ? shortcut(session, topology, &is_done, err) : TUTTI_OK;
    if (status == TUTTI_OK && !is_done) {
        tutti_session_release_signals();
        status = open_routes(session->call, &session->problem, topology, routes, err);
    }
    tutti_topology_release(topology);
    return status;
}

static enum tutti_status parse_collective(const struct tutti_invocation *call,
                                          enum tutti_collective *out, struct tutti_error *err)
{
    const struct tutti_common_settings *settings = call->settings;
    for (size_t i = 0; i < TUTTI_LENGTH(call->command->groups); i++)
        if (call->command->groups[i].options == tutti_traffic_flags)
            return tutti_collective_operand_parse(call->operands[1], settings->matrix, out, err);
    if (tutti_names_match(call->operands[1], "alltoallv") || tutti_file_is_json(call->operands[1]))
        return tutti_collective_require_named(TUTTI_CUSTOM, "this command", err);
    return tutti_collective_parse(call->operands[1], out, err);
}

static enum tutti_status open_list(struct tutti_session *session, struct tutti_block_list **list,
                                   struct tutti_error *err)
{
    const struct tutti_common_settings *settings = session->call->settings;
    TUTTI_TRY(tutti_collective_operand_load(session->call->operands[1], settings->matrix,
                                            session->problem.routes->topology->rank_count, list,
                                            err));
    session->problem.list = *list;
    if (settings->invariant && (*list)->reduces)
        return tutti_collective_require_named(TUTTI_CUSTOM, "--invariant", err);
    struct tutti_step_bound farthest;
    return tutti_bound_steps(&session->problem, &farthest, err);
}

enum tutti_status tutti_session_run(struct tutti_invocation *call,
                                    enum tutti_status (*work)(struct tutti_session *session,
                                                              struct tutti_error *err),
                                    struct tutti_error *err)
{
    return tutti_session_run_with(call, NULL, work, err);
}

enum tutti_status tutti_session_run_with(struct tutti_invocation *call,
                                         tutti_session_shortcut *shortcut,
                                         enum tutti_status (*work)(struct tutti_session *session,
                                                                   struct tutti_error *err),
                                         struct tutti_error *err)
{
    const struct tutti_common_settings *settings = call->settings;
    struct tutti_session session = {
        .call = call,
        .problem = {.collective = TUTTI_ALLREDUCE, .root = settings->root},
        .model = tutti_session_model(call),
    };
    if (call->operand_count > 1)
        TUTTI_TRY(parse_collective(call, &session.problem.collective, err));
    struct tutti_routes *routes = NULL;
    struct tutti_block_list *list = NULL;
    bool is_list = session.problem.collective == TUTTI_CUSTOM;
    enum tutti_status status = open_machine(&session, is_list ? NULL : shortcut, &routes, err);
    session.problem.routes = routes;
    if (status == TUTTI_OK && is_list)
        status = open_list(&session, &list, err);
    if (status == TUTTI_OK && routes) {
        tutti_report_runtime_needs(routes->topology);
        if (!tutti_collective_has_root(session.problem.collective))
            session.problem.root = 0;
        session.budget = tutti_session_budget(call);
        status = work(&session, err);
        tutti_progress_clear();
    }
    free(session.sum_tree);
    tutti_block_list_release(list);
    tutti_routes_destroy(routes);
    return status;
}
