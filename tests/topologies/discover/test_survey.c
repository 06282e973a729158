/* Joining reports: the networks that probes show, InfiniBand's subnets, and large jobs. */
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "tests/common/fixtures.h"
#include "topologies/discover/survey.h"

static struct tutti_survey survey;

/* A rank on each host. Its NIC i is in the subnet 10.i.0.0/16, and has a LID of its own. */
static void begin(int hosts, int nics, enum tutti_found_kind kind)
{
    tutti_survey_clear(&survey);
    assert_ok(tutti_survey_begin(&survey, hosts, false, &test_error));
    survey.devices = tutti_array_create((size_t)hosts * nics, sizeof *survey.devices);
    for (int host = 0; host < hosts; host++)
        assert_ok(tutti_survey_add_rank(&survey, host, host, "node", nics, &test_error));
    for (int i = 0; i < hosts * nics; i++) {
        char name[16];
        snprintf(name, sizeof name, "port%d", i % nics);
        tutti_found_device_init(&survey.devices[i], kind, name);
        survey.devices[i].nic = (struct tutti_found_nic){
            .mbit_per_s = 100000,
            .interface = kind != TUTTI_FOUND_INFINIBAND,
            .lid = i + 1,
            .prefix_bits = 16,
            .address = {10, i % nics, i / nics >> 8, i / nics & 255},
        };
    }
    assert_ok(tutti_survey_read(&survey, &test_error));
}

typedef bool cabling(int a, int b);

/* Probes as the runtime does. Returns whether the networks had to be assumed. */
static bool probe(cabling *reaches, int *most_targets)
{
    int nics = survey.nic_count, count = 0;
    struct tutti_arrival *arrivals = tutti_array_create((size_t)nics * 64, sizeof *arrivals);
    bool *targets = tutti_array_create(nics, sizeof *targets), is_assumed;
    *most_targets = 0;
    for (int from = 0; from < nics && reaches; from++) {
        tutti_survey_choose_targets(&survey, from, targets);
        for (int to = 0, chosen = 0; to < nics; to++) {
            chosen += targets[to];
            *most_targets = TUTTI_MAX(*most_targets, chosen);
            assert_in_range(chosen, 0, 63);
            if (targets[to] && reaches(from, to))
                arrivals[count++] = (struct tutti_arrival){from, to};
        }
    }
    assert_ok(tutti_survey_find_networks(&survey, arrivals, count, &is_assumed, &test_error));
    free(arrivals);
    free(targets);
    return is_assumed;
}

/* A letter for each NIC's network, in the order of first use, and "-" for none. */
static void expect_networks(cabling *reaches, bool is_assumed, const char *expected)
{
    char found[64] = "", letters[64] = "", next = 'a';
    int most;
    assert_int_equal(probe(reaches, &most), is_assumed);
    for (int nic = 0; nic < survey.nic_count; nic++) {
        int network = survey.nics[nic].network;
        if (network != TUTTI_NONE && !letters[network])
            letters[network] = next++;
        found[nic] = (char)(network == TUTTI_NONE ? '-' : letters[network]);
    }
    assert_string_equal(found, expected);
}

static bool always(int a, int b)
{
    return a != b;
}

static bool two_rails(int a, int b)
{
    return a % 2 == b % 2;
}

static bool rail_one_way(int a, int b)
{
    return two_rails(a, b) && a != 3;
}

static bool all_but_one_pair(int a, int b)
{
    return two_rails(a, b) && a * b != 3 * 5;
}

static void test_a_network_has_only_nics_that_all_reach_each_other(void **state)
{
    (void)state;
    static const struct {
        cabling *reaches;
        const char *networks;
    } cases[] = {{always, "aaaaaa"},
                 {two_rails, "ababab"},
                 {rail_one_way, "aba-ab"},
                 {all_but_one_pair, "ababa-"}};
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++) {
        begin(3, 2, TUTTI_FOUND_INTERFACE);
        expect_networks(cases[i].reaches, false, cases[i].networks);
    }
}

static void test_probes_that_are_all_lost_leave_what_is_used_without_them(void **state)
{
    (void)state;
    begin(3, 2, TUTTI_FOUND_INTERFACE);
    expect_networks(NULL, true, "a-a-a-");
    begin(3, 2, TUTTI_FOUND_ROCE);
    expect_networks(NULL, true, "aaaaaa");
}

static void test_a_slow_network_is_used_only_when_it_is_needed(void **state)
{
    (void)state;
    for (int damaged = 0; damaged < 2; damaged++) {
        begin(3, 2, TUTTI_FOUND_INTERFACE);
        for (int nic = 0; nic < 6; nic += 2)
            survey.devices[nic].nic.mbit_per_s = 25000;
        expect_networks(damaged ? rail_one_way : two_rails, false, damaged ? "aba-ab" : "-a-a-a");
    }
}

static void test_infiniband_subnets_are_told_apart_by_their_managers_or_lids(void **state)
{
    (void)state;
    begin(2, 2, TUTTI_FOUND_INFINIBAND);
    assert_false(tutti_survey_needs_probes(&survey));
    expect_networks(NULL, false, "aaaa");
    begin(2, 2, TUTTI_FOUND_INFINIBAND);
    survey.devices[1].nic.fabric = survey.devices[2].nic.fabric = 7;
    expect_networks(NULL, false, "abba");
    begin(2, 2, TUTTI_FOUND_INFINIBAND);
    survey.devices[1].nic.lid = 1;
    expect_networks(NULL, false, "abab");
}

static bool eight_rails_less_a_nic(int a, int b)
{
    return a % 8 == b % 8 && a != 100 && b != 100;
}

static void test_a_large_job_finds_its_rails_from_a_sample(void **state)
{
    (void)state;
    enum { HOSTS = 128 };
    int most, ranks[HOSTS];
    begin(HOSTS, 8, TUTTI_FOUND_ROCE);
    assert_false(probe(eight_rails_less_a_nic, &most));
    assert_int_equal(most, 32);
    for (int rank = 0; rank < HOSTS; rank++)
        ranks[rank] = HOSTS - 1 - rank;
    struct tutti_topology *topology;
    assert_ok(tutti_survey_topology(&survey, ranks, HOSTS, &topology, &test_error));
    assert_string_equal(tutti_topology_rank(topology, 0)->name, "node~127/rank0");
    for (int rail = 0; rail < 8; rail++) {
        char name[16];
        snprintf(name, sizeof name, "net%d", rail);
        int node = tutti_topology_find_node(topology, name);
        assert_int_equal(topology->out_start[node + 1] - topology->out_start[node],
                         HOSTS - (rail == 100 % 8));
    }
    assert_int_equal(tutti_topology_find_node(topology, "net8"), TUTTI_NONE);
    tutti_topology_release(topology);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_network_has_only_nics_that_all_reach_each_other),
        cmocka_unit_test(test_probes_that_are_all_lost_leave_what_is_used_without_them),
        cmocka_unit_test(test_a_slow_network_is_used_only_when_it_is_needed),
        cmocka_unit_test(test_infiniband_subnets_are_told_apart_by_their_managers_or_lids),
        cmocka_unit_test(test_a_large_job_finds_its_rails_from_a_sample),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    tutti_survey_clear(&survey);
    return failed;
}
