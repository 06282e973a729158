/* Running an algorithm whose collective is a list of blocks. Its program needs every block to be a
 * whole number of units (lower/blocks.h). Where that does not hold, the call goes through the
 * temporary buffer in windows, each of which has the same share of every block. */
#ifndef TUTTI_RUNTIME_EXCHANGE_LIST_H
#define TUTTI_RUNTIME_EXCHANGE_LIST_H

#include "runtime/comm/spans.h"
#include "runtime/exchange/spread.h"

/* What a communicator keeps of one such algorithm. */
struct tutti_list_runner {
    struct tutti_list_runner *next;
    const struct tutti_select_candidate *candidate;
    const struct tutti_algorithm *algorithm;
    int number;      /* of its collective, which other algorithms may share */
    int64_t divisor; /* the greatest common one of the blocks' sizes */
    bool is_matrix;  /* each block has one sender and one receiver, and no pair has two */

    /* Set when it is lowered. */
    uint32_t units;      /* of the largest block */
    uint64_t most_units; /* in the two buffers of any rank */
    bool is_padded;      /* some block's size is no whole number of units */
    struct tutti_variant variant;
    const char *transport; /* once it is bound */
};

/* The candidate has a list for this communicator's ranks. */
enum tutti_status tutti_list_runner_create(const struct tutti_select_candidate *candidate,
                                           struct tutti_list_runner **out, struct tutti_error *err);
void tutti_list_runner_destroy(struct tutti_list_runner *runner);
/* Does nothing the second time. */
enum tutti_status tutti_list_runner_lower(struct tutti_list_runner *runner,
                                          const struct tutti_comm *comm, struct tutti_error *err);

/* For a matrix. TUTTI_ERR_INPUT, with the first difference, unless this rank's counts are its. */
enum tutti_status tutti_list_runner_match_rank(const struct tutti_list_runner *runner, int rank,
                                               const struct tutti_spans *spans,
                                               struct tutti_error *err);
bool tutti_list_runner_matches(const struct tutti_list_runner *runner,
                               struct tutti_traffic traffic);
/* Whether `a` is predicted to be faster, if `scale` bytes stand for the divisor. `b` may be NULL.
 */
bool tutti_list_runner_beats(const struct tutti_list_runner *a, const struct tutti_list_runner *b,
                             uint64_t scale);

/* How the executor runs a list whose largest buffer has that size. The frames never change. */
struct tutti_method tutti_list_method(const struct tutti_comm *comm, uint64_t message_bytes);

struct tutti_list_call {
    struct tutti_list_runner *runner;
    uint64_t scale;
    /* Either these, or for an alltoallv its spans. */
    const char *send;
    char *receive;
    struct tutti_spans spans;
    struct tutti_signature signature; /* all but the count */
    void *stream;

    /* Set by tutti_list_call_prepare. */
    struct tutti_comm *comm;
    char *temporary;                   /* or NULL if it runs on the buffers themselves */
    char *results;                     /* where the present window's output lies */
    uint64_t unit_bytes, window_bytes; /* of one unit: in the whole call, and at most in a window */
    uint64_t start, end;               /* the same for the present window */
};

/* Allocates what the call needs, and on an asynchronous executor connects it. */
enum tutti_status tutti_list_call_prepare(struct tutti_list_call *call, struct tutti_comm *comm,
                                          struct tutti_error *err);
/* Call it first, and again when the operation has run or been queued, until it is `*done`. */
enum tutti_status tutti_list_call_next(struct tutti_list_call *call,
                                       struct tutti_operation *operation, bool *done,
                                       struct tutti_error *err);

#endif
