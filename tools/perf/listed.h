/* The buffers of a trial whose collective is a list of blocks: a matrix, or a custom collective. */
#ifndef TUTTI_TOOLS_PERF_LISTED_H
#define TUTTI_TOOLS_PERF_LISTED_H

#include "tools/perf/trial.h"

/* The trial's count with which its largest buffer has at most that many bytes. A matrix is scaled
 * cell by cell, and a custom collective by whole units. */
size_t tutti_listed_count(const struct tutti_trial *trial, uint64_t message_bytes);
/* The size of a rank's input or output. */
size_t tutti_listed_buffer_bytes(const struct tutti_trial *trial, int rank, bool is_output);
/* For an alltoallv. */
void tutti_listed_counts(const struct tutti_trial *trial, int rank, size_t *sent, size_t *received);

/* Writes the input and poisons the output, or counts the elements that are not as a call must leave
 * them. */
void tutti_listed_fill(const struct tutti_bench *bench, const struct tutti_trial *trial);
uint64_t tutti_listed_count_wrong(const struct tutti_bench *bench, const struct tutti_trial *trial);

#endif
