/* What the files of this folder share. */
#ifndef TUTTI_IR_JSON_PARTS_H
#define TUTTI_IR_JSON_PARTS_H

#include <jansson.h>

#include "ir/algorithm.h"
#include "ir/sum_tree.h"

/* An object with the keys that start every file: "format", "version" and "name". */
json_t *tutti_json_heading(const char *format, const char *name);

/* Does what tutti_algorithm_parse() does, and also returns the unread value of "claims", or NULL.
 * The caller releases *claims, even after a failure. */
enum tutti_status tutti_algorithm_parse_keeping_claims(char *text, size_t length,
                                                       const char *origin,
                                                       struct tutti_algorithm **out,
                                                       json_t **claims, struct tutti_error *err);

/* In version 2, with repeats, if the topology needs that version or `prefers_repeats`. NULL when
 * memory ran out. */
json_t *tutti_topology_json(const struct tutti_topology *topology, bool prefers_repeats);

static inline bool tutti_json_is_version_2(const json_t *document)
{
    return json_number_value(json_object_get(document, "version")) >= 2;
}

enum tutti_status tutti_shifts_from_json(const json_t *json, const struct tutti_topology *topology,
                                         struct tutti_shifts **out, struct tutti_error *err);
json_t *tutti_shifts_to_json(const struct tutti_shifts *shifts);

enum tutti_status tutti_sum_tree_from_json(const json_t *json, int ranks,
                                           struct tutti_sum_tree **out, struct tutti_error *err);

#endif
