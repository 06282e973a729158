/* What the files of libtutti-nccl share: its communicator, its errors and its groups. */
#ifndef TUTTI_RUNTIME_NCCL_FRONT_H
#define TUTTI_RUNTIME_NCCL_FRONT_H

#include <pthread.h>
#include <sys/queue.h>

#include "runtime/comm/comm.h"
#include "runtime/nccl/api.h"

/* Gives a function the second name that NCCL's profiling interface has for it. */
#define NCCL_PROFILED(name) \
    extern __typeof__(name) p##name __attribute__((alias(#name), visibility("default")))

#define NCCL_TRY(call)                    \
    do {                                  \
        ncclResult_t try_result = (call); \
        if (try_result != ncclSuccess)    \
            return try_result;            \
    } while (0)

/* An operator from ncclRedOpCreatePreMulSum, as each of the two libraries knows it. */
struct tutti_nccl_op {
    bool exists;
    enum tutti_op ours; /* or TUTTI_SUM, for a type that only the real library has */
    ncclRedOp_t theirs;
};

struct tutti_nccl_registration {
    LIST_ENTRY(tutti_nccl_registration) link;
};

struct ncclComm {
    uint64_t magic;
    int rank, ranks;
    int device;
    bool on_host; /* there is no GPU, so buffers can only be the host's */
    struct tutti_comm *comm;

    /* ncclInProgress until it has been made, then how that went. Other threads may poll or abort.
     */
    _Atomic ncclResult_t state;
    atomic_int users;           /* calls and open groups, which an abort waits for */
    atomic_bool abandoned;      /* set by both an abort and the making; the second destroys it */
    struct tutti_error failure; /* why it could not be made */
    bool finalized;
    ncclComm_t next_in_group;
    bool in_group;

    const struct tutti_real_nccl *real; /* NULL unless calls may be handed over */
    ncclComm_t twin;                    /* the real library's, of the same ranks */
    unsigned handed_kinds;              /* a bit for each collective, and for TUTTI_TRANSFER */

    struct tutti_nccl_op *ops; /* operator ncclNumOps + i is the i-th */
    size_t op_capacity;
    pthread_mutex_t lock; /* for the registrations, which an allocator's hook may make */
    LIST_HEAD(, tutti_nccl_registration) registrations;
};

#define TUTTI_NCCL_MAGIC UINT64_C(0x6c63636e69747574)

/* Errors. These note "CALL: MESSAGE" for ncclGetLastError, and return the result. */

void tutti_nccl_note(const char *call, const char *format, ...) TUTTI_PRINTF(2);
#define tutti_nccl_fail(result, ...) (tutti_nccl_note(__VA_ARGS__), (result))
/* With the message of libtutti's last error on this thread. */
ncclResult_t tutti_nccl_result(const char *call, enum tutti_result result);
ncclResult_t tutti_nccl_translate(enum tutti_result result);
/* For any of NCCL's structs that begin with a size and a magic number. Accepts NULL. */
ncclResult_t tutti_nccl_check_struct(const char *call, const void *versioned, size_t least_bytes,
                                     const char *initializer);

/* Communicators */

/* Whether it is one of ours. */
ncclResult_t tutti_nccl_check(const char *call, ncclComm_t comm);
/* Also waits until it has been made. On success, an abort waits for tutti_nccl_leave. */
ncclResult_t tutti_nccl_enter(const char *call, ncclComm_t comm);

static inline ncclResult_t tutti_nccl_leave(ncclComm_t comm, ncclResult_t result)
{
    comm->users--;
    return result;
}

/* Frees it and all that it holds. */
ncclResult_t tutti_nccl_free(ncclComm_t comm, bool aborting);

/* The making of a communicator, from an id or by splitting, which waits for the other ranks. */
struct tutti_nccl_birth {
    struct tutti_nccl_birth *next;
    const char *call;
    ncclComm_t comm, *handle;
    struct tutti_unique_id id;
    int max_blocks; /* or 0 */
    ncclComm_t parent;
    int color, key;
    pthread_t thread;
    bool has_thread;
};

/* Runs them side by side, those of one parent in order, and frees the list. */
ncclResult_t tutti_nccl_births_run(struct tutti_nccl_birth *births);

/* Groups */

void tutti_nccl_group_start(void);
ncclResult_t tutti_nccl_group_end(void);
bool tutti_nccl_in_group(void);
/* Runs the birth now, or when this thread's group ends. */
ncclResult_t tutti_nccl_group_add_birth(struct tutti_nccl_birth *birth);
/* Before a call on a communicator that has been entered. `handed` is for the real library. */
ncclResult_t tutti_nccl_group_join(ncclComm_t comm, bool handed);
/* After any call that a group may hold: the group fails as a whole if one did. */
ncclResult_t tutti_nccl_group_note(ncclResult_t result);
/* Whether this thread's group has yet to make it, or to split it. */
bool tutti_nccl_group_awaits(ncclComm_t comm);
/* For a communicator that this thread ends while its group is open. */
void tutti_nccl_group_withdraw(ncclComm_t comm);

/* NULL, after noting the error, unless the communicator has it. */
struct tutti_nccl_op *tutti_nccl_op_find(const char *call, ncclComm_t comm, ncclRedOp_t op);

static inline bool tutti_nccl_is_float8(ncclDataType_t type)
{
    return type == ncclFloat8e4m3 || type == ncclFloat8e5m2;
}

/* Counts a call for the report at exit. */
void tutti_nccl_report_add(int kind, const char *algorithm, uint64_t bytes);

#endif
