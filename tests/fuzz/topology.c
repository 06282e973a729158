/* Every format of topology, since they are told apart by content. What is read must save as a file
 * that reads back, and must have routes. */
#include "ir/routes.h"
#include "support/array.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/round_trip.h"

#define MOST_NODES_ROUTED 24

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct tutti_source_options shapes[] = {
        {0},
        {.hosts = 2, .network = "rail", .no_gpudirect = true, .ranks = "1,0"},
        {.nvlink = "switch", .no_p2p = true},
    };
    const struct tutti_source_options *options = &shapes[size % TUTTI_LENGTH(shapes)];
    struct tutti_topology *topology = fuzz_topology_round_trip(data, size, options);
    if (!topology)
        return 0;

    struct tutti_error err = {""};
    struct tutti_routes *routes;
    if (topology->node_count <= MOST_NODES_ROUTED &&
        fuzz_accepted(tutti_routes_create(topology, &routes, &err), &err))
        tutti_routes_destroy(routes);
    tutti_topology_release(topology);
    return 0;
}
