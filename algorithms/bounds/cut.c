/* Finds the cut with the highest ratio of blocks to bandwidth, by Dinkelbach's method. The links
 * are scaled by the ratio of the best cut so far, and any cut that is then too narrow has a higher
 * one. */
#include "algorithms/bounds/blocks.h"
#include "algorithms/bounds/separation.h"
#include "support/array.h"

struct cut_search {
    const struct tutti_problem *problem;
    struct tutti_cut_separator separator;
    int64_t *widths; /* by link: its bandwidth, scaled so that no flow overflows */
    struct tutti_cut cut;
};

static void scale_widths(const struct tutti_topology *topology, int64_t *widths)
{
    tutti_wide divisor = 0, sum = 0;
    for (int link = 0; link < topology->link_count; link++) {
        divisor = tutti_gcd(topology->links[link].kb_per_s, divisor);
        sum += topology->links[link].kb_per_s;
    }
    /* Rounding may then miss the very best cut, but each is valued exactly afterwards. */
    while (sum > 0 && sum / divisor * topology->rank_count > TUTTI_FLOW_UNLIMITED / 4)
        divisor *= 2;
    for (int link = 0; link < topology->link_count; link++)
        widths[link] = (int64_t)TUTTI_MAX(1, topology->links[link].kb_per_s / divisor);
}

static void set_ratio(struct cut_search *cut_search, int64_t blocks, int64_t width)
{
    for (int link = 0; link < cut_search->separator.topology->link_count; link++)
        tutti_cut_separator_resize_arc(&cut_search->separator, link,
                                       cut_search->widths[link] * blocks);
    tutti_cut_separator_supply(&cut_search->separator, width);
}

/* Returns false for a cut that nothing crosses: a rank is unreachable. */
static bool adopt_cut_ratio(struct cut_search *cut_search)
{
    const struct tutti_cut_separator *separator = &cut_search->separator;
    const struct tutti_topology *topology = separator->topology;
    int64_t width = 0, ranks_outside = 0;
    for (int i = 0; i < topology->link_count; i++) {
        bool from = tutti_maxflow_reaches_sink(separator->network, topology->links[i].from);
        bool to = tutti_maxflow_reaches_sink(separator->network, topology->links[i].to);
        if (from != to && from == separator->family.outward)
            width += cut_search->widths[i];
    }
    for (int rank = 0; rank < topology->rank_count; rank++)
        ranks_outside +=
            !tutti_maxflow_reaches_sink(separator->network, topology->rank_nodes[rank]);
    set_ratio(cut_search, separator->family.source == TUTTI_EVERY_RANK ? ranks_outside : 1, width);
    return width > 0;
}

static enum tutti_status search_family(struct cut_search *cut_search,
                                       struct tutti_cut_family family,
                                       const struct tutti_budget *budget,
                                       struct tutti_cost_bound *best, struct tutti_error *err)
{
    const struct tutti_topology *topology = cut_search->problem->routes->topology;
    TUTTI_TRY(tutti_cut_separator_open(&cut_search->separator, topology, family, err));
    for (int link = 0; link < topology->link_count; link++)
        TUTTI_TRY(tutti_cut_separator_add_arc(&cut_search->separator, topology->links[link].from,
                                              topology->links[link].to, 0, err));
    set_ratio(cut_search, 0, 1);
    while (tutti_cut_separator_find(&cut_search->separator, budget)) {
        tutti_cut_separator_read_cut(&cut_search->separator, &cut_search->cut);
        if (!adopt_cut_ratio(cut_search))
            return tutti_fail(err, TUTTI_ERR_INPUT, "rank %d is unreachable, or reaches no other",
                              cut_search->separator.sink);
        struct tutti_cost_bound found = {
            .kind = TUTTI_WITNESS_CUT, .cuts = &cut_search->cut, .cut_count = 1};
        TUTTI_TRY(tutti_bound_consider(cut_search->problem, &found, best, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_bound_cut_family(const struct tutti_problem *problem,
                                         struct tutti_cut_family family,
                                         const struct tutti_budget *budget,
                                         struct tutti_cost_bound *best, struct tutti_error *err)
{
    const struct tutti_topology *topology = problem->routes->topology;
    struct cut_search cut_search = {
        .problem = problem,
        .widths = tutti_array_create(topology->link_count, sizeof *cut_search.widths),
        .cut.nodes = tutti_array_create(topology->node_count, sizeof *cut_search.cut.nodes),
    };
    bool has_memory = cut_search.widths && cut_search.cut.nodes;
    if (has_memory)
        scale_widths(topology, cut_search.widths);
    enum tutti_status status = has_memory ? search_family(&cut_search, family, budget, best, err)
                                          : tutti_fail_memory(err, "looking for a cut");
    tutti_cut_separator_close(&cut_search.separator);
    free(cut_search.widths);
    free(cut_search.cut.nodes);
    return status;
}

enum tutti_status tutti_bound_cut(const struct tutti_problem *problem,
                                  const struct tutti_budget *budget, struct tutti_cost_bound *out,
                                  struct tutti_error *err)
{
    if (problem->list)
        return tutti_bound_list_cut(problem, out, err);
    struct tutti_cost_bound best = {.cost = {0, 1}};
    struct tutti_cut_family families[2];
    int family_count = tutti_cut_families(problem, families);
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; status == TUTTI_OK && i < family_count; i++)
        status = tutti_bound_cut_family(problem, families[i], budget, &best, err);
    if (status == TUTTI_OK)
        *out = best;
    else
        tutti_cost_bound_clear(&best);
    return status;
}
