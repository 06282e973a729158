#include "encoders/frontier/proofs.h"

#include <string.h>

#include "support/array.h"

enum tutti_status tutti_proofs_add(struct tutti_proofs *proofs, struct tutti_refutation refutation,
                                   struct tutti_error *err)
{
    if (!TUTTI_RESERVE(proofs->refutations, proofs->capacity, proofs->count + 1))
        return tutti_fail_memory(err, "recording a refutation");
    proofs->refutations[proofs->count++] = refutation;
    return TUTTI_OK;
}

/* An algorithm of C chunks in R / k rounds gives one of up to kC chunks in R rounds, so refuting
 * the second refutes the first. Every step takes at least one round, so refuting R rounds in R
 * steps refutes R rounds in any number of steps. */
static int64_t rounds_refuted(const struct tutti_proofs *proofs,
                              const struct tutti_refutation *refutation, int chunks, int steps)
{
    if (proofs->cuts_unevenly && refutation->chunks != chunks)
        return 0;
    int64_t rounds = refutation->rounds / ((refutation->chunks - 1) / chunks + 1);
    return steps <= refutation->steps ? rounds : TUTTI_MIN(rounds, refutation->steps);
}

static int64_t least_rounds(const struct tutti_proofs *proofs, int chunks, int steps,
                            const struct tutti_engine **by)
{
    *by = &tutti_engine_bounds;
    if (steps < proofs->bounds.steps.steps)
        return INT64_MAX;
    int64_t least = tutti_rounds_at(proofs->bounds.cost.cost, chunks);
    least = TUTTI_MAX(least, proofs->bounds.steps.steps);
    for (size_t i = 0; i < proofs->count; i++) {
        int64_t refuted = rounds_refuted(proofs, &proofs->refutations[i], chunks, steps);
        if (refuted >= least) {
            least = refuted + 1;
            *by = proofs->refutations[i].by;
        }
    }
    return least;
}

int64_t tutti_proofs_least_rounds(const struct tutti_proofs *proofs, int chunks, int steps)
{
    const struct tutti_engine *by;
    return least_rounds(proofs, chunks, steps, &by);
}

/* `provers` has a bit for each row of tutti_solver_engines. */
static void name_provers(unsigned provers, char *text, size_t size)
{
    int left = __builtin_popcount(provers);
    text[0] = '\0';
    for (int i = 0; tutti_solver_engines[i]; i++) {
        if (!(provers >> i & 1))
            continue;
        size_t length = strlen(text);
        left--;
        snprintf(text + length, size - length, "%s%s", tutti_solver_engines[i]->proof_name,
                 left > 1 ? ", "
                 : left   ? " and "
                          : "");
    }
}

bool tutti_proofs_cover(const struct tutti_proofs *proofs, const struct tutti_frontier_point *point,
                        int max_chunks, struct tutti_solver_proof *assurance)
{
    unsigned provers = 0;
    for (int chunks = 1; chunks <= max_chunks; chunks++)
        for (int fewer = 0; fewer <= 1; fewer++) {
            const struct tutti_engine *by;
            int64_t least = least_rounds(proofs, chunks, point->algorithm->step_count - fewer, &by);
            /* With as many steps a rival must cost less; with fewer, no more. */
            if (tutti_fraction_compare(tutti_fraction_of(least, chunks), point->cost) < fewer)
                return false;
            for (int i = 0; tutti_solver_engines[i]; i++)
                provers |= (unsigned)(tutti_solver_engines[i] == by) << i;
        }
    name_provers(provers, assurance->by, sizeof assurance->by);
    assurance->max_chunks = max_chunks;
    return true;
}

void tutti_proofs_release(struct tutti_proofs *proofs)
{
    tutti_cost_bound_clear(&proofs->bounds.cost);
    free(proofs->refutations);
}
