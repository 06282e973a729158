/* A list of blocks as JSON: in a collective's own file, and in an algorithm's. */
#ifndef TUTTI_IR_BLOCKS_JSON_H
#define TUTTI_IR_BLOCKS_JSON_H

#include "ir/blocks.h"

#define TUTTI_COLLECTIVE_FORMAT "tutti-collective"

struct json_t;
/* Reads an object with a "name" and "blocks", for a machine of that many ranks. */
enum tutti_status tutti_block_list_from_json(const struct json_t *json, int rank_count,
                                             struct tutti_block_list **out,
                                             struct tutti_error *err);
/* Such an object, or NULL when memory ran out. */
struct json_t *tutti_block_list_to_json(const struct tutti_block_list *list);

/* Reads a collective's file. Given the file of a custom algorithm, it reads the list inside it.
 * `origin` is what messages call the text. */
enum tutti_status tutti_block_list_parse(const char *text, size_t length, const char *origin,
                                         int rank_count, struct tutti_block_list **out,
                                         struct tutti_error *err);
enum tutti_status tutti_block_list_load(const char *path, int rank_count,
                                        struct tutti_block_list **out, struct tutti_error *err);

#endif
