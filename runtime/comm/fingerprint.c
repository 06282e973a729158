/* The key under which measurements of a communicator's machine are cached. */
#include "runtime/comm/comm.h"
#include "runtime/cuda/gpu.h"
#include "runtime/synthesis/anonymous.h"
#include "runtime/wiring/wiring.h"
#include "support/array.h"

static uint64_t hash_files(const struct tutti_selector *selector)
{
    uint64_t sum =
        tutti_select_catalogue_digest(&(struct tutti_select_catalogue){.tuning = selector->tuning});
    for (const struct tutti_select_candidate *at = selector->candidates; at; at = at->next)
        sum += at->origin == TUTTI_ORIGIN_LOADED ? at->digest : 0;
    return sum;
}

/* Describes where this endpoint is without any name: by the first endpoints that share its host and
 * its process, and by its group of GPUs with peer access. */
static uint64_t hash_place(const struct tutti_comm *comm)
{
    const struct tutti_identity *mine = &comm->identities[comm->control->endpoint];
    int host = 0, process = 0;
    while (comm->identities[host].machine != mine->machine)
        host++;
    while (comm->identities[process].process != mine->process)
        process++;
    return tutti_hash_add(tutti_hash_add(host, process),
                          comm->executor->peer_groups[comm->control->endpoint]);
}

static enum tutti_status hash_endpoint(const struct tutti_comm *comm, uint64_t *hash,
                                       struct tutti_error *err)
{
    const struct tutti_driver *driver;
    int device, version;
    uint64_t uuid[2], wiring = 0;
    const struct tutti_topology *topology;
    TUTTI_TRY(tutti_comm_wiring_topology(comm->wiring, &topology, err));
    if (topology)
        TUTTI_TRY(tutti_anonymous_hash(topology, true, &wiring, err));
    TUTTI_TRY(tutti_gpu_find(comm->device_index, &driver, &device, err));
    TUTTI_TRY(TUTTI_CU(driver, err, cuDeviceGetUuid_v2, uuid, device));
    TUTTI_TRY(TUTTI_CU(driver, err, cuDriverGetVersion, &version));
    const uint64_t facts[] = {uuid[0],
                              uuid[1],
                              version,
                              tutti_hash_text(0, TUTTI_VERSION),
                              hash_place(comm),
                              wiring,
                              comm->max_blocks,
                              tutti_settings_fingerprint(comm->control->settings),
                              hash_files(&comm->planner.selector)};
    for (size_t i = 0; i < TUTTI_LENGTH(facts); i++)
        *hash = tutti_hash_add(*hash, facts[i]);
    return TUTTI_OK;
}

enum tutti_status tutti_comm_fingerprint(struct tutti_comm *comm, uint64_t more,
                                         uint64_t *fingerprint, struct tutti_error *err)
{
    struct tutti_control *control = comm->control;
    uint64_t *all = tutti_array_create(control->endpoints, sizeof *all);
    enum tutti_status status =
        all ? hash_endpoint(comm, &more, err) : tutti_fail_memory(err, "describing the machine");
    if (status == TUTTI_OK)
        status = tutti_control_allgather(control, &more, all, sizeof more, err);
    *fingerprint = control->ranks;
    for (int i = 0; status == TUTTI_OK && i < control->endpoints; i++)
        *fingerprint = tutti_hash_add(*fingerprint, all[i]);
    free(all);
    return tutti_comm_fail(comm, status, err);
}
