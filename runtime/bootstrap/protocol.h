/* The protocol between the bootstrap server and its clients. Each endpoint tells the server where
 * it listens, and gets back where all the others do. One communicator's bootstrap is a session. */
#ifndef TUTTI_RUNTIME_BOOTSTRAP_PROTOCOL_H
#define TUTTI_RUNTIME_BOOTSTRAP_PROTOCOL_H

#include "runtime/control/policy.h"
#include "runtime/settings.h"
#include "runtime/socket/handshake.h"

/* When a launcher's port belongs to someone else, the server takes one of the next three. */
#define TUTTI_BOOTSTRAP_PORTS 4

/* All that a client needs in order to join a session. A unique id holds one, and a launched job
 * derives one from its environment. */
struct tutti_bootstrap_handle {
    struct tutti_address address;
    struct tutti_address
        alternatives[TUTTI_MOST_ADDRESSES - 1]; /* from a unique id or an exchange */
    struct tutti_address given; /* the loopback address that a local socket stands for, if any */
    struct tutti_token token;
    uint64_t session; /* a random number, where a server has several */
    /* Names the job, and is no secret. It is set only where the token comes from the user's file,
     * to tell hosts that have different files from another job. */
    struct tutti_token label;
    bool launched;   /* Rank 0 starts the server, perhaps late. Otherwise it runs already */
    bool port_taken; /* known to be someone else's */
};

/* The server's answer. The addresses follow, or after a failure its message. Success with no bytes
 * means that the server has noted the client but cannot keep its socket open: it must ask again. */
struct tutti_bootstrap_reply {
    int32_t status;
    uint32_t bytes;
    struct tutti_token salt; /* so that no two sessions lead to one token */
};

/* The places to look for the server: the ports of its first address, and then its other addresses.
 */
#define TUTTI_BOOTSTRAP_CHOICES (TUTTI_BOOTSTRAP_PORTS + TUTTI_MOST_ADDRESSES - 1)

/* All zeros for a choice that the handle does not have. */
static inline struct tutti_address tutti_handle_address(const struct tutti_bootstrap_handle *handle,
                                                        int choice)
{
    struct tutti_address address = handle->address;
    bool wraps = address.port > UINT16_MAX - TUTTI_BOOTSTRAP_PORTS;
    if (choice >= TUTTI_BOOTSTRAP_PORTS)
        return handle->alternatives[choice - TUTTI_BOOTSTRAP_PORTS];
    if (choice > 0 && (!handle->launched || address.family == AF_UNIX))
        return (struct tutti_address){0};
    address.port += wraps ? -choice : choice;
    return address;
}

struct tutti_bootstrap_server;

/* For a launched job: listens, and serves its one session on a new thread. Keeps errno from a
 * failed bind. */
enum tutti_status tutti_server_open(const struct tutti_bootstrap_handle *handle,
                                    struct tutti_bootstrap_server **out, struct tutti_error *err);
/* Call it once this rank has had its own reply, or has given up. */
void tutti_server_close(struct tutti_bootstrap_server *server);

/* For a unique id: given the handle's addresses with no ports, fills in the rest. All such sessions
 * of a process share a server, which ends with the last of them. One to which nobody comes ends
 * after `timeout_ns`, unless that is 0. */
enum tutti_status tutti_server_add_session(struct tutti_bootstrap_handle *handle,
                                           int64_t timeout_ns, struct tutti_error *err);

/* Fills `addresses`, by endpoint, and gives the token of this one session. They are the local
 * addresses if all the clients share a network namespace. */
enum tutti_status tutti_bootstrap_join(const struct tutti_bootstrap_handle *handle,
                                       const struct tutti_hello *hello,
                                       const struct tutti_settings *settings,
                                       struct tutti_addresses *addresses, struct tutti_token *token,
                                       struct tutti_error *err);

#endif
