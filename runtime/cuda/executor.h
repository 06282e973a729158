/* What the CUDA executor offers beyond runtime/executor.h. */
#ifndef TUTTI_RUNTIME_CUDA_EXECUTOR_H
#define TUTTI_RUNTIME_CUDA_EXECUTOR_H

#include "runtime/executor.h"

/* Waits until its launches have ended, or for a while after a failure. */
void tutti_cuda_drain(struct tutti_executor *executor);
/* Whether a launch or a replay may still be queued. Any thread. */
bool tutti_cuda_may_be_busy(struct tutti_executor *executor);
/* Its end will wait for no other communicator's kernels, as after a failure. */
void tutti_cuda_hurry(struct tutti_executor *executor);
enum tutti_status tutti_cuda_record(struct tutti_executor *executor, void *event, void *stream,
                                    struct tutti_error *err);

#endif
