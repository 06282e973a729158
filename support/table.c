#include "support/table.h"

#include <csv.h>
#include <ctype.h>
#include <string.h>

#include "support/array.h"

struct table_reader {
    struct tutti_table *table;
    bool skips_empty, is_out_of_memory;
    size_t row_start, max_cells;
    int line;
};

static void take_cell(void *bytes, size_t length, void *context)
{
    struct table_reader *reader = context;
    struct tutti_table *table = reader->table;
    const char *text = bytes;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    if ((!bytes && reader->skips_empty) || table->cell_count > reader->max_cells)
        return;
    if (!TUTTI_RESERVE(table->cells, table->cell_capacity, table->cell_count + 1) ||
        !TUTTI_RESERVE(table->text, table->text_capacity, table->text_length + length + 1)) {
        reader->is_out_of_memory = true;
        return;
    }
    table->cells[table->cell_count++] = table->text_length;
    memcpy(table->text + table->text_length, length ? text : "", length);
    table->text_length += length + 1;
}

static void take_row(int terminator, void *context)
{
    (void)terminator;
    struct table_reader *reader = context;
    struct tutti_table *table = reader->table;
    int count = (int)(table->cell_count - reader->row_start);
    if (!TUTTI_RESERVE(table->rows, table->row_capacity, table->row_count + 1))
        reader->is_out_of_memory = true;
    else if (count)
        table->rows[table->row_count++] =
            (struct tutti_table_row){reader->row_start, count, reader->line};
    reader->row_start = table->cell_count;
}

/* libcsv counts no lines, so it is given one at a time. */
static enum tutti_status feed(struct csv_parser *parser, const char *text,
                              struct table_reader *reader, struct tutti_error *err)
{
    bool is_sound = true;
    for (size_t length; is_sound && *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        reader->line++;
        if (strncmp(text, "# ", 2) != 0)
            is_sound = csv_parse(parser, text, length, take_cell, take_row, reader) == length;
        if (reader->table->cell_count > reader->max_cells)
            return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %zu cells",
                              reader->max_cells);
    }
    /* Only a strict parser minds a quotation that is still open. */
    csv_set_opts(parser, CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL);
    is_sound = is_sound && csv_fini(parser, take_cell, take_row, reader) == 0;
    if (reader->is_out_of_memory || (!is_sound && csv_error(parser) != CSV_EPARSE))
        return tutti_fail_memory(err, "reading a table");
    if (!is_sound)
        return tutti_fail(err, TUTTI_ERR_INPUT, "line %d: a quotation mark is never closed",
                          reader->line);
    return TUTTI_OK;
}

enum tutti_status tutti_table_parse(const char *text, char delimiter, size_t max_cells,
                                    struct tutti_table *table, struct tutti_error *err)
{
    *table = (struct tutti_table){0};
    struct table_reader reader = {table, .skips_empty = delimiter == ' ', .max_cells = max_cells};
    char *copy = strdup(text);
    if (!copy)
        return tutti_fail_memory(err, "reading a table");
    for (char *tab = copy; delimiter == ' ' && (tab = strchr(tab, '\t'));)
        *tab = ' ';
    struct csv_parser parser;
    csv_init(&parser, CSV_EMPTY_IS_NULL);
    csv_set_delim(&parser, (unsigned char)delimiter);
    /* Its buffer grows by this much at a time, so a small value makes one long cell slow. */
    csv_set_blk_size(&parser, strlen(text) / 64 + 128);
    enum tutti_status status = feed(&parser, copy, &reader, err);
    csv_free(&parser);
    free(copy);
    return status;
}

void tutti_table_clear(struct tutti_table *table)
{
    free(table->rows);
    free(table->cells);
    free(table->text);
    *table = (struct tutti_table){0};
}
