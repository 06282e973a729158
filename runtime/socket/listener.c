#include "runtime/socket/listener.h"

#include <errno.h>
#include <sys/epoll.h>

#include "runtime/socket/policy.h"
#include "support/standard_streams.h"

/* An event's index, for the first of the listening sockets themselves. */
#define LISTENER (UINT32_MAX - TUTTI_MOST_ADDRESSES)

static bool watch(struct tutti_listener *listener, int fd, uint32_t slot)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = slot};
    return epoll_ctl(listener->events, EPOLL_CTL_ADD, fd, &event) == 0;
}

/* A forked child may hold a copy of the socket, and closing ours would then not end the watch. */
static int take_socket(struct tutti_listener *listener, struct tutti_handshake *slot)
{
    int fd = slot->fd;
    if (fd >= 0)
        epoll_ctl(listener->events, EPOLL_CTL_DEL, fd, NULL);
    slot->fd = -1;
    return fd;
}

static void drop_socket(struct tutti_listener *listener, struct tutti_handshake *slot)
{
    int fd = take_socket(listener, slot);
    tutti_socket_close(&fd);
}

bool tutti_listener_add(struct tutti_listener *listener, const struct tutti_address *address)
{
    if (listener->count == TUTTI_MOST_ADDRESSES)
        return false;
    struct tutti_address bound = *address;
    int fd = tutti_socket_listen(&bound);
    if (fd < 0 || !watch(listener, fd, LISTENER + listener->count)) {
        tutti_socket_close(&fd);
        return false;
    }
    listener->addresses.at[listener->count] = bound;
    listener->fds[listener->count++] = fd;
    return true;
}

enum tutti_status tutti_listener_open(struct tutti_listener *listener,
                                      const struct tutti_address *address,
                                      const struct tutti_token *token,
                                      struct tutti_handshake *handshakes, uint32_t capacity,
                                      struct tutti_error *err)
{
    *listener = (struct tutti_listener){
        .open = true, .token = *token, .handshakes = handshakes, .capacity = capacity};
    listener->events = TUTTI_ABOVE_STANDARD_STREAMS(epoll_create1(EPOLL_CLOEXEC));
    if (listener->events >= 0 && tutti_listener_add(listener, address))
        return TUTTI_OK;
    int code = errno;
    tutti_listener_abandon(listener);
    tutti_error_set(err, "cannot listen on %s: %s", tutti_address_format(address).text,
                    tutti_socket_reason(code));
    errno = code;
    return TUTTI_ERR_SYSTEM;
}

void tutti_listener_abandon(struct tutti_listener *listener)
{
    if (!listener->open)
        return;
    for (uint32_t i = 0; i < listener->capacity && i < listener->arrivals; i++)
        tutti_socket_close(&listener->handshakes[i].fd);
    for (int i = 0; i < listener->count; i++)
        tutti_socket_close(&listener->fds[i]);
    tutti_socket_close(&listener->events);
    listener->open = false;
}

void tutti_listener_close(struct tutti_listener *listener)
{
    for (int i = 0; listener->open && i < listener->count; i++)
        shutdown(listener->fds[i], SHUT_RDWR); /* in forked children too */
    tutti_listener_abandon(listener);
}

static bool drop_oldest(struct tutti_listener *listener)
{
    uint64_t first =
        listener->arrivals > listener->capacity ? listener->arrivals - listener->capacity : 0;
    for (uint64_t arrival = first; arrival < listener->arrivals; arrival++)
        if (listener->handshakes[arrival % listener->capacity].fd >= 0) {
            drop_socket(listener, &listener->handshakes[arrival % listener->capacity]);
            return true;
        }
    return false;
}

/* False when the process has run out of something. Any other error only means that the client has
 * gone. */
static bool accept_socket(struct tutti_listener *listener, int listening)
{
    int fd = tutti_socket_accept(listening);
    if (fd < 0)
        return (errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != ENOBUFS) ||
               drop_oldest(listener);
    uint32_t index = listener->arrivals % listener->capacity;
    struct tutti_handshake *slot = &listener->handshakes[index];
    if (listener->arrivals++ >= listener->capacity)
        drop_socket(listener, slot);
    if (tutti_handshake_serve(slot, fd, &listener->label))
        return watch(listener, fd, index);
    tutti_socket_close(&slot->fd);
    return true;
}

enum tutti_io tutti_listener_accept(struct tutti_listener *listener, int *fd,
                                    struct tutti_hello *hello)
{
    struct epoll_event event;
    for (int i = 0;
         i < TUTTI_LISTENER_EVENTS_PER_CALL && epoll_wait(listener->events, &event, 1, 0) == 1;
         i++) {
        if (event.data.u32 >= LISTENER) {
            if (!accept_socket(listener, listener->fds[event.data.u32 - LISTENER]))
                return TUTTI_IO_BROKEN;
            continue;
        }
        struct tutti_handshake *slot = &listener->handshakes[event.data.u32];
        enum tutti_io io = tutti_handshake_advance(slot, &listener->token);
        if (io == TUTTI_IO_DONE) {
            *hello = slot->transcript.hello;
            *fd = take_socket(listener, slot);
            return TUTTI_IO_DONE;
        }
        if (io == TUTTI_IO_BROKEN)
            drop_socket(listener, slot);
    }
    return TUTTI_IO_AGAIN;
}
