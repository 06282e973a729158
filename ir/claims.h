/* What an algorithm file says of its own optimality, under the key "claims". */
#ifndef TUTTI_IR_CLAIMS_H
#define TUTTI_IR_CLAIMS_H

#include <stdio.h>

#include "ir/algorithm.h"
#include "ir/bounds.h"
#include "ir/cost.h"

enum tutti_optimum {
    TUTTI_OPTIMUM_STEPS,  /* no algorithm has fewer steps */
    TUTTI_OPTIMUM_COST,   /* none has a lower pipelined cost */
    TUTTI_OPTIMUM_PARETO, /* none is better in steps or in R/C without being worse in the other */
};
#define TUTTI_OPTIMUM_COUNT 3

/* An optimum that has no witness. Every better algorithm was proved infeasible, which `synth
 * verify` can check again only if it was by certificate. */
#define TUTTI_BY_CERTIFICATE "certificate"
struct tutti_solver_proof {
    char by[64];               /* "z3", "glpk", "counting and z3"; empty if there is no proof */
    int max_chunks, max_steps; /* how far the proof reaches; 0 for no limit */
};

/* The class of algorithms for which a bound, an optimum or a proof of infeasibility holds. */
struct tutti_claim_scope {
    enum tutti_route_rule rule;
    bool omits_nics; /* far or surplus ones, on a large machine */
    bool has_aggregators;
};

struct tutti_claim_scope tutti_claim_scope_of(const struct tutti_routes *routes);

struct tutti_scope_text {
    char text[256];
};

/* For people: "sends along the hardware's routes, without ...". */
struct tutti_scope_text tutti_claim_scope_describe(struct tutti_claim_scope scope);

/* An algorithm that meets its bounds is optimal by witness, and needs no solver's proof. The gap
 * and those optima are worked out when the claims are written, and compared when they are verified.
 */
struct tutti_claims {
    char engine[64];
    struct tutti_claim_scope scope;
    struct tutti_bounds bounds;
    struct tutti_solver_proof solver_proofs[TUTTI_OPTIMUM_COUNT];
    /* The array that proves a Pareto claim by certificate, or NULL. Only encoders/certificates/ can
     * check it, since that takes GMP. */
    struct json_t *refutations;
    bool has_checked_refutations;

    /* Private: what a file stated. */
    bool stated_by_witness[TUTTI_OPTIMUM_COUNT];
    bool has_stated_gap;
    double stated_gap;
};

/* Replaces the algorithm's claims with new ones that have no solver's proof. It copies `bounds`,
 * which hold over `routes`. Both may be NULL. */
enum tutti_status tutti_claims_attach(struct tutti_algorithm *algorithm, const char *engine,
                                      const struct tutti_bounds *bounds,
                                      const struct tutti_routes *routes, struct tutti_error *err);
void tutti_claims_destroy(struct tutti_claims *claims);

/* The rest take an algorithm whose `claims` is not NULL, or set it. `cost` is the algorithm's. */

/* How an algorithm compares with its own lower bounds. */
struct tutti_optimality {
    double gap; /* cost / bound - 1, or negative when the bound says nothing */
    bool by_witness[TUTTI_OPTIMUM_COUNT];
};

struct tutti_optimality tutti_claims_optimality(const struct tutti_algorithm *algorithm,
                                                const struct tutti_cost *cost);

struct json_t;
/* NULL when memory ran out. */
struct json_t *tutti_claim_scope_to_json(struct tutti_claim_scope scope);
struct json_t *tutti_cost_bound_to_json(const struct tutti_cost_bound *bound,
                                        const struct tutti_topology *topology);
/* Messages name the bad key, after `path`. Clear the bound even after a failure. */
enum tutti_status tutti_cost_bound_from_json(const struct json_t *json,
                                             const struct tutti_topology *topology,
                                             const char *path, struct tutti_cost_bound *bound,
                                             struct tutti_error *err);
/* Reads the value of "claims". A message names the path to the bad key, starting at "claims". */
enum tutti_status tutti_claims_from_json(const struct json_t *json,
                                         struct tutti_algorithm *algorithm,
                                         struct tutti_error *err);
/* NULL when memory ran out. */
struct json_t *tutti_claims_to_json(const struct tutti_algorithm *algorithm,
                                    const struct tutti_cost *cost);
/* Returns TUTTI_ERR_INVALID for a claim that does not hold. The algorithm must have passed
 * tutti_algorithm_verify(), and need not have claims. */
enum tutti_status tutti_claims_verify(const struct tutti_algorithm *algorithm,
                                      struct tutti_error *err);
/* Changes claims whose rule has no table into ones about the hardware's routes, as readers of
 * version 1 need. It drops a bound that cannot be stated so. The algorithm need not have claims. */
enum tutti_status tutti_claims_restate_for_routes(struct tutti_algorithm *algorithm,
                                                  struct tutti_error *err);
/* Prints a few lines for people, each indented by two spaces. */
void tutti_claims_print(const struct tutti_algorithm *algorithm, const struct tutti_cost *cost,
                        FILE *stream);

#endif
