/* Whole documents: a self-contained HTML page, or an SVG picture. */
#include <inttypes.h>

#include "ir/json.h"
#include "page_texts.h"
#include "support/array.h"
#include "support/text.h"
#include "synth/policy.h"
#include "synth/show/diagram.h"
#include "synth/show/markup.h"
#include "synth/show/views.h"

static void write_plots(FILE *stream, const struct tutti_show_sections *content,
                        const struct tutti_show_section *section)
{
    tutti_markup_open_svg(stream, TUTTI_PLOTS_WIDTH, TUTTI_PLOTS_HEIGHT);
    tutti_draw_plots(stream, section, &content->model);
    fputs("</svg>\n<p>", stream);
    tutti_markup_text(stream, "%s", tutti_comparison_describe_error().text);
    fputs("</p>\n", stream);
}

static void write_comparison(FILE *stream, const struct tutti_show_section *section)
{
    const struct tutti_comparison *comparison = &section->comparison;
    fputs("<table><thead><tr><th>algorithm<th>(C,S,R)<th>stepwise<th>pipelined<th>latency"
          "<th>GB/s</thead><tbody>\n",
          stream);
    for (size_t i = 0; i < comparison->count; i++) {
        const struct tutti_comparison_entry *entry = &comparison->entries[i];
        const struct tutti_cost *cost = &entry->cost;
        fputs(entry->path ? "<tr class='file'><td>" : "<tr><td>", stream);
        tutti_markup_text(stream, "%s%s%s", entry->name, tutti_comparison_entry_suffix(entry),
                          tutti_comparison_is_on_frontier(comparison, entry) ? " (on the frontier)"
                                                                             : "");
        const char *why = tutti_comparison_why_below_bound(comparison, entry);
        if (why)
            tutti_markup_text(stream, " (below the bound: %s)", why);
        fprintf(stream, "<td>(%d,%d,%" PRId64 ")<td>%s<td>%s<td>%s<td>%.4g\n", entry->chunks,
                cost->steps, entry->rounds, tutti_fraction_format(cost->stepwise).text,
                tutti_cost_format(cost->pipelined, section->list).text,
                tutti_time_format(cost->latency_us).text, tutti_cost_gb_per_s(cost));
    }
    fputs("</tbody></table>\n", stream);
}

static void write_bound(FILE *stream, const struct tutti_show_section *section)
{
    if (!section->bound_text[0])
        return;
    fputs("<p class='bound'>", stream);
    tutti_markup_text(
        stream, "No algorithm takes less than %s rounds per chunk: %s. That covers %s.",
        tutti_cost_format(section->bounds.cost.cost, section->list).text, section->bound_text,
        tutti_claim_scope_describe(section->comparison.scope).text);
    fputs("</p>\n", stream);
}

static void write_section(FILE *stream, const struct tutti_show_sections *content,
                          const struct tutti_show_section *section)
{
    fputs("<section>\n", stream);
    if (section->is_plotted)
        write_plots(stream, content, section);
    if (!content->algorithm)
        write_bound(stream, section);
    fputs(content->count == 1 ? "<details open><summary>" : "<details><summary>", stream);
    tutti_markup_text(stream, "The algorithms for %s", section->title.text);
    fputs("</summary>\n", stream);
    write_comparison(stream, section);
    fputs("</details>\n</section>\n", stream);
}

static void write_loads(FILE *stream, const struct tutti_usage *usage)
{
    const struct tutti_topology *topology = usage->topology;
    int count = tutti_resource_count(topology);
    fprintf(stream,
            "<table id='totals'><thead><tr><th>over all steps<th>GB/s<th>%s<th>busy</thead>"
            "<tbody>\n",
            tutti_usage_unit(usage));
    for (int i = 0; i < TUTTI_MIN(count, TUTTI_SHOW_RESOURCES_IN_PAGE); i++) {
        int resource = usage->order[i];
        char name[256];
        fputs("<tr><td>", stream);
        tutti_markup_text(stream, "%s",
                          tutti_resource_describe(topology, resource, name, sizeof name));
        fprintf(stream, "<td>%g<td>%s<td>%.0f%%\n",
                (double)tutti_resource_kb_per_s(topology, resource) / TUTTI_KB_PER_GB,
                tutti_usage_amount(usage, resource).text, 100 * usage->share[resource]);
    }
    if (count > TUTTI_SHOW_RESOURCES_IN_PAGE)
        fprintf(stream, "<tr><td colspan='4'>and %d that are no busier\n",
                count - TUTTI_SHOW_RESOURCES_IN_PAGE);
    fputs("</tbody></table>\n", stream);
}

static enum tutti_status write_script(FILE *stream, const struct tutti_algorithm *algorithm,
                                      struct tutti_error *err)
{
    FILE *script = tutti_markup_open_script(stream);
    if (!script)
        return tutti_fail_memory(err, "writing a page");
    fputs("<script id='algorithm' type='application/json'>\n", stream);
    enum tutti_status status = tutti_algorithm_write(script, algorithm, err);
    fclose(script);
    fprintf(stream, "</script>\n<script>\n%s</script>\n", PAGE_JS);
    return status;
}

static enum tutti_status write_player(FILE *stream, const struct tutti_algorithm *algorithm,
                                      const struct tutti_show_section *section,
                                      const struct tutti_diagram *diagram, struct tutti_error *err)
{
    bool has_slider =
        algorithm->step_count && algorithm->send_count <= TUTTI_SHOW_MOST_EMBEDDED_SENDS;
    write_bound(stream, section);
    if (has_slider)
        fprintf(stream,
                "<form><label><input id='whole' type='checkbox' checked> all steps</label>\n"
                "<input id='step' type='range' min='0' max='%d' value='0' aria-label='step'>\n"
                "<label>only chunk <input id='chunk' type='number' min='0' max='%d'></label>\n"
                "<output id='caption'></output></form>\n",
                algorithm->step_count - 1, tutti_algorithm_chunk_count(algorithm) - 1);
    else if (algorithm->step_count)
        fputs(
            "<p>It has too many sends to step through here; synth show --step N lists them.</p>\n",
            stream);
    fputs("<div class='player'>\n", stream);
    tutti_markup_open_svg(stream, TUTTI_LAYOUT_WIDTH, diagram->height);
    tutti_diagram_draw(stream, diagram);
    fputs("</svg>\n<div class='loads'>\n", stream);
    write_loads(stream, &diagram->usage);
    fputs("<table id='crossings' hidden><thead><tr><th>link or limit<th>load<th>chunks (+ is "
          "reduced)</thead><tbody></tbody></table>\n</div>\n</div>\n",
          stream);
    return has_slider ? write_script(stream, algorithm, err) : TUTTI_OK;
}

static enum tutti_status write_algorithm(FILE *stream, const struct tutti_algorithm *algorithm,
                                         const struct tutti_show_section *section,
                                         struct tutti_error *err)
{
    const struct tutti_comparison_entry *entry = section->comparison.entries;
    fputs("<h1>", stream);
    tutti_markup_text(stream, "%s", algorithm->name);
    fputs("</h1>\n<p>", stream);
    tutti_markup_text(stream,
                      "%s, with (C,S,R) = (%d,%d,%" PRId64 "). Rounds per chunk: %s stepwise, %s "
                      "pipelined.",
                      section->title.text, entry->chunks, entry->cost.steps, entry->rounds,
                      tutti_fraction_format(entry->cost.stepwise).text,
                      tutti_cost_format(entry->cost.pipelined, section->list).text);
    fputs("</p>\n", stream);
    struct tutti_diagram diagram;
    enum tutti_status status = tutti_diagram_make(algorithm, &section->bounds.cost, &diagram, err);
    if (status == TUTTI_OK)
        status = write_player(stream, algorithm, section, &diagram, err);
    tutti_diagram_clear(&diagram);
    return status == TUTTI_OK && algorithm->list ? tutti_show_traffic(stream, algorithm, err)
                                                 : status;
}

enum tutti_status tutti_show_html(FILE *stream, const void *context, struct tutti_error *err)
{
    const struct tutti_show_sections *content = context;
    fputs("<!doctype html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
          "<meta name='viewport' content='width=device-width, initial-scale=1'>\n<title>",
          stream);
    tutti_markup_text(stream, "%s",
                      content->algorithm    ? content->algorithm->name
                      : content->count == 1 ? content->items[0].title.text
                                            : content->items[0].topology->name);
    fprintf(stream, "</title>\n<style>\n%s</style>\n</head>\n<body>\n", PAGE_CSS);
    if (content->algorithm)
        TUTTI_TRY(write_algorithm(stream, content->algorithm, content->items, err));
    for (size_t i = 0; i < content->count; i++)
        write_section(stream, content, &content->items[i]);
    fputs("</body>\n</html>\n", stream);
    return TUTTI_OK;
}

/* `diagram` may be NULL. */
static void write_svg(FILE *stream, const struct tutti_show_sections *content,
                      const struct tutti_diagram *diagram)
{
    int height = diagram ? diagram->height : 0, top = 0;
    for (size_t i = 0; i < content->count; i++)
        height += content->items[i].is_plotted ? TUTTI_PLOTS_HEIGHT : 0;
    tutti_markup_open_svg(stream, TUTTI_PLOTS_WIDTH, height);
    for (size_t i = 0; i < content->count; i++) {
        if (!content->items[i].is_plotted)
            continue;
        fprintf(stream, "<g transform='translate(0 %d)'>\n", top);
        tutti_draw_plots(stream, &content->items[i], &content->model);
        fputs("</g>\n", stream);
        top += TUTTI_PLOTS_HEIGHT;
    }
    if (diagram) {
        fprintf(stream, "<g transform='translate(%d %d)'>\n",
                (TUTTI_PLOTS_WIDTH - TUTTI_LAYOUT_WIDTH) / 2, top);
        tutti_diagram_draw(stream, diagram);
        fputs("</g>\n", stream);
    }
    fputs("</svg>\n", stream);
}

enum tutti_status tutti_show_svg(FILE *stream, const void *context, struct tutti_error *err)
{
    const struct tutti_show_sections *content = context;
    struct tutti_diagram diagram = {0};
    enum tutti_status status =
        content->algorithm
            ? tutti_diagram_make(content->algorithm, &content->items->bounds.cost, &diagram, err)
            : TUTTI_OK;
    if (status == TUTTI_OK)
        write_svg(stream, content, content->algorithm ? &diagram : NULL);
    tutti_diagram_clear(&diagram);
    return status;
}
