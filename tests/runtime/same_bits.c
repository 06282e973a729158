/* same-bits RANKS [ALGORITHM]: runs an allreduce on that many threads, first with exact data and
 * then with floats whose sum depends on its order. Every rank must get the same bits. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/random.h"
#include "tests/runtime/conformance/suite.h"

enum { COUNT = 8200 };

static int ranks;
static const char *algorithm;

static float datum(int rank, int i)
{
    uint64_t bits = tutti_hash_add(rank, i);
    return ldexpf((float)(bits >> 40) / (1 << 23) - 1, (int)(bits % 12));
}

static bool check_bits(struct rank *rank)
{
    float own[COUNT], first[COUNT];
    if (algorithm)
        REQUIRE_SUCCESS(rank, tutti_comm_use(rank->comm, algorithm));
    REQUIRE(rank, trial_run(rank, &(struct trial){TUTTI_ALLREDUCE, COUNT, .type = TUTTI_INT32}));
    for (int i = 0; i < COUNT; i++)
        own[i] = datum(rank->number, i);
    REQUIRE_SUCCESS(rank,
                    tutti_allreduce(rank->comm, own, own, COUNT, TUTTI_FLOAT32, TUTTI_SUM, NULL));
    REQUIRE_SUCCESS(rank, tutti_comm_use(rank->comm, NULL));
    REQUIRE_SUCCESS(rank, tutti_broadcast(rank->comm, own, first, COUNT, TUTTI_FLOAT32, 0, NULL));
    REQUIRE(rank, memcmp((const char *)own, (const char *)first, sizeof own) == 0);
    for (int i = rank->number; i < COUNT; i += ranks) {
        double sum = 0;
        for (int other = 0; other < ranks; other++)
            sum += datum(other, i);
        REQUIRE(rank, fabs(own[i] - sum) < 1e-3 * ranks);
    }
    return true;
}

static void test_all_ranks_get_the_same_bits(void **state)
{
    (void)state;
    static const struct platform threads = {.name = "threads"};
    job_run(&(struct job){&threads, ranks, .body = check_bits});
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    ranks = (int)strtol(argv[1], NULL, 10);
    algorithm = argv[2];
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_all_ranks_get_the_same_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
