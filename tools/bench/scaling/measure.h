/* The CPU time and added memory of a piece of work: the least of three runs. */
#ifndef TUTTI_TOOLS_BENCH_SCALING_MEASURE_H
#define TUTTI_TOOLS_BENCH_SCALING_MEASURE_H

#include "support/cli.h"

struct tutti_bench_use {
    double seconds, bytes; /* the bytes are NaN where the kernel does not say */
};

enum tutti_status
tutti_bench_measure(enum tutti_status (*work)(void *subject, struct tutti_error *err),
                    void *subject, struct tutti_bench_use *use, struct tutti_error *err);

/* Times one rank's planning with no files, for jobs of a hundredth, a tenth and all of `ranks`. */
enum tutti_status tutti_bench_planning(const struct tutti_invocation *call, int ranks,
                                       struct tutti_error *err);

#endif
