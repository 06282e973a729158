/* A column is one way to deliver a block: a path, a tree, or a tree of sums followed by a tree of
 * copies. A block's mix is the columns that are known for it, each with the amount that takes it.
 * Amounts are in units of the list's largest block, so a load over a rate is a cost. */
#ifndef TUTTI_ALGORITHMS_COLUMNS_COLUMN_H
#define TUTTI_ALGORITHMS_COLUMNS_COLUMN_H

#include "ir/algorithm.h"

struct tutti_column_send {
    int route, step;
    enum tutti_send_op op;
};

/* The sends of a column that is being put together. */
struct tutti_column_draft {
    struct tutti_column_send *sends;
    int count, steps;
    size_t capacity;
};

struct tutti_column_use {
    int resource, times;
};

struct tutti_column {
    double amount;
    double exact_amount; /* before it was rounded to whole chunks */
    double price;        /* when it was last priced */
    int best_chunks;     /* in the best rounding so far */
    int steps, send_count, use_count;
    uint64_t hash;
    struct tutti_column_use *uses; /* by ascending resource; in the same allocation */
    struct tutti_column_send sends[];
};

struct tutti_mix {
    int block;
    double size;
    double chunk_size; /* or 0 while amounts need not be whole chunks */
    struct tutti_column **columns;
    int count;
    size_t capacity;
};

enum tutti_status tutti_column_draft_add(struct tutti_column_draft *draft,
                                         struct tutti_column_send send, struct tutti_error *err);
/* Adds the draft with an amount of 0, unless the mix has a column on the same routes. */
enum tutti_status tutti_mix_add(struct tutti_mix *mix, const struct tutti_column_draft *draft,
                                const struct tutti_routes *routes, struct tutti_error *err);
/* Takes on the model's columns of at most that many steps, with their amounts. Its own columns, of
 * which it must have some, share the rest as they shared the whole. */
enum tutti_status tutti_mix_imitate(struct tutti_mix *mix, const struct tutti_mix *model,
                                    int max_steps, const struct tutti_routes *routes,
                                    struct tutti_error *err);
/* Of the columns that nothing takes, it keeps only the `spare` cheapest. */
void tutti_mix_prune(struct tutti_mix *mix, int spare);
void tutti_mix_clear(struct tutti_mix *mix);

#endif
