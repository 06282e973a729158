#include "runtime/cuda/lockstep.h"

#include <pthread.h>

#include "runtime/cuda/backoff.h"

/* The application may be holding a thread back until this call returns. After this long a rank
 * launches alone, which is right too, only without the protection. */
#define PATIENCE_NS (2 * TUTTI_NS_PER_S)
/* Transfers may be meant to overlap as lockstep forbids, as in a relay round a ring. Patience for
 * them is shorter, and runs out only once. */
#define TRANSFER_PATIENCE_NS (TUTTI_NS_PER_S / 4)
#define TURN_PATIENCE_NS 200000

/* The ranks of this process that one launch involves. */
struct party {
    struct tutti_cuda *cuda;
    const struct tutti_operation *transfers; /* or NULL for a collective */
    size_t count;
    bool waits;
    bool insists; /* launching alone would deadlock */
};

static size_t member_count(const struct party *party)
{
    return party->transfers ? party->count : (size_t)party->cuda->mate_count;
}

static int member(const struct party *party, size_t i)
{
    return party->transfers ? party->transfers[i].plan.program->ports[0].peer
                            : party->cuda->mates[i];
}

static struct tutti_pace *pace_of(const struct party *party, struct tutti_shared *rank, int with)
{
    return &rank->paces[party->transfers ? 1 + with : 0];
}

/* A rank counts a collective once, and each transfer under its peer. */
static struct tutti_pace *own_pace(const struct party *party, size_t operation)
{
    return pace_of(party, party->cuda->own, party->transfers ? member(party, operation) : 0);
}

static bool is_own_thread(const struct tutti_shared *rank)
{
    return rank->thread == (uintptr_t)pthread_self();
}

/* Two ranks may group their transfers differently, so a rank waits only until its peer has begun
 * on the first of them. */
static void await_members(struct party *party, bool launched)
{
    struct tutti_cuda *cuda = party->cuda;
    struct tutti_backoff backoff = {0};
    int64_t patience_ns = party->insists     ? cuda->setup.settings->timeout_ns
                          : party->transfers ? TRANSFER_PATIENCE_NS
                                             : PATIENCE_NS;
    for (size_t i = 0; party->waits && i < member_count(party); i++) {
        struct tutti_shared *mate = cuda->peers[member(party, i)].shared;
        if (!mate || (is_own_thread(mate) && !party->insists))
            continue;
        struct tutti_pace *pace = pace_of(party, mate, cuda->setup.endpoint);
        uint64_t needed = cuda->awaited[party->transfers ? i : 0];
        while (party->waits && (launched ? pace->launched : pace->arrived) < needed)
            party->waits = !mate->departed_ns && !tutti_control_failed(cuda->setup.control) &&
                           (tutti_backoff_pause(&backoff) < patience_ns || !patience_ns);
    }
}

/* Threads that enter one context's driver at once put each other to sleep on its lock, and waking
 * takes longer than a launch. So they take turns, unless that holds them up. */
static atomic_bool turn;

static bool take_turn(const struct party *party)
{
    struct tutti_backoff backoff = {0};
    while (party->waits && party->cuda->shares_context) {
        if (!turn && !atomic_exchange(&turn, true))
            return true;
        if (tutti_backoff_pause(&backoff) > TURN_PATIENCE_NS)
            break;
    }
    return false;
}

static void end_turn(bool taken)
{
    if (taken)
        turn = false;
}

static enum tutti_status queue_kernels(const struct party *party, const struct tutti_launch *launch,
                                       const struct tutti_deposit *deposit, void *stream,
                                       struct tutti_error *err)
{
    const struct tutti_module *module = party->cuda->module;
    bool taken = take_turn(party);
    enum tutti_status status = !deposit
                                   ? TUTTI_OK
                                   : tutti_module_deposit(module, deposit->address, deposit->data,
                                                          deposit->bytes, stream, err);
    if (status == TUTTI_OK)
        status = tutti_module_launch(module, launch, stream, err);
    end_turn(taken);
    return status;
}

/* Joins the streams of all operations before the launch, or forks them after it. */
static enum tutti_status bridge_streams(struct tutti_order *order,
                                        const struct tutti_operation *operations, size_t count,
                                        void *stream, bool before, struct tutti_error *err)
{
    for (size_t i = 0; i < count; i++) {
        void *other = operations[i].stream;
        if (other != stream && (i == 0 || other != operations[i - 1].stream))
            TUTTI_TRY(
                tutti_order_bridge(order, before ? other : stream, before ? stream : other, err));
    }
    return TUTTI_OK;
}

static enum tutti_status run(struct party *party, const struct tutti_launch *launch,
                             const struct tutti_deposit *deposit, void *stream,
                             struct tutti_error *err)
{
    struct tutti_cuda *cuda = party->cuda;
    for (size_t i = 0; i < party->count; i++) {
        cuda->awaited[i] = own_pace(party, i)->launched + 1;
        own_pace(party, i)->arrived++;
    }
    await_members(party, false);
    enum tutti_status status = queue_kernels(party, launch, deposit, stream, err);
    for (size_t i = 0; i < party->count; i++)
        own_pace(party, i)->launched++;
    TUTTI_TRY(status);
    await_members(party, true);
    bool taken = take_turn(party);
    status = tutti_order_end(&cuda->order, stream, err);
    end_turn(taken);
    return status;
}

enum tutti_status tutti_lockstep_launch(struct tutti_cuda *cuda,
                                        const struct tutti_operation *operations, size_t count,
                                        const struct tutti_launch *launch,
                                        const struct tutti_deposit *deposit,
                                        struct tutti_error *err)
{
    void *stream = operations[0].stream;
    struct party party = {
        .cuda = cuda,
        .transfers = operations[0].signature.kind == TUTTI_TRANSFER ? operations : NULL,
        .count = count,
        .waits = cuda->setup.settings->cuda_lockstep && !operations[0].batched,
        /* The legacy stream is one for the whole context, where the kernels would take turns. They
         * run on streams of their own instead, all forked before any is joined. */
        .insists = cuda->shares_context && (!stream || stream == TUTTI_CU_STREAM_LEGACY),
    };
    if (party.insists && !party.waits)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "ranks that share a GPU can use its legacy default stream only from a "
                          "thread each and with TUTTI_CUDA_LOCKSTEP=1: give each its own stream");
    if (party.insists)
        stream = cuda->gpu.stream;
    if (!is_own_thread(cuda->own))
        cuda->own->thread = (uintptr_t)pthread_self();
    TUTTI_TRY(bridge_streams(&cuda->order, operations, count, stream, true, err));
    TUTTI_TRY(tutti_order_begin(&cuda->order, stream, err));
    party.waits &=
        !cuda->order.capturing && (party.insists || !party.transfers || !cuda->transfers_run_free);
    bool meant_to_wait = party.waits;
    TUTTI_TRY(run(&party, launch, deposit, stream, err));
    cuda->transfers_run_free |= party.transfers && meant_to_wait && !party.waits;
    return bridge_streams(&cuda->order, operations, count, stream, false, err);
}
