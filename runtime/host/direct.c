#include "runtime/host/direct.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/uio.h>
#include <unistd.h>

#include "support/array.h"

/* A peer may try a guard after its owner's communicator is destroyed, so guards are reused and
 * never freed. */
struct tutti_buffer_guard {
    _Alignas(128) _Atomic uint64_t generation; /* changes when a call ends */
    atomic_int users;
    struct tutti_buffer_guard *next_spare;
};

static struct tutti_buffer_guard *spare_guards;
static pthread_mutex_t spare_guards_lock = PTHREAD_MUTEX_INITIALIZER;

static struct tutti_buffer_guard *take_guard(void)
{
    pthread_mutex_lock(&spare_guards_lock);
    struct tutti_buffer_guard *guard = spare_guards;
    if (guard)
        spare_guards = guard->next_spare;
    pthread_mutex_unlock(&spare_guards_lock);
    if (!guard && (guard = aligned_alloc(_Alignof(struct tutti_buffer_guard), sizeof *guard)))
        *guard = (struct tutti_buffer_guard){0};
    return guard;
}

struct tutti_direct_buffers tutti_buffer_guard_open(struct tutti_buffer_guard *guard,
                                                    const struct tutti_operation *operation)
{
    return (struct tutti_direct_buffers){
        .input = operation->input,
        .output = operation->output,
        .input_stride = operation->input_stride,
        .output_stride = operation->output_stride,
        .output_blocks = operation->output_blocks,
        .guard = guard,
        .generation = atomic_load_explicit(&guard->generation, memory_order_relaxed),
    };
}

/* The owner and a peer each write one field and then read the other, with sequential consistency,
 * so at least one of them sees the other. */
void tutti_buffer_guard_close(struct tutti_buffer_guard *guard)
{
    atomic_fetch_add(&guard->generation, 1);
    while (atomic_load(&guard->users) != 0)
        sched_yield();
}

bool tutti_buffer_guard_acquire(const struct tutti_direct_buffers *buffers)
{
    atomic_fetch_add(&buffers->guard->users, 1);
    if (atomic_load(&buffers->guard->generation) == buffers->generation)
        return true;
    tutti_buffer_guard_release(buffers);
    return false;
}

void tutti_buffer_guard_release(const struct tutti_direct_buffers *buffers)
{
    atomic_fetch_sub(&buffers->guard->users, 1);
}

int tutti_direct_read(int pid, const struct tutti_direct_buffers *buffers, void *to,
                      const void *from, size_t bytes)
{
    uint64_t generation = 0;
    /* Linux copies these in order, so the generation is read after the data. */
    struct iovec here[] = {{to, bytes}, {&generation, sizeof generation}};
    struct iovec there[] = {{(void *)from, bytes}, {buffers->guard, sizeof generation}};
    ssize_t got = process_vm_readv(pid, here, 2, there, 2, 0);
    if (got < 0)
        return errno;
    if ((size_t)got != bytes + sizeof generation)
        return EFAULT;
    return generation == buffers->generation ? 0 : ECANCELED;
}

/* The address of a value that the other processes know. Reading it shows whether they have access
 * to this process. */
struct read_probe {
    const uint64_t *process;
    int32_t pid;
    int32_t reads_peers;
};

static bool can_read(const struct read_probe *read_probe, uint64_t expected)
{
    uint64_t value = 0;
    struct iovec here = {&value, sizeof value}, there = {(void *)read_probe->process, sizeof value};
    return process_vm_readv(read_probe->pid, &here, 1, &there, 1, 0) > 0 && value == expected;
}

/* Cross-memory attach is used only if every rank can read all the others on its host, so that all
 * ranks choose the same protocol. */
static enum tutti_status try_reading(const struct tutti_executor_setup *setup,
                                     const struct tutti_network *network, struct read_probe *probes,
                                     struct tutti_direct *direct, struct tutti_error *err)
{
    const uint64_t *process = &setup->identities[setup->endpoint].process;
    struct read_probe mine = {process, getpid(), true};
    TUTTI_TRY(tutti_control_allgather(setup->control, &mine, probes, sizeof mine, err));
    for (int peer = 0; peer < setup->ranks; peer++)
        if (setup->identities[peer].process != *process &&
            tutti_network_shares_memory(network, setup->endpoint, peer)) {
            direct->pids[peer] = probes[peer].pid;
            mine.reads_peers = mine.reads_peers && setup->settings->cross_memory &&
                               can_read(&probes[peer], setup->identities[peer].process);
        }
    TUTTI_TRY(tutti_control_allgather(setup->control, &mine, probes, sizeof mine, err));
    direct->across_processes = true;
    for (int peer = 0; peer < setup->ranks; peer++)
        direct->across_processes &= probes[peer].reads_peers != 0;
    return TUTTI_OK;
}

/* Each rank joins the domain of the first that it reaches. */
static void form_domains(const struct tutti_executor_setup *setup,
                         const struct tutti_network *network, struct tutti_direct *direct)
{
    const struct tutti_identity *identities = setup->identities;
    bool any_pair = false, any_processes = false;
    for (int endpoint = 0; endpoint < setup->endpoints; endpoint++) {
        direct->domains[endpoint] = endpoint < setup->ranks ? endpoint : TUTTI_NONE;
        for (int first = 0; first < endpoint && endpoint < setup->ranks; first++) {
            bool threads = identities[first].process == identities[endpoint].process;
            if (direct->domains[first] == first && (threads || direct->across_processes) &&
                tutti_network_shares_memory(network, first, endpoint)) {
                direct->domains[endpoint] = first;
                any_pair = true;
                any_processes |= !threads;
                break;
            }
        }
    }
    direct->across_processes = any_processes;
    if (!any_pair) {
        free(direct->domains);
        direct->domains = NULL;
    }
}

enum tutti_status tutti_direct_probe(const struct tutti_executor_setup *setup,
                                     const struct tutti_network *network,
                                     struct tutti_direct *direct, struct tutti_error *err)
{
    *direct = (struct tutti_direct){0};
    if (tutti_network_is_forced(network))
        return TUTTI_OK;
    struct read_probe *probes = tutti_array_create(setup->endpoints, sizeof *probes);
    direct->guard = take_guard();
    direct->domains = tutti_array_create(setup->endpoints, sizeof *direct->domains);
    direct->pids = tutti_array_create(setup->endpoints, sizeof *direct->pids);
    enum tutti_status status = probes && direct->guard && direct->domains && direct->pids
                                   ? try_reading(setup, network, probes, direct, err)
                                   : tutti_fail_memory(err, "probing direct access");
    free(probes);
    if (status == TUTTI_OK)
        form_domains(setup, network, direct);
    return status;
}

void tutti_direct_release(struct tutti_direct *direct)
{
    if (direct->guard) {
        pthread_mutex_lock(&spare_guards_lock);
        direct->guard->next_spare = spare_guards;
        spare_guards = direct->guard;
        pthread_mutex_unlock(&spare_guards_lock);
    }
    free(direct->domains);
    free(direct->pids);
    *direct = (struct tutti_direct){0};
}
