#include "runtime/comm/self_check.h"

#include "runtime/comm/policy.h"
#include "runtime/cuda/executor.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/kernel/layout.h"
#include "runtime/wiring/wiring.h"
#include "support/array.h"
#include "support/backoff.h"
#include "support/thread.h"

#define CACHE_KIND "self-check"
/* This many elements give each lane several tiles, and leave a tail that fills no vector. */
#define COUNT 4099
/* With the launch before them, this many replays use a connection's first slot a second time, which
 * checks that credits come back. */
#define REPLAYS TUTTI_CONNECTION_SLOTS
#define MOST_PEERS (2 * TUTTI_SELF_CHECK_LOCAL_RANKS + 2)
/* The input, the sums, and a block from each peer. */
#define BLOCKS (2 + MOST_PEERS)

_Static_assert(sizeof(float) * BLOCKS * COUNT <= TUTTI_TEMPORARY_BYTES, "the blocks fit");

struct check {
    struct tutti_comm *comm;
    struct tutti_settings *settings; /* which the planner of `comm` reads */
    struct tutti_gpu gpu;
    int rank, ranks;
    int peers[MOST_PEERS], peer_count; /* that transfers go to and come from */
    bool transfers;                    /* whether this trial has them */
    int round;
    float *device, *host;
};

/* The values are small enough for every sum to be exact, and differ in each round, so that a stale
 * frame is noticed. */
static float input_of(const struct check *check, int rank, int i)
{
    return (float)((i * 7 + rank * 13 + check->round * 29) % 251);
}

static float expected(const struct check *check, int block, int i)
{
    if (block >= 2)
        return input_of(check, check->peers[block - 2], i);
    float sum = 0;
    for (int rank = 0; rank < check->ranks; rank++)
        sum += block == 1 || rank == check->rank ? input_of(check, rank, i) : 0;
    return sum;
}

static int block_count(const struct check *check)
{
    return 2 + (check->transfers ? check->peer_count : 0);
}

static enum tutti_status queue_calls(const struct check *check)
{
    struct tutti_comm *comm = check->comm;
    void *stream = check->gpu.stream;
    tutti_group_start();
    tutti_allreduce(comm, check->device, check->device + COUNT, COUNT, TUTTI_FLOAT32, TUTTI_SUM,
                    stream);
    for (int block = 2; block < block_count(check); block++) {
        int peer = check->peers[block - 2];
        tutti_send(comm, check->device, COUNT, TUTTI_FLOAT32, peer, stream);
        tutti_receive(comm, check->device + block * COUNT, COUNT, TUTTI_FLOAT32, peer, stream);
    }
    return (enum tutti_status)tutti_group_end();
}

/* A kernel that waits for a peer has a time limit of its own. The one here is for a kernel that
 * never starts. */
static enum tutti_status await_stream(const struct check *check, struct tutti_error *err)
{
    const struct tutti_driver *driver = check->gpu.driver;
    struct tutti_backoff backoff = {0};
    int result;
    while ((result = driver->cuStreamQuery(check->gpu.stream)) == TUTTI_CUDA_ERROR_NOT_READY &&
           !tutti_control_failed(check->comm->control))
        if (tutti_backoff_pause(&backoff) > 2 * check->settings->timeout_ns)
            return tutti_fail(err, TUTTI_ERR_TIMEOUT, "a kernel of rank %d never ended",
                              check->rank);
    TUTTI_TRY(tutti_comm_require_usable(check->comm, err));
    return tutti_driver_check(driver, "a kernel", result, err);
}

static enum tutti_status compare(const struct check *check, struct tutti_error *err)
{
    for (int block = 0; block < block_count(check); block++)
        for (int i = 0; i < COUNT; i++) {
            float got = check->host[block * COUNT + i], right = expected(check, block, i);
            if (got != right)
                return tutti_fail(err, TUTTI_ERR_SYSTEM, "%s on rank %d has %g where %g belongs",
                                  block >= 2 ? "a receive" : "an allreduce", check->rank, got,
                                  right);
        }
    return TUTTI_OK;
}

/* Launches the calls, or replays them. The barriers keep ranks that share a GPU from copying while
 * another's kernel waits for them. */
static enum tutti_status run_round(struct check *check, void *replay, struct tutti_error *err)
{
    struct tutti_gpu *gpu = &check->gpu;
    size_t bytes = sizeof(float) * block_count(check) * COUNT;
    check->round++;
    for (int i = 0; i < block_count(check) * COUNT; i++)
        check->host[i] = i < COUNT ? input_of(check, check->rank, i) : -1;
    TUTTI_TRY(tutti_gpu_copy(gpu, check->device, check->host, bytes, err));
    TUTTI_TRY(tutti_control_barrier(check->comm->control, err));
    TUTTI_TRY(replay ? TUTTI_CU(gpu->driver, err, cuGraphLaunch, replay, gpu->stream)
                     : queue_calls(check));
    TUTTI_TRY(await_stream(check, err));
    TUTTI_TRY(tutti_control_barrier(check->comm->control, err));
    TUTTI_TRY(tutti_gpu_copy(gpu, check->host, check->device, bytes, err));
    return compare(check, err);
}

static enum tutti_status capture(const struct check *check, void **replay, struct tutti_error *err)
{
    const struct tutti_driver *driver = check->gpu.driver;
    void *stream = check->gpu.stream, *graph = NULL;
    TUTTI_TRY(TUTTI_CU(driver, err, cuStreamBeginCapture_v2, stream,
                       TUTTI_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    enum tutti_status status = queue_calls(check);
    int ended = driver->cuStreamEndCapture(stream, &graph);
    if (status == TUTTI_OK)
        status = tutti_driver_check(driver, "cuStreamEndCapture", ended, err);
    if (status == TUTTI_OK)
        status = TUTTI_CU(driver, err, cuGraphInstantiateWithFlags, replay, graph, 0);
    if (status == TUTTI_OK)
        status = TUTTI_CU(driver, err, cuGraphUpload, *replay, stream);
    if (graph)
        driver->cuGraphDestroy(graph);
    return status;
}

/* If `algorithm` is NULL, this checks the one that the application's calls would get. */
static enum tutti_status run_trial(struct check *check, const char *algorithm,
                                   enum tutti_protocol protocol, struct tutti_error *err)
{
    void *replay = NULL;
    check->settings->protocol = protocol;
    check->transfers = algorithm && protocol == TUTTI_PROTOCOL_STAGED;
    TUTTI_TRY(tutti_comm_force(check->comm, algorithm, err));
    enum tutti_status status = run_round(check, NULL, err);
    bool replays = status == TUTTI_OK && tutti_cuda_may_capture(check->comm->executor);
    /* Where a capture would be refused, launches take the place of the replays. */
    if (replays)
        status = capture(check, &replay, err);
    for (int i = 0; status == TUTTI_OK && i < REPLAYS; i++)
        status = run_round(check, replay, err);
    if (replay)
        check->gpu.driver->cuGraphExecDestroy(replay);
    const struct tutti_call_info *call = &check->comm->last_call;
    if (status != TUTTI_OK && !tutti_control_failed(check->comm->control))
        tutti_error_prefix(err, "%s with the %s protocol over %s",
                           replays ? "replayed" : "launched", tutti_protocol_name(protocol),
                           call->transport ? call->transport : "none");
    return status;
}

/* Lists the previous and the next rank of a ring, and the nearby ranks of this host. Returns
 * whether those are all the ranks. */
static bool list_peers(struct check *check)
{
    const struct tutti_identity *identities = check->comm->identities;
    bool is_one_host = true;
    for (int peer = 0; peer < check->ranks; peer++) {
        int distance = abs(peer - check->rank);
        bool is_local = identities[peer].machine == identities[check->rank].machine;
        if (distance == 1 || distance == check->ranks - 1 ||
            (is_local && distance > 0 && distance < TUTTI_SELF_CHECK_LOCAL_RANKS))
            check->peers[check->peer_count++] = peer;
        is_one_host &= is_local;
    }
    return is_one_host && check->ranks <= TUTTI_SELF_CHECK_LOCAL_RANKS;
}

static bool will_use(const struct check *check, enum tutti_protocol wanted,
                     enum tutti_protocol protocol)
{
    const struct tutti_executor *executor = check->comm->executor;
    const struct tutti_signature call = {COUNT, .kind = TUTTI_ALLREDUCE, .type = TUTTI_FLOAT32};
    return protocol == TUTTI_PROTOCOL_STAGED ||
           ((!wanted || wanted == protocol) &&
            executor->ops->choose(executor, &call, &(struct tutti_preference){.protocol = protocol})
                    .protocol == protocol);
}

static enum tutti_status run_trials(struct check *check, const struct tutti_comm *parent,
                                    struct tutti_error *err)
{
    struct tutti_comm *comm = check->comm;
    TUTTI_TRY(tutti_gpu_open(comm->device_index, &check->gpu, err));
    /* Streams made one after another get different hardware queues, so no other comes between. */
    TUTTI_TRY(tutti_control_barrier(comm->control, err));
    TUTTI_TRY(tutti_comm_wiring_create(comm, err));
    TUTTI_TRY(tutti_comm_add_executor(comm, parent, err));
    TUTTI_TRY(tutti_comm_wiring_find(comm, parent, err));
    /* Destroying the check's communicator must not wait for the application's kernels. */
    tutti_cuda_skip_release_wait(comm->executor);
    comm->planner.selector.settings = check->settings;
    TUTTI_TRY(comm->ops->temporary(comm->executor, false, (void **)&check->device, err));
    check->host = tutti_array_create((size_t)BLOCKS * COUNT, sizeof *check->host);
    if (!check->host)
        return tutti_fail_memory(err, "for known data");
    const char *algorithm = list_peers(check) ? "direct" : "ring";
    enum tutti_protocol wanted = check->settings->protocol;
    for (int protocol = TUTTI_PROTOCOL_FLAG; protocol <= TUTTI_PROTOCOL_DIRECT; protocol++)
        if (will_use(check, wanted, protocol))
            TUTTI_TRY(run_trial(check, algorithm, protocol, err));
    /* An algorithm file or the wiring may add relays, whose connections are of another kind and
     * need checking too. */
    const struct tutti_topology *topology;
    TUTTI_TRY(tutti_comm_wiring_topology(comm->wiring, &topology, err));
    bool may_relay = check->settings->algorithms ||
                     (topology && tutti_topology_has_node_kind(topology, TUTTI_NODE_RELAY));
    return may_relay ? run_trial(check, NULL, TUTTI_PROTOCOL_STAGED, err) : TUTTI_OK;
}

static enum tutti_status check_on_a_copy(struct tutti_comm *comm, struct tutti_error *err)
{
    const struct tutti_control *control = comm->control;
    struct tutti_settings settings = *control->settings;
    settings.timeout_ns = settings.timeout_ns
                              ? TUTTI_MIN(settings.timeout_ns, TUTTI_SELF_CHECK_TIMEOUT_NS)
                              : TUTTI_SELF_CHECK_TIMEOUT_NS;
    settings.frame_bytes = TUTTI_SELF_CHECK_FRAME_BYTES;
    settings.slice_bytes = 0;
    settings.invariant = false; /* or it could not force a ring; its sums are exact in any order */
    settings.cuda_lockstep = true;
    settings.lanes = settings.cuda_blocks = TUTTI_SELF_CHECK_LANES;
    settings.cuda_pinned_bytes = INT64_MAX;
    settings.log_level = TUTTI_LOG_NONE;
    struct check check = {
        .settings = &settings, .rank = control->endpoint, .ranks = control->ranks};
    const struct tutti_driver *driver;
    TUTTI_TRY(tutti_driver_load(&driver, err));
    enum tutti_status status = tutti_comm_bootstrap_split(
        comm, check.rank < check.ranks ? 0 : TUTTI_NONE, check.rank, &settings, &check.comm, err);
    struct tutti_gpu_saved_context saved = tutti_gpu_enter(driver, NULL);
    if (status == TUTTI_OK && check.comm)
        status = tutti_comm_fail(check.comm, run_trials(&check, comm, err), err);
    tutti_comm_destroy(check.comm);
    tutti_gpu_close(&check.gpu);
    tutti_gpu_leave(driver, saved);
    free(check.host);
    return status;
}

/* The calls of the check go through the public functions, which would join an open group and write
 * to the thread's last error. So it has a thread of its own. */
struct task {
    struct tutti_comm *comm;
    enum tutti_status status;
    struct tutti_error err;
};

static void *run_task(void *argument)
{
    struct task *task = argument;
    task->status = check_on_a_copy(task->comm, tutti_thread_error());
    task->err = *tutti_thread_error();
    return NULL;
}

enum tutti_status tutti_comm_self_check(struct tutti_comm *comm, struct tutti_error *err)
{
    struct tutti_control *control = comm->control;
    int when = control->settings->cuda_self_check;
    if (comm->ops != &tutti_cuda_executor || control->ranks == 1 || when == TUTTI_SELF_CHECK_NEVER)
        return TUTTI_OK;
    uint64_t key;
    TUTTI_TRY(tutti_comm_fingerprint(comm, 0, &key, err));
    json_t *record = control->endpoint == 0 ? tutti_cache_read(CACHE_KIND, key) : NULL;
    bool has_passed = json_is_true(json_object_get(record, "passed"));
    json_decref(record);
    TUTTI_TRY(tutti_control_broadcast(control, 0, &has_passed, sizeof has_passed, err));
    if (has_passed && when == TUTTI_SELF_CHECK_ONCE)
        return TUTTI_OK;

    struct task task = {.comm = comm};
    pthread_t thread;
    TUTTI_TRY(tutti_comm_fail(comm, tutti_thread_start(run_task, &task, &thread, err), err));
    pthread_join(thread, NULL);
    if (tutti_comm_agree(comm, task.status, 0, "self-check", &task.err) != TUTTI_OK)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "the self-check on these GPUs failed: %s",
                          task.err.message);
    if (control->endpoint == 0) {
        tutti_cache_write(CACHE_KIND, key, "passed", json_true());
        tutti_log(control->settings, TUTTI_LOG_INFO, "the self-check on %d ranks passed",
                  control->ranks);
    }
    return TUTTI_OK;
}
