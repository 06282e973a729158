#include "algorithms/store/index.h"

#include <endian.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "algorithms/store/concurrency.h"
#include "ir/maxima.h"
#include "ir/sum_tree.h"
#include "support/array.h"
#include "support/file.h"
#include "support/json.h"
#include "support/random.h"
#include "support/text.h"

/* Negative if there is no such file. */
static int64_t file_bytes(const char *folder, const char *file)
{
    char path[PATH_MAX];
    struct stat facts;
    return tutti_folder_path(folder, file, path, NULL) == TUTTI_OK && stat(path, &facts) == 0
               ? facts.st_size
               : -1;
}

struct tutti_index_entry *tutti_index_find(const struct tutti_index *index, const char *file)
{
    for (size_t i = 0; i < index->count; i++)
        if (strcmp(index->entries[i].file, file) == 0)
            return &index->entries[i];
    return NULL;
}

uint64_t tutti_index_checksum(const char *text, size_t length)
{
    uint64_t hash = length;
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, text + at, TUTTI_MIN(sizeof word, length - at));
        hash = tutti_hash_add(hash, le64toh(word));
    }
    return hash ? hash : 1;
}

void tutti_index_remove(struct tutti_index *index, size_t position)
{
    struct tutti_index_entry *entry = &index->entries[position];
    free(entry->file);
    free(entry->name);
    tutti_topology_release(entry->members);
    tutti_automorphisms_release(entry->automorphisms);
    memmove(entry, entry + 1, (--index->count - position) * sizeof *entry);
}

void tutti_index_clear(struct tutti_index *index)
{
    while (index->count > 0)
        tutti_index_remove(index, index->count - 1);
    free(index->entries);
    json_decref(index->retiring);
    *index = (struct tutti_index){0};
}

enum tutti_status tutti_index_push(struct tutti_index *index, struct tutti_index_entry entry,
                                   const char *file, const char *name, struct tutti_error *err)
{
    if (!TUTTI_RESERVE(index->entries, index->capacity, index->count + 1))
        return tutti_fail_memory(err, "growing an index");
    entry.file = strdup(file);
    entry.name = tutti_text_printable(name);
    entry.members = tutti_topology_retain(entry.members);
    entry.automorphisms = tutti_automorphisms_retain(entry.automorphisms);
    index->entries[index->count++] = entry;
    if (entry.file && entry.name)
        return TUTTI_OK;
    tutti_index_remove(index, index->count - 1);
    return tutti_fail_memory(err, "growing an index");
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool has_members(const struct tutti_index_entry *entry,
                        const struct tutti_topology *topology)
{
    if (entry->members->rank_count != topology->rank_count ||
        strcmp(entry->members->name, topology->name) != 0)
        return false;
    for (int rank = 0; rank < topology->rank_count; rank++) {
        const struct tutti_node *a = tutti_topology_rank(entry->members, rank);
        const struct tutti_node *b = tutti_topology_rank(topology, rank);
        if (!same_text(a->name, b->name) || !same_text(a->host, b->host) ||
            !same_text(a->device, b->device) || a->index != b->index || a->numa != b->numa)
            return false;
    }
    return true;
}

/* Release *members even after a failure. */
static enum tutti_status find_members(const struct tutti_index *index,
                                      const struct tutti_topology *topology,
                                      struct tutti_topology **members, struct tutti_error *err)
{
    for (size_t i = index->count; i-- > 0;)
        if (has_members(&index->entries[i], topology)) {
            *members = tutti_topology_retain(index->entries[i].members);
            return TUTTI_OK;
        }
    TUTTI_TRY(tutti_topology_create(topology->name, members, err));
    for (int rank = 0; rank < topology->rank_count; rank++) {
        const struct tutti_node *node = tutti_topology_rank(topology, rank);
        TUTTI_TRY(tutti_topology_copy_node(*members, node->name, node, NULL, err));
    }
    return tutti_topology_finish(*members, err);
}

enum tutti_status tutti_index_append(struct tutti_index *index,
                                     const struct tutti_index_entry *entry, struct tutti_error *err)
{
    struct tutti_index_entry copy = *entry;
    copy.members = NULL;
    enum tutti_status status = find_members(index, entry->members, &copy.members, err);
    if (status == TUTTI_OK)
        status = tutti_index_push(index, copy, entry->file, entry->name, err);
    tutti_topology_release(copy.members);
    return status;
}

static enum tutti_status checksum_file(const char *folder, const char *file, uint64_t *checksum,
                                       struct tutti_error *err)
{
    char path[PATH_MAX], *text;
    size_t length;
    TUTTI_TRY(tutti_folder_path(folder, file, path, err));
    TUTTI_TRY(tutti_file_read_text(path, TUTTI_MAX_FILE_BYTES, &text, &length, err));
    *checksum = tutti_index_checksum(text, length);
    free(text);
    return TUTTI_OK;
}

enum tutti_status tutti_index_add(struct tutti_index *index, const char *folder, const char *file,
                                  const struct tutti_algorithm *algorithm, struct tutti_error *err)
{
    struct tutti_index_entry entry = {
        .file = (char *)file,
        .file_bytes = file_bytes(folder, file),
        .name = algorithm->name,
        .members = algorithm->topology,
        .collective = algorithm->collective,
        .root = algorithm->root,
        .chunks = algorithm->chunks,
        .sum_tree = tutti_sum_tree_hash(algorithm->sum_tree),
    };
    TUTTI_TRY(checksum_file(folder, file, &entry.checksum, err));
    TUTTI_TRY(tutti_topology_digest(algorithm->topology, &entry.wiring, err));
    entry.fingerprint = tutti_algorithm_fingerprint(algorithm);
    TUTTI_TRY(tutti_concurrent_cost(algorithm, &entry.cost, err));
    entry.constants = tutti_index_constants();
    for (size_t i = index->count; i-- > 0;)
        if (strcmp(index->entries[i].file, file) == 0)
            tutti_index_remove(index, i);
    return tutti_index_append(index, &entry, err);
}

uint64_t tutti_index_constants(void)
{
    return tutti_index_checksum((const char *)&tutti_fitted_constants,
                                sizeof tutti_fitted_constants);
}
