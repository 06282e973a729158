/* A stand-in for libcuda.so.1 that runs the kernels' own source on the host.
 *
 * It models what can deadlock ranks that share a GPU: a limited number of multiprocessors, streams
 * that share hardware queues, and calls that wait for the whole device. It also refuses what CUDA
 * refuses: during a capture, without a context, with another context's handle, and after a fork. It
 * shows nothing about a GPU's memory ordering.
 *
 *   EMULATED_GPUS              1 by default, and at most 8
 *   EMULATED_MULTIPROCESSORS   of each GPU; 32 by default
 *   EMULATED_REAL_WIDTH        1 for 512 threads in warps of 32, in place of 4 in warps of 2
 *   EMULATED_PEER_ACCESS       "none", or "lossy" for access that is granted but drops writes
 *   EMULATED_PEERS             for each GPU, with commas, a mask of those that it has access to
 *   EMULATED_BUS_IDS           the GPUs' PCI addresses, with commas
 *   EMULATED_SYNC_DOMAINS      of memory synchronization; 4 by default, and 1 before Hopper
 *   EMULATED_FAULT             what goes wrong with each collective launched while it is set:
 *                              "wrong-data" inverts the first byte of its output,
 *                              "stalled-kernel" does nothing until its communicator has failed,
 *                              and "endless-kernel" never ends
 *   EMULATED_COUNTED_TIME      1 for events to count a millisecond for each command of their stream
 *   CUDA_DEVICE_MAX_CONNECTIONS   hardware queues of each GPU; 8 by default */
#ifndef TUTTI_TESTS_RUNTIME_CUDA_EMULATOR_H
#define TUTTI_TESTS_RUNTIME_CUDA_EMULATOR_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/kernel/layout.h"
#include "tests/runtime/cuda/emulator/statistics.h"

#define DECLARE(name, parameters) __attribute__((visibility("default"))) int name parameters;
TUTTI_DRIVER_CALLS(DECLARE)
/* Of all that a context owns, only its kernels are lost. */
DECLARE(cuDevicePrimaryCtxReset_v2, (int device))

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    CONTEXT_IS_DESTROYED = 709,
    ALREADY_REGISTERED = 712,
    NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_ISOLATION = 905,
};

#define CHECK(call)                \
    do {                           \
        int check_result = (call); \
        if (check_result)          \
            return check_result;   \
    } while (0)

#define GPUS 8
#define MAX_QUEUES 32
#define REAL_BLOCK_THREADS 512
#define REAL_WARP_THREADS 32
#define BLOCK_THREADS (has_real_width ? REAL_BLOCK_THREADS : 4)
#define WARP_THREADS (has_real_width ? REAL_WARP_THREADS : 2)

struct kernel {
    const char *name;
    void (*run)(const void *arguments);
    size_t argument_bytes;
};

/* Ends with a NULL name. */
extern const struct kernel emulated_kernels[];

/* A point that a stream reaches once this many of its commands are done. */
struct position {
    struct stream *stream;
    uint64_t count;
};

struct event {
    struct gpu *gpu;
    struct position position;
    struct graph *capture; /* in which it was last recorded, or NULL */
    bool is_timed;
    int64_t reached_ns;
};

struct command {
    STAILQ_ENTRY(command) link;
    enum { LAUNCH, COPY, FILL, RECORD, WAIT, CALL } kind;
    struct position own;   /* it runs once its stream is here */
    struct position after; /* and, for a wait, once this is reached */
    struct event *event;
    void *to; /* for a launch, a byte to invert once it has ended */
    const void *from;
    size_t bytes; /* to copy or fill, or of a block's shared memory */
    int value;
    void (*function)(void *argument); /* is called with `to` */

    const struct kernel *kernel;
    unsigned blocks, started, finished;
    _Alignas(16) char arguments[];
};

STAILQ_HEAD(commands, command);

struct stream {
    struct gpu *gpu;
    unsigned long long id;
    int queue;
    uint64_t issued, done;
    struct graph *capture;
};

/* A context is the address of one of these. */
struct gpu {
    struct commands queues[MAX_QUEUES];
    struct commands launches; /* whose blocks have not all started */
    struct stream legacy;
    unsigned next_queue, busy_multiprocessors;
    uint64_t pending;
    atomic_int retains, resets;
};

extern bool has_real_width;
extern struct gpu gpus[GPUS];
extern struct emulated_statistics statistics;
extern _Thread_local struct gpu *current_gpu;
/* Guards everything but a running block's own state. */
extern pthread_mutex_t emulator_lock;

int setting(const char *name, int otherwise);
bool setting_is(const char *name, const char *value);
/* Of its context, which a reset changes. */
unsigned long long id_of(const struct gpu *gpu);
unsigned multiprocessor_count(void);
/* Whose allocation holds the address; NULL for host memory. */
struct gpu *owner_of(uint64_t address);
/* Refuses a call on a thread whose context is absent, or has lost its last user. */
int check_context(void);
/* Also refuses a call that may block or allocate, where a capture forbids it. */
int check_unsafe_call(void);
void synchronize_gpu(struct gpu *gpu);

struct stream *stream_of(void *handle);
/* A zeroed command with that much room for arguments. Tests need not survive a lack of memory. */
struct command *command_create(int kind, size_t argument_bytes);
/* Queues the command, or adds it to the stream's capture. Takes the lock. */
int submit(void *stream, struct command *command);
void capture_add(struct graph *graph, struct command *command);

/* These three are called with the lock held. */
void enqueue(struct stream *stream, struct command *command);
void start_block(struct command *launch, unsigned block);
void finish_block(struct command *launch);

#endif
