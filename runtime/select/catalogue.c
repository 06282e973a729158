#include "runtime/select/catalogue.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "ir/index.h"
#include "ir/json.h"
#include "ir/support/array.h"
#include "ir/support/file.h"
#include "ir/support/random.h"

/* Retains the members. NULL when memory ran out. */
static struct tutti_entry *create_entry(const struct tutti_index_entry *summary, const char *path)
{
    struct tutti_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct tutti_entry){
        .name = strdup(summary->name),
        .path = path ? strdup(path) : NULL,
        .collective = summary->collective,
        .root = summary->root,
        .fingerprint = summary->fingerprint,
        .cost = summary->cost,
        .members = tutti_topology_retain(summary->members),
        .references = 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (entry->name && (entry->path || !path))
        return entry;
    tutti_entry_release(entry);
    return NULL;
}

enum tutti_status tutti_entry_create(struct tutti_algorithm *algorithm, const char *path,
                                     struct tutti_entry **out, struct tutti_error *err)
{
    struct tutti_index_entry summary = {
        .name = algorithm->name,
        .collective = algorithm->collective,
        .root = algorithm->root,
        .fingerprint = tutti_algorithm_fingerprint(algorithm),
        .members = algorithm->topology,
    };
    enum tutti_status status = tutti_algorithm_cost(algorithm, &summary.cost, err);
    struct tutti_entry *entry = status == TUTTI_OK ? create_entry(&summary, path) : NULL;
    if (!entry) {
        tutti_algorithm_destroy(algorithm);
        return status == TUTTI_OK ? tutti_fail_memory(err, "listing an algorithm") : status;
    }
    entry->algorithm = algorithm;
    *out = entry;
    return TUTTI_OK;
}

struct tutti_entry *tutti_entry_retain(struct tutti_entry *entry)
{
    atomic_fetch_add(&entry->references, 1);
    return entry;
}

void tutti_entry_release(struct tutti_entry *entry)
{
    if (!entry || atomic_fetch_sub(&entry->references, 1) > 1)
        return;
    tutti_algorithm_destroy(entry->algorithm);
    tutti_topology_release(entry->members);
    pthread_mutex_destroy(&entry->lock);
    free(entry->name);
    free(entry->path);
    free(entry);
}

static enum tutti_status load_indexed(struct tutti_entry *entry, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_load(entry->path, &algorithm, err));
    if (tutti_algorithm_fingerprint(algorithm) == entry->fingerprint &&
        algorithm->collective == entry->collective && algorithm->root == entry->root &&
        algorithm->topology->rank_count == entry->members->rank_count) {
        entry->algorithm = algorithm;
        return TUTTI_OK;
    }
    tutti_algorithm_destroy(algorithm);
    return tutti_fail(err, TUTTI_ERR_INPUT,
                      "%s: not the algorithm that " TUTTI_INDEX_FILE
                      " describes; remove the index or build the folder again",
                      entry->path);
}

enum tutti_status tutti_entry_algorithm(struct tutti_entry *entry,
                                        const struct tutti_algorithm **algorithm,
                                        struct tutti_error *err)
{
    pthread_mutex_lock(&entry->lock);
    enum tutti_status status = entry->algorithm ? TUTTI_OK : load_indexed(entry, err);
    *algorithm = entry->algorithm;
    pthread_mutex_unlock(&entry->lock);
    return status;
}

uint64_t tutti_entry_digest(const struct tutti_entry *entry)
{
    uint64_t hash = tutti_hash_text(entry->fingerprint, entry->name);
    /* To a millionth, since an index holds these in decimal. */
    hash = tutti_hash_add(hash, (uint64_t)(entry->cost.latency_us * 1e6 + 0.5));
    for (int rank = 0; rank < entry->members->rank_count; rank++) {
        const struct tutti_node *node = &entry->members->nodes[entry->members->rank_nodes[rank]];
        hash = tutti_hash_text(hash, node->host ? node->host : "");
        hash = tutti_hash_text(hash, node->device ? node->device : "");
        hash = tutti_hash_add(hash, node->index);
    }
    return hash;
}

/* Takes the entry, for which NULL means that memory ran out. */
static enum tutti_status add_entry(struct tutti_catalogue *catalogue, struct tutti_entry *entry,
                                   struct tutti_error *err)
{
    if (!entry || !TUTTI_RESERVE(catalogue->entries, catalogue->capacity, catalogue->count + 1)) {
        tutti_entry_release(entry);
        return tutti_fail_memory(err, "listing an algorithm");
    }
    catalogue->entries[catalogue->count++] = entry;
    return TUTTI_OK;
}

/* For a file that did not read as an algorithm. Folders also hold the machine and the index. */
static enum tutti_status read_other(struct tutti_catalogue *catalogue, const char *path,
                                    bool in_folder, struct tutti_error *err)
{
    json_t *root = NULL;
    tutti_json_load(path, &root, NULL);
    const char *format = json_string_value(json_object_get(root, "format"));
    enum tutti_status status = TUTTI_ERR_INPUT;
    if (format && strcmp(format, TUTTI_TUNING_FORMAT) == 0)
        status = tutti_tuning_read(&catalogue->tuning, root, path, err);
    else if (format && in_folder && strcmp(format, "tutti-algorithm") != 0)
        status = TUTTI_OK;
    json_decref(root);
    return status;
}

static enum tutti_status read_file(struct tutti_catalogue *catalogue, const char *path,
                                   bool in_folder, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    struct tutti_entry *entry;
    enum tutti_status status = tutti_algorithm_load(path, &algorithm, err);
    if (status != TUTTI_OK)
        return status == TUTTI_ERR_INPUT ? read_other(catalogue, path, in_folder, err) : status;
    TUTTI_TRY(tutti_entry_create(algorithm, path, &entry, err));
    return add_entry(catalogue, entry, err);
}

static int is_json(const struct dirent *file)
{
    return tutti_file_is_json(file->d_name) && strcmp(file->d_name, TUTTI_INDEX_FILE) != 0;
}

/* Not alphasort, which follows the locale. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static enum tutti_status read_in_folder(struct tutti_catalogue *catalogue, const char *folder,
                                        const char *file, const struct tutti_index *index,
                                        struct tutti_error *err)
{
    char path[PATH_MAX + NAME_MAX + 1];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    for (size_t i = 0; i < index->count; i++) {
        const struct tutti_index_entry *summary = &index->entries[i];
        if (strcmp(summary->file, file) == 0 && tutti_index_is_fresh(summary, folder))
            return add_entry(catalogue, create_entry(summary, path), err);
    }
    return read_file(catalogue, path, true, err);
}

static enum tutti_status read_folder(struct tutti_catalogue *catalogue, const char *given,
                                     struct tutti_error *err)
{
    /* Files are read later, when the application may have changed its directory. */
    char folder[PATH_MAX];
    struct dirent **files = NULL;
    int count = realpath(given, folder) ? scandir(folder, &files, is_json, by_name) : -1;
    if (count < 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s: %s", given, strerror(errno));
    struct tutti_index index = {0};
    enum tutti_status status = tutti_index_load(folder, &index, err);
    for (int i = 0; i < count; i++) {
        if (status == TUTTI_OK)
            status = read_in_folder(catalogue, folder, files[i]->d_name, &index, err);
        free(files[i]);
    }
    free(files);
    tutti_index_clear(&index);
    return status;
}

static enum tutti_status read_path(struct tutti_catalogue *catalogue, const char *path,
                                   struct tutti_error *err)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s: %s", path, strerror(errno));
    if (S_ISDIR(file.st_mode))
        return read_folder(catalogue, path, err);
    if (!S_ISREG(file.st_mode))
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s: neither a file nor a folder", path);
    return read_file(catalogue, path, false, err);
}

enum tutti_status tutti_catalogue_read(struct tutti_catalogue *catalogue, const char *paths,
                                       struct tutti_error *err)
{
    char *copy = strdup(paths), *rest = NULL;
    if (!copy)
        return tutti_fail_memory(err, "listing algorithms");
    enum tutti_status status = TUTTI_OK;
    for (char *path = strtok_r(copy, ":", &rest); path && status == TUTTI_OK;
         path = strtok_r(NULL, ":", &rest))
        status = read_path(catalogue, path, err);
    free(copy);
    return status;
}

uint64_t tutti_catalogue_digest(const struct tutti_catalogue *catalogue)
{
    uint64_t digest = tutti_tuning_digest(&catalogue->tuning);
    for (size_t i = 0; i < catalogue->count; i++)
        digest += tutti_entry_digest(catalogue->entries[i]);
    return digest;
}

void tutti_catalogue_clear(struct tutti_catalogue *catalogue)
{
    for (size_t i = 0; i < catalogue->count; i++)
        tutti_entry_release(catalogue->entries[i]);
    free(catalogue->entries);
    tutti_tuning_clear(&catalogue->tuning);
    *catalogue = (struct tutti_catalogue){0};
}
