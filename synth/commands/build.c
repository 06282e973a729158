#include <stdio.h>
#include <string.h>

#include "encoders/solvers.h"
#include "ir/claims.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/progress.h"
#include "synth/build/builder.h"
#include "synth/build/group_wiring.h"
#include "synth/commands/commands.h"
#include "synth/report.h"
#include "synth/session.h"
#include "synth/symmetric.h"
#include "synth/verdict.h"
#include "synth/workload/files.h"
#include "synth/workload/savings.h"
#include "synth/workload/sets.h"

struct settings {
    struct tutti_common_settings common;
    const char *output, *groups, *workload, *collectives;
    int steps, max_chunks;
};

#define OPTION(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct settings, field, help)

static const struct tutti_option FLAGS[] = {
    {OPTION("output", "DIR", PATH, output, "write the algorithms and their index there"),
     .letter = 'o'},
    {OPTION("groups", "LIST", LIST, groups,
            "also for each host, socket or rail, for listed ranks such as 0-3/4-7, or for a layout "
            "such as tp=8,pp=2,dp=8,ep=16"),
     .separator = '/'},
    {OPTION("workload", "FILE", LIST, workload,
            "only for the calls in this PyTorch trace or NCCL log, or in a folder of them; may be "
            "repeated"),
     .separator = '\n'},
    {OPTION("steps", "N", INT, steps, "the training steps that the workload covers"), .least = 1},
    {OPTION("collectives", "LIST", LIST, collectives, "only these, such as allreduce,allgather")},
    {OPTION("max-chunks", "C", INT, max_chunks, "the most chunks in a block"), .least = 1,
     .most = TUTTI_MAX_CHUNKS},
    {0},
};

struct build {
    struct tutti_session *session;
    const struct settings *settings;
    bool wanted[TUTTI_COLLECTIVE_COUNT];
    struct tutti_workload workload;
    struct tutti_subgroup whole; /* the machine, whose routes it borrows */
    struct tutti_subgroups groups;
    struct tutti_build_writer writer;
    struct tutti_builder builder;
    struct tutti_savings savings;
};

/* What jobs use most comes first, in case time runs out. */
static enum tutti_status build_all(struct build *build, struct tutti_error *err)
{
    static const enum tutti_collective order[] = {
        TUTTI_ALLREDUCE, TUTTI_ALLGATHER, TUTTI_REDUCESCATTER, TUTTI_ALLTOALL,
        TUTTI_BROADCAST, TUTTI_REDUCE,    TUTTI_GATHER,        TUTTI_SCATTER};
    for (size_t i = 0; i < TUTTI_LENGTH(order); i++)
        if (build->wanted[order[i]])
            TUTTI_TRY(tutti_builder_run(&build->builder, order[i], err));
    if (!build->settings->workload || build->writer.file_count == 0)
        return TUTTI_OK;
    return tutti_savings_predict(&build->whole, &build->groups, &build->writer.inventory.index,
                                 &build->savings, err);
}

static enum tutti_status choose_collectives(struct build *build, struct tutti_error *err)
{
    const char *list = build->settings->collectives;
    for (int i = 0; i < TUTTI_COLLECTIVE_COUNT; i++)
        build->wanted[i] = !list;
    for (; list; list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL) {
        char name[64];
        enum tutti_collective collective;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(list, ","), list);
        TUTTI_TRY(tutti_collective_parse(name, &collective, err));
        build->wanted[collective] = true;
    }
    return TUTTI_OK;
}

static enum tutti_status list_groups(struct build *build, struct tutti_error *err)
{
    const struct settings *settings = build->settings;
    if (settings->workload) {
        TUTTI_TRY(tutti_workload_read(settings->workload, &build->workload, err));
        return tutti_workload_list_sets(&build->workload, &build->whole, &build->groups, err);
    }
    if (!settings->groups)
        return TUTTI_OK;
    TUTTI_TRY(
        tutti_subgroups_parse(settings->groups, build->workload.machine, &build->groups, err));
    if (build->groups.count == 0)
        tutti_cli_warn("--groups adds nothing: each group is one rank or the whole machine");
    return TUTTI_OK;
}

static enum tutti_status choose_groups(struct build *build, struct tutti_error *err)
{
    enum tutti_status status = list_groups(build, err);
    if (status == TUTTI_OK)
        status =
            tutti_subgroups_wire(&build->groups, build->whole.routes, &build->session->budget, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, build->settings->workload ? "--workload" : "--groups");
    return status;
}

static enum tutti_status prepare(struct build *build, struct tutti_error *err)
{
    const struct tutti_topology *machine = build->session->problem.routes->topology;
    TUTTI_TRY(tutti_collective_check_root(build->settings->common.root, machine->rank_count, err));
    TUTTI_TRY(tutti_engine_parse_for_goal(build->settings->common.engine, &tutti_all_solvers,
                                          &build->builder.goal.engine, err));
    TUTTI_TRY(choose_collectives(build, err));
    TUTTI_TRY(choose_groups(build, err));
    TUTTI_TRY(tutti_builder_open(&build->builder, &build->whole, &build->groups, err));
    return tutti_build_writer_open(&build->writer, machine, &build->groups, &build->session->budget,
                                   err);
}

static void print_summaries(const struct build *build)
{
    const struct tutti_routes *routes = build->session->problem.routes;
    for (int i = 0; i < build->builder.count; i++) {
        const struct tutti_build_target *target = &build->builder.targets[i];
        tutti_build_summary_print(&target->summary,
                                  i ? target->group->label : routes->topology->name,
                                  target->group->rank_count);
    }
    printf("The latency is predicted, and GB/s is at the links' stated rates, for the worst root.\n"
           "The bounds cover %s.\n"
           "Wrote %d algorithm%s and an index; run with TUTTI_ALGORITHMS=%s\n",
           tutti_claim_scope_describe(tutti_claim_scope_of(routes)).text, build->writer.file_count,
           build->writer.file_count == 1 ? "" : "s", build->writer.folder);
}

static enum tutti_status sum_up(const struct build *build, struct tutti_error *err)
{
    const char *stop = tutti_session_stop_reason(&build->session->budget);
    const char *reason =
        stop ? stop
        : build->builder.lacks_routes
            ? "a machine this large gets only symmetric algorithms, which have no root"
            : "the engine gave up";
    if (build->writer.file_count == 0)
        return tutti_verdict_report_unknown(build->session->call, reason, NULL, err);
    tutti_progress_clear();
    if (!build->session->call->json)
        print_summaries(build);
    if (build->builder.missing > 0)
        tutti_cli_warn("%s; %d searches found nothing, and the runtime will use classics for those",
                       reason, build->builder.missing);
    else if (stop)
        tutti_cli_warn("%s; the algorithms found so far are kept", stop);
    return build->settings->workload ? tutti_savings_print(&build->savings, &build->workload,
                                                           build->session->call->json, err)
                                     : TUTTI_OK;
}

static enum tutti_status fill_folder(struct tutti_session *session, struct tutti_error *err)
{
    const struct settings *settings = session->call->settings;
    const struct tutti_topology *machine = session->problem.routes->topology;
    struct build build = {
        .session = session,
        .settings = settings,
        .workload = {.machine = machine, .given_steps = settings->steps},
        .whole = {.label = "all",
                  .rank_count = machine->rank_count,
                  .routes = (struct tutti_routes *)session->problem.routes,
                  .team = TUTTI_NONE},
        .writer = {.call = session->call, .folder = settings->output, .model = session->model},
        .builder = {.goal = {.kind = TUTTI_GOAL_ALL_SIZES,
                             .model = session->model,
                             .solvers = &tutti_all_solvers,
                             .max_chunks = settings->max_chunks,
                             .hurried = true},
                    .budget = &session->budget,
                    .writer = &build.writer,
                    .root =
                        tutti_cli_given(session->call, "root") ? settings->common.root : TUTTI_NONE,
                    .is_invariant = settings->common.invariant},
    };
    build.builder.lacks_routes = !session->problem.routes->out_start;
    enum tutti_status status = prepare(&build, err);
    if (status == TUTTI_OK)
        status = build_all(&build, err);
    status = tutti_build_writer_close(&build.writer, status, err);
    if (status == TUTTI_OK)
        status = sum_up(&build, err);
    free(build.savings.rows);
    tutti_builder_clear(&build.builder);
    tutti_subgroups_clear(&build.groups);
    tutti_workload_clear(&build.workload);
    return status;
}

/* A machine that is too large for a table of routes gets the collectives that symmetry serves. */
static enum tutti_status fill_without_routes(struct tutti_session *session,
                                             const struct tutti_topology *topology, bool *is_done,
                                             struct tutti_error *err)
{
    const struct settings *settings = session->call->settings;
    if (tutti_may_have_all_routes(topology) || settings->groups || settings->workload ||
        settings->common.invariant || tutti_cli_given(session->call, "engine"))
        return TUTTI_OK;
    struct build asked = {.settings = settings};
    TUTTI_TRY(choose_collectives(&asked, err));
    for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++)
        if (settings->collectives && asked.wanted[collective] &&
            !tutti_orbit_graph_serves(collective))
            return TUTTI_OK;
    struct tutti_orbit_graph *quotient;
    TUTTI_TRY(tutti_orbit_graph_create(topology, &quotient, err));
    *is_done = quotient != NULL;
    tutti_orbit_graph_destroy(quotient);
    if (!*is_done)
        return TUTTI_OK;
    struct tutti_routes none = {.topology = (struct tutti_topology *)topology,
                                .has_every_choice = true};
    tutti_report_runtime_needs(topology);
    session->problem.routes = &none;
    session->budget = tutti_session_budget(session->call);
    enum tutti_status status = fill_folder(session, err);
    session->problem.routes = NULL;
    return status;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    if (!settings->output || !settings->output[0])
        return tutti_fail(err, TUTTI_ERR_INPUT, "give -o DIR, the folder for the algorithms");
    if (settings->workload && settings->groups)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "a workload names its own groups; give --workload or --groups");
    if (settings->steps && !settings->workload)
        return tutti_fail(err, TUTTI_ERR_INPUT, "--steps counts those of a --workload");
    return tutti_session_run_with(call, fill_without_routes, fill_folder, err);
}

const struct tutti_command tutti_build_command = {
    .name = "build",
    .operands = "TOPOLOGY",
    .summary = "synthesize all that an application needs",
    .description =
        "For every collective and root, writes the algorithms that are predicted to be fastest at "
        "some message size, and an index from which the runtime chooses. With --root, only that "
        "root. A later build into the same folder moves into retired/ the files that it matches or "
        "beats, and those for an outdated wiring of the machine. It ends with a summary in GB/s; "
        "--json lists every file.\n"
        "Groups of one kind, and listed groups with no rank in common, are taken to run at the "
        "same time, and are synthesized together where they have links in common. A layout has the "
        "sizes tp, cp, dp, pp, ep and etp, and Megatron-LM's order=tp-cp-ep-dp-pp unless it gives "
        "another.\n"
        "With --workload it also predicts the time that a step saves over NCCL. An NCCL log needs "
        "NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,COLL.",
    .examples =
        {
            {"synth build dgx1 -o algorithms", "Then run with TUTTI_ALGORITHMS=algorithms."},
            {"synth build dgx-a100 --hosts 4 --groups tp=8,dp=4 -o algorithms",
             "With the communicators of tensor and data parallelism."},
            {"synth build pcie8 --groups 0-3/4-7 -o algorithms",
             "With two halves that run at once."},
        },
    .groups = {{"What to build", FLAGS, 0},
               TUTTI_SEARCH_GROUP,
               TUTTI_SOURCE_GROUP,
               TUTTI_MODEL_GROUP},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};
