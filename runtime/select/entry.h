/* One algorithm that calls may run. The entry of a file is shared by all communicators of a
 * process. */
#ifndef TUTTI_RUNTIME_SELECT_ENTRY_H
#define TUTTI_RUNTIME_SELECT_ENTRY_H

#include <pthread.h>

#include "algorithms/store/index.h"

struct tutti_entry {
    char *name;
    char *path; /* NULL for a classic */
    enum tutti_collective collective;
    int root;
    uint64_t fingerprint;
    uint64_t sum_tree; /* the hash of the summation tree that it declares, or 0 */
    struct tutti_cost cost;
    struct tutti_topology *members;      /* the file's topology, or from an index only its ranks */
    struct tutti_topology_digest wiring; /* only of a file that names hosts */
    uint64_t program_digest;             /* of its name, its sends and the devices that run them */
    atomic_bool is_reported;             /* as an ambiguous match */

    atomic_int references;
    pthread_mutex_t lock;
    struct tutti_algorithm *algorithm;

    /* These are for a file that is known only from its folder's index, until its first use. */
    int64_t file_bytes;
    uint64_t checksum;
    struct tutti_automorphisms *automorphisms; /* by which it serves other roots, or NULL */
    struct tutti_entry *original;              /* whose image for another root it is, or NULL */
    char *text;                                /* if it has been read ahead */
    size_t text_bytes;
};

/* Takes ownership of the algorithm, even on failure. */
enum tutti_status tutti_entry_create(struct tutti_algorithm *algorithm, const char *path,
                                     struct tutti_entry **out, struct tutti_error *err);
/* For the file at `path`, which is absolute. NULL when memory ran out. */
struct tutti_entry *tutti_entry_of_summary(const struct tutti_index_entry *summary,
                                           const char *path);
/* For another root of the class of the original's. NULL when memory ran out. */
struct tutti_entry *tutti_entry_of_image(struct tutti_entry *original, int root);
struct tutti_entry *tutti_entry_retain(struct tutti_entry *entry);
void tutti_entry_release(struct tutti_entry *entry);

/* Parses and verifies the file on first use. */
enum tutti_status tutti_entry_algorithm(struct tutti_entry *entry,
                                        const struct tutti_algorithm **algorithm,
                                        struct tutti_error *err);
/* A hash of all that a choice depends on. The file's path is not part of it. */
uint64_t tutti_entry_digest(const struct tutti_entry *entry);

static inline bool tutti_members_name_hosts(const struct tutti_topology *members)
{
    return tutti_topology_rank(members, 0)->host != NULL;
}

#endif
