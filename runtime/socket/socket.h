/* Stream sockets that never block, never raise SIGPIPE and do not survive an exec. A function that
 * returns a descriptor returns -1 and sets errno when it fails. A local socket joins only
 * processes of one user. Deadlines are by tutti_running_ns. */
#ifndef TUTTI_RUNTIME_SOCKET_SOCKET_H
#define TUTTI_RUNTIME_SOCKET_SOCKET_H

#include <stddef.h>

#include "runtime/socket/address.h"

enum tutti_io {
    TUTTI_IO_DONE,
    TUTTI_IO_AGAIN,
    TUTTI_IO_BROKEN /* errno says why, and is 0 if the peer just closed its end */
};

/* A port of 0 is replaced with the one that the system chose. */
int tutti_socket_listen(struct tutti_address *address);
int tutti_socket_accept(int listener);
/* Only starts to connect: a failure may show on the first read. `from` may be NULL. */
int tutti_socket_connect(const struct tutti_address *from, const struct tutti_address *to);
/* Accepts -1, and leaves it behind. Keeps errno. */
void tutti_socket_close(int *fd);

bool tutti_socket_address(int fd, struct tutti_address *address);
bool tutti_socket_peer_address(int fd, struct tutti_address *address);
/* Why a socket broke, from errno as TUTTI_IO_BROKEN leaves it. */
const char *tutti_socket_reason(int code);

/* These go on from `*done` towards `bytes`, as far as they can without waiting. */
enum tutti_io tutti_socket_read(int fd, void *data, size_t bytes, size_t *done);
enum tutti_io tutti_socket_write(int fd, const void *data, size_t bytes, size_t *done);

/* These wait, and give TUTTI_IO_AGAIN at the deadline. */
enum tutti_io tutti_socket_read_by(int fd, void *data, size_t bytes, int64_t deadline_ns);
enum tutti_io tutti_socket_write_by(int fd, const void *data, size_t bytes, int64_t deadline_ns);
/* False at the deadline. */
bool tutti_socket_await(int fd, short events, int64_t deadline_ns);

/* What poll() takes for a deadline. It may end earlier, so that the clock is read often enough. */
int tutti_poll_timeout_ms(int64_t deadline_ns);

#endif
