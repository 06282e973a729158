/* Placing a file's ranks on a communicator's hosts and devices. */
#include <stdio.h>

#include "algorithms/classic.h"
#include "runtime/select/selector.h"
#include "support/random.h"
#include "tests/common/fixtures.h"
#include "topologies/source.h"

enum { MOST_RANKS = 8 };

/* A rank is "HOST,INDEX,ADDRESS", with "-" for what is not known, and ranks are parted by spaces.
 */
static int read_places(const char *text, struct tutti_identity *places)
{
    int count = 0;
    for (char index[8]; *text; count++) {
        struct tutti_identity *place = &places[count];
        int used = 0;
        assert_int_equal(
            sscanf(text, " %63[^,],%7[^,],%15s%n", place->host, index, place->device, &used), 3);
        text += used;
        place->machine = tutti_hash_text(0, place->host);
        place->local_rank = place->index = index[0] == '-' ? TUTTI_NONE : index[0] - '0';
        if (place->device[0] == '-')
            place->device[0] = 0;
    }
    return count;
}

static struct tutti_topology *members_of(const char *text)
{
    struct tutti_identity places[MOST_RANKS] = {0};
    struct tutti_topology *members = NULL;
    assert_ok(tutti_topology_create("members", &members, &test_error));
    for (int rank = 0, count = read_places(text, places), node; rank < count; rank++) {
        assert_ok(tutti_topology_add_node(members, (char[]){'a' + rank, 0}, TUTTI_NODE_RANK, &node,
                                          &test_error));
        members->nodes[node].host = places[rank].host[0] == '-' ? NULL : strdup(places[rank].host);
        members->nodes[node].device = places[rank].device[0] ? strdup(places[rank].device) : NULL;
        members->nodes[node].index = places[rank].index;
    }
    assert_ok(tutti_topology_finish(members, &test_error));
    return members;
}

/* `endpoints` has a digit for each of the file's ranks. */
static void check(const char *file, const char *real, bool is_subset, enum tutti_fit fit,
                  const char *endpoints)
{
    struct tutti_identity identities[MOST_RANKS] = {0};
    struct tutti_rank_set rank_set = {identities, read_places(real, identities), 0, is_subset,
                                      NULL};
    struct tutti_topology *members = members_of(file);
    int mapped[MOST_RANKS];
    enum tutti_fit found;
    assert_ok(tutti_map_ranks(members, &rank_set, mapped, &found, &test_error));
    tutti_topology_release(members);
    char digits[MOST_RANKS + 1] = "";
    for (int rank = 0; rank < rank_set.ranks; rank++)
        digits[rank] = (char)('0' + mapped[rank]);
    assert_string_equal(digits, endpoints);
    assert_int_equal(found, fit);
}

static void test_devices_go_by_address_then_index(void **state)
{
    (void)state;
    const char *real = "x,2,0000:85:00.0 x,0,0000:07:00.0 x,1,0000:0a:00.0";
    check("-,0,0000:07:00.0 -,1,0000:0A:00.0 -,2,85:00.0", real, false, TUTTI_FIT_DEVICES, "120");
    check("-,-,0000:0a:00.0 -,-,0000:85:00.0 -,-,0000:07:00.0", real, false, TUTTI_FIT_DEVICES,
          "201");
    check("-,0,- -,1,- -,2,-", real, false, TUTTI_FIT_DEVICES, "120");
    check("-,0,0000:11:00.0 -,1,0000:12:00.0 -,2,0000:13:00.0", real, false, TUTTI_FIT_SIMILAR,
          "120");
    check("-,-,- -,-,- -,-,-", real, false, TUTTI_FIT_ORDER, "012");
}

static void test_other_devices_do_not_fit(void **state)
{
    (void)state;
    check("-,0,- -,1,-", "x,5,0000:86:00.0 x,4,0000:85:00.0", false, TUTTI_FIT_NONE, "01");
    check("-,4,- -,5,-", "x,5,0000:86:00.0 x,4,0000:85:00.0", false, TUTTI_FIT_DEVICES, "10");
    check("a,0,- a,1,-", "x,0,0000:07:00.0 y,1,0000:0a:00.0", false, TUTTI_FIT_NONE, "01");
    check("a,0,- b,0,-", "x,0,0000:07:00.0 x,1,0000:0a:00.0", false, TUTTI_FIT_NONE, "01");
}

static void test_hosts_go_by_name_then_shape(void **state)
{
    (void)state;
    const char *round_robin = "x.site,0,- y.site,0,- x.site,1,- y.site,1,-";
    check("a,0,- a,1,- b,0,- b,1,-", round_robin, false, TUTTI_FIT_DEVICES, "0213");
    check("y,0,- y,1,- x,0,- x,1,-", round_robin, false, TUTTI_FIT_HOSTS, "1302");
    check("a,0,- b,0,- b,1,-", "x,0,- x,1,- y,0,-", false, TUTTI_FIT_DEVICES, "201");
}

static void test_ranks_without_devices_of_their_own(void **state)
{
    (void)state;
    check("a,0,- b,0,-", "x,0,- x,1,-", false, TUTTI_FIT_ORDER, "01");
    check("-,4,- -,7,-", "x,0,0000:07:00.0 x,1,0000:07:00.0", false, TUTTI_FIT_ORDER, "01");
    check("-,0,- -,1,-", "x,2,- x,3,-", true, TUTTI_FIT_NONE, "01");
    check("-,2,- -,3,-", "x,3,- x,2,-", true, TUTTI_FIT_DEVICES, "10");
}

/* An algorithm for those ranks of a cluster of four pairs, whose second host may lack a NIC. */
static void add_group(struct tutti_select_catalogue *catalogue, const char *hosts, bool is_damaged,
                      const char *ranks, enum tutti_collective collective)
{
    struct tutti_source_options options = {
        .host_list = hosts, .without = is_damaged ? "h1/nic0" : NULL, .ranks = ranks};
    struct tutti_topology *topology;
    struct tutti_routes *routes;
    struct tutti_algorithm *algorithm;
    struct tutti_entry *entry;
    assert_ok(tutti_topology_open("line:2", &options, &topology, &test_error));
    assert_ok(tutti_routes_create(topology, &routes, &test_error));
    assert_ok(tutti_classic_find("tree")->build_fixed(
        &(struct tutti_problem){routes, collective, .root = 0}, NULL, &algorithm, &test_error));
    assert_ok(tutti_algorithm_rename(algorithm, &test_error, "ranks %s", ranks));
    assert_ok(tutti_entry_create(algorithm, "file", &entry, &test_error));
    assert_ok(tutti_select_catalogue_append(
        catalogue, &(struct tutti_select_catalogue){.entries = &entry, .count = 1}, &test_error));
    tutti_entry_release(entry);
    tutti_routes_destroy(routes);
    tutti_topology_release(topology);
}

static void count_ambiguities(void *count, enum tutti_log_level level, const char *line)
{
    *(int *)count += level == TUTTI_LOG_WARN && strstr(line, "ambiguous hosts");
}

/* `expected` is how the name of the allreduce that runs starts, or NULL for a classic. */
static void check_choice(const struct tutti_select_catalogue *catalogue, const char *real,
                         const char *expected, int warnings)
{
    struct tutti_identity identities[MOST_RANKS] = {0};
    int count = 0;
    struct tutti_settings settings = {.log = count_ambiguities, .context = &count};
    struct tutti_selector selector = {
        .rank_set = {.identities = identities, .ranks = read_places(real, identities)},
        .settings = &settings};
    struct tutti_choice choice;
    assert_ok(tutti_selector_add(&selector, catalogue, &test_error));
    assert_ok(tutti_selector_choose(&selector,
                                    &(struct tutti_signature){.count = 8, .kind = TUTTI_ALLREDUCE},
                                    &choice, &test_error));
    assert_int_equal(choice.candidate->origin == TUTTI_ORIGIN_LOADED, expected != NULL);
    if (expected)
        assert_memory_equal(choice.candidate->entry->name, expected, strlen(expected));
    assert_int_equal(count, warnings);
    tutti_selector_clear(&selector);
}

#define PAIR(a, b) a ",0,- " a ",1,- " b ",0,- " b ",1,-"

static void test_unnamed_hosts_get_a_file_only_if_all_are_alike(void **state)
{
    (void)state;
    for (int is_damaged = 0; is_damaged < 2; is_damaged++) {
        struct tutti_select_catalogue catalogue = {0};
        add_group(&catalogue, "4", is_damaged, "0-3", TUTTI_ALLREDUCE);
        add_group(&catalogue, "4", is_damaged, "4-7", TUTTI_ALLREDUCE);
        add_group(&catalogue, "4", is_damaged, "0-7", TUTTI_ALLREDUCE);
        const char *any = is_damaged ? NULL : "ranks";
        check_choice(&catalogue, PAIR("x", "y"), any, is_damaged);
        check_choice(&catalogue, PAIR("x", "y"), any, 0);
        check_choice(&catalogue, PAIR("w", "x") " " PAIR("y", "z"), any, is_damaged);
        check_choice(&catalogue, PAIR("host0", "host1"), "ranks 0-3", 0);
        tutti_select_catalogue_clear(&catalogue);
    }
}

static void test_a_damaged_host_never_runs_a_healthy_groups_file(void **state)
{
    (void)state;
    struct tutti_select_catalogue catalogue = {0};
    add_group(&catalogue, "n[1-4]", true, "4-7", TUTTI_ALLREDUCE);
    add_group(&catalogue, "n[1-4]", true, "0-7", TUTTI_ALLREDUCE);
    check_choice(&catalogue, PAIR("n2", "n3"), NULL, 1);
    add_group(&catalogue, "n[1-4]", true, "0-3", TUTTI_BROADCAST);
    check_choice(&catalogue, PAIR("n1", "n2"), NULL, 0);
    add_group(&catalogue, "n[1-4]", true, "0-3", TUTTI_ALLREDUCE);
    check_choice(&catalogue, PAIR("n2.site", "n1.site"), "ranks 0-3", 0);
    check_choice(&catalogue, PAIR("n3", "n4"), "ranks 4-7", 0);
    tutti_select_catalogue_clear(&catalogue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_devices_go_by_address_then_index),
        cmocka_unit_test(test_other_devices_do_not_fit),
        cmocka_unit_test(test_hosts_go_by_name_then_shape),
        cmocka_unit_test(test_ranks_without_devices_of_their_own),
        cmocka_unit_test(test_unnamed_hosts_get_a_file_only_if_all_are_alike),
        cmocka_unit_test(test_a_damaged_host_never_runs_a_healthy_groups_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
