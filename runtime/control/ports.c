/* Fails a stalled communicator whose RDMA port has gone down. The NIC itself would try again for
 * half a minute, though the job could go on with the other ports. */
#include <stdio.h>

#include "runtime/control/plane.h"

void tutti_control_watch_port(struct tutti_control *control, struct tutti_port_watch *watch)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    if (plane->settings.link_timeout_ns) {
        watch->is_listed = true;
        LIST_INSERT_HEAD(&plane->ports, watch, node);
    }
    pthread_mutex_unlock(&plane->lock);
}

void tutti_control_unwatch_port(struct tutti_control *control, struct tutti_port_watch *watch)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    if (watch->is_listed)
        LIST_REMOVE(watch, node);
    watch->is_listed = false;
    pthread_mutex_unlock(&plane->lock);
}

static void check_port(struct tutti_plane *plane, struct tutti_port_watch *watch, int64_t now_ns)
{
    watch->asked_ns = now_ns;
    watch->lost_ns = !watch->is_lost(watch) ? 0 : watch->lost_ns ? watch->lost_ns : now_ns;
    if (!watch->lost_ns || now_ns - watch->lost_ns < plane->settings.link_timeout_ns)
        return;
    struct tutti_fault fault = {
        .kind = TUTTI_FAULT_LINK, .rank = plane->control.endpoint, .peer = watch->peer};
    snprintf(fault.device, sizeof fault.device, "%s", watch->device);
    tutti_plane_latch(
        plane, fault, TUTTI_ERR_PEER,
        "the link of %s of rank %d is down, and has been for %.2g s (TUTTI_LINK_TIMEOUT)",
        fault.device, fault.rank, tutti_seconds(now_ns - watch->lost_ns));
}

bool tutti_ports_check(struct tutti_plane *plane, int64_t now_ns)
{
    bool is_stalled = plane->stalled_threads && !tutti_control_failed(&plane->control);
    struct tutti_port_watch *watch;
    LIST_FOREACH (watch, &plane->ports, node) {
        if (!is_stalled)
            watch->lost_ns = 0;
        else if (watch->lost_ns || now_ns - watch->asked_ns >= TUTTI_PORT_CHECK_NS)
            check_port(plane, watch, now_ns);
    }
    return is_stalled && !LIST_EMPTY(&plane->ports);
}
