/* A stand-in for libnvidia-ml.so.1, written from NVML's documentation. Each call reads the file
 * `nvml` under TUTTI_TEST_SYSTEM_ROOT, so that a test can take a link down. A line is a GPU:
 *
 *     ADDRESS NAME CAPABILITY PEERS C2C_LINKS LINK...
 *
 * PEERS is a mask by line, or -1 for a GPU that this process may not use. A link is the address of
 * a GPU, or switch, hidden (a switch that a virtual machine is not shown), sleep (to a switch), npu
 * or off. STAND_IN_OLD_DRIVER takes away the fields and the types of the links' ends. The calls
 * that are slow on a real machine add their names to the file `calls`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "topologies/discover/nvml.h"

#define DECLARE(name, parameters) __attribute__((visibility("default"))) int name parameters;
TUTTI_NVML_CALLS(DECLARE)

enum { ADDRESS, NAME, CAPABILITY, PEERS, C2C_LINKS, LINKS, WORDS = LINKS + 18, MOST_GPUS = 16 };
enum { C2C_MB_PER_S = 44712 };

struct gpu {
    char words[WORDS][48];
    int count;
};

static char handles[MOST_GPUS];

static FILE *open_file(const char *name, const char *mode)
{
    char path[4096];
    const char *root = getenv("TUTTI_TEST_SYSTEM_ROOT");
    snprintf(path, sizeof path, "%s/%s", root ? root : "", name);
    return root ? fopen(path, mode) : NULL;
}

static void note(const char *call)
{
    FILE *file = open_file("calls", "ae");
    if (file) {
        fprintf(file, "%s\n", call);
        fclose(file);
    }
}

/* It has no words if there is no such line. */
static struct gpu gpu_of(const void *handle)
{
    struct gpu gpu = {0};
    char line[1024] = "", *rest;
    FILE *file = open_file("nvml", "re");
    for (const char *at = handles; file && at <= (const char *)handle; at++)
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
    if (file)
        fclose(file);
    for (char *word = strtok_r(line, " \n", &rest); word && gpu.count < WORDS;
         word = strtok_r(NULL, " \n", &rest))
        snprintf(gpu.words[gpu.count++], sizeof *gpu.words, "%s", word);
    return gpu;
}

static int number_of(const void *handle, int word)
{
    struct gpu gpu = gpu_of(handle);
    return (int)strtol(gpu.words[word], NULL, 10);
}

static int find_link(const void *handle, unsigned link, char end[48])
{
    struct gpu gpu = gpu_of(handle);
    if (link >= (unsigned)(gpu.count - LINKS))
        return gpu.count == LINKS ? TUTTI_NVML_ERROR_NOT_SUPPORTED
                                  : TUTTI_NVML_ERROR_INVALID_ARGUMENT;
    memcpy(end, gpu.words[LINKS + link], sizeof *gpu.words);
    return TUTTI_NVML_SUCCESS;
}

static void describe(const char *address, struct tutti_nvml_pci *pci)
{
    char *end;
    pci->domain = strtoul(address, &end, 16);
    pci->bus = strtoul(end + 1, &end, 16);
    pci->device = strtoul(end + 1, &end, 16);
    snprintf(pci->bus_id, sizeof pci->bus_id, "%08X:%02X:%02X.0", pci->domain, pci->bus,
             pci->device);
}

int nvmlInit_v2(void)
{
    note("init");
    return gpu_of(handles).count ? TUTTI_NVML_SUCCESS : TUTTI_NVML_ERROR_DRIVER_NOT_LOADED;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    for (*count = 0; *count < MOST_GPUS && gpu_of(&handles[*count]).count;)
        ++*count;
    return TUTTI_NVML_SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle)
{
    *handle = &handles[index];
    return number_of(*handle, PEERS) < 0 ? TUTTI_NVML_ERROR_NO_PERMISSION : TUTTI_NVML_SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **handle)
{
    for (unsigned i = 0; i < MOST_GPUS; i++) {
        struct gpu gpu = gpu_of(&handles[i]);
        if (strcasecmp(gpu.words[ADDRESS], address) == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, handle);
    }
    return TUTTI_NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetIndex(void *handle, unsigned *index)
{
    *index = (char *)handle - handles;
    return TUTTI_NVML_SUCCESS;
}

int nvmlDeviceGetName(void *handle, char *name, unsigned size)
{
    struct gpu gpu = gpu_of(handle);
    snprintf(name, size, "%s", gpu.words[NAME]);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = ' ';
    return TUTTI_NVML_SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(void *handle, struct tutti_nvml_pci *pci)
{
    struct gpu gpu = gpu_of(handle);
    describe(gpu.words[ADDRESS], pci);
    return TUTTI_NVML_SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(void *handle, int *major, int *minor)
{
    *major = number_of(handle, CAPABILITY) / 10;
    *minor = number_of(handle, CAPABILITY) % 10;
    return TUTTI_NVML_SUCCESS;
}

static int read_field(void *handle, struct tutti_nvml_field *field)
{
    char end[48];
    if (getenv("STAND_IN_OLD_DRIVER"))
        return TUTTI_NVML_ERROR_NOT_SUPPORTED;
    if (field->field != TUTTI_NVML_FI_DEV_NVLINK_GET_STATE) {
        field->value = field->field == TUTTI_NVML_FI_DEV_C2C_LINK_COUNT
                           ? number_of(handle, C2C_LINKS)
                       : field->field == TUTTI_NVML_FI_DEV_C2C_LINK_GET_MAX_BW ? C2C_MB_PER_S
                                                                               : 1;
        return number_of(handle, C2C_LINKS) ? TUTTI_NVML_SUCCESS : TUTTI_NVML_ERROR_NOT_SUPPORTED;
    }
    int result = find_link(handle, field->scope, end);
    if (result == TUTTI_NVML_SUCCESS)
        field->value =
            strcmp(end, "sleep") ? strcmp(end, "off") != 0 : TUTTI_NVML_NVLINK_STATE_SLEEP;
    return result;
}

int nvmlDeviceGetFieldValues(void *handle, int count, struct tutti_nvml_field *fields)
{
    for (int i = 0; i < count; i++)
        fields[i].result = read_field(handle, &fields[i]);
    return TUTTI_NVML_SUCCESS;
}

int nvmlDeviceGetP2PStatus(void *handle, void *peer, int capability, int *status)
{
    enum { CHIPSET_NOT_SUPPORTED = 1 };
    (void)capability;
    *status = number_of(handle, PEERS) >> ((char *)peer - handles) & 1 ? TUTTI_NVML_P2P_STATUS_OK
                                                                       : CHIPSET_NOT_SUPPORTED;
    return TUTTI_NVML_SUCCESS;
}

int nvmlDeviceGetNvLinkCapability(void *handle, unsigned link, int capability, unsigned *has)
{
    char end[48];
    *has = capability == TUTTI_NVML_NVLINK_CAP_P2P_SUPPORTED;
    if (link == 0)
        note("links");
    return find_link(handle, link, end);
}

int nvmlDeviceGetNvLinkState(void *handle, unsigned link, int *active)
{
    char end[48] = "off";
    int result = find_link(handle, link, end);
    *active = strcmp(end, "off") != 0 && strcmp(end, "sleep") != 0;
    return result;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(void *handle, unsigned link, struct tutti_nvml_pci *pci)
{
    char end[48] = "off";
    int result = find_link(handle, link, end);
    describe(strchr(end, ':')             ? end
             : strcmp(end, "switch") == 0 ? "0000:f0:00.0"
             : strcmp(end, "npu") == 0    ? "0000:f1:00.0"
                                          : "ffffffff:ff:ff.0",
             pci);
    return result;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(void *handle, unsigned link, int *type)
{
    char end[48] = "off";
    int result = find_link(handle, link, end);
    *type = strchr(end, ':')          ? TUTTI_NVML_NVLINK_DEVICE_TYPE_GPU
            : strcmp(end, "npu") == 0 ? TUTTI_NVML_NVLINK_DEVICE_TYPE_IBMNPU
                                      : TUTTI_NVML_NVLINK_DEVICE_TYPE_SWITCH;
    return getenv("STAND_IN_OLD_DRIVER") ? TUTTI_NVML_ERROR_NOT_SUPPORTED : result;
}
