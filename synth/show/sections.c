#include "synth/show/sections.h"

#include <string.h>

#include "encoders/bounds/bounds.h"
#include "ir/blocks.h"
#include "ir/claims.h"
#include "support/array.h"

/* NULL when memory ran out. */
static struct tutti_show_section *section_for(struct tutti_show_sections *content,
                                              const struct tutti_algorithm *algorithm)
{
    bool is_first_root = true;
    for (size_t i = 0; i < content->count; i++) {
        struct tutti_show_section *section = &content->items[i];
        if (section->collective != algorithm->collective ||
            (section->list &&
             tutti_block_list_hash(section->list) != tutti_block_list_hash(algorithm->list)) ||
            strcmp(section->topology->name, algorithm->topology->name) != 0 ||
            !tutti_topologies_are_wired_alike(section->topology, algorithm->topology))
            continue;
        if (section->root == algorithm->root)
            return section;
        is_first_root = false;
    }
    if (!TUTTI_RESERVE(content->items, content->capacity, content->count + 1))
        return NULL;
    content->items[content->count] = (struct tutti_show_section){
        .title = tutti_report_algorithm_title(algorithm),
        .topology = tutti_topology_retain(algorithm->topology),
        .collective = algorithm->collective,
        .root = algorithm->root,
        .list = algorithm->list ? tutti_block_list_retain(algorithm->list) : NULL,
        .is_plotted = is_first_root,
    };
    return &content->items[content->count++];
}

enum tutti_status tutti_show_sections_add(struct tutti_show_sections *content,
                                          const struct tutti_algorithm *algorithm, const char *path,
                                          struct tutti_error *err)
{
    struct tutti_show_section *section = section_for(content, algorithm);
    if (!section)
        return tutti_fail_memory(err, "sorting files");
    TUTTI_TRY(tutti_comparison_add(&section->comparison, algorithm, path, err));
    struct tutti_comparison_entry *added =
        &section->comparison.entries[section->comparison.count - 1];
    added->is_proved = tutti_report_pareto_proof(algorithm, &added->cost);
    const struct tutti_bounds *claimed = algorithm->claims ? &algorithm->claims->bounds : NULL;
    /* A bound over other routes does not hold for the classics. */
    if (!claimed || algorithm->claims->scope.rule != TUTTI_ROUTES_WIDEST ||
        claimed->cost.kind == TUTTI_WITNESS_NONE ||
        (section->has_bounds &&
         tutti_fraction_compare(claimed->cost.cost, section->bounds.cost.cost) <= 0))
        return TUTTI_OK;
    tutti_cost_bound_clear(&section->bounds.cost);
    section->bounds.steps = claimed->steps;
    section->has_bounds = true;
    return tutti_cost_bound_copy(&claimed->cost, section->topology, &section->bounds.cost, err);
}

static enum tutti_status fill_section(struct tutti_show_section *section,
                                      const struct tutti_cost_model *model,
                                      const struct tutti_routes *routes,
                                      const struct tutti_budget *budget, struct tutti_error *err)
{
    struct tutti_problem problem = {routes, section->collective, section->root, section->list};
    struct tutti_bound_subject subject = tutti_problem_subject(&problem);
    if (!section->has_bounds)
        TUTTI_TRY(tutti_bounds_find(&problem, budget, &section->bounds, err));
    if (section->bounds.cost.kind != TUTTI_WITNESS_NONE)
        tutti_cost_bound_describe(&section->bounds.cost, &subject, section->bound_text,
                                  sizeof section->bound_text);
    return tutti_comparison_add_baselines(&section->comparison, &problem, &section->bounds, model,
                                          budget, err);
}

enum tutti_status tutti_show_sections_add_baselines(struct tutti_show_sections *content,
                                                    const struct tutti_budget *budget,
                                                    struct tutti_error *err)
{
    enum tutti_status status = TUTTI_OK;
    for (size_t i = 0; status == TUTTI_OK && i < content->count; i++) {
        struct tutti_show_section *section = &content->items[i];
        if (!section->is_plotted)
            continue;
        struct tutti_routes *routes;
        TUTTI_TRY(tutti_routes_create(section->topology, &routes, err));
        status = fill_section(section, &content->model, routes, budget, err);
        tutti_routes_destroy(routes);
    }
    return status;
}

void tutti_show_sections_free(struct tutti_show_sections *content)
{
    for (size_t i = 0; i < content->count; i++) {
        tutti_topology_release(content->items[i].topology);
        tutti_block_list_release(content->items[i].list);
        tutti_comparison_free(&content->items[i].comparison);
        tutti_cost_bound_clear(&content->items[i].bounds.cost);
    }
    free(content->items);
}
