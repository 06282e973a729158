#include "algorithms/columns/column.h"

#include <string.h>

#include "support/array.h"
#include "support/random.h"

enum tutti_status tutti_column_draft_add(struct tutti_column_draft *draft,
                                         struct tutti_column_send send, struct tutti_error *err)
{
    if (!TUTTI_RESERVE(draft->sends, draft->capacity, draft->count + 1))
        return tutti_fail_memory(err, "listing sends");
    draft->sends[draft->count++] = send;
    draft->steps = TUTTI_MAX(draft->steps, send.step + 1);
    return TUTTI_OK;
}

static void list_uses(struct tutti_column *column, const struct tutti_routes *routes)
{
    struct tutti_column_use *uses = column->uses;
    int count = 0;
    for (int i = 0; i < column->send_count; i++) {
        const struct tutti_route *route = &routes->routes[column->sends[i].route];
        for (int j = 0; j < route->resource_count; j++)
            uses[count++] = (struct tutti_column_use){route->resources[j], 1};
    }
    qsort(uses, count, sizeof *uses, tutti_compare_ints);
    for (int i = 0; i < count; i++)
        if (column->use_count && uses[column->use_count - 1].resource == uses[i].resource)
            uses[column->use_count - 1].times++;
        else
            uses[column->use_count++] = uses[i];
}

static struct tutti_column *find(const struct tutti_mix *mix, uint64_t hash)
{
    for (int i = 0; i < mix->count; i++)
        if (mix->columns[i]->hash == hash)
            return mix->columns[i];
    return NULL;
}

enum tutti_status tutti_mix_add(struct tutti_mix *mix, const struct tutti_column_draft *draft,
                                const struct tutti_routes *routes, struct tutti_error *err)
{
    uint64_t hash = 0;
    size_t uses = 0, send_bytes = draft->count * sizeof *draft->sends;
    for (int i = 0; i < draft->count; i++) {
        hash += tutti_hash_add(0, draft->sends[i].route);
        uses += routes->routes[draft->sends[i].route].resource_count;
    }
    if (find(mix, hash))
        return TUTTI_OK;
    struct tutti_column *column = malloc(sizeof *column + send_bytes + uses * sizeof *column->uses);
    if (!column || !TUTTI_RESERVE(mix->columns, mix->capacity, mix->count + 1)) {
        free(column);
        return tutti_fail_memory(err, "keeping a way for a block");
    }
    *column =
        (struct tutti_column){.steps = draft->steps,
                              .send_count = draft->count,
                              .hash = hash,
                              .uses = (struct tutti_column_use *)(column->sends + draft->count)};
    memcpy(column->sends, draft->sends, send_bytes);
    list_uses(column, routes);
    mix->columns[mix->count++] = column;
    return TUTTI_OK;
}

enum tutti_status tutti_mix_imitate(struct tutti_mix *mix, const struct tutti_mix *model,
                                    int max_steps, const struct tutti_routes *routes,
                                    struct tutti_error *err)
{
    double rest = 0;
    for (int i = 0; i < model->count; i++)
        rest += model->columns[i]->steps > max_steps ? model->columns[i]->amount : 0;
    for (int i = 0; i < mix->count; i++)
        mix->columns[i]->amount *= rest / mix->size;
    for (int i = 0; i < model->count; i++) {
        struct tutti_column *column = model->columns[i];
        if (column->steps > max_steps || column->amount == 0)
            continue;
        struct tutti_column_draft draft = {column->sends, column->send_count, column->steps, 0};
        TUTTI_TRY(tutti_mix_add(mix, &draft, routes, err));
        find(mix, column->hash)->amount += column->amount;
    }
    return TUTTI_OK;
}

static bool is_idle(const struct tutti_column *column)
{
    return column->amount == 0 && column->exact_amount == 0 && column->best_chunks == 0;
}

/* Puts the dearest idle column last, and returns how many are idle. */
static int put_dearest_last(struct tutti_mix *mix)
{
    int idle = 0, dearest = mix->count - 1;
    for (int i = 0; i < mix->count; i++)
        if (is_idle(mix->columns[i]) &&
            (!idle++ || mix->columns[i]->price > mix->columns[dearest]->price))
            dearest = i;
    struct tutti_column *column = mix->columns[dearest];
    mix->columns[dearest] = mix->columns[mix->count - 1];
    mix->columns[mix->count - 1] = column;
    return idle;
}

void tutti_mix_prune(struct tutti_mix *mix, int spare)
{
    while (mix->count > spare && put_dearest_last(mix) > spare)
        free(mix->columns[--mix->count]);
}

void tutti_mix_clear(struct tutti_mix *mix)
{
    while (mix->count)
        free(mix->columns[--mix->count]);
    free(mix->columns);
    mix->columns = NULL;
    mix->capacity = 0;
}
