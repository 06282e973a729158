/* A program written for version 0.1, which must build and run unchanged with every later one.
 *
 * client FILES [SETTING...]: runs every function on three threads with the folder FILES/algorithms,
 * checks that each NAME=value is a setting, and prints the version. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tutti.h>

/* What programs that are already built have inside them. */

_Static_assert(TUTTI_SUCCESS == 0 && TUTTI_ERROR_ARGUMENT == 1 && TUTTI_ERROR_ALGORITHM == 2 &&
                   TUTTI_ERROR_UNSUPPORTED == 3 && TUTTI_ERROR_MEMORY == 4 &&
                   TUTTI_ERROR_SYSTEM == 5 && TUTTI_ERROR_PEER == 6 && TUTTI_ERROR_MISMATCH == 7 &&
                   TUTTI_ERROR_TIMEOUT == 8 && TUTTI_ERROR_ABORTED == 9 &&
                   TUTTI_ERROR_INTERNAL == 10,
               "results");
_Static_assert(TUTTI_INT8 == 0 && TUTTI_UINT8 == 1 && TUTTI_INT32 == 2 && TUTTI_UINT32 == 3 &&
                   TUTTI_INT64 == 4 && TUTTI_UINT64 == 5 && TUTTI_FLOAT16 == 6 &&
                   TUTTI_FLOAT32 == 7 && TUTTI_FLOAT64 == 8 && TUTTI_BFLOAT16 == 9,
               "types");
_Static_assert(TUTTI_SUM == 0 && TUTTI_PROD == 1 && TUTTI_MAX == 2 && TUTTI_MIN == 3 &&
                   TUTTI_AVG == 4,
               "operators");
_Static_assert(TUTTI_DEVICE_HOST == 0 && TUTTI_DEVICE_CUDA == 1, "devices");
_Static_assert(TUTTI_LOG_WARN == 0 && TUTTI_LOG_INFO == 1, "levels");
_Static_assert(sizeof(struct tutti_unique_id) == 128, "the unique id");
_Static_assert(offsetof(struct tutti_call_info, algorithm) == 0 &&
                   offsetof(struct tutti_call_info, protocol) == sizeof(char *) &&
                   offsetof(struct tutti_call_info, transport) == 2 * sizeof(char *),
               "what a call ran");

struct first_config {
    size_t struct_size;
    int rank, ranks, agents, device, device_index;
    const void *unique_id;
    void (*allgather)(void), (*idle)(void), (*log)(void);
    void *context;
    const void *settings;
};

#define KEPT(field) (offsetof(struct tutti_config, field) == offsetof(struct first_config, field))
_Static_assert(KEPT(struct_size) && KEPT(rank) && KEPT(ranks) && KEPT(agents) && KEPT(device) &&
                   KEPT(device_index) && KEPT(unique_id) && KEPT(allgather) && KEPT(idle) &&
                   KEPT(log) && KEPT(context) && KEPT(settings),
               "the config");

/* A call would convert its arguments in silence, but a declaration that differs is an error. */
/* NOLINTBEGIN(readability-redundant-declaration) */
const char *tutti_version(void);
const char *tutti_result_name(enum tutti_result);
const char *tutti_last_error(void);
enum tutti_result tutti_unique_id_create(struct tutti_unique_id *);
enum tutti_result tutti_comm_create(const struct tutti_config *, struct tutti_comm **);
enum tutti_result tutti_comm_split(struct tutti_comm *, int, int, struct tutti_comm **);
void tutti_comm_destroy(struct tutti_comm *);
void tutti_comm_abort(struct tutti_comm *);
enum tutti_result tutti_comm_check(struct tutti_comm *);
int tutti_comm_rank(const struct tutti_comm *);
int tutti_comm_size(const struct tutti_comm *);
enum tutti_result tutti_comm_serve(struct tutti_comm *);
enum tutti_result tutti_comm_load(struct tutti_comm *, const char *);
enum tutti_result tutti_comm_use(struct tutti_comm *, const char *);
const struct tutti_call_info *tutti_comm_last_call(const struct tutti_comm *);
enum tutti_result tutti_broadcast(struct tutti_comm *, const void *, void *, size_t,
                                  enum tutti_type, int, void *);
enum tutti_result tutti_reduce(struct tutti_comm *, const void *, void *, size_t, enum tutti_type,
                               enum tutti_op, int, void *);
enum tutti_result tutti_allreduce(struct tutti_comm *, const void *, void *, size_t,
                                  enum tutti_type, enum tutti_op, void *);
enum tutti_result tutti_allgather(struct tutti_comm *, const void *, void *, size_t,
                                  enum tutti_type, void *);
enum tutti_result tutti_gather(struct tutti_comm *, const void *, void *, size_t, enum tutti_type,
                               int, void *);
enum tutti_result tutti_scatter(struct tutti_comm *, const void *, void *, size_t, enum tutti_type,
                                int, void *);
enum tutti_result tutti_reducescatter(struct tutti_comm *, const void *, void *, size_t,
                                      enum tutti_type, enum tutti_op, void *);
enum tutti_result tutti_alltoall(struct tutti_comm *, const void *, void *, size_t, enum tutti_type,
                                 void *);
enum tutti_result tutti_op_create_premul_sum(struct tutti_comm *, const void *, enum tutti_type,
                                             int, enum tutti_op *);
enum tutti_result tutti_op_destroy(struct tutti_comm *, enum tutti_op);
enum tutti_result tutti_send(struct tutti_comm *, const void *, size_t, enum tutti_type, int,
                             void *);
enum tutti_result tutti_receive(struct tutti_comm *, void *, size_t, enum tutti_type, int, void *);
enum tutti_result tutti_group_start(void);
enum tutti_result tutti_group_end(void);
/* NOLINTEND(readability-redundant-declaration) */

enum { RANKS = 3, ROOT = 1, TUNED_COUNT = 12 };

static struct tutti_unique_id id;
static char algorithms[4096];

#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define CALL(call) require((call) == TUTTI_SUCCESS, #call, __LINE__)

static void require(int holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s\nlast error: %s\n", line, text, tutti_last_error());
    exit(1);
}

static int ran(const struct tutti_comm *comm, const char *prefix)
{
    return strncmp(tutti_comm_last_call(comm)->algorithm, prefix, strlen(prefix)) == 0;
}

static void run_files(struct tutti_comm *comm, int rank)
{
    int mine[TUNED_COUNT] = {rank + 1}, result[TUNED_COUNT];
    CALL(tutti_comm_load(comm, algorithms));
    CALL(tutti_broadcast(comm, mine, result, 1, TUTTI_INT32, ROOT, NULL));
    REQUIRE(result[0] == ROOT + 1 && ran(comm, "switch3-broadcast"));
    CALL(tutti_allreduce(comm, mine, result, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    REQUIRE(result[0] == 6 && ran(comm, "switch3-allreduce"));
    CALL(tutti_allreduce(comm, mine, result, TUNED_COUNT, TUTTI_INT32, TUTTI_MAX, NULL));
    REQUIRE(result[0] == 3 && ran(comm, "ring"));
    REQUIRE(strcmp(tutti_comm_last_call(comm)->protocol, "staged") == 0);

    CALL(tutti_comm_use(comm, "switch3-allreduce-c3-s2-r4"));
    CALL(tutti_allreduce(comm, mine, mine, 1, TUTTI_INT32, TUTTI_AVG, NULL));
    REQUIRE(mine[0] == 2 && ran(comm, "switch3-allreduce-c3"));
    CALL(tutti_comm_use(comm, NULL));
}

static void run_collectives(struct tutti_comm *comm, int rank)
{
    int row[RANKS] = {10 * rank, 10 * rank + 1, 10 * rank + 2}, all[RANKS] = {0}, one = 0;
    CALL(tutti_gather(comm, row, all, 1, TUTTI_INT32, ROOT, NULL));
    REQUIRE(rank != ROOT || all[2] == 20);
    CALL(tutti_allgather(comm, &row[1], all, 1, TUTTI_INT32, NULL));
    REQUIRE(all[0] == 1 && all[2] == 21);
    CALL(tutti_alltoall(comm, row, all, 1, TUTTI_INT32, NULL));
    REQUIRE(all[0] == rank && all[2] == 20 + rank);
    CALL(tutti_scatter(comm, row, &one, 1, TUTTI_INT32, ROOT, NULL));
    REQUIRE(one == 10 * ROOT + rank);
    CALL(tutti_reducescatter(comm, row, &one, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    REQUIRE(one == 30 + RANKS * rank);

    enum tutti_op weighted;
    CALL(tutti_op_create_premul_sum(comm, &rank, TUTTI_INT32, 0, &weighted));
    CALL(tutti_reduce(comm, row, &one, 1, TUTTI_INT32, weighted, ROOT, NULL));
    REQUIRE(rank != ROOT || one == 50);
    CALL(tutti_op_destroy(comm, weighted));

    CALL(tutti_group_start());
    CALL(tutti_send(comm, &rank, 1, TUTTI_INT32, (rank + 1) % RANKS, NULL));
    CALL(tutti_receive(comm, &one, 1, TUTTI_INT32, (rank + 2) % RANKS, NULL));
    CALL(tutti_group_end());
    REQUIRE(one == (rank + 2) % RANKS);
}

static void run_alone(struct tutti_comm *parent, int rank)
{
    struct tutti_comm *comm;
    CALL(tutti_comm_split(parent, rank, 0, &comm));
    REQUIRE(tutti_comm_rank(comm) == 0 && tutti_comm_size(comm) == 1);
    REQUIRE(tutti_comm_serve(comm) == TUTTI_ERROR_ARGUMENT);
    CALL(tutti_comm_check(comm));
    tutti_comm_abort(comm);
    REQUIRE(tutti_comm_check(comm) == TUTTI_ERROR_ABORTED);
    tutti_comm_destroy(comm);
}

static void *run_rank(void *number)
{
    int rank = *(int *)number;
    struct tutti_comm *comm;
    /* Of the size that it first had, whatever today's header says. */
    struct tutti_config config = TUTTI_CONFIG_INIT;
    config.struct_size = sizeof(struct first_config);
    config.rank = rank;
    config.ranks = RANKS;
    config.unique_id = &id;
    CALL(tutti_comm_create(&config, &comm));
    run_files(comm, rank);
    run_collectives(comm, rank);
    run_alone(comm, rank);
    tutti_comm_destroy(comm);
    return NULL;
}

static int gather_own(void *context, const void *mine, void *all, size_t bytes)
{
    (void)context;
    memcpy(all, mine, bytes);
    return 0;
}

static void idle(void *context)
{
    (void)context;
}

static void count_line(void *context, enum tutti_log_level level, const char *line)
{
    *(int *)context += level == TUTTI_LOG_INFO && *line;
}

static void run_hooks(void)
{
    int lines = 0, one = 1;
    struct tutti_config config = TUTTI_CONFIG_INIT;
    struct tutti_comm *comm;
    config.ranks = 1;
    config.allgather = gather_own;
    config.idle = idle;
    config.log = count_line;
    config.context = &lines;
    config.settings = (const char *[]){"TUTTI_LOG=info", NULL};
    CALL(tutti_comm_create(&config, &comm));
    CALL(tutti_allreduce(comm, &one, &one, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    tutti_comm_destroy(comm);
    REQUIRE(lines > 0);
}

/* A communicator of one rank, from a config that a later header has made `extra` words longer. */
static enum tutti_result try_config(const char *setting, size_t extra, size_t new_field)
{
    struct {
        struct tutti_config config;
        size_t new_field;
    } later = {TUTTI_CONFIG_INIT, new_field};
    const char *settings[] = {setting, NULL};
    later.config.struct_size += extra * sizeof later.new_field;
    later.config.ranks = 1;
    later.config.allgather = gather_own;
    later.config.settings = settings;
    struct tutti_comm *comm = NULL;
    enum tutti_result result = tutti_comm_create(&later.config, &comm);
    tutti_comm_destroy(comm);
    return result;
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    snprintf(algorithms, sizeof algorithms, "%s/algorithms", argv[1]);
    pthread_t threads[RANKS];
    int ranks[RANKS] = {0, 1, 2};
    CALL(tutti_unique_id_create(&id));
    for (int i = 0; i < RANKS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, run_rank, &ranks[i]) == 0);
    for (int i = 0; i < RANKS; i++)
        pthread_join(threads[i], NULL);

    run_hooks();
    CALL(try_config(NULL, 1, 0));
    REQUIRE(try_config(NULL, 1, 1) == TUTTI_ERROR_UNSUPPORTED);
    REQUIRE(try_config("TUTTI_NO_SUCH_SETTING=", 0, 0) == TUTTI_ERROR_ARGUMENT);
    for (int i = 2; i < argc; i++)
        require(try_config(argv[i], 0, 0) != TUTTI_ERROR_ARGUMENT, argv[i], __LINE__);
    REQUIRE(*tutti_result_name(TUTTI_ERROR_TIMEOUT));

    char version[64];
    snprintf(version, sizeof version, "%d.%d.%d", TUTTI_VERSION_MAJOR, TUTTI_VERSION_MINOR,
             TUTTI_VERSION_PATCH);
    REQUIRE(strcmp(version, tutti_version()) == 0);
    puts(version);
    return 0;
}
