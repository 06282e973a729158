/* Tells a dead link from a congested one.
 *
 * A connection that gets no acknowledgements proves little, since TCP tries again only a few times
 * in a second. So the one that has been silent longest is investigated. Many small probes go along
 * its path, each a new connection to the port that it dialled, and any answer from the peer's
 * kernel clears the link. Meanwhile the peer is asked, by whatever path works, about its end. The
 * link is dead if only that question is answered within TUTTI_LINK_TIMEOUT. */
#include "runtime/control/plane.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

void tutti_control_watch_link(struct tutti_control *control, struct tutti_link_watch *watch)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    if (plane->settings.link_timeout_ns && tutti_peer_has_alternatives(plane, watch->peer)) {
        watch->is_listed = true;
        watch->silence = (struct tutti_silence){0};
        LIST_INSERT_HEAD(&plane->watches, watch, node);
        tutti_plane_schedule_check(plane);
    }
    pthread_mutex_unlock(&plane->lock);
}

void tutti_investigation_end(struct tutti_investigation *investigation)
{
    for (int i = 0; i < TUTTI_MIN(investigation->probe_count, TUTTI_MOST_PROBES); i++)
        tutti_socket_close(&investigation->probes[i]);
    *investigation = (struct tutti_investigation){0};
}

void tutti_control_unwatch_link(struct tutti_control *control, struct tutti_link_watch *watch)
{
    if (!watch->is_listed)
        return;
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    if (plane->investigation.watch == watch)
        tutti_investigation_end(&plane->investigation);
    LIST_REMOVE(watch, node);
    watch->is_listed = false;
    pthread_mutex_unlock(&plane->lock);
}

/* An interface that goes down may lose its address, and is then known only from earlier. */
static struct tutti_link_state read_state(const struct tutti_plane *plane,
                                          const struct tutti_address *address)
{
    struct tutti_interfaces interfaces;
    tutti_interfaces_read(&interfaces);
    const struct tutti_interface *now = tutti_interfaces_find(&interfaces, address);
    const struct tutti_interface *known =
        now ? now : tutti_interfaces_find(&plane->interfaces, address);
    struct tutti_link_state state = {.address = *address, .is_down = known && !(now && now->is_up)};
    snprintf(state.device, sizeof state.device, "%s", known ? known->name : "");
    return state;
}

struct tutti_fault tutti_fault_of_socket(struct tutti_control *control, int peer,
                                         const struct tutti_address *from, int code)
{
    if (code != ETIMEDOUT && code != EHOSTUNREACH && code != ENETUNREACH && code != ENETDOWN)
        return tutti_fault_of_rank(peer);
    struct tutti_link_state own = read_state(tutti_plane_of(control), from);
    struct tutti_fault fault = {.kind = own.is_down ? TUTTI_FAULT_LINK : TUTTI_FAULT_PATH,
                                .rank = control->endpoint,
                                .peer = peer};
    memcpy(fault.device, own.device, sizeof own.device);
    return fault;
}

static void clear_link(struct tutti_plane *plane)
{
    const struct tutti_socket_path *path = &plane->investigation.watch->path;
    struct tutti_link_watch *watch;
    LIST_FOREACH (watch, &plane->watches, node)
        if (tutti_socket_paths_match(&watch->path, path))
            watch->silence.since_ns = 0;
    tutti_investigation_end(&plane->investigation);
}

void tutti_links_hear(struct tutti_plane *plane, struct tutti_control_socket *socket,
                      const struct tutti_message *message)
{
    struct tutti_investigation *investigation = &plane->investigation;
    const struct tutti_link_watch *watch = investigation->watch;
    struct tutti_link_state state = {0};
    memcpy(&state, message->body, message->header.bytes);
    state.device[sizeof state.device - 1] = '\0';
    if (message->header.kind == TUTTI_MESSAGE_LINK_QUERY) {
        state = read_state(plane, &state.address);
        tutti_control_socket_send(plane, socket, TUTTI_MESSAGE_LINK_STATE, 0, &state, sizeof state);
    } else if (watch && tutti_socket_paths_match(&socket->path, &watch->path)) {
        clear_link(plane);
    } else if (watch && watch->peer == socket->peer &&
               tutti_addresses_match(&state.address, &watch->path.to)) {
        investigation->theirs = state;
    }
}

/* A refusal is an answer too, and the usual one, since the listener has closed. */
static bool is_answered(int *probe)
{
    int code = 0;
    if (poll(&(struct pollfd){.fd = *probe, .events = POLLOUT}, 1, 0) <= 0)
        return false;
    (void)getsockopt(*probe, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    tutti_socket_close(probe);
    return code == 0 || code == ECONNREFUSED || code == ECONNRESET;
}

/* Returns whether the probe was answered at once. One that this process lacks the descriptors or
 * the memory for shows nothing, and does not count. */
static bool send_probe(struct tutti_investigation *investigation)
{
    const struct tutti_socket_path *path = &investigation->watch->path;
    int probe = tutti_socket_connect(&path->from, &path->to), code = probe < 0 ? errno : 0;
    if (code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS)
        return false;
    int *slot = &investigation->probes[investigation->probe_count % TUTTI_MOST_PROBES];
    if (investigation->probe_count++ >= TUTTI_MOST_PROBES)
        tutti_socket_close(slot);
    *slot = probe;
    return code == ECONNREFUSED;
}

/* Returns whether the link has answered. */
static bool probe_link(struct tutti_investigation *investigation)
{
    bool answered = false;
    for (int i = 0; i < TUTTI_MIN(investigation->probe_count, TUTTI_MOST_PROBES); i++)
        answered |= is_answered(&investigation->probes[i]);
    bool is_burst = investigation->checks > 0 && investigation->probe_count < TUTTI_MOST_PROBES;
    for (int i = 0; !answered && i < (is_burst ? TUTTI_PROBES_PER_CHECK : 1); i++)
        answered = send_probe(investigation);
    return answered;
}

static void report_dead_link(struct tutti_plane *plane, int64_t silent_ns)
{
    const struct tutti_link_watch *watch = plane->investigation.watch;
    struct tutti_link_state ends[] = {read_state(plane, &watch->path.from),
                                      plane->investigation.theirs};
    int ranks[] = {plane->control.endpoint, watch->peer};
    int first = ends[1].is_down && !ends[0].is_down;
    struct tutti_fault fault = {.kind = ends[first].is_down ? TUTTI_FAULT_LINK : TUTTI_FAULT_PATH,
                                .rank = ranks[first],
                                .peer = ranks[!first]};
    memcpy(fault.device, ends[first].device, sizeof ends->device);
    memcpy(fault.peer_device, ends[!first].device, sizeof ends->device);
    ends[0].address.port = ends[1].address.port = 0;
    tutti_plane_latch(plane, fault, TUTTI_ERR_PEER,
                      "%s %s of rank %d (%s) %s %s of rank %d (%s): nothing has crossed for %.2g s "
                      "(TUTTI_LINK_TIMEOUT)",
                      ends[first].is_down ? "the link of" : "the network has cut", fault.device,
                      fault.rank, tutti_address_format(&ends[first].address).text,
                      ends[first].is_down ? "is down, on the way to" : "off from",
                      fault.peer_device, fault.peer,
                      tutti_address_format(&ends[!first].address).text, tutti_seconds(silent_ns));
}

static void investigate(struct tutti_plane *plane, int64_t now_ns)
{
    struct tutti_investigation *investigation = &plane->investigation;
    const struct tutti_link_watch *watch = investigation->watch;
    int64_t silent_ns = watch->silence.since_ns ? now_ns - watch->silence.since_ns : 0;
    int64_t limit_ns = TUTTI_MAX(plane->settings.link_timeout_ns,
                                 TUTTI_SILENT_ROUND_TRIPS * watch->silence.round_trip_ns);
    if (silent_ns < TUTTI_SILENCE_NS || probe_link(investigation)) {
        clear_link(plane);
    } else if (silent_ns >= limit_ns && investigation->probe_count >= TUTTI_LEAST_PROBES &&
               investigation->theirs.address.family) {
        report_dead_link(plane, silent_ns);
    } else if (investigation->checks++ % TUTTI_CHECKS_PER_QUERY == 1) {
        struct tutti_link_state query = {.address = watch->path.to};
        tutti_control_socket_send(plane, tutti_control_socket_to(plane, watch->peer),
                                  TUTTI_MESSAGE_LINK_QUERY, 0, &query, sizeof query);
    }
}

bool tutti_links_check(struct tutti_plane *plane, int64_t now_ns)
{
    struct tutti_investigation *investigation = &plane->investigation;
    if (tutti_control_failed(&plane->control)) {
        tutti_investigation_end(investigation);
        return false;
    }
    struct tutti_link_watch *watch, *quietest = NULL;
    int64_t longest_ns = TUTTI_SILENCE_NS;
    LIST_FOREACH (watch, &plane->watches, node) {
        int64_t silent_ns = tutti_silence_update(&watch->silence, watch->fd, now_ns);
        if (silent_ns >= longest_ns) {
            longest_ns = silent_ns;
            quietest = watch;
        }
    }
    if (!investigation->watch)
        investigation->watch = quietest;
    if (investigation->watch)
        investigate(plane, now_ns);
    return !LIST_EMPTY(&plane->watches);
}
