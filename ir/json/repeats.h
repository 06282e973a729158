/* Long regular lists, such as the nodes and links of a cluster's hosts. In version 2 an entry
 * {"repeat": N, "each": [...]} stands for its items N times over, with i from 0 to N - 1. In their
 * strings, a term such as {i}, {8i} or {8i+3} stands for its value. */
#ifndef TUTTI_IR_JSON_REPEATS_H
#define TUTTI_IR_JSON_REPEATS_H

#include <jansson.h>

#include "ir/topology.h"

/* The one key whose number may vary. It is then a string. */
#define TUTTI_REPEATED_NUMBER_KEY "owner"

typedef enum tutti_status tutti_item_reader(const json_t *json, struct tutti_topology *topology,
                                            struct tutti_error *err);

/* Reads every item that the entry stands for. `values` adds up the size of what a list's entries
 * stand for, which is limited. */
enum tutti_status tutti_repeat_read(const json_t *entry, tutti_item_reader *read_item,
                                    struct tutti_topology *topology, int64_t *values,
                                    struct tutti_error *err);

struct tutti_item_list {
    const struct tutti_topology *topology;
    json_t *(*item_json)(const struct tutti_topology *topology, int position);
    const int *positions; /* of the items, or NULL for 0, 1, 2 and so on */
    int count;
};

static inline json_t *tutti_item_list_at(const struct tutti_item_list *list, int item)
{
    return list->item_json(list->topology, list->positions ? list->positions[item] : item);
}

/* An array that stands for exactly these items, in order. NULL when memory ran out. */
json_t *tutti_repeats_find(const struct tutti_item_list *list);

#endif
