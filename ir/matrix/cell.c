/* One cell of a matrix, in the ways that people and spreadsheets spell numbers. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ir/matrix/parts.h"
#include "support/array.h"
#include "support/text.h"

enum { MAX_CELL_BYTES = 100 };

/* A number with every mark of grouping but "." and "," turned into "_", and what follows it. */
struct spelling {
    char digits[MAX_CELL_BYTES + 1];
    const char *rest;
};

static size_t grouping_mark_length(const char *text)
{
    static const char *const marks[] = {" ", "'", "_", "\u2019", "\u2009", "\u202f"};
    for (size_t i = 0; i < TUTTI_LENGTH(marks); i++)
        if (strncmp(text, marks[i], strlen(marks[i])) == 0)
            return strlen(marks[i]);
    return 0;
}

/* A spreadsheet keeps a number as text behind an apostrophe. */
static const char *skip_prefix(const char *cell)
{
    return cell + (*cell == '+' || *cell == '\'');
}

static struct spelling spell(const char *cell)
{
    struct spelling spelling = {.rest = skip_prefix(cell)};
    for (size_t length = 0; length < MAX_CELL_BYTES; length++) {
        size_t mark = grouping_mark_length(spelling.rest);
        if (mark && length && isdigit((unsigned char)spelling.rest[mark])) {
            spelling.digits[length] = '_';
            spelling.rest += mark;
        } else if (*spelling.rest && strchr("0123456789.,", *spelling.rest)) {
            spelling.digits[length] = *spelling.rest++;
        } else {
            break;
        }
    }
    return spelling;
}

/* Groups are of three digits, or as in India of two before the last. */
static bool is_well_grouped(const char *digits, size_t length)
{
    size_t group = strspn(digits, "0123456789");
    if (group >= length)
        return true;
    if (group < 1 || group > 3 || digits[0] == '0')
        return false;
    for (size_t at = group; at < length; at += group + 1) {
        char mark = digits[strcspn(digits, "_.,")];
        group = strspn(digits + at + 1, "0123456789");
        if (digits[at] != mark || group < 2 || group > 3)
            return false;
    }
    return group == 3;
}

static bool is_dash(const char *cell)
{
    return strcmp(cell, "-") == 0 || strcmp(cell, "\u2013") == 0 || strcmp(cell, "\u2014") == 0;
}

bool tutti_matrix_cell_is_crossed_out(const char *cell)
{
    static const char *const marks[] = {"x", "na", "n/a", "nan"};
    for (size_t i = 0; i < TUTTI_LENGTH(marks); i++)
        if (tutti_names_match(cell, marks[i]))
            return true;
    return false;
}

/* Most cells are a few digits, and a large matrix has millions. */
static bool is_plain(const char *cell)
{
    size_t length = 0;
    while (isdigit((unsigned char)cell[length]))
        length++;
    return !cell[length] && length <= 12;
}

bool tutti_matrix_cell_is_word(const char *cell)
{
    int64_t bytes;
    return !is_plain(cell) && !tutti_matrix_cell_is_crossed_out(cell) &&
           tutti_matrix_cell_read(cell, '.', &bytes, NULL) == TUTTI_ERR_UNSUPPORTED &&
           tutti_matrix_cell_read(cell, ',', &bytes, NULL) == TUTTI_ERR_UNSUPPORTED;
}

char tutti_matrix_cell_decimal_mark(const char *cell)
{
    if (is_plain(cell))
        return 0;
    struct spelling spelling = spell(cell);
    const char *first = strpbrk(spelling.digits, ".,"), *last = first;
    if (!first)
        return 0;
    while (strpbrk(last + 1, ".,"))
        last = strpbrk(last + 1, ".,");
    bool groups = tolower((unsigned char)*spelling.rest) != 'e' &&
                  is_well_grouped(spelling.digits, strlen(spelling.digits));
    if (!groups)
        return *last;
    return first == last ? 0 : *last == '.' ? ',' : '.';
}

/* Writes the number as C spells it. Returns false if its marks make no sense. */
static bool normalize(const struct spelling *spelling, char decimal_mark, char *plain)
{
    const char *digits = spelling->digits;
    size_t whole = strcspn(digits, decimal_mark == ',' ? "," : ".");
    if (!strpbrk(digits, "0123456789") || !is_well_grouped(digits, whole) ||
        (digits[whole] && strpbrk(digits + whole + 1, "_.,")))
        return false;
    for (size_t i = 0; digits[i]; i++)
        if (i == whole)
            *plain++ = '.';
        else if (isdigit((unsigned char)digits[i]))
            *plain++ = digits[i];
    snprintf(plain, MAX_CELL_BYTES, "%s", spelling->rest + (*spelling->rest == ' '));
    return true;
}

/* TUTTI_ERR_UNSUPPORTED is for a cell that is no number at all. */
enum tutti_status tutti_matrix_cell_read(const char *cell, char decimal_mark, int64_t *bytes,
                                         struct tutti_error *err)
{
    *bytes = is_plain(cell) ? strtoll(cell, NULL, 10) : 0;
    if (is_plain(cell) || is_dash(cell))
        return TUTTI_OK;
    struct spelling spelling = spell(cell + (*cell == '-'));
    char plain[2 * MAX_CELL_BYTES + 1], *end = plain;
    if (!decimal_mark && strpbrk(spelling.digits, ".,") && !tutti_matrix_cell_decimal_mark(cell))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "'%.40s' is ambiguous, since its mark may set off thousands or decimals; "
                          "save the numbers without it",
                          cell);
    long double value = normalize(&spelling, decimal_mark, plain) && !strpbrk(plain, "xX")
                            ? strtold(plain, &end)
                            : 0;
    if (end == plain || (*end && tutti_size_parse(plain, bytes, NULL) != TUTTI_OK))
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "'%.40s' is not a number of bytes", cell);
    if (*end)
        value = (long double)*bytes;
    if ((*cell == '-' && value > 0) || value != floorl(value) || value > TUTTI_MAX_BLOCK_BYTES)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "'%.40s' is not a whole number of bytes from 0 to %" PRId64, cell,
                          TUTTI_MAX_BLOCK_BYTES);
    *bytes = (int64_t)value;
    return TUTTI_OK;
}
