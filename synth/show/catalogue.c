#include "synth/show/catalogue.h"

#include <string.h>

#include "encoders/bounds/bounds.h"
#include "ir/claims.h"
#include "ir/support/array.h"

/* NULL when memory ran out. */
static struct tutti_shelf *shelf_for(struct tutti_catalogue *catalogue,
                                     const struct tutti_algorithm *algorithm)
{
    bool is_first_root = true;
    for (size_t i = 0; i < catalogue->count; i++) {
        struct tutti_shelf *shelf = &catalogue->shelves[i];
        if (shelf->collective != algorithm->collective ||
            strcmp(shelf->topology->name, algorithm->topology->name) != 0 ||
            !tutti_topologies_are_wired_alike(shelf->topology, algorithm->topology))
            continue;
        if (shelf->root == algorithm->root)
            return shelf;
        is_first_root = false;
    }
    if (!TUTTI_RESERVE(catalogue->shelves, catalogue->capacity, catalogue->count + 1))
        return NULL;
    catalogue->shelves[catalogue->count] = (struct tutti_shelf){
        .title = tutti_report_title(algorithm->topology, algorithm->collective, algorithm->root),
        .topology = tutti_topology_retain(algorithm->topology),
        .collective = algorithm->collective,
        .root = algorithm->root,
        .is_plotted = is_first_root,
    };
    return &catalogue->shelves[catalogue->count++];
}

enum tutti_status tutti_catalogue_add(struct tutti_catalogue *catalogue,
                                      const struct tutti_algorithm *algorithm, const char *path,
                                      struct tutti_error *err)
{
    struct tutti_shelf *shelf = shelf_for(catalogue, algorithm);
    if (!shelf)
        return tutti_fail_memory(err, "sorting files");
    TUTTI_TRY(tutti_lineup_add(&shelf->lineup, algorithm, path, err));
    const struct tutti_bounds *claimed = algorithm->claims ? &algorithm->claims->bounds : NULL;
    if (!claimed || claimed->cost.kind == TUTTI_WITNESS_NONE ||
        (shelf->has_bounds &&
         tutti_fraction_compare(claimed->cost.cost, shelf->bounds.cost.cost) <= 0))
        return TUTTI_OK;
    tutti_cost_bound_clear(&shelf->bounds.cost);
    shelf->bounds.steps = claimed->steps;
    shelf->has_bounds = true;
    return tutti_cost_bound_copy(&claimed->cost, shelf->topology, &shelf->bounds.cost, err);
}

static enum tutti_status fill_shelf(struct tutti_shelf *shelf, const struct tutti_routes *routes,
                                    const struct tutti_budget *budget, struct tutti_error *err)
{
    struct tutti_problem problem = {routes, shelf->collective, shelf->root};
    struct tutti_bound_subject subject = tutti_problem_subject(&problem);
    if (!shelf->has_bounds)
        TUTTI_TRY(tutti_bounds_find(&problem, budget, &shelf->bounds, err));
    if (shelf->bounds.cost.kind != TUTTI_WITNESS_NONE)
        tutti_cost_bound_describe(&shelf->bounds.cost, &subject, shelf->bound_text,
                                  sizeof shelf->bound_text);
    return tutti_lineup_add_baselines(&shelf->lineup, &problem, &shelf->bounds, budget, err);
}

enum tutti_status tutti_catalogue_add_baselines(struct tutti_catalogue *catalogue,
                                                const struct tutti_budget *budget,
                                                struct tutti_error *err)
{
    enum tutti_status status = TUTTI_OK;
    for (size_t i = 0; status == TUTTI_OK && i < catalogue->count; i++) {
        struct tutti_shelf *shelf = &catalogue->shelves[i];
        if (!shelf->is_plotted)
            continue;
        struct tutti_routes *routes;
        TUTTI_TRY(tutti_routes_create(shelf->topology, &routes, err));
        status = fill_shelf(shelf, routes, budget, err);
        tutti_routes_destroy(routes);
    }
    return status;
}

void tutti_catalogue_free(struct tutti_catalogue *catalogue)
{
    for (size_t i = 0; i < catalogue->count; i++) {
        tutti_topology_release(catalogue->shelves[i].topology);
        tutti_lineup_free(&catalogue->shelves[i].lineup);
        tutti_cost_bound_clear(&catalogue->shelves[i].bounds.cost);
    }
    free(catalogue->shelves);
}
