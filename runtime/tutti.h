/* Tutti: collectives that follow algorithm files, on host or CUDA buffers. See docs/api.md.
 *
 * A communicator belongs to one thread at a time; others may only abort and check it, and test,
 * wait for and destroy its requests. All of its ranks make the same collective calls in the same
 * order. On the host a call returns when its buffers are free again, and `stream` is ignored. On
 * CUDA it returns once the work is queued on `stream`, a cudaStream_t.
 *
 * A refused argument changes nothing. After any other failure the communicator fails on all its
 * ranks, and can only be shrunk or destroyed.
 *
 * Later versions keep all of this, and may add functions, values of any enumeration, and fields at
 * the end of struct tutti_config, struct tutti_arguments, struct tutti_call_info and struct
 * tutti_failure. */
#ifndef TUTTI_H
#define TUTTI_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of this header. tutti_version gives the library's. */
#define TUTTI_VERSION_MAJOR 0
#define TUTTI_VERSION_MINOR 1
#define TUTTI_VERSION_PATCH 0

#define TUTTI_API __attribute__((visibility("default")))

enum tutti_result {
    TUTTI_SUCCESS,
    TUTTI_ERROR_ARGUMENT,    /* a bad argument or setting, or a file that cannot be read */
    TUTTI_ERROR_ALGORITHM,   /* an algorithm file that fails verification */
    TUTTI_ERROR_UNSUPPORTED, /* not with this build or on this machine */
    TUTTI_ERROR_MEMORY,
    TUTTI_ERROR_SYSTEM,   /* the operating system, a device or a library refused */
    TUTTI_ERROR_PEER,     /* another rank died or failed */
    TUTTI_ERROR_MISMATCH, /* ranks disagree about a call, a setting or a file */
    TUTTI_ERROR_TIMEOUT,
    TUTTI_ERROR_ABORTED,
    TUTTI_ERROR_INTERNAL
};

enum tutti_type {
    TUTTI_INT8,
    TUTTI_UINT8,
    TUTTI_INT32,
    TUTTI_UINT32,
    TUTTI_INT64,
    TUTTI_UINT64,
    TUTTI_FLOAT16,
    TUTTI_FLOAT32,
    TUTTI_FLOAT64,
    TUTTI_BFLOAT16,
    TUTTI_FLOAT8_E4M3, /* has no infinity, and reaches 448 */
    TUTTI_FLOAT8_E5M2,
    /* Any device can move the types from here on, but only the host reduces them. */
    TUTTI_INT16,
    TUTTI_UINT16,
    TUTTI_BOOL,       /* one byte, which is true unless it is 0 */
    TUTTI_COMPLEX64,  /* two float32 */
    TUTTI_COMPLEX128, /* two float64 */
    /* A value and then its location, laid out as a C struct, for TUTTI_MINLOC and TUTTI_MAXLOC. */
    TUTTI_INT16_INT32,
    TUTTI_INT32_INT32,
    TUTTI_INT64_INT32,
    TUTTI_FLOAT32_INT32,
    TUTTI_FLOAT64_INT32,
    TUTTI_FLOAT32_FLOAT32,
    TUTTI_FLOAT64_FLOAT64
};

enum tutti_op {
    TUTTI_SUM,
    TUTTI_PROD,
    TUTTI_MAX,
    TUTTI_MIN,
    TUTTI_AVG,
    /* The rest run only on the host. The logical and bitwise ones take integers and bool. */
    TUTTI_LAND,
    TUTTI_LOR,
    TUTTI_LXOR,
    TUTTI_BAND,
    TUTTI_BOR,
    TUTTI_BXOR,
    TUTTI_MINLOC, /* among equal values, the lowest location wins */
    TUTTI_MAXLOC,
    TUTTI_OP_LIMIT = 0x7fffffff /* leaves room for those of tutti_op_create_premul_sum */
};

enum tutti_device { TUTTI_DEVICE_HOST, TUTTI_DEVICE_CUDA };

enum tutti_log_level { TUTTI_LOG_WARN, TUTTI_LOG_INFO };

struct tutti_comm;

TUTTI_API const char *tutti_version(void);
/* A few words, such as "timed out". */
TUTTI_API const char *tutti_result_name(enum tutti_result result);
/* Why this thread's last failed call failed. Valid until its next failure. */
TUTTI_API const char *tutti_last_error(void);

/* Communicators */

/* The bootstrap address of a job, and its secret. One rank creates it and hands the bytes to the
 * others. */
struct tutti_unique_id {
    char bytes[128];
};

/* Listens where the environment's TUTTI_SOCKET_ settings say. An id serves one communicator. */
TUTTI_API enum tutti_result tutti_unique_id_create(struct tutti_unique_id *id);

/* Start from TUTTI_CONFIG_INIT. Ranks bootstrap through `unique_id`, or else `allgather`; with
 * neither, the rank, the number of ranks and the bootstrap address all come from the launcher's
 * variables. */
struct tutti_config {
    size_t struct_size; /* so that it can grow, by fields whose default is zero */
    int rank, ranks;
    int agents; /* further members, numbered from `ranks` up, that call tutti_comm_serve */
    enum tutti_device device;
    int device_index; /* a CUDA device, or -1 for the current one */
    const struct tutti_unique_id *unique_id;
    /* Only for the bootstrap. Puts each member's `bytes` into `all`, in order, and returns 0. */
    int (*allgather)(void *context, const void *mine, void *all, size_t bytes);
    /* Called now and then while a host call or tutti_comm_destroy waits, to keep another library
     * moving. */
    void (*idle)(void *context);
    /* Takes warnings and TUTTI_LOG's lines, which otherwise go to standard error. Any thread may
     * call it. A line has no newline, and lasts only for the call. */
    void (*log)(void *context, enum tutti_log_level level, const char *line);
    void *context;
    /* Strings such as "TUTTI_TIMEOUT=60", ending with NULL, that override the environment. */
    const char *const *settings;
};

#define TUTTI_CONFIG_INIT                                                                          \
    {                                                                                              \
        sizeof(struct tutti_config), 0, 0, 0, TUTTI_DEVICE_HOST, -1, NULL, NULL, NULL, NULL, NULL, \
            NULL                                                                                   \
    }

/* Collective. Loads TUTTI_ALGORITHMS. A NULL `config` means TUTTI_CONFIG_INIT. */
TUTTI_API enum tutti_result tutti_comm_create(const struct tutti_config *config,
                                              struct tutti_comm **comm);
/* Collective. Ranks of one color form a communicator, ordered by key and then by rank, that has
 * the parent's settings and files. A negative color gives NULL. */
TUTTI_API enum tutti_result tutti_comm_split(struct tutti_comm *parent, int color, int key,
                                             struct tutti_comm **comm);
/* Collective over the ranks that are not among the `count` excluded ones, which take no part and
 * may be dead. The rest form a communicator in their old order, with the parent's settings and
 * files. It uses only the links that still work, so after a link has failed nobody need be
 * excluded. The parent may have failed, and must still be destroyed. */
TUTTI_API enum tutti_result tutti_comm_shrink(struct tutti_comm *parent, const int *excluded,
                                              int count, struct tutti_comm **comm);
/* Waits for queued work and for requests, unless the communicator has failed, and frees it. A
 * receive still in flight ends with TUTTI_ERROR_ABORTED. Accepts NULL. */
TUTTI_API void tutti_comm_destroy(struct tutti_comm *comm);
/* Fails the communicator, which ends every wait on all its ranks. Destroy it afterwards. */
TUTTI_API void tutti_comm_abort(struct tutti_comm *comm);
/* The failure, if there has been one, even in queued work. Never blocks. */
TUTTI_API enum tutti_result tutti_comm_check(struct tutti_comm *comm);

enum tutti_fault_kind {
    TUTTI_FAULT_NONE,    /* the communicator has not failed */
    TUTTI_FAULT_UNKNOWN, /* no rank or link is known to be at fault */
    TUTTI_FAULT_RANK,    /* `rank` died, left, stopped, came late, aborted or failed by itself */
    TUTTI_FAULT_PAIR,    /* `rank` and `peer` disagree, or one waited for the other in vain */
    TUTTI_FAULT_LINK,    /* the link of `rank`'s `device` is down, on the way to `peer` */
    TUTTI_FAULT_PATH     /* nothing crosses the network between `device` and `peer_device` */
};

/* What is at fault. A rank that does not apply is -1, and a name that does not is empty. */
struct tutti_failure {
    size_t struct_size; /* the caller sets it to sizeof(struct tutti_failure) */
    enum tutti_result result;
    enum tutti_fault_kind kind;
    int rank, peer;
    char host[64], peer_host[64];
    char device[64], peer_device[64]; /* network interfaces or RDMA devices */
};

/* Describes the first failure that this rank heard of, and returns an error only for a bad
 * argument. After tutti_comm_shrink has missed a rank that was not excluded, the parent's failure
 * names that rank. Any thread may call it, and it waits for no other rank. */
TUTTI_API enum tutti_result tutti_comm_failure(struct tutti_comm *comm,
                                               struct tutti_failure *failure);

/* The size counts no agents, so an agent's rank is at least the size. */
TUTTI_API int tutti_comm_rank(const struct tutti_comm *comm);
TUTTI_API int tutti_comm_size(const struct tutti_comm *comm);

/* For an agent: runs its relays and aggregators until the ranks destroy the communicator. */
TUTTI_API enum tutti_result tutti_comm_serve(struct tutti_comm *comm);

/* Algorithms */

/* Collective. Adds files or folders, separated by colons, to those that calls choose from. */
TUTTI_API enum tutti_result tutti_comm_load(struct tutti_comm *comm, const char *paths);
/* Collective. From now on every collective runs this algorithm, or fails with the reason that it
 * does not fit: a file, a loaded algorithm's name, or a classic such as "ring". NULL returns to
 * choosing by predicted time. */
TUTTI_API enum tutti_result tutti_comm_use(struct tutti_comm *comm, const char *algorithm);

/* The strings live as long as the communicator. */
struct tutti_call_info {
    const char *algorithm; /* its name */
    const char *protocol;  /* "flag", "staged" or "direct" */
    const char *transport; /* what this rank used, such as "shm" or "shm+tcp" */
};

/* What the last call ran, or NULL before the first. Valid until the next call. For a request, ask
 * once it is done. */
TUTTI_API const struct tutti_call_info *tutti_comm_last_call(const struct tutti_comm *comm);

/* Memory that ranks share
 *
 * Ranks on one host read a host buffer from here where it lies, so each byte is copied once. Ranks
 * and buffers may use it in any mix. Any thread may call these, with or without a communicator. */

/* Aligned to 64 bytes, and not cleared. Where it cannot be shared, it is ordinary memory. */
TUTTI_API enum tutti_result tutti_mem_alloc(size_t bytes, void **memory);
/* Accepts NULL, and refuses any other address that tutti_mem_alloc did not give. */
TUTTI_API enum tutti_result tutti_mem_free(void *memory);

/* Collectives
 *
 * `count` is the elements of one rank's block. Pointers need only their element's alignment. The
 * two buffers are either apart, and `send` is then left untouched, or in place: equal, or where
 * one holds a block for each rank and the other only one, that one lies at this rank's block.
 * A buffer that a rank does not use may be NULL. */

TUTTI_API enum tutti_result tutti_broadcast(struct tutti_comm *comm, const void *send,
                                            void *receive, size_t count, enum tutti_type type,
                                            int root, void *stream);
TUTTI_API enum tutti_result tutti_reduce(struct tutti_comm *comm, const void *send, void *receive,
                                         size_t count, enum tutti_type type, enum tutti_op op,
                                         int root, void *stream);
TUTTI_API enum tutti_result tutti_allreduce(struct tutti_comm *comm, const void *send,
                                            void *receive, size_t count, enum tutti_type type,
                                            enum tutti_op op, void *stream);
TUTTI_API enum tutti_result tutti_allgather(struct tutti_comm *comm, const void *send,
                                            void *receive, size_t count, enum tutti_type type,
                                            void *stream);
TUTTI_API enum tutti_result tutti_gather(struct tutti_comm *comm, const void *send, void *receive,
                                         size_t count, enum tutti_type type, int root,
                                         void *stream);
TUTTI_API enum tutti_result tutti_scatter(struct tutti_comm *comm, const void *send, void *receive,
                                          size_t count, enum tutti_type type, int root,
                                          void *stream);
TUTTI_API enum tutti_result tutti_reducescatter(struct tutti_comm *comm, const void *send,
                                                void *receive, size_t count, enum tutti_type type,
                                                enum tutti_op op, void *stream);
TUTTI_API enum tutti_result tutti_alltoall(struct tutti_comm *comm, const void *send, void *receive,
                                           size_t count, enum tutti_type type, void *stream);

/* Returns, or on CUDA lets the stream go on, once every rank has called it. */
TUTTI_API enum tutti_result tutti_barrier(struct tutti_comm *comm, void *stream);

/* Collectives whose blocks differ in size
 *
 * `counts` and `offsets` have an entry for each rank, in elements, and are read before the call
 * returns. NULL offsets pack the blocks in rank order. A count may be 0, and the two ends of a
 * block give the same one. In place, the buffer with one block lies at this rank's block of the
 * other. */

TUTTI_API enum tutti_result tutti_allgatherv(struct tutti_comm *comm, const void *send,
                                             void *receive, const size_t *counts,
                                             const size_t *offsets, enum tutti_type type,
                                             void *stream);
/* In these two, only the root's `counts` and `offsets` are read. */
TUTTI_API enum tutti_result tutti_gatherv(struct tutti_comm *comm, const void *send, size_t count,
                                          void *receive, const size_t *counts,
                                          const size_t *offsets, enum tutti_type type, int root,
                                          void *stream);
TUTTI_API enum tutti_result tutti_scatterv(struct tutti_comm *comm, const void *send,
                                           const size_t *counts, const size_t *offsets,
                                           void *receive, size_t count, enum tutti_type type,
                                           int root, void *stream);
/* The blocks of `send` are packed. */
TUTTI_API enum tutti_result tutti_reducescatterv(struct tutti_comm *comm, const void *send,
                                                 void *receive, const size_t *counts,
                                                 enum tutti_type type, enum tutti_op op,
                                                 void *stream);
/* In place, on all ranks or none, each block is received where the one to that rank lay. */
TUTTI_API enum tutti_result tutti_alltoallv(struct tutti_comm *comm, const void *send,
                                            const size_t *send_counts, const size_t *send_offsets,
                                            void *receive, const size_t *receive_counts,
                                            const size_t *receive_offsets, enum tutti_type type,
                                            void *stream);

/* Custom collectives
 *
 * An algorithm file may define its collective as a list of blocks, each with a size, the ranks that
 * contribute to it and the ranks that receive it. `send` holds the blocks that this rank
 * contributes to and `receive` those that it receives, each packed in the list's order. They may
 * not overlap. Sizes count in units of their greatest common divisor, and a call gives each unit
 * `count` elements. */

/* Local. Finds a collective among the loaded algorithms by its name, or with NULL that of the file
 * in use. It gives its number, and unless they are NULL, the units in this rank's two buffers. */
TUTTI_API enum tutti_result tutti_custom_find(struct tutti_comm *comm, const char *name,
                                              int *collective, size_t *send_units,
                                              size_t *receive_units);
/* `op` combines a block's contributions, and may be no average or pre-multiplied sum. */
TUTTI_API enum tutti_result tutti_custom(struct tutti_comm *comm, const void *send, void *receive,
                                         size_t count, enum tutti_type type, enum tutti_op op,
                                         int collective, void *stream);

/* A sum in which this rank's input is first multiplied by `*scalar`, of the given type. The scalar
 * is copied now, or with `deferred` read from the communicator's device when a call runs. */
TUTTI_API enum tutti_result tutti_op_create_premul_sum(struct tutti_comm *comm, const void *scalar,
                                                       enum tutti_type type, int deferred,
                                                       enum tutti_op *op);
TUTTI_API enum tutti_result tutti_op_destroy(struct tutti_comm *comm, enum tutti_op op);

/* Point to point. Messages between two ranks arrive in order, and both ends give the same count
 * and type. A send may wait for its receive, so an exchange, or a send to oneself, needs a group
 * or a request. */

TUTTI_API enum tutti_result tutti_send(struct tutti_comm *comm, const void *buffer, size_t count,
                                       enum tutti_type type, int peer, void *stream);
TUTTI_API enum tutti_result tutti_receive(struct tutti_comm *comm, void *buffer, size_t count,
                                          enum tutti_type type, int peer, void *stream);

/* Between these, this thread's collectives, sends and receives are only queued. The outermost end
 * runs all communicators at once: each one's collectives in order, then its sends and receives
 * together. If one call was refused, none runs. */
TUTTI_API enum tutti_result tutti_group_start(void);
TUTTI_API enum tutti_result tutti_group_end(void);

/* Requests: calls that do not block
 *
 * On the host, starting one waits for no other rank. It is not allowed in a group. A communicator's
 * collectives run in the order of their calls, blocking or not, and one that was started matches
 * one that blocks. Sends and receives keep their order only for each peer and direction. A request
 * owns its buffers until it is done. On CUDA it is done once the work is queued on its stream.
 *
 * Requests move whenever this process waits in any call of Tutti, tests one or calls
 * tutti_progress, and with TUTTI_PROGRESS_THREAD=1 all the time. TUTTI_TIMEOUT applies to a send or
 * a receive only within tutti_request_wait. When a communicator fails, all its requests end. */

enum tutti_call_kind {
    TUTTI_CALL_BROADCAST,
    TUTTI_CALL_REDUCE,
    TUTTI_CALL_ALLREDUCE,
    TUTTI_CALL_ALLGATHER,
    TUTTI_CALL_GATHER,
    TUTTI_CALL_SCATTER,
    TUTTI_CALL_REDUCESCATTER,
    TUTTI_CALL_ALLTOALL,
    TUTTI_CALL_SEND,
    TUTTI_CALL_RECEIVE,
    TUTTI_CALL_BARRIER,
    TUTTI_CALL_ALLGATHERV,
    TUTTI_CALL_GATHERV,
    TUTTI_CALL_SCATTERV,
    TUTTI_CALL_REDUCESCATTERV,
    TUTTI_CALL_ALLTOALLV,
    TUTTI_CALL_CUSTOM
};

/* Any call, with the parameters of its function. Fields that it has no use for are ignored. */
struct tutti_arguments {
    size_t struct_size; /* sizeof(struct tutti_arguments) */
    enum tutti_call_kind kind;
    enum tutti_type type;
    enum tutti_op op;
    int root; /* or the peer, or the number of a custom collective */
    const void *send;
    void *receive;
    size_t count;
    /* A function's `counts` and `offsets` are the second pair, except for tutti_scatterv. */
    const size_t *send_counts, *send_offsets, *receive_counts, *receive_offsets;
    void *stream;
};

struct tutti_request;

/* Does what the function for that kind of call does. */
TUTTI_API enum tutti_result tutti_run(struct tutti_comm *comm,
                                      const struct tutti_arguments *arguments);
/* Starts the call, once. If that fails there is no request. */
TUTTI_API enum tutti_result tutti_start(struct tutti_comm *comm,
                                        const struct tutti_arguments *arguments,
                                        struct tutti_request **request);
/* Local. Makes a persistent request, which counts as done and can be started whenever it is. */
TUTTI_API enum tutti_result tutti_request_create(struct tutti_comm *comm,
                                                 const struct tutti_arguments *arguments,
                                                 struct tutti_request **request);
TUTTI_API enum tutti_result tutti_request_start(struct tutti_request *request);
/* Returns the call's result once it is done. A long wait sleeps. */
TUTTI_API enum tutti_result tutti_request_wait(struct tutti_request *request);
/* The same, but gives up after `seconds`, which may be 0. It then returns TUTTI_SUCCESS with
 * `*done` 0, and unless `seconds` was 0, tutti_last_error names the rank that is awaited. */
TUTTI_API enum tutti_result tutti_request_test(struct tutti_request *request, double seconds,
                                               int *done);
/* Every request needs this, before or after its communicator is destroyed. One that is in flight
 * still runs to its end. Accepts NULL. */
TUTTI_API void tutti_request_destroy(struct tutti_request *request);
/* Moves this process's requests without waiting. Returns whether any needs another call. */
TUTTI_API int tutti_progress(void);

#ifdef __cplusplus
}
#endif

#endif
