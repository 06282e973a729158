#include "support/expat.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

struct tutti_expat_library tutti_expat;
static struct tutti_error failure;

static void load(void)
{
    void *library = dlopen("libexpat.so.1", RTLD_NOW);
    bool is_whole = library != NULL;
#define LOOK_UP(result, name, parameters) \
    is_whole = is_whole && (tutti_expat.name = dlsym(library, "XML_" #name));
    TUTTI_EXPAT_CALLS(LOOK_UP)
    if (!is_whole)
        tutti_error_set(&failure, "reading XML needs expat: %s", dlerror());
}

enum tutti_status tutti_expat_load(struct tutti_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return *failure.message ? tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "%s", failure.message)
                            : TUTTI_OK;
}
