/* Which of this host's addresses a rank offers to its peers. */
#ifndef TUTTI_RUNTIME_SOCKET_INTERFACE_H
#define TUTTI_RUNTIME_SOCKET_INTERFACE_H

#include "runtime/settings.h"
#include "runtime/socket/paths.h"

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
    struct tutti_address address;
    int prefix_bits;
    bool is_own;
    bool is_up; /* and has a carrier */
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
bool tutti_interface_of_device(const char *device, const char *list, struct tutti_address *address);

#define TUTTI_MOST_INTERFACES 64

struct tutti_interfaces {
    struct tutti_interface at[TUTTI_MOST_INTERFACES];
    int count;
};

/* Each address that other hosts may reach, up or not, with no index and whatever the settings. */
void tutti_interfaces_read(struct tutti_interfaces *interfaces);
/* The one with that address, or NULL. */
const struct tutti_interface *tutti_interfaces_find(const struct tutti_interfaces *interfaces,
                                                    const struct tutti_address *address);
bool tutti_interface_is_on_link(const struct tutti_interface *interface,
                                const struct tutti_address *address);

/* Where to listen: at `preferred`, unless its link is down and another is not, and then on the
 * other interfaces that the settings allow. `interfaces` gets what was read for that, if anything.
 */
struct tutti_addresses tutti_interfaces_choose(const struct tutti_settings *settings,
                                               const struct tutti_address *preferred,
                                               struct tutti_interfaces *interfaces);

#endif
