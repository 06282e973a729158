/* What a list of blocks asks for: in words, and as a picture of the bytes between ranks. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ir/blocks.h"
#include "support/array.h"
#include "synth/policy.h"
#include "synth/show/markup.h"
#include "synth/show/views.h"

enum { PICTURE_SIDE = 448, MARGIN = 48, MOST_RANGES = 8 };

/* As "0-3,7", and cut short after a few ranges. */
static void print_ranks(FILE *stream, struct tutti_ranks set)
{
    int at = 0;
    for (int ranges = 0; at < set.count && ranges < MOST_RANGES; ranges++) {
        int low = set.ranks[at], high = low;
        while (++at < set.count && set.ranks[at] == high + 1)
            high++;
        fputs(ranges ? "," : "", stream);
        fprintf(stream, high > low ? "%d-%d" : "%d", low, high);
    }
    if (at < set.count)
        fprintf(stream, " and %d more", set.count - at);
}

/* It has no user's text, and nothing that markup would need escaped. */
static void print_blocks(FILE *stream, const struct tutti_algorithm *algorithm, int most)
{
    const struct tutti_block_list *list = algorithm->list;
    for (int i = 0; i < TUTTI_MIN(list->count, most); i++) {
        const struct tutti_listed_block *block = &list->blocks[i];
        int first = algorithm->first_chunks[i], last = algorithm->first_chunks[i + 1] - 1;
        fprintf(stream, "  block %d: %" PRId64 " byte%s %s ", i, block->bytes,
                block->bytes == 1 ? "" : "s",
                block->contributors.count > 1 ? "summed from" : "from");
        print_ranks(stream, block->contributors);
        fputs(" to ", stream);
        print_ranks(stream, block->receivers);
        fputs(block->carriers.count ? " through " : "", stream);
        print_ranks(stream, block->carriers);
        fprintf(stream, last > first ? ", chunks %d-%d\n" : ", chunk %d\n", first, last);
    }
    if (list->count > most)
        fprintf(stream, "  and %d more blocks, which the file lists\n", list->count - most);
}

void tutti_show_blocks(const struct tutti_algorithm *algorithm)
{
    putchar('\n');
    print_blocks(stdout, algorithm, TUTTI_SHOW_BLOCKS_IN_TEXT);
}

struct traffic_picture {
    int ranks, ranks_per_cell, side;
    double *bytes; /* by row, then column */
    double most;
};

/* Counts a block once for each pair of cells with one of its contributors and one of its receivers.
 */
static void add_block(struct traffic_picture *picture, const struct tutti_listed_block *block)
{
    bool is_receiver[TUTTI_SHOW_TRAFFIC_CELLS] = {0};
    for (int i = 0; i < block->receivers.count; i++)
        is_receiver[block->receivers.ranks[i] / picture->ranks_per_cell] = true;
    for (int i = 0, last = TUTTI_NONE; i < block->contributors.count; i++) {
        int row = block->contributors.ranks[i] / picture->ranks_per_cell;
        for (int column = 0; row != last && column < picture->side; column++) {
            double *bytes = &picture->bytes[row * picture->side + column];
            *bytes += is_receiver[column] ? (double)block->bytes : 0;
            picture->most = fmax(picture->most, *bytes);
        }
        last = row;
    }
}

static void print_cell_ranks(FILE *stream, const struct traffic_picture *picture, int cell)
{
    int low = cell * picture->ranks_per_cell;
    int high = TUTTI_MIN(low + picture->ranks_per_cell, picture->ranks) - 1;
    fprintf(stream, high > low ? "%d-%d" : "%d", low, high);
}

static void draw_cells(FILE *stream, const struct traffic_picture *picture, double size)
{
    for (int i = 0; i < picture->side * picture->side; i++) {
        int row = i / picture->side, column = i % picture->side;
        if (picture->bytes[i] == 0)
            continue;
        fprintf(stream,
                "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' fill='#0a46a0' "
                "fill-opacity='%.2f'><title>",
                MARGIN + column * size, MARGIN + row * size, size, size,
                0.08 + 0.92 * picture->bytes[i] / picture->most);
        print_cell_ranks(stream, picture, row);
        fputs(" to ", stream);
        print_cell_ranks(stream, picture, column);
        fprintf(stream, ": %s bytes</title></rect>\n", tutti_size_format(picture->bytes[i]).text);
    }
}

static void draw(FILE *stream, const struct traffic_picture *picture)
{
    double size = (double)PICTURE_SIDE / picture->side;
    fprintf(stream, "<div style='max-width: %dpx'>", PICTURE_SIDE + 2 * MARGIN);
    tutti_markup_open_svg(stream, PICTURE_SIDE + 2 * MARGIN, PICTURE_SIDE + MARGIN + 8);
    fprintf(stream,
            "<text x='%d' y='18'>Bytes from each row's rank to each column's; the darkest is "
            "%s</text>\n"
            "<rect x='%d' y='%d' width='%d' height='%d' fill='none' stroke='#999'/>\n",
            MARGIN, tutti_size_format(picture->most).text, MARGIN, MARGIN, PICTURE_SIDE,
            PICTURE_SIDE);
    for (int cell = 0; cell < picture->side; cell += (picture->side + 7) / 8) {
        double middle = MARGIN + (cell + 0.5) * size;
        int rank = cell * picture->ranks_per_cell;
        fprintf(stream,
                "<text x='%.1f' y='%d' text-anchor='middle'>%d</text>"
                "<text x='%d' y='%.1f' text-anchor='end'>%d</text>\n",
                middle, MARGIN - 6, rank, MARGIN - 6, middle + 4, rank);
    }
    draw_cells(stream, picture, size);
    fputs("</svg></div>\n", stream);
}

enum tutti_status tutti_show_traffic(FILE *stream, const struct tutti_algorithm *algorithm,
                                     struct tutti_error *err)
{
    const struct tutti_block_list *list = algorithm->list;
    struct traffic_picture picture = {.ranks = list->rank_count};
    picture.ranks_per_cell = (picture.ranks - 1) / TUTTI_SHOW_TRAFFIC_CELLS + 1;
    picture.side = (picture.ranks - 1) / picture.ranks_per_cell + 1;
    picture.bytes = tutti_array_create((size_t)picture.side * picture.side, sizeof *picture.bytes);
    if (!picture.bytes)
        return tutti_fail_memory(err, "drawing the traffic");
    for (int i = 0; i < list->count; i++)
        add_block(&picture, &list->blocks[i]);
    fputs("<section id='traffic'>\n", stream);
    draw(stream, &picture);
    fputs("<details><summary>The blocks and their chunks</summary><pre>\n", stream);
    print_blocks(stream, algorithm, TUTTI_SHOW_BLOCKS_IN_PAGE);
    fputs("</pre></details>\n</section>\n", stream);
    free(picture.bytes);
    return TUTTI_OK;
}
