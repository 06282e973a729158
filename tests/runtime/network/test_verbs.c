/* Choosing ports and GIDs from recorded attributes; and with the argument "softroce", in the guest
 * of tools/softroce-run, what only real devices can show. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ir/support/array.h"
#include "runtime/transport/verbs/queue.h"
#include "tests/runtime/network/bare.h"
#include "tests/runtime/network/drill.h"

static struct ibv_gid_entry gid(uint32_t index, enum ibv_gid_type type, const char *address)
{
    struct ibv_gid_entry entry = {.gid_index = index, .gid_type = type};
    assert_int_equal(inet_pton(AF_INET6, address, entry.gid.raw), 1);
    return entry;
}

/* The index chosen among the first `count`, or TUTTI_NONE with the reason in test_error. */
static int choose(struct tutti_nic nic, size_t count, const char *const *overrides)
{
    const struct ibv_gid_entry table[] = {
        gid(0, IBV_GID_TYPE_ROCE_V1, "fe80::1"),
        gid(1, IBV_GID_TYPE_ROCE_V2, "fe80::1"),
        gid(2, IBV_GID_TYPE_ROCE_V1, "::ffff:10.0.0.1"),
        gid(3, IBV_GID_TYPE_ROCE_V2, "::ffff:10.0.0.1"),
        gid(6, IBV_GID_TYPE_ROCE_V2, "fd00::1"),
        gid(7, IBV_GID_TYPE_ROCE_V2, "::ffff:169.254.0.1"),
    };
    struct tutti_settings settings;
    assert_ok(tutti_settings_read(overrides, &settings, &test_error));
    enum tutti_status status = tutti_nic_assess(&nic, table, count, &settings, &test_error);
    tutti_settings_release(&settings);
    return status == TUTTI_OK ? (int)nic.gid.gid_index : TUTTI_NONE;
}

static void test_the_active_port_and_a_routable_gid(void **state)
{
    (void)state;
    struct tutti_nic nic = {
        "irdma0", 1,
        .attributes = {IBV_PORT_DOWN, .lid = 1, .link_layer = IBV_LINK_LAYER_ETHERNET}};
    assert_int_equal(choose(nic, 6, NULL), TUTTI_NONE);
    assert_string_equal(test_error.message, "irdma0 port 1 is not active");
    nic.port = 2;
    nic.attributes.state = IBV_PORT_ACTIVE;
    assert_int_equal(choose(nic, 6, NULL), 3);
    assert_int_equal(choose(nic, 2, NULL), 1);
    assert_int_equal(choose(nic, 6, SETTINGS("NCCL_SOCKET_FAMILY=AF_INET6")), 6);
    assert_int_equal(choose(nic, 6, SETTINGS("NCCL_IB_GID_INDEX=0")), 0);
    assert_int_equal(choose(nic, 6, SETTINGS("NCCL_IB_GID_INDEX=0", "TUTTI_IB_GID_INDEX=2")), 2);
    assert_int_equal(choose(nic, 6, SETTINGS("NCCL_IB_GID_INDEX=5")), TUTTI_NONE);
    assert_non_null(strstr(test_error.message, "no GID at index 5"));
    assert_int_equal(choose(nic, 6, SETTINGS("NCCL_IB_HCA=irdma0:1")), TUTTI_NONE);
    nic.attributes.link_layer = IBV_LINK_LAYER_INFINIBAND;
    assert_int_equal(choose(nic, 6, NULL), 0);
    assert_int_equal(choose(nic, 1, SETTINGS("NCCL_IB_GID_INDEX=3")), 0);
}

static void test_the_nic_that_the_algorithm_names(void **state)
{
    (void)state;
    struct tutti_nics nics = {.count = 8};
    for (int i = 0; i < nics.count; i++)
        memcpy(nics.nics[i].name, (char[]){'n', '0' + i}, 2);
    struct tutti_topology topology = {.nodes = &(struct tutti_node){.device = "n5"}};
    struct tutti_channel_request request = {.port.source_nic = TUTTI_NONE, .topology = &topology};
    int chosen[TUTTI_MAX_RAILS];
    assert_int_equal(tutti_nics_choose(&nics, &request, 0, chosen), 1);
    assert_int_equal(chosen[0], 5);
    request.port.outgoing = true;
    assert_int_equal(tutti_nics_choose(&nics, &request, 3, chosen), 4);
    assert_memory_equal(chosen, ((int[]){4, 5, 6, 7}), sizeof chosen);
}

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
    const struct tutti_queue *queue = (struct tutti_queue *)bare.channel;
    struct ibv_qp *pair = queue->rails[0].pair;
    struct ibv_qp_attr state;
    REQUIRE(rank, ibv_query_qp(pair, &state, IBV_QP_AV, &(struct ibv_qp_init_attr){0}) == 0);
    REQUIRE(rank, state.ah_attr.grh.traffic_class == 104 && state.ah_attr.grh.sgid_index == 1);
    REQUIRE(rank, queue->rail_count == 2 && queue->rails[0].inline_bytes > 0);
    tutti_network_destroy(bare.network);
    return true;
}

static void test_channels_stripe_and_take_nccls_traffic_class(void **state)
{
    (void)state;
    job_run(&(struct job){&both_nics, 2,
                          .settings = SETTINGS("TUTTI_SHM_DISABLE=1", "NCCL_IB_TC=104"),
                          .body = inspect_rails});
}

static bool write_with_a_wrong_key(struct rank *rank)
{
    struct bare bare;
    struct tutti_frame frame;
    REQUIRE(rank, bare_open(rank, (struct tutti_slots){0}, &bare));
    if (rank->number == 1) {
        ((struct tutti_queue *)bare.channel)->remote.header_keys[0] ^= 0x5500;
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
    REQUIRE(rank, strstr(rank->log, "ulimit -l"));
    return true;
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
    const struct CMUnitTest recorded[] = {
        cmocka_unit_test(test_the_active_port_and_a_routable_gid),
        cmocka_unit_test(test_the_nic_that_the_algorithm_names),
    };
    const struct CMUnitTest real[] = {
        cmocka_unit_test(test_frames_in_the_callers_memory),
        cmocka_unit_test(test_channels_stripe_and_take_nccls_traffic_class),
        cmocka_unit_test(test_a_failed_completion_is_named),
        cmocka_unit_test(test_each_pair_takes_its_best_transport),
        cmocka_unit_test(test_a_rank_without_the_required_nics_is_named),
        cmocka_unit_test(test_too_little_locked_memory_falls_back_with_a_warning),
        cmocka_unit_test(test_a_death_is_seen),
        cmocka_unit_test(test_a_link_that_goes_down_is_named),
    };
    if (argc == 2 && strcmp(argv[1], "softroce") == 0)
        return cmocka_run_group_tests(real, NULL, NULL);
    return cmocka_run_group_tests(recorded, NULL, NULL);
}
