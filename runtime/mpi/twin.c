#include "runtime/mpi/twin.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The largest that every MPI accepts. Nothing is ever sent with it. */
#define PROBE_TAG 32767

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static int key = MPI_KEYVAL_INVALID;

static pthread_mutex_t twins_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, tutti_twin) twins;

/* Looking up an attribute would be a tenth of a small call, so each thread remembers its last. A
 * handle can come back as another communicator, and `removals` tells when that may have happened.
 */
static atomic_ulong removals = 1;
static _Thread_local struct {
    MPI_Comm owner;
    struct tutti_twin *twin;
    unsigned long removals;
} last __attribute__((tls_model("initial-exec")));

/* From best to worst. The user's mistakes are errors; what the machine lacks is a reason to leave
 * the communicator to MPI. */
enum outcome { SERVED, UNSERVED, MISTAKEN };

static int worst_of(MPI_Comm comm, int outcome)
{
    PMPI_Allreduce(MPI_IN_PLACE, &outcome, 1, MPI_INT, MPI_MAX, comm);
    return outcome;
}

struct meeting {
    MPI_Comm comm;
    enum outcome given_up;
};

/* A rank that has given up before it got here is saying so, and makes no further call. */
static int allgather(void *context, const void *mine, void *all, size_t bytes)
{
    struct meeting *meeting = context;
    meeting->given_up = worst_of(meeting->comm, SERVED);
    return meeting->given_up != SERVED ||
           PMPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, meeting->comm) !=
               MPI_SUCCESS;
}

/* A rank that we wait for may itself be waiting for one of this rank's MPI messages. */
static void keep_mpi_moving(void *context)
{
    (void)context;
    int ended, found;
    PMPI_Finalized(&ended); /* the last twins outlive MPI */
    if (!ended)
        PMPI_Iprobe(0, PROBE_TAG, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
}

/* Programs make many communicators, and one warning stands for all. */
static void print_line(void *context, enum tutti_log_level level, const char *line)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    (void)context, (void)level;
    if (!strstr(line, "names none") || !atomic_flag_test_and_set(&warned))
        fprintf(stderr, "%s\n", line);
}

static int remove_twin(MPI_Comm comm, int keyval, void *value, void *extra)
{
    (void)comm, (void)keyval, (void)extra;
    struct tutti_twin *twin = value;
    atomic_fetch_add(&removals, 1);
    if (twin) {
        pthread_mutex_lock(&twins_lock);
        LIST_REMOVE(twin, link);
        pthread_mutex_unlock(&twins_lock);
        tutti_comm_destroy(twin->comm);
        free(twin->failure);
        free(twin->send_room.memory);
        free(twin->receive_room.memory);
        free(twin);
    }
    return MPI_SUCCESS;
}

static void create_key(void)
{
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, remove_twin, &key, NULL);
}

/* The same on every rank. */
static enum outcome connect_twin(struct tutti_twin *twin)
{
    struct meeting meeting = {twin->owner, SERVED};
    struct tutti_config config = TUTTI_CONFIG_INIT;
    config.rank = twin->rank;
    config.ranks = twin->ranks;
    config.allgather = allgather;
    config.idle = keep_mpi_moving;
    config.log = print_line;
    config.context = &meeting; /* which the other two hooks do not look at */
    enum tutti_result result = tutti_comm_create(&config, &twin->comm);
    if (meeting.given_up != SERVED)
        return meeting.given_up;
    if (result == TUTTI_SUCCESS)
        return worst_of(twin->owner, SERVED);
    twin->failure = strdup(tutti_last_error());
    bool mistaken = result == TUTTI_ERROR_ARGUMENT || result == TUTTI_ERROR_ALGORITHM ||
                    result == TUTTI_ERROR_MISMATCH;
    return worst_of(twin->owner, mistaken ? MISTAKEN : UNSERVED);
}

static struct tutti_twin *create_twin(MPI_Comm comm)
{
    int is_inter, rank, ranks;
    if (PMPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS || is_inter ||
        PMPI_Comm_size(comm, &ranks) != MPI_SUCCESS || ranks == 1 ||
        PMPI_Comm_rank(comm, &rank) != MPI_SUCCESS)
        return NULL;
    struct tutti_twin *twin = malloc(sizeof *twin);
    if (!twin) {
        worst_of(comm, UNSERVED);
        return NULL;
    }
    *twin = (struct tutti_twin){.owner = comm, .rank = rank, .ranks = ranks};
    enum outcome outcome = connect_twin(twin);
    if (outcome != SERVED) {
        tutti_comm_destroy(twin->comm);
        twin->comm = NULL;
    }
    if (outcome == UNSERVED) {
        if (twin->failure)
            fprintf(stderr, "tutti: warning: MPI keeps a communicator of %d ranks: %s\n", ranks,
                    twin->failure);
        free(twin->failure);
        free(twin);
        return NULL;
    }
    pthread_mutex_lock(&twins_lock);
    LIST_INSERT_HEAD(&twins, twin, link);
    pthread_mutex_unlock(&twins_lock);
    return twin;
}

struct tutti_twin *tutti_twin_find(MPI_Comm comm)
{
    unsigned long removed = atomic_load_explicit(&removals, memory_order_relaxed);
    if (last.owner == comm && last.removals == removed)
        return last.twin;

    int started, ended, found;
    PMPI_Initialized(&started);
    PMPI_Finalized(&ended);
    if (!started || ended || comm == MPI_COMM_NULL)
        return NULL;
    pthread_once(&key_once, create_key);
    struct tutti_twin *twin;
    if (PMPI_Comm_get_attr(comm, key, &twin, &found) != MPI_SUCCESS)
        return NULL;
    if (!found) {
        twin = create_twin(comm);
        PMPI_Comm_set_attr(comm, key, twin);
    }
    last.owner = comm;
    last.twin = twin;
    last.removals = removed;
    return twin;
}

/* Through Tutti, which notices ranks that disagree or have failed. It refuses, on all ranks alike,
 * only where it is held to an algorithm for another collective. */
enum tutti_result tutti_twin_any(const struct tutti_twin *twin, int32_t *holds)
{
    enum tutti_result result =
        tutti_allreduce(twin->comm, holds, holds, 1, TUTTI_INT32, TUTTI_MAX, NULL);
    if (result != TUTTI_ERROR_ARGUMENT)
        return result;
    *holds = worst_of(twin->owner, *holds);
    return TUTTI_SUCCESS;
}

int tutti_twin_fail(const struct tutti_twin *twin, const char *call, const char *cause)
{
    fprintf(stderr, "tutti: %s on rank %d: %s\n", call, twin->rank,
            cause ? cause : "another rank failed");
    tutti_comm_abort(twin->comm);
    PMPI_Comm_call_errhandler(twin->owner, MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
}

/* MPI deletes the attributes of MPI_COMM_SELF first, and their callbacks may still make collective
 * calls, so the twins go last. */
TUTTI_API int MPI_Finalize(void)
{
    int code = PMPI_Finalize();
    while (!LIST_EMPTY(&twins))
        remove_twin(MPI_COMM_NULL, key, LIST_FIRST(&twins), NULL);
    return code;
}
