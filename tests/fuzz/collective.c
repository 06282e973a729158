/* Custom collectives. What is accepted must get an algorithm that saves, and reads back as the same
 * list. */
#include "algorithms/search/goal.h"
#include "ir/blocks_json.h"
#include "ir/json.h"
#include "tests/fuzz/fuzz.h"

/* Four ranks in a line, beside a relay and an aggregator that join them all. */
static struct tutti_routes *create_routes(void)
{
    struct tutti_error err = {""};
    struct tutti_topology *topology;
    struct tutti_routes *routes;
    fuzz_require(tutti_topology_create("fuzz", &topology, &err), &err);
    for (int node = 0; node < 6; node++) {
        enum tutti_node_kind kind = node < 4    ? TUTTI_NODE_RANK
                                    : node == 4 ? TUTTI_NODE_RELAY
                                                : TUTTI_NODE_AGGREGATOR;
        fuzz_require(
            tutti_topology_add_node(topology, (char[]){(char)('a' + node), 0}, kind, NULL, &err),
            &err);
        for (int other = node < 4 ? node - 1 : 0; other >= 0 && other < node && other < 4;
             other++) {
            struct tutti_link link = {other, node, (other + node) * TUTTI_KB_PER_GB,
                                      .latency_us = -1};
            fuzz_require(tutti_topology_add_duplex(topology, link, &err), &err);
        }
    }
    fuzz_require(tutti_topology_finish(topology, &err), &err);
    fuzz_require(tutti_routes_create(topology, &routes, &err), &err);
    tutti_topology_release(topology);
    return routes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tutti_error err = {""};
    struct tutti_block_list *list;
    if (!fuzz_accepted(tutti_block_list_load(fuzz_input_file(data, size), 4, &list, &err), &err))
        return 0;
    struct tutti_routes *routes = create_routes();
    struct tutti_problem problem = {routes, TUTTI_CUSTOM, .list = list};
    struct tutti_goal goal = {
        .kind = size % 3, .message_bytes = 1e6, .max_chunks = 8, .hurried = true};
    struct tutti_algorithm *algorithm, *again;
    fuzz_require(tutti_search_goal(&problem, &goal,
                                   &(struct tutti_budget){.deadline_ns = TUTTI_NEVER, .jobs = 1},
                                   &algorithm, &err),
                 &err);
    fuzz_expect(algorithm != NULL, "the search found nothing");
    fuzz_require(tutti_algorithm_save(algorithm, fuzz_output_file(), &err), &err);
    fuzz_require(tutti_algorithm_load(fuzz_output_file(), &again, &err), &err);
    fuzz_expect(tutti_block_list_hash(again->list) == tutti_block_list_hash(list),
                "the list changed");
    tutti_algorithm_destroy(again);
    tutti_algorithm_destroy(algorithm);
    tutti_routes_destroy(routes);
    tutti_block_list_release(list);
    return 0;
}
