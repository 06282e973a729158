/* libtutti-nccl through NCCL's interface. The argument is the path of other_nccl.c's library. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "tests/runtime/nccl/fixture.h"
#include "tests/runtime/nccl/other_nccl.h"

#define SUM_OF(i) (input_of(0, i) + input_of(1, i) + input_of(2, i))
/* What every `rank` has at every `i` below `count`. */
#define assert_received(count, value)        \
    for (int rank = 0; rank < RANKS; rank++) \
        for (int i = 0; i < (count); i += 7) \
    assert_float_equal(received(rank, i), value, 0)

static const char *other_path;

static ncclResult_t allreduce(const struct member *m, size_t count, ncclRedOp_t op)
{
    return ncclAllReduce(m->send, m->receive, count, ncclFloat32, op, m->comm, m->stream);
}

static void test_collectives(void **state)
{
    (void)state;
    assert_group(
        ncclReduce(m->send, m->receive, COUNT, ncclFloat32, ncclMax, 1, m->comm, m->stream));
    assert_received(COUNT, rank == 1 ? input_of(2, i) : -1);
    assert_group(ncclBcast(m->receive, COUNT, ncclFloat32, 1, m->comm, m->stream));
    assert_received(COUNT, input_of(2, i));
    assert_group(allreduce(m, COUNT, ncclAvg));
    assert_received(COUNT, input_of(1, i));
    assert_group(ncclBroadcast(m->send, m->receive, COUNT, ncclFloat32, 0, m->comm, m->stream));
    assert_received(COUNT, input_of(0, i));
    assert_group(
        ncclReduceScatter(m->send, m->receive, COUNT, ncclFloat32, ncclSum, m->comm, m->stream));
    assert_received(COUNT, SUM_OF(rank * COUNT + i));
    assert_group(ncclScatter(m->send, m->receive, COUNT, ncclFloat32, 2, m->comm, m->stream));
    assert_received(COUNT, input_of(2, rank * COUNT + i));
    assert_group(ncclAlltoAll(m->send, m->receive, COUNT, ncclFloat32, m->comm, m->stream));
    assert_received(ROOM, input_of(i / COUNT, rank * COUNT + i % COUNT));
    assert_group(ncclGather(m->send, m->receive, COUNT, ncclFloat32, 1, m->comm, m->stream));
    assert_received(ROOM, input_of(i / COUNT, (rank == 1 ? 0 : rank * COUNT) + i % COUNT));
    assert_group(ncclAllGather(m->send, m->receive, 4 * COUNT, ncclFloat8e4m3, m->comm, m->stream));
    assert_received(ROOM, input_of(i / COUNT, i % COUNT));
}

static void test_nested_groups_of_transfers_to_all_and_to_self(void **state)
{
    (void)state;
    assert_nccl(ncclGroupStart());
    EACH_RANK (peer) {
        assert_group(
            ncclSend(m->send + peer * COUNT, 4 * COUNT, ncclFloat8e5m2, peer, m->comm, m->stream));
        assert_group(
            ncclRecv(m->receive + peer * COUNT, COUNT, ncclFloat32, peer, m->comm, m->stream));
    }
    assert_received(ROOM, -1);
    assert_nccl(ncclGroupEnd());
    assert_received(ROOM, input_of(i / COUNT, rank * COUNT + i % COUNT));
}

/* An operator may be destroyed as soon as the call returns, although its group is still open. */
static ncclResult_t scaled_sum(const struct member *m, void *scalar,
                               ncclScalarResidence_t residence, size_t count)
{
    ncclRedOp_t op;
    assert_nccl(ncclRedOpCreatePreMulSum(&op, scalar, ncclFloat32, residence, m->comm));
    assert_nccl(allreduce(m, count, op));
    return ncclRedOpDestroy(op, m->comm);
}

static void test_premultiplied_sums(void **state)
{
    (void)state;
    assert_group(scaled_sum(m, &(float){(float)rank}, ncclScalarHostImmediate, COUNT));
    assert_received(COUNT, input_of(1, i) + 2 * input_of(2, i));
    assert_group(scaled_sum(m, members[0].send + 1, ncclScalarDevice, COUNT));
    assert_received(COUNT, 3 * SUM_OF(i));
    assert_nccl_result(allreduce(members, COUNT, ncclNumOps), ncclInvalidArgument,
                       "not an operator");
}

static void test_inits_wait_for_the_end_of_their_group(void **state)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId id;
    int number;
    (void)state;
    config.maxCTAs = 1;
    assert_nccl(ncclGetUniqueId(&id));
    assert_nccl(ncclGroupStart());
    assert_nccl(ncclCommInitRank(&members[0].comm, RANKS, id, 0));
    assert_nccl(ncclCommInitRankConfig(&members[1].comm, RANKS, id, 1, &config));
    assert_nccl(ncclCommInitRankScalable(&members[2].comm, RANKS, 2, 1, &id, NULL));
    assert_nccl_result(ncclGroupEnd(), ncclInvalidUsage, "TUTTI_CUDA_BLOCKS");
    assert_null(members[0].comm);

    assert_nccl(ncclGetUniqueId(&id));
    assert_group(ncclCommInitRankScalable(&m->comm, RANKS, rank, 1, &id, &config));
    assert_nccl(ncclCommCount(members[2].comm, &number));
    assert_int_equal(number, RANKS);
    assert_nccl(ncclCommCuDevice(members[2].comm, &number));
    assert_int_equal(number, 0);
    assert_group(allreduce(m, COUNT, ncclSum));
    assert_received(COUNT, SUM_OF(i));
}

static ncclResult_t await_state_other_than(ncclComm_t comm, ncclResult_t passing)
{
    ncclResult_t state = passing;
    while (state == passing && usleep(2000) == 0)
        assert_nccl(ncclCommGetAsyncError(comm, &state));
    return state;
}

static void test_inits_that_do_not_block(void **state)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId id;
    (void)state;
    config.blocking = 0;
    assert_nccl(ncclGetUniqueId(&id));
    EACH_RANK (rank)
        assert_int_equal(ncclCommInitRankConfig(&members[rank].comm, RANKS, id, rank, &config),
                         ncclInProgress);
    assert_nccl(await_state_other_than(members[0].comm, ncclInProgress));
    assert_group(allreduce(m, COUNT, ncclSum));
    assert_received(COUNT, SUM_OF(i));
}

/* Two splits of each parent in one group: a reversed pair that leaves rank 1 out, and singles. */
static void test_splits(void **state)
{
    ncclComm_t pairs[RANKS], singles[RANKS];
    int number;
    (void)state;
    assert_nccl(ncclGroupStart());
    assert_group(
        ncclCommSplit(m->comm, rank == 1 ? NCCL_SPLIT_NOCOLOR : 5, -rank, &pairs[rank], NULL));
    assert_group(ncclCommSplit(m->comm, rank, 0, &singles[rank], NULL));
    assert_nccl(ncclGroupEnd());
    assert_null(pairs[1]);
    assert_nccl(ncclCommUserRank(pairs[0], &number));
    assert_int_equal(number, 1);
    assert_group(ncclAllReduce(m->send, m->receive, COUNT, ncclFloat32, ncclSum,
                               rank == 1 ? singles[rank] : pairs[rank], m->stream));
    assert_received(COUNT, rank == 1 ? input_of(1, i) : input_of(0, i) + input_of(2, i));
    EACH_RANK (rank) {
        assert_nccl(ncclCommDestroy(pairs[rank]));
        assert_nccl(ncclCommDestroy(singles[rank]));
    }
}

static void test_mistakes_are_named_and_change_nothing(void **state)
{
    const struct member *first = members;
    ncclConfig_t blank = {0};
    ncclUniqueId id = {0};
    ncclComm_t comm;
    (void)state;
    assert_nccl_result(ncclGroupEnd(), ncclInvalidUsage, "no group");
    assert_nccl_result(ncclCommInitRank(&comm, 2, id, 2), ncclInvalidArgument, "no rank 2");
    assert_nccl_result(ncclCommInitRankConfig(&comm, 2, id, 0, &blank), ncclInvalidArgument,
                       "NCCL_CONFIG_INITIALIZER");
    assert_nccl_result(ncclBcast(first->send, 1, ncclFloat32, 0, NULL, NULL), ncclInvalidArgument,
                       "NULL");
    assert_nccl_result(ncclBcast(first->send, 1, ncclFloat32, 3, first->comm, NULL),
                       ncclInvalidArgument, "root");
    assert_nccl_result(ncclBcast(first->send, 1, ncclNumTypes, 0, first->comm, NULL),
                       ncclInvalidArgument, "not a type");
    assert_nccl_result(ncclBcast(first->send, SIZE_MAX / 2, ncclFloat64, 0, first->comm, NULL),
                       ncclInvalidArgument, "too large");
    assert_nccl_result(ncclCommShrink(first->comm, &(int){1}, 1, &comm, NULL, 0), ncclInvalidUsage,
                       "ncclCommShrink");

    assert_nccl(ncclGroupStart());
    assert_group(allreduce(m, COUNT, ncclSum));
    assert_nccl_result(
        ncclAllReduce(first->send, first->send, 1, ncclFloat8e4m3, ncclSum, first->comm, NULL),
        ncclInvalidArgument, "fp8");
    assert_nccl_result(ncclGroupEnd(), ncclInvalidArgument, "fp8");
    assert_received(COUNT, -1);
    assert_group(allreduce(m, COUNT, ncclSum));
    assert_received(COUNT, SUM_OF(i));
}

static void test_registration_and_finalizing(void **state)
{
    const struct member *first = members;
    ncclWindow_t window;
    void *handle, *left_for_destroy;
    (void)state;
    assert_nccl(ncclCommRegister(first->comm, first->send, COUNT, &handle));
    assert_nccl(ncclCommRegister(first->comm, first->send, COUNT, &left_for_destroy));
    assert_nccl(ncclCommWindowRegister(first->comm, first->receive, COUNT, &window, 1));
    assert_group(allreduce(m, COUNT, ncclSum));
    assert_nccl_result(ncclCommDeregister(members[1].comm, handle), ncclInvalidUsage,
                       "not registered");
    assert_nccl(ncclCommDeregister(first->comm, handle));
    assert_nccl(ncclCommWindowDeregister(first->comm, window));
    assert_group(ncclCommFinalize(m->comm));
    assert_received(COUNT, SUM_OF(i));
    assert_nccl_result(allreduce(first, COUNT, ncclSum), ncclInvalidUsage, "finalized");
}

static void *call_alone(void *result)
{
    *(ncclResult_t *)result = allreduce(&members[1], COUNT, ncclSum);
    return NULL;
}

static void test_abort_ends_another_threads_call(void **state)
{
    ncclResult_t result;
    pthread_t thread;
    (void)state;
    assert_int_equal(pthread_create(&thread, NULL, call_alone, &result), 0);
    usleep(1000000);
    assert_nccl(ncclCommAbort(members[1].comm));
    pthread_join(thread, NULL);
    members[1].comm = NULL;
    assert_int_not_equal(result, ncclSuccess);
    assert_nccl_result(await_state_other_than(members[0].comm, ncclSuccess), ncclRemoteError,
                       "rank 1");
}

static void test_abort_when_idle_fails_only_those_who_wait(void **state)
{
    ncclResult_t seen;
    (void)state;
    assert_nccl(ncclCommAbort(members[1].comm));
    members[1].comm = NULL;
    usleep(50000);
    assert_nccl(ncclCommGetAsyncError(members[0].comm, &seen));
    assert_nccl(seen);
    assert_nccl_result(allreduce(members, COUNT, ncclSum), ncclRemoteError, "rank 1");
}

/* As PyTorch gives up: one communicator after another, the stuck one last. */
static void test_abort_waits_for_no_other_communicators_kernel(void **state)
{
    ncclComm_t idle[RANKS];
    ncclResult_t seen;
    (void)state;
    if (!members->gpu.driver)
        skip();
    assert_group(ncclCommSplit(m->comm, 0, rank, &idle[rank], NULL));
    assert_group(allreduce(m, COUNT, ncclSum));
    assert_nccl(allreduce(members, COUNT, ncclSum));
    EACH_RANK (rank)
        assert_nccl(ncclCommAbort(idle[rank]));
    assert_nccl(ncclCommGetAsyncError(members->comm, &seen));
    assert_nccl(seen);
    assert_nccl(ncclCommAbort(members->comm));
    members->comm = NULL;
}

/* The other library was loaded before, so its own calls are bound to ours, as under LD_PRELOAD. */
static void test_hand_over(void **state)
{
    const char *const names[] = {"TUTTI_NCCL_LIBRARY", "TUTTI_NCCL_HAND_OVER",
                                 "TUTTI_NCCL_MAX_BYTES"};
    struct other_nccl *other = dlsym(dlopen(other_path, RTLD_NOW), "other_nccl");
    assert_non_null(other);
    setenv(names[2], "200", 1);
    assert_nccl_result(init_all(), ncclInvalidArgument, "TUTTI_NCCL_LIBRARY");
    setenv(names[0], "/no/such/libnccl.so", 1);
    assert_nccl_result(init_all(), ncclInvalidArgument, "/no/such/libnccl.so");
    setenv(names[0], other_path, 1);
    setenv(names[1], "brodcast", 1);
    assert_nccl_result(init_all(), ncclInvalidArgument, "did you mean 'broadcast'");
    setenv(names[1], "broadcast,alltoall", 1);
    assert_nccl(init_all());
    for (int i = 0; i < 3; i++)
        unsetenv(names[i]);
    assert_int_equal(other->comms, RANKS);

    assert_group(allreduce(m, COUNT + 1, ncclSum));
    assert_group(ncclBcast(m->receive, 1, ncclFloat32, 0, m->comm, m->stream));
    assert_group(
        ncclAllReduce(m->send, m->receive, 1, ncclFloat8e4m3, ncclSum, m->comm, m->stream));
    assert_group(scaled_sum(m, &(float){2}, ncclScalarHostImmediate, COUNT + 1));
    assert_received(COUNT, -1);
    assert_group(allreduce(m, COUNT, ncclSum));
    assert_received(COUNT, SUM_OF(i));
    /* That version has no alltoall. */
    assert_group(ncclAlltoAll(m->send, m->receive, COUNT, ncclFloat32, m->comm, m->stream));
    assert_int_equal(other->calls, 4 * RANKS);
    assert_int_equal(other->open_groups, 0);
    assert_nccl_result(allreduce(members, ROOM, ncclMax), ncclInvalidUsage,
                       "the other library objects");
    tear_down(state);
    assert_int_equal(other->comms, 0);
}

int main(int argc, char **argv)
{
#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, set_up_communicators, tear_down)
#define UNCONNECTED(test) cmocka_unit_test_setup_teardown(test, set_up_buffers, tear_down)
    const struct CMUnitTest tests[] = {
        CONNECTED(test_collectives),
        CONNECTED(test_nested_groups_of_transfers_to_all_and_to_self),
        CONNECTED(test_premultiplied_sums),
        UNCONNECTED(test_inits_wait_for_the_end_of_their_group),
        UNCONNECTED(test_inits_that_do_not_block),
        CONNECTED(test_splits),
        CONNECTED(test_collectives_with_configs),
        CONNECTED(test_properties_and_encryption),
        CONNECTED(test_mistakes_are_named_and_change_nothing),
        CONNECTED(test_registration_and_finalizing),
        CONNECTED(test_abort_ends_another_threads_call),
        CONNECTED(test_abort_when_idle_fails_only_those_who_wait),
        CONNECTED(test_abort_waits_for_no_other_communicators_kernel),
        cmocka_unit_test_setup(test_hand_over, set_up_buffers),
    };
    if (argc != 2)
        return 2;
    other_path = argv[1];
    tutti_gpu_widen_queues();
    setenv("TUTTI_SOCKET_IFNAME", "lo", 0);
    setenv("TUTTI_LOG", "none", 0);
    setenv("TUTTI_TIMEOUT", "120", 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
