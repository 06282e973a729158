#include "tools/bench/scaling/measure.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/clock.h"

enum { REPEATS = 3 };

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / TUTTI_NS_PER_S;
}

/* The most that has been resident since the last reset, or NaN. */
static double peak_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    double bytes = NAN;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", 6) == 0)
            bytes = 1024 * strtod(line + 6, NULL);
    if (status)
        fclose(status);
    return bytes;
}

static bool reset_peak(void)
{
    malloc_trim(0);
    FILE *control = fopen("/proc/self/clear_refs", "we");
    if (control)
        fputs("5", control);
    return control && fclose(control) == 0;
}

enum tutti_status
tutti_bench_measure(enum tutti_status (*work)(void *subject, struct tutti_error *err),
                    void *subject, struct tutti_bench_use *use, struct tutti_error *err)
{
    *use = (struct tutti_bench_use){INFINITY, NAN};
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double before = reset_peak() ? peak_bytes() : NAN, start = cpu_seconds();
        TUTTI_TRY(work(subject, err));
        use->seconds = fmin(use->seconds, cpu_seconds() - start);
        use->bytes = fmin(use->bytes, peak_bytes() - before);
    }
    return TUTTI_OK;
}
