/* An alltoallv of bytes, checked against whole images of its buffers. */
#ifndef TUTTI_TESTS_RUNTIME_CONFORMANCE_MATRICES_H
#define TUTTI_TESTS_RUNTIME_CONFORMANCE_MATRICES_H

#include "tests/runtime/conformance/suite.h"

enum { MATRIX_MOST_RANKS = 7, MATRIX_MOST_CALLS = 2 };

struct matrix {
    uint64_t seed; /* of the data, and of how each rank makes the call */
    bool in_place;
    /* Unless it is NULL, this makes the only call. */
    bool (*make_call)(struct rank *rank, const struct tutti_arguments *arguments);
    size_t bytes[MATRIX_MOST_RANKS][MATRIX_MOST_RANKS];
};

/* A few cells have about `scale` bytes, and the others far fewer or none. */
struct matrix matrix_draw(int ranks, uint64_t seed, int scale);
/* Makes the calls one by one, as requests or in a group, which differs from rank to rank. Unless
 * `algorithm` is NULL, the last must report it. */
bool matrices_run(struct rank *rank, const struct matrix *matrices, int count,
                  const char *algorithm);
/* The setting that makes these ranks two hosts with very slow NICs. The caller frees it. */
char *matrices_two_hosts(int ranks);

#endif
