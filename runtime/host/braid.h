/* The long folds of one tick, run together. A core is limited by how many cache misses it keeps in
 * flight, so the folds fetch ahead, and take turns in tiles so that the misses of one overlap the
 * hits of another. A frame can then be answered in its own buffer while its lines are still in the
 * first cache, and each line crosses between two cores once for two frames' worth of use. */
#ifndef TUTTI_RUNTIME_HOST_BRAID_H
#define TUTTI_RUNTIME_HOST_BRAID_H

#include "runtime/host/fold.h"

#define TUTTI_BRAID_STRANDS 32
#define TUTTI_BRAID_OPERANDS 64

struct tutti_strand {
    void (*tiles)(const struct tutti_fold *fold, size_t at, size_t end);
    struct tutti_fold fold;
};

struct tutti_braid {
    uint32_t strand_count, source_count, destination_count;
    struct tutti_strand strands[TUTTI_BRAID_STRANDS];
    const char *sources[TUTTI_BRAID_OPERANDS];
    char *destinations[TUTTI_BRAID_OPERANDS];
};

static inline void tutti_braid_clear(struct tutti_braid *braid)
{
    braid->strand_count = braid->source_count = braid->destination_count = 0;
}

/* Takes a copy of a fold that depends on none of the others. False if there is no room for it. */
bool tutti_braid_add(struct tutti_braid *braid, const struct tutti_fold_loops *loops,
                     const struct tutti_fold *fold);

/* Whether what the folds write to the `bytes` at `from` could go to `to` instead, without spoiling
 * what they have yet to read there. A fold may write where an earlier one reads. */
bool tutti_braid_can_divert(const struct tutti_braid *braid, const char *from, size_t bytes,
                            const char *to);
void tutti_braid_divert(struct tutti_braid *braid, const char *from, size_t bytes, char *to);

void tutti_braid_run(const struct tutti_braid *braid, tutti_fold_table *folds);

#endif
