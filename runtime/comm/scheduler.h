/* A communicator's requests in flight. scheduler.c starts their actions as earlier ones end,
 * waiting.c has the threads that wait or make progress, and request.c the public functions. */
#ifndef TUTTI_RUNTIME_COMM_SCHEDULER_H
#define TUTTI_RUNTIME_COMM_SCHEDULER_H

#include <pthread.h>
#include <sys/queue.h>

#include "runtime/comm/comm.h"

/* How far a wait has got since anything moved. Start from zeros. */
struct tutti_pause {
    uint32_t spins;
    bool sleeps;
    int64_t since_ns;
};

/* The scheduler's lock guards it, except that the result may be read once `done` is set. */
struct tutti_request {
    struct tutti_scheduler *scheduler;
    /* In the scheduler's `collectives`, then its `transfers`, and once destroyed its `spare`. */
    TAILQ_ENTRY(tutti_request) link;
    bool in_collectives;
    bool abandoned; /* it was destroyed while in flight */
    struct tutti_batch batch;
    size_t next; /* among the batch's collectives, the next to run */
    /* The actions that are running, which may be a round of an exchange. */
    const struct tutti_action *running;
    size_t running_count;
    size_t unfinished; /* its operations in flight */
    struct tutti_pause pause;
    struct tutti_arguments *persistent; /* followed by copies of its arrays; or NULL */

    atomic_bool done;
    enum tutti_status status;
    struct tutti_error error;
};

TAILQ_HEAD(tutti_request_list, tutti_request);

/* It outlives its communicator for as long as the application holds any request. */
struct tutti_scheduler {
    pthread_mutex_t lock;
    atomic_int contenders;   /* threads that wait for the lock */
    atomic_int waiters;      /* threads that wait for a request, and so make progress */
    struct tutti_comm *comm; /* NULL once that is destroyed */
    size_t held;             /* requests that the application has yet to destroy */

    /* The first of `collectives` is running, and so are all of `transfers`. */
    struct tutti_request_list collectives, transfers, spare;
    /* Sends to this rank itself that have no receive yet, or else receives that have no send. */
    struct tutti_started *first_unpaired, *last_unpaired;
    struct tutti_wait stall;       /* of the running collective */
    struct tutti_request blocking; /* for a blocking call, or a group */

    bool has_thread, closing;
    pthread_t thread;
    pthread_cond_t needed; /* wakes the thread */
    struct tutti_pause thread_pause;
    bool listed; /* among those that tutti_progress moves */
    LIST_ENTRY(tutti_scheduler) link;
};

enum tutti_status tutti_scheduler_create(struct tutti_comm *comm, struct tutti_error *err);
/* Ends all requests, as tutti_comm_destroy says. Accepts NULL. */
void tutti_scheduler_close(struct tutti_scheduler *scheduler);

/* Runs the communicator's batch beside its requests, and empties it. The other two do the same in
 * two halves, between which it moves as any request does. */
enum tutti_status tutti_scheduler_run(struct tutti_comm *comm, struct tutti_error *err);
void tutti_scheduler_begin_blocking(struct tutti_comm *comm);
enum tutti_status tutti_scheduler_end_blocking(struct tutti_comm *comm, struct tutti_error *err);

static inline void tutti_scheduler_lock(struct tutti_scheduler *scheduler)
{
    if (pthread_mutex_trylock(&scheduler->lock) == 0)
        return;
    atomic_fetch_add(&scheduler->contenders, 1);
    pthread_mutex_lock(&scheduler->lock);
    atomic_fetch_sub(&scheduler->contenders, 1);
}

static inline void tutti_scheduler_unlock(struct tutti_scheduler *scheduler)
{
    pthread_mutex_unlock(&scheduler->lock);
}

static inline bool tutti_request_is_done(const struct tutti_request *request)
{
    /* Pairs with the store that follows the result, and the last use of the buffers. */
    return atomic_load_explicit(&request->done, memory_order_acquire);
}

/* waiting.c. Makes sure that requests move while nobody waits for them, with a thread or else
 * through tutti_progress. Call it without the lock, before any is left in flight. */
enum tutti_status tutti_scheduler_attend(struct tutti_scheduler *scheduler,
                                         struct tutti_error *err);
/* Undoes that, without the lock. */
void tutti_scheduler_leave(struct tutti_scheduler *scheduler);
/* Moves requests a little, unless another thread is doing so. */
void tutti_scheduler_poll(struct tutti_scheduler *scheduler);

/* All the rest need the lock. */

/* Tells the other threads whether there are requests in flight, after a change. */
void tutti_scheduler_publish(struct tutti_scheduler *scheduler);
/* Gives a request that has just been submitted its first advance, here or on the thread. */
void tutti_scheduler_kick(struct tutti_scheduler *scheduler, struct tutti_request *request);
/* Returns once it is done, or tutti_clock_ns has passed the deadline. It drops the lock meanwhile.
 * With TUTTI_NEVER, TUTTI_TIMEOUT applies to transfers too. */
void tutti_scheduler_wait(struct tutti_request *request, int64_t deadline_ns);

/* scheduler.c */

static inline bool tutti_scheduler_is_busy(const struct tutti_scheduler *scheduler)
{
    return !TAILQ_EMPTY(&scheduler->collectives) || !TAILQ_EMPTY(&scheduler->transfers);
}

/* Moves the communicator's batch into the request, which is then in flight or done. */
void tutti_scheduler_submit(struct tutti_scheduler *scheduler, struct tutti_request *request);
/* Does a bounded amount of work, and returns whether anything moved. */
bool tutti_scheduler_advance(struct tutti_scheduler *scheduler);
/* An operation that the request waits for, which may be an earlier request's; or NULL if it waits
 * only for this rank itself. */
const struct tutti_started *tutti_request_awaited(const struct tutti_request *request);
int tutti_request_awaited_peer(const struct tutti_request *request);
/* Stops the executor, and ends every request with that result. */
void tutti_scheduler_end_all(struct tutti_scheduler *scheduler, enum tutti_status status,
                             const struct tutti_error *error);
/* Keeps a request that is done and destroyed for another call. */
void tutti_scheduler_recycle(struct tutti_scheduler *scheduler, struct tutti_request *request);

#endif
