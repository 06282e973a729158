/* A communicator's control plane: the out-of-band messages between its endpoints, and the reports
 * of their failures. runtime/bootstrap creates it. Each endpoint has a thread that serves its
 * sockets, so a peer gets answers whatever the application is doing. Every function may be called
 * from any thread. */
#ifndef TUTTI_RUNTIME_CONTROL_CONTROL_H
#define TUTTI_RUNTIME_CONTROL_CONTROL_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "ir/topology.h"
#include "runtime/operation.h"
#include "runtime/settings.h"
#include "runtime/socket/address.h"

#define TUTTI_MAX_ENDPOINTS (1 << 16)
#define TUTTI_MAX_MESSAGE_BYTES ((size_t)64 << 20)

/* The part that others may read. */
struct tutti_control {
    int endpoint, endpoints;
    int ranks;           /* the endpoints from here up are agents */
    int origin;          /* this endpoint's number before any split */
    bool oversubscribed; /* it must share its cores with others */
    int cores;           /* that all endpoints may run on together, if they are on one machine */
    struct tutti_address address;          /* where it listens */
    const struct tutti_settings *settings; /* a copy of its own */
    atomic_int latch;                      /* the first failure, an enum tutti_status */
};

/* Collective over the parent's endpoints; a negative color gives NULL. The new plane depends on its
 * parent in nothing. `members` has room for the parent's endpoints and gets, by new endpoint, the
 * number in the parent; it may be NULL. Agents stay agents, after the ranks of their color. */
enum tutti_status tutti_control_split(struct tutti_control *parent, int color, int key,
                                      const struct tutti_settings *settings, int *members,
                                      struct tutti_control **out, struct tutti_error *err);
/* Collective over the `members`, which are ranks of the parent, this one among them. The others
 * may be dead, and the parent may have failed. */
enum tutti_status tutti_control_shrink(struct tutti_control *parent, const int *members, int count,
                                       struct tutti_control **out, struct tutti_error *err);
/* Not collective. It sends the peers a close message, so that only those that still wait for this
 * endpoint fail. */
void tutti_control_destroy(struct tutti_control *control);

/* Messages. Those with one sender, receiver and tag arrive in order. Tags from 2^63 up are
 * reserved. An error in any of these also fails the communicator. */

/* Never waits. The peer may be this endpoint. */
enum tutti_status tutti_control_send(struct tutti_control *control, int peer, uint64_t tag,
                                     const void *data, size_t bytes, struct tutti_error *err);
/* A message of any other length is a mismatch. */
enum tutti_status tutti_control_receive(struct tutti_control *control, int peer, uint64_t tag,
                                        void *data, size_t bytes, struct tutti_error *err);
/* Never waits. False when nothing has come, or after a failure. */
bool tutti_control_try_receive(struct tutti_control *control, int peer, uint64_t tag, void *data,
                               size_t bytes);
/* Sleeps for that long, or until a message has come since the last call of this. */
void tutti_control_await_message(struct tutti_control *control, int64_t ns);

/* Collective, over all endpoints. `mine` may lie at its place in `all`. */
enum tutti_status tutti_control_allgather(struct tutti_control *control, const void *mine,
                                          void *all, size_t bytes, struct tutti_error *err);
enum tutti_status tutti_control_broadcast(struct tutti_control *control, int root, void *data,
                                          size_t bytes, struct tutti_error *err);
enum tutti_status tutti_control_barrier(struct tutti_control *control, struct tutti_error *err);
/* Collective over the `members` alone, or with NULL the first `count` endpoints, and after a
 * failure too. Each has put its own part in `all`. An error here does not fail the
 * communicator. It waits for at most `timeout_ns`, unless that is 0. */
enum tutti_status tutti_control_allgather_survivors(struct tutti_control *control,
                                                    const int *members, int count, void *all,
                                                    size_t bytes, int64_t timeout_ns,
                                                    struct tutti_error *err);

/* Failures. A communicator's first failure is latched: it is recorded for good, later ones are
 * ignored, and it is sent to every endpoint. */

/* As in struct tutti_failure. It travels between endpoints as it lies. */
struct tutti_fault {
    int32_t kind; /* an enum tutti_fault_kind */
    int32_t rank, peer;
    char device[64], peer_device[64];
};

/* TUTTI_NONE gives a fault of no known cause. */
static inline struct tutti_fault tutti_fault_of_rank(int rank)
{
    return (struct tutti_fault){.kind = rank == TUTTI_NONE ? TUTTI_FAULT_UNKNOWN : TUTTI_FAULT_RANK,
                                .rank = rank,
                                .peer = TUTTI_NONE};
}

static inline struct tutti_fault tutti_fault_of_pair(int rank, int peer)
{
    return peer == TUTTI_NONE
               ? tutti_fault_of_rank(TUTTI_NONE)
               : (struct tutti_fault){.kind = TUTTI_FAULT_PAIR, .rank = rank, .peer = peer};
}

static inline bool tutti_control_failed(const struct tutti_control *control)
{
    return atomic_load_explicit(&control->latch, memory_order_relaxed) != TUTTI_OK;
}

/* The latched status, and its message. */
enum tutti_status tutti_control_status(struct tutti_control *control, struct tutti_error *err);
/* All zeros before a failure. */
struct tutti_fault tutti_control_fault(struct tutti_control *control);
/* Latches, and returns whatever status is then latched. Peers read TUTTI_ERR_PEER and "rank N
 * failed: MESSAGE", except that a mismatch, a timeout or a peer's failure reaches them as it is. */
enum tutti_status tutti_control_fail(struct tutti_control *control, enum tutti_status status,
                                     const char *format, ...) TUTTI_PRINTF(3);
/* The same, where the fault is known to lie elsewhere than in this endpoint. */
enum tutti_status tutti_control_blame(struct tutti_control *control, struct tutti_fault fault,
                                      enum tutti_status status, const char *format, ...)
    TUTTI_PRINTF(4);
/* Latches `status` and `cause` unless the status is TUTTI_OK, and then gives what is latched. */
static inline enum tutti_status tutti_control_latch(struct tutti_control *control,
                                                    enum tutti_status status,
                                                    const struct tutti_error *cause,
                                                    struct tutti_error *err)
{
    if (status == TUTTI_OK)
        return TUTTI_OK;
    tutti_control_fail(control, status, "%s", cause->message);
    enum tutti_status latched = tutti_control_status(control, err);
    return latched != TUTTI_OK ? latched : status;
}

/* From now on, no other endpoint is told of a failure here. */
void tutti_control_keep_failure_local(struct tutti_control *control);
/* For what may be only a symptom, such as a broken connection: becomes TUTTI_ERR_PEER in a moment,
 * unless the cause has been latched by then. */
void tutti_control_suspect(struct tutti_control *control, struct tutti_fault fault,
                           const char *format, ...) TUTTI_PRINTF(3);
/* From now on a failure also stores 1 in `*flag`, which a GPU may watch. NULL ends that. */
void tutti_control_mirror_failure(struct tutti_control *control, volatile uint32_t *flag);

/* A word that is set to 1 before a failure is recorded, and so before any call can return it. */
struct tutti_failure_flag {
    _Atomic uint32_t *word;
    LIST_ENTRY(tutti_failure_flag) node;
};

void tutti_control_add_failure_flag(struct tutti_control *control, struct tutti_failure_flag *flag);
void tutti_control_remove_failure_flag(struct tutti_control *control,
                                       struct tutti_failure_flag *flag);

/* Records a collective's signature. Call it before anything waits for the collective, connecting
 * included, and even if it is empty. Stalled endpoints compare their records, so a mismatch is
 * reported even if no frame ever arrives. It costs a few stores. Only one thread may call it at a
 * time. */
void tutti_control_record_call(struct tutti_control *control,
                               const struct tutti_signature *signature);

/* For a frame whose signature is not ours. Latches a mismatch that names the first call in which
 * the two differ, for which it asks the peer. */
void tutti_control_report_mismatch(struct tutti_control *control, int peer,
                                   const struct tutti_signature *mine,
                                   const struct tutti_signature *theirs);

/* One thread's wait. Start from zeros. */
struct tutti_wait {
    int64_t since_ns;    /* the first check since there was progress, by tutti_clock_ns */
    int64_t deadline_ns; /* once published; this and the next are by tutti_running_ns */
    int64_t missed_ns;   /* when `missed_peer` was first seen to have left */
    int missed_peer;
    uint32_t rounds;     /* for tutti_connections_wait */
    bool awaits_several; /* for the same: the caller has work as soon as one of several connections
                            moves */
    bool published;
};

/* For a wait that has nothing to do: call it at least every few tens of milliseconds, with the
 * endpoint waited for or TUTTI_NONE. Returns the latched status. It latches a failure when the
 * peer has left or TUTTI_TIMEOUT has passed, after following the waits to the rank at fault. */
enum tutti_status tutti_wait_check(struct tutti_control *control, struct tutti_wait *wait, int peer,
                                   struct tutti_error *err);
void tutti_wait_withdraw(struct tutti_control *control);
/* For later waits on this endpoint, in place of TUTTI_TIMEOUT. */
void tutti_control_set_timeout(struct tutti_control *control, int64_t timeout_ns);
/* Begins to open a socket to the peer, if there is none, for tutti_control_has_left. */
void tutti_control_watch_peer(struct tutti_control *control, int peer);

/* After any progress, and so at the end. */
static inline void tutti_wait_reset(struct tutti_control *control, struct tutti_wait *wait)
{
    if (wait->published)
        tutti_wait_withdraw(control);
    *wait = (struct tutti_wait){0};
}

/* True once the peer has destroyed its communicator or died; an agent serves until then. This is
 * known only for peers that this endpoint has a socket to. */
bool tutti_control_has_left(struct tutti_control *control, int peer);

#endif
