/* A custom collective: a list of blocks, each with a size, the ranks that contribute to it and the
 * ranks that must end with the sum. Create the list, add its blocks, and from then on share it by
 * reference count without changing it.
 *
 * A rank's input buffer is the blocks that it contributes to, and its output buffer those that it
 * receives, both in the order of the list and with no gaps. */
#ifndef TUTTI_IR_BLOCKS_H
#define TUTTI_IR_BLOCKS_H

#include <stdatomic.h>
#include <stddef.h>

#include "ir/collective.h"

#define TUTTI_MAX_BLOCKS (1 << 18)
#define TUTTI_MAX_BLOCK_BYTES (INT64_C(1) << 40)
#define TUTTI_MAX_LISTED_RANKS (1 << 21) /* by all blocks, in sets that are not every rank */

struct tutti_ranks {
    const int *ranks; /* in a list: ascending, with none twice */
    int count;
};

struct tutti_listed_block {
    int64_t bytes;
    struct tutti_ranks contributors, receivers;
    /* The only ranks that may hold any of it, which include both sets above. It is empty if all
     * may. Relays and aggregators always may. */
    struct tutti_ranks carriers;
};

struct tutti_block_list {
    char *name;
    int rank_count;
    struct tutti_listed_block *blocks;
    int count;
    int64_t largest_bytes; /* of a block */
    int64_t message_bytes; /* of the largest buffer of any rank */
    int64_t *input_bytes;  /* by rank */
    int64_t *output_bytes; /* by rank */
    bool reduces;          /* some block has several contributors */
    bool multicasts;       /* some block has several receivers */

    /* Private. */
    atomic_int references;
    size_t capacity, listed_ranks;
    int *every_rank; /* 0 to N - 1, into which sets of consecutive ranks point */
};

enum tutti_status tutti_block_list_create(const char *name, int rank_count,
                                          struct tutti_block_list **out, struct tutti_error *err);
/* Copies the block. Its sets may be in any order, and its carriers need not repeat the other two.
 * TUTTI_ERR_INPUT for a size, a set or a rank that cannot be, or past a limit above. */
enum tutti_status tutti_block_list_add(struct tutti_block_list *list,
                                       const struct tutti_listed_block *block,
                                       struct tutti_error *err);
/* Adds the blocks of a named collective among `members`, in which members.ranks[i] plays rank i and
 * `root` is such an i. They come in the order of its block numbers. With `is_confined` the members
 * are their carriers. */
enum tutti_status tutti_block_list_add_collective(struct tutti_block_list *list,
                                                  enum tutti_collective collective,
                                                  struct tutti_ranks members, int root,
                                                  int64_t block_bytes, bool is_confined,
                                                  struct tutti_error *err);
/* An alltoallv, in which bytes[i * N + j] go from rank i to rank j. Its blocks are the cells that
 * are not 0, row by row, so the buffers are those of MPI_Alltoallv with no gaps. */
enum tutti_status tutti_block_list_of_matrix(const int64_t *bytes, int rank_count,
                                             struct tutti_block_list **out,
                                             struct tutti_error *err);
struct tutti_block_list *tutti_block_list_retain(const struct tutti_block_list *list);
void tutti_block_list_release(struct tutti_block_list *list);

/* Equal for lists with the same blocks in the same order, whatever their names. */
uint64_t tutti_block_list_hash(const struct tutti_block_list *list);
/* By block: where it starts in that rank's buffers, in bytes, or -1 where it is not there. */
void tutti_block_list_offsets(const struct tutti_block_list *list, int rank, int64_t *in_input,
                              int64_t *in_output);

bool tutti_ranks_have(struct tutti_ranks set, int rank);

static inline bool tutti_block_may_rest_at(const struct tutti_listed_block *block, int rank)
{
    return block->carriers.count == 0 || rank < 0 || tutti_ranks_have(block->carriers, rank);
}

/* Whether anything must be sent, which is not so for a block from one rank to itself. */
static inline bool tutti_block_moves(const struct tutti_listed_block *block)
{
    return block->contributors.count > 1 || block->receivers.count > 1 ||
           block->contributors.ranks[0] != block->receivers.ranks[0];
}

/* With C `chunks`, the largest block is cut into C, and every other into the fewest equal parts
 * that are no larger. A chunk's weight is its size in units of 1 / C bytes. So weights are whole,
 * those of a block add up to exactly C times its bytes, and a chunk of the largest block weighs
 * `largest_bytes`, which is what a link of unit bandwidth carries in a round. */
static inline int tutti_block_chunk_count(const struct tutti_block_list *list, int block,
                                          int chunks)
{
    return (int)((list->blocks[block].bytes * chunks - 1) / list->largest_bytes + 1);
}

/* The weights of one block's chunks differ by at most 1, and the heavier ones come first. */
static inline int64_t tutti_block_chunk_weight(const struct tutti_block_list *list, int block,
                                               int chunks, int index)
{
    int64_t total = list->blocks[block].bytes * chunks;
    int count = tutti_block_chunk_count(list, block, chunks);
    return total / count + (index < total % count);
}

/* The chunks of all blocks. */
int64_t tutti_block_list_chunk_count(const struct tutti_block_list *list, int chunks);

#endif
