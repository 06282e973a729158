/* What the files of this folder share. */
#ifndef TUTTI_IR_CLAIMS_WITNESS_H
#define TUTTI_IR_CLAIMS_WITNESS_H

#include "ir/claims.h"

static inline struct tutti_bound_subject
tutti_claims_subject(const struct tutti_algorithm *algorithm)
{
    return (struct tutti_bound_subject){algorithm->topology,           NULL,
                                        algorithm->collective,         algorithm->root,
                                        algorithm->claims->scope.rule, algorithm->list};
}

tutti_wide tutti_witness_crossing_kb_per_s(const struct tutti_cut *cut,
                                           const struct tutti_topology *topology);

/* The least total price, at the bound's prices, of the sends that any algorithm needs for one chunk
 * of every block. */
enum tutti_status tutti_witness_priced_demand(const struct tutti_cost_bound *bound,
                                              const struct tutti_bound_subject *subject,
                                              tutti_wide *demand, struct tutti_error *err);
/* The same under a rule that has no table. The subject's routes, if any, are those in hosts. */
enum tutti_status tutti_witness_demand_on_any_path(const struct tutti_cost_bound *bound,
                                                   const struct tutti_bound_subject *subject,
                                                   tutti_wide *demand, struct tutti_error *err);

/* For a list of blocks: the bytes that must cross a cut, the least price of all its bytes, and the
 * check of a bound on steps. */
int64_t tutti_witness_bytes_crossing(const struct tutti_cut *cut,
                                     const struct tutti_bound_subject *subject);
enum tutti_status tutti_witness_list_demand(const struct tutti_cost_bound *bound,
                                            const struct tutti_bound_subject *subject,
                                            tutti_wide *demand, struct tutti_error *err);
enum tutti_status tutti_witness_check_list_distance(const struct tutti_step_bound *bound,
                                                    const struct tutti_bound_subject *subject,
                                                    struct tutti_error *err);

struct tutti_priced_send {
    int64_t price;
    int ends[2];
};

/* Adds to `demand` twice the price of the cheapest tree of these sends that spans the ranks. It
 * sorts them. False when memory ran out. */
bool tutti_witness_span_twice(const struct tutti_topology *topology,
                              struct tutti_priced_send *sends, int count, tutti_wide *demand);

/* Adds to the send of each route the least price of going on from its end to a node that reduces.
 * `onward` gets that by node, and INT64_MAX / 2 where there is no way. */
void tutti_witness_add_onward_prices(const struct tutti_routes *routes,
                                     struct tutti_priced_send *sends, int64_t *onward);

/* What tutti_witness_priced_demand() gives for the `spanning` witness. */
enum tutti_status tutti_witness_spanning_demand(const struct tutti_cost_bound *bound,
                                                const struct tutti_routes *routes,
                                                tutti_wide *demand, struct tutti_error *err);
int64_t tutti_witness_route_price(const struct tutti_route *route, const int64_t *prices);

#endif
