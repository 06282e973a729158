/* The part of NVIDIA's management library that discovery uses, declared here so that it builds
 * without nvml.h and is loaded only where it is present. A test compares the two. */
#ifndef TUTTI_TOPOLOGIES_DISCOVER_NVML_H
#define TUTTI_TOPOLOGIES_DISCOVER_NVML_H

#include "support/status.h"

#define TUTTI_NVML_CONSTANTS(X)              \
    X(NVML_SUCCESS, 0)                       \
    X(NVML_ERROR_INVALID_ARGUMENT, 2)        \
    X(NVML_ERROR_NOT_SUPPORTED, 3)           \
    X(NVML_ERROR_NO_PERMISSION, 4)           \
    X(NVML_ERROR_NOT_FOUND, 6)               \
    X(NVML_ERROR_DRIVER_NOT_LOADED, 9)       \
    X(NVML_FEATURE_ENABLED, 1)               \
    X(NVML_NVLINK_MAX_LINKS, 36)             \
    X(NVML_NVLINK_CAP_P2P_SUPPORTED, 0)      \
    X(NVML_NVLINK_STATE_ACTIVE, 1)           \
    X(NVML_NVLINK_STATE_SLEEP, 2)            \
    X(NVML_NVLINK_DEVICE_TYPE_GPU, 0)        \
    X(NVML_NVLINK_DEVICE_TYPE_IBMNPU, 1)     \
    X(NVML_NVLINK_DEVICE_TYPE_SWITCH, 2)     \
    X(NVML_NVLINK_DEVICE_TYPE_UNKNOWN, 0xff) \
    X(NVML_P2P_CAPS_INDEX_READ, 0)           \
    X(NVML_P2P_CAPS_INDEX_WRITE, 1)          \
    X(NVML_P2P_STATUS_OK, 0)                 \
    X(NVML_FI_DEV_NVLINK_GET_STATE, 165)     \
    X(NVML_FI_DEV_C2C_LINK_COUNT, 170)       \
    X(NVML_FI_DEV_C2C_LINK_GET_STATUS, 171)  \
    X(NVML_FI_DEV_C2C_LINK_GET_MAX_BW, 172)  \
    X(NVML_DEVICE_NAME_V2_BUFFER_SIZE, 96)

#define TUTTI_NVML_CONSTANT(name, value) TUTTI_##name = (value),
enum { TUTTI_NVML_CONSTANTS(TUTTI_NVML_CONSTANT) };

struct tutti_nvml_pci {
    char short_bus_id[16];
    unsigned domain, bus, device;
    unsigned id; /* the device's in the upper half, and the vendor's in the lower */
    unsigned subsystem;
    char bus_id[32];
};

struct tutti_nvml_field {
    unsigned field, scope;
    long long timestamp, latency_us;
    int type, result;
    union {
        unsigned value;
        double widest;
    };
};

/* X(name, parameters). A `void *` is a device. A driver from before CUDA 11.3 lacks the last. */
#define TUTTI_NVML_CALLS(X)                                                             \
    X(nvmlInit_v2, (void))                                                              \
    X(nvmlDeviceGetCount_v2, (unsigned *))                                              \
    X(nvmlDeviceGetHandleByIndex_v2, (unsigned, void **))                               \
    X(nvmlDeviceGetHandleByPciBusId_v2, (const char *, void **))                        \
    X(nvmlDeviceGetIndex, (void *, unsigned *))                                         \
    X(nvmlDeviceGetName, (void *, char *, unsigned))                                    \
    X(nvmlDeviceGetPciInfo_v3, (void *, struct tutti_nvml_pci *))                       \
    X(nvmlDeviceGetCudaComputeCapability, (void *, int *, int *))                       \
    X(nvmlDeviceGetFieldValues, (void *, int, struct tutti_nvml_field *))               \
    X(nvmlDeviceGetP2PStatus, (void *, void *, int, int *))                             \
    X(nvmlDeviceGetNvLinkCapability, (void *, unsigned, int, unsigned *))               \
    X(nvmlDeviceGetNvLinkState, (void *, unsigned, int *))                              \
    X(nvmlDeviceGetNvLinkRemotePciInfo_v2, (void *, unsigned, struct tutti_nvml_pci *)) \
    X(nvmlDeviceGetNvLinkRemoteDeviceType, (void *, unsigned, int *))

struct tutti_nvml {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define TUTTI_NVML_FIELD(name, parameters) int(*name) parameters;
    TUTTI_NVML_CALLS(TUTTI_NVML_FIELD)
};

/* Loads and initializes it once in a process. TUTTI_ERR_UNSUPPORTED says why it is not there. */
enum tutti_status tutti_nvml_load(const struct tutti_nvml **nvml, struct tutti_error *err);

#endif
