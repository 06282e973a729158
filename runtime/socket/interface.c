#include "runtime/socket/interface.h"

#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/socket/socket.h"
#include "support/array.h"
#include "support/standard_streams.h"

/* The kernel's IFF_LOWER_UP. IFF_RUNNING can lag a second behind it, either way. */
#define HAS_CARRIER 0x10000

/* Containers and virtual machines hang off these, and other hosts cannot reach them. */
static const char virtual_bridges[] =
    "docker,br-,virbr,lxcbr,lxdbr,cni,flannel,podman,cali,cilium,kube-,vmnet,vboxnet,tunl";

static bool entry_matches(const char *entry, bool whole, const char *name, int port)
{
    size_t length = strcspn(entry, ",:");
    if (length == 0 || strncmp(entry, name, length) != 0 || (whole && name[length]))
        return false;
    bool has_port = entry[length] == ':' && strcspn(entry + length + 1, ",:") > 0;
    long wanted = has_port ? strtol(entry + length + 1, NULL, 10) : TUTTI_ANY_PORT;
    return wanted == TUTTI_ANY_PORT || port == TUTTI_ANY_PORT || wanted == port;
}

bool tutti_name_selected(const char *list, const char *name, int port)
{
    if (!list)
        return true;
    bool excluding = *list == '^';
    list += excluding;
    bool whole = *list == '=';
    list += whole;
    for (const char *entry = list; *entry; entry += *entry == ',') {
        if (entry_matches(entry, whole, name, port))
            return !excluding;
        entry += strcspn(entry, ",");
    }
    return excluding;
}

int tutti_interface_family(const struct tutti_settings *settings)
{
    return settings->socket_family == TUTTI_FAMILY_IPV6 ? AF_INET6 : AF_INET;
}

static bool belongs_to_device(const char *device, const char *interface)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/class/infiniband/%s/device/net/%s", device, interface);
    return strcmp(device, interface) == 0 || (!strchr(device, '/') && access(path, F_OK) == 0);
}

static bool is_up(const struct ifaddrs *entry)
{
    return entry->ifa_flags & IFF_UP && entry->ifa_flags & HAS_CARRIER;
}

static bool is_link_local(const struct tutti_address *address)
{
    return address->family == AF_INET6 && address->bytes[0] == 0xfe &&
           (address->bytes[1] & 0xc0) == 0x80;
}

struct search {
    const char *list, *device; /* either may be NULL */
    int family;
    bool family_required;
};

/* 0 for an entry that will not do; more is better. */
static int merit(const struct ifaddrs *entry, const struct search *search,
                 struct tutti_address *address)
{
    if (!entry->ifa_addr || !is_up(entry) || !tutti_address_from_native(entry->ifa_addr, address) ||
        !tutti_name_selected(search->list, entry->ifa_name, TUTTI_ANY_PORT) ||
        (search->device && !belongs_to_device(search->device, entry->ifa_name)))
        return 0;
    if (is_link_local(address) || (search->family_required && address->family != search->family))
        return 0;
    int kind = tutti_name_selected(virtual_bridges, entry->ifa_name, TUTTI_ANY_PORT) ? 1
               : entry->ifa_flags & IFF_LOOPBACK                                     ? 2
               : strncmp(entry->ifa_name, "ib", 2) != 0                              ? 3
                                                                                     : 4;
    return 2 * kind + (address->family == search->family);
}

static bool find_best(const struct search *search, struct tutti_address *address)
{
    struct ifaddrs *list;
    if (TUTTI_ABOVE_STANDARD_STREAMS(getifaddrs(&list)) != 0)
        return false;
    int best = 0;
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
        struct tutti_address candidate;
        int score = merit(entry, search, &candidate);
        if (score > best) {
            best = score;
            *address = candidate;
        }
    }
    freeifaddrs(list);
    return best > 0;
}

bool tutti_interface_of_device(const char *device, const char *list, struct tutti_address *address)
{
    return find_best(&(struct search){list, device, address->family, true}, address);
}

static int prefix_bits_of(const struct ifaddrs *entry)
{
    struct tutti_address mask;
    int bits = 0;
    if (entry->ifa_netmask && tutti_address_from_native(entry->ifa_netmask, &mask))
        for (size_t i = 0; i < sizeof mask.bytes; i++)
            bits += __builtin_popcount(mask.bytes[i]);
    return bits;
}

/* All but the address and the index. An alias such as eth0:1 is no interface of its own. */
static void fill(const struct ifaddrs *entry, struct tutti_interface *interface)
{
    const char *name = entry->ifa_name;
    snprintf(interface->name, sizeof interface->name, "%.*s", (int)strcspn(name, ":"), name);
    interface->prefix_bits = prefix_bits_of(entry);
    interface->is_up = is_up(entry);
    interface->is_offered = !(entry->ifa_flags & (IFF_LOOPBACK | IFF_POINTOPOINT)) &&
                            !tutti_name_selected(virtual_bridges, name, TUTTI_ANY_PORT);
}

/* Fills in `*interface`, and returns whether it is up and none of the `count` before it. */
static bool describe(const struct ifaddrs *entry, const struct tutti_settings *settings, int family,
                     struct tutti_interface *interface, int count)
{
    if (!merit(entry, &(struct search){NULL, NULL, family, true}, &interface->address))
        return false;
    fill(entry, interface);
    for (int back = 1; back <= count; back++)
        if (strcmp(interface[-back].name, interface->name) == 0)
            return false;
    interface->is_offered &=
        !settings->socket_address &&
        tutti_name_selected(settings->socket_ifname, entry->ifa_name, TUTTI_ANY_PORT);
    return true;
}

int tutti_interfaces_list(const struct tutti_settings *settings, const struct tutti_address *own,
                          struct tutti_interface *interfaces, int most)
{
    struct ifaddrs *list;
    if (TUTTI_ABOVE_STANDARD_STREAMS(getifaddrs(&list)) != 0)
        return 0;
    int count = 0;
    for (const struct ifaddrs *entry = list; entry && count == 0; entry = entry->ifa_next)
        count = describe(entry, settings, own->family, interfaces, 0) &&
                memcmp(interfaces->address.bytes, own->bytes, sizeof own->bytes) == 0;
    bool has_own = count > 0;
    for (const struct ifaddrs *entry = list; entry && count < most; entry = entry->ifa_next)
        count += describe(entry, settings, own->family, &interfaces[count], count);
    freeifaddrs(list);
    for (int i = 0; i < count; i++) {
        interfaces[i].index = TUTTI_ABOVE_STANDARD_STREAMS(if_nametoindex(interfaces[i].name));
        interfaces[i].is_own = has_own && i == 0;
    }
    return count;
}

int tutti_interface_prefix_bits(const struct tutti_address *address)
{
    struct ifaddrs *list;
    struct tutti_address own;
    int bits = 0;
    if (TUTTI_ABOVE_STANDARD_STREAMS(getifaddrs(&list)) != 0)
        return 0;
    for (const struct ifaddrs *entry = list; entry && !bits; entry = entry->ifa_next)
        if (entry->ifa_addr && tutti_address_from_native(entry->ifa_addr, &own) &&
            memcmp(&own, address, sizeof own) == 0)
            bits = prefix_bits_of(entry);
    freeifaddrs(list);
    return bits;
}

/* Connecting a datagram socket asks the routing table and sends nothing. */
static bool source_toward(struct tutti_address toward, struct tutti_address *address)
{
    if (tutti_address_is_loopback(&toward) || tutti_address_is_wildcard(&toward)) {
        *address = tutti_address_loopback_like(&toward);
        return true;
    }
    struct sockaddr_storage native;
    socklen_t length = tutti_address_to_native(&toward, &native);
    int fd = TUTTI_ABOVE_STANDARD_STREAMS(socket(toward.family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    bool found = fd >= 0 && connect(fd, (struct sockaddr *)&native, length) == 0 &&
                 tutti_socket_address(fd, address);
    tutti_socket_close(&fd);
    address->port = 0;
    return found;
}

enum tutti_status tutti_interface_choose(const struct tutti_settings *settings,
                                         const struct tutti_address *toward,
                                         struct tutti_address *address, struct tutti_error *err)
{
    if (settings->socket_address) {
        if (tutti_address_parse(settings->socket_address, address) &&
            !tutti_address_is_wildcard(address))
            return TUTTI_OK;
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "TUTTI_SOCKET_ADDRESS: '%s' is not one IPv4 or IPv6 address",
                          settings->socket_address);
    }
    struct search search = {settings->socket_ifname, NULL, tutti_interface_family(settings),
                            settings->socket_family != TUTTI_FAMILY_AUTO};
    if (toward && toward->family == AF_INET6 && !search.family_required)
        search.family = AF_INET6;
    if (toward && !search.list && source_toward(*toward, address) &&
        (!search.family_required || address->family == search.family))
        return TUTTI_OK;
    if (find_best(&search, address))
        return TUTTI_OK;
    const char *family = !search.family_required    ? "IP"
                         : search.family == AF_INET ? "IPv4"
                                                    : "IPv6";
    if (!search.list)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "no interface is up with an %s address", family);
    return tutti_fail(err, TUTTI_ERR_INPUT,
                      "TUTTI_SOCKET_IFNAME or NCCL_SOCKET_IFNAME: '%s' matches no interface that "
                      "is up with an %s address",
                      search.list, family);
}

void tutti_interfaces_read(struct tutti_interfaces *interfaces)
{
    struct ifaddrs *list;
    interfaces->count = 0;
    if (TUTTI_ABOVE_STANDARD_STREAMS(getifaddrs(&list)) != 0)
        return;
    for (const struct ifaddrs *entry = list; entry && interfaces->count < TUTTI_MOST_INTERFACES;
         entry = entry->ifa_next) {
        struct tutti_interface found = {0};
        fill(entry, &found);
        if (entry->ifa_addr && tutti_address_from_native(entry->ifa_addr, &found.address) &&
            found.is_offered && !is_link_local(&found.address))
            interfaces->at[interfaces->count++] = found;
    }
    freeifaddrs(list);
}

const struct tutti_interface *tutti_interfaces_find(const struct tutti_interfaces *interfaces,
                                                    const struct tutti_address *address)
{
    for (int i = 0; i < interfaces->count; i++)
        if (tutti_addresses_match(&interfaces->at[i].address, address))
            return &interfaces->at[i];
    return NULL;
}

bool tutti_interface_is_on_link(const struct tutti_interface *interface,
                                const struct tutti_address *address)
{
    int difference = interface->address.family != address->family;
    for (int i = 0; 8 * i < interface->prefix_bits; i++)
        difference |= (interface->address.bytes[i] ^ address->bytes[i]) >>
                      TUTTI_MAX(8 * i + 8 - interface->prefix_bits, 0);
    return !difference;
}

struct tutti_addresses tutti_interfaces_choose(const struct tutti_settings *settings,
                                               const struct tutti_address *preferred,
                                               struct tutti_interfaces *interfaces)
{
    struct tutti_addresses chosen = {{*preferred}};
    chosen.at[0].port = 0;
    interfaces->count = 0;
    if (settings->socket_address || settings->socket_map || tutti_address_is_loopback(preferred))
        return chosen;
    tutti_interfaces_read(interfaces);
    const struct tutti_interface *first = tutti_interfaces_find(interfaces, preferred);
    const char *names[TUTTI_MOST_ADDRESSES] = {first ? first->name : ""};
    /* An address may also go away with its link. */
    int count = first ? first->is_up : tutti_interface_prefix_bits(preferred) > 0;
    for (int i = 0; i < interfaces->count && count < TUTTI_MOST_ADDRESSES; i++) {
        const struct tutti_interface *other = &interfaces->at[i];
        bool is_new = true;
        for (int earlier = 0; earlier < count; earlier++)
            is_new &= strcmp(names[earlier], other->name) != 0;
        if (is_new && other->is_up && other->address.family == preferred->family &&
            tutti_name_selected(settings->socket_ifname, other->name, TUTTI_ANY_PORT)) {
            names[count] = other->name;
            chosen.at[count++] = other->address;
        }
    }
    return chosen;
}
