#include "topologies/discover/sysfs.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "ir/topology.h"
#include "support/array.h"
#include "topologies/devices.h"
#include "topologies/hardware_names.h"
#include "topologies/words.h"

/* An idle GPU and a virtual machine's devices state the rates of PCIe 1 or 2, and run faster. */
#define LEAST_TRUSTED_GT_PER_S 8
#define MOST_GT_PER_S 1024
#define MOST_LANES 32

struct tutti_sysfs_path tutti_sysfs_path(const char *root, const char *format, ...)
{
    struct tutti_sysfs_path path;
    int start = snprintf(path.text, sizeof path.text, "%.2000s", root ? root : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text + start, sizeof path.text - start, format, arguments);
    va_end(arguments);
    return path;
}

static void read_start(const char *path, char *text, size_t size)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = file < 0 ? 0 : read(file, text, size - 1);
    text[TUTTI_MAX(bytes, 0)] = '\0';
    if (file >= 0)
        close(file);
}

struct tutti_sysfs_line tutti_sysfs_read(const struct tutti_sysfs_path *folder, const char *name)
{
    struct tutti_sysfs_line line;
    read_start(tutti_sysfs_path(folder->text, "/%s", name).text, line.text, sizeof line.text);
    line.text[strcspn(line.text, "\n")] = '\0';
    return line;
}

long tutti_sysfs_number(const struct tutti_sysfs_path *folder, const char *name, long otherwise)
{
    struct tutti_sysfs_line line = tutti_sysfs_read(folder, name);
    char *end;
    long number = strtol(line.text, &end, 0);
    return end == line.text ? otherwise : number;
}

struct tutti_sysfs_list tutti_sysfs_list(const struct tutti_sysfs_path *folder, const char *prefix)
{
    struct tutti_sysfs_list list = {0};
    int count = scandir(folder->text, &list.entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        const char *name = list.entries[i]->d_name;
        if (*name != '.' && strncmp(name, prefix, strlen(prefix)) == 0)
            list.entries[list.count++] = list.entries[i];
        else
            free(list.entries[i]);
    }
    return list;
}

void tutti_sysfs_list_free(struct tutti_sysfs_list *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->entries[i]);
    free(list->entries);
}

/* It takes the most that the link can do, since the present rate follows the load. */
static uint32_t read_link(const struct tutti_sysfs_path *function)
{
    long gt_per_s = tutti_sysfs_number(function, "max_link_speed", 0);
    long lanes = tutti_sysfs_number(function, "max_link_width", 0);
    if (gt_per_s < LEAST_TRUSTED_GT_PER_S || gt_per_s > MOST_GT_PER_S || lanes < 1 ||
        lanes > MOST_LANES)
        return 0;
    return gt_per_s * lanes * 1000 / 8;
}

/* The real path names every bridge on the way, as in .../pci0000:00/0000:00:02.0/0000:03:00.0. A
 * hypervisor may put other folders before those, and virtio puts some after them. */
void tutti_sysfs_locate(const struct tutti_sysfs_path *link, struct tutti_found_device *device)
{
    struct tutti_sysfs_path real, function;
    if (!realpath(link->text, real.text))
        return;
    for (const char *slash = real.text; slash; slash = strchr(slash + 1, '/')) {
        size_t length = strcspn(slash + 1, "/");
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%.*s", (int)length, slash + 1);
        if (!length || tutti_bus_id_bytes(name) != length)
            continue;
        function = tutti_sysfs_path(NULL, "%.*s", (int)(slash + 1 + length - real.text), real.text);
        device->depth = TUTTI_MIN(device->depth + 1, TUTTI_MAX_PCI_DEPTH);
        device->path[device->depth - 1].address = tutti_pci_address_parse(name);
        device->path[device->depth - 1].mb_per_s = read_link(&function);
    }
    long numa = device->depth ? tutti_sysfs_number(&function, "numa_node", -1) : -1;
    device->numa = numa >= 0 && numa <= UINT16_MAX ? (int)numa : TUTTI_NONE;
}

static const char *cpu_fact(const char *text, const char *key)
{
    const char *line = strstr(text, key), *colon = line ? strchr(line, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

double tutti_sysfs_socket_gb_per_s(const char *root)
{
    char text[512], vendor[32];
    struct utsname system;
    read_start(tutti_sysfs_path(root, "/proc/cpuinfo").text, text, sizeof text);
    const char *start = cpu_fact(text, "vendor_id");
    snprintf(vendor, sizeof vendor, "%.*s", (int)strcspn(start, " \n"), start);
    return tutti_socket_gb_per_s(uname(&system) == 0 ? system.machine : "", vendor,
                                 strtol(cpu_fact(text, "cpu family"), NULL, 10),
                                 strtol(cpu_fact(text, "model\t"), NULL, 10));
}
