/* Starting and ending the servers of sessions. */
#include "runtime/bootstrap/server.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "runtime/bootstrap/policy.h"
#include "support/thread.h"

static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;
static struct tutti_bootstrap_server
    *shared_servers; /* one for each address of this process's unique ids */

enum tutti_status tutti_server_listen(struct tutti_bootstrap_server *server, int choice,
                                      struct tutti_listener *listener, struct tutti_error *err)
{
    struct tutti_address address = tutti_handle_address(&server->handle, choice);
    TUTTI_TRY(tutti_listener_open(listener, &address, &server->handle.token, server->handshakes,
                                  server->capacity, err));
    listener->label = server->handle.label;
    return TUTTI_OK;
}

void tutti_server_listen_elsewhere(const struct tutti_bootstrap_server *server,
                                   struct tutti_listener *listener)
{
    for (int i = 0; i < TUTTI_MOST_ADDRESSES - 1 && server->handle.alternatives[i].family; i++)
        tutti_listener_add(listener, &server->handle.alternatives[i]);
}

static enum tutti_status listen_at_first_free(struct tutti_bootstrap_server *server,
                                              struct tutti_error *err)
{
    int first = server->handle.port_taken,
        choices = tutti_handle_address(&server->handle, 1).family ? TUTTI_BOOTSTRAP_PORTS : 1;
    for (int choice = first; choice < choices; choice++) {
        server->displaced = choice > 0 && first == 0;
        enum tutti_status status = tutti_server_listen(server, choice, &server->listener, err);
        if (status == TUTTI_OK || errno != EADDRINUSE)
            return status;
    }
    if (choices > 1)
        tutti_error_prefix(err, "port %u and the %d beside it are all taken",
                           server->handle.address.port, choices - 1);
    errno = EADDRINUSE;
    return TUTTI_ERR_SYSTEM;
}

static void destroy(struct tutti_bootstrap_server *server)
{
    int code = errno;
    tutti_listener_close(&server->listener);
    sem_destroy(&server->started);
    munmap(server, sizeof *server);
    errno = code;
}

static void *serve(void *argument)
{
    struct tutti_bootstrap_server *server = argument;
    sem_post(&server->started);
    tutti_server_run(server);
    if (!server->handle.launched)
        destroy(server);
    return NULL;
}

static void limit_descriptors(struct tutti_bootstrap_server *server)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    server->most_clients = (int)TUTTI_MIN(limit.rlim_cur / TUTTI_BOOTSTRAP_DESCRIPTOR_DIVISOR,
                                          TUTTI_MAX_ENDPOINTS / 2);
    server->capacity = TUTTI_MIN(server->most_clients / 2 + 1, TUTTI_SERVER_HANDSHAKES);
}

/* Takes the session if it succeeds. */
static enum tutti_status start(const struct tutti_bootstrap_handle *handle,
                               struct tutti_bootstrap_session *session,
                               struct tutti_bootstrap_server **out, struct tutti_error *err)
{
    struct tutti_bootstrap_server *server =
        mmap(NULL, sizeof *server, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (server == MAP_FAILED)
        return tutti_fail_memory(err, "starting the bootstrap server");
    server->handle = *handle;
    server->sessions = session;
    sem_init(&server->started, 0, 0);
    limit_descriptors(server);
    enum tutti_status status = listen_at_first_free(server, err);
    if (status == TUTTI_OK) {
        tutti_server_listen_elsewhere(server, &server->listener);
        status = tutti_thread_start(serve, server, &server->thread, err);
    }
    if (status != TUTTI_OK) {
        destroy(server);
        return status;
    }
    while (sem_wait(&server->started) != 0)
        continue;
    *out = server;
    return TUTTI_OK;
}

enum tutti_status tutti_server_open(const struct tutti_bootstrap_handle *handle,
                                    struct tutti_bootstrap_server **out, struct tutti_error *err)
{
    struct tutti_bootstrap_session *session;
    TUTTI_TRY(tutti_session_create(0, 0, &session, err));
    enum tutti_status status = start(handle, session, out, err);
    if (status != TUTTI_OK)
        tutti_session_destroy(session);
    return status;
}

void tutti_server_close(struct tutti_bootstrap_server *server)
{
    server->closing = true;
    pthread_join(server->thread, NULL);
    destroy(server);
}

bool tutti_server_retire(struct tutti_bootstrap_server *server)
{
    if (server->handle.launched) {
        tutti_listener_close(&server->listener);
        return true;
    }
    pthread_mutex_lock(&shared_lock);
    bool idle = !server->added;
    if (idle) {
        struct tutti_bootstrap_server **at = &shared_servers;
        while (*at != server)
            at = &(*at)->next;
        *at = server->next;
        tutti_listener_close(&server->listener);
    }
    pthread_mutex_unlock(&shared_lock);
    return idle;
}

static void before_fork(void)
{
    pthread_mutex_lock(&shared_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&shared_lock);
}

/* The ids stay good in the child, since the parent's threads serve them. */
static void after_fork_in_child(void)
{
    for (; shared_servers; shared_servers = shared_servers->next) {
        for (int i = 0; i < shared_servers->listener.count; i++)
            tutti_socket_close(&shared_servers->listener.fds[i]);
        tutti_socket_close(&shared_servers->listener.events);
    }
    after_fork();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* With the lock. */
static enum tutti_status add_session(struct tutti_bootstrap_handle *handle,
                                     struct tutti_bootstrap_session *session,
                                     struct tutti_error *err)
{
    struct tutti_bootstrap_server *server = shared_servers;
    while (server && memcmp(&server->handle.address, &handle->address, sizeof handle->address) != 0)
        server = server->next;
    if (server) {
        struct tutti_bootstrap_session *next = server->added;
        do
            session->next = next;
        while (!atomic_compare_exchange_weak(&server->added, &next, session));
    } else {
        TUTTI_TRY(tutti_token_random(&handle->token, err));
        TUTTI_TRY(start(handle, session, &server, err));
        pthread_detach(server->thread);
        server->next = shared_servers;
        shared_servers = server;
    }
    handle->address = server->listener.addresses.at[0];
    memcpy(handle->alternatives, server->listener.addresses.at + 1, sizeof handle->alternatives);
    handle->token = server->handle.token;
    return TUTTI_OK;
}

enum tutti_status tutti_server_add_session(struct tutti_bootstrap_handle *handle,
                                           int64_t timeout_ns, struct tutti_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct tutti_token random;
    struct tutti_bootstrap_session *session;
    pthread_once(&once, watch_forks);
    TUTTI_TRY(tutti_token_random(&random, err));
    handle->session = random.words[0] | 1;
    TUTTI_TRY(tutti_session_create(handle->session, timeout_ns, &session, err));
    pthread_mutex_lock(&shared_lock);
    enum tutti_status status = add_session(handle, session, err);
    pthread_mutex_unlock(&shared_lock);
    if (status != TUTTI_OK)
        tutti_session_destroy(session);
    return status;
}
