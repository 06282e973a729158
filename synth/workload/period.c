#include "synth/workload/period.h"

#include "support/array.h"
#include "synth/policy.h"

static bool are_same(const struct tutti_workload_call *a, const struct tutti_workload_call *b)
{
    return a->group == b->group && a->collective == b->collective && a->root == b->root &&
           a->bytes == b->bytes;
}

/* The shortest period, by the failure function of Knuth, Morris and Pratt. */
static size_t shortest_period(const struct tutti_workload_call *calls, size_t count,
                              size_t *borders)
{
    borders[0] = 0;
    for (size_t i = 1, border = 0; i < count; i++) {
        while (border > 0 && !are_same(&calls[i], &calls[border]))
            border = borders[border - 1];
        borders[i] = border += are_same(&calls[i], &calls[border]);
    }
    return count - borders[count - 1];
}

/* A job starts with calls of its own and may end with a few, so ever more of its start is left out,
 * up to half, with and without its last calls. */
enum tutti_status tutti_period_find(const struct tutti_recording *recording,
                                    struct tutti_period *out, struct tutti_error *err)
{
    size_t count = recording->count, *borders = tutti_array_create(count, sizeof *borders);
    if (!borders)
        return tutti_fail_memory(err, "finding the steps");
    *out = (struct tutti_period){0};
    size_t closing = TUTTI_MIN(count / 8, TUTTI_WORKLOAD_CLOSING_CALLS);
    for (size_t first = 0; out->length == 0 && first < (count + 1) / 2; first += 1 + first / 4)
        for (int trims = 0; out->length == 0 && trims < 2; trims++) {
            size_t length = count - first - trims * closing;
            size_t period = shortest_period(recording->calls + first, length, borders);
            if (2 * period <= length)
                *out = (struct tutti_period){first, period};
        }
    free(borders);
    return TUTTI_OK;
}
