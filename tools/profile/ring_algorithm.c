/* The best ring that was found, as an algorithm for the measured machine. */
#include "algorithms/classic.h"
#include "tools/profile/findings.h"

/* Builds a topology with only the ring's links, on which the classic "ring" has no other order to
 * choose. */
static enum tutti_status wire_ring(const struct findings *findings, struct tutti_topology *bare,
                                   struct tutti_error *err)
{
    int ranks = findings->topology->rank_count;
    const uint8_t *order = findings->ring.order;
    for (int rank = 0; rank < ranks; rank++) {
        int node;
        TUTTI_TRY(tutti_topology_add_node(bare, findings->topology->nodes[rank].name,
                                          TUTTI_NODE_RANK, &node, err));
    }
    for (int i = 0; i < ranks; i++) {
        struct tutti_link link = {order[i], order[(i + 1) % ranks], TUTTI_KB_PER_GB, -1,
                                  TUTTI_LINK_UNSTATED};
        TUTTI_TRY(tutti_topology_add_link(bare, link, err));
    }
    return tutti_topology_finish(bare, err);
}

/* Each step becomes two, of which the first only fills the relays. */
static enum tutti_status copy_sends(const struct findings *findings,
                                    const struct tutti_algorithm *from, struct tutti_algorithm *to,
                                    struct tutti_error *err)
{
    const struct tutti_topology *topology = findings->topology;
    for (int step = 0; step < from->step_count; step++)
        for (size_t i = 0; i < from->steps[step].send_count; i++) {
            const struct tutti_send *send = &from->steps[step].sends[i];
            int pair = send->source * topology->rank_count + send->destination;
            int relay = topology->links[findings->links[pair]].from;
            struct tutti_route first = {.source = send->source, .destination = relay};
            struct tutti_route last = {.source = relay, .destination = send->destination};
            if (relay != send->source)
                TUTTI_TRY(tutti_algorithm_add_send(to, 2 * step, TUTTI_SEND_COPY, send->chunk,
                                                   &first, err));
            TUTTI_TRY(
                tutti_algorithm_add_send(to, 2 * step + 1, send->op, send->chunk, &last, err));
        }
    return TUTTI_OK;
}

enum tutti_status findings_build_ring(const struct findings *findings,
                                      enum tutti_collective collective, int root,
                                      struct tutti_algorithm **out, struct tutti_error *err)
{
    struct tutti_topology *bare;
    struct tutti_routes *routes = NULL;
    struct tutti_algorithm *plain = NULL, *ring = NULL;
    TUTTI_TRY(tutti_topology_create("ring", &bare, err));
    enum tutti_status status = wire_ring(findings, bare, err);
    if (status == TUTTI_OK)
        status = tutti_routes_create(bare, &routes, err);
    if (status == TUTTI_OK)
        status = tutti_engine_ring.build_fixed(
            &(struct tutti_problem){routes, collective, .root = root}, NULL, &plain, err);
    if (status == TUTTI_OK)
        status = tutti_algorithm_create("measured-ring", findings->topology, collective,
                                        plain->root, plain->chunks, &ring, err);
    if (status == TUTTI_OK)
        status = copy_sends(findings, plain, ring, err);
    tutti_algorithm_destroy(plain);
    tutti_routes_destroy(routes);
    tutti_topology_release(bare);
    return tutti_algorithm_deliver(status, ring, out, err);
}
