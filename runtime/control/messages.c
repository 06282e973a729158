/* Tagged messages between two endpoints, and collectives of them along the tree. */
#include "runtime/control/plane.h"

void tutti_inbox_add(struct tutti_plane *plane, int peer, struct tutti_message *message)
{
    struct tutti_peer *sender = &plane->peers[peer];
    *(sender->inbox ? &sender->newest->next : &sender->inbox) = message;
    sender->newest = message;
    plane->unseen = true;
    pthread_cond_broadcast(&plane->changed);
}

struct tutti_message *tutti_inbox_take(struct tutti_peer *sender, uint64_t tag)
{
    struct tutti_message *before = NULL, *message = sender->inbox;
    for (; message && message->header.tag != tag; message = message->next)
        before = message;
    if (message) {
        *(before ? &before->next : &sender->inbox) = message->next;
        if (sender->newest == message)
            sender->newest = before;
    }
    return message;
}

static void send_to_self(struct tutti_plane *plane, uint64_t tag, const void *data, size_t bytes)
{
    struct tutti_message *message = malloc(sizeof *message + bytes);
    if (!message) {
        tutti_plane_fail(plane, TUTTI_ERR_NO_MEMORY, "out of memory sending a message");
        return;
    }
    *message = (struct tutti_message){.header = {TUTTI_MESSAGE_DATA, (uint32_t)bytes, tag}};
    if (bytes)
        memcpy(message->body, data, bytes);
    tutti_inbox_add(plane, plane->control.endpoint, message);
}

enum tutti_status tutti_control_send(struct tutti_control *control, int peer, uint64_t tag,
                                     const void *data, size_t bytes, struct tutti_error *err)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    if (bytes > TUTTI_MAX_MESSAGE_BYTES)
        tutti_control_fail(control, TUTTI_ERR_UNSUPPORTED,
                           "a control message of %zu bytes is over the limit of %zu", bytes,
                           TUTTI_MAX_MESSAGE_BYTES);
    TUTTI_TRY(tutti_control_status(control, err));
    pthread_mutex_lock(&plane->lock);
    if (peer == control->endpoint)
        send_to_self(plane, tag, data, bytes);
    else
        tutti_control_socket_send(plane, tutti_control_socket_to(plane, peer), TUTTI_MESSAGE_DATA,
                                  tag, data, bytes);
    pthread_mutex_unlock(&plane->lock);
    return tutti_control_status(control, err);
}

/* With the lock. */
static bool take(struct tutti_plane *plane, int peer, uint64_t tag, void *data, size_t bytes)
{
    struct tutti_message *message = tutti_inbox_take(&plane->peers[peer], tag);
    bool fits = message && message->header.bytes == bytes;
    if (fits && bytes)
        memcpy(data, message->body, bytes);
    if (message && !fits)
        tutti_plane_latch(plane, tutti_fault_of_pair(peer, plane->control.endpoint),
                          TUTTI_ERR_MISMATCH,
                          "ranks disagree on the order of calls: rank %d sent a control message of "
                          "%u bytes where rank %d expected %zu",
                          peer, message->header.bytes, plane->control.endpoint, bytes);
    free(message);
    return fits;
}

void tutti_plane_sleep(struct tutti_plane *plane, int64_t ns)
{
    int64_t end_ns = tutti_clock_ns() + ns;
    struct timespec end = {end_ns / TUTTI_NS_PER_S, end_ns % TUTTI_NS_PER_S};
    pthread_cond_clockwait(&plane->changed, &plane->lock, CLOCK_MONOTONIC, &end);
}

void tutti_plane_sleep_unless_failed(struct tutti_plane *plane, int64_t ns)
{
    if (!tutti_control_failed(&plane->control))
        tutti_plane_sleep(plane, ns);
}

bool tutti_control_try_receive(struct tutti_control *control, int peer, uint64_t tag, void *data,
                               size_t bytes)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    bool taken = !tutti_control_failed(control) && take(plane, peer, tag, data, bytes);
    pthread_mutex_unlock(&plane->lock);
    return taken;
}

void tutti_control_await_message(struct tutti_control *control, int64_t ns)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    if (!plane->unseen)
        tutti_plane_sleep_unless_failed(plane, ns);
    plane->unseen = false;
    pthread_mutex_unlock(&plane->lock);
}

enum tutti_status tutti_control_receive(struct tutti_control *control, int peer, uint64_t tag,
                                        void *data, size_t bytes, struct tutti_error *err)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    struct tutti_wait wait = {0};
    enum tutti_status status = TUTTI_OK;
    while (status == TUTTI_OK) {
        bool has_idle_work = tutti_idle(&plane->settings);
        pthread_mutex_lock(&plane->lock);
        bool taken = take(plane, peer, tag, data, bytes);
        if (!taken) {
            tutti_plane_sleep_unless_failed(
                plane, has_idle_work ? TUTTI_NS_PER_MS
                                     : tutti_check_interval_ns(plane->settings.timeout_ns));
            taken = take(plane, peer, tag, data, bytes);
        }
        pthread_mutex_unlock(&plane->lock);
        if (taken)
            break;
        status = tutti_wait_check(control, &wait, peer, err);
    }
    tutti_wait_reset(control, &wait);
    return status;
}

static enum tutti_status pass_down(struct tutti_control *control, void *data, size_t bytes,
                                   struct tutti_error *err)
{
    int self = control->endpoint, span = tutti_tree_span(self, control->endpoints);
    if (self > 0)
        TUTTI_TRY(tutti_control_receive(control, tutti_tree_parent(self), TUTTI_TAG_DOWN, data,
                                        bytes, err));
    for (int step = TUTTI_MAX_ENDPOINTS; step > 0; step /= 2)
        if (step < span)
            TUTTI_TRY(tutti_control_send(control, self + step, TUTTI_TAG_DOWN, data, bytes, err));
    return TUTTI_OK;
}

enum tutti_status tutti_control_allgather(struct tutti_control *control, const void *mine,
                                          void *all, size_t bytes, struct tutti_error *err)
{
    int self = control->endpoint, count = control->endpoints, span = tutti_tree_span(self, count);
    char *subtree = (char *)all + self * bytes;
    TUTTI_TRY(tutti_control_status(control, err));
    memmove(subtree, mine, bytes);
    for (int step = 1; step < span; step *= 2)
        TUTTI_TRY(tutti_control_receive(control, self + step, TUTTI_TAG_UP, subtree + step * bytes,
                                        tutti_tree_span(self + step, count) * bytes, err));
    if (self > 0)
        TUTTI_TRY(tutti_control_send(control, tutti_tree_parent(self), TUTTI_TAG_UP, subtree,
                                     span * bytes, err));
    return pass_down(control, all, count * bytes, err);
}

enum tutti_status tutti_control_broadcast(struct tutti_control *control, int root, void *data,
                                          size_t bytes, struct tutti_error *err)
{
    if (root != 0 && control->endpoint == root)
        TUTTI_TRY(tutti_control_send(control, 0, TUTTI_TAG_TO_TOP, data, bytes, err));
    if (root != 0 && control->endpoint == 0)
        TUTTI_TRY(tutti_control_receive(control, root, TUTTI_TAG_TO_TOP, data, bytes, err));
    return pass_down(control, data, bytes, err);
}

enum tutti_status tutti_control_barrier(struct tutti_control *control, struct tutti_error *err)
{
    char nothing = 0;
    return tutti_control_allgather(control, &nothing, &nothing, 0, err);
}
