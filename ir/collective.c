#include "ir/collective.h"

#include <assert.h>

#include "support/text.h"

const char *const tutti_collective_names[TUTTI_COLLECTIVE_COUNT + 1] = {
    [TUTTI_BROADCAST] = "broadcast",
    [TUTTI_REDUCE] = "reduce",
    [TUTTI_ALLREDUCE] = "allreduce",
    [TUTTI_ALLGATHER] = "allgather",
    [TUTTI_GATHER] = "gather",
    [TUTTI_SCATTER] = "scatter",
    [TUTTI_REDUCESCATTER] = "reducescatter",
    [TUTTI_ALLTOALL] = "alltoall",
};

const char *tutti_collective_name(enum tutti_collective collective)
{
    return collective == TUTTI_CUSTOM ? "custom" : tutti_collective_names[collective];
}

enum tutti_status tutti_collective_parse(const char *text, enum tutti_collective *out,
                                         struct tutti_error *err)
{
    int position;
    TUTTI_TRY(tutti_name_choose(text, "collective", tutti_collective_names, TUTTI_COLLECTIVE_COUNT,
                                &position, err));
    *out = (enum tutti_collective)position;
    return TUTTI_OK;
}

bool tutti_collective_is_flow(enum tutti_collective collective)
{
    const struct tutti_collective_shape *shape = &tutti_collective_shapes[collective];
    return collective != TUTTI_CUSTOM && !shape->reduces &&
           (shape->input.has_block_per_rank || shape->output.is_root_only);
}

enum tutti_collective tutti_collective_dual(enum tutti_collective collective)
{
    static const enum tutti_collective duals[TUTTI_CUSTOM + 1] = {
        [TUTTI_BROADCAST] = TUTTI_REDUCE,        [TUTTI_REDUCE] = TUTTI_BROADCAST,
        [TUTTI_ALLGATHER] = TUTTI_REDUCESCATTER, [TUTTI_REDUCESCATTER] = TUTTI_ALLGATHER,
        [TUTTI_GATHER] = TUTTI_SCATTER,          [TUTTI_SCATTER] = TUTTI_GATHER,
        [TUTTI_ALLREDUCE] = TUTTI_ALLREDUCE,     [TUTTI_ALLTOALL] = TUTTI_ALLTOALL,
        [TUTTI_CUSTOM] = TUTTI_CUSTOM,
    };
    return duals[collective];
}

int64_t tutti_collective_block_count(enum tutti_collective collective, int ranks)
{
    assert(collective != TUTTI_CUSTOM);
    return collective == TUTTI_ALLTOALL ? (int64_t)ranks * ranks
                                        : tutti_collective_message_blocks(collective, ranks);
}

struct tutti_block tutti_collective_block(enum tutti_collective collective, int ranks, int root,
                                          int64_t block)
{
    assert(collective != TUTTI_CUSTOM);
    const struct tutti_collective_shape *shape = &tutti_collective_shapes[collective];
    /* An input with a block for each rank is ordered by sink, and such an output by source. */
    bool by_sink = shape->input.has_block_per_rank, by_source = shape->output.has_block_per_rank;
    int source = (int)(by_sink && by_source ? block / ranks : block);
    int sink = (int)(by_sink && by_source ? block % ranks : block);
    int other_source = shape->input.is_root_only ? root : TUTTI_EVERY_RANK;
    int other_sink = shape->output.is_root_only ? root : TUTTI_EVERY_RANK;
    return (struct tutti_block){by_source ? source : other_source, by_sink ? sink : other_sink,
                                by_sink ? sink : 0, by_source ? source : 0};
}

enum tutti_status tutti_collective_require_named(enum tutti_collective collective, const char *what,
                                                 struct tutti_error *err)
{
    if (collective == TUTTI_CUSTOM)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "%s takes only the eight named collectives, and not an alltoallv or "
                          "another list of blocks",
                          what);
    return TUTTI_OK;
}

enum tutti_status tutti_collective_check_root(int root, int ranks, struct tutti_error *err)
{
    if (root < 0 || root >= ranks)
        return tutti_fail(err, TUTTI_ERR_INPUT, "root %d is out of range: the ranks are 0 to %d",
                          root, ranks - 1);
    return TUTTI_OK;
}
