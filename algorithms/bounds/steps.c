/* The step bound, by a breadth-first search from all ranks at once. Each node keeps the set of
 * ranks whose data could have reached it. */
#include <string.h>

#include "algorithms/bounds/blocks.h"
#include "support/array.h"

struct reachability {
    const struct tutti_problem *problem;
    size_t words; /* of one set */
    uint64_t *reached, *before;
};

static bool has_reached(const struct reachability *reachability, int destination, int rank)
{
    int node = reachability->problem->routes->topology->rank_nodes[destination];
    return reachability->reached[node * reachability->words + rank / 64] >> (rank % 64) & 1;
}

/* Moves on to the first pair, from the one given, whose data has not yet arrived. */
static bool find_unreached_pair(const struct reachability *reachability,
                                struct tutti_step_bound *pair)
{
    const struct tutti_problem *problem = reachability->problem;
    int ranks = problem->routes->topology->rank_count;
    bool from_root = tutti_collective_starts_at_root(problem->collective);
    bool to_root = tutti_collective_has_root(problem->collective) && !from_root;
    for (int from = pair->from, to = pair->to; from < ranks; from++, to = 0)
        for (; to < ranks && (!from_root || from == problem->root); to++)
            if ((!to_root || to == problem->root) && !has_reached(reachability, to, from)) {
                pair->from = from;
                pair->to = to;
                return true;
            }
    return false;
}

/* Returns whether any set has grown. */
static bool take_step(struct reachability *reachability)
{
    const struct tutti_routes *routes = reachability->problem->routes;
    size_t words = reachability->words,
           bytes = routes->topology->node_count * words * sizeof(uint64_t);
    memcpy(reachability->before, reachability->reached, bytes);
    for (int i = 0; i < routes->count; i++) {
        const uint64_t *at_source = reachability->before + routes->routes[i].source * words;
        uint64_t *reached = reachability->reached + routes->routes[i].destination * words;
        for (size_t word = 0; word < words; word++)
            reached[word] |= at_source[word];
    }
    return memcmp(reachability->before, reachability->reached, bytes) != 0;
}

enum tutti_status tutti_bound_steps(const struct tutti_problem *problem,
                                    struct tutti_step_bound *out, struct tutti_error *err)
{
    if (problem->list)
        return tutti_bound_list_steps(problem, out, err);
    const struct tutti_topology *topology = problem->routes->topology;
    struct reachability reachability = {.problem = problem,
                                        .words = (topology->rank_count + 63) / 64};
    size_t all_words = topology->node_count * reachability.words;
    reachability.reached = tutti_array_create(2 * all_words, sizeof *reachability.reached);
    if (!reachability.reached)
        return tutti_fail_memory(err, "measuring distances");
    reachability.before = reachability.reached + all_words;
    for (int rank = 0; rank < topology->rank_count; rank++)
        reachability.reached[topology->rank_nodes[rank] * reachability.words + rank / 64] =
            UINT64_C(1) << rank % 64;
    struct tutti_step_bound pair = {0};
    bool stuck = false;
    for (; !stuck && find_unreached_pair(&reachability, &pair); pair.steps++)
        stuck = !take_step(&reachability);
    free(reachability.reached);
    if (stuck)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "rank %d (%s) is unreachable from rank %d (%s), and %s needs a way there",
                          pair.to, tutti_topology_rank(topology, pair.to)->name, pair.from,
                          tutti_topology_rank(topology, pair.from)->name,
                          tutti_collective_name(problem->collective));
    *out = pair;
    return TUTTI_OK;
}
