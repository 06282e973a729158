/* An instance asks: is there an algorithm of C chunks, at most S steps and at most R rounds? */
#ifndef TUTTI_ALGORITHMS_INSTANCE_H
#define TUTTI_ALGORITHMS_INSTANCE_H

#include "algorithms/problem.h"

#include "support/fraction.h"

struct tutti_engine;

struct tutti_instance {
    struct tutti_problem problem;
    int chunks;
    int steps;
    int64_t rounds;
};

/* Creates an algorithm with no steps for the problem, be its collective named or a list. */
enum tutti_status tutti_algorithm_create_for(const char *name, const struct tutti_problem *problem,
                                             int chunks, struct tutti_algorithm **out,
                                             struct tutti_error *err);
/* The chunks of all its blocks. */
int64_t tutti_instance_chunk_count(const struct tutti_instance *instance);

/* About the least effort with which a schedule could be written down at all. */
int64_t tutti_instance_least_effort(const struct tutti_instance *instance);

/* The whole rounds that so many chunks take at a cost in rounds per chunk. */
int64_t tutti_rounds_at(struct tutti_fraction cost, int chunks);

/* Names an algorithm after its problem and its own C, S and R: "dgx1-allgather-c6-s3-r7". */
enum tutti_status tutti_algorithm_name_by_instance(struct tutti_algorithm *algorithm,
                                                   struct tutti_error *err);

/* Giving up proves nothing, and is never reported as infeasible. */
enum tutti_verdict { TUTTI_GAVE_UP, TUTTI_FOUND, TUTTI_INFEASIBLE };

/* An answer that is all zero means "gave up". */
struct tutti_answer {
    enum tutti_verdict verdict;
    struct tutti_algorithm *algorithm; /* the caller's if found, else NULL */
    const struct tutti_engine *engine; /* the one that decided */
    char reason[512];                  /* why it is infeasible, or why nothing is known */
    int64_t effort;                    /* from the portfolio: roughly what it spent */
    bool is_final;                     /* gave up, and more effort would not help */
};

/* One try of one engine at an instance. */
struct tutti_attempt {
    const struct tutti_engine *engine;
    struct tutti_instance instance;
    int64_t effort;
    uint64_t seed;
};

#endif
