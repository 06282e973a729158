/* requests CASE...: as client.c, for the non-blocking and persistent collectives and those with
 * counts. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few ways to complete a request */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "cases.h"
#include "persistent.h"

/* More than any connection holds, so that it needs every rank's progress until its end. */
#define LARGE (1 << 20)

static int large[LARGE];

static void start_sum(int *data, int count, MPI_Comm comm, MPI_Request *request)
{
    EXPECT(!MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, comm, request));
}

static void make_sum(int *data, int count, MPI_Comm comm, MPI_Request *request)
{
    EXPECT(!INIT(Allreduce)(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL,
                            request));
}

static void wait_for(MPI_Request *request)
{
    EXPECT(MPI_Wait(request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
}

static MPI_Comm warm_copy(void)
{
    MPI_Comm copy;
    MPI_Request request;
    int one = 1;
    MPI_Comm_dup(WORLD, &copy);
    start_sum(&one, 1, copy, &request);
    wait_for(&request);
    EXPECT(one == RANKS);
    return copy;
}

enum { MIXED = 4, WAYS = 9 };

/* Returns how many requests it has seen to complete. `done` says how many did before. */
static int complete_some(int way, int done, MPI_Request requests[MIXED])
{
    MPI_Status statuses[MIXED];
    int flag = true, index, count, indices[MIXED];
    switch (way) {
    case 0:
        return !MPI_Wait(&requests[done], statuses);
    case 1:
        return !MPI_Test(&requests[done], &flag, statuses) && flag;
    case 2:
        return MPI_Waitall(MIXED, requests, statuses) ? 0 : MIXED;
    case 3:
        return !MPI_Testall(MIXED, requests, &flag, statuses) && flag ? MIXED : 0;
    case 4:
        return !MPI_Waitany(MIXED, requests, &index, statuses) && index != MPI_UNDEFINED;
    case 5:
        return !MPI_Testany(MIXED, requests, &index, &flag, statuses) && index != MPI_UNDEFINED;
    case 6:
        return MPI_Waitsome(MIXED, requests, &count, indices, statuses) ? 0 : count;
    case 7:
        return MPI_Testsome(MIXED, requests, &count, indices, statuses) ? 0 : count;
    default:
        return !MPI_Request_get_status(requests[done], &flag, statuses) && flag &&
               !MPI_Wait(&requests[done], statuses);
    }
}

/* A non-blocking and a persistent collective, beside a send and a persistent receive. */
static void completions(void)
{
    MPI_Request requests[MIXED];
    int once, again, received, index, flag;
    make_sum(&again, 1, WORLD, &requests[0]);
    MPI_Recv_init(&received, 1, MPI_INT, (rank + 1) % RANKS, 0, WORLD, &requests[1]);
    MPI_Request persistent = requests[0];
    for (int way = 0; way < WAYS; way++) {
        once = way;
        again = way + 1;
        MPI_Startall(2, requests);
        start_sum(&once, 1, WORLD, &requests[2]);
        MPI_Isend(&way, 1, MPI_INT, (rank + RANKS - 1) % RANKS, 0, WORLD, &requests[3]);
        for (int done = 0; done < MIXED;)
            done += complete_some(way, done, requests);
        EXPECT(once == RANKS * way && again == RANKS * (way + 1) && received == way);
        EXPECT(requests[0] == persistent && requests[2] == MPI_REQUEST_NULL);
        MPI_Testany(MIXED, requests, &index, &flag, MPI_STATUS_IGNORE);
        EXPECT(flag && index == MPI_UNDEFINED);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void block(int way, MPI_Comm other)
{
    MPI_Comm copy;
    int value = 1;
    if (way == 0 && rank < 2)
        EXPECT(!(rank ? MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD)
                      : MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE)));
    if (way == 1)
        EXPECT(!MPI_Comm_dup(other, &copy) && !MPI_Comm_free(&copy));
    if (way == 2)
        EXPECT(!MPI_Scan(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, other) && value == rank + 1);
    if (way == 3)
        EXPECT(sum(1, other) == RANKS);
    if (way == 4)
        MPI_Barrier(other);
    if (way == 5)
        EXPECT(sum(1, WORLD) == RANKS);
}

/* Rank 1 completes the sum before it makes the call in which the others are blocked. */
static void blocked_elsewhere(void)
{
    MPI_Comm other;
    MPI_Request request, persistent;
    MPI_Comm_dup(WORLD, &other);
    make_sum(large, LARGE, WORLD, &persistent);
    for (int turn = 0; turn < 12; turn++) {
        MPI_Request *started = turn % 2 ? &persistent : &request;
        large[LARGE - 1] = turn;
        if (turn % 2)
            MPI_Start(started);
        else
            start_sum(large, LARGE, WORLD, started);
        if (rank == 1)
            wait_for(started);
        block(turn / 2, other);
        wait_for(started);
        EXPECT(large[LARGE - 1] == RANKS * turn);
    }
    MPI_Request_free(&persistent);
    MPI_Comm_free(&other);
}

/* More communicators of the same ranks than may have a pooled one each. */
static void any_order(void)
{
    enum { COMMS = 6, EACH = 2 };
    MPI_Comm comms[COMMS];
    MPI_Request requests[COMMS * EACH];
    MPI_Status statuses[COMMS * EACH];
    int data[COMMS * EACH];
    for (int i = 0; i < COMMS; i++)
        comms[i] = warm_copy();
    for (int round = 0; round < 40; round++) {
        for (int step = 0; step < COMMS * EACH; step++) {
            int i = (step / EACH + rank * (round % 3 > 0)) % COMMS * EACH + step % EACH;
            data[i] = 100 * round + i;
            start_sum(&data[i], 1, comms[i / EACH], &requests[i]);
        }
        if (round % 4 == 0)
            EXPECT(sum(1, comms[round / 4 % COMMS]) == RANKS);
        EXPECT(MPI_Waitall(COMMS * EACH, requests, statuses) == MPI_SUCCESS);
        for (int i = 0; i < COMMS * EACH; i++)
            EXPECT(data[i] == RANKS * (100 * round + i));
    }
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
}

static void freed_in_flight(void)
{
    MPI_Comm comm = warm_copy();
    MPI_Datatype spaced, reused;
    MPI_Request request;
    int all[2 * RANKS] = {0}, own = rank + 1;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Iallgather(&own, 1, MPI_INT, all, 1, spaced, comm, &request);
    MPI_Type_free(&spaced);
    MPI_Type_contiguous(2, MPI_INT, &reused);
    MPI_Comm_free(&comm);
    comm = warm_copy();
    wait_for(&request);
    EXPECT(memcmp(all, (int[]){1, 0, 2, 0, 3, 0}, sizeof all) == 0);
    MPI_Type_free(&reused);
    MPI_Comm_free(&comm);
}

/* Rank 1 starts a communicator's first collective only after rank 0 has returned from it. */
static void late_start(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    for (int round = 0; round < 4; round++) {
        int value = round;
        if (rank == 1 && round != 2)
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        start_sum(&value, 1, comm, &request);
        if (rank == 0 && round != 2)
            MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
        wait_for(&request);
        EXPECT(value == RANKS * round);
    }
    MPI_Comm_disconnect(&comm);
}

/* Each rank starts them in its own order, and rank 0 waits for one before it starts the rest. One
 * is under way on rank 2 while the last are made. */
static void persistent_orders(void)
{
    enum { COUNT = 70, EARLY = 10 };
    MPI_Request requests[COUNT];
    MPI_Status statuses[COUNT];
    int data[COUNT] = {[EARLY] = 1};
    for (int i = 0; i < COUNT; i++) {
        if (i == COUNT - 3 && rank == 2)
            MPI_Start(&requests[EARLY]);
        make_sum(&data[i], 1, WORLD, &requests[i]);
    }
    if (rank != 2)
        MPI_Start(&requests[EARLY]);
    wait_for(&requests[EARLY]);
    EXPECT(data[EARLY] == RANKS);
    for (int round = 0; round < 3; round++) {
        for (int step = 0; step < COUNT; step++) {
            int i = (rank == 1 ? COUNT - 1 - step : step + 20 * round + rank) % COUNT;
            data[i] = 100 * round + i;
            MPI_Start(&requests[i]);
            if (rank == 0 && step == 0)
                wait_for(&requests[i]);
        }
        EXPECT(MPI_Waitall(COUNT, requests, statuses) == MPI_SUCCESS);
        for (int i = 0; i < COUNT; i++)
            EXPECT(data[i] == RANKS * (100 * round + i));
    }
    for (int i = 0; i < COUNT; i++)
        MPI_Request_free(&requests[i]);
}

static void *sum_often(void *comm)
{
    MPI_Request requests[3];
    MPI_Status statuses[3];
    int data[3];
    make_sum(&data[0], 1, *(MPI_Comm *)comm, &requests[0]);
    make_sum(&data[1], 1, *(MPI_Comm *)comm, &requests[1]);
    for (int i = 0; i < 50; i++) {
        memcpy(data, (int[]){i, i + 1, i + 2}, sizeof data);
        MPI_Startall(2, requests);
        start_sum(&data[2], 1, *(MPI_Comm *)comm, &requests[2]);
        EXPECT(MPI_Waitall(3, requests, statuses) == MPI_SUCCESS);
        EXPECT(data[0] == RANKS * i && data[1] == RANKS * (i + 1) && data[2] == RANKS * (i + 2));
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    return NULL;
}

static void threads(void)
{
    enum { THREADS = 3 };
    MPI_Comm comms[THREADS];
    pthread_t workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_split(WORLD, 0, i == 2 ? -rank : rank, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&workers[i], NULL, sum_often, &comms[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

/* Plain MPI may hang on this. An error on MPI_COMM_WORLD would end the job. */
static void failure(void)
{
    MPI_Comm comm = warm_copy();
    MPI_Request request;
    int data[2] = {0};
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    PMPI_Barrier(comm); /* so that the failure cannot reach an earlier call */
    EXPECT(MPI_Iallreduce(MPI_IN_PLACE, data, 1 + !rank, MPI_INT, MPI_SUM, comm, &request) ||
           MPI_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT(MPI_Barrier(comm) == MPI_SUCCESS && sum(1, comm) == RANKS);
    MPI_Comm_free(&comm);
}

/* Prints what the library makes of each, which must not depend on us. */
static void refusals(void)
{
    const int ones[] = {1, 1, 1}, places[] = {0, 1, 2}, negative[] = {-1, -1, -1};
    int in[RANKS] = {0}, out[RANKS], class;
    MPI_Comm comm = warm_copy();
    MPI_Request request;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Alltoallv(in, ones, places, MPI_INT, out, ones, places, MPI_INT, comm);
    int codes[] = {
        MPI_Alltoallv(in, negative, places, MPI_INT, out, ones, places, MPI_INT, comm),
        MPI_Gatherv(in, 1, MPI_INT, out, ones, places, MPI_INT, RANKS, comm),
        MPI_Allgatherv(in, 1, MPI_DATATYPE_NULL, out, ones, places, MPI_INT, comm),
        MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, comm),
        MPI_Iallreduce(in, out, 1, MPI_FLOAT, MPI_BAND, comm, &request),
        INIT(Bcast)(in, -1, MPI_INT, 0, comm, MPI_INFO_NULL, &request),
    };
    for (size_t i = 0; rank == 0 && i < sizeof codes / sizeof *codes; i++) {
        MPI_Error_class(codes[i], &class);
        printf("mistake %zu has class %d\n", i, class);
    }
    EXPECT(sum(1, comm) == RANKS);
    MPI_Comm_free(&comm);
}

/* Both MPIs let the root have room for more than the others send. */
static void roomy_receivers(void)
{
    for (int round = 0; round < 2; round++) {
        int own = rank + round, all[2 * RANKS] = {0};
        MPI_Gatherv(&own, 1, MPI_INT, all, (int[]){1, 2, 2}, (int[]){0, 2, 4}, MPI_INT, 0, WORLD);
        EXPECT(rank > 0 || (all[2] == 1 + round && all[4] == 2 + round));
    }
}

/* Once the calls are served, rank 1 alone sends a shorter block, and then an empty one. */
static void short_senders(void)
{
    for (int round = 0; round < 4; round++)
        for (int way = 0; way < 4; way++) {
            int sent = rank == 1 && round >= 2 ? 3 - round : 2, own[2 * RANKS],
                all[2 * RANKS] = {0};
            const int counts[] = {2, 2, 2}, places[] = {0, 2, 4};
            MPI_Request request = MPI_REQUEST_NULL;
            for (int i = 0; i < 2 * RANKS; i++)
                own[i] = 10 * (rank + 1) + (way == 3 && sent ? i / sent : 0);
            if (way == 0)
                MPI_Allgatherv(own, sent, MPI_INT, all, counts, places, MPI_INT, WORLD);
            if (way == 1)
                MPI_Iallgatherv(own, sent, MPI_INT, all, counts, places, MPI_INT, WORLD, &request);
            if (way == 2)
                MPI_Iallgather(own, sent, MPI_INT, all, 2, MPI_INT, WORLD, &request);
            if (way == 3)
                MPI_Ialltoall(own, sent, MPI_INT, all, 2, MPI_INT, WORLD, &request);
            wait_for(&request);
            for (int i = 0; i < 2 * RANKS; i++) {
                bool is_missing = i / 2 == 1 && round >= 2 && i % 2 >= 3 - round;
                EXPECT(all[i] == (is_missing ? 0 : 10 * (i / 2 + 1) + (way == 3 ? rank : 0)));
            }
        }
}

/* MPI would report the truncation on rank 1 alone, and leave the others waiting. */
static void long_sender(void)
{
    const int ones[] = {1, 1, 1}, places[] = {0, 1, 2};
    int own[2] = {0}, all[RANKS];
    MPI_Comm comm = warm_copy();
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    EXPECT(MPI_Allgatherv(own, 1, MPI_INT, all, ones, places, MPI_INT, comm) == MPI_SUCCESS);
    PMPI_Barrier(comm);
    EXPECT(MPI_Allgatherv(own, 1 + (rank == 1), MPI_INT, all, ones, places, MPI_INT, comm));
    EXPECT(MPI_Barrier(comm) == MPI_SUCCESS && sum(1, comm) == RANKS);
    MPI_Comm_free(&comm);
}

static void timed(void)
{
    for (int i = 0; i < 100; i++) {
        MPI_Request request;
        int value = i;
        MPI_Barrier(WORLD);
        start_sum(&value, 1, WORLD, &request);
        wait_for(&request);
        EXPECT(value == RANKS * i);
    }
}

/* Rank 0 alone has a derived type, and so takes a longer way to the same verdict. The blocks grow
 * after a while, which the ranks find out in a review. */
static void timed_with_mixed_types(void)
{
    MPI_Datatype single;
    MPI_Type_vector(1, 1, 1, MPI_INT, &single);
    MPI_Type_commit(&single);
    MPI_Datatype type = rank ? MPI_INT : single;
    for (int i = 0; i < 90; i++) {
        int n = i < 30 ? 1 : 300, *all = large + n, value = rank ? -1 : i;
        MPI_Request request;
        large[n - 1] = i + rank;
        MPI_Gatherv(large, n, type, all, (int[]){n, n, n}, (int[]){0, n, 2 * n}, type, 1, WORLD);
        EXPECT(rank != 1 || (all[n - 1] == i && all[3 * n - 1] == i + 2));
        MPI_Ibcast(&value, 1, type, 0, WORLD, &request);
        wait_for(&request);
        EXPECT(value == i);
    }
    MPI_Type_free(&single);
}

/* Only under TUTTI_INVARIANT. One host's ranks are added in order, and then the small terms are
 * lost.
 */
static void invariant(void)
{
    enum { COUNT = 30000 };
    static float terms[RANKS * COUNT], sums[COUNT + 1];
    MPI_Request request;
    for (int i = 0; i < RANKS * COUNT; i++)
        terms[i] = rank == 0 ? 1 : 0x1p-24F;
    for (int turn = 0; turn < 10; turn++) {
        int n = turn < 5 ? 1 : COUNT, way = turn % 5;
        sums[n - 1] = 0;
        if (way == 0)
            MPI_Reduce(terms, sums, n, MPI_FLOAT, MPI_SUM, 2, WORLD);
        if (way == 1)
            MPI_Reduce_scatter(terms, sums, (int[]){0, n + 1, n}, MPI_FLOAT, MPI_SUM, WORLD);
        if (way == 2)
            MPI_Ireduce(terms, sums, n, MPI_FLOAT, MPI_SUM, 2, WORLD, &request);
        if (way == 3)
            MPI_Iallreduce(terms, sums, n, MPI_FLOAT, MPI_SUM, WORLD, &request);
        if (way == 4) {
            INIT(Allreduce)(terms, sums, n, MPI_FLOAT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
            MPI_Start(&request);
        }
        if (way >= 2)
            wait_for(&request);
        if (way == 4)
            MPI_Request_free(&request);
        EXPECT(rank != 2 || sums[n - 1] == 1);
    }
    long double wide = 1;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EXPECT(MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD) != MPI_SUCCESS);
    EXPECT(sum(1, WORLD) == RANKS);
}

static const struct test_case cases[] = {
    CASE(any_order),
    CASE(blocked_elsewhere),
    CASE(completions),
    CASE(failure),
    CASE(freed_in_flight),
    CASE(invariant),
    CASE(late_start),
    CASE(long_sender),
    CASE(persistent_orders),
    CASE(refusals),
    CASE(roomy_receivers),
    CASE(short_senders),
    CASE(threads),
    CASE(timed),
    CASE(timed_with_mixed_types),
};

int main(int argc, char **argv)
{
    initialize(argc, argv);
    run_cases(argv + 1, cases, sizeof cases / sizeof *cases);
    return MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
