/* NICs: RDMA devices as verbs' drivers show them in sysfs, and the kernel's interfaces. */
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/array.h"
#include "support/random.h"
#include "topologies/discover/discover.h"
#include "topologies/discover/sysfs.h"

#define RDMA_DEVICES "/sys/class/infiniband"
#define INTERFACES "/sys/class/net"
#define MOST_MBIT_PER_S 100000000

enum { NODE_CHANNEL_ADAPTER = 1, PORT_ACTIVE = 4, HAS_CARRIER = 0x10000 };

static struct tutti_sysfs_line first_entry(struct tutti_sysfs_path folder, const char *prefix)
{
    struct tutti_sysfs_line name;
    struct tutti_sysfs_list list = tutti_sysfs_list(&folder, prefix);
    snprintf(name.text, sizeof name.text, "%s", list.count ? list.entries[0]->d_name : "");
    tutti_sysfs_list_free(&list);
    return name;
}

static uint32_t bounded(double mbit_per_s)
{
    return mbit_per_s > 0 && mbit_per_s <= MOST_MBIT_PER_S ? (uint32_t)mbit_per_s : 0;
}

/* The rate reads "200 Gb/sec (4X HDR)", and the first half of a GID is its subnet's prefix. */
static void add_port(const struct tutti_sysfs_path *port, struct tutti_found_device *device)
{
    bool is_roce = strcmp(tutti_sysfs_read(port, "link_layer").text, "Ethernet") == 0;
    struct tutti_sysfs_line gid = tutti_sysfs_read(port, "gids/0");
    gid.text[strlen("fe80:0000:0000:0000")] = '\0';
    device->kind = is_roce ? TUTTI_FOUND_ROCE : TUTTI_FOUND_INFINIBAND;
    device->nic.mbit_per_s += bounded(1000.0 * (double)tutti_sysfs_number(port, "rate", 0));
    device->nic.lid = tutti_sysfs_number(port, "lid", 0);
    device->nic.fabric = tutti_hash_text(tutti_sysfs_number(port, "sm_lid", 0), gid.text);
}

/* A connection uses all the ports of the device that an algorithm names, so they are one NIC.
 * Returns whether any counts. */
static bool read_ports(const struct tutti_sysfs_path *folder,
                       const struct tutti_port_filter *filter, struct tutti_found_device *device)
{
    struct tutti_sysfs_path all = tutti_sysfs_path(folder->text, "/ports");
    struct tutti_sysfs_list ports = tutti_sysfs_list(&all, "");
    bool any = false;
    for (int i = 0; i < ports.count; i++) {
        const char *number = ports.entries[i]->d_name;
        struct tutti_sysfs_path port = tutti_sysfs_path(all.text, "/%s", number);
        if (tutti_sysfs_number(&port, "state", 0) != PORT_ACTIVE ||
            (filter && !filter->admits(filter->list, device->name, (int)strtol(number, NULL, 10))))
            continue;
        add_port(&port, device);
        any = true;
    }
    tutti_sysfs_list_free(&ports);
    return any;
}

/* EFA and iWARP have other types of node, and the verbs transport does not drive them. */
static bool can_open(const char *root, const char *name)
{
    struct tutti_sysfs_path device = tutti_sysfs_path(root, RDMA_DEVICES "/%s", name);
    struct tutti_sysfs_path all = tutti_sysfs_path(root, "/sys/class/infiniband_verbs");
    if (tutti_sysfs_number(&device, "node_type", 0) != NODE_CHANNEL_ADAPTER)
        return false;
    struct tutti_sysfs_list list = tutti_sysfs_list(&all, "uverbs");
    bool can = false;
    for (int i = 0; i < list.count && !can; i++) {
        const char *file = list.entries[i]->d_name;
        struct tutti_sysfs_path folder = tutti_sysfs_path(all.text, "/%s", file);
        can = strcmp(tutti_sysfs_read(&folder, "ibdev").text, name) == 0 &&
              access(tutti_sysfs_path(root, "/dev/infiniband/%s", file).text, R_OK | W_OK) == 0;
    }
    tutti_sysfs_list_free(&list);
    return can;
}

int tutti_discover_rdma(const char *root, const struct tutti_port_filter *filter,
                        struct tutti_found_device nics[TUTTI_MAX_HOST_NICS])
{
    struct tutti_sysfs_path all = tutti_sysfs_path(root, RDMA_DEVICES);
    struct tutti_sysfs_list list = tutti_sysfs_list(&all, "");
    int count = 0;
    for (int i = 0; i < list.count && count < TUTTI_MAX_HOST_NICS; i++) {
        const char *name = list.entries[i]->d_name;
        struct tutti_sysfs_path folder = tutti_sysfs_path(all.text, "/%s", name);
        tutti_found_device_init(&nics[count], TUTTI_FOUND_INFINIBAND, name);
        if (read_ports(&folder, filter, &nics[count]) && (!filter || can_open(root, name)))
            tutti_sysfs_locate(&folder, &nics[count++]);
    }
    tutti_sysfs_list_free(&list);
    return count;
}

void tutti_discover_interface_of(const char *root, const char *device, char name[IF_NAMESIZE])
{
    struct tutti_sysfs_path folder = tutti_sysfs_path(root, RDMA_DEVICES "/%s", device);
    struct tutti_sysfs_line line = tutti_sysfs_read(&folder, "ports/1/gid_attrs/ndevs/0");
    if (!*line.text)
        line = first_entry(tutti_sysfs_path(folder.text, "/device/net"), "");
    snprintf(name, IF_NAMESIZE, "%s", line.text);
}

static uint32_t ask_ethtool(const char *name)
{
    struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (void *)&settings};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool answered = fd >= 0 && ioctl(fd, SIOCETHTOOL, &request) == 0;
    if (fd >= 0)
        close(fd);
    return answered ? bounded(settings.speed_hi * 65536.0 + settings.speed) : 0;
}

/* Sysfs shows the interfaces of the network namespace that mounted it, which may not be ours. */
void tutti_discover_interface(const char *root, const char *name, unsigned index,
                              struct tutti_found_device *nic)
{
    struct tutti_sysfs_path folder = tutti_sysfs_path(root, INTERFACES "/%s", name);
    tutti_found_device_init(nic, TUTTI_FOUND_INTERFACE, name);
    nic->nic.mbit_per_s = index ? ask_ethtool(name) : 0;
    if (index && tutti_sysfs_number(&folder, "ifindex", 0) != index)
        return;
    if (!nic->nic.mbit_per_s || root)
        nic->nic.mbit_per_s = bounded((double)tutti_sysfs_number(&folder, "speed", 0));
    tutti_sysfs_locate(&folder, nic);
    if (nic->depth > 0 || !index)
        return;
    /* A bond or a VLAN is where the first interface under it is. */
    struct tutti_sysfs_path lower =
        tutti_sysfs_path(folder.text, "/%s", first_entry(folder, "lower_").text);
    tutti_sysfs_locate(&lower, nic);
}

int tutti_discover_interfaces(const char *root, struct tutti_found_device nics[TUTTI_MAX_HOST_NICS])
{
    struct tutti_sysfs_path all = tutti_sysfs_path(root, INTERFACES);
    struct tutti_sysfs_list list = tutti_sysfs_list(&all, "");
    int count = 0;
    for (int i = 0; i < list.count && count < TUTTI_MAX_HOST_NICS; i++) {
        const char *name = list.entries[i]->d_name;
        struct tutti_sysfs_path folder = tutti_sysfs_path(all.text, "/%s", name);
        tutti_discover_interface(root, name, 0, &nics[count]);
        count += nics[count].depth > 0 && tutti_sysfs_number(&folder, "carrier", 0) == 1;
    }
    tutti_sysfs_list_free(&list);
    return count;
}

bool tutti_nic_is_down(const char *root, const char *name)
{
    struct tutti_found_device device;
    struct tutti_sysfs_path folder = tutti_sysfs_path(root, RDMA_DEVICES "/%s", name);
    tutti_found_device_init(&device, TUTTI_FOUND_INFINIBAND, name);
    if (!strchr(name, '/') && access(tutti_sysfs_path(folder.text, "/ports").text, F_OK) == 0)
        return !read_ports(&folder, NULL, &device);
    struct ifaddrs *list;
    if (getifaddrs(&list) != 0)
        return false;
    bool is_down = false;
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
        is_down |= strcmp(entry->ifa_name, name) == 0 && !(entry->ifa_flags & HAS_CARRIER);
    freeifaddrs(list);
    return is_down;
}
