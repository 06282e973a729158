/* The files that `synth show` is given, in one section for each topology, collective and root. */
#ifndef TUTTI_SYNTH_SHOW_SECTIONS_H
#define TUTTI_SYNTH_SHOW_SECTIONS_H

#include "synth/comparison.h"
#include "synth/report.h"

struct tutti_show_section {
    struct tutti_title title;
    struct tutti_topology *topology;
    enum tutti_collective collective;
    int root;
    struct tutti_block_list *list; /* or NULL */
    struct tutti_comparison comparison;
    struct tutti_bounds bounds; /* the best that its files claim */
    bool has_bounds;
    bool is_plotted;      /* only the first of a collective's roots is plotted */
    char bound_text[512]; /* set with the baselines */
};

/* Starts all zero, but for the model. */
struct tutti_show_sections {
    struct tutti_cost_model model;
    struct tutti_show_section *items;
    size_t count, capacity;
    const struct tutti_algorithm *algorithm; /* the caller's, when it shows a single file */
};

enum tutti_status tutti_show_sections_add(struct tutti_show_sections *content,
                                          const struct tutti_algorithm *algorithm, const char *path,
                                          struct tutti_error *err);
/* Adds the classics and the bound to the sections that are plotted. */
enum tutti_status tutti_show_sections_add_baselines(struct tutti_show_sections *content,
                                                    const struct tutti_budget *budget,
                                                    struct tutti_error *err);
void tutti_show_sections_free(struct tutti_show_sections *content);

#endif
