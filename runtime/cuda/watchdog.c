#include "runtime/cuda/watchdog.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/cuda/policy.h"
#include "support/thread.h"

struct tutti_watchdog {
    struct tutti_cuda *cuda;
    struct tutti_control *control;
    struct tutti_gpu_status *status_page;
    struct tutti_shared *pin;
    sem_t stopping;
    pthread_t thread;
    bool running;
    int stalled_on;    /* the peer that a kernel is waiting for, or TUTTI_NONE */
    bool has_reported; /* the communicator's failure */
    atomic_bool holds; /* whether the caller wants failed kernels to keep blocking their streams */
};

void tutti_watchdog_check(struct tutti_watchdog *watchdog)
{
    struct tutti_gpu_status *status_page = watchdog->status_page;
    struct tutti_control *control = watchdog->control;
    uint32_t failure = atomic_load((_Atomic uint32_t *)&status_page->failure);
    if (failure == TUTTI_GPU_FAILURE_NONE || tutti_control_failed(control))
        return;
    struct tutti_signature mine, theirs;
    char call[96];
    memcpy(&mine, status_page->mine, sizeof mine);
    memcpy(&theirs, status_page->theirs, sizeof theirs);
    if (failure == TUTTI_GPU_FAILURE_MISMATCH)
        tutti_control_report_mismatch(control, (int)status_page->peer, &mine, &theirs);
    else
        tutti_control_blame(control, tutti_fault_of_pair(control->endpoint, (int)status_page->peer),
                            TUTTI_ERR_TIMEOUT,
                            "timed out: block %u of rank %d waited for rank %u for all of "
                            "TUTTI_TIMEOUT, in %s",
                            status_page->lane, control->endpoint, status_page->peer,
                            tutti_signature_describe(&mine, call, sizeof call));
}

void tutti_watchdog_hold(struct tutti_watchdog *watchdog, bool holds)
{
    watchdog->holds = holds;
}

/* A failed kernel keeps spinning, and so blocks its stream, until its failure has been printed.
 * Otherwise the application could go on, or exit, before the message is out. An abort is not
 * printed, since the application asked for it. */
static void report_failure(struct tutti_watchdog *watchdog)
{
    struct tutti_control *control = watchdog->control;
    struct tutti_error cause;
    enum tutti_status status = tutti_control_status(control, &cause);
    if (status != TUTTI_OK && status != TUTTI_ERR_ABORTED && !watchdog->has_reported)
        tutti_log(control->settings, TUTTI_LOG_WARN,
                  "rank %d's communicator has failed, and its queued calls give no results: %s",
                  control->endpoint, cause.message);
    watchdog->has_reported |= status != TUTTI_OK;
    atomic_store((_Atomic uint32_t *)&watchdog->status_page->holds,
                 watchdog->holds || !watchdog->has_reported);
}

/* A local peer that is destroying its communicator cannot send its close message yet, since freeing
 * its memory waits for our kernel. So this looks at its state directly. */
static void check_local_peer(const struct tutti_watchdog *watchdog, int peer, int64_t now_ns)
{
    const struct tutti_shared *local_peer = watchdog->cuda->peers[peer].shared;
    if (local_peer && local_peer->departed_ns &&
        now_ns - local_peer->departed_ns > TUTTI_WATCHDOG_SILENCE_NS)
        tutti_control_blame(watchdog->control, tutti_fault_of_rank(peer), TUTTI_ERR_PEER,
                            "rank %d destroyed its communicator while rank %d waited for it", peer,
                            watchdog->control->endpoint);
}

/* Waits on a stalled kernel's behalf, so that the control plane looks for the rank at fault. */
static void follow_stall(struct tutti_watchdog *watchdog, struct tutti_wait *wait,
                         int64_t *last_report_ns)
{
    struct tutti_control *control = watchdog->control;
    uint64_t stall = atomic_exchange((_Atomic uint64_t *)&watchdog->status_page->stall, 0);
    int64_t now_ns = tutti_clock_ns();
    int64_t since_ns = now_ns - (int64_t)(stall >> TUTTI_STALL_PEER_BITS) * TUTTI_NS_PER_MS;
    bool is_new_stall = stall && since_ns - wait->since_ns > TUTTI_WATCHDOG_SILENCE_NS;
    if (is_new_stall || (!stall && now_ns - *last_report_ns > TUTTI_WATCHDOG_SILENCE_NS))
        tutti_wait_reset(control, wait);
    if (!stall && now_ns - *last_report_ns > TUTTI_WATCHDOG_SILENCE_NS)
        watchdog->stalled_on = TUTTI_NONE;
    if (!stall)
        return;
    *last_report_ns = now_ns;
    if (!wait->since_ns)
        wait->since_ns = since_ns;
    int peer = watchdog->stalled_on = (int)(stall % (1 << TUTTI_STALL_PEER_BITS));
    check_local_peer(watchdog, peer, now_ns);
    tutti_wait_check(control, wait, peer, NULL);
}

static void *watch(void *argument)
{
    struct tutti_watchdog *watchdog = argument;
    struct tutti_wait wait = {0};
    struct timespec until;
    int64_t last_report_ns = 0;
    do {
        tutti_watchdog_check(watchdog);
        follow_stall(watchdog, &wait, &last_report_ns);
        tutti_launch_barrier_check(watchdog->cuda, watchdog->stalled_on);
        report_failure(watchdog);
        int64_t until_ns = tutti_clock_ns() + TUTTI_WATCHDOG_CHECK_NS;
        until = (struct timespec){until_ns / TUTTI_NS_PER_S, until_ns % TUTTI_NS_PER_S};
    } while (sem_clockwait(&watchdog->stopping, CLOCK_MONOTONIC, &until) != 0);
    tutti_wait_reset(watchdog->control, &wait);
    atomic_store((_Atomic uint32_t *)&watchdog->status_page->holds, 0);
    return NULL;
}

enum tutti_status tutti_watchdog_create(struct tutti_cuda *cuda, struct tutti_error *err)
{
    struct tutti_control *control = cuda->setup.control;
    struct tutti_watchdog *watchdog = cuda->watchdog = calloc(1, sizeof *watchdog);
    if (!watchdog)
        return tutti_fail_memory(err, "for the watchdog");
    watchdog->cuda = cuda;
    watchdog->control = control;
    watchdog->stalled_on = TUTTI_NONE;
    sem_init(&watchdog->stopping, 0, 0);
    /* Shared, so that a fork does not move the page from under the GPU. */
    size_t page = sysconf(_SC_PAGESIZE);
    void *memory = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return tutti_fail_memory(err, "for the watchdog");
    watchdog->status_page = memset(memory, 0, page);
    watchdog->status_page->holds = 1;
    TUTTI_TRY(
        tutti_shared_pin(&cuda->gpu, memory, page, &watchdog->pin, &cuda->comm.status_page, err));
    tutti_control_mirror_failure(control, &watchdog->status_page->stop);
    TUTTI_TRY(tutti_thread_start(watch, watchdog, &watchdog->thread, err));
    watchdog->running = true;
    return TUTTI_OK;
}

void tutti_watchdog_stop(struct tutti_watchdog *watchdog)
{
    if (!watchdog)
        return;
    tutti_control_mirror_failure(watchdog->control, NULL);
    if (!watchdog->running)
        return;
    sem_post(&watchdog->stopping);
    pthread_join(watchdog->thread, NULL);
    watchdog->running = false;
}

void tutti_watchdog_destroy(struct tutti_watchdog *watchdog)
{
    if (!watchdog)
        return;
    tutti_shared_release(watchdog->pin);
    if (watchdog->status_page)
        munmap(watchdog->status_page, sysconf(_SC_PAGESIZE));
    sem_destroy(&watchdog->stopping);
    free(watchdog);
}
