#include "ir/sum_tree.h"

#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "support/counters.h"
#include "support/random.h"

/* The rank that makes a sum has a connection from each operand, so a sum of more operands than this
 * is made in groups. The default tree depends on it, so changing it would change users' results. */
#define MOST_OPERANDS 16

enum tutti_status tutti_sum_draft_init(struct tutti_sum_draft *draft, int ranks,
                                       struct tutti_error *err)
{
    *draft = (struct tutti_sum_draft){ranks, ranks, tutti_array_create(2 * ranks, sizeof(int))};
    if (!draft->parents)
        return tutti_fail_memory(err, "making a summation tree");
    for (int node = 0; node < 2 * ranks; node++)
        draft->parents[node] = TUTTI_NONE;
    return TUTTI_OK;
}

int tutti_sum_draft_add(struct tutti_sum_draft *draft, const int *operands, int count)
{
    if (count == 1)
        return operands[0];
    for (int i = 0; i < count; i++)
        draft->parents[operands[i]] = draft->node_count;
    return draft->node_count++;
}

int tutti_sum_draft_add_in_groups(struct tutti_sum_draft *draft, int *operands, int count)
{
    while (count > 1) {
        int groups = (count + MOST_OPERANDS - 1) / MOST_OPERANDS;
        for (int group = 0; group < groups; group++) {
            int first = group * count / groups, end = (group + 1) * count / groups;
            operands[group] = tutti_sum_draft_add(draft, operands + first, end - first);
        }
        count = groups;
    }
    return operands[0];
}

/* A node of the draft, with its operands in order. */
struct linked_node {
    int first_operand, last_operand, next_operand;
    bool is_linked;
};

/* Each node joins its parent's list when its lowest rank first reaches it. */
static void link_operands(const struct tutti_sum_draft *draft, struct linked_node *linked)
{
    for (int node = 0; node < draft->node_count; node++)
        linked[node] = (struct linked_node){TUTTI_NONE, TUTTI_NONE, TUTTI_NONE, false};
    for (int rank = 0; rank < draft->rank_count; rank++)
        for (int node = rank; !linked[node].is_linked && draft->parents[node] != TUTTI_NONE;
             node = draft->parents[node]) {
            struct linked_node *sum = &linked[draft->parents[node]];
            *(sum->last_operand == TUTTI_NONE ? &sum->first_operand
                                              : &linked[sum->last_operand].next_operand) = node;
            sum->last_operand = node;
            linked[node].is_linked = true;
        }
}

/* Enters a node of the draft after its operands, and returns its number in the tree, or TUTTI_NONE
 * if it is higher than `room`. */
static int enter(struct tutti_sum_tree *tree, const struct linked_node *linked, int drafted,
                 int first_leaf, int room)
{
    struct tutti_sum_node node = {TUTTI_NONE, TUTTI_NONE, TUTTI_NONE, .first_leaf = first_leaf};
    if (drafted < tree->rank_count) {
        node.leaf_count = 1;
        tree->leaves[first_leaf] = drafted;
        tree->nodes[drafted] = node;
        return drafted;
    }
    int *link = &node.first_operand;
    for (int at = linked[drafted].first_operand; at != TUTTI_NONE; at = linked[at].next_operand) {
        *link = room ? enter(tree, linked, at, first_leaf + node.leaf_count, room - 1) : TUTTI_NONE;
        if (*link == TUTTI_NONE)
            return TUTTI_NONE;
        struct tutti_sum_node *operand = &tree->nodes[*link];
        node.operand_count++;
        node.leaf_count += operand->leaf_count;
        node.height = TUTTI_MAX(node.height, operand->height + 1);
        link = &operand->next_operand;
    }
    int sum = tree->node_count++;
    tree->nodes[sum] = node;
    TUTTI_EACH_OPERAND (operand, tree, sum)
        tree->nodes[operand].parent = sum;
    return sum;
}

static enum tutti_status fill(struct tutti_sum_tree *tree, const struct tutti_sum_draft *draft,
                              struct linked_node *linked, struct tutti_error *err)
{
    tree->rank_count = tree->node_count = draft->rank_count;
    tree->leaves = (int *)(tree->nodes + draft->node_count);
    link_operands(draft, linked);
    if (enter(tree, linked, draft->node_count - 1, 0, TUTTI_MAX_SUM_HEIGHT) == TUTTI_NONE)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "sums are nested more than %d deep",
                          TUTTI_MAX_SUM_HEIGHT);
    for (int node = 0; node < tree->node_count; node++)
        tree->hash = tutti_hash_add(tree->hash, tree->nodes[node].parent);
    tree->hash |= 1;
    return TUTTI_OK;
}

enum tutti_status tutti_sum_draft_deliver(enum tutti_status status, struct tutti_sum_draft *draft,
                                          struct tutti_sum_tree **out, struct tutti_error *err)
{
    struct tutti_sum_tree *tree = calloc(1, sizeof *tree + draft->node_count * sizeof *tree->nodes +
                                                draft->rank_count * sizeof *tree->leaves);
    struct linked_node *linked = tutti_array_create(draft->node_count, sizeof *linked);
    if (status == TUTTI_OK)
        status = tree && linked ? fill(tree, draft, linked, err)
                                : tutti_fail_memory(err, "making a summation tree");
    free(linked);
    free(draft->parents);
    if (status == TUTTI_OK)
        *out = tree;
    else
        free(tree);
    return status;
}

/* Sets `next`, by rank, to the next rank of the same host, or to 0 for the last. */
static bool link_hosts(const uint64_t *hosts, int ranks, int *next)
{
    struct tutti_counters latest = {0};
    int rank = ranks - 1;
    for (uint32_t *later;
         rank >= 0 && (later = tutti_counter_at(&latest, tutti_hash_add(0, hosts[rank]))); rank--) {
        next[rank] = (int)*later;
        *later = rank;
    }
    tutti_counters_free(&latest);
    return rank < 0;
}

/* `operands` has room for three times the ranks. */
static bool add_hosts(struct tutti_sum_draft *draft, const uint64_t *hosts, int *operands)
{
    int ranks = draft->rank_count, host_count = 0, *members = operands + ranks,
        *next = members + ranks;
    if (!link_hosts(hosts, ranks, next))
        return false;
    for (int first = 0; first < ranks; first++) {
        if (draft->parents[first] != TUTTI_NONE)
            continue;
        int count = 1;
        members[0] = first;
        for (int rank = next[first]; rank; rank = next[rank])
            members[count++] = rank;
        operands[host_count++] = tutti_sum_draft_add_in_groups(draft, members, count);
    }
    tutti_sum_draft_add_in_groups(draft, operands, host_count);
    return true;
}

enum tutti_status tutti_sum_tree_by_host(const uint64_t *hosts, int ranks,
                                         struct tutti_sum_tree **out, struct tutti_error *err)
{
    struct tutti_sum_draft draft;
    TUTTI_TRY(tutti_sum_draft_init(&draft, ranks, err));
    int *operands = tutti_array_create(3 * ranks, sizeof *operands);
    enum tutti_status status = operands && add_hosts(&draft, hosts, operands)
                                   ? TUTTI_OK
                                   : tutti_fail_memory(err, "listing hosts");
    free(operands);
    return tutti_sum_draft_deliver(status, &draft, out, err);
}

enum tutti_status tutti_sum_tree_copy(const struct tutti_sum_tree *tree, const int *ranks,
                                      struct tutti_sum_tree **out, struct tutti_error *err)
{
    struct tutti_sum_draft draft;
    TUTTI_TRY(tutti_sum_draft_init(&draft, tree->rank_count, err));
    draft.node_count = tree->node_count;
    for (int node = 0; node < tree->node_count; node++)
        draft.parents[ranks && node < tree->rank_count ? ranks[node] : node] =
            tree->nodes[node].parent;
    return tutti_sum_draft_deliver(TUTTI_OK, &draft, out, err);
}

static void append(struct tutti_sum_text *out, const char *more)
{
    size_t used = strlen(out->text), room = sizeof out->text - used;
    if ((size_t)snprintf(out->text + used, room, "%s", more) >= room)
        memcpy(out->text + sizeof out->text - sizeof "...", "...", sizeof "...");
}

static void append_node(struct tutti_sum_text *out, const struct tutti_sum_tree *tree, int node)
{
    if (node < tree->rank_count) {
        char number[16];
        snprintf(number, sizeof number, "%d", node);
        append(out, number);
        return;
    }
    TUTTI_EACH_OPERAND (operand, tree, node) {
        append(out, operand == tree->nodes[node].first_operand ? "[" : ", ");
        append_node(out, tree, operand);
    }
    append(out, "]");
}

struct tutti_sum_text tutti_sum_tree_describe(const struct tutti_sum_tree *tree, int node)
{
    struct tutti_sum_text out = {""};
    append_node(&out, tree, node);
    return out;
}
