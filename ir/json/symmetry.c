/* A symmetry in JSON: for each axis, the nodes that one shift moves, as runs of [from, to, count].
 */
#include "ir/json/parts.h"

#include "ir/shifts.h"
#include "support/array.h"
#include "support/json.h"

static enum tutti_status read_run(const json_t *json, int node_count, int *images,
                                  struct tutti_error *err)
{
    json_int_t from, to, count;
    if (json_unpack((json_t *)json, "[III!]", &from, &to, &count) != 0 || count < 1)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "expected [from, to, count], with a count of 1 or more");
    if (TUTTI_MIN(from, to) < 0 || count > node_count - TUTTI_MAX(from, to))
        return tutti_fail(err, TUTTI_ERR_INPUT, "unknown node: the nodes are 0 to %d",
                          node_count - 1);
    for (int i = 0; i < count; i++) {
        if (images[from + i] != TUTTI_NONE)
            return tutti_fail(err, TUTTI_ERR_INPUT, "node %d is moved twice", (int)from + i);
        images[from + i] = (int)to + i;
    }
    return TUTTI_OK;
}

static enum tutti_status read_axis(const json_t *json, int axis, int node_count, int *images,
                                   struct tutti_error *err)
{
    if (!json_is_array(json))
        return tutti_fail(err, TUTTI_ERR_INPUT, "symmetry[%d]: an axis must be an array", axis);
    for (int node = 0; node < node_count; node++)
        images[node] = TUTTI_NONE;
    for (size_t i = 0; i < json_array_size(json); i++)
        if (read_run(json_array_get(json, i), node_count, images, err) != TUTTI_OK) {
            tutti_error_prefix(err, "symmetry[%d][%zu]", axis, i);
            return TUTTI_ERR_INPUT;
        }
    for (int node = 0; node < node_count; node++)
        if (images[node] == TUTTI_NONE)
            images[node] = node;
    return TUTTI_OK;
}

enum tutti_status tutti_shifts_from_json(const json_t *json, const struct tutti_topology *topology,
                                         struct tutti_shifts **out, struct tutti_error *err)
{
    size_t axes = json_array_size(json), nodes = topology->node_count;
    if (axes > TUTTI_MAX_AXES)
        return tutti_fail(err, TUTTI_ERR_INPUT, "symmetry: more than the limit of %d axes",
                          TUTTI_MAX_AXES);
    int *images = tutti_array_create(axes * nodes, sizeof *images);
    enum tutti_status status = images ? TUTTI_OK : tutti_fail_memory(err, "reading a symmetry");
    for (size_t axis = 0; status == TUTTI_OK && axis < axes; axis++)
        status = read_axis(json_array_get(json, axis), (int)axis, (int)nodes, images + axis * nodes,
                           err);
    if (status == TUTTI_OK)
        status = tutti_shifts_create(topology, (int)axes, images, out, err);
    free(images);
    return status;
}

static json_t *axis_json(const int *images, int node_count)
{
    json_t *json = json_array();
    for (int from = 0, count; from < node_count; from += count) {
        count = 1;
        while (from + count < node_count && images[from + count] == images[from] + count)
            count++;
        if (images[from] != from)
            tutti_json_append(&json, json_pack("[iii]", from, images[from], count));
    }
    return json;
}

json_t *tutti_shifts_to_json(const struct tutti_shifts *shifts)
{
    int nodes = shifts->topology->node_count;
    json_t *json = json_array();
    for (int axis = 0; axis < shifts->axis_count; axis++)
        tutti_json_append(&json, axis_json(shifts->images + (size_t)axis * nodes, nodes));
    return json;
}
