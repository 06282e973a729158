/* Ranks that die, stop, dawdle, leave, abort or disagree. The argument is the transport. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/array.h"
#include "tests/runtime/network/drill.h"

/* What must be seen at once is given so long that only seeing it can end the wait. */
#define AMPLE_S 100
#define SHORT_S 3

static const char *transport;

static const struct trial allreduce = {TUTTI_ALLREDUCE, 5000, TUTTI_INT32, .op = TUTTI_SUM};

/* In a ring most ranks wait for an innocent neighbour. */
static bool warm_up(struct rank *rank)
{
    REQUIRE_SUCCESS(rank, tutti_comm_use(rank->comm, "ring"));
    for (int call = 0; call < 2; call++)
        if (!trial_run(rank, &allreduce))
            return false;
    return true;
}

static bool keep_calling(struct rank *rank)
{
    while (trial_run(rank, &allreduce))
        continue;
    return false;
}

static bool raise_after_warm_up(struct rank *rank, const struct drill *drill)
{
    if (!warm_up(rank))
        return false;
    if (rank->number == drill->victim)
        raise((int)drill->seed);
    return keep_calling(rank);
}

static void expect(struct drill drill, enum tutti_result result, const char *words)
{
    drill.transport = transport;
    const struct outcome *outcomes = drill_run(&drill);
    drill_assert_blame(&drill, outcomes, result, words);
    bool is_pair = result == TUTTI_ERROR_MISMATCH;
    for (int rank = 0; rank < drill.ranks; rank++) {
        const struct tutti_failure *failure = &outcomes[rank].failure;
        /* An abort may reach a slow rank before it has its communicator. */
        if (rank == drill.victim || !outcomes[rank].rank.comm)
            continue;
        assert_int_equal(failure->result, result);
        assert_int_equal(failure->kind, is_pair ? TUTTI_FAULT_PAIR : TUTTI_FAULT_RANK);
        assert_true(failure->rank == drill.victim || (is_pair && failure->peer == drill.victim));
        assert_true(*failure->host && !*failure->peer_host == !is_pair && !*failure->device);
    }
}

static void test_a_death_fails_those_who_wait(void **state)
{
    (void)state;
    for (int victim = 0; victim < 5; victim += 2)
        expect((struct drill){5, victim, NULL, AMPLE_S, raise_after_warm_up, .seed = SIGKILL},
               TUTTI_ERROR_PEER, "died");
}

static void test_a_stopped_rank_is_named_and_not_its_neighbours(void **state)
{
    (void)state;
    expect((struct drill){6, 4, NULL, SHORT_S, raise_after_warm_up, .seed = SIGSTOP},
           TUTTI_ERROR_TIMEOUT, "it is stopped");
}

static bool never_call_again(struct rank *rank, const struct drill *drill)
{
    if (!warm_up(rank))
        return false;
    while (rank->number == drill->victim && tutti_comm_check(rank->comm) == TUTTI_SUCCESS)
        usleep(10000);
    return keep_calling(rank);
}

static void test_a_rank_that_never_calls_is_named(void **state)
{
    (void)state;
    expect((struct drill){5, 1, NULL, SHORT_S, never_call_again, .calls = 0}, TUTTI_ERROR_TIMEOUT,
           "did not call collective 3 (allreduce of 5000 int32");
}

static bool leave_early(struct rank *rank, const struct drill *drill)
{
    return warm_up(rank) && (rank->number == drill->victim || keep_calling(rank));
}

static void test_a_rank_that_leaves_early_is_named(void **state)
{
    (void)state;
    expect((struct drill){4, 3, NULL, AMPLE_S, leave_early, .calls = 0}, TUTTI_ERROR_PEER, "left");
}

static void *abort_soon(void *comm)
{
    usleep(20000);
    tutti_comm_abort(comm);
    return NULL;
}

static bool abort_from_a_thread(struct rank *rank, const struct drill *drill)
{
    pthread_t thread;
    if (rank->number != drill->victim)
        return keep_calling(rank);
    REQUIRE(rank, pthread_create(&thread, NULL, abort_soon, rank->comm) == 0);
    keep_calling(rank);
    pthread_join(thread, NULL);
    return false;
}

static void test_an_abort_ends_every_wait(void **state)
{
    (void)state;
    expect((struct drill){4, 1, NULL, AMPLE_S, abort_from_a_thread, .calls = 0}, TUTTI_ERROR_PEER,
           "aborted");
}

static bool die_leaving_a_child(struct rank *rank, const struct drill *drill)
{
    if (!warm_up(rank))
        return false;
    if (rank->number == drill->victim && fork() == 0) {
        sleep(2 * SHORT_S);
        _exit(0);
    }
    if (rank->number == drill->victim)
        raise(SIGKILL);
    return keep_calling(rank);
}

static void test_a_forked_child_does_not_hide_a_death(void **state)
{
    (void)state;
    expect((struct drill){3, 1, NULL, SHORT_S, die_leaving_a_child, .calls = 0}, TUTTI_ERROR_PEER,
           "died");
}

static bool raise_before_destroying(struct rank *rank, const struct drill *drill)
{
    if (!warm_up(rank))
        return false;
    if (rank->number == drill->victim)
        raise((int)drill->seed);
    return true;
}

static void test_destroy_returns_whatever_became_of_a_peer(void **state)
{
    (void)state;
    drill_run(&(struct drill){4, 0, transport, AMPLE_S, raise_before_destroying, .seed = SIGKILL});
    drill_run(&(struct drill){4, 2, transport, AMPLE_S, raise_before_destroying, .seed = SIGSTOP});
}

/* Rank 0 ends the way that many programs do, or with a seed as a forked worker does, and the others
 * go on without it. */
static bool exit_without_destroying(struct rank *rank, const struct drill *drill)
{
    if (!warm_up(rank))
        return false;
    if (rank->number == drill->victim)
        (drill->seed ? _exit : exit)(0);
    int32_t value = 41 + rank->number;
    usleep(700000);
    if (rank->number == 1)
        REQUIRE_SUCCESS(rank, tutti_send(rank->comm, &value, 1, TUTTI_INT32, 2, NULL));
    else
        REQUIRE_SUCCESS(rank, tutti_receive(rank->comm, &value, 1, TUTTI_INT32, 1, NULL));
    REQUIRE(rank, value == 42);
    return true;
}

static void test_an_exit_harms_nobody_who_does_not_wait(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 2; seed++) {
        const struct outcome *outcomes = drill_run(
            &(struct drill){3, 0, transport, AMPLE_S, exit_without_destroying, .seed = seed});
        assert_string_equal(outcomes[1].message, "");
        assert_string_equal(outcomes[2].message, "");
    }
}

/* Takes the place of the rank's communicator, and sums the old numbers of its ranks. */
static bool shrink_and_sum(struct rank *rank, const struct drill *drill)
{
    struct tutti_comm *rest;
    int32_t sum = rank->number;
    REQUIRE_SUCCESS(rank, tutti_comm_shrink(rank->comm, &drill->victim, 1, &rest));
    tutti_comm_destroy(rank->comm);
    rank->comm = rest;
    REQUIRE(rank, tutti_comm_size(rest) == drill->ranks - 1);
    REQUIRE(rank, tutti_comm_rank(rest) == rank->number - (rank->number > drill->victim));
    REQUIRE_SUCCESS(rank, tutti_allreduce(rest, &sum, &sum, 1, TUTTI_INT32, TUTTI_SUM, NULL));
    REQUIRE(rank, sum == drill->ranks * (drill->ranks - 1) / 2 - drill->victim);
    return true;
}

/* The last rank leaves once the victim has died. */
static bool miss_a_second_rank(struct rank *rank, const struct drill *drill)
{
    raise_after_warm_up(rank, drill);
    *rank->failure = 0;
    if (rank->number == drill->ranks - 1)
        return true;
    struct tutti_comm *none;
    struct tutti_failure failure = {.struct_size = sizeof failure};
    REQUIRE_RESULT(rank, tutti_comm_shrink(rank->comm, &drill->victim, 1, &none), TUTTI_ERROR_PEER,
                   "was not excluded");
    REQUIRE_SUCCESS(rank, tutti_comm_failure(rank->comm, &failure));
    REQUIRE(rank, failure.kind == TUTTI_FAULT_RANK && failure.rank == drill->ranks - 1);
    return true;
}

/* The first attempt forgets to exclude the dead rank, and must not spoil the second. */
static bool shrink_after_a_death(struct rank *rank, const struct drill *drill)
{
    struct tutti_comm *none;
    raise_after_warm_up(rank, drill);
    *rank->failure = 0;
    REQUIRE(rank, tutti_comm_check(rank->comm) == TUTTI_ERROR_PEER);
    REQUIRE_RESULT(rank, tutti_comm_shrink(rank->comm, NULL, 0, &none), TUTTI_ERROR_PEER,
                   "was not excluded");
    return shrink_and_sum(rank, drill);
}

static bool shrink_in_good_health(struct rank *rank, const struct drill *drill)
{
    struct tutti_comm *none;
    struct tutti_failure failure = {0};
    REQUIRE_RESULT(rank, tutti_comm_failure(rank->comm, &failure), TUTTI_ERROR_ARGUMENT,
                   "struct_size");
    failure.struct_size = sizeof failure;
    REQUIRE_SUCCESS(rank, tutti_comm_failure(rank->comm, &failure));
    REQUIRE(rank, !failure.result && failure.kind == TUTTI_FAULT_NONE && failure.rank == -1);
    REQUIRE_RESULT(rank, tutti_comm_shrink(rank->comm, &rank->number, 1, &none),
                   TUTTI_ERROR_ARGUMENT, "is excluded");
    REQUIRE_RESULT(rank, tutti_comm_shrink(rank->comm, &drill->ranks, 1, &none),
                   TUTTI_ERROR_ARGUMENT, "there is no rank");
    return rank->number == drill->victim || shrink_and_sum(rank, drill);
}

static void test_survivors_go_on_after_shrinking(void **state)
{
    const struct drill drills[] = {
        {6, 0, transport, AMPLE_S, shrink_after_a_death, .seed = SIGKILL},
        {6, 2, transport, AMPLE_S, shrink_after_a_death, .seed = SIGKILL},
        {2, 1, transport, AMPLE_S, shrink_after_a_death, .seed = SIGKILL},
        {5, 1, transport, AMPLE_S, miss_a_second_rank, .seed = SIGKILL},
        {4, 1, transport, AMPLE_S, shrink_in_good_health, .calls = 0},
    };
    (void)state;
    for (const struct drill *drill = drills; drill < drills + TUTTI_LENGTH(drills); drill++) {
        const struct outcome *outcomes = drill_run(drill);
        for (int rank = 0; rank < drill->ranks; rank++)
            assert_string_equal(rank == drill->victim ? "" : outcomes[rank].rank.failure, "");
    }
}

static const struct disagreement {
    const char *field;
    struct trial usual, odd;
} disagreements[] = {
#define CALL(kind, count_, type_, op_, root_)                                                    \
    {                                                                                            \
        .collective = TUTTI_##kind, .count = (count_), .type = TUTTI_##type_, .op = TUTTI_##op_, \
        .root = (root_)                                                                          \
    }
    {"count", CALL(ALLREDUCE, 100, INT32, SUM, 0), CALL(ALLREDUCE, 101, INT32, SUM, 0)},
    {"count", CALL(ALLREDUCE, 4, INT32, SUM, 0), CALL(ALLREDUCE, 300000, INT32, SUM, 0)},
    {"count", CALL(ALLGATHER, 100, INT32, SUM, 0), CALL(ALLGATHER, 0, INT32, SUM, 0)},
    {"type", CALL(ALLREDUCE, 100, INT32, SUM, 0), CALL(ALLREDUCE, 100, FLOAT32, SUM, 0)},
    {"operator", CALL(REDUCESCATTER, 9, INT8, SUM, 0), CALL(REDUCESCATTER, 9, INT8, MAX, 0)},
    {"root", CALL(BROADCAST, 100, INT8, SUM, 0), CALL(BROADCAST, 100, INT8, SUM, 2)},
    {"root", CALL(REDUCE, 100, INT8, SUM, 0), CALL(REDUCE, 100, INT8, SUM, 2)},
    {"collective", CALL(ALLTOALL, 64, INT8, SUM, 0), CALL(ALLGATHER, 64, INT8, SUM, 0)},
};

/* Both calls are made in agreement first, so that frames flow, or else no connection exists yet. A
 * rank that only sends hears of it in a later call. */
static bool disagree(struct rank *rank, const struct drill *drill)
{
    const struct disagreement *pair = &disagreements[drill->seed / 2];
    if (drill->seed % 2 && !(trial_run(rank, &pair->usual) && trial_run(rank, &pair->odd)))
        return false;
    const struct trial *mine = rank->number == drill->victim ? &pair->odd : &pair->usual;
    return trial_run(rank, mine) && keep_calling(rank);
}

static void test_a_disagreement_names_the_rank_and_the_field(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2 * TUTTI_LENGTH(disagreements); i++)
        expect((struct drill){4, 2, NULL, AMPLE_S, disagree, .seed = i}, TUTTI_ERROR_MISMATCH,
               disagreements[i / 2].field);
}

static bool use_another_algorithm(struct rank *rank, const struct drill *drill)
{
    const char *name = rank->number == drill->victim ? "direct" : "ring";
    REQUIRE_RESULT(rank, tutti_comm_use(rank->comm, name), TUTTI_ERROR_MISMATCH,
                   "on the algorithm: rank 1");
    return true;
}

static void test_another_algorithm_is_a_disagreement(void **state)
{
    (void)state;
    drill_run(&(struct drill){3, 1, transport, AMPLE_S, use_another_algorithm, .calls = 0});
}

static bool skip_a_call_and_leave(struct rank *rank, const struct drill *drill)
{
    struct trial trial = allreduce;
    trial.count *= rank->number != drill->victim;
    return trial_run(rank, &trial);
}

static void test_a_disagreement_outlives_the_rank(void **state)
{
    (void)state;
    expect((struct drill){3, 1, NULL, AMPLE_S, skip_a_call_and_leave, .calls = 0},
           TUTTI_ERROR_MISMATCH, "count");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_death_fails_those_who_wait),
        cmocka_unit_test(test_a_stopped_rank_is_named_and_not_its_neighbours),
        cmocka_unit_test(test_a_rank_that_never_calls_is_named),
        cmocka_unit_test(test_a_rank_that_leaves_early_is_named),
        cmocka_unit_test(test_an_abort_ends_every_wait),
        cmocka_unit_test(test_a_forked_child_does_not_hide_a_death),
        cmocka_unit_test(test_destroy_returns_whatever_became_of_a_peer),
        cmocka_unit_test(test_an_exit_harms_nobody_who_does_not_wait),
        cmocka_unit_test(test_survivors_go_on_after_shrinking),
        cmocka_unit_test(test_a_disagreement_names_the_rank_and_the_field),
        cmocka_unit_test(test_another_algorithm_is_a_disagreement),
        cmocka_unit_test(test_a_disagreement_outlives_the_rank),
    };
    transport = argc > 1 ? argv[1] : "auto";
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    return cmocka_run_group_tests_name(transport, tests, NULL, NULL);
}
