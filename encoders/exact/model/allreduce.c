/* The constraints of a whole allreduce, and of any sum in a list. They admit every one that the
 * file format allows. Ranks are counted here among the contributors.
 *
 * The value at a node is one Boolean for each rank, which says whether that rank's contribution is
 * in it. All ranks end with the same bits exactly when all values are subtrees of one binary tree
 * of additions. That tree is encoded by its rooted triples: for any three ranks, which one is added
 * last. */
#include <string.h>

#include "encoders/exact/model/model.h"
#include "support/array.h"

struct chunk {
    struct tutti_model *model;
    struct tutti_formula *formula;
    int number, ranks;
    const struct tutti_listed_block *block; /* or NULL in an allreduce */
    int *values, *next;                     /* by node and rank */
    int *joins_last; /* by a < b and c: c is added after a and b have been combined */
    int *inputs;     /* by input of one node in one step, and rank */
    int *is_lowest;  /* by rank: it is the lowest contributor of one of those inputs */
};

static int boolean(struct tutti_formula *formula)
{
    return tutti_formula_add_variable(formula, 0, 1, TUTTI_ROLE_STATE);
}

static int both(struct tutti_formula *formula, int a, int b)
{
    if (a == TUTTI_ZERO || b == TUTTI_ONE)
        return a;
    if (b == TUTTI_ZERO || a == TUTTI_ONE)
        return b;
    int result = boolean(formula);
    tutti_formula_order(formula, result, a);
    tutti_formula_order(formula, result, b);
    tutti_formula_add(formula, 1, a);
    tutti_formula_add(formula, 1, b);
    tutti_formula_add(formula, -1, result);
    tutti_formula_at_most(formula, 1);
    return result;
}

static int *joins_last(const struct chunk *chunk, int a, int b, int c)
{
    return &chunk->joins_last[((size_t)a * chunk->ranks + b) * chunk->ranks + c];
}

static void add_tree(struct chunk *chunk)
{
    for (int a = 0; a < chunk->ranks; a++)
        for (int b = a + 1; b < chunk->ranks; b++)
            for (int c = b + 1; c < chunk->ranks; c++) {
                int *choices[] = {joins_last(chunk, a, b, c), joins_last(chunk, a, c, b),
                                  joins_last(chunk, b, c, a)};
                for (size_t i = 0; i < TUTTI_LENGTH(choices); i++) {
                    *choices[i] = boolean(chunk->formula);
                    tutti_formula_add(chunk->formula, 1, *choices[i]);
                }
                tutti_formula_equal(chunk->formula, 1);
            }
}

/* A value that has a and b but not c implies that c is added last. So does a sum of several inputs
 * whose lowest contributors include a < b < c, because inputs are added in that order. */
static void add_order(struct chunk *chunk, const int *value, bool sums_many)
{
    struct tutti_formula *formula = chunk->formula;
    const int *is_lowest = chunk->is_lowest;
    for (int a = 0; a < chunk->ranks; a++)
        for (int b = a + 1; value[a] != TUTTI_ZERO && b < chunk->ranks; b++)
            for (int c = 0; value[b] != TUTTI_ZERO && c < chunk->ranks; c++) {
                if (c == a || c == b)
                    continue;
                tutti_formula_add(formula, 1, value[a]);
                tutti_formula_add(formula, 1, value[b]);
                tutti_formula_add(formula, -1, value[c]);
                tutti_formula_add(formula, -1, *joins_last(chunk, a, b, c));
                tutti_formula_at_most(formula, 1);
                if (!sums_many || c < b)
                    continue;
                tutti_formula_add(formula, 1, is_lowest[a]);
                tutti_formula_add(formula, 1, is_lowest[b]);
                tutti_formula_add(formula, 1, is_lowest[c]);
                tutti_formula_add(formula, -1, *joins_last(chunk, a, b, c));
                tutti_formula_at_most(formula, 2);
            }
}

static void add_lowest_contributors(struct chunk *chunk, const int *value, int input_count)
{
    for (int rank = 0; rank < chunk->ranks; rank++) {
        chunk->is_lowest[rank] = value[rank] == TUTTI_ZERO ? TUTTI_ZERO : boolean(chunk->formula);
        for (int i = 0; i < input_count; i++) {
            const int *input = chunk->inputs + (size_t)i * chunk->ranks;
            if (input[rank] == TUTTI_ZERO)
                continue;
            for (int lower = 0; lower < rank; lower++)
                tutti_formula_add(chunk->formula, 1, input[lower]);
            tutti_formula_add(chunk->formula, 1, chunk->is_lowest[rank]);
            tutti_formula_add(chunk->formula, -1, input[rank]);
            tutti_formula_at_least(chunk->formula, 0);
        }
    }
}

static void add_input(struct chunk *chunk, int index, int taken, int node)
{
    for (int rank = 0; rank < chunk->ranks; rank++)
        chunk->inputs[(size_t)index * chunk->ranks + rank] =
            both(chunk->formula, taken, chunk->values[(size_t)node * chunk->ranks + rank]);
}

/* A send needs a value at its source. Returns its variable, which is TUTTI_ZERO if there is none.
 */
static int add_send(struct chunk *chunk, int source)
{
    const int *value = chunk->values + (size_t)source * chunk->ranks;
    bool may_hold = false;
    for (int rank = 0; rank < chunk->ranks; rank++) {
        may_hold |= value[rank] != TUTTI_ZERO;
        tutti_formula_add(chunk->formula, 1, value[rank]);
    }
    if (!may_hold)
        return TUTTI_ZERO;
    int send = tutti_formula_add_variable(chunk->formula, 0, 1, TUTTI_ROLE_SEND);
    tutti_formula_add(chunk->formula, -1, send);
    tutti_formula_at_least(chunk->formula, 0);
    return send;
}

/* A node that does not keep its value receives exactly one, as a copy. A relay cannot add, so it
 * receives nothing if it keeps its value. */
static void add_copy_rule(struct chunk *chunk, const int *sends, int node, int keep)
{
    const struct tutti_task *task = chunk->model->task;
    const struct tutti_routes *routes = task->routes;
    int first = routes->in_start[node], end = routes->in_start[node + 1];
    int most_added = tutti_node_reduces(tutti_task_node(task, node)) ? end - first : 0;
    for (int i = first; i < end; i++)
        tutti_formula_add(chunk->formula, 1, sends[routes->in_routes[i]]);
    tutti_formula_add(chunk->formula, 1, keep);
    tutti_formula_at_least(chunk->formula, 1);
    for (int i = first; i < end; i++)
        tutti_formula_add(chunk->formula, 1, sends[routes->in_routes[i]]);
    tutti_formula_add(chunk->formula, 1 - most_added, keep);
    tutti_formula_at_most(chunk->formula, 1);
}

/* The new value is the sum of the inputs. It is Boolean, so no contribution is counted twice. */
static void add_sum(struct chunk *chunk, int *next, int input_count, bool is_result)
{
    for (int rank = 0; rank < chunk->ranks; rank++) {
        bool may_arrive = false;
        for (int i = 0; i < input_count; i++) {
            int input = chunk->inputs[(size_t)i * chunk->ranks + rank];
            may_arrive |= input != TUTTI_ZERO;
            tutti_formula_add(chunk->formula, 1, input);
        }
        next[rank] = is_result ? TUTTI_ONE : may_arrive ? boolean(chunk->formula) : TUTTI_ZERO;
        tutti_formula_add(chunk->formula, -1, next[rank]);
        tutti_formula_equal(chunk->formula, 0);
    }
}

static bool needs_one_order(const struct chunk *chunk)
{
    return !chunk->block || chunk->block->receivers.count > 1;
}

/* Only the receivers' values matter after the last step. */
static bool takes_part(const struct chunk *chunk, const struct tutti_node *node, bool is_last)
{
    if (is_last)
        return chunk->block ? tutti_ranks_have(chunk->block->receivers, node->rank)
                            : node->kind == TUTTI_NODE_RANK;
    return tutti_node_holds(node) &&
           (!chunk->block || tutti_block_may_rest_at(chunk->block, node->rank));
}

static void add_node_step(struct chunk *chunk, int step, int node)
{
    const struct tutti_task *task = chunk->model->task;
    const struct tutti_routes *routes = task->routes;
    int *sends = tutti_model_sends(chunk->model, chunk->number, step);
    int keep = boolean(chunk->formula), input_count = 1;
    chunk->model->keeps[((size_t)chunk->number * task->steps + step) * task->nodes + node] = keep;
    add_input(chunk, 0, keep, node);
    for (int i = routes->in_start[node]; i < routes->in_start[node + 1]; i++) {
        int route = routes->in_routes[i], source = routes->routes[route].source;
        sends[route] = add_send(chunk, source);
        add_input(chunk, input_count++, sends[route], source);
    }
    add_copy_rule(chunk, sends, node, keep);

    int *next = chunk->next + (size_t)node * chunk->ranks;
    add_sum(chunk, next, input_count, step == task->steps - 1);
    if (!needs_one_order(chunk))
        return;
    bool sums_many = input_count > 2 && tutti_node_reduces(tutti_task_node(task, node));
    if (sums_many)
        add_lowest_contributors(chunk, next, input_count);
    add_order(chunk, next, sums_many);
}

static void add_chunk(struct chunk *chunk)
{
    const struct tutti_task *task = chunk->model->task;
    size_t bytes = (size_t)task->nodes * chunk->ranks * sizeof *chunk->values;
    if (needs_one_order(chunk))
        add_tree(chunk);
    memset(chunk->values, 0, bytes);
    for (int i = 0; i < chunk->ranks; i++) {
        int rank = chunk->block ? chunk->block->contributors.ranks[i] : i;
        chunk->values[(size_t)task->routes->topology->rank_nodes[rank] * chunk->ranks + i] =
            TUTTI_ONE;
    }
    for (int step = 0; step < task->steps; step++) {
        chunk->formula->step = step;
        for (int node = 0; node < task->nodes && !tutti_formula_failed(chunk->formula); node++)
            if (takes_part(chunk, tutti_task_node(task, node), step == task->steps - 1))
                add_node_step(chunk, step, node);
        memcpy(chunk->values, chunk->next, bytes);
    }
}

static void add_chunks(struct tutti_model *model, const struct tutti_listed_block *block, int first,
                       int end)
{
    const struct tutti_task *task = model->task;
    struct tutti_formula *formula = &model->formula;
    double ranks = block ? block->contributors.count : task->routes->topology->rank_count;
    int most_inputs = 0;
    for (int node = 0; node < task->nodes; node++)
        most_inputs = TUTTI_MAX(most_inputs, task->routes->in_start[node + 1] -
                                                 task->routes->in_start[node] + 1);
    struct chunk chunk = {
        .model = model,
        .formula = formula,
        .number = first,
        .ranks = (int)ranks,
        .block = block,
        .values = tutti_formula_table(formula, task->nodes * ranks),
        .next = tutti_formula_table(formula, task->nodes * ranks),
        .joins_last = tutti_formula_table(formula, ranks * ranks * ranks),
        .inputs = tutti_formula_table(formula, most_inputs * ranks),
        .is_lowest = tutti_formula_table(formula, ranks),
    };
    for (; chunk.number < end && !tutti_formula_failed(formula); chunk.number++)
        add_chunk(&chunk);
    free(chunk.values);
    free(chunk.next);
    free(chunk.joins_last);
    free(chunk.inputs);
    free(chunk.is_lowest);
}

void tutti_model_add_allreduce(struct tutti_model *model)
{
    const struct tutti_task *task = model->task;
    model->keeps =
        tutti_formula_table(&model->formula, (double)task->chunk_count * task->steps * task->nodes);
    tutti_model_reserve(model, task->chunk_count);
    add_chunks(model, NULL, 0, task->chunk_count);
}

void tutti_model_add_listed_sum(struct tutti_model *model, int number)
{
    add_chunks(model, tutti_model_demand(model, number)->block, number, number + 1);
}
