#include "algorithms/store/index.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "ir/json.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/file.h"
#include "support/json.h"
#include "support/text.h"

#define INDEX_FORMAT "tutti-index"
#define LARGEST 1e30
/* A reader of version 1 would not know that a file serves more roots than its own. */
#define VERSION_WITH_AUTOMORPHISMS 2

/* What the entries of one group share. */
struct shared {
    struct tutti_topology *members;
    struct tutti_automorphisms **automorphisms;
    int count;
};

static enum tutti_status read_fraction(const json_t *json, const char *key,
                                       struct tutti_fraction *out, struct tutti_error *err)
{
    const char *text;
    TUTTI_TRY(tutti_json_get_string(json, key, TUTTI_REQUIRED, &text, err));
    if (!tutti_fraction_parse(text, out))
        return tutti_fail(err, TUTTI_ERR_INPUT, "\"%s\" is not a fraction such as \"7/6\"", key);
    return TUTTI_OK;
}

/* Without these, the links are taken to deliver their stated rates. */
static enum tutti_status read_hardware(const json_t *json, struct tutti_cost *cost,
                                       struct tutti_error *err)
{
    const char *name = tutti_generation_names[TUTTI_GENERATION_UNSTATED];
    int generation;
    TUTTI_TRY(tutti_json_get_string(json, "hardware", TUTTI_OPTIONAL, &name, err));
    TUTTI_TRY(tutti_name_choose(name, "hardware", tutti_generation_names, TUTTI_GENERATION_COUNT,
                                &generation, err));
    cost->generation = generation;
    cost->slowdown = cost->ll_slowdown = 1;
    TUTTI_TRY(
        tutti_json_get_number(json, "slowdown", TUTTI_OPTIONAL, 0, LARGEST, &cost->slowdown, err));
    TUTTI_TRY(tutti_json_get_number(json, "ll_slowdown", TUTTI_OPTIONAL, 0, LARGEST,
                                    &cost->ll_slowdown, err));
    return tutti_json_get_number(json, "reduced", TUTTI_OPTIONAL, 0, LARGEST, &cost->reduced, err);
}

static enum tutti_status read_cost(const json_t *json, struct tutti_cost *cost,
                                   struct tutti_error *err)
{
    TUTTI_TRY(
        tutti_json_get_int(json, "steps", TUTTI_REQUIRED, 0, TUTTI_MAX_STEPS, &cost->steps, err));
    TUTTI_TRY(read_fraction(json, "stepwise", &cost->stepwise, err));
    TUTTI_TRY(read_fraction(json, "pipelined", &cost->pipelined, err));
    TUTTI_TRY(
        tutti_json_get_number(json, "unsliced", TUTTI_REQUIRED, 0, LARGEST, &cost->unsliced, err));
    TUTTI_TRY(tutti_json_get_number(json, "waves", TUTTI_REQUIRED, 0, LARGEST, &cost->waves, err));
    TUTTI_TRY(tutti_json_get_number(json, "latency_us", TUTTI_REQUIRED, 0, LARGEST,
                                    &cost->latency_us, err));
    return tutti_json_get_number(json, "round_us_per_byte", TUTTI_REQUIRED, 0, LARGEST,
                                 &cost->round_us_per_byte, err);
}

static enum tutti_status read_hash(const json_t *json, const char *key,
                                   enum tutti_presence presence, uint64_t *hash,
                                   struct tutti_error *err)
{
    const char *text = NULL;
    TUTTI_TRY(tutti_json_get_string(json, key, presence, &text, err));
    if (text && (strspn(text, "0123456789abcdef") != 16 || text[16]))
        return tutti_fail(err, TUTTI_ERR_INPUT, "\"%s\" is not 16 hexadecimal digits", key);
    *hash = text ? strtoull(text, NULL, 16) : 0;
    return TUTTI_OK;
}

static enum tutti_status read_classes(const json_t *json, const struct shared *shared,
                                      struct tutti_index_entry *entry, struct tutti_error *err)
{
    int position = TUTTI_NONE;
    TUTTI_TRY(
        tutti_json_get_int(json, "automorphisms", TUTTI_OPTIONAL, 0, INT_MAX, &position, err));
    if (position == TUTTI_NONE)
        return TUTTI_OK;
    if (position >= shared->count || !tutti_collective_has_root(entry->collective))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "\"automorphisms\" needs a root, and a position in its group's list");
    entry->automorphisms = shared->automorphisms[position];
    return TUTTI_OK;
}

static enum tutti_status read_entry(const json_t *json, const struct shared *shared,
                                    struct tutti_index *index, struct tutti_error *err)
{
    struct tutti_topology *members = shared->members;
    struct tutti_index_entry entry = {.members = members};
    const char *file, *name, *collective;
    int bytes;
    TUTTI_TRY(tutti_json_get_string(json, "file", TUTTI_REQUIRED, &file, err));
    if (strchr(file, '/'))
        return tutti_fail(err, TUTTI_ERR_INPUT, "\"file\" must lie in the same folder");
    TUTTI_TRY(tutti_json_get_int(json, "bytes", TUTTI_REQUIRED, 0, INT_MAX, &bytes, err));
    entry.file_bytes = bytes;
    TUTTI_TRY(tutti_json_get_string(json, "name", TUTTI_REQUIRED, &name, err));
    TUTTI_TRY(tutti_json_get_string(json, "collective", TUTTI_REQUIRED, &collective, err));
    TUTTI_TRY(tutti_collective_parse(collective, &entry.collective, err));
    TUTTI_TRY(tutti_json_get_int(json, "root", TUTTI_REQUIRED, 0, members->rank_count - 1,
                                 &entry.root, err));
    TUTTI_TRY(tutti_json_get_int(json, "chunks", TUTTI_REQUIRED, 1, TUTTI_MAX_CHUNKS, &entry.chunks,
                                 err));
    TUTTI_TRY(read_hash(json, "fingerprint", TUTTI_REQUIRED, &entry.fingerprint, err));
    TUTTI_TRY(read_hash(json, "checksum", TUTTI_OPTIONAL, &entry.checksum, err));
    TUTTI_TRY(read_hash(json, "summation_tree", TUTTI_OPTIONAL, &entry.sum_tree, err));
    TUTTI_TRY(read_hash(json, "constants", TUTTI_OPTIONAL, &entry.constants, err));
    TUTTI_TRY(read_hash(json, "wiring", TUTTI_OPTIONAL, &entry.wiring.hash, err));
    TUTTI_TRY(tutti_json_get_bool(json, "unlike_hosts", TUTTI_OPTIONAL,
                                  &entry.wiring.has_unlike_hosts, err));
    TUTTI_TRY(read_classes(json, shared, &entry, err));
    TUTTI_TRY(read_cost(json, &entry.cost, err));
    TUTTI_TRY(read_hardware(json, &entry.cost, err));
    entry.cost.collective = entry.collective;
    entry.cost.ranks = members->rank_count;
    return tutti_index_push(index, entry, file, name, err);
}

static enum tutti_status read_automorphisms(const json_t *group, struct shared *shared,
                                            struct tutti_error *err)
{
    const json_t *list = NULL;
    TUTTI_TRY(tutti_json_get(group, "automorphisms", JSON_ARRAY, TUTTI_OPTIONAL, &list, err));
    shared->automorphisms = tutti_array_create(json_array_size(list), sizeof(void *));
    if (!shared->automorphisms)
        return tutti_fail_memory(err, "reading an index");
    for (; shared->count < (int)json_array_size(list); shared->count++)
        TUTTI_TRY(tutti_automorphisms_from_json(json_array_get(list, shared->count),
                                                shared->members->rank_count,
                                                &shared->automorphisms[shared->count], err));
    return TUTTI_OK;
}

static enum tutti_status read_group(const json_t *json, struct tutti_index *index,
                                    struct tutti_error *err)
{
    const json_t *topology, *algorithms;
    struct shared shared = {0};
    TUTTI_TRY(tutti_json_get(json, "members", JSON_OBJECT, TUTTI_REQUIRED, &topology, err));
    TUTTI_TRY(tutti_json_get(json, "algorithms", JSON_ARRAY, TUTTI_REQUIRED, &algorithms, err));
    TUTTI_TRY(tutti_topology_from_json(topology, true, &shared.members, err));
    enum tutti_status status = read_automorphisms(json, &shared, err);
    for (size_t i = 0; status == TUTTI_OK && i < json_array_size(algorithms); i++) {
        status = read_entry(json_array_get(algorithms, i), &shared, index, err);
        if (status != TUTTI_OK)
            tutti_error_prefix(err, "algorithms[%zu]", i);
    }
    for (int i = 0; i < shared.count; i++)
        tutti_automorphisms_release(shared.automorphisms[i]);
    free(shared.automorphisms);
    tutti_topology_release(shared.members);
    return status;
}

static enum tutti_status read_pending(const json_t *json, struct tutti_index *index,
                                      struct tutti_error *err)
{
    const json_t *files = NULL;
    TUTTI_TRY(tutti_json_get(json, "retiring", JSON_ARRAY, TUTTI_OPTIONAL, &files, err));
    if (!files)
        return TUTTI_OK;
    index->is_pending = true;
    index->retiring = json_object();
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *file = json_string_value(json_array_get(files, i));
        if (!file || strchr(file, '/') || !tutti_file_is_json(file))
            return tutti_fail(err, TUTTI_ERR_INPUT, "retiring[%zu] is no file of the folder", i);
        tutti_json_set(&index->retiring, file, json_true());
    }
    return index->retiring ? TUTTI_OK : tutti_fail_memory(err, "reading an index");
}

static enum tutti_status read_index(const json_t *json, struct tutti_index *index,
                                    struct tutti_error *err)
{
    const json_t *groups;
    TUTTI_TRY(tutti_json_check_format(json, INDEX_FORMAT, VERSION_WITH_AUTOMORPHISMS, err));
    TUTTI_TRY(tutti_json_get(json, "groups", JSON_ARRAY, TUTTI_REQUIRED, &groups, err));
    for (size_t i = 0; i < json_array_size(groups); i++) {
        enum tutti_status status = read_group(json_array_get(groups, i), index, err);
        if (status != TUTTI_OK) {
            tutti_error_prefix(err, "groups[%zu]", i);
            return status;
        }
    }
    return read_pending(json, index, err);
}

enum tutti_status tutti_index_load(const char *folder, struct tutti_index *index,
                                   struct tutti_error *err)
{
    char path[PATH_MAX], *text;
    size_t length;
    TUTTI_TRY(tutti_folder_path(folder, TUTTI_INDEX_FILE, path, err));
    if (access(path, F_OK) != 0)
        return TUTTI_OK;
    TUTTI_TRY(tutti_file_read_text(path, TUTTI_MAX_FILE_BYTES, &text, &length, err));
    json_t *json = NULL;
    enum tutti_status status =
        tutti_json_has_format(text, length, INDEX_FORMAT)
            ? tutti_json_parse(text, length, &json, err)
            : tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "this is not an index of algorithms");
    free(text);
    if (status == TUTTI_OK)
        status = read_index(json, index, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", path);
    json_decref(json);
    return status;
}

static json_t *hash_json(uint64_t hash)
{
    return json_sprintf("%016" PRIx64, hash);
}

static json_t *entry_json(const struct tutti_index_entry *entry)
{
    const struct tutti_cost *cost = &entry->cost;
    json_t *json = json_pack(
        "{ss sI ss ss si si so si ss ss sf sf sf sf}", "file", entry->file, "bytes",
        (json_int_t)entry->file_bytes, "name", entry->name, "collective",
        tutti_collective_name(entry->collective), "root", entry->root, "chunks", entry->chunks,
        "fingerprint", hash_json(entry->fingerprint), "steps", cost->steps, "stepwise",
        tutti_fraction_format(cost->stepwise).text, "pipelined",
        tutti_fraction_format(cost->pipelined).text, "unsliced", cost->unsliced, "waves",
        cost->waves, "latency_us", cost->latency_us, "round_us_per_byte", cost->round_us_per_byte);
    tutti_json_merge(&json,
                     json_pack("{ss sf sf sf}", "hardware",
                               tutti_generation_names[cost->generation], "slowdown", cost->slowdown,
                               "ll_slowdown", cost->ll_slowdown, "reduced", cost->reduced));
    if (entry->constants)
        tutti_json_set(&json, "constants", hash_json(entry->constants));
    if (entry->checksum)
        tutti_json_set(&json, "checksum", hash_json(entry->checksum));
    if (entry->sum_tree)
        tutti_json_set(&json, "summation_tree", hash_json(entry->sum_tree));
    if (entry->wiring.hash)
        tutti_json_set(&json, "wiring", hash_json(entry->wiring.hash));
    if (entry->wiring.has_unlike_hosts)
        tutti_json_set(&json, "unlike_hosts", json_true());
    return json;
}

static json_t *retiring_json(json_t *retiring)
{
    json_t *files = json_array();
    for (void *at = json_object_iter(retiring); at; at = json_object_iter_next(retiring, at))
        tutti_json_append(&files, json_string(json_object_iter_key(at)));
    return files;
}

/* Enters them in the group's list unless they are there, and gives their position in it. */
static json_t *list_automorphisms(json_t **list, const struct tutti_automorphisms *automorphisms)
{
    json_t *json = tutti_automorphisms_to_json(automorphisms);
    size_t position = 0;
    while (position < json_array_size(*list) && !json_equal(json_array_get(*list, position), json))
        position++;
    if (position == json_array_size(*list))
        tutti_json_append(list, json);
    else
        json_decref(json);
    return *list ? json_integer((json_int_t)position) : NULL;
}

/* The entries from `first` on that share its members. */
static json_t *group_json(const struct tutti_index *index, size_t first)
{
    const struct tutti_topology *members = index->entries[first].members;
    json_t *json = json_object(), *topology = NULL, *algorithms = json_array();
    json_t *automorphisms = json_array();
    for (size_t i = first; i < index->count; i++) {
        if (index->entries[i].members != members)
            continue;
        json_t *entry = entry_json(&index->entries[i]);
        if (index->entries[i].automorphisms)
            tutti_json_set(&entry, "automorphisms",
                           list_automorphisms(&automorphisms, index->entries[i].automorphisms));
        tutti_json_append(&algorithms, entry);
    }
    tutti_topology_to_json(members, &topology, NULL);
    tutti_json_set(&json, "members", topology);
    tutti_json_set(&json, "algorithms", algorithms);
    if (json_array_size(automorphisms) > 0)
        tutti_json_set(&json, "automorphisms", json_incref(automorphisms));
    json_decref(automorphisms);
    return json;
}

enum tutti_status tutti_index_save(const struct tutti_index *index, const char *folder,
                                   struct tutti_error *err)
{
    char path[PATH_MAX];
    TUTTI_TRY(tutti_folder_path(folder, TUTTI_INDEX_FILE, path, err));
    int version = 1;
    for (size_t i = 0; i < index->count; i++)
        version = index->entries[i].automorphisms ? VERSION_WITH_AUTOMORPHISMS : version;
    json_t *json = json_pack("{ss si}", "format", INDEX_FORMAT, "version", version);
    json_t *groups = json_array();
    for (size_t i = 0; i < index->count; i++) {
        size_t first = 0;
        while (index->entries[first].members != index->entries[i].members)
            first++;
        if (first == i)
            tutti_json_append(&groups, group_json(index, first));
    }
    tutti_json_set(&json, "groups", groups);
    if (index->is_pending)
        tutti_json_set(&json, "retiring", retiring_json(index->retiring));
    enum tutti_status status = tutti_json_save(json, path, err);
    json_decref(json);
    return status;
}
