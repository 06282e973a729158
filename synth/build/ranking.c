#include "synth/build/ranking.h"

#include <math.h>

#include "algorithms/policy.h"
#include "support/array.h"

static size_t find_fastest(const struct tutti_cost *costs, size_t count, int parts,
                           const struct tutti_cost_model *model, double bytes)
{
    size_t fastest = 0;
    double least_us = INFINITY;
    for (size_t i = 0; i < count; i++) {
        double us = 0;
        for (int part = 0; part < parts && us < least_us; part++)
            us = fmax(us, tutti_cost_predict_us(&costs[i * parts + part], model, bytes));
        if (us * (1 + 1e-12) < least_us) {
            least_us = us;
            fastest = i;
        }
    }
    return fastest;
}

static double least_gb_per_s(const struct tutti_cost *costs, size_t rival, int parts)
{
    double least = INFINITY;
    for (int part = 0; part < parts; part++)
        least = fmin(least, tutti_cost_gb_per_s(&costs[rival * parts + part]));
    return least;
}

size_t tutti_rank_by_size(const struct tutti_cost *costs, size_t count, int parts,
                          const struct tutti_cost_model *model, struct tutti_ranked *ranked)
{
    size_t kept = 0, widest = 0;
    double most_gb_per_s = 0;
    for (int i = 0; count > 0 && i <= TUTTI_SEARCH_OCTAVES * TUTTI_SEARCH_SIZES_PER_OCTAVE; i++) {
        double bytes = exp2((double)i / TUTTI_SEARCH_SIZES_PER_OCTAVE);
        size_t fastest = find_fastest(costs, count, parts, model, bytes), place = 0;
        while (place < kept && ranked[place].position != fastest)
            place++;
        if (place == kept)
            ranked[kept++] = (struct tutti_ranked){fastest, i ? ceil(bytes) : 0};
        most_gb_per_s = fmax(most_gb_per_s, least_gb_per_s(costs, fastest, parts));
    }
    for (size_t i = 0; i < count; i++)
        if (least_gb_per_s(costs, i, parts) > least_gb_per_s(costs, widest, parts))
            widest = i;
    if (count > 0 && model->mode == TUTTI_COST_PIPELINED &&
        least_gb_per_s(costs, widest, parts) > most_gb_per_s * TUTTI_SEARCH_LEAST_COST_GAIN)
        ranked[kept++] = (struct tutti_ranked){widest, TUTTI_NEVER_FASTEST_BYTES};
    return kept;
}

static struct tutti_size_winner *winner_at(const struct tutti_winners *first,
                                           const struct tutti_winners *second, size_t position)
{
    return position < first->count ? &first->winners[position]
                                   : &second->winners[position - first->count];
}

enum tutti_status tutti_winners_merge(struct tutti_winners *winners, struct tutti_winners *more,
                                      const struct tutti_cost_model *model, struct tutti_error *err)
{
    size_t count = winners->count + more->count;
    struct tutti_cost *costs = tutti_array_create(count, sizeof *costs);
    struct tutti_ranked *ranked = tutti_array_create(count, sizeof *ranked);
    struct tutti_winners merged = {tutti_array_create(count, sizeof *merged.winners), 0};
    enum tutti_status status =
        costs && ranked && merged.winners ? TUTTI_OK : tutti_fail_memory(err, "ranking");
    for (size_t i = 0; status == TUTTI_OK && i < count; i++)
        status = tutti_algorithm_cost(winner_at(winners, more, i)->algorithm, &costs[i], err);
    if (status == TUTTI_OK)
        merged.count = tutti_rank_by_size(costs, count, 1, model, ranked);
    for (size_t i = 0; i < merged.count; i++) {
        struct tutti_size_winner *winner = winner_at(winners, more, ranked[i].position);
        merged.winners[i] = (struct tutti_size_winner){winner->algorithm, ranked[i].from_bytes};
        winner->algorithm = NULL;
    }
    tutti_winners_clear(winners);
    *winners = merged;
    free(costs);
    free(ranked);
    return status;
}
