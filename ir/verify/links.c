/* Checks each send's path and each step's capacity. It counts the load on links with code of its
 * own, since ir/link_load.c computed the rounds that it must check. Under a symmetry, the slowest
 * resource of each orbit stands for all of it.
 */
#include <inttypes.h>

#include "ir/chunks.h"
#include "ir/switch_tree.h"
#include "ir/verify/rules.h"
#include "support/array.h"
#include "support/fraction.h"

struct checker {
    const struct tutti_algorithm *algorithm;
    const struct tutti_topology *topology;
    int chunk_count;
    size_t send_serial;
    size_t *visited_by; /* by node: the serial of the last send that touched it */
    int64_t *chunks;    /* by resource: their weight in the present step */
    int *busy;          /* the resources with chunks */
    int busy_count;
    struct tutti_crossings crossings;
};

static void add_load(struct checker *checker, int resource, int64_t chunks)
{
    if (!checker->chunks[resource])
        checker->busy[checker->busy_count++] = resource;
    checker->chunks[resource] += chunks;
}

static enum tutti_status cross_link(struct checker *checker, struct tutti_event event, int from,
                                    int to, int64_t weight, struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm = checker->algorithm;
    const struct tutti_shifts *shifts = algorithm->shifts;
    const struct tutti_node *nodes = checker->topology->nodes;
    int link = tutti_topology_find_link(checker->topology, from, to);
    if (link == TUTTI_NONE)
        return tutti_verify_fail(algorithm, event, err, "there is no link from %s to %s",
                                 nodes[from].name, nodes[to].name);
    if (shifts && shifts->resource_orbits[link] == TUTTI_NONE)
        return tutti_verify_fail(algorithm, event, err,
                                 "the symmetry takes the link from %s to %s to one that is absent, "
                                 "or has another kind or latency",
                                 nodes[from].name, nodes[to].name);
    if (shifts && tutti_switch_tree_has_trunk(shifts->tree, &checker->topology->links[link]))
        return TUTTI_OK;
    if (shifts) {
        struct tutti_resource_orbit orbit = shifts->orbits[shifts->resource_orbits[link]];
        link = orbit.resource;
        weight *= orbit.weight;
    }
    add_load(checker, link, weight);
    return TUTTI_OK;
}

static void load_limits(struct checker *checker, int link, int64_t chunks)
{
    const struct tutti_topology *topology = checker->topology;
    const struct tutti_shifts *shifts = checker->algorithm->shifts;
    if (!shifts) {
        for (int at = topology->limit_start[link]; at < topology->limit_start[link + 1]; at++)
            add_load(checker, topology->link_count + topology->link_limits[at], chunks);
        return;
    }
    int orbit = shifts->resource_orbits[link];
    for (int at = shifts->share_start[orbit]; at < shifts->share_start[orbit + 1]; at++)
        add_load(checker, shifts->shares[at].resource, chunks * shifts->shares[at].links);
}

static enum tutti_status check_path(struct checker *checker, struct tutti_event event,
                                    struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm = checker->algorithm;
    const struct tutti_node *nodes = checker->topology->nodes;
    const struct tutti_send *send = tutti_event_send(algorithm, event);
    int64_t weight = tutti_chunk_weight(algorithm, send->chunk);
    checker->send_serial++;
    for (int position = 0, previous = TUTTI_NONE; position <= send->via_count + 1; position++) {
        int node = tutti_send_node(algorithm, send, position);
        if (node < 0 || node >= checker->topology->node_count)
            return tutti_verify_fail(algorithm, event, err, "unknown node %d", node);
        if (checker->visited_by[node] == checker->send_serial)
            return tutti_verify_fail(algorithm, event, err, "visits %s twice", nodes[node].name);
        checker->visited_by[node] = checker->send_serial;
        if (position > 0)
            TUTTI_TRY(cross_link(checker, event, previous, node, weight, err));
        if (position > 0 && position <= send->via_count && !tutti_node_forwards(&nodes[node]))
            return tutti_verify_fail(algorithm, event, err, "a send cannot pass through the %s %s",
                                     tutti_node_kind_names[nodes[node].kind], nodes[node].name);
        previous = node;
    }
    return TUTTI_OK;
}

static enum tutti_status load_trunks(struct checker *checker, const struct tutti_send *send,
                                     struct tutti_error *err)
{
    const struct tutti_crossing *crossing;
    struct tutti_route route = tutti_send_route(checker->algorithm, send);
    TUTTI_TRY(tutti_crossings_find(&checker->crossings, checker->algorithm->shifts, &route,
                                   &crossing, err));
    for (int i = 0; crossing && i < crossing->load_count; i++)
        add_load(checker, crossing->loads[i].link, crossing->loads[i].images);
    return TUTTI_OK;
}

static enum tutti_status check_send(struct checker *checker, struct tutti_event event,
                                    struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm = checker->algorithm;
    const struct tutti_send *send = tutti_event_send(algorithm, event);
    if (send->chunk < 0 || send->chunk >= checker->chunk_count)
        return tutti_verify_fail(algorithm, event, err, "there is no chunk %d: the ids are 0 to %d",
                                 send->chunk, checker->chunk_count - 1);
    TUTTI_TRY(check_path(checker, event, err));
    const struct tutti_node *end = &checker->topology->nodes[send->destination];
    bool is_copy = send->op == TUTTI_SEND_COPY;
    if (!(is_copy ? tutti_node_holds(end) : tutti_node_reduces(end)))
        return tutti_verify_fail(algorithm, event, err, "the %s %s cannot %s",
                                 tutti_node_kind_names[end->kind], end->name,
                                 is_copy ? "hold a chunk" : "reduce");
    int block = algorithm->list ? tutti_chunk_block(algorithm, send->chunk) : TUTTI_NONE;
    if (algorithm->list && !tutti_block_may_rest_at(&algorithm->list->blocks[block], end->rank))
        return tutti_verify_fail(algorithm, event, err, "block %d may not go through rank %d",
                                 block, end->rank);
    return algorithm->shifts ? load_trunks(checker, send, err) : TUTTI_OK;
}

static enum tutti_status check_resource(const struct checker *checker, int step, int resource,
                                        struct tutti_error *err)
{
    const struct tutti_topology *topology = checker->topology;
    const struct tutti_algorithm *algorithm = checker->algorithm;
    int64_t rounds = algorithm->steps[step].rounds, load = checker->chunks[resource];
    int64_t whole = tutti_round_weight(algorithm->list);
    tutti_wide supply = (tutti_wide)rounds * tutti_resource_kb_per_s(topology, resource);
    tutti_wide demand = (tutti_wide)load * topology->unit_kb_per_s;
    if ((whole == 1 ? demand : (demand + whole - 1) / whole) <= supply)
        return TUTTI_OK;
    char name[256];
    tutti_resource_describe(topology, resource, name, sizeof name);
    if (algorithm->list)
        return tutti_fail(
            err, TUTTI_ERR_INVALID,
            "step %d: %s is over capacity: it carries %.15g bytes, and with rounds = %" PRId64
            " has room for %.15g",
            step, name, (double)load / algorithm->chunks, rounds,
            (double)supply / (double)topology->unit_kb_per_s * (double)whole / algorithm->chunks);
    return tutti_fail(err, TUTTI_ERR_INVALID,
                      "step %d: %s is over capacity: it carries %" PRId64
                      " chunks, and with rounds = %" PRId64 " has room for %" PRId64,
                      step, name, load, rounds, (int64_t)(supply / topology->unit_kb_per_s));
}

static enum tutti_status check_capacity(struct checker *checker, int step, struct tutti_error *err)
{
    const struct tutti_topology *topology = checker->topology;
    int64_t rounds = checker->algorithm->steps[step].rounds;
    if (rounds < 1)
        return tutti_fail(err, TUTTI_ERR_INVALID, "step %d: rounds must be at least 1", step);
    /* The loop appends each link's limits to the list. They come after all the links, so a limit's
     * load is complete when it is checked. */
    for (int i = 0; i < checker->busy_count; i++) {
        int resource = checker->busy[i];
        int64_t chunks = checker->chunks[resource];
        TUTTI_TRY(check_resource(checker, step, resource, err));
        if (resource < topology->link_count)
            load_limits(checker, resource, chunks);
        checker->chunks[resource] = 0;
    }
    checker->busy_count = 0;
    return TUTTI_OK;
}

static enum tutti_status check_steps(struct checker *checker, struct tutti_error *err)
{
    for (int step = 0; step < checker->algorithm->step_count; step++) {
        for (size_t i = 0; i < checker->algorithm->steps[step].send_count; i++)
            TUTTI_TRY(check_send(checker, (struct tutti_event){step, (int)i}, err));
        TUTTI_TRY(check_capacity(checker, step, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_verify_links(const struct tutti_algorithm *algorithm,
                                     struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    struct checker checker = {
        .algorithm = algorithm,
        .topology = topology,
        .chunk_count = tutti_algorithm_chunk_count(algorithm),
        .visited_by = tutti_array_create(topology->node_count, sizeof *checker.visited_by),
        .chunks = tutti_array_create(tutti_resource_count(topology), sizeof *checker.chunks),
        .busy = tutti_array_create(tutti_resource_count(topology), sizeof *checker.busy),
    };
    enum tutti_status status = checker.visited_by && checker.chunks && checker.busy
                                   ? check_steps(&checker, err)
                                   : tutti_fail_memory(err, "verifying an algorithm");
    free(checker.visited_by);
    free(checker.chunks);
    free(checker.busy);
    tutti_crossings_free(&checker.crossings);
    return status;
}
