/* Hosts are paired by name or else in order. On a host, ranks are placed by PCI address, or else by
 * GPU index, or else in order. Where hosts say nothing, ranks are placed by their numbers. */
#include "runtime/wiring/placement.h"

#include "ir/hosts.h"
#include "support/array.h"
#include "topologies/hardware_names.h"

/* Ranks in lists by host. */
struct host_lists {
    int *firsts, *lasts; /* by host */
    int *next;           /* by rank, or TUTTI_NONE */
    int count;
};

struct placing {
    const struct tutti_job_ranks *job;
    const struct tutti_topology *topology;
    struct host_lists real, described;
    int *partners; /* by real host: the described one */
    int *places;
    bool *is_taken; /* by the topology's rank */
};

typedef bool same_host(const struct placing *placing, int a, int b);

static bool on_one_machine(const struct placing *placing, int a, int b)
{
    return placing->job->identities[a].machine == placing->job->identities[b].machine;
}

static bool on_one_described_host(const struct placing *placing, int a, int b)
{
    return tutti_nodes_have_same_host(tutti_topology_rank(placing->topology, a),
                                      tutti_topology_rank(placing->topology, b));
}

static bool list_hosts(const struct placing *placing, same_host *are_together, int ranks,
                       struct host_lists *lists)
{
    lists->firsts = tutti_array_create(3 * (size_t)ranks, sizeof(int));
    if (!lists->firsts)
        return false;
    lists->lasts = lists->firsts + ranks;
    lists->next = lists->lasts + ranks;
    for (int rank = 0; rank < ranks; rank++) {
        int host = lists->count - 1;
        while (host >= 0 && !are_together(placing, lists->firsts[host], rank))
            host--;
        if (host < 0)
            lists->firsts[host = lists->count++] = rank;
        else
            lists->next[lists->lasts[host]] = rank;
        lists->lasts[host] = rank;
        lists->next[rank] = TUTTI_NONE;
    }
    return true;
}

int tutti_job_copies_needed(const struct tutti_job_ranks *job,
                            const struct tutti_topology *topology)
{
    const struct tutti_node *first = tutti_topology_rank(topology, 0);
    if (job->is_emulated || (!first->host && job->count <= topology->rank_count))
        return 0;
    for (int rank = 1; rank < topology->rank_count; rank++)
        if (!tutti_nodes_have_same_host(first, tutti_topology_rank(topology, rank)))
            return 0;
    int hosts = 0;
    for (int rank = 0; rank < job->count; rank++) {
        int other = rank - 1;
        while (other >= 0 && job->identities[other].machine != job->identities[rank].machine)
            other--;
        hosts += other < 0;
    }
    return hosts > 1 ? hosts : 0;
}

static enum tutti_status place_by_number(const struct placing *placing, struct tutti_error *err)
{
    if (placing->job->count > placing->topology->rank_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "it has %d ranks, and the job has %d",
                          placing->topology->rank_count, placing->job->count);
    for (int rank = 0; rank < placing->job->count; rank++)
        placing->places[rank] = rank;
    return TUTTI_OK;
}

enum placing_key { BY_ADDRESS, BY_INDEX, BY_POSITION };

static bool is_its_place(enum placing_key key, const struct tutti_identity *identity,
                         const struct tutti_node *node, int position)
{
    uint64_t address = key == BY_ADDRESS ? tutti_pci_address_parse(identity->device) : 0;
    if (key == BY_ADDRESS)
        return address != TUTTI_NO_PCI_ADDRESS && address == tutti_pci_address_parse(node->device);
    if (key == BY_INDEX)
        return identity->index == (node->index != TUTTI_NONE ? node->index : position);
    return identity->local_rank == position;
}

static bool place_on_host(const struct placing *placing, int host, enum placing_key key)
{
    const int *next = placing->described.next;
    int first = placing->described.firsts[placing->partners[host]];
    for (int place = first; place != TUTTI_NONE; place = next[place])
        placing->is_taken[place] = false;
    for (int rank = placing->real.firsts[host]; rank != TUTTI_NONE;
         rank = placing->real.next[rank]) {
        int place = first;
        for (int position = 0; place != TUTTI_NONE; place = next[place], position++)
            if (!placing->is_taken[place] &&
                is_its_place(key, &placing->job->identities[rank],
                             tutti_topology_rank(placing->topology, place), position))
                break;
        if (place == TUTTI_NONE)
            return false;
        placing->places[rank] = place;
        placing->is_taken[place] = true;
    }
    return true;
}

static const char *real_name(const struct placing *placing, int host)
{
    return placing->job->identities[placing->real.firsts[host]].host;
}

static const char *described_name(const struct placing *placing, int host)
{
    return tutti_topology_rank(placing->topology, placing->described.firsts[host])->host;
}

/* Returns how many hosts found a partner. Until ranks are placed, `is_taken` is by host. */
static int pair_by_name(const struct placing *placing)
{
    int paired = 0;
    for (int host = 0; host < placing->real.count; host++) {
        placing->partners[host] = TUTTI_NONE;
        for (int other = 0; other < placing->described.count; other++) {
            const char *name = described_name(placing, other);
            if (placing->is_taken[other] || !name ||
                !tutti_host_names_match(name, real_name(placing, host)))
                continue;
            placing->partners[host] = other;
            placing->is_taken[other] = true;
            paired++;
            break;
        }
    }
    return paired;
}

/* A file that names real hosts says nothing of others. Only if it has as many as the job, and none
 * of their names, is it taken for the same machine under other names. */
static enum tutti_status pair_hosts(const struct placing *placing, struct tutti_error *err)
{
    int hosts = placing->real.count, paired = pair_by_name(placing);
    if (paired == hosts)
        return TUTTI_OK;
    if (tutti_host_is_real(described_name(placing, 0)) &&
        (paired > 0 || hosts != placing->described.count)) {
        int host = 0;
        while (placing->partners[host] != TUTTI_NONE)
            host++;
        return tutti_fail(err, TUTTI_ERR_INPUT, "it has no host %s", real_name(placing, host));
    }
    if (hosts > placing->described.count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "it has %d hosts, and the job has %d",
                          placing->described.count, hosts);
    for (int host = 0; host < hosts; host++)
        placing->partners[host] = host;
    return TUTTI_OK;
}

/* Whether each of the host's ranks has a GPU of its own, whose number is known. */
static bool has_numbered_gpus(const struct placing *placing, int host)
{
    const struct tutti_identity *identities = placing->job->identities;
    const int *next = placing->real.next;
    for (int rank = placing->real.firsts[host]; rank != TUTTI_NONE; rank = next[rank]) {
        if (identities[rank].index < 0)
            return false;
        for (int other = next[rank]; other != TUTTI_NONE; other = next[other])
            if (identities[other].index == identities[rank].index)
                return false;
    }
    return true;
}

static enum tutti_status place_by_host(const struct placing *placing, struct tutti_error *err)
{
    TUTTI_TRY(pair_hosts(placing, err));
    for (int host = 0; host < placing->real.count; host++) {
        enum placing_key key = has_numbered_gpus(placing, host) ? BY_INDEX : BY_POSITION;
        if (!place_on_host(placing, host, BY_ADDRESS) && !place_on_host(placing, host, key))
            return tutti_fail(err, TUTTI_ERR_INPUT, "it lacks some of the %s of %s",
                              key == BY_INDEX ? "GPUs" : "ranks", real_name(placing, host));
    }
    return TUTTI_OK;
}

static enum tutti_status place(const struct placing *placing, struct tutti_error *err)
{
    if (placing->job->is_emulated || (placing->real.count > 1 && !described_name(placing, 0)))
        return place_by_number(placing, err);
    enum tutti_status status = place_by_host(placing, err);
    /* A whole cluster may be tried out on one host. */
    if (status == TUTTI_OK || placing->real.count > 1 ||
        placing->job->count != placing->topology->rank_count || placing->described.count == 1)
        return status;
    return place_by_number(placing, err);
}

enum tutti_status tutti_job_place(const struct tutti_job_ranks *job,
                                  const struct tutti_topology *topology, int *places,
                                  struct tutti_error *err)
{
    struct placing placing = {
        .job = job,
        .topology = topology,
        .partners = tutti_array_create(job->count, sizeof(int)),
        .is_taken = tutti_array_create(topology->rank_count, sizeof(bool)),
    };
    placing.places = places;
    bool allocated =
        placing.partners && placing.is_taken &&
        list_hosts(&placing, on_one_machine, job->count, &placing.real) &&
        list_hosts(&placing, on_one_described_host, topology->rank_count, &placing.described);
    enum tutti_status status =
        allocated ? place(&placing, err) : tutti_fail_memory(err, "placing the ranks");
    free(placing.partners);
    free(placing.is_taken);
    free(placing.real.firsts);
    free(placing.described.firsts);
    return status;
}
