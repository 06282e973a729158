/* The topology JSON of msccl-tools: links[destination][source] in chunks a round, and "switches",
 * each of which caps the traffic from some nodes to some others. */
#include <math.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "support/json.h"
#include "topologies/import/importers.h"
#include "topologies/policy.h"

#define MOST_RANKS 4096 /* the file has a square matrix of them */
#define MOST_CHUNKS_A_ROUND 1e6

static bool is_bandwidth(const json_t *value)
{
    return json_is_number(value) && json_number_value(value) >= 0 &&
           json_number_value(value) <= MOST_CHUNKS_A_ROUND;
}

static void read_links(struct tutti_wiring *wiring, const json_t *links, double unit)
{
    size_t count = json_array_size(links);
    if (count == 0 || count > MOST_RANKS)
        tutti_wiring_refuse(wiring, "links: expected a square matrix of 1 to %d rows", MOST_RANKS);
    for (size_t rank = 0; rank < count && tutti_wiring_ok(wiring); rank++)
        tutti_wiring_add_node(wiring, tutti_plain_node(TUTTI_NODE_RANK), "gpu%zu", rank);
    for (size_t to = 0; to < count && tutti_wiring_ok(wiring); to++) {
        const json_t *row = json_array_get(links, to);
        if (json_array_size(row) != count)
            tutti_wiring_refuse(wiring, "links[%zu]: expected a row of %zu numbers", to, count);
        for (size_t from = 0; from < count; from++) {
            const json_t *cell = json_array_get(row, from);
            if (!is_bandwidth(cell))
                tutti_wiring_refuse(wiring, "links[%zu][%zu]: expected a number from 0 to %g", to,
                                    from, MOST_CHUNKS_A_ROUND);
            else if (from != to && json_number_value(cell) > 0)
                tutti_wiring_add_link(wiring, (int)from, (int)to, json_number_value(cell) * unit,
                                      TUTTI_LINK_NVLINK);
        }
    }
}

static bool mark_nodes(const json_t *list, int node_count, bool *marks)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *node = json_array_get(list, i);
        if (!json_is_integer(node) || json_integer_value(node) < 0 ||
            json_integer_value(node) >= node_count)
            return false;
        marks[json_integer_value(node)] = true;
    }
    return json_is_array(list);
}

static void read_switch(struct tutti_wiring *wiring, const json_t *entry, size_t position,
                        double unit, int *links)
{
    const struct tutti_topology *topology = wiring->topology;
    bool sources[MOST_RANKS] = {0}, destinations[MOST_RANKS] = {0};
    const json_t *bandwidth = json_array_get(entry, 2);
    const char *name = json_string_value(json_array_get(entry, 3));
    if (!mark_nodes(json_array_get(entry, 0), topology->node_count, sources) ||
        !mark_nodes(json_array_get(entry, 1), topology->node_count, destinations) ||
        !is_bandwidth(bandwidth) || json_number_value(bandwidth) == 0 || !name) {
        tutti_wiring_refuse(wiring,
                            "switches[%zu]: expected [sources, destinations, bandwidth above zero, "
                            "name], with nodes from 0 to %d",
                            position, topology->node_count - 1);
        return;
    }
    int count = 0;
    for (int i = 0; i < topology->link_count; i++)
        if (sources[topology->links[i].from] && destinations[topology->links[i].to])
            links[count++] = i;
    if (count)
        wiring->status = tutti_topology_add_limit(
            wiring->topology, name, links, count,
            llround(json_number_value(bandwidth) * unit * TUTTI_KB_PER_GB), wiring->err);
}

static void read_switches(struct tutti_wiring *wiring, const json_t *switches, double unit)
{
    if (switches && !json_is_array(switches))
        tutti_wiring_refuse(wiring, "switches: expected a list");
    if (!tutti_wiring_ok(wiring))
        return;
    int *links = tutti_wiring_allocate(wiring, wiring->topology->link_count, sizeof *links);
    for (size_t i = 0; links && i < json_array_size(switches) && tutti_wiring_ok(wiring); i++)
        read_switch(wiring, json_array_get(switches, i), i, unit, links);
    free(links);
}

enum tutti_status tutti_import_msccl_tools(const char *text, size_t length,
                                           struct tutti_figures *figures,
                                           struct tutti_topology **out, struct tutti_error *err)
{
    json_t *root;
    TUTTI_TRY(tutti_json_parse(text, length, &root, err));
    /* Its algorithm files carry the topology that they were made for. */
    const json_t *inner = json_object_get(root, "topology"), *json = inner ? inner : root;
    const char *name = json_string_value(json_object_get(json, "name"));
    struct tutti_wiring wiring = tutti_wiring_begin(name && *name ? name : "msccl", figures, err);
    double unit = tutti_wiring_assume(&wiring, TUTTI_FIGURE_LINK, TUTTI_DEFAULT_LINK_GB_PER_S);
    if (tutti_wiring_ok(&wiring))
        wiring.topology->unit_kb_per_s = llround(unit * TUTTI_KB_PER_GB);
    if (tutti_wiring_ok(&wiring))
        wiring.status = tutti_json_check_keys(json, TUTTI_KEYS("name", "links", "switches"), err);
    read_links(&wiring, json_object_get(json, "links"), unit);
    read_switches(&wiring, json_object_get(json, "switches"), unit);
    json_decref(root);
    return tutti_wiring_end(&wiring, out);
}
