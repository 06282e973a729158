#include "runtime/exchange/spread.h"

#include <math.h>
#include <string.h>

#include "runtime/exchange/policy.h"
#include "runtime/lower/timetable.h"
#include "runtime/policy.h"
#include "support/array.h"
#include "support/random.h"
#include "support/rounding.h"

enum side { OUT, IN, SIDES };

/* Bytes that another rank's NIC carries for a rank. */
struct handover {
    int helper;
    uint64_t bytes;
};

/* One rank's traffic in one direction, in bytes. */
struct load {
    double network, local; /* with direct sends */
    double handed, taken;  /* of the network's bytes, to other ranks and from them */
    double pooled;         /* the network's bytes of the pool whose lowest rank this is */
    struct handover *next, *end;
};

struct rank_state {
    struct load loads[SIDES];
    size_t transfers, forwarded_parts;
};

struct tutti_spread_planner {
    const struct tutti_nics *nics;
    struct rank_state *ranks;
    struct handover *handovers; /* each uses up a rank's excess or its room, on one side */
    size_t handover_count;
    struct tutti_spread_part *parts;
    size_t part_capacity;
};

struct tutti_spread_planner *tutti_spread_planner_create(const struct tutti_nics *nics)
{
    struct tutti_spread_planner *planner = malloc(sizeof *planner);
    if (!planner)
        return NULL;
    *planner = (struct tutti_spread_planner){
        .nics = nics,
        .ranks = tutti_array_create(nics->ranks, sizeof *planner->ranks),
        .handovers = tutti_array_create(SIDES * (size_t)nics->ranks, sizeof *planner->handovers)};
    if (planner->ranks && planner->handovers)
        return planner;
    tutti_spread_planner_destroy(planner);
    return NULL;
}

void tutti_spread_planner_destroy(struct tutti_spread_planner *planner)
{
    if (!planner)
        return;
    free(planner->ranks);
    free(planner->handovers);
    free(planner->parts);
    free(planner);
}

static void add_up_loads(struct tutti_spread_planner *planner, struct tutti_traffic traffic)
{
    const struct tutti_rank_access *access = planner->nics->access;
    struct rank_state *ranks = planner->ranks;
    int count = planner->nics->ranks;
    memset(ranks, 0, count * sizeof *ranks);
    for (int from = 0; from < count; from++) {
        double sent[2] = {0}; /* by whether it stays in the host */
        for (int to = 0; to < count; to++) {
            double bytes = to == from ? 0 : (double)traffic.cells[from * traffic.stride + to];
            bool is_local = access[from].host == access[to].host;
            struct load *in = &ranks[to].loads[IN];
            sent[is_local] += bytes;
            *(is_local ? &in->local : &in->network) += bytes;
        }
        ranks[from].loads[OUT].network = sent[false];
        ranks[from].loads[OUT].local = sent[true];
    }
}

/* The time of the busiest link, with the handovers so far. */
static double busiest_us(const struct tutti_spread_planner *planner, enum side side)
{
    double us = 0;
    for (int rank = 0; rank < planner->nics->ranks; rank++) {
        const struct tutti_rank_access *access = &planner->nics->access[rank];
        struct load *load = &planner->ranks[rank].loads[side];
        double network = load->network - load->handed + load->taken;
        /* What a rank takes over in one direction, it gets or gives locally in the other. */
        double local = load->local + load->handed + planner->ranks[rank].loads[!side].taken;
        load->pooled = 0;
        double pooled = planner->ranks[access->pool].loads[side].pooled += network;
        us = TUTTI_MAX(us, TUTTI_MAX(network / access->own_rate, pooled / access->pool_rate));
        us = TUTTI_MAX(us, (local + (access->has_one_link ? network : 0)) / access->local_rate);
    }
    return us;
}

/* No spreading beats a host's NICs together, or a rank's own links together. */
static double least_us(const struct tutti_spread_planner *planner, enum side side)
{
    const struct tutti_rank_access *access = planner->nics->access;
    double us = 0;
    for (int host = 0; host < planner->nics->ranks; host++) {
        double bytes = 0, rate = 0;
        for (int rank = host; access[host].host == host && rank != TUTTI_NONE;
             rank = access[rank].next) {
            const struct load *load = &planner->ranks[rank].loads[side];
            double links_rate =
                access[rank].local_rate + (access[rank].has_one_link ? 0 : access[rank].fair_rate);
            us = TUTTI_MAX(us, (load->network + load->local) / links_rate);
            bytes += load->network;
            rate += access[rank].fair_rate;
        }
        us = rate > 0 ? TUTTI_MAX(us, bytes / rate) : us;
    }
    return us;
}

/* The bytes beyond what a rank's NIC carries in that time. They are negative if it has room. */
static double excess(const struct tutti_spread_planner *planner, int rank, enum side side,
                     double us)
{
    return planner->ranks[rank].loads[side].network - us * planner->nics->access[rank].fair_rate;
}

/* Each rank with room fills the same share of it, which also evens out the links within the host.
 */
static double share_of_room(const struct tutti_spread_planner *planner, int host, enum side side,
                            double us)
{
    double over = 0, room = 0;
    for (int rank = host; rank != TUTTI_NONE; rank = planner->nics->access[rank].next) {
        double bytes = excess(planner, rank, side, us);
        over += TUTTI_MAX(bytes, 0);
        room += TUTTI_MAX(-bytes, 0);
    }
    return room > 0 ? over / room : 0;
}

static void hand_over_in_host(struct tutti_spread_planner *planner, int host, enum side side,
                              double us)
{
    const struct tutti_rank_access *access = planner->nics->access;
    double share = share_of_room(planner, host, side, us);
    int helper = host;
    double room = -share * excess(planner, helper, side, us);
    for (int rank = host; rank != TUTTI_NONE; rank = access[rank].next) {
        struct load *load = &planner->ranks[rank].loads[side];
        load->next = load->end = planner->handovers + planner->handover_count;
        for (double left = excess(planner, rank, side, us); left >= 1 && helper != TUTTI_NONE;) {
            if (room < 1) {
                helper = access[helper].next;
                room = helper == TUTTI_NONE ? 0 : -share * excess(planner, helper, side, us);
                continue;
            }
            double bytes = TUTTI_MIN(left, room);
            *load->end++ = (struct handover){helper, (uint64_t)TUTTI_MIN(bytes, 0x1p63)};
            planner->handover_count++;
            load->handed += bytes;
            planner->ranks[helper].loads[side].taken += bytes;
            left -= bytes;
            room -= bytes;
        }
    }
}

/* The rank whose NIC carries the next bytes. `*bytes` shrinks to what that one has left to take,
 * rounded so that the rest of the block stays aligned. */
static int carrier(const struct load *load, int rank, uint64_t *bytes)
{
    if (load->next == load->end)
        return rank;
    *bytes = TUTTI_MIN(*bytes, tutti_round_up(load->next->bytes, TUTTI_GRAIN_BYTES));
    return load->next->helper;
}

static void use_up(struct load *load, uint64_t bytes)
{
    if (load->next == load->end)
        return;
    load->next->bytes -= TUTTI_MIN(bytes, load->next->bytes);
    load->next += load->next->bytes == 0;
}

static bool add_part(struct tutti_spread_planner *planner, const struct tutti_spread_part *part,
                     struct tutti_spread *spread)
{
    const int *way = part->way;
    for (int hop = 0; hop < 3; hop++)
        if (way[hop] != way[hop + 1]) {
            planner->ranks[way[hop]].transfers++;
            planner->ranks[way[hop + 1]].transfers++;
            planner->ranks[way[hop + 1]].forwarded_parts += way[hop + 1] != way[3];
        }
    if (way[0] != way[1] || way[2] != way[3])
        spread->digest = tutti_hash_add(tutti_hash_add(spread->digest, part->bytes),
                                        (uint64_t)way[1] << 32 | way[2]);
    int rank = spread->rank;
    if (way[0] != rank && way[1] != rank && way[2] != rank && way[3] != rank)
        return true;
    if (!TUTTI_RESERVE(planner->parts, planner->part_capacity, spread->part_count + 1))
        return false;
    planner->parts[spread->part_count++] = *part;
    return true;
}

static bool cut_block(struct tutti_spread_planner *planner, int from, int to, uint64_t bytes,
                      struct tutti_spread *spread)
{
    struct load *out = &planner->ranks[from].loads[OUT], *in = &planner->ranks[to].loads[IN];
    bool is_local = planner->nics->access[from].host == planner->nics->access[to].host;
    for (uint64_t offset = 0; offset < bytes;) {
        struct tutti_spread_part part = {{from, from, to, to}, offset, bytes - offset};
        if (!is_local) {
            part.way[1] = carrier(out, from, &part.bytes);
            part.way[2] = carrier(in, to, &part.bytes);
            use_up(out, part.bytes);
            use_up(in, part.bytes);
        }
        if (!add_part(planner, &part, spread))
            return false;
        offset += part.bytes;
    }
    return true;
}

/* The hops within hosts that the first and the last round make alone, times the slices. */
static double filling_us(const struct tutti_spread_planner *planner)
{
    double us[SIDES] = {0};
    for (int rank = 0; rank < planner->nics->ranks; rank++)
        for (int side = 0; side < SIDES; side++) {
            const struct load *load = &planner->ranks[rank].loads[side];
            double bytes = TUTTI_MAX(load->handed, load->taken);
            us[side] = TUTTI_MAX(us[side], bytes / planner->nics->access[rank].local_rate);
        }
    return us[OUT] + us[IN];
}

/* The fewest slices with which every rank has room for two of each part that it forwards. A slice
 * may be rounded up, by less than TUTTI_SPREAD_LEAST_SLICE_BYTES, and so may a handover. */
static double slices_for_room(const struct tutti_spread_planner *planner, size_t *most_transfers)
{
    double slices = 1;
    for (int rank = 0; rank < planner->nics->ranks; rank++) {
        const struct rank_state *state = &planner->ranks[rank];
        double room = TUTTI_LARGE_TEMPORARY_BYTES / 2.0 -
                      (double)state->forwarded_parts *
                          (TUTTI_SPREAD_LEAST_SLICE_BYTES + 2 * TUTTI_GRAIN_BYTES);
        double bytes = state->loads[OUT].taken + state->loads[IN].taken;
        slices = TUTTI_MAX(slices, room > 0 ? ceil(bytes / room) : INFINITY);
        *most_transfers = TUTTI_MAX(*most_transfers, state->transfers);
    }
    return slices;
}

static void choose_slices(const struct tutti_spread_planner *planner, struct tutti_spread *spread)
{
    size_t transfers = 0;
    double least = slices_for_room(planner, &transfers), filling = filling_us(planner);
    /* Half of a rank's transfers go each way. */
    double transfer_us = TUTTI_SPREAD_TRANSFER_US +
                         TUTTI_MESSAGE_OVERHEAD_BYTES / 2.0 / planner->nics->least_fair_rate;
    double round_us = TUTTI_SPREAD_ROUND_US + transfer_us * (double)transfers;
    double slices =
        TUTTI_MAX(least, TUTTI_MIN(ceil(sqrt(filling / round_us)), TUTTI_SPREAD_MOST_SLICES));
    spread->spread_us += filling / slices + (slices + 2) * round_us;
    spread->is_faster = spread->spread_us * TUTTI_SPREAD_LEAST_GAIN < spread->direct_us &&
                        transfers <= TUTTI_SPREAD_MOST_TRANSFERS && slices < INT32_MAX / 2;
    spread->slices = spread->is_faster ? (int)slices : 0;
    spread->digest = tutti_hash_add(spread->digest, spread->slices);
}

bool tutti_spread_plan(struct tutti_spread_planner *planner, struct tutti_traffic traffic, int rank,
                       struct tutti_spread *spread)
{
    int ranks = planner->nics->ranks;
    add_up_loads(planner, traffic);
    double us = TUTTI_SPREAD_SLACK * fmax(least_us(planner, OUT), least_us(planner, IN));
    *spread = (struct tutti_spread){
        .direct_us = fmax(busiest_us(planner, OUT), busiest_us(planner, IN)), .rank = rank};
    planner->handover_count = 0;
    for (int host = 0; host < ranks; host++)
        for (int side = 0; side < SIDES && planner->nics->access[host].host == host; side++)
            hand_over_in_host(planner, host, side, us);
    spread->spread_us = fmax(busiest_us(planner, OUT), busiest_us(planner, IN));
    if (spread->spread_us * TUTTI_SPREAD_LEAST_GAIN >= spread->direct_us)
        return true;
    for (int from = 0; from < ranks; from++)
        for (int to = 0; to < ranks; to++)
            if (to != from &&
                !cut_block(planner, from, to, traffic.cells[from * traffic.stride + to], spread))
                return false;
    spread->parts = planner->parts;
    choose_slices(planner, spread);
    return true;
}
