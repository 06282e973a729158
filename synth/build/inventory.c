#include "synth/build/inventory.h"

#include <string.h>

#include "algorithms/store/folder.h"
#include "ir/json.h"
#include "ir/maxima.h"
#include "support/cli.h"
#include "support/file.h"
#include "synth/build/outdated.h"

static enum tutti_status mark(struct tutti_inventory *inventory, const char *file,
                              struct tutti_error *err)
{
    return json_object_set_new_nocheck(inventory->index.retiring, file, json_true()) == 0
               ? TUTTI_OK
               : tutti_fail_memory(err, "retiring a file");
}

enum tutti_status tutti_inventory_retire(struct tutti_inventory *inventory, size_t position,
                                         struct tutti_error *err)
{
    TUTTI_TRY(mark(inventory, inventory->index.entries[position].file, err));
    tutti_index_remove(&inventory->index, position);
    return TUTTI_OK;
}

/* Takes the text. */
static enum tutti_status add_text(struct tutti_inventory *inventory, const char *folder,
                                  const struct tutti_folder_file *file, char *text, size_t length,
                                  struct tutti_error *err)
{
    enum tutti_status status;
    if (tutti_json_has_format(text, length, TUTTI_TUNING_FORMAT)) {
        json_t *table;
        status = tutti_json_parse(text, length, &table, err);
        free(text);
        if (status != TUTTI_OK)
            tutti_error_prefix(err, "%s", file->path);
        else if (json_object_set_new_nocheck(inventory->tables, file->name, table) != 0)
            status = tutti_fail_memory(err, "reading a tuning table");
        return status;
    }
    struct tutti_algorithm *algorithm;
    bool is_unchanged =
        file->summary && file->summary->checksum == tutti_index_checksum(text, length);
    TUTTI_TRY(tutti_algorithm_parse(text, length, file->path, &algorithm, err));
    status = tutti_index_add(&inventory->index, folder, file->name, algorithm, err);
    if (status == TUTTI_OK && is_unchanged)
        tutti_index_find(&inventory->index, file->name)->automorphisms =
            tutti_automorphisms_retain(file->summary->automorphisms);
    tutti_algorithm_destroy(algorithm);
    return status;
}

static enum tutti_status add_file(struct tutti_inventory *inventory, const char *folder,
                                  const struct tutti_folder_file *file, struct tutti_error *err)
{
    char *text = NULL;
    size_t length;
    const struct tutti_index_entry *summary = file->summary;
    enum tutti_status status = tutti_folder_read_unlisted(file, &text, &length, err);
    if (text && summary && summary->wiring.hash && summary->constants == tutti_index_constants() &&
        summary->checksum == tutti_index_checksum(text, length)) {
        free(text);
        return tutti_index_append(&inventory->index, summary, err);
    }
    if (text)
        status = add_text(inventory, folder, file, text, length, err);
    if (status != TUTTI_ERR_INPUT && status != TUTTI_ERR_INVALID)
        return status;
    tutti_cli_warn("%s; %s", err->message,
                   file->is_listed ? "it is retired"
                                   : "jobs will refuse the folder while it is there");
    return file->is_listed ? mark(inventory, file->name, err) : TUTTI_OK;
}

static const char *algorithm_of(const json_t *rule)
{
    const char *name = json_string_value(json_object_get(rule, "algorithm"));
    return name ? name : "";
}

bool tutti_inventory_is_tuned(const struct tutti_inventory *inventory, const char *name)
{
    for (void *at = json_object_iter(inventory->tables); at;
         at = json_object_iter_next(inventory->tables, at)) {
        const json_t *rules = json_object_get(json_object_iter_value(at), "rules");
        for (size_t i = 0; i < json_array_size(rules); i++)
            if (strcmp(algorithm_of(json_array_get(rules, i)), name) == 0)
                return true;
    }
    return false;
}

/* A rule for that many ranks was measured on the outdated wiring, and would overrule the new files.
 */
static enum tutti_status drop_rules(struct tutti_inventory *inventory,
                                    const struct tutti_index_entry *entry, struct tutti_error *err)
{
    for (void *at = json_object_iter(inventory->tables); at;
         at = json_object_iter_next(inventory->tables, at)) {
        json_t *table = json_object_iter_value(at), *rules = json_object_get(table, "rules");
        for (size_t i = json_array_size(rules); i-- > 0;) {
            const json_t *rule = json_array_get(rules, i);
            if (json_number_value(json_object_get(rule, "ranks")) != entry->members->rank_count &&
                strcmp(algorithm_of(rule), entry->name) != 0)
                continue;
            json_array_remove(rules, i);
            if (json_object_set_nocheck(inventory->changed_tables, json_object_iter_key(at), table))
                return tutti_fail_memory(err, "changing a tuning table");
        }
    }
    return TUTTI_OK;
}

struct context {
    struct tutti_inventory *inventory;
    const char *folder;
    const struct tutti_topology *machine;
    const struct tutti_subgroups *groups;
};

static enum tutti_status judge(const struct context *context, const struct tutti_index_entry *entry,
                               enum tutti_relevance *relevance, struct tutti_error *err)
{
    char path[PATH_MAX], *text;
    size_t length;
    struct tutti_topology *old = NULL;
    TUTTI_TRY(tutti_folder_path(context->folder, entry->file, path, err));
    TUTTI_TRY(tutti_file_read_text(path, TUTTI_MAX_FILE_BYTES, &text, &length, err));
    enum tutti_status status = tutti_topology_parse(text, length, path, &old, err);
    if (status == TUTTI_OK)
        status = tutti_relevance_judge(old, context->machine, context->groups, relevance, err);
    if (status == TUTTI_OK && *relevance == TUTTI_RELEVANCE_LOOKALIKE)
        tutti_cli_warn("%s also holds algorithms for '%s', which a job cannot tell from '%s'; give "
                       "each machine its own folder, or its name with --hosts",
                       context->folder, old->name, context->machine->name);
    tutti_topology_release(old);
    free(text);
    return status;
}

static bool share_topology(const struct tutti_index_entry *a, const struct tutti_index_entry *b)
{
    return a->members == b->members && a->wiring.hash == b->wiring.hash;
}

/* `first` is the first entry with its topology. If that is outdated, this retires all entries that
 * have it. */
static enum tutti_status retire_if_outdated(const struct context *context, size_t first,
                                            struct tutti_error *err)
{
    struct tutti_inventory *inventory = context->inventory;
    struct tutti_index *index = &inventory->index;
    enum tutti_relevance relevance;
    TUTTI_TRY(judge(context, &index->entries[first], &relevance, err));
    for (size_t i = index->count; relevance == TUTTI_RELEVANCE_OUTDATED && i-- > first;) {
        if (!share_topology(&index->entries[i], &index->entries[first]))
            continue;
        inventory->outdated_count++;
        TUTTI_TRY(drop_rules(inventory, &index->entries[i], err));
        TUTTI_TRY(tutti_inventory_retire(inventory, i, err));
    }
    return TUTTI_OK;
}

static enum tutti_status retire_outdated(const struct context *context, struct tutti_error *err)
{
    const struct tutti_index *index = &context->inventory->index;
    for (size_t i = index->count; i-- > 0;) {
        size_t first = 0;
        while (!share_topology(&index->entries[first], &index->entries[i]))
            first++;
        if (first == i)
            TUTTI_TRY(retire_if_outdated(context, first, err));
    }
    return TUTTI_OK;
}

enum tutti_status tutti_inventory_take(struct tutti_inventory *inventory, const char *folder,
                                       const struct tutti_topology *machine,
                                       const struct tutti_subgroups *groups,
                                       struct tutti_error *err)
{
    inventory->index.retiring = json_object();
    inventory->tables = json_object();
    inventory->changed_tables = json_object();
    if (!inventory->index.retiring || !inventory->tables || !inventory->changed_tables)
        return tutti_fail_memory(err, "reading a folder");
    struct tutti_folder listing = {0};
    enum tutti_status status = tutti_folder_list(folder, &listing, err);
    for (size_t i = 0; status == TUTTI_OK && i < listing.count; i++)
        status = add_file(inventory, folder, &listing.files[i], err);
    tutti_folder_clear(&listing);
    TUTTI_TRY(status);
    return retire_outdated(&(struct context){inventory, folder, machine, groups}, err);
}

void tutti_inventory_clear(struct tutti_inventory *inventory)
{
    tutti_index_clear(&inventory->index);
    json_decref(inventory->tables);
    json_decref(inventory->changed_tables);
    *inventory = (struct tutti_inventory){0};
}
