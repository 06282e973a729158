#include "ir/claims.h"

struct tutti_claim_scope tutti_claim_scope_of(const struct tutti_routes *routes)
{
    return (struct tutti_claim_scope){
        .omits_nics = !routes->has_every_choice,
        .has_aggregators = tutti_topology_has_node_kind(routes->topology, TUTTI_NODE_AGGREGATOR),
    };
}

struct tutti_scope_text tutti_claim_scope_describe(struct tutti_claim_scope scope)
{
    static const char *const paths[] = {
        [TUTTI_ROUTES_WIDEST] = "the hardware's routes",
        [TUTTI_ROUTES_SHORTEST] = "the routes of fewest hops",
        [TUTTI_ROUTES_ANY] = "any path",
        [TUTTI_ROUTES_ANY_OVER_NETWORK] =
            "the hardware's routes in hosts and any path between them that GPUDirect allows"};
    struct tutti_scope_text out;
    snprintf(out.text, sizeof out.text, "sends along %s%s, with no coding and %s",
             paths[scope.rule], scope.omits_nics ? " through the nearest NICs" : "",
             scope.has_aggregators ? "in-switch reduction or multicast only in the aggregators"
                                   : "no in-switch reduction or multicast (NVLS, SHARP)");
    return out;
}
