/* Making communicators: at once, at the end of a group, or in the background. */
#include <stdio.h>

#include "ir/support/array.h"
#include "runtime/control/thread.h"
#include "runtime/cuda/gpu.h"
#include "runtime/nccl/real.h"

_Static_assert(sizeof(ncclUniqueId) == sizeof(struct tutti_unique_id), "the ids are the same size");

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    return tutti_nccl_result(__func__, tutti_unique_id_create((struct tutti_unique_id *)id));
}
NCCL_PROFILED(ncclGetUniqueId);

static enum tutti_result meet(const struct tutti_nccl_birth *birth)
{
    ncclComm_t comm = birth->comm;
    char blocks[48];
    const char *most = tutti_environment("NCCL_MAX_CTAS");
    const char *settings[] = {NULL, NULL};
    if (most)
        snprintf(blocks, sizeof blocks, "TUTTI_CUDA_BLOCKS=%s", most);
    else
        snprintf(blocks, sizeof blocks, "TUTTI_CUDA_BLOCKS=%d", birth->max_blocks);
    if (!tutti_environment("TUTTI_CUDA_BLOCKS"))
        settings[0] = blocks;
    struct tutti_config config = TUTTI_CONFIG_INIT;
    config.rank = comm->rank;
    config.ranks = comm->ranks;
    config.device = comm->on_host ? TUTTI_DEVICE_HOST : TUTTI_DEVICE_CUDA;
    config.device_index = comm->device;
    config.unique_id = &birth->id;
    config.settings = settings;
    enum tutti_result result = tutti_comm_create(&config, &comm->comm);
    if (result == TUTTI_SUCCESS && comm->on_host && comm->rank == 0)
        tutti_log(comm->comm->control->settings, TUTTI_LOG_WARN,
                  "no GPU is in sight, so NCCL calls take host buffers");
    return result;
}

static ncclResult_t deliver(const struct tutti_nccl_birth *birth)
{
    ncclComm_t comm = birth->comm;
    enum tutti_result result =
        birth->parent ? tutti_comm_split(birth->parent->comm, birth->color, birth->key, &comm->comm)
                      : meet(birth);
    if (result == TUTTI_SUCCESS && comm->comm) {
        comm->rank = birth->parent ? tutti_comm_rank(comm->comm) : comm->rank;
        comm->ranks = birth->parent ? tutti_comm_size(comm->comm) : comm->ranks;
        result = tutti_result_of(tutti_real_nccl_join(comm, tutti_thread_error()));
    }
    if (result != TUTTI_SUCCESS)
        comm->failure = *tutti_thread_error();
    return tutti_nccl_translate(result);
}

/* The first birth of a parent sees to its later ones too. */
static void *deliver_in_order(void *argument)
{
    const struct tutti_nccl_birth *first = argument;
    for (const struct tutti_nccl_birth *birth = first; birth; birth = birth->next)
        if (birth == first || (first->parent && birth->parent == first->parent))
            birth->comm->state = deliver(birth);
    return NULL;
}

static bool is_first_of_parent(const struct tutti_nccl_birth *births,
                               const struct tutti_nccl_birth *birth)
{
    while (birth->parent && births->parent != birth->parent)
        births = births->next;
    return !birth->parent || births == birth;
}

/* Hands the communicator to the application, or NULL if there is none. */
static ncclResult_t conclude(struct tutti_nccl_birth *birth)
{
    ncclComm_t comm = birth->comm;
    ncclResult_t result = comm->state;
    if (result != ncclSuccess)
        tutti_nccl_note(birth->call, "%s", comm->failure.message);
    comm->abandoned = true;
    *birth->handle = result == ncclSuccess && comm->comm ? comm : NULL;
    if (!*birth->handle)
        tutti_nccl_free(comm, true);
    if (birth->parent)
        tutti_nccl_leave(birth->parent, result);
    free(birth);
    return result;
}

/* Even a lone one has a thread, since the real NCCL changes the current GPU. */
ncclResult_t tutti_nccl_births_run(struct tutti_nccl_birth *births)
{
    ncclResult_t first_failure = ncclSuccess;
    for (struct tutti_nccl_birth *birth = births; birth; birth = birth->next) {
        struct tutti_error err;
        if (!is_first_of_parent(births, birth))
            continue;
        birth->has_thread =
            tutti_thread_start(deliver_in_order, birth, &birth->thread, &err) == TUTTI_OK;
        if (!birth->has_thread)
            deliver_in_order(birth);
    }
    for (struct tutti_nccl_birth *birth = births; birth; birth = birth->next)
        if (birth->has_thread)
            pthread_join(birth->thread, NULL);
    for (struct tutti_nccl_birth *birth = births, *next; birth; birth = next) {
        next = birth->next;
        ncclResult_t result = conclude(birth);
        first_failure = first_failure ? first_failure : result;
    }
    return first_failure;
}

/* An abort cannot interrupt a meeting, so it leaves the communicator for this thread to free. */
static void *deliver_in_background(void *argument)
{
    struct tutti_nccl_birth *birth = argument;
    ncclComm_t comm = birth->comm;
    ncclResult_t result = deliver(birth);
    free(birth);
    if (atomic_exchange(&comm->abandoned, true))
        tutti_nccl_free(comm, true);
    else
        comm->state = result;
    return NULL;
}

static ncclResult_t start_in_background(struct tutti_nccl_birth *birth)
{
    pthread_t thread;
    if (tutti_thread_start(deliver_in_background, birth, &thread, NULL) != TUTTI_OK)
        return tutti_nccl_births_run(birth);
    pthread_detach(thread);
    return ncclInProgress;
}

static ncclResult_t check_config(const char *call, const ncclConfig_t *config)
{
    return tutti_nccl_check_struct(call, config, offsetof(ncclConfig_t, cgaClusterSize),
                                   "NCCL_CONFIG_INITIALIZER");
}

static ncclResult_t conceive(const char *call, ncclComm_t *handle, struct tutti_nccl_birth **out)
{
    if (!handle)
        return tutti_nccl_fail(ncclInvalidArgument, call,
                               "there is nowhere to put the communicator");
    struct tutti_nccl_birth *birth = calloc(1, sizeof *birth);
    ncclComm_t comm = calloc(1, sizeof *comm);
    if (!birth || !comm) {
        free(birth);
        free(comm);
        return tutti_nccl_fail(ncclSystemError, call, "out of memory");
    }
    comm->magic = TUTTI_NCCL_MAGIC;
    comm->state = ncclInProgress;
    pthread_mutex_init(&comm->lock, NULL);
    *birth = (struct tutti_nccl_birth){.call = call, .comm = comm, .handle = handle};
    *out = birth;
    return ncclSuccess;
}

/* A `device` of -1 is the current one. */
static ncclResult_t init(const char *call, ncclComm_t *handle, int ranks, const ncclUniqueId *id,
                         int rank, int device, const ncclConfig_t *config)
{
    struct tutti_nccl_birth *birth = NULL;
    int gpus;
    if (rank < 0 || rank >= ranks)
        return tutti_nccl_fail(ncclInvalidArgument, call, "there is no rank %d among %d", rank,
                               ranks);
    NCCL_TRY(check_config(call, config));
    NCCL_TRY(conceive(call, handle, &birth));
    ncclComm_t comm = *handle = birth->comm;
    comm->rank = rank;
    comm->ranks = ranks;
    comm->device = TUTTI_MAX(device, 0);
    comm->on_host = tutti_gpu_count(&gpus, NULL) != TUTTI_OK;
    if (device < 0 && !comm->on_host)
        tutti_gpu_current(&comm->device, NULL);
    memcpy(&birth->id, id, sizeof *id);
    if (config && config->size >= sizeof *config && config->maxCTAs > 0)
        birth->max_blocks = config->maxCTAs;
    if (config && config->blocking == 0 && !tutti_nccl_in_group())
        return start_in_background(birth);
    return tutti_nccl_group_add_birth(birth);
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank)
{
    return tutti_nccl_group_note(init(__func__, comm, ranks, &id, rank, -1, NULL));
}
NCCL_PROFILED(ncclCommInitRank);

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    return tutti_nccl_group_note(init(__func__, comm, ranks, &id, rank, -1, config));
}
NCCL_PROFILED(ncclCommInitRankConfig);

/* One meeting place is enough for us. */
ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int ranks, int rank, int id_count,
                                      ncclUniqueId *ids, ncclConfig_t *config)
{
    return tutti_nccl_group_note(
        id_count > 0 && ids ? init(__func__, comm, ranks, ids, rank, -1, config)
                            : tutti_nccl_fail(ncclInvalidArgument, __func__, "there is no id"));
}
NCCL_PROFILED(ncclCommInitRankScalable);

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int count, const int *devices)
{
    struct tutti_unique_id id;
    if (!comms || count < 1)
        return tutti_nccl_fail(ncclInvalidArgument, __func__,
                               "there is no room for %d communicators", count);
    for (int rank = 0; devices && rank < count; rank++)
        if (devices[rank] < 0)
            return tutti_nccl_fail(ncclInvalidArgument, __func__, "there is no GPU %d",
                                   devices[rank]);
    NCCL_TRY(tutti_nccl_result(__func__, tutti_unique_id_create(&id)));
    tutti_nccl_group_start();
    for (int rank = 0; rank < count; rank++)
        tutti_nccl_group_note(init(__func__, &comms[rank], count, (const ncclUniqueId *)&id, rank,
                                   devices ? devices[rank] : rank, NULL));
    return tutti_nccl_group_end();
}
NCCL_PROFILED(ncclCommInitAll);

static ncclResult_t split(const char *call, ncclComm_t parent, int color, int key, ncclComm_t *part,
                          const ncclConfig_t *config)
{
    struct tutti_nccl_birth *birth = NULL;
    if (color < NCCL_SPLIT_NOCOLOR)
        return tutti_nccl_fail(ncclInvalidArgument, call, "%d is not a color", color);
    NCCL_TRY(check_config(call, config));
    NCCL_TRY(tutti_nccl_enter(call, parent));
    ncclResult_t result = conceive(call, part, &birth);
    if (result != ncclSuccess)
        return tutti_nccl_leave(parent, result);
    *part = NULL;
    birth->comm->device = parent->device;
    birth->comm->on_host = parent->on_host;
    birth->parent = parent;
    birth->color = color;
    birth->key = key;
    return tutti_nccl_group_add_birth(birth);
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *part,
                           ncclConfig_t *config)
{
    return tutti_nccl_group_note(split(__func__, comm, color, key, part, config));
}
NCCL_PROFILED(ncclCommSplit);
