/* Chooses the delimiter and the decimal mark of a matrix, and reads its cells. */
#include <string.h>

#include "ir/matrix/parts.h"
#include "support/array.h"
#include "support/file.h"
#include "support/text.h"

/* A number may have commas and spaces in it, so those come last. */
static const char DELIMITERS[] = "\t;|, ";

struct sheet {
    struct tutti_table table;
    struct tutti_matrix_frame frame;
    char delimiter, decimal_mark;
};

static const char *cell_of(const struct sheet *sheet, int from, int to)
{
    return tutti_table_cell(&sheet->table, sheet->frame.rows[from], sheet->frame.columns[to]);
}

static enum tutti_status locate(const struct sheet *sheet, int from, int to,
                                struct tutti_error *err)
{
    tutti_error_prefix(err, "line %d, column %d", sheet->table.rows[sheet->frame.rows[from]].line,
                       sheet->frame.columns[to] + 1);
    return TUTTI_ERR_INPUT;
}

/* "1.024" and "1,024" need another cell to show the file's decimal mark. Failing that, a comma sets
 * off thousands, except between semicolons, which spreadsheets use where it sets off decimals. */
static enum tutti_status choose_decimal_mark(struct sheet *sheet, struct tutti_error *err)
{
    const char *example = NULL;
    bool has_points = false;
    for (int from = 0; from < sheet->frame.ranks; from++)
        for (int to = 0; to < sheet->frame.ranks; to++) {
            const char *cell = cell_of(sheet, from, to);
            has_points |= strchr(cell, '.') != NULL;
            char mark = tutti_matrix_cell_decimal_mark(cell);
            if (!mark || tutti_matrix_cell_is_word(cell))
                continue;
            if (example && mark != sheet->decimal_mark) {
                tutti_error_set(err, "'%.40s' and '%.40s' use '.' and ',' in opposite ways", cell,
                                example);
                return locate(sheet, from, to, err);
            }
            example = cell;
            sheet->decimal_mark = mark;
        }
    if (!example && !has_points && sheet->delimiter != ';')
        sheet->decimal_mark = '.';
    return TUTTI_OK;
}

static enum tutti_status read_cells(const struct sheet *sheet, struct tutti_block_list **out,
                                    struct tutti_error *err)
{
    int ranks = sheet->frame.ranks;
    int64_t *bytes = tutti_array_create((size_t)ranks * ranks, sizeof *bytes);
    enum tutti_status status = bytes ? TUTTI_OK : tutti_fail_memory(err, "reading a matrix");
    for (int i = 0; status == TUTTI_OK && i < ranks * ranks; i++) {
        const char *cell = cell_of(sheet, i / ranks, i % ranks);
        if (i / ranks == i % ranks && tutti_matrix_cell_is_crossed_out(cell))
            continue;
        if (tutti_matrix_cell_read(cell, sheet->decimal_mark, &bytes[i], err) != TUTTI_OK)
            status = locate(sheet, i / ranks, i % ranks, err);
    }
    if (status == TUTTI_OK)
        status = tutti_block_list_of_matrix(bytes, ranks, out, err);
    free(bytes);
    return status;
}

static enum tutti_status read_with(const char *text, char delimiter, int rank_count,
                                   struct tutti_block_list **out, struct tutti_error *err)
{
    struct sheet sheet = {.delimiter = delimiter};
    size_t side = TUTTI_MAX_MATRIX_RANKS + 16; /* with room for labels and margins */
    enum tutti_status status = tutti_table_parse(text, delimiter, side * side, &sheet.table, err);
    if (status == TUTTI_OK)
        status = tutti_matrix_find_frame(&sheet.table, rank_count, &sheet.frame, err);
    if (status == TUTTI_OK)
        status = choose_decimal_mark(&sheet, err);
    if (status == TUTTI_OK)
        status = read_cells(&sheet, out, err);
    free(sheet.frame.rows);
    free(sheet.frame.columns);
    tutti_table_clear(&sheet.table);
    return status;
}

static int lines_with(const char *text, char delimiter)
{
    int count = 0;
    for (; (text = strchr(text, delimiter)); count++)
        text += strcspn(text, "\n");
    return count;
}

/* Tries each delimiter that is about as common as the commonest, and reports the first's error.
 * Titles and notes have spaces, so those count only where there is nothing else. */
static enum tutti_status read_text(const char *text, int rank_count, struct tutti_block_list **out,
                                   struct tutti_error *err)
{
    int most = 0;
    for (const char *delimiter = DELIMITERS; *delimiter != ' '; delimiter++)
        most = TUTTI_MAX(most, lines_with(text, *delimiter));
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        int lines = lines_with(text, *delimiter);
        if (*delimiter != ' ' && (lines < 2 || 2 * lines < most))
            continue;
        enum tutti_status status = read_with(text, *delimiter, rank_count, out, err);
        if (status != TUTTI_ERR_INPUT)
            return status;
        err = NULL;
    }
    return TUTTI_ERR_INPUT;
}

enum tutti_status tutti_matrix_parse(const char *text, size_t length, const char *origin,
                                     int rank_count, struct tutti_block_list **out,
                                     struct tutti_error *err)
{
    char *plain = tutti_text_with_plain_spaces(text, length);
    enum tutti_status status = plain ? TUTTI_OK : tutti_fail_memory(err, "reading a matrix");
    if (memchr(text, '\0', length))
        status = tutti_fail(err, TUTTI_ERR_INPUT, "it is not text; save the sheet as CSV");
    if (status == TUTTI_OK)
        status = read_text(plain, rank_count, out, err);
    free(plain);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", origin);
    return status;
}

enum tutti_status tutti_matrix_load(const char *path, int rank_count, struct tutti_block_list **out,
                                    struct tutti_error *err)
{
    char *text;
    size_t length;
    TUTTI_TRY(tutti_file_read_text(path, TUTTI_MAX_MATRIX_BYTES, &text, &length, err));
    enum tutti_status status =
        tutti_matrix_parse(text, length, tutti_file_origin(path), rank_count, out, err);
    free(text);
    return status;
}
