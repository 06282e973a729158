/* The CUDA executor's table: its life, and how it chooses to run a call. */
#include "runtime/cuda/executor.h"

#include <ctype.h>
#include <dirent.h>

#include "runtime/cuda/binding.h"
#include "runtime/cuda/gpudirect.h"
#include "runtime/cuda/launch.h"
#include "runtime/cuda/peers.h"
#include "runtime/cuda/policy.h"
#include "runtime/cuda/proxy.h"
#include "runtime/cuda/watchdog.h"
#include "support/array.h"
#include "support/backoff.h"

static struct tutti_cuda *cuda_of(const struct tutti_executor *executor)
{
    return (struct tutti_cuda *)executor;
}

static struct tutti_gpu_saved_context enter(const struct tutti_cuda *cuda)
{
    return tutti_gpu_enter(cuda->gpu.driver, cuda->gpu.context);
}

static enum tutti_status leave(const struct tutti_cuda *cuda, struct tutti_gpu_saved_context saved,
                               enum tutti_status status)
{
    tutti_gpu_leave(cuda->gpu.driver, saved);
    return status;
}

/* nvidia-smi numbers GPUs by their PCI addresses, whatever CUDA_VISIBLE_DEVICES hides. */
static int number_on_host(const char *address)
{
    DIR *gpus = opendir("/proc/driver/nvidia/gpus");
    int before = 0;
    bool listed = false;
    for (const struct dirent *entry; gpus && (entry = readdir(gpus));) {
        int order = strcasecmp(entry->d_name, address);
        before += entry->d_name[0] != '.' && order < 0;
        listed |= order == 0;
    }
    if (gpus)
        closedir(gpus);
    return listed ? before : -1;
}

static enum tutti_status identify(int *device_index, struct tutti_identity *identity,
                                  struct tutti_error *err)
{
    const struct tutti_driver *driver;
    int device;
    if (*device_index == -1)
        TUTTI_TRY(tutti_gpu_current(device_index, err));
    TUTTI_TRY(tutti_gpu_find(*device_index, &driver, &device, err));
    TUTTI_TRY(TUTTI_CU(driver, err, cuDeviceGetPCIBusId, identity->device, sizeof identity->device,
                       device));
    for (char *letter = identity->device; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    identity->index = number_on_host(identity->device);
    return TUTTI_OK;
}

/* Once its kernels and threads have ended. */
static void release(struct tutti_cuda *cuda)
{
    tutti_watchdog_destroy(cuda->watchdog);
    tutti_bindings_destroy(cuda);
    tutti_gpu_free(&cuda->gpu, cuda->temporaries[0]);
    tutti_gpu_free(&cuda->gpu, cuda->temporaries[1]);
    tutti_gpu_connections_destroy(cuda);
    tutti_peers_disconnect(cuda);
    tutti_order_release(&cuda->order);
    tutti_module_release(cuda->module);
}

static enum tutti_status set_up(struct tutti_cuda *cuda, struct tutti_error *err)
{
    const struct tutti_settings *settings = cuda->setup.settings;
    struct tutti_gpu_comm *comm = &cuda->comm;
    TUTTI_TRY(tutti_gpu_open(cuda->setup.device_index, &cuda->gpu, err));
    TUTTI_TRY(tutti_module_retain(&cuda->gpu, &cuda->module, err));
    TUTTI_TRY(tutti_order_init(&cuda->gpu, settings->cuda_graph_mixing, &cuda->order, err));
    tutti_registry_add(cuda);
    TUTTI_TRY(tutti_watchdog_create(cuda, err));
    TUTTI_TRY(tutti_network_create(cuda->setup.control, &cuda->network, err));
    /* This ends with an exchange, so no rank launches while another still allocates. */
    TUTTI_TRY(tutti_peers_connect(cuda, err));

    comm->cursors = tutti_cuda_address(cuda, cuda->geometry.cursors);
    comm->failed = tutti_cuda_address(cuda, cuda->geometry.failed);
    comm->timeout_ns = settings->timeout_ns
                           ? (uint64_t)settings->timeout_ns + TUTTI_GPU_DEADLINE_GRACE_NS
                           : UINT64_MAX;
    comm->frame_bytes = cuda->geometry.frame_bytes;
    comm->flag_frame_bytes = cuda->geometry.flag_frame_bytes;
    comm->flag_mask = (uint32_t)((UINT64_C(1) << settings->cuda_flag_bits) - 1);
    cuda->image_room = tutti_cuda_address(cuda, cuda->geometry.images);
    cuda->image_room_end = tutti_cuda_address(cuda, cuda->geometry.images_end);
    return TUTTI_OK;
}

/* Every kernel that runs has a deadline. After a failure, this gives up on one that does not start
 * in time. */
static void await_kernels(struct tutti_cuda *cuda)
{
    struct tutti_backoff backoff = {0};
    int64_t failed_at_ns = -1;
    while (tutti_order_is_busy(&cuda->order)) {
        int64_t waited_ns = tutti_backoff_pause(&backoff);
        if (failed_at_ns < 0 && tutti_control_failed(cuda->setup.control))
            failed_at_ns = waited_ns;
        if (failed_at_ns >= 0 && waited_ns - failed_at_ns > TUTTI_GPU_STOP_TIMEOUT_NS)
            return;
    }
}

void tutti_cuda_drain(struct tutti_executor *executor)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    struct tutti_backoff backoff = {0};
    struct tutti_gpu_saved_context saved = enter(cuda);
    while (tutti_order_is_busy(&cuda->order) && !tutti_control_failed(cuda->setup.control))
        tutti_backoff_pause(&backoff);
    tutti_gpu_leave(cuda->gpu.driver, saved);
}

void tutti_cuda_hold(struct tutti_executor *executor, bool holds)
{
    tutti_watchdog_hold(cuda_of(executor)->watchdog, holds);
}

bool tutti_cuda_is_busy(struct tutti_executor *executor)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    struct tutti_gpu_saved_context saved = enter(cuda);
    bool busy = tutti_order_is_busy(&cuda->order);
    tutti_gpu_leave(cuda->gpu.driver, saved);
    return busy;
}

bool tutti_cuda_may_be_busy(struct tutti_executor *executor)
{
    const struct tutti_order *order = &cuda_of(executor)->order;
    return tutti_cuda_is_busy(executor) || (!order->mixing && order->capture_stream);
}

enum tutti_status tutti_cuda_begin_other(struct tutti_executor *executor, void *stream,
                                         struct tutti_error *err)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    struct tutti_gpu_saved_context saved = enter(cuda);
    return leave(cuda, saved, tutti_order_begin(&cuda->order, stream, err));
}

enum tutti_status tutti_cuda_end_other(struct tutti_executor *executor, void *stream,
                                       struct tutti_error *err)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    struct tutti_gpu_saved_context saved = enter(cuda);
    return leave(cuda, saved, tutti_order_end_other(&cuda->order, stream, err));
}

uint64_t tutti_cuda_memory_bytes(const struct tutti_executor *executor)
{
    return cuda_of(executor)->geometry.bytes;
}

enum tutti_status tutti_cuda_record(struct tutti_executor *executor, void *event, void *stream,
                                    struct tutti_error *err)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    struct tutti_gpu_saved_context saved = enter(cuda);
    return leave(cuda, saved, TUTTI_CU(cuda->gpu.driver, err, cuEventRecord, event, stream));
}

bool tutti_cuda_may_capture(const struct tutti_executor *executor)
{
    return !cuda_of(executor)->lacks_queues;
}

bool tutti_cuda_is_capturing(const struct tutti_executor *executor, void *stream)
{
    return tutti_gpu_is_capturing(&cuda_of(executor)->gpu, stream);
}

void tutti_cuda_skip_release_wait(struct tutti_executor *executor)
{
    cuda_of(executor)->skips_release_wait = true;
}

/* Kernels and threads end before what they touch is freed. If a kernel is still queued, freeing the
 * memory that it will read would block, or fault the whole context. */
static void tear_down(struct tutti_cuda *cuda)
{
    if (cuda->watchdog)
        tutti_watchdog_hold(cuda->watchdog, false);
    await_kernels(cuda);
    tutti_proxy_destroy(cuda->proxy);
    tutti_network_destroy(cuda->network);
    if (cuda->own)
        cuda->own->departed_ns = tutti_clock_ns();
    tutti_watchdog_stop(cuda->watchdog);
    bool skips_release_wait = cuda->skips_release_wait || tutti_control_failed(cuda->setup.control);
    tutti_registry_remove(cuda, skips_release_wait ? 0 : TUTTI_GPU_QUIET_TIMEOUT_NS, release);
}

static void destroy(struct tutti_executor *executor)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    const struct tutti_driver *driver = cuda->gpu.driver;
    struct tutti_gpu_saved_context saved = enter(cuda);
    tear_down(cuda);
    tutti_gpu_leave(driver, saved);
}

static enum tutti_status create(const struct tutti_executor_setup *setup,
                                struct tutti_executor **out, struct tutti_error *err)
{
    const struct tutti_driver *driver;
    TUTTI_TRY(tutti_driver_load(&driver, err));
    struct tutti_cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return tutti_fail_memory(err, "for the CUDA executor");
    cuda->executor.ops = &tutti_cuda_executor;
    cuda->executor.whole_sum_bytes = TUTTI_GPU_WHOLE_SUM_BYTES;
    cuda->setup = *setup;
    cuda->arena.file = -1;
    struct tutti_gpu_saved_context saved = tutti_gpu_enter(driver, NULL);
    enum tutti_status status = set_up(cuda, err);
    if (status == TUTTI_OK)
        *out = &cuda->executor;
    else
        tear_down(cuda);
    tutti_gpu_leave(driver, saved);
    return status;
}

/* The proxy could not tell that a flagged frame is complete without reading every line, so the flag
 * protocol is used only within a host. */
static enum tutti_protocol choose_protocol(const struct tutti_cuda *cuda,
                                           const struct tutti_signature *signature, uint64_t bytes,
                                           enum tutti_protocol wanted)
{
    bool is_small = bytes <= TUTTI_MIN(cuda->geometry.lanes * TUTTI_GPU_FLAG_LANE_BYTES,
                                       TUTTI_GPU_MAX_FLAG_BYTES);
    if (signature->kind == TUTTI_TRANSFER || wanted == TUTTI_PROTOCOL_STAGED)
        return TUTTI_PROTOCOL_STAGED;
    if (!cuda->geometry.proxied &&
        (wanted == TUTTI_PROTOCOL_FLAG || (wanted == TUTTI_PROTOCOL_AUTO && is_small)))
        return TUTTI_PROTOCOL_FLAG;
    return cuda->executor.domains && signature->op != TUTTI_PREMUL_SUM ? TUTTI_PROTOCOL_DIRECT
                                                                       : TUTTI_PROTOCOL_STAGED;
}

static struct tutti_method choose(const struct tutti_executor *executor,
                                  const struct tutti_signature *signature,
                                  const struct tutti_preference *preference)
{
    const struct tutti_cuda *cuda = cuda_of(executor);
    const struct tutti_geometry *geometry = &cuda->geometry;
    uint64_t bytes = signature->count * tutti_type_bytes(signature->type);
    if (signature->kind != TUTTI_TRANSFER)
        bytes *= tutti_collective_message_blocks(signature->kind, cuda->setup.ranks);
    enum tutti_protocol protocol = choose_protocol(cuda, signature, bytes, preference->protocol);
    bool flagged = protocol == TUTTI_PROTOCOL_FLAG;
    uint64_t lanes = preference->lanes ? preference->lanes
                                       : bytes / (flagged ? TUTTI_GPU_BYTES_PER_FLAG_LANE
                                                          : TUTTI_GPU_BYTES_PER_FENCED_LANE);
    struct tutti_pacing pacing = {
        .frame_bytes = flagged ? geometry->flag_frame_bytes : geometry->frame_bytes,
        .lanes = TUTTI_MAX(TUTTI_MIN(lanes, geometry->lanes), 1),
        .min_slice_bytes =
            flagged ? TUTTI_GPU_MIN_FLAG_SLICE_BYTES : TUTTI_GPU_MIN_FENCED_SLICE_BYTES,
    };
    pacing.lag =
        bytes / pacing.lanes / pacing.frame_bytes >= TUTTI_GPU_LONG_RUN_FRAMES || geometry->proxied
            ? 2
            : 1;
    pacing.max_slice_bytes = preference->slice_bytes             ? preference->slice_bytes
                             : protocol == TUTTI_PROTOCOL_DIRECT ? TUTTI_GPU_DIRECT_SLICE_BYTES
                                                                 : pacing.frame_bytes;
    if (geometry->proxied && !preference->slice_bytes)
        pacing.fill_slice_bytes = TUTTI_GPU_PROXIED_FILL_BYTES;
    return (struct tutti_method){protocol, pacing};
}

static enum tutti_status prepare(struct tutti_executor *executor, struct tutti_plan *const *plans,
                                 size_t count, struct tutti_error *err)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    /* Connecting may wait for a local peer that is at the launch barrier. That peer would wait
     * without limit for a rank that has made no call yet, so mark this one as having started. */
    if (!cuda->own->thread_id)
        cuda->own->thread_id = TUTTI_NONE;
    struct tutti_gpu_saved_context saved = enter(cuda);
    return leave(cuda, saved, tutti_bindings_prepare(cuda, plans, count, err));
}

static enum tutti_status launch(struct tutti_executor *executor,
                                const struct tutti_operation *operations, size_t count,
                                struct tutti_error *err)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    struct tutti_gpu_saved_context saved = enter(cuda);
    if (operations[0].signature.kind == TUTTI_TRANSFER)
        return leave(cuda, saved, tutti_launch_transfers(cuda, operations, count, err));
    return leave(cuda, saved, tutti_launch_collectives(cuda, operations, count, err));
}

static enum tutti_status copy(struct tutti_executor *executor, const struct tutti_copy *runs,
                              void *stream, struct tutti_error *err)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    struct tutti_gpu_saved_context saved = enter(cuda);
    return leave(cuda, saved, tutti_launch_copy(cuda, runs, stream, err));
}

static enum tutti_status temporary(struct tutti_executor *executor, bool large, void **memory,
                                   struct tutti_error *err)
{
    struct tutti_cuda *cuda = cuda_of(executor);
    void **own = &cuda->temporaries[large];
    if (!*own && (large || !cuda->geometry.temporary)) {
        size_t bytes = large ? TUTTI_LARGE_TEMPORARY_BYTES : TUTTI_TEMPORARY_BYTES;
        struct tutti_gpu_saved_context saved = enter(cuda);
        TUTTI_TRY(leave(cuda, saved, tutti_gpu_allocate(&cuda->gpu, bytes, own, err)));
    }
    *memory = *own ? *own : (void *)tutti_cuda_address(cuda, cuda->geometry.temporary);
    return TUTTI_OK;
}

static void check(struct tutti_executor *executor)
{
    tutti_watchdog_check(cuda_of(executor)->watchdog);
}

bool tutti_cuda_has_peer_access(const struct tutti_executor *executor, int endpoint)
{
    return cuda_of(executor)->peers[endpoint].has_peer_access;
}

bool tutti_cuda_has_gpudirect(const struct tutti_executor *executor)
{
    return tutti_gpudirect_is_allowed(cuda_of(executor));
}

const struct tutti_executor_ops tutti_cuda_executor = {
    .asynchronous = true,
    .identify = identify,
    .create = create,
    .destroy = destroy,
    .choose = choose,
    .prepare = prepare,
    .launch = launch,
    .copy = copy,
    .temporary = temporary,
    .check = check,
};
