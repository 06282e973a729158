/* The message has a part for each leaf of the tree. The ranks under a sum make it for equal ranges
 * of the parts, so a rank has few peers, and the top sum of a part is made at that part's leaf. An
 * allreduce then sends the result back the way that its operands came. */
#include "runtime/lower/sums.h"

#include "runtime/lower/draft.h"
#include "runtime/lower/timetable.h"
#include "support/array.h"
#include "support/rounding.h"

struct summer {
    const struct tutti_sum_tree *tree;
    bool is_allreduce;
    int height;
    int own[TUTTI_MAX_SUM_HEIGHT + 1], leaf_depth; /* by depth: the nodes above this endpoint */
    int part;
    struct tutti_draft draft;
};

static int maker_of(const struct summer *s, int node)
{
    const struct tutti_sum_node *sum = &s->tree->nodes[node];
    return s->tree
        ->leaves[sum->first_leaf + (int64_t)s->part * sum->leaf_count / s->tree->rank_count];
}

static bool makes(const struct summer *s, int depth)
{
    return maker_of(s, s->own[depth]) == s->draft.endpoint;
}

static struct tutti_drafted_task add_task(struct summer *s, int node, int level)
{
    return tutti_draft_task(&s->draft, maker_of(s, node), level, level == s->height);
}

static void transfer(struct summer *s, struct tutti_drafted_task from, struct tutti_drafted_task to)
{
    struct tutti_connector connector = tutti_transfer_connector(0);
    connector.source_node = from.endpoint;
    connector.peer = connector.destination_node = to.endpoint;
    tutti_draft_transfer(&s->draft, from, to, &connector);
}

static void read_input(struct summer *s, struct tutti_drafted_task task)
{
    tutti_draft_read_buffer(&s->draft, task, TUTTI_PLACE_INPUT,
                            s->is_allreduce ? 0 : s->tree->leaves[s->part]);
}

/* `below` is this endpoint's task for an operand, if it makes one. */
static void add_operands(struct summer *s, int sum, struct tutti_drafted_task task,
                         struct tutti_drafted_task below)
{
    const struct tutti_sum_node *nodes = s->tree->nodes;
    TUTTI_EACH_OPERAND (operand, s->tree, sum) {
        if (operand == task.endpoint)
            read_input(s, task);
        else if (maker_of(s, operand) == task.endpoint)
            transfer(s, below, task);
        else
            transfer(s, add_task(s, operand, task.level - 1), task);
        tutti_draft_halve(&s->draft, task,
                          tutti_sum_exponent(nodes[sum].leaf_count) -
                              tutti_sum_exponent(nodes[operand].leaf_count));
    }
}

/* Returns the last task, which is that of the top if this endpoint makes it. */
static struct tutti_drafted_task draft_way_up(struct summer *s)
{
    struct tutti_drafted_task task = {0};
    for (int depth = s->leaf_depth; depth >= 0; depth--) {
        bool is_leaf = depth == s->leaf_depth, leaves_rank = depth > 0 && !makes(s, depth - 1);
        if (!makes(s, depth) || (is_leaf && !leaves_rank))
            continue;
        struct tutti_drafted_task below = task;
        task = add_task(s, s->own[depth], s->height - depth);
        if (is_leaf)
            read_input(s, task);
        add_operands(s, s->own[depth], task, below);
        if (leaves_rank)
            transfer(s, task, add_task(s, s->own[depth - 1], task.level + 1));
    }
    return task;
}

static void draft_way_down(struct summer *s, struct tutti_drafted_task task)
{
    for (int depth = 0; depth <= s->leaf_depth; depth++) {
        if (!makes(s, depth))
            continue;
        if (depth > 0 && !makes(s, depth - 1)) {
            task = add_task(s, s->own[depth], s->height + depth);
            transfer(s, add_task(s, s->own[depth - 1], task.level - 1), task);
        }
        if (depth == s->leaf_depth)
            tutti_draft_write_output(&s->draft, task, 0);
        struct tutti_drafted_task sender = task;
        TUTTI_EACH_OPERAND (operand, s->tree, s->own[depth]) {
            if (operand == sender.endpoint)
                continue;
            struct tutti_drafted_task receiver = add_task(s, operand, sender.level + 1);
            transfer(s, sender, receiver);
            task = receiver.endpoint == sender.endpoint ? receiver : task;
        }
    }
}

static int depth_of(const struct tutti_sum_tree *tree, int node)
{
    int depth = 0;
    for (; tree->nodes[node].parent != TUTTI_NONE; node = tree->nodes[node].parent)
        depth++;
    return depth;
}

/* At one level, a connection carries no more than the range of parts for which its upper end makes
 * one sum. The parts go to the passes round-robin. */
static struct tutti_program_shape shape_of(const struct summer *s, uint32_t frame_units)
{
    const struct tutti_sum_tree *tree = s->tree;
    uint32_t ranges[TUTTI_MAX_SUM_HEIGHT] = {0}, longest = 0, ways = s->is_allreduce ? 2 : 1;
    for (int sum = tree->rank_count; sum < tree->node_count; sum++) {
        uint32_t range = tutti_divide_up(tree->rank_count, tree->nodes[sum].leaf_count);
        int depth = depth_of(tree, sum);
        ranges[depth] = TUTTI_MAX(ranges[depth], range);
        longest = TUTTI_MAX(longest, range);
    }
    struct tutti_program_shape shape = {.chunks = s->is_allreduce ? tree->rank_count : 1,
                                        .levels = ways * s->height + 1,
                                        .passes = tutti_divide_up(longest, frame_units)};
    shape.level_units = tutti_divide_up(longest, shape.passes);
    for (int depth = 0; depth < s->height; depth++)
        shape.pass_units += ways * tutti_divide_up(ranges[depth], shape.passes);
    return shape;
}

enum tutti_status tutti_lower_sums(const struct tutti_sum_tree *tree,
                                   enum tutti_collective collective, int endpoint,
                                   uint32_t frame_bytes, struct tutti_program **out,
                                   struct tutti_error *err)
{
    if (frame_bytes < TUTTI_GRAIN_BYTES)
        return tutti_fail(err, TUTTI_ERR_INPUT, "frames of %u bytes are too small", frame_bytes);
    bool is_rank = endpoint < tree->rank_count;
    struct summer s = {.tree = tree,
                       .is_allreduce = collective == TUTTI_ALLREDUCE,
                       .height = tree->nodes[tutti_sum_tree_top(tree)].height,
                       .leaf_depth = is_rank ? depth_of(tree, endpoint) : 0,
                       .draft = {.endpoint = endpoint, .chunk_count = 1}};
    for (int node = endpoint, depth = s.leaf_depth; is_rank && depth >= 0;
         node = tree->nodes[node].parent)
        s.own[depth--] = node;
    s.draft.shape = shape_of(&s, frame_bytes / TUTTI_GRAIN_BYTES);
    for (; is_rank && s.part < tree->rank_count; s.part++) {
        s.draft.pass = s.part % s.draft.shape.passes;
        s.draft.first_chunk = s.is_allreduce ? s.part : 0;
        struct tutti_drafted_task last = draft_way_up(&s);
        if (s.is_allreduce)
            draft_way_down(&s, last);
        else if (makes(&s, 0))
            tutti_draft_write_output(&s.draft, last, 0);
    }
    enum tutti_status status = tutti_draft_finish(&s.draft, out, err);
    tutti_draft_free(&s.draft);
    return status;
}
