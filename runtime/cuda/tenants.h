/* The executors of this process, by GPU.
 *
 * Freeing memory waits for every kernel in the context, and a program that gives up aborts its
 * communicators one by one. The first would then wait for a kernel that only a later abort ends. So
 * an executor can retire with its memory, which another frees once their GPU is quiet. One whose
 * device has been reset is never touched again. */
#ifndef TUTTI_RUNTIME_CUDA_TENANTS_H
#define TUTTI_RUNTIME_CUDA_TENANTS_H

#include "runtime/cuda/state.h"

void tutti_tenants_add(struct tutti_cuda *cuda);
/* False if it must retire instead: it `hurries`, and some launch on its GPU has yet to finish. */
bool tutti_tenants_remove(struct tutti_cuda *cuda, bool hurries);
/* Another thread may free it from here on. */
void tutti_tenants_retire(struct tutti_cuda *cuda);
/* Removes one that has retired on that GPU, if all is quiet there; or returns NULL. */
struct tutti_cuda *tutti_tenants_take_retired(unsigned long long context_id);

#endif
