/* The results of searches, and their cache on disk. */
#include "tests/common/fixtures.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/synthesis/anonymous.h"
#include "runtime/synthesis/disk.h"
#include "runtime/synthesis/policy.h"
#include "runtime/synthesis/recent.h"
#include "runtime/synthesis/synthesis.h"
#include "support/array.h"
#include "topologies/source_options.h"

static char home[512];

static int enter_new_home(void **state)
{
    (void)state;
    static int count;
    snprintf(home, sizeof home, "%s%d", test_path("home"), count++);
    return setenv("XDG_CACHE_HOME", home, 1);
}

static const char *path_of(uint64_t key)
{
    static char path[600];
    snprintf(path, sizeof path, "%s/tutti/algorithms/%016" PRIx64, home, key);
    return path;
}

static const char *folder(void)
{
    char *path = (char *)path_of(0);
    *strrchr(path, '/') = '\0';
    return path;
}

static int count_files(void)
{
    int count = 0;
    DIR *entries = opendir(folder());
    assert_non_null(entries);
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += strlen(entry->d_name) >= 16;
    closedir(entries);
    return count;
}

static void keep(uint64_t key)
{
    uint32_t words[100] = {(uint32_t)key};
    struct tutti_disk_turn turn = tutti_disk_begin_turn(key, false);
    tutti_disk_write(&turn, key, &(struct tutti_synthesis_result){words, .count = 100});
    tutti_disk_end_turn(&turn);
}

static bool is_kept(uint64_t key)
{
    struct tutti_synthesis_result result;
    if (!tutti_disk_read(key, &result))
        return false;
    assert_true(result.count == 100 && result.words[0] == key);
    tutti_synthesis_result_clear(&result);
    return true;
}

static void test_only_the_users_own_whole_files_are_read(void **state)
{
    (void)state;
    char first[600];
    for (uint64_t key = 1; key <= 5; key++) {
        keep(key);
        assert_true(is_kept(key));
    }
    snprintf(first, sizeof first, "%s", path_of(1));
    assert_int_equal(truncate(path_of(2), 404), 0);
    int file = open(path_of(3), O_WRONLY);
    assert_int_equal(pwrite(file, "x", 1, 200), 1);
    close(file);
    assert_int_equal(chmod(path_of(4), 0620), 0);
    assert_int_equal(rename(first, path_of(6)), 0);
    assert_int_equal(mkfifo(path_of(7), 0600), 0);
    for (uint64_t key = 1; key <= 7; key++)
        assert_int_equal(is_kept(key), key == 5);
    for (uint64_t key = 1; key <= 7; key++) {
        keep(key);
        assert_true(is_kept(key));
    }
    assert_int_equal(chmod(folder(), 0777), 0);
    assert_false(is_kept(5));
}

static void test_a_full_disk_leaves_nothing_behind(void **state)
{
    (void)state;
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    for (rlim_t bytes = 0; bytes <= 200; bytes += 200) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, before.rlim_max});
        keep(1);
        setrlimit(RLIMIT_FSIZE, &before);
        assert_int_equal(count_files(), 0);
    }
}

static void make_file(uint64_t key, off_t bytes, time_t used)
{
    int file = open(path_of(key), O_WRONLY | O_CREAT, 0600);
    assert_int_equal(ftruncate(file, bytes), 0);
    assert_int_equal(futimens(file, (struct timespec[]){{used, 0}, {used, 0}}), 0);
    close(file);
}

static void test_the_least_recently_used_files_go_first(void **state)
{
    (void)state;
    keep(1);
    make_file(1, 408, 1);
    for (uint64_t key = 2; key <= TUTTI_SYNTHESIS_CACHE_FILES; key++)
        make_file(key, 0, (time_t)key);
    assert_true(is_kept(1));
    keep(5000);
    assert_int_equal(count_files(), TUTTI_SYNTHESIS_CACHE_FILES);
    assert_true(is_kept(1) && access(path_of(2), F_OK) != 0 && access(path_of(3), F_OK) == 0);
    make_file(1000, TUTTI_SYNTHESIS_CACHE_BYTES - 1000, 1000);
    keep(5001);
    assert_true(is_kept(1) && is_kept(5000) && is_kept(5001) && access(path_of(1000), F_OK) != 0);
}

static void test_one_at_a_time_has_the_turn_for_a_key(void **state)
{
    (void)state;
    struct tutti_disk_turn turn = tutti_disk_begin_turn(1, true);
    keep(1);
    keep(2);
    assert_true(turn.is_held && !is_kept(1) && is_kept(2));
    tutti_disk_end_turn(&turn);
    keep(1);
    assert_true(is_kept(1));
}

static uint64_t hash_of(const char *sketch)
{
    uint64_t hash;
    struct tutti_topology *topology = test_sketch(sketch);
    assert_ok(tutti_anonymous_hash(topology, true, &hash, &test_error));
    tutti_topology_release(topology);
    return hash;
}

static void test_the_key_has_the_wiring_and_no_names(void **state)
{
    (void)state;
    uint64_t hash = hash_of("a@x-b@y b@y-c@x");
    assert_int_equal(hash, hash_of("p@one-q@two q@two-r@one"));
    const char *others[] = {"a@x-b@y b@y-c@y", "a@x-b@y b@y-c@x:26", "a@x-b@y b@y>c@x",
                            "a@x-b@y b@y-c@x:25:net", "a@x-b@y a@x-c@x"};
    for (size_t i = 0; i < TUTTI_LENGTH(others); i++)
        assert_int_not_equal(hash, hash_of(others[i]));
}

static void test_a_symmetric_algorithm_comes_back_from_each_cache(void **state)
{
    (void)state;
    struct tutti_topology *topology;
    assert_ok(tutti_topology_open_with_flags("dgx-a100", "", 128, NULL, &topology, &test_error));
    struct tutti_synthesis_request request = {{topology, .collective = TUTTI_ALLREDUCE},
                                              .scope = TUTTI_QUICK_ALL_SIZES};
    uint64_t fingerprint = 0;
    for (enum tutti_synthesis_source expected = 0; expected <= TUTTI_SYNTHESIS_DISK; expected++) {
        struct tutti_synthesis_result result = {0};
        struct tutti_algorithm *algorithm;
        enum tutti_synthesis_source source;
        if (expected == TUTTI_SYNTHESIS_DISK)
            tutti_recent_clear();
        assert_ok(tutti_synthesize(&request, &result, &source, &test_error));
        assert_int_equal(source, expected);
        assert_ok(tutti_synthesis_result_unpack(
            &result, tutti_synthesis_result_find(&result, UINT64_C(1) << 40), &request.task,
            &algorithm, &test_error));
        assert_true(algorithm->shifts && algorithm->topology == topology);
        fingerprint = fingerprint ? fingerprint : tutti_algorithm_fingerprint(algorithm);
        assert_int_equal(tutti_algorithm_fingerprint(algorithm), fingerprint);
        tutti_algorithm_destroy(algorithm);
        tutti_synthesis_result_clear(&result);
    }
    tutti_topology_release(topology);
}

#define TEST(function) cmocka_unit_test_setup(function, enter_new_home)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_only_the_users_own_whole_files_are_read),
        TEST(test_a_full_disk_leaves_nothing_behind),
        TEST(test_the_least_recently_used_files_go_first),
        TEST(test_one_at_a_time_has_the_turn_for_a_key),
        TEST(test_the_key_has_the_wiring_and_no_names),
        TEST(test_a_symmetric_algorithm_comes_back_from_each_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
