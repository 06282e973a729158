#include "topologies/discover/nvml.h"

#include <dlfcn.h>
#include <pthread.h>

static struct tutti_nvml loaded;
static struct tutti_error failure;

static void load(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library) {
        tutti_error_set(&failure, "libnvidia-ml.so.1 cannot be loaded");
        return;
    }
    const char *missing = NULL;
#define LOOK_UP(name, parameters)                                                            \
    loaded.name = dlsym(library, #name);                                                     \
    if (!loaded.name && (void *)&loaded.name != &loaded.nvmlDeviceGetNvLinkRemoteDeviceType) \
        missing = #name;
    TUTTI_NVML_CALLS(LOOK_UP)
    int result = missing ? TUTTI_NVML_SUCCESS : loaded.nvmlInit_v2();
    if (missing)
        tutti_error_set(&failure, "NVML is too old: it lacks %s", missing);
    else if (result != TUTTI_NVML_SUCCESS)
        tutti_error_set(&failure, "NVML does not start (error %d)", result);
}

enum tutti_status tutti_nvml_load(const struct tutti_nvml **nvml, struct tutti_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*failure.message)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "%s", failure.message);
    *nvml = &loaded;
    return TUTTI_OK;
}
