/* Puts the claims of a large machine into the terms that version 1 of the format has. */
#include "ir/claims/witness.h"

/* A distance and a cut hold for any routes. Prices prove at least as much on the hardware's routes,
 * where those can be listed and the witness is one that version 1 knows. */
enum tutti_status tutti_claims_restate_for_routes(struct tutti_algorithm *algorithm,
                                                  struct tutti_error *err)
{
    struct tutti_claims *claims = algorithm->claims;
    if (!claims || tutti_route_rule_has_table(claims->scope.rule))
        return TUTTI_OK;
    claims->scope.rule = TUTTI_ROUTES_WIDEST;
    struct tutti_cost_bound *bound = &claims->bounds.cost;
    if (!bound->prices)
        return TUTTI_OK;
    struct tutti_cost cost;
    TUTTI_TRY(tutti_algorithm_cost(algorithm, &cost, err));
    struct tutti_bound_subject subject = tutti_claims_subject(algorithm);
    enum tutti_status status = tutti_cost_bound_evaluate(bound, &subject, &bound->cost, err);
    if (status != TUTTI_OK || tutti_fraction_compare(bound->cost, cost.pipelined) > 0)
        tutti_cost_bound_clear(bound);
    claims->has_stated_gap = false;
    claims->stated_by_witness[TUTTI_OPTIMUM_COST] = false;
    claims->stated_by_witness[TUTTI_OPTIMUM_PARETO] = false;
    return status == TUTTI_ERR_INVALID || status == TUTTI_ERR_INPUT ? TUTTI_OK : status;
}
