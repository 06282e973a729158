/* What the files of this folder share. */
#ifndef TUTTI_IR_MATRIX_PARTS_H
#define TUTTI_IR_MATRIX_PARTS_H

#include "ir/matrix.h"
#include "support/table.h"

/* Where the matrix lies in a table. */
struct tutti_matrix_frame {
    int ranks;
    int *rows, *columns; /* by rank */
};

/* Leaves out titles, headers, labels, totals and blank margins. Where empty rows and columns may be
 * either margins or zeros, `rank_count` decides, unless it is 0. Free both arrays even after a
 * failure. */
enum tutti_status tutti_matrix_find_frame(const struct tutti_table *table, int rank_count,
                                          struct tutti_matrix_frame *frame,
                                          struct tutti_error *err);

/* Whether it is one of the marks by which people say that the diagonal has no meaning. */
bool tutti_matrix_cell_is_crossed_out(const char *cell);
/* Whether a cell is a word, such as a label, and neither empty nor meant as a number. */
bool tutti_matrix_cell_is_word(const char *cell);
/* The decimal mark, '.' or ',', that a cell's spelling implies for its file; or 0. */
char tutti_matrix_cell_decimal_mark(const char *cell);
/* With a `decimal_mark` of 0 it refuses a cell that depends on it. */
enum tutti_status tutti_matrix_cell_read(const char *cell, char decimal_mark, int64_t *bytes,
                                         struct tutti_error *err);

#endif
