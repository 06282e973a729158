/* Which of this host's addresses a rank offers to its peers. */
#ifndef TUTTI_RUNTIME_SOCKET_INTERFACE_H
#define TUTTI_RUNTIME_SOCKET_INTERFACE_H

#include "runtime/settings.h"
#include "runtime/socket/address.h"

#define TUTTI_ANY_PORT (-1)

/* Whether a name passes a list in NCCL's notation: prefixes separated by commas, where a leading ^
 * excludes them and a leading = asks for whole names. An entry may end in ":PORT", which then must
 * equal `port` unless it is empty. NULL lets everything pass. */
bool tutti_name_selected(const char *list, const char *name, int port);

/* AF_INET unless the settings ask for IPv6. */
int tutti_interface_family(const struct tutti_settings *settings);

/* What the settings name; or else the address from which this host reaches `toward`, if that is not
 * NULL; or else the likeliest interface. */
enum tutti_status tutti_interface_choose(const struct tutti_settings *settings,
                                         const struct tutti_address *toward,
                                         struct tutti_address *address, struct tutti_error *err);

struct tutti_interface {
    char name[16];
    unsigned index;
    struct tutti_address address; /* its first of the family */
    int prefix_bits;
    bool is_own;
    /* It passes TUTTI_SOCKET_IFNAME, and is no tunnel, loopback or bridge for containers. */
    bool is_offered;
};

/* The interfaces that are up and have an address of `own`'s family. If one has `own`, it comes
 * first, with that address. Returns how many. */
int tutti_interfaces_list(const struct tutti_settings *settings, const struct tutti_address *own,
                          struct tutti_interface *interfaces, int most);

/* The length of the subnet's prefix, for one of this host's addresses; otherwise 0. */
int tutti_interface_prefix_bits(const struct tutti_address *address);

/* Replaces `*address` with one of its family on the NIC that a topology names, by its interface or
 * its RDMA device, if this host has such an interface and it passes `list`. */
void tutti_interface_of_device(const char *device, const char *list, struct tutti_address *address);

#endif
