/* Multiprocessors: teams of threads that run one block at a time, and live as long as the process.
 */
#include "tests/runtime/cuda/emulator/block.h"

#include <limits.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VOTE 0x10000
#define POISON 0xa5

_Thread_local struct block *this_block;
_Thread_local unsigned this_thread;

struct member {
    struct team *team;
    sem_t start;
};

struct team {
    struct team *next_idle;
    struct block block;
    struct command *launch;
    atomic_uint running;
    struct member members[REAL_BLOCK_THREADS];
};

static struct team *idle_teams;

bool barrier_any(struct barrier *barrier, unsigned threads, bool value)
{
    unsigned before = barrier->passed, after;
    unsigned mine = 1 + value * VOTE, arrived = atomic_fetch_add(&barrier->arrived, mine) + mine;
    if (arrived % VOTE == threads) {
        barrier->arrived = 0;
        barrier->passed = (before & ~1u) + 2 + (arrived >= VOTE);
        syscall(SYS_futex, &barrier->passed, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
        return arrived >= VOTE;
    }
    while ((after = barrier->passed) == before)
        syscall(SYS_futex, &barrier->passed, FUTEX_WAIT_PRIVATE, before, NULL, NULL, 0);
    return after & 1;
}

static void *work(void *argument)
{
    struct member *member = argument;
    struct team *team = member->team;
    this_block = &team->block;
    this_thread = member - team->members;
    for (;;) {
        if (sem_wait(&member->start) != 0)
            continue;
        struct command *launch = team->launch;
        launch->kernel->run(launch->arguments);
        if (--team->running)
            continue;
        pthread_mutex_lock(&emulator_lock);
        free(team->block.memory);
        team->next_idle = idle_teams;
        idle_teams = team;
        finish_block(launch);
        pthread_mutex_unlock(&emulator_lock);
    }
    return NULL;
}

static struct team *take_team(void)
{
    struct team *team = idle_teams;
    if (team) {
        idle_teams = team->next_idle;
        return team;
    }
    team = calloc(1, sizeof *team);
    for (int i = 0; team && i < BLOCK_THREADS; i++) {
        pthread_t thread;
        team->members[i].team = team;
        sem_init(&team->members[i].start, 0, 0);
        if (pthread_create(&thread, NULL, work, &team->members[i]) != 0)
            abort();
        pthread_detach(thread);
    }
    return team;
}

void start_block(struct command *launch, unsigned block)
{
    struct team *team = take_team();
    /* Exactly as large as was asked for, so that a sanitizer sees an overrun. */
    char *memory = malloc(launch->bytes ? launch->bytes : 1);
    if (!team || !memory)
        abort();
    team->block.index = block;
    team->block.count = launch->blocks;
    team->block.memory = memset(memory, POISON, launch->bytes);
    team->launch = launch;
    team->running = BLOCK_THREADS;
    for (int i = 0; i < BLOCK_THREADS; i++)
        sem_post(&team->members[i].start);
}
