/* Finds the matrix among a table's titles, headers, labels and totals. The shape follows from the
 * table alone, so that a file for another number of ranks is refused and not read askew. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "ir/matrix/parts.h"
#include "support/array.h"
#include "support/text.h"

enum { NONE = -1 };

/* The rows or the columns that may be ranks. */
struct side {
    int *places;        /* in the table */
    const char **names; /* by position in `places`; empty where there are none */
    int count;
};

struct finder {
    const struct tutti_table *table;
    int header, first_row; /* the rows of data start at `first_row` */
    int width, leftmost;   /* of those rows; `leftmost` is the first column with any content */
    bool has_labels;       /* in that column */
    struct side rows, columns;
};

struct census {
    int words, numbers;
};

static const char *cell(const struct finder *finder, int row, int column)
{
    return row == NONE ? "" : tutti_table_cell(finder->table, row, column);
}

static struct census count_cells(const struct finder *finder, int row, int from)
{
    struct census census = {0};
    for (int column = from; column < finder->table->rows[row].count; column++) {
        const char *text = cell(finder, row, column);
        if (*text)
            ++*(tutti_matrix_cell_is_word(text) ? &census.words : &census.numbers);
    }
    return census;
}

static bool is_blank(const struct finder *finder, int row)
{
    for (int column = 0; column < finder->table->rows[row].count; column++)
        if (*cell(finder, row, column))
            return false;
    return true;
}

static bool is_total(const char *name)
{
    static const char *const totals[] = {"total", "totals", "grand total", "sum", "all"};
    for (size_t i = 0; i < TUTTI_LENGTH(totals); i++)
        if (tutti_names_match(name, totals[i]))
            return true;
    return false;
}

/* How many of a row's cells count up from 0 or 1, if all do but a word at either end; or 0. */
static int counted_in_row(const struct finder *finder, int row)
{
    int count = 0, first = 0, words = 0;
    for (int column = 0; column < finder->table->rows[row].count; column++) {
        const char *text = cell(finder, row, column);
        if (!*text || is_total(text) || (!count && tutti_matrix_cell_is_word(text) && !words++))
            continue;
        char *end;
        long number = strtol(text, &end, 10);
        first = count ? first : number == 1;
        if (*end || number != first + count++)
            return 0;
    }
    return count;
}

/* The same for a column, from the first row of data on. */
static int counted_in_column(const struct finder *finder, int column)
{
    int count = 0, first = 0;
    for (int row = finder->first_row; row < finder->table->row_count; row++) {
        const char *text = cell(finder, row, column);
        if (count_cells(finder, row, 0).numbers == 0 || is_total(text))
            continue;
        char *end;
        long number = strtol(text, &end, 10);
        first = count ? first : number == 1;
        if (!*text || *end || number != first + count++)
            return 0;
    }
    return count;
}

static int rows_with_numbers(const struct finder *finder, int from)
{
    int count = 0;
    for (int row = from; row < finder->table->row_count; row++)
        count += count_cells(finder, row, 0).numbers > 0;
    return count;
}

/* A column of labels is mostly words. A stray one is a bad cell, and is reported as that. */
static void measure_rows(struct finder *finder)
{
    int majority = 0; /* of words over other cells, in the leftmost column */
    finder->width = 0;
    finder->leftmost = INT32_MAX;
    for (int row = finder->first_row; row < finder->table->row_count; row++) {
        if (!count_cells(finder, row, 0).numbers)
            continue;
        int column = 0;
        while (!*cell(finder, row, column))
            column++;
        if (column < finder->leftmost)
            majority = 0;
        finder->leftmost = TUTTI_MIN(finder->leftmost, column);
        if (column == finder->leftmost)
            majority += tutti_matrix_cell_is_word(cell(finder, row, column)) ? 1 : -1;
        finder->width = TUTTI_MAX(finder->width, finder->table->rows[row].count);
    }
    finder->has_labels = majority > 0;
}

/* A row that counts up is a header if so many rows follow it, and otherwise it is traffic. */
static bool is_numbered_header(const struct finder *finder, int row)
{
    int counted = counted_in_row(finder, row), following = 0;
    for (int next = row + 1; counted > 1 && next < finder->table->row_count; next++)
        following += finder->table->rows[next].count >= counted;
    return counted > 1 && following >= counted &&
           (rows_with_numbers(finder, row + 1) >= counted || following == counted ||
            count_cells(finder, row + 1, 0).words || !*cell(finder, row, 0));
}

static enum tutti_status find_header(struct finder *finder, struct tutti_error *err)
{
    const struct tutti_table *table = finder->table;
    int row = 0, widest = 0;
    for (int i = 0; i < table->row_count; i++) {
        struct census census = count_cells(finder, i, 0);
        widest = census.numbers > census.words ? TUTTI_MAX(widest, table->rows[i].count) : widest;
    }
    finder->header = NONE;
    for (; row < table->row_count; row++) {
        struct census census = count_cells(finder, row, 0);
        bool is_title = census.words && 2 * table->rows[row].count <= widest;
        if (census.numbers && census.numbers >= census.words && !is_title)
            break;
        if (census.words > 1 && !is_title)
            finder->header = row;
    }
    if (row == table->row_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "it has no row of numbers");
    if (finder->header == NONE && is_numbered_header(finder, row))
        finder->header = row;
    finder->first_row = finder->header + 1;
    measure_rows(finder);
    if (finder->width == 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "it has no row of numbers under its header");
    return TUTTI_OK;
}

/* A column that counts up is one of labels if so many columns follow it. */
static void find_numbered_labels(struct finder *finder)
{
    int counted = counted_in_column(finder, finder->leftmost), last = 0;
    for (int row = TUTTI_MAX(finder->header, 0); row < finder->table->row_count; row++)
        for (int column = last; column < finder->table->rows[row].count; column++)
            last = *cell(finder, row, column) ? column : last;
    finder->has_labels |=
        counted > 1 && (last - finder->leftmost >= counted ||
                        (finder->header == NONE && finder->width - finder->leftmost > counted + 1));
}

static void append(struct side *side, int place, const char *name)
{
    side->places[side->count] = place;
    side->names[side->count++] = name;
}

static enum tutti_status list_columns(struct finder *finder, struct tutti_error *err)
{
    int header = finder->header, first = finder->has_labels ? finder->leftmost + 1 : 0;
    /* R and pandas may write no cell above the labels. */
    int shift = header != NONE && finder->has_labels && *cell(finder, header, 0) &&
                finder->table->rows[header].count == finder->width - 1;
    for (int column = first; column < finder->width; column++) {
        const char *name = cell(finder, header, column - shift);
        if (header == NONE || (*name && !is_total(name)))
            append(&finder->columns, column, name);
        for (int row = header + 1; header != NONE && !*name && row < finder->table->row_count;
             row++)
            if (*cell(finder, row, column) && count_cells(finder, row, 0).numbers)
                return tutti_fail(
                    err, TUTTI_ERR_INPUT, "line %d has '%.40s' in column %d, which has no header",
                    finder->table->rows[row].line, cell(finder, row, column), column + 1);
    }
    if (header != NONE && *cell(finder, header, finder->width - shift))
        return tutti_fail(err, TUTTI_ERR_INPUT, "the header on line %d is longer than any row",
                          finder->table->rows[header].line);
    return TUTTI_OK;
}

/* Rows of words alone are titles and notes, unless the word is the label of a rank that sends
 * nothing. A row that is too short may have been cut off, so it is not filled with zeros. */
static enum tutti_status list_rows(struct finder *finder, struct tutti_error *err)
{
    int needed = finder->columns.count ? finder->columns.places[finder->columns.count - 1] + 1 : 0;
    for (int row = finder->first_row; row < finder->table->row_count; row++) {
        const struct tutti_table_row *entry = &finder->table->rows[row];
        const char *label = finder->has_labels ? cell(finder, row, finder->leftmost) : "";
        struct census census = count_cells(finder, row, 0);
        bool is_note = census.numbers == 0 && (entry->count < needed || (census.words && !*label));
        if (is_note || is_total(label) || (finder->has_labels && is_blank(finder, row)))
            continue;
        if (entry->count < needed)
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "line %d has %d cell%s, and others have %d; a number with commas in "
                              "it needs quotation marks",
                              entry->line, entry->count, entry->count == 1 ? "" : "s", needed);
        append(&finder->rows, row, label);
    }
    return TUTTI_OK;
}

static bool is_empty(const struct finder *finder, const struct side *side, int position)
{
    const struct side *across = side == &finder->rows ? &finder->columns : &finder->rows;
    for (int i = 0; i < across->count; i++)
        if (side == &finder->rows ? *cell(finder, side->places[position], across->places[i])
                                  : *cell(finder, across->places[i], side->places[position]))
            return false;
    return true;
}

/* Brings a side down to `wanted` by dropping rows or columns with nothing in them. Which are
 * margins is clear only if all of them are, or if they can only be those at the end. */
static void drop_margins(const struct finder *finder, struct side *side, int wanted)
{
    int empty = 0, trailing = 0, kept = 0;
    for (int i = 0; side->count > wanted && i < side->count; i++) {
        bool is_margin = is_empty(finder, side, i);
        empty += is_margin;
        trailing = is_margin ? trailing + 1 : 0;
    }
    int excess = side->count - wanted;
    if (excess > 0 && excess == empty) {
        for (int i = 0; i < side->count; i++)
            if (!is_empty(finder, side, i)) {
                side->places[kept] = side->places[i];
                side->names[kept++] = side->names[i];
            }
        side->count = kept;
    } else if (excess > 0 && trailing >= excess && !is_empty(finder, side, 0) &&
               (side == &finder->columns || trailing == empty)) {
        side->count = wanted;
    }
}

static bool has_name(const struct side *side, const char *name)
{
    for (int i = 0; i < side->count; i++)
        if (strcmp(side->names[i], name) == 0)
            return true;
    return false;
}

/* Where every row's label heads a column, another column without numbers is one of notes. */
static void drop_notes(struct finder *finder)
{
    struct side *rows = &finder->rows, *columns = &finder->columns;
    bool has_extras = columns->count > rows->count;
    for (int i = 0; has_extras && i < rows->count; i++)
        has_extras = *rows->names[i] && has_name(columns, rows->names[i]);
    int count = columns->count;
    columns->count = has_extras ? 0 : count;
    for (int i = 0; has_extras && i < count; i++) {
        bool is_traffic = has_name(rows, columns->names[i]);
        for (int j = 0; !is_traffic && j < rows->count; j++) {
            const char *text = cell(finder, rows->places[j], columns->places[i]);
            is_traffic = *text && !tutti_matrix_cell_is_word(text);
        }
        if (is_traffic)
            append(columns, columns->places[i], columns->names[i]);
    }
}

static enum tutti_status refuse_shape(const struct finder *finder, struct tutti_error *err)
{
    const struct side *rows = &finder->rows, *columns = &finder->columns;
    const struct side *longer = rows->count > columns->count ? rows : columns;
    char odd[96] = "";
    for (int i = longer->count - 1; finder->has_labels && finder->header != NONE && i >= 0; i--)
        if (!has_name(longer == rows ? columns : rows, longer->names[i]))
            snprintf(odd, sizeof odd, "; '%.40s' has no %s", longer->names[i],
                     longer == rows ? "column" : "row");
    return tutti_fail(err, TUTTI_ERR_INPUT,
                      "it has %d row%s and %d column%s of traffic, and needs one of each for "
                      "every rank%s",
                      rows->count, rows->count == 1 ? "" : "s", columns->count,
                      columns->count == 1 ? "" : "s", odd);
}

static int number_at_end(const char *name)
{
    const char *end = name + strlen(name), *start = end;
    while (start > name && isdigit((unsigned char)start[-1]))
        start--;
    return start == end || end - start > 6 ? NONE : (int)strtol(start, NULL, 10);
}

/* Names such as gpu0, gpu1, gpu10, gpu2, which a pivot table sorts as text, give the ranks by their
 * numbers. Returns false if they are not each rank's number once. */
static bool order_by_number(const struct side *side, int *out)
{
    int least = INT32_MAX;
    for (int i = 0; i < side->count; i++) {
        least = TUTTI_MIN(least, number_at_end(side->names[i]));
        out[i] = NONE;
    }
    for (int i = 0; i < side->count; i++) {
        int rank = number_at_end(side->names[i]) - least;
        if (least == NONE || rank >= side->count || out[rank] != NONE)
            return false;
        out[rank] = side->places[i];
    }
    return true;
}

static enum tutti_status order_ranks(const struct finder *finder, struct tutti_matrix_frame *frame,
                                     struct tutti_error *err)
{
    const struct side *rows = &finder->rows, *columns = &finder->columns;
    bool has_ordered_rows = order_by_number(rows, frame->rows);
    bool has_ordered_columns = order_by_number(columns, frame->columns);
    if (!has_ordered_rows)
        memcpy(frame->rows, rows->places, rows->count * sizeof *frame->rows);
    if (!has_ordered_columns)
        memcpy(frame->columns, columns->places, columns->count * sizeof *frame->columns);
    frame->ranks = rows->count;
    for (int i = 0; !(has_ordered_rows && has_ordered_columns) && i < rows->count; i++)
        for (int j = 0; *rows->names[i] && strcmp(rows->names[i], columns->names[i]) != 0 &&
                        j < columns->count;
             j++)
            if (strcmp(rows->names[i], columns->names[j]) == 0)
                return tutti_fail(err, TUTTI_ERR_INPUT,
                                  "'%.40s' is row %d but column %d; put both in the order of the "
                                  "ranks",
                                  rows->names[i], i + 1, j + 1);
    return TUTTI_OK;
}

static enum tutti_status find(struct finder *finder, int rank_count,
                              struct tutti_matrix_frame *frame, struct tutti_error *err)
{
    struct side *rows = &finder->rows, *columns = &finder->columns;
    TUTTI_TRY(find_header(finder, err));
    find_numbered_labels(finder);
    TUTTI_TRY(list_columns(finder, err));
    TUTTI_TRY(list_rows(finder, err));
    if (columns->count == 3 && tutti_names_match(columns->names[2], "bytes"))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "it lists pairs of ranks, and a matrix needs a row and a column for each "
                          "rank");
    drop_notes(finder);
    int wanted = finder->header != NONE ? columns->count
                 : rank_count           ? rank_count
                                        : TUTTI_MIN(rows->count, columns->count);
    drop_margins(finder, rows, wanted);
    drop_margins(finder, columns, wanted);
    if (rows->count != columns->count || rows->count == 0)
        return refuse_shape(finder, err);
    if (rank_count && rows->count != rank_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "it is for %d rank%s, and there are %d",
                          rows->count, rows->count == 1 ? "" : "s", rank_count);
    if (rows->count > TUTTI_MAX_MATRIX_RANKS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %d ranks",
                          TUTTI_MAX_MATRIX_RANKS);
    return order_ranks(finder, frame, err);
}

enum tutti_status tutti_matrix_find_frame(const struct tutti_table *table, int rank_count,
                                          struct tutti_matrix_frame *frame, struct tutti_error *err)
{
    int most = table->row_count;
    for (int row = 0; row < table->row_count; row++)
        most = TUTTI_MAX(most, table->rows[row].count);
    *frame = (struct tutti_matrix_frame){0};
    if (most > 2 * TUTTI_MAX_MATRIX_RANKS)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "it has %d rows or columns, and the limit is %d ranks", most,
                          TUTTI_MAX_MATRIX_RANKS);
    frame->rows = tutti_array_create(most, sizeof *frame->rows);
    frame->columns = tutti_array_create(most, sizeof *frame->columns);
    int *places = tutti_array_create(2 * (size_t)most, sizeof *places);
    const char **names = tutti_array_create(2 * (size_t)most, sizeof *names);
    enum tutti_status status = tutti_fail_memory(err, "reading a matrix");
    if (frame->rows && frame->columns && places && names) {
        struct finder finder = {table, .rows = {places, names, 0},
                                .columns = {places + most, names + most, 0}};
        status = find(&finder, rank_count, frame, err);
    }
    free(places);
    free(names);
    return status;
}
