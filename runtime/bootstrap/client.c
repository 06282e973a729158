/* A client's side of a session. */
#include "runtime/bootstrap/protocol.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "runtime/bootstrap/policy.h"
#include "runtime/bootstrap/user_token.h"

struct attempt {
    struct tutti_handshake handshake;
    int64_t dialed_ns;
    int failure; /* the last errno */
};

struct search {
    const struct tutti_bootstrap_handle *handle;
    struct tutti_hello hello;
    int64_t start_ns, deadline_ns;
    bool widened; /* to the other ports, and the other addresses */
    bool rejected;
    int64_t heard_ns; /* when a server last began a handshake */
    struct attempt attempts[TUTTI_BOOTSTRAP_CHOICES];
    const struct attempt *answered; /* the one that last found the server */
};

static const char *host_name(const struct tutti_bootstrap_handle *handle)
{
    return !handle->session ? "rank 0" : "rank 0, or whoever made the unique id,";
}

static struct tutti_address_text place(const struct tutti_bootstrap_handle *handle)
{
    return tutti_address_format(handle->given.family ? &handle->given : &handle->address);
}

/* Quickly at first, since ranks start together, and then less and less often. */
static int64_t pause_ns(const struct search *search, int64_t now_ns)
{
    return TUTTI_MIN((now_ns - search->start_ns) / 8 + TUTTI_NS_PER_MS,
                     TUTTI_BOOTSTRAP_LONGEST_PAUSE_NS);
}

static enum tutti_io advance(struct search *search, int choice, int64_t now_ns)
{
    struct attempt *attempt = &search->attempts[choice];
    struct tutti_handshake *handshake = &attempt->handshake;
    if (handshake->fd >= 0 && handshake->done == 0) {
        search->widened |=
            now_ns - attempt->dialed_ns >
            (search->handle->launched ? TUTTI_BOOTSTRAP_SILENCE_NS : TUTTI_SILENCE_NS);
        if (search->handle->launched && now_ns - attempt->dialed_ns > TUTTI_BOOTSTRAP_REDIAL_NS)
            tutti_socket_close(&handshake->fd);
    }
    if (handshake->fd < 0) {
        if (attempt->dialed_ns && now_ns - attempt->dialed_ns < pause_ns(search, now_ns))
            return TUTTI_IO_AGAIN;
        struct tutti_address to = tutti_handle_address(search->handle, choice);
        attempt->dialed_ns = now_ns;
        if (search->deadline_ns != TUTTI_NEVER)
            search->hello.timeout_ns = search->deadline_ns - now_ns;
        /* From any address: the session may be on another network than the data. */
        tutti_handshake_dial(handshake, NULL, &to, &search->hello);
    }
    enum tutti_io io = handshake->fd < 0
                           ? TUTTI_IO_BROKEN
                           : tutti_handshake_advance(handshake, &search->handle->token);
    if (handshake->done > 0)
        search->heard_ns = now_ns;
    if (io == TUTTI_IO_BROKEN) {
        attempt->failure = errno;
        search->rejected |= errno == EKEYREJECTED && choice < TUTTI_BOOTSTRAP_PORTS;
        search->widened |= errno == ENETUNREACH || errno == EHOSTUNREACH || errno == EKEYREJECTED ||
                           errno == EPROTO || errno == ECONNRESET || !errno;
        tutti_socket_close(&handshake->fd);
    }
    return io;
}

static enum tutti_status give_up(const struct search *search, enum tutti_status status,
                                 struct tutti_error *err)
{
    const struct tutti_bootstrap_handle *handle = search->handle;
    int failure = search->attempts[handle->port_taken].failure;
    const char *reason = search->rejected    ? "the job there has another token"
                         : failure == EACCES ? "it belongs to another user"
                         : failure           ? tutti_socket_reason(failure)
                                             : "no answer";
    bool may_be_spent = handle->session && failure == ECONNREFUSED;
    return tutti_fail(err, status, "%s%s cannot be reached at %s: %s%s",
                      status == TUTTI_ERR_TIMEOUT ? "timed out: " : "", host_name(handle),
                      place(handle).text, reason,
                      may_be_spent ? "; an id serves one communicator, and expires if no rank "
                                     "comes within TUTTI_TIMEOUT"
                                   : "");
}

/* Fails where connecting again would not help. */
static enum tutti_status check_failure(const struct search *search, const struct attempt *attempt,
                                       int64_t now_ns, struct tutti_error *err)
{
    const struct tutti_bootstrap_handle *handle = search->handle;
    if (attempt->failure == EKEYREJECTED && handle->label.words[0] &&
        tutti_token_equal(&handle->label, &attempt->handshake.transcript.server_signature))
        return tutti_fail(
            err, TUTTI_ERR_INPUT,
            "the job at %s has another token in ~/" TUTTI_USER_TOKEN_FILE
            ". If it is this job, copy that file to all its hosts, or set TUTTI_TOKEN "
            "to one long random text on all; if not, choose another MASTER_PORT",
            place(handle).text);
    /* At the other addresses of a unique id, a refusal may be a firewall's. */
    bool is_open =
        (!handle->launched && attempt == search->attempts) ||
        (attempt == search->answered && now_ns - search->heard_ns > TUTTI_BOOTSTRAP_RETRY_NS);
    bool is_gone = is_open && attempt->failure == ECONNREFUSED;
    bool is_barred = (search->rejected && !handle->launched) ||
                     (attempt->failure == EACCES && handle->address.family == AF_UNIX);
    return is_gone || is_barred ? give_up(search, TUTTI_ERR_PEER, err) : TUTTI_OK;
}

static enum tutti_status find_server(struct search *search, int *fd, struct tutti_error *err)
{
    const struct tutti_bootstrap_handle *handle = search->handle;
    search->heard_ns = tutti_running_ns();
    for (int64_t now_ns; (now_ns = tutti_running_ns()) < search->deadline_ns;) {
        struct pollfd watched[TUTTI_BOOTSTRAP_CHOICES];
        int count = 0, end = search->widened ? TUTTI_BOOTSTRAP_CHOICES : 1;
        for (int choice = handle->port_taken; choice < end; choice++) {
            struct attempt *attempt = &search->attempts[choice];
            if (!tutti_handle_address(handle, choice).family)
                continue;
            if (advance(search, choice, now_ns) == TUTTI_IO_DONE) {
                *fd = attempt->handshake.fd;
                attempt->handshake.fd = -1;
                attempt->dialed_ns = attempt->failure = 0;
                search->answered = attempt;
                return TUTTI_OK;
            }
            TUTTI_TRY(check_failure(search, attempt, now_ns, err));
            watched[count++] = (struct pollfd){.fd = attempt->handshake.fd, .events = POLLIN};
        }
        poll(watched, count,
             tutti_poll_timeout_ms(
                 TUTTI_MIN(search->deadline_ns, now_ns + pause_ns(search, now_ns))));
    }
    if (search->hello.retrying)
        return tutti_fail(err, TUTTI_ERR_TIMEOUT,
                          "timed out: not all ranks joined within TUTTI_TIMEOUT");
    return give_up(search, TUTTI_ERR_TIMEOUT, err);
}

static enum tutti_status read_from_server(const struct search *search, int fd, void *data,
                                          size_t bytes, struct tutti_error *err)
{
    enum tutti_io io = tutti_socket_read_by(fd, data, bytes, search->deadline_ns);
    if (io == TUTTI_IO_AGAIN)
        return tutti_fail(err, TUTTI_ERR_TIMEOUT,
                          "timed out: %s stopped answering while the job was being set up",
                          host_name(search->handle));
    if (io == TUTTI_IO_BROKEN)
        return tutti_fail(err, TUTTI_ERR_PEER, "%s died while the job was being set up: %s",
                          host_name(search->handle), tutti_socket_reason(errno));
    return TUTTI_OK;
}

static enum tutti_status read_reply(struct search *search, int fd,
                                    struct tutti_addresses *addresses, struct tutti_token *token,
                                    struct tutti_error *err)
{
    struct tutti_bootstrap_reply reply;
    struct tutti_error reason = {""};
    TUTTI_TRY(read_from_server(search, fd, &reply, sizeof reply, err));
    search->hello.retrying = reply.status == TUTTI_OK && reply.bytes == 0;
    if (search->hello.retrying)
        return TUTTI_OK;
    if (reply.status == TUTTI_OK && reply.bytes == search->hello.endpoints * sizeof *addresses) {
        *token = tutti_token_sign(&search->handle->token, &reply.salt, sizeof reply.salt);
        return read_from_server(search, fd, addresses, reply.bytes, err);
    }
    if (reply.status <= TUTTI_OK || reply.status > TUTTI_ERR_INTERNAL ||
        reply.bytes >= sizeof reason.message)
        return tutti_fail(err, TUTTI_ERR_PEER, "%s sent a malformed answer",
                          host_name(search->handle));
    TUTTI_TRY(read_from_server(search, fd, reason.message, reply.bytes, err));
    return tutti_fail(err, (enum tutti_status)reply.status, "%s", reason.message);
}

enum tutti_status tutti_bootstrap_join(const struct tutti_bootstrap_handle *handle,
                                       const struct tutti_hello *hello,
                                       const struct tutti_settings *settings,
                                       struct tutti_addresses *addresses, struct tutti_token *token,
                                       struct tutti_error *err)
{
    struct search search = {.handle = handle,
                            .hello = *hello,
                            .start_ns = tutti_running_ns(),
                            .widened = handle->port_taken};
    search.hello.session = handle->session;
    search.deadline_ns = tutti_deadline(search.start_ns, hello->timeout_ns);
    for (int i = 0; i < TUTTI_BOOTSTRAP_CHOICES; i++)
        search.attempts[i].handshake.fd = -1;
    enum tutti_status status;
    do {
        int fd = -1;
        if (search.hello.retrying)
            tutti_socket_await(-1, 0, tutti_running_ns() + tutti_retry_pause_ns(hello->endpoints));
        status = find_server(&search, &fd, err);
        for (int i = 0; i < TUTTI_BOOTSTRAP_CHOICES; i++)
            tutti_socket_close(&search.attempts[i].handshake.fd);
        if (status == TUTTI_OK && search.rejected && hello->endpoint == 0)
            tutti_log(settings, TUTTI_LOG_WARN,
                      "another Tutti job listens at %s, so this one uses a port beside it",
                      place(handle).text);
        if (status == TUTTI_OK)
            status = read_reply(&search, fd, addresses, token, err);
        tutti_socket_close(&fd);
    } while (status == TUTTI_OK && search.hello.retrying);
    return status;
}
