/* GPUs: their places from sysfs, and their links and peer access from NVML. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"
#include "topologies/devices.h"
#include "topologies/discover/discover.h"
#include "topologies/discover/nvlinks.h"
#include "topologies/discover/sysfs.h"
#include "topologies/hardware_names.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

static enum tutti_pci_role role_of(const char *root, const char *address)
{
    struct tutti_sysfs_path folder = tutti_sysfs_path(root, PCI_DEVICES "/%s", address);
    return tutti_pci_role_of(tutti_sysfs_number(&folder, "class", 0) >> 8,
                             tutti_sysfs_number(&folder, "vendor", 0),
                             tutti_sysfs_number(&folder, "device", 0));
}

static struct tutti_sysfs_list list_pci_devices(const char *root)
{
    struct tutti_sysfs_path folder = tutti_sysfs_path(root, PCI_DEVICES);
    return tutti_sysfs_list(&folder, "");
}

static bool has_nvswitch(const char *root)
{
    struct tutti_sysfs_list all = list_pci_devices(root);
    bool found = false;
    for (int i = 0; i < all.count && !found; i++)
        found = role_of(root, all.entries[i]->d_name) == TUTTI_PCI_NVSWITCH;
    tutti_sysfs_list_free(&all);
    return found;
}

static void read_place(const char *root, const char *address, struct tutti_found_device *device)
{
    struct tutti_sysfs_path folder = tutti_sysfs_path(root, PCI_DEVICES "/%s", address);
    tutti_found_device_init(device, TUTTI_FOUND_GPU, address);
    tutti_sysfs_locate(&folder, device);
    device->gpu.vendor = tutti_sysfs_number(&folder, "vendor", TUTTI_VENDOR_NVIDIA);
    device->gpu.id = tutti_sysfs_number(&folder, "device", 0);
    device->gpu.socket_mb_per_s = (uint32_t)(1000 * tutti_sysfs_socket_gb_per_s(root));
}

static void read_model(const struct tutti_nvml *nvml, void *handle,
                       struct tutti_found_device *device)
{
    struct tutti_found_gpu *gpu = &device->gpu;
    char name[TUTTI_NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    unsigned index;
    int major, minor;
    if (nvml->nvmlDeviceGetIndex(handle, &index) == TUTTI_NVML_SUCCESS)
        device->index = (int)index;
    if (nvml->nvmlDeviceGetName(handle, name, sizeof name) == TUTTI_NVML_SUCCESS)
        snprintf(gpu->model, sizeof gpu->model, "%s", name);
    tutti_text_make_printable(gpu->model);
    if (nvml->nvmlDeviceGetCudaComputeCapability(handle, &major, &minor) == TUTTI_NVML_SUCCESS)
        gpu->capability = 10 * major + minor;
}

struct known_gpu {
    struct known_gpu *next;
    const struct tutti_nvml *nvml;
    void *handle; /* or NULL */
    uint64_t active_links;
    struct tutti_found_device device;
};

static enum tutti_status find_handle(struct known_gpu *known, struct tutti_error *err)
{
    if (known->device.gpu.vendor != TUTTI_VENDOR_NVIDIA)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "only NVIDIA's links are discovered");
    TUTTI_TRY(tutti_nvml_load(&known->nvml, err));
    int result = known->nvml->nvmlDeviceGetHandleByPciBusId_v2(known->device.name, &known->handle);
    return result == TUTTI_NVML_SUCCESS
               ? TUTTI_OK
               : tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "NVML does not give the GPU %s (error %d)",
                            known->device.name, result);
}

static void read_gpu(const char *root, const char *address, struct known_gpu *known)
{
    struct tutti_found_gpu *gpu = &known->device.gpu;
    struct tutti_error reason;
    read_place(root, address, &known->device);
    if (find_handle(known, &reason) != TUTTI_OK) {
        known->handle = NULL;
        snprintf(gpu->failure, sizeof gpu->failure, "%s", reason.message);
        gpu->is_beside_nvswitch = known->device.depth > 0 && has_nvswitch(root);
        return;
    }
    read_model(known->nvml, known->handle, &known->device);
    tutti_nvlinks_read(known->nvml, known->handle, root, gpu);
    known->active_links = tutti_nvlinks_active(known->nvml, known->handle);
}

void tutti_discover_gpu(const char *root, const char *address, struct tutti_found_device *gpu)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct known_gpu *all; /* They last as long as the process. */
    struct known_gpu spare = {0};
    pthread_mutex_lock(&lock);
    struct known_gpu *known = all;
    while (known && strcmp(known->device.name, address) != 0)
        known = known->next;
    bool is_current =
        known &&
        (!known->handle || known->active_links == tutti_nvlinks_active(known->nvml, known->handle));
    if (!known && (known = calloc(1, sizeof *known))) {
        known->next = all;
        all = known;
    }
    known = known ? known : &spare;
    if (!is_current)
        read_gpu(root, address, known);
    memcpy(gpu, &known->device, sizeof *gpu);
    pthread_mutex_unlock(&lock);
}

/* The executor both reads and writes its peers' memory. Returns whether NVML answered. */
static bool ask_peer_access(const struct tutti_nvml *nvml, void *own, void *peer, bool *has)
{
    int reads, writes;
    if (nvml->nvmlDeviceGetP2PStatus(own, peer, TUTTI_NVML_P2P_CAPS_INDEX_READ, &reads) ||
        nvml->nvmlDeviceGetP2PStatus(own, peer, TUTTI_NVML_P2P_CAPS_INDEX_WRITE, &writes))
        return false;
    *has = reads == TUTTI_NVML_P2P_STATUS_OK && writes == TUTTI_NVML_P2P_STATUS_OK;
    return true;
}

static void read_peers(const struct tutti_nvml *nvml, void *const *handles, int count, int own,
                       struct tutti_found_gpu *gpu)
{
    gpu->knows_peers = true;
    for (int peer = 0; peer < count && gpu->knows_peers; peer++) {
        bool has = false;
        gpu->knows_peers = peer == own || ask_peer_access(nvml, handles[own], handles[peer], &has);
        gpu->peers |= (uint64_t)has << peer;
    }
}

/* NVML counts the GPUs that a cgroup hides too, and then refuses their handles. */
static int list_by_nvml(const struct tutti_nvml *nvml, const char *root,
                        struct tutti_found_device *gpus)
{
    void *handles[TUTTI_MAX_HOST_GPUS];
    unsigned total;
    int count = 0;
    if (nvml->nvmlDeviceGetCount_v2(&total) != TUTTI_NVML_SUCCESS)
        return 0;
    for (unsigned i = 0; i < total && count < TUTTI_MAX_HOST_GPUS; i++) {
        struct tutti_nvml_pci pci;
        char address[32];
        if (nvml->nvmlDeviceGetHandleByIndex_v2(i, &handles[count]) != TUTTI_NVML_SUCCESS ||
            nvml->nvmlDeviceGetPciInfo_v3(handles[count], &pci) != TUTTI_NVML_SUCCESS)
            continue;
        snprintf(address, sizeof address, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
        tutti_discover_gpu(root, address, &gpus[count++]);
    }
    for (int i = 0; i < count; i++)
        read_peers(nvml, handles, count, i, &gpus[i].gpu);
    return count;
}

static int list_by_role(const char *root, enum tutti_pci_role role, struct tutti_found_device *gpus)
{
    struct tutti_sysfs_list all = list_pci_devices(root);
    int count = 0;
    for (int i = 0; i < all.count && count < TUTTI_MAX_HOST_GPUS; i++)
        if (role_of(root, all.entries[i]->d_name) == role)
            tutti_discover_gpu(root, all.entries[i]->d_name, &gpus[count++]);
    tutti_sysfs_list_free(&all);
    return count;
}

int tutti_discover_gpus(const char *root, struct tutti_found_device gpus[TUTTI_MAX_HOST_GPUS])
{
    const struct tutti_nvml *nvml;
    int count = tutti_nvml_load(&nvml, NULL) == TUTTI_OK ? list_by_nvml(nvml, root, gpus) : 0;
    if (count == 0)
        count = list_by_role(root, TUTTI_PCI_GPU, gpus);
    return count ? count : list_by_role(root, TUTTI_PCI_MAYBE_GPU, gpus);
}
