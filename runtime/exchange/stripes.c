#include "runtime/exchange/stripes.h"

#include "runtime/exchange/policy.h"
#include "runtime/lower/lower.h"
#include "support/array.h"
#include "support/random.h"

/* The first NIC from position `start` on that is free and on that network, or TUTTI_NONE. */
static int take_nic(const struct tutti_rank_access *access, int start, int network, bool *is_taken)
{
    for (int i = 0; i < access->nic_count; i++) {
        int at = (start + i) % access->nic_count;
        if (!is_taken[at] && access->nics[at].network == network) {
            is_taken[at] = true;
            return access->nics[at].node;
        }
    }
    return TUTTI_NONE;
}

/* NICs are paired in order, which keeps to rails. The first pair depends on the ranks, since it
 * alone carries a short block, and may be the only one. */
static int pair_nics(const struct tutti_nics *nics, int from, int to,
                     struct tutti_connector *stripes)
{
    const struct tutti_rank_access *sender = &nics->access[from], *receiver = &nics->access[to];
    const struct tutti_node *nodes = nics->topology->nodes;
    int count = 0, most = TUTTI_MAX(TUTTI_MOST_STRIPES_OF_A_RANK / nics->ranks, 1);
    bool is_taken[TUTTI_MOST_NEAREST_NICS] = {0};
    for (int i = 0; i < sender->nic_count && count < most; i++) {
        const struct tutti_near_nic *own = &sender->nics[(from + to + i) % sender->nic_count];
        int other = take_nic(receiver, from + to + i, own->network, is_taken);
        if (other == TUTTI_NONE)
            continue;
        struct tutti_connector *stripe = &stripes[count++];
        *stripe = *stripes;
        stripe->source_nic = own->node;
        stripe->destination_nic = other;
        stripe->path = tutti_hash_text(tutti_hash_text(TUTTI_PATH_BLOCKS, nodes[own->node].name),
                                       nodes[other].name);
    }
    return count;
}

int tutti_stripes_find(const struct tutti_nics *nics, int from, int to,
                       struct tutti_connector *stripes)
{
    *stripes = tutti_transfer_connector(TUTTI_PATH_BLOCKS);
    int count = nics && nics->access[from].host != nics->access[to].host
                    ? pair_nics(nics, from, to, stripes)
                    : 0;
    return TUTTI_MAX(count, 1);
}
