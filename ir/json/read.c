#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "ir/blocks_json.h"
#include "ir/json.h"
#include "ir/json/parts.h"
#include "ir/maxima.h"
#include "ir/shifts.h"
#include "ir/verify.h"
#include "support/array.h"
#include "support/json.h"
#include "support/json_cursor.h"

static enum tutti_status within(const char *place, enum tutti_status status,
                                struct tutti_error *err)
{
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", place);
    return status;
}

struct step_reader {
    struct tutti_algorithm *algorithm;
    int step;
    enum tutti_send_op op;
    bool has_rounds, has_sends[2];
    int *nodes; /* of one send, with room for every node and one more */
};

static enum tutti_status read_node(struct tutti_cursor *cursor, int node_count, int *node,
                                   struct tutti_error *err)
{
    int64_t number;
    TUTTI_TRY(tutti_cursor_read_integer(cursor, &number, err));
    if (number < 0 || number >= node_count)
        return tutti_cursor_fail(cursor, err, "unknown node %" PRId64 ": the nodes are 0 to %d",
                                 number, node_count - 1);
    *node = (int)number;
    return TUTTI_OK;
}

static enum tutti_status read_send(struct tutti_cursor *cursor, const char *key, void *context,
                                   struct tutti_error *err)
{
    (void)key;
    struct step_reader *reader = context;
    int node_count = reader->algorithm->topology->node_count, count = 0, *nodes = reader->nodes;
    int64_t chunk;
    if (!tutti_cursor_take(cursor, '['))
        return tutti_cursor_fail_expecting(cursor, "a send, [chunk, source, destination]", err);
    TUTTI_TRY(tutti_cursor_read_integer(cursor, &chunk, err));
    if (chunk < INT_MIN || chunk > INT_MAX)
        return tutti_cursor_fail(cursor, err, "there is no chunk %" PRId64, chunk);
    while (tutti_cursor_take(cursor, ',')) {
        if (count > node_count) {
            tutti_cursor_set_error(cursor, err, "the send visits a node twice");
            return TUTTI_ERR_INVALID;
        }
        TUTTI_TRY(read_node(cursor, node_count, &nodes[count++], err));
    }
    if (!tutti_cursor_take(cursor, ']'))
        return tutti_cursor_fail_expecting(cursor, "',' or ']'", err);
    if (count < 2)
        return tutti_cursor_fail(cursor, err, "a send needs a chunk, a source and a destination");
    struct tutti_route route = {nodes[0], nodes[count - 1], count - 2, 0, nodes + 1, NULL};
    return tutti_algorithm_add_send(reader->algorithm, reader->step, reader->op, (int)chunk, &route,
                                    err);
}

static enum tutti_status read_rounds(struct tutti_cursor *cursor, int64_t *rounds,
                                     struct tutti_error *err)
{
    TUTTI_TRY(tutti_cursor_read_integer(cursor, rounds, err));
    if (*rounds < 1 || *rounds > TUTTI_MAX_ROUNDS)
        return tutti_cursor_fail(cursor, err, "'rounds' is %" PRId64 ", but must be from 1 to %g",
                                 *rounds, (double)TUTTI_MAX_ROUNDS);
    return TUTTI_OK;
}

static enum tutti_status read_step_member(struct tutti_cursor *cursor, const char *key,
                                          void *context, struct tutti_error *err)
{
    struct step_reader *reader = context;
    bool is_rounds = strcmp(key, "rounds") == 0, is_copy = strcmp(key, "copy") == 0;
    if (!is_rounds && !is_copy && strcmp(key, "reduce") != 0) {
        TUTTI_TRY(tutti_json_check_key(key, TUTTI_KEYS("rounds", "copy", "reduce"), err));
        json_t *unknown = NULL;
        enum tutti_status status = tutti_cursor_read_tree(cursor, &unknown, err);
        json_decref(unknown);
        return status;
    }
    reader->op = is_copy ? TUTTI_SEND_COPY : TUTTI_SEND_REDUCE;
    bool *is_seen = is_rounds ? &reader->has_rounds : &reader->has_sends[reader->op];
    if (*is_seen)
        return tutti_cursor_fail(cursor, err, "duplicate object key '%s'", key);
    *is_seen = true;
    if (is_rounds)
        return read_rounds(cursor, &reader->algorithm->steps[reader->step].rounds, err);
    return tutti_cursor_walk_array(cursor, read_send, reader, err);
}

static enum tutti_status read_step(struct tutti_cursor *cursor, const char *key, void *context,
                                   struct tutti_error *err)
{
    (void)key;
    struct step_reader reader = *(const struct step_reader *)context;
    reader.step = reader.algorithm->step_count;
    TUTTI_TRY(tutti_algorithm_extend(reader.algorithm, reader.step + 1, err));
    enum tutti_status status = tutti_cursor_walk_object(cursor, read_step_member, &reader, err);
    if (status == TUTTI_OK && !reader.has_rounds)
        status = tutti_fail(err, TUTTI_ERR_INPUT, "'rounds' is missing");
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "steps[%d]", reader.step);
    return status;
}

static enum tutti_status read_steps(struct tutti_cursor *cursor, struct tutti_algorithm *algorithm,
                                    struct tutti_error *err)
{
    struct step_reader reader = {.algorithm = algorithm};
    reader.nodes = tutti_array_create(algorithm->topology->node_count + 1, sizeof *reader.nodes);
    if (!reader.nodes)
        return tutti_fail_memory(err, "reading sends");
    enum tutti_status status = tutti_cursor_walk_array(cursor, read_step, &reader, err);
    free(reader.nodes);
    char next = tutti_cursor_peek(cursor);
    if (status == TUTTI_OK && next != ',' && next != '}')
        return tutti_cursor_fail_expecting(cursor, "',' or '}'", err);
    return status;
}

static enum tutti_status create_custom(const json_t *json, const struct tutti_topology *topology,
                                       int chunks, struct tutti_algorithm **out,
                                       struct tutti_error *err)
{
    if (!tutti_json_is_version_2(json))
        return tutti_fail(err, TUTTI_ERR_INPUT, "a list of blocks as 'collective' needs version 2");
    if (json_object_get(json, "summation_tree"))
        return tutti_fail(err, TUTTI_ERR_INPUT, "a list of blocks cannot have a 'summation_tree'");
    struct tutti_block_list *list;
    TUTTI_TRY(within("collective",
                     tutti_block_list_from_json(json_object_get(json, "collective"),
                                                topology->rank_count, &list, err),
                     err));
    const char *name = json_string_value(json_object_get(json, "name"));
    enum tutti_status status =
        tutti_algorithm_create_custom(name ? name : list->name, topology, list, chunks, out, err);
    tutti_block_list_release(list);
    return status;
}

/* In version 1, "symmetry" is a key like any other that a reader does not know. */
static bool has_symmetry(const json_t *json)
{
    const json_t *axes = json_object_get(json, "symmetry");
    return tutti_json_is_version_2(json) && axes && !json_is_null(axes);
}

static enum tutti_status create_symmetric(const json_t *json, const char *name,
                                          const struct tutti_topology *topology,
                                          enum tutti_collective collective, int chunks,
                                          struct tutti_algorithm **out, struct tutti_error *err)
{
    const json_t *axes = NULL;
    struct tutti_shifts *shifts;
    TUTTI_TRY(tutti_collective_require_named(collective, "a symmetry", err));
    TUTTI_TRY(tutti_json_get(json, "symmetry", JSON_ARRAY, TUTTI_REQUIRED, &axes, err));
    TUTTI_TRY(tutti_shifts_from_json(axes, topology, &shifts, err));
    enum tutti_status status =
        tutti_algorithm_create_symmetric(name, shifts, collective, chunks, out, err);
    tutti_shifts_release(shifts);
    return status;
}

static enum tutti_status read_heading(const json_t *json, struct tutti_algorithm **out,
                                      struct tutti_error *err)
{
    const char *name = NULL;
    const json_t *wiring = NULL;
    enum tutti_collective collective = TUTTI_CUSTOM;
    int root = 0, chunks = 0;
    TUTTI_TRY(tutti_json_check_format(json, TUTTI_ALGORITHM_FORMAT, TUTTI_ALGORITHM_VERSION, err));
    TUTTI_TRY(tutti_json_check_keys(json,
                                    TUTTI_KEYS("format", "version", "name", "collective", "root",
                                               "chunks", "topology", "steps", "claims",
                                               "provenance", "summation_tree"),
                                    err));
    if (tutti_json_is_version_2(json))
        TUTTI_TRY(tutti_json_check_keys(json, TUTTI_KEYS("symmetry"), err));
    if (!json_is_object(json_object_get(json, "collective"))) {
        TUTTI_TRY(tutti_json_get_string(json, "collective", TUTTI_REQUIRED, &name, err));
        TUTTI_TRY(tutti_collective_parse(name, &collective, err));
    }
    TUTTI_TRY(tutti_json_get_string(json, "name", TUTTI_OPTIONAL, &name, err));
    TUTTI_TRY(tutti_json_get_int(json, "root", TUTTI_OPTIONAL, INT_MIN, INT_MAX, &root, err));
    int most_chunks = has_symmetry(json) ? TUTTI_MAX_CHUNK_IDS : TUTTI_MAX_CHUNKS;
    TUTTI_TRY(tutti_json_get_int(json, "chunks", TUTTI_REQUIRED, 1, most_chunks, &chunks, err));
    TUTTI_TRY(tutti_json_get(json, "topology", JSON_OBJECT, TUTTI_REQUIRED, &wiring, err));
    struct tutti_topology *topology;
    TUTTI_TRY(within("topology", tutti_topology_from_json(wiring, false, &topology, err), err));
    enum tutti_status status =
        has_symmetry(json) ? create_symmetric(json, name, topology, collective, chunks, out, err)
        : collective == TUTTI_CUSTOM
            ? create_custom(json, topology, chunks, out, err)
            : tutti_algorithm_create(name, topology, collective, root, chunks, out, err);
    tutti_topology_release(topology);
    return status;
}

static enum tutti_status read_sum_tree(const json_t *json, struct tutti_algorithm *algorithm,
                                       struct tutti_error *err)
{
    const json_t *tree = NULL;
    TUTTI_TRY(tutti_json_get(json, "summation_tree", JSON_ARRAY, TUTTI_OPTIONAL, &tree, err));
    if (!tree)
        return TUTTI_OK;
    if (!tutti_collective_reduces(algorithm->collective))
        return tutti_fail(err, TUTTI_ERR_INPUT, "there is a 'summation_tree', but %s adds nothing",
                          tutti_collective_name(algorithm->collective));
    return within(
        "summation_tree",
        tutti_sum_tree_from_json(tree, algorithm->topology->rank_count, &algorithm->sum_tree, err),
        err);
}

/* On failure *algorithm may be half built. */
static enum tutti_status read_algorithm(const char *text, size_t length,
                                        struct tutti_algorithm **algorithm, json_t **claims,
                                        struct tutti_error *err)
{
    struct tutti_cursor cursor = tutti_cursor_of(text, length);
    const char *steps;
    json_t *json;
    TUTTI_TRY(tutti_cursor_read_document(&cursor, "steps", &steps, &json, err));
    enum tutti_status status = read_heading(json, algorithm, err);
    if (status == TUTTI_OK)
        status = read_sum_tree(json, *algorithm, err);
    cursor.at = steps;
    if (status == TUTTI_OK)
        status = steps ? read_steps(&cursor, *algorithm, err)
                       : tutti_fail(err, TUTTI_ERR_INPUT, "'steps' is missing");
    if (status == TUTTI_OK)
        (*algorithm)->provenance = json_incref(json_object_get(json, "provenance"));
    *claims = json_incref(json_object_get(json, "claims"));
    json_decref(json);
    return status;
}

enum tutti_status tutti_algorithm_parse_keeping_claims(char *text, size_t length,
                                                       const char *origin,
                                                       struct tutti_algorithm **out,
                                                       json_t **claims, struct tutti_error *err)
{
    *claims = NULL;
    struct tutti_algorithm *algorithm = NULL;
    enum tutti_status status = read_algorithm(text, length, &algorithm, claims, err);
    free(text); /* before verifying, which needs about as much again */
    if (status == TUTTI_OK)
        status = tutti_algorithm_verify(algorithm, err);
    if (status == TUTTI_OK)
        *out = algorithm;
    else
        tutti_algorithm_destroy(algorithm);
    return within(origin, status, err);
}

enum tutti_status tutti_algorithm_parse(char *text, size_t length, const char *origin,
                                        struct tutti_algorithm **out, struct tutti_error *err)
{
    json_t *claims;
    enum tutti_status status =
        tutti_algorithm_parse_keeping_claims(text, length, origin, out, &claims, err);
    json_decref(claims);
    return status;
}

static enum tutti_status read_topology(const char *text, size_t length, struct tutti_topology **out,
                                       struct tutti_error *err)
{
    struct tutti_cursor cursor = tutti_cursor_of(text, length);
    const char *steps;
    json_t *json;
    TUTTI_TRY(tutti_cursor_read_document(&cursor, "steps", &steps, &json, err));
    const json_t *embedded = NULL;
    if (tutti_json_check_format(json, TUTTI_ALGORITHM_FORMAT, TUTTI_ALGORITHM_VERSION, NULL) ==
        TUTTI_OK)
        embedded = json_object_get(json, "topology");
    enum tutti_status status = tutti_topology_from_json(embedded ? embedded : json, true, out, err);
    json_decref(json);
    return embedded ? within("topology", status, err) : status;
}

enum tutti_status tutti_topology_parse(const char *text, size_t length, const char *origin,
                                       struct tutti_topology **out, struct tutti_error *err)
{
    return within(origin, read_topology(text, length, out, err), err);
}
