/* Collectives with a root on a machine that has no table of routes. */
#include <math.h>

#include "algorithms/quotient/bounds.h"
#include "algorithms/quotient/rooted.h"
#include "algorithms/search/search.h"
#include "algorithms/search/symmetric.h"
#include "ir/maxima.h"
#include "support/array.h"

static enum tutti_status offer(struct tutti_search *search, struct tutti_algorithm *algorithm,
                               struct tutti_error *err)
{
    return algorithm ? tutti_pool_offer(&search->pool, algorithm, "greedy-trees", err) : TUTTI_OK;
}

/* Allows more and more rounds until the trees fit, or could no longer beat the pool. */
static enum tutti_status pack_tightly(struct tutti_search *search,
                                      const struct tutti_rooted_task *task, int chunks,
                                      struct tutti_error *err)
{
    const struct tutti_pool_entry *best = tutti_pool_cheapest(&search->pool, 0);
    double most = tutti_fraction_value(best->cost.pipelined) * chunks;
    double rounds = tutti_fraction_value(search->bounds.cost.cost) * chunks * (1 + 1e-9);
    struct tutti_algorithm *algorithm = NULL;
    while (!algorithm && rounds < most && !tutti_budget_spent(search->budget)) {
        TUTTI_TRY(tutti_rooted_pack(task, chunks, rounds, &algorithm, err));
        rounds *= TUTTI_QUOTIENT_ROUNDS_GROWTH;
    }
    return offer(search, algorithm, err);
}

/* Trees that fill the links are chains. With twice the room they fork, and have far fewer steps. */
static enum tutti_status pack(struct tutti_search *search, const struct tutti_rooted_task *task,
                              struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_rooted_pack(task, 1, INFINITY, &algorithm, err));
    TUTTI_TRY(offer(search, algorithm, err));
    if (!search->pool.count || search->goal->kind == TUTTI_GOAL_LATENCY)
        return TUTTI_OK;
    double bound = tutti_fraction_value(search->bounds.cost.cost);
    int chunks = (int)fmin(ceil(1 / bound - 1e-9), TUTTI_QUOTIENT_MAX_CHUNKS);
    for (int room = 2; room <= 4 && tutti_goal_is_timed(search->goal); room *= 2) {
        TUTTI_TRY(
            tutti_rooted_pack(task, chunks, room * bound * chunks * (1 + 1e-9), &algorithm, err));
        TUTTI_TRY(offer(search, algorithm, err));
    }
    do {
        TUTTI_TRY(pack_tightly(search, task, chunks, err));
        chunks *= 2;
    } while (!tutti_search_meets_bound(search, 0) && chunks <= TUTTI_QUOTIENT_MAX_CHUNKS &&
             chunks * tutti_search_ranks(search) <= TUTTI_QUOTIENT_MAX_ROOTED_SENDS);
    return TUTTI_OK;
}

static enum tutti_status run(struct tutti_search *search, const struct tutti_orbit_graph *quotient,
                             struct tutti_orbit_arcs *arcs, struct tutti_error *err)
{
    struct tutti_rooted_task task = {arcs, search->problem.collective, search->problem.root,
                                     search->budget};
    TUTTI_TRY(tutti_orbit_graph_bound_rooted(quotient, &search->problem, search->budget,
                                             &search->bounds, err));
    /* Only the root of a scatter has many peers, but all paths through relays are too many. */
    bool is_flow = tutti_collective_is_flow(task.collective);
    bool takes_all = is_flow && !tutti_topology_has_node_kind(quotient->topology, TUTTI_NODE_RELAY);
    if (!tutti_orbit_arcs_list(arcs, quotient, takes_all ? TUTTI_RADIX_NONE : TUTTI_QUOTIENT_RADIX,
                               !tutti_collective_starts_at_root(task.collective)))
        return tutti_fail_memory(err, "listing arcs");
    if (!is_flow)
        return search->bounds.cost.cost.numerator ? pack(search, &task, err) : TUTTI_OK;
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_rooted_spread(&task, &algorithm, err));
    return offer(search, algorithm, err);
}

bool tutti_orbit_graph_is_past_table(const struct tutti_orbit_graph *quotient)
{
    return quotient->holder_count > TUTTI_MAX_HOLDERS ||
           (int64_t)quotient->routes->count * quotient->shifts->order > TUTTI_MAX_ROUTES;
}

enum tutti_status tutti_orbit_graph_search_rooted(const struct tutti_orbit_graph *quotient,
                                                  enum tutti_collective collective, int root,
                                                  const struct tutti_goal *goal,
                                                  const struct tutti_budget *budget,
                                                  struct tutti_winners *out,
                                                  struct tutti_error *err)
{
    *out = (struct tutti_winners){0};
    int ranks = quotient->topology->rank_count;
    if (root < 0 || root >= ranks)
        return tutti_fail(err, TUTTI_ERR_INPUT, "root %d: the ranks are 0 to %d", root, ranks - 1);
    struct tutti_search search = {
        {.routes = quotient->routes, .collective = collective, .root = root},
        goal,
        budget,
        .pool = {.goal = goal}};
    struct tutti_orbit_arcs arcs = {0};
    enum tutti_status status = run(&search, quotient, &arcs, err);
    if (status == TUTTI_OK && search.pool.count)
        status = tutti_search_take_winners(&search, out, err);
    /* A distance and a cut hold for any routes, so they keep the rule that version 1 knows. */
    for (size_t i = 0; status == TUTTI_OK && i < out->count; i++)
        out->winners[i].algorithm->claims->scope.omits_nics = false;
    tutti_orbit_arcs_free(&arcs);
    tutti_search_close(&search);
    return status;
}
