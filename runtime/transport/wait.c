/* How a rank waits for a channel: it spins if it has a core to itself, then yields while that is
 * cheap, and then sleeps in the kernel. */
#include "runtime/transport/channel.h"

#include <sched.h>

#include "runtime/control/timing.h"

#define SPINS 256
#define YIELDING_NS TUTTI_NS_PER_MS
/* Every look at a socket is a system call, and the kernel needs the core to move its data. */
#define SOCKET_YIELDING_NS INT64_C(50000)
/* A yield this slow went to some other program, which a wake-up would interrupt. */
#define SLOW_YIELD_NS INT64_C(200000)
#define SLEEP_NS (10 * TUTTI_NS_PER_MS)
/* When something else needs looking after, and cannot wake us. */
#define DOZE_NS INT64_C(100000)
#define MOST_WATCHED 256
#define SLEEPING UINT32_MAX /* in place of the rounds */

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

struct watch_list {
    struct pollfd fds[MOST_WATCHED];
    struct tutti_channel *channels[MOST_WATCHED];
    size_t count;
    bool busy, overflowed, sending;
};

static void fill_watch_list(struct tutti_channel *const *channels, size_t count,
                            struct watch_list *list)
{
    list->count = 0;
    list->busy = list->overflowed = list->sending = false;
    for (size_t i = 0; i < count; i++) {
        struct tutti_channel *channel = channels[i];
        if (!channel || !channel->ops->watch)
            continue;
        list->sending |= channel->outgoing && tutti_channel_unsent(channel);
        if (list->count == MOST_WATCHED) {
            list->overflowed = true;
            list->busy |= tutti_channel_progress(channel);
        } else if (!channel->ops->watch(channel, &list->fds[list->count])) {
            list->busy = true;
            tutti_channel_progress(channel);
        } else if (list->fds[list->count].fd >= 0) {
            list->channels[list->count++] = channel;
        }
    }
}

/* True if `awaited` moved. */
static bool sleep_once(struct tutti_channel *const *channels, size_t count,
                       struct tutti_channel *awaited, bool divided)
{
    struct watch_list list;
    fill_watch_list(channels, count, &list);
    bool hurried =
        list.overflowed || (divided && list.count < count) || awaited->control->settings->idle;
    int64_t ns = list.busy ? 0 : hurried ? DOZE_NS : SLEEP_NS;
    if (!awaited->ops->watch) {
        if (list.count)
            ns = TUTTI_MIN(ns, list.sending ? DOZE_NS : TUTTI_NS_PER_MS);
        if (ns)
            awaited->ops->sleep(awaited, ns);
        ns = 0;
    }
    if ((list.count == 0 && ns == 0) ||
        ppoll(list.fds, list.count, &(struct timespec){.tv_nsec = ns}, NULL) <= 0)
        return false;
    bool moved = false;
    for (size_t i = 0; i < list.count; i++)
        if (list.fds[i].revents && tutti_channel_progress(list.channels[i]))
            moved |= list.channels[i] == awaited;
    return moved;
}

static void yield_once(struct tutti_channel *const *channels, size_t count,
                       const struct tutti_channel *awaited, struct tutti_wait *wait)
{
    for (size_t i = 0; i < count; i++)
        if (channels[i] && channels[i]->outgoing && tutti_channel_unsent(channels[i]))
            tutti_channel_progress(channels[i]);
    int64_t before_ns = tutti_clock_ns();
    sched_yield();
    int64_t after_ns = tutti_clock_ns();
    if (!wait->since_ns)
        wait->since_ns = before_ns;
    if (after_ns - before_ns > SLOW_YIELD_NS ||
        after_ns - wait->since_ns > (awaited->ops->watch ? SOCKET_YIELDING_NS : YIELDING_NS))
        wait->rounds = SLEEPING;
}

enum tutti_status tutti_channels_wait(struct tutti_channel *const *channels, size_t count,
                                      struct tutti_channel *awaited, struct tutti_wait *wait,
                                      struct tutti_error *err)
{
    struct tutti_control *control = awaited->control;
    if (tutti_control_failed(control))
        return tutti_control_status(control, err);
    if (wait->rounds < SPINS && !control->crowded && !awaited->ops->watch) {
        wait->rounds++;
        relax();
        return TUTTI_OK;
    }
    tutti_idle(control->settings);
    if (wait->rounds != SLEEPING) {
        yield_once(channels, count, awaited, wait);
        return TUTTI_OK;
    }
    if (sleep_once(channels, count, awaited, wait->divided && !wait->published)) {
        tutti_wait_reset(control, wait);
        wait->rounds = SLEEPING;
    }
    return tutti_wait_check(control, wait, awaited->peer, err);
}

enum tutti_status tutti_channels_flush(struct tutti_channel *const *channels, size_t count,
                                       struct tutti_error *err)
{
    enum tutti_status status = TUTTI_OK;
    for (size_t i = 0; i < count && status == TUTTI_OK; i++) {
        struct tutti_channel *channel = channels[i];
        if (!channel || !channel->outgoing)
            continue;
        struct tutti_wait wait = {0};
        while (status == TUTTI_OK && tutti_channel_unsent(channel))
            status = tutti_channels_wait(channels, count, channel, &wait, err);
        tutti_wait_reset(channel->control, &wait);
    }
    return status;
}
