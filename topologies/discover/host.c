#include "topologies/discover/host.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "topologies/hardware_names.h"
#include "topologies/policy.h"

static double slot_gb_per_s(const struct tutti_pci_function *function)
{
    return tutti_pcie_gb_per_s(function->mb_per_s / 1000.0 * 128 / 130);
}

/* A device with no NUMA node goes to the first CPU, since a CPU of its own would put a link between
 * sockets in its way. */
static int find_cpu(struct tutti_machine *machine, int numa)
{
    for (int i = 0; i < machine->part_count && numa == TUTTI_NONE; i++)
        if (machine->parts[i].kind == TUTTI_PART_CPU)
            return i;
    return tutti_machine_cpu(machine, numa);
}

static int find_bridge(struct tutti_machine *machine, int parent,
                       const struct tutti_pci_function *function)
{
    struct tutti_part bridge = tutti_machine_new_part(machine, TUTTI_PART_BRIDGE, parent);
    snprintf(bridge.device, sizeof bridge.device, "%" PRIx64, function->address);
    bridge.slot_gb_per_s = slot_gb_per_s(function);
    for (int i = 0; i < machine->part_count; i++)
        if (machine->parts[i].kind == TUTTI_PART_BRIDGE && machine->parts[i].parent == parent &&
            strcmp(machine->parts[i].device, bridge.device) == 0)
            return i;
    return tutti_machine_add_part(machine, bridge);
}

/* Adds the bridges above a device, unless `parent` is given, and returns a part for it. */
static struct tutti_part place(struct tutti_machine *machine, enum tutti_part_kind kind,
                               const struct tutti_found_device *device, int parent)
{
    if (parent == TUTTI_NONE) {
        parent = find_cpu(machine, device->numa);
        for (int i = 0; i + 1 < device->depth; i++)
            parent = find_bridge(machine, parent, &device->path[i]);
    }
    struct tutti_part part = tutti_machine_new_part(machine, kind, parent);
    snprintf(part.device, sizeof part.device, "%s", device->name);
    part.slot_gb_per_s = device->depth ? slot_gb_per_s(&device->path[device->depth - 1]) : 0;
    part.is_slot_doubtful = part.slot_gb_per_s == 0;
    return part;
}

void tutti_machine_add_found_nic(struct tutti_machine *machine,
                                 const struct tutti_found_device *nic, int cpu)
{
    struct tutti_part part = place(machine, TUTTI_PART_NIC, nic, cpu);
    part.line_gb_per_s = nic->nic.mbit_per_s / 8000.0;
    tutti_machine_add_part(machine, part);
}

void tutti_machine_add_core(struct tutti_machine *machine, int cpu, int number)
{
    struct tutti_part part = tutti_machine_new_part(machine, TUTTI_PART_GPU, cpu);
    part.index = number;
    part.is_core = true;
    part.slot_gb_per_s =
        tutti_wiring_assume(&machine->wiring, TUTTI_FIGURE_MEMORY, TUTTI_DEFAULT_CORE_GB_PER_S);
    tutti_machine_add_part(machine, part);
}

static bool have_peer_access(const struct tutti_host_gpus *gpus, int a, int b)
{
    const struct tutti_found_gpu *one = &gpus->devices[a]->gpu, *other = &gpus->devices[b]->gpu;
    return a != b && (!one->knows_peers || one->peers >> gpus->bits[b] & 1) &&
           (!other->knows_peers || other->peers >> gpus->bits[a] & 1);
}

static bool has_any_peer(const struct tutti_host_gpus *gpus, int gpu)
{
    for (int other = 0; other < gpus->count; other++)
        if (have_peer_access(gpus, gpu, other))
            return true;
    return false;
}

static int count_links(const struct tutti_host_gpus *gpus, int from, int to)
{
    const struct tutti_found_gpu *gpu = &gpus->devices[from]->gpu;
    uint64_t address = tutti_pci_address_parse(gpus->devices[to]->name);
    /* Some virtual machines give a GPU's own address for the other end of its bridge. That end is
     * then the only GPU that it has peer access to. */
    uint64_t peers = gpu->peers & ~(UINT64_C(1) << gpus->bits[from]);
    uint64_t hidden = peers == UINT64_C(1) << gpus->bits[to]
                          ? tutti_pci_address_parse(gpus->devices[from]->name)
                          : address;
    int count = 0;
    for (int i = 0; i < gpu->direct_links; i++)
        count += gpu->link_ends[i] == address || gpu->link_ends[i] == hidden;
    return count;
}

/* A link is of no use without peer access, as under MIG or TUTTI_P2P_DISABLE. One that only one of
 * its ends sees is going down. */
static int usable_links(const struct tutti_host_gpus *gpus, int a, int b)
{
    int there = count_links(gpus, a, b), back = count_links(gpus, b, a);
    if (!have_peer_access(gpus, a, b))
        return 0;
    if (!gpus->devices[a]->gpu.knows_links || !gpus->devices[b]->gpu.knows_links)
        return there + back;
    return there < back ? there : back;
}

/* Whether there are GPUs that it would reach over PCIe, and it has peer access to none of them. */
static bool lacks_peer_access(const struct tutti_host_gpus *gpus, int gpu)
{
    bool lacks = false;
    for (int other = 0; other < gpus->count; other++) {
        bool share_switch =
            gpus->devices[gpu]->gpu.switch_links && gpus->devices[other]->gpu.switch_links;
        bool has_access = have_peer_access(gpus, gpu, other);
        if (has_access && !share_switch && !usable_links(gpus, gpu, other))
            return false;
        lacks |= other != gpu && !has_access;
    }
    return lacks;
}

/* In containers of their own, several GPUs are each number 0. */
static bool has_distinct_numbers(const struct tutti_host_gpus *gpus)
{
    for (int a = 0; a < gpus->count; a++)
        for (int b = 0; b < a; b++)
            if (gpus->devices[a]->index == gpus->devices[b]->index)
                return false;
    return true;
}

static int add_gpu(struct tutti_machine *machine, const struct tutti_host_gpus *gpus, int rank)
{
    const struct tutti_found_device *device = gpus->devices[rank];
    const struct tutti_found_gpu *gpu = &device->gpu;
    struct tutti_part part = place(machine, TUTTI_PART_GPU, device, TUTTI_NONE);
    part.rank = rank;
    part.index = has_distinct_numbers(gpus) ? device->index : TUTTI_NONE;
    part.model = tutti_gpu_model_of_id(gpu->vendor, gpu->id);
    if (!part.model)
        part.model = tutti_gpu_model_of_name(gpu->vendor, gpu->model);
    if (!part.model && gpu->capability)
        machine->guess = tutti_gpu_model_of_capability(gpu->capability);
    part.no_p2p = lacks_peer_access(gpus, rank);
    part.no_gpudirect = gpus->no_gpudirect || gpu->no_gpudirect;
    machine->states_peer_access &= gpu->knows_peers != 0;
    machine->has_nvswitch |= gpu->is_beside_nvswitch != 0;
    machine->socket_gb_per_s = gpu->socket_mb_per_s / 1000.0;
    if (!gpu->knows_links && has_any_peer(gpus, rank))
        machine->why_no_gpu_links = gpu->failure;
    return tutti_machine_add_part(machine, part);
}

static void add_nvlinks(struct tutti_machine *machine, int from, int to, int count, double gb_per_s)
{
    if (count > 0)
        tutti_machine_add_gpu_link(
            machine, (struct tutti_gpu_link){from, to, TUTTI_LINK_NVLINK, count, gb_per_s});
}

static void add_links(struct tutti_machine *machine, const struct tutti_host_gpus *gpus,
                      const int *parts, int own)
{
    const struct tutti_found_gpu *gpu = &gpus->devices[own]->gpu;
    int cpu = parts[own];
    while (machine->parts[cpu].parent != TUTTI_NONE)
        cpu = machine->parts[cpu].parent;
    for (int other = 0; other < gpus->count; other++)
        add_nvlinks(machine, parts[own], parts[other], usable_links(gpus, own, other), 0);
    if (has_any_peer(gpus, own))
        add_nvlinks(machine, parts[own], TUTTI_FABRIC(0), gpu->switch_links, 0);
    add_nvlinks(machine, parts[own], cpu, gpu->cpu_links, 0);
    add_nvlinks(machine, parts[own], cpu, gpu->c2c_mb_per_s > 0, gpu->c2c_mb_per_s / 1000.0);
}

void tutti_machine_add_found_gpus(struct tutti_machine *machine, const struct tutti_host_gpus *gpus)
{
    int parts[TUTTI_MAX_HOST_GPUS];
    machine->states_peer_access = true;
    for (int i = 0; i < gpus->count; i++)
        parts[i] = add_gpu(machine, gpus, i);
    for (int i = 0; i < gpus->count && tutti_wiring_ok(&machine->wiring); i++)
        add_links(machine, gpus, parts, i);
}
