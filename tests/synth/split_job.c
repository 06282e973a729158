/* split-job HOSTS BYTES COLLECTIVES COLOUR...: splits a job by the colour of each rank, and has all
 * groups make each listed call at once, with checked data and their last rank as the root. Each
 * group's first rank prints "COLOUR COLLECTIVE ALGORITHM MICROSECONDS".
 *
 * The ranks are threads, which claim to be on that many hosts. With 0 hosts a launcher starts them.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/collective.h"
#include "runtime/tutti.h"
#include "support/clock.h"

#define MOST_RANKS 128

static struct {
    int hosts, ranks;
    size_t bytes;
    const char *collectives;
    char **colours;
    struct tutti_unique_id id;
} job;

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static void require(bool holds, const char *cause)
{
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", cause, tutti_last_error());
    _Exit(1);
}

static uint32_t value(int colour, int rank, size_t position)
{
    return (uint32_t)(position * 2654435761U + 1) * (uint32_t)(2 * rank + 1) + colour;
}

static enum tutti_result call(struct tutti_comm *comm, enum tutti_collective collective,
                              const uint32_t *in, uint32_t *out, size_t count)
{
    int root = tutti_comm_size(comm) - 1;
    switch (collective) {
    case TUTTI_BROADCAST:
        return tutti_broadcast(comm, in, out, count, TUTTI_UINT32, root, NULL);
    case TUTTI_REDUCE:
        return tutti_reduce(comm, in, out, count, TUTTI_UINT32, TUTTI_SUM, root, NULL);
    case TUTTI_ALLREDUCE:
        return tutti_allreduce(comm, in, out, count, TUTTI_UINT32, TUTTI_SUM, NULL);
    case TUTTI_ALLGATHER:
        return tutti_allgather(comm, in, out, count, TUTTI_UINT32, NULL);
    case TUTTI_GATHER:
        return tutti_gather(comm, in, out, count, TUTTI_UINT32, root, NULL);
    case TUTTI_SCATTER:
        return tutti_scatter(comm, in, out, count, TUTTI_UINT32, root, NULL);
    case TUTTI_REDUCESCATTER:
        return tutti_reducescatter(comm, in, out, count, TUTTI_UINT32, TUTTI_SUM, NULL);
    default:
        return tutti_alltoall(comm, in, out, count, TUTTI_UINT32, NULL);
    }
}

static void check(const struct tutti_comm *comm, int colour, enum tutti_collective collective,
                  const uint32_t *out, size_t count)
{
    int ranks = tutti_comm_size(comm);
    for (int i = 0; i < tutti_collective_block_count(collective, ranks); i++) {
        struct tutti_block block = tutti_collective_block(collective, ranks, ranks - 1, i);
        if (block.sink != TUTTI_EVERY_RANK && block.sink != tutti_comm_rank(comm))
            continue;
        for (size_t at = 0; at < count; at++) {
            uint32_t sum = 0;
            for (int rank = 0; rank < ranks; rank++)
                if (block.source == TUTTI_EVERY_RANK || block.source == rank)
                    sum += value(colour, rank, block.input * count + at);
            require(out[block.output * count + at] == sum, "wrong data");
        }
    }
}

/* The first call makes the connections, and the second is timed. */
static void run_collective(struct tutti_comm *world, struct tutti_comm *comm, int colour,
                           enum tutti_collective collective)
{
    size_t length = job.bytes / sizeof(uint32_t);
    size_t count = length / tutti_collective_message_blocks(collective, tutti_comm_size(comm));
    uint32_t *in = calloc(2 * length, sizeof *in), *out = in + length;
    require(in, "out of memory");
    for (size_t at = 0; at < length; at++)
        in[at] = value(colour, tutti_comm_rank(comm), at);
    int64_t start_ns = 0;
    for (int pass = 0; pass < 2; pass++) {
        memset(out, 0, length * sizeof *out);
        require(tutti_barrier(world, NULL) == TUTTI_SUCCESS, "barrier");
        start_ns = tutti_clock_ns();
        require(call(comm, collective, in, out, count) == TUTTI_SUCCESS, "call");
        require(tutti_barrier(world, NULL) == TUTTI_SUCCESS, "barrier");
    }
    double us = (double)(tutti_clock_ns() - start_ns) / 1e3;
    check(comm, colour, collective, out, count);
    if (tutti_comm_rank(comm) == 0)
        printf("%d %s %s %.0f\n", colour, tutti_collective_name(collective),
               tutti_comm_last_call(comm)->algorithm, us);
    free(in);
}

static void *run_rank(void *context)
{
    struct tutti_config config = TUTTI_CONFIG_INIT;
    char host[32], *list = strdup(job.collectives);
    const char *settings[] = {host, NULL};
    if (job.hosts) {
        config.rank = *(const int *)context;
        config.ranks = job.ranks;
        config.unique_id = &job.id;
        config.settings = settings;
        snprintf(host, sizeof host, "TUTTI_HOST=node%d", config.rank * job.hosts / job.ranks);
    }
    struct tutti_comm *world, *comm;
    require(tutti_comm_create(job.hosts ? &config : NULL, &world) == TUTTI_SUCCESS, "create");
    int colour = number(job.colours[tutti_comm_rank(world)]);
    require(tutti_comm_split(world, colour, 0, &comm) == TUTTI_SUCCESS, "split");
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        enum tutti_collective collective;
        require(tutti_collective_parse(name, &collective, NULL) == TUTTI_OK, name);
        run_collective(world, comm, colour, collective);
    }
    tutti_comm_destroy(comm);
    tutti_comm_destroy(world);
    free(list);
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc > 4 && argc - 4 <= MOST_RANKS, "usage");
    job.hosts = number(argv[1]);
    job.bytes = number(argv[2]);
    job.collectives = argv[3];
    job.colours = argv + 4;
    job.ranks = argc - 4;
    if (!job.hosts)
        return run_rank(NULL) != NULL;
    require(tutti_unique_id_create(&job.id) == TUTTI_SUCCESS, "id");
    pthread_t threads[MOST_RANKS];
    int ranks[MOST_RANKS];
    for (int rank = 0; rank < argc - 4; rank++) {
        ranks[rank] = rank;
        require(pthread_create(&threads[rank], NULL, run_rank, &ranks[rank]) == 0, "thread");
    }
    for (int rank = 0; rank < argc - 4; rank++)
        pthread_join(threads[rank], NULL);
    return 0;
}
