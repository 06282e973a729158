/* The log of NCCL or RCCL under NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,COLL. A communicator's
 * members are known only once the lines of all ranks have been read, from one file or many. */
#ifndef TUTTI_SYNTH_WORKLOAD_NCCL_LOG_H
#define TUTTI_SYNTH_WORKLOAD_NCCL_LOG_H

#include "support/json.h"
#include "synth/workload/workload.h"

/* One GPU of one process. */
struct tutti_logged_gpu {
    char host[128];
    int index; /* on its host */
    int rank;  /* of the machine, or TUTTI_NONE */
    /* A call's `group` is its handle, and its root a rank of the communicator. */
    struct tutti_recording recording;
};

/* One GPU's end of a communicator. */
struct tutti_logged_handle {
    int gpu;
    int rank, rank_count;  /* the rank is TUTTI_NONE without the line of its creation */
    uint64_t communicator; /* the same for all its handles, or 0 where the log does not tell */
    int split_count;
};

/* All zero is empty. */
struct tutti_nccl_log {
    struct tutti_logged_gpu *gpus;
    struct tutti_logged_handle *handles;
    size_t gpu_count, gpu_capacity, handle_count, handle_capacity;
    json_t *numbers; /* of the GPUs and the handles, by the texts that name them */
    int64_t omitted[TUTTI_OMITTED_WITHOUT_GROUP + 1];
};

bool tutti_nccl_log_is_one(const char *text, size_t length);
enum tutti_status tutti_nccl_log_read(struct tutti_nccl_log *log, const char *text, size_t length,
                                      struct tutti_error *err);
/* Places the GPUs on the machine, and adds their calls to the workload. */
enum tutti_status tutti_nccl_log_finish(struct tutti_nccl_log *log, struct tutti_workload *workload,
                                        struct tutti_error *err);
void tutti_nccl_log_clear(struct tutti_nccl_log *log);

#endif
