/* Delimited text, such as CSV, as rows of cells, read by libcsv. */
#ifndef TUTTI_SUPPORT_TABLE_H
#define TUTTI_SUPPORT_TABLE_H

#include <stddef.h>

#include "support/status.h"

struct tutti_table_row {
    size_t first; /* into the table's `cells` */
    int count;
    int line; /* on which it ends, from 1 */
};

/* Cells have no quotes, and no spaces around them. Blank lines are left out. */
struct tutti_table {
    struct tutti_table_row *rows;
    int row_count;

    /* Private. */
    size_t *cells; /* offsets into `text` */
    char *text;
    size_t cell_count, text_length, row_capacity, cell_capacity, text_capacity;
};

/* With a space as the delimiter, any run of spaces and tabs parts two cells. Lines that start with
 * "#" and a space are skipped. Clear the table even after a failure. */
enum tutti_status tutti_table_parse(const char *text, char delimiter, size_t max_cells,
                                    struct tutti_table *table, struct tutti_error *err);
void tutti_table_clear(struct tutti_table *table);

/* A cell outside its row is empty. */
static inline const char *tutti_table_cell(const struct tutti_table *table, int row, int column)
{
    const struct tutti_table_row *entry = &table->rows[row];
    return column >= 0 && column < entry->count ? table->text + table->cells[entry->first + column]
                                                : "";
}

#endif
