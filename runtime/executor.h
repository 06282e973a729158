/* What the communicator needs of a device. The host and CUDA executors each fill one table. */
#ifndef TUTTI_RUNTIME_EXECUTOR_H
#define TUTTI_RUNTIME_EXECUTOR_H

#include "runtime/operation.h"
#include "runtime/policy.h"
#include "runtime/settings.h"

struct tutti_control;
struct tutti_watch;

/* Where an endpoint runs. The communicator exchanges these before it creates an executor. */
struct tutti_identity {
    char host[64];
    uint64_t machine;   /* equal on one running kernel */
    uint64_t process;   /* equal in one address space */
    char device[16];    /* a PCI address such as "0000:07:00.0", or empty */
    int32_t index;      /* the GPU's number on its host, whatever is visible; or -1 */
    int32_t local_rank; /* its position among the ranks of its host, before any split */
};

/* Everything that this points to outlives the executor. */
struct tutti_executor_setup {
    struct tutti_control *control;
    const struct tutti_settings *settings;
    const struct tutti_identity *identities; /* by endpoint */
    int endpoint, endpoints, ranks;
    int device_index;    /* as `identify` left it */
    uint32_t max_blocks; /* this rank's own cap on a GPU launch, or 0; ranks may differ */
};

/* An executor's own struct starts with this. */
struct tutti_executor {
    const struct tutti_executor_ops *ops;
    /* These two are for lowering to the direct protocol (see struct tutti_lowering), and are the
     * same on all endpoints. `domains` is NULL if the executor lacks that protocol. */
    const int *domains;
    bool reads_only;
    /* A number for each endpoint, the same list on all of them. GPUs with equal numbers have peer
     * access to each other, and other GPUs of one host go through its memory. NULL on the host. */
    const int *peer_groups;
    /* The largest allreduce for which every rank may reduce the whole message itself, as in
     * one-shot. It is 0 if reducing costs too little to matter, and is the same on all endpoints.
     */
    uint64_t whole_sum_bytes;
    /* Ranks of this process that share a GPU have the same number here, and wait for each other in
     * `launch` even though it is asynchronous. It is 0 for a rank that waits for no other. */
    uint64_t lockstep_id;
    /* For `move_block`. Unless this is 0, a smaller block is sent without waiting for its receiver
     * to reach the same call. */
    uint32_t short_block_bytes;
    bool shares_memory; /* with every endpoint, so that looking for a frame is no system call */
    /* The executor sets this when it receives a TUTTI_BLOCK_OF_LONG_CALL. */
    bool has_heard_of_long_call;
};

/* What the settings or a tuning table ask for. Zeros leave the choice to the executor. */
struct tutti_preference {
    enum tutti_protocol protocol;
    uint32_t lanes, slice_bytes;
};

/* `blocks` runs of `bytes`, between buffers of one device that do not overlap. */
struct tutti_copy {
    void *to;
    const void *from;
    uint64_t to_stride, from_stride, bytes, blocks;
};

/* An operation in flight. The caller keeps it, and the operation, in place until it has ended. */
struct tutti_started {
    const struct tutti_operation *operation;
    void *owner;
    bool in_collective;
    struct tutti_started *next; /* the executor's */
};

/* What one call of `advance` did. */
struct tutti_advance {
    bool moved, collective_moved; /* the second counts only operations that are `in_collective` */
    struct tutti_started *ended;  /* linked by `next` */
};

/* Running operations without waiting, for an executor whose `launch` waits. None of these waits for
 * a peer, and a failure while running fails the communicator. */
struct tutti_progress_ops {
    /* As `prepare` for one plan, but only asks for the connections. */
    enum tutti_status (*bind)(struct tutti_executor *executor, struct tutti_plan *plan,
                              struct tutti_error *err);
    /* Operations of one binding run in order, and others at once. Only one at a time may be a
     * collective, and `launch` is not called while any is in flight. */
    void (*start)(struct tutti_executor *executor, struct tutti_started *started);
    /* Does a bounded amount of work. */
    struct tutti_advance (*advance)(struct tutti_executor *executor);
    /* These two follow an `advance` that moved nothing. The first gives the endpoint that an
     * operation waits for. The second adds what all wait for, with `started` first if not NULL. */
    int (*awaited_peer)(const struct tutti_started *started);
    void (*watch)(struct tutti_executor *executor, const struct tutti_started *started,
                  struct tutti_watch *watch);
    /* Drops all operations, whose buffers nobody touches afterwards. No more may be started. */
    void (*stop)(struct tutti_executor *executor);
};

/* Any failure of `prepare`, `launch` or `copy` fails the communicator, except TUTTI_ERR_INPUT. */
struct tutti_executor_ops {
    /* `launch` only queues work. Otherwise it returns when the work is done. */
    bool asynchronous;
    const struct tutti_progress_ops *progress; /* NULL if it is asynchronous */

    /* Local. Replaces an index of -1 with the current device, and fills `device` and `index`. */
    enum tutti_status (*identify)(int *device_index, struct tutti_identity *identity,
                                  struct tutti_error *err);
    /* Collective. */
    enum tutti_status (*create)(const struct tutti_executor_setup *setup,
                                struct tutti_executor **out, struct tutti_error *err);
    /* Waits for queued work, unless the communicator has failed, and frees all bindings. */
    void (*destroy)(struct tutti_executor *executor);

    /* Chooses the protocol and slicing, alike on all endpoints. Of the signature only kind, count,
     * type, op and root are set. The direct protocol needs `domains`, and never suits
     * TUTTI_PREMUL_SUM or a transfer. */
    struct tutti_method (*choose)(const struct tutti_executor *executor,
                                  const struct tutti_signature *signature,
                                  const struct tutti_preference *preference);
    /* Connects and allocates all that these plans need, and may wait for the ranks that they name.
     * Sets each one's `binding` and `info.transport`, which last as long as the executor. Plans
     * with the same program and protocol arrive with the binding that the last one was given, or
     * NULL. A program lasts as long as the executor too. This may run on any thread. Unless
     * the executor is asynchronous, it gets one plan at a time. */
    enum tutti_status (*prepare)(struct tutti_executor *executor, struct tutti_plan *const *plans,
                                 size_t count, struct tutti_error *err);
    /* The operations are either collectives, which run in order, or transfers, which run all at
     * once but in order for each peer. None is empty, and no transfer is to this rank itself. This
     * allocates nothing. Unless the executor is asynchronous, it gets one transfer at a time. */
    enum tutti_status (*launch)(struct tutti_executor *executor,
                                const struct tutti_operation *operations, size_t count,
                                struct tutti_error *err);

    /* Sends or receives a short block at once, as a transfer with this binding would, while nothing
     * is in flight. A failure has failed the communicator. */
    enum tutti_status (*move_block)(void *binding, const struct tutti_signature *signature,
                                    void *data, uint32_t bytes, struct tutti_error *err);

    /* The copy runs in order with the launches on that stream. */
    enum tutti_status (*copy)(struct tutti_executor *executor, const struct tutti_copy *copy,
                              void *stream, struct tutti_error *err);
    /* Gives TUTTI_TEMPORARY_BYTES or TUTTI_LARGE_TEMPORARY_BYTES of device memory, the same every
     * time. The first call for each, which may allocate, is made only where `prepare` could be. */
    enum tutti_status (*temporary)(struct tutti_executor *executor, bool large, void **memory,
                                   struct tutti_error *err);
    /* If queued work has failed, this fails the communicator. Any thread may call it. May be NULL.
     */
    void (*check)(struct tutti_executor *executor);
};

extern const struct tutti_executor_ops tutti_host_executor;
/* Without CUDA, its `identify` says so with TUTTI_ERR_UNSUPPORTED. */
extern const struct tutti_executor_ops tutti_cuda_executor;

#endif
