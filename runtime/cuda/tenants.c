#include "runtime/cuda/tenants.h"

#include <pthread.h>

static LIST_HEAD(, tutti_cuda) tenants;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_quiet(unsigned long long context_id)
{
    const struct tutti_cuda *cuda;
    LIST_FOREACH (cuda, &tenants, tenant)
        if (cuda->gpu.context_id == context_id && tutti_order_is_busy(&cuda->order))
            return false;
    return true;
}

void tutti_tenants_add(struct tutti_cuda *cuda)
{
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&tenants, cuda, tenant);
    cuda->is_tenant = true;
    pthread_mutex_unlock(&lock);
}

bool tutti_tenants_remove(struct tutti_cuda *cuda, bool hurries)
{
    if (!cuda->is_tenant)
        return true;
    pthread_mutex_lock(&lock);
    bool leaves = !hurries || is_quiet(cuda->gpu.context_id);
    if (leaves)
        LIST_REMOVE(cuda, tenant);
    pthread_mutex_unlock(&lock);
    return leaves;
}

void tutti_tenants_retire(struct tutti_cuda *cuda)
{
    pthread_mutex_lock(&lock);
    cuda->retired = true;
    pthread_mutex_unlock(&lock);
}

struct tutti_cuda *tutti_tenants_take_retired(unsigned long long context_id)
{
    struct tutti_cuda *cuda;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (cuda, &tenants, tenant)
        if (cuda->retired && cuda->gpu.context_id == context_id)
            break;
    if (cuda && is_quiet(context_id))
        LIST_REMOVE(cuda, tenant);
    else
        cuda = NULL;
    pthread_mutex_unlock(&lock);
    return cuda;
}
