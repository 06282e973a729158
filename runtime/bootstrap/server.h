/* The private state of the bootstrap server. */
#ifndef TUTTI_RUNTIME_BOOTSTRAP_SERVER_H
#define TUTTI_RUNTIME_BOOTSTRAP_SERVER_H

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>

#include "runtime/bootstrap/policy.h"
#include "runtime/bootstrap/session.h"
#include "runtime/socket/listener.h"

/* Mapped, for the same reason as a session. */
struct tutti_bootstrap_server {
    struct tutti_bootstrap_server *next; /* among those of unique ids */
    struct tutti_bootstrap_handle handle;
    struct tutti_listener listener;
    bool displaced; /* the handle's first port was taken */
    pthread_t thread;
    sem_t started;
    atomic_bool closing;
    struct tutti_bootstrap_session *_Atomic added; /* sessions that the thread has not taken yet */

    /* The rest is the thread's alone. */
    struct tutti_bootstrap_session *sessions;
    int capacity, client_count, most_clients;
    struct tutti_handshake handshakes[TUTTI_SERVER_HANDSHAKES];
    struct tutti_connected_client {
        struct tutti_bootstrap_session *session;
        int fd, endpoint;
    } clients[TUTTI_MAX_ENDPOINTS];
    struct pollfd watched[1 + TUTTI_MAX_ENDPOINTS]; /* the listener, then the clients */
};

/* server.c. Opens the listener at that one of the handle's ports. Keeps errno from a failed
 * bind. */
enum tutti_status tutti_server_listen(struct tutti_bootstrap_server *server, int choice,
                                      struct tutti_listener *listener, struct tutti_error *err);
/* Adds those of the handle's other addresses that it can. */
void tutti_server_listen_elsewhere(const struct tutti_bootstrap_server *server,
                                   struct tutti_listener *listener);
/* Closes the listener and returns true, unless a session has just been added. */
bool tutti_server_retire(struct tutti_bootstrap_server *server);

/* server_loop.c. Returns once the server has retired. */
void tutti_server_run(struct tutti_bootstrap_server *server);

#endif
