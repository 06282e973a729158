/* One GPU through its primary context, the one that CUDA's runtime uses: what the executor, the
 * tools and the tests all need of it.
 *
 * Allocating and freeing may wait for every kernel on the GPU. Where ranks share it, do both only
 * while no rank has a call queued that the others have yet to make. */
#ifndef TUTTI_RUNTIME_CUDA_GPU_H
#define TUTTI_RUNTIME_CUDA_GPU_H

#include <stdbool.h>

#include "runtime/cuda/driver.h"

struct tutti_gpu {
    const struct tutti_driver *driver;
    int device;
    void *context;
    unsigned long long context_id; /* a reset of the device keeps the handle, and changes this */
    void *stream;                  /* its own, which never waits for the legacy default stream */
};

#define TUTTI_MAX_HARDWARE_QUEUES 32

/* Threads that share a GPU each want a hardware queue. Asks for the most that CUDA offers, unless
 * the user has chosen. For a program's main, before any thread or CUDA call. */
void tutti_gpu_widen_queues(void);
/* Whether the environment asks for all of them. */
bool tutti_gpu_has_wide_queues(void);

/* How many are visible. TUTTI_ERR_UNSUPPORTED, with the reason, when there is none. */
enum tutti_status tutti_gpu_count(int *count, struct tutti_error *err);
/* The calling thread's, or else the first. */
enum tutti_status tutti_gpu_current(int *index, struct tutti_error *err);
enum tutti_status tutti_gpu_find(int index, const struct tutti_driver **driver, int *device,
                                 struct tutti_error *err);

/* Makes it the calling thread's, as cudaSetDevice does. Close it even after a failure. */
enum tutti_status tutti_gpu_open(int index, struct tutti_gpu *gpu, struct tutti_error *err);
void tutti_gpu_close(struct tutti_gpu *gpu);

/* 0 if the driver does not know it. */
int tutti_gpu_attribute(const struct tutti_gpu *gpu, int attribute);

/* Between these, a library works on its GPU in a thread that is not its own, and may allocate or
 * wait although some stream is being captured. */
struct tutti_gpu_saved_context {
    void *context;
    int capture_mode;
};

struct tutti_gpu_saved_context tutti_gpu_enter(const struct tutti_driver *driver, void *context);
void tutti_gpu_leave(const struct tutti_driver *driver, struct tutti_gpu_saved_context saved);

/* Whether the stream is in a graph capture. If the driver cannot tell, a launch will fail too, and
 * this says yes, so that nothing slow is done first. */
bool tutti_gpu_is_capturing(const struct tutti_gpu *gpu, void *stream);

/* The rest need the GPU to be the calling thread's. */

enum tutti_status tutti_gpu_allocate(struct tutti_gpu *gpu, size_t bytes, void **memory,
                                     struct tutti_error *err);
/* Accepts NULL. */
void tutti_gpu_free(struct tutti_gpu *gpu, void *memory);
/* Between host and device memory in any direction, after all else on the GPU's own stream. */
enum tutti_status tutti_gpu_copy(struct tutti_gpu *gpu, void *to, const void *from, size_t bytes,
                                 struct tutti_error *err);
enum tutti_status tutti_gpu_synchronize(struct tutti_gpu *gpu, struct tutti_error *err);
/* Lets it use the memory of another GPU of this process, if it can. */
bool tutti_gpu_reach_peer(const struct tutti_gpu *gpu, int device, void *context);

#endif
