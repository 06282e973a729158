/* From the handles of an NCCL log to groups of the machine's ranks. */
#include <string.h>

#include "ir/hosts.h"
#include "support/array.h"
#include "synth/workload/nccl_log.h"

/* NCCL prints a host's name without its domain. */
static bool is_called(const struct tutti_node *node, const char *host)
{
    size_t length = strcspn(host, ".");
    return tutti_host_is_real(node->host) && strncasecmp(node->host, host, length) == 0 &&
           strcspn(node->host, ".") == length;
}

/* `host` is NULL for any. */
static int find_rank(const struct tutti_topology *machine, const char *host, int index)
{
    for (int rank = 0; rank < machine->rank_count; rank++)
        if ((!host || is_called(tutti_topology_rank(machine, rank), host)) &&
            tutti_topology_rank_index(machine, rank) == index)
            return rank;
    return TUTTI_NONE;
}

/* A GPU is placed by its host's name, or else by its rank in the first communicator of the whole
 * job, or else by its index if the machine is one host. */
static enum tutti_status place_gpus(struct tutti_nccl_log *log,
                                    const struct tutti_topology *machine, struct tutti_error *err)
{
    for (size_t i = 0; i < log->gpu_count; i++)
        log->gpus[i].rank = find_rank(machine, log->gpus[i].host, log->gpus[i].index);
    for (size_t i = 0; i < log->handle_count; i++) {
        const struct tutti_logged_handle *handle = &log->handles[i];
        if (handle->rank_count > machine->rank_count)
            return tutti_fail(
                err, TUTTI_ERR_INPUT,
                "the job has %d ranks, and the topology %d; use --hosts to make them agree",
                handle->rank_count, machine->rank_count);
        if (handle->rank_count == machine->rank_count && log->gpus[handle->gpu].rank == TUTTI_NONE)
            log->gpus[handle->gpu].rank = handle->rank;
    }
    bool is_one_host = tutti_nodes_have_same_host(
        tutti_topology_rank(machine, 0), tutti_topology_rank(machine, machine->rank_count - 1));
    for (size_t i = 1; i < log->gpu_count; i++)
        is_one_host &= strcmp(log->gpus[i].host, log->gpus[0].host) == 0;
    for (size_t i = 0; is_one_host && i < log->gpu_count; i++)
        if (log->gpus[i].rank == TUTTI_NONE)
            log->gpus[i].rank = find_rank(machine, NULL, log->gpus[i].index);
    return TUTTI_OK;
}

/* What a handle's communicator is on the machine. */
struct resolved {
    uint64_t communicator;
    int handle;
    int group;  /* or TUTTI_NONE */
    int *ranks; /* of the machine, by the communicator's; NULL where the two are the same */
    bool owns_ranks;
};

static int by_communicator(const void *left, const void *right)
{
    const struct resolved *a = left, *b = right;
    return a->communicator != b->communicator
               ? (a->communicator > b->communicator) - (a->communicator < b->communicator)
               : a->handle - b->handle;
}

static int by_handle(const void *left, const void *right)
{
    return ((const struct resolved *)left)->handle - ((const struct resolved *)right)->handle;
}

static bool list_members(const struct tutti_nccl_log *log, const struct resolved *handles,
                         int count, int *ranks)
{
    for (int i = 0; i < count; i++)
        ranks[i] = TUTTI_NONE;
    for (int i = 0; i < count; i++) {
        const struct tutti_logged_handle *handle = &log->handles[handles[i].handle];
        if (handle->rank_count != count || ranks[handle->rank] != TUTTI_NONE ||
            log->gpus[handle->gpu].rank == TUTTI_NONE)
            return false;
        ranks[handle->rank] = log->gpus[handle->gpu].rank;
    }
    return true;
}

/* For the handles of one communicator. `work` has room for all ranks of the machine. */
static enum tutti_status resolve(const struct tutti_nccl_log *log, struct resolved *handles,
                                 int count, int *work, struct tutti_workload *workload,
                                 struct tutti_error *err)
{
    int all = workload->machine->rank_count, group = TUTTI_NONE;
    if (handles->communicator && count <= all && list_members(log, handles, count, work)) {
        handles->ranks = malloc(count * sizeof *work);
        if (!handles->ranks)
            return tutti_fail_memory(err, "listing groups");
        handles->owns_ranks = true;
        memcpy(handles->ranks, work, count * sizeof *work);
        TUTTI_TRY(tutti_workload_find_group(workload, work, count, &group, err));
    }
    for (int i = 0; i < count; i++) {
        handles[i].group = group;
        handles[i].ranks = handles->ranks;
        if (group != TUTTI_NONE || log->handles[handles[i].handle].rank_count != all)
            continue;
        for (int rank = 0; rank < all; rank++)
            work[rank] = rank;
        TUTTI_TRY(tutti_workload_find_group(workload, work, all, &handles[i].group, err));
    }
    return TUTTI_OK;
}

static enum tutti_status resolve_all(const struct tutti_nccl_log *log, struct resolved *handles,
                                     int *work, struct tutti_workload *workload,
                                     struct tutti_error *err)
{
    size_t count = log->handle_count;
    for (size_t i = 0; i < count; i++)
        handles[i] =
            (struct resolved){.communicator = log->handles[i].communicator, .handle = (int)i};
    qsort(handles, count, sizeof *handles, by_communicator);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && handles[end].communicator == handles[first].communicator)
            end++;
        TUTTI_TRY(resolve(log, &handles[first], (int)(end - first), work, workload, err));
    }
    qsort(handles, count, sizeof *handles, by_handle);
    return TUTTI_OK;
}

static enum tutti_status add_gpu(const struct tutti_nccl_log *log, struct tutti_logged_gpu *gpu,
                                 const struct resolved *handles, struct tutti_workload *workload,
                                 struct tutti_error *err)
{
    struct tutti_recording *recording = &gpu->recording;
    size_t kept = 0;
    for (size_t i = 0; i < recording->count; i++) {
        struct tutti_workload_call call = recording->calls[i];
        const struct resolved *handle = &handles[call.group];
        if (handle->group == TUTTI_NONE) {
            workload->omitted[TUTTI_OMITTED_WITHOUT_GROUP] +=
                log->handles[call.group].rank_count > 1;
            continue;
        }
        const struct tutti_workload_group *group = &workload->groups[call.group = handle->group];
        if (handle->ranks && tutti_collective_has_root(call.collective))
            call.root =
                (int)((const int *)bsearch(&handle->ranks[call.root], group->ranks,
                                           group->rank_count, sizeof(int), tutti_compare_ints) -
                      group->ranks);
        recording->calls[kept++] = call;
    }
    recording->count = kept;
    return kept ? tutti_workload_add_recording(workload, gpu->rank, recording, err) : TUTTI_OK;
}

enum tutti_status tutti_nccl_log_finish(struct tutti_nccl_log *log, struct tutti_workload *workload,
                                        struct tutti_error *err)
{
    for (size_t i = 0; i < TUTTI_LENGTH(log->omitted); i++)
        workload->omitted[i] += log->omitted[i];
    TUTTI_TRY(place_gpus(log, workload->machine, err));
    struct resolved *handles = tutti_array_create(log->handle_count, sizeof *handles);
    int *work = tutti_array_create(workload->machine->rank_count, sizeof *work);
    enum tutti_status status = handles && work ? resolve_all(log, handles, work, workload, err)
                                               : tutti_fail_memory(err, "listing groups");
    for (size_t i = 0; status == TUTTI_OK && i < log->gpu_count; i++)
        status = add_gpu(log, &log->gpus[i], handles, workload, err);
    for (size_t i = 0; handles && i < log->handle_count; i++)
        if (handles[i].owns_ranks)
            free(handles[i].ranks);
    free(handles);
    free(work);
    return status;
}
