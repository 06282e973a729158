/* What the kernel's routing tables say. */
#ifndef TUTTI_RUNTIME_SOCKET_ROUTE_H
#define TUTTI_RUNTIME_SOCKET_ROUTE_H

#include "runtime/socket/address.h"

/* The index of the interface that a packet with these addresses leaves by, or 0. It sends none. */
unsigned tutti_route_interface(const struct tutti_address *from, const struct tutti_address *to);

#endif
