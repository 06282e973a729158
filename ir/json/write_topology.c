#include "ir/json.h"
#include "ir/json/parts.h"
#include "ir/json/repeats.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/json.h"

static json_t *bandwidth_json(int64_t kb_per_s)
{
    return tutti_json_number((double)kb_per_s / TUTTI_KB_PER_GB);
}

json_t *tutti_json_heading(const char *format, const char *name)
{
    json_t *json = json_object();
    tutti_json_set(&json, "format", json_string(format));
    tutti_json_set(&json, "version", json_integer(TUTTI_FORMAT_VERSION));
    tutti_json_set(&json, "name", tutti_json_text(name));
    return json;
}

static json_t *node_json(const struct tutti_topology *topology, int position)
{
    const struct tutti_node *node = &topology->nodes[position];
    json_t *json = json_object();
    tutti_json_set(&json, "name", tutti_json_text(node->name));
    tutti_json_set(&json, "kind", json_string(tutti_node_kind_names[node->kind]));
    if (node->role != TUTTI_ROLE_UNSTATED)
        tutti_json_set(&json, "role", json_string(tutti_node_role_names[node->role]));
    if (node->host)
        tutti_json_set(&json, "host", tutti_json_text(node->host));
    if (node->index != TUTTI_NONE)
        tutti_json_set(&json, "index", json_integer(node->index));
    if (node->numa != TUTTI_NONE)
        tutti_json_set(&json, "numa", json_integer(node->numa));
    if (node->device)
        tutti_json_set(&json, "device", tutti_json_text(node->device));
    if (node->owner != TUTTI_NONE)
        tutti_json_set(&json, "owner", json_integer(node->owner));
    if (node->no_p2p)
        tutti_json_set(&json, "p2p", json_false());
    if (node->no_gpudirect)
        tutti_json_set(&json, "gpudirect", json_false());
    return json;
}

static json_t *ends_json(const struct tutti_topology *topology, const struct tutti_link *link)
{
    json_t *json = json_array();
    tutti_json_append(&json, tutti_json_text(topology->nodes[link->from].name));
    tutti_json_append(&json, tutti_json_text(topology->nodes[link->to].name));
    return json;
}

static bool are_opposite(const struct tutti_link *a, const struct tutti_link *b)
{
    return a->from == b->to && a->to == b->from && a->kb_per_s == b->kb_per_s &&
           a->latency_us == b->latency_us && a->kind == b->kind;
}

/* Two opposite links become one "between" only if they are adjacent in the list, so that links keep
 * their positions when read back. */
static bool starts_pair(const struct tutti_topology *topology, int position)
{
    const struct tutti_link *link = &topology->links[position];
    return position + 1 < topology->link_count && are_opposite(link, link + 1);
}

static json_t *link_json(const struct tutti_topology *topology, int position)
{
    const struct tutti_link *link = &topology->links[position];
    json_t *json = json_object();
    if (starts_pair(topology, position)) {
        tutti_json_set(&json, "between", ends_json(topology, link));
    } else {
        tutti_json_set(&json, "from", tutti_json_text(topology->nodes[link->from].name));
        tutti_json_set(&json, "to", tutti_json_text(topology->nodes[link->to].name));
    }
    tutti_json_set(&json, "gb_per_s", bandwidth_json(link->kb_per_s));
    if (link->latency_us >= 0)
        tutti_json_set(&json, "latency_us", tutti_json_number(link->latency_us));
    if (link->kind != TUTTI_LINK_UNSTATED)
        tutti_json_set(&json, "kind", json_string(tutti_link_kind_names[link->kind]));
    return json;
}

static json_t *limit_json(const struct tutti_topology *topology, int position)
{
    const struct tutti_limit *limit = &topology->limits[position];
    json_t *json = json_object(), *links = json_array();
    for (int i = 0; i < limit->link_count; i++)
        tutti_json_append(&links, ends_json(topology, &topology->links[limit->links[i]]));
    tutti_json_set(&json, "name", tutti_json_text(limit->name));
    tutti_json_set(&json, "gb_per_s", bandwidth_json(limit->kb_per_s));
    tutti_json_set(&json, "links", links);
    return json;
}

static json_t *note_json(const struct tutti_topology *topology, int position)
{
    return tutti_json_text(topology->notes[position]);
}

static json_t *list_json(struct tutti_item_list list, bool has_repeats)
{
    if (has_repeats)
        return tutti_repeats_find(&list);
    json_t *json = json_array();
    for (int i = 0; i < list.count; i++)
        tutti_json_append(&json, tutti_item_list_at(&list, i));
    return json;
}

static json_t *links_json(const struct tutti_topology *topology, bool has_repeats)
{
    int count = 0, *positions = tutti_array_create(topology->link_count, sizeof *positions);
    if (!positions)
        return NULL;
    for (int link = 0; link < topology->link_count; link += 1 + starts_pair(topology, link))
        positions[count++] = link;
    json_t *json =
        list_json((struct tutti_item_list){topology, link_json, positions, count}, has_repeats);
    free(positions);
    return json;
}

json_t *tutti_topology_json(const struct tutti_topology *topology, bool prefers_repeats)
{
    bool has_repeats = prefers_repeats || topology->rank_count > TUTTI_VERSION_1_RANKS ||
                       topology->node_count > TUTTI_VERSION_1_NODES;
    struct tutti_item_list notes = {topology, note_json, NULL, topology->note_count};
    struct tutti_item_list nodes = {topology, node_json, NULL, topology->node_count};
    struct tutti_item_list limits = {topology, limit_json, NULL, topology->limit_count};
    json_t *json = tutti_json_heading(TUTTI_TOPOLOGY_FORMAT, topology->name);
    if (has_repeats)
        tutti_json_set(&json, "version", json_integer(2));
    if (notes.count)
        tutti_json_set(&json, "notes", list_json(notes, false));
    tutti_json_set(&json, "unit_gb_per_s", bandwidth_json(topology->unit_kb_per_s));
    tutti_json_set(&json, "nodes", list_json(nodes, has_repeats));
    tutti_json_set(&json, "links", links_json(topology, has_repeats));
    if (limits.count)
        tutti_json_set(&json, "limits", list_json(limits, has_repeats));
    return json;
}

enum tutti_status tutti_topology_to_json(const struct tutti_topology *topology, json_t **out,
                                         struct tutti_error *err)
{
    *out = tutti_topology_json(topology, false);
    return *out ? TUTTI_OK : tutti_fail_memory(err, "writing a topology");
}

enum tutti_status tutti_topology_save(const struct tutti_topology *topology, const char *path,
                                      struct tutti_error *err)
{
    json_t *json = tutti_topology_json(topology, false);
    enum tutti_status status = tutti_json_save(json, path, err);
    json_decref(json);
    return status;
}
