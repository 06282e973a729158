/* Three plots of one problem: the frontier, the predicted time, and that time as a multiple of the
 * bound. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "support/array.h"
#include "synth/show/axes.h"
#include "synth/show/labels.h"
#include "synth/show/markup.h"
#include "synth/show/views.h"

#define FILE_COLOUR "#1559b0"
#define RING_COLOUR "#e07b16"
#define NCCL_COLOUR "#3d8b37"
#define CLASSIC_COLOUR "#6b7580"
#define BOUND_STYLE "stroke='#222' stroke-dasharray='5 4' stroke-width='1.3'"

enum { PANEL_WIDTH = TUTTI_PLOTS_WIDTH / 3, LABEL_HEIGHT = 14 };
enum { LEAST_LOG_BYTES = 10, MOST_LOG_BYTES = 30, SAMPLES_PER_DOUBLING = 3 };

struct frontier_plot {
    FILE *stream;
    const struct tutti_comparison *comparison;
    struct tutti_axis x, y;
    struct tutti_obstacles obstacles;
};

struct point {
    double x, y;
};

static struct point point_of(const struct frontier_plot *plot, const struct tutti_cost *cost)
{
    return (struct point){tutti_axis_position(&plot->x, cost->steps),
                          tutti_axis_position(&plot->y, tutti_fraction_value(cost->stepwise))};
}

/* Keeps labels off a point, or off a horizontal or vertical line. */
static void keep_clear(struct frontier_plot *plot, struct point a, struct point b, double margin)
{
    tutti_obstacles_add(&plot->obstacles,
                        (struct tutti_box){fmin(a.x, b.x) - margin, fmin(a.y, b.y) - margin,
                                           fmax(a.x, b.x) + margin, fmax(a.y, b.y) + margin});
}

static const char *colour_of(const struct tutti_comparison_entry *entry)
{
    return entry->kind == TUTTI_ENTRY_FILE   ? FILE_COLOUR
           : entry->kind == TUTTI_ENTRY_RING ? RING_COLOUR
                                             : CLASSIC_COLOUR;
}

static const char *file_style(bool is_proved)
{
    return is_proved ? "r='5' stroke-width='1.8' stroke='" FILE_COLOUR "' fill='" FILE_COLOUR "'"
                     : "r='5' stroke-width='1.8' stroke='" FILE_COLOUR "' fill='#fff'";
}

static struct tutti_label sizes_of(const struct tutti_comparison_entry *entry)
{
    struct tutti_label sizes;
    snprintf(sizes.text, sizeof sizes.text, "(%d,%d,%" PRId64 ")", entry->chunks, entry->cost.steps,
             entry->rounds);
    return sizes;
}

/* A file is a disc if it is proved Pareto-optimal and a ring if not. A classic is a small square.
 */
static void draw_point(struct frontier_plot *plot, const struct tutti_comparison_entry *entry)
{
    struct point at = point_of(plot, &entry->cost);
    bool is_file = entry->kind == TUTTI_ENTRY_FILE;
    if (is_file)
        fprintf(plot->stream, "<circle class='%s' cx='%.1f' cy='%.1f' %s><title>",
                entry->is_proved ? "proved" : "unproved", at.x, at.y, file_style(entry->is_proved));
    else
        fprintf(plot->stream, "<path class='classic' d='M%.1f %.1fh6v6h-6z' fill='%s'><title>",
                at.x - 3, at.y - 3, colour_of(entry));
    tutti_markup_text(plot->stream, "%s %s", entry->name, sizes_of(entry).text);
    fprintf(plot->stream, "</title></%s>\n", is_file ? "circle" : "path");
    keep_clear(plot, at, at, is_file ? 6 : 4);
}

/* Variants of one classic that lie close together share the label of the first. */
static bool repeats_label(const struct frontier_plot *plot,
                          const struct tutti_comparison_entry *entry)
{
    struct point at = point_of(plot, &entry->cost);
    for (const struct tutti_comparison_entry *other = plot->comparison->entries; other < entry;
         other++) {
        struct point there = point_of(plot, &other->cost);
        if (other->kind == entry->kind && strcmp(other->name, entry->name) == 0 &&
            hypot(at.x - there.x, at.y - there.y) < LABEL_HEIGHT)
            return true;
    }
    return false;
}

/* A label that had to move away gets a line to its point. One that finds no room is left out. */
static void draw_label(struct frontier_plot *plot, const struct tutti_comparison_entry *entry)
{
    struct point at = point_of(plot, &entry->cost);
    struct tutti_label sizes = sizes_of(entry);
    const char *text = entry->kind == TUTTI_ENTRY_FILE ? sizes.text : entry->name;
    struct tutti_box box;
    if (repeats_label(plot, entry) ||
        !tutti_obstacles_place(&plot->obstacles, at.x, at.y,
                               tutti_markup_width(text, TUTTI_MARKUP_SMALL_FONT), LABEL_HEIGHT,
                               &box))
        return;
    struct point near = {fmax(box.left, fmin(at.x, box.right)),
                         fmax(box.top, fmin(at.y, box.bottom))};
    double distance = hypot(near.x - at.x, near.y - at.y);
    if (distance > LABEL_HEIGHT)
        fprintf(plot->stream, "<path d='M%.1f %.1fL%.1f %.1f' stroke='%s' stroke-width='0.6'/>",
                at.x + (near.x - at.x) * 6 / distance, at.y + (near.y - at.y) * 6 / distance,
                near.x, near.y, colour_of(entry));
    fprintf(plot->stream,
            "<text x='%.1f' y='%.1f' font-size='%d' text-anchor='middle' fill='%s'>%s</text>\n",
            (box.left + box.right) / 2, box.bottom - 3.5, TUTTI_MARKUP_SMALL_FONT, colour_of(entry),
            text);
}

/* The file on the frontier with the fewest steps after those of `last`, which may be NULL. */
static const struct tutti_comparison_entry *
next_on_frontier(const struct tutti_comparison *comparison,
                 const struct tutti_comparison_entry *last)
{
    const struct tutti_comparison_entry *next = NULL;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct tutti_comparison_entry *entry = &comparison->entries[i];
        if ((!last || entry->cost.steps > last->cost.steps) &&
            (!next || entry->cost.steps < next->cost.steps) &&
            tutti_comparison_is_on_frontier(comparison, entry))
            next = entry;
    }
    return next;
}

static void draw_staircase(struct frontier_plot *plot)
{
    fputs("<path class='frontier' fill='none' stroke='" FILE_COLOUR "' stroke-width='1.5' d='",
          plot->stream);
    for (const struct tutti_comparison_entry *entry = next_on_frontier(plot->comparison, NULL),
                                             *next;
         entry; entry = next) {
        next = next_on_frontier(plot->comparison, entry);
        struct point from = point_of(plot, &entry->cost);
        struct point to =
            next ? point_of(plot, &next->cost) : (struct point){TUTTI_PLOT_RIGHT, from.y};
        fprintf(plot->stream, "M%.1f %.1fH%.1fV%.1f", from.x, from.y, to.x, to.y);
        keep_clear(plot, from, (struct point){to.x, from.y}, 1);
        keep_clear(plot, (struct point){to.x, from.y}, to, 1);
    }
    fputs("'/>\n", plot->stream);
}

static void draw_bound(struct frontier_plot *plot)
{
    struct point corner = point_of(plot, &plot->comparison->bound);
    fprintf(plot->stream, "<path d='M%.1f %dV%.1fH%d' fill='none' " BOUND_STYLE "/>\n", corner.x,
            TUTTI_PLOT_TOP, corner.y, TUTTI_PLOT_RIGHT);
    keep_clear(plot, corner, (struct point){corner.x, TUTTI_PLOT_TOP}, 1);
    keep_clear(plot, corner, (struct point){TUTTI_PLOT_RIGHT, corner.y}, 1);
}

static void draw_frontier(FILE *stream, const struct tutti_comparison *comparison)
{
    struct frontier_plot plot = {
        stream,
        comparison,
        .x = {.from = TUTTI_PLOT_LEFT, TUTTI_PLOT_RIGHT, "steps", .is_whole = true},
        .y = {.from = TUTTI_PLOT_BOTTOM, TUTTI_PLOT_TOP, "rounds per chunk, R/C"},
        .obstacles.frame = {TUTTI_PLOT_LEFT + 2, TUTTI_PLOT_TOP - 4, PANEL_WIDTH + 4,
                            TUTTI_PLOT_BOTTOM - 1},
    };
    for (size_t i = 0; i <= comparison->count; i++) {
        const struct tutti_cost *cost =
            i < comparison->count ? &comparison->entries[i].cost : &comparison->bound;
        tutti_axis_include(&plot.x, cost->steps);
        tutti_axis_include(&plot.y, tutti_fraction_value(cost->stepwise));
    }
    tutti_axis_add_margins(&plot.x);
    tutti_axis_add_margins(&plot.y);
    tutti_axes_draw(stream, "Pareto frontier", &plot.x, &plot.y);
    draw_bound(&plot);
    draw_staircase(&plot);
    /* The files come first in the list. They are drawn on top, and have first choice of labels. */
    for (size_t i = comparison->count; i-- > 0;)
        draw_point(&plot, &comparison->entries[i]);
    for (size_t i = 0; i < comparison->count; i++)
        draw_label(&plot, &comparison->entries[i]);
}

/* Two series have no kinds of entry. */
enum { BOUND = 0, NCCL = 1 << 8 };

/* In the order of drawing. */
static const struct series {
    unsigned kinds;
    const char *name, *style;
} SERIES[] = {
    {TUTTI_ENTRY_CLASSIC, "best classic",
     "stroke='" CLASSIC_COLOUR "' stroke-width='7' stroke-opacity='0.4'"},
    {TUTTI_ENTRY_RING, "best ring", "stroke='" RING_COLOUR "' stroke-width='4'"},
    {NCCL, "NCCL", "stroke='" NCCL_COLOUR "' stroke-width='2.5'"},
    {TUTTI_ENTRY_FILE, "best file", "stroke='" FILE_COLOUR "' stroke-width='2'"},
    {BOUND, "lower bound", BOUND_STYLE},
};

struct curves {
    const struct tutti_comparison *comparison;
    const struct tutti_cost_model *model;
    bool is_relative;
};

enum { SAMPLES = (MOST_LOG_BYTES - LEAST_LOG_BYTES) * SAMPLES_PER_DOUBLING + 1 };

static double sample_bytes(int sample)
{
    return exp2(LEAST_LOG_BYTES + (double)sample / SAMPLES_PER_DOUBLING);
}

static double value_at(const struct curves *curves, unsigned kinds, int sample)
{
    double bytes = sample_bytes(sample);
    double bound_us = tutti_cost_predict_us(&curves->comparison->bound, curves->model, bytes);
    double time_us =
        kinds == BOUND ? bound_us
        : kinds == NCCL
            ? tutti_comparison_nccl(curves->comparison, bytes).time_us
            : tutti_comparison_best(curves->comparison, kinds, curves->model, bytes).time_us;
    return curves->is_relative && bound_us > 0 ? time_us / bound_us : time_us;
}

static void draw_curves(FILE *stream, const struct curves *curves)
{
    struct tutti_axis x = {sample_bytes(0), sample_bytes(SAMPLES - 1),
                           TUTTI_PLOT_LEFT, TUTTI_PLOT_RIGHT,
                           "message bytes", .format = tutti_size_format};
    struct tutti_axis y = {0,
                           0,
                           TUTTI_PLOT_BOTTOM,
                           TUTTI_PLOT_TOP,
                           curves->is_relative ? "times the lower bound" : "",
                           .format = curves->is_relative ? NULL : tutti_time_format};
    for (size_t i = 0; i < TUTTI_LENGTH(SERIES); i++)
        for (int sample = 0; sample < SAMPLES; sample++)
            tutti_axis_include(&y, value_at(curves, SERIES[i].kinds, sample));
    tutti_axis_add_margins(&y);
    tutti_axes_draw(stream, curves->is_relative ? "The same, against the bound" : "Predicted time",
                    &x, &y);
    for (size_t i = 0; i < TUTTI_LENGTH(SERIES); i++) {
        if (!isfinite(value_at(curves, SERIES[i].kinds, 0)))
            continue;
        fprintf(stream, "<polyline fill='none' %s points='", SERIES[i].style);
        for (int sample = 0; sample < SAMPLES; sample++)
            fprintf(stream, "%.1f,%.1f ", tutti_axis_position(&x, sample_bytes(sample)),
                    tutti_axis_position(&y, value_at(curves, SERIES[i].kinds, sample)));
        fprintf(stream, "'><title>%s</title></polyline>\n", SERIES[i].name);
    }
}

static void draw_key(FILE *stream, const struct curves *curves)
{
    for (int i = 0; i < 2; i++)
        fprintf(stream, "<circle cx='%d' cy='48' %s/><text x='%d' y='52'>%s</text>\n",
                TUTTI_PLOT_LEFT + 5 + 190 * i, file_style(i == 0), TUTTI_PLOT_LEFT + 17 + 190 * i,
                i == 0 ? "proved Pareto-optimal" : "not proved");
    for (size_t i = 0, shown = 0; i < TUTTI_LENGTH(SERIES); i++) {
        if (!isfinite(value_at(curves, SERIES[i].kinds, 0)))
            continue;
        size_t left = PANEL_WIDTH + TUTTI_PLOT_LEFT + 140 * shown++;
        fprintf(stream, "<path d='M%zu 48h26' %s/><text x='%zu' y='52'>%s</text>\n", left,
                SERIES[i].style, left + 32, SERIES[i].name);
    }
}

void tutti_draw_plots(FILE *stream, const struct tutti_show_section *section,
                      const struct tutti_cost_model *model)
{
    fputs("<text x='8' y='24' font-size='17' font-weight='600'>", stream);
    /* Bold text is as wide as plain text of a larger size. */
    tutti_markup_text(stream, "%s",
                      tutti_markup_fit(section->title.text, 20, TUTTI_PLOTS_WIDTH - 16).text);
    fputs("</text>\n", stream);
    draw_key(stream, &(struct curves){&section->comparison, model, false});
    draw_frontier(stream, &section->comparison);
    for (int panel = 1; panel <= 2; panel++) {
        fprintf(stream, "<g transform='translate(%d)'>\n", panel * PANEL_WIDTH);
        draw_curves(stream, &(struct curves){&section->comparison, model, panel == 2});
        fputs("</g>\n", stream);
    }
}
