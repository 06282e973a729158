#include "algorithms/quotient/bounds.h"

#include "algorithms/bounds/separation.h"
#include "support/array.h"
#include "support/random.h"

struct bounder {
    const struct tutti_orbit_graph *quotient;
    const struct tutti_budget *budget;
    struct tutti_bound_subject subject;
    struct tutti_bounds *best;
};

/* The ranks that stand for all: the leaders, and those beside the damage. */
static int typical_count(const struct tutti_orbit_graph *quotient)
{
    return quotient->shifts->rank_orbit_count + quotient->damage.rank_count;
}

static int typical_rank(const struct tutti_orbit_graph *quotient, int i)
{
    int orbits = quotient->shifts->rank_orbit_count;
    return i < orbits ? quotient->shifts->leaders[i] : quotient->damage.ranks[i - orbits];
}

static enum tutti_status bound_steps(struct bounder *b, struct tutti_error *err)
{
    for (int i = 0; i < typical_count(b->quotient); i++) {
        struct tutti_step_bound found;
        TUTTI_TRY(
            tutti_step_bound_from(b->subject.topology, typical_rank(b->quotient, i), &found, err));
        if (found.steps > b->best->steps.steps)
            b->best->steps = found;
    }
    return TUTTI_OK;
}

/* The cut that is tightest for an allgather, or reversed for a reducescatter. */
static enum tutti_status find_cut(struct bounder *b, struct tutti_cost_bound *cut,
                                  struct tutti_error *err)
{
    bool outward = b->subject.collective == TUTTI_REDUCESCATTER;
    struct tutti_problem problem = {.routes = b->quotient->routes,
                                    .collective = outward ? TUTTI_REDUCESCATTER : TUTTI_ALLGATHER};
    for (int i = 0; i < typical_count(b->quotient); i++) {
        struct tutti_cut_family family = {.outward = outward,
                                          .source = TUTTI_EVERY_RANK,
                                          .sink = typical_rank(b->quotient, i),
                                          .reach = TUTTI_QUOTIENT_CUT_REACH};
        TUTTI_TRY(tutti_bound_cut_family(&problem, family, b->budget, cut, err));
    }
    return TUTTI_OK;
}

static int digit_of(const struct tutti_shifts *shifts, int element, int axis)
{
    for (int later = axis + 1; later < shifts->axis_count; later++)
        element /= shifts->orders[later];
    return element % shifts->orders[axis];
}

/* An alltoall is held back by the cuts that halve the machine. A switch goes with a nearest rank.
 */
static enum tutti_status try_halves(struct bounder *b, struct tutti_error *err)
{
    const struct tutti_topology *topology = b->subject.topology;
    const struct tutti_shifts *shifts = b->quotient->shifts;
    struct tutti_layers layers;
    struct tutti_cut cut = {.nodes = tutti_array_create(topology->node_count, sizeof(int)),
                            .weight = 1};
    enum tutti_status status = tutti_layers_init(&layers, topology) && cut.nodes
                                   ? TUTTI_OK
                                   : tutti_fail_memory(err, "looking for a cut");
    for (int axis = 0; status == TUTTI_OK && axis < shifts->axis_count; axis++) {
        cut.node_count = 0;
        for (int node = 0; node < topology->node_count; node++) {
            int rank = layers.places[node].rank;
            if (rank != TUTTI_NONE &&
                digit_of(shifts, shifts->rank_elements[rank], axis) < shifts->orders[axis] / 2)
                cut.nodes[cut.node_count++] = node;
        }
        struct tutti_cost_bound found = {.kind = TUTTI_WITNESS_CUT, .cuts = &cut, .cut_count = 1};
        status = tutti_bound_consider_for(&b->subject, &found, &b->best->cost, err);
    }
    tutti_layers_free(&layers);
    free(cut.nodes);
    return status;
}

/* Links are of one type if they agree in their kind and in what their ends are. Unlike their
 * orbits, the types survive damage. */
struct link_types {
    uint64_t keys[TUTTI_QUOTIENT_MAX_LINK_TYPES];
    int count;
    unsigned *bits; /* by link: that of its type, or none past the most types */
    int64_t *prices;
};

static uint64_t type_key(const struct tutti_topology *topology, const struct tutti_link *link)
{
    const struct tutti_node *a = &topology->nodes[link->from], *b = &topology->nodes[link->to];
    uint64_t ends = tutti_hash_add(a->kind, a->role) + tutti_hash_add(b->kind, b->role);
    return tutti_hash_add(tutti_hash_add(ends, link->kind), link->kb_per_s);
}

static void find_types(const struct tutti_topology *topology, struct link_types *types)
{
    for (int link = 0; link < topology->link_count; link++) {
        uint64_t key = type_key(topology, &topology->links[link]);
        int type = 0;
        while (type < types->count && types->keys[type] != key)
            type++;
        if (type == TUTTI_QUOTIENT_MAX_LINK_TYPES)
            continue;
        types->keys[type] = key;
        types->count = TUTTI_MAX(types->count, type + 1);
        types->bits[link] = 1U << type;
    }
}

static unsigned types_across(const struct tutti_topology *topology, const struct link_types *types,
                             const struct tutti_cut *cut)
{
    unsigned across = 0;
    for (const int *node = cut->nodes; node < cut->nodes + cut->node_count; node++)
        for (int at = topology->in_start[*node]; at < topology->in_start[*node + 1]; at++) {
            int link = topology->in_links[at];
            if (!bsearch(&topology->links[link].from, cut->nodes, cut->node_count, sizeof(int),
                         tutti_compare_ints))
                across |= types->bits[link];
        }
    return across;
}

/* Gives the links of those types a price of 1. */
static enum tutti_status try_types(struct bounder *b, const struct link_types *types,
                                   unsigned priced, struct tutti_fraction *cost,
                                   struct tutti_error *err)
{
    for (int link = 0; link < b->subject.topology->link_count; link++)
        types->prices[link] = (types->bits[link] & priced) != 0;
    struct tutti_cost_bound found = {
        .cost = {0, 1}, .kind = TUTTI_WITNESS_SPANNING, .prices = types->prices};
    TUTTI_TRY(tutti_bound_consider_for(&b->subject, &found, &b->best->cost, err));
    *cost = found.cost;
    return TUTTI_OK;
}

/* Starts from the links that cross the cut, and tries each type alone and beside the best so far.
 */
static enum tutti_status try_spanning(struct bounder *b, const struct tutti_cut *cut,
                                      struct tutti_error *err)
{
    const struct tutti_topology *topology = b->subject.topology;
    struct link_types types = {
        .bits = tutti_array_create(topology->link_count, sizeof *types.bits),
        .prices = tutti_array_create(tutti_resource_count(topology), sizeof *types.prices),
    };
    enum tutti_status status =
        types.bits && types.prices ? TUTTI_OK : tutti_fail_memory(err, "pricing links");
    unsigned best = 0;
    struct tutti_fraction highest = {0, 1}, cost;
    if (status == TUTTI_OK) {
        find_types(topology, &types);
        best = types_across(topology, &types, cut);
        status = try_types(b, &types, best, &highest, err);
    }
    for (int i = 0; status == TUTTI_OK && i < 2 * types.count && !tutti_budget_spent(b->budget);
         i++) {
        unsigned priced = i < types.count ? 1U << i : best ^ 1U << (i - types.count);
        if (priced == best || priced == 0)
            continue;
        status = try_types(b, &types, priced, &cost, err);
        if (status == TUTTI_OK && tutti_fraction_compare(cost, highest) > 0) {
            best = priced;
            highest = cost;
        }
    }
    free(types.bits);
    free(types.prices);
    return status;
}

enum tutti_status tutti_orbit_graph_bound(const struct tutti_orbit_graph *quotient,
                                          enum tutti_collective collective,
                                          const struct tutti_budget *budget,
                                          struct tutti_bounds *out, struct tutti_error *err)
{
    struct bounder b = {
        quotient,
        budget,
        {.topology = quotient->topology, .collective = collective, .rule = TUTTI_ROUTES_ANY},
        out};
    if (tutti_orbit_graph_keeps_to_version_1(quotient))
        b.subject.rule = TUTTI_ROUTES_WIDEST;
    struct tutti_cost_bound cut = {.cost = {0, 1}};
    *out = (struct tutti_bounds){.cost = cut};
    TUTTI_TRY(bound_steps(&b, err));
    enum tutti_status status = find_cut(&b, &cut, err);
    if (status == TUTTI_OK && cut.cut_count)
        status = tutti_bound_consider_for(&b.subject, &cut, &out->cost, err);
    if (status == TUTTI_OK && cut.cut_count && collective == TUTTI_ALLREDUCE)
        status = try_spanning(&b, &cut.cuts[0], err);
    if (status == TUTTI_OK && collective == TUTTI_ALLTOALL)
        status = try_halves(&b, err);
    tutti_cost_bound_clear(&cut);
    return status;
}
