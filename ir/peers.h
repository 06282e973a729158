/* Counts the ranks that each rank sends to and receives from, in time that grows with the sends. */
#ifndef TUTTI_IR_PEERS_H
#define TUTTI_IR_PEERS_H

#include "ir/algorithm.h"

struct tutti_peers {
    const struct tutti_algorithm *algorithm;
    /* If set, only ranks with different numbers in this array count as peers. */
    const int *groups;
    /* The result, by rank. In a symmetric algorithm a leader stands for its orbit, and the others
     * have 0. */
    struct tutti_peer_count {
        int receivers, senders;
    } * counts;
    int *active; /* the ranks that have any peers */
    int active_count;

    /* Private. */
    struct tutti_peer_list *lists;
    struct tutti_peer_entry *entries;
};

/* False when memory ran out. Free it in either case. */
bool tutti_peers_init(struct tutti_peers *peers, const struct tutti_algorithm *algorithm);
void tutti_peers_free(struct tutti_peers *peers);

/* Replaces the counts with those of the steps from `first` up to `end`. Returns the highest. */
int tutti_peers_count(struct tutti_peers *peers, int first, int end);

#endif
