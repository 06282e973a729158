/* What only real devices can show, in the guest of tools/softroce-run. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/transport/verbs/queue.h"
#include "support/array.h"
#include "tests/runtime/network/bare.h"
#include "tests/runtime/network/drill.h"

static const char *one_nic_each(int rank)
{
    return rank % 2 ? "TUTTI_IB_HCA=rxe1" : "TUTTI_IB_HCA=rxe0";
}

static const struct platform both_nics = {.name = "both"};
static const struct platform across = {
    .name = "across", .processes = true, .setting_of = one_nic_each};
static const struct trial allreduce = {TUTTI_ALLREDUCE, 50000, TUTTI_INT32, .op = TUTTI_SUM};

static void test_frames_in_the_callers_memory(void **state)
{
    (void)state;
    for (int on_device = 0; on_device < 2; on_device++)
        job_run(&(struct job){&both_nics, 2, .body = bare_use_callers_slots,
                              .argument = &(struct bare_trial){"verbs", on_device}});
}

static bool inspect_rails(struct rank *rank)
{
    struct bare bare;
    REQUIRE(rank, bare_open(rank, (struct tutti_slots){0}, &bare));
    const struct tutti_verbs_queue *queue = (struct tutti_verbs_queue *)bare.connection;
    struct ibv_qp *pair = queue->rails[0].pair;
    struct ibv_qp_attr state;
    REQUIRE(rank, ibv_query_qp(pair, &state, IBV_QP_AV | IBV_QP_PKEY_INDEX,
                               &(struct ibv_qp_init_attr){0}) == 0);
    REQUIRE(rank, state.ah_attr.grh.traffic_class == 104 && state.ah_attr.grh.sgid_index == 1);
    REQUIRE(rank, state.pkey_index == 9);
    REQUIRE(rank, queue->rail_count == 2 && queue->rails[0].inline_bytes > 0);
    tutti_network_destroy(bare.network);
    return true;
}

static void test_connections_stripe_and_take_nccls_settings(void **state)
{
    (void)state;
    job_run(&(struct job){&both_nics, 2,
                          .settings =
                              SETTINGS("TUTTI_SHM_DISABLE=1", "NCCL_IB_TC=104", "NCCL_IB_PKEY=9"),
                          .body = inspect_rails});
}

static bool write_with_a_wrong_key(struct rank *rank)
{
    struct bare bare;
    struct tutti_frame frame;
    REQUIRE(rank, bare_open(rank, (struct tutti_slots){0}, &bare));
    if (rank->number == 1) {
        ((struct tutti_verbs_queue *)bare.connection)->remote.header_keys[0] ^= 0x5500;
        REQUIRE(rank, !bare_send(&bare, 64, 1));
    } else {
        REQUIRE(rank, !bare_peek(&bare, 0, &frame));
    }
    tutti_network_destroy(bare.network);
    const char *message = bare.error.message;
    /* Both ends may see it, and the first to report wins. */
    bool named = strstr(message, "RDMA with rank 0 failed on rxe1 port 1 of rank 1: ") ||
                 strstr(message, "RDMA with rank 1 failed on rxe0 port 1 of rank 0: ");
    return (named && strcasestr(message, "error")) || rank_fail(rank, "%s", message);
}

static void test_a_failed_completion_is_named(void **state)
{
    (void)state;
    job_run(&(struct job){&across, 2, .settings = SETTINGS("TUTTI_TRANSPORT=verbs"),
                          .body = write_with_a_wrong_key});
}

static bool expect_transport(struct rank *rank)
{
    const char *const *expected = rank->job->argument;
    REQUIRE(rank, trial_run(rank, &allreduce));
    return strcmp(tutti_comm_last_call(rank->comm)->transport, expected[rank->number]) == 0 ||
           rank_fail(rank, "it used %s", tutti_comm_last_call(rank->comm)->transport);
}

static const char *three_kinds_of_host(int rank)
{
    return rank == 2 ? "TUTTI_SHM_DISABLE=1" : rank == 1 ? "NCCL_IB_HCA=mlx5" : NULL;
}

static void test_each_pair_takes_its_best_transport(void **state)
{
    (void)state;
    job_run(&(struct job){&(struct platform){.setting_of = three_kinds_of_host}, 3,
                          .settings = SETTINGS("TUTTI_ALGORITHM=ring"), .body = expect_transport,
                          .argument = (const char *[]){"shm+verbs", "shm+tcp", "verbs+tcp"}});
}

static bool lack_a_nic(struct rank *rank)
{
    enum tutti_result result = rank_connect(rank, rank->number ? "NCCL_IB_HCA=mlx5" : NULL);
    REQUIRE_RESULT(rank, result, rank->number ? TUTTI_ERROR_UNSUPPORTED : TUTTI_ERROR_PEER,
                   "rxe0 port 1 is left out by TUTTI_IB_HCA or NCCL_IB_HCA");
    REQUIRE(rank, rank->number || strstr(tutti_last_error(), "rank 1"));
    return true;
}

static void test_a_rank_without_the_required_nics_is_named(void **state)
{
    (void)state;
    job_run(&(struct job){&both_nics, 2, .settings = SETTINGS("TUTTI_TRANSPORT=verbs"),
                          .body = lack_a_nic, .unconnected = true});
}

/* Root may lock any amount. */
static bool lock_too_little(struct rank *rank)
{
    REQUIRE(rank, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){65536, 65536}) == 0);
    REQUIRE(rank, setresuid(65534, 65534, 65534) == 0);
    REQUIRE(rank, expect_transport(rank));
    return strstr(rank->log, "ulimit -l") || rank_fail(rank, "it logged %s", rank->log);
}

static void test_too_little_locked_memory_falls_back_with_a_warning(void **state)
{
    (void)state;
    job_run(&(struct job){&across, 2, .settings = SETTINGS("TUTTI_SHM_DISABLE=1"),
                          .body = lock_too_little, .argument = (const char *[]){"tcp", "tcp"}});
}

static void test_a_death_is_seen(void **state)
{
    (void)state;
    struct drill drill = {
        3, 1, "verbs", 30, drill_mixed_calls, .signal = SIGKILL, .delay_us = 1500000};
    drill_assert_blame(&drill, drill_run(&drill), TUTTI_SUCCESS, "");
}

static bool ask_for_gpudirect(struct rank *rank)
{
    static char memory[4096];
    struct bare bare;
    struct tutti_connection_request request = {.connector.peer = !rank->number,
                                               .slots = {memory, .on_device = true},
                                               .near = "ffff:00:00.0"};
    REQUIRE(rank, bare_open(rank, (struct tutti_slots){0}, &bare));
    bool reached = tutti_network_reaches_device(bare.network, &request, sizeof memory);
    tutti_network_destroy(bare.network);
    REQUIRE(rank, reached == (rank->number == 1));
    return true;
}

static const char *any_distance_on_rank_1(int rank)
{
    return rank ? "NCCL_NET_GDR_LEVEL=SYS" : "NCCL_IB_PCI_RELAXED_ORDERING=0";
}

static void test_gpudirect_stops_at_the_level(void **state)
{
    (void)state;
    job_run(&(struct job){&(struct platform){.setting_of = any_distance_on_rank_1}, 2,
                          .settings = SETTINGS("TUTTI_TRANSPORT=verbs"),
                          .body = ask_for_gpudirect});
}

struct cabling {
    const char *nics[2]; /* by rank */
    const char *used;    /* rank 0's only rail */
    bool tries_in_vain;
};

static bool use_one_cable(struct rank *rank)
{
    const struct cabling *cabling = rank->job->argument;
    struct bare bare;
    struct tutti_frame frame;
    REQUIRE_SUCCESS(rank, rank_connect(rank, cabling->nics[rank->number]));
    REQUIRE(rank, bare_open(rank, (struct tutti_slots){0}, &bare));
    const struct tutti_verbs_queue *queue = (struct tutti_verbs_queue *)bare.connection;
    REQUIRE(rank, queue->rail_count == 1);
    if (rank->number == 1) {
        REQUIRE(rank, bare_send(&bare, BARE_FRAME_BYTES, 7));
    } else {
        REQUIRE(rank, bare_peek(&bare, 0, &frame) && ((char *)frame.data)[frame.bytes - 1] == 7);
        REQUIRE(rank, strcmp(queue->rails[0].nic->name, cabling->used) == 0);
        REQUIRE(rank, !!strstr(rank->log, "does not reach") == cabling->tries_in_vain);
    }
    tutti_network_destroy(bare.network);
    return true;
}

/* Cables join rxe0 to rxe1, rxe2 to rxe3 and rxe4 to rxe5. Only the last has its own subnet. This
 * comes after the tests that use all the devices. */
static void test_a_connection_takes_the_cables_that_join_its_ends(void **state)
{
    (void)state;
    struct cabling cablings[] = {
        {{"NCCL_IB_HCA=rxe0,rxe4", "NCCL_IB_HCA=rxe5"}, "rxe4", false},
        {{"NCCL_IB_HCA=rxe0,rxe2", "NCCL_IB_HCA=rxe3"}, "rxe2", true},
        {{"NCCL_IB_HCA=rxe0,rxe2", "NCCL_IB_HCA=rxe0,rxe1"}, "rxe0", true},
    };
    assert_int_equal(
        system("set -e; ip link add type veth; ip link add type veth;"
               "for i in 2 3 4 5; do"
               "  ip address add 10.77.$((i / 4)).$((i + 1))/24 dev veth$i;"
               "  ip link set veth$i mtu 9000 up; done;"
               "for i in 2 3 4 5; do rdma link add rxe$i type rxe netdev veth$i; done"),
        0);
    for (size_t i = 0; i < TUTTI_LENGTH(cablings); i++)
        job_run(&(struct job){
            &both_nics, 2,
            .settings = SETTINGS("TUTTI_TRANSPORT=verbs", "TUTTI_LOG=info", "NCCL_IB_TIMEOUT=16"),
            .body = use_one_cable, .argument = &cablings[i], .unconnected = true});
}

static bool go_on_without_a_cable(struct rank *rank)
{
    struct tutti_failure failure = {.struct_size = sizeof failure};
    struct tutti_comm *rest;
    const struct trial broadcast = {TUTTI_BROADCAST, 50000, TUTTI_INT32, .root = 0};
    REQUIRE_SUCCESS(
        rank, rank_connect(rank, rank->number ? "NCCL_IB_HCA=rxe1,rxe5" : "NCCL_IB_HCA=rxe0,rxe4"));
    REQUIRE(rank, trial_run(rank, &broadcast));
    /* Only the end that merely loses its carrier may send, or Soft-RoCE would fail at once. */
    if (rank->number == 0)
        REQUIRE(rank, system("sleep 0.5; ip link set veth5 down") == 0);
    while (trial_run(rank, &broadcast))
        continue;
    REQUIRE(rank, strstr(rank->failure, "TUTTI_LINK_TIMEOUT"));
    rank->failure[0] = '\0';
    REQUIRE_SUCCESS(rank, tutti_comm_failure(rank->comm, &failure));
    REQUIRE(rank, failure.kind == TUTTI_FAULT_LINK &&
                      !strcmp(failure.device, failure.rank ? "rxe5" : "rxe4"));
    REQUIRE_SUCCESS(rank, tutti_comm_shrink(rank->comm, NULL, 0, &rest));
    tutti_comm_destroy(rank->comm);
    rank->comm = rest;
    return trial_run(rank, &allreduce);
}

static void test_a_job_goes_on_with_its_other_ports(void **state)
{
    (void)state;
    job_run(&(struct job){&both_nics, 2, .settings = SETTINGS("TUTTI_TRANSPORT=verbs"),
                          .body = go_on_without_a_cable, .unconnected = true});
}

static bool cut_the_wire(struct rank *rank)
{
    REQUIRE(rank, trial_run(rank, &allreduce));
    if (rank->number == 1)
        REQUIRE(rank, system("ip link set veth1 down") == 0);
    while (trial_run(rank, &allreduce))
        continue;
    REQUIRE(rank, strstr(rank->failure, "RDMA with rank") && strstr(rank->failure, "port 1"));
    rank->failure[0] = '\0';
    return true;
}

/* The last, since it leaves the guest without its wire. */
static void test_a_link_that_goes_down_is_named(void **state)
{
    (void)state;
    job_run(&(struct job){&across, 2,
                          .settings = SETTINGS("TUTTI_TRANSPORT=verbs", "NCCL_IB_TIMEOUT=16"),
                          .body = cut_the_wire});
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_frames_in_the_callers_memory),
        cmocka_unit_test(test_connections_stripe_and_take_nccls_settings),
        cmocka_unit_test(test_a_failed_completion_is_named),
        cmocka_unit_test(test_each_pair_takes_its_best_transport),
        cmocka_unit_test(test_a_rank_without_the_required_nics_is_named),
        cmocka_unit_test(test_too_little_locked_memory_falls_back_with_a_warning),
        cmocka_unit_test(test_a_death_is_seen),
        cmocka_unit_test(test_gpudirect_stops_at_the_level),
        cmocka_unit_test(test_a_connection_takes_the_cables_that_join_its_ends),
        cmocka_unit_test(test_a_job_goes_on_with_its_other_ports),
        cmocka_unit_test(test_a_link_that_goes_down_is_named),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
