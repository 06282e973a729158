#include "runtime/socket/tie.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/socket/route.h"
#include "runtime/socket/socket.h"
#include "support/array.h"
#include "support/standard_streams.h"

/* Linux takes the greater of an interface's own value and that of "all". */
static int read_sysctl(const char *interface, const char *name)
{
    int value = 0;
    for (int i = 0; i < 2; i++) {
        char path[PATH_MAX], digit = '0';
        snprintf(path, sizeof path, "/proc/sys/net/ipv4/conf/%s/%s", i ? "all" : interface, name);
        int file = TUTTI_ABOVE_STANDARD_STREAMS(open(path, O_RDONLY | O_CLOEXEC));
        if (file >= 0 && read(file, &digit, 1) == 1)
            value = TUTTI_MAX(value, digit - '0');
        tutti_socket_close(&file);
    }
    return value;
}

/* A tied socket hears only its own interface. By default, though, each answers ARP for the others'
 * addresses too, and a strict reverse path filter drops what comes to any but the first. */
static bool receives_its_own(const struct tutti_interface *interface)
{
    return interface->address.family == AF_INET6 ||
           (read_sysctl(interface->name, "arp_ignore") > 0 &&
            read_sysctl(interface->name, "rp_filter") != 1);
}

static bool shares_subnet(const struct tutti_interfaces *interfaces,
                          const struct tutti_interface *interface)
{
    for (int i = 0; i < interfaces->count; i++)
        if (tutti_interface_is_on_link(&interfaces->at[i], &interface->address) &&
            strcmp(interfaces->at[i].name, interface->name) != 0)
            return true;
    return false;
}

void tutti_socket_tie(int fd, const struct tutti_address *own, const struct tutti_address *peer)
{
    if (own->family == AF_UNIX || tutti_address_is_loopback(own) || tutti_address_is_wildcard(own))
        return;
    struct tutti_interfaces interfaces;
    tutti_interfaces_read(&interfaces);
    const struct tutti_interface *interface = tutti_interfaces_find(&interfaces, own);
    if (!interface || (peer && (tutti_interfaces_find(&interfaces, peer) ||
                                !tutti_interface_is_on_link(interface, peer))))
        return;
    /* Before Linux 5.7 this needs a privilege, and without it the routes decide. */
    if (shares_subnet(&interfaces, interface) && receives_its_own(interface))
        (void)setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface->name, strlen(interface->name));
}

bool tutti_interface_carries_its_sockets(const struct tutti_interface *interface)
{
    struct tutti_interfaces interfaces;
    tutti_interfaces_read(&interfaces);
    if (!shares_subnet(&interfaces, interface) || receives_its_own(interface))
        return true;
    /* The routes are asked about the nearest address that is not this host's own. */
    struct tutti_address neighbour = interface->address;
    for (int i = 1; i <= UINT8_MAX && tutti_interfaces_find(&interfaces, &neighbour); i++)
        neighbour.bytes[3] = interface->address.bytes[3] ^ i;
    return tutti_route_interface(&interface->address, &neighbour) == interface->index;
}
