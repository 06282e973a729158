#include "algorithms/quotient/bounds.h"

#include "algorithms/bounds/separation.h"
#include "support/array.h"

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
                                          .numbers = b->quotient->numbers,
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

/* A part is half of an axis, or the last member of it and of all later ones, such as one rack. A
 * switch goes with its first nearest rank, which leaves those that all share outside the last. */
static bool is_in_part(const struct tutti_shifts *shifts, int rank, int axis, bool is_half)
{
    int element = shifts->rank_elements[rank];
    if (is_half)
        return digit_of(shifts, element, axis) < shifts->orders[axis] / 2;
    while (axis < shifts->axis_count && digit_of(shifts, element, axis) == shifts->orders[axis] - 1)
        axis++;
    return axis == shifts->axis_count;
}

/* An alltoall is held back by larger cuts than an allgather. */
static enum tutti_status try_parts(struct bounder *b, struct tutti_error *err)
{
    const struct tutti_topology *topology = b->subject.topology;
    const struct tutti_shifts *shifts = b->quotient->shifts;
    struct tutti_layers layers;
    struct tutti_cut cut = {.nodes = tutti_array_create(topology->node_count, sizeof(int)),
                            .weight = 1};
    enum tutti_status status = tutti_layers_init(&layers, topology) && cut.nodes
                                   ? TUTTI_OK
                                   : tutti_fail_memory(err, "looking for a cut");
    for (int part = 0; status == TUTTI_OK && part < 2 * shifts->axis_count; part++) {
        cut.node_count = 0;
        for (int node = 0; node < topology->node_count; node++) {
            int rank = layers.places[node].rank;
            if (rank != TUTTI_NONE && is_in_part(shifts, rank, part / 2, part % 2))
                cut.nodes[cut.node_count++] = node;
        }
        struct tutti_cost_bound found = {.kind = TUTTI_WITNESS_CUT, .cuts = &cut, .cut_count = 1};
        status = tutti_bound_consider_for(&b->subject, &found, &b->best->cost, err);
    }
    tutti_layers_free(&layers);
    free(cut.nodes);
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
    struct tutti_cost_bound cut = {.cost = {0, 1}};
    *out = (struct tutti_bounds){.cost = cut};
    TUTTI_TRY(bound_steps(&b, err));
    enum tutti_status status = find_cut(&b, &cut, err);
    if (status == TUTTI_OK && cut.cut_count)
        status = tutti_bound_consider_for(&b.subject, &cut, &out->cost, err);
    if (status == TUTTI_OK && collective == TUTTI_ALLTOALL)
        status = try_parts(&b, err);
    tutti_cost_bound_clear(&cut);
    return status;
}

static enum tutti_status bound_steps_to(const struct tutti_topology *topology, int root,
                                        struct tutti_step_bound *out, struct tutti_error *err)
{
    struct tutti_topology *reversed;
    TUTTI_TRY(tutti_topology_reverse(topology, &reversed, err));
    enum tutti_status status = tutti_step_bound_from(reversed, root, out, err);
    *out = (struct tutti_step_bound){out->steps, out->to, root};
    tutti_topology_release(reversed);
    return status;
}

/* A broadcast is cut off from the typical ranks, and from one that is far from the root. */
enum tutti_status tutti_orbit_graph_bound_rooted(const struct tutti_orbit_graph *quotient,
                                                 const struct tutti_problem *problem,
                                                 const struct tutti_budget *budget,
                                                 struct tutti_bounds *out, struct tutti_error *err)
{
    const struct tutti_topology *topology = quotient->topology;
    *out = (struct tutti_bounds){.cost.cost = {0, 1}};
    TUTTI_TRY(tutti_collective_starts_at_root(problem->collective)
                  ? tutti_step_bound_from(topology, problem->root, &out->steps, err)
                  : bound_steps_to(topology, problem->root, &out->steps, err));
    struct tutti_cut_family families[2];
    tutti_cut_families(problem, families);
    if (tutti_collective_is_flow(problem->collective))
        return tutti_bound_cut_family(problem, *families, budget, &out->cost, err);
    for (int i = -1; i < typical_count(quotient); i++) {
        families->sink = i < 0 ? (problem->root + topology->rank_count / 2) % topology->rank_count
                               : typical_rank(quotient, i);
        if (families->sink != problem->root)
            TUTTI_TRY(tutti_bound_cut_family(problem, *families, budget, &out->cost, err));
    }
    return TUTTI_OK;
}
