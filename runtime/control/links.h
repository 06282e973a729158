/* What a transport needs from the control plane where hosts have several links: a path that works,
 * and a watch that fails the communicator once a connection's link is dead. */
#ifndef TUTTI_RUNTIME_CONTROL_LINKS_H
#define TUTTI_RUNTIME_CONTROL_LINKS_H

#include "runtime/control/control.h"
#include "runtime/socket/paths.h"
#include "runtime/socket/silence.h"

/* The path that messages to the peer take. False while several are still being tried; the answer
 * then ends tutti_control_await_message. */
bool tutti_control_find_path(struct tutti_control *control, int peer,
                             struct tutti_socket_path *path);

/* Start from zeros. */
struct tutti_link_watch {
    int fd, peer;
    struct tutti_socket_path path;
    /* The rest is the control plane's. */
    bool is_listed;
    struct tutti_silence silence;
    LIST_ENTRY(tutti_link_watch) node;
};

/* For a socket that was dialled along `path`, and sends. It does nothing where there is no other
 * path to the peer: the job could not go on, so it may as well wait for the link to come back. */
void tutti_control_watch_link(struct tutti_control *control, struct tutti_link_watch *watch);
/* Before the socket is closed. Accepts a watch that was never added. */
void tutti_control_unwatch_link(struct tutti_control *control, struct tutti_link_watch *watch);

/* A port of an RDMA device, whose connections the kernel knows nothing of. Start from zeros. */
struct tutti_port_watch {
    const char *device;
    int peer; /* one that it has a connection to */
    /* Whether the port is down while another of this rank's is not. */
    bool (*is_lost)(const struct tutti_port_watch *watch);
    const void *context;
    /* The rest is the control plane's. */
    bool is_listed;
    int64_t asked_ns, lost_ns;
    LIST_ENTRY(tutti_port_watch) node;
};

/* The port is asked only while a wait is stalled. Unwatching accepts one that was never added. */
void tutti_control_watch_port(struct tutti_control *control, struct tutti_port_watch *watch);
void tutti_control_unwatch_port(struct tutti_control *control, struct tutti_port_watch *watch);

/* What is at fault when a socket from that address broke with that errno. */
struct tutti_fault tutti_fault_of_socket(struct tutti_control *control, int peer,
                                         const struct tutti_address *from, int code);

#endif
