/* Interfaces that share a subnet. Linux picks among them by the destination alone, whatever address
 * a socket has, unless the socket is tied to one or the routes go by the source. */
#ifndef TUTTI_RUNTIME_SOCKET_TIE_H
#define TUTTI_RUNTIME_SOCKET_TIE_H

#include "runtime/socket/interface.h"

/* Ties the socket to the interface that has `own`, where that is needed and safe. `peer` is NULL
 * for a listener. */
void tutti_socket_tie(int fd, const struct tutti_address *own, const struct tutti_address *peer);

/* Whether a socket with its address sends through it. */
bool tutti_interface_carries_its_sockets(const struct tutti_interface *interface);

#endif
