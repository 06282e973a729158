/* The topology `local`: this host, as discovery finds it. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "topologies/discover/discover.h"
#include "topologies/discover/host.h"
#include "topologies/discover/sysfs.h"
#include "topologies/import/importers.h"

#define CPUS "/sys/devices/system/cpu"
#define NUMA_NODES "/sys/devices/system/node"

/* Some trees link a node to its threads, and some only a thread to its node. */
static int numa_node_of(const struct tutti_sysfs_list *nodes, const char *root, int thread)
{
    for (int i = 0; i < nodes->count; i++) {
        const char *name = nodes->entries[i]->d_name;
        if (access(tutti_sysfs_path(root, NUMA_NODES "/%s/cpu%d", name, thread).text, F_OK) == 0 ||
            access(tutti_sysfs_path(root, CPUS "/cpu%d/%s", thread, name).text, F_OK) == 0)
            return (int)strtol(name + strlen("node"), NULL, 10);
    }
    return 0;
}

/* The host executor needs no GPU: each core that we may run on is a rank. A core is known by its
 * first hardware thread. */
static void add_cores(struct tutti_machine *machine, const char *root)
{
    struct tutti_sysfs_path folder = tutti_sysfs_path(root, NUMA_NODES);
    struct tutti_sysfs_list nodes = tutti_sysfs_list(&folder, "node");
    cpu_set_t allowed, seen;
    CPU_ZERO(&seen);
    bool knows_allowed = !root && sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    for (int thread = 0; thread < CPU_SETSIZE; thread++) {
        struct tutti_sysfs_path cpu = tutti_sysfs_path(root, CPUS "/cpu%d", thread);
        if (knows_allowed && !CPU_ISSET(thread, &allowed))
            continue;
        long core =
            tutti_sysfs_number(&cpu, "topology/thread_siblings_list", knows_allowed ? thread : -1);
        if (core < 0 || core >= CPU_SETSIZE || CPU_ISSET(core, &seen))
            continue;
        tutti_machine_add_core(machine,
                               tutti_machine_cpu(machine, numa_node_of(&nodes, root, thread)),
                               CPU_COUNT(&seen));
        CPU_SET(core, &seen);
    }
    tutti_sysfs_list_free(&nodes);
    machine->socket_gb_per_s = tutti_sysfs_socket_gb_per_s(root);
    tutti_wiring_add_note(&machine->wiring,
                          "decided: no GPU was found, so the ranks are the cores");
}

static void add_gpus(struct tutti_machine *machine, const struct tutti_found_device *found,
                     int count)
{
    struct tutti_host_gpus gpus = {.count = count};
    for (int i = 0; i < count; i++) {
        gpus.devices[i] = &found[i];
        gpus.bits[i] = i;
    }
    tutti_machine_add_found_gpus(machine, &gpus);
    /* The message outlives the devices. */
    if (machine->why_no_gpu_links) {
        tutti_wiring_add_note(&machine->wiring, "warning: %s", machine->why_no_gpu_links);
        machine->why_no_gpu_links = "the links between the GPUs are unknown, and are left out";
    }
}

void tutti_import_local(struct tutti_machine *machine)
{
    const char *root = getenv("TUTTI_TEST_SYSTEM_ROOT");
    struct tutti_found_device *found = tutti_wiring_allocate(
        &machine->wiring, TUTTI_MAX_HOST_GPUS + TUTTI_MAX_HOST_NICS, sizeof *found);
    if (!found)
        return;
    int count = tutti_discover_gpus(root, found);
    if (count > 0)
        add_gpus(machine, found, count);
    else
        add_cores(machine, root);
    count = tutti_discover_rdma(root, NULL, found);
    if (count == 0)
        count = tutti_discover_interfaces(root, found);
    for (int i = 0; i < count; i++)
        tutti_machine_add_found_nic(machine, &found[i], TUTTI_NONE);
    free(found);
}
