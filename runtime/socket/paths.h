/* The ways from this host to another, where either has several interfaces. */
#ifndef TUTTI_RUNTIME_SOCKET_PATHS_H
#define TUTTI_RUNTIME_SOCKET_PATHS_H

#include "runtime/socket/address.h"

/* As many as fit in a unique id. */
#define TUTTI_MOST_ADDRESSES 4
#define TUTTI_MOST_PATHS (TUTTI_MOST_ADDRESSES * TUTTI_MOST_ADDRESSES)

/* Where one endpoint listens, on an interface each, with the preferred one first. Zeros follow the
 * last. */
struct tutti_addresses {
    struct tutti_address at[TUTTI_MOST_ADDRESSES];
};

/* The two ends of a socket, with this host's first. */
struct tutti_socket_path {
    struct tutti_address from, to;
};

struct tutti_interfaces;

int tutti_addresses_count(const struct tutti_addresses *addresses);
/* These two ignore the ports. */
bool tutti_addresses_match(const struct tutti_address *a, const struct tutti_address *b);
bool tutti_socket_paths_match(const struct tutti_socket_path *a, const struct tutti_socket_path *b);

/* Lists the paths that are worth trying, best first, and returns how many. There is at least
 * one. */
int tutti_socket_paths_list(const struct tutti_interfaces *interfaces,
                            const struct tutti_addresses *own, const struct tutti_addresses *theirs,
                            struct tutti_socket_path paths[TUTTI_MOST_PATHS]);

#endif
