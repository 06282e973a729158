/* The least price of any allreduce, which is what the `spanning` witness proves. */
#include "ir/claims/witness.h"
#include "support/array.h"
#include "support/sets.h"

#define UNREACHABLE (INT64_MAX / 2)

static int compare_prices(const void *a, const void *b)
{
    const struct tutti_priced_send *first = a, *second = b;
    return (first->price > second->price) - (first->price < second->price);
}

/* If the routes cheaper than p leave the ranks in k parts, every chunk takes 2(k - 1) sends that
 * cost p or more: k - 1 before some part has it whole, and one more into each other part. Summed
 * over p, that is twice the tree that Kruskal's method finds. */
bool tutti_witness_span_twice(const struct tutti_topology *topology,
                              struct tutti_priced_send *sends, int count, tutti_wide *demand)
{
    int *parts = tutti_array_create(topology->node_count, sizeof *parts);
    bool *has_rank = tutti_array_create(topology->node_count, sizeof *has_rank); /* by part */
    bool ready = parts && has_rank;
    for (int rank = 0; ready && rank < topology->rank_count; rank++)
        has_rank[topology->rank_nodes[rank]] = true;
    if (ready) {
        qsort(sends, count, sizeof *sends, compare_prices);
        tutti_sets_reset(parts, topology->node_count);
    }
    for (int i = 0; ready && i < count; i++) {
        int a = tutti_sets_find(parts, sends[i].ends[0]),
            b = tutti_sets_find(parts, sends[i].ends[1]);
        if (a != b && has_rank[a] && has_rank[b])
            *demand += 2 * (tutti_wide)sends[i].price;
        tutti_sets_join(parts, a, b);
        has_rank[tutti_sets_find(parts, a)] = has_rank[a] || has_rank[b];
    }
    free(parts);
    free(has_rank);
    return ready;
}

/* A relay cannot add, so what it receives is of no use until it has gone on to a node that can.
 * `onward` is scratch for the least price of that, by node. */
void tutti_witness_add_onward_prices(const struct tutti_routes *routes,
                                     struct tutti_priced_send *sends, int64_t *onward)
{
    const struct tutti_topology *topology = routes->topology;
    const struct tutti_priced_send *end = sends + routes->count;
    for (int node = 0; node < topology->node_count; node++)
        onward[node] = tutti_node_reduces(&topology->nodes[node]) ? 0 : UNREACHABLE;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (const struct tutti_priced_send *send = sends; send < end; send++)
            if (send->price + onward[send->ends[1]] < onward[send->ends[0]]) {
                onward[send->ends[0]] = send->price + onward[send->ends[1]];
                has_changed = true;
            }
    }
    for (struct tutti_priced_send *send = sends; send < end; send++)
        send->price += onward[send->ends[1]];
}

enum tutti_status tutti_witness_spanning_demand(const struct tutti_cost_bound *bound,
                                                const struct tutti_routes *routes,
                                                tutti_wide *demand, struct tutti_error *err)
{
    struct tutti_priced_send *sends = tutti_array_create(routes->count, sizeof *sends);
    int64_t *onward = tutti_array_create(routes->topology->node_count, sizeof *onward);
    bool ready = sends && onward;
    for (int i = 0; ready && i < routes->count; i++) {
        const struct tutti_route *route = &routes->routes[i];
        sends[i] = (struct tutti_priced_send){tutti_witness_route_price(route, bound->prices),
                                              {route->source, route->destination}};
    }
    if (ready)
        tutti_witness_add_onward_prices(routes, sends, onward);
    ready = ready && tutti_witness_span_twice(routes->topology, sends, routes->count, demand);
    free(sends);
    free(onward);
    return ready ? TUTTI_OK : tutti_fail_memory(err, "checking a spanning tree");
}
