#include "ir/peers.h"

#include "ir/shifts.h"
#include "support/array.h"

/* Entries count from 1 here, so that 0 means none. */
struct tutti_peer_list {
    int last_entry; /* of the sends from this rank */
    bool is_active;
    bool is_counted; /* as a receiver of the present sender */
};

struct tutti_peer_entry {
    int receiver, earlier_entry;
};

bool tutti_peers_init(struct tutti_peers *peers, const struct tutti_algorithm *algorithm)
{
    int ranks = algorithm->topology->rank_count;
    *peers = (struct tutti_peers){
        .algorithm = algorithm,
        .counts = tutti_array_create(ranks, sizeof *peers->counts),
        .active = tutti_array_create(ranks, sizeof *peers->active),
        .lists = tutti_array_create(ranks, sizeof *peers->lists),
        .entries = tutti_array_create(algorithm->send_count + 1, sizeof *peers->entries),
    };
    return peers->counts && peers->active && peers->lists && peers->entries;
}

void tutti_peers_free(struct tutti_peers *peers)
{
    free(peers->counts);
    free(peers->active);
    free(peers->lists);
    free(peers->entries);
}

static void activate(struct tutti_peers *peers, int rank)
{
    if (!peers->lists[rank].is_active)
        peers->active[peers->active_count++] = rank;
    peers->lists[rank].is_active = true;
}

static void list_sends(struct tutti_peers *peers, int first, int end)
{
    const struct tutti_algorithm *algorithm = peers->algorithm;
    const struct tutti_node *nodes = algorithm->topology->nodes;
    for (int step = first, count = 0; step < end; step++)
        for (size_t i = 0; i < algorithm->steps[step].send_count; i++) {
            const struct tutti_send *send = &algorithm->steps[step].sends[i];
            int from = nodes[send->source].rank, to = nodes[send->destination].rank;
            if (from == TUTTI_NONE || to == TUTTI_NONE ||
                (peers->groups && peers->groups[from] == peers->groups[to]))
                continue;
            to = tutti_shifts_peer(algorithm->shifts, from, to);
            from = tutti_shifts_leader(algorithm->shifts, from);
            activate(peers, from);
            activate(peers, tutti_shifts_leader(algorithm->shifts, to));
            peers->entries[++count] = (struct tutti_peer_entry){to, peers->lists[from].last_entry};
            peers->lists[from].last_entry = count;
        }
}

static int count_receivers(struct tutti_peers *peers, int from)
{
    const struct tutti_peer_entry *entries = peers->entries;
    int most = 0;
    for (int at = peers->lists[from].last_entry; at; at = entries[at].earlier_entry) {
        int to = entries[at].receiver;
        if (peers->lists[to].is_counted)
            continue;
        peers->lists[to].is_counted = true;
        peers->counts[from].receivers++;
        int senders = ++peers->counts[tutti_shifts_leader(peers->algorithm->shifts, to)].senders;
        most = TUTTI_MAX(most, senders);
    }
    for (int at = peers->lists[from].last_entry; at; at = entries[at].earlier_entry)
        peers->lists[entries[at].receiver].is_counted = false;
    return TUTTI_MAX(most, peers->counts[from].receivers);
}

int tutti_peers_count(struct tutti_peers *peers, int first, int end)
{
    while (peers->active_count) {
        int rank = peers->active[--peers->active_count];
        peers->counts[rank] = (struct tutti_peer_count){0};
        peers->lists[rank] = (struct tutti_peer_list){0};
    }
    list_sends(peers, first, end);
    int most = 0;
    for (int i = 0; i < peers->active_count; i++) {
        int count = count_receivers(peers, peers->active[i]);
        most = TUTTI_MAX(most, count);
    }
    return most;
}
