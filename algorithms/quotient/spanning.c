/* Looks for the prices of a spanning witness. All links of a type get one price, and a few small
 * whole numbers are tried for each type. */
#include "algorithms/bounds/bounds.h"
#include "algorithms/quotient/bounds.h"
#include "support/array.h"
#include "support/random.h"

/* The other prices are half and twice this. */
#define USUAL_PRICE 2

struct type_prices {
    /* Links past the most types share the last place, which stays 0. */
    int of[TUTTI_QUOTIENT_MAX_LINK_TYPES + 1];
};

/* Links are of one type if they agree in their kind, their bandwidth and what their ends are.
 * Unlike their orbits, the types survive damage. */
struct pricer {
    struct tutti_bound_subject subject;
    const struct tutti_budget *budget;
    double reached;
    struct tutti_cost_bound *best;
    int64_t effort_left;

    int type_count;
    uint8_t *types;  /* by link */
    int64_t *prices; /* by resource */
    struct type_prices leader;
    struct tutti_fraction leader_cost;
};

static uint64_t type_key(const struct tutti_topology *topology, const struct tutti_link *link,
                         bool is_directed)
{
    const struct tutti_node *a = &topology->nodes[link->from], *b = &topology->nodes[link->to];
    uint64_t ends =
        (is_directed ? 3 : 1) * tutti_hash_add(a->kind, a->role) + tutti_hash_add(b->kind, b->role);
    return tutti_hash_add(tutti_hash_add(ends, link->kind), link->kb_per_s);
}

static bool has_staged_gpus(const struct tutti_topology *topology)
{
    for (int node = 0; node < topology->node_count; node++)
        if (topology->nodes[node].no_p2p || topology->nodes[node].no_gpudirect)
            return true;
    return false;
}

/* Each link keeps its price in the leader. */
static void find_types(struct pricer *p, bool is_directed)
{
    const struct tutti_topology *topology = p->subject.topology;
    struct type_prices before = p->leader;
    p->type_count = 0;
    uint64_t keys[TUTTI_QUOTIENT_MAX_LINK_TYPES];
    for (int link = 0; link < topology->link_count; link++) {
        uint64_t key = type_key(topology, &topology->links[link], is_directed);
        int type = 0;
        while (type < p->type_count && keys[type] != key)
            type++;
        if (type == p->type_count && type < TUTTI_QUOTIENT_MAX_LINK_TYPES)
            keys[p->type_count++] = key;
        if (type < p->type_count)
            p->leader.of[type] = before.of[p->types[link]];
        p->types[link] = (uint8_t)type;
    }
}

static struct type_prices price_cut(const struct pricer *p, const struct tutti_cut *cut)
{
    const struct tutti_topology *topology = p->subject.topology;
    struct type_prices prices = {0};
    for (const int *node = cut->nodes; node < cut->nodes + cut->node_count; node++)
        for (int at = topology->in_start[*node]; at < topology->in_start[*node + 1]; at++) {
            int link = topology->in_links[at];
            if (p->types[link] < p->type_count &&
                !bsearch(&topology->links[link].from, cut->nodes, cut->node_count, sizeof(int),
                         tutti_compare_ints))
                prices.of[p->types[link]] = USUAL_PRICE;
        }
    return prices;
}

static bool is_done(const struct pricer *p)
{
    return p->effort_left <= 0 || tutti_budget_spent(p->budget) ||
           p->reached <= tutti_fraction_value(p->best->cost) * (1 + TUTTI_QUOTIENT_NARROW_GAP);
}

static enum tutti_status try_prices(struct pricer *p, struct type_prices prices,
                                    struct tutti_error *err)
{
    if (is_done(p))
        return TUTTI_OK;
    int links = p->subject.topology->link_count;
    for (int link = 0; link < links; link++)
        p->prices[link] = prices.of[p->types[link]];
    p->effort_left -= (links + (p->subject.routes ? p->subject.routes->count : 0)) *
                      TUTTI_QUOTIENT_EFFORT_PER_PRICED_SEND;
    struct tutti_cost_bound found = {
        .cost = {0, 1}, .kind = TUTTI_WITNESS_SPANNING, .prices = p->prices};
    TUTTI_TRY(tutti_bound_consider_for(&p->subject, &found, p->best, err));
    if (tutti_fraction_compare(found.cost, p->leader_cost) > 0) {
        p->leader = prices;
        p->leader_cost = found.cost;
    }
    return TUTTI_OK;
}

static enum tutti_status try_swaps(struct pricer *p, struct tutti_error *err)
{
    for (int from = 0; from < p->type_count; from++)
        for (int to = 0; to < p->type_count; to++) {
            struct type_prices swapped = p->leader;
            swapped.of[to] = swapped.of[from];
            swapped.of[from] = 0;
            if (p->leader.of[from] && !p->leader.of[to])
                TUTTI_TRY(try_prices(p, swapped, err));
        }
    return TUTTI_OK;
}

/* Tries each type alone, and then each in place of another, or beside them. */
static enum tutti_status climb(struct pricer *p, struct tutti_error *err)
{
    static const int others[] = {USUAL_PRICE, USUAL_PRICE / 2, 2 * USUAL_PRICE, 0};
    for (int type = 0; type < p->type_count; type++) {
        struct type_prices alone = {0};
        alone.of[type] = USUAL_PRICE;
        TUTTI_TRY(try_prices(p, alone, err));
    }
    TUTTI_TRY(try_swaps(p, err));
    for (size_t i = 0; i < TUTTI_LENGTH(others); i++)
        for (int type = 0; type < p->type_count; type++) {
            struct type_prices changed = p->leader;
            changed.of[type] = others[i];
            if (p->leader.of[type] != others[i])
                TUTTI_TRY(try_prices(p, changed, err));
        }
    return TUTTI_OK;
}

/* The links that cross the tightest cut are the answer on most machines. A relay receives once and
 * sends many times, so where GPUs go through one, the two directions of a link then get types of
 * their own. */
static enum tutti_status search(struct pricer *p, struct tutti_error *err)
{
    find_types(p, false);
    TUTTI_TRY(try_prices(p, price_cut(p, &p->best->cuts[0]), err));
    TUTTI_TRY(climb(p, err));
    if (!has_staged_gpus(p->subject.topology))
        return TUTTI_OK;
    find_types(p, true);
    return climb(p, err);
}

/* Whether the routes in hosts could prove more than any path. They do if a GPU has a link that only
 * its sends across the network may take, and the tightest cut is around that GPU alone, or if
 * GPUs must go through relays. */
static bool needs_host_routes(const struct tutti_orbit_graph *quotient, const struct tutti_cut *cut)
{
    const struct tutti_topology *topology = quotient->topology;
    bool has_network = false, has_kinds = true;
    for (int link = 0; link < topology->link_count; link++) {
        has_network |= topology->links[link].kind == TUTTI_LINK_NET;
        has_kinds &= topology->links[link].kind != TUTTI_LINK_UNSTATED;
    }
    return has_network && has_kinds && (cut->node_count == 1 || has_staged_gpus(topology));
}

enum tutti_status tutti_orbit_graph_tighten(const struct tutti_orbit_graph *quotient,
                                            struct tutti_tightening task,
                                            const struct tutti_budget *budget,
                                            struct tutti_cost_bound *bound,
                                            enum tutti_route_rule *rule, struct tutti_error *err)
{
    const struct tutti_topology *topology = quotient->topology;
    struct pricer p = {
        .subject = {.topology = topology, .collective = task.collective, .rule = TUTTI_ROUTES_ANY},
        .budget = budget,
        .reached = task.reached,
        .best = bound,
        .effort_left = task.effort,
        .leader_cost = {0, 1},
    };
    if (bound->kind != TUTTI_WITNESS_CUT || task.collective == TUTTI_ALLTOALL || is_done(&p))
        return TUTTI_OK;
    struct tutti_routes *routes = NULL;
    enum tutti_status status = TUTTI_OK;
    if (tutti_orbit_graph_keeps_to_version_1(quotient)) {
        p.subject.rule = TUTTI_ROUTES_WIDEST;
        status = tutti_routes_create(topology, &routes, err);
    } else if (needs_host_routes(quotient, &bound->cuts[0])) {
        status = tutti_routes_create_in_hosts(topology, &routes, err);
        p.subject.rule = routes ? TUTTI_ROUTES_ANY_OVER_NETWORK : TUTTI_ROUTES_ANY;
        status = status == TUTTI_ERR_INPUT ? TUTTI_OK : status;
    }
    p.subject.routes = routes;
    p.types = tutti_array_create(topology->link_count, sizeof *p.types);
    p.prices = tutti_array_create(tutti_resource_count(topology), sizeof *p.prices);
    if (status == TUTTI_OK)
        status = p.types && p.prices ? search(&p, err) : tutti_fail_memory(err, "pricing links");
    if (bound->kind == TUTTI_WITNESS_SPANNING)
        *rule = p.subject.rule;
    free(p.types);
    free(p.prices);
    tutti_routes_destroy(routes);
    return status;
}
