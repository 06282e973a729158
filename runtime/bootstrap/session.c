#include "runtime/bootstrap/session.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "runtime/bootstrap/policy.h"

enum tutti_status tutti_session_create(uint64_t number, int64_t timeout_ns,
                                       struct tutti_bootstrap_session **out,
                                       struct tutti_error *err)
{
    struct tutti_token salt;
    TUTTI_TRY(tutti_token_random(&salt, err));
    struct tutti_bootstrap_session *session =
        mmap(NULL, sizeof *session, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (session == MAP_FAILED)
        return tutti_fail_memory(err, "starting the bootstrap server");
    madvise(session, sizeof *session, MADV_NOHUGEPAGE); /* so that an unused one takes one page */
    session->number = number;
    session->reply.salt = salt;
    session->deadline_ns = tutti_deadline(tutti_running_ns(), timeout_ns);
    *out = session;
    return TUTTI_OK;
}

void tutti_session_destroy(struct tutti_bootstrap_session *session)
{
    if (session)
        munmap(session, sizeof *session);
}

static void decide(struct tutti_bootstrap_session *session, enum tutti_status status)
{
    session->reply.status = status;
    session->decided = true;
    session->decided_ns = tutti_running_ns();
}

static enum tutti_status check_client(struct tutti_bootstrap_session *session,
                                      const struct tutti_hello *hello)
{
    const struct tutti_hello *first = &session->first;
    struct tutti_error *err = &session->error;
    if (hello->endpoints > TUTTI_MAX_ENDPOINTS || hello->endpoint < 0 ||
        hello->endpoint >= hello->endpoints)
        return tutti_fail(err, TUTTI_ERR_MISMATCH, "a process came as rank %d of %d",
                          hello->endpoint, hello->endpoints);
    if (hello->endpoints != first->endpoints || hello->ranks != first->ranks)
        return tutti_fail(err, TUTTI_ERR_MISMATCH,
                          "ranks disagree on the size of the job: rank %d says %d ranks in %d "
                          "processes, and rank %d says %d in %d",
                          hello->endpoint, hello->ranks, hello->endpoints, first->endpoint,
                          first->ranks, first->endpoints);
    if (session->present[hello->endpoint])
        return tutti_fail(err, TUTTI_ERR_MISMATCH, "two processes both claim to be rank %d%s",
                          hello->endpoint,
                          session->number ? "" : "; do two jobs have the same MASTER_PORT?");
    return TUTTI_OK;
}

bool tutti_session_knows(const struct tutti_bootstrap_session *session, int endpoint)
{
    return endpoint >= 0 && endpoint < TUTTI_MAX_ENDPOINTS && session->present[endpoint];
}

void tutti_session_add_client(struct tutti_bootstrap_session *session,
                              const struct tutti_hello *hello)
{
    if (session->arrived++ == 0) {
        session->first = *hello;
        session->deadline_ns = TUTTI_NEVER;
    }
    if (session->reply.status != TUTTI_OK)
        return;
    /* One client too many also undoes a success that has not been sent yet. */
    enum tutti_status status = check_client(session, hello);
    if (status != TUTTI_OK || session->arrived == hello->endpoints)
        decide(session, status);
    if (status != TUTTI_OK)
        return;
    /* Early enough for the client to hear who is missing before it gives up. */
    int64_t deadline_ns =
        tutti_deadline(tutti_running_ns(), hello->timeout_ns - tutti_inquiry_ns(hello->timeout_ns));
    session->deadline_ns = TUTTI_MIN(session->deadline_ns, deadline_ns);
    session->timeout_ns = TUTTI_MAX(session->timeout_ns, hello->timeout_ns);
    session->spans_hosts |=
        !hello->network_space || hello->network_space != session->first.network_space;
    session->present[hello->endpoint] = true;
    session->addresses[hello->endpoint] = hello->addresses;
    session->local_addresses[hello->endpoint].at[0] = hello->local;
}

void tutti_session_fail(struct tutti_bootstrap_session *session, enum tutti_status status,
                        const char *format, ...)
{
    if (session->decided)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(session->error.message, sizeof session->error.message, format, arguments);
    va_end(arguments);
    decide(session, status);
}

static enum tutti_status name_the_missing(struct tutti_bootstrap_session *session)
{
    char names[160] = "";
    int length = 0, named = 0, missing = session->first.endpoints - session->arrived;
    for (int endpoint = 0; endpoint < session->first.endpoints && named < 8; endpoint++)
        if (!session->present[endpoint])
            length += sprintf(names + length, "%srank %d", named++ ? ", " : "", endpoint);
    if (missing > named)
        sprintf(names + length, " and %d more", missing - named);
    return tutti_fail(&session->error, TUTTI_ERR_TIMEOUT,
                      "timed out: %s did not join within %.3g s (TUTTI_TIMEOUT)", names,
                      tutti_seconds(session->timeout_ns));
}

int64_t tutti_session_advance(struct tutti_bootstrap_session *session, int64_t now_ns)
{
    if (!session->decided && now_ns >= session->deadline_ns)
        decide(session, name_the_missing(session));
    if (!session->decided)
        return session->deadline_ns;
    int64_t end_ns = 0;
    if (session->retrying > 0)
        end_ns = session->decided_ns + TUTTI_BOOTSTRAP_REPLY_NS +
                 2 * tutti_retry_pause_ns(session->arrived);
    else if (session->arrived < session->first.endpoints)
        end_ns =
            TUTTI_MIN(session->deadline_ns, session->decided_ns + TUTTI_BOOTSTRAP_LATECOMER_NS);
    return now_ns < end_ns ? end_ns : 0;
}

void tutti_session_answer(const struct tutti_bootstrap_session *session, int fd)
{
    struct tutti_bootstrap_reply reply = {.status = TUTTI_ERR_PEER};
    const void *body = "the unique id has served a communicator already, or has expired because "
                       "no rank came within TUTTI_TIMEOUT";
    if (session) {
        reply = session->decided ? session->reply : (struct tutti_bootstrap_reply){0};
        body = session->error.message;
    }
    if (reply.status != TUTTI_OK) {
        reply.bytes = strlen(body);
    } else if (session->decided) {
        body = session->spans_hosts ? session->addresses : session->local_addresses;
        reply.bytes = session->arrived * sizeof *session->addresses;
    }
    int64_t deadline_ns = tutti_running_ns() + TUTTI_BOOTSTRAP_REPLY_NS;
    if (tutti_socket_write_by(fd, &reply, sizeof reply, deadline_ns) == TUTTI_IO_DONE)
        tutti_socket_write_by(fd, body, reply.bytes, deadline_ns);
    tutti_socket_close(&fd);
}
