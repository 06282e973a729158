#include "runtime/select/mapping.h"

#include <stdio.h>

#include "support/array.h"
#include "support/random.h"
#include "topologies/hardware_names.h"

/* A rank of the file or of the communicator. */
struct place {
    int rank;
    int host; /* the first rank on its host */
    int index;
    uint64_t host_id, address;
    const char *host_name;
};

/* The ranks of the file or of the communicator, sorted by host and within a host by index. */
struct side {
    struct place *places;
    int *host_start; /* one for each host, and one more */
    int host_count;
};

struct mapping {
    struct side file, real;
    bool must_match; /* the communicator's indices say which devices it has */
    int *endpoints;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    if (a->host != b->host)
        return a->host - b->host;
    return a->index != b->index ? (a->index > b->index) - (a->index < b->index) : a->rank - b->rank;
}

static int compare_host_ids(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return a->host_id != b->host_id ? (a->host_id > b->host_id ? 1 : -1) : a->rank - b->rank;
}

static void group_by_host(struct side *side, int ranks)
{
    struct place *places = side->places;
    qsort(places, ranks, sizeof *places, compare_host_ids);
    for (int at = 0; at < ranks; at++) {
        bool is_first = at == 0 || places[at].host_id != places[at - 1].host_id;
        places[at].host = is_first ? places[at].rank : places[at - 1].host;
        side->host_count += is_first;
    }
    qsort(places, ranks, sizeof *places, compare_places);
    for (int at = 0, host = 0; at <= ranks; at++)
        if (at == 0 || at == ranks || places[at].host != places[at - 1].host)
            side->host_start[host++] = at;
}

/* Whether the file says anything about where its ranks are. */
static bool list_file(const struct tutti_topology *members, struct side *side)
{
    bool identified = false;
    for (int rank = 0; rank < members->rank_count; rank++) {
        const struct tutti_node *node = &members->nodes[members->rank_nodes[rank]];
        const char *host = node->host ? node->host : "";
        side->places[rank] = (struct place){
            .rank = rank,
            .index = node->index,
            .host_id = tutti_hash_text(0, host),
            .address = tutti_pci_address_parse(node->device),
            .host_name = host,
        };
        identified |= node->host || node->device || node->index != TUTTI_NONE;
    }
    group_by_host(side, members->rank_count);
    return identified;
}

/* Whether each rank has a GPU to itself. Otherwise ranks are told apart by their local ranks.
 * `scratch` has a place for each rank. */
static bool has_own_devices(const struct tutti_rank_set *rank_set, struct place *scratch)
{
    for (int rank = 0; rank < rank_set->ranks; rank++) {
        const struct tutti_identity *identity = &rank_set->identities[rank];
        if (!identity->device[0])
            return false;
        scratch[rank].host_id = tutti_hash_text(identity->machine, identity->device);
    }
    qsort(scratch, rank_set->ranks, sizeof *scratch, compare_host_ids);
    for (int at = 1; at < rank_set->ranks; at++)
        if (scratch[at].host_id == scratch[at - 1].host_id)
            return false;
    return true;
}

static void list_rank_set(const struct tutti_rank_set *rank_set, bool devices, struct side *side)
{
    for (int rank = 0; rank < rank_set->ranks; rank++) {
        const struct tutti_identity *identity = &rank_set->identities[rank];
        side->places[rank] = (struct place){
            .rank = rank,
            .index = devices ? identity->index : identity->local_rank,
            .host_id = identity->machine,
            .address = devices ? tutti_pci_address_parse(identity->device) : TUTTI_NO_PCI_ADDRESS,
            .host_name = identity->host,
        };
    }
    group_by_host(side, rank_set->ranks);
}

static bool match_addresses(const struct place *file, const struct place *real, int count,
                            int *endpoints)
{
    for (int i = 0; i < count; i++) {
        int found = 0;
        while (found < count && real[found].address != file[i].address)
            found++;
        if (found == count || file[i].address == TUTTI_NO_PCI_ADDRESS)
            return false;
        for (int earlier = 0; earlier < i; earlier++)
            if (file[earlier].address == file[i].address)
                return false;
        endpoints[file[i].rank] = real[found].rank;
    }
    return true;
}

/* Maps the ranks of one of the file's hosts onto those of a real one. */
static enum tutti_fit match_host(const struct mapping *mapping, int file_host, int real_host)
{
    const int *file_start = &mapping->file.host_start[file_host];
    const int *real_start = &mapping->real.host_start[real_host];
    const struct place *file = &mapping->file.places[*file_start];
    const struct place *real = &mapping->real.places[*real_start];
    int count = file_start[1] - file_start[0];
    if (count != real_start[1] - real_start[0])
        return TUTTI_FIT_NONE;
    if (match_addresses(file, real, count, mapping->endpoints))
        return TUTTI_FIT_DEVICES;

    bool same_indices = true, comparable = file->index != TUTTI_NONE && real->index != TUTTI_NONE;
    for (int i = 0; i < count; i++) {
        mapping->endpoints[file[i].rank] = real[i].rank;
        same_indices &= file[i].index == real[i].index;
    }
    if (comparable && !same_indices && mapping->must_match)
        return TUTTI_FIT_NONE;
    if (file->address != TUTTI_NO_PCI_ADDRESS && real->address != TUTTI_NO_PCI_ADDRESS)
        return TUTTI_FIT_SIMILAR;
    return comparable && same_indices ? TUTTI_FIT_DEVICES : TUTTI_FIT_ORDER;
}

static bool same_name(const struct mapping *mapping, int file_host, int real_host)
{
    const char *a = mapping->file.places[mapping->file.host_start[file_host]].host_name;
    const char *b = mapping->real.places[mapping->real.host_start[real_host]].host_name;
    return tutti_host_names_match(a, b);
}

static bool have_same_devices(const struct side *side, int a, int b)
{
    const int *start = side->host_start;
    bool same = start[a + 1] - start[a] == start[b + 1] - start[b];
    for (int i = 0; same && i < start[a + 1] - start[a]; i++)
        same = side->places[start[a] + i].index == side->places[start[b] + i].index &&
               side->places[start[a] + i].address == side->places[start[b] + i].address;
    return same;
}

/* Pairs the file's hosts with the real ones, the best fits first. The worst pair decides the fit of
 * the whole. */
static enum tutti_fit match_hosts(const struct mapping *mapping, bool *file_done, bool *real_done)
{
    int hosts = mapping->file.host_count, left = hosts;
    for (int wanted = TUTTI_FIT_HOSTS; wanted > TUTTI_FIT_NONE; wanted--) {
        bool by_name = wanted == TUTTI_FIT_HOSTS;
        for (int file = 0, unmatched = TUTTI_NONE; file < hosts; file++) {
            /* A host like one that has just found no match need not try them all again. */
            if (!by_name && unmatched != TUTTI_NONE &&
                have_same_devices(&mapping->file, file, unmatched))
                continue;
            for (int real = 0; real < hosts && !file_done[file]; real++) {
                if (real_done[real] || (by_name && !same_name(mapping, file, real)))
                    continue;
                int fit = match_host(mapping, file, real);
                if (by_name ? fit >= TUTTI_FIT_ORDER : fit >= wanted) {
                    file_done[file] = real_done[real] = true;
                    left--;
                }
            }
            unmatched = file_done[file] ? unmatched : file;
        }
        if (left == 0)
            return wanted;
    }
    return TUTTI_FIT_NONE;
}

enum tutti_status tutti_map_ranks(const struct tutti_topology *members,
                                  const struct tutti_rank_set *rank_set, int *endpoints,
                                  enum tutti_fit *fit, struct tutti_error *err)
{
    int ranks = rank_set->ranks;
    struct place *places = tutti_array_create(2 * ranks, sizeof *places);
    int *starts = tutti_array_create(2 * (ranks + 1), sizeof *starts);
    bool *done = tutti_array_create(2 * ranks, sizeof *done);
    bool allocated = places && starts && done;
    if (allocated) {
        bool devices = has_own_devices(rank_set, places);
        struct mapping mapping = {{places, starts, 0},
                                  {places + ranks, starts + ranks + 1, 0},
                                  devices || rank_set->is_subset,
                                  endpoints};
        bool identified = list_file(members, &mapping.file);
        list_rank_set(rank_set, devices, &mapping.real);
        bool paired = identified && mapping.file.host_count == mapping.real.host_count;
        *fit = paired ? match_hosts(&mapping, done, done + ranks) : TUTTI_FIT_NONE;
        for (int rank = 0; *fit == TUTTI_FIT_NONE && rank < ranks; rank++)
            endpoints[rank] = rank;
        /* A whole job on one host, without a GPU for each rank, may run a file for any machine.
         * That is how a file is tried out away from its machine. */
        if (!paired && (!identified || (mapping.real.host_count == 1 && !mapping.must_match)))
            *fit = TUTTI_FIT_ORDER;
    }
    free(places);
    free(starts);
    free(done);
    return allocated ? TUTTI_OK : tutti_fail_memory(err, "mapping ranks");
}
