/* The ways in which `synth show` presents algorithms. */
#ifndef TUTTI_SYNTH_SHOW_VIEWS_H
#define TUTTI_SYNTH_SHOW_VIEWS_H

#include "support/text.h"
#include "synth/show/sections.h"

/* Prints one step's sends, or with TUTTI_NONE the busiest links and the first few pages of steps.
 */
enum tutti_status tutti_show_steps(const struct tutti_algorithm *algorithm, int only_step,
                                   struct tutti_error *err);

/* Both are tutti_file_writers for a struct tutti_show_sections that has its baselines. */
enum tutti_status tutti_show_html(FILE *stream, const void *content, struct tutti_error *err);
enum tutti_status tutti_show_svg(FILE *stream, const void *content, struct tutti_error *err);

/* A list's first blocks with their chunks, as text; and its traffic between ranks, as part of a
 * page.
 */
void tutti_show_blocks(const struct tutti_algorithm *algorithm);
enum tutti_status tutti_show_traffic(FILE *stream, const struct tutti_algorithm *algorithm,
                                     struct tutti_error *err);

enum { TUTTI_PLOTS_WIDTH = 1200, TUTTI_PLOTS_HEIGHT = 400 };

/* As part of an SVG picture, from (0, 0). */
void tutti_draw_plots(FILE *stream, const struct tutti_show_section *section,
                      const struct tutti_cost_model *model);

/* What one algorithm puts on each resource. */
struct tutti_usage {
    const struct tutti_topology *topology;
    int64_t *chunks; /* by resource, over all steps; for a list, their weight */
    double *share;   /* by resource: its busy time, where the busiest one's is 1 */
    int *order;      /* the resources, busiest first */
    const struct tutti_algorithm *algorithm;
};

enum tutti_status tutti_usage_measure(const struct tutti_algorithm *algorithm,
                                      struct tutti_usage *usage, struct tutti_error *err);
/* A resource's load, in the unit that the second names: "chunks", or for a list "bytes". */
struct tutti_short_text tutti_usage_amount(const struct tutti_usage *usage, int resource);
const char *tutti_usage_unit(const struct tutti_usage *usage);
void tutti_usage_free(struct tutti_usage *usage);

#endif
