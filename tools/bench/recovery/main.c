/* tutti-bench-recovery BYTES [split]: one rank of a job that goes on after a failure. It runs
 * checked allreduces until some rank gets SIGTERM, and prints a line of JSON for each call and each
 * failure. With "split", each call has a communicator of its own, which keeps the control plane
 * busy. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/tutti.h"
#include "support/clock.h"

struct worker {
    struct tutti_comm *comm;
    uint32_t *send, *receive; /* the first element counts the ranks that want to stop */
    size_t count;
    uint32_t calls; /* on this communicator */
    int splits;
};

static volatile sig_atomic_t is_stopping;

static void stop(int number)
{
    is_stopping = number;
}

static void require(enum tutti_result result)
{
    if (result == TUTTI_SUCCESS)
        return;
    fprintf(stderr, "tutti-bench-recovery: %s\n", tutti_last_error());
    exit(EXIT_FAILURE);
}

static double now_s(void)
{
    return (double)tutti_clock_ns() / TUTTI_NS_PER_S;
}

static uint32_t pattern(const struct worker *worker, size_t i)
{
    return ((uint32_t)i + worker->calls) * 2654435761U;
}

static enum tutti_result call(struct worker *worker, struct tutti_comm *comm)
{
    uint32_t rank = tutti_comm_rank(comm), size = tutti_comm_size(comm);
    size_t wrong = 0;
    worker->send[0] = is_stopping != 0;
    for (size_t i = 1; i < worker->count; i++)
        worker->send[i] = pattern(worker, i) * (rank + 1) + 1;
    enum tutti_result result = tutti_allreduce(comm, worker->send, worker->receive, worker->count,
                                               TUTTI_UINT32, TUTTI_SUM, NULL);
    if (result != TUTTI_SUCCESS)
        return result;
    for (size_t i = 1; i < worker->count; i++)
        wrong += worker->receive[i] != pattern(worker, i) * (size * (size + 1) / 2) + size;
    worker->calls++;
    printf("{\"at\": %.6f, \"ranks\": %u, \"wrong\": %zu, \"algorithm\": \"%s\"}\n", now_s(), size,
           wrong, tutti_comm_last_call(comm)->algorithm);
    return result;
}

static void recover(struct worker *worker, struct tutti_comm *failed)
{
    static const char *const kinds[] = {"none", "unknown", "rank", "pair", "link", "path"};
    struct tutti_failure failure = {.struct_size = sizeof failure};
    struct tutti_comm *rest;
    fprintf(stderr, "%s\n", tutti_last_error());
    require(tutti_comm_failure(failed, &failure));
    printf("{\"at\": %.6f, \"fault\": \"%s\", \"ends\": [[%d, \"%s\", \"%s\"], [%d, \"%s\", "
           "\"%s\"]]}\n",
           now_s(), kinds[failure.kind], failure.rank, failure.host, failure.device, failure.peer,
           failure.peer_host, failure.peer_device);
    require(
        tutti_comm_shrink(worker->comm, &failure.rank, failure.kind == TUTTI_FAULT_RANK, &rest));
    tutti_comm_destroy(worker->comm);
    worker->comm = rest;
    worker->calls = 0;
}

/* Returns whether to go on. */
static int step(struct worker *worker)
{
    struct tutti_comm *part = NULL;
    enum tutti_result result =
        worker->splits ? tutti_comm_split(worker->comm, 0, 0, &part) : TUTTI_SUCCESS;
    if (result == TUTTI_SUCCESS)
        result = call(worker, part ? part : worker->comm);
    if (result != TUTTI_SUCCESS)
        recover(worker, part ? part : worker->comm);
    tutti_comm_destroy(part);
    return result != TUTTI_SUCCESS || worker->receive[0] == 0;
}

int main(int argc, char **argv)
{
    struct worker worker = {.count = argc > 1 ? strtoull(argv[1], NULL, 10) / sizeof(uint32_t) : 0,
                            .splits = argc > 2 && strcmp(argv[2], "split") == 0};
    worker.send = worker.count ? calloc(worker.count, 2 * sizeof(uint32_t)) : NULL;
    if (!worker.send) {
        fprintf(stderr, "usage: tutti-bench-recovery BYTES [split]\n");
        return 2;
    }
    worker.receive = worker.send + worker.count;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = stop}, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    require(tutti_comm_create(NULL, &worker.comm));
    while (step(&worker))
        continue;
    tutti_comm_destroy(worker.comm);
    free(worker.send);
    return 0;
}
