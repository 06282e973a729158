#include "tests/runtime/cuda/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Freeing waits for the whole GPU, which a chain of sends may not survive. So it is put off. */
#define MOST_RETIRED 512
#define MOST_ALLOCATED_BYTES ((size_t)256 << 20)

static _Thread_local struct {
    struct tutti_gpu gpu;
    void *retired[MOST_RETIRED];
    size_t retired_count, allocated_bytes;
} own;

struct tutti_gpu *rank_gpu(void)
{
    return &own.gpu;
}

static void insist(enum tutti_status status, const struct tutti_error *err)
{
    if (status == TUTTI_OK)
        return;
    fprintf(stderr, "%s\n", err->message);
    abort();
}

static void open_gpu(struct rank *rank)
{
    struct tutti_error err;
    int count = 1;
    insist(tutti_gpu_count(&count, &err), &err);
    rank->device_index = rank->number % count;
    insist(tutti_gpu_open(rank->device_index, &own.gpu, &err), &err);
    rank->stream = own.gpu.stream;
}

static void free_retired(void)
{
    while (own.retired_count)
        tutti_gpu_free(&own.gpu, own.retired[--own.retired_count]);
    own.allocated_bytes = 0;
}

static void close_gpu(struct rank *rank)
{
    (void)rank;
    free_retired();
    /* Keeping the context spares the next job's threads the making of another. */
    own.gpu.context = NULL;
    tutti_gpu_close(&own.gpu);
}

static void *allocate(struct rank *rank, size_t bytes)
{
    struct tutti_error err;
    void *memory = NULL;
    (void)rank;
    own.allocated_bytes += bytes;
    insist(tutti_gpu_allocate(&own.gpu, bytes, &memory, &err), &err);
    return memory;
}

static void release(struct rank *rank, void *memory)
{
    (void)rank;
    own.retired[own.retired_count++] = memory;
    if (own.retired_count == MOST_RETIRED || own.allocated_bytes > MOST_ALLOCATED_BYTES)
        free_retired();
}

/* A copy to pageable memory blocks inside the driver, so the stream is drained first. */
static void copy(struct rank *rank, void *to, const void *from, size_t bytes)
{
    struct tutti_error err;
    insist(TUTTI_CU(own.gpu.driver, &err, cuStreamSynchronize, rank->stream), &err);
    insist(tutti_gpu_copy(&own.gpu, to, from, bytes, &err), &err);
}

const struct device gpu_device = {TUTTI_DEVICE_CUDA, NULL,    open_gpu, close_gpu,
                                  allocate,          release, copy};

bool rank_synchronize(struct rank *rank)
{
    REQUIRE_CUDA(rank, cuStreamSynchronize, rank->stream);
    REQUIRE_SUCCESS(rank, tutti_comm_check(rank->comm));
    return true;
}

const char *gpu_timeout(int rank)
{
    (void)rank;
    return "TUTTI_TIMEOUT=20";
}

static enum gpu_kind look_for_gpu(void)
{
    const struct tutti_driver *driver;
    struct tutti_error err;
    char name[64];
    int device;
    if (tutti_gpu_find(0, &driver, &device, &err) != TUTTI_OK ||
        TUTTI_CU(driver, &err, cuDeviceGetName, name, sizeof name, device) != TUTTI_OK) {
        fprintf(stderr, "skipped: %s\n", err.message);
        return GPU_NONE;
    }
    return strstr(name, "emulated") ? GPU_EMULATED : GPU_REAL;
}

enum gpu_kind gpu_kind(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(look_for_gpu());
    if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
        abort();
    return WEXITSTATUS(status);
}
