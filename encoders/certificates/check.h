/* Checks certificates of infeasibility in exact arithmetic. Nothing here calls a solver, or shares
 * code with the models that the solvers get. docs/formats.md describes the files. Every function
 * returns TUTTI_ERR_INPUT for a malformed certificate, and TUTTI_ERR_INVALID for a false one. */
#ifndef TUTTI_ENCODERS_CERTIFICATES_CHECK_H
#define TUTTI_ENCODERS_CERTIFICATES_CHECK_H

#include "encoders/certificates/copies.h"
#include "ir/claims.h"

#define TUTTI_CERTIFICATE_FORMAT "tutti-certificate"
#define TUTTI_CERTIFICATE_VERSION 2 /* for a list of blocks; the others are written as 1 */

/* What a certificate that holds has refuted. Clear it even after a failure. */
struct tutti_certified {
    struct tutti_routes *routes;
    struct tutti_block_list *list; /* or NULL */
    struct tutti_instance instance;
    const char *method; /* the value of "by" */
};

void tutti_certified_clear(struct tutti_certified *certified);

/* Checks a whole file. */
enum tutti_status tutti_certificate_check(const json_t *document, struct tutti_certified *out,
                                          struct tutti_error *err);

/* Checks the claims that an algorithm makes by certificate, if any, and marks them as checked. Its
 * other claims must have been verified. */
enum tutti_status tutti_certificate_check_claims(struct tutti_algorithm *algorithm,
                                                 struct tutti_error *err);

/* Looks among the rivals that would keep the algorithm from being Pareto-optimal for one that
 * neither its bounds nor the `refuted` instances rule out. It goes from `rival->chunks` down, and
 * returns false if there is none. */
bool tutti_find_open_rival(const struct tutti_algorithm *algorithm,
                           const struct tutti_instance *refuted, size_t refuted_count,
                           struct tutti_instance *rival);

/* Checks the "prices" of a refutation by timed flows, or one node of their tree. `named` is the
 * problem's own topology. `low` and `high` bound the rounds of each step, and are restored. */
struct tutti_round_ranges {
    int64_t *low, *high;
};

enum tutti_status tutti_prices_check(const struct tutti_copies *copies,
                                     const struct tutti_topology *named, const json_t *prices,
                                     struct tutti_round_ranges ranges, struct tutti_error *err);
/* The widest ranges. The caller frees `low`, even after a failure. */
enum tutti_status tutti_round_ranges_init(struct tutti_round_ranges *ranges,
                                          const struct tutti_copies *copies,
                                          struct tutti_error *err);
/* Whether the checker's tables stay within their limit. */
bool tutti_prices_fit(const struct tutti_copies *copies);

#endif
