/* A control plane's life, and the thread that keeps it alive. */
#include "runtime/control/plane.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "runtime/control/oversubscription.h"
#include "runtime/control/policy.h"
#include "support/standard_streams.h"
#include "support/thread.h"

static pthread_mutex_t live_lock = PTHREAD_MUTEX_INITIALIZER;
static struct tutti_plane *live_planes;

static void send_close(struct tutti_plane *plane)
{
    tutti_listener_close(&plane->listener);
    for (struct tutti_control_socket *socket = plane->sockets; socket; socket = socket->next)
        tutti_history_send(plane, socket, TUTTI_MESSAGE_CLOSE, 0);
}

/* Many programs exit without destroying their communicators. The close message tells that apart
 * from a crash, and carries the last calls. The locks may be held by the thread that is exiting. */
__attribute__((destructor)) static void send_close_at_exit(void)
{
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    soon.tv_sec++;
    if (pthread_mutex_timedlock(&live_lock, &soon) != 0)
        return;
    for (struct tutti_plane *plane = live_planes; plane; plane = plane->next_live)
        if (pthread_mutex_timedlock(&plane->lock, &soon) == 0) {
            send_close(plane);
            pthread_mutex_unlock(&plane->lock);
        }
    pthread_mutex_unlock(&live_lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&live_lock);
    for (struct tutti_plane *plane = live_planes; plane; plane = plane->next_live)
        pthread_mutex_lock(&plane->lock);
}

static void after_fork(void)
{
    for (struct tutti_plane *plane = live_planes; plane; plane = plane->next_live)
        pthread_mutex_unlock(&plane->lock);
    pthread_mutex_unlock(&live_lock);
}

/* A child that kept our sockets, as a data loader would, would hide our death from the peers. */
static void after_fork_in_child(void)
{
    for (struct tutti_plane *plane = live_planes; plane; plane = plane->next_live) {
        tutti_listener_abandon(&plane->listener);
        for (struct tutti_control_socket *socket = plane->sockets; socket; socket = socket->next)
            tutti_socket_close(&socket->handshake.fd);
        plane->running = false;
        plane->failure = (struct tutti_error){"a communicator cannot be used in a forked child"};
        atomic_store(&plane->control.latch, TUTTI_ERR_INPUT);
    }
    after_fork();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static void add_to_live(struct tutti_plane *plane)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&live_lock);
    plane->next_live = live_planes;
    live_planes = plane;
    pthread_mutex_unlock(&live_lock);
}

static void remove_from_live(struct tutti_plane *plane)
{
    pthread_mutex_lock(&live_lock);
    for (struct tutti_plane **at = &live_planes; *at; at = &(*at)->next_live)
        if (*at == plane) {
            *at = plane->next_live;
            break;
        }
    pthread_mutex_unlock(&live_lock);
}

void tutti_plane_wake(struct tutti_plane *plane)
{
    eventfd_write(plane->wake, 1);
}

void tutti_plane_schedule_check(struct tutti_plane *plane)
{
    if (plane->check_due_ns != TUTTI_NEVER)
        return;
    plane->check_due_ns = tutti_running_ns() + TUTTI_LINK_CHECK_NS / 4;
    tutti_plane_wake(plane);
}

static void check_links(struct tutti_plane *plane, int64_t now_ns)
{
    plane->check_due_ns = now_ns + TUTTI_LINK_CHECK_NS;
    bool has_watches = tutti_links_check(plane, now_ns);
    has_watches |= tutti_ports_check(plane, now_ns);
    if (!tutti_failover_check(plane, now_ns) && !has_watches)
        plane->check_due_ns = TUTTI_NEVER;
}

static bool may_stop(const struct tutti_plane *plane, int64_t now_ns)
{
    if (!plane->closing_ns)
        return false;
    for (const struct tutti_control_socket *socket = plane->sockets; socket; socket = socket->next)
        if (!tutti_control_socket_drained(plane, socket))
            return now_ns >= plane->closing_ns;
    return true;
}

struct watch_list {
    struct pollfd *fds; /* the eventfd, the listener, then the sockets */
    size_t capacity, count;
};

static bool fill_watch_list(const struct tutti_plane *plane, struct watch_list *list)
{
    list->count = 2;
    for (const struct tutti_control_socket *socket = plane->sockets; socket; socket = socket->next)
        list->count++;
    if (!TUTTI_RESERVE(list->fds, list->capacity, list->count))
        return false;
    struct pollfd *next = list->fds;
    *next++ = (struct pollfd){.fd = plane->wake, .events = POLLIN};
    *next++ =
        (struct pollfd){.fd = plane->listener.open ? plane->listener.events : -1, .events = POLLIN};
    for (const struct tutti_control_socket *socket = plane->sockets; socket; socket = socket->next)
        *next++ = (struct pollfd){.fd = socket->handshake.fd,
                                  .events = tutti_control_socket_events(socket)};
    return true;
}

static void poll_once(struct tutti_plane *plane, const struct watch_list *list)
{
    /* New sockets go in front, so the list from here on stays as it was watched. */
    struct tutti_control_socket *socket = plane->sockets;
    int timeout_ms =
        plane->closing_ns
            ? 1
            : tutti_poll_timeout_ms(TUTTI_MIN(plane->suspicion_due_ns, plane->check_due_ns));
    pthread_mutex_unlock(&plane->lock);
    poll(list->fds, list->count, timeout_ms);
    pthread_mutex_lock(&plane->lock);

    eventfd_t ignored;
    if (list->fds[0].revents)
        eventfd_read(plane->wake, &ignored);
    if (list->fds[1].revents && plane->listener.open)
        tutti_control_sockets_accept(plane);
    for (const struct pollfd *watched = list->fds + 2; socket; socket = socket->next, watched++)
        if (watched->revents && socket->handshake.fd >= 0)
            tutti_control_socket_serve(plane, socket);
    int64_t now_ns = tutti_running_ns();
    if (now_ns >= plane->check_due_ns)
        check_links(plane, now_ns);
    if (now_ns >= plane->suspicion_due_ns) {
        plane->suspicion_due_ns = TUTTI_NEVER;
        tutti_plane_latch(plane, plane->suspicion.fault, TUTTI_ERR_PEER, "%s",
                          plane->suspicion.cause.message);
    }
}

static void *keep_alive(void *argument)
{
    struct tutti_plane *plane = argument;
    struct watch_list list = {0};
    pthread_mutex_lock(&plane->lock);
    while (!may_stop(plane, tutti_running_ns())) {
        if (!fill_watch_list(plane, &list)) {
            tutti_plane_fail(plane, TUTTI_ERR_NO_MEMORY, "out of memory watching sockets");
            break;
        }
        poll_once(plane, &list);
    }
    pthread_mutex_unlock(&plane->lock);
    free(list.fds);
    return NULL;
}

static enum tutti_status initialize(struct tutti_plane *plane,
                                    const struct tutti_settings *settings,
                                    const struct tutti_address *address, struct tutti_error *err)
{
    TUTTI_TRY(tutti_settings_copy(settings, &plane->settings, err));
    plane->control.settings = &plane->settings;
    plane->peers = tutti_array_create(plane->control.endpoints, sizeof *plane->peers);
    plane->addresses = tutti_array_create(plane->control.endpoints, sizeof *plane->addresses);
    if (!plane->peers || !plane->addresses)
        return tutti_fail_memory(err, "creating a control plane");
    plane->wake = TUTTI_ABOVE_STANDARD_STREAMS(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (plane->wake < 0)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot create an eventfd: %s",
                          tutti_socket_reason(errno));
    struct tutti_addresses own = tutti_interfaces_choose(settings, address, &plane->interfaces);
    TUTTI_TRY(tutti_listener_open(&plane->listener, &own.at[0], &plane->token, plane->handshakes,
                                  TUTTI_PENDING_HANDSHAKES, err));
    for (int i = 1; i < tutti_addresses_count(&own); i++)
        tutti_listener_add(&plane->listener, &own.at[i]);
    return TUTTI_OK;
}

enum tutti_status tutti_plane_create(const struct tutti_control *shape,
                                     const struct tutti_address *address, struct tutti_plane **out,
                                     struct tutti_error *err)
{
    struct tutti_plane *plane = calloc(1, sizeof *plane);
    if (!plane)
        return tutti_fail_memory(err, "creating a control plane");
    plane->control = *shape;
    plane->wake = -1;
    plane->suspicion_due_ns = plane->check_due_ns = TUTTI_NEVER;
    pthread_mutex_init(&plane->lock, NULL);
    pthread_cond_init(&plane->changed, NULL);
    enum tutti_status status = initialize(plane, shape->settings, address, err);
    if (status != TUTTI_OK) {
        tutti_control_destroy(&plane->control);
        return status;
    }
    plane->control.address = plane->listener.addresses.at[0];
    add_to_live(plane);
    *out = plane;
    return TUTTI_OK;
}

enum tutti_status tutti_plane_start(struct tutti_plane *plane, const struct tutti_token *token,
                                    struct tutti_error *err)
{
    int self = plane->control.endpoint, next = (self + 1) % plane->control.endpoints;
    pthread_mutex_lock(&plane->lock);
    plane->token = plane->listener.token = *token;
    /* The other neighbours dial us. */
    tutti_control_socket_to(plane, tutti_tree_parent(self));
    if (tutti_tree_parent(next) != self)
        tutti_control_socket_to(plane, next);
    enum tutti_status status = tutti_thread_start(keep_alive, plane, &plane->thread, err);
    plane->running = status == TUTTI_OK;
    pthread_mutex_unlock(&plane->lock);
    return status;
}

enum tutti_status tutti_plane_open(enum tutti_status status, struct tutti_plane *plane,
                                   const struct tutti_token *token, struct tutti_control **out,
                                   struct tutti_error *err)
{
    if (status == TUTTI_OK)
        status = tutti_plane_start(plane, token, err);
    if (status == TUTTI_OK)
        status = tutti_oversubscription_detect(&plane->control, err);
    if (status == TUTTI_OK)
        *out = &plane->control;
    else if (plane)
        tutti_control_destroy(&plane->control);
    return status;
}

static void stop(struct tutti_plane *plane)
{
    pthread_mutex_lock(&plane->lock);
    send_close(plane);
    int64_t most_ns =
        tutti_control_failed(&plane->control) ? TUTTI_LINGER_AFTER_FAILURE_NS : TUTTI_LINGER_NS;
    plane->closing_ns =
        tutti_running_ns() + tutti_timeout_share(plane->settings.timeout_ns, most_ns);
    tutti_plane_wake(plane);
    pthread_mutex_unlock(&plane->lock);
    pthread_join(plane->thread, NULL);
}

static void forget(struct tutti_peer *peer)
{
    for (struct tutti_message *next; peer->inbox; peer->inbox = next) {
        next = peer->inbox->next;
        free(peer->inbox);
    }
    free(peer->close_message);
    tutti_failover_forget(peer, UINT64_MAX);
}

void tutti_control_destroy(struct tutti_control *control)
{
    if (!control)
        return;
    struct tutti_plane *plane = tutti_plane_of(control);
    remove_from_live(plane);
    if (plane->running)
        stop(plane);
    tutti_listener_close(&plane->listener);
    for (struct tutti_control_socket *next; plane->sockets; plane->sockets = next) {
        next = plane->sockets->next;
        tutti_control_socket_destroy(plane->sockets);
    }
    for (int peer = 0; plane->peers && peer < control->endpoints; peer++)
        forget(&plane->peers[peer]);
    tutti_investigation_end(&plane->investigation);
    tutti_socket_close(&plane->wake);
    pthread_cond_destroy(&plane->changed);
    pthread_mutex_destroy(&plane->lock);
    tutti_settings_release(&plane->settings);
    free(plane->peers);
    free(plane->addresses);
    free(plane);
}
