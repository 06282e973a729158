/* TUTTI_TOPOLOGY: a topology that the user names in place of discovery. */
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

#include "ir/hosts.h"
#include "runtime/select/snapshot.h"
#include "runtime/wiring/findings.h"
#include "runtime/wiring/placement.h"
#include "support/array.h"
#include "support/random.h"
#include "support/standard_streams.h"
#include "topologies/discover/discover.h"
#include "topologies/source_options.h"

/* The process keeps its last reading, which also serves once the file has been removed. */
static struct {
    pthread_mutex_t lock;
    uint64_t key, file_stamp, digest;
    struct tutti_topology *topology;
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Of all that a rank's choices may depend on. Each rank then makes the same ones. */
static uint64_t digest_of(const struct tutti_topology *topology)
{
    uint64_t hash = topology->unit_kb_per_s;
    for (const struct tutti_node *node = topology->nodes;
         node < topology->nodes + topology->node_count; node++) {
        const int facts[] = {node->kind,  node->role,   node->index,       node->numa,
                             node->owner, node->no_p2p, node->no_gpudirect};
        for (size_t i = 0; i < TUTTI_LENGTH(facts); i++)
            hash = tutti_hash_add(hash, facts[i]);
        hash = tutti_hash_text(tutti_hash_text(hash, node->name), node->host ? node->host : "");
        hash = tutti_hash_text(hash, node->device ? node->device : "");
    }
    for (int i = 0; i < topology->link_count; i++) {
        const struct tutti_link *link = &topology->links[i];
        const int64_t facts[] = {link->from, link->to, link->kind, link->kb_per_s,
                                 (int64_t)(link->latency_us * 1e6)};
        for (size_t fact = 0; fact < TUTTI_LENGTH(facts); fact++)
            hash = tutti_hash_add(hash, facts[fact]);
    }
    for (int i = 0; i < topology->limit_count; i++)
        for (int at = 0; at < topology->limits[i].link_count; at++)
            hash =
                tutti_hash_add(hash + topology->limits[i].kb_per_s, topology->limits[i].links[at]);
    return hash;
}

/* A cluster's file has many hosts that the job has not. */
static char *list_hosts(const struct tutti_job_ranks *job)
{
    char *list = tutti_array_create(job->count + 1, sizeof job->identities->host), *end = list;
    for (int rank = 0; list && rank < job->count; rank++)
        if (rank == 0 || job->identities[rank].machine != job->identities[rank - 1].machine)
            end = stpcpy(stpcpy(end, rank ? "," : ""), job->identities[rank].host);
    return list;
}

/* With the lock. */
static enum tutti_status renew(const struct tutti_job_ranks *job, const char *source,
                               const char *flags, struct tutti_error *err)
{
    struct tutti_topology *topology;
    char *hosts = list_hosts(job);
    if (!hosts)
        return tutti_fail_memory(err, "listing the job's hosts");
    enum tutti_status status = tutti_topology_open_with_flags(
        source, flags, 0, job->is_emulated ? NULL : hosts, &topology, err);
    free(hosts);
    TUTTI_TRY(status);
    int copies = tutti_job_copies_needed(job, topology);
    struct tutti_topology *cluster;
    if (copies &&
        tutti_topology_open_with_flags(source, flags, copies, NULL, &cluster, NULL) == TUTTI_OK) {
        tutti_topology_release(topology);
        topology = cluster;
    }
    tutti_topology_release(kept.topology);
    kept.topology = topology;
    kept.digest = digest_of(topology);
    return TUTTI_OK;
}

static enum tutti_status open_named(const char *line, const struct tutti_job_ranks *job,
                                    struct tutti_topology **out, uint64_t *digest,
                                    struct tutti_error *err)
{
    char given[PATH_MAX], moved[PATH_MAX];
    const char *flags = tutti_source_line_split(line, given);
    if (strcmp(given, "-") == 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "a job cannot read it from standard input");
    const char *source = tutti_snapshot_in_first_directory(given, moved) ? moved : given;
    struct stat file;
    uint64_t stamp = 0, key = tutti_hash_text(job->is_emulated, line);
    if (stat(source, &file) == 0 && S_ISREG(file.st_mode))
        stamp = tutti_hash_add(tutti_hash_add(file.st_ino, file.st_size),
                               tutti_hash_add(file.st_mtim.tv_sec, file.st_mtim.tv_nsec));
    for (int rank = 0; rank < job->count; rank++)
        if (rank == 0 || job->identities[rank].machine != job->identities->machine)
            key = tutti_hash_add(key + rank, job->identities[rank].machine);

    pthread_mutex_lock(&kept.lock);
    bool is_current = kept.topology && kept.key == key && (!stamp || stamp == kept.file_stamp);
    enum tutti_status status = is_current ? TUTTI_OK : renew(job, source, flags, err);
    if (status == TUTTI_OK) {
        kept.key = key;
        kept.file_stamp = stamp ? stamp : kept.file_stamp;
        *out = tutti_topology_retain(kept.topology);
        *digest = kept.digest;
    }
    pthread_mutex_unlock(&kept.lock);
    return status;
}

static enum tutti_status read_and_place(struct tutti_comm *comm, struct tutti_findings *findings,
                                        int *places, struct tutti_error *err)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    struct tutti_control *control = comm->control;
    const char *line = control->settings->topology;
    struct tutti_job_ranks job = {comm->identities, control->ranks,
                                  control->settings->socket_map != NULL};
    uint64_t digest = 0;
    enum tutti_status status =
        TUTTI_ABOVE_STANDARD_STREAMS(open_named(line, &job, &findings->named, &digest, err));
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "TUTTI_TOPOLOGY");
    TUTTI_TRY(tutti_comm_agree(comm, status, digest, "content of TUTTI_TOPOLOGY", err));

    struct tutti_error misfit;
    status = tutti_job_place(&job, findings->named, places, &misfit);
    for (int rank = 0; rank < job.count && status == TUTTI_OK; rank++)
        findings->members[rank].place = places[rank];
    if (status != TUTTI_ERR_INPUT)
        return tutti_control_latch(control, status, &misfit, err);
    tutti_findings_warn(comm, &warned, "TUTTI_TOPOLOGY=%.200s does not fit and is ignored: %s",
                        line, misfit.message);
    tutti_topology_release(findings->named);
    findings->named = NULL;
    return TUTTI_OK;
}

enum tutti_status tutti_findings_read_named(struct tutti_comm *comm,
                                            struct tutti_findings *findings,
                                            struct tutti_error *err)
{
    int *places = tutti_array_create(comm->control->ranks, sizeof *places);
    enum tutti_status status =
        places ? read_and_place(comm, findings, places, err)
               : tutti_comm_fail(comm, tutti_fail_memory(err, "placing the ranks"), err);
    free(places);
    return status;
}

/* Lists the nodes of the NICs with a device's name on a member's host, and returns how many. */
static int list_nics(const struct tutti_findings *findings, int rank,
                     const struct tutti_node *nics[TUTTI_MAX_HOST_NICS])
{
    const struct tutti_topology *topology = findings->named;
    const struct tutti_node *own = tutti_topology_rank(topology, findings->members[rank].place);
    int count = 0;
    for (const struct tutti_node *node = topology->nodes;
         node < topology->nodes + topology->node_count && count < TUTTI_MAX_HOST_NICS; node++)
        if (tutti_node_is_nic(node) && tutti_node_has_interface(node) &&
            tutti_nodes_have_same_host(node, own))
            nics[count++] = node;
    return count;
}

/* A bit for each of this host's NICs that is down, or that no probe reached. */
static uint64_t find_dead(const struct tutti_comm *comm, const struct tutti_findings *findings,
                          const struct tutti_survey *survey, const bool *is_cut_off)
{
    const struct tutti_node *nics[TUTTI_MAX_HOST_NICS];
    int rank = comm->control->endpoint;
    if (rank >= survey->rank_count || survey->ranks[rank].position > 0)
        return 0;
    uint64_t dead = 0;
    for (int i = list_nics(findings, rank, nics) - 1; i >= 0; i--) {
        bool is_dead = TUTTI_ABOVE_STANDARD_STREAMS(
            tutti_nic_is_down(comm->control->settings->system_root, nics[i]->device));
        for (int nic = 0; is_cut_off && nic < survey->nic_count; nic++)
            is_dead |= is_cut_off[nic] && survey->nics[nic].host == survey->ranks[rank].host &&
                       !strcmp(survey->devices[survey->nics[nic].device].name, nics[i]->device);
        dead = dead << 1 | is_dead;
    }
    return dead;
}

static enum tutti_status name_dead(struct tutti_findings *findings, const uint64_t *dead,
                                   struct tutti_error *err)
{
    const struct tutti_node *nics[TUTTI_MAX_HOST_NICS];
    for (int rank = 0; rank < findings->member_count; rank++)
        for (int i = 0, count = dead[rank] ? list_nics(findings, rank, nics) : 0; i < count; i++) {
            char *list, *before = findings->dead_nics;
            if (!(dead[rank] >> i & 1))
                continue;
            if (asprintf(&list, "%s%s%s", before ? before : "", before ? "," : "", nics[i]->name) <
                0)
                return tutti_fail_memory(err, "listing the NICs that are down");
            free(before);
            findings->dead_nics = list;
        }
    return TUTTI_OK;
}

static bool names_nics_between_members(const struct tutti_findings *findings)
{
    const struct tutti_topology *topology = findings->named;
    bool spans_hosts = false, names_nics = false;
    for (int rank = 1; rank < findings->member_count; rank++)
        spans_hosts |= !tutti_nodes_have_same_host(
            tutti_topology_rank(topology, findings->members[0].place),
            tutti_topology_rank(topology, findings->members[rank].place));
    for (int node = 0; node < topology->node_count && spans_hosts && !names_nics; node++)
        names_nics = tutti_node_is_nic(&topology->nodes[node]) &&
                     tutti_node_has_interface(&topology->nodes[node]);
    return names_nics;
}

enum tutti_status tutti_findings_check_named_nics(struct tutti_comm *comm,
                                                  struct tutti_findings *findings,
                                                  struct tutti_error *err)
{
    struct tutti_control *control = comm->control;
    if (control->settings->socket_map || !names_nics_between_members(findings))
        return TUTTI_OK;
    struct tutti_survey survey = {0};
    bool *is_cut_off = NULL;
    uint64_t *dead = tutti_array_create(control->endpoints, sizeof *dead);
    enum tutti_status status = dead ? tutti_comm_survey(comm, false, &survey, &is_cut_off, err)
                                    : tutti_fail_memory(err, "listing the NICs that are down");
    if (status == TUTTI_OK) {
        uint64_t own = find_dead(comm, findings, &survey, is_cut_off);
        status = tutti_control_allgather(control, &own, dead, sizeof own, err);
    }
    if (status == TUTTI_OK)
        status = name_dead(findings, dead, err);
    tutti_survey_clear(&survey);
    free(is_cut_off);
    free(dead);
    return tutti_comm_fail(comm, status, err);
}
