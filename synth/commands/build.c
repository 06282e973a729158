#include <stdio.h>
#include <string.h>

#include "encoders/solvers.h"
#include "ir/claims.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/progress.h"
#include "synth/build/groups.h"
#include "synth/build/root_search.h"
#include "synth/build/summary.h"
#include "synth/build/writer.h"
#include "synth/commands/commands.h"
#include "synth/policy.h"
#include "synth/session.h"
#include "synth/verdict.h"

struct settings {
    struct tutti_common_settings common;
    const char *output, *groups, *collectives;
    int max_chunks;
};

#define OPTION(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct settings, field, help)

static const struct tutti_option FLAGS[] = {
    {OPTION("output", "DIR", PATH, output, "write the algorithms and their index there"),
     .letter = 'o'},
    {OPTION("groups", "LIST", LIST, groups,
            "also for each host, socket or rail, or for listed ranks such as 0-3/4-7"),
     .separator = '/'},
    {OPTION("collectives", "LIST", LIST, collectives, "only these, such as allreduce,allgather")},
    {OPTION("max-chunks", "C", INT, max_chunks, "the most chunks in a block"), .least = 1,
     .most = TUTTI_MAX_CHUNKS},
    {0},
};

struct build {
    struct tutti_session *session;
    const struct settings *settings;
    struct tutti_goal goal;
    bool wanted[TUTTI_COLLECTIVE_COUNT];
    struct tutti_subgroups groups;
    struct tutti_build_writer writer;
    struct tutti_build_summary *summaries; /* the machine's, then one for each group */
    int missing;                           /* searches that found nothing */
};

/* `group` is NULL for the whole machine. One search serves all the groups that are alike. */
static enum tutti_status save(struct build *build, const struct tutti_subgroup *group,
                              const struct tutti_winners *winners,
                              const struct tutti_automorphisms *automorphisms,
                              struct tutti_error *err)
{
    build->missing += winners->count == 0;
    if (!group) {
        TUTTI_TRY(tutti_build_writer_put(
            &build->writer, winners, build->session->problem.routes->topology, automorphisms, err));
        return tutti_build_summary_add(build->summaries, winners, 1, &build->goal.model, err);
    }
    int saved = 0;
    const struct tutti_subgroup *end = build->groups.groups + build->groups.count;
    for (const struct tutti_subgroup *other = group; other < end; other++) {
        if (!tutti_subgroups_are_alike(group, other) ||
            (other != group && tutti_budget_spent(&build->session->budget)))
            continue;
        TUTTI_TRY(tutti_build_writer_put(&build->writer, winners, other->routes->topology,
                                         automorphisms, err));
        saved++;
    }
    return tutti_build_summary_add(&build->summaries[1 + (group - build->groups.groups)], winners,
                                   saved, &build->goal.model, err);
}

static enum tutti_status save_roots(struct build *build, const struct tutti_subgroup *group,
                                    struct tutti_root_search *search, struct tutti_error *err)
{
    int ranks = search->problem.routes->topology->rank_count;
    const struct tutti_automorphisms *shared =
        ranks > TUTTI_BUILD_MOST_RANKS_FOR_FILE_PER_ROOT ? search->automorphisms : NULL;
    bool one_root = tutti_cli_given(build->session->call, "root");
    for (int root = 0; root < ranks; root++) {
        struct tutti_winners *winners;
        if (!search->is_wanted[root] ||
            (!one_root && tutti_automorphisms_class(shared, root) != root))
            continue;
        TUTTI_TRY(tutti_root_search_get(search, root, &winners, err));
        TUTTI_TRY(save(build, group, winners, shared, err));
    }
    return TUTTI_OK;
}

static bool is_first_of_its_kind(const struct build *build, const struct tutti_subgroup *group)
{
    for (const struct tutti_subgroup *earlier = build->groups.groups; earlier < group; earlier++)
        if (tutti_subgroups_are_alike(earlier, group))
            return false;
    return true;
}

static enum tutti_status build_collective(struct build *build, const struct tutti_subgroup *group,
                                          enum tutti_collective collective, struct tutti_error *err)
{
    const struct tutti_routes *routes = group ? group->routes : build->session->problem.routes;
    int ranks = routes->topology->rank_count;
    struct tutti_root_search search = {
        .problem = {routes, collective, .root = 0}, .goal = build->goal, .budget = &build->session->budget};
    if (!tutti_budget_spent(search.budget))
        TUTTI_TRY(tutti_session_choose_sum_tree(build->session, &search.problem, err));
    search.goal.sum_tree = build->session->sum_tree;
    struct tutti_automorphisms *automorphisms = NULL;
    bool has_root = tutti_collective_has_root(collective),
         one_root = tutti_cli_given(build->session->call, "root");
    if (has_root && !search.goal.sum_tree && ranks > TUTTI_BUILD_MOST_RANKS_FOR_EVERY_ROOT &&
        !tutti_budget_spent(search.budget))
        TUTTI_TRY(tutti_root_classes_find(routes->topology, &automorphisms, err));
    bool *is_wanted = tutti_array_create(ranks, sizeof *is_wanted);
    for (int root = 0; is_wanted && root < ranks; root++)
        is_wanted[root] = has_root ? !one_root || root == build->settings->common.root : root == 0;
    search.automorphisms = automorphisms;
    search.is_wanted = is_wanted;
    enum tutti_status status = is_wanted ? save_roots(build, group, &search, err)
                                         : tutti_fail_memory(err, "listing roots");
    tutti_root_search_clear(&search);
    tutti_automorphisms_release(automorphisms);
    free(is_wanted);
    return status;
}

/* What jobs use most comes first, in case time runs out. */
static enum tutti_status build_all(struct build *build, struct tutti_error *err)
{
    static const enum tutti_collective order[] = {
        TUTTI_ALLREDUCE, TUTTI_ALLGATHER, TUTTI_REDUCESCATTER, TUTTI_ALLTOALL,
        TUTTI_BROADCAST, TUTTI_REDUCE,    TUTTI_GATHER,        TUTTI_SCATTER};
    for (size_t i = 0; i < TUTTI_LENGTH(order); i++) {
        if (!build->wanted[order[i]])
            continue;
        TUTTI_TRY(build_collective(build, NULL, order[i], err));
        for (size_t j = 0; j < build->groups.count; j++)
            if (is_first_of_its_kind(build, &build->groups.groups[j]))
                TUTTI_TRY(build_collective(build, &build->groups.groups[j], order[i], err));
    }
    return TUTTI_OK;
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

static enum tutti_status choose_groups(struct build *build, struct tutti_error *err)
{
    const struct tutti_topology *machine = build->session->problem.routes->topology;
    if (!build->settings->groups)
        return TUTTI_OK;
    enum tutti_status status =
        tutti_subgroups_parse(build->settings->groups, machine, &build->groups, err);
    if (status == TUTTI_OK)
        status = tutti_subgroups_share(&build->groups, build->session->problem.routes,
                                       &build->session->budget, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "--groups");
    else if (build->groups.count == 0)
        tutti_cli_warn("--groups adds nothing: each group is one rank or the whole machine");
    return status;
}

static enum tutti_status prepare(struct build *build, struct tutti_error *err)
{
    const struct tutti_topology *machine = build->session->problem.routes->topology;
    TUTTI_TRY(tutti_collective_check_root(build->settings->common.root, machine->rank_count, err));
    TUTTI_TRY(tutti_engine_parse_for_goal(build->settings->common.engine, &tutti_all_solvers,
                                          &build->goal.engine, err));
    TUTTI_TRY(choose_collectives(build, err));
    TUTTI_TRY(choose_groups(build, err));
    build->summaries = tutti_array_create(1 + build->groups.count, sizeof *build->summaries);
    if (!build->summaries)
        return tutti_fail_memory(err, "starting a build");
    return tutti_build_writer_open(&build->writer, machine, &build->groups, &build->session->budget,
                                   err);
}

static void print_summaries(const struct build *build)
{
    const struct tutti_routes *routes = build->session->problem.routes;
    tutti_build_summary_print(build->summaries, routes->topology->name,
                              routes->topology->rank_count);
    for (size_t i = 0; i < build->groups.count; i++)
        tutti_build_summary_print(&build->summaries[1 + i], build->groups.groups[i].label,
                                  build->groups.groups[i].rank_count);
    printf("The latency is predicted, and GB/s is at the links' stated rates, for the worst root.\n"
           "The bounds cover %s.\n"
           "Wrote %d algorithm%s and an index; run with TUTTI_ALGORITHMS=%s\n",
           tutti_claim_scope_describe(tutti_claim_scope_of(routes)).text, build->writer.file_count,
           build->writer.file_count == 1 ? "" : "s", build->writer.folder);
}

static enum tutti_status sum_up(const struct build *build, struct tutti_error *err)
{
    const char *stop = tutti_session_stop_reason(&build->session->budget);
    const char *reason = stop ? stop : "the engine gave up";
    if (build->writer.file_count == 0)
        return tutti_verdict_report_unknown(build->session->call, reason, NULL, err);
    tutti_progress_clear();
    if (!build->session->call->json)
        print_summaries(build);
    if (build->missing > 0)
        tutti_cli_warn("%s; %d searches found nothing, and the runtime will use classics for those",
                       reason, build->missing);
    else if (stop)
        tutti_cli_warn("%s; the algorithms found so far are kept", stop);
    return TUTTI_OK;
}

static enum tutti_status fill_folder(struct tutti_session *session, struct tutti_error *err)
{
    const struct settings *settings = session->call->settings;
    struct build build = {
        .session = session,
        .settings = settings,
        .goal = {.kind = TUTTI_GOAL_ALL_SIZES,
                 .model = session->model,
                 .solvers = &tutti_all_solvers,
                 .max_chunks = settings->max_chunks,
                 .hurried = true},
        .writer = {.call = session->call, .folder = settings->output, .model = session->model},
    };
    enum tutti_status status = prepare(&build, err);
    if (status == TUTTI_OK)
        status = build_all(&build, err);
    status = tutti_build_writer_close(&build.writer, status, err);
    if (status == TUTTI_OK)
        status = sum_up(&build, err);
    free(build.summaries);
    tutti_subgroups_clear(&build.groups);
    return status;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    if (!settings->output || !settings->output[0])
        return tutti_fail(err, TUTTI_ERR_INPUT, "give -o DIR, the folder for the algorithms");
    return tutti_session_run(call, fill_folder, err);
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
        "same time: each is given an even share of the links that they have in common.",
    .examples =
        {
            {"synth build dgx1 -o algorithms", "Then run with TUTTI_ALGORITHMS=algorithms."},
            {"synth build dgx-a100 --hosts 4 --groups host,rail -o algorithms",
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
