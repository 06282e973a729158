#include "runtime/cuda/gpu.h"

#include <stdlib.h>

void tutti_gpu_widen_queues(void)
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
}

bool tutti_gpu_has_wide_queues(void)
{
    const char *text = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    return text && strtol(text, NULL, 10) >= TUTTI_MAX_HARDWARE_QUEUES;
}

enum tutti_status tutti_gpu_count(int *count, struct tutti_error *err)
{
    const struct tutti_driver *driver;
    TUTTI_TRY(tutti_driver_load(&driver, err));
    TUTTI_TRY(TUTTI_CU(driver, err, cuDeviceGetCount, count));
    return *count > 0 ? TUTTI_OK : tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "no GPU is visible");
}

enum tutti_status tutti_gpu_current(int *index, struct tutti_error *err)
{
    const struct tutti_driver *driver;
    TUTTI_TRY(tutti_driver_load(&driver, err));
    if (driver->cuCtxGetDevice(index) != 0)
        *index = 0;
    return TUTTI_OK;
}

enum tutti_status tutti_gpu_find(int index, const struct tutti_driver **driver, int *device,
                                 struct tutti_error *err)
{
    int count;
    TUTTI_TRY(tutti_gpu_count(&count, err));
    if (index < 0 || index >= count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "there is no GPU %d among the %d visible", index,
                          count);
    TUTTI_TRY(tutti_driver_load(driver, err));
    return TUTTI_CU(*driver, err, cuDeviceGet, device, index);
}

enum tutti_status tutti_gpu_open(int index, struct tutti_gpu *gpu, struct tutti_error *err)
{
    *gpu = (struct tutti_gpu){0};
    TUTTI_TRY(tutti_gpu_find(index, &gpu->driver, &gpu->device, err));
    TUTTI_TRY(TUTTI_CU(gpu->driver, err, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device));
    TUTTI_TRY(TUTTI_CU(gpu->driver, err, cuCtxSetCurrent, gpu->context));
    TUTTI_TRY(TUTTI_CU(gpu->driver, err, cuCtxGetId, gpu->context, &gpu->context_id));
    return TUTTI_CU(gpu->driver, err, cuStreamCreate, &gpu->stream, TUTTI_CU_STREAM_NON_BLOCKING);
}

void tutti_gpu_close(struct tutti_gpu *gpu)
{
    if (gpu->stream)
        gpu->driver->cuStreamDestroy_v2(gpu->stream);
    if (gpu->context)
        gpu->driver->cuDevicePrimaryCtxRelease_v2(gpu->device);
    *gpu = (struct tutti_gpu){0};
}

int tutti_gpu_attribute(const struct tutti_gpu *gpu, int attribute)
{
    int value = 0;
    return gpu->driver->cuDeviceGetAttribute(&value, attribute, gpu->device) == 0 ? value : 0;
}

struct tutti_gpu_saved_context tutti_gpu_enter(const struct tutti_driver *driver, void *context)
{
    struct tutti_gpu_saved_context saved = {.capture_mode = TUTTI_CU_STREAM_CAPTURE_MODE_RELAXED};
    driver->cuCtxGetCurrent(&saved.context);
    if (context && context != saved.context)
        driver->cuCtxSetCurrent(context);
    driver->cuThreadExchangeStreamCaptureMode(&saved.capture_mode);
    return saved;
}

void tutti_gpu_leave(const struct tutti_driver *driver, struct tutti_gpu_saved_context saved)
{
    void *context = NULL;
    driver->cuThreadExchangeStreamCaptureMode(&saved.capture_mode);
    driver->cuCtxGetCurrent(&context);
    if (context != saved.context)
        driver->cuCtxSetCurrent(saved.context);
}

bool tutti_gpu_is_capturing(const struct tutti_gpu *gpu, void *stream)
{
    int state;
    struct tutti_gpu_saved_context saved = tutti_gpu_enter(gpu->driver, gpu->context);
    int result = gpu->driver->cuStreamGetCaptureInfo_v2(stream, &state, NULL, NULL, NULL, NULL);
    tutti_gpu_leave(gpu->driver, saved);
    return result != 0 || state != TUTTI_CU_STREAM_CAPTURE_STATUS_NONE;
}

enum tutti_status tutti_gpu_allocate(struct tutti_gpu *gpu, size_t bytes, void **memory,
                                     struct tutti_error *err)
{
    uint64_t address;
    if (TUTTI_CU(gpu->driver, err, cuMemAlloc_v2, &address, bytes ? bytes : 1) != TUTTI_OK) {
        tutti_error_prefix(err, "allocating %zu bytes on GPU %d", bytes, gpu->device);
        return TUTTI_ERR_NO_MEMORY;
    }
    *memory = (void *)address;
    return TUTTI_OK;
}

void tutti_gpu_free(struct tutti_gpu *gpu, void *memory)
{
    if (memory)
        gpu->driver->cuMemFree_v2((uint64_t)memory);
}

enum tutti_status tutti_gpu_copy(struct tutti_gpu *gpu, void *to, const void *from, size_t bytes,
                                 struct tutti_error *err)
{
    if (bytes)
        TUTTI_TRY(TUTTI_CU(gpu->driver, err, cuMemcpyAsync, (uint64_t)to, (uint64_t)from, bytes,
                           gpu->stream));
    return tutti_gpu_synchronize(gpu, err);
}

enum tutti_status tutti_gpu_synchronize(struct tutti_gpu *gpu, struct tutti_error *err)
{
    return TUTTI_CU(gpu->driver, err, cuStreamSynchronize, gpu->stream);
}

bool tutti_gpu_reach_peer(const struct tutti_gpu *gpu, int device, void *context)
{
    int can = 0;
    if (context == gpu->context)
        return true;
    if (gpu->driver->cuDeviceCanAccessPeer(&can, gpu->device, device) != 0 || !can)
        return false;
    int result = gpu->driver->cuCtxEnablePeerAccess(context, 0);
    return result == 0 || result == TUTTI_CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}
