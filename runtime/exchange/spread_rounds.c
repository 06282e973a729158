/* The transfers that one rank makes in each round of a spread alltoallv. */
#include "runtime/exchange/policy.h"
#include "runtime/exchange/spread.h"
#include "runtime/lower/timetable.h"
#include "support/array.h"
#include "support/rounding.h"

struct slicing {
    const struct tutti_spread *spread;
    const struct tutti_spread_part *part;
    uint64_t slice_bytes;
    uint64_t room; /* where the part's two slices lie in the temporary buffer, if it is forwarded */
};

/* Makes this rank's transfer for one hop of the part, if it has one in that round. A part with too
 * few bytes for every round starts in one that depends on its ends, which evens out the rounds. */
static bool make_transfer(const struct slicing *slicing, int round, int hop,
                          struct tutti_spread_transfer *transfer)
{
    const struct tutti_spread_part *part = slicing->part;
    const int *way = part->way;
    int rank = slicing->spread->rank, slices = slicing->spread->slices, turn = round - hop;
    bool sending = way[hop] == rank;
    if (sending == (way[hop + 1] == rank) || turn < 0 || turn >= slices)
        return false;
    uint64_t start = (turn + way[0] + way[3]) % slices * slicing->slice_bytes;
    if (start >= part->bytes)
        return false;
    *transfer = (struct tutti_spread_transfer){
        .peer = way[hop + sending],
        .sending = sending,
        .place = rank == way[0]   ? TUTTI_IN_SENT_BLOCK
                 : rank == way[3] ? TUTTI_IN_RECEIVED_BLOCK
                                  : TUTTI_IN_TEMPORARY,
        .block = sending ? way[3] : way[0],
        .offset = part->offset + start,
        .bytes = TUTTI_MIN(slicing->slice_bytes, part->bytes - start)};
    if (transfer->place == TUTTI_IN_TEMPORARY)
        transfer->offset = slicing->room + turn % 2 * slicing->slice_bytes;
    return true;
}

size_t tutti_spread_round(const struct tutti_spread *spread, int round,
                          struct tutti_spread_transfer *transfers)
{
    struct slicing slicing = {.spread = spread};
    size_t count = 0;
    for (size_t i = 0; i < spread->part_count; i++) {
        const struct tutti_spread_part *part = slicing.part = &spread->parts[i];
        uint64_t share = tutti_divide_up(part->bytes, spread->slices);
        slicing.slice_bytes =
            TUTTI_MAX(tutti_round_up(share, TUTTI_GRAIN_BYTES), TUTTI_SPREAD_LEAST_SLICE_BYTES);
        for (int hop = 0; hop < 3; hop++)
            count += make_transfer(&slicing, round, hop, &transfers[count]);
        if (spread->rank != part->way[0] && spread->rank != part->way[3])
            slicing.room += 2 * slicing.slice_bytes;
    }
    return count;
}
