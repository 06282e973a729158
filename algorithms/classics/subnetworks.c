/* Sorts the routes into classes, the best first. A subnetwork has all routes up to some class, and
 * of the worse classes only those that connect what no better class does. So if links are added to
 * a topology and their routes fall into worse classes, the topology without them is one of the
 * subnetworks. */
#include "algorithms/classics/subnetworks.h"

#include <math.h>

#include "algorithms/classics/policy.h"
#include "algorithms/classics/spines.h"
#include "support/array.h"
#include "support/sets.h"

enum tier { GPU_FABRIC, OTHER_LINKS, RELAYS_AND_AGGREGATORS };

struct sort_key {
    enum tier tier;
    double bandwidth;
    int hops;
    int route;
};

struct sorter {
    const struct tutti_problem *problem;
    struct sort_key *keys; /* the best first */
    int *classes;          /* by route */
    int class_count;
    bool *is_connecting, *is_kept; /* by route */
    int *sets;                     /* by node */
};

static struct sort_key key_of(const struct tutti_routes *routes, int position, int coarseness)
{
    const struct tutti_topology *topology = routes->topology;
    const struct tutti_route *route = &routes->routes[position];
    bool is_gpu_fabric = true;
    for (int hop = 0; hop <= route->via_count; hop++)
        is_gpu_fabric &= tutti_link_kind_is_gpu_fabric(topology->links[route->resources[hop]].kind);
    bool joins_ranks = topology->nodes[route->source].kind == TUTTI_NODE_RANK &&
                       topology->nodes[route->destination].kind == TUTTI_NODE_RANK;
    double bandwidth = (double)tutti_route_kb_per_s(topology, route);
    if (coarseness > 0)
        bandwidth = coarseness < TUTTI_CLASSICS_COARSEST
                        ? floor(ldexp(log2(bandwidth), 3 - coarseness))
                        : 0;
    return (struct sort_key){
        .tier = !joins_ranks    ? RELAYS_AND_AGGREGATORS
                : is_gpu_fabric ? GPU_FABRIC
                                : OTHER_LINKS,
        .bandwidth = bandwidth,
        .hops = coarseness < TUTTI_CLASSICS_COARSENESS_WITHOUT_HOPS ? route->via_count : 0,
        .route = position};
}

static int compare_keys(const void *first, const void *second)
{
    const struct sort_key *a = first, *b = second;
    if (a->tier != b->tier)
        return (int)a->tier - (int)b->tier;
    return a->bandwidth != b->bandwidth
               ? (a->bandwidth < b->bandwidth) - (a->bandwidth > b->bandwidth)
               : a->hops - b->hops;
}

static void classify(struct sorter *sorter, int coarseness)
{
    const struct tutti_routes *routes = sorter->problem->routes;
    struct sort_key *keys = sorter->keys;
    for (int i = 0; i < routes->count; i++)
        keys[i] = key_of(routes, i, coarseness);
    qsort(keys, routes->count, sizeof *keys, compare_keys);
    sorter->class_count = 0;
    for (int i = 0; i < routes->count; i++) {
        sorter->class_count += i == 0 || compare_keys(&keys[i - 1], &keys[i]) != 0;
        sorter->classes[keys[i].route] = sorter->class_count - 1;
    }
}

/* Merges the components of a route's ends, if there is a route back that is as good. */
static void join_ends(struct sorter *sorter, int position)
{
    const struct tutti_routes *routes = sorter->problem->routes;
    const struct tutti_route *route = &routes->routes[position];
    int count;
    const struct tutti_route *back =
        tutti_routes_between(routes, route->destination, route->source, &count);
    for (int i = 0; i < count; i++)
        if (sorter->classes[back + i - routes->routes] <= sorter->classes[position])
            tutti_sets_join(sorter->sets, route->source, route->destination);
}

/* Marks the routes that connect two components, as in Kruskal's algorithm, but with a whole class
 * at a time. */
static void find_connecting_routes(struct sorter *sorter)
{
    const struct tutti_routes *routes = sorter->problem->routes;
    const struct sort_key *keys = sorter->keys;
    tutti_sets_reset(sorter->sets, routes->topology->node_count);
    for (int first = 0, end = 0; first < routes->count; first = end) {
        for (; end < routes->count && compare_keys(&keys[first], &keys[end]) == 0; end++) {
            const struct tutti_route *route = &routes->routes[keys[end].route];
            sorter->is_connecting[keys[end].route] =
                tutti_sets_find(sorter->sets, route->source) !=
                tutti_sets_find(sorter->sets, route->destination);
        }
        for (int i = first; i < end; i++)
            join_ends(sorter, keys[i].route);
    }
}

/* Selects all routes up to the class `whole`, and the connecting ones up to the class `last`. */
static enum tutti_status select_classes(struct sorter *sorter, int whole, int last,
                                        struct tutti_routes **out, struct tutti_error *err)
{
    const struct tutti_routes *routes = sorter->problem->routes;
    for (int i = 0; i < routes->count; i++)
        sorter->is_kept[i] =
            sorter->classes[i] <= whole || (sorter->classes[i] <= last && sorter->is_connecting[i]);
    return tutti_routes_select(routes, sorter->is_kept, out, err);
}

static enum tutti_status find_last_needed(struct sorter *sorter, int *last, struct tutti_error *err)
{
    const struct tutti_problem *problem = sorter->problem;
    for (*last = 0; *last < sorter->class_count - 1; ++*last) {
        struct tutti_routes *some;
        TUTTI_TRY(select_classes(sorter, 0, *last, &some, err));
        enum tutti_status status =
            tutti_routes_check_reach(some, problem->collective, problem->root, err);
        tutti_routes_destroy(some);
        if (status != TUTTI_ERR_INPUT)
            return status;
    }
    return TUTTI_OK;
}

static enum tutti_status list_subnetworks(struct sorter *sorter, struct tutti_subnetworks *out,
                                          struct tutti_error *err)
{
    int larger = sorter->problem->routes->count, last;
    int most = TUTTI_MIN(TUTTI_CLASSICS_MAX_CLASSES_TIMES_ROUTES / TUTTI_MAX(larger, 1),
                         TUTTI_MAX_SUBNETWORKS);
    int coarseness = 0;
    do
        classify(sorter, coarseness++);
    while (sorter->class_count > TUTTI_MAX(most, TUTTI_CLASSICS_MIN_CLASS_LIMIT));
    find_connecting_routes(sorter);
    TUTTI_TRY(find_last_needed(sorter, &last, err));
    for (int whole = sorter->class_count - 2; whole >= 0; whole--) {
        struct tutti_routes *some;
        TUTTI_TRY(select_classes(sorter, whole, last, &some, err));
        if (some->count < larger) {
            larger = some->count;
            out->routes[out->count++] = some;
        } else {
            tutti_routes_destroy(some);
        }
    }
    return TUTTI_OK;
}

enum tutti_status tutti_subnetworks_find(const struct tutti_problem *problem,
                                         struct tutti_subnetworks *subnetworks,
                                         struct tutti_error *err)
{
    const struct tutti_routes *routes = problem->routes;
    struct sorter sorter = {
        .problem = problem,
        .keys = tutti_array_create(routes->count, sizeof *sorter.keys),
        .classes = tutti_array_create(routes->count, sizeof *sorter.classes),
        .is_connecting = tutti_array_create(routes->count, sizeof *sorter.is_connecting),
        .is_kept = tutti_array_create(routes->count, sizeof *sorter.is_kept),
        .sets = tutti_array_create(routes->topology->node_count, sizeof *sorter.sets),
    };
    enum tutti_status status =
        sorter.keys && sorter.classes && sorter.is_connecting && sorter.is_kept && sorter.sets
            ? list_subnetworks(&sorter, subnetworks, err)
            : tutti_fail_memory(err, "sorting routes");
    free(sorter.keys);
    free(sorter.classes);
    free(sorter.is_connecting);
    free(sorter.is_kept);
    free(sorter.sets);
    return status;
}

enum tutti_status tutti_subnetworks_add_spineless(const struct tutti_problem *problem,
                                                  struct tutti_subnetworks *subnetworks,
                                                  struct tutti_error *err)
{
    struct tutti_routes *routes;
    TUTTI_TRY(tutti_routes_avoid_spines(problem, &routes, err));
    if (!routes)
        return TUTTI_OK;
    subnetworks->routes[subnetworks->count++] = routes;
    struct tutti_problem spineless = {routes, problem->collective, .root = problem->root};
    return tutti_subnetworks_find(&spineless, subnetworks, err);
}

void tutti_subnetworks_clear(struct tutti_subnetworks *subnetworks)
{
    while (subnetworks->count > 0)
        tutti_routes_destroy(subnetworks->routes[--subnetworks->count]);
}

static bool has_no_form(enum tutti_status status)
{
    return status == TUTTI_ERR_UNSUPPORTED || status == TUTTI_ERR_INPUT;
}

enum tutti_status tutti_classic_build_forms(const struct tutti_engine *classic,
                                            const struct tutti_problem *problem,
                                            const struct tutti_subnetworks *subnetworks,
                                            const struct tutti_budget *budget,
                                            struct tutti_form_taker taker, struct tutti_error *err)
{
    struct tutti_algorithm *form;
    enum tutti_status outcome = classic->build_fixed(problem, budget, &form, err);
    if (outcome == TUTTI_OK)
        TUTTI_TRY(taker.take(taker.context, classic, form, false, err));
    else if (!has_no_form(outcome))
        return outcome;
    for (int i = 0; i < subnetworks->count; i++) {
        struct tutti_problem part = {subnetworks->routes[i], problem->collective,
                                     .root = problem->root};
        struct tutti_error cause;
        enum tutti_status status = classic->build_fixed(&part, budget, &form, &cause);
        if (has_no_form(status))
            continue;
        if (status != TUTTI_OK)
            return tutti_fail(err, status, "%s", cause.message);
        TUTTI_TRY(taker.take(taker.context, classic, form, true, err));
        outcome = TUTTI_OK;
    }
    return outcome;
}
