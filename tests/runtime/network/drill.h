/* A job of processes in which something goes wrong, and what each rank made of it. */
#ifndef TUTTI_TESTS_RUNTIME_NETWORK_DRILL_H
#define TUTTI_TESTS_RUNTIME_NETWORK_DRILL_H

#include "support/random.h"
#include "tests/runtime/conformance/suite.h"

#define DRILL_MOST_RANKS 8

struct drill {
    int ranks, victim;
    const char *transport;
    int timeout_s;
    /* Runs once connected, and returns false at the first failed call. */
    bool (*body)(struct rank *rank, const struct drill *drill);
    uint64_t seed; /* these two are the body's */
    int calls;
    /* Sent to the victim this long after the start; or 0, though the victim may raise one. */
    int signal, delay_us;
};

struct outcome {
    bool finished;            /* it got through tutti_comm_destroy */
    enum tutti_result result; /* of the call that failed */
    char message[1024];
    struct tutti_failure failure;
    struct rank rank;
};

/* Fails the test if a rank other than the victim hangs, crashes, gets wrong data, or keeps a
 * thread, a descriptor or a mapping of shared memory. The outcomes last until the next drill. */
const struct outcome *drill_run(const struct drill *drill);

/* Every rank but the victim failed, with that result unless it is TUTTI_SUCCESS, and its message
 * names the victim and has these words. */
void drill_assert_blame(const struct drill *drill, const struct outcome *outcomes,
                        enum tutti_result result, const char *words);

/* `calls` checked collectives of all kinds and sizes, or with 0 no end of them. The ranks agree on
 * them through the seed, and each dawdles now and then. */
bool drill_mixed_calls(struct rank *rank, const struct drill *drill);

#endif
