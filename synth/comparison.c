#include "synth/comparison.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "algorithms/classics/pruning.h"
#include "algorithms/invariant/classics.h"
#include "ir/verify.h"
#include "support/array.h"
#include "support/text.h"

enum tutti_status tutti_comparison_add(struct tutti_comparison *comparison,
                                       const struct tutti_algorithm *algorithm, const char *path,
                                       struct tutti_error *err)
{
    struct tutti_comparison_entry entry = {.path = path,
                                           .kind = TUTTI_ENTRY_FILE,
                                           .chunks = algorithm->chunks,
                                           .rounds = tutti_algorithm_rounds(algorithm)};
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &entry.cost, err));
    if (!TUTTI_RESERVE(comparison->entries, comparison->capacity, comparison->count + 1) ||
        !(entry.name = strdup(algorithm->name)))
        return tutti_fail_memory(err, "comparing algorithms");
    comparison->entries[comparison->count++] = entry;
    return TUTTI_OK;
}

struct collector {
    struct tutti_comparison *comparison;
    const struct tutti_cost_model *model;
    size_t first; /* the first form of the present classic */
};

/* Drops the newest form if another is never slower. Otherwise drops the forms that are never faster
 * than the newest. */
static void drop_slower_forms(const struct collector *collector)
{
    struct tutti_comparison *comparison = collector->comparison;
    struct tutti_comparison_entry newest = comparison->entries[--comparison->count];
    for (size_t i = collector->first; i < comparison->count; i++)
        if (tutti_cost_is_never_slower(&comparison->entries[i].cost, &newest.cost,
                                       collector->model)) {
            free(newest.name);
            return;
        }
    size_t kept = collector->first;
    for (size_t i = collector->first; i < comparison->count; i++)
        if (tutti_cost_is_never_slower(&newest.cost, &comparison->entries[i].cost,
                                       collector->model))
            free(comparison->entries[i].name);
        else
            comparison->entries[kept++] = comparison->entries[i];
    comparison->entries[kept] = newest;
    comparison->count = kept + 1;
}

static enum tutti_status take_form(void *context, const struct tutti_engine *classic,
                                   struct tutti_algorithm *form, bool is_on_subnetwork,
                                   struct tutti_error *err)
{
    struct collector *collector = context;
    enum tutti_status status = tutti_algorithm_verify(form, err);
    if (status == TUTTI_OK)
        status = tutti_comparison_add(collector->comparison, form, NULL, err);
    else
        tutti_error_prefix(err, "the classic '%s'", classic->name);
    tutti_algorithm_destroy(form);
    TUTTI_TRY(status);
    struct tutti_comparison_entry *entry =
        &collector->comparison->entries[collector->comparison->count - 1];
    entry->kind = classic->is_ring      ? TUTTI_ENTRY_RING
                  : classic->aggregates ? TUTTI_ENTRY_IN_NETWORK
                                        : TUTTI_ENTRY_POINT_TO_POINT;
    entry->classic = classic;
    entry->is_on_subnetwork = is_on_subnetwork;
    drop_slower_forms(collector);
    return TUTTI_OK;
}

static enum tutti_status take_form_under_tree(struct collector *collector,
                                              const struct tutti_engine *classic,
                                              const struct tutti_problem *problem,
                                              const struct tutti_budget *budget,
                                              struct tutti_error *err)
{
    struct tutti_algorithm *form;
    TUTTI_TRY(tutti_classic_build_under(classic, problem, collector->comparison->sum_tree, budget,
                                        &form, err));
    return take_form(collector, classic, form, false, err);
}

enum tutti_status tutti_comparison_add_baselines(struct tutti_comparison *comparison,
                                                 const struct tutti_problem *problem,
                                                 const struct tutti_bounds *bounds,
                                                 const struct tutti_cost_model *model,
                                                 const struct tutti_budget *budget,
                                                 struct tutti_error *err)
{
    if (problem->list) {
        comparison->bound = tutti_cost_of_bound(problem->routes, TUTTI_CUSTOM, bounds->steps.steps,
                                                bounds->cost.cost);
        tutti_cost_set_list(&comparison->bound, problem->routes->topology, problem->list);
        comparison->scope = tutti_claim_scope_of(problem->routes);
        comparison->is_list = true;
        return TUTTI_OK;
    }
    struct tutti_subnetworks subnetworks = {0};
    enum tutti_status status = tutti_subnetworks_find(problem, &subnetworks, err);
    if (status == TUTTI_OK)
        status = tutti_subnetworks_add_spineless(problem, &subnetworks, err);
    for (const struct tutti_engine *const *classic = tutti_classics; status == TUTTI_OK && *classic;
         classic++) {
        if (budget->progress)
            budget->progress((*classic)->summary);
        struct collector collector = {comparison, model, comparison->count};
        status = comparison->sum_tree
                     ? take_form_under_tree(&collector, *classic, problem, budget, err)
                     : tutti_classic_build_pruned_forms(
                           *classic, problem, &subnetworks, model, budget,
                           (struct tutti_form_taker){take_form, &collector}, err);
        if (status == TUTTI_ERR_UNSUPPORTED)
            status = TUTTI_OK;
    }
    tutti_subnetworks_clear(&subnetworks);
    if (status == TUTTI_OK)
        status = tutti_nccl_machine_find(problem->routes, &comparison->nccl, err);
    comparison->bound = tutti_cost_of_bound(
        problem->routes, problem->collective, bounds->steps.steps,
        tutti_fraction_of(bounds->cost.cost.numerator, bounds->cost.cost.denominator));
    comparison->scope = tutti_claim_scope_of(problem->routes);
    return status;
}

struct tutti_nccl_prediction tutti_comparison_nccl(const struct tutti_comparison *comparison,
                                                   double message_bytes)
{
    if (comparison->is_list)
        return (struct tutti_nccl_prediction){.time_us = INFINITY};
    return tutti_nccl_predict(&comparison->nccl, comparison->bound.collective, message_bytes);
}

struct tutti_comparison_sentence tutti_comparison_describe_error(void)
{
    struct tutti_comparison_sentence sentence;
    snprintf(sentence.text, sizeof sentence.text,
             "On machines that the model had not seen, NCCL's time was off by %.0f%% in the median "
             "and %.0f%% at the 90th percentile. Ours is unmeasured.",
             100 * TUTTI_MODEL_MEDIAN_ERROR, 100 * TUTTI_MODEL_P90_ERROR);
    return sentence;
}

const struct tutti_comparison_entry *
tutti_comparison_fastest_form(const struct tutti_comparison *comparison,
                              const struct tutti_comparison_entry *entry,
                              const struct tutti_cost_model *model, double message_bytes)
{
    const struct tutti_comparison_entry *best = NULL;
    for (const struct tutti_comparison_entry *form = comparison->entries;
         form < comparison->entries + comparison->count; form++) {
        bool is_form = form == entry || (form->classic && form->classic == entry->classic);
        if (is_form && (!best || tutti_cost_predict_us(&form->cost, model, message_bytes) <
                                     tutti_cost_predict_us(&best->cost, model, message_bytes)))
            best = form;
    }
    return best;
}

void tutti_comparison_free(struct tutti_comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++)
        free(comparison->entries[i].name);
    free(comparison->entries);
    *comparison = (struct tutti_comparison){0};
}

struct tutti_comparison_best tutti_comparison_best(const struct tutti_comparison *comparison,
                                                   unsigned kinds,
                                                   const struct tutti_cost_model *model,
                                                   double message_bytes)
{
    struct tutti_comparison_best best = {NULL, INFINITY};
    for (size_t i = 0; i < comparison->count; i++) {
        const struct tutti_comparison_entry *entry = &comparison->entries[i];
        double time_us = tutti_cost_predict_us(&entry->cost, model, message_bytes);
        if ((entry->kind & kinds) && time_us < best.time_us * (1 - 1e-12))
            best = (struct tutti_comparison_best){entry, time_us};
    }
    return best;
}

bool tutti_comparison_is_on_frontier(const struct tutti_comparison *comparison,
                                     const struct tutti_comparison_entry *entry)
{
    for (size_t i = 0; i < comparison->count; i++) {
        const struct tutti_comparison_entry *rival = &comparison->entries[i];
        int steps = rival->cost.steps - entry->cost.steps;
        int cost = tutti_fraction_compare(rival->cost.stepwise, entry->cost.stepwise);
        if (rival->kind == TUTTI_ENTRY_FILE && steps <= 0 && cost <= 0 && (steps || cost))
            return false;
    }
    return entry->kind == TUTTI_ENTRY_FILE;
}

/* The bound is proved for all algorithms that keep to the routes, so only one that leaves them can
 * be below it.
 */
const char *tutti_comparison_why_below_bound(const struct tutti_comparison *comparison,
                                             const struct tutti_comparison_entry *entry)
{
    const struct tutti_cost *cost = &entry->cost, *bound = &comparison->bound;
    bool is_below =
        bound->steps > 0 && (cost->steps < bound->steps ||
                             tutti_fraction_compare(cost->pipelined, bound->pipelined) < 0 ||
                             cost->latency_us < bound->latency_us * (1 - 1e-9));
    return is_below ? "it sends along paths that are not among the routes which the bound covers"
                    : NULL;
}

const char *tutti_comparison_entry_suffix(const struct tutti_comparison_entry *entry)
{
    return entry->is_on_subnetwork ? " (without some routes)" : "";
}

static void print_row(const char *name, const char *sizes, const struct tutti_cost *cost)
{
    printf("  %-18s %10s %10s %10s %9.4g  %s", sizes, tutti_fraction_format(cost->stepwise).text,
           tutti_fraction_format(cost->pipelined).text, tutti_time_format(cost->latency_us).text,
           tutti_cost_gb_per_s(cost), name);
}

void tutti_comparison_print(const struct tutti_comparison *comparison)
{
    printf("  %-18s %10s %10s %10s %9s  %s\n", "(C,S,R)", "stepwise", "pipelined", "latency",
           "GB/s", "algorithm");
    char sizes[64];
    for (size_t i = 0; i < comparison->count; i++) {
        const struct tutti_comparison_entry *entry = &comparison->entries[i];
        snprintf(sizes, sizeof sizes, "(%d,%d,%" PRId64 ")", entry->chunks, entry->cost.steps,
                 entry->rounds);
        print_row(entry->name, sizes, &entry->cost);
        printf("%s%s\n", tutti_comparison_entry_suffix(entry),
               tutti_comparison_is_on_frontier(comparison, entry) ? " *" : "");
    }
    if (comparison->bound.steps) {
        snprintf(sizes, sizeof sizes, "S >= %d", comparison->bound.steps);
        print_row("lower bound\n", sizes, &comparison->bound);
        printf("The bound covers %s.\n", tutti_claim_scope_describe(comparison->scope).text);
    }
    for (size_t i = 0; i < comparison->count; i++) {
        const char *why = tutti_comparison_why_below_bound(comparison, &comparison->entries[i]);
        if (why)
            printf("%s is below the bound: %s.\n", comparison->entries[i].name, why);
    }
}
