#include "synth/show/views.h"

#include <string.h>

#include "ir/json.h"
#include "ir/orbits.h"
#include "support/file.h"
#include "support/progress.h"
#include "synth/commands/commands.h"
#include "synth/inputs.h"
#include "synth/session.h"

struct settings {
    struct tutti_common_settings common;
    const char *html, *svg;
    int step;
};

#define OPTION(name, value, type, field, help) \
    TUTTI_OPTION(name, value, type, struct settings, field, help)

static const struct tutti_option FLAGS[] = {
    {OPTION("html", "FILE", PATH, html, "write a page that needs nothing beside it")},
    {OPTION("svg", "FILE", PATH, svg, "write the plots alone")},
    {OPTION("step", "N", INT, step, "list all the sends of that step, counting from 0")},
    {0},
};

static bool prints_text(const struct settings *settings)
{
    return !(settings->html && strcmp(settings->html, "-") == 0) &&
           !(settings->svg && strcmp(settings->svg, "-") == 0);
}

static enum tutti_status describe_file(const struct tutti_invocation *call,
                                       const struct tutti_algorithm *algorithm, const char *path,
                                       struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    bool has_step = tutti_cli_given(call, "step");
    if (has_step && settings->step >= algorithm->step_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "--step %d: %s has %d steps, counted from 0",
                          settings->step, path, algorithm->step_count);
    TUTTI_TRY(tutti_report(call, "valid", algorithm, path, NULL, err));
    if (call->json || (!has_step && (settings->html || settings->svg)))
        return TUTTI_OK;
    return tutti_show_steps(algorithm, has_step ? settings->step : TUTTI_NONE, err);
}

static void describe_sections(const struct tutti_show_sections *content)
{
    for (size_t i = 0; i < content->count; i++) {
        printf("%s%s\n", i ? "\n" : "", content->items[i].title.text);
        tutti_comparison_print(&content->items[i].comparison);
    }
    puts("\n* is on the frontier of steps against R/C.");
}

static enum tutti_status write_pictures(struct tutti_invocation *call,
                                        struct tutti_show_sections *content,
                                        struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    if (!settings->html && !settings->svg)
        return TUTTI_OK;
    struct tutti_budget budget = tutti_session_budget(call);
    tutti_session_release_signals();
    enum tutti_status status = tutti_show_sections_add_baselines(content, &budget, err);
    tutti_progress_clear();
    tutti_session_budget(call); /* so that Ctrl-C leaves no half-written file behind */
    if (status == TUTTI_OK && settings->html)
        status = tutti_file_write(settings->html, tutti_show_html, content, err);
    if (status == TUTTI_OK && settings->svg)
        status = tutti_file_write(settings->svg, tutti_show_svg, content, err);
    return status;
}

/* Only a single file's sends are shown. Where they are too many to list, its text makes do with
 * those that the file has. */
static enum tutti_status load(const struct tutti_invocation *call, const char *path, bool is_single,
                              struct tutti_algorithm **algorithm, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    if (is_single && (settings->html || settings->svg))
        return tutti_algorithm_load(path, algorithm, err);
    TUTTI_TRY(tutti_algorithm_load_compact(path, algorithm, err));
    enum tutti_status status =
        is_single && !call->json ? tutti_algorithm_expand(algorithm, err) : TUTTI_OK;
    return status == TUTTI_ERR_INPUT ? TUTTI_OK : status;
}

/* Holds one algorithm at a time, and leaves the last in *algorithm. */
static enum tutti_status show(struct tutti_invocation *call, const struct tutti_inputs *inputs,
                              struct tutti_show_sections *content,
                              struct tutti_algorithm **algorithm, struct tutti_error *err)
{
    bool is_single = inputs->count == 1 && !inputs->has_folder;
    bool prints = prints_text(call->settings);
    if (!is_single && tutti_cli_given(call, "step"))
        return tutti_fail(err, TUTTI_ERR_INPUT, "--step needs a single FILE");
    for (size_t i = 0; i < inputs->count; i++) {
        tutti_algorithm_destroy(*algorithm);
        *algorithm = NULL;
        TUTTI_TRY(load(call, inputs->paths[i], is_single, algorithm, err));
        TUTTI_TRY(tutti_show_sections_add(content, *algorithm, inputs->paths[i], err));
        if (prints && (is_single || call->json))
            TUTTI_TRY(describe_file(call, *algorithm, inputs->paths[i], err));
    }
    if (is_single)
        content->algorithm = *algorithm;
    else if (prints && !call->json)
        describe_sections(content);
    return write_pictures(call, content, err);
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    struct tutti_inputs inputs = {0};
    struct tutti_show_sections content = {.model = tutti_session_model(call)};
    struct tutti_algorithm *algorithm = NULL;
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK && i < call->operand_count; i++)
        status = tutti_inputs_add(&inputs, call->operands[i], err);
    if (status == TUTTI_OK)
        status = show(call, &inputs, &content, &algorithm, err);
    tutti_algorithm_destroy(algorithm);
    tutti_show_sections_free(&content);
    tutti_inputs_free(&inputs);
    return status;
}

const struct tutti_command tutti_show_command = {
    .name = "show",
    .operands = "FILE|DIR...",
    .summary = "describe an algorithm or a folder of them, as text or in pictures",
    .description =
        "For a file, prints its costs, its busiest links and its sends. Its page draws the "
        "topology "
        "with each link's load and the limiting cut, and has a slider that shows which chunks "
        "cross "
        "which links in each step.\n"
        "For a folder or several files, lists them by collective. Their page plots the Pareto "
        "frontier, and predicted time against message size beside the rings and the lower bound.",
    .examples =
        {
            {"synth show allgather.json", "The schedule as text."},
            {"synth show allgather.json --html allgather.html", "A page to step through."},
            {"synth show frontier --svg frontier.svg", "The plots of a folder."},
        },
    .groups = {{"What to show", FLAGS, 0}, TUTTI_MODEL_GROUP},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};
