/* Reporting a search that found no algorithm. */
#ifndef TUTTI_SYNTH_VERDICT_H
#define TUTTI_SYNTH_VERDICT_H

#include <stdio.h>

#include "encoders/verdict.h"
#include "ir/problem.h"
#include "ir/support/cli.h"

/* Standard output, unless `output`, which may be NULL, reserves that for the algorithm. */
FILE *tutti_verdict_stream(const char *output);

/* Prints "infeasible" or "unknown" with the reason, and sets the exit code. `engine` may be NULL.
 */
enum tutti_status tutti_verdict_report(struct tutti_invocation *call, enum tutti_verdict verdict,
                                       const char *engine, const char *reason, const char *output,
                                       struct tutti_error *err);

#endif
