/* Reads the traffic of an alltoallv from a table: the bytes from each row's rank to each column's.
 * docs/formats.md says what it accepts. */
#ifndef TUTTI_IR_MATRIX_H
#define TUTTI_IR_MATRIX_H

#include "ir/blocks.h"

#define TUTTI_MAX_MATRIX_BYTES (64 << 20)
#define TUTTI_MAX_MATRIX_RANKS 2048

/* The matrix must have `rank_count` ranks, unless that is 0. `origin` is what messages call the
 * text. */
enum tutti_status tutti_matrix_parse(const char *text, size_t length, const char *origin,
                                     int rank_count, struct tutti_block_list **out,
                                     struct tutti_error *err);
enum tutti_status tutti_matrix_load(const char *path, int rank_count, struct tutti_block_list **out,
                                    struct tutti_error *err);

#endif
