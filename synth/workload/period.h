/* Where a recording does not mark its steps, a step is the shortest run of calls that repeats. */
#ifndef TUTTI_SYNTH_WORKLOAD_PERIOD_H
#define TUTTI_SYNTH_WORKLOAD_PERIOD_H

#include "synth/workload/workload.h"

struct tutti_period {
    size_t first, length; /* one repetition; the length is 0 if nothing repeats */
};

enum tutti_status tutti_period_find(const struct tutti_recording *recording,
                                    struct tutti_period *out, struct tutti_error *err);

#endif
