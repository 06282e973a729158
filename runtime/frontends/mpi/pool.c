#include "runtime/frontends/mpi/pool.h"

#include <pthread.h>
#include <sched.h>

#include "ir/topology.h"
#include "runtime/frontends/mpi/gpu.h"
#include "support/random.h"

/* The slots never move, so an MPI communicator can safely look at one that it no longer owns. */
static struct tutti_pooled_comm pool[TUTTI_POOL_COMMS];
/* The lock guards each slot's `group`, `number` and `claimed_at`, and the two variables below. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t claims, failed_group;

static bool swap_owner(struct tutti_pooled_comm *pooled, uintptr_t from, uintptr_t to)
{
    return atomic_compare_exchange_strong(&pooled->owner, &from, to);
}

/* Waits for a vote on this slot to end. That is soon, since a vote on one that has an owner starts
 * only after all ranks have arrived. */
static bool swap_after_vote(struct tutti_pooled_comm *pooled, uintptr_t from, uintptr_t to)
{
    for (uintptr_t seen = from; !atomic_compare_exchange_strong(&pooled->owner, &seen, to);
         seen = from) {
        if (seen != (from | TUTTI_POOL_IN_VOTE))
            return false;
        sched_yield();
    }
    return true;
}

bool tutti_pool_lock_among_threads(struct tutti_mpi_comm *comm)
{
    return swap_after_vote(comm->pooled, (uintptr_t)comm, (uintptr_t)comm | TUTTI_POOL_ENTERED);
}

struct tutti_pooled_comm *tutti_pool_enter(struct tutti_mpi_comm *comm)
{
    if (!tutti_pool_lock(comm))
        return comm->pooled = NULL;
    comm->pooled->uses++;
    return comm->pooled;
}

void tutti_pool_release(struct tutti_mpi_comm *comm)
{
    if (comm->pooled)
        swap_after_vote(comm->pooled, (uintptr_t)comm, 0);
}

static void free_slot(struct tutti_pooled_comm *pooled)
{
    tutti_pooled_comm_close(pooled);
    pthread_mutex_lock(&lock);
    pooled->group = 0;
    atomic_store(&pooled->owner, 0);
    pthread_mutex_unlock(&lock);
}

void tutti_pool_discard(struct tutti_mpi_comm *comm)
{
    if (comm->pooled)
        free_slot(comm->pooled);
    comm->pooled = NULL;
}

void tutti_pool_hand_over(struct tutti_mpi_comm *comm)
{
    tutti_pool_discard(comm);
    comm->is_handed_over = true;
    pthread_mutex_lock(&lock);
    failed_group = comm->group;
    pthread_mutex_unlock(&lock);
}

void tutti_pool_destroy_all(void)
{
    for (struct tutti_pooled_comm *pooled = pool; pooled < pool + TUTTI_POOL_COMMS; pooled++)
        free_slot(pooled);
}

enum {
    HAS_GPUS = 1,
    HAS_FAILED = 2,       /* these members could not be served before */
    HAS_NO_SLOT = 4,      /* for a new pooled communicator */
    HAS_SKIPPED_SOME = 8, /* in this round of voting, since they have an owner */
    FIRST_IS_OWNED = 16,  /* and the following bits for the group's other pooled communicators */
};

/* What the ranks OR together. A pooled communicator can get a new owner only if its history is the
 * same on all ranks, which shows that none is still in a call of the old owner's. */
struct ballot {
    uint64_t flags;
    struct tutti_mpi_vote histories[TUTTI_POOL_COMMS_PER_GROUP];
};

struct vote {
    struct ballot ballot;
    struct tutti_pooled_comm *offered[TUTTI_POOL_COMMS_PER_GROUP]; /* marked TUTTI_POOL_IN_VOTE */
};

static bool is_held(struct tutti_pooled_comm *pooled)
{
    return atomic_load(&pooled->flights) || atomic_load(&pooled->pins);
}

/* A free slot, or else the one without an owner that was claimed longest ago. The caller holds the
 * lock. */
static struct tutti_pooled_comm *find_slot(const struct tutti_mpi_comm *comm)
{
    struct tutti_pooled_comm *oldest = NULL;
    for (struct tutti_pooled_comm *pooled = pool; pooled < pool + TUTTI_POOL_COMMS; pooled++) {
        if (!pooled->group)
            return pooled;
        if (atomic_load(&pooled->owner) == 0 && !is_held(pooled) &&
            (!oldest || pooled->claimed_at < oldest->claimed_at))
            oldest = pooled;
    }
    return comm->calls >= TUTTI_POOL_BUSY_CALLS ? oldest : NULL;
}

static void offer(struct vote *vote, struct tutti_pooled_comm *pooled, bool may_delay_owner)
{
    struct ballot *ballot = &vote->ballot;
    uintptr_t owner = atomic_load(&pooled->owner);
    bool holds_requests = is_held(pooled);
    if (owner || holds_requests)
        ballot->flags |= FIRST_IS_OWNED << pooled->number;
    if (holds_requests || owner & (TUTTI_POOL_ENTERED | TUTTI_POOL_IN_VOTE) ||
        vote->offered[pooled->number])
        return;
    if (owner && !may_delay_owner) {
        ballot->flags |= HAS_SKIPPED_SOME;
    } else if (swap_owner(pooled, owner, owner | TUTTI_POOL_IN_VOTE)) {
        vote->offered[pooled->number] = pooled;
        uint64_t history = tutti_hash_add(tutti_hash_add(pooled->id, pooled->uses),
                                          tutti_comm_history(pooled->comm));
        if (!tutti_comm_has_failed(pooled->comm))
            ballot->histories[pooled->number] = tutti_mpi_vote_for(history | 1);
    }
}

static void take_vote(const struct tutti_mpi_comm *comm, bool may_delay_owners, struct vote *vote)
{
    *vote = (struct vote){.ballot.flags = tutti_mpi_gpu_is_present() ? HAS_GPUS : 0};
    for (int number = 0; number < TUTTI_POOL_COMMS_PER_GROUP; number++)
        vote->ballot.histories[number] = tutti_mpi_vote_for(0);
    pthread_mutex_lock(&lock);
    vote->ballot.flags |=
        (comm->group == failed_group ? HAS_FAILED : 0) | (find_slot(comm) ? 0 : HAS_NO_SLOT);
    for (struct tutti_pooled_comm *pooled = pool; pooled < pool + TUTTI_POOL_COMMS; pooled++)
        if (pooled->group == comm->group)
            offer(vote, pooled, may_delay_owners);
    pthread_mutex_unlock(&lock);
    tutti_mpi_comm_combine(comm, &vote->ballot, sizeof vote->ballot);
}

/* Prefers the highest number, so that the earliest owners keep their pooled communicators. */
static int find_usable(const struct ballot *ballot, bool may_be_owned)
{
    for (int number = TUTTI_POOL_COMMS_PER_GROUP - 1; number >= 0; number--)
        if (ballot->histories[number].ones &&
            tutti_mpi_vote_is_unanimous(ballot->histories[number]) &&
            (may_be_owned || !(ballot->flags & FIRST_IS_OWNED << number)))
            return number;
    return TUTTI_NONE;
}

static int find_unused_number(const struct ballot *ballot)
{
    for (int number = 0; number < TUTTI_POOL_COMMS_PER_GROUP && !(ballot->flags & HAS_NO_SLOT);
         number++)
        if (!(ballot->flags & FIRST_IS_OWNED << number))
            return number;
    return TUTTI_NONE;
}

/* Unmarks all that were offered but the chosen one, which it returns. That is NULL for TUTTI_NONE.
 */
static struct tutti_pooled_comm *end_vote(const struct vote *vote, int chosen)
{
    for (int number = 0; number < TUTTI_POOL_COMMS_PER_GROUP; number++)
        if (vote->offered[number] && number != chosen)
            atomic_fetch_and(&vote->offered[number]->owner, ~(uintptr_t)TUTTI_POOL_IN_VOTE);
    return chosen == TUTTI_NONE ? NULL : vote->offered[chosen];
}

/* Makes `comm` the owner of `pooled`, or with NULL of a new slot, and enters it. */
static struct tutti_pooled_comm *occupy(struct tutti_mpi_comm *comm,
                                        struct tutti_pooled_comm *pooled, int number)
{
    pthread_mutex_lock(&lock);
    comm->pooled = pooled = pooled ? pooled : find_slot(comm);
    if (pooled) {
        atomic_store(&pooled->owner, (uintptr_t)comm | TUTTI_POOL_ENTERED);
        pooled->group = comm->group;
        pooled->number = number;
        pooled->claimed_at = ++claims;
    }
    pthread_mutex_unlock(&lock);
    return pooled;
}

/* If this rank already has a pooled communicator with this number, then other ranks have evicted
 * theirs, or it has failed. It is replaced. */
static struct tutti_pooled_comm *create(struct tutti_mpi_comm *comm, const struct vote *vote,
                                        int number)
{
    struct tutti_pooled_comm *pooled = occupy(comm, end_vote(vote, number), number);
    if (pooled)
        tutti_pooled_comm_close(pooled);
    if (!tutti_pooled_comm_open(pooled, comm))
        tutti_pool_hand_over(comm);
    return comm->pooled;
}

/* With threads, the first round of voting leaves owned slots alone. It may have to wait for a late
 * rank, and that rank may be waiting for the owner to make a call. After it, all ranks have
 * arrived. */
static void decide(struct tutti_mpi_comm *comm, struct vote *vote)
{
    int level;
    PMPI_Query_thread(&level);
    comm->has_threads = level == MPI_THREAD_MULTIPLE;
    take_vote(comm, !comm->has_threads, vote);
    if (vote->ballot.flags & HAS_SKIPPED_SOME && find_usable(&vote->ballot, false) == TUTTI_NONE) {
        end_vote(vote, TUTTI_NONE);
        take_vote(comm, true, vote);
    }
}

struct tutti_pooled_comm *tutti_pool_claim(struct tutti_mpi_comm *comm, bool is_busy)
{
    comm->is_handed_over = !tutti_mpi_comm_identify(comm);
    if (comm->is_handed_over || comm->calls < comm->next_claim)
        return NULL;
    struct vote vote;
    const struct ballot *ballot = &vote.ballot;
    decide(comm, &vote);
    comm->has_gpus = ballot->flags & HAS_GPUS;
    int unused = ballot->flags & HAS_FAILED ? TUTTI_NONE : find_unused_number(ballot);
    int usable = find_usable(ballot, false);
    if ((++comm->claims < TUTTI_POOL_BUSY_CALLS && !is_busy) || unused == TUTTI_NONE)
        usable = usable == TUTTI_NONE ? find_usable(ballot, true) : usable;
    if (usable != TUTTI_NONE)
        return occupy(comm, end_vote(&vote, usable), usable);
    if (unused != TUTTI_NONE)
        return create(comm, &vote, unused);
    end_vote(&vote, TUTTI_NONE);
    comm->next_claim = comm->calls + TUTTI_POOL_BUSY_CALLS;
    return NULL;
}
