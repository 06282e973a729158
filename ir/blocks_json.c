#include "ir/blocks_json.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "ir/json.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/file.h"
#include "support/json.h"
#include "support/json_cursor.h"
#include "support/text.h"

static bool is_whole(const json_t *json, double most)
{
    double number = json_number_value(json);
    return json_is_number(json) && number == floor(number) && fabs(number) <= most;
}

static enum tutti_status read_bytes(const json_t *block, int64_t *bytes, struct tutti_error *err)
{
    const json_t *json = json_object_get(block, "bytes");
    if (!json)
        return tutti_fail(err, TUTTI_ERR_INPUT, "'bytes' is missing");
    if (json_is_string(json))
        return tutti_size_parse(json_string_value(json), bytes, err);
    if (!is_whole(json, (double)TUTTI_MAX_BLOCK_BYTES))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "'bytes' must be a whole number from 1 to %" PRId64
                          ", or a size such as \"64K\"",
                          TUTTI_MAX_BLOCK_BYTES);
    *bytes = (int64_t)json_number_value(json);
    return TUTTI_OK;
}

/* A rank, an array of ranks, or "all". `ranks` has room for every rank. */
static enum tutti_status read_set(const json_t *block, const char *key, int rank_count, int *ranks,
                                  struct tutti_ranks *set, struct tutti_error *err)
{
    const json_t *json = json_object_get(block, key);
    if (!json)
        return tutti_fail(err, TUTTI_ERR_INPUT, "'%s' is missing", key);
    bool is_all = json_is_string(json) && tutti_names_match(json_string_value(json), "all");
    size_t count = is_all ? (size_t)rank_count : json_is_array(json) ? json_array_size(json) : 1;
    if (count > (size_t)rank_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "'%s' lists %zu ranks, and there are %d", key,
                          count, rank_count);
    for (size_t i = 0; i < count; i++) {
        const json_t *rank = json_is_array(json) ? json_array_get(json, i) : json;
        if (!is_all && !is_whole(rank, INT_MAX))
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "'%s' must be a rank, an array of ranks or \"all\"", key);
        ranks[i] = is_all ? (int)i : (int)json_number_value(rank);
    }
    *set = (struct tutti_ranks){ranks, (int)count};
    return TUTTI_OK;
}

/* `scratch` has room for three sets. */
static enum tutti_status read_block(const json_t *json, int *scratch, struct tutti_block_list *list,
                                    struct tutti_error *err)
{
    int ranks = list->rank_count;
    struct tutti_listed_block block = {0};
    if (!json_is_object(json))
        return tutti_fail(err, TUTTI_ERR_INPUT, "must be an object with 'bytes', 'from' and 'to'");
    TUTTI_TRY(tutti_json_check_keys(json, TUTTI_KEYS("bytes", "from", "to", "through"), err));
    TUTTI_TRY(read_bytes(json, &block.bytes, err));
    TUTTI_TRY(read_set(json, "from", ranks, scratch, &block.contributors, err));
    TUTTI_TRY(read_set(json, "to", ranks, scratch + ranks, &block.receivers, err));
    const json_t *through = json_object_get(json, "through");
    if (through && !json_is_null(through)) {
        TUTTI_TRY(read_set(json, "through", ranks, scratch + 2 * ranks, &block.carriers, err));
        /* An empty array allows no other ranks, where an empty set would allow all. */
        if (block.carriers.count == 0)
            block.carriers = block.receivers;
    }
    return tutti_block_list_add(list, &block, err);
}

static enum tutti_status read_blocks(const json_t *blocks, struct tutti_block_list *list,
                                     struct tutti_error *err)
{
    if (json_array_size(blocks) == 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "'blocks' is empty, so there is nothing to send");
    int *scratch = tutti_array_create(3 * (size_t)list->rank_count, sizeof *scratch);
    enum tutti_status status = scratch ? TUTTI_OK : tutti_fail_memory(err, "reading blocks");
    for (size_t i = 0; status == TUTTI_OK && i < json_array_size(blocks); i++)
        if ((status = read_block(json_array_get(blocks, i), scratch, list, err)) != TUTTI_OK)
            tutti_error_prefix(err, "blocks[%zu]", i);
    free(scratch);
    return status;
}

enum tutti_status tutti_block_list_from_json(const json_t *json, int rank_count,
                                             struct tutti_block_list **out, struct tutti_error *err)
{
    const char *name = tutti_collective_name(TUTTI_CUSTOM);
    const json_t *blocks = NULL;
    int stated = rank_count;
    TUTTI_TRY(tutti_json_check_keys(
        json, TUTTI_KEYS("format", "version", "name", "ranks", "blocks"), err));
    TUTTI_TRY(tutti_json_get_string(json, "name", TUTTI_OPTIONAL, &name, err));
    TUTTI_TRY(tutti_json_get_int(json, "ranks", TUTTI_OPTIONAL, 1, INT_MAX, &stated, err));
    TUTTI_TRY(tutti_json_get(json, "blocks", JSON_ARRAY, TUTTI_REQUIRED, &blocks, err));
    if (stated != rank_count)
        return tutti_fail(err, TUTTI_ERR_INPUT, "it is for %d ranks, and the topology has %d",
                          stated, rank_count);
    struct tutti_block_list *list;
    TUTTI_TRY(tutti_block_list_create(name, rank_count, &list, err));
    enum tutti_status status = read_blocks(blocks, list, err);
    if (status == TUTTI_OK)
        *out = list;
    else
        tutti_block_list_release(list);
    return status;
}

static json_t *set_json(struct tutti_ranks set, int rank_count)
{
    if (set.count == 1)
        return json_integer(set.ranks[0]);
    if (set.count == rank_count)
        return json_string("all");
    json_t *json = json_array();
    for (int i = 0; i < set.count; i++)
        tutti_json_append(&json, json_integer(set.ranks[i]));
    return json;
}

json_t *tutti_block_list_to_json(const struct tutti_block_list *list)
{
    json_t *json = json_object(), *blocks = json_array();
    for (int i = 0; i < list->count; i++) {
        const struct tutti_listed_block *block = &list->blocks[i];
        json_t *item = json_object();
        tutti_json_set(&item, "bytes", json_integer(block->bytes));
        tutti_json_set(&item, "from", set_json(block->contributors, list->rank_count));
        tutti_json_set(&item, "to", set_json(block->receivers, list->rank_count));
        if (block->carriers.count)
            tutti_json_set(&item, "through", set_json(block->carriers, list->rank_count));
        tutti_json_append(&blocks, item);
    }
    tutti_json_set(&json, "name", tutti_json_text(list->name));
    tutti_json_set(&json, "ranks", json_integer(list->rank_count));
    tutti_json_set(&json, "blocks", blocks);
    return json;
}

static enum tutti_status read_document(const json_t *json, int rank_count,
                                       struct tutti_block_list **out, struct tutti_error *err)
{
    if (tutti_json_check_format(json, TUTTI_ALGORITHM_FORMAT, TUTTI_ALGORITHM_VERSION, NULL) ==
            TUTTI_OK &&
        json_is_object(json_object_get(json, "collective")))
        return tutti_block_list_from_json(json_object_get(json, "collective"), rank_count, out,
                                          err);
    TUTTI_TRY(tutti_json_check_format(json, TUTTI_COLLECTIVE_FORMAT, TUTTI_FORMAT_VERSION, err));
    return tutti_block_list_from_json(json, rank_count, out, err);
}

enum tutti_status tutti_block_list_parse(const char *text, size_t length, const char *origin,
                                         int rank_count, struct tutti_block_list **out,
                                         struct tutti_error *err)
{
    struct tutti_cursor cursor = tutti_cursor_of(text, length);
    const char *steps;
    json_t *json;
    enum tutti_status status = tutti_cursor_read_document(&cursor, "steps", &steps, &json, err);
    if (status == TUTTI_OK) {
        status = read_document(json, rank_count, out, err);
        json_decref(json);
    }
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", origin);
    return status;
}

enum tutti_status tutti_block_list_load(const char *path, int rank_count,
                                        struct tutti_block_list **out, struct tutti_error *err)
{
    char *text;
    size_t length;
    TUTTI_TRY(tutti_file_read_text(path, TUTTI_MAX_FILE_BYTES, &text, &length, err));
    enum tutti_status status =
        tutti_block_list_parse(text, length, tutti_file_origin(path), rank_count, out, err);
    free(text);
    return status;
}
