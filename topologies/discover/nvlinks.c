#include "topologies/discover/nvlinks.h"

#include "topologies/discover/sysfs.h"
#include "topologies/hardware_names.h"

enum { BASE_CLASS_DISPLAY = 0x03, CLASS_IBM_NPU = 0x068001, MOST_C2C_LINKS = 64 };

static bool is_up(const struct tutti_nvml *nvml, void *handle, const struct tutti_nvml_field *state)
{
    /* A link that sleeps to save power wakes when it is used. */
    if (state->result == TUTTI_NVML_SUCCESS)
        return state->value == TUTTI_NVML_NVLINK_STATE_ACTIVE ||
               state->value == TUTTI_NVML_NVLINK_STATE_SLEEP;
    int active;
    return nvml->nvmlDeviceGetNvLinkState(handle, state->scope, &active) == TUTTI_NVML_SUCCESS &&
           active == TUTTI_NVML_FEATURE_ENABLED;
}

uint64_t tutti_nvlinks_active(const struct tutti_nvml *nvml, void *handle)
{
    struct tutti_nvml_field states[TUTTI_NVML_NVLINK_MAX_LINKS];
    for (int link = 0; link < TUTTI_NVML_NVLINK_MAX_LINKS; link++)
        states[link] = (struct tutti_nvml_field){TUTTI_NVML_FI_DEV_NVLINK_GET_STATE, link,
                                                 .result = TUTTI_NVML_ERROR_NOT_SUPPORTED};
    bool answered = nvml->nvmlDeviceGetFieldValues(handle, TUTTI_NVML_NVLINK_MAX_LINKS, states) ==
                    TUTTI_NVML_SUCCESS;
    uint64_t active = 0;
    for (int link = 0; link < TUTTI_NVML_NVLINK_MAX_LINKS; link++) {
        if (!answered)
            states[link].result = TUTTI_NVML_ERROR_NOT_SUPPORTED;
        active |= (uint64_t)is_up(nvml, handle, &states[link]) << link;
    }
    return active;
}

/* For a driver that does not say. A virtual machine is not shown its host's NVSwitches, so an end
 * that sysfs lacks is one, as NCCL also takes it. */
static int type_by_class(const char *root, const struct tutti_nvml_pci *end)
{
    struct tutti_sysfs_path folder = tutti_sysfs_path(root, "/sys/bus/pci/devices/%04x:%02x:%02x.0",
                                                      end->domain, end->bus, end->device);
    long class = tutti_sysfs_number(&folder, "class", 0);
    return class >> 16 == BASE_CLASS_DISPLAY ? TUTTI_NVML_NVLINK_DEVICE_TYPE_GPU
           : class == CLASS_IBM_NPU          ? TUTTI_NVML_NVLINK_DEVICE_TYPE_IBMNPU
                                             : TUTTI_NVML_NVLINK_DEVICE_TYPE_SWITCH;
}

static void follow(const struct tutti_nvml *nvml, void *handle, int link, const char *root,
                   struct tutti_found_gpu *gpu)
{
    struct tutti_nvml_pci end = {0};
    int type;
    if (!nvml->nvmlDeviceGetNvLinkRemoteDeviceType ||
        nvml->nvmlDeviceGetNvLinkRemoteDeviceType(handle, link, &type) != TUTTI_NVML_SUCCESS)
        type = TUTTI_NVML_NVLINK_DEVICE_TYPE_UNKNOWN;
    bool has_end =
        type != TUTTI_NVML_NVLINK_DEVICE_TYPE_SWITCH &&
        nvml->nvmlDeviceGetNvLinkRemotePciInfo_v2(handle, link, &end) == TUTTI_NVML_SUCCESS;
    end.bus_id[sizeof end.bus_id - 1] = '\0';
    if (type == TUTTI_NVML_NVLINK_DEVICE_TYPE_UNKNOWN && has_end)
        type = type_by_class(root, &end);
    gpu->switch_links += type == TUTTI_NVML_NVLINK_DEVICE_TYPE_SWITCH;
    gpu->cpu_links += type == TUTTI_NVML_NVLINK_DEVICE_TYPE_IBMNPU;
    if (type == TUTTI_NVML_NVLINK_DEVICE_TYPE_GPU && has_end &&
        gpu->direct_links < TUTTI_MAX_DIRECT_NVLINKS)
        gpu->link_ends[gpu->direct_links++] = tutti_pci_address_parse(end.bus_id);
}

static unsigned read_field(const struct tutti_nvml *nvml, void *handle, int field, unsigned scope)
{
    struct tutti_nvml_field query = {field, scope, .result = TUTTI_NVML_ERROR_NOT_SUPPORTED};
    return nvml->nvmlDeviceGetFieldValues(handle, 1, &query) == TUTTI_NVML_SUCCESS &&
                   query.result == TUTTI_NVML_SUCCESS
               ? query.value
               : 0;
}

void tutti_nvlinks_read(const struct tutti_nvml *nvml, void *handle, const char *root,
                        struct tutti_found_gpu *gpu)
{
    /* This comes before the state, since asking trains a link that has not been used yet. */
    uint64_t usable = 0;
    for (unsigned link = 0, can; link < TUTTI_NVML_NVLINK_MAX_LINKS; link++)
        if (nvml->nvmlDeviceGetNvLinkCapability(handle, link, TUTTI_NVML_NVLINK_CAP_P2P_SUPPORTED,
                                                &can) == TUTTI_NVML_SUCCESS &&
            can)
            usable |= UINT64_C(1) << link;
    if (usable)
        usable &= tutti_nvlinks_active(nvml, handle);
    for (int link = 0; link < TUTTI_NVML_NVLINK_MAX_LINKS; link++)
        if (usable >> link & 1)
            follow(nvml, handle, link, root, gpu);

    unsigned c2c_links = read_field(nvml, handle, TUTTI_NVML_FI_DEV_C2C_LINK_COUNT, 0);
    for (unsigned link = 0; link < c2c_links && link < MOST_C2C_LINKS; link++)
        if (read_field(nvml, handle, TUTTI_NVML_FI_DEV_C2C_LINK_GET_STATUS, link) == 1)
            gpu->c2c_mb_per_s +=
                read_field(nvml, handle, TUTTI_NVML_FI_DEV_C2C_LINK_GET_MAX_BW, link);
    gpu->knows_links = true;
}
