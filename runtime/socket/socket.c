#include "runtime/socket/socket.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "runtime/clock.h"
#include "runtime/socket/tie.h"
#include "support/array.h"
#include "support/standard_streams.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

/* For options that only help, and that some families lack. */
static void try_option(int fd, int level, int name, int value)
{
    (void)setsockopt(fd, level, name, &value, sizeof value);
}

static int open_socket(int family)
{
    int fd = TUTTI_ABOVE_STANDARD_STREAMS(socket(family, SOCK_STREAM | SOCKET_FLAGS, 0));
    if (fd >= 0)
        try_option(fd, IPPROTO_TCP, TCP_NODELAY, 1); /* accepted sockets inherit it */
    return fd;
}

static bool bind_to(int fd, const struct tutti_address *address)
{
    struct sockaddr_storage native;
    socklen_t length = tutti_address_to_native(address, &native);
    return bind(fd, (struct sockaddr *)&native, length) == 0;
}

bool tutti_socket_address(int fd, struct tutti_address *address)
{
    struct sockaddr_storage native = {0};
    socklen_t length = sizeof native;
    return getsockname(fd, (struct sockaddr *)&native, &length) == 0 &&
           tutti_address_from_native((struct sockaddr *)&native, address);
}

bool tutti_socket_peer_address(int fd, struct tutti_address *address)
{
    struct sockaddr_storage native = {0};
    socklen_t length = sizeof native;
    return getpeername(fd, (struct sockaddr *)&native, &length) == 0 &&
           tutti_address_from_native((struct sockaddr *)&native, address);
}

int tutti_socket_listen(struct tutti_address *address)
{
    int fd = open_socket(address->family);
    if (fd < 0)
        return -1;
    if (address->port)
        try_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->family == AF_INET6)
        try_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    tutti_socket_tie(fd, address, NULL);
    if (!bind_to(fd, address) || listen(fd, SOMAXCONN) != 0 ||
        (address->family != AF_UNIX && !tutti_socket_address(fd, address)))
        tutti_socket_close(&fd);
    return fd;
}

/* An abstract name has no permissions, so each end asks the kernel who the other is. */
static int refuse_other_users(int fd)
{
    struct tutti_address own;
    struct ucred peer;
    if (fd < 0 || tutti_socket_address(fd, &own))
        return fd;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        peer.uid != geteuid()) {
        tutti_socket_close(&fd);
        errno = EACCES;
    }
    return fd;
}

int tutti_socket_accept(int listener)
{
    return refuse_other_users(
        TUTTI_ABOVE_STANDARD_STREAMS(accept4(listener, NULL, NULL, SOCKET_FLAGS)));
}

static bool bind_source(int fd, const struct tutti_address *from, const struct tutti_address *to)
{
    if (!from || from->family != to->family ||
        tutti_address_is_loopback(from) != tutti_address_is_loopback(to))
        return true;
    struct tutti_address source = *from;
    source.port = 0;
    /* Leaves the port to connect(), which can use one port towards many peers. */
    try_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    tutti_socket_tie(fd, &source, to);
    return bind_to(fd, &source);
}

int tutti_socket_connect(const struct tutti_address *from, const struct tutti_address *to)
{
    struct sockaddr_storage native;
    socklen_t length = tutti_address_to_native(to, &native);
    if (length == 0) {
        errno = EAFNOSUPPORT;
        return -1;
    }
    int fd = open_socket(to->family);
    if (fd < 0)
        return -1;
    /* The ephemeral port that this gets may be the one that the next job's bootstrap server
     * needs. */
    try_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (!bind_source(fd, from, to) ||
        (connect(fd, (struct sockaddr *)&native, length) != 0 && errno != EINPROGRESS))
        tutti_socket_close(&fd);
    return refuse_other_users(fd);
}

void tutti_socket_close(int *fd)
{
    int code = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = code;
}

const char *tutti_socket_reason(int code)
{
    if (code == EMFILE)
        return "too many open files; raise the limit with ulimit -n";
    return code ? strerror(code) : "the connection was closed";
}

static enum tutti_io stopped(ssize_t result)
{
    if (result == 0)
        errno = 0;
    return errno == EAGAIN || errno == EINTR ? TUTTI_IO_AGAIN : TUTTI_IO_BROKEN;
}

enum tutti_io tutti_socket_read(int fd, void *data, size_t bytes, size_t *done)
{
    while (*done < bytes) {
        ssize_t moved = recv(fd, (char *)data + *done, bytes - *done, MSG_DONTWAIT);
        if (moved <= 0)
            return stopped(moved);
        *done += moved;
    }
    return TUTTI_IO_DONE;
}

enum tutti_io tutti_socket_write(int fd, const void *data, size_t bytes, size_t *done)
{
    while (*done < bytes) {
        ssize_t moved =
            send(fd, (const char *)data + *done, bytes - *done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved <= 0)
            return stopped(moved);
        *done += moved;
    }
    return TUTTI_IO_DONE;
}

int tutti_poll_timeout_ms(int64_t deadline_ns)
{
    if (deadline_ns == TUTTI_NEVER)
        return INT_MAX;
    int64_t left_ns = TUTTI_MIN(deadline_ns - tutti_running_ns(), TUTTI_LONGEST_SLEEP_NS);
    return left_ns <= 0 ? 0 : (int)(left_ns / 1000000 + 1);
}

bool tutti_socket_await(int fd, short events, int64_t deadline_ns)
{
    struct pollfd watched = {.fd = fd, .events = events};
    for (int ms; (ms = tutti_poll_timeout_ms(deadline_ns)) > 0;)
        if (poll(&watched, 1, ms) > 0)
            return true;
    return false;
}

enum tutti_io tutti_socket_read_by(int fd, void *data, size_t bytes, int64_t deadline_ns)
{
    size_t done = 0;
    enum tutti_io io;
    do
        io = tutti_socket_read(fd, data, bytes, &done);
    while (io == TUTTI_IO_AGAIN && tutti_socket_await(fd, POLLIN, deadline_ns));
    return io;
}

enum tutti_io tutti_socket_write_by(int fd, const void *data, size_t bytes, int64_t deadline_ns)
{
    size_t done = 0;
    enum tutti_io io;
    do
        io = tutti_socket_write(fd, data, bytes, &done);
    while (io == TUTTI_IO_AGAIN && tutti_socket_await(fd, POLLOUT, deadline_ns));
    return io;
}
