/* Checks that an algorithm's claims of optimality hold. The runtime does not link this. */
#include <math.h>

#include "ir/claims/keys.h"
#include "ir/claims/witness.h"

static enum tutti_status verify_witnesses(const struct tutti_algorithm *algorithm,
                                          struct tutti_error *err)
{
    const struct tutti_bounds *bounds = &algorithm->claims->bounds;
    struct tutti_bound_subject subject = tutti_claims_subject(algorithm);
    enum tutti_status status = tutti_step_bound_check(&bounds->steps, &subject, err);
    if (status != TUTTI_OK) {
        tutti_error_prefix(err, "claims: the witness of the bound on steps");
        return status;
    }
    struct tutti_fraction proved;
    status = tutti_cost_bound_evaluate(&bounds->cost, &subject, &proved, err);
    if (status == TUTTI_OK && tutti_fraction_compare(proved, bounds->cost.cost) < 0)
        status = tutti_fail(err, TUTTI_ERR_INVALID, "it proves %s, not %s",
                            tutti_fraction_format(proved).text,
                            tutti_fraction_format(bounds->cost.cost).text);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "claims: the witness of the bound on cost");
    return status;
}

enum tutti_status tutti_claims_verify(const struct tutti_algorithm *algorithm,
                                      struct tutti_error *err)
{
    const struct tutti_claims *claims = algorithm->claims;
    if (!claims)
        return TUTTI_OK;
    struct tutti_cost cost;
    TUTTI_TRY(verify_witnesses(algorithm, err));
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    struct tutti_optimality optimality = tutti_claims_optimality(algorithm, &cost);
    if (algorithm->step_count < claims->bounds.steps.steps ||
        tutti_fraction_compare(cost.pipelined, claims->bounds.cost.cost) < 0)
        return tutti_fail(err, TUTTI_ERR_INVALID,
                          "claims: the algorithm beats its own bound, which holds only for %s",
                          tutti_claim_scope_describe(claims->scope).text);
    for (int optimum = 0; optimum < TUTTI_OPTIMUM_COUNT; optimum++)
        if (claims->stated_by_witness[optimum] && !optimality.by_witness[optimum])
            return tutti_fail(err, TUTTI_ERR_INVALID,
                              "claims: no witness shows '%s': the algorithm misses the bound",
                              tutti_optimum_phrases[optimum]);
    if (claims->has_stated_gap &&
        fabs(claims->stated_gap - optimality.gap) > 1e-6 * (1 + fabs(optimality.gap)))
        return tutti_fail(err, TUTTI_ERR_INVALID,
                          "claims: the gap between cost %s and bound %s is not %g",
                          tutti_fraction_format(cost.pipelined).text,
                          tutti_fraction_format(claims->bounds.cost.cost).text, claims->stated_gap);
    return TUTTI_OK;
}
