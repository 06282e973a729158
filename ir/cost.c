#include "ir/cost.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

#include "ir/chain.h"
#include "ir/chunks.h"
#include "ir/link_load.h"
#include "ir/peers.h"
#include "ir/policy.h"
#include "ir/shifts.h"
#include "ir/transfer.h"
#include "support/array.h"

/* The weight of the chunks of one node, over all steps. */
struct volume {
    int64_t sent, received, reduced;
};

struct tally {
    struct tutti_hardware hardware;
    struct tutti_link_load step;
    int64_t *total;         /* by resource */
    struct volume *volumes; /* by node */
    struct tutti_peers peers;
    double *latencies_us; /* of all sends */
    double **send_us;     /* by step: its part of those */
};

static double count_waves(struct tally *tally, const struct tutti_algorithm *algorithm, int step)
{
    if (algorithm->topology->rank_count <= TUTTI_PEERS_PER_WAVE)
        return 1;
    int peers = tutti_peers_count(&tally->peers, step, step + 1);
    return fmax(1, (double)peers / TUTTI_PEERS_PER_WAVE);
}

/* A rank's volume is kept with its leader's, which has as much as the representatives give to the
 * whole orbit. */
static struct volume *volume_of(const struct tally *tally, const struct tutti_algorithm *algorithm,
                                int node)
{
    const struct tutti_topology *topology = algorithm->topology;
    int rank = topology->nodes[node].rank;
    if (algorithm->shifts && rank != TUTTI_NONE)
        node = topology->rank_nodes[tutti_shifts_leader(algorithm->shifts, rank)];
    return &tally->volumes[node];
}

static void set_pipelined_cost(const struct tally *tally, const struct tutti_algorithm *algorithm,
                               struct tutti_cost *cost)
{
    const struct tutti_topology *topology = algorithm->topology;
    struct tutti_fraction most = {0, 1};
    for (int resource = 0; resource < tutti_resource_count(topology); resource++) {
        struct tutti_fraction time = {tally->total[resource],
                                      tutti_resource_kb_per_s(topology, resource)};
        if (tutti_fraction_compare(time, most) > 0)
            most = time;
    }
    cost->pipelined = tutti_fraction_of(most.numerator * topology->unit_kb_per_s,
                                        most.denominator * algorithm->chunks *
                                            tutti_round_weight(algorithm->list));
}

/* A send to or from an NVSwitch that aggregates makes the whole algorithm one of NVLS. */
static void count_volumes(struct tally *tally, const struct tutti_algorithm *algorithm, int step)
{
    const struct tutti_node *nodes = algorithm->topology->nodes;
    for (size_t i = 0; i < algorithm->steps[step].send_count; i++) {
        const struct tutti_send *send = &algorithm->steps[step].sends[i];
        int64_t weight = tutti_chunk_weight(algorithm, send->chunk);
        struct volume *receiver = volume_of(tally, algorithm, send->destination);
        volume_of(tally, algorithm, send->source)->sent += weight;
        receiver->received += weight;
        receiver->reduced += send->op == TUTTI_SEND_REDUCE ? weight : 0;
        tally->hardware.multicasts |= nodes[send->destination].kind == TUTTI_NODE_AGGREGATOR &&
                                      nodes[send->destination].role == TUTTI_ROLE_NVSWITCH;
    }
}

static void set_real_cost(const struct tally *tally, const struct tutti_algorithm *algorithm,
                          struct tutti_cost *cost)
{
    const struct tutti_topology *topology = algorithm->topology;
    const struct tutti_hardware *hardware = &tally->hardware;
    double chunk_share =
        1.0 / algorithm->chunks /
        (double)(algorithm->list ? algorithm->list->message_bytes
                                 : tutti_collective_message_blocks(cost->collective, cost->ranks));
    struct tutti_busy_times times = {0}; /* in us for a byte of the message */
    bool uses_network = false;
    for (int resource = 0; resource < tutti_resource_count(topology); resource++) {
        if (tally->total[resource] == 0)
            continue;
        tutti_busy_times_include(&times, hardware, topology, resource,
                                 (double)tally->total[resource] * chunk_share * 1e3 /
                                     (double)tutti_resource_kb_per_s(topology, resource));
        uses_network |=
            resource < topology->link_count && topology->links[resource].kind == TUTTI_LINK_NET;
    }
    double moved = 0;
    for (int rank = 0; rank < cost->ranks; rank++) {
        const struct volume *volume = &tally->volumes[topology->rank_nodes[rank]];
        moved = fmax(moved, (double)TUTTI_MAX(volume->sent, volume->received) * chunk_share);
        cost->reduced = fmax(cost->reduced, (double)volume->reduced * chunk_share);
    }
    double stated = tutti_fraction_value(cost->pipelined) * cost->round_us_per_byte;
    if (stated == 0)
        return;
    double fed = tutti_transfer_bytes_us(moved, tutti_hardware_ll_gb_per_s(hardware, uses_network));
    cost->slowdown = tutti_busy_times_real(&times, hardware, TUTTI_WIRE_SIMPLE) / stated;
    cost->ll_slowdown = fmax(fed, tutti_busy_times_real(&times, hardware, TUTTI_WIRE_LL)) / stated;
}

static enum tutti_status measure(struct tally *tally, const struct tutti_algorithm *algorithm,
                                 struct tutti_cost *cost, struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    struct tutti_link_load *load = &tally->step;
    load->hardware = &tally->hardware;
    load->send_us = tally->latencies_us;
    for (int step = 0; step < algorithm->step_count; step++) {
        TUTTI_TRY(tutti_link_load_measure(load, algorithm, step, err));
        double longest = 0, waves = count_waves(tally, algorithm, step);
        for (const int *used = load->used; used < load->used + load->used_count; used++) {
            tally->total[*used] += load->chunks[*used];
            longest = fmax(longest, (double)load->chunks[*used] /
                                        (double)tutti_resource_kb_per_s(topology, *used));
        }
        cost->unsliced += longest * (double)topology->unit_kb_per_s / algorithm->chunks /
                          (double)tutti_round_weight(algorithm->list);
        cost->waves += waves;
        count_volumes(tally, algorithm, step);
        tally->send_us[step] = load->send_us;
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++)
            *load->send_us++ *= waves;
    }
    set_pipelined_cost(tally, algorithm, cost);
    set_real_cost(tally, algorithm, cost);
    return tutti_chain_longest_us(algorithm, tally->send_us, &cost->latency_us, err);
}

double tutti_cost_round_us_per_byte(const struct tutti_topology *topology,
                                    enum tutti_collective collective)
{
    double bytes_per_us = (double)topology->unit_kb_per_s / 1e3;
    return 1 / (bytes_per_us * tutti_collective_message_blocks(collective, topology->rank_count));
}

static struct tutti_cost begin_cost(const struct tutti_topology *topology,
                                    const struct tutti_hardware *hardware,
                                    enum tutti_collective collective, int steps)
{
    return (struct tutti_cost){
        .steps = steps,
        .round_us_per_byte = tutti_cost_round_us_per_byte(topology, collective),
        .collective = collective,
        .ranks = topology->rank_count,
        .generation = hardware->generation,
        .slowdown = 1,
        .ll_slowdown = 1,
    };
}

void tutti_cost_set_list(struct tutti_cost *cost, const struct tutti_topology *topology,
                         const struct tutti_block_list *list)
{
    cost->round_us_per_byte = tutti_cost_round_us_per_byte(topology, TUTTI_BROADCAST) *
                              (double)list->largest_bytes / (double)list->message_bytes;
    cost->collective = list->reduces || list->multicasts ? TUTTI_CUSTOM : TUTTI_ALLTOALL;
}

enum tutti_status tutti_algorithm_cost(const struct tutti_algorithm *algorithm,
                                       struct tutti_cost *cost, struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    struct tally tally = {.hardware = tutti_hardware_of(topology)};
    *cost = begin_cost(topology, &tally.hardware, algorithm->collective, algorithm->step_count);
    if (algorithm->list)
        tutti_cost_set_list(cost, topology, algorithm->list);
    cost->stepwise = tutti_fraction_of(tutti_algorithm_rounds(algorithm), algorithm->chunks);
    TUTTI_TRY(tutti_link_load_init(&tally.step, topology, err));
    tally.total = tutti_array_create(tutti_resource_count(topology), sizeof *tally.total);
    tally.volumes = tutti_array_create(topology->node_count, sizeof *tally.volumes);
    tally.latencies_us = tutti_array_create(algorithm->send_count, sizeof *tally.latencies_us);
    tally.send_us = tutti_array_create(algorithm->step_count, sizeof *tally.send_us);
    enum tutti_status status = tally.total && tally.volumes &&
                                       tutti_peers_init(&tally.peers, algorithm) &&
                                       tally.latencies_us && tally.send_us
                                   ? measure(&tally, algorithm, cost, err)
                                   : tutti_fail_memory(err, "costing an algorithm");
    tutti_link_load_free(&tally.step);
    free(tally.total);
    free(tally.volumes);
    tutti_peers_free(&tally.peers);
    free(tally.latencies_us);
    free(tally.send_us);
    return status;
}

/* Any of the routes' resources may be the busiest, so the bound takes the most efficient of them.
 */
struct tutti_cost tutti_cost_of_bound(const struct tutti_routes *routes,
                                      enum tutti_collective collective, int steps,
                                      struct tutti_fraction pipelined)
{
    const struct tutti_topology *topology = routes->topology;
    struct tutti_hardware hardware = tutti_hardware_of(topology);
    struct tutti_cost cost = begin_cost(topology, &hardware, collective, steps);
    cost.stepwise = cost.pipelined = pipelined;
    struct tutti_busy_times used = {0};
    double least_us = routes->count ? INFINITY : 0;
    for (const struct tutti_route *route = routes->routes; route < routes->routes + routes->count;
         route++) {
        least_us = fmin(least_us, tutti_hardware_send_us(&hardware, topology, route->resources,
                                                         route->via_count + 1));
        for (int i = 0; i < route->resource_count; i++)
            tutti_busy_times_include(&used, &hardware, topology, route->resources[i], 1);
    }
    cost.latency_us = steps * least_us;
    cost.slowdown = cost.ll_slowdown = routes->count ? INFINITY : 1;
    for (int class = 0; class < TUTTI_CLASS_COUNT; class ++) {
        struct tutti_busy_times one = {0};
        if ((one.by_class[class] = used.by_class[class]) == 0)
            continue;
        cost.slowdown =
            fmin(cost.slowdown, tutti_busy_times_real(&one, &hardware, TUTTI_WIRE_SIMPLE));
        cost.ll_slowdown =
            fmin(cost.ll_slowdown, tutti_busy_times_real(&one, &hardware, TUTTI_WIRE_LL));
    }
    return cost;
}

struct tutti_fraction_text tutti_cost_format(struct tutti_fraction cost,
                                             const struct tutti_block_list *list)
{
    struct tutti_fraction_text result = tutti_fraction_format(cost);
    if (list && cost.denominator >= 1000)
        snprintf(result.text, sizeof result.text, "%.6g", tutti_fraction_value(cost));
    return result;
}

void tutti_algorithm_add_load(const struct tutti_algorithm *algorithm, int64_t *load)
{
    const struct tutti_topology *topology = algorithm->topology;
    assert(!algorithm->shifts);
    for (int step = 0; step < algorithm->step_count; step++)
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++) {
            const struct tutti_send *send = &algorithm->steps[step].sends[i];
            int64_t weight = tutti_chunk_weight(algorithm, send->chunk);
            for (int hop = 0; hop <= send->via_count; hop++) {
                int link = tutti_topology_find_link(topology, tutti_send_node(algorithm, send, hop),
                                                    tutti_send_node(algorithm, send, hop + 1));
                load[link] += weight;
                for (int at = topology->limit_start[link]; at < topology->limit_start[link + 1];
                     at++)
                    load[topology->link_count + topology->link_limits[at]] += weight;
            }
        }
}
