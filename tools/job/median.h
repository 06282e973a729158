#ifndef TUTTI_TOOLS_JOB_MEDIAN_H
#define TUTTI_TOOLS_JOB_MEDIAN_H

#include <stdlib.h>

static inline int tutti_compare_times(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sorts them too. */
static inline double tutti_times_median(double *times, int count)
{
    qsort(times, count, sizeof *times, tutti_compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

#endif
