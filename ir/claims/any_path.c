/* Checks a spanning witness for sends along any path, in time that grows with the links and not
 * with the pairs of ranks. Each switch is assigned to the holder that it is cheapest to reach, and
 * a link between two holders' regions stands for a send between them. As Mehlhorn showed for
 * Steiner trees, these sends join the same holders below any price as all paths do. Links count in
 * either direction and limits are free, which can only lower the bound. */
#include "ir/claims/witness.h"
#include "support/array.h"

struct region {
    int holder;
    bool is_waiting;
    int64_t price; /* of the way to the holder */
};

struct regions {
    const struct tutti_topology *topology;
    const int64_t *prices;
    struct region *of; /* by node */
    int *waiting;      /* a ring of nodes whose price has fallen */
    int head, count;
};

static void offer(struct regions *regions, int node, int holder, int64_t price)
{
    struct region *region = &regions->of[node];
    if (price >= region->price)
        return;
    if (!region->is_waiting)
        regions->waiting[(regions->head + regions->count++) % regions->topology->node_count] = node;
    *region = (struct region){holder, true, price};
}

static void assign_regions(struct regions *regions)
{
    const struct tutti_topology *t = regions->topology;
    for (int node = 0; node < t->node_count; node++) {
        regions->of[node] = (struct region){TUTTI_NONE, false, INT64_MAX};
        if (tutti_node_holds(&t->nodes[node]))
            offer(regions, node, node, 0);
    }
    while (regions->count > 0) {
        int node = regions->waiting[regions->head];
        regions->head = (regions->head + 1) % t->node_count;
        regions->count--;
        regions->of[node].is_waiting = false;
        struct region near = regions->of[node];
        for (int at = t->out_start[node]; at < t->out_start[node + 1]; at++)
            offer(regions, t->links[t->out_links[at]].to, near.holder,
                  near.price + regions->prices[t->out_links[at]]);
        for (int at = t->in_start[node]; at < t->in_start[node + 1]; at++)
            offer(regions, t->links[t->in_links[at]].from, near.holder,
                  near.price + regions->prices[t->in_links[at]]);
    }
}

enum tutti_status tutti_witness_demand_on_any_path(const struct tutti_cost_bound *bound,
                                                   const struct tutti_bound_subject *subject,
                                                   tutti_wide *demand, struct tutti_error *err)
{
    const struct tutti_topology *topology = subject->topology;
    if (bound->kind != TUTTI_WITNESS_SPANNING || subject->collective != TUTTI_ALLREDUCE)
        return tutti_fail(err, TUTTI_ERR_INVALID, "its kind proves nothing about %s along any path",
                          tutti_collective_name(subject->collective));
    struct regions regions = {
        .topology = topology,
        .prices = bound->prices,
        .of = tutti_array_create(topology->node_count, sizeof *regions.of),
        .waiting = tutti_array_create(topology->node_count, sizeof *regions.waiting),
    };
    struct tutti_priced_send *sends = tutti_array_create(topology->link_count, sizeof *sends);
    bool has_memory = regions.of && regions.waiting && sends;
    if (has_memory)
        assign_regions(&regions);
    int count = 0;
    for (int link = 0; has_memory && link < topology->link_count; link++) {
        struct region a = regions.of[topology->links[link].from];
        struct region b = regions.of[topology->links[link].to];
        if (a.holder != b.holder)
            sends[count++] = (struct tutti_priced_send){a.price + bound->prices[link] + b.price,
                                                        {a.holder, b.holder}};
    }
    has_memory = has_memory && tutti_witness_span_twice(topology, sends, count, demand);
    free(regions.of);
    free(regions.waiting);
    free(sends);
    return has_memory ? TUTTI_OK : tutti_fail_memory(err, "checking a spanning tree");
}
