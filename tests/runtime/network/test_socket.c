/* Tokens, addresses, interfaces, launchers' variables, and listeners with unknown clients. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/bootstrap/launcher.h"
#include "runtime/socket/interface.h"
#include "runtime/socket/listener.h"
#include "runtime/transport/tcp/map.h"
#include "support/array.h"
#include "support/clock.h"
#include "tests/common/fixtures.h"

static void test_signatures_are_siphash(void **state)
{
    (void)state;
    uint8_t counting[16];
    for (size_t i = 0; i < sizeof counting; i++)
        counting[i] = i;
    struct tutti_token key;
    memcpy(&key, counting, sizeof key);
    struct tutti_token empty = tutti_token_sign(&key, counting, 0);
    assert_memory_equal(&empty, "\xa3\x81\x7f\x04\xba\x25\xa8\xe6\x6d\xf6\x72\x14\xc7\x55\x02\x93",
                        16);
    struct tutti_token longer = tutti_token_sign(&key, counting, 15);
    assert_memory_equal(&longer, "\x54\x93\xe9\x99\x33\xb0\xa8\x11\x7e\x08\xec\x0f\x97\xcf\xc3\xd9",
                        16);
}

static void test_lists_follow_nccl(void **state)
{
    (void)state;
    static const struct {
        const char *list, *name;
        int port;
        bool selected;
    } cases[] = {
        {NULL, "eth0", 0, true},
        {"eth", "eth10", 0, true},
        {"ib,eth1", "eth10", 0, true},
        {"=eth1", "eth10", 0, false},
        {"=eth0,eth1", "eth1", 0, true},
        {"^docker,lo", "docker0", 0, false},
        {"^docker,lo", "eth0", 0, true},
        {"^=mlx5_1", "mlx5_10", 1, true},
        {"mlx5_0:2", "mlx5_0", 1, false},
        {"mlx5_0:1,mlx5_1:2", "mlx5_1", 2, true},
        {"mlx5_0:,x", "mlx5_0", 1, true},
        {"mlx5_0::0:1", "mlx5_0", 2, true},
        {"eth0:1", "eth0", TUTTI_ANY_PORT, true},
        {",,", "eth0", 0, false},
        {"ethernet", "eth", 0, false},
    };
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++)
        if (tutti_name_selected(cases[i].list, cases[i].name, cases[i].port) != cases[i].selected)
            fail_msg("%s against %s", cases[i].name, cases[i].list);
}

static void test_addresses_come_from_the_settings(void **state)
{
    (void)state;
    struct tutti_address address;
    struct tutti_settings settings = {.socket_ifname = "=lo"};
    assert_ok(tutti_interface_choose(&settings, NULL, &address, &test_error));
    assert_string_equal(tutti_address_format(&address).text, "127.0.0.1");
    settings.socket_address = "[fd00::7]";
    assert_ok(tutti_interface_choose(&settings, NULL, &address, &test_error));
    address.port = 80;
    assert_string_equal(tutti_address_format(&address).text, "[fd00::7]:80");
    settings.socket_address = "0.0.0.0";
    assert_refused(tutti_interface_choose(&settings, NULL, &address, &test_error), TUTTI_ERR_INPUT,
                   "TUTTI_SOCKET_ADDRESS");
    settings = (struct tutti_settings){.socket_ifname = "nonesuch"};
    assert_refused(tutti_interface_choose(&settings, NULL, &address, &test_error), TUTTI_ERR_INPUT,
                   "'nonesuch' matches no interface");
}

static void test_slurm_host_lists(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a", "a"},
        {"gpu-7,b", "gpu-7"},
        {"node[03-05,7],x", "node03"},
        {"r[1,2]n[04-9]-ib", "r1n04-ib"},
        {"", NULL},
        {"n[", NULL},
        {"n[1-2", NULL},
        {"n[]", NULL},
        {"a-name-of-far-too-many-letters", NULL},
    };
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++) {
        char host[16];
        assert_int_equal(tutti_slurm_first_host(cases[i][0], host, sizeof host), !!cases[i][1]);
        if (cases[i][1])
            assert_string_equal(host, cases[i][1]);
    }
}

/* With just these variables, separated by spaces. */
static enum tutti_status launch_with(const char *variables, struct tutti_launcher_job *job)
{
    static char words[512];
    clearenv();
    snprintf(words, sizeof words, "%s", variables);
    for (char *rest = words, *word; (word = strsep(&rest, " ")) && *word;)
        putenv(word);
    enum tutti_status status =
        tutti_launcher_read_job(&(struct tutti_settings){0}, job, &test_error);
    clearenv();
    return status;
}

static void test_launchers_are_read_innermost_first(void **state)
{
    (void)state;
#define SRUN "SLURM_PROCID=2 SLURM_NTASKS=3 SLURM_STEP_NODELIST=n[08-10] SLURM_JOB_ID=77 "
    struct tutti_launcher_job job, other;
    assert_ok(launch_with(SRUN "SLURM_STEP_ID=0", &job));
    assert_true(job.rank == 2 && job.size == 3);
    assert_string_equal(job.host, "n08");
    assert_ok(launch_with(SRUN "SLURM_STEP_ID=1", &other));
    assert_false(tutti_token_equal(&job.identity, &other.identity));

    assert_ok(launch_with(SRUN "RANK=9 WORLD_SIZE=24 MASTER_ADDR=head MASTER_PORT=29500 "
                               "TORCHELASTIC_USE_AGENT_STORE=True",
                          &job));
    assert_true(job.rank == 9 && job.size == 24 && job.port == 29500 && job.port_taken);
    assert_string_equal(job.host, "head");

    assert_ok(launch_with(SRUN "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 "
                               "OMPI_MCA_orte_hnp_uri=1.0;tcp://10.0.0.1,172.17.0.1:400",
                          &job));
    assert_true(job.rank == 5 && job.size == 6);
    assert_string_equal(job.host, "10.0.0.1");

    /* Open MPI 5's daemons run in a step that leaves out mpirun's own host. */
    assert_ok(launch_with(SRUN "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6", &job));
    assert_string_equal(job.host, "");
    assert_true(job.exchange == tutti_pmix_broadcast);
    assert_ok(launch_with("RANK=1 WORLD_SIZE=4 PMI_RANK=1 PMI_SIZE=4", &job));
    assert_true(job.exchange == tutti_hydra_broadcast);
}

static void test_only_a_job_that_is_told_apart_counts_as_on_one_host(void **state)
{
    (void)state;
#define TORCHRUN "RANK=0 WORLD_SIZE=2 MASTER_ADDR=head LOCAL_WORLD_SIZE="
    static const struct {
        const char *variables;
        bool on_one_host;
    } cases[] = {
        {TORCHRUN "2 MASTER_PORT=1", true},
        {TORCHRUN "2 TORCHELASTIC_RUN_ID=a", true},
        {TORCHRUN "2", false},
        {TORCHRUN "1 MASTER_PORT=1", false},
        {"PMI_RANK=1 PMI_SIZE=4 MPI_LOCALNRANKS=4 SLURM_JOB_ID=7", false},
        {"PMI_RANK=1 PMI_SIZE=4 SLURM_JOB_ID=7 SLURM_STEP_NUM_NODES=1", true},
        {SRUN "SLURM_STEP_NUM_NODES=1", true},
        {SRUN "SLURM_STEP_NUM_NODES=1 MASTER_ADDR=head", false},
        {SRUN "SLURM_STEP_NUM_NODES=3", false},
    };
    struct tutti_launcher_job job;
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++) {
        assert_ok(launch_with(cases[i].variables, &job));
        if (job.on_one_host != cases[i].on_one_host)
            fail_msg("%s", cases[i].variables);
    }
}

static void test_bad_launcher_variables_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "no launcher found"},
        {"RANK=0", "only one of RANK and WORLD_SIZE"},
        {"RANK=2 WORLD_SIZE=2", "RANK=2: expected a whole number from 0 to 1"},
        {"RANK=-1 WORLD_SIZE=2", "RANK=-1"},
        {"RANK=0 WORLD_SIZE=99999999999999999999", "WORLD_SIZE="},
        {"RANK=0 WORLD_SIZE=2 MASTER_ADDR=a MASTER_PORT=65536", "MASTER_PORT=65536"},
        {"SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_NODELIST=n[", "SLURM_NODELIST=n["},
    };
    struct tutti_launcher_job job;
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++)
        assert_refused(launch_with(cases[i][0], &job), TUTTI_ERR_INPUT, cases[i][1]);
}

static const struct tutti_address *mapped(const struct tutti_socket_map *map, int rank,
                                          const char *node, const char *nic)
{
    return tutti_socket_map_find(map, (struct tutti_socket_map_key){rank, node, nic});
}

static enum tutti_status read_map(const char *addresses, struct tutti_socket_map *map)
{
    char text[512];
    int length = snprintf(text, sizeof text,
                          "{\"format\": \"tutti-socket-map\", \"version\": 1, \"addresses\": [%s]}",
                          addresses);
    *map = (struct tutti_socket_map){0};
    return tutti_socket_map_read(test_file("map", text, length), map, &test_error);
}

static void test_a_map_falls_back_on_the_node(void **state)
{
    (void)state;
    struct tutti_socket_map map;
    assert_ok(read_map("{\"address\": \"127.1.0.1\", \"rank\": 0},"
                       "{\"address\": \"127.1.0.2\", \"rank\": 0, \"nic\": \"nic 1\"},"
                       "{\"address\": \"::1\", \"node\": \"rank 1\"}",
                       &map));
    assert_int_equal(mapped(&map, 0, NULL, "nic 1")->bytes[3], 2);
    assert_int_equal(mapped(&map, 0, NULL, "nic 2")->bytes[3], 1);
    assert_int_equal(mapped(&map, 0, "rank 1", NULL)->family, AF_INET6);
    assert_null(mapped(&map, 1, NULL, NULL));
    tutti_socket_map_release(&map);
    assert_refused(read_map("{\"address\": \"127.1.0.1\"}", &map), TUTTI_ERR_INPUT,
                   "addresses[0]: an address needs either");
    tutti_socket_map_release(&map);
    assert_refused(read_map("{\"address\": \"nowhere\", \"rank\": 0}", &map), TUTTI_ERR_INPUT,
                   "not an IP address");
    tutti_socket_map_release(&map);
}

/* Runs both ends until the caller's is over, and gives the rank admitted or TUTTI_NONE. */
static int call_at(struct tutti_listener *listener, const struct tutti_token *token, int *failure)
{
    struct tutti_handshake call;
    struct tutti_hello hello = {.endpoint = 7};
    assert_true(tutti_handshake_dial(&call, NULL, listener->addresses.at, &hello));
    int fd = -1;
    enum tutti_io io = TUTTI_IO_AGAIN;
    for (hello.endpoint = TUTTI_NONE; io == TUTTI_IO_AGAIN;) {
        poll((struct pollfd[]){{listener->events, POLLIN, 0}, {call.fd, POLLIN, 0}}, 2, -1);
        assert_int_not_equal(tutti_listener_accept(listener, &fd, &hello), TUTTI_IO_BROKEN);
        io = tutti_handshake_advance(&call, token);
    }
    *failure = io == TUTTI_IO_DONE ? 0 : errno;
    tutti_socket_close(&fd);
    tutti_socket_close(&call.fd);
    return hello.endpoint;
}

static void test_a_listener_admits_only_the_token(void **state)
{
    (void)state;
    struct tutti_token token = tutti_token_from_text("ours"),
                       other = tutti_token_from_text("theirs");
    struct tutti_address loopback = tutti_address_loopback();
    struct tutti_handshake handshakes[4];
    struct tutti_listener listener;
    assert_ok(tutti_listener_open(&listener, &loopback, &token, handshakes,
                                  TUTTI_LENGTH(handshakes), &test_error));

    /* More than the listener has room for: silent, or with too little or too much to say. */
    int strangers[12], failure;
    char garbage[300];
    memset(garbage, 0xff, sizeof garbage);
    for (size_t i = 0; i < TUTTI_LENGTH(strangers); i++) {
        strangers[i] = tutti_socket_connect(NULL, listener.addresses.at);
        tutti_socket_write_by(strangers[i], garbage, i % 3 * (i % 2 ? 150 : 9), TUTTI_NEVER);
    }
    assert_int_equal(call_at(&listener, &other, &failure), TUTTI_NONE);
    assert_int_equal(failure, EKEYREJECTED);
    assert_int_equal(call_at(&listener, &token, &failure), 7);
    assert_int_equal(failure, 0);
    for (size_t i = 0; i < TUTTI_LENGTH(strangers); i++)
        tutti_socket_close(&strangers[i]);
    tutti_listener_close(&listener);
}

static void test_a_local_socket_is_for_one_user(void **state)
{
    (void)state;
    struct tutti_token name;
    struct tutti_address address = {.family = AF_UNIX};
    struct sockaddr_storage native;
    assert_ok(tutti_token_random(&name, &test_error));
    memcpy(address.bytes, &name, sizeof name);
    int listener = tutti_socket_listen(&address), own = tutti_socket_connect(NULL, &address);
    int accepted = tutti_socket_accept(listener);
    assert_true(own >= 0 && accepted >= 0);
    tutti_socket_close(&own);
    tutti_socket_close(&accepted);
    if (geteuid() != 0 || seteuid(65534) != 0)
        skip();
    int refused = tutti_socket_connect(NULL, &address), reason = errno;
    int other = socket(AF_UNIX, SOCK_STREAM, 0);
    int connected =
        connect(other, (struct sockaddr *)&native, tutti_address_to_native(&address, &native));
    assert_int_equal(seteuid(0), 0);
    assert_true(refused < 0 && reason == EACCES && connected == 0);
    for (int caller = 0; caller < 2; caller++)
        assert_true(tutti_socket_accept(listener) < 0 && errno == EACCES);
    tutti_socket_close(&other);
    tutti_socket_close(&listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_signatures_are_siphash),
        cmocka_unit_test(test_lists_follow_nccl),
        cmocka_unit_test(test_addresses_come_from_the_settings),
        cmocka_unit_test(test_slurm_host_lists),
        cmocka_unit_test(test_a_map_falls_back_on_the_node),
        cmocka_unit_test(test_a_listener_admits_only_the_token),
        cmocka_unit_test(test_launchers_are_read_innermost_first),
        cmocka_unit_test(test_only_a_job_that_is_told_apart_counts_as_on_one_host),
        cmocka_unit_test(test_a_local_socket_is_for_one_user),
        cmocka_unit_test(test_bad_launcher_variables_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
