/* A listening socket that accepts only clients that prove that they hold the token. Other clients,
 * even silent ones, delay nobody: when too many handshakes are in progress, the oldest is
 * dropped. */
#ifndef TUTTI_RUNTIME_SOCKET_LISTENER_H
#define TUTTI_RUNTIME_SOCKET_LISTENER_H

#include "runtime/socket/handshake.h"

/* All zeros mean closed. */
struct tutti_listener {
    bool open;
    int events; /* readable when tutti_listener_accept has work */
    int count, fds[TUTTI_MOST_ADDRESSES];
    struct tutti_addresses addresses;
    struct tutti_token token;
    struct tutti_token label; /* what those with another token are told; zeros unless set */
    struct tutti_handshake *handshakes;
    uint32_t capacity;
    uint64_t arrivals;
};

/* `handshakes` has room for `capacity`, and outlives the listener. Keeps errno from a failed
 * bind. */
enum tutti_status tutti_listener_open(struct tutti_listener *listener,
                                      const struct tutti_address *address,
                                      const struct tutti_token *token,
                                      struct tutti_handshake *handshakes, uint32_t capacity,
                                      struct tutti_error *err);
/* Listens at a further address too, if it can and has room. */
bool tutti_listener_add(struct tutti_listener *listener, const struct tutti_address *address);
void tutti_listener_close(struct tutti_listener *listener);
/* For a forked child: drops the descriptors and leaves the parent's listener as it is. */
void tutti_listener_abandon(struct tutti_listener *listener);

/* Never waits. On TUTTI_IO_DONE the caller owns `*fd`. It breaks only when this process is out of
 * descriptors or memory. */
enum tutti_io tutti_listener_accept(struct tutti_listener *listener, int *fd,
                                    struct tutti_hello *hello);

#endif
