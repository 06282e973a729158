/* Puts bounds and claims into words. */
#include <inttypes.h>
#include <string.h>

#include "ir/claims/keys.h"
#include "ir/claims/witness.h"

const char *tutti_step_bound_describe(const struct tutti_step_bound *bound, char *text, size_t size)
{
    if (bound->steps == 0)
        snprintf(text, size, "nothing needs to move");
    else
        snprintf(text, size, "rank %d is %d send%s away from rank %d", bound->to, bound->steps,
                 bound->steps == 1 ? "" : "s", bound->from);
    return text;
}

/* Lists the cut's nodes that hold data, and leaves out its switches. */
static void name_nodes(const struct tutti_cut *cut, const struct tutti_topology *topology,
                       char *text, size_t size)
{
    enum { MOST_NAMED = 4 };
    int holders = 0;
    text[0] = '\0';
    for (int i = 0; i < cut->node_count; i++) {
        const struct tutti_node *node = &topology->nodes[cut->nodes[i]];
        if (!tutti_node_holds(node) || ++holders > MOST_NAMED)
            continue;
        size_t used = strlen(text);
        snprintf(text + used, size - used, "%s%s", used ? ", " : "", node->name);
    }
    if (holders > MOST_NAMED)
        snprintf(text + strlen(text), size - strlen(text), " and %d more", holders - MOST_NAMED);
}

static void describe_cut(const struct tutti_cut *cut, const struct tutti_bound_subject *subject,
                         char *text, size_t size)
{
    char names[256];
    name_nodes(cut, subject->topology, names, sizeof names);
    int64_t blocks = tutti_cut_demand(cut, subject);
    if (subject->list)
        snprintf(text, size, "%" PRId64 " byte%s must %s %s over links of %g GB/s", blocks,
                 blocks == 1 ? "" : "s", cut->outward ? "leave" : "enter", names,
                 (double)tutti_witness_crossing_kb_per_s(cut, subject->topology) / TUTTI_KB_PER_GB);
    else
        snprintf(text, size, "%" PRId64 " block%s must %s %s over links that carry %g a round",
                 blocks, blocks == 1 ? "" : "s", cut->outward ? "leave" : "enter", names,
                 (double)tutti_witness_crossing_kb_per_s(cut, subject->topology) /
                     (double)subject->topology->unit_kb_per_s);
}

static void describe_prices(const struct tutti_cost_bound *bound,
                            const struct tutti_bound_subject *subject, char *text, size_t size)
{
    const struct tutti_topology *topology = subject->topology;
    static const char *const demands[] = {
        [TUTTI_WITNESS_CUTS] = "the cuts that blocks must cross",
        [TUTTI_WITNESS_PATHS] = "the cheapest path of each block",
        [TUTTI_WITNESS_SPANNING] = "a spanning tree for each block",
    };
    int priced = 0, highest = 0;
    for (int resource = 0; resource < tutti_resource_count(topology); resource++) {
        priced += bound->prices[resource] > 0;
        if (bound->prices[resource] > bound->prices[highest])
            highest = resource;
    }
    char name[256], others[32] = "";
    if (priced > 1)
        snprintf(others, sizeof others, " and %d more", priced - 1);
    bool is_twice = bound->kind == TUTTI_WITNESS_SPANNING && subject->collective == TUTTI_ALLREDUCE;
    snprintf(text, size, "by LP duals, %s would fill %s%s",
             is_twice ? "a spanning tree, crossed twice," : demands[bound->kind],
             tutti_resource_describe(topology, highest, name, sizeof name), others);
}

const char *tutti_cost_bound_describe(const struct tutti_cost_bound *bound,
                                      const struct tutti_bound_subject *subject, char *text,
                                      size_t size)
{
    if (bound->kind == TUTTI_WITNESS_NONE)
        snprintf(text, size, "no cost is negative");
    else if (bound->kind == TUTTI_WITNESS_CUT)
        describe_cut(&bound->cuts[0], subject, text, size);
    else
        describe_prices(bound, subject, text, size);
    return text;
}

static void print_solver_proof(const struct tutti_claims *claims, int optimum, FILE *stream)
{
    const struct tutti_solver_proof *proof = &claims->solver_proofs[optimum];
    if (strcmp(proof->by, TUTTI_BY_CERTIFICATE) != 0)
        fprintf(stream, "on the word of %s", proof->by);
    else if (claims->has_checked_refutations)
        fputs("proved by certificate", stream);
    else
        fputs("by a certificate that synth verify can check", stream);
    if (proof->max_chunks)
        fprintf(stream, ", within %d chunks", proof->max_chunks);
    if (proof->max_steps)
        fprintf(stream, ", within %d steps", proof->max_steps);
    fputc('\n', stream);
}

/* Formats to three significant digits or as a whole number, and never with an exponent. */
static const char *format_percent(double share, char *text, size_t size)
{
    double percent = 100 * share;
    if (percent > 0 && percent < 0.001)
        snprintf(text, size, "under 0.001%%");
    else
        snprintf(text, size, percent < 100 ? "%.3g%%" : "%.0f%%", percent);
    return text;
}

void tutti_claims_print(const struct tutti_algorithm *algorithm, const struct tutti_cost *cost,
                        FILE *stream)
{
    const struct tutti_claims *claims = algorithm->claims;
    const struct tutti_bounds *bounds = &claims->bounds;
    struct tutti_bound_subject subject = tutti_claims_subject(algorithm);
    struct tutti_optimality optimality = tutti_claims_optimality(algorithm, cost);

    char text[512], gap[64];
    fprintf(stream, "  engine: %s\n", claims->engine);
    if (bounds->steps.steps > 0)
        fprintf(stream, "  steps >= %d: %s\n", bounds->steps.steps,
                tutti_step_bound_describe(&bounds->steps, text, sizeof text));
    if (bounds->cost.kind != TUTTI_WITNESS_NONE)
        fprintf(stream, "  cost >= %s (gap %s): %s\n",
                tutti_cost_format(bounds->cost.cost, algorithm->list).text,
                format_percent(optimality.gap, gap, sizeof gap),
                tutti_cost_bound_describe(&bounds->cost, &subject, text, sizeof text));
    int proved = 0;
    for (int optimum = 0; optimum < TUTTI_OPTIMUM_COUNT; optimum++) {
        if (!optimality.by_witness[optimum] && !claims->solver_proofs[optimum].by[0])
            continue;
        proved++;
        fprintf(stream, "  optimal: %s, ", tutti_optimum_phrases[optimum]);
        if (optimality.by_witness[optimum])
            fputs("proved by witness\n", stream);
        else
            print_solver_proof(claims, optimum, stream);
    }
    if (proved == 0)
        fputs("  not proved optimal\n", stream);
    if (proved > 0 || bounds->steps.steps > 0 || bounds->cost.kind != TUTTI_WITNESS_NONE)
        fprintf(stream, "  scope: %s\n", tutti_claim_scope_describe(claims->scope).text);
}
