/* The latch, and how a failure spreads: whoever first hears of one tells all its sockets. */
#include "runtime/control/plane.h"
#include "runtime/control/policy.h"

#include <stdarg.h>
#include <stdio.h>

#define FORMAT_INTO(error, format)                                            \
    do {                                                                      \
        va_list arguments;                                                    \
        va_start(arguments, format);                                          \
        vsnprintf((error).message, sizeof(error).message, format, arguments); \
        va_end(arguments);                                                    \
    } while (0)

void tutti_plane_pass_on_failure(struct tutti_plane *plane, struct tutti_control_socket *socket)
{
    if (tutti_control_failed(&plane->control) && !plane->failure_is_local)
        tutti_control_socket_send(plane, socket, TUTTI_MESSAGE_FAILURE,
                                  atomic_load(&plane->control.latch), &plane->notice,
                                  sizeof plane->notice);
}

static void latch(struct tutti_plane *plane, struct tutti_fault fault, enum tutti_status status,
                  const char *message, const char *notice)
{
    if (tutti_control_failed(&plane->control))
        return;
    tutti_error_set(&plane->failure, "%s", message);
    tutti_error_set(&plane->notice.cause, "%s", notice);
    plane->fault = plane->notice.fault = fault;
    struct tutti_failure_flag *flag;
    LIST_FOREACH (flag, &plane->failure_flags, node)
        atomic_store(flag->word, 1);
    atomic_store(&plane->control.latch, status);
    if (plane->mirror)
        __atomic_store_n(plane->mirror, 1, __ATOMIC_RELEASE);
    pthread_cond_broadcast(&plane->changed);
    /* Early on, some neighbours in the tree and the ring have not connected yet. They would find
     * this endpoint gone, and report that in place of the cause. */
    if (!plane->closing_ns)
        tutti_control_sockets_connect(plane);
    for (struct tutti_control_socket *socket = plane->sockets; socket; socket = socket->next)
        tutti_plane_pass_on_failure(plane, socket);
}

void tutti_plane_latch(struct tutti_plane *plane, struct tutti_fault fault,
                       enum tutti_status status, const char *format, ...)
{
    struct tutti_error error;
    FORMAT_INTO(error, format);
    latch(plane, fault, status, error.message, error.message);
}

struct tutti_fault tutti_fault_sanitize(const struct tutti_plane *plane, struct tutti_fault fault)
{
    int endpoints = plane->control.endpoints;
    fault.device[sizeof fault.device - 1] = fault.peer_device[sizeof fault.peer_device - 1] = 0;
    bool is_possible = fault.kind > TUTTI_FAULT_UNKNOWN && fault.kind <= TUTTI_FAULT_PATH &&
                       fault.rank >= 0 && fault.rank < endpoints && fault.peer >= TUTTI_NONE &&
                       fault.peer < endpoints;
    return is_possible ? fault : tutti_fault_of_rank(TUTTI_NONE);
}

void tutti_plane_hear_failure(struct tutti_plane *plane, const struct tutti_message *message)
{
    struct tutti_failure_notice notice = {0};
    uint64_t status = message->header.tag;
    memcpy(&notice, message->body, message->header.bytes);
    tutti_plane_latch(plane, tutti_fault_sanitize(plane, notice.fault),
                      status == TUTTI_ERR_MISMATCH || status == TUTTI_ERR_TIMEOUT ? status
                                                                                  : TUTTI_ERR_PEER,
                      "%.*s", (int)sizeof notice.cause - 1, notice.cause.message);
}

void tutti_plane_fail(struct tutti_plane *plane, enum tutti_status status, const char *message)
{
    struct tutti_error notice;
    if (status == TUTTI_ERR_ABORTED)
        tutti_error_set(&notice, "rank %d aborted the communicator", plane->control.endpoint);
    else
        tutti_error_set(&notice, "rank %d failed: %s", plane->control.endpoint, message);
    bool shared =
        status == TUTTI_ERR_MISMATCH || status == TUTTI_ERR_TIMEOUT || status == TUTTI_ERR_PEER;
    latch(plane, tutti_fault_of_rank(shared ? TUTTI_NONE : plane->control.endpoint), status,
          message, shared ? message : notice.message);
}

enum tutti_status tutti_control_fail(struct tutti_control *control, enum tutti_status status,
                                     const char *format, ...)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    struct tutti_error error;
    FORMAT_INTO(error, format);
    pthread_mutex_lock(&plane->lock);
    plane->aborts += status == TUTTI_ERR_ABORTED;
    tutti_plane_fail(plane, status, error.message);
    pthread_mutex_unlock(&plane->lock);
    return atomic_load(&control->latch);
}

enum tutti_status tutti_control_blame(struct tutti_control *control, struct tutti_fault fault,
                                      enum tutti_status status, const char *format, ...)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    struct tutti_error error;
    FORMAT_INTO(error, format);
    pthread_mutex_lock(&plane->lock);
    latch(plane, fault, status, error.message, error.message);
    pthread_mutex_unlock(&plane->lock);
    return atomic_load(&control->latch);
}

void tutti_control_keep_failure_local(struct tutti_control *control)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    plane->failure_is_local = true;
    pthread_mutex_unlock(&plane->lock);
}

void tutti_control_suspect(struct tutti_control *control, struct tutti_fault fault,
                           const char *format, ...)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    if (plane->suspicion_due_ns == TUTTI_NEVER) {
        FORMAT_INTO(plane->suspicion.cause, format);
        plane->suspicion.fault = fault;
        plane->suspicion_due_ns = tutti_running_ns() + TUTTI_SUSPICION_NS;
        tutti_plane_wake(plane);
    }
    pthread_mutex_unlock(&plane->lock);
}

enum tutti_status tutti_control_status(struct tutti_control *control, struct tutti_error *err)
{
    /* The message was written before the latch, and never changes after. */
    enum tutti_status status = atomic_load(&control->latch);
    if (status != TUTTI_OK && err)
        *err = tutti_plane_of(control)->failure;
    return status;
}

struct tutti_fault tutti_control_fault(struct tutti_control *control)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    struct tutti_fault fault = plane->fault;
    pthread_mutex_unlock(&plane->lock);
    return fault;
}

void tutti_control_mirror_failure(struct tutti_control *control, volatile uint32_t *flag)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    plane->mirror = flag;
    if (flag && tutti_control_failed(control))
        __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&plane->lock);
}

void tutti_control_add_failure_flag(struct tutti_control *control, struct tutti_failure_flag *flag)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    LIST_INSERT_HEAD(&plane->failure_flags, flag, node);
    atomic_store(flag->word, tutti_control_failed(control));
    pthread_mutex_unlock(&plane->lock);
}

void tutti_control_remove_failure_flag(struct tutti_control *control,
                                       struct tutti_failure_flag *flag)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    LIST_REMOVE(flag, node);
    pthread_mutex_unlock(&plane->lock);
}

bool tutti_control_has_left(struct tutti_control *control, int peer)
{
    struct tutti_plane *plane = tutti_plane_of(control);
    pthread_mutex_lock(&plane->lock);
    bool left = plane->peers[peer].close_message || plane->peers[peer].unreachable;
    pthread_mutex_unlock(&plane->lock);
    return left;
}
