/* A topology that is written with repeats reads back exactly, down to the order of its links. */
#include "tests/common/fixtures.h"

#include <string.h>

#include "ir/json.h"
#include "ir/json/parts.h"
#include "support/array.h"
#include "support/random.h"
#include "topologies/source.h"

/* Returns the bytes that it takes with repeats. */
static size_t round_trip(const struct tutti_topology *topology)
{
    struct tutti_topology *again = NULL;
    json_t *folded = tutti_topology_json(topology, true);
    assert_ok(tutti_topology_from_json(folded, false, &again, &test_error));
    json_t *before = tutti_topology_json(topology, false),
           *after = tutti_topology_json(again, false);
    assert_true(json_equal(before, after));
    size_t bytes = json_dumpb(folded, NULL, 0, JSON_COMPACT);
    json_decref(folded);
    json_decref(before);
    json_decref(after);
    tutti_topology_release(again);
    return bytes;
}

static size_t cluster_bytes(const char *source, int hosts)
{
    struct tutti_topology *topology = NULL;
    assert_ok(tutti_topology_open(source, &(struct tutti_source_options){.hosts = hosts}, &topology,
                                  &test_error));
    size_t bytes = round_trip(topology);
    tutti_topology_release(topology);
    return bytes;
}

static void a_cluster_takes_as_much_room_on_any_number_of_hosts(void **state)
{
    (void)state;
    const char *const sources[] = {"dgx-h100", "dgx1", "rtx4090", "mi250"};
    for (size_t i = 0; i < TUTTI_LENGTH(sources); i++)
        assert_in_range(cluster_bytes(sources[i], 120), 1, cluster_bytes(sources[i], 40) * 11 / 10);
}

static void any_names_read_back(void **state)
{
    (void)state;
    for (int seed = 0; seed < 300; seed++) {
        struct tutti_random random = {seed};
        const char *const stems[] = {"", "n", "0", "{i}", "}", "1", "99999999", "é7."};
        const char *stem = stems[tutti_random_below(&random, TUTTI_LENGTH(stems))];
        int width = tutti_random_below(&random, 4), stride = tutti_random_below(&random, 9) - 2;
        struct tutti_topology *topology = NULL;
        assert_ok(tutti_topology_create("drawn", &topology, &test_error));
        for (int i = 0; i < 30; i++) {
            char name[64];
            snprintf(name, sizeof name, "%s%0*d-%d", stem, width, i / 2 + 90,
                     i % 2 ? 100 + stride * i : tutti_random_below(&random, 12) == 0);
            assert_ok(tutti_topology_add_node(
                topology, name, i % 2 ? TUTTI_NODE_RELAY : TUTTI_NODE_RANK, NULL, &test_error));
            topology->nodes[i].owner = i % 2 ? i / 2 * (seed % 2) : TUTTI_NONE;
            struct tutti_link link = {i / 2, i, 1 + (tutti_random_below(&random, 12) == 0),
                                      .latency_us = -1};
            if (i)
                assert_ok(tutti_topology_add_duplex(topology, link, &test_error));
        }
        assert_ok(tutti_topology_finish(topology, &test_error));
        round_trip(topology);
        tutti_topology_release(topology);
    }
}

static void bad_repeats_name_their_cause(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"\"repeat\": 0, \"each\": []", "nodes[0]: 'repeat' is 0"},
        {"\"repeat\": 2", "'each' is missing"},
        {"\"each\": []", "'repeat' is missing"},
        {"\"repeat\": 2, \"each\": [{\"name\": \"a\"}]",
         "each[0], with i = 1: two nodes are named"},
        {"\"repeat\": 2, \"each\": [{\"name\": \"a{j}\"}]",
         "'a{j}' has a brace that starts no term"},
        {"\"repeat\": 2, \"each\": [{\"name\": \"a{i+\"}]", "starts no term"},
        {"\"repeat\": 2, \"each\": [{\"name\": \"a{\"}]", "starts no term"},
        {"\"repeat\": 4000000, \"each\": [1, 2, 3, 4, 5, 6, 7, 8, 9]", "limit of 33554432 values"},
    };
    for (size_t i = 0; i < TUTTI_LENGTH(cases); i++) {
        char text[256];
        struct tutti_topology *topology;
        snprintf(
            text, sizeof text,
            "{\"format\": \"tutti-topology\", \"version\": 2, \"links\": [], \"nodes\": [{%s}]}",
            cases[i][0]);
        assert_int_equal(tutti_topology_parse(text, strlen(text), "text", &topology, &test_error),
                         TUTTI_ERR_INPUT);
        assert_non_null(strstr(test_error.message, cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cluster_takes_as_much_room_on_any_number_of_hosts),
        cmocka_unit_test(any_names_read_back),
        cmocka_unit_test(bad_repeats_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
