/* What the CUDA executor offers beyond runtime/executor.h. */
#ifndef TUTTI_RUNTIME_CUDA_EXECUTOR_H
#define TUTTI_RUNTIME_CUDA_EXECUTOR_H

#include "runtime/executor.h"

/* Waits until its launches have ended, or the communicator has failed. */
void tutti_cuda_drain(struct tutti_executor *executor);
/* While this is on, a kernel that fails does not end, so nothing after it on its stream runs.
 * Destroying the executor turns it off. Any thread. */
void tutti_cuda_hold(struct tutti_executor *executor, bool holds);
/* Whether a launch or a replay may still be queued. Any thread. */
bool tutti_cuda_may_be_busy(struct tutti_executor *executor);
/* False, on all ranks, if some that share a GPU have too few hardware queues for replays. */
bool tutti_cuda_may_capture(const struct tutti_executor *executor);
bool tutti_cuda_is_capturing(const struct tutti_executor *executor, void *stream);
/* Like tutti_cuda_may_be_busy, but ignores replays that the executor cannot observe. */
bool tutti_cuda_is_busy(struct tutti_executor *executor);
/* Other work that is queued on `stream` between these two takes its turn among the launches. */
enum tutti_status tutti_cuda_begin_other(struct tutti_executor *executor, void *stream,
                                         struct tutti_error *err);
enum tutti_status tutti_cuda_end_other(struct tutti_executor *executor, void *stream,
                                       struct tutti_error *err);
/* Whether each of the two GPUs was seen to write the other's memory. */
bool tutti_cuda_has_peer_access(const struct tutti_executor *executor, int endpoint);
/* Whether the settings and the GPU let NICs reach its memory. */
bool tutti_cuda_has_gpudirect(const struct tutti_executor *executor);
/* The device memory that it allocated at creation. */
uint64_t tutti_cuda_memory_bytes(const struct tutti_executor *executor);
/* After this, destroying it does not wait for other communicators' kernels, and frees its memory
 * later if any are running. That is also what happens after a failure. */
void tutti_cuda_skip_release_wait(struct tutti_executor *executor);
enum tutti_status tutti_cuda_record(struct tutti_executor *executor, void *event, void *stream,
                                    struct tutti_error *err);

#endif
