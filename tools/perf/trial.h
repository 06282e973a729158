/* Timing and checking one call on every rank of a job. */
#ifndef TUTTI_TOOLS_PERF_TRIAL_H
#define TUTTI_TOOLS_PERF_TRIAL_H

#include "ir/collective.h"
#include "tools/job/job.h"

struct tutti_trial {
    enum tutti_call_kind kind;
    enum tutti_collective collective; /* whose buffers have the same shapes */
    enum tutti_type type;
    enum tutti_op op;
    int root;
    size_t count; /* elements in a block, or in the largest */
    int skew;     /* the percentage by which the smallest block of a call with counts is smaller */
    bool in_place;
    /* An alltoallv's matrix or a custom collective, which run only out of place; or NULL. A block
     * then has `count` elements for each `list_unit` bytes of its size. */
    const struct tutti_block_list *list;
    int64_t list_unit;
    int warmups, iterations, checks;
    /* If not 0, each call is started, and waited for after a sleep of this long, which is not
     * timed. */
    double overlap_s;
};

/* The size of its largest buffer. */
size_t tutti_trial_bytes(const struct tutti_trial *trial, int ranks);

/* The same on every rank. */
struct tutti_outcome {
    double time_us; /* of one call, on the slowest rank */
    uint64_t wrong; /* elements on all ranks, counting any that should have been left alone */
};

/* A member's buffers. */
struct tutti_bench {
    struct tutti_member *member;
    void *buffers[2]; /* on the device */
    void
        *mirrors[2]; /* where the host fills and checks them; on the host, the buffers themselves */
    struct tutti_outcome *outcomes; /* by rank */
    size_t *counts, *offsets;       /* by rank, in a buffer with a block for each */
    size_t *receive_counts;         /* where a matrix makes those differ */
    uint64_t iteration;
};

/* For messages of up to that size. Both are collective; close it even after a failure. */
enum tutti_status tutti_bench_open(struct tutti_bench *bench, struct tutti_member *member,
                                   size_t message_bytes, struct tutti_error *err);
void tutti_bench_close(struct tutti_bench *bench);

enum tutti_status tutti_trial_run(struct tutti_bench *bench, const struct tutti_trial *trial,
                                  struct tutti_outcome *outcome, struct tutti_error *err);

#endif
