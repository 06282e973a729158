/* Where each MPI collective enters the back end. The blocking calls of the eight plain collectives
 * are always served. All others must first pass admission.h. */
#include "runtime/frontends/mpi/admission.h"
#include "runtime/frontends/mpi/exchange.h"
#include "runtime/frontends/mpi/gpu.h"
#include "runtime/frontends/mpi/meeting.h"
#include "runtime/frontends/mpi/memory.h"
#include "runtime/frontends/mpi/numbers.h"
#include "runtime/frontends/mpi/persistent.h"
#include "runtime/frontends/mpi/presence.h"
#include "runtime/frontends/mpi/recovery.h"
#include "runtime/frontends/mpi/request.h"
#include "runtime/frontends/mpi/settings.h"
#include "runtime/frontends/mpi/shortcut.h"
#include "runtime/frontends/report.h"

/* Collective. Claims a pooled communicator if `pooled` is NULL, and connects it for the cold calls
 * (see warm_up.h). Returns it, entered, or NULL if MPI must make the call. Any other failure shows
 * in the next call on it. */
static struct tutti_pooled_comm *connect_cold_calls(struct tutti_mpi_comm *comm,
                                                    struct tutti_pooled_comm *pooled)
{
    pooled = pooled ? pooled : tutti_pool_claim(comm, false);
    if (!pooled || !comm->cold_call_count)
        return pooled;
    enum tutti_status status = tutti_mpi_warm_up(comm, tutti_thread_error());
    if (status != TUTTI_OK)
        tutti_mpi_hand_over_if_unfit(comm, status);
    if (!comm->is_handed_over)
        return pooled;
    tutti_pool_leave(comm);
    tutti_pool_release(comm);
    return NULL;
}

/* Enters a pooled communicator for the call. Returns false if MPI must make the call instead. */
static bool enter(const struct tutti_mpi_call *call)
{
    enum tutti_collective collective = call->args.kind;
    struct tutti_mpi_comm *comm = call->comm;
    if (tutti_mpi_call_is_eager(collective, call) && comm->has_gpus)
        return false;
    struct tutti_pooled_comm *pooled = tutti_pool_enter(comm);
    if (!tutti_mpi_call_is_eager(collective, call))
        return (pooled && !comm->cold_call_count) || connect_cold_calls(comm, pooled);
    if (pooled && tutti_pooled_comm_is_warm(pooled, collective, call->args.root))
        return true;
    if (pooled)
        tutti_pool_leave(comm);
    tutti_mpi_note_cold_call(comm, collective, call->args.root,
                             call->has_two_sizes ? SIZE_MAX : call->block_bytes);
    return false;
}

/* A rank whose small rooted call is refused may be the only one, since the others need not wait for
 * it. It keeps the record that they keep, so that the next call in which all wait still meets. */
static void note_refusal(struct tutti_mpi_call *call)
{
    struct tutti_mpi_comm *comm = call->comm;
    if (!comm || !tutti_collective_has_root(call->args.kind) || ++comm->calls < comm->resumes_at ||
        (unsigned)call->args.root >= (unsigned)comm->ranks)
        return;
    if (!tutti_mpi_call_is_eager(call->args.kind, call))
        call->block_bytes = 0;
    if (!enter(call))
        return;
    comm->may_have_failed = true;
    tutti_pool_leave(comm);
}

/* Whether MPI would reduce anything in a call that Tutti does not serve. */
static bool would_reduce(const struct tutti_mpi_call *call, const struct tutti_mpi_comm *comm)
{
    int is_inter;
    if (!comm || call->is_refused ||
        (call->kind != TUTTI_CALL_REDUCESCATTERV && call->send.count <= 0))
        return false;
    PMPI_Comm_test_inter(comm->handle, &is_inter);
    return is_inter || comm->ranks > 1;
}

static void count_call(const struct tutti_mpi_call *call, bool is_served)
{
    if (tutti_mpi_settings()->mpi_report)
        tutti_report_call(call->name, is_served ? "Tutti" : "MPI", tutti_mpi_call_bytes(call));
}

/* Every call ends here, unless it is a repeat that no report counts. */
static int conclude(const struct tutti_mpi_call *call, tutti_mpi_handle handle, int code)
{
    struct tutti_mpi_comm *comm;
    if (code == TUTTI_MPI_HAND_OVER && call->must_serve &&
        would_reduce(call, comm = tutti_mpi_comm_find((MPI_Comm)handle)))
        return tutti_mpi_report(
            comm, call->name,
            !call->send.number ? "TUTTI_INVARIANT is set, and Tutti lacks this type or operator"
            : comm->is_handed_over
                ? "TUTTI_INVARIANT is set, and Tutti cannot serve this communicator"
                : "TUTTI_INVARIANT is set, and Tutti cannot reach this call's buffers or ranks");
    count_call(call, code != TUTTI_MPI_HAND_OVER);
    return code;
}

static int fail_with_others(const struct tutti_mpi_call *call)
{
    return tutti_mpi_report(call->comm, call->name, "it failed on another rank");
}

static int serve_in_general(enum tutti_collective collective,
                            const struct tutti_mpi_arguments *arguments)
{
    struct tutti_mpi_call call;
    int code = tutti_mpi_call_describe_plain(collective, arguments, &call);
    if (code != MPI_SUCCESS)
        note_refusal(&call);
    else if (++call.comm->calls < call.comm->resumes_at)
        code = fail_with_others(&call);
    else
        code = enter(&call) ? tutti_mpi_exchange(&call) : TUTTI_MPI_HAND_OVER;
    return conclude(&call, arguments->comm, code);
}

static int fail_repeat(enum tutti_collective collective,
                       const struct tutti_mpi_arguments *arguments, enum tutti_result result)
{
    struct tutti_mpi_call call;
    tutti_mpi_call_describe_plain(collective, arguments, &call);
    return conclude(&call, arguments->comm, tutti_mpi_exchange_fail(&call, result));
}

/* Inlining compiles each MPI function with its own collective as a constant. */
#define INLINE static inline __attribute__((always_inline))

INLINE bool has_simple_buffers(enum tutti_collective collective, size_t alignment,
                               struct tutti_mpi_call *call)
{
    struct tutti_buffer_blocks blocks = tutti_mpi_call_buffers(collective, call);
    int sent = blocks.input, received = blocks.output;
    char *send = sent ? (char *)call->args.send : NULL;
    char *receive = received ? call->args.receive : NULL;
    call->args.send = send;
    call->args.receive = receive;
    uintptr_t from = (uintptr_t)send, to = (uintptr_t)receive;
    if ((sent && !send) || (received && !receive) || receive == MPI_IN_PLACE)
        return false;
    if (collective == TUTTI_BROADCAST) {
        call->args.receive = sent ? send : receive;
    } else if (collective == TUTTI_ALLREDUCE && send == MPI_IN_PLACE) {
        call->args.send = receive;
        return (to & (alignment - 1)) == 0;
    } else if ((from | to) & (alignment - 1) ||
               (from < to + received * call->block_bytes && to < from + sent * call->block_bytes)) {
        return false;
    }
    return send != MPI_IN_PLACE;
}

/* Whether the call has one count and one predefined datatype, and buffers that need no copy. If so,
 * this fills in as much of `call` as repeating it needs. */
INLINE bool is_simple(enum tutti_collective collective, const struct tutti_mpi_arguments *given,
                      struct tutti_mpi_call *call)
{
    const struct tutti_mpi_number *number = tutti_mpi_number((MPI_Datatype)given->send_type);
    if (!number || number->value_bytes || (uint64_t)given->send_count > TUTTI_MPI_MOST_COPIED_BYTES)
        return false;
    bool reduces = tutti_collective_reduces(collective);
    enum tutti_op op = reduces ? tutti_mpi_op((MPI_Op)given->op) : TUTTI_SUM;
    if (reduces ? !tutti_mpi_number_has_op(number, op)
                : collective != TUTTI_BROADCAST &&
                      ((MPI_Datatype)given->receive_type != (MPI_Datatype)given->send_type ||
                       given->receive_count != given->send_count))
        return false;
    call->comm = tutti_mpi_comm_find((MPI_Comm)given->comm);
    call->must_serve = false; /* a call that is not warm is looked at again */
    call->block_bytes = given->send_count * number->bytes;
    call->args =
        (struct tutti_call){.count = reduces ? (size_t)given->send_count : call->block_bytes,
                            .root = tutti_collective_has_root(collective) ? given->root : 0,
                            .kind = collective,
                            .send = given->send,
                            .receive = given->receive,
                            .type = reduces ? number->type : TUTTI_UINT8,
                            .op = op};
    return call->comm && !tutti_mpi_call_is_large(collective, call) &&
           has_simple_buffers(collective, number->alignment, call);
}

/* Most calls repeat an earlier one, whose cached plan shows that their root and count are valid.
 * This runs those with the same effect as serve_in_general, but with far fewer instructions. */
INLINE int serve(enum tutti_collective collective, const struct tutti_mpi_arguments *arguments)
{
    struct tutti_mpi_call call;
    if (!is_simple(collective, arguments, &call))
        return serve_in_general(collective, arguments);
    struct tutti_mpi_comm *comm = call.comm;
    bool is_eager = tutti_mpi_call_is_eager(collective, &call);
    if (comm->has_gpus || tutti_mpi_is_reporting || (!is_eager && comm->cold_call_count) ||
        !tutti_pool_lock(comm))
        return serve_in_general(collective, arguments);
    struct tutti_pooled_comm *pooled = comm->pooled;
    /* A root that is out of range has no plan, but must not be used as an index first. */
    bool is_cold = is_eager && ((unsigned)call.args.root >= (unsigned)comm->ranks ||
                                !tutti_pooled_comm_is_warm(pooled, collective, call.args.root));
    int result = is_cold ? TUTTI_NOT_REPEATED : tutti_comm_repeat(pooled->comm, &call.args);
    if (result == TUTTI_NOT_REPEATED) {
        tutti_pool_leave(comm);
        return serve_in_general(collective, arguments);
    }
    comm->calls++;
    pooled->uses++;
    return result == TUTTI_SUCCESS
               ? tutti_mpi_exchange_succeed(!tutti_collective_has_root(collective), comm)
               : fail_repeat(collective, arguments, result);
}

#define SERVE(name, collective)                                  \
    static int name(const struct tutti_mpi_arguments *arguments) \
    {                                                            \
        return serve(collective, arguments);                     \
    }

SERVE(serve_broadcast, TUTTI_BROADCAST)
SERVE(serve_reduce, TUTTI_REDUCE)
SERVE(serve_allreduce, TUTTI_ALLREDUCE)
SERVE(serve_allgather, TUTTI_ALLGATHER)
SERVE(serve_gather, TUTTI_GATHER)
SERVE(serve_scatter, TUTTI_SCATTER)
SERVE(serve_reducescatter, TUTTI_REDUCESCATTER)
SERVE(serve_alltoall, TUTTI_ALLTOALL)

static int run_blocking(struct tutti_mpi_call *call, void *context, MPI_Request *request)
{
    (void)context, (void)request;
    return tutti_mpi_exchange_run(call);
}

static int run_nonblocking(struct tutti_mpi_call *call, void *context, MPI_Request *request)
{
    (void)context;
    return tutti_mpi_request_start_nonblocking(call, request);
}

/* A call in which all ranks wait is the place to recover from failures, and to connect for the cold
 * calls. Returns whether that has done the work of the barrier. */
static bool catch_up(struct tutti_mpi_comm *comm)
{
    bool recovers = comm->may_have_failed;
    if (recovers)
        tutti_mpi_recover(comm, NULL);
    if (comm->calls >= comm->resumes_at && comm->cold_call_count &&
        connect_cold_calls(comm, tutti_pool_enter(comm)))
        tutti_pool_leave(comm);
    return recovers && comm->calls >= comm->resumes_at;
}

static int run_barrier(struct tutti_mpi_call *call)
{
    enum tutti_result result = tutti_barrier(call->comm->pooled->comm, NULL);
    return result == TUTTI_SUCCESS ? tutti_mpi_exchange_succeed(true, call->comm)
                                   : tutti_mpi_exchange_fail(call, result);
}

static int try_barrier(struct tutti_mpi_call *call, void *context, MPI_Request *request)
{
    (void)context, (void)request;
    return run_barrier(call);
}

static int serve_barrier(tutti_mpi_handle handle)
{
    struct tutti_mpi_comm *comm = tutti_mpi_comm_find((MPI_Comm)handle);
    struct tutti_mpi_call call = {.comm = comm,
                                  .name = "MPI_Barrier",
                                  .kind = TUTTI_CALL_BARRIER,
                                  .args.kind = TUTTI_ALLGATHER};
    if (!comm || comm->is_handed_over || ++comm->calls < comm->resumes_at)
        return conclude(&call, handle, TUTTI_MPI_HAND_OVER);
    if (!comm->cold_call_count && tutti_mpi_admission_is_granted(&call))
        return conclude(&call, handle, run_barrier(&call));
    bool is_done = catch_up(comm);
    if (!comm->is_handed_over && comm->calls >= comm->resumes_at &&
        tutti_mpi_admit(&call, try_barrier))
        return conclude(&call, handle, run_barrier(&call));
    count_call(&call, false);
    return is_done ? MPI_SUCCESS : TUTTI_MPI_HAND_OVER;
}

/* `code` is what describing the call gave. Where the ranks give different arguments, one whose call
 * is refused may be the only one, so it takes every step that the others take, up to running it. */
static int admit_and_run(struct tutti_mpi_call *call, int code, MPI_Request *request)
{
    struct tutti_mpi_comm *comm = call->comm;
    tutti_mpi_runner *run = call->form == TUTTI_MPI_BLOCKING ? run_blocking : run_nonblocking;
    int otherwise = code == MPI_SUCCESS ? TUTTI_MPI_HAND_OVER : code;
    bool is_symmetric =
        !tutti_mpi_call_is_pairwise(call) && !tutti_collective_has_root(call->args.kind);
    if (++comm->calls < comm->resumes_at)
        return code == MPI_SUCCESS ? fail_with_others(call) : code;
    if ((call->is_refused && is_symmetric) ||
        (call->form != TUTTI_MPI_BLOCKING && !tutti_mpi_request_is_possible()))
        return otherwise;
    if (call->form == TUTTI_MPI_PERSISTENT) {
        code = tutti_mpi_persistent_create(call, request);
        return code == TUTTI_MPI_HAND_OVER ? otherwise : code;
    }
    if (!tutti_mpi_admit(call, run))
        return otherwise;
    if (call->is_refused) {
        tutti_mpi_exchange_succeed(false, comm);
        return otherwise;
    }
    if (call->has_two_sizes && !tutti_mpi_call_sends_too_little(call))
        return tutti_mpi_exchange_fail_all(call, "the block for itself has two sizes");
    if (comm->has_gpus && tutti_mpi_call_may_be_on_gpu(call))
        return tutti_mpi_exchange_fail_all(call,
                                           "TUTTI_INVARIANT is set, and a buffer is on a GPU");
    return run(call, NULL, request);
}

static int serve_invocation(const struct tutti_mpi_invocation *invocation)
{
    if (tutti_mpi_shortcut_hands_over(invocation))
        return TUTTI_MPI_HAND_OVER;
    struct tutti_mpi_call call;
    int code = tutti_mpi_call_describe(invocation, &call);
    if (call.comm)
        code = admit_and_run(&call, code, invocation->request);
    free(call.vectors);
    return conclude(&call, invocation->arguments.comm, code);
}

TUTTI_API const struct tutti_mpi_backend tutti_mpi_backend = {
    .start = tutti_mpi_settings_start,
    .before_init = tutti_mpi_presence_announce,
    .before_pmix_commit = tutti_mpi_presence_announce_in_pmix,
    .after_init = tutti_mpi_presence_check,
    .collectives =
        {
            [TUTTI_BROADCAST] = serve_broadcast,
            [TUTTI_REDUCE] = serve_reduce,
            [TUTTI_ALLREDUCE] = serve_allreduce,
            [TUTTI_ALLGATHER] = serve_allgather,
            [TUTTI_GATHER] = serve_gather,
            [TUTTI_SCATTER] = serve_scatter,
            [TUTTI_REDUCESCATTER] = serve_reducescatter,
            [TUTTI_ALLTOALL] = serve_alltoall,
        },
    .barrier = serve_barrier,
    .invoke = serve_invocation,
    .start_requests = tutti_mpi_persistent_start,
    .free_request = tutti_mpi_persistent_free,
    .free_comm = tutti_mpi_comm_free,
    .allocate = tutti_mpi_memory_allocate,
    .free_memory = tutti_mpi_memory_free,
    .before_disconnect = tutti_mpi_meetings_finish,
    .finish = tutti_pool_destroy_all,
};
