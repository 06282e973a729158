/* Test jobs on GPUs: the real ones, or the emulated ones where LD_LIBRARY_PATH leads there. */
#ifndef TUTTI_TESTS_RUNTIME_CUDA_DEVICE_H
#define TUTTI_TESTS_RUNTIME_CUDA_DEVICE_H

#include "runtime/cuda/gpu.h"
#include "tests/runtime/conformance/suite.h"

#define SKIPPED 77

/* Ranks take the visible GPUs in turn. */
extern const struct device gpu_device;

/* The calling rank's. */
struct tutti_gpu *rank_gpu(void);
/* Waits for the rank's stream, and fails unless all on it succeeded. */
bool rank_synchronize(struct rank *rank);

#define REQUIRE_CUDA(rank, call, ...) REQUIRE(rank, rank_gpu()->driver->call(__VA_ARGS__) == 0)

/* A platform's `setting_of` on a real GPU, where a hang must be named before tools/check-gpu ends
 * the step. */
const char *gpu_timeout(int rank);

/* Asks in a child process, since one that has started CUDA cannot fork ranks. */
enum gpu_kind { GPU_NONE, GPU_EMULATED, GPU_REAL } gpu_kind(void);

#endif
