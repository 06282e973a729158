/* index.json: enough about each algorithm of a folder to choose one without reading any. */
#ifndef TUTTI_ALGORITHMS_STORE_INDEX_H
#define TUTTI_ALGORITHMS_STORE_INDEX_H

#include "algorithms/store/automorphisms.h"
#include "ir/cost.h"
#include "ir/topology_digest.h"

#define TUTTI_INDEX_FILE "index.json"

struct tutti_index_entry {
    char *file;         /* a name in the same folder */
    int64_t file_bytes; /* to notice an index that has gone stale */
    uint64_t checksum;  /* of its text, or 0 where the index does not say */
    char *name;
    enum tutti_collective collective;
    int root, chunks;
    uint64_t fingerprint;
    uint64_t sum_tree; /* the hash of the summation tree that it declares, or 0 */
    struct tutti_cost cost;
    uint64_t constants; /* tutti_index_constants() of the version that costed it, or 0 */
    struct tutti_topology_digest wiring;
    /* Only the ranks, with name, host, device, index and numa, and no links. Entries with the same
     * members share it. */
    struct tutti_topology *members;
    /* Of the file's topology, by which it serves the whole class of its root; or NULL. */
    struct tutti_automorphisms *automorphisms;
};

/* All zero is empty. */
struct tutti_index {
    struct tutti_index_entry *entries;
    size_t count, capacity;
    /* A build has committed it, and is still moving files. See algorithms/store/folder.h. */
    bool is_pending;
    struct json_t *retiring; /* its keys are the files that go with no successor; or NULL */
};

/* Enters an algorithm that has been saved as `folder`/`file`, in place of any entry for that file.
 */
enum tutti_status tutti_index_add(struct tutti_index *index, const char *folder, const char *file,
                                  const struct tutti_algorithm *algorithm, struct tutti_error *err);
/* Enters a copy of another index's entry. */
enum tutti_status tutti_index_append(struct tutti_index *index,
                                     const struct tutti_index_entry *entry,
                                     struct tutti_error *err);
/* Enters it as it is, under copies of those names. It retains what it points to. */
enum tutti_status tutti_index_push(struct tutti_index *index, struct tutti_index_entry entry,
                                   const char *file, const char *name, struct tutti_error *err);
void tutti_index_remove(struct tutti_index *index, size_t position);
void tutti_index_clear(struct tutti_index *index);

static inline bool tutti_index_entry_serves(const struct tutti_index_entry *entry, int root)
{
    return tutti_automorphisms_class(entry->automorphisms, root) ==
           tutti_automorphisms_class(entry->automorphisms, entry->root);
}

/* NULL when it does not list that file. */
struct tutti_index_entry *tutti_index_find(const struct tutti_index *index, const char *file);
uint64_t tutti_index_checksum(const char *text, size_t length);

/* Fills an empty index, which stays empty if the folder has none. TUTTI_ERR_UNSUPPORTED if
 * index.json is somebody else's file. Clear it even after a failure. */
enum tutti_status tutti_index_load(const char *folder, struct tutti_index *index,
                                   struct tutti_error *err);
enum tutti_status tutti_index_save(const struct tutti_index *index, const char *folder,
                                   struct tutti_error *err);

/* A hash of the constants of predicted times, on which an entry's cost depends. */
uint64_t tutti_index_constants(void);

#endif
