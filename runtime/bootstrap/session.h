/* What a server knows of one session: which clients have arrived, and the reply that all will
 * get. */
#ifndef TUTTI_RUNTIME_BOOTSTRAP_SESSION_H
#define TUTTI_RUNTIME_BOOTSTRAP_SESSION_H

#include "runtime/bootstrap/protocol.h"
#include "runtime/control/control.h"

/* Mapped rather than allocated, and mostly never touched: programs fork their ranks right after
 * making a unique id, so the server's thread should hold no lock of the allocator's. */
struct tutti_bootstrap_session {
    struct tutti_bootstrap_session *next;
    uint64_t number;
    struct tutti_hello first;
    int arrived;
    int retrying; /* of those, the ones that must ask again for the reply */
    bool spans_hosts, decided;
    int64_t deadline_ns, decided_ns, timeout_ns;
    struct tutti_bootstrap_reply reply;
    struct tutti_error error;
    bool present[TUTTI_MAX_ENDPOINTS];
    struct tutti_addresses addresses[TUTTI_MAX_ENDPOINTS], local_addresses[TUTTI_MAX_ENDPOINTS];
};

/* `timeout_ns` is for the first client to come. */
enum tutti_status tutti_session_create(uint64_t number, int64_t timeout_ns,
                                       struct tutti_bootstrap_session **out,
                                       struct tutti_error *err);
void tutti_session_destroy(struct tutti_bootstrap_session *session);

/* False for a client that is retrying an earlier session at the same address. */
bool tutti_session_knows(const struct tutti_bootstrap_session *session, int endpoint);
void tutti_session_add_client(struct tutti_bootstrap_session *session,
                              const struct tutti_hello *hello);
/* Does nothing if the session has already succeeded or failed. */
void tutti_session_fail(struct tutti_bootstrap_session *session, enum tutti_status status,
                        const char *format, ...) TUTTI_PRINTF(3);
/* Fails the session if its time is up. Returns when to call this again, or 0 once it only remains
 * to answer the clients that are still connected. */
int64_t tutti_session_advance(struct tutti_bootstrap_session *session, int64_t now_ns);
/* Sends the reply, or before there is one tells the client to ask again, and closes `fd`. The
 * session is NULL if the client's is unknown. */
void tutti_session_answer(const struct tutti_bootstrap_session *session, int fd);

#endif
