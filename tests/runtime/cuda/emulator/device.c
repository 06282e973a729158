/* Devices and contexts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/runtime/cuda/emulator/emulator.h"

bool has_real_width;
struct gpu gpus[GPUS];
struct emulated_statistics statistics;
_Thread_local struct gpu *current_gpu;
pthread_mutex_t emulator_lock = PTHREAD_MUTEX_INITIALIZER;

int setting(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

bool setting_is(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

void emulated_statistics(struct emulated_statistics *out)
{
    pthread_mutex_lock(&emulator_lock);
    *out = statistics;
    pthread_mutex_unlock(&emulator_lock);
}

unsigned multiprocessor_count(void)
{
    return setting("EMULATED_MULTIPROCESSORS", 32);
}

static pid_t starter;

static void start(void)
{
    starter = getpid();
    has_real_width = setting("EMULATED_REAL_WIDTH", 0);
    for (int i = 0; i < GPUS; i++) {
        for (int queue = 0; queue < MAX_QUEUES; queue++)
            STAILQ_INIT(&gpus[i].queues[queue]);
        STAILQ_INIT(&gpus[i].launches);
        gpus[i].legacy = (struct stream){.gpu = &gpus[i], .id = i};
    }
}

int cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && !*visible)
        return NO_DEVICE;
    pthread_once(&once, start);
    return flags ? INVALID_VALUE : 0;
}

int cuDriverGetVersion(int *version)
{
    *version = 13000;
    return 0;
}

int check_context(void)
{
    return !current_gpu ? INVALID_CONTEXT : current_gpu->retains ? 0 : CONTEXT_IS_DESTROYED;
}

int cuGetErrorString(int result, const char **text)
{
    *text = result ? "the emulated GPU refused" : "no error";
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = setting("EMULATED_GPUS", 1);
    return starter != getpid() ? NOT_INITIALIZED : *count <= GPUS ? 0 : INVALID_VALUE;
}

int cuDeviceGet(int *device, int index)
{
    *device = index;
    return index >= 0 && index < GPUS ? 0 : INVALID_DEVICE;
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, size, "emulated GPU %d", device);
    return 0;
}

/* Its memory is the host's, so any NIC can register it. */
int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    if (attribute == TUTTI_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *value = (int)multiprocessor_count();
    else if (attribute == TUTTI_CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT)
        *value = setting("EMULATED_SYNC_DOMAINS", 4);
    else
        *value = attribute == TUTTI_CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED;
    return cuDeviceGet(&device, device);
}

/* Where a GPU's item starts in a list with commas, or NULL. */
static const char *item_of(const char *name, int device)
{
    const char *item = getenv(name);
    for (; item && device > 0; device--)
        item = strchr(item, ',') ? strchr(item, ',') + 1 : NULL;
    return item;
}

int cuDeviceGetPCIBusId(char *address, int size, int device)
{
    const char *given = item_of("EMULATED_BUS_IDS", device);
    if (given)
        snprintf(address, size, "%.*s", (int)strcspn(given, ","), given);
    else
        snprintf(address, size, "0000:E%d:00.0", device);
    return 0;
}

int cuDeviceGetUuid_v2(void *uuid, int device)
{
    memset(uuid, device + 1, 16);
    return 0;
}

int cuDeviceCanAccessPeer(int *can, int device, int peer)
{
    const char *peers = item_of("EMULATED_PEERS", device);
    *can = device != peer && !setting_is("EMULATED_PEER_ACCESS", "none") &&
           (!peers || strtol(peers, NULL, 10) >> peer & 1);
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &gpus[device];
    gpus[device].retains++;
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    if (gpus[device].retains-- == 0)
        abort();
    return 0;
}

int cuDevicePrimaryCtxReset_v2(int device)
{
    gpus[device].resets++;
    return 0;
}

unsigned long long id_of(const struct gpu *gpu)
{
    return 1 + (gpu - gpus) + (unsigned long long)gpu->resets * GPUS;
}

int cuCtxGetId(void *context, unsigned long long *id)
{
    *id = id_of(context);
    return 0;
}

int cuCtxGetCurrent(void **context)
{
    *context = current_gpu;
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    current_gpu = context;
    return 0;
}

int cuCtxGetDevice(int *device)
{
    if (!current_gpu)
        return INVALID_CONTEXT;
    *device = (int)(current_gpu - gpus);
    return 0;
}

int cuCtxEnablePeerAccess(void *peer, unsigned flags)
{
    return flags || peer == current_gpu ? INVALID_VALUE : 0;
}
