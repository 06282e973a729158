/* The calls whose operations are made as they run: a custom collective, and an alltoallv that may
 * be spread over NICs or follow a file. Such a call is one action, which gives its operations round
 * by round. In an alltoallv the actions for direct sends follow it, and it may take their place.
 *
 * On the host the decision is made when the call's turn has come, so that starting it waits for no
 * one. An asynchronous executor needs it before the launch, and so waits for the other ranks when
 * the action is opened. */
#ifndef TUTTI_RUNTIME_COMM_EXCHANGE_H
#define TUTTI_RUNTIME_COMM_EXCHANGE_H

#include "runtime/exchange/list.h"
#include "runtime/exchange/review.h"

/* What a communicator keeps for these calls. It is made by the first. */
struct tutti_exchanger {
    /* Only the thread that has the communicator changes these. */
    struct tutti_list_runner *runners;
    const struct tutti_select_candidate *listed; /* the newest candidate that they account for */
    bool knows_wiring;
    struct tutti_nics *nics; /* or NULL */

    /* These belong to the call that is being decided or run. */
    struct tutti_spread_planner *planner;
    struct tutti_review review;
    bool had_long_call, missed_long_call; /* on this rank: the last, and any since an exchange */
    bool has_spread;
    uint64_t *matrix;
    struct tutti_spread_transfer *transfers;
    size_t transfer_capacity;
    struct tutti_queue round;
};

enum tutti_exchange_stage {
    TUTTI_EXCHANGE_UNDECIDED,
    TUTTI_EXCHANGE_GATHERING, /* the rows of the matrix are on their way */
    TUTTI_EXCHANGE_DIRECT,
    TUTTI_EXCHANGE_SPREAD,
    TUTTI_EXCHANGE_LISTED
};

/* One call. It lies in its batch's scratch memory, as does all that it points to. */
struct tutti_exchange {
    struct tutti_comm *comm;
    struct tutti_scratch **scratch;
    enum tutti_exchange_stage stage;
    struct tutti_signature block; /* of a block of this call, without its count */
    struct tutti_list_call list;  /* which has the spans and the stream of any alltoallv */

    size_t direct_actions;
    struct tutti_plan transfer; /* of one of those */
    bool may_spread, has_files;
    struct tutti_list_runner **files; /* those that match this rank's counts, and then NULL */

    struct tutti_spread spread;
    int round;
    char *temporary;
};

void tutti_exchanger_destroy(struct tutti_exchanger *exchanger);

/* exchange_accept.c. `*exchange` is NULL if the alltoallv only sends directly. If it is
 * TUTTI_EXCHANGE_LISTED, it needs no direct sends. This queues nothing. */
struct tutti_composition;
enum tutti_status tutti_exchange_for_alltoallv(const struct tutti_composition *whole,
                                               struct tutti_exchange **exchange);
/* Call it before that, and before any block is queued. */
enum tutti_status tutti_comm_find_nics(struct tutti_comm *comm, struct tutti_error *err);
/* Whether tutti_exchange_for_alltoallv is sure to give NULL. */
bool tutti_comm_only_sends_directly(const struct tutti_comm *comm);
/* Checks a custom collective, and queues its actions. */
enum tutti_status tutti_comm_accept_custom(struct tutti_comm *comm,
                                           const struct tutti_arguments *arguments,
                                           struct tutti_error *err);

/* exchange.c. After the call's record, as any action is opened. */
enum tutti_status tutti_exchange_open(struct tutti_exchange *exchange, struct tutti_error *err);
/* For an asynchronous executor: whether that might wait or allocate, if so many others come first.
 */
bool tutti_exchange_may_wait(const struct tutti_exchange *exchange, size_t earlier);
/* For the action at `*at`. Gives its next round, whose operations run at once. When none is left it
 * gives NULL, and moves `*at` to the next action that must run. */
enum tutti_status tutti_exchange_next(struct tutti_queue *queue, size_t *at,
                                      struct tutti_queue **round, struct tutti_error *err);

/* exchange_matrix.c. The first decides, unless that takes the matrix: the stage is then
 * TUTTI_EXCHANGE_GATHERING, and this rank's row is ready. The second decides once all rows are. */
enum tutti_status tutti_exchange_begin(struct tutti_exchange *exchange, struct tutti_error *err);
enum tutti_status tutti_exchange_decide(struct tutti_exchange *exchange, struct tutti_error *err);

/* A row has the bytes for each rank, and then a word of flags. */
static inline size_t tutti_matrix_row_words(const struct tutti_comm *comm)
{
    return (size_t)comm->control->ranks + 1;
}

#endif
