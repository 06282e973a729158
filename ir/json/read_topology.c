#include <limits.h>
#include <math.h>
#include <string.h>

#include "ir/hosts.h"
#include "ir/json.h"
#include "ir/json/parts.h"
#include "ir/json/repeats.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/json.h"
#include "support/text.h"

static enum tutti_status read_bandwidth(const json_t *object, const char *key,
                                        enum tutti_presence presence, int64_t *kb_per_s,
                                        struct tutti_error *err)
{
    const json_t *value = NULL;
    TUTTI_TRY(tutti_json_get(object, key, JSON_REAL, presence, &value, err));
    if (!value)
        return TUTTI_OK;
    double gb_per_s = json_number_value(value);
    if (gb_per_s < 1e-6 || gb_per_s > TUTTI_MAX_GB_PER_S)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "'%s' is %g, but a bandwidth must be above zero: from 0.000001 to %d",
                          key, gb_per_s, TUTTI_MAX_GB_PER_S);
    *kb_per_s = llrint(gb_per_s * TUTTI_KB_PER_GB);
    return TUTTI_OK;
}

static enum tutti_status read_text(const json_t *object, const char *key, char **copy,
                                   struct tutti_error *err)
{
    const char *text = NULL;
    TUTTI_TRY(tutti_json_get_string(object, key, TUTTI_OPTIONAL, &text, err));
    if (text && !(*copy = strdup(text)))
        return tutti_fail_memory(err, "reading a node");
    return TUTTI_OK;
}

/* Returns the position of a link's kind or a node's role among its names. Neither decides whether
 * an algorithm is valid, so a name that we do not know counts as unstated, which is 0. */
static int find_optional_name(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; name && i < count; i++)
        if (names[i] && tutti_names_match(name, names[i]))
            return (int)i;
    return 0;
}

static enum tutti_status read_node_details(const json_t *json, struct tutti_node *node,
                                           struct tutti_error *err)
{
    const json_t *host = json_object_get(json, "host");
    if (!json_is_integer(host)) {
        TUTTI_TRY(read_text(json, "host", &node->host, err));
    } else if (asprintf(&node->host, "%" JSON_INTEGER_FORMAT, json_integer_value(host)) < 0) {
        node->host = NULL;
        return tutti_fail_memory(err, "reading a node");
    }
    node->role = find_optional_name(json_string_value(json_object_get(json, "role")),
                                    tutti_node_role_names, TUTTI_LENGTH(tutti_node_role_names));
    TUTTI_TRY(read_text(json, "device", &node->device, err));
    TUTTI_TRY(tutti_json_get_int(json, "index", TUTTI_OPTIONAL, -1, INT_MAX, &node->index, err));
    TUTTI_TRY(tutti_json_get_int(json, "numa", TUTTI_OPTIONAL, -1, INT_MAX, &node->numa, err));
    TUTTI_TRY(tutti_json_get_int(json, "owner", TUTTI_OPTIONAL, 0, INT_MAX, &node->owner, err));
    bool p2p = true, gpudirect = true;
    TUTTI_TRY(tutti_json_get_bool(json, "p2p", TUTTI_OPTIONAL, &p2p, err));
    TUTTI_TRY(tutti_json_get_bool(json, "gpudirect", TUTTI_OPTIONAL, &gpudirect, err));
    node->no_p2p = !p2p;
    node->no_gpudirect = !gpudirect;
    return TUTTI_OK;
}

static enum tutti_status read_node_kind(const json_t *json, int *kind, struct tutti_error *err)
{
    const char *name = "rank";
    TUTTI_TRY(tutti_json_get_string(json, "kind", TUTTI_OPTIONAL, &name, err));
    return tutti_name_choose(name, "node kind", tutti_node_kind_names,
                             TUTTI_LENGTH(tutti_node_kind_names), kind, err);
}

static enum tutti_status read_node(const json_t *json, struct tutti_topology *topology,
                                   struct tutti_error *err)
{
    const char *name = NULL;
    int kind, node;
    /* "role" is not listed, since version 1 has always let a file have keys such as "roles". */
    TUTTI_TRY(tutti_json_check_keys(
        json,
        TUTTI_KEYS("name", "kind", "host", "device", "index", "numa", "owner", "p2p", "gpudirect"),
        err));
    TUTTI_TRY(tutti_json_get_string(json, "name", TUTTI_REQUIRED, &name, err));
    TUTTI_TRY(read_node_kind(json, &kind, err));
    TUTTI_TRY(tutti_topology_add_node(topology, name, (enum tutti_node_kind)kind, &node, err));
    return read_node_details(json, &topology->nodes[node], err);
}

static enum tutti_status read_if_rank(const json_t *json, struct tutti_topology *topology,
                                      struct tutti_error *err)
{
    int kind;
    TUTTI_TRY(read_node_kind(json, &kind, err));
    return kind == TUTTI_NODE_RANK ? read_node(json, topology, err) : TUTTI_OK;
}

static enum tutti_status read_unless_rank(const json_t *json, struct tutti_topology *topology,
                                          struct tutti_error *err)
{
    int kind;
    TUTTI_TRY(read_node_kind(json, &kind, err));
    return kind == TUTTI_NODE_RANK ? TUTTI_OK : read_node(json, topology, err);
}

static enum tutti_status find_node(const struct tutti_topology *topology, const char *name,
                                   int *node, struct tutti_error *err)
{
    *node = tutti_topology_find_node(topology, name);
    if (*node != TUTTI_NONE)
        return TUTTI_OK;
    struct tutti_suggestion suggestion = {.typed = name};
    for (int known = 0; known < topology->node_count; known++)
        tutti_suggestion_consider(&suggestion, topology->nodes[known].name);
    return tutti_fail(err, TUTTI_ERR_INPUT, "unknown node '%.200s'%s", name,
                      tutti_suggestion_text(&suggestion, ""));
}

static enum tutti_status read_pair(const json_t *pair, const char *what,
                                   const struct tutti_topology *topology, struct tutti_link *link,
                                   struct tutti_error *err)
{
    const char *from = json_string_value(json_array_get(pair, 0));
    const char *to = json_string_value(json_array_get(pair, 1));
    if (!from || !to || json_array_size(pair) != 2)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s must be an array of two node names", what);
    TUTTI_TRY(find_node(topology, from, &link->from, err));
    return find_node(topology, to, &link->to, err);
}

static enum tutti_status read_one_way_ends(const json_t *json,
                                           const struct tutti_topology *topology,
                                           struct tutti_link *link, struct tutti_error *err)
{
    const char *from = NULL, *to = NULL;
    TUTTI_TRY(tutti_json_get_string(json, "from", TUTTI_OPTIONAL, &from, err));
    TUTTI_TRY(tutti_json_get_string(json, "to", TUTTI_OPTIONAL, &to, err));
    if (!from || !to)
        return tutti_fail(err, TUTTI_ERR_INPUT, "a link needs 'between', or 'from' and 'to'");
    TUTTI_TRY(find_node(topology, from, &link->from, err));
    return find_node(topology, to, &link->to, err);
}

static enum tutti_status read_link(const json_t *json, struct tutti_topology *topology,
                                   struct tutti_error *err)
{
    struct tutti_link link = {.latency_us = -1};
    const char *kind = NULL;
    TUTTI_TRY(tutti_json_check_keys(
        json, TUTTI_KEYS("between", "from", "to", "gb_per_s", "latency_us", "kind"), err));
    TUTTI_TRY(tutti_json_get_string(json, "kind", TUTTI_OPTIONAL, &kind, err));
    link.kind =
        find_optional_name(kind, tutti_link_kind_names, TUTTI_LENGTH(tutti_link_kind_names));
    const json_t *between = json_object_get(json, "between");
    TUTTI_TRY(between ? read_pair(between, "'between'", topology, &link, err)
                      : read_one_way_ends(json, topology, &link, err));
    TUTTI_TRY(read_bandwidth(json, "gb_per_s", TUTTI_REQUIRED, &link.kb_per_s, err));
    TUTTI_TRY(tutti_json_get_number(json, "latency_us", TUTTI_OPTIONAL, 0, TUTTI_MAX_LATENCY_US,
                                    &link.latency_us, err));
    return between ? tutti_topology_add_duplex(topology, link, err)
                   : tutti_topology_add_link(topology, link, err);
}

static enum tutti_status find_links(const json_t *pairs, const struct tutti_topology *topology,
                                    int *links, struct tutti_error *err)
{
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        struct tutti_link ends;
        TUTTI_TRY(read_pair(json_array_get(pairs, i), "each of 'links'", topology, &ends, err));
        links[i] = tutti_topology_find_link(topology, ends.from, ends.to);
        if (links[i] == TUTTI_NONE)
            return tutti_fail(err, TUTTI_ERR_INPUT, "links[%zu]: there is no link from %s to %s", i,
                              topology->nodes[ends.from].name, topology->nodes[ends.to].name);
    }
    return TUTTI_OK;
}

static enum tutti_status read_limit(const json_t *json, struct tutti_topology *topology,
                                    struct tutti_error *err)
{
    char number[32];
    snprintf(number, sizeof number, "%d", topology->limit_count);
    const char *name = number;
    const json_t *pairs = NULL;
    int64_t kb_per_s = 0;
    TUTTI_TRY(tutti_json_check_keys(json, TUTTI_KEYS("name", "links", "gb_per_s"), err));
    TUTTI_TRY(tutti_json_get_string(json, "name", TUTTI_OPTIONAL, &name, err));
    TUTTI_TRY(tutti_json_get(json, "links", JSON_ARRAY, TUTTI_REQUIRED, &pairs, err));
    TUTTI_TRY(read_bandwidth(json, "gb_per_s", TUTTI_REQUIRED, &kb_per_s, err));
    int count = (int)json_array_size(pairs), *links = tutti_array_create(count, sizeof *links);
    if (!links)
        return tutti_fail_memory(err, "reading a limit");
    enum tutti_status status = find_links(pairs, topology, links, err);
    if (status == TUTTI_OK)
        status = tutti_topology_add_limit(topology, name, links, count, kb_per_s, err);
    free(links);
    return status;
}

static enum tutti_status read_each(const json_t *document, const char *key,
                                   enum tutti_presence presence, tutti_item_reader *read_item,
                                   struct tutti_topology *topology, struct tutti_error *err)
{
    const json_t *items = NULL;
    TUTTI_TRY(tutti_json_get(document, key, JSON_ARRAY, presence, &items, err));
    bool has_repeats = tutti_json_is_version_2(document);
    int64_t values = 0;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        enum tutti_status status =
            has_repeats && (json_object_get(item, "repeat") || json_object_get(item, "each"))
                ? tutti_repeat_read(item, read_item, topology, &values, err)
                : read_item(item, topology, err);
        if (status != TUTTI_OK) {
            tutti_error_prefix(err, "%s[%zu]", key, i);
            return status;
        }
    }
    return TUTTI_OK;
}

static enum tutti_status read_parts(const json_t *json, bool ranks_first,
                                    struct tutti_topology *topology, struct tutti_error *err)
{
    TUTTI_TRY(read_bandwidth(json, "unit_gb_per_s", TUTTI_OPTIONAL, &topology->unit_kb_per_s, err));
    if (ranks_first)
        TUTTI_TRY(read_each(json, "nodes", TUTTI_REQUIRED, read_if_rank, topology, err));
    TUTTI_TRY(read_each(json, "nodes", TUTTI_REQUIRED, ranks_first ? read_unless_rank : read_node,
                        topology, err));
    TUTTI_TRY(read_each(json, "links", TUTTI_REQUIRED, read_link, topology, err));
    TUTTI_TRY(read_each(json, "limits", TUTTI_OPTIONAL, read_limit, topology, err));
    const json_t *notes = json_object_get(json, "notes"); /* users may have put anything here */
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const char *note = json_string_value(json_array_get(notes, i));
        if (note)
            TUTTI_TRY(tutti_topology_add_note(topology, note, err));
    }
    topology->saved_note_count = topology->note_count;
    TUTTI_TRY(tutti_topology_finish(topology, err));
    tutti_topology_infer_roles(topology);
    return TUTTI_OK;
}

enum tutti_status tutti_topology_from_json(const json_t *json, bool ranks_first,
                                           struct tutti_topology **out, struct tutti_error *err)
{
    const char *name = "unnamed";
    TUTTI_TRY(tutti_json_check_format(json, TUTTI_TOPOLOGY_FORMAT, TUTTI_TOPOLOGY_VERSION, err));
    TUTTI_TRY(tutti_json_check_keys(json,
                                    TUTTI_KEYS("format", "version", "name", "notes",
                                               "unit_gb_per_s", "nodes", "links", "limits"),
                                    err));
    TUTTI_TRY(tutti_json_get_string(json, "name", TUTTI_OPTIONAL, &name, err));
    struct tutti_topology *topology;
    TUTTI_TRY(tutti_topology_create(name, &topology, err));
    enum tutti_status status = read_parts(json, ranks_first, topology, err);
    if (status == TUTTI_OK)
        *out = topology;
    else
        tutti_topology_release(topology);
    return status;
}
