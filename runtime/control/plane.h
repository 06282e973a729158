/* The private state of a control plane. Endpoints are joined by authenticated sockets. Those of a
 * tree and a ring exist from the start, so that news of a failure gets round any one dead endpoint.
 * Any other pair connects when it first has a message. */
#ifndef TUTTI_RUNTIME_CONTROL_PLANE_H
#define TUTTI_RUNTIME_CONTROL_PLANE_H

#include <pthread.h>

#include "runtime/control/links.h"
#include "runtime/control/policy.h"
#include "runtime/socket/interface.h"
#include "runtime/socket/listener.h"

/* The reserved tags. */
#define TUTTI_TAG_UP (UINT64_C(1) << 63)
#define TUTTI_TAG_DOWN (TUTTI_TAG_UP + 1)
#define TUTTI_TAG_TO_TOP (TUTTI_TAG_UP + 2)
#define TUTTI_TAG_SURVIVORS (TUTTI_TAG_UP + 3)

enum tutti_message_kind {
    TUTTI_MESSAGE_DATA,
    TUTTI_MESSAGE_PING, /* the sender is stalled; its latest signatures */
    TUTTI_MESSAGE_PONG, /* empty */
    /* A ping sent just before a timeout; see stall.c. Its tag is 1 if the sender waits for this
     * endpoint in particular. */
    TUTTI_MESSAGE_TIMEOUT_PROBE,
    TUTTI_MESSAGE_FAILURE, /* the status as tag, and a struct tutti_failure_notice */
    /* The sender is leaving. It has its last signatures, since its last call may be the mismatched
     * one. */
    TUTTI_MESSAGE_CLOSE,
    /* See failover.c. The tag of the first is the number of the next data message on this socket,
     * and that of the second is how many have been received. */
    TUTTI_MESSAGE_RESUME,
    TUTTI_MESSAGE_ACKNOWLEDGE,
    /* See links.c. Both have a struct tutti_link_state, the first with only its address. */
    TUTTI_MESSAGE_LINK_QUERY,
    TUTTI_MESSAGE_LINK_STATE,
    TUTTI_MESSAGE_KINDS
};

struct tutti_message_header {
    uint32_t kind, bytes;
    uint64_t tag;
};

struct tutti_failure_notice {
    struct tutti_fault fault;
    struct tutti_error cause;
};

struct tutti_link_state {
    struct tutti_address address;
    char device[16];
    int32_t is_down;
};

struct tutti_message {
    struct tutti_message *next;
    struct tutti_message_header header;
    _Alignas(8) char body[];
};

/* Two endpoints that dial each other at once get two sockets, and each sends on its own. */
struct tutti_control_socket {
    struct tutti_control_socket *next;
    int peer;
    struct tutti_handshake handshake; /* holds the socket, or -1 once that is closed */
    bool authenticated;
    bool write_failed; /* a write failed; what the peer said before that can still be read */
    struct tutti_message_header header;
    struct tutti_message *arriving;
    size_t read_bytes;
    char *queue;
    size_t queue_capacity, queued_bytes, written_bytes;

    uint64_t next_number; /* of the data message that will arrive next */
    struct tutti_socket_path path;
    int preference; /* that path's position among the peer's, or TUTTI_MOST_PATHS */
    bool is_watched, is_silent;
    struct tutti_silence silence;
    int64_t dialed_ns;
};

struct tutti_peer {
    struct tutti_control_socket *socket; /* the one to send on */
    struct tutti_message *inbox, *newest;
    struct tutti_message *close_message;
    bool unreachable;
    bool died;         /* it was connected, and went without a close message */
    int reason;        /* the errno of that */
    int64_t pinged_ns; /* the latest ping */
    int64_t silent_ns; /* the earliest that is unanswered, or 0 */

    int path_count; /* 0 until it is needed */
    int64_t redial_ns;
    struct tutti_message *kept, *newest_kept; /* the data messages sent after those forgotten */
    uint64_t forgotten, received, unacknowledged_bytes;
};

struct tutti_investigation {
    struct tutti_link_watch *watch; /* or NULL */
    int checks, probe_count, probes[TUTTI_MOST_PROBES];
    struct tutti_link_state theirs; /* zeros until the peer has answered */
};

/* A sequence lock: `version` is odd while the words change. */
struct tutti_history_entry {
    _Atomic uint64_t version;
    _Atomic uint64_t words[sizeof(struct tutti_signature) / 8];
};

struct tutti_plane {
    struct tutti_control control;
    struct tutti_settings settings;
    struct tutti_token token;
    struct tutti_addresses *addresses;
    struct tutti_interfaces interfaces; /* as they were when it was made */
    uint64_t splits;
    pthread_t thread;
    bool running;
    int wake; /* an eventfd */
    struct tutti_plane *next_live;

    _Atomic uint32_t latest_sequence;
    struct tutti_history_entry history[TUTTI_HISTORY_CALLS];

    pthread_mutex_t lock;   /* for all below */
    pthread_cond_t changed; /* a message has come, or a failure */
    bool unseen;
    struct tutti_listener listener;
    struct tutti_handshake handshakes[TUTTI_PENDING_HANDSHAKES];
    struct tutti_control_socket *sockets;
    struct tutti_peer *peers;
    int closed_peers;
    bool failure_is_local;
    uint64_t aborts;    /* also those that came after the latch */
    int64_t closing_ns; /* when to stop lingering; 0 until destroyed */

    struct tutti_error failure; /* the message that this endpoint reports */
    struct tutti_fault fault;
    struct tutti_failure_notice notice; /* what it sends to its peers */
    volatile uint32_t *mirror;
    LIST_HEAD(, tutti_failure_flag) failure_flags;
    struct tutti_failure_notice suspicion;
    int64_t suspicion_due_ns;
    int stalled_threads, awaited;
    int64_t probed_ns;

    int64_t check_due_ns; /* of silent sockets and links */
    LIST_HEAD(, tutti_link_watch) watches;
    LIST_HEAD(, tutti_port_watch) ports;
    struct tutti_investigation investigation;
};

static inline struct tutti_plane *tutti_plane_of(struct tutti_control *control)
{
    return (struct tutti_plane *)control;
}

static inline const char *tutti_peer_departure(const struct tutti_peer *peer)
{
    return peer->close_message ? "left" : peer->died ? "died" : "was gone";
}

static inline struct tutti_address_text tutti_peer_address(const struct tutti_plane *plane,
                                                           int peer)
{
    return tutti_address_format(&plane->addresses[peer].at[0]);
}

static inline int tutti_tree_parent(int endpoint)
{
    return endpoint & (endpoint - 1);
}

/* An endpoint's subtree is the run of this many that starts with it. Its children lie each power
 * of two below that further on. */
static inline int tutti_tree_span(int endpoint, int endpoints)
{
    int span = endpoint ? endpoint & -endpoint : endpoints;
    return TUTTI_MIN(span, endpoints - endpoint);
}

/* plane.c. tutti_plane_create listens at `address`, and on the other interfaces. The caller then
 * fills in `addresses`, and calls tutti_plane_open. */
enum tutti_status tutti_plane_create(const struct tutti_control *shape,
                                     const struct tutti_address *address, struct tutti_plane **out,
                                     struct tutti_error *err);
enum tutti_status tutti_plane_start(struct tutti_plane *plane, const struct tutti_token *token,
                                    struct tutti_error *err);
void tutti_plane_wake(struct tutti_plane *plane);
/* Starts the plane, and runs its first collective. Takes ownership of the plane, which may be NULL
 * if `status` is a failure. */
enum tutti_status tutti_plane_open(enum tutti_status status, struct tutti_plane *plane,
                                   const struct tutti_token *token, struct tutti_control **out,
                                   struct tutti_error *err);

/* All the rest need the lock. */

/* plane.c. Has the thread look at silent sockets and links, for as long as there are any. */
void tutti_plane_schedule_check(struct tutti_plane *plane);

/* sockets.c */
struct tutti_control_socket *tutti_control_socket_to(struct tutti_plane *plane, int peer);
/* A further socket, which is closed already if dialling failed; errno then says why. */
struct tutti_control_socket *tutti_control_socket_dial(struct tutti_plane *plane, int peer,
                                                       const struct tutti_socket_path *path,
                                                       int preference);
void tutti_control_sockets_connect(struct tutti_plane *plane);
void tutti_control_sockets_accept(struct tutti_plane *plane);
/* Accepts a NULL socket. */
void tutti_control_socket_send(struct tutti_plane *plane, struct tutti_control_socket *socket,
                               enum tutti_message_kind kind, uint64_t tag, const void *body,
                               size_t bytes);
/* The same for a message that has been sent before. */
void tutti_control_socket_queue(struct tutti_plane *plane, struct tutti_control_socket *socket,
                                const struct tutti_message_header *header, const void *body);
void tutti_control_socket_serve(struct tutti_plane *plane, struct tutti_control_socket *socket);
short tutti_control_socket_events(const struct tutti_control_socket *socket);
bool tutti_control_socket_drained(const struct tutti_plane *plane,
                                  const struct tutti_control_socket *socket);
void tutti_control_socket_destroy(struct tutti_control_socket *socket);

/* messages.c. Sleeps until a message comes, or a failure, or for that long. */
void tutti_plane_sleep(struct tutti_plane *plane, int64_t ns);
/* The same, but not at all once there has been a failure. */
void tutti_plane_sleep_unless_failed(struct tutti_plane *plane, int64_t ns);
/* Takes the message. */
void tutti_inbox_add(struct tutti_plane *plane, int peer, struct tutti_message *message);
/* The oldest with that tag, for the caller to free; or NULL. */
struct tutti_message *tutti_inbox_take(struct tutti_peer *sender, uint64_t tag);

/* failure.c. Latching passes the message on to all peers as it is. */
void tutti_plane_latch(struct tutti_plane *plane, struct tutti_fault fault,
                       enum tutti_status status, const char *format, ...) TUTTI_PRINTF(4);
/* For what a peer sent: replaces what cannot be true of this plane. */
struct tutti_fault tutti_fault_sanitize(const struct tutti_plane *plane, struct tutti_fault fault);
void tutti_plane_hear_failure(struct tutti_plane *plane, const struct tutti_message *message);
/* For this endpoint's own failure. */
void tutti_plane_fail(struct tutti_plane *plane, enum tutti_status status, const char *message);
void tutti_plane_pass_on_failure(struct tutti_plane *plane, struct tutti_control_socket *socket);

/* failover.c */
int tutti_plane_list_paths(const struct tutti_plane *plane, int peer,
                           struct tutti_socket_path paths[TUTTI_MOST_PATHS]);
bool tutti_peer_has_alternatives(struct tutti_plane *plane, int peer);
void tutti_failover_keep(struct tutti_plane *plane, struct tutti_peer *peer,
                         const struct tutti_message_header *header, const void *body);
void tutti_failover_forget(struct tutti_peer *peer, uint64_t received);
/* Counts a data message that has arrived. */
bool tutti_failover_is_new(struct tutti_plane *plane, struct tutti_control_socket *socket,
                           const struct tutti_message *message);
/* Sends on this socket from now on, if it is better than the present one. */
void tutti_failover_consider(struct tutti_plane *plane, struct tutti_control_socket *socket);
/* For a socket that has just closed. Returns whether the peer may still be reached. */
bool tutti_failover_bear_loss(struct tutti_plane *plane, struct tutti_control_socket *lost,
                              int code);
/* This and the other checks below return whether they must be called again. */
bool tutti_failover_check(struct tutti_plane *plane, int64_t now_ns);

/* links.c */
bool tutti_links_check(struct tutti_plane *plane, int64_t now_ns);
void tutti_links_hear(struct tutti_plane *plane, struct tutti_control_socket *socket,
                      const struct tutti_message *message);
void tutti_investigation_end(struct tutti_investigation *investigation);

/* ports.c */
bool tutti_ports_check(struct tutti_plane *plane, int64_t now_ns);

/* history.c */
bool tutti_history_latest(struct tutti_plane *plane, struct tutti_signature *signature);
/* Latches a mismatch if any of the peer's calls differs from ours of the same number. */
void tutti_history_compare(struct tutti_plane *plane, int peer, const struct tutti_message *calls);
/* Our latest signatures, oldest first. */
void tutti_history_send(struct tutti_plane *plane, struct tutti_control_socket *socket,
                        enum tutti_message_kind kind, uint64_t tag);

/* stall.c */
void tutti_stall_answer(struct tutti_plane *plane, struct tutti_control_socket *socket,
                        const struct tutti_message *ping);

#endif
