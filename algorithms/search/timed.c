/* Runs the timed engine for the steps that could still make some size faster. */
#include "algorithms/timed/timed.h"

#include <math.h>

#include "algorithms/search/quick_policy.h"
#include "algorithms/search/search.h"
#include "ir/compose.h"
#include "support/array.h"

struct timing {
    struct tutti_search *search;
    struct tutti_timed_request request;
    int fine_chunks;
    bool ll_differs; /* under LL, the links' real rates stand in other ratios */
};

/* Whether an ideal algorithm of that many steps would be clearly the fastest at some size. */
static bool could_gain(const struct tutti_search *search, int steps)
{
    const struct tutti_cost_model *model = &search->goal->model;
    struct tutti_cost ideal = tutti_cost_of_bound(
        search->problem.routes, search->problem.collective, steps, search->bounds.cost.cost);
    for (int octave = 0; search->pool.count && octave <= TUTTI_QUICK_OCTAVES; octave++) {
        double bytes = ldexp(1, octave);
        const struct tutti_cost *best = &tutti_pool_fastest(&search->pool, bytes)->cost;
        if (tutti_cost_predict_us(&ideal, model, bytes) * TUTTI_QUICK_LEAST_GAIN <
            tutti_cost_predict_us(best, model, bytes))
            return true;
    }
    return search->pool.count == 0;
}

static enum tutti_status attempt(struct timing *timing, int chunks, double pipelined_share,
                                 enum tutti_wire_protocol protocol, struct tutti_error *err)
{
    struct tutti_search *search = timing->search;
    struct tutti_algorithm *algorithm;
    if (!could_gain(search, timing->request.steps))
        return TUTTI_OK;
    timing->request.chunks = chunks;
    timing->request.pipelined_share = pipelined_share;
    timing->request.protocol = protocol;
    timing->request.seed++;
    TUTTI_TRY(tutti_timed_build(&timing->request, &algorithm, err));
    if (algorithm && search->reversed) {
        struct tutti_algorithm *reversed = algorithm;
        enum tutti_status status =
            tutti_algorithm_dual(reversed, search->problem.routes->topology, &algorithm, err);
        tutti_algorithm_destroy(reversed);
        TUTTI_TRY(status);
    }
    return algorithm ? tutti_pool_offer(&search->pool, algorithm, TUTTI_TIMED_NAME, err) : TUTTI_OK;
}

/* As many as the effort allows, or 0 if not even one. The chunks of the cheapest algorithm fit the
 * links' rates, and so do their multiples. */
static int choose_fine_chunks(const struct timing *timing)
{
    const struct tutti_search *search = timing->search;
    enum tutti_collective collective = search->problem.collective;
    int ranks = tutti_search_ranks(search);
    int64_t sends = tutti_collective_block_count(collective, ranks) *
                    (tutti_collective_is_flow(collective) ? 1 : ranks);
    int most = (int)TUTTI_MIN(timing->request.effort / TUTTI_QUICK_EFFORT_PER_TIMED_SEND / sends,
                              TUTTI_QUICK_MAX_TIMED_CHUNKS);
    const struct tutti_pool_entry *cheapest = tutti_pool_cheapest(&search->pool, 0);
    int unit = cheapest ? cheapest->algorithm->chunks : 1;
    if (unit == 1 || unit > most)
        unit = most >= TUTTI_QUICK_DIVISIBLE_CHUNKS ? TUTTI_QUICK_DIVISIBLE_CHUNKS : 1;
    return most / unit * unit;
}

static bool ll_differs(const struct tutti_topology *topology)
{
    for (int link = 0; link < topology->link_count; link++)
        if (topology->links[link].kind == TUTTI_LINK_SOCKET)
            return tutti_hardware_of(topology).generation == TUTTI_GENERATION_PCIE;
    return false;
}

/* Sums through relays need many passes to settle, so one chunk gets a whole engine's effort. */
static enum tutti_status attempt_at_length(const struct timing *timing, struct tutti_error *err)
{
    struct timing longer = *timing;
    longer.request.effort = timing->search->budget->engine_effort;
    return attempt(&longer, 1, TUTTI_QUICK_MIDDLE_SHARE, TUTTI_WIRE_SIMPLE, err);
}

static enum tutti_status try_steps(struct timing *timing, bool is_last, struct tutti_error *err)
{
    int fine = timing->fine_chunks;
    if (!is_last || fine == 1)
        TUTTI_TRY(attempt(timing, 1, TUTTI_QUICK_SMALL_SHARE, TUTTI_WIRE_LL, err));
    bool sums_through_relays =
        timing->request.for_reduction &&
        tutti_topology_has_node_kind(timing->request.problem.routes->topology, TUTTI_NODE_RELAY);
    if (is_last && sums_through_relays)
        TUTTI_TRY(attempt_at_length(timing, err));
    if (fine == 1)
        return TUTTI_OK;
    /* Latency follows the longest path, so spare steps that only even out the load add none. */
    if (!is_last && fine > 2 && tutti_collective_is_flow(timing->request.problem.collective)) {
        timing->request.most_path_sends = timing->search->bounds.steps.steps;
        TUTTI_TRY(attempt(timing, 2, TUTTI_QUICK_SMALL_SHARE, TUTTI_WIRE_LL, err));
        timing->request.most_path_sends = 0;
    }
    if (timing->ll_differs)
        TUTTI_TRY(attempt(timing, fine, TUTTI_QUICK_SMALL_SHARE, TUTTI_WIRE_LL, err));
    return attempt(timing, fine, is_last ? TUTTI_QUICK_LARGE_SHARE : TUTTI_QUICK_MIDDLE_SHARE,
                   TUTTI_WIRE_SIMPLE, err);
}

enum tutti_status tutti_search_timed(struct tutti_search *search, struct tutti_error *err)
{
    struct timing timing = {
        .search = search,
        .request = {.problem = search->problem,
                    .for_reduction = tutti_collective_reduces(search->problem.collective),
                    .least_cost = tutti_fraction_value(search->bounds.cost.cost),
                    .effort = search->budget->engine_effort / TUTTI_QUICK_TIMED_DIVISOR},
        .ll_differs = ll_differs(search->problem.routes->topology),
    };
    if (search->reversed) {
        timing.request.problem.routes = search->reversed;
        timing.request.problem.collective = tutti_collective_dual(search->problem.collective);
    }
    timing.fine_chunks = choose_fine_chunks(&timing);
    tutti_search_report(search, TUTTI_TIMED_NAME);
    int least = search->bounds.steps.steps,
        last = least + TUTTI_QUICK_SPARE_STEPS +
               tutti_collective_is_one_block(search->problem.collective);
    for (int steps = least; timing.fine_chunks && steps <= last; steps++) {
        timing.request.steps = steps;
        TUTTI_TRY(try_steps(&timing, steps == last, err));
    }
    return TUTTI_OK;
}
