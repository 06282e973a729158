/* The server's thread. It keeps the clients' sockets until the end, so that a death shows at once,
 * but only as many as it has descriptors to spare. The other clients ask again. */
#include "runtime/bootstrap/server.h"

#include <errno.h>

/* Clients look at the other ports only while the first is someone else's. */
static void return_to_own_port(struct tutti_bootstrap_server *server)
{
    struct tutti_listener listener;
    if (!server->displaced || tutti_server_listen(server, 0, &listener, NULL) != TUTTI_OK)
        return;
    tutti_listener_close(&server->listener);
    tutti_server_listen_elsewhere(server, &listener);
    server->listener = listener;
    server->displaced = false;
}

static void take_added_sessions(struct tutti_bootstrap_server *server)
{
    for (struct tutti_bootstrap_session *added = atomic_exchange(&server->added, NULL), *next;
         added; added = next) {
        next = added->next;
        added->next = server->sessions;
        server->sessions = added;
    }
}

static void add_socket(struct tutti_bootstrap_server *server, int fd,
                       const struct tutti_hello *hello)
{
    take_added_sessions(server);
    struct tutti_bootstrap_session *session = server->sessions;
    while (session && session->number != hello->session)
        session = session->next;
    if (!session || (hello->retrying && tutti_session_knows(session, hello->endpoint))) {
        if (session)
            session->retrying -= session->decided;
        tutti_session_answer(session, fd);
        return;
    }
    tutti_session_add_client(session, hello);
    if (server->client_count <
        (hello->endpoint == 0 ? TUTTI_MAX_ENDPOINTS : server->most_clients)) {
        server->clients[server->client_count++] =
            (struct tutti_connected_client){session, fd, hello->endpoint};
        return;
    }
    session->retrying += !session->decided;
    tutti_session_answer(session, fd);
}

/* Rank 0 hears last, since it may then exit and take this thread with it. */
static void conclude(struct tutti_bootstrap_server *server, struct tutti_bootstrap_session *session)
{
    int kept = 0;
    for (int last = 0; last < 2; last++)
        for (int i = 0; i < server->client_count; i++) {
            const struct tutti_connected_client *client = &server->clients[i];
            if (client->session == session && (client->endpoint == 0) == last)
                tutti_session_answer(session, client->fd);
            else if (client->session != session && last)
                server->clients[kept++] = *client;
        }
    server->client_count = kept;
    tutti_session_destroy(session);
}

/* Returns when to look again, or 0 once the server has retired. */
static int64_t advance_sessions(struct tutti_bootstrap_server *server)
{
    int64_t now_ns = tutti_running_ns(), next_ns = TUTTI_NEVER;
    take_added_sessions(server);
    for (struct tutti_bootstrap_session **at = &server->sessions, *session; (session = *at);) {
        int64_t due_ns = server->closing ? 0 : tutti_session_advance(session, now_ns);
        if (due_ns) {
            next_ns = TUTTI_MIN(next_ns, due_ns);
            at = &session->next;
            continue;
        }
        *at = session->next;
        if (server->closing)
            tutti_session_fail(session, TUTTI_ERR_PEER,
                               "rank 0 failed while the job was being set up");
        /* The listener closes first, since a client that gets its reply may at once bootstrap again
         * at this address. */
        bool retired = !server->sessions && tutti_server_retire(server);
        conclude(server, session);
        if (retired)
            return 0;
    }
    /* Nothing wakes the thread when it is closed, or for the time limit of an added session. */
    return TUTTI_MIN(next_ns, now_ns + TUTTI_LONGEST_SLEEP_NS);
}

static void poll_sockets(struct tutti_bootstrap_server *server, int64_t deadline_ns)
{
    server->watched[0] = (struct pollfd){.fd = server->listener.events, .events = POLLIN};
    for (int i = 0; i < server->client_count; i++) {
        const struct tutti_connected_client *client = &server->clients[i];
        server->watched[1 + i] =
            (struct pollfd){client->session->decided ? -1 : client->fd, POLLIN, 0};
    }
    poll(server->watched, 1 + server->client_count, tutti_poll_timeout_ms(deadline_ns));
    for (int i = 0; i < server->client_count; i++)
        if (server->watched[1 + i].revents)
            tutti_session_fail(server->clients[i].session, TUTTI_ERR_PEER,
                               "rank %d died while the job was being set up",
                               server->clients[i].endpoint);
}

/* The clients that are connected hear the cause, and their descriptors become free. */
static void fail_to_accept(struct tutti_bootstrap_server *server, int code)
{
    for (int i = 0; i < server->client_count; i++)
        tutti_session_fail(server->clients[i].session, TUTTI_ERR_SYSTEM,
                           "the bootstrap server cannot accept connections: %s",
                           tutti_socket_reason(code));
    poll(NULL, 0, TUTTI_LONGEST_SLEEP_NS / TUTTI_NS_PER_MS);
}

void tutti_server_run(struct tutti_bootstrap_server *server)
{
    for (int64_t deadline_ns; (deadline_ns = advance_sessions(server));) {
        int fd;
        struct tutti_hello hello;
        enum tutti_io io = tutti_listener_accept(&server->listener, &fd, &hello);
        if (io == TUTTI_IO_DONE) {
            add_socket(server, fd, &hello);
        } else if (io == TUTTI_IO_AGAIN) {
            return_to_own_port(server);
            poll_sockets(server, deadline_ns);
        } else {
            fail_to_accept(server, errno);
        }
    }
}
