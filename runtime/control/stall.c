/* Finds out why a wait does not end.
 *
 * A stalled endpoint pings the peer that it waits for. The ping has its latest signatures, so the
 * peer can detect a mismatch. That peer is seldom at fault, since it is usually waiting too. So
 * just before the deadline, a timeout probe is passed along the chain of waits. It ends either at
 * an endpoint that is not waiting, which reports itself as late, or at one that has stopped
 * answering pings, which the endpoint before it reports. */
#include "runtime/control/plane.h"
#include "runtime/control/policy.h"

#include <inttypes.h>
#include <stdio.h>

struct call_text {
    char text[160];
};

static struct call_text describe_call(const char *lead, const struct tutti_signature *signature)
{
    struct call_text call;
    char text[96];
    snprintf(call.text, sizeof call.text, "%s %" PRIu32 " (%s)", lead, signature->sequence + 1,
             tutti_signature_describe(signature, text, sizeof text));
    return call;
}

static struct call_text describe_latest_call(struct tutti_plane *plane)
{
    struct tutti_signature latest;
    return tutti_history_latest(plane, &latest)
               ? describe_call("during or after collective", &latest)
               : (struct call_text){"before the first collective"};
}

static void ping(struct tutti_plane *plane, struct tutti_control_socket *socket, bool probe,
                 int64_t now_ns)
{
    struct tutti_peer *peer = &plane->peers[socket->peer];
    int64_t interval_ns = tutti_timeout_share(plane->settings.timeout_ns, TUTTI_PING_NS);
    if (!probe && (peer->silent_ns || now_ns - peer->pinged_ns < interval_ns))
        return;
    tutti_history_send(plane, socket, probe ? TUTTI_MESSAGE_TIMEOUT_PROBE : TUTTI_MESSAGE_PING,
                       plane->awaited != TUTTI_NONE);
    peer->pinged_ns = now_ns;
    peer->silent_ns = peer->silent_ns ? peer->silent_ns : now_ns;
}

static bool concerns(const struct tutti_plane *plane, const struct tutti_control_socket *socket)
{
    const struct tutti_peer *peer = &plane->peers[socket->peer];
    return socket == peer->socket && !peer->close_message && !peer->unreachable &&
           (plane->awaited == TUTTI_NONE || plane->awaited == socket->peer);
}

static bool is_probing(const struct tutti_plane *plane, int64_t now_ns)
{
    return plane->probed_ns &&
           now_ns - plane->probed_ns < 2 * tutti_inquiry_ns(plane->settings.timeout_ns);
}

static void inquire(struct tutti_plane *plane, bool out_of_time, int64_t now_ns)
{
    bool probe = out_of_time && !is_probing(plane, now_ns);
    if (probe)
        plane->probed_ns = now_ns;
    if (plane->awaited != TUTTI_NONE)
        tutti_control_socket_to(plane, plane->awaited);
    for (struct tutti_control_socket *socket = plane->sockets; socket; socket = socket->next) {
        if (!concerns(plane, socket))
            continue;
        ping(plane, socket, probe, now_ns);
        int64_t silent_ns = plane->peers[socket->peer].silent_ns;
        if (is_probing(plane, now_ns) && silent_ns &&
            now_ns - silent_ns > 2 * tutti_inquiry_ns(plane->settings.timeout_ns))
            tutti_plane_latch(plane, tutti_fault_of_rank(socket->peer), TUTTI_ERR_TIMEOUT,
                              "timed out: rank %d (%s) has not answered for %.3g s, %s: it is "
                              "stopped, or its link is down",
                              socket->peer, tutti_peer_address(plane, socket->peer).text,
                              tutti_seconds(now_ns - silent_ns), describe_latest_call(plane).text);
    }
}

static void blame_self(struct tutti_plane *plane, const struct tutti_message *probe)
{
    struct tutti_fault self = tutti_fault_of_rank(plane->control.endpoint);
    struct tutti_signature mine, theirs;
    bool behind = probe->header.bytes >= sizeof theirs;
    if (behind) {
        memcpy(&theirs, probe->body + probe->header.bytes - sizeof theirs, sizeof theirs);
        behind =
            !tutti_history_latest(plane, &mine) || (int32_t)(mine.sequence - theirs.sequence) < 0;
    }
    if (behind)
        tutti_plane_latch(plane, self, TUTTI_ERR_TIMEOUT,
                          "timed out: rank %d is alive, but %s within TUTTI_TIMEOUT",
                          plane->control.endpoint,
                          describe_call("did not call collective", &theirs).text);
    else if (probe->header.tag)
        tutti_plane_latch(plane, self, TUTTI_ERR_TIMEOUT,
                          "timed out: rank %d is alive, but kept a peer waiting for all of "
                          "TUTTI_TIMEOUT, %s",
                          plane->control.endpoint, describe_latest_call(plane).text);
}

void tutti_stall_answer(struct tutti_plane *plane, struct tutti_control_socket *socket,
                        const struct tutti_message *ping)
{
    tutti_history_compare(plane, socket->peer, ping);
    tutti_control_socket_send(plane, socket, TUTTI_MESSAGE_PONG, 0, NULL, 0);
    if (ping->header.kind != TUTTI_MESSAGE_TIMEOUT_PROBE)
        return;
    if (plane->stalled_threads)
        inquire(plane, true, tutti_running_ns());
    else
        blame_self(plane, ping);
}

static void check_departures(struct tutti_plane *plane, struct tutti_wait *wait, int64_t now_ns)
{
    for (int peer = 0; plane->closed_peers && peer < plane->control.endpoints; peer++)
        if (plane->peers[peer].close_message)
            tutti_history_compare(plane, peer, plane->peers[peer].close_message);

    /* A caller may wait for several peers in turn, so the first to be missed is remembered. */
    const struct tutti_peer *peer =
        plane->awaited == TUTTI_NONE ? NULL : &plane->peers[plane->awaited];
    if (!peer || !(peer->close_message || peer->unreachable))
        return;
    if (!wait->missed_ns) {
        wait->missed_ns = now_ns;
        wait->missed_peer = plane->awaited;
    } else if (wait->missed_peer == plane->awaited &&
               now_ns - wait->missed_ns >
                   tutti_timeout_share(plane->settings.timeout_ns, TUTTI_DEPARTURE_NS)) {
        tutti_plane_latch(plane, tutti_fault_of_rank(plane->awaited), TUTTI_ERR_PEER,
                          "rank %d (%s) %s while a peer waited for it, %s: %s", plane->awaited,
                          tutti_peer_address(plane, plane->awaited).text,
                          tutti_peer_departure(peer), describe_latest_call(plane).text,
                          peer->close_message ? "it exited or destroyed its communicator"
                                              : tutti_socket_reason(peer->reason));
    }
}

/* The probe found no rank at fault. Either the waits form a cycle, or the data's network is down
 * while the control plane's works. */
static void time_out(struct tutti_plane *plane)
{
    char peer[32] = "its peers";
    if (plane->awaited != TUTTI_NONE)
        snprintf(peer, sizeof peer, "rank %d", plane->awaited);
    tutti_plane_latch(plane, tutti_fault_of_pair(plane->control.endpoint, plane->awaited),
                      TUTTI_ERR_TIMEOUT,
                      "timed out: nothing came from %s to rank %d in %.3g s (TUTTI_TIMEOUT), %s",
                      peer, plane->control.endpoint, tutti_seconds(plane->settings.timeout_ns),
                      describe_latest_call(plane).text);
}

enum tutti_status tutti_wait_check(struct tutti_control *control, struct tutti_wait *wait, int peer,
                                   struct tutti_error *err)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    int64_t real_ns = tutti_clock_ns(), timeout_ns = plane->settings.timeout_ns;
    int64_t stall_ns = tutti_timeout_share(timeout_ns, TUTTI_STALL_NS);
    if (!wait->since_ns)
        wait->since_ns = real_ns;
    if (real_ns - wait->since_ns < stall_ns || tutti_control_failed(control))
        return tutti_control_status(control, err);

    pthread_mutex_lock(&plane->lock);
    int64_t now_ns = tutti_running_ns();
    if (!wait->published) {
        wait->deadline_ns = tutti_deadline(now_ns - stall_ns, timeout_ns);
        plane->stalled_threads++;
        if (!LIST_EMPTY(&plane->ports))
            tutti_plane_schedule_check(plane);
    }
    wait->published = true;
    plane->awaited = peer == control->endpoint ? TUTTI_NONE : peer;
    int64_t left_ns = wait->deadline_ns - now_ns;
    check_departures(plane, wait, now_ns);
    inquire(plane, left_ns <= tutti_inquiry_ns(timeout_ns), now_ns);
    if (left_ns <= 0)
        time_out(plane);
    pthread_mutex_unlock(&plane->lock);
    return tutti_control_status(control, err);
}

void tutti_wait_withdraw(struct tutti_control *control)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    plane->stalled_threads--;
    pthread_mutex_unlock(&plane->lock);
}

void tutti_control_set_timeout(struct tutti_control *control, int64_t timeout_ns)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    plane->settings.timeout_ns = timeout_ns;
    pthread_mutex_unlock(&plane->lock);
}

void tutti_control_watch_peer(struct tutti_control *control, int peer)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    tutti_control_socket_to(plane, peer);
    pthread_mutex_unlock(&plane->lock);
}
